import json
import re
from contextlib import closing
from dataclasses import replace
from itertools import islice, product

import numpy as np
import pytest
from racing import needs_torcs

from funsearch.core import Split, UsageError
from funsearch.learners.contract import Job
from funsearch.synthesis.pid import enumeration, policy
from funsearch.synthesis.pid.language import SENSORS, WINDOW, If, Join, Pid, Positive, controller_of
from funsearch.synthesis.pid.racing import Track
from funsearch.synthesis.pid.samples import Samples

pytest.importorskip("optuna", reason="needs the extra `neural`")

from funsearch.synthesis.pid import constants, ndps, neighbours, propel, sketch

ANGLE, POSITION, SPEED = map(SENSORS.index, ("angle", "trackPos", "speedX"))
FIRST = Pid((0.2, -0.03, 0.05), (3, 20, 28), (0.5, 0.1))
SECOND = Pid((-0.15, 0.04, 0.06), (21, 0, 7), (0.5, 0.0))
STEER = Pid((-1.6, 0.08, 0.3), (ANGLE, POSITION, POSITION), (0.0, 0.0))
SPRINT = Split("funsearch/Torcs-v0", 1, control_period=0.2, max_steps=80)
SMALL = {"dagger": 1, "structures": 2, "trials": 7, "depth": 0}


def taught(expression, count=600):
    past = np.random.default_rng(0).standard_normal((WINDOW, len(SENSORS), count))
    return Samples(past, np.clip(expression.value(past), -1, 1)[None])


def depth_of(expression):
    return (
        1 + max(map(depth_of, (expression.then, expression.otherwise))) if isinstance(expression, If) else 0
    )


def cruising(speed):
    return STEER, Pid((0.1, 0.0, 0.0), (SPEED,) * 3, (speed, 0.0))


def oracle(program):
    return policy.load(policy.dump(program, "", "oracle: a test's"))


def test_bulk_errors_are_those_of_least_squares():
    samples = taught(If(Positive(0.0, ((1.0, 5),)), FIRST, SECOND))
    past = samples.past + samples.past[:, :1]  # correlated sensors
    regression = enumeration._Regression(past, samples.actions[0])
    errors = enumeration._errors(regression.whole)
    for sensors in product((0, 3, 28), repeat=3):
        terms = np.array([*Pid((0, 0, 0), sensors, (0, 0)).terms(past), np.ones(len(samples))]).T
        assert errors[sensors] == pytest.approx(np.linalg.lstsq(terms, samples.actions[0])[1][0], rel=0.002)


def test_enumeration_recovers_a_controller():
    samples = taught(FIRST)
    found = next(enumeration.structures(samples, 0, 0))
    assert found.sensors == FIRST.sensors and found.gains == pytest.approx(FIRST.gains, rel=0.01)
    assert samples.error(found, 0) < 0.001


@pytest.mark.parametrize(
    "condition",
    [Positive(0.0, ((1.0, 22),)), Join("and", Positive(1.04, ((1.0, 22),)), Positive(1.04, ((-1.0, 22),)))],
)
def test_enumeration_recovers_a_switch(condition):
    samples = taught(If(condition, FIRST, SECOND))
    plain, found = islice(enumeration.structures(samples, 0, 1), 2)
    assert type(found.condition) is type(condition)
    assert (found.then.sensors, found.otherwise.sensors) == (FIRST.sensors, SECOND.sensors)
    assert samples.error(found, 0) < samples.error(plain, 0) / 4


def test_enumeration_nests_as_deep_as_allowed():
    inner = If(Positive(0.0, ((1.0, 23),)), SECOND, replace(SECOND, targets=(-2.0, 0.0)))
    samples = taught(If(Positive(0.0, ((1.0, 22),)), FIRST, inner))
    flat, nested = (next(islice(enumeration.structures(samples, 0, depth), 1, None)) for depth in (1, 2))
    assert (depth_of(flat), depth_of(nested)) == (1, 2)
    assert samples.error(nested, 0) < samples.error(flat, 0) / 2


def test_bayesian_optimisation_sees_the_saturation_that_least_squares_cannot():
    samples = taught(replace(FIRST, gains=(6.0, -0.9, 1.5)))
    start = next(enumeration.structures(samples, 0, 0))
    assert samples.error(constants.optimised(start, samples, 0, 40, 0), 0) < 0.85 * samples.error(start, 0)


@pytest.mark.parametrize("still", [False, True])
def test_neighbours_stay_in_the_language_and_reach_all_of_it(still):
    samples, rng = taught(FIRST, 60), np.random.default_rng(0)
    samples = Samples(samples.past * (not still), np.repeat(samples.actions, 2, axis=0))
    program, texts = (FIRST, SECOND), ""
    for _ in range(600):
        program = neighbours.neighbour(program, samples, 2, rng)
        assert max(map(depth_of, program)) <= 2
        texts += oracle(program).text  # which checks every constant
    assert all(word in texts for word in (") and (", ") or (", "then if", "else if"))


@pytest.mark.parametrize("learner", [ndps.NDPS, propel.PROPEL])
def test_what_does_not_fit_is_refused(learner):
    with pytest.raises(UsageError, match="cannot learn CartPole-v1"):
        next(learner.train(Job(Split("CartPole-v1"), [0], 1), learner.settings))
    with pytest.raises(UsageError, match="needs an oracle"):
        next(learner.train(Job(SPRINT, [0], 1), learner.settings))


@needs_torcs
def test_only_a_race_that_falls_behind_is_given_up():
    with closing(Track(SPRINT)) as track:
        rival = track.race(controller_of(cruising(70)))
        slow, fast = (track.race(controller_of(cruising(speed)), rival) for speed in (60, 80))
        hindered = track.race(controller_of(cruising(80)), rival, handicap=0.5)
    assert rival.finished and fast.rank > rival.rank
    assert not slow.finished and not hindered.finished and len(slow.rewards) < len(rival.rewards)


