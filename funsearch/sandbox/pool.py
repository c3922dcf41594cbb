"""The coordinator's side of the sandbox: it chooses how a spec's programs are isolated, and has them run."""

from dataclasses import replace
from typing import Any, Self

from funsearch.core import Evaluation, Obstacle
from funsearch.sandbox.foreign import SHARED_BECAUSE, describe_task
from funsearch.sandbox.jobs import Job, Runner, Target
from funsearch.sandbox.kernel import Layers
from funsearch.sandbox.workers import Workers
from funsearch.sandbox.workers import default_workers as default_workers
from funsearch.spec.kinds import ForeignTask, PlainTask
from funsearch.spec.model import Spec

# Calls dominate if there are many, and all the work for each is little more than crossing the boundary.
_MANY_CALLS = 2_000
_SECONDS_PER_CALL = 150e-6


class Sandbox:
    """Evaluates a spec's programs. Enter it with `async with`, and call `check_seed` first.

    Args:
        spec: the task.
        workers: how many programs run at a time on this machine; by default one for each core.
        layers: the kernel's protections to use; by default all that it offers.
        runner: runs the jobs in place of this machine's workers.

    Attributes:
        shared_because: why the evaluator can run only in the candidate's process, if that is so.
        has_quick_mode: whether the spec chose to share that process although it need not. A `quick` result
            is then the candidate's own word, and must be confirmed before it is reported.
    """

    def __init__(
        self,
        spec: Spec,
        workers: int | None = None,
        *,
        layers: Layers | None = None,
        runner: Runner | None = None,
    ) -> None:
        self.spec = spec
        self.layers = layers or Layers.detect()
        self.shared_because = SHARED_BECAUSE if isinstance(spec.kind, ForeignTask) else None
        self.evaluator_seconds: float | None = None  # see `Job`
        self._runner = runner or Workers(spec, workers, self.layers)
        self._seed: Evaluation | None = None  # as it went across the boundary

    @property
    def has_quick_mode(self) -> bool:
        return self.spec.run.isolation == "shared" and not self.shared_because

    async def __aenter__(self) -> Self:
        await self._runner.__aenter__()
        return self

    async def __aexit__(self, *exception: Any) -> None:
        await self._runner.__aexit__(*exception)

    async def run(self, job: Job) -> Evaluation:
        needs_caches = self._seed is None or self._seed.left_caches
        return await self._runner.run(replace(job, needs_caches=needs_caches))

    async def evaluate(
        self,
        source: str,
        target: Target | str = "train",
        *,
        quick: bool = False,
        evaluator_seconds: float | None = None,
    ) -> Evaluation:
        """Score a program on a split or other instances. Its failure is a status.

        `quick` lets a spec's `isolation="shared"` apply. `evaluator_seconds` tightens the evaluator's limit.
        """
        target = Target(target) if isinstance(target, str) else target
        if target.inputs is not None:
            self.spec.kind.check_takes_inputs(self.spec.path.name)
        shared = bool(self.shared_because) or (quick and self.has_quick_mode)
        inspected = self._seed is not None and self._seed.obstacle is Obstacle.INSPECTED
        seconds = evaluator_seconds or self.evaluator_seconds
        result = await self.run(Job(source, target, shared, evaluator_seconds=seconds, fuel=not inspected))
        if result.obstacle is Obstacle.INSPECTED:  # this program's, though not the seed's
            advice = (
                '. That needs @funsearch.run(isolation="shared", fuel=False), and a seed that it inspects'
            )
            return replace(result, error=result.error + advice)
        return result

    async def check_seed(self, target: Target | None = None) -> Evaluation:
        """Evaluate the seed, and learn from it whether a plain spec's calls can cross a process boundary."""
        target, source = target or Target(), self.spec.seed
        if isinstance(self.spec.kind, ForeignTask):
            self._seed = await self.run(Job(source, target, checks_seed=True))
            return self._seed
        if not isinstance(self.spec.kind, PlainTask):
            return await self.run(Job(source, target))
        apart = self._seed = await self.run(Job(source, target, strict=True))
        if apart.timed and self.spec.run.isolation == "shared":
            self.shared_because = "the evaluator reads a clock, so no other process could confirm its scores"
        elif apart.obstacle:
            self.shared_because = apart.error
        else:
            return apart
        shared = await self.evaluate(source, target)
        if apart.obstacle is Obstacle.CHANGES_ARGUMENTS and self.shared_because == apart.error:
            apart = await self.run(Job(source, target))
            if apart.ok and apart.scores == shared.scores:  # they were only its scratch space
                self.shared_because, self._seed = None, apart
                return apart
        return shared

    def notices(self) -> list[str]:
        """What the user should know of how scores are made, once the seed has been checked."""
        if isinstance(self.spec.kind, ForeignTask):
            return [describe_task(self.spec.kind, self.layers), *(self._seed.notices if self._seed else ())]
        return [text for text in (self.layers.warning(), self._on_sharing(), self._on_timing()) if text]

    def _on_sharing(self) -> str | None:
        seed = self._seed
        if self.shared_because:
            return (
                "The evaluator and the candidate share one sandboxed process, so a hostile candidate could"
                f" influence its own score. The reason: {self.shared_because}."
            )
        if self.has_quick_mode:
            return (
                'With isolation="shared" the evaluator and the candidate share one sandboxed process, where a'
                " hostile candidate could influence its own score. A run's best program and every stored"
                " test result are scored again across the boundary; a file's test is not."
            )
        if seed and seed.calls >= _MANY_CALLS and seed.cpu_seconds / seed.calls < _SECONDS_PER_CALL:
            return (
                f"Most of an evaluation's time goes into its {seed.calls:,} calls to another process."
                ' @funsearch.run(isolation="shared"), or --option isolation=shared, saves that.'
            )
        return None

    def _on_timing(self) -> str | None:
        if not (self._seed and self._seed.timed):
            return None
        if not self.shared_because:
            return (
                "Warning: the evaluator reads a clock, but cannot time the real function, which runs in"
                " another process: a wall clock also counts each call's crossing and the counting of fuel,"
                " and a CPU clock misses the function. To measure speed, give @funsearch.run"
                ' isolation="shared", fuel=False.'
            )
        if self.spec.run.fuel is not False and self._seed.obstacle is not Obstacle.INSPECTED:
            return (
                "Warning: the evaluator reads a clock, and counting fuel slows every loop and call that it"
                " may time. To measure speed, give @funsearch.run fuel=False."
            )
        return None
