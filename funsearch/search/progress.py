"""A run's tally, which budgets and displays read."""

import bisect
import time
from array import array
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from funsearch.core import Candidate, Edit, Status
from funsearch.search.settings import Budget
from funsearch.strategies.islands import merit

_UNUSABLE_STREAKS = (10, 100, 1_000, 10_000)
_DUPLICATE_STREAKS = (50, 500, 5_000)
_SIMPLIFYING_SHARE = 20  # at most one evaluation in this many is kept back for a simplification


@dataclass
class Progress:
    phase: str = "starting"
    run: int = 0
    sampler: str = ""
    budget: Budget = field(default_factory=Budget)
    samples: int = 0
    duplicates: int = 0
    statuses: Counter[Status] = field(default_factory=lambda: Counter(dict.fromkeys(Status, 0)))
    best: Candidate | None = None
    gains: list[tuple[int, float]] = field(default_factory=list)  # samples so far, and the new best fitness
    islands: Sequence[Candidate] = ()
    tokens: int = 0
    cost: float = 0.0
    evaluations: float = 0
    dropped: int = 0
    twins: int = 0  # new programs that behave as an earlier one does
    origins: Counter[str] = field(default_factory=Counter)
    simplify: int = 0  # evaluations that a final simplification may take
    _behaviours: set[int] = field(default_factory=set)
    _simplified: bool = False  # whether that was the latest sample
    _champions: list[tuple[int, tuple[float, int]]] = field(default_factory=list)  # since when; how good
    baseline: Callable[[], str] | None = None  # how the network alongside is doing
    _earlier: tuple[int, float] = (0, 0.0)  # samples and seconds before this command
    _started: float | None = None
    _stopped: float | None = None
    _unusable: int = 0
    _repeated: int = 0

    def start(self, earlier_seconds: float) -> None:
        self.phase, self._earlier, self._started = (
            "searching",
            (self.samples, earlier_seconds),
            time.monotonic(),
        )

    def stop(self) -> None:
        self._stopped = time.monotonic()

    @property
    def seconds(self) -> float:
        """Spent searching, over the whole run."""
        if self._started is None:
            return 0.0
        return self._earlier[1] + (self._stopped or time.monotonic()) - self._started

    @property
    def rate(self) -> float:
        return (self.samples - self._earlier[0]) / max(self.seconds - self._earlier[1], 1e-3)

    def count(self, candidate: Candidate) -> str | None:
        """Add a candidate. Returns a warning if a model has stopped being of use."""
        if candidate.sample:
            self.samples += 1
            self.statuses[candidate.status] += 1
            self.duplicates += candidate.duplicate_of is not None
            self.dropped += candidate.dropped
            self.origins[candidate.origin] += 1
            self.evaluations = round(self.evaluations + candidate.evaluations, 6)
            self._simplified = candidate.kind == Edit.SIMPLIFY
        if candidate.score is not None and candidate.duplicate_of is None and not candidate.dropped:
            behaviour = hash(array("d", candidate.signature).tobytes())
            self.twins += bool(candidate.sample) and behaviour in self._behaviours
            self._behaviours.add(behaviour)
        if candidate.score is not None:
            if not self.gains or candidate.score > self.gains[-1][1]:
                self.gains.append((self.samples, candidate.score))
            self.best = max(self.best or candidate, candidate, key=merit)
            if self.best is candidate:
                self._champions.append((self.samples, merit(candidate)[:2]))
        if candidate.origin != "model":
            return None
        self._unusable = 0 if candidate.score is not None else self._unusable + 1
        self._repeated = self._repeated + 1 if candidate.duplicate_of else 0
        if self._unusable in _UNUSABLE_STREAKS:
            return (
                f"Warning: the last {self._unusable} replies were all unusable. The latest was"
                f" {candidate.status}: {candidate.error[:200]}. See `funsearch show {candidate.id} --reply`."
            )
        if self._repeated in _DUPLICATE_STREAKS:
            return f"Warning: the last {self._repeated} replies were duplicates. Try a higher --temperature."
        return None

    def would_lead(self, samples: int, length: int, fitness: float) -> bool:
        """Whether such a program would have become the best after this many samples."""
        latest = bisect.bisect_right(self._champions, samples, key=lambda each: each[0]) - 1
        return (fitness, -length) > self._champions[latest][1]

    @property
    def sample_limit(self) -> int | None:
        """How many samples the search may take. The last of the budget is kept for a simplification."""
        limit = self.budget.samples
        if (
            limit is None
            or limit < 2
            or not self.simplify
            or (self._simplified and self.samples == limit - 1)
        ):
            return limit
        return limit - 1

    @property
    def simplification(self) -> int:
        """How many evaluations a simplification may take now; 0 if none is due, or the budget has no room."""
        budget, allowed = self.budget, self.simplify
        if budget.evaluations is not None:
            allowed = min(allowed, int(budget.evaluations - self.evaluations))
        has_room = allowed > 2 and (budget.samples is None or self.samples < budget.samples)
        return allowed if has_room and not self._simplified else 0

    def reached(self) -> str | None:
        """The budget that ends the run at once, if any."""
        budget = self.budget
        score = self.best.measure if self.best else None
        if budget.target is not None and score is not None and score >= budget.target:
            return "target"
        if (limit := self.sample_limit) is not None and self.samples >= limit:
            return "samples"
        if budget.evaluations is not None:
            kept = min(self.simplify, budget.evaluations // _SIMPLIFYING_SHARE)
            if self.evaluations >= budget.evaluations - kept:
                return "evaluations"
        return "time" if budget.time is not None and self.seconds >= budget.time else None

    def spent(self) -> str | None:
        """The budget that allows no further request, if any. Replies already paid for are still evaluated."""
        if self.budget.tokens is not None and self.tokens >= self.budget.tokens:
            return "tokens"
        return "cost" if self.budget.cost is not None and self.cost >= self.budget.cost else None
