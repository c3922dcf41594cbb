import numpy as np
import pytest
from scipy import stats

from funsearch.compare.bootstrap import interquartile_mean, probability_of_improvement


def tasks(seed, count, seeds, shift=0.0):
    return np.random.default_rng(seed).normal(shift, 1, (count, seeds)).round(1).tolist()


@pytest.mark.parametrize(("count", "seeds"), [(2, 3), (3, 3), (4, 5), (5, 1)])
def test_the_interquartile_mean_is_scipys_trimmed_mean(count, seeds):
    scores = tasks(0, count, seeds)
    assert interquartile_mean(scores).value == pytest.approx(stats.trim_mean(np.ravel(scores), 0.25))


def test_a_task_with_more_seeds_weighs_no_more():
    assert interquartile_mean([[1.0] * 29, [0.0] * 3]).value == pytest.approx(0.5)


def test_only_seeds_are_resampled_never_tasks():
    low, high = interquartile_mean([[0.0, 0.01, 0.02], [0.98, 0.99, 1.0]]).ci95
    assert 0.48 < low < 0.5 < high < 0.52


def test_agreeing_or_too_few_seeds_give_no_interval():
    assert interquartile_mean([[1, 1, 1], [0, 0, 0]]).ci95 is None
    assert probability_of_improvement(tasks(0, 4, 2), tasks(1, 4, 5))[1:] == (None, None)
    clear = probability_of_improvement([[4, 5, 6]] * 2, [[1, 2, 3]] * 2)
    assert clear == (1, None, pytest.approx(2 / 20**2, abs=0.002))


def test_the_probability_of_improvement_is_mann_and_whitneys_statistic():
    first, second = tasks(0, 3, 4, 0.5), tasks(1, 3, 6)
    expected = np.mean(stats.mannwhitneyu(first, second, axis=1).statistic) / 24
    found = probability_of_improvement(first, second)
    assert found.value == pytest.approx(expected) and found.ci95[0] < expected < found.ci95[1]
    a, b = [0.1, 0.5, 0.9, 1.3], [0.0, 0.2, -1.0, 0.3, -0.4]
    assert probability_of_improvement([a], [b]).p == pytest.approx(stats.mannwhitneyu(a, b).pvalue, abs=0.01)


def test_the_order_of_seeds_and_methods_changes_nothing():
    first, second = tasks(2, 3, 4), tasks(3, 3, 4)
    one = probability_of_improvement(first, second)
    other = probability_of_improvement([each[::-1] for each in second], first)
    assert (one.value, *one.ci95, one.p) == pytest.approx(
        (1 - other.value, 1 - other.ci95[1], 1 - other.ci95[0], other.p)
    )
    assert interquartile_mean(first) == interquartile_mean([each[::-1] for each in first])


@pytest.mark.slow
@pytest.mark.parametrize(
    "draw", [lambda rng, size: rng.normal(size=size), lambda rng, size: rng.integers(2, size=size)]
)
def test_equal_methods_seldom_get_a_winner_over_tasks(draw):
    rng, trials = np.random.default_rng(0), 300
    named = sum(probability_of_improvement(*draw(rng, (2, 3, 3)).tolist()).p < 0.05 for _ in range(trials))
    assert named <= stats.binom.ppf(0.995, trials, 0.05)
