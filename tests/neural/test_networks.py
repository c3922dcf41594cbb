"""Stored networks as policies and as exports. Nothing here trains."""

import io
import pickle
from contextlib import closing
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from scipy.signal import correlate

from funsearch.core import CandidateFailure, FunsearchError, Split, UsageError
from funsearch.envs.rollout import rollout
from funsearch.evaluation import measure
from funsearch.learners.contract import unpack
from funsearch.neural import layers, policy
from funsearch.neural.experience import Experience, TaskSettings
from funsearch.neural.interface import interface_to
from funsearch.neural.network import orthogonal, orthogonal_layers, pack_policies
from funsearch.spec.loader import load_spec

HARVESTER = Split("funsearch/Harvester-v0", 4, max_steps=61)


def random_policy(part, split, seed=0, **task):
    with closing(Experience(split, [0], TaskSettings(**task), grid=part == "conv")) as experience:
        interface, width = experience.interface, experience.inputs().shape[-1]
    rng, network = np.random.default_rng(seed), {}
    if part == "conv":
        network["conv"], width = [orthogonal(rng, width + 2, 4), orthogonal(rng, 36, 8)], 8
    elif part == "lstm":
        network["lstm"], width = [orthogonal(rng, width + 8, 32, gain=6)], 8
    network["q" if part == "q" else "actor"] = orthogonal_layers(rng, [width, 16, len(interface.actions)], 1)
    stacked = {name: [(w[None], b[None]) for w, b in each] for name, each in network.items()}
    return policy.load(pack_policies(stacked, interface)[0])


def play_export(trained, split, seed):
    module = {}
    exec(trained.source(), module)
    env, agent = gymnasium.make(split.env, **split.options, **module["ENV_OPTIONS"]), module["Agent"]()
    agent.act(env.reset(seed=seed + 1)[0])  # `reset` must forget this
    agent.reset()
    (obs, _), actions, total, ended = env.reset(seed=seed), [], 0.0, False
    while not ended:
        actions.append(np.asarray(agent.act(obs)).tolist())
        obs, reward, terminated, truncated, _ = env.step(actions[-1])
        total, ended = total + reward, terminated or truncated
    return actions, total


@pytest.mark.parametrize(
    ("part", "split", "task"),
    [
        ("actor", HARVESTER, {"last_action": True}),
        ("actor", Split("funsearch/SparseMaze-v0", 2, max_steps=40), {"observation": "window"}),
        ("actor", Split("FrozenLake-v1", 3), {"last_action": True}),
        ("actor", Split("Blackjack-v1", 9), {"last_action": True}),
        ("lstm", HARVESTER, {}),
        ("lstm", Split("funsearch/NestedTasks-v0", 4), {}),
        ("q", Split("funsearch/Parking-v0", 2, max_steps=40), {}),
        ("q", Split("Pendulum-v1", 1), {"action_resolution": 5}),
    ],
)
def test_an_export_plays_as_the_stored_network_does(part, split, task):
    trained = random_policy(part, split, **task)
    assert "funsearch" not in trained.source()
    for episode in rollout(split, trained.policy, record=True):
        assert play_export(trained, split, episode.seed)[0] == episode.actions


@pytest.mark.parametrize(("part", "observation"), [("actor", "window"), ("conv", "grid")])
def test_an_export_names_the_options_that_its_environment_lacks(part, observation):
    split, module = Split("funsearch/Maze-v0", 1), {}
    exec(random_policy(part, split, observation=observation).source(), module)
    with pytest.raises(ValueError, match=f"ENV_OPTIONS={{'observation': '{observation}'}}"):
        module["Agent"]().act(gymnasium.make(split.env).reset(seed=0)[0])
    assert module["Agent"]().act(gymnasium.make(split.env, **module["ENV_OPTIONS"]).reset()[0]) in range(5)


@pytest.mark.parametrize(
    ("part", "limit", "seeds"), [("conv", 60, 12), ("actor", 1001, 12), ("lstm", 1001, 3)]
)
def test_ending_a_loop_early_gives_the_return_of_the_whole_episode(part, limit, seeds):
    steps = []
    for seed in range(seeds):
        trained = random_policy(part, HARVESTER, seed, last_action=part == "actor")
        split = HARVESTER.but(episodes=1, max_steps=limit + seed)
        (episode,) = rollout(split, trained.policy.cutting_loops(), record=True)
        actions, total = play_export(trained, split, episode.seed)
        assert episode.total_reward == pytest.approx(total)
        assert episode.actions == actions[: episode.steps]
        steps.append(episode.steps)
    assert min(steps) < limit


