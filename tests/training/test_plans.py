"""Which method and variant a task gets, and choosing among checkpoints."""

import contextlib
import dataclasses

import numpy as np
import pytest

pytest.importorskip("jax")

from funsearch import api
from funsearch.core import UsageError
from funsearch.envs.batch import make_training_batch
from funsearch.islands_db import Database
from funsearch.learners import Learner, Progress, Trained
from funsearch.spec.loader import load_spec
from funsearch.training import session
from funsearch.training.plan import make_plan, released_plan

SPEC = """\
import funsearch

@funsearch.evolve
def policy(obs):
    return 0

@funsearch.run(splits={{name: funsearch.Split({env!r}, 2) for name in {splits!r}}}, methods={methods!r})
def evaluate(episode):
    return episode.total_reward
"""


@pytest.fixture
def write(tmp_path):
    def write(env, splits=("train",), **methods):
        path = tmp_path / "own.py"
        path.write_text(SPEC.format(env=env, splits=splits, methods=methods))
        return path

    return write


@pytest.mark.parametrize(
    ("env", "methods", "choices", "method", "variant"),
    [
        ("CartPole-v1", {}, {}, "ppo", "standard"),
        ("Pendulum-v1", {}, {}, "sac", None),
        ("Pendulum-v1", {}, {"method": "auto"}, "sac", None),
        ("Pendulum-v1", {}, {"method": "ppo"}, "ppo", "standard"),
        ("Pendulum-v1", {"ppo": {"entropy": 0.1}}, {}, "ppo", "standard"),
        ("Pendulum-v1", {}, {"settings": {"entropy": 0.1}}, "ppo", "standard"),
        ("Pendulum-v1", {}, {"settings": {"action_resolution": 5}}, "ppo", "paper"),
        ("CartPole-v1", {"ppo": {"last_action": False}}, {}, "ppo", "paper"),
        ("CartPole-v1", {}, {"settings": {"variant": "paper"}}, "ppo", "paper"),
        ("funsearch/Parking-v0", {}, {}, "ppo", None),
        ("funsearch/Maze-v0", {}, {"settings": {"variant": "paper"}}, "ppo", None),
        ("funsearch/Maze-v0", {}, {"settings": {"variant": "standard"}}, "ppo", "standard"),
        ("funsearch/Maze-v0", {"ppo": {"l1": 1, "standard": {"envs": 2}}}, {}, "ppo", "standard"),
    ],
)
def test_the_method_and_its_variant_follow_from_the_task(write, env, methods, choices, method, variant):
    plan = make_plan(load_spec(write(env, **methods)), **choices)
    assert (plan.method, plan.settings.get("variant")) == (method, variant)
    assert ("last_action" in plan.settings) == (method == "ppo" and variant != "standard")


def test_the_spec_and_then_the_user_go_over_the_defaults_for_the_spaces(write):
    spec = load_spec(write("Pendulum-v1", ppo={"entropy": 0.5, "steps": 7, "instances": "train"}))
    plan = make_plan(spec, settings={"entropy": "0.25"})
    assert (plan.budget, plan.settings["entropy"], plan.settings["instances"]) == (7, 0.25, "train")
    assert make_plan(load_spec(write("CartPole-v1", ppo={"seeds": 2})), alongside=True).seeds == 2


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"settings": {"variant": "modern"}}, "variant must be 'paper' or 'standard'"),
        ({"settings": {"variant": "standard", "l1": 1}}, "unknown setting of ppo: 'l1'"),
        ({"method": "sac"}, r"sac cannot act in Discrete\(2\)"),
        ({"select": "heldout"}, "select must be 'train' or 'validation'"),
        ({"select": "validation"}, "needs a split of that name"),
    ],
)
def test_bad_choices_are_named(write, choices, message):
    with pytest.raises(UsageError, match=message):
        make_plan(load_spec(write("CartPole-v1")), **choices)


@pytest.mark.slow
def test_a_training_of_the_first_release_on_a_users_task_resumes_with_the_papers_ppo(write, tmp_path):
    path, db, lines = write("CartPole-v1"), tmp_path / "old.db", []
    spec = load_spec(path)
    plan = released_plan(spec, seeds=1, steps=1000)
    assert plan.settings == make_plan(load_spec("maze")).settings
    with Database(db, write=True) as database:
        update = next(session.updates(spec, plan, None))
        session.store(database, spec, session.add(database, spec, plan), plan, update)
    resumed = api.train(path, seeds=1, steps=1000, db=db, notify=lines.append)
    assert (resumed["id"], resumed["steps"], resumed["settings"]) == (1, 1000, plan.settings)
    assert "add --new" in lines[0]
    for new in (True, False):
        today = api.train(path, seeds=1, steps=1000, db=db, new=new)
        assert (today["id"], today["settings"]["variant"]) == (2, "standard")


@dataclasses.dataclass(frozen=True)
class Nothing:
    pass


class Balancing:
    """Pushes against CartPole's fall, or with it."""

    env_options = {}  # noqa: RUF012

    def __init__(self, well):
        self.well = well

    def reset(self, env, seeds):
        pass

    def act(self, observations, active):
        return np.asarray((observations[:, 3] > 0) == self.well, int), None


def peaking(job, settings):
    """Each seed is good at one step only: 1 and 4."""
    for step in range(int(job.checkpoint or 0) + 1, job.steps + 1):
        policies = [bytes([step == 1 + 3 * seed, step]) for seed in job.seeds]
        yield Progress(step, [None] * len(job.seeds), lambda s=step: b"%d" % s, lambda p=policies: p)


PEAKING = Learner(Nothing(), peaking, lambda data: Trained(Balancing(data[0]), size=data[1]), steps=6)


def test_selection_keeps_each_seeds_best_checkpoint_through_an_interruption(write, tmp_path):
    def interrupt(_, done, total):
        if done == 3:
            raise KeyboardInterrupt

    choices = {"spec": write("CartPole-v1", ("train", "validation")), "method": PEAKING, "seeds": 3}
    choices["db"] = tmp_path / "runs.db"
    with pytest.raises(KeyboardInterrupt):
        api.train(**choices, select="validation", progress=interrupt)
    selected, plain = api.train(**choices, select="validation"), api.train(**choices)
    assert (selected["id"], selected["settings"]) == (1, {"select": "validation"})
    assert (plain["id"], plain["settings"]) == (2, {})
    assert [score > 100 for score in selected["splits"]["train"]["scores"]] == [True, True, False]
    assert max(plain["splits"]["train"]["scores"]) < 20
    with Database(choices["db"]) as database:
        assert [row["data"][1] for row in database.rows("select data from trained")][:3] == [1, 4, 6]


def test_hardening_trains_on_larger_mazes_too_and_is_another_training():
    sizes = set()

    def looking(job, settings):
        with contextlib.closing(make_training_batch(job.split, range(40))) as envs:
            sizes.update(envs.reset(seed=0)[1]["size"].tolist())
        yield Progress(job.steps, [None], bytes, lambda: [b""])

    spec, method = load_spec("maze"), Learner(Nothing(), looking)
    plain, hardened = (make_plan(spec, method, 1, harden=harden) for harden in (False, True))
    assert plain != hardened
    list(session.updates(spec, plain, None))
    assert sizes == {64}
    list(session.updates(spec, hardened, None))
    assert len(sizes) > 3
    with pytest.raises(UsageError, match="--harden is for networks"):
        make_plan(spec, "hill-climb", harden=True)
