"""`add`: the user's own baselines, and the random floor under every comparison."""

import contextlib
import csv
import dataclasses
import io
import json
import re
import sqlite3

import numpy as np
import pytest
from helpers import cli, cli_json, write
from recipes import recipe

from funsearch import api
from funsearch.compare import render
from funsearch.core import FunsearchError, UsageError
from funsearch.evaluation import floor

SPEC = '''
"""Keep the pole up."""
import funsearch


@funsearch.evolve
def policy(obs):
    return 0


def poles(steps):
    return funsearch.Split("CartPole-v1", 8, max_episode_steps=steps)


@funsearch.run(splits={"train": poles(60), "ood": poles(90)})
def evaluate(episode):
    return episode.total_reward
'''
BALANCE = "def policy(obs):\n    return int(obs[2] + obs[3] > 0)\n"
WEIGHTED = """
from pathlib import Path
from sibling import SIGN

WEIGHT = float(Path(__file__).with_name("weight.txt").read_text())
print("loaded")


def policy(obs):
    return int(SIGN * WEIGHT * (obs[2] + obs[3]) > 0)
"""


def balance(obs):
    return int(obs[2] + obs[3] > 0)


@pytest.fixture
def spec(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    return write(tmp_path / "pole.py", SPEC)


def seed_folder(folder, sign):
    write(folder / "weight.txt", "1.0")
    write(folder / "sibling.py", f"SIGN = {sign}\n")
    return write(folder / "policy.py", WEIGHTED)


def edit(sql, *parameters):
    with contextlib.closing(sqlite3.connect("funsearch.db")) as connection, connection:
        connection.execute(sql, parameters)


class Agent:
    def reset(self, env):
        self.steps, self.actions = 0, env.action_space.n

    def act(self, obs):
        self.steps += 1
        return balance(obs) % self.actions if self.steps <= 70 else None


class Recurrent:
    """Stable-Baselines3's interface."""

    def predict(self, observation, state=None, episode_start=None, deterministic=False):
        assert deterministic
        steps = (state or 0) + 1
        return np.array(balance(observation) if steps <= 70 else 0), steps


def generator(obs):
    for _ in range(70):
        obs = yield balance(obs)


def test_each_form_of_policy_is_a_seed_and_starts_each_episode_afresh(spec, tmp_path):
    write(tmp_path / "own_module.py", BALANCE)
    forms = [balance, "own_module:policy", "own_module.py:policy", Agent, Agent(), generator, Recurrent()]
    with pytest.raises(UsageError, match="given twice"):
        api.add(spec, forms, name="mine")
    del forms[2]
    added = api.add(spec, *forms, name="mine")
    assert added["splits"]["train"]["scores"] == [60] * 6
    *exact, recurrent = added["splits"]["ood"]["scores"]
    assert exact == [90, 90, 70, 70, 70] and 70 < recurrent < 90
    (method,) = api.compare(spec)["methods"]
    assert (method["method"], method["seeds"], method["splits"]) == ("mine", 6, added["splits"])
    assert (method["steps"], method["cpu_seconds"], method["size"], method["marks"]) == (None, None, None, [])
    assert api.test(spec, "t2")["splits"]["ood"]["score"] == api.test(spec, balance)["splits"]["ood"]["score"]
    with pytest.raises(FunsearchError, match="given in Python"):
        api.test(spec, "t1")


def test_it_meets_the_instances_that_a_program_meets(spec, tmp_path):
    wobbly = write(tmp_path / "wobbly.py", "def policy(obs):\n    return int(obs[2] > 0)\n")
    sandboxed, own = api.watch(spec, wobbly, instance=3), api.watch(spec, f"{wobbly}:policy", instance=3)
    assert dataclasses.replace(own, policy=sandboxed.policy) == sandboxed
    assert own.score < 60


def test_each_seeds_folder_has_its_own_modules_and_adding_again_adds_no_seed(spec, tmp_path, capsys):
    good, bad = seed_folder(tmp_path / "a", 1), seed_folder(tmp_path / "b", -1)
    first, second = api.add(spec, good, bad, name="mine")["splits"]["train"]["scores"]
    assert first == 60 and second < 15
    assert capsys.readouterr().out == ""
    write(tmp_path / "b" / "weight.txt", "-1.0")
    api.add(spec, bad, balance, name="mine")
    api.add(spec, balance, name="mine")
    assert api.compare(spec)["methods"][0]["splits"]["train"]["scores"] == [60, 60, 60]


def test_an_id_plays_only_while_its_files_are_unchanged(spec, tmp_path):
    api.add(spec, seed_folder(tmp_path / "a", 1), name="mine")
    write(spec, SPEC.replace("poles(90)", "poles(80)"))
    assert api.compare(spec)["methods"][0]["splits"]["ood"]["score"] == 80
    write(tmp_path / "a" / "weight.txt", "-1.0")
    with pytest.raises(FunsearchError, match=r"weight\.txt has changed"):
        api.watch(spec, "t1")
    write(spec, SPEC.replace("poles(90)", "poles(70)"))
    found = api.compare(spec)
    assert list(found["methods"][0]["splits"]) == ["train"] and "lacks ood" in found["notes"][0]


@pytest.mark.parametrize("record", [{"file": "other.py"}, {"module": "other"}, {"file": json.__file__}])
def test_a_database_cannot_run_a_file_that_was_not_added(spec, tmp_path, record):
    api.add(spec, write(tmp_path / "good.py", BALANCE), name="mine")
    write(tmp_path / "other.py", "open('ran', 'w').close()\n" + BALANCE)
    edit("update trained set data = cast(json_patch(cast(data as text), ?) as blob)", json.dumps(record))
    with pytest.raises(FunsearchError, match="again"):
        api.test(spec, "t1")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("import no_such_library", r"bad\.py:1: ModuleNotFoundError"),
        ("def policy(:", "SyntaxError"),
        ("raise SystemExit(3)", "SystemExit"),
        ("x = 1", "defines none of Agent, policy"),
        ("policy = 1", "must be a function"),
        ("def policy(obs):\n    return obs[9]", r"bad\.py:2: IndexError"),
        ("def policy(obs):\n    pass", "None is not an action"),
        ("def policy(obs):\n    return 2", r"2 is not an action in Discrete\(2\)"),
        ("def policy(obs):\n    return 0.7", "0.7 is not an action"),
    ],
)
def test_a_policy_that_cannot_play_is_named_and_nothing_is_added(spec, tmp_path, text, cause):
    with pytest.raises(FunsearchError, match=cause):
        api.add(spec, balance, write(tmp_path / "bad.py", text), name="mine")
    assert api.sql("select count(*) n from trainings") == [{"n": 0}]


