"""One behaviour, three times: the search's interpreter, the stored policy, and the exported Python."""

import asyncio
import json

import numpy as np
import pytest
from helpers import cli, cli_json, write
from hypothesis import given, settings
from hypothesis import strategies as st

from funsearch.core import CandidateFailure, FunsearchError, Split
from funsearch.envs.rollout import rollout
from funsearch.evaluation import measure
from funsearch.sandbox import Sandbox
from funsearch.sandbox.jobs import Target
from funsearch.spec.loader import load_spec
from funsearch.synthesis.karel import parse, to_python
from funsearch.synthesis.karel.language import ACTIONS, PERCEPTIONS
from funsearch.synthesis.karel.policy import dump, load
from funsearch.synthesis.karel.task import Task

TASKS = ["stair_climber", "maze", "top_off", "four_corner", "harvester"]
TOP_OFF = "DEF run m( WHILE c( frontIsClear c) w( IF c( markersPresent c) i( putMarker i) move w) m)"
IDLE = "IF c( not c( leftIsClear c) c) i( move i) "

perceptions = st.sampled_from(PERCEPTIONS)
conditions = st.one_of(perceptions, perceptions.map("not c( {} c)".format))


def compound(statements):
    blocks = st.lists(statements, min_size=1, max_size=3).map(" ".join)
    return st.one_of(
        st.builds("WHILE c( {} c) w( {} w)".format, conditions, blocks),
        st.builds("REPEAT R={} r( {} r)".format, st.integers(0, 19), blocks),
        st.builds("IF c( {} c) i( {} i)".format, conditions, blocks),
        st.builds("IFELSE c( {} c) i( {} i) ELSE e( {} e)".format, conditions, blocks, blocks),
    )


def program(body):
    return parse(f"DEF run m( {body} m)")


statements = st.recursive(st.sampled_from([*ACTIONS, "move", "move"]), compound, max_leaves=10)
programs = st.lists(statements, min_size=1, max_size=4).map(" ".join).map(program)


@pytest.fixture(scope="module")
def sandboxed():
    """Evaluates Python on the first instances of a bundled spec, in the real sandbox."""
    boxes = {}
    with asyncio.Runner() as runner:

        def evaluate(name, source, target):
            if name not in boxes:
                boxes[name] = runner.run(Sandbox(load_spec(name), 1).__aenter__())
            return runner.run(boxes[name].evaluate(source, target))

        yield evaluate
        for box in boxes.values():
            runner.run(box.__aexit__(None, None, None))


def assert_alike(sandboxed, name, program):
    spec, target = load_spec(name), Target(skip=3, count=4, detailed=True, record=True)
    split, trained = target.instances(spec), load(dump(program, plan=spec.evolve.plan))
    exported = sandboxed(name, trained.program, target)
    stored = measure.score_policy(spec, trained.policy, split, record=True)
    assert exported.ok, exported.error
    assert (exported.scores, exported.details) == (stored.scores, stored.details)
    returns, won = Task(split).returns(np.array([list(program.symbols)], np.uint8))
    assert returns[0] == pytest.approx(stored.score, abs=1e-8)
    assert won == all(episode.info["success"] for episode in rollout(split, trained.policy))


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=[pytest.mark.slow] * (name != "harvester")) for name in [*TASKS, "deep_maze"]],
)
@settings(max_examples=60)
@given(program=programs)
@pytest.mark.slow
def test_interpreter_policy_and_python_agree(sandboxed, name, program):
    assert_alike(sandboxed, name, program)


@pytest.mark.parametrize(
    ("body", "actions"),
    [
        (" ".join(ACTIONS), [0, 1, 2, 3, 4]),
        ("REPEAT R=0 r( move r)", []),
        ("REPEAT R=2 r( turnLeft REPEAT R=3 r( putMarker r) r)", [1, 4, 4, 4] * 2),
        ("IFELSE c( not c( noMarkersPresent c) c) i( pickMarker i) ELSE e( move e) turnLeft", [3, 1]),
        ("IFELSE c( rightIsClear c) i( pickMarker i) ELSE e( putMarker e) turnLeft", [4, 1]),
        (f"WHILE c( markersPresent c) w( {IDLE} w) turnLeft", []),
        ("WHILE c( leftIsClear c) w( IF c( markersPresent c) i( pickMarker i) w) turnLeft", [3]),
        ("REPEAT R=19 r( " * 15 + IDLE + "r) " * 15 + "turnLeft", [1]),
        ("WHILE c( markersPresent c) w( turnLeft w) pickMarker", [1] * 200),
    ],
)
def test_programs_that_end_early_or_never(sandboxed, body, actions):
    """In Harvester, Karel starts on a marker with a wall on its right."""
    (episode,) = rollout(Split("funsearch/Harvester-v0", 1), load(dump(program(body))).policy, record=True)
    assert list(episode.actions) == actions
    assert_alike(sandboxed, "harvester", program(body))


@settings(max_examples=15)
@given(programs)
def test_cutting_an_endless_loop_keeps_the_return(inner):
    body = " ".join(str(inner).split()[3:-1])
    policy = load(dump(program(f"REPEAT R=19 r( REPEAT R=19 r( {body} turnLeft r) r)"))).policy
    split = Split("funsearch/Harvester-v0", 3, max_steps=1003)
    whole, cut = ([each.total_reward for each in rollout(split, p)] for p in (policy, policy.cutting_loops()))
    assert cut == pytest.approx(whole)


def test_a_program_that_goes_round_does_not_sit_out_a_long_limit():
    policy = load(dump(program("WHILE c( noMarkersPresent c) w( turnLeft w)"))).policy.cutting_loops()
    assert rollout(Split("funsearch/Maze-v0", 1, max_steps=100_000), policy)[0].steps < 20


@pytest.mark.parametrize(
    "data", [b"", b"\xff", b"[]", json.dumps({"program": "move", "plan": 0, "remark": ""}).encode()]
)
def test_a_damaged_policy_is_refused(data):
    with pytest.raises(FunsearchError, match="damaged"):
        load(data)


@pytest.mark.parametrize("env", ["funsearch/Parking-v0", "CartPole-v1"])
def test_a_stored_program_does_not_play_another_task(env):
    with pytest.raises(CandidateFailure, match="only in a Karel task"):
        rollout(Split(env, 1), load(dump(program("move"))).policy)


@pytest.mark.slow
def test_the_command_tests_a_file_of_tokens(tmp_path):
    write(tmp_path / "tokens.txt", TOP_OFF)
    write(tmp_path / "policy.py", to_python(parse(TOP_OFF)))
    for file in ("tokens.txt", "policy.py"):
        result = cli_json("test", "top_off", file, "--split", "train", cwd=tmp_path)
        assert result["splits"]["train"]["score"] == 1
    write(tmp_path / "tokens.txt", TOP_OFF.replace("i)", ""))
    assert "tokens.txt:1:" in cli("test", "top_off", "tokens.txt", cwd=tmp_path, status=1).stderr
