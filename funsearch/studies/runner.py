"""Running a study's jobs side by side. Each writes the database itself, so any of them may be killed."""

import math
import os
import queue
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from funsearch.cluster import count_cpus
from funsearch.core import FunsearchError, Notify
from funsearch.sandbox.pool import default_workers
from funsearch.studies.jobs import Job, Place, TrainingJob, perform
from funsearch.studies.meter import Meter, duration
from funsearch.training import OnProgress
from funsearch.util.child import Child

_JOBS_PER_CORE = 4  # on a cluster a job's own process only coordinates
_TRAININGS_PER_PROCESS = 8  # starting one takes seconds, but JAX keeps whatever it has compiled
# What a run says of repeating it, or of its flags, does not apply inside a study.
_ADVICE = ("Resuming run", "Run ", "This is ", "No endpoint is named")
_SHOW_SECONDS = 1.0


@dataclass(frozen=True)
class Failure:
    job: Job
    error: str


class Runner:
    """Leaving its `with` block ends whatever still runs.

    Args:
        db: the database.
        workers: how many cores to fill, or how many of the cluster's CPUs. By default all.
        jobs: how many jobs run at once. By default as many as fill those.
        ray: the address of a cluster.
        notify: is given each notice once, and each failure.
        progress: is given the latest job with the time left, and how many jobs have ended.
    """

    def __init__(
        self,
        db: str | Path,
        workers: int | None,
        jobs: int | None,
        ray: str | None,
        notify: Notify,
        progress: OnProgress,
    ) -> None:
        self._db, self._ray, self._notify, self._progress = str(db), ray, notify, progress
        self._cpus = workers or default_workers()
        most = self._cpus
        if ray is not None:
            there = max(1, count_cpus(ray))
            self._cpus = min(workers or there, there)
            most = min(self._cpus, _JOBS_PER_CORE * default_workers())
        self._at_once = jobs or most
        self._meter = Meter(self._at_once)
        self._news: queue.Queue[tuple[Job, str | float | BaseException | None]] = queue.Queue()
        self._running: dict[object, tuple[Job, Child, int]] = {}  # with the CPUs that each was given
        self._idle: list[Child] = []
        self._trainings: Counter[Child] = Counter()
        self._said: set[str] = set()
        self.failures: list[Failure] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for child in [*self._idle, *(child for _, child, _ in self._running.values())]:
            child.__exit__()

    def run(self, jobs: Sequence[Job]) -> None:
        """Do those that are ready. One that fails is added to `failures`, and the others go on."""
        self._meter.expect(jobs)
        # Seed by seed, so that a study which is stopped early has some of every method.
        waiting = sorted((job for job in jobs if job.is_ready), key=_seed_position)[::-1]
        while waiting or self._running:
            while waiting and (cpus := self._room_for(waiting[-1], len(waiting))):
                self._start(waiting.pop(), cpus)
            self._listen()
            self._show()

    def _room_for(self, job: Job, waiting: int) -> int:
        """The CPUs to start it with now; 0 if it must wait."""
        if len(self._running) >= self._at_once:
            return 0
        free = self._cpus - sum(cpus for _, _, cpus in self._running.values())
        side_by_side = min(self._at_once, waiting + len(self._running))
        if self._ray is None:  # a core that is promised twice is shared, and one that is not stays idle
            return job.cpus(math.ceil(self._cpus / side_by_side), None)
        # A cluster's CPU is held until its job ends, and a job that gets none gives up.
        wanted = min(self._cpus, job.cpus(max(1, self._cpus // side_by_side), self._ray))
        return wanted if wanted <= free else 0

    def _start(self, job: Job, cpus: int) -> None:
        # A job is our own code, and needs the endpoint's key. JAX's threads cost small networks time.
        child = self._idle.pop() if self._idle else Child({"PJRT_NPROC": "1", **os.environ})
        self._running[job.key] = job, child, cpus
        self._meter.begin(job)
        work = job.work(Place(self._db, cpus, self._ray))

        def relay() -> None:
            try:
                stream: Iterator[Any] = child.results(perform, work)
                for news in stream:
                    self._news.put((job, news))
                self._news.put((job, None))
            except BaseException as error:  # `_listen` deals with it
                self._news.put((job, error))

        threading.Thread(target=relay, daemon=True).start()
        self._show()

    def _listen(self) -> None:
        """Take in all the news there is, after waiting a moment for some."""
        try:
            batch = [self._news.get(timeout=_SHOW_SECONDS)]
        except queue.Empty:
            return
        for job, news in batch + [self._news.get() for _ in range(self._news.qsize())]:
            if isinstance(news, float):
                self._meter.advance(job, news)
            elif isinstance(news, str):
                self._pass_on(news)
            elif news is None or isinstance(news, FunsearchError):
                self._end(job, news)
            else:
                raise news

    def _pass_on(self, notice: str) -> None:
        if not notice.startswith(_ADVICE) and notice not in self._said:
            self._said.add(notice)
            self._notify(notice)

    def _end(self, job: Job, error: FunsearchError | None) -> None:
        _, child, _ = self._running.pop(job.key)
        self._meter.end(job, failed=error is not None)
        self._trainings[child] += isinstance(job, TrainingJob)
        if error or self._trainings[child] >= _TRAININGS_PER_PROCESS:
            child.__exit__()
        else:
            self._idle.append(child)
        if error:
            self.failures.append(Failure(job, str(error)))
            self._notify(f"Warning: {job.title} failed: {error}")

    def _show(self) -> None:
        if self._running:
            latest, seconds = [*self._running.values()][-1][0], self._meter.seconds_left()
            left = "estimating the time left" if seconds is None else f"about {duration(seconds)} left"
            self._progress(f"{latest.title}: {left}", *self._meter.counts)


def _seed_position(job: Job) -> int:
    seeds = job.cell.experiment.seeds
    return seeds.index(job.seeds[0]) if job.seeds[0] in seeds else 0
