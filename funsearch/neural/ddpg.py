"""Deep deterministic policy gradient (Lillicrap et al., 2016), for continuous actions.

Each seed has one environment, an actor, a critic and a replay buffer, and makes one update for each step.
NumPy acts for a few steps, then one `vmap` makes as many updates for all the seeds.
"""

import math
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from gymnasium.spaces import Box

from funsearch.core import FunsearchError, Split, UsageError
from funsearch.envs import TORCS
from funsearch.envs.batch import env_name, make_batch, make_training_batch
from funsearch.learners.contract import Job, Learner, Progress, pack, setting, unpack
from funsearch.neural import trees
from funsearch.neural.interface import Interface, continuous_interface
from funsearch.neural.layers import Array, control, dense, relu
from funsearch.neural.network import Layer, orthogonal_layers, pack_policies
from funsearch.neural.replay import Batch, ReplayBuffer

_REPORTS = 100
_ROUND = 20  # steps that are played before their updates are made
_MIN_LEG = 100_000  # steps between two restarts of the environments; see `_Agents.checkpoint`
_NOISE_MEMORY = 0.85  # an Ornstein-Uhlenbeck process with Lillicrap's theta of 0.15
_CHECK_EPISODES = 5


@dataclass(frozen=True)
class Settings:
    """The first seven are the paper's Table 4. It does not give the others."""

    actor_learning_rate: float = setting(3e-4, 0, 1)
    critic_learning_rate: float = setting(1e-3, 0, 1)
    batch: int = setting(64, 1, 4096)
    buffer: int = setting(100_000, _ROUND, 100_000_000)  # transitions for each seed
    tau: float = setting(0.005, 0, 1)  # how far the target networks move at each update
    l1: float = setting(1e-5, 0, 1)  # penalty on the weights of both networks
    max_steps: int = setting(20_000, 1, 10**9)  # of a training episode; TORCS only
    beta: float = setting(1.0, 0, 1000)  # the weight of speed in the reward; TORCS only
    hidden: int = setting(64, 1, 1024)  # units in each layer
    layers: int = setting(2, 0, 8)  # hidden layers
    gamma: float = setting(0.99, 0, 1)
    reward_scale: float = setting(1.0, 1e-9, 1e9)
    noise: float = setting(0.3, 0, 10)  # standard deviation of exploration, where actions span -1 to 1
    noise_steps: int = setting(100_000, 1, 10**9)  # how long it takes to fall to a tenth of that, and stay
    warmup: int = setting(1000, 0, 10**9)  # steps before the first update
    check_every: int = setting(30_000, 1, 10**9)  # steps between trials without noise; the best one is kept
    check_steps: int = setting(3000, 1, 10**9)  # the length of a trial


class _Learnt(NamedTuple):
    actor: list[Layer]
    critic: list[Layer]
    targets: tuple[list[Layer], list[Layer]]
    adams: tuple[Any, Any]


def _act(actor: list[Layer], x: Array) -> Array:
    return jnp.tanh(dense(actor, x, jax.nn.relu))


def _value(critic: list[Layer], x: Array, actions: Array) -> Array:
    return dense(critic, jnp.concatenate([x, actions], axis=-1), jax.nn.relu)[:, 0]


def _descend(layers: list[Layer], adam: Any, gradient: list[Layer], rate: float, l1: float) -> Any:
    penalised = [(dw + l1 * jnp.sign(w), db) for (dw, db), (w, _) in zip(gradient, layers, strict=True)]
    change, adam = optax.adam(rate).update(penalised, adam)
    return optax.apply_updates(layers, change), adam


def _update_once(settings: Settings, old: _Learnt, batch: Batch) -> tuple[_Learnt, None]:
    x, later, (target_actor, target_critic) = batch.inputs, batch.outcomes, old.targets
    targets = batch.returns + batch.discounts * _value(target_critic, later, _act(target_actor, later))
    slope = jax.grad(lambda critic: jnp.mean((_value(critic, x, batch.choices) - targets) ** 2))(old.critic)
    critic, critic_adam = _descend(
        old.critic, old.adams[1], slope, settings.critic_learning_rate, settings.l1
    )
    slope = jax.grad(lambda actor: -jnp.mean(_value(critic, x, _act(actor, x))))(old.actor)
    actor, actor_adam = _descend(old.actor, old.adams[0], slope, settings.actor_learning_rate, settings.l1)
    moved = optax.incremental_update((actor, critic), old.targets, settings.tau)
    return _Learnt(actor, critic, moved, (actor_adam, critic_adam)), None


@partial(jax.jit, static_argnums=0)
def _update(settings: Settings, learnt: _Learnt, batches: Batch) -> Any:
    return jax.vmap(lambda *one: jax.lax.scan(partial(_update_once, settings), *one)[0])(learnt, batches)


