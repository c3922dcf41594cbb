"""What an off-policy learner remembers: n-step transitions for each seed, with scaled rewards."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from funsearch.learners.contract import require_memory
from funsearch.neural.layers import Array


class Batch(NamedTuple):
    """A transition's target is `returns + discounts * value(outcomes)`."""

    inputs: Array
    choices: Array
    returns: Array
    discounts: Array
    outcomes: Array


class RewardScaler:
    """Gymnasium's `NormalizeReward`, with separate statistics for each seed and many steps at a time."""

    def __init__(self, seeds: int, gamma: float) -> None:
        self._gamma = gamma
        self._discounted = np.zeros(seeds)
        self._count = 1e-4  # a faint prior of mean 0 and variance 1
        self._sum, self._squares = np.zeros(seeds), np.full(seeds, self._count)

    def __call__(self, rewards: Array, terminated: Array) -> Array:
        returns = np.empty(rewards.shape)
        for t, decay in enumerate(self._gamma * ~terminated):
            self._discounted = returns[t] = self._discounted * decay + rewards[t]
        counts = self._count + np.arange(1, len(rewards) + 1)[:, None]
        sums, squares = self._sum + returns.cumsum(axis=0), self._squares + (returns**2).cumsum(axis=0)
        self._count, self._sum, self._squares = counts[-1, 0], sums[-1], squares[-1]
        return rewards / np.sqrt(np.maximum(squares / counts - (sums / counts) ** 2, 0) + 1e-8)


class ReplayBuffer:
    """A ring of transitions. A step enters once the n - 1 steps after it are known."""

    def __init__(self, seeds: int, capacity: int, width: int, n_step: int, gamma: float) -> None:
        shape = seeds, capacity, 2 * width + 3  # one row a transition, so that a sample is one cache miss
        require_memory(4 * math.prod(shape), "the replay buffers", "buffer")
        self._rows = np.zeros(shape, np.float32)
        self._width, self._n_step, self._gamma = width, n_step, gamma
        self._added = 0
        self._waiting: Sequence[Array] = ()

    def __len__(self) -> int:
        return min(self._added, self._rows.shape[1])

    def add(self, *steps: Array) -> None:
        """Inputs, choices, rewards, outcomes, terminated and ended, each with axes (steps, seeds) first."""
        if self._waiting:
            steps = tuple(np.concatenate(pair) for pair in zip(self._waiting, steps, strict=True))
        inputs, choices, rewards, outcomes, terminated, ended = steps
        ready = max(0, len(inputs) - self._n_step + 1)
        self._waiting = [column[ready:] for column in steps]
        returns = rewards[:ready].astype(float)
        length = np.ones(returns.shape, int)
        going = ~ended[:ready]
        for k in range(1, self._n_step):
            returns += going * self._gamma**k * rewards[k : k + ready]
            length += going
            going &= ~ended[k : k + ready]
        last = np.arange(ready)[:, None] + length - 1, np.arange(len(self._rows))
        discounts = self._gamma**length * ~terminated[last]
        scalars = np.stack([choices[:ready], returns, discounts], axis=-1)
        rows = np.concatenate([inputs[:ready], outcomes[last], scalars], axis=-1)
        self._rows[:, (self._added + np.arange(ready)) % self._rows.shape[1]] = rows.swapaxes(0, 1)
        self._added += ready

    def sample(self, streams: Sequence[np.random.Generator], batches: int, size: int) -> Batch:
        """Uniform samples with axes (seeds, batches, size), each seed's drawn from its own stream."""
        picks = [rng.integers(len(self), size=(batches, size)) for rng in streams]
        rows = np.stack([own.take(pick, axis=0) for own, pick in zip(self._rows, picks, strict=True)])
        return self._batch(rows)

    def sample_all(self, rng: np.random.Generator, batches: int, size: int) -> Batch:
        """Uniform samples with axes (batches, size), where the "seeds" are one learner's environments."""
        envs, capacity, width = self._rows.shape
        env, place = np.divmod(rng.integers(envs * len(self), size=(batches, size)), len(self))
        return self._batch(self._rows.reshape(-1, width).take(env * capacity + place, axis=0))

    def _batch(self, rows: Array) -> Batch:
        inputs, outcomes = rows[..., : self._width], rows[..., self._width : -3]
        return Batch(inputs, rows[..., -3].astype(np.int32), rows[..., -2], rows[..., -1], outcomes)
