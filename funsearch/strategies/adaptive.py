"""The `adaptive` strategy: an archive on each island, migration between them, and a bandit over edits."""

from collections.abc import Callable, Collection, Sequence
from random import Random

from funsearch.core import Ask, Candidate, Edit
from funsearch.search.settings import Settings
from funsearch.strategies.archive import Archive
from funsearch.strategies.bandit import Arm, Bandit
from funsearch.strategies.islands import merit
from funsearch.strategies.protocol import Event

_LEADERS = 4  # a new behaviour that ranks among this many is a small gain; a new best is a whole one
_SMALL_GAIN = 0.25


class Adaptive:
    def __init__(
        self,
        settings: Settings,
        arms: Sequence[Arm],
        features: Sequence[str] = (),
        tunable: Callable[[str], bool] = lambda _: False,
    ) -> None:
        self._settings, self._tunable = settings, tunable
        self._bandit = Bandit(arms)
        self._islands = [Archive(features) for _ in range(settings.islands)]
        self._seeds: list[Candidate] = []
        self._tuned: set[float | None] = set()  # by fitness, so that no twin is tuned again
        self._samples = 0

    def ask(self, samples: range, pending: Collection[Ask] = ()) -> Sequence[Ask]:
        rng = Random(f"adaptive {self._settings.seed} {samples.start}")
        island = rng.randrange(len(self._islands))
        asks: list[Ask] = []
        for sample in samples:
            for arm in self._bandit.ranked(rng, sample):
                if parents := self._parents(arm.kind, self._islands[island], rng, [*pending, *asks]):
                    asks.append(Ask(island, parents, arm.kind, arm.sampler))
                    break
        return asks

    def tell(self, candidate: Candidate) -> Sequence[Event]:
        if candidate.island is None:
            self._seeds.append(candidate)
            for island in self._islands:
                island.add(candidate)
            return []
        island, gain = self._islands[candidate.island], 0.0
        before = island.best.score
        if candidate.kind == Edit.TUNE:
            self._tuned.add(candidate.score)
        elif candidate.parents and candidate.kind != Edit.RESTART:
            island.count_child(candidate.parents[-1])
        if candidate.score is not None and not candidate.dropped:
            rank = island.add(candidate)
            is_leader = rank is not None and rank < _LEADERS
            gain = 1.0 if island.best.score != before else _SMALL_GAIN * is_leader
        self._bandit.tell(candidate, gain)
        self._samples += 1
        return self._migrate() if self._samples % self._settings.migration_period == 0 else []

    def bests(self) -> Sequence[Candidate]:
        return [island.best for island in self._islands]

    def _parents(self, kind: str, island: Archive, rng: Random, pending: list[Ask]) -> tuple[Candidate, ...]:
        """None, if this kind of edit has nothing to work on."""
        if kind == Edit.RESTART:
            return (self._seeds[0],)
        if kind == Edit.TUNE:
            best = max(self.bests(), key=merit)
            busy = any(ask.kind == Edit.TUNE for ask in pending)
            is_due = island.best is best and not busy and best.score not in self._tuned
            return (best,) if is_due and self._tunable(best.source) else ()
        if kind == Edit.CROSSOVER:
            pair = island.draw(rng, 2)
            return tuple(sorted(pair, key=merit)) if len(pair) == 2 else ()
        return island.draw(rng, 1)

    def _migrate(self) -> Sequence[Event]:
        """Each island's best program is offered to the next island of a ring."""
        events = []
        for source, migrant in enumerate(self.bests()):
            island = (source + 1) % len(self._islands)
            if self._islands[island].add(migrant) is not None:
                message = f"candidate {migrant.id} of island {source} joins island {island}"
                data = {"island": island, "from": source, "migrant": migrant.id}
                events.append(Event("migration", message, data))
        return events