@pytest.mark.parametrize("limit", [2000, 2001])
def test_a_loop_of_picking_and_putting_ends_on_the_right_foot(limit):
    with closing(Experience(HARVESTER, [0], TaskSettings())) as experience:
        weights, bias = np.zeros((1, 4, 5), np.float32), np.float32([[[0, 0, 0, 0, 1]]])
        weights[0, 3, 3] = 2  # pick if there is a marker, else put
        (stored,) = pack_policies({"actor": [(weights, bias)]}, experience.interface)
    (episode,) = rollout(
        HARVESTER.but(episodes=1, max_steps=limit), policy.load(stored).policy.cutting_loops()
    )
    assert episode.steps < 10
    assert episode.total_reward == pytest.approx(limit % 2 / 36)


def test_loops_are_cut_only_where_no_score_or_replay_can_show_it(tmp_path):
    network, split = random_policy("actor", HARVESTER).policy, HARVESTER.but(episodes=1, max_steps=1001)
    bundled = load_spec("harvester")
    own = load_spec(tmp_path / "own.py", text=bundled.text)
    assert measure.score_policy(bundled, network, split).steps < 1001
    assert measure.score_policy(bundled, network, split, record=True).steps == 1001
    assert measure.score_policy(own, network, split).steps == 1001


def test_a_convolutional_network_takes_a_larger_grid_and_a_dense_one_says_why_not():
    large = HARVESTER.but(episodes=1, height=30, width=40)
    assert len(rollout(large, random_policy("conv", HARVESTER).policy)) == 1
    with pytest.raises(CandidateFailure, match="takes 1024 inputs, and this environment gives 19200"):
        rollout(large, random_policy("actor", HARVESTER, observation="grid").policy)


def test_convolutions_agree_with_scipy():
    rng = np.random.default_rng(0)
    grid, first, second = rng.normal(size=(5, 7, 2)), orthogonal(rng, 4, 3), orthogonal(rng, 27, 2)
    rows, columns = np.meshgrid(np.linspace(-1, 1, 5), np.linspace(-1, 1, 7), indexing="ij")
    hidden = np.pad(np.maximum(np.dstack([grid, columns, rows]) @ first[0], 0), [(1, 1), (1, 1), (0, 0)])
    expected = [max(0, correlate(hidden, kernel.reshape(3, 3, 3), "valid").max()) for kernel in second[0].T]
    assert layers.convolve([first, second], grid[None])[0] == pytest.approx(expected, abs=1e-5)


def test_continuous_actions_are_ranked_in_the_order_of_the_papers_dqn():
    with closing(Experience(Split("funsearch/Parking-v0"), [0], TaskSettings())) as experience:
        assert experience.interface.actions == [[5 * (i // 3 - 1), 5 * (i % 3 - 1)] for i in range(9)]


@pytest.mark.parametrize(
    ("observations", "actions", "message"),
    [
        (spaces.Sequence(spaces.Discrete(2)), spaces.Discrete(2), "cannot observe Sequence"),
        (spaces.Discrete(10**6), spaces.Discrete(2), "at most 100,000"),
        (spaces.Discrete(2), spaces.Box(-np.inf, np.inf, (1,)), "bounded Box"),
        (spaces.Discrete(2), spaces.MultiBinary(3), "cannot act in MultiBinary"),
        (spaces.Discrete(2), spaces.Box(-1, 1, (17,)), "more than the 1,024 actions"),
    ],
)
def test_a_space_that_does_not_fit_is_named(observations, actions, message):
    envs = SimpleNamespace(single_observation_space=observations, single_action_space=actions)
    with pytest.raises(UsageError, match=message):
        interface_to(envs, "", 3, last_action=False, grid=False)


def test_a_task_without_a_grid_is_refused_to_the_convolutional_network():
    with pytest.raises(UsageError, match="needs a grid"):
        Experience(Split("CartPole-v1"), [0], TaskSettings(), grid=True)


def test_pickles_and_damaged_weights_are_refused():
    objects = io.BytesIO()
    np.savez(objects, header=np.array([{}], object))
    for data in (pickle.dumps({}), objects.getvalue(), objects.getvalue()[:50], b""):
        with pytest.raises(FunsearchError, match="damaged"):
            unpack(data)
