"""The control: independent samples, each from a seed program. No result steers a later one."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

from funsearch.core import Ask, Candidate
from funsearch.strategies.islands import merit
from funsearch.strategies.protocol import Event
from funsearch.strategies.settings import Settings


@dataclass(frozen=True, kw_only=True)
class BestOfNSettings(Settings):
    is_control = True
    unused = ("tune_every", "repair", "summary_every", "harden")  # each lets one sample learn from another

    islands: Literal[1] = 1


class BestOfN:
    """The `best-of-n` strategy."""

    Settings = BestOfNSettings

    def __init__(self) -> None:
        self._seeds: list[Candidate] = []
        self._best: list[Candidate] = []

    def ask(self, samples: range, pending: Collection[Ask] = ()) -> Sequence[Ask]:
        return [Ask(0, (self._seeds[(sample - 1) % len(self._seeds)],)) for sample in samples]

    def tell(self, candidate: Candidate) -> Sequence[Event]:
        if candidate.island is None:
            self._seeds.append(candidate)
        if candidate.fitness is not None:
            self._best = [max([*self._best, candidate], key=merit)]
        return []

    def bests(self) -> Sequence[Candidate]:
        return self._best