@pytest.mark.parametrize(
    ("arguments", "name", "cause"),
    [
        (["cap_set", balance], "mine", "not a policy spec"),
        (["maze"], "mine", "at least one policy"),
        (["maze", balance], " ", "the name must be"),
        (["maze", balance], "random", "the floor"),
        (["maze", "model.onnx"], "mine", "has recipes"),
        (["maze", "absent.py"], "mine", "no policy file"),
    ],
)
def test_wrong_arguments_are_refused(spec, arguments, name, cause):
    with pytest.raises(UsageError, match=cause):
        api.add(*arguments, name=name)


def test_a_failure_on_a_test_split_is_stored_as_its_status(spec):
    def tiring(obs, memory):
        memory["steps"] = memory.get("steps", 0) + 1
        return balance(obs) if memory["steps"] <= 60 else 1 / 0

    ood = api.add(spec, balance, tiring, name="mine")["splits"]["ood"]
    assert (ood["status"], ood["score"], ood["scores"]) == ("error", None, [90, None])


def test_a_policy_that_draws_repeats_itself(spec):
    first, second = (api.test(spec, lambda obs: np.random.randint(2))["splits"] for _ in range(2))
    assert first == second and first["train"]["ci95"][0] < first["train"]["score"]


def test_no_winner_is_named_against_a_network_at_the_floor(spec):
    api.add(spec, [balance] * 5, name="good")
    assert api.add(spec, [lambda obs: 0] * 5, name="idle")["marks"] == ["no better than random"]
    api.add(spec, [lambda obs: int(obs[2] > 0)] * 5, name="fair")
    found = api.compare(spec)
    verdicts = {(each["first"], each["second"]): each["verdict"] for each in found["differences"]}
    assert verdicts["good", "idle"] == "no winner: idle is no better than random"
    assert verdicts["good", "fair"] == "good is better"
    assert 10 < found["floor"]["ood"]["score"] < 40
    text = render(found, "markdown")
    assert re.search(r"\| idle \| ood .*\(no better than random\)", text) and "| random | ood |" in text
    rows = csv.DictReader(io.StringIO(render(found, "csv")))
    assert [row["split"] for row in rows if row["statistic"] == "floor"] == ["train", "ood"]
    edit("delete from results where policy = 'random'")  # as in a database from before there was a floor
    assert api.compare(spec, read_only=True)["differences"] == found["differences"]
    assert api.sql("select * from results where policy = 'random'") == []


