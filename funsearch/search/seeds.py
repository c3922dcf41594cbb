"""The programs that a search starts from: the spec's own, and any that the user gave."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from funsearch.code.syntax import defines
from funsearch.core import CandidateFailure, Evaluation, FunsearchError, Reply, UsageError
from funsearch.evaluation import subjects
from funsearch.islands_db.runs import GIVEN_PREFIX
from funsearch.samplers.model.whole import fenced, parse_whole_reply
from funsearch.search.evaluator import Evaluator
from funsearch.spec.forms import MarkedBlocks, OneFunction
from funsearch.spec.model import Spec


@dataclass(frozen=True)
class Seed:
    source: str
    sampler: str = "seed"  # for one that the user gave, `GIVEN_PREFIX` and what they called it

    @property
    def label(self) -> str:
        return self.sampler.removeprefix(GIVEN_PREFIX)


def given_seed(spec: Spec, policy: int | str | Path, db: str | Path, *, shown: bool) -> Seed:
    """A file or a stored policy as a seed. `shown` says that a model's prompts must be able to show it."""
    source = subjects.program_of(spec, policy, db)
    try:
        if isinstance(spec.form, MarkedBlocks):  # as if a model had sent it: only its blocks count
            source = parse_whole_reply(spec, spec.seed, Reply(fenced(spec, source)))
    except CandidateFailure as failure:
        raise UsageError(f"{policy} does not fit {spec.name}: {failure}") from None
    if shown and isinstance(spec.form, OneFunction) and not defines(source, spec.function):
        raise UsageError(f"for a model, {policy} must define `{spec.function}` with a top-level `def`")
    return Seed(source, f"{GIVEN_PREFIX}{policy}")


async def working_seeds(evaluator: Evaluator, given: Sequence[Seed]) -> list[tuple[Seed, Evaluation]]:
    """Each seed with its result, the spec's first. Only a seed that is a bare signature may fail."""
    spec = evaluator.sandbox.spec
    own = await evaluator.evaluate_own_seed()
    if not own.ok and spec.has_seed_body:
        cause = spec.locate(own.error)
        raise FunsearchError(f"the seed program fails ({own.status}), so nothing was sampled. {cause}")
    scored = [(Seed(spec.seed), own)]
    for seed in given:
        result = await evaluator.evaluate_seed(seed.source)
        if not result.ok:
            fails = f"the given program {seed.label} fails ({result.status})"
            raise FunsearchError(f"{fails}, so nothing was sampled. {result.error}")
        scored.append((seed, result))
    return scored