def course(learner, job, settings):
    return [(each.returns, each.checkpoint(), each.policies()) for each in learner.train(job, settings)]


@needs_torcs
def test_ndps_imitates_and_then_outruns_its_oracle():
    job = Job(SPRINT, [0], 1, oracle=oracle(cruising(60)))
    with closing(Track(SPRINT)) as track:
        own = track.race(controller_of(cruising(60))).rewards[-1]
    free, loyal = (
        course(ndps.NDPS, job, ndps.Settings(**SMALL, search_steps=1500, imitation=weight))
        for weight in (0, 100)
    )
    assert free[0][0][0] == pytest.approx(own, rel=0.2)
    assert free[1][0][0] > 1.1 * max(own, loyal[1][0][0])
    assert policy.load(free[1][2][0]).remark == "oracle: a test's"


@needs_torcs
@pytest.mark.parametrize(
    ("learner", "settings"),
    [
        (ndps.NDPS, ndps.Settings(**SMALL, search_steps=300)),
        pytest.param(propel.PROPEL, propel.Settings(**SMALL, ddpg_steps=200), marks=pytest.mark.slow),
    ],
)
def test_a_seed_repeats_alone_and_from_a_checkpoint(learner, settings):
    job = Job(SPRINT, [3, 4], 2, oracle=oracle(cruising(60)))
    whole = course(learner, job, settings)
    assert course(learner, replace(job, checkpoint=whole[1][1]), settings) == whole[2:]
    assert course(learner, replace(job, seeds=[4]), settings)[-1][2] == whole[-1][2][1:] != whole[-1][2][:1]


@needs_torcs
def test_a_car_with_brakes_gets_a_third_expression():
    braking = (*cruising(60), Pid((-0.1, 0.0, 0.0), (SPEED,) * 3, (55.0, 0.0)))
    job = Job(
        SPRINT.but(brakes=True, track=["g-track-1", "aalborg"], episodes=2), [0], 1, oracle=oracle(braking)
    )
    *_, (_, _, (data,)) = course(ndps.NDPS, job, ndps.Settings(**SMALL, search_steps=100))
    assert "brake =" in policy.load(data).text


@needs_torcs
@pytest.mark.slow
def test_propels_gradients_carry_a_slow_program_past_its_oracle():
    job = Job(SPRINT, [0], 1, oracle=oracle(cruising(30)))
    (before, _, _), (after, _, _) = course(
        propel.PROPEL, job, propel.Settings(**SMALL, mix=1.0, ddpg_steps=4000)
    )
    assert after[0] > 1.3 * before[0]


def structure(program):
    return re.sub(r"[-+] |-?\d[\d.e-]*", "", oracle(program).text)


def test_the_sketch_is_the_papers_figure_with_gains_for_the_period():
    steer, accel = sketch.first(SPRINT.but(control_period=0.02))
    assert steer == Pid((0.97, 0.05, 49.98), (POSITION,) * 3, (0, 0))
    assert accel.then == Pid((3.97e-4, 0.01e-4, 48.79e-4), (SENSORS.index("rpm"),) * 3, (4400, 4400))
    assert accel.otherwise == replace(accel.then, targets=(4000, 4000))
    places = np.zeros((1, len(SENSORS), 4))
    places[0, POSITION] = -0.002, -0.0005, 0.0005, 0.002
    assert accel.condition.holds(places).tolist() == [False, True, True, False]
    assert sketch.first(SPRINT)[0].gains == (0.97, 0.05, 4.998)
    with pytest.raises(UsageError, match="brakes=True"):
        sketch.first(SPRINT.but(brakes=True))
    with pytest.raises(UsageError, match="neither depth nor structures"):
        ndps.Settings(sketch=True, depth=2)


def test_fitting_the_sketch_finds_a_teachers_engine_speed():
    start, rng = sketch.first(SPRINT), np.random.default_rng(0)
    past = np.zeros((WINDOW, len(SENSORS), 200))
    past[:, POSITION], past[:, SENSORS.index("rpm")] = 0.1, rng.uniform(2000, 9000, 200)
    teacher = start[0], replace(start[1].otherwise, targets=(7000, 7000))
    samples = Samples(past, np.array([teacher[0].value(past), teacher[1].value(past).clip(0, 1)]))
    found = sketch.fitted(start, samples, 40, 0)
    assert found[1].otherwise.targets[0] == pytest.approx(7000, abs=600)
    assert structure(found) == structure(sketch.neighbour(found, rng)) == structure(start)


@needs_torcs
@pytest.mark.parametrize(
    ("learner", "settings"),
    [
        (ndps.NDPS, ndps.Settings(sketch=True, dagger=1, trials=7, search_steps=500)),
        pytest.param(
            propel.PROPEL,
            propel.Settings(sketch=True, dagger=2, dagger_again=1, trials=30, ddpg_steps=200),
            marks=pytest.mark.slow,
        ),
    ],
)
def test_a_sketch_is_tuned_keeps_its_structure_and_is_declared(learner, settings):
    job = Job(SPRINT, [0], 1, oracle=oracle(cruising(60)))
    whole = course(learner, job, settings)
    assert course(learner, replace(job, checkpoint=whole[0][1]), settings) == whole[1:]
    (data,) = whole[-1][2]
    found, start = policy.from_data(json.loads(data)["program"]), sketch.first(SPRINT)
    assert structure(found) == structure(start)
    with closing(Track(SPRINT)) as track:
        assert track.race(controller_of(found)).rank > track.race(controller_of(start)).rank
    assert policy.load(data).remark == "given a sketch; oracle: a test's"
