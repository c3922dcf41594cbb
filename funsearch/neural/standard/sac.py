"""Soft actor-critic (Haarnoja et al., 2018) with a learnt temperature and n-step returns.

NumPy acts for a round of steps, and then one JAX call makes that round's updates.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from funsearch.core import UsageError
from funsearch.learners.contract import Job, Learner, Progress, setting
from funsearch.neural.layers import Array, dense, relu
from funsearch.neural.network import Network, orthogonal_layers
from funsearch.neural.replay import Batch, ReplayBuffer
from funsearch.neural.standard import defaults
from funsearch.neural.standard.acting import standardise
from funsearch.neural.standard.flat import Layout, Weights, adam, flatten
from funsearch.neural.standard.seeds import train_seeds
from funsearch.neural.standard.spaces import least_spreads, width_of
from funsearch.neural.standard.streams import Streams, StreamSettings, add_moments, standard_layer

_ROUND = 16  # steps of each environment that are played before their updates are made
_LOG_STD = -5.0, 2.0
_FIRST_TEMPERATURE = 0.1
_MAX_JOURNAL = (
    200_000_000  # numbers in the actions of all seeds: SQLite stores at most a gigabyte in one value
)


@dataclass(frozen=True)
class Settings(StreamSettings):
    envs: int = setting(4, 1, 4096)
    hidden: int = setting(64, 1, 1024)  # units in each layer of the actor and of both critics
    layers: int = setting(2, 0, 8)  # hidden layers
    learning_rate: float = setting(1e-3, 0, 1)
    anneal: bool = True  # let the learning rate fall linearly to 0
    batch: int = setting(128, 1, 4096)
    updates: float = setting(0.5, 0.01, 100)  # gradient steps for each step of an environment
    buffer: int = setting(1_000_000, 1000, 100_000_000)  # transitions for each seed
    n_step: int = setting(3, 1, _ROUND)  # rewards in a target
    gamma: float = setting(0.99, 0, 1)
    tau: float = setting(0.01, 0, 1)  # how far the target critics move at each update
    warmup: int = setting(1000, 0, 10**9)  # steps of random actions before the first update


class _Learnt(NamedTuple):
    actor: Weights  # with the logarithm of the temperature
    critics: Weights
    targets: Array


class _State(NamedTuple):
    learnt: _Learnt
    seen: Array  # moments of the inputs
    paid: Array  # moments of the rewards, whose root mean square scales them


def _sample(layers: Any, x: Array, noise: Array, xp: Any = np) -> tuple[Array, Array]:
    """A Gaussian sample before it is squashed, and the logarithm of its standard deviation."""
    head = dense(layers, x, partial(relu, xp=xp))
    controls, (low, high) = noise.shape[-1], _LOG_STD
    log_std = low + (high - low) * (xp.tanh(head[..., controls:]) + 1) / 2
    return head[..., :controls] + xp.exp(log_std) * noise, log_std


def _act(layers: Any, x: Array, noise: Array) -> tuple[Array, Array]:
    """Actions between -1 and 1, and the logarithm of their density."""
    raw, log_std = _sample(layers, x, noise, jnp)
    actions = jnp.tanh(raw)
    log_p = -0.5 * noise**2 - log_std - jnp.log(math.sqrt(2 * math.pi) * (1 - actions**2 + 1e-6))
    return actions, log_p.sum(axis=-1)


def _values(critics: Any, x: Array, actions: Array) -> list[Array]:
    both = jnp.concatenate([x, actions], axis=-1)
    return [dense(layers, both, jax.nn.relu)[:, 0] for layers in critics]


@partial(jax.jit, static_argnums=(0, 1))
def _update(
    settings: Settings,
    layouts: tuple[Layout, Layout],
    learnt: _Learnt,
    rate: Array,
    batches: Batch,
    noise: Array,
) -> Any:
    actor_of, critics_of = (layout.tree for layout in layouts)

    def critic_loss(critics: Any, batch: Batch, targets: Array) -> Array:
        return sum(((each - targets) ** 2).mean() for each in _values(critics, batch.inputs, batch.choices))

    def actor_loss(actor: Any, critics: Any, x: Array, noise: Array) -> Array:
        (actions, log_p), log_temperature = _act(actor[0], x, noise), actor[1]
        gain = jnp.minimum(*_values(critics, x, actions))
        spare_entropy = jax.lax.stop_gradient(noise.shape[-1] - log_p.mean())  # the aim is -1 for each axis
        temperature = jax.lax.stop_gradient(jnp.exp(log_temperature))
        return (temperature * log_p - gain).mean() + log_temperature * spare_entropy

    def step(old: _Learnt, now: tuple[Batch, Array]) -> tuple[_Learnt, None]:
        (batch, noise), actor = now, actor_of(old.actor.vector)
        actions, log_p = _act(actor[0], batch.outcomes, noise[0])
        later = jnp.minimum(*_values(critics_of(old.targets), batch.outcomes, actions))
        targets = batch.returns + batch.discounts * (later - jnp.exp(actor[1]) * log_p)
        critics = critics_of(old.critics.vector)
        new_critics = adam(old.critics, jax.grad(critic_loss)(critics, batch, targets), rate)
        new_actor = adam(old.actor, jax.grad(actor_loss)(actor, critics, batch.inputs, noise[1]), rate)
        return _Learnt(
            new_actor, new_critics, old.targets + settings.tau * (new_critics.vector - old.targets)
        ), None

    return jax.lax.scan(step, learnt, (batches, noise))[0]


class _Agent:
    def __init__(self, job: Job, settings: Settings, seed: int, streams: Streams) -> None:
        self._settings, self._streams, design = settings, streams, streams.design
        self._width, self._controls = width_of(design), len(design["actions"]["low"])
        if job.steps * len(job.seeds) * self._controls > _MAX_JOURNAL:
            most = _MAX_JOURNAL // self._controls
            raise UsageError(f"seeds times steps may be at most {most:,}: train fewer seeds at a time")
        self._least_spreads = least_spreads(design)
        rng, hidden = np.random.default_rng(seed), [settings.hidden] * settings.layers
        layers = orthogonal_layers(rng, [self._width, *hidden, 2 * self._controls], 0.01)
        actor_layout, actor = flatten((layers, np.log(np.float32(_FIRST_TEMPERATURE))))
        sizes = [self._width + self._controls, *hidden, 1]
        critic_layout, critics = flatten([orthogonal_layers(rng, sizes, 1.0) for _ in range(2)])
        self._layouts = actor_layout, critic_layout
        self.state = _State(
            _Learnt(actor, critics, critics.vector), np.zeros((3, self._width)), np.zeros((3, 1))
        )
        capacity = min(settings.buffer, job.steps) // settings.envs + _ROUND
        width = self._width + self._controls
        self._buffer = ReplayBuffer(settings.envs, capacity, width, settings.n_step, settings.gamma)
        streams.restart(0)

    def advance(self, done: int, total: int, rng: np.random.Generator) -> None:
        settings, state = self._settings, self.state
        shape = _ROUND, settings.envs, self._controls
        if done * _ROUND * settings.envs < settings.warmup:
            # Holding a random action for a while goes further than jitter does.
            held = rng.uniform(-1, 1, shape[1:]) + rng.uniform(-1, 1, shape)
            inputs, rewards = self._play(held.clip(-1, 1).astype(np.float32), None)
        else:
            inputs, rewards = self._play(rng.standard_normal(shape, np.float32), self._layers())
        add_moments(state.seen, inputs.reshape(-1, self._width), "an observation")
        add_moments(state.paid, rewards.reshape(-1, 1), "a reward")
        if (done + 1) * _ROUND * settings.envs >= settings.warmup:
            batches = self._batches(rng)
            noise = rng.standard_normal((len(batches.returns), 2, *batches.choices.shape[1:]), np.float32)
            rate = settings.learning_rate * (1 - done / total if settings.anneal else 1.0)
            self.state = state._replace(
                learnt=_update(settings, self._layouts, state.learnt, rate, batches, noise)
            )

    def _layers(self) -> Any:
        return self._layouts[0].tree(np.asarray(self.state.learnt.actor.vector))[0]

    def _play(self, draws: Array, layers: Any) -> tuple[Array, Array]:
        """`draws` are the actor's noise, or without `layers` the actions. Returns inputs and rewards."""
        streams, played = self._streams, []
        standard = standard_layer(self.state.seen, self._least_spreads)
        for draw in draws:
            inputs = streams.inputs
            actions = np.tanh(_sample(layers, standardise(inputs, *standard), draw)[0]) if layers else draw
            played.append((inputs, actions, *streams.step(actions)))
        inputs, actions, rewards, terminated, ended, outcomes = map(np.array, zip(*played, strict=True))
        # The buffer has room for one discrete choice only, so the action travels with the observations.
        before, after = (np.concatenate([each, actions], axis=-1) for each in (inputs, outcomes))
        self._buffer.add(before, np.zeros(rewards.shape), rewards, after, terminated, ended)
        return inputs, rewards

    def _batches(self, rng: np.random.Generator) -> Batch:
        settings, width = self._settings, self._width
        count = math.ceil(settings.updates * _ROUND * settings.envs)
        rows = self._buffer.sample_all(rng, count, settings.batch)
        standard = standard_layer(self.state.seen, self._least_spreads)
        inputs, outcomes = (standardise(x[..., :width], *standard) for x in (rows.inputs, rows.outcomes))
        steps, _, squares = self.state.paid[:, 0].tolist()
        returns = rows.returns / (math.sqrt(squares / steps) or 1.0)
        return Batch(inputs, rows.inputs[..., width:], returns, rows.discounts, outcomes)

    def replay(self, done: int, journal: Array) -> None:
        """This also refills the buffer, which a checkpoint leaves out."""
        for actions in journal.reshape(done, _ROUND, *journal.shape[1:]):
            self._play(actions, None)

    def network(self) -> Network:
        *hidden, (weights, bias) = self._layers()
        mean = weights[:, : self._controls], bias[:, : self._controls]
        return {
            "standard": [standard_layer(self.state.seen, self._least_spreads)],
            "squashed": [*hidden, mean],
        }


def train(job: Job, settings: Settings) -> Iterator[Progress]:
    """Train for `job.steps`, rounded up to whole rounds of acting and updating."""
    return train_seeds(job, settings, _ROUND * settings.envs, partial(_Agent, job, settings))


SAC = Learner(Settings(), train, defaults=defaults.for_sac)
