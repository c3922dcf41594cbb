import asyncio
import json
from types import SimpleNamespace

import numpy as np
import pytest
from gymnasium.spaces import Box
from hypothesis import given, settings
from hypothesis import strategies as st
from racing import needs_torcs

from funsearch.core import FunsearchError, Split, Status
from funsearch.envs.torcs import TorcsEnv
from funsearch.evaluation import measure
from funsearch.sandbox import Sandbox
from funsearch.sandbox.driver import Driver
from funsearch.sandbox.static import compile_candidate
from funsearch.spec.loader import load_spec
from funsearch.synthesis.pid import policy
from funsearch.synthesis.pid.language import SENSORS, If, Join, Pid, Positive, controller_of
from funsearch.synthesis.pid.racing import Race
from funsearch.synthesis.pid.samples import Samples

ANGLE, AHEAD, POSITION, SPEED, RPM = map(SENSORS.index, ("angle", "track[9]", "trackPos", "speedX", "rpm"))
CENTRED = Join("and", Positive(0.2, ((-1.0, POSITION),)), Positive(0.2, ((1.0, POSITION), (0.5, ANGLE))))
DRIVER = (
    Pid((-1.6, 0.08, 0.3), (ANGLE, POSITION, POSITION), (0.0, 0.0)),
    If(
        CENTRED,
        Pid((0.1, 0.001, -2e-05), (SPEED, SPEED, RPM), (95.0, 95.0)),
        Pid((0.1, -0.001, 0.0), (SPEED, AHEAD, SPEED), (80.0, 50.0)),
    ),
)

numbers = st.floats(-0.5, 0.5) | st.sampled_from([0.0, -0.0, 1e-05, -1e17, 3.0])
sensors = st.integers(0, len(SENSORS) - 1)
conditions = st.recursive(
    st.builds(Positive, numbers, st.lists(st.tuples(numbers, sensors), max_size=3).map(tuple)),
    lambda inner: st.builds(Join, st.sampled_from(["and", "or"]), inner, inner),
    max_leaves=4,
)
expressions = st.recursive(
    st.builds(Pid, st.tuples(*[numbers] * 3), st.tuples(*[sensors] * 3), st.tuples(numbers, numbers)),
    lambda inner: st.builds(If, conditions, inner, inner),
    max_leaves=4,
)
programs = st.lists(expressions, min_size=2, max_size=3).map(tuple)


def stored(program):
    return policy.load(policy.dump(program, "an oracle", "a remark"))


def readings(seed, *shape):
    return np.random.default_rng(seed).normal(0, 0.5, (*shape, len(SENSORS))).astype(np.float32)


def test_the_terms_are_figure_1s():
    def steering(gains):
        step = controller_of((Pid(gains, (0, 1, 2), (3.0, 2.0)),))()
        return [round(1000 * step([t, 10 * t, t * t])[0]) for t in range(1, 8)]

    assert steering((0.001, 0, 0)) == [2, 1, 0, -1, -2, -3, -4]
    assert steering((0, 0.001, 0)) == [
        -40,
        -50,
        -70,
        -100,
        -140,
        -190,
        -240,
    ]  # five readings, padded at first
    assert steering((0, 0, 0.001)) == [0, -3, -5, -7, -9, -11, -13]


def test_it_prints_in_the_papers_notation():
    trained = stored(DRIVER)
    assert (trained.size, trained.remark) == (20, "a remark")
    assert trained.text.splitlines() == [
        "steer =",
        "  -1.6 * peek((0.0 - h_angle), -1)",
        "  + 0.08 * fold(+, (0.0 - h_trackPos))",
        "  + 0.3 * (peek(h_trackPos, -2) - peek(h_trackPos, -1))",
        "accel =",
        "  if (0.2 - 1.0 * peek(h_trackPos, -1) > 0)"
        " and (0.2 + 1.0 * peek(h_trackPos, -1) + 0.5 * peek(h_angle, -1) > 0)",
        "  then 0.1 * peek((95.0 - h_speedX), -1)",
        "       + 0.001 * fold(+, (95.0 - h_speedX))",
        "       - 2e-05 * (peek(h_rpm, -2) - peek(h_rpm, -1))",
        "  else 0.1 * peek((80.0 - h_speedX), -1)",
        "       - 0.001 * fold(+, (50.0 - h_track[9]))",
        "       + 0.0 * (peek(h_speedX, -2) - peek(h_speedX, -1))",
    ]


@settings(max_examples=60)
@given(programs, st.integers(0, 1000))
def test_the_python_acts_exactly_as_the_stored_policy(program, seed):
    trained, namespace = stored(program), {}
    compile_candidate(trained.program)
    exec(trained.program, namespace)
    spaces = {"single_observation_space": (len(SENSORS),), "single_action_space": (len(program),)}
    env = SimpleNamespace(**{name: Box(-1, 1, shape) for name, shape in spaces.items()})
    for race in readings(seed, 2, 8, 3):  # two races of eight steps, for three cars at a time
        trained.policy.reset(env, range(3))
        drivers = [Driver(namespace["policy"], TorcsEnv.observation_names) for _ in range(3)]
        for seen in race:
            actions, _ = trained.policy.act(seen, np.ones(3, bool))
            assert actions.tolist() == [driver.act(own) for driver, own in zip(drivers, seen, strict=True)]


@settings(max_examples=30)
@given(programs, st.integers(0, 1000))
def test_samples_show_a_program_what_it_saw_while_driving(program, seed):
    race = Race([readings(seed, 9), readings(seed + 1, 2)], np.zeros(11), True)
    assert Samples.of(race, controller_of(program)).disagreement(program) == pytest.approx(0, abs=1e-12)
    assert policy.from_data(json.loads(json.dumps(policy.to_data(program)))) == program


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"and"', '"or exit() or"'),
        ("-1.6", '"exit()"'),
        ("-1.6", "NaN"),
        ("-1.6, ", ""),
        (f"[{ANGLE}, ", "[29, "),
        (f"[{ANGLE}, ", "[-1, "),
        ('"then"', '"than"'),
        ("}", ""),
        ("{", "[" * 100_000),
    ],
    ids=range(9),
)
def test_a_damaged_program_is_refused(old, new):
    with pytest.raises(FunsearchError, match="stored program is damaged"):
        policy.load(policy.dump(DRIVER, "", "").decode().replace(old, new, 1).encode())


def test_another_task_is_a_failure_with_a_cause():
    result = measure.score_policy(load_spec("torcs"), stored(DRIVER).policy, Split("Pendulum-v1", 1))
    assert result.status is Status.ERROR and "needs TORCS's 29 sensors" in result.error


@needs_torcs
@pytest.mark.slow
def test_the_sandbox_races_the_python_to_the_same_result():
    async def sandboxed():
        async with Sandbox(spec, workers=1) as sandbox:
            return await sandbox.evaluate(trained.program, "train")

    spec, trained = load_spec("torcs"), stored(DRIVER)
    theirs, ours = asyncio.run(sandboxed()), measure.score_policy(spec, trained.policy, "train")
    assert ours.score == 1
    assert (theirs.fitness, theirs.steps, theirs.metrics) == (ours.fitness, ours.steps, ours.metrics)
