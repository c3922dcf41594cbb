from contextlib import closing

import numpy as np
import pytest

pytest.importorskip("jax")

from funsearch.core import Split
from funsearch.envs.rollout import rollout
from funsearch.learners.contract import Job, unpack
from funsearch.neural import dqn, policy, ppo, trees
from funsearch.neural.experience import Experience
from funsearch.neural.network import blank_memory, preferences

HARVESTER = Split("funsearch/Harvester-v0", 10, max_steps=17)
PARKING = Split("funsearch/Parking-v0", 10, max_steps=30)
SMALL = {"rollout": 60, "hidden": 8, "critic_hidden": 8, "layers": 1}
SMALL_DQN = dqn.Settings(hidden=8, layers=1, batch=8, buffer=150, target_every=40, learning_rate=0.01)


def weights(stored):
    return [{name: array.tolist() for name, array in unpack(each)[1].items()} for each in stored]


def reports(train, job, settings):
    return [(p.steps, p.returns, weights(p.policies()), p.checkpoint()) for p in train(job, settings)]


@pytest.mark.parametrize(
    ("train", "split", "settings"),
    [
        (ppo.train, HARVESTER, ppo.Settings(**SMALL)),
        (dqn.train, PARKING, SMALL_DQN),
        pytest.param(dqn.train, Split("Blackjack-v1"), SMALL_DQN, marks=pytest.mark.slow),
        pytest.param(ppo.train, HARVESTER, ppo.LstmSettings(**SMALL, sequence=20), marks=pytest.mark.slow),
        pytest.param(ppo.train, HARVESTER, ppo.ConvSettings(**SMALL, channels=4), marks=pytest.mark.slow),
    ],
)
def test_a_checkpoint_repeats_exactly_what_followed_it(train, split, settings, monkeypatch):
    monkeypatch.setattr(ppo, "_LEG_STEPS", 120)
    whole = reports(train, Job(split, [0, 1], 300), settings)
    assert whole[-1][0] == 300
    assert whole[0][2] != whole[-1][2]
    assert whole[-1][2][0] != whole[-1][2][1]
    for stop in (0, 1, len(whole) - 3):
        rest = reports(train, Job(split, [0, 1], 300, whole[stop][3]), settings)
        assert [each[:3] for each in rest] == [each[:3] for each in whole[stop + 1 :]]


@pytest.mark.parametrize(
    ("train", "split", "settings"),
    [(ppo.train, HARVESTER, ppo.Settings(**SMALL)), (dqn.train, PARKING, SMALL_DQN)],
)
def test_a_seed_does_not_depend_on_its_companions(train, split, settings):
    first, second = (reports(train, Job(split, seeds, 120), settings)[-1][2] for seeds in ([0, 1], [1, 2]))
    for name, array in first[1].items():
        np.testing.assert_allclose(array, second[0][name], atol=1e-5)


def played(settings):
    """A random network of one seed, and its second rollout, so that the first leaves some memory."""
    with closing(Experience(HARVESTER, [0], settings)) as experience:
        network = ppo._initial_network(0, experience.inputs().shape[1:], 5, settings)
        network["actor"][-1][0][:] *= 2000
        networks, noise = trees.stack([network]), ppo._gumbel([0], 0, (settings.rollout, 5))
        first = ppo._play(networks, blank_memory(networks, 1), experience, noise, 1.0)
        second = ppo._play(networks, first.memories[:, -1], experience, noise, 1.0)
    return network, ppo._Rollout(*(None if each is None else each[0] for each in second)), noise[:, 0]


@pytest.mark.parametrize(
    "settings", [ppo.Settings(**SMALL), ppo.LstmSettings(**SMALL, memory=4, sequence=20)]
)
def test_the_update_sees_the_policy_that_acted(settings):
    """Through the table of all inputs, the distinct inputs, and the LSTM's sequences."""
    import jax

    network, batch, noise = played(settings)
    assert (batch.rows is None) == ("lstm" in network)
    assert batch.starts.sum() >= 3
    inputs = batch.inputs if batch.rows is None else batch.inputs[batch.rows]
    memory, expected = batch.memories[:1], []
    for t, choice in enumerate(batch.choices):
        logits, memory = preferences(network, inputs[t : t + 1], memory * ~batch.starts[t])
        assert (logits[0] + noise[t]).argmax() == choice
        expected.append(logits[0, choice] - np.log(np.exp(logits).sum()))
    log_p, _, _ = jax.jit(ppo._evaluate, static_argnums=2)(network, batch, settings)
    np.testing.assert_allclose(log_p, expected, atol=1e-5)


def test_gumbel_noise_samples_the_softmax():
    probabilities = np.array([0.7, 0.2, 0.1])
    choices = (np.log(probabilities) + ppo._gumbel([0], 0, (20_000, 3))).argmax(axis=-1)
    assert np.bincount(choices.ravel()) / 20_000 == pytest.approx(probabilities, abs=0.01)


def test_advantages_stop_at_the_end_of_an_episode():
    rewards, values, ends = np.array([1.0, 2, 3]), np.array([0.5, 1, 4, 2]), np.array([False, True, False])
    errors = [1 + 0.9 * 1 - 0.5, 2 - 1, 3 + 0.9 * 2 - 4]
    expected = [errors[0] + 0.9 * 0.5 * errors[1], errors[1], errors[2]]
    assert ppo._advantages(rewards, values, ends, 0.9, 0.5).tolist() == pytest.approx(expected)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("train", "split", "settings", "steps", "least"),
    [
        (ppo.train, Split("funsearch/StairClimber-v0", 45, starts="paper"), ppo.Settings(), 400_000, 0.9),
        (
            dqn.train,
            Split("CartPole-v1", 10),
            dqn.Settings(learning_rate=1e-3, target_every=100),
            15_000,
            150,
        ),
    ],
)
def test_it_learns(train, split, settings, steps, least):
    stored = [each.policies() for each in train(Job(split, [0, 1], steps), settings)][-1]
    returns = [
        episode.total_reward for each in stored for episode in rollout(split, policy.load(each).policy)
    ]
    assert np.mean(returns) > least
