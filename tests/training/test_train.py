import json
import subprocess
import sys

import corridor
import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

pytest.importorskip("jax")

from funsearch import api
from funsearch.cli import app
from funsearch.core import FunsearchError, UsageError
from funsearch.islands_db import Database, trainings
from funsearch.spec.loader import load_spec
from funsearch.training import export_source, load_policy
from funsearch.training.plan import make_plan, settings_of
from funsearch.training.results import budget


@pytest.fixture
def spec(tmp_path):
    return corridor.write(tmp_path)


@pytest.fixture
def db(tmp_path):
    return tmp_path / "runs.db"


def stored(db, training):
    with Database(db) as database:
        names = trainings.policies(database, training).values()
        weights = [export_source(database, name).partition("\n")[2] for name in names]
        return weights, trainings.curves(database, training)


def test_the_command_trains_a_users_spec_and_its_policies_work_like_programs(spec, db):
    run = CliRunner().invoke(app, ["train", str(spec), "--db", str(db), "--json", "--seed", "7"])
    result = json.loads(run.stdout)
    assert (result["method"], result["seeds"], result["steps"]) == ("dqn", 2, 600)
    assert result["budget"] == "2 seeds of 600 steps"
    ood = result["splits"]["ood"]
    assert (ood["status"], ood["score"], ood["episodes"], ood["solved_seeds"]) == ("ok", 1, 6, 2)
    assert ood["ci95"] == pytest.approx([0.025**0.5, 1])  # exact, for two of two
    assert {point["seed"] for point in stored(db, result["id"])[1]} == {7, 8}
    assert api.test(spec, "t2", db=db)["splits"]["ood"]["score"] == 1
    with Database(db) as database:
        assert database.value("select count(*) from candidates") == 0
        assert database.value("select count(*) from checkpoints") == 0
        with pytest.raises(FunsearchError, match="no trained policy t3"):
            load_policy(database, "t3")
    assert "2 seeds of 600 steps" in CliRunner().invoke(app, ["train", str(spec), "--db", str(db)]).stdout


def test_repeating_resumes_and_then_reuses(spec, db):
    def interrupt(_, done, total):
        if done > total / 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        api.train(spec, db=db, progress=interrupt)
    with Database(db) as database:
        reached = trainings.training(database, 1)["steps"]
    shown = []
    resumed = api.train(spec, db=db, progress=lambda *news: shown.append(news))
    assert reached > 0
    assert shown[0] == ("dqn on corridor: resuming", reached, 600)
    assert api.train(spec, db=db, progress=lambda *_: pytest.fail("nothing is left to do")) == resumed
    fresh = api.train(spec, db=db, new=True)
    assert (resumed["id"], fresh["id"]) == (1, 2)
    assert stored(db, 1) == stored(db, 2)
    assert api.train(spec, db=db, settings={"epsilon": "0.5"})["id"] == 3


def test_without_tests_no_other_split_is_touched(spec, db, monkeypatch):
    monkeypatch.setenv("CORRIDOR_BREAKS", "20")
    assert list(api.train(spec, db=db, test=False)["splits"]) == ["train"]


def test_a_broken_environment_is_named_by_its_line(spec, db, monkeypatch):
    monkeypatch.setenv("CORRIDOR_BREAKS", "3")
    with pytest.raises(FunsearchError, match=r"corridor.py:\d+: RuntimeError: the corridor broke"):
        api.train(spec, db=db)


@pytest.mark.parametrize(
    "choices",
    [{"method": "ppo", "settings": {"rollout": 10**5, "hidden": 1024, "layers": 8}}, {"steps": 10**9}],
)
def test_what_cannot_fit_is_refused_at_once(spec, db, choices):
    with pytest.raises(FunsearchError, match="fewer seeds at a time"):
        api.train(spec, seeds=1000, db=db, **choices)


def test_a_broken_environment_beside_the_spec_is_named_too(spec, db):
    (spec.parent / "broken_walk.py").write_text("def walk():\n    raise KeyError('no floor')\n")
    spec.write_text(
        spec.read_text()
        .replace("import os", "import os, broken_walk")
        .replace("int(action)", "broken_walk.walk()")
    )
    with pytest.raises(FunsearchError, match=r"broken_walk.py:2: KeyError"):
        api.train(spec, db=db)


