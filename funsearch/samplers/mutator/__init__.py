"""The built-in sampler: genetic programming on the parents' syntax trees. It needs no model."""

from funsearch.core import Ask, Edit, FunsearchError, Reply, Sampler
from funsearch.samplers.mutator._breeder import Breeder
from funsearch.samplers.mutator._interface import describe
from funsearch.samplers.mutator._project import ProjectBreeder
from funsearch.samplers.mutator._regions import RegionBreeder
from funsearch.spec.forms import OneFunction, SeveralFiles
from funsearch.spec.model import Spec

__all__ = ["Mutator", "can_mutate"]


def can_mutate(spec: Spec) -> bool:
    """Whether the seed has anything that the mutator can change."""
    try:
        return isinstance(spec.form, OneFunction) or bool(_breeder(spec).breed([spec.seed], 0))
    except FunsearchError:
        return False


def _breeder(spec: Spec) -> Breeder | RegionBreeder | ProjectBreeder:
    if isinstance(spec.form, OneFunction):
        return Breeder(spec.function, spec.seed, spec.prelude, spec.evolve.blocks, describe(spec))
    return ProjectBreeder(spec) if isinstance(spec.form, SeveralFiles) else RegionBreeder(spec)


class Mutator(Sampler):
    """A `Sampler` whose reply is a pure function of the parents' sources and the seed."""

    name = origin = "mutator"
    repeatable = edits_blindly = True

    def __init__(self, spec: Spec) -> None:
        self._breeder = _breeder(spec)

    async def sample(self, ask: Ask, prompt: str, seed: int) -> Reply:
        parents = [parent.source for parent in ask.parents]
        return Reply(self._breeder.breed(parents, seed, cross=ask.kind == Edit.CROSSOVER))
