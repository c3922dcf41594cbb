"""Running a policy on chosen instances, many to a job, within a budget."""

import contextlib
import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import astuple, dataclass

from funsearch.core import Evaluation, Status
from funsearch.core.instances import Instance
from funsearch.evaluation import measure
from funsearch.evaluation.probing.space import Point, Space
from funsearch.evaluation.seeds import is_solved
from funsearch.evaluation.subjects import Subject
from funsearch.sandbox.jobs import Target
from funsearch.sandbox.pool import Sandbox

BATCH = 256  # as many as run in lock step
# Work is counted and not timed, so that a probe repeats on any machine. Its unit is one step of one episode.
WORK_PER_INSTANCE = 400
_CROSSING = 30  # a call into the sandbox, which episodes in lock step share
_FUEL = 1 / 40
_JOB = 1_500
_BROKEN_JOB = 5_000  # which does not say how far it got


@dataclass(frozen=True)
class Budget:
    instances: float
    work: float
    cpu_seconds: float = math.inf


@dataclass(frozen=True)
class Trial:
    instance: Instance
    point: Point
    failed: bool
    status: Status = Status.OK
    fitness: float = -math.inf
    error: str = ""


class Trials:
    """What one policy did on each instance that it has met. None is run twice.

    Args:
        solved: the score that an instance must reach. If it is None, only a status can be a failure.
        is_excluded: says of a failing instance that it must not be used; its result is then forgotten.
    """

    def __init__(
        self,
        sandbox: Sandbox,
        subject: Subject,
        space: Space,
        solved: float | None,
        budget: Budget,
        is_excluded: Callable[[Instance], bool] = lambda _: False,
    ) -> None:
        self.sandbox, self.subject, self.space, self.solved = sandbox, subject, space, solved
        self.done: dict[Instance, Trial] = {}
        self.failures: list[Trial] = []
        self.spent, self._limit, self._is_excluded = Budget(0, 0, 0), budget, is_excluded
        self.steps = 0
        self.reads_clock = self.ran_out_of_time = False
        self.joint_error = ""  # of instances that failed in one job, though none of them does alone
        self._work_each = 1.0  # what one more instance would have cost in the latest job

    @property
    def is_spent(self) -> bool:
        self.ran_out_of_time |= self.spent.cpu_seconds >= self._limit.cpu_seconds
        return any(used >= most for used, most in zip(astuple(self.spent), astuple(self._limit), strict=True))

    @property
    def instances_left(self) -> int:
        return max(0, math.ceil(self._limit.instances - self.spent.instances))

    @contextlib.contextmanager
    def share(self, fraction: float) -> Iterator[None]:
        """Inside, only this part of what is left may be spent."""
        whole, pairs = self._limit, zip(astuple(self.spent), astuple(self._limit), strict=True)
        self._limit = Budget(*(used + fraction * (most - used) for used, most in pairs))
        try:
            yield
        finally:
            self._limit = whole

    def affordable(self, wanted: int) -> int:
        """At most `wanted`: how many instances like the latest ones the budget has room for."""
        room = (self._limit.work - self.spent.work) / self._work_each
        return max(1, min(wanted, BATCH, self.instances_left, math.ceil(room)))

    def easiest_failure(self, among: Callable[[Point], bool] = lambda _: True) -> Trial | None:
        found = (each for each in self.failures if among(each.point))
        return min(found, key=lambda each: self.space.hardness(each.point), default=None)

    async def run(self, instances: Iterable[Instance], errors: int = 1) -> list[Trial]:
        """The trials of those that are new, the easiest first, as far as the budget goes.

        One exception or timeout ends a whole job, so the job is split until the culprit runs alone.
        After `errors` such instances, the rest are left untried.
        """
        new = [each for each in dict.fromkeys(instances) if each not in self.done][: self.instances_left]
        new.sort(key=lambda each: self.space.hardness(self.space.point(each)))
        waiting, found, first_error = [new] if new else [], list[Trial](), ""
        while waiting:
            group = waiting.pop()
            result = await self._job(group)
            first_error = first_error or (result.error if not result.ok else "")
            if result.ok or len(group) == 1:
                found += self._record(group, result)
            else:
                middle = (len(group) + 1) // 2
                waiting += filter(None, [group[middle:], group[1:middle], group[:1]])
            broken = sum(each.status is not Status.OK for each in found)
            if broken >= errors or (broken and self.is_spent):
                return found
        if len(found) == len(new) and all(each.status is Status.OK for each in found):
            self.joint_error = self.joint_error or first_error
        return found

    async def _job(self, group: Sequence[Instance]) -> Evaluation:
        started = time.process_time()
        result = await measure.evaluate(self.sandbox, self.subject, Target(chosen=tuple(group)))
        seconds = result.cpu_seconds + time.process_time() - started
        longest = max((each["steps"] for each in result.details), default=0) if self.space.plays else 0
        work = result.steps + _CROSSING * result.calls + _FUEL * result.fuel * len(group)
        if result.ok:
            self._work_each = max(1.0, work / len(group))
        work += _CROSSING * longest + _JOB if result.ok else _BROKEN_JOB
        settled = len(group) if result.ok or len(group) == 1 else 0
        used = self.spent
        self.spent = Budget(used.instances + settled, used.work + work, used.cpu_seconds + seconds)
        self.steps += result.steps
        self.reads_clock |= result.reads_clock
        return result

    def _record(self, group: Sequence[Instance], result: Evaluation) -> Iterator[Trial]:
        for place, instance in enumerate(group):
            point = self.space.point(instance)
            if result.ok:
                failed = self.solved is not None and not is_solved(result.scores[place], self.solved)
                trial = Trial(instance, point, failed, fitness=result.fitnesses[place])
            else:
                trial = Trial(instance, point, True, result.status, error=result.error)
            if trial.failed and self._is_excluded(instance):
                continue
            self.done[instance] = trial
            if trial.failed:
                self.failures.append(trial)
            yield trial
