"""Proximal policy optimisation (Schulman et al., 2017) with the details that it needs on most tasks.

These are a Gaussian head for continuous actions, standardised observations, scaled rewards, minibatches, and
bootstrapping at time limits. NumPy acts and estimates advantages, and one JAX call makes a rollout's updates.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from funsearch.learners.contract import Job, Learner, Progress, require_memory, setting
from funsearch.neural.layers import Array, dense
from funsearch.neural.network import Network, orthogonal, orthogonal_layers
from funsearch.neural.standard import defaults
from funsearch.neural.standard.acting import see, standardise
from funsearch.neural.standard.flat import Layout, Weights, adam, flatten
from funsearch.neural.standard.seeds import train_seeds
from funsearch.neural.standard.spaces import Design, least_spreads, width_of
from funsearch.neural.standard.streams import Streams, StreamSettings, add_moments, standard_layer

_LEG_STEPS = 20_000  # each environment restarts this often, which bounds a checkpoint's journal
_CHANNELS = 16, 32  # of an image's two convolutions
_FIRST_LOG_STD = -0.5  # of continuous actions, which span -1 to 1
_NEVER = -1e9  # the logit that pads a variable with fewer choices than another; its gradient is 0
_COPIES = 4  # roughly how many of each step's inputs and activations exist at once


@dataclass(frozen=True)
class Settings(StreamSettings):
    """`defaults.for_ppo` changes a few of these for some kinds of space."""

    hidden: int = setting(64, 1, 1024)  # units in each of the actor's layers
    critic_hidden: int = setting(64, 1, 1024)
    layers: int = setting(2, 0, 8)  # hidden layers of the actor, and of the critic
    rollout: int = setting(2048, 2, 100_000)  # steps between updates, of all of a seed's environments
    epochs: int = setting(8, 1, 100)  # passes over each rollout
    minibatch: int = setting(256, 2, 100_000)
    learning_rate: float = setting(1e-3, 0, 1)
    anneal: bool = True  # let the learning rate fall linearly to 0
    gamma: float = setting(0.99, 0, 1)
    gae_lambda: float = setting(0.95, 0, 1)
    clip: float = setting(0.2, 0, 10)  # of the probability ratio
    entropy: float = setting(0.01, 0, 10)  # this and the next weigh terms of the loss
    value_weight: float = setting(0.5, 0, 100)
    max_grad_norm: float = setting(0.5, 1e-6, 1e6)

    @property
    def length(self) -> int:
        """Each environment's steps in a rollout."""
        return math.ceil(self.rollout / self.envs)


class _State(NamedTuple):
    weights: Weights
    seen: Array  # moments of the inputs
    paid: Array  # moments of the discounted return, whose spread scales the rewards
    discounted: Array  # each environment's discounted return so far


class _Batch(NamedTuple):
    inputs: Array
    outputs: Array
    log_p: Array
    advantages: Array
    returns: Array


