"""How far a study has got, and how long the rest may take."""

import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from funsearch.studies.jobs import Job, TestJob

_LEAST_TO_JUDGE = 0.02  # of a job


@dataclass
class _Timing:
    began: float
    first: float  # the share of the job that was done by then
    share: float
    moving: tuple[float, float] | None = None  # the time and the share at its first news, after start-up
    ended: float | None = None

    def whole(self, now: float) -> float | None:
        """The seconds that all of such a job takes, if there is enough to judge by."""
        if self.ended is not None:
            gained = self.share - self.first
            return (self.ended - self.began) / gained if gained >= _LEAST_TO_JUDGE else None
        if self.moving is None or (gained := self.share - self.moving[1]) < _LEAST_TO_JUDGE:
            return None
        return self.moving[0] - self.began + (now - self.moving[0]) / gained


class Meter:
    """Expects of each job the pace of the most similar ones that this command has run."""

    def __init__(self, at_once: int, clock: Callable[[], float] = time.monotonic) -> None:
        self._at_once, self._clock = at_once, clock
        self._jobs: dict[object, Job] = {}
        self._timings: dict[object, _Timing] = {}

    def expect(self, jobs: Sequence[Job]) -> None:
        """These are all the jobs that have not begun."""
        begun = {key: job for key, job in self._jobs.items() if key in self._timings}
        self._jobs = begun | {job.key: job for job in jobs}

    def begin(self, job: Job) -> None:
        self._timings[job.key] = _Timing(self._clock(), job.done, job.done)

    def advance(self, job: Job, share: float) -> None:
        timing = self._timings[job.key]
        if share > timing.share:
            timing.share, timing.moving = share, timing.moving or (self._clock(), share)

    def end(self, job: Job, *, failed: bool = False) -> None:
        timing = self._timings[job.key]
        timing.share, timing.ended = timing.share if failed else 1.0, self._clock()

    @property
    def counts(self) -> tuple[int, int]:
        """How many jobs have ended, and how many there are."""
        return sum(each.ended is not None for each in self._timings.values()), len(self._jobs)

    def seconds_left(self) -> float | None:
        """None until some job has got far enough to judge by."""
        paces = defaultdict(list)  # seconds for a whole job
        for key, each in self._timings.items():
            if (whole := each.whole(self._clock())) is not None:
                for kind in _kinds(self._jobs[key]):
                    paces[kind].append(whole)
        means = {kind: statistics.fmean(own) for kind, own in paces.items()}
        if not means:
            return None
        left = []
        for key, job in self._jobs.items():
            timing = self._timings.get(key)
            if timing is None or timing.ended is None:
                pace = next(means[kind] for kind in _kinds(job) if kind in means)
                left.append(pace * (1 - (timing.share if timing else job.done)))
        return max([sum(left) / self._at_once, *left])


def _kinds(job: Job) -> list[tuple[object, ...]]:
    """From itself to any job at all."""
    method, is_test = job.cell.experiment.method, isinstance(job, TestJob)
    return [(job.key,), (is_test, method, job.cell.task), (is_test, method), (type(job),), ()]


def duration(seconds: float) -> str:
    """Rounded as an estimate should be."""
    if seconds < 90:
        return f"{max(5, 5 * round(seconds / 5))} s"
    return f"{round(seconds / 60)} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
