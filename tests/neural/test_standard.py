"""PPO and SAC for any environment."""

from contextlib import closing

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

pytest.importorskip("jax")

import jax
import optax

from funsearch.core import CandidateFailure, FunsearchError, Split, UsageError
from funsearch.envs.rollout import rollout
from funsearch.learners.contract import Job
from funsearch.neural import policy
from funsearch.neural.standard import acting, defaults, flat, ppo, sac
from funsearch.neural.standard.policy import pack_policy
from funsearch.neural.standard.spaces import design_for, width_of
from funsearch.neural.standard.streams import Streams, add_moments

PENDULUM = Split("Pendulum-v1", 3, max_episode_steps=25)
SMALL_PPO = ppo.Settings(envs=2, rollout=40, minibatch=16, epochs=2, hidden=8, critic_hidden=8, layers=1)
SMALL_SAC = sac.Settings(envs=2, hidden=8, layers=1, batch=8, warmup=64, updates=0.1)
BOX, TWO = spaces.Box(-1, 1, (2,)), spaces.Discrete(2)


class Sampled(gymnasium.Env):
    """Shows random observations, and insists on proper actions."""

    def __init__(self, seen=BOX, actions=TWO, reward=0.0, seeds=None):
        self.observation_space, self.action_space, self.reward, self.seeds = seen, actions, reward, seeds

    def reset(self, *, seed=None, options=None):
        self.time, self.first = 0, seed
        if self.seeds is not None:
            self.seeds.append(seed)
        return self.observe(), {}

    def observe(self):
        self.observation_space.seed(self.first + self.time)
        return self.observation_space.sample()

    def step(self, action):
        assert self.action_space.contains(action), action
        self.time += 1
        return self.observe(), self.reward, False, self.time == 4, {}


def untrained(split):
    """A network whose actions vary with its observations."""
    with closing(Streams(split, 0, SMALL_PPO)) as streams:
        streams.restart(0)
        agent = ppo._Agent(SMALL_PPO, 0, streams)
        add_moments(agent.state.seen, streams.inputs, "")
    network = agent.network()
    network["actor"][-1][0][:] *= 300
    return policy.load(pack_policy(streams.design, network))


def last_policy(train, split, settings, steps):
    return policy.load([each.policies() for each in train(Job(split, [0], steps), settings)][-1][0]).policy


@pytest.mark.parametrize(
    ("seen", "actions"),
    [
        (BOX, spaces.Discrete(3, start=-1)),
        (spaces.Tuple([spaces.Discrete(5, start=2), BOX]), spaces.MultiDiscrete([2, 5], start=[1, -3])),
        (spaces.Dict(a=spaces.Text(5), b=spaces.Dict(c=spaces.MultiBinary(3))), spaces.MultiBinary([2, 2])),
        (spaces.MultiDiscrete([[2, 3], [4, 2]]), spaces.Box(np.float32([0, -8]), np.float32([0.1, 2]))),
        (spaces.Box(0, 255, (70, 36, 3), np.uint8), spaces.Box(-np.inf, np.inf, (2, 1))),
        (spaces.Dict(a=BOX, b=spaces.Box(0, 1, (2, 32, 32))), spaces.Box(-3, 3, (2,), np.int64)),
        (spaces.Box(0, 255, (33, 40), np.uint8), spaces.Box(0, np.inf, (1,), np.float64)),
    ],
)
def test_any_spaces_are_played_and_an_export_plays_the_same(seen, actions):
    split, module = Split(Sampled, 3, seen=seen, actions=actions), {}
    trained = untrained(split)
    assert "funsearch" not in trained.source()
    exec(trained.source(), module)
    env, agent, played = Sampled(seen, actions), module["Agent"](), []
    for episode in rollout(split, trained.policy, record=True):
        obs, _ = env.reset(seed=episode.seed)
        for expected in episode.actions:
            action = agent.act(obs)
            np.testing.assert_allclose(action, expected, atol=1e-4)
            obs = env.step(action)[0]
            played.append(str(expected))
    assert len(set(played)) > 1


def test_categories_are_one_hot_and_text_is_left_out():
    seen = spaces.Dict(a=spaces.MultiDiscrete([2, 3], start=[0, 5]), b=spaces.Text(3), c=BOX)
    observation = {"a": np.array([1, 5]), "b": "go", "c": np.float32([0.5, -1])}
    encoded = acting.encode(design_for(seen, TWO)["fields"], observation, 1)
    assert encoded.tolist() == [[0, 1, 1, 0, 0, 0.5, -1]]


