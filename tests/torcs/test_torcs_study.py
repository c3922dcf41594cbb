import pytest
from helpers import write
from racing import needs_torcs

from funsearch.api import reproduce
from funsearch.studies import file, table_1


def test_the_study_has_every_cell_of_table_1():
    experiments = file.read_study(file.bundled()["torcs"]).experiments
    cells = {
        (each.task.options["track"], each.variants[0].settings.get("beta"))
        for each in experiments
        if len(each.seeds) >= 3
    }
    assert cells == {(track, beta) for track in ("g-track-1", "aalborg") for beta in (None, 1.0, 0.5)}


def test_only_seeds_that_learnt_their_track_can_generalize():
    races = [{"lap_time": 110}, {"lap_time": 129.92}, {"crash_distance": 300}, {"crash_distance": 500}, {}]
    row = table_1._summary(races, learnt=[True, False, True, False, True])
    row |= {
        "track": "eroad",
        "method": "ddpg",
        "beta": 0.5,
        "trained_on": "g-track-1",
        "budget": "3 seeds",
        "remark": "",
        "seeds": races,
        "paper": "1:54",
    }
    _, cells, _ = table_1.table_1_text([row])
    assert cells == [["eroad", "ddpg β=0.5", "2:00.0", "2/5", "400 m", "1/3", "1:54"]]
    cloned = {"method": "ndps", "beta": None, "trained_on": "aalborg", "remark": "oracle: a cloned network"}
    _, cells, caption = table_1.table_1_text([row | cloned])
    assert cells[0][1] == "ndps (cloned oracle)"
    assert "ndps (cloned oracle) on aalborg: 3 seeds; oracle: a cloned network." in caption.split("\n")


def test_each_footnote_of_table_1_has_a_line_and_names_its_rows_and_track():
    row = table_1._summary([], None) | {"seeds": [], "paper": "", "beta": None, "remark": ""}
    evolved = row | {"method": "funsearch (mutator)"}
    rows = [
        evolved | {"track": "g-track-1", "trained_on": "g-track-1", "budget": "3 runs of 600 samples"},
        evolved | {"track": "eroad", "trained_on": "g-track-1", "budget": "3 runs of 600 samples"},
        evolved | {"track": "aalborg", "trained_on": "aalborg", "budget": "3 runs of 1,250 samples"},
    ]
    assert table_1.table_1_text(rows)[2].strip().split("\n")[:3] == [
        "programs on g-track-1: funsearch (mutator); 3 runs of 600 samples.",
        "programs on aalborg: funsearch (mutator); 3 runs of 1,250 samples.",
        "",
    ]


@needs_torcs
@pytest.mark.slow
def test_the_study_runs_and_resumes(monkeypatch, tmp_path):
    pytest.importorskip("jax")
    text = file.bundled()["torcs"].read_text().replace("seeds = 2", "seeds = 1")
    write(tmp_path / "torcs.toml", text.replace("samples = 60 ", "samples = 3 ").replace("10_000", "40"))
    monkeypatch.setattr(file, "_BUNDLED", tmp_path)
    part = {"db": tmp_path / "study.db", "quick": True, "specs": ["aalborg"], "methods": ["evolve", "ddpg"]}
    rows = reproduce("torcs", **part)["table_1"]
    assert [(row["track"], row["beta"]) for row in rows] == [
        (track, beta) for track in ("aalborg", "alpine-2", "ruudskogen") for beta in (None, 1.0, 0.5)
    ]
    assert all(row["crash_distance"] > 0 and row["finished"] == 0 for row in rows)
    assert len({row["seeds"][0]["policy"] for row in rows}) == 3
    assert reproduce("torcs", **part)["table_1"] == rows


def test_rows_of_one_method_and_track_are_told_apart_by_budget_and_options():
    def result(track, steps, **options):
        return {"method": "ddpg", "steps": steps, "options": {"track": track, **options}}

    results = [
        result("g-track-1", 5000),
        result("g-track-1", 10000),
        result("aalborg", 20000),
        result("aalborg", 20000, throttle="signed"),
    ]
    variants = [table_1._variant(each, results) for each in results]
    assert variants == ["steps=5000", "steps=10000", "", "throttle=signed"]
    row = {"method": "ddpg", "beta": 0.5, "variant": variants[0]}
    assert table_1._label(row) == "ddpg β=0.5 steps=5000"
