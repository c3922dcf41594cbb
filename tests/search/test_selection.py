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
    selected = api.evolve(spec, select="validation", new=True, **settings)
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


@pytest.mark.slow
def test_selecting_after_a_search_asks_the_model_nothing_more(tmp_path):
    prompts, notices = [], []

    def model(prompt):
        prompts.append(prompt)
        return f"```python\n{GENERAL}```"

    spec, db = write(tmp_path / "largest.py", LARGEST), tmp_path / "funsearch.db"
    settings = {"sampler": model, "samples": 4, "workers": 1, "db": db, "notify": notices.append}
    plain, paid = api.evolve(spec, **settings), len(prompts)
    selected = api.evolve(spec, select="validation", **settings)
    assert (len(prompts), selected["run"], selected["splits"]["validation"]["score"]) == (paid, 2, 1)
    assert "Run 2 starts as a copy of run 1" in "".join(notices)
    assert query(tmp_path, ROWS, 1) == query(tmp_path, ROWS, 2)
    assert api.evolve(spec, select="validation", **settings)["best"] == selected["best"]
    assert api.evolve(spec, **settings)["best"] == plain["best"]
    assert len(prompts) == paid
    assert api.evolve(spec, select="validation", new=True, **settings)["run"] == 3 and len(prompts) > paid


@pytest.mark.slow
def test_a_study_searches_once_for_a_plain_and_a_selected_method(tmp_path):
    write(tmp_path / "largest.py", LARGEST)
    study = """specs = ["largest.py"]
        seeds = 2
        evolve = { sampler = "mutator", samples = 6 }
        method = [{ name = "selected", select = "validation" }, { name = "plain" }]"""
    table = api.study(write(tmp_path / "study.toml", study), db=tmp_path / "funsearch.db", workers=2)
    assert not table["failed"] and [cell["seeds"] for cell in table["cells"]] == [2, 2]
    # Only a copy has its original's timings.
    sql = """select label, json_extract(identity, '$.seed'), sum(cpu_seconds)
        from attempts join runs on run = runs.id group by run"""
    rows = sorted(query(tmp_path, sql))
    assert [row[1:] for row in rows[:2]] == [row[1:] for row in rows[2:]]
    assert [row[0] for row in rows] == ["plain", "plain", "selected", "selected"]


@pytest.mark.parametrize(
    ("split", "message"), [("validation", "no split named validation"), ("ood", "select")]
)
def test_no_other_split_may_choose(tmp_path, split, message):
    with pytest.raises(UsageError, match=message):
        api.evolve(write(tmp_path / "guess.py", GUESS), "1", select=split, db=tmp_path / "funsearch.db")
