"""Training evaluations for a run: in stages, and each distinct program once."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial

from funsearch.core import Candidate, Evaluation
from funsearch.core.instances import Instance
from funsearch.sandbox.jobs import Target
from funsearch.sandbox.pool import Sandbox
from funsearch.search.stages import Run, Stages, charged, joined
from funsearch.spec.kinds import PolicyTask
from funsearch.strategies.settings import Settings

_DROPPED = "dropped before the added instances, since on `train` it is worse than its parent"


def cpu_limit(usual_seconds: float) -> float:
    """For the mutator's programs: blind edits often send an evaluator into a loop."""
    return max(2.0, 100 * usual_seconds)


class Evaluator:
    def __init__(self, sandbox: Sandbox, settings: Settings, *, by_model: bool) -> None:
        self.sandbox, self._settings, self._by_model = sandbox, settings, by_model
        self._stages = Stages(sandbox.spec, settings)
        self._running: dict[str, dict[Target, asyncio.Future[Evaluation]]] = {}
        self.added: tuple[Instance, ...] = ()  # the training instances that hardening has found

    async def evaluate_own_seed(self) -> Evaluation:
        """This must come first: from the spec's seed, the sandbox learns how it can isolate a program."""
        sandbox = self.sandbox
        checked = await sandbox.check_seed(Target(trace=self._by_model))
        if sandbox.shared_because:  # such a process holds its inputs, and would restart for each stage
            self._stages = Stages(sandbox.spec, replace(self._settings, first_stage=0.0))

        async def run(target: Target) -> Evaluation:
            return checked if target == Target() else await self._run(sandbox.spec.seed, target)

        return await self._stages.evaluate(run, None, lambda _: True)

    async def evaluate_seed(self, source: str) -> Evaluation:
        while True:
            result = await self.evaluate_on(source, added := self.added)
            if added is self.added:  # or a round has begun meanwhile
                return result

    async def evaluate_on(self, source: str, added: tuple[Instance, ...]) -> Evaluation:
        """Score it fully, on `train` and these further instances."""
        run = partial(self._run, source)
        return await _with_added(run, await self._stages.evaluate(run, None, lambda _: True), added)

    async def in_one_pass(self, source: str, target: Target | None = None, quick: bool = False) -> Evaluation:
        """On all training instances, with no stages. `target` says what to record."""
        target = target or Target()

        def run(part: Target) -> Awaitable[Evaluation]:
            return self.sandbox.evaluate(source, replace(target, chosen=part.chosen), quick=quick)

        return await _with_added(run, await run(target), self.added)

    async def evaluate(
        self,
        source: str,
        hash: str,
        rival: Candidate | None,
        would_lead: Callable[[float], bool],
        usual_seconds: float | None,
    ) -> Evaluation:
        """See `Stages.evaluate`. Copies in flight together share the runs that they have in common.

        `usual_seconds` is the CPU time of the program that this one is a blind edit of.
        """
        running = self._running.setdefault(hash, {})

        def run(target: Target) -> asyncio.Future[Evaluation]:
            # The end of a search cancels what is in flight, and its simplification may be one of those.
            if target not in running or running[target].cancelled():
                running[target] = asyncio.ensure_future(self._run(source, target, True, usual_seconds))
            return running[target]

        result = await self._stages.evaluate(run, rival, would_lead)
        if self.added and not self._by_model and rival and _is_hopeless(result, rival):
            return replace(result, dropped=True, error=result.error or _DROPPED)
        result = await _with_added(run, result, self.added)
        if self.sandbox.has_quick_mode and result.fitness is not None and would_lead(result.fitness):
            # That was the program's own word. No program becomes the best without crossing the boundary.
            confirmed = await self.evaluate_seed(source)
            if not confirmed.ok:
                confirmed = replace(confirmed, error=f"apart from the evaluator, {confirmed.error}")
            return charged(confirmed, [result, confirmed])
        return result

    def forget(self, hash: str) -> None:
        """The program is stored, so later copies take that result."""
        self._running.pop(hash, None)

    async def _run(
        self, source: str, target: Target, quick: bool = False, usual_seconds: float | None = None
    ) -> Evaluation:
        spec, target = self.sandbox.spec, replace(target, trace=self._by_model)
        # The mutator's own runs have one limit for all. A model's programs differ too much in speed for that.
        has_limit = not self._by_model or isinstance(spec.kind, PolicyTask) or spec.run.cpu_seconds
        seconds = None if usual_seconds is None or has_limit else cpu_limit(usual_seconds)
        return await self.sandbox.evaluate(source, target, quick=quick, evaluator_seconds=seconds)


async def _with_added(run: Run, train: Evaluation, added: tuple[Instance, ...]) -> Evaluation:
    if not (added and train.ok) or train.dropped:
        return train
    further = replace(await run(Target(chosen=added)), evaluations=len(added) / len(train.scores))
    failure = replace(further, error=f"on an added training instance, {further.error}")
    return charged(joined(train, further) if further.ok else failure, [train, further])


def _is_hopeless(train: Evaluation, rival: Candidate) -> bool:
    """Added instances are large, and so the dearest for a program that is lost in them."""
    if train.fitness is None or rival.fitness is None or train.fitness >= rival.fitness:
        return False
    return sum(train.scores) < sum(rival.scores[: len(train.scores)])