def test_the_floor_keeps_off_splits_that_nothing_has_touched(spec):
    assert list(api.add(spec, balance, name="mine", test=False)["floor"]) == ["train"]
    assert list(api.compare(spec)["floor"]) == ["train"]
    assert api.sql("select distinct split from results") == [{"split": "train"}]


def test_a_gain_counts_only_beyond_chance_and_a_trifle():
    def marks(scores, random):
        seed, base = ({"train": {"status": "ok", "scores": list(each)}} for each in (scores, random))
        return floor.marks([seed], base)

    random = np.random.default_rng(0).normal(-1200, 300, 1000)
    assert marks(random + 30, random) == marks(random, random) == [floor.NO_BETTER]
    assert marks(random + 90, random) == marks([1, 1, 1, 1], [1, 0, 1, 0]) == []
    assert marks([0, 1, 1, 1], [1, 0, 1, 0]) == [floor.NO_BETTER]


def test_the_onnx_recipe(spec, tmp_path):
    from onnx import TensorProto, helper, numpy_helper

    weights = numpy_helper.from_array(np.float32([[0, 0], [0, 0], [-1, 1], [-1, 1]]), "weights")
    inputs, outputs = ([helper.make_tensor_value_info(name, TensorProto.FLOAT, None)] for name in "xy")
    graph = helper.make_graph(
        [helper.make_node("MatMul", ["x", "weights"], ["y"])], "g", inputs, outputs, [weights]
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    write(tmp_path / "policy.py", recipe("onnxruntime"))
    assert cli_json("add", spec, "policy.py", "--name", "onnx", cwd=tmp_path)["splits"]["ood"]["score"] == 90


@pytest.mark.slow
def test_an_exported_network_loads_back_and_train_marks_a_poor_one(spec, tmp_path):
    trained = api.train(spec, "dqn", seed=1, seeds=1, steps=64, settings={"hidden": 8, "layers": 1})
    assert trained["marks"] == ["no better than random"] and trained["floor"]["ood"]["score"] > 10
    flags = "--method dqn --seed 1 --seeds 1 --steps 64 --set hidden=8 --set layers=1"
    again = ("train", spec, *flags.split())
    assert "dqn is no better than random" in cli(*again, cwd=tmp_path).stdout
    api.export("t1", output="net.py")
    assert api.add(spec, "net.py", name="again")["splits"] == trained["splits"]
    assert api.test(spec, "net.py")["splits"]["ood"]["score"] == trained["splits"]["ood"]["score"]
    with pytest.raises(FunsearchError, match="its own file"):
        api.export("t2")