def test_a_large_image_is_shrunk_by_averaging():
    design = design_for(spaces.Box(0, 255, (210, 160, 3), np.uint8), TWO)
    image = np.zeros((210, 160, 3), np.uint8)
    image[5, 2, 1] = 255
    shrunk = acting.encode(design["fields"], image, 1).reshape(design["image"])
    assert (design["image"], width_of(design)) == ([52, 40, 3], 6240)
    assert shrunk[1, 0, 1] == shrunk.sum() == pytest.approx(1 / 16)


@pytest.mark.parametrize(
    ("seen", "actions", "message"),
    [
        (spaces.Text(4), TWO, "holds no numbers"),
        (spaces.Dict(a=spaces.Sequence(TWO)), TWO, "cannot observe Sequence"),
        (spaces.Discrete(10**12), TWO, "at most 100,000"),
        (spaces.Tuple([spaces.Box(0, 1, (60_000,))] * 2), TWO, "at most 100,000"),
        (BOX, spaces.Tuple([TWO, BOX]), "cannot act in Tuple"),
        (BOX, spaces.Discrete(10**12), "10,000 outputs"),
    ],
)
def test_a_space_that_does_not_fit_is_named(seen, actions, message):
    with pytest.raises(UsageError, match=message):
        design_for(seen, actions)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ({"seen": spaces.Box(0, 1, (3,))}, "takes 2 inputs, and this environment gives 3"),
        ({"seen": spaces.Dict(a=BOX)}, "another form"),
        ({"actions": BOX}, "not trained to act in Box"),
        ({"actions": spaces.Discrete(2, start=5)}, "not trained to act in Discrete"),
    ],
)
def test_a_network_says_why_it_cannot_play_another_environment(other, message):
    with pytest.raises(CandidateFailure, match=message):
        rollout(Split(Sampled, 2, **other), untrained(Split(Sampled)).policy)


@pytest.mark.parametrize(
    ("options", "method"),
    [
        ({}, "ppo"),
        ({"actions": BOX}, "sac"),
        ({"actions": spaces.Box(-1, 1, (3,))}, "ppo"),
        ({"actions": spaces.Box(-np.inf, np.inf, (1,))}, "ppo"),
        ({"actions": BOX, "seen": spaces.Box(0, 255, (64, 64, 3), np.uint8)}, "ppo"),
    ],
)
def test_the_method_follows_from_the_spaces(options, method):
    assert defaults.method_for(Split(Sampled, **options)) == method


@pytest.mark.parametrize(("instances", "inside"), [("train", True), ("fresh", False)])
def test_episodes_come_from_the_split_or_from_far_beyond_any_split(instances, inside):
    seeds = []
    split = Split(Sampled, 3, first_seed=7, seeds=seeds)
    with closing(Streams(split, 0, ppo.Settings(instances=instances))) as streams:
        streams.restart(0)
    assert set(seeds) == {7, 8, 9} if inside else min(seeds) >= 2**31 and len(set(seeds)) == 16


class Ending(Sampled):
    """Pays nothing. The observation counts the steps, and the second step ends the episode."""

    def __init__(self, terminates):
        super().__init__()
        self.terminates = terminates

    def observe(self):
        return np.float32([self.time, 0])

    def step(self, action):
        self.time += 1
        return self.observe(), 0.0, self.time == 2 and self.terminates, self.time == 2, {}


@pytest.mark.parametrize(("terminates", "later"), [(False, 13), (True, 0)])
def test_a_time_limit_is_bootstrapped_from_the_last_observation_and_an_ending_is_not(terminates, later):
    settings = ppo.Settings(envs=2, rollout=8, layers=0, gamma=0.5, gae_lambda=0.5)
    with closing(Streams(Split(Ending, terminates=terminates), 0, settings)) as streams:
        streams.restart(0)
        agent = ppo._Agent(settings, 0, streams)
        network = ppo._initial_network(0, streams.design, settings)
        network["critic"] = [(np.float32([[1], [0]]), np.float32([[10]]))]  # 9, 11 and 13 at steps 0 to 2
        batch = agent._batch(network, *agent._play(network, np.random.default_rng(0)))
    first = 0.5 * 11 + 0.25 * (0.5 * later - 11)
    assert batch.returns.tolist() == pytest.approx([first, first, 0.5 * later, 0.5 * later] * 2)