def _initial(seed: int, width: int, controls: int, settings: Settings) -> _Learnt:
    rng, hidden = np.random.default_rng(seed), [settings.hidden] * settings.layers
    actor = orthogonal_layers(rng, [width, *hidden, controls], 0.01)
    critic = orthogonal_layers(rng, [width + controls, *hidden, 1], 0.01)
    return _Learnt(actor, critic, (actor, critic), (optax.adam(0).init(actor), optax.adam(0).init(critic)))


def training_split(split: Split, settings: Settings) -> Split:
    """The split with the reward and the endings that DDPG learns from."""
    parts = split.options.get("parts")  # of a hardened split, which passes its options on to each
    if env_name(parts[0].split if parts else split) == TORCS:
        # As in the paper, time ends an episode and laps do not: over a fixed distance, speed earns nothing.
        return split.but(beta=settings.beta, max_steps=settings.max_steps, laps=1000, min_speed=5)
    if (settings.beta, settings.max_steps) != (Settings.beta, Settings.max_steps):
        raise UsageError(f"the settings beta and max_steps apply only to {TORCS}")
    return split


def _interface_to(envs: Any) -> Interface:
    seen, space = envs.single_observation_space, envs.single_action_space
    if not (isinstance(space, Box) and space.is_bounded() and np.issubdtype(space.dtype, np.floating)):
        raise UsageError(f"ddpg cannot act in {space}: it needs a bounded Box of floats")
    if not isinstance(seen, Box) or math.prod(seen.shape) > 10_000:
        raise UsageError(f"ddpg cannot observe {seen}: it needs a Box of at most 10,000 numbers")
    return continuous_interface(space.low, space.high)


