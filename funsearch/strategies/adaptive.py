"""The `adaptive` strategy: an archive on each island, migration between them, and a bandit over edits.

With a model it also keeps the programs that are best on some instance, asks for a different approach on a
plateau, and has the tuner and the mutator polish each of the model's new best programs.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from random import Random

from funsearch.core import Ask, Candidate, Edit
from funsearch.samplers.mutator import Mutator, can_mutate
from funsearch.samplers.tuner import Tuner
from funsearch.strategies.archive import Archive, Specialists
from funsearch.strategies.bandit import Arm, Bandit
from funsearch.strategies.islands import merit
from funsearch.strategies.protocol import Context, Event
from funsearch.strategies.settings import Few, Settings, Share, Size
from funsearch.util.settings import Count, PositiveInt

_LEADERS = 4  # a new behaviour that ranks among this many is a small gain; a new best is a whole one
_SMALL_GAIN = 0.25
_SPECIALIST_SHARE = 0.3  # of a model's asks, where an island has specialists
_QUICK_SECONDS = 2.0  # for an evaluation; a tuning takes dozens, so the bandit decides on slower programs
_NEW_APPROACH = (
    "The last {count} attempts found nothing better than the program shown. Do not adjust it: write a"
    " program that takes a fundamentally different approach."
)


@dataclass(frozen=True, kw_only=True)
class AdaptiveSettings(Settings):
    ignores_names = mixes_samplers = True

    islands: Size = 2
    migration_period: PositiveInt = 25  # samples between migrations
    models_only: bool = False  # keep the mutator and the tuner out of a model's run
    plateau: Count = 10  # a model's samples without a new best, after which it is asked for another approach
    samples_per_prompt: Size = 1
    feedback: bool = True
    repair: bool = True
    summary_every: Count = 20
    first_stage: Share = 0.125
    simplify: Few = 25


class Adaptive:
    """The `adaptive` strategy."""

    Settings = AdaptiveSettings

    def __init__(self, settings: AdaptiveSettings, context: Context) -> None:
        self._settings, self._models, self._tunable = settings, context.models, context.tunable
        self._arms = _arms(settings, context)
        self._bandit = Bandit(self._arms)
        self._islands = [Archive(context.spec.features) for _ in range(settings.islands)]
        self._specialists = [Specialists() for _ in self._islands]
        self._seeds: list[Candidate] = []
        self._tuned: set[float | None] = set()  # by fitness, so that no twin is tuned again
        self._polishing: list[Ask] = []  # what is still due for the model's latest best program
        self._samples = 0
        self._stalled = 0  # a model's samples since the last new best, or the last new approach

    def ask(self, samples: range, pending: Collection[Ask] = ()) -> Sequence[Ask]:
        rng = Random(f"adaptive {self._settings.seed} {samples.start}")
        island = rng.randrange(len(self._islands))
        asks: list[Ask] = []
        for sample in samples:
            taken = [*pending, *asks]
            asks.append(self._due(rng, taken) or self._drawn(sample, island, rng, taken))
        return asks

    def tell(self, candidate: Candidate) -> Sequence[Event]:
        if candidate.island is None:
            self._seeds.append(candidate)
            for island in range(len(self._islands)):
                self._add(island, candidate)
            return []
        archive, gain = self._islands[candidate.island], 0.0
        before, overall = archive.best.fitness, self._best().fitness
        if candidate.kind == Edit.TUNE:
            self._tuned.add(candidate.fitness)
        elif candidate.parents and candidate.kind != Edit.RESTART:
            archive.count_child(candidate.parents[-1])
        if candidate.fitness is not None and not candidate.dropped:
            rank = self._add(candidate.island, candidate)
            is_leader = rank is not None and rank < _LEADERS
            gain = 1.0 if archive.best.fitness != before else _SMALL_GAIN * is_leader
        self._bandit.tell(candidate, gain)
        if self._models:
            self._follow(candidate, is_new_best=self._best().fitness != overall)
        self._samples += 1
        return self._migrate() if self._samples % self._settings.migration_period == 0 else []

    def bests(self) -> Sequence[Candidate]:
        return [island.best for island in self._islands]

    def _best(self) -> Candidate:
        return max(self.bests(), key=merit)

    def _add(self, island: int, program: Candidate) -> int | None:
        if self._models:
            self._specialists[island].add(program)
        return self._islands[island].add(program)

    def _follow(self, candidate: Candidate, *, is_new_best: bool) -> None:
        """Keep count of the plateau, and of the polishing that is due."""
        by_model = candidate.origin == "model"
        self._stalled = 0 if is_new_best or candidate.kind == Edit.RESTART else self._stalled + by_model
        self._polishing = [
            ask
            for ask in self._polishing
            if (ask.sampler, (ask.parents[0].id,)) != (candidate.sampler, candidate.parents)
        ]
        if by_model and is_new_best:
            is_quick = candidate.cpu_seconds <= _QUICK_SECONDS * max(candidate.evaluations, 1)
            arms = [Arm(Tuner.name, Edit.TUNE)] if is_quick and self._tunable(candidate.source) else []
            self._polishing = [
                Ask(candidate.island or 0, (candidate,), arm.kind, arm.sampler)
                for arm in (*arms, Arm(Mutator.name, Edit.PATCH))
                if arm in self._arms
            ]

    def _due(self, rng: Random, pending: Sequence[Ask]) -> Ask | None:
        """What goes before the bandit's choice: polishing, and the way off a plateau."""
        open_now = [(ask.sampler, ask.kind, [parent.id for parent in ask.parents]) for ask in pending]
        for ask in self._polishing:
            if (ask.sampler, ask.kind, [ask.parents[0].id]) not in open_now:
                return ask
        is_stalled = self._models and 0 < self._settings.plateau <= self._stalled
        if not is_stalled or any(ask.kind == Edit.RESTART for ask in pending):
            return None
        # The weakest island is where a new approach, still rough, is likeliest to be developed.
        island = min(range(len(self._islands)), key=lambda each: merit(self._islands[each].best))
        notes = _NEW_APPROACH.format(count=self._stalled)
        return Ask(island, (self._best(),), Edit.RESTART, rng.choice(self._models), notes)

    def _drawn(self, sample: int, island: int, rng: Random, pending: Sequence[Ask]) -> Ask:
        """The bandit's most promising arm that has something to work on. A plain edit always has."""
        choices = (
            (arm, self._parents(arm, island, rng, pending)) for arm in self._bandit.ranked(rng, sample)
        )
        return next(Ask(island, parents, arm.kind, arm.sampler) for arm, parents in choices if parents)

    def _parents(self, arm: Arm, island: int, rng: Random, pending: Sequence[Ask]) -> tuple[Candidate, ...]:
        """Worst first; none if this kind of edit has nothing to work on."""
        archive = self._islands[island]
        if arm.kind == Edit.RESTART:
            return (self._seeds[0],)
        if arm.kind == Edit.TUNE:
            best = self._best()
            busy = any(ask.kind == Edit.TUNE for ask in pending)
            is_due = archive.best is best and not busy and best.fitness not in self._tuned
            return (best,) if is_due and self._tunable(best.source) else ()
        may_specialise = arm.sampler in self._models and rng.random() < _SPECIALIST_SHARE
        if may_specialise and (specialist := self._specialists[island].draw(rng, archive.best)):
            return (specialist, archive.best) if arm.kind == Edit.CROSSOVER else (specialist,)
        if arm.kind == Edit.CROSSOVER:
            pair = archive.draw(rng, 2)
            return tuple(sorted(pair, key=merit)) if len(pair) == 2 else ()
        return archive.draw(rng, 1)

    def _migrate(self) -> Sequence[Event]:
        """Each island's best program is offered to the next island of a ring."""
        events = []
        for source, migrant in enumerate(self.bests()):
            island = (source + 1) % len(self._islands)
            if self._add(island, migrant) is not None:
                message = f"candidate {migrant.id} of island {source} joins island {island}"
                data = {"island": island, "from": source, "migrant": migrant.id}
                events.append(Event("migration", message, data))
        return events


def _arms(settings: AdaptiveSettings, context: Context) -> list[Arm]:
    """Each sampler with each kind of edit that it can make."""
    tuning, blocks = Arm(Tuner.name, Edit.TUNE), context.spec.evolve.blocks
    if not context.models:
        kinds = [Edit.PATCH, Edit.CROSSOVER] + ([Edit.RESTART] if blocks and blocks.frame else [])
        return [*(Arm(Mutator.name, kind) for kind in kinds), tuning]
    kinds = [Edit.REWRITE, Edit.PATCH, Edit.CROSSOVER] if context.chat else [Edit.REWRITE, Edit.CROSSOVER]
    arms = [Arm(model, kind) for kind in kinds for model in context.models]
    if settings.models_only:
        return arms
    return [*arms, Arm(Mutator.name, Edit.PATCH), tuning] if can_mutate(context.spec) else [*arms, tuning]
