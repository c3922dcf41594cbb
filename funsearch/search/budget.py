"""When a search ends: the user's `Budget`, and what a run has left of it."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

from funsearch.core import FunsearchError
from funsearch.evaluation.seeds import is_solved
from funsearch.search.tally import Tally
from funsearch.util.settings import Count, Positive, PositiveInt

_SIMPLIFYING_SHARE = 20  # at most one evaluation in this many is kept back for a simplification


@dataclass(frozen=True)
class Budget:
    """Totals for the whole run, however often it is resumed. It ends at the first that is reached."""

    samples: Count | None = None
    time: Positive | None = None  # seconds
    target: float | None = None  # the best program's score on `train`
    tokens: PositiveInt | None = None
    cost: Positive | None = None
    evaluations: PositiveInt | None = None  # on `train`, whatever they were for

    def stored(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if name != "evaluations" or value}


@dataclass(frozen=True)
class Allowance:
    """A budget, held against a run's tally."""

    budget: Budget
    tally: Tally
    simplify: int = 0  # evaluations that a final simplification may take
    optimum: float | None = None  # the best possible score on `train`; a target takes its place

    @property
    def sample_limit(self) -> int | None:
        """How many samples the search may take. The last of the budget is kept for a simplification."""
        limit = self.budget.samples
        if limit is None or limit < 2 or not self.simplify:
            return limit
        is_done = self.tally.just_simplified and self.tally.samples == limit - 1
        return limit if is_done else limit - 1

    @property
    def simplification(self) -> int:
        """How many evaluations a simplification may take now; 0 if none is due, or the budget has no room."""
        budget, tally, allowed = self.budget, self.tally, self.simplify
        if budget.evaluations is not None:
            allowed = min(allowed, int(budget.evaluations - tally.evaluations))
        has_room = allowed > 2 and (budget.samples is None or tally.samples < budget.samples)
        return allowed if has_room and not tally.just_simplified else 0

    def reached(self) -> str | None:
        """What ends the run at once, if anything."""
        budget, tally = self.budget, self.tally
        if tally.best and (score := tally.best.score) is not None:
            if budget.target is not None and score >= budget.target:
                return "target"
            if budget.target is None and self.optimum is not None and is_solved(score, self.optimum):
                return "optimum"
        if (limit := self.sample_limit) is not None and tally.samples >= limit:
            return "samples"
        if budget.evaluations is not None:
            kept = min(self.simplify, budget.evaluations // _SIMPLIFYING_SHARE)
            if tally.evaluations >= budget.evaluations - kept:
                return "evaluations"
        return "time" if budget.time is not None and tally.seconds >= budget.time else None

    def spent(self) -> str | None:
        """The budget that allows no further request, if any. Replies already paid for are still evaluated."""
        if self.budget.tokens is not None and self.tally.tokens >= self.budget.tokens:
            return "tokens"
        return "cost" if self.budget.cost is not None and self.tally.cost >= self.budget.cost else None

    def check_costs_are_known(self, samplers: Iterable[str]) -> None:
        """Once each of these has replied for free, a budget in money would never be reached."""
        if self.budget.cost and not self.tally.cost and self.tally.replied.issuperset(samplers):
            raise FunsearchError(
                "the replies state no cost, so --cost needs --input-price and --output-price."
            )