class _Agents:
    """Every seed's learner, between two rounds of acting and updating."""

    def __init__(self, job: Job, settings: Settings, split: Split, envs: Any) -> None:
        self.settings, self.seeds, self.split, self.envs = settings, job.seeds, split, envs
        self.interface = _interface_to(envs)
        count, self.width = len(job.seeds), math.prod(envs.single_observation_space.shape)
        controls = math.prod(envs.single_action_space.shape)
        self.learnt = trees.stack([_initial(seed, self.width, controls, settings) for seed in job.seeds])
        self.best, self.best_returns = jax.tree.map(np.copy, self.learnt.actor), np.full(count, -np.inf)
        self.moments = np.zeros((2, count, 1, self.width))  # sums of the observations and of their squares
        self.noise = np.zeros((count, controls))
        capacity = min(settings.buffer, job.steps + _ROUND) // _ROUND * _ROUND
        self.buffer = ReplayBuffer(count, capacity, self.width + controls, 1, settings.gamma)
        self.leg = capacity * math.ceil(_MIN_LEG / capacity)
        self.journal: list[Array] = []  # the actions of each round, in this leg and the one before
        self.observations: Array = None  # each leg begins with a reset
        self.returns = np.zeros(count)
        self.finished: list[list[float]] = [[] for _ in job.seeds]
        self.steps = 0

    def advance(self) -> None:
        settings = self.settings
        streams = [np.random.default_rng([seed, 1, self.steps]) for seed in self.seeds]
        kicks = np.stack([rng.standard_normal((_ROUND, self.noise.shape[1])) for rng in streams], axis=1)
        size = settings.noise * max(0.1, 1 - 0.9 * self.steps / settings.noise_steps)
        for kick in kicks:
            kick[:] = self.noise = _NOISE_MEMORY * self.noise + size * math.sqrt(1 - _NOISE_MEMORY**2) * kick
        seen = self._play(kicks.astype(np.float32), self._actor()).swapaxes(0, 1).astype(float)
        self.moments += np.stack([seen, seen**2]).sum(axis=2, keepdims=True)
        if self.steps >= settings.warmup:
            self.learnt = _update(settings, self.learnt, self._sample(streams))

    def _play(self, actions: Array, actor: list[Layer] | None) -> Array:
        """Play `actions` (steps, seeds, controls), after adding the actor's own. Returns what was seen."""
        if self.steps % self.leg == 0:
            self._begin_leg()
        played = []
        for action in actions:
            seen = self.observations.reshape(len(action), -1)
            if actor is not None:
                action += np.tanh(dense(actor, seen[:, None], relu))[:, 0]
                action.clip(-1, 1, out=action)
            self.observations, rewards, terminated, truncated, info = self.envs.step(self._control(action))
            played.append((seen, rewards, info["final_obs"].reshape(seen.shape), terminated, truncated))
            self.returns += rewards
            for i in (terminated | truncated).nonzero()[0].tolist():
                self.finished[i].append(float(self.returns[i]))
                self.returns[i] = 0
        seen, rewards, outcomes, terminated, truncated = map(np.array, zip(*played, strict=True))
        # The buffer has room for one discrete choice only, so the action travels with the observations.
        inputs, outcomes = (np.concatenate([each, actions], axis=-1) for each in (seen, outcomes))
        rewards, unused = rewards * self.settings.reward_scale, np.zeros(rewards.shape)
        self.buffer.add(inputs, unused, rewards, outcomes, terminated, terminated | truncated)
        self.journal.append(actions)
        self.steps += _ROUND
        return seen

    def _begin_leg(self) -> None:
        streams = [np.random.SeedSequence([seed, 0, self.steps]).generate_state(1) for seed in self.seeds]
        self.observations, _ = self.envs.reset(seed=[int(stream[0]) for stream in streams])
        self.returns[:] = 0
        del self.journal[: -self.leg // _ROUND]

    def _control(self, actions: Array) -> Array:
        low, high = self.interface.action_table
        return (low + (high - low) * (actions.reshape(-1, *low.shape) + 1) / 2).clip(low, high)

    def _standard(self) -> tuple[Array, Array]:
        """The mean of each seed's observations so far, and one over their standard deviation."""
        mean, square = self.moments / max(self.steps, 1)
        scale = 1 / np.sqrt(np.maximum(square - mean**2, 1e-4))
        return mean.astype(np.float32), scale.astype(np.float32)

    def _sample(self, streams: list[np.random.Generator]) -> Batch:
        batches = self.buffer.sample(streams, _ROUND, self.settings.batch)
        mean, scale = (each[:, None] for each in self._standard())
        inputs, outcomes = ((x[..., : self.width] - mean) * scale for x in (batches.inputs, batches.outcomes))
        return batches._replace(inputs=inputs, choices=batches.inputs[..., self.width :], outcomes=outcomes)

    def _actor(self) -> list[Layer]:
        """The actor with the standardisation folded into its first layer, so that it takes raw sensors."""
        (weights, bias), *others = trees.on_host(self.learnt.actor)
        mean, scale = self._standard()
        if not self.steps:
            scale[:] = 0  # nothing is known yet of the observations' size
        return [(scale.swapaxes(1, 2) * weights, bias - (mean * scale) @ weights), *others]

    def check(self) -> None:
        """Let each actor play the first training instances without noise, and keep the best so far."""
        actor, episodes = self._actor(), self.split.seeds[:_CHECK_EPISODES]
        with closing(make_batch(self.split, len(self.seeds) * len(episodes))) as envs:
            observations, _ = envs.reset(seed=[*episodes] * len(self.seeds))
            totals = np.zeros(envs.num_envs)
            for _ in range(self.settings.check_steps):
                seen = observations.reshape(len(self.seeds), len(episodes), -1)
                actions = control(actor, seen, *self.interface.action_table)
                observations, rewards, terminated, truncated, _ = envs.step(actions)
                totals += rewards
                if (terminated | truncated).all():
                    break
        returns = totals.reshape(len(self.seeds), -1).mean(axis=1)
        improved = returns > self.best_returns
        self.best_returns[improved] = returns[improved]
        for kept, current in zip(jax.tree.leaves(self.best), jax.tree.leaves(actor), strict=True):
            kept[improved] = current[improved]

    def mean_returns(self) -> list[float | None]:
        if not np.isfinite([*self.returns, *map(sum, self.finished)]).all():
            raise FunsearchError("the environment gave a reward that is not a finite number")
        finished, self.finished = self.finished, [[] for _ in self.seeds]
        return [sum(returns) / len(returns) if returns else None for returns in finished]

    def _state(self) -> Any:
        return self.learnt, self.best, self.best_returns, self.moments, self.noise

    def checkpoint(self) -> bytes:
        """The buffer is left out. Its steps all lie in the last two legs, and the journal replays those."""
        return pack(
            {"steps": self.steps}, {"journal": np.array(self.journal), **trees.flatten(self._state())}
        )

    def resume(self, checkpoint: bytes) -> None:
        header, arrays = unpack(checkpoint)
        self.learnt, self.best, self.best_returns, self.moments, self.noise = trees.restore(
            self._state(), arrays
        )
        self.steps = header["steps"] - _ROUND * len(arrays["journal"])
        for actions in arrays["journal"]:
            self._play(actions, None)
        self.mean_returns()

    def policies(self) -> list[bytes]:
        checked = np.isfinite(self.best_returns)[:, None, None]
        actor = jax.tree.map(partial(np.where, checked), self.best, self._actor())
        return pack_policies({"control": actor}, self.interface)


def train(job: Job, settings: Settings) -> Iterator[Progress]:
    """Train for `job.steps`, rounded up to whole rounds of acting and updating."""
    split = training_split(job.split, settings)
    with closing(make_training_batch(split, job.seeds)) as envs:
        agents = _Agents(job, settings, split, envs)
        if job.checkpoint:
            agents.resume(job.checkpoint)
        report_every = _ROUND * max(1, job.steps // _ROUND // _REPORTS)
        while agents.steps < job.steps:
            agents.advance()
            trees.require_finite(agents.learnt.actor)
            last = agents.steps >= job.steps
            if agents.steps % settings.check_every < _ROUND or last:
                agents.check()
            if agents.steps % report_every == 0 or last:
                yield Progress(agents.steps, agents.mean_returns(), agents.checkpoint, agents.policies)


DDPG = Learner(Settings(), train)
