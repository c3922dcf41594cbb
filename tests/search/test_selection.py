"""`evolve --select validation`."""

import pytest
from helpers import GUESS, query, write
from probing.fragile import LARGEST

from funsearch import api
from funsearch.core import UsageError

# It ties with the seed on `train` and is longer, so only `validation` can prefer it.
GENERAL = "def largest(numbers):\n    return sorted(numbers, reverse=True)[0]\n"
ROWS = "select sample, score, source from attempts where run = ? order by id"


def test_validation_chooses_the_result_but_does_not_steer_the_search(tmp_path):
    spec, db = write(tmp_path / "largest.py", LARGEST), tmp_path / "funsearch.db"
    settings = {"start_from": write(tmp_path / "general.py", GENERAL), "samples": 6, "workers": 1, "db": db}
    plain = api.evolve(spec, **settings)
    selected = api.evolve(spec, select="validation", **settings)
    assert (plain["selected"], plain["splits"]["validation"]["score"]) == (None, 0)
    assert (selected["selected"]["on"], selected["splits"]["validation"]["score"]) == ("validation", 1)
    assert query(tmp_path, ROWS, 1) == query(tmp_path, ROWS, 2)
    assert api.test(spec, db=db, splits=["train"], workers=1)["id"] == selected["best"]["id"]
    methods = api.compare(spec, db=db)["methods"]
    assert [(each["method"].endswith(", selected"), each["chosen_on"]) for each in methods] == [
        (False, None),
        (True, "validation"),
    ]
    assert methods[1]["policies"] == [str(selected["best"]["id"])]


@pytest.mark.parametrize(
    ("split", "message"), [("validation", "no split named validation"), ("ood", "select")]
)
def test_no_other_split_may_choose(tmp_path, split, message):
    with pytest.raises(UsageError, match=message):
        api.evolve(write(tmp_path / "guess.py", GUESS), "1", select=split, db=tmp_path / "funsearch.db")
