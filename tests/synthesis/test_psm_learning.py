"""The teacher, the student, and their loop."""

import dataclasses
import itertools

import numpy as np
import pytest
from helpers import cli, cli_json

from funsearch.core import UsageError
from funsearch.envs.parking import Parking
from funsearch.envs.rollout import rollout
from funsearch.learners.contract import Job
from funsearch.spec.loader import load_spec
from funsearch.synthesis.psm import student, teacher
from funsearch.synthesis.psm.learner import PSM
from funsearch.synthesis.psm.machine import END, Edge, Machine, Mode, Threshold
from funsearch.synthesis.psm.plans import residuals, trace
from funsearch.synthesis.psm.policy import MachinePolicy, load

TRAIN = load_spec("parking").episodes("train")
SMALL = dataclasses.replace(PSM.settings, starts=2, segments=3, machines=2)


def start(seed):
    return Parking(1).generate(seed)[0]


def rocking(front=0.4, speed=5.0):
    def at_most(feature, value, target):
        return Edge(((Threshold(feature, False, value),),), target)

    return Machine(
        (
            Mode(speed, 5.0, (at_most("x", -1.2, 2), at_most("front", front, 1))),
            Mode(-speed, -5.0, (at_most("rear", 0.3, 0),)),
            Mode(speed, -5.0, (at_most("heading", 8.0, END),)),
        )
    )


def played(machine, count):
    return rollout(TRAIN.but(episodes=count), MachinePolicy(machine), record=True)


def plan_of(episode):
    return np.array([(*action, len(list(run))) for action, run in itertools.groupby(episode.actions)])


@pytest.mark.slow
def test_a_plan_moves_and_is_graded_as_in_the_environment():
    (episode,) = played(Machine((Mode(5.0, 2.0),)), 1)
    plan, first = plan_of(episode), start(episode.seed)
    assert episode.info["crashed"]
    assert trace(first, plan, episode.steps)[1][-1, :2].tolist() == episode.info["state"][:2]
    terms = residuals(plan.ravel(), first, np.zeros(1, np.int64), rocking().tables(), 1.0, 0.0)
    assert terms[:3].tolist() == [episode.info[name] for name in ("ex", "ey", "etheta")]
    assert terms[4] > 0.05


def test_the_teacher_finds_a_way_out_from_random_plans():
    rng = np.random.default_rng(0)
    lesson = teacher.teach(start(0), [teacher.random_plan(8, rng) for _ in range(6)], None, 0.3)
    x, _, heading, _, _ = trace(lesson.start, lesson.plan, 100)[1][-1]
    assert lesson.cost < 0.05
    assert x < -0.75
    assert heading == pytest.approx(2.5 * np.pi, abs=0.3)


def test_the_teacher_is_pulled_towards_the_students_actions_and_switches():
    episode = min(played(rocking(), 10), key=lambda each: each.info["gap"])
    first = start(episode.seed)

    def taught(pull):
        plan = teacher.teach(first, [plan_of(episode)], rocking(front=0.35, speed=4.0), pull).plan
        return np.abs(plan[:, 0]), trace(first, plan, 100)[1][0, 3]

    speeds, front = taught(1.0)
    assert speeds == pytest.approx(4.0, abs=0.1)
    assert front == pytest.approx(0.35, abs=0.01)
    speeds, front = taught(0.0)
    assert speeds.min() > 4.5
    assert front != pytest.approx(0.35, abs=0.01)


def test_the_student_recovers_the_machine_behind_its_lessons():
    episodes = played(rocking(), 12)
    lessons = [teacher.Lesson(start(each.seed), plan_of(each), 0.0) for each in episodes]
    best, *variants = itertools.islice(student.imitate(lessons, 3, 1, np.random.default_rng(0)), 5)
    assert {(mode.speed, mode.steering) for mode in best.modes} == {(5, 5), (-5, -5), (5, -5)}
    found = {edge.guard[0][0].feature: edge.guard[0][0] for mode in best.modes for edge in mode.edges}
    assert not any(threshold.at_least for threshold in found.values())
    values = {feature: threshold.value for feature, threshold in found.items()}
    assert values == pytest.approx({"x": -1.2, "front": 0.4, "rear": 0.3, "heading": 8.0}, abs=0.1)  # a step
    assert len({best, *variants}) > 1


def test_the_student_joins_thresholds_where_one_will_not_do():
    either = ((Threshold("front", False, 1.0),), (Threshold("y", True, 6.4),))
    episodes = played(Machine((Mode(2.0, 0.0, (Edge(either, END),)),)), 20)
    lessons = [teacher.Lesson(start(each.seed), plan_of(each), 0.0) for each in episodes]

    def miss(thresholds):
        machine = next(student.imitate(lessons, 1, thresholds, np.random.default_rng(0)))
        return max(abs(a.steps - b.steps) for a, b in zip(episodes, played(machine, 20), strict=True))

    assert miss(2) <= 2 < miss(1)


def test_a_seed_learns_the_same_alone_and_after_a_checkpoint():
    split = TRAIN.but(episodes=3, gap=11, max_steps=60)  # too hard to end early
    first, second = PSM.train(Job(split, [4, 5], 2), SMALL)
    (resumed,) = PSM.train(Job(split, [4, 5], 2, first.checkpoint()), SMALL)
    *_, alone = PSM.train(Job(split, [5], 2), SMALL)
    assert resumed.checkpoint() == second.checkpoint() != first.checkpoint()
    assert alone.policies() == second.policies()[1:]


@pytest.mark.parametrize("without", [{"borrowed": 0}, {"lenient": False}])
def test_each_of_the_teachers_aids_can_be_turned_off(without):
    job, aided = Job(TRAIN.but(episodes=3), [0], 1), dataclasses.replace(SMALL, starts=3)
    (usual,), (plain,) = (PSM.train(job, each) for each in (aided, dataclasses.replace(aided, **without)))
    assert plain.policies() != usual.policies()


@pytest.mark.parametrize(
    "changes",
    [{"modes": 1, "segments": 1, "starts": 1}, {"modes": 8, "pull": 0.0}, {"thresholds": 2, "starts": 100}],
)
def test_extreme_settings_give_a_machine_even_with_no_room_to_move(changes):
    job = Job(TRAIN.but(episodes=2, gap=10, max_steps=20), [0], 2)
    *_, last = PSM.train(job, dataclasses.replace(SMALL, **changes))
    assert (last.steps, last.finished) == (2, False)
    assert load(last.policies()[0]).text.startswith("m1: ")


@pytest.mark.parametrize(
    ("split", "cause"),
    [(load_spec("maze").episodes("train"), "only on Parking"), (TRAIN.but(discrete=True), "continuous")],
)
def test_another_task_is_refused(split, cause):
    with pytest.raises(UsageError, match=cause):
        next(PSM.train(Job(split, [0], 1), PSM.settings))


@pytest.mark.slow
def test_a_trained_machine_is_shown_and_exported(tmp_path):
    trained = cli_json("train", "parking", "--method", "psm", "--seeds", 1, "--seed", 100, cwd=tmp_path)
    assert trained["splits"]["train"]["score"] == 1
    shown = cli("show", "t1", cwd=tmp_path).stdout
    assert "goto" in shown
    assert "◄" in shown
    cli("export", "t1", "-o", "machine.py", cwd=tmp_path)
    tested = cli_json("test", "parking", "machine.py", "--split", "heldout", cwd=tmp_path)
    assert tested["splits"]["heldout"]["score"] == trained["splits"]["heldout"]["score"]
