import numpy as np
import pytest

from funsearch.learners.curves import is_rising

TIME = np.linspace(0.01, 1, 100)


def points(*curves):
    return [
        {"seed": seed, "steps": step, "mean_return": float(value)}
        for seed, curve in enumerate(curves)
        for step, value in enumerate(curve)
    ]


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1000, -1500), (1e-3, 5)])
@pytest.mark.parametrize(
    ("curve", "rising"),
    [
        (TIME, True),
        (np.sqrt(TIME), True),
        (np.maximum(TIME - 0.8, 0) * 5, True),  # it has only just begun to learn
        (np.minimum(2 * TIME, 1), False),
        (1 - np.exp(-6 * TIME), False),
        (1 - TIME, False),
        (0 * TIME, False),
    ],
)
def test_the_shape_of_the_curves_decides_and_their_units_do_not(curve, rising, scale, offset):
    noise = np.random.default_rng(0).normal(0, 0.02, (3, len(curve)))
    assert is_rising(points(*(curve + noise) * scale + offset)) == rising


def test_noise_is_seldom_taken_for_progress():
    rng = np.random.default_rng(0)
    assert sum(is_rising(points(*rng.normal(size=(2, 50)))) for _ in range(200)) <= 10


def test_too_few_points_tell_nothing():
    assert not is_rising([])
    assert not is_rising(points([1, 2, 3]))
    assert is_rising(points([1, 2, 3, 4]))
