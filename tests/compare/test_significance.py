from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from funsearch.compare.significance import difference, holm
from funsearch.evaluation.seeds import over_seeds


def test_with_seeds_alone_it_is_the_more_cautious_of_welchs_and_students():
    rng = np.random.default_rng(0)
    for spread in (0.2, 5):
        a, b = rng.normal(1, spread, 6), rng.normal(0, 1, 12)
        tests = [stats.ttest_ind(a, b, equal_var=equal) for equal in (False, True)]
        found = difference(np.c_[a, a], np.c_[b, b])
        assert found.p == pytest.approx(max(test.pvalue for test in tests))
        assert found.ci95 == pytest.approx(min(tuple(test.confidence_interval()) for test in tests))


def test_with_instances_alone_it_is_the_paired_test():
    rng = np.random.default_rng(1)
    hardness = rng.normal(0, 100, 20)  # shared by both, so pairing removes it
    a, b = hardness + rng.normal(0.2, 1, 20), hardness
    expected, found = stats.ttest_rel(a, b), difference([a] * 3, [b] * 3)
    assert (*found.ci95, found.p) == pytest.approx((*expected.confidence_interval(), expected.pvalue))


def test_many_instances_do_not_make_up_for_two_seeds():
    noise = np.tile([-0.5, 0.5], 50)
    a, b = np.array([[3.5], [3.6]]) + noise, np.full((2, 100), 3.0)
    assert difference(a, b).ci95[0] == pytest.approx(0.55 - stats.t.ppf(0.975, 1) * 0.05)
    assert difference(a, b).p is None


@pytest.mark.parametrize(("n", "m"), [(3, 3), (4, 4), (3, 7)])
def test_a_clean_split_has_barnards_p_value(n, m):
    expected = stats.barnard_exact([[n, 0], [0, m]]).pvalue
    assert difference(np.ones((n, 2)), np.zeros((m, 2))).p == pytest.approx(expected, rel=1e-4)


def test_agreeing_seeds_never_give_an_interval_of_no_width():
    ones, zeros = np.ones((3, 5)), np.zeros((3, 5))
    reach = 1 - stats.binomtest(3, 3).proportion_ci(method="wilson").low
    assert difference(ones, ones, 1) == (0, pytest.approx((-reach, reach)), 1)
    assert difference(ones, zeros, 1).ci95 == pytest.approx((1 - reach * 2**0.5, 1))
    assert difference(ones * 512, ones * 496).ci95 is None
    assert difference(ones * 0.3, ones * 0.1 * 3)[1:] == (None, 1)


def rows(*seeds):
    return [{"status": "ok", "score": np.mean(each), "scores": each, "episodes": 2} for each in seeds]


def test_seeds_that_solve_get_an_exact_interval_if_the_spec_says_what_solved_means():
    pendulum = rows([-150, -120], [-130, -200], [-900, -100])
    found = over_seeds(pendulum, solved=-200)
    assert (found["solved_seeds"], found["solved_all"]) == (2, 2 / 3)
    assert found["solved_ci95"] == pytest.approx(list(stats.binomtest(2, 3).proportion_ci()))
    assert [over_seeds(pendulum)[key] for key in ("solved_all", "solved_ci95")] == [None, None]
    assert over_seeds(rows(*[[1, 1]] * 3), solved=1)["ci95"] == pytest.approx([0.025 ** (1 / 3), 1])
    assert over_seeds(rows(*[[1, 0]] * 3), solved=1)["ci95"] is None


def test_holms_correction():
    assert holm([0.04, None, 0.01, 0.03, 0.005]) == pytest.approx([0.06, None, 0.03, 0.06, 0.02])
    assert holm([0.6, 0.7]) == [1, 1]


@pytest.mark.parametrize(("n", "m"), [(2, 2), (3, 3), (4, 4), (5, 5), (3, 10), (5, 30)])
def test_equal_all_or_nothing_methods_seldom_get_a_winner_whatever_their_rate(n, m):
    rates, chance = np.linspace(0, 1, 51), 0
    for i, j in product(range(n + 1), range(m + 1)):
        if (difference(np.c_[np.arange(n) < i], np.c_[np.arange(m) < j]).p or 1) < 0.05:
            chance += stats.binom.pmf(i, n, rates) * stats.binom.pmf(j, m, rates)
    assert np.max(chance) <= 0.05 and (np.max(chance) > 0) == (n >= 3)


KINDS = {
    "normal": lambda rng, n: rng.normal(size=(n, 1)),
    "skewed": lambda rng, n: rng.lognormal(size=(n, 1)),
    "two clusters": lambda rng, n: (rng.random((n, 1)) < 0.5) + rng.normal(0, 0.02, (n, 1)),
    "a ceiling": lambda rng, n: np.minimum(1, rng.uniform(0, 2, (n, 1))),
    "noisy successes": lambda rng, n: rng.random((n, 8)) < rng.random((n, 1)),
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("trials", [100, pytest.param(1000, marks=pytest.mark.slow)])
def test_a_table_of_equal_methods_seldom_has_a_winner(kind, trials):
    rng = np.random.default_rng(0)
    for seeds in [(3, 3), (10, 10), (3, 10), (3, 3, 3), (5, 5, 5)]:
        named = 0
        for _ in range(trials):
            methods = [KINDS[kind](rng, n) for n in seeds]
            named += min(holm([difference(a, b).p for a, b in combinations(methods, 2)])) < 0.05
        assert named <= stats.binom.ppf(0.995, trials, 0.05), seeds


def test_a_real_difference_is_usually_found():
    rng = np.random.default_rng(0)
    found = [difference(rng.normal(3, 1, (5, 1)), rng.normal(0, 1, (5, 1))).p < 0.05 for _ in range(100)]
    assert sum(found) >= 90


def test_extreme_scores_do_not_overflow():
    a, b = np.c_[[1.0, 1.1, 1.3]], np.c_[[0.9, 1.2, 0.4]]
    assert difference(a * 1e300, b * 1e300).p == pytest.approx(difference(a * 1e-300, b * 1e-300).p)


@settings(max_examples=25)
@given(st.integers(0, 999), st.integers(1, 4), st.integers(1, 4), st.integers(1, 5))
def test_successes_give_an_interval_around_their_difference_within_one(seed, first, second, instances):
    rng = np.random.default_rng(seed)
    a, b = rng.integers(2, size=(first, instances)), rng.integers(2, size=(second, instances))
    mean, bounds, p = difference(a, b, 1)
    low, high = bounds or (mean, mean)
    assert mean == pytest.approx(a.mean() - b.mean())
    assert -1 <= low <= mean + 1e-12 and mean - 1e-12 <= high <= 1 and (bounds is None or low < high)
    assert p == pytest.approx(difference(b, a, 1).p) and (p is None or p >= 0.05 or low * high >= 0)
