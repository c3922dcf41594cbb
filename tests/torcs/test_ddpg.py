import runpy
from dataclasses import replace

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box
from racing import needs_torcs

from funsearch.core import Split, UsageError
from funsearch.envs.rollout import rollout
from funsearch.learners.contract import Job
from funsearch.neural.interface import Interface
from funsearch.neural.network import orthogonal_layers, pack_policies
from funsearch.neural.policy import load

ddpg = pytest.importorskip("funsearch.neural.ddpg", reason="needs the extra `neural`")

SMALL = ddpg.Settings(hidden=16, layers=1, batch=32, buffer=200, warmup=40, check_every=300)
TORCS = Split("funsearch/Torcs-v0", 1, control_period=0.1)


class Aim(gymnasium.Env):
    """Observations and actions far from the unit range: the best action is the observation's place in it."""

    observation_space = Box(1000, 1100, (1,))
    action_space = Box(np.float32([[2], [-30]]), np.float32([[4], [10]]))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.look(), {}

    def look(self):
        self.place = self.np_random.uniform(0.1, 0.9)
        return np.float32([1000 + 100 * self.place])

    def step(self, action):
        assert action in self.action_space
        low, high = self.action_space.low, self.action_space.high
        miss = np.abs((action - low) / (high - low) - self.place).mean()
        self.steps += 1
        return self.look(), -miss, False, self.steps == 7, {}


def trained(split, settings, steps, seeds=(0,), checkpoint=None):
    for progress in ddpg.train(Job(split, seeds, steps, checkpoint), settings):
        if progress.steps >= steps:
            return progress.policies()
    raise AssertionError("the last step was not reported")


def mean_return(split, data):
    return np.mean([episode.total_reward for episode in rollout(split, load(data).policy)])


def test_the_defaults_are_table_4():
    settings = ddpg.DDPG.settings
    assert (settings.actor_learning_rate, settings.critic_learning_rate) == (3e-4, 1e-3)
    assert (settings.batch, settings.buffer, settings.max_steps) == (64, 100_000, 20_000)
    assert (settings.tau, settings.l1) == (0.005, 1e-5)


@pytest.mark.slow
def test_it_learns_and_its_export_acts_alike(tmp_path):
    split = Split(Aim, 50)
    settings = replace(SMALL, gamma=0, buffer=5000, actor_learning_rate=1e-3, critic_learning_rate=1e-2)
    (data,) = trained(split, settings, 2000)
    assert mean_return(split.but(first_seed=100), data) > -7 * 0.05  # the best constant misses by 0.2

    (tmp_path / "agent.py").write_text(load(data).source())
    agent, env = runpy.run_path(str(tmp_path / "agent.py"))["Agent"](), Aim()
    observation, _ = env.reset(seed=0)
    for action in rollout(split.but(episodes=1), load(data).policy, record=True)[0].actions:
        np.testing.assert_allclose(agent.act(observation), action, atol=1e-4)
        observation, *_ = env.step(agent.act(observation))


@pytest.mark.slow
def test_a_resumed_run_repeats_the_whole_one(monkeypatch):
    monkeypatch.setattr(ddpg, "_MIN_LEG", 300)  # legs of 400 steps, around a buffer of 200
    job = Job(Split(Aim, 50), [3, 4], 1500)
    whole = [(each.steps, each.returns, each.checkpoint()) for each in ddpg.train(job, SMALL)]
    for start in (4, 19, 20, 45):
        resumed = ddpg.train(replace(job, checkpoint=whole[start][2]), SMALL)
        assert [(each.steps, each.returns, each.checkpoint()) for each in resumed] == whole[start + 1 :]


@pytest.mark.parametrize(
    ("env", "settings", "cause"),
    [("CartPole-v1", SMALL, "cannot act in Discrete"), (Aim, replace(SMALL, beta=0.5), "apply only to")],
)
def test_what_does_not_fit_is_refused(env, settings, cause):
    with pytest.raises(UsageError, match=cause):
        trained(Split(env, 1), settings, 100)


@pytest.mark.parametrize("env", ["funsearch/Torcs-v0", "funsearch.envs:funsearch/Torcs-v0"])
def test_training_in_torcs_has_no_lap_limit_however_its_id_is_written(env):
    assert ddpg.training_split(Split(env, laps=3), SMALL).options["laps"] == 1000


@needs_torcs
def test_beta_and_max_steps_reach_torcs():
    def first_return(beta):
        settings = replace(SMALL, beta=beta, max_steps=20, check_steps=1)
        return next(ddpg.train(Job(TORCS, [0], 20), settings)).returns[0]

    none, half, full = map(first_return, (0, 0.5, 1))
    assert none < 0 < full
    assert half == pytest.approx((none + full) / 2)


@pytest.mark.slow
def test_it_swings_the_pendulum_up():
    split = Split("Pendulum-v1", 100)
    (data,) = trained(split, ddpg.Settings(check_every=2000), 16_000)  # at 10,000, rounding still decides
    unseen = split.but(first_seed=1000, episodes=30)
    assert mean_return(unseen, data) > -300  # doing nothing gives about -1200


@needs_torcs
@pytest.mark.slow
def test_it_learns_to_lap_in_torcs():
    settings = ddpg.Settings(reward_scale=0.01, noise_steps=50_000, check_every=4000, check_steps=1000)
    (data,) = trained(TORCS, settings, 32_000)
    (episode,) = rollout(TORCS, load(data).policy)
    assert episode.info["lap_times"]


def test_an_action_does_not_depend_on_the_episodes_played_beside_it():
    rng = np.random.default_rng(0)
    layers = [(w[None], b[None]) for w, b in orthogonal_layers(rng, [29, 64, 64, 2], 1.0)]
    interface = Interface("", [[-1, 0], [1, 1]], False, [], None, 1.0)
    policy = load(pack_policies({"control": layers}, interface)[0]).policy
    seen = rng.standard_normal((9, 29)).astype(np.float32)

    def actions(rows):
        policy.reset(None, range(len(rows)))
        return policy.act(rows, np.ones(len(rows), bool))[0].tolist()

    assert actions(seen) == [actions(row[None])[0] for row in seen]
