"""The programs that a search starts from: the spec's own, and any that the user gave."""

from collections.abc import Sequence
from dataclasses import dataclass

from funsearch.core import Evaluation, FunsearchError
from funsearch.islands_db.runs import GIVEN_PREFIX
from funsearch.sandbox.jobs import Target
from funsearch.sandbox.pool import Sandbox
from funsearch.search.settings import Settings
from funsearch.search.stages import Stages


@dataclass(frozen=True)
class Seed:
    source: str
    sampler: str = "seed"  # for one that the user gave, `GIVEN_PREFIX` and what they called it

    @property
    def label(self) -> str:
        return self.sampler.removeprefix(GIVEN_PREFIX)


async def working_seeds(
    sandbox: Sandbox, settings: Settings, given: Sequence[Seed]
) -> list[tuple[Seed, Evaluation]]:
    """Each seed with its result, the spec's first. If one fails, nothing may be sampled."""
    spec, stages = sandbox.spec, Stages(sandbox.spec, settings)
    own, scored = await sandbox.check_seed(), []
    for seed in (Seed(spec.seed), *given):
        is_own = seed.sampler == "seed"

        async def run(target: Target, seed: Seed = seed, is_own: bool = is_own) -> Evaluation:
            return own if is_own and target == Target() else await sandbox.evaluate(seed.source, target)

        result = await stages.evaluate(run, None, lambda _: True)
        if not result.ok:
            which = "the seed program" if is_own else f"the given program {seed.label}"
            cause = spec.locate(result.error) if is_own else result.error
            raise FunsearchError(f"{which} fails ({result.status}), so nothing was sampled. {cause}")
        scored.append((seed, result))
    return scored
