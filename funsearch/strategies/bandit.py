"""Which sampler, making which kind of edit, gets the next sample: Thompson sampling of gain for its cost."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

from funsearch.core import Candidate, Edit

_MEMORY = 0.995  # what an observation is worth one sample later: what helps changes as a search goes on
_TUNING = 40.0  # evaluations that a tuning is expected to take before one has been seen


@dataclass(frozen=True)
class Arm:
    sampler: str
    kind: str


@dataclass
class _Record:
    gains: float = 0.0  # these two fade
    misses: float = 0.0
    samples: int = 0
    evaluations: float = 0.0
    tokens: int = 0
    money: float = 0.0


class Bandit:
    def __init__(self, arms: Sequence[Arm]) -> None:
        self._records = {arm: _Record() for arm in arms}

    def ranked(self, rng: Random, sample: int) -> list[Arm]:
        """Every arm, the most promising first. The first samples try each in turn, but for tuning."""
        opening = [arm for arm in self._records if arm.kind != Edit.TUNE][sample - 1 : sample]
        worth = {
            arm: rng.betavariate(1 + record.gains, 1 + record.misses) / cost
            for (arm, record), cost in zip(self._records.items(), self._costs(), strict=True)
        }
        return opening + sorted(worth, key=worth.__getitem__, reverse=True)

    def tell(self, candidate: Candidate, gain: float) -> None:
        """`gain` is from 0 to 1."""
        record = self._records.get(Arm(candidate.sampler, candidate.kind))
        if record is None:
            return
        for each in self._records.values():
            each.gains *= _MEMORY
            each.misses *= _MEMORY
        record.gains += gain
        record.misses += 1 - gain
        record.samples += 1
        record.evaluations += candidate.evaluations
        record.tokens += candidate.tokens
        record.money += candidate.cost

    def _costs(self) -> list[float]:
        """A sample costs 1, or its evaluations, or its price over the cheapest reply's: whichever is most.

        Where no price is known, tokens stand in for it.
        """
        records = self._records.values()
        priced = any(each.money for each in records)
        prices = [(each.money if priced else each.tokens) / max(each.samples, 1) for each in records]
        cheapest = min(filter(None, prices), default=1.0)
        evaluations = [
            each.evaluations / each.samples if each.samples else _TUNING * (arm.kind == Edit.TUNE)
            for arm, each in self._records.items()
        ]
        return [max(1.0, price / cheapest, spent) for price, spent in zip(prices, evaluations, strict=True)]
