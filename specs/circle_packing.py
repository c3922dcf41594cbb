"""Place n circles in the unit square so that the sum of their radii, which is the score, is large.

`pack(n)` returns a row (x, y, radius) for each circle, for any n. Radii must be above 0. Circles may touch
each other and the sides, and an overlap of up to 1e-6 is taken off every radius; a larger one makes the
packing invalid. You may import scipy and numba.

`inflate(centres)` is defined already. It takes points (x, y) and returns such rows, with radii that fit.
"""

import itertools
import math

import numpy as np

import funsearch
from funsearch.samplers.blocks import SEARCH


@funsearch.evolve
def pack(n: int) -> list[tuple[float, float, float]]:
    """Return n circles."""
    centres = []
    for i in range(n):
        distance = 0.1 + 0.3 * i / n
        angle = 1.0 * i
        centres.append((0.5 + distance * math.cos(angle), 0.5 + distance * math.sin(angle)))
    return inflate(centres)


def inflate(centres: list[tuple[float, float]]) -> list[tuple[float, float, float]]:
    """Each circle gets half the way to its nearest neighbour, and then in turn whatever room is left."""
    points = np.clip(np.array(centres, float), 0.001, 0.999)
    gaps = np.hypot(*(points[:, None] - points).T) + np.diag([np.inf] * len(points))
    sides = np.minimum(points, 1 - points).min(axis=1)
    radii = np.minimum(sides, gaps.min(axis=1) / 2)
    for i in range(len(points)):
        radii[i] = min(sides[i], (gaps[i] - radii).min())
    return [(x, y, radius) for (x, y), radius in zip(points.tolist(), radii.tolist(), strict=True)]


def verified_sum(answer, n):
    """The sum of radii, once all are shrunk by the worst overlap: rounding is forgiven, but gains nothing."""
    try:
        table = np.asarray(answer)
    except ValueError:  # a ragged list
        table = np.asarray(None)
    if table.shape != (n, 3) or table.dtype.kind not in "iuf" or not np.isfinite(table).all():
        raise funsearch.InvalidOutput(f"expected {n} rows of three finite numbers: x, y and the radius")
    circles = table.astype(float).tolist()
    if min(radius for _, _, radius in circles) <= 1e-12:
        raise funsearch.InvalidOutput("every radius must be above 0")
    overlaps = {
        f"circle {i} leaves the square": r - min(x, y, 1 - x, 1 - y) for i, (x, y, r) in enumerate(circles)
    }
    for (i, a), (j, b) in itertools.combinations(enumerate(circles), 2):
        if (overlap := a[2] + b[2] - math.hypot(a[0] - b[0], a[1] - b[1])) > 0:
            overlaps[f"circles {i} and {j} overlap"] = overlap
    fault, worst = max(overlaps.items(), key=lambda pair: pair[1])
    if worst > 1e-6:
        raise funsearch.InvalidOutput(f"{fault} by {worst:.3g}")
    if min(radius for _, _, radius in circles) <= worst:
        raise funsearch.InvalidOutput(f"{fault} by {worst:.3g}, which leaves another no radius")
    return math.fsum(radius - max(worst, 0) for _, _, radius in circles)


@funsearch.run(
    splits={"train": [26], "validation": [21, 29], "ood": [32, 50, 100]},
    imports=["scipy", "numba"],
    meaning="The score is the sum of the radii.",
    search=SEARCH | {"samples": 500, "tune_every": 100},
)
def evaluate(n: int) -> float:
    if type(n) is not int or not 1 <= n <= 1000:
        raise funsearch.FunsearchError(f"an input of circle_packing is a count from 1 to 1,000, not {n!r}")
    return float(verified_sum(pack(n), n))
