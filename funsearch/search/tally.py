"""What a run has found and spent so far. Budgets, the display and the result all read it."""

import bisect
import time
from array import array
from collections import Counter

from funsearch.core import Candidate, Edit, Reply, Status
from funsearch.strategies.islands import merit

_UNUSABLE_STREAKS = (10, 100, 1_000, 10_000)
_DUPLICATE_STREAKS = (50, 500, 5_000)


class Tally:
    def __init__(self) -> None:
        self.samples = self.duplicates = self.dropped = self.tokens = 0
        self.rows = self.round = 0  # candidates, seeds too; the latest one's round
        self.twins = 0  # new programs that behave as an earlier one does
        self.cost = 0.0
        self.evaluations: float = 0
        self.statuses: Counter[Status] = Counter(dict.fromkeys(Status, 0))
        self.origins: Counter[str] = Counter()
        self.replied: set[str] = set()  # the samplers that have answered during this command
        self.seed: Candidate | None = None  # the spec's own
        self.best: Candidate | None = None
        self.gains: list[tuple[int, float]] = []  # samples so far, and the new best fitness
        self.just_simplified = False  # whether the latest sample was a simplification
        self._behaviours: set[int] = set()
        self._champions: list[tuple[int, tuple[float, int]]] = []  # since when; how good
        self._earlier_samples, self._earlier_seconds = 0, 0.0  # before this command
        self._started: float | None = None
        self._stopped: float | None = None
        self._unusable_streak = self._duplicate_streak = 0

    def start_clock(self, earlier_seconds: float) -> None:
        self._earlier_samples, self._earlier_seconds = self.samples, earlier_seconds
        self._started = time.monotonic()

    def stop_clock(self) -> None:
        self._stopped = time.monotonic()

    @property
    def seconds(self) -> float:
        """Spent searching, over the whole run."""
        if self._started is None:
            return 0.0
        return self._earlier_seconds + (self._stopped or time.monotonic()) - self._started

    @property
    def rate(self) -> float:
        """Samples a second, during this command."""
        return (self.samples - self._earlier_samples) / max(self.seconds - self._earlier_seconds, 1e-3)

    def count_reply(self, sampler: str, reply: Reply) -> None:
        self.tokens += reply.prompt_tokens + reply.completion_tokens
        self.cost += reply.cost
        self.replied.add(sampler)

    def count(self, candidate: Candidate) -> str | None:
        """Add a candidate. Returns a warning if a model has stopped being of use."""
        self.seed = self.seed or candidate
        self.rows += 1
        if candidate.round != self.round:  # earlier scores were on fewer instances
            self.round, self.best, self.gains, self._champions = candidate.round, None, [], []
        if candidate.sample:
            self.samples += 1
            self.statuses[candidate.status] += 1
            self.duplicates += candidate.duplicate_of is not None
            self.dropped += candidate.dropped
            self.origins[candidate.origin] += 1
            self.evaluations = round(self.evaluations + candidate.evaluations, 6)
            self.just_simplified = candidate.kind == Edit.SIMPLIFY
        if candidate.fitness is not None and not candidate.dropped:
            self._rank(candidate, candidate.fitness)
        return self._warning(candidate) if candidate.origin == "model" else None

    def would_lead(self, samples: int, length: int, fitness: float) -> bool:
        """Whether such a program would have become the best after this many samples."""
        earlier = bisect.bisect_right(self._champions, samples, key=lambda each: each[0])
        return not earlier or (fitness, -length) > self._champions[earlier - 1][1]

    def _rank(self, candidate: Candidate, fitness: float) -> None:
        if candidate.duplicate_of is None:
            behaviour = hash(array("d", candidate.signature).tobytes())
            self.twins += bool(candidate.sample) and behaviour in self._behaviours
            self._behaviours.add(behaviour)
        if not self.gains or fitness > self.gains[-1][1]:
            self.gains.append((self.samples, fitness))
        self.best = max(self.best or candidate, candidate, key=merit)
        if self.best is candidate:
            self._champions.append((self.samples, merit(candidate)[:2]))

    def _warning(self, candidate: Candidate) -> str | None:
        unusable = self._unusable_streak = 0 if candidate.fitness is not None else self._unusable_streak + 1
        duplicates = self._duplicate_streak = self._duplicate_streak + 1 if candidate.duplicate_of else 0
        if unusable in _UNUSABLE_STREAKS:
            return (
                f"Warning: the last {unusable} replies were all unusable. The latest was"
                f" {candidate.status}: {candidate.error[:200]}. See `funsearch show {candidate.id} --reply`."
            )
        if duplicates in _DUPLICATE_STREAKS:
            return f"Warning: the last {duplicates} replies were duplicates. Try a higher --temperature."
        return None
