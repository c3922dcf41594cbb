import gymnasium
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from funsearch.core import FunsearchError
from funsearch.neural.replay import ReplayBuffer, RewardScaler


@settings(max_examples=40)
@given(st.integers(0, 999), st.integers(1, 8), st.integers(1, 12), st.sampled_from([5, 100]))
def test_the_buffer_holds_the_latest_n_step_transitions(seed, n, chunk, capacity):
    rng, steps, gamma = np.random.default_rng(seed), 30, 0.9
    time = np.tile(np.arange(steps, dtype=float)[:, None, None], (1, 2, 1))
    rewards, choices = rng.normal(size=(steps, 2)), rng.integers(5, size=(steps, 2))
    ended = rng.random((steps, 2)) < 0.2
    terminated = ended & (rng.random((steps, 2)) < 0.5)
    buffer = ReplayBuffer(2, capacity, 1, n, gamma)
    for t in range(0, steps, chunk):
        buffer.add(*(each[t : t + chunk] for each in (time, choices, rewards, time + 0.5, terminated, ended)))

    batch = buffer.sample([rng, rng], 1, 400)
    for s in range(2):
        starts, rows = np.unique(batch.inputs[s, 0, :, 0].astype(int), return_index=True)
        assert starts.tolist() == list(range(steps - n + 1))[-capacity:]
        for t, row in zip(starts, rows, strict=True):
            last = next((k for k in range(t, t + n) if ended[k, s]), t + n - 1)
            expected = sum(gamma ** (k - t) * rewards[k, s] for k in range(t, last + 1))
            discount = 0 if terminated[last, s] else gamma ** (last + 1 - t)
            got = [each[s, 0, row].item() for each in batch]
            assert got == pytest.approx([t, choices[t, s], expected, discount, last + 0.5], abs=1e-5)


def test_rewards_are_scaled_as_gymnasium_scales_them():
    raw = gymnasium.wrappers.TransformReward(gymnasium.make("CartPole-v1"), lambda reward: -30 * reward)
    env = gymnasium.wrappers.NormalizeReward(raw, gamma=0.99)
    env.reset(seed=0)
    expected, terminated = [], []
    for step in range(100):
        _, reward, done, _, _ = env.step(step % 3 % 2)
        expected.append(reward)
        terminated.append([done])
        if done:
            env.reset()
    scaler = RewardScaler(1, 0.99)
    scaled = [scaler(np.full((20, 1), -30.0), part) for part in np.reshape(terminated, (5, 20, 1))]
    assert np.sum(terminated) > 1
    assert np.ravel(scaled) == pytest.approx(expected, rel=1e-5)


def test_a_buffer_that_cannot_fit_is_refused():
    with pytest.raises(FunsearchError, match="fewer seeds"):
        ReplayBuffer(1000, 10**8, 100, 1, 0.99)
