"""The built-in sampler: genetic programming on the parents' syntax trees. It needs no model."""

from funsearch.core import Ask, Reply
from funsearch.samplers.mutator._breeder import Breeder
from funsearch.samplers.mutator._interface import describe
from funsearch.spec.model import Spec

__all__ = ["Mutator"]


class Mutator:
    """A `Sampler` whose reply is a pure function of the parents' sources and the seed."""

    name = origin = "mutator"

    def __init__(self, spec: Spec) -> None:
        self._breeder = Breeder(spec.function, spec.seed, spec.prelude, spec.evolve.blocks, describe(spec))

    def prompt(self, ask: Ask) -> str:
        return ""

    async def sample(self, ask: Ask, prompt: str, seed: int) -> Reply:
        return Reply(self._breeder.breed([parent.source for parent in ask.parents], seed))

    def parse(self, ask: Ask, reply: Reply) -> str:
        return reply.content
