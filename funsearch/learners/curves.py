"""What a training's learning curves say about its budget."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from funsearch.islands_db import Database, trainings
from funsearch.learners.methods import known

_PARTS = 5  # the last fifth of the curve is compared with the fifth before it
_LEAST_SHARE = 0.1  # of all that was learnt; a straight line gains a quarter of it between two fifths
_STANDARD_ERRORS = 2.0


def still_improving(database: Database, training: int) -> bool:
    """Whether a network's training return was still rising when its budget ended.

    More steps would probably make such a network better, so beating it shows little. A synthesis method is
    never marked, nor is a training whose curve has too few points to tell.
    """
    method = trainings.training(database, training)["method"]
    return not known(method).synthesizes and is_rising(trainings.curves(database, training))


def is_rising(points: Iterable[Mapping[str, Any]]) -> bool:
    """Whether the last fifth of the curves beats the fifth before it by more than noise and a trifle.

    Args:
        points: `seed`, `steps` and `mean_return`, as `trainings.curves` gives them.
    """
    curves: dict[int, list[float]] = defaultdict(list)
    for point in sorted(points, key=lambda point: point["steps"]):
        curves[point["seed"]].append(point["mean_return"])
    gains, variances, rises = [], [], []
    for curve in curves.values():
        size = max(2, len(curve) // _PARTS)
        if len(curve) < 2 * size:
            continue
        first, before, last = curve[: size // 2], curve[-2 * size : -size], curve[-size:]
        gains.append(statistics.fmean(last) - statistics.fmean(before))
        variances.append((statistics.variance(last) + statistics.variance(before)) / size)
        rises.append(statistics.fmean(last) - statistics.fmean(first))
    noise = _STANDARD_ERRORS * math.sqrt(sum(variances))
    rounding = 1e-9 * sum(abs(curve[-1]) for curve in curves.values())
    return sum(gains) > max(noise, rounding, _LEAST_SHARE * sum(rises))
