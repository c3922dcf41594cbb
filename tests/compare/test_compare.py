import copy
import csv
import io
import json
import shutil
import sys

import corridor
import pytest
from typer.testing import CliRunner

pytest.importorskip("jax")

from funsearch import api
from funsearch.cli import app
from funsearch.compare import render, save
from funsearch.core import FunsearchError, UsageError
from funsearch.islands_db import Database

PROGRAMS = "funsearch (mutator)"


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """Three searches that keep the seed program, which never moves, and three networks that solve it."""
    folder = tmp_path_factory.mktemp("compare")
    spec, db = corridor.write(folder), folder / "runs.db"
    for seed in range(3):
        api.evolve(spec, db=db, seed=seed, samples=0, baseline="none", workers=1)
    api.train(spec, seeds=3, db=db)
    return spec, db


@pytest.fixture
def spec(made):
    return made[0]


@pytest.fixture
def db(made, tmp_path):
    return shutil.copy(made[1], tmp_path / "runs.db")


def edit(db, sql):
    with Database(db, write=True) as database:
        database.execute(sql)


def verdicts(comparison):
    return {each["split"]: each["verdict"] for each in comparison["differences"]}


def test_each_method_has_its_figures_and_a_clear_winner_is_named(spec, db):
    found = json.loads(CliRunner().invoke(app, ["compare", str(spec), "--db", str(db), "--json"]).stdout)
    programs, networks = found["methods"]
    assert [(each["method"], each["seeds"]) for each in found["methods"]] == [(PROGRAMS, 3), ("dqn", 3)]
    assert [each["splits"]["ood"]["solved_all"] for each in found["methods"]] == [0, 1]
    assert (programs["steps"], programs["tokens"], programs["size_unit"]) == (4 * 6, 0, "characters")
    assert (networks["steps"], networks["size"], networks["drop"]["score"]) == (600, 3 * 8 + 9 * 2, 0)
    assert found["differences"][1].items() >= {"split": "ood", "difference": -1, "winner": "dqn"}.items()
    assert "dqn is better" in CliRunner().invoke(app, ["compare", str(spec), "--db", str(db)]).stdout


@pytest.mark.parametrize(
    ("change", "note"),
    [
        ("state = 'interrupted'", "it is interrupted"),
        ("settings = json_set(settings, '$.search.seed', 0)", "repeats its seed"),
        ("settings = json_set(settings, '$.replay', 1)", "replays run 1"),
    ],
)
def test_a_single_independent_run_wins_or_loses_nothing(spec, db, change, note):
    edit(db, f"update runs set {change} where id > 1")
    found = api.compare(spec, db=db)
    assert found["methods"][0]["splits"]["ood"]["ci95"] is None
    assert set(verdicts(found).values()) == {"no winner: a single run"}
    assert note in found["notes"][0]


def test_no_winner_when_the_interval_includes_zero(spec, db):
    edit(db, "update results set score = 0, scores = '[0,0,0,0,0,0]' where policy = 't2' and split = 'ood'")
    found = api.compare(spec, db=db)
    assert verdicts(found) == {"train": "dqn is better", "ood": "no winner: the interval includes 0"}
    assert found["methods"][1]["drop"]["score"] == pytest.approx(1 / 3)
    assert found["methods"][1]["drop"]["ci95"][0] < 0


def test_a_failed_or_untested_seed_is_not_dropped(spec, db):
    edit(db, "update results set status = 'timeout', score = null, scores = '[]' where policy = '2'")
    edit(db, "delete from results where policy = 't1' and split = 'ood'")
    found = api.compare(spec, db=db)
    assert "timeout in 1 of 3" in render(found, "markdown")
    assert list(verdicts(found)) == ["train"]
    assert found["notes"] == ["dqn lacks ood: run `funsearch test` on t1"]


def test_trainings_pool_their_seeds_unless_their_settings_differ(spec, db):
    api.train(spec, seed=2, db=db)
    api.train(spec, settings={"epsilon": 0.5}, db=db)
    found = api.compare(spec, db=db, methods=["dqn"])
    sizes = {each["method"]: each["seeds"] for each in found["methods"]}
    assert sizes == {"dqn epsilon=0.001": 4, "dqn epsilon=0.5": 2}


def test_unlike_searches_are_not_seeds_of_one_method(spec, db):
    edit(
        db,
        "update runs set settings = json_set(settings, '$.budget.samples', id - 1, '$.search.seed', 0)",
    )
    found = api.compare(spec, db=db, methods=["mutator"])
    assert [each["method"] for each in found["methods"]] == [f"{PROGRAMS} samples={n}" for n in range(3)]
    assert found["notes"] == []


def test_beating_a_network_that_had_a_small_budget_says_so(spec, db, monkeypatch):
    monkeypatch.setattr(sys.modules["funsearch.compare.gather"], "below_paper", lambda *_: True)
    edit(
        db,
        "update results set score = -1, scores = '[-1,-1,-1,-1,-1,-1]' where policy >= 't' and episodes = 6",
    )
    assert verdicts(api.compare(spec, db=db)) == {
        "train": "dqn is better",
        "ood": f"{PROGRAMS} is better, but dqn had less than the paper's budget",
    }


def test_results_on_other_instances_are_never_paired(spec, db, tmp_path):
    edited = tmp_path / spec.name
    edited.write_text(spec.read_text().replace("length=3", "length=4"))
    with pytest.raises(FunsearchError, match="run 1 is left out: the spec or its options have changed"):
        api.compare(edited, db=db)


def test_every_format_keeps_a_models_name_as_text(spec, db, tmp_path):
    found = copy.deepcopy(api.compare(spec, db=db))
    found["methods"][0]["method"] = "=a|b $\\x_1$ <i>\x1b[0m\n[c](d)"
    rows = list(csv.DictReader(io.StringIO(render(found, "csv"))))
    assert rows[0]["method"] == "'=a|b $\\x_1$ <i> [0m [c](d)"
    assert (rows[-1]["versus"], float(rows[-1]["score"]), float(rows[-1]["ci_low"])) == ("dqn", -1, -1)
    assert r"| =a\|b \$\\x\_1\$ \<i\> [0m [c\](d) |" in render(found, "markdown")
    assert r"=a\textbar{}b \$\textbackslash{}x\_1\$ \textless{}i" in render(found, "latex")
    save(found, tmp_path / "plot.png")
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(UsageError, match="unknown file type"):
        save(found, tmp_path / "table.xlsx")
    with pytest.raises(FunsearchError, match="cannot write"):
        save(found, tmp_path / "missing" / "table.csv")