def test_the_flat_adam_agrees_with_optax():
    rng = np.random.default_rng(0)
    tree = {"a": rng.standard_normal((2, 3), np.float32), "b": rng.standard_normal(2, np.float32)}
    (layout, weights), theirs = flat.flatten(tree), optax.chain(optax.clip_by_global_norm(2), optax.adam(0.1))

    @jax.jit
    def both(tree, state, weights, gradient):
        change, state = theirs.update(gradient, state)
        return optax.apply_updates(tree, change), state, flat.adam(weights, gradient, 0.1, 2)

    state = jax.jit(theirs.init)(tree)
    for size in (0.1, 5, 1):
        gradient = {name: size * rng.standard_normal(leaf.shape, np.float32) for name, leaf in tree.items()}
        tree, state, weights = both(tree, state, weights, gradient)
    np.testing.assert_allclose(layout.tree(weights.vector)["a"], tree["a"], atol=1e-3)


@pytest.mark.parametrize(("train", "settings"), [(ppo.train, SMALL_PPO), (sac.train, SMALL_SAC)])
def test_a_checkpoint_repeats_what_followed_it_and_a_seed_ignores_the_others(train, settings, monkeypatch):
    def reports(seeds, checkpoint=None):
        running = train(Job(PENDULUM, seeds, 320, checkpoint), settings)
        return [(each.steps, each.returns, each.policies(), each.checkpoint()) for each in running]

    monkeypatch.setattr(ppo, "_LEG_STEPS", 60)
    whole = reports([0, 1])
    assert whole[-1][0] == 320
    assert len({*whole[-2][2], *whole[-1][2]}) == 4
    for stop in (0, 2, 4):
        assert reports([0, 1], whole[stop][3]) == whole[stop + 1 :]
    assert reports([1])[-1][2] == whole[-1][2][1:]


@pytest.mark.parametrize(("train", "settings"), [(ppo.train, SMALL_PPO), (sac.train, SMALL_SAC)])
def test_a_reward_that_is_no_number_is_named(train, settings):
    with pytest.raises(FunsearchError, match="a reward that is not a finite number"):
        list(train(Job(Split(Sampled, actions=BOX, reward=np.nan), [0], 100), settings))


class Copying(gymnasium.Env):
    """One step. A picture says by its bright half what the first choice should be, and a cue the second."""

    observation_space = spaces.Dict(
        cue=spaces.Discrete(3), picture=spaces.Box(0, 255, (32, 32, 1), np.uint8), words=spaces.Text(9)
    )
    action_space = spaces.MultiDiscrete([2, 3])

    def reset(self, *, seed=None, options=None):
        self.wanted, picture = (seed % 2, seed % 3), np.zeros((32, 32, 1), np.uint8)
        picture[16 * (seed % 2) :][:16] = 200
        self.seen = {"cue": seed % 3, "picture": picture, "words": "copy"}
        return self.seen, {}

    def step(self, action):
        assert self.action_space.contains(action)
        return self.seen, float((action == self.wanted).mean()), True, False, {}


class Aiming(gymnasium.Env):
    """One step. Observations, actions and rewards are all far from the scale that a network likes."""

    observation_space, action_space = spaces.Box(4000, 6000, (1,)), spaces.Box(10, 30, (1,))

    def reset(self, *, seed=None, options=None):
        self.aim = 14 + 2 * (seed % 6)
        return np.float32([5000 + self.aim]), {}

    def step(self, action):
        return np.float32([5000]), -1000 * abs(float(action[0]) - self.aim), True, False, {}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("train", "split", "settings", "steps", "least"),
    [
        (ppo.train, Split(Copying, 6), ppo.Settings(rollout=256, minibatch=64), 4_000, 1),
        (ppo.train, Split(Aiming, 6), ppo.Settings(rollout=256, minibatch=64), 20_000, -500),
        (sac.train, Split(Aiming, 6), sac.Settings(), 3_000, -500),
        (ppo.train, Split("CartPole-v1", 10), ppo.Settings(), 100_000, 400),
    ],
)
def test_it_learns(train, split, settings, steps, least):
    episodes = rollout(split, last_policy(train, split, settings, steps))
    assert np.mean([episode.total_reward for episode in episodes]) >= least
