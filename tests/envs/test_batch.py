from collections import Counter
from typing import ClassVar

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from funsearch import FunsearchError, Split
from funsearch.envs import world
from funsearch.envs.batch import make_batch, make_training_batch


class Countdown(gymnasium.Env):
    """Lasts as many steps as its seed says, and reuses its observation and info as careless ones do."""

    observation_names = ("seed", "left")
    observation_space = spaces.Box(0, 99, (2,), np.int64)
    action_space = spaces.Discrete(2)
    open: ClassVar[set] = set()

    def __init__(self, pay=1.0, most=99):
        if len(self.open) >= most:
            raise ValueError("too many")
        self.open.add(self)
        self.pay, self.observation, self.info = pay, np.zeros(2, np.int64), {"actions": []}

    def reset(self, *, seed=None, options=None):
        self.observation[:] = seed
        self.info["actions"].clear()
        self.info.pop("ended", None)
        self.info["seed"] = seed
        return self.observation, self.info

    def step(self, action):
        assert self.observation[1] > 0, "stepped after the end"
        self.observation[1] -= 1
        self.info["actions"].append(action)
        if not self.observation[1]:
            self.info["ended"] = "yes"
        return self.observation, self.pay, not self.observation[1], False, self.info

    def close(self):
        self.open.discard(self)


@pytest.fixture(autouse=True)
def none_open():
    Countdown.open.clear()


def test_any_environment_freezes_when_finished():
    batch = make_batch(Split(Countdown, pay=5.0), 2, pay=2.0)
    assert batch.observation_names == ("seed", "left")
    batch.reset(seed=[1, 3])
    first, _, last = (batch.step(np.array([1, 0])) for _ in range(3))
    assert first[4]["ended"].tolist() == ["yes", None]
    assert first[4]["_ended"].tolist() == [True, False]
    assert first[4]["actions"].tolist() == [[1], [0]]
    assert [array.tolist() for array in last[:4]] == [[[1, 0], [3, 0]], [0, 2], [True, True], [False, False]]
    assert last[4]["seed"].tolist() == [1, 3]
    batch.close()
    assert not Countdown.open


@pytest.mark.parametrize("env", ["CartPole-v1", "gymnasium.envs.classic_control:CartPole-v1"])
def test_a_registered_environment_keeps_its_seeds_and_time_limit(env):
    batch = make_batch(Split(env, max_episode_steps=2), 2)
    assert batch.observation_names is None
    assert np.array_equal(batch.reset(seed=[4, 9])[0][1], gymnasium.make(env).reset(seed=9)[0])
    assert [batch.step([0, 1])[3].tolist() for _ in range(2)] == [[False, False], [True, True]]


def test_structured_observations():
    observations, _ = make_batch(Split("Blackjack-v1"), 2).reset(seed=[0, 1])
    assert tuple(part[1] for part in observations) == gymnasium.make("Blackjack-v1").reset(seed=1)[0]


def test_training_draws_uniformly_and_reports_the_episode_that_ended():
    batch = make_training_batch(Split(Countdown, 3, first_seed=1), [0, 1])
    observations, _ = batch.reset()
    drawn = Counter()
    for _ in range(600):
        seeds = observations[:, 0]
        observations, _, terminated, _, info = batch.step([0, 0])
        for slot in np.flatnonzero(terminated):
            assert info["final_obs"][slot].tolist() == [seeds[slot], 0]
            assert info["seed"][slot] == len(info["actions"][slot]) == seeds[slot]
            assert observations[slot, 0] == observations[slot, 1]
            drawn[seeds[slot]] += 1
    assert drawn.keys() == {1, 2, 3}
    assert min(drawn.values()) > 0.8 * max(drawn.values())


def play(batch, action, steps=60):
    results = [batch.reset()[0]]
    for _ in range(steps):
        *arrays, info = batch.step([action] * batch.num_envs)
        results += [*arrays, info["final_obs"], info["success"]]
    return results


@pytest.mark.parametrize(
    ("name", "options", "action"),
    [
        ("DeepMaze", {"max_steps": 3, "observation": "window", "reward_mode": "shaped"}, 0),
        ("TopOff", {"max_steps": 4, "observation": "grid"}, 0),
        ("Parking", {"discrete": True}, 8),
        ("NestedTasks", {}, 4),
    ],
)
def test_fast_training_equals_the_loop_and_each_stream_depends_on_its_seed_alone(name, options, action):
    split = Split(f"funsearch/{name}-v0", 7, first_seed=100, **options)
    looped = Split(lambda: gymnasium.make(split.env, **options), 7, first_seed=100)
    together = play(make_training_batch(split, [3, 4, 5]), action)
    np.testing.assert_equal(together, play(make_training_batch(looped, [3, 4, 5]), action))
    np.testing.assert_equal([array[1:2] for array in together], play(make_training_batch(split, [4]), action))


def test_a_pool_too_large_to_keep_gives_the_same_episodes(monkeypatch):
    split = Split("funsearch/Maze-v0", 9, max_steps=2, observation="grid")
    kept = play(make_training_batch(split, [0, 1]), 0)
    monkeypatch.setattr(world, "_MAX_POOL_BYTES", 0)
    np.testing.assert_equal(kept, play(make_training_batch(split, [0, 1]), 0))


def test_remembered_instances_are_reused_and_bounded(monkeypatch):
    monkeypatch.setattr(world, "_memo", world._Memo(50_000))
    batch = make_batch(Split("funsearch/SparseMaze-v0"), 10)
    for first in range(100):
        batch.reset(seed=first)
    assert 0 < sum(array.nbytes for arrays in world._memo.entries.values() for array in arrays) <= 50_000
    walls = batch.maps()[0]
    monkeypatch.setattr(batch.world, "generate", None)
    batch.reset(seed=99)
    assert np.array_equal(batch.maps()[0], walls)


@pytest.mark.parametrize(
    ("split", "message"),
    [
        (Split("funsearch/Labyrinth-v0"), "Labyrinth"),
        (Split("no_such_module:Thing-v0"), "no_such_module"),
        (Split("funsearch/Maze-v0", hieght=9), "hieght"),
        (Split("funsearch/Maze-v0", height=2), "height must be"),
        (Split(dict), "instead of a gymnasium.Env"),
        (Split(Countdown, most=1), "Countdown: too many"),
    ],
)
def test_an_environment_that_cannot_be_made(split, message):
    with pytest.raises(FunsearchError, match=message):
        make_batch(split, 2)
    assert not Countdown.open
