"""`ppo-conv` with `flatten` and `minibatches`."""

import gymnasium
import jax
import numpy as np
import pytest
from scipy.signal import correlate

from funsearch.core import Split, UsageError
from funsearch.envs.rollout import rollout
from funsearch.learners.contract import Job
from funsearch.neural import layers, policy, ppo, trees
from funsearch.neural.network import preferences

FLAT = ppo.ConvSettings(flatten=True, channels=4, hidden=6)


def features(network, grids):
    return layers.convolve_flat(network["conv"], network["flat"], grids)


def test_it_is_a_strided_4x4_convolution_a_2x2_one_and_a_dense_layer():
    rng = np.random.default_rng(0)
    grid, network = rng.normal(size=(10, 10, 3)), ppo._initial_network(0, (10, 10, 3), 5, FLAT)
    (first, _), (second, bias) = network["conv"]
    bias[:] = rng.normal(size=bias.shape)
    # Weights are by the cell within a block, the plane, the block within the kernel, and the output.
    first = first.reshape(2, 2, 3, 2, 2, 4).transpose(5, 3, 0, 4, 1, 2).reshape(4, 4, 4, 3)
    second = second.reshape(4, 2, 2, 4).transpose(3, 1, 2, 0)
    x = np.maximum(np.dstack([correlate(grid, kernel, "valid")[::2, ::2] for kernel in first]), 0)
    x = np.maximum(np.dstack([correlate(x, kernel, "valid") for kernel in second]) + bias, 0)
    expected = np.maximum(x.ravel() @ network["flat"][0][0], 0)
    assert expected.any() and features(network, grid[None])[0] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(("shape", "side"), [((8, 8), 8), ((19, 19), 20), ((3, 7), 8), ((2, 2), 6)])
def test_any_grid_is_padded_or_cut_to_the_bottom_left_of_the_trained_size(shape, side):
    network = ppo._initial_network(0, (*shape, 2), 5, FLAT)
    grid, large = np.random.default_rng(0).normal(size=(1, *shape, 2)), np.ones((1, 30, 40, 2))
    large[:, -side:, :side] = 0
    large[:, -shape[0] :, : shape[1]] = grid
    assert features(network, grid).any()
    assert features(network, large) == pytest.approx(features(network, grid))


def test_stacked_seeds_act_as_each_would_alone():
    networks = [ppo._initial_network(seed, (8, 8, 2), 5, FLAT) for seed in (0, 1)]
    for network in networks:
        network["conv"][0][1][:] = network["conv"][0][0][0, :4]
    grids = np.random.default_rng(0).normal(size=(2, 3, 8, 8, 2))
    alone = [preferences(network, own, None)[0] for network, own in zip(networks, grids, strict=True)]
    assert preferences(trees.stack(networks), grids, None)[0] == pytest.approx(np.array(alone))


@pytest.mark.parametrize("rows", [None, np.arange(7)[::-1]])
def test_minibatches_share_out_the_steps(rows):
    steps = jax.numpy.arange(7)
    whole = ppo._Rollout(steps, None if rows is None else steps[::-1], None, None, 10 * steps[:6], None)
    parts = [ppo._minibatch(whole, [100 * steps[:6]], first, 2) for first in (0, 1)]
    assert [part.choices.tolist() for part, _ in parts] == [[0, 20, 40], [10, 30, 50]]
    assert parts[1][1][0].tolist() == [100, 300, 500]
    assert parts[1][0].inputs[:-1].tolist() == ([1, 3, 5] if rows is None else [5, 3, 1])
    with pytest.raises(UsageError, match="must divide rollout"):
        ppo.ConvSettings(minibatches=7)


@pytest.mark.slow
def test_it_learns_to_climb_and_its_export_plays_alike():
    split = Split("funsearch/StairClimber-v0", 20, height=5, width=5, max_steps=20)
    settings = ppo.ConvSettings(flatten=True, minibatches=5, entropy=0.01, clip=0.2)
    *_, last = ppo.train(Job(split, [0], 40_000), settings)
    trained, module = policy.load(last.policies()[0]), {}
    episodes = rollout(split, trained.policy, record=True)
    assert np.mean([episode.total_reward for episode in episodes]) > 0.9

    exec(trained.source(), module)
    env = gymnasium.make(split.env, **split.options, **module["ENV_OPTIONS"])
    longest = max(episodes, key=lambda episode: episode.steps)
    observation = env.reset(seed=longest.seed)[0]
    for action in longest.actions:
        assert module["Agent"]().act(observation) == action
        observation = env.step(action)[0]
    assert len(rollout(split.but(episodes=1, height=24, width=24), trained.policy)) == 1
