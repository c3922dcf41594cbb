import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from funsearch.compare.bootstrap import difference


def test_with_seeds_alone_it_is_welchs_interval():
    a, b = [3.0, 5.5, 4.1, 6.0], [1.0, 2.5, 2.2]
    expected = stats.ttest_ind(a, b, equal_var=False).confidence_interval()
    assert difference(np.c_[a, a], np.c_[b, b])[1:] == pytest.approx(tuple(expected), abs=0.06)


def test_with_instances_alone_it_is_the_paired_interval():
    rng = np.random.default_rng(1)
    hardness = rng.normal(0, 100, 20)  # shared by both, so pairing removes it
    a, b = hardness + rng.normal(1, 1, 20), hardness
    expected = stats.ttest_rel(a, b).confidence_interval()
    assert difference([a, a], [b, b])[1:] == pytest.approx(tuple(expected), abs=0.02)


def test_many_instances_do_not_make_up_for_two_seeds():
    noise = np.tile([-0.5, 0.5], 50)
    a, b = np.array([[3.5], [3.6]]) + noise, np.full((2, 100), 3.0)
    assert difference(a, b)[1] == pytest.approx(0.55 - stats.t.ppf(0.975, 1) * 0.05)


@pytest.mark.parametrize("seeds", [2, 3, 5])
def test_equal_methods_are_seldom_told_apart(seeds):
    rng, trials, claims = np.random.default_rng(seeds), 120, 0
    for _ in range(trials):
        a, b = rng.normal(0, 1, (2, seeds, 1)) + rng.normal(0, 1, 6) + rng.normal(0, 0.5, (2, seeds, 6))
        _, low, high = difference(a, b)
        claims += not low <= 0 <= high
    assert claims / trials <= 0.08


@settings(max_examples=25)
@given(st.integers(0, 999), st.integers(1, 4), st.integers(1, 4), st.integers(1, 5))
def test_successes_give_an_interval_around_their_difference_within_one(seed, first, second, instances):
    rng = np.random.default_rng(seed)
    a, b = rng.integers(2, size=(first, instances)), rng.integers(2, size=(second, instances))
    mean, low, high = difference(a, b)
    assert mean == pytest.approx(a.mean() - b.mean())
    assert -1 <= low <= mean <= high <= 1
