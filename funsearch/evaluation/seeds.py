"""A method's result on a split: the mean over its seeds, and how many of them solve every instance."""

import statistics
from collections.abc import Mapping, Sequence
from typing import Any

from funsearch.core import Status
from funsearch.evaluation import measure

ROUNDING = 1e-9  # of summed rewards, relative to the score


def is_solved(score: float, solved: float) -> bool:
    """Whether an instance's score reaches the spec's `solved`."""
    return score >= solved - ROUNDING * max(1, abs(solved))


def agree(values: Sequence[float]) -> bool:
    """Whether these scores differ by no more than rounding."""
    return max(values) - min(values) <= ROUNDING * max(map(abs, values))


def exact_interval(successes: int, trials: int) -> list[float]:
    """Clopper and Pearson's 95% interval for a probability."""
    from scipy.special import betaincinv  # scipy.stats takes a second to import

    failures = trials - successes
    low = betaincinv(successes, failures + 1, 0.025) if successes else 0
    high = betaincinv(successes + 1, failures, 0.975) if failures else 1
    return [float(low), float(high)]


def over_seeds(results: Sequence[Mapping[str, Any]], solved: float | None = None) -> dict[str, Any]:
    """One split's results, one for each seed, as a method's result. No seed is dropped.

    If a seed failed, its status stands for the method and there is no mean. `solved` is the score at which
    the spec counts an instance as solved; without it the `solved_` keys are None.
    """
    failed = [row for row in results if row["status"] != Status.OK]
    scores = [row["score"] for row in results]
    solvers = None if solved is None else sum(_solves_all(row, solved) for row in results)
    return {
        "status": (failed or results)[0]["status"],
        "score": None if failed else statistics.mean(scores),
        "ci95": None if failed else _interval(scores, solved),
        "ci95_over": "seeds",
        "episodes": results[0]["episodes"],
        "scores": scores,
        "solved_all": None if solvers is None else solvers / len(results),
        "solved_seeds": solvers,
        "solved_ci95": None if solvers is None else exact_interval(solvers, len(results)),
        "error": failed[0]["error"] if failed else "",
    }


def all_or_nothing(scores: Sequence[float], solved: float | None) -> bool:
    """Whether the spec scores success as 1, and each of these scores is 0 or 1."""
    return solved == 1 and all(min(abs(score), abs(score - 1)) <= ROUNDING for score in scores)


def _solves_all(row: Mapping[str, Any], solved: float) -> bool:
    return bool(row["status"] == Status.OK) and is_solved(min(row["scores"]), solved)


def _interval(scores: Sequence[float], solved: float | None) -> list[float] | None:
    if len(scores) > 1 and all_or_nothing(scores, solved):
        return exact_interval(round(sum(scores)), len(scores))
    if agree(scores):  # they give no estimate of the spread, and do not show that there is none
        return None
    bounds = measure.interval(scores, wilson=False)
    return list(bounds) if bounds else None