def _initial_network(seed: int, design: Design, settings: Settings) -> dict[str, Any]:
    rng, width, choices = np.random.default_rng(seed), width_of(design), design["actions"]["choices"]
    network: dict[str, Any] = {}
    if design["image"]:
        (rows, columns, planes), (first, second) = design["image"], _CHANNELS
        network["image"] = [orthogonal(rng, 16 * planes, first), orthogonal(rng, 4 * first, second)]
        width += (rows // 8) * (columns // 8) * second - rows * columns * planes
    outputs = len(design["actions"]["low"]) * max(choices, default=1)
    network["actor"] = orthogonal_layers(rng, [width, *[settings.hidden] * settings.layers, outputs], 0.01)
    network["critic"] = orthogonal_layers(rng, [width, *[settings.critic_hidden] * settings.layers, 1], 1.0)
    if choices:
        padding = np.arange(max(choices)) >= np.array(choices)[:, None]
        network["actor"][-1][1][0, padding.ravel()] = _NEVER
    else:
        network["log_std"] = np.full(outputs, _FIRST_LOG_STD, np.float32)
    return network


def _features(network: Any, x: Array, image: Any, xp: Any = np) -> Array:
    return see(network["image"], x, image, xp) if image else x


def _likelihood(network: Any, features: Array, outputs: Array, xp: Any = np) -> tuple[Array, Array]:
    """The log-probability of each row of `outputs` and the policy's entropy, both up to a constant."""
    head = dense(network["actor"], features, xp.tanh)
    if "log_std" in network:
        log_std = network["log_std"]
        return (-0.5 * ((outputs - head) * xp.exp(-log_std)) ** 2 - log_std).sum(axis=1), log_std.sum()
    logits = head.reshape(*outputs.shape, -1)
    largest = logits.max(axis=2, keepdims=True)
    logits -= largest if xp is np else jax.lax.stop_gradient(largest)
    log_p = logits - xp.log(xp.exp(logits).sum(axis=2, keepdims=True))
    chosen = outputs[..., None] == xp.arange(log_p.shape[2])
    return (log_p * chosen).sum(axis=(1, 2)), -(xp.exp(log_p) * log_p).sum(axis=(1, 2))


def _values(network: Any, features: Array, xp: Any = np) -> Array:
    return dense(network["critic"], features, xp.tanh)[:, 0]


def _advantages(errors: Array, ended: Array, decay: float) -> Array:
    """Generalised advantage estimation, from one-step errors with axes (steps, environments)."""
    advantages, carried = errors.copy(), decay * ~ended
    for t in range(len(errors) - 2, -1, -1):
        advantages[t] += carried[t] * advantages[t + 1]
    return advantages


@partial(jax.jit, static_argnums=(0, 1, 2))
def _update(
    settings: Settings, layout: Layout, image: Any, weights: Weights, rate: Array, batch: _Batch, picks: Array
) -> Any:
    """One gradient step for each row of `picks`, which indexes `batch`."""

    def loss(network: Any, part: _Batch) -> Array:
        features = _features(network, part.inputs, image, jnp)
        log_p, entropy = _likelihood(network, features, part.outputs, jnp)
        ratio = jnp.exp(log_p - part.log_p)
        clipped = ratio.clip(1 - settings.clip, 1 + settings.clip)
        gain = jnp.minimum(part.advantages * ratio, part.advantages * clipped)
        error = (_values(network, features, jnp) - part.returns) ** 2
        return (settings.value_weight * error - gain - settings.entropy * entropy).mean()

    def step(weights: Weights, pick: Array) -> tuple[Weights, None]:
        part = jax.tree.map(lambda column: column.at[pick].get(mode="promise_in_bounds"), batch)
        gradient = jax.grad(loss)(layout.tree(weights.vector), part)
        return adam(weights, gradient, rate, settings.max_grad_norm), None

    return jax.lax.scan(step, weights, picks)[0]


class _Agent:
    def __init__(self, settings: Settings, seed: int, streams: Streams) -> None:
        self._settings, self._streams, design = settings, streams, streams.design
        self._image, self._least_spreads = tuple(design["image"]), least_spreads(design)
        floats = width_of(design) + settings.layers * (settings.hidden + settings.critic_hidden)
        require_memory(4 * _COPIES * settings.length * settings.envs * floats, "the rollouts", "rollout")
        self._layout, weights = flatten(_initial_network(seed, design, settings))
        self.state = _State(
            weights, np.zeros((3, width_of(design))), np.zeros((3, 1)), np.zeros(settings.envs)
        )
        self._leg = max(1, _LEG_STEPS // settings.length)

    def advance(self, done: int, total: int, rng: np.random.Generator) -> None:
        settings = self._settings
        if done % self._leg == 0:
            self._streams.restart(done // self._leg)
        network = self._layout.tree(np.asarray(self.state.weights.vector))
        batch = self._batch(network, *self._play(network, rng))
        size = len(batch.inputs)
        minibatches = max(1, size // settings.minibatch)
        orders = np.stack([rng.permutation(size) for _ in range(settings.epochs)])
        picks = orders[:, : size - size % minibatches].reshape(-1, size // minibatches).astype(np.int32)
        rate = settings.learning_rate * (1 - done / total if settings.anneal else 1.0)
        weights = _update(settings, self._layout, self._image, self.state.weights, rate, batch, picks)
        self.state = self.state._replace(weights=weights)

    def _play(self, network: Any, rng: np.random.Generator) -> tuple[Array, ...]:
        """One rollout: inputs, outputs, rewards, terminated and ended, and the inputs at each time limit."""
        streams, choices = self._streams, self._streams.design["actions"]["choices"]
        standard = standard_layer(self.state.seen, self._least_spreads)
        shape = self._settings.length, self._settings.envs
        if choices:  # Gumbel noise makes the argmax of logits a sample
            noise = rng.gumbel(size=(*shape, len(choices), max(choices)))
        else:
            noise = rng.standard_normal((*shape, len(network["log_std"]))) * np.exp(network["log_std"])
        played, at_limits = [], []
        for kick in noise.astype(np.float32):
            inputs = streams.inputs
            features = _features(network, standardise(inputs, *standard), self._image)
            outputs = dense(network["actor"], features, np.tanh).reshape(kick.shape) + kick
            outputs = outputs.argmax(axis=2).astype(np.int16) if choices else outputs
            rewards, terminated, ended, outcomes = streams.step(outputs)
            played.append((inputs, outputs, rewards, terminated, ended))
            if np.count_nonzero(ended):
                at_limits.append(outcomes[ended & ~terminated])
        return *map(np.array, zip(*played, strict=True)), np.concatenate([streams.inputs, *at_limits])

    def _batch(self, network: Any, *rollout: Array) -> _Batch:
        """`later` is the inputs that follow the rollout, and then those at each time limit."""
        inputs, outputs, rewards, terminated, ended, later = rollout
        settings, size = self._settings, rewards.size
        inputs, outputs = inputs.reshape(size, -1), outputs.reshape(size, -1)
        add_moments(self.state.seen, inputs, "an observation")
        x = standardise(
            np.concatenate([inputs, later]), *standard_layer(self.state.seen, self._least_spreads)
        )
        features = _features(network, x, self._image)
        values = _values(network, features)
        now, following = values[:size], values[settings.envs : size + settings.envs].copy()
        following[ended.ravel()] = 0
        following[(ended & ~terminated).ravel()] = values[size + settings.envs :]
        errors = self._scaled(rewards, ended) + (settings.gamma * following - now).reshape(ended.shape)
        advantages = _advantages(errors, ended, settings.gamma * settings.gae_lambda).ravel()
        standardised = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
        log_p, _ = _likelihood(network, features[:size], outputs)
        return _Batch(x[:size], outputs, log_p, standardised, advantages + now)

    def _scaled(self, rewards: Array, ended: Array) -> Array:
        """The rewards over the standard deviation of the discounted return."""
        discounted, returns = self.state.discounted, np.empty(rewards.shape)
        for t, decay in enumerate(self._settings.gamma * ~ended):
            returns[t] = discounted + rewards[t]
            discounted[:] = returns[t] * decay
        add_moments(self.state.paid, returns.reshape(-1, 1), "a reward")
        least = max(np.abs(rewards).max() / 10, 1e-8)  # a first reward may be the only one so far
        return (rewards * standard_layer(self.state.paid, least)[0]).astype(np.float32)

    def replay(self, done: int, journal: Array) -> None:
        self._streams.restart((done - 1) // self._leg)
        for outputs in journal:
            self._streams.step(outputs)

    def network(self) -> Network:
        network = self._layout.tree(np.asarray(self.state.weights.vector))
        acting = {part: network[part] for part in ("image", "actor") if part in network}
        return {"standard": [standard_layer(self.state.seen, self._least_spreads)], **acting}


def train(job: Job, settings: Settings) -> Iterator[Progress]:
    """Train for `job.steps`, rounded up to whole rollouts."""
    return train_seeds(job, settings, settings.length * settings.envs, partial(_Agent, settings))


PPO = Learner(Settings(), train, defaults=defaults.for_ppo)
