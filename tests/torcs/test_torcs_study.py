from dataclasses import replace

import pytest
from racing import needs_torcs

from funsearch.reproduce import reproduce, torcs
from funsearch.reproduce.studies import EVOLVE, STUDIES


def test_the_study_has_every_cell_of_table_1():
    cells = {
        (each.options["track"], each.settings.get("beta")) for each in STUDIES["torcs"] if each.seeds >= 3
    }
    assert cells == {(track, beta) for track in ("g-track-1", "aalborg") for beta in (None, 1.0, 0.5)}


def test_only_seeds_that_learnt_their_track_can_generalize():
    races = [{"lap_time": 110}, {"lap_time": 129.92}, {"crash_distance": 300}, {"crash_distance": 500}, {}]
    row = torcs._summary(races, learnt=[True, False, True, False, True])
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
    _, cells, _ = torcs.table_1_text([row])
    assert cells == [["eroad", "ddpg β=0.5", "2:00.0", "2/5", "400 m", "1/3", "1:54"]]
    cloned = {"method": "ndps", "beta": None, "trained_on": "aalborg", "remark": "oracle: a cloned network"}
    _, cells, caption = torcs.table_1_text([row | cloned])
    assert cells[0][1] == "ndps (cloned oracle)"
    assert "ndps (cloned oracle) on aalborg: 3 seeds; oracle: a cloned network." in caption.split("\n")


@needs_torcs
@pytest.mark.slow
def test_the_study_runs_and_resumes(monkeypatch, tmp_path):
    pytest.importorskip("jax")
    tiny = [
        replace(each, seeds=1, budget=3 if each.method == EVOLVE else 40)
        for each in STUDIES["torcs"]
        if each.options["track"] == "aalborg" and each.method in (EVOLVE, "ddpg")
    ]
    monkeypatch.setitem(STUDIES, "torcs", tiny)
    rows = reproduce("torcs", db=tmp_path / "study.db")["table_1"]
    assert [(row["track"], row["beta"]) for row in rows] == [
        (track, beta) for track in ("aalborg", "alpine-2", "ruudskogen") for beta in (None, 1.0, 0.5)
    ]
    assert all(row["crash_distance"] > 0 and row["finished"] == 0 for row in rows)
    assert len({row["seeds"][0]["policy"] for row in rows}) == 3
    assert reproduce("torcs", db=tmp_path / "study.db")["table_1"] == rows
