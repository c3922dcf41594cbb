"""Deep Q-learning (Mnih et al., 2015) with n-step returns.

Each seed has one environment, one network and one replay buffer, and makes one update for each step.
NumPy acts for a few steps, then one `vmap` makes as many updates for all the seeds.
"""

import math
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from funsearch.core import UsageError
from funsearch.learners.contract import Job, Learner, Progress, pack, setting, unpack
from funsearch.neural import trees
from funsearch.neural.experience import Experience, TaskSettings
from funsearch.neural.layers import Array, dense, relu
from funsearch.neural.network import Layer, orthogonal_layers, pack_policies
from funsearch.neural.replay import Batch, ReplayBuffer, RewardScaler

_REPORTS = 100
_MAX_JOURNAL = 400_000_000  # steps of all seeds: SQLite stores at most a gigabyte in one value


@dataclass(frozen=True)
class Settings(TaskSettings):
    """The defaults are those of the code behind the paper's Table 3."""

    hidden: int = setting(64, 1, 1024)  # units in each layer
    layers: int = setting(2, 0, 8)  # hidden layers
    n_step: int = setting(7, 1, 100)  # rewards in a target
    gamma: float = setting(0.99, 0, 1)
    learning_rate: float = setting(1e-4, 0, 1)
    batch: int = setting(64, 1, 4096)
    buffer: int = setting(2_000_000, 1, 100_000_000)  # transitions for each seed
    target_every: int = setting(1000, 1, 10_000_000)  # steps between copies to the target network
    epsilon: float = setting(0.001, 0, 1)  # the share of random actions, once it has fallen from 1
    epsilon_fall: float = setting(0.25, 0, 1)  # the share of the steps that this fall takes
    scale_rewards: bool = True  # divide by the running standard deviation of the discounted return
    keep_best: bool = True  # keep the network that played the best training episode, not the last one
    interleave: int = setting(20, 1, 1000)  # the most steps that are played before their updates are made


def _values(layers: list[Layer], x: Array) -> Array:
    return dense(layers, x, jax.nn.relu)


def _update_one(settings: Settings, state: Any, target: list[Layer], batches: Batch) -> Any:
    """One gradient step for each batch. The target network is fixed meanwhile, so it runs on all at once."""
    later = _values(target, batches.outcomes).max(axis=-1)
    targets = batches.returns + batches.discounts * later
    chosen = jax.nn.one_hot(batches.choices, target[-1][1].shape[-1])

    def loss(layers: list[Layer], inputs: Array, chosen: Array, targets: Array) -> Array:
        return jnp.mean(((_values(layers, inputs) * chosen).sum(axis=-1) - targets) ** 2)

    def step(state: Any, batch: tuple[Array, Array, Array]) -> tuple[Any, None]:
        layers, adam = state
        change, adam = optax.adam(settings.learning_rate).update(jax.grad(loss)(layers, *batch), adam)
        return (optax.apply_updates(layers, change), adam), None

    return jax.lax.scan(step, state, (batches.inputs, chosen, targets))[0]


@partial(jax.jit, static_argnums=0)
def _update(settings: Settings, state: Any, target: list[Layer], batches: Batch) -> Any:
    return jax.vmap(partial(_update_one, settings))(state, target, batches)


