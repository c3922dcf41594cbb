"""Figures over several tasks, with intervals from a bootstrap that resamples the seeds within each task.

Each argument holds one method's scores: for each task, one for each seed. Every task has the same weight.
"""

from collections.abc import Sequence

import numpy as np
from scipy.stats import rankdata

from funsearch.compare.significance import LEVEL, MIN_SEEDS, Estimate, Scores
from funsearch.evaluation.seeds import ROUNDING

_RESAMPLES = 4000
_PERMUTATIONS = 9999

ByTask = Sequence[Sequence[float]]


def interquartile_mean(tasks: ByTask) -> Estimate:
    """The mean without the lowest and highest quarter of all seeds, rounded down as in `trim_mean`."""
    scores = np.concatenate([sorted(task) for task in tasks])
    order = scores.argsort(kind="stable")
    weights = np.hstack(_weights(tasks, np.random.default_rng(0)))[:, order] / len(tasks)
    cut = len(scores) // 4 / len(scores)
    kept = np.diff(weights.cumsum(axis=1).clip(cut, 1 - cut), axis=1, prepend=cut)
    return _estimate(kept @ scores[order] / kept.sum(axis=1), tasks)


def probability_of_improvement(first: ByTask, second: ByTask) -> Estimate:
    """The chance that a seed of `first` beats one of `second` on a random task. A tie counts as half.

    The p-value is that of a permutation test within tasks; there is none under `MIN_SEEDS`.
    """
    first, second = ([sorted(task) for task in each] for each in (first, second))
    if first > second:  # draw the same numbers, whichever method is named first
        value, bounds, p = probability_of_improvement(second, first)
        return Estimate(1 - value, bounds and (1 - bounds[1], 1 - bounds[0]), p)
    rng, chances = np.random.default_rng(0), []
    for a, b, of_a, of_b in zip(first, second, _weights(first, rng), _weights(second, rng), strict=True):
        wins = (np.sign(np.subtract.outer(a, b)) + 1) / 2
        chances.append((of_a @ wins * of_b).sum(axis=1))
    estimate = _estimate(np.mean(chances, axis=0), [*first, *second])
    if min(map(len, [*first, *second])) < MIN_SEEDS:
        return estimate
    shuffled = np.mean([_shuffled_chances(a, b, rng) for a, b in zip(first, second, strict=True)], axis=0)
    as_extreme = int((abs(shuffled - 0.5) >= abs(estimate.value - 0.5) - ROUNDING).sum())
    return estimate._replace(p=(as_extreme + 1) / (_PERMUTATIONS + 1))


def _weights(tasks: ByTask, rng: np.random.Generator) -> list[Scores]:
    """For each task, each seed's share: first in the sample itself, then in each resample.

    Drawing n - 1 of n seeds makes the variance of a mean unbiased, which matters for a few.
    """
    found = []
    for task in tasks:
        even, draws = np.full(len(task), 1 / len(task)), max(1, len(task) - 1)
        found.append(np.vstack([even, rng.multinomial(draws, even, size=_RESAMPLES) / draws]))
    return found


def _estimate(values: Scores, tasks: ByTask) -> Estimate:
    """From the sample's own value and the resamples'. Too few seeds, or agreeing ones, give no interval."""
    low, high = map(float, np.quantile(values[1:], [LEVEL / 2, 1 - LEVEL / 2]))
    informative = high - low > ROUNDING and min(map(len, tasks)) >= MIN_SEEDS
    return Estimate(round(float(values[0]), 12), (low, high) if informative else None)


def _shuffled_chances(a: Sequence[float], b: Sequence[float], rng: np.random.Generator) -> Scores:
    """Mann and Whitney's U as a probability, with the seeds dealt to the two methods at random."""
    ranks = rng.permuted(np.tile(rankdata([*a, *b]), (_PERMUTATIONS, 1)), axis=1)
    chances: Scores = (ranks[:, : len(a)].sum(axis=1) - len(a) * (len(a) + 1) / 2) / (len(a) * len(b))
    return chances
