"""Whether two methods that met the same instances differ, and Holm's correction for asking many times."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtri, stdtr, stdtrit

from funsearch.evaluation.seeds import ROUNDING, all_or_nothing

LEVEL = 0.05
MIN_SEEDS = 3  # two all-or-nothing seeds of each of two equal methods split cleanly one time in eight

Scores = NDArray[np.float64]


class Estimate(NamedTuple):
    value: float
    ci95: tuple[float, float] | None = None
    p: float | None = None


def difference(first: ArrayLike, second: ArrayLike, solved: float | None = None) -> Estimate:
    """The mean of `first` less that of `second`, both (seeds, instances), with its interval and p-value.

    Each is the most cautious of three t-tests'. There is no p-value under `MIN_SEEDS`, and no interval
    where nothing varies, unless the spec's `solved` shows that the scores are successes and failures.
    """
    a, b = np.asarray(first, float), np.asarray(second, float)
    unit = float(max(abs(a).max(), abs(b).max())) or 1.0  # so that no square overflows
    gap = float((a / unit).mean() - (b / unit).mean())
    errors = [(error, freedom) for error, freedom in _errors(a / unit, b / unit) if error > ROUNDING]
    p = [2 * stdtr(freedom, -abs(gap) / error) for error, freedom in errors]
    p.append(_clean_split(len(a), len(b)) if abs(gap) > ROUNDING else 1.0)
    mean, bounds = gap * unit, None
    if errors:
        half = float(max(stdtrit(freedom, 1 - LEVEL / 2) * error for error, freedom in errors)) * unit
        limit = 1.0 if min(a.min(), b.min()) >= 0 and unit <= 1 else math.inf
        bounds = max(mean - half, -limit), min(mean + half, limit)
    elif all_or_nothing([*a.mean(axis=1), *b.mean(axis=1)], solved):
        bounds = _newcombe(a, b)
    return Estimate(mean, bounds, float(max(p)) if min(len(a), len(b)) >= MIN_SEEDS else None)


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Each p-value corrected for the family of those that are not None."""
    ranked = sorted((p, i) for i, p in enumerate(p_values) if p is not None)
    corrected: list[float | None] = [None] * len(p_values)
    highest = 0.0
    for rank, (p, i) in enumerate(ranked):
        corrected[i] = highest = min(1.0, max(highest, (len(ranked) - rank) * p))
    return corrected


def _errors(a: Scores, b: Scores) -> Iterator[tuple[float, float]]:
    """The difference's standard error and degrees of freedom, in three ways."""
    seeds = a.mean(axis=1), b.mean(axis=1)
    # Welch's test over seeds: many instances cannot make up for few seeds.
    yield _welch(*seeds)
    # Student's: Welch's takes a few seeds that agree by luck for a method without variance.
    if freedom := len(a) + len(b) - 2:
        pooled = sum(each.var() * len(each) for each in seeds) / freedom
        yield math.sqrt(pooled * (1 / len(a) + 1 / len(b))), freedom
    # What a bootstrap converges to that resamples each method's seeds, and the instances jointly.
    error, both = _welch(*seeds, a.mean(axis=0) - b.mean(axis=0))
    yield math.sqrt(error**2 + _interaction(a) + _interaction(b)), both


def _welch(*samples: Scores) -> tuple[float, float]:
    """The standard error of a sum of these samples' means, and Satterthwaite's degrees of freedom."""
    parts = [(each.var(ddof=1) / len(each), len(each) - 1) for each in samples if len(each) > 1]
    total = sum(variance for variance, _ in parts)
    if not total:
        return 0.0, 1.0
    return math.sqrt(total), 1 / sum((variance / total) ** 2 / freedom for variance, freedom in parts)


def _interaction(scores: Scores) -> float:
    """The variance of the mean that is due neither to the seeds alone nor to the instances alone."""
    seeds, instances = scores.shape
    rest = scores - scores.mean(axis=0) - scores.mean(axis=1, keepdims=True) + scores.mean()
    return float((rest**2).mean() / max(1, (seeds - 1) * (instances - 1)))


def _clean_split(n: int, m: int) -> float:
    """The most often that equal all-or-nothing methods give n seeds one result and m seeds the other.

    This is Barnard's exact p-value for the most extreme table. A few seeds cannot rule out that a method
    is of this kind, so no p-value may be smaller.
    """
    rate = np.linspace(0, 1, 1001)
    return float((rate**n * (1 - rate) ** m + rate**m * (1 - rate) ** n).max())


def _newcombe(a: Scores, b: Scores) -> tuple[float, float]:
    """Newcombe's interval for a difference of two shares of seeds, where each share is 0 or 1."""
    z2 = float(ndtri(1 - LEVEL / 2)) ** 2
    first, second = round(a.mean()), round(b.mean())
    reach_a, reach_b = z2 / (len(a) + z2), z2 / (len(b) + z2)  # the widths of Wilson's intervals
    below = math.hypot(first * reach_a, (1 - second) * reach_b)
    above = math.hypot((1 - first) * reach_a, second * reach_b)
    return first - second - below, first - second + above