def test_the_budget_says_when_it_is_below_the_papers():
    texts = [budget(load_spec("maze"), "ppo", 1, steps) for steps in (1000, 2_000_000)]
    assert texts == ["1 seed of 1,000 steps, below the paper's 2,000,000", "1 seed of 2,000,000 steps"]


def test_a_budget_of_one_is_singular():
    texts = [budget(load_spec("parking"), "psm", 2, rounds) for rounds in (1, 2)]
    assert texts == ["2 seeds of 1 round", "2 seeds of at most 2 rounds"]


@pytest.mark.parametrize(
    ("methods", "message"),
    [("{'ddgp': {}}", "unknown method 'ddgp'. Did you mean 'ddpg'"), ("{'ppo': 5}", "needs a dictionary")],
)
def test_a_specs_faulty_methods_are_named(tmp_path, methods, message):
    (tmp_path / "walk.py").write_text(
        "import funsearch\n"
        "@funsearch.evolve\ndef policy(obs, memory):\n    return 0\n"
        f"@funsearch.run(splits={{'train': funsearch.Split('funsearch/Maze-v0')}}, methods={methods})\n"
        "def evaluate(episode):\n    return episode.total_reward\n"
    )
    with pytest.raises(UsageError, match=f"walk.py, in `methods=`: .*{message}"):
        make_plan(load_spec(tmp_path / "walk.py"))


def test_a_method_that_does_not_fit_leaves_no_row(spec, db):
    with pytest.raises(UsageError, match="needs a grid"):
        api.train(spec, "ppo-conv", db=db)
    with Database(db) as database:
        assert trainings.trainings(database) == []


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"method": "ppoo"}, "unknown method 'ppoo'. Did you mean 'ppo'"),
        ({"settings": {"learning_rat": "1"}}, "Did you mean 'learning_rate'"),
        ({"settings": {"learning_rate": "nan"}}, "learning_rate must be a finite number"),
        ({"settings": {"learning_rate": "1e3"}}, "learning_rate must be at most 1"),
        ({"settings": {"hidden": "2.5"}}, "hidden must be a whole number"),
        ({"settings": {"anneal": "maybe"}}, "anneal must be true or false"),
        ({"method": "ppo-lstm", "settings": {"sequence": 7}}, "must divide rollout"),
        ({"seeds": 0}, "seeds must be 1 or more"),
        ({"steps": 10**400}, "steps must be at most 1,000,000,000"),
        ({"seed": -1}, "seed must be 0 or more"),
    ],
)
def test_bad_choices_are_named(choices, message):
    with pytest.raises(UsageError, match=message):
        make_plan(load_spec("maze"), **choices)


@given(st.sampled_from(["hidden", "clip", "anneal"]), st.text() | st.floats() | st.integers().map(str))
def test_any_value_is_refused_or_has_the_settings_type(name, value):
    try:
        settings = settings_of("ppo", {name: value})
    except UsageError as error:
        assert name in str(error)
    else:
        assert type(getattr(settings, name)) is {"hidden": int, "clip": float, "anneal": bool}[name]


def test_an_edit_changes_the_plan_only_if_it_may_change_the_instances():
    spec = load_spec("harvester")
    same, other = (
        load_spec(spec.path, text=text)
        for text in (spec.text + "\nX = 1", spec.text.replace("8, 200", "8, 99"))
    )
    assert make_plan(spec) == make_plan(same) != make_plan(other)


@pytest.mark.slow
def test_a_killed_command_resumes_to_the_same_weights(spec, db):
    command = [sys.executable, "-m", "funsearch", "train", str(spec), "--steps", "8000", "--db", str(db)]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        process.stderr.readline()
        while process.poll() is None:
            with Database(db) as database:
                if trainings.checkpoint(database, 1):
                    process.kill()
    assert process.returncode == -9
    assert b"resuming" in subprocess.run(command, capture_output=True, check=True).stderr
    api.train(spec, steps=8_000, db=db, new=True)
    assert stored(db, 1) == stored(db, 2)
