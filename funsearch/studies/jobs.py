"""The pieces of a study's work. Each is one call of `evolve`, `train` or `test`, in a process of its own."""

import functools
import queue
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

from funsearch.core import Notify
from funsearch.evaluation import assess
from funsearch.search.evolve import evolve
from funsearch.search.progress import Progress
from funsearch.search.request import Request
from funsearch.search.resume import Standing
from funsearch.studies.arms import Arm, Cell
from funsearch.training import train
from funsearch.training.plan import Plan

_NEWS_SECONDS = 0.5

Share = Callable[[], float | None]
"""How much of a job is done, from 0 to 1, if that is known."""
Work = Callable[[Notify, Callable[[Share], None]], object]
"""Does a job. It is given where to send its notices, and where to leave its `Share`."""


@dataclass(frozen=True)
class Place:
    """Where a job runs."""

    db: str
    workers: int  # its share of the cores, or of the cluster's CPUs
    ray: str | None


@dataclass(frozen=True)
class Job:
    cell: Cell
    arm: Arm
    seeds: tuple[int, ...]
    splits: Sequence[str]  # to score it on

    @property
    def title(self) -> str:
        first, last = self.seeds[0], self.seeds[-1]
        seeds = f"seed {first}" if first == last else f"seeds {first} to {last}"
        return f"{self.arm.variant.label} on {self.cell.task}, {seeds}"

    @property
    def key(self) -> object:
        """The same in every survey that finds this work to be lacking."""
        return self.title

    @property
    def is_ready(self) -> bool:
        return True

    @property
    def done(self) -> float:
        """The share of it that is stored already."""
        return 0.0

    def cpus(self, offered: int, ray: str | None) -> int:
        """How many it will keep busy, when this many are its share."""
        return offered

    def work(self, place: Place) -> Work:
        """In a form that can be sent to another process."""
        raise NotImplementedError

    def _keywords(self, place: Place) -> dict[str, Any]:
        tests_all = set(self.splits) >= set(self.arm.spec.splits)
        own = {"db": place.db, "ray": place.ray, "label": self.arm.variant.label, "test": tests_all}
        return {**self.arm.keywords, **own, "seed": self.seeds[0]}


@dataclass(frozen=True)
class SearchJob(Job):
    standing: Standing
    copies: int | None = None  # the run that made the same search without `select`
    waits: bool = False  # for that run

    @property
    def is_ready(self) -> bool:
        return not self.waits

    @property
    def done(self) -> float:
        assert isinstance(self.arm.work, Request)
        return _share_of(self.arm.work.budget.stored(), self.standing) or 0.0

    def work(self, place: Place) -> Work:
        run = self.standing.run or self.copies
        which = {"run": run, "new": run is None}
        return functools.partial(_search, {"workers": place.workers} | self._keywords(place) | which)


@dataclass(frozen=True)
class TrainingJob(Job):
    steps: int  # that are stored
    waits: bool = False  # for the networks of which it will imitate one

    @property
    def key(self) -> object:
        return repr(self.arm.work), self.seeds

    @property
    def is_ready(self) -> bool:
        return not self.waits

    @property
    def done(self) -> float:
        assert isinstance(self.arm.work, Plan)
        return min(1.0, self.steps / self.arm.work.budget)

    def cpus(self, offered: int, ray: str | None) -> int:
        return len(self.seeds) if ray else 1  # here its seeds are trained together, on one core

    def work(self, place: Place) -> Work:
        return functools.partial(_train, self._keywords(place) | {"seeds": len(self.seeds)})


@dataclass(frozen=True)
class TestJob(Job):
    __test__ = False  # pytest would take it for a test

    policy: str

    @property
    def title(self) -> str:
        return f"testing {super().title}"

    @property
    def key(self) -> object:
        return self.policy, *self.splits

    def work(self, place: Place) -> Work:
        keywords = {name: self.arm.keywords[name] for name in ("spec", "options")}
        return functools.partial(
            _test, keywords | vars(place) | {"policy": self.policy, "splits": self.splits}
        )


def _share_of(budget: dict[str, Any], spent: Any) -> float | None:
    """Of the limit that is nearest. `spent` is a `Standing` or a `Progress`."""
    names = {"time": "seconds"}
    limits = {names.get(name, name): limit for name, limit in budget.items() if limit and name != "target"}
    shares = [min(1.0, getattr(spent, name, 0) / limit) for name, limit in limits.items()]
    return max(shares, default=None)


def _search(keywords: dict[str, Any], notify: Notify, tell: Callable[[Share], None]) -> None:
    progress = Progress()
    tell(lambda: _share_of(progress.budget.stored(), progress))
    evolve(**keywords, notify=notify, progress=progress)


def _train(keywords: dict[str, Any], notify: Notify, tell: Callable[[Share], None]) -> None:
    def show(label: str, done: int, total: int) -> None:
        tell(lambda: 1.0 if label.endswith("testing") else done / total)

    train(**keywords, notify=notify, progress=show)


def _test(keywords: dict[str, Any], notify: Notify, tell: Callable[[Share], None]) -> None:
    assess.test(**keywords, notify=notify)


def perform(work: Work) -> Iterator[str | float]:
    """Do the work, and meanwhile yield its notices and the share of it that is done."""
    notices: queue.Queue[str | None] = queue.Queue()
    outcome: Future[object] = Future()
    share: list[Share] = [lambda: None]

    def run() -> None:
        try:
            outcome.set_result(work(notices.put, lambda new: share.__setitem__(0, new)))
        except BaseException as error:  # raised again below
            outcome.set_exception(error)
        notices.put(None)

    threading.Thread(target=run, daemon=True).start()
    while True:
        try:
            if (notice := notices.get(timeout=_NEWS_SECONDS)) is None:
                break
            yield notice
        except queue.Empty:
            if (done := share[0]()) is not None:
                yield done
    outcome.result()
