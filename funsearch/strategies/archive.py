"""One island of the `adaptive` strategy: a quality-diversity archive (MAP-Elites) of bounded size."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from random import Random

from funsearch.core import Candidate
from funsearch.strategies.islands import merit

_CAPACITY = 48
_GROUPS = 4  # of training instances, in the default description of behaviour
_BINS = 8  # for each of the spec's features
_DRIFT = 1.5  # how much longer than its elite a variant may be
_PATIENCE = 20  # children after which a niche is drawn half as often


@dataclass(eq=False, slots=True)
class _Niche:
    """The programs with one behaviour: the shortest, and the latest, which lets code drift on a plateau."""

    elite: Candidate
    variant: Candidate
    children: int = 0


class Archive:
    """Keeps the best program of each cell, and each behaviour in one cell only.

    A cell is a bin of each of the spec's features. Without features, it is the program's size together with
    the parts of `train` on which it beats its own mean.
    """

    def __init__(self, features: Sequence[str]) -> None:
        self._features = features
        self._ranges = [(math.inf, -math.inf)] * len(features)
        self._cells: dict[Hashable, _Niche] = {}
        self._behaviours: dict[Hashable, _Niche] = {}
        self._ranked: list[_Niche] = []  # best first

    @property
    def best(self) -> Candidate:
        return self._ranked[0].elite

    def elites(self) -> list[Candidate]:
        return [niche.elite for niche in self._ranked]

    def add(self, program: Candidate) -> int | None:
        """Offer a program. Returns its rank, from 0, if it was kept as a new behaviour."""
        if twin := self._behaviours.get(self._behaviour(program)):
            if merit(program) > merit(twin.elite):
                twin.elite = twin.variant = program
                self._arrange(self._ranked)
            elif program.duplicate_of is None and program.length <= _DRIFT * twin.elite.length:
                twin.variant = program
            return None
        niche = _Niche(program, program)
        if not self._widen(program):
            rival = self._cells.get(self._cell(program))
            if rival is None and len(self._ranked) == _CAPACITY:
                rival = self._ranked[-1]
            if rival and merit(rival.elite) > merit(program):
                return None
        self._arrange([*self._ranked, niche])
        return self._ranked.index(niche) if niche in self._ranked else None

    def count_child(self, parent: int) -> None:
        for niche in self._ranked:
            if parent in (niche.elite.id, niche.variant.id):
                niche.children += 1
                return

    def draw(self, rng: Random, count: int) -> tuple[Candidate, ...]:
        """Up to `count` programs of different behaviour, the first drawn last.

        Good ones are likelier, less so as their children pile up.
        """
        weights = [
            1 / rank**2 / (1 + niche.children / _PATIENCE) for rank, niche in enumerate(self._ranked, 1)
        ]
        drawn: list[Candidate] = []
        for _ in range(min(count, len(weights))):
            (index,) = rng.choices(range(len(weights)), weights)
            weights[index] = 0.0
            drawn.insert(0, rng.choice((self._ranked[index].elite, self._ranked[index].variant)))
        return tuple(drawn)

    def _arrange(self, niches: Sequence[_Niche]) -> None:
        self._cells = {}
        for niche in sorted(niches, key=lambda each: merit(each.elite), reverse=True):
            if len(self._cells) < _CAPACITY:
                self._cells.setdefault(self._cell(niche.elite), niche)
        self._ranked = list(self._cells.values())
        self._behaviours = {self._behaviour(niche.elite): niche for niche in self._ranked}

    def _values(self, program: Candidate) -> tuple[float | None, ...]:
        built_in = {"complexity": program.length, "score": program.fitness}  # OpenEvolve's names
        return tuple(program.metrics.get(name, built_in.get(name)) for name in self._features)

    def _behaviour(self, program: Candidate) -> Hashable:
        return program.signature, self._values(program)

    def _widen(self, program: Candidate) -> bool:
        """Stretch each feature's range over this program. If any grew, every cell may have moved."""
        before = self._ranges
        self._ranges = [
            (low, high) if value is None else (min(low, value), max(high, value))
            for value, (low, high) in zip(self._values(program), before, strict=True)
        ]
        return self._ranges != before

    def _cell(self, program: Candidate) -> Hashable:
        if self._features:
            return tuple(map(_bin, self._values(program), self._ranges))
        scores, groups = program.signature, min(_GROUPS, len(program.signature))
        parts = [scores[len(scores) * i // groups : len(scores) * (i + 1) // groups] for i in range(groups)]
        means = [sum(part) / len(part) for part in parts]
        profile = [mean > min(means) and mean * groups > sum(means) for mean in means]
        return int(3 * math.log2(program.length + 1)), *profile


class Specialists:
    """The best program on each training instance, however poor its mean and whatever its cell."""

    def __init__(self) -> None:
        self._bests: dict[int, Candidate] = {}  # by instance

    def add(self, program: Candidate) -> None:
        for instance, fitness in enumerate(program.signature):
            holder = self._bests.setdefault(instance, program)
            if (fitness, merit(program)) > (holder.signature[instance], merit(holder)):
                self._bests[instance] = program

    def draw(self, rng: Random, champion: Candidate) -> Candidate | None:
        """The best program on one of the instances where `champion` is beaten, if there is any."""
        better = [
            self._bests[instance]
            for instance, fitness in enumerate(champion.signature)
            if self._bests[instance].signature[instance] > fitness
        ]
        return rng.choice(better) if better else None


def _bin(value: float | None, bounds: tuple[float, float]) -> int | None:
    low, high = bounds[0] / 2, bounds[1] / 2  # halves, so that no difference overflows
    if value is None or low == high:
        return None
    return min(int((value / 2 - low) / (high - low) * _BINS), _BINS - 1)
