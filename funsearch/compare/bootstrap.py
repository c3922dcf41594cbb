"""The difference between two methods that met the same instances."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import stdtrit

_RESAMPLES = 4000


def difference(first: ArrayLike, second: ArrayLike) -> tuple[float, float, float]:
    """The mean of `first` less that of `second`, both (seeds, instances), and its 95% interval.

    Each method's seeds are resampled on their own, and the instances jointly. The bootstrap's percentiles are
    far too narrow for a handful of seeds, so its standard error is widened by Student's t instead.
    """
    a, b = np.asarray(first, float), np.asarray(second, float)
    rng = np.random.default_rng(0)
    instances = _weights(rng, a.shape[1])
    resampled = (((_weights(rng, len(a)) @ a) - (_weights(rng, len(b)) @ b)) * instances).sum(axis=1)
    mean = float(a.mean() - b.mean())
    seeds = a.mean(axis=1), b.mean(axis=1)
    _, freedom = _welch(*seeds, a.mean(axis=0) - b.mean(axis=0))
    # Many instances raise the degrees of freedom, but they cannot make up for few seeds.
    seeds_error, seeds_freedom = _welch(*seeds)
    half = float(max(stdtrit(freedom, 0.975) * resampled.std(), stdtrit(seeds_freedom, 0.975) * seeds_error))
    if min(a.min(), b.min()) >= 0 and max(a.max(), b.max()) <= 1:
        return mean, max(mean - half, -1.0), min(mean + half, 1.0)
    return mean, mean - half, mean + half


def _weights(rng: np.random.Generator, n: int) -> NDArray[np.float64]:
    """Each item's share in each resample. Drawing n - 1 of n makes the variance of a mean unbiased."""
    draws = max(1, n - 1)
    return rng.multinomial(draws, np.full(n, 1 / n), size=_RESAMPLES) / draws


def _welch(*samples: NDArray[np.float64]) -> tuple[float, float]:
    """The standard error of a sum of these samples' means, and Satterthwaite's degrees of freedom."""
    parts = [(each.var(ddof=1) / len(each), len(each) - 1) for each in samples if len(each) > 1]
    total = sum(variance for variance, _ in parts)
    if not total:
        return 0.0, 1.0
    return total**0.5, 1 / sum((variance / total) ** 2 / freedom for variance, freedom in parts)
