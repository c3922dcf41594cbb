import shlex
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, cli, cli_json
from racing import needs_torcs

from funsearch.core import FunsearchError, UsageError
from funsearch.evaluation.results import store
from funsearch.islands_db import Database, queries, trainings
from funsearch.neural.interface import Interface
from funsearch.neural.network import pack_policies
from funsearch.spec.loader import load_spec
from funsearch.training import _reference, oracle, session
from funsearch.training.plan import make_plan

pytest.importorskip("optuna", reason="needs the extra `neural`")

SPEC = load_spec("torcs")


def network(speed):
    """A linear actor that follows the road at about this speed."""
    weights = np.zeros((1, 29, 2), np.float32)
    weights[0, [0, 20, 21], [0, 0, 1]] = 1.6, -0.5, -0.2
    interface = Interface("", [[-1.0, 0.0], [1.0, 1.0]], False, [], None, 1.0)
    return pack_policies({"control": [(weights, np.float32([[[0, 0.2 * speed]]]))]}, interface)[0]


def add_ddpg(database, beta, *seeds, spec=SPEC):
    """Each seed is a network's speed, and what is stored of it: its score and lap time by split."""
    plan = make_plan(spec, "ddpg", len(seeds), 1, settings={"beta": beta})
    training = session.add(database, spec, plan)
    session.store(
        database, spec, training, plan, session.Update(1, None, policies=[network(v) for v, _ in seeds])
    )
    for name, (_, results) in zip(trainings.policies(database, training).values(), seeds, strict=True):
        for split, (score, lap) in results.items():
            row = {
                "status": "ok",
                "score": score,
                "episodes": 1,
                "scores": [score],
                "details": [],
                "error": "",
            }
            store(database, name, spec, split, row | {"metrics": {"lap_time": lap} if lap else {}})


def resolved(database, choice="auto", spec=SPEC):
    plan, load = oracle.resolve(database, spec, make_plan(spec, "ndps", settings={"oracle": choice}))
    return plan.settings["oracle"], load


@pytest.fixture
def database(tmp_path):
    with Database(tmp_path / "funsearch.db", write=True) as opened:
        yield opened


def test_auto_is_the_quickest_finisher_and_prefers_the_papers_reward(database):
    add_ddpg(database, 1.0, (200, {"train": (0.9, None)}))
    assert resolved(database)[0] == resolved(database, "reference")[0]
    add_ddpg(database, 0.5, (100, {"train": (1, 50)}))
    assert resolved(database)[0] == resolved(database, "t2")[0]
    assert resolved(database)[1]().remark == "oracle: ddpg with beta 0.5"
    add_ddpg(
        database, 1.0, (70, {"train": (1, 80), "ood": (1, 60)}), (80, {"train": (1, 70), "ood": (0, None)})
    )
    add_ddpg(database, 1.0, (90, {"train": (1, 10)}), spec=load_spec("torcs", options={"track": "aalborg"}))
    assert resolved(database)[0] == resolved(database, "t4")[0] != resolved(database, "t3")[0]
    with pytest.raises(UsageError, match="t5 was trained on another task or track"):
        resolved(database, "t5")


def test_an_oracle_has_the_same_name_in_any_database(database, tmp_path):
    add_ddpg(database, 1.0, (80, {"train": (1, 70)}))
    name, _ = resolved(database)
    with Database(tmp_path / "other.db", write=True) as other:
        add_ddpg(other, 1.0, (70, {"train": (1, 80)}), (80, {"train": (1, 70)}))
        assert resolved(other)[0] == resolved(other, name)[0] == name != resolved(other, "t1")[0]


def test_without_ddpg_the_error_gives_the_command(database):
    with pytest.raises(FunsearchError) as error:
        resolved(database, spec=load_spec("torcs", options={"track": "aalborg"}))
    command = f"funsearch train torcs --method ddpg --option track=aalborg --db {database.path}"
    assert shlex.split(str(error.value).split("`")[1]) == command.split()


@pytest.mark.parametrize(
    ("choice", "spec", "cause"),
    [
        ("best", "torcs", "must be auto, reference, or a policy"),
        ("t7", "torcs", "no trained policy t7"),
        ("auto", "parking", "cannot learn funsearch/Parking-v0"),
    ],
)
def test_what_is_no_oracle_is_refused(database, choice, spec, cause):
    with pytest.raises(FunsearchError, match=cause):
        resolved(database, choice, load_spec(spec))


def test_there_is_one_reference_driver():
    assert Path(_reference.__file__).read_text() == (ROOT / "examples/torcs.py").read_text()


@needs_torcs
def test_an_untested_seed_is_measured_on_the_training_track_alone(database):
    add_ddpg(database, 1.0, (300, {}), (95, {}))
    assert resolved(database)[0] == resolved(database, "t2")[0]
    assert list(queries.results(database, "t1", SPEC.digest)) == ["train"]


@needs_torcs
@pytest.mark.slow
def test_a_clone_stands_in_for_a_failed_ddpg_and_the_result_says_so(tmp_path):
    with Database(tmp_path / "funsearch.db", write=True) as database:
        add_ddpg(database, 1.0, (300, {}))
    small = ["--set", "dagger=2", "--set", "trials=10", "--set", "search_steps=2000"]
    command = ["train", "torcs", "--method", "ndps", "--seeds", 1, "--steps", 1, "--no-test", *small]
    result = cli_json(*command, cwd=tmp_path)
    assert result["remark"] == "oracle: clone of the reference driver"
    assert result["settings"]["oracle"].startswith("reference-") and result["splits"]["train"]["score"] == 1
    assert cli_json(*command, "--set", "oracle=reference", cwd=tmp_path) == result

    assert "fold(+, (" in cli("show", "t2", cwd=tmp_path).stdout
    cli("export", "t2", "-o", "driver.py", cwd=tmp_path)
    options = "--from", "t2", "--samples", 1, "--baseline", "none", "--no-test", "--workers", 1
    cli_json("evolve", "torcs", *options, cwd=tmp_path)
    own, exported, given = (
        cli_json("test", "torcs", each, "--split", "train", cwd=tmp_path)["splits"]["train"]
        for each in ("t2", "driver.py", 2)  # candidate 2 follows the spec's own seed
    )
    assert exported["metrics"] == given["metrics"] == own["metrics"] and own["metrics"]["lap_time"] < 80