class _Agents:
    """Every seed's learner, between two rounds of acting and updating."""

    def __init__(self, job: Job, settings: Settings, experience: Experience) -> None:
        self.settings, self.experience, self.seeds = settings, experience, job.seeds
        self.round = math.gcd(settings.interleave, settings.target_every)  # so no copy falls inside a round
        self.actions, width = len(experience.interface.actions), experience.inputs().shape[1]
        sizes = [width, *[settings.hidden] * settings.layers, self.actions]
        layers = trees.stack([orthogonal_layers(np.random.default_rng(s), sizes, 0.01) for s in job.seeds])
        self.state = layers, jax.jit(jax.vmap(optax.adam(settings.learning_rate).init))(layers)
        self.target, self.best = layers, jax.tree.map(np.copy, layers)
        self.best_returns = np.full(len(job.seeds), -np.inf)
        capacity = min(settings.buffer, job.steps + self.round)
        self.buffer = ReplayBuffer(len(job.seeds), capacity, width, settings.n_step, settings.gamma)
        self.scaler = RewardScaler(len(job.seeds), settings.gamma) if settings.scale_rewards else None
        self.steps, self.falling = 0, settings.epsilon_fall * job.steps

    def advance(self) -> None:
        settings = self.settings
        streams = [np.random.default_rng([seed, 1, self.steps]) for seed in self.seeds]
        chance, choice = np.stack([rng.random((2, self.round)) for rng in streams], axis=-1)
        epsilon = np.interp(self.steps + np.arange(self.round), [-1, self.falling], [1, settings.epsilon])
        explore = chance < epsilon[:, None]
        self._play(np.where(explore, (choice * self.actions).astype(int), -1))
        if len(self.buffer) >= min(settings.batch, settings.buffer):
            batches = self.buffer.sample(streams, self.round, settings.batch)
            self.state = _update(settings, self.state, self.target, batches)
        if self.steps % settings.target_every == 0:
            self.target = self.state[0]

    def _play(self, forced: Array, replaying: bool = False) -> None:
        """Play `forced` (steps, seeds), and the network's own choice wherever it holds -1."""
        experience, layers, played = self.experience, trees.on_host(self.state[0]), []
        for choices in forced:
            inputs = experience.inputs()
            if not replaying:
                greedy = dense(layers, inputs[:, None], relu)[:, 0].argmax(axis=1)
                choices = np.where(choices < 0, greedy, choices)
            step = experience.step(choices)
            played.append((inputs, choices, *step))
            if not replaying and np.count_nonzero(step.ended):
                self._keep(layers, step.ended & (experience.last_returns >= self.best_returns))
        inputs, choices, rewards, terminated, ended, outcomes = map(np.array, zip(*played, strict=True))
        outcomes = experience.interface.many_inputs(outcomes, choices + 1)
        if self.scaler:
            rewards = self.scaler(rewards, terminated)
        self.buffer.add(inputs, choices, rewards, outcomes, terminated, ended)
        self.steps += len(forced)

    def _keep(self, layers: list[Layer], improved: Array) -> None:
        """A tie goes to the later network: where returns have a ceiling, the first to reach it was lucky."""
        self.best_returns[improved] = self.experience.last_returns[improved]
        for kept, current in zip(jax.tree.leaves(self.best), jax.tree.leaves(layers), strict=True):
            kept[improved] = current[improved]

    def checkpoint(self) -> bytes:
        """The buffer is left out: replaying the journal rebuilds it from a hundredth of the bytes."""
        learnt = trees.flatten((self.state, self.target, self.best, self.best_returns))
        return pack({}, {"journal": self.experience.journal(), **learnt})

    def resume(self, checkpoint: bytes) -> None:
        _, arrays = unpack(checkpoint)
        learnt = self.state, self.target, self.best, self.best_returns
        self.state, self.target, self.best, self.best_returns = trees.restore(learnt, arrays)
        for forced in arrays["journal"].reshape(-1, self.round, len(self.seeds)):
            self._play(forced.astype(int), replaying=True)
        self.experience.mean_returns()

    def policies(self) -> list[bytes]:
        use_best = (np.isfinite(self.best_returns) & self.settings.keep_best)[:, None, None]
        layers = jax.tree.map(partial(np.where, use_best), self.best, trees.on_host(self.state[0]))
        return pack_policies({"q": layers}, self.experience.interface)


def train(job: Job, settings: Settings) -> Iterator[Progress]:
    """Train for `job.steps`, rounded up to whole rounds of acting and updating."""
    if job.steps * len(job.seeds) > _MAX_JOURNAL:
        raise UsageError(f"seeds times steps may be at most {_MAX_JOURNAL:,}: train fewer seeds at a time")
    with closing(Experience(job.split, job.seeds, settings)) as experience:
        agents = _Agents(job, settings, experience)
        if job.checkpoint:
            agents.resume(job.checkpoint)
        report_every = agents.round * max(1, job.steps // agents.round // _REPORTS)
        while agents.steps < job.steps:
            agents.advance()
            if agents.steps % report_every == 0 or agents.steps >= job.steps:
                trees.require_finite(agents.state[0])
                yield Progress(agents.steps, experience.mean_returns(), agents.checkpoint, agents.policies)


N_STEP = Learner(Settings(), train)
PLAIN = Learner(Settings(layers=1, n_step=1, epsilon=0.01, epsilon_fall=0.0), train)
"""DQN as the paper's text describes it."""
