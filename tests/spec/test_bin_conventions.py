"""`--option bins=` of bin_packing."""

import numpy as np
import pytest

from funsearch.core import FunsearchError
from funsearch.spec.identity import identity_of
from funsearch.spec.loader import load_spec

OURS, DEEPMIND = (load_spec("bin_packing", options=each) for each in ({}, {"bins": "deepmind"}))


@pytest.mark.parametrize(
    ("spec", "shown"),
    [
        (OURS, [[10], [4, 10], [10]]),
        (DEEPMIND, [[10, 10, 10], [4, 10, 10], [10, 10]]),
    ],
)
def test_a_heuristic_is_shown_one_empty_bin_or_all(spec, shown):
    seen = []

    def first_fit(item, bins):
        seen.append(bins.tolist())
        return np.zeros(len(bins))

    assert spec.judge(first_fit)((10, [6, 3, 5]))["bins"] == 2
    assert seen == shown


def test_any_empty_bin_may_be_taken_and_only_used_ones_count():
    def last_fit(item, bins):
        return np.arange(len(bins))

    assert [spec.judge(last_fit)((10, [2, 2, 2, 9]))["bins"] for spec in (OURS, DEEPMIND)] == [4, 2]
    assert identity_of(OURS).evaluator != identity_of(DEEPMIND).evaluator
    with pytest.raises(FunsearchError, match="one-empty or deepmind"):
        load_spec("bin_packing", options={"bins": "all"})
