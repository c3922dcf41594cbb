"""Proximal policy optimisation (Schulman et al., 2017), with a dense, convolutional or recurrent network.

Each seed has one environment and one network. NumPy acts, and one `vmap` updates all the networks.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from gymnasium.spaces import MultiBinary

from funsearch.core import UsageError
from funsearch.learners.contract import Job, Learner, Progress, added, pack, require_memory, setting, unpack
from funsearch.neural import trees
from funsearch.neural.experience import Experience, TaskSettings
from funsearch.neural.layers import Array, convolve, convolve_flat, dense, lstm
from funsearch.neural.network import (
    Layer,
    Network,
    blank_memory,
    orthogonal,
    orthogonal_layers,
    pack_policies,
    preferences,
    without_bias,
)

_LEG_STEPS = 100_000  # environments restart this often, which bounds a checkpoint's journal
_TABLE_SIZES = (48, 96, 256)  # each one that is used costs a compilation
_GRIDS_AT_ONCE = 4
_COPIES = 4  # roughly how many of each step's inputs and activations exist at once
_REPORTS = 100


@dataclass(frozen=True)
class Settings(TaskSettings):
    """The defaults are those of the paper's "PPO with the last action"."""

    last_action: bool = True
    hidden: int = setting(32, 1, 1024)  # units in each of the actor's layers
    critic_hidden: int = setting(64, 1, 1024)
    layers: int = setting(2, 0, 8)  # hidden layers of the actor, and of the critic
    rollout: int = setting(500, 2, 100_000)  # steps between updates
    epochs: int = setting(4, 1, 100)  # gradient steps on the whole of each rollout
    learning_rate: float = setting(1e-3, 0, 1)
    anneal: bool = True  # let the learning rate fall linearly to 0
    gamma: float = setting(0.99, 0, 1)
    gae_lambda: float = setting(0.95, 0, 1)
    clip: float = setting(0.1, 0, 10)  # of the probability ratio, and of the change in value
    entropy: float = setting(0.1, 0, 10)  # this and the next two weigh terms of the loss
    value_weight: float = setting(0.5, 0, 100)
    l1: float = setting(0.0, 0, 10)  # on the actor's weights
    max_grad_norm: float = setting(0.5, 1e-6, 1e6)
    reward_scale: float = setting(1.0, 1e-9, 1e9)


@dataclass(frozen=True)
class ConvSettings(Settings):
    """Actor and critic share convolutions over the whole grid."""

    last_action: bool = False
    channels: int = setting(16, 2, 256)
    flatten: bool = added(False)  # a smaller network that keeps the layout, and so fits one size of grid
    minibatches: int = added(1, 1, 1000)  # gradient steps in each epoch

    def __post_init__(self) -> None:
        if self.last_action:
            raise UsageError("last_action cannot be appended to a grid")
        if self.rollout % self.minibatches:
            raise UsageError(f"minibatches ({self.minibatches}) must divide rollout ({self.rollout})")


@dataclass(frozen=True)
class LstmSettings(Settings):
    """Actor and critic share an LSTM."""

    last_action: bool = False
    memory: int = setting(64, 1, 1024)  # the LSTM's units
    sequence: int = setting(50, 1, 100_000)  # steps that a gradient flows back through

    def __post_init__(self) -> None:
        if self.rollout % self.sequence:
            raise UsageError(f"sequence ({self.sequence}) must divide rollout ({self.rollout})")


class _Rollout(NamedTuple):
    """Of one seed, or with a leading axis of seeds. T steps see T + 1 inputs."""

    inputs: Array
    rows: Array | None  # if given, `inputs` holds distinct inputs only, and step t saw inputs[rows[t]]
    starts: Array  # whether each input is an episode's first
    memories: Array  # the LSTM's memory before each input
    choices: Array
    rewards: Array


def _initial_network(seed: int, shape: tuple[int, ...], actions: int, settings: Settings) -> Network:
    rng = np.random.default_rng(seed)
    network: Network = {}
    width = shape[-1]
    if isinstance(settings, ConvSettings) and settings.flatten:
        full = settings.channels
        side = max(1, math.ceil(max(shape[:2]) / 2) - 2)  # of the last convolution's output
        network["conv"] = [_two_by_two(rng, inputs, full) for inputs in (4 * width, full)]
        network["flat"], width = [orthogonal(rng, side**2 * full, settings.hidden)], settings.hidden
    elif isinstance(settings, ConvSettings):
        full, half = settings.channels, settings.channels // 2
        shapes = [(width + 2, half), (9 * half, half), (9 * half, full)]
        network["conv"], width = [orthogonal(rng, *pair) for pair in shapes], full
    elif isinstance(settings, LstmSettings):
        layer = orthogonal(rng, width + settings.memory, 4 * settings.memory, gain=2.0)
        network["lstm"], width = [layer], settings.memory
    *hidden, last = pairwise([width, *[settings.hidden] * settings.layers, actions])
    network["actor"] = [without_bias(rng.uniform(-1, 1, pair) / pair[0] ** 0.5) for pair in hidden]
    network["actor"].append(without_bias(rng.uniform(-1, 1, last) * 0.001 * 3**0.5))
    network["critic"] = orthogonal_layers(rng, [width, *[settings.critic_hidden] * settings.layers, 1], 1.0)
    return network


def _two_by_two(rng: np.random.Generator, inputs: int, outputs: int) -> Layer:
    """A 2x2 convolution for `convolve_flat`, with the weights of its four places side by side."""
    weights, bias = orthogonal(rng, 4 * inputs, outputs)
    return np.concatenate(np.split(weights, 4), axis=1), bias


def _recur(network: Network, rollout: _Rollout, sequence: int) -> Array:
    """The LSTM's output for each input. Sequences run side by side, each from the memory it had in play."""

    def step(memory: Array, now: tuple[Array, Array]) -> tuple[Array, Array]:
        x, start = now
        output, memory = lstm(network["lstm"][0], x, jnp.where(start[:, None], 0, memory), jnp)
        return memory, output

    def by_sequence(array: Array) -> Array:
        return array[:-1].reshape(-1, sequence, *array.shape[1:]).swapaxes(0, 1)

    steps = by_sequence(rollout.inputs), by_sequence(rollout.starts)
    _, outputs = jax.lax.scan(step, rollout.memories[:-1:sequence], steps)
    _, last = step(rollout.memories[-1:], (rollout.inputs[-1:], rollout.starts[-1:]))
    return jnp.concatenate([outputs.swapaxes(0, 1).reshape(-1, last.shape[-1]), last])


def _evaluate(network: Network, rollout: _Rollout, settings: Settings) -> tuple[Array, Array, Array]:
    """The log-probability of each choice, the entropy at each step, and the value of each input."""
    x = rollout.inputs
    if "flat" in network:
        x = convolve_flat(network["conv"], network["flat"], x, jnp)
    elif isinstance(settings, ConvSettings):
        # A few grids at a time, recomputed on the way back: staying in the cache more than doubles the speed.
        features = jax.checkpoint(lambda grid: convolve(network["conv"], grid[None], jnp)[0])
        x = jax.lax.map(features, x, batch_size=_GRIDS_AT_ONCE)
    elif isinstance(settings, LstmSettings):
        x = _recur(network, rollout, settings.sequence)
    log_p = jax.nn.log_softmax(dense(network["actor"], x, jnp.tanh))
    entropy = -(jnp.exp(log_p) * log_p).sum(axis=-1)
    values = dense(network["critic"], x, jnp.tanh)[:, 0]
    rows = jnp.arange(len(x)) if rollout.rows is None else rollout.rows
    return log_p[rows[:-1], rollout.choices], entropy[rows[:-1]], values[rows]


def _advantages(rewards: Array, values: Array, ends: Array, gamma: float, gae_lambda: float) -> Array:
    """Generalised advantage estimation. As in the paper's code, a truncated episode is not bootstrapped."""
    discounts = jnp.where(ends, 0.0, gamma)
    errors = rewards + discounts * values[1:] - values[:-1]

    def step(later: Array, now: tuple[Array, Array]) -> tuple[Array, Array]:
        advantage = now[0] + now[1] * later
        return advantage, advantage

    return jax.lax.scan(step, jnp.zeros(()), (errors, discounts * gae_lambda), reverse=True)[1]


def _optimiser(settings: Settings) -> Any:
    return optax.chain(optax.clip_by_global_norm(settings.max_grad_norm), optax.scale_by_adam(eps=1e-5))


def _update_one(settings: Settings, rate: Array, state: Any, rollout: _Rollout) -> Any:
    old_log_p, _, values = _evaluate(state[0], rollout, settings)
    advantages = _advantages(rollout.rewards, values, rollout.starts[1:], settings.gamma, settings.gae_lambda)
    returns = advantages + values[:-1]
    advantages = (advantages - advantages.mean()) / (advantages.std(ddof=1) + 1e-8)
    whole = old_log_p, values[:-1], returns, advantages
    parts = settings.minibatches if isinstance(settings, ConvSettings) else 1

    def loss(network: Network, rollout: _Rollout, old: Sequence[Array]) -> Array:
        old_log_p, old_values, returns, advantages = old
        log_p, entropy, values = _evaluate(network, rollout, settings)
        ratio = jnp.exp(log_p - old_log_p)
        gain = jnp.minimum(advantages * ratio, advantages * ratio.clip(1 - settings.clip, 1 + settings.clip))
        clipped = old_values + (values[:-1] - old_values).clip(-settings.clip, settings.clip)
        error = 0.5 * jnp.maximum((values[:-1] - returns) ** 2, (clipped - returns) ** 2)
        total = (settings.value_weight * error - gain - settings.entropy * entropy).mean()
        return total + settings.l1 * sum(jnp.abs(weights).sum() for weights, _ in network["actor"])

    def descend(number: int, state: Any) -> Any:
        network, adam = state
        batch = (rollout, whole) if parts == 1 else _minibatch(rollout, whole, number % parts, parts)
        direction, adam = _optimiser(settings).update(jax.grad(loss)(network, *batch), adam)
        return jax.tree.map(lambda weights, change: weights - rate * change, network, direction), adam

    return jax.lax.fori_loop(0, settings.epochs * parts, descend, state)


def _minibatch(
    rollout: _Rollout, old: Sequence[Array], first: int, parts: int
) -> tuple[_Rollout, list[Array]]:
    """One step in every `parts`, from all over the rollout. For a network without memory."""
    steps = first + jnp.arange(0, len(rollout.choices), parts)
    rows = jnp.append(steps, 0)  # a rollout has one input more than it has steps
    inputs = rollout.inputs[rows if rollout.rows is None else rollout.rows[rows]]
    part = rollout._replace(inputs=inputs, rows=None, choices=rollout.choices[steps])
    return part, [each[steps] for each in old]


@partial(jax.jit, static_argnums=0)
def _update(settings: Settings, rate: Array, state: Any, rollout: _Rollout) -> Any:
    return jax.vmap(partial(_update_one, settings, rate))(state, rollout)


def _distinct(inputs: Array) -> tuple[Array, Array | None]:
    """Each seed's distinct inputs and the row that each step saw, if they are few; else the inputs and None.

    A rollout of Karel holds a few dozen distinct inputs. Running the network once on each gives the same
    gradient for a fraction of the work.
    """
    seeds, steps = inputs.shape[:2]
    flat = inputs.reshape(seeds, steps, -1)
    keys = np.einsum("sti,i->st", flat, np.random.default_rng(0).random(flat.shape[-1]))
    found = [np.unique(row, return_index=True, return_inverse=True)[1:] for row in keys]
    most = max(len(first) for first, _ in found)
    size = next((size for size in _TABLE_SIZES if most <= size < steps), None)
    if size is None:
        return inputs, None
    each = np.arange(seeds)[:, None]
    table = inputs[each, np.stack([np.resize(first, size) for first, _ in found])]
    rows = np.stack([inverse for _, inverse in found]).astype(np.int32)
    return (table, rows) if np.array_equal(table[each, rows], inputs) else (inputs, None)


def _actor(networks: Network, experience: Experience) -> Callable[[Array], tuple[Array, Array]]:
    """A function from each seed's memory to its logits now, and its next memory."""

    def compute(memory: Array) -> tuple[Array, Array]:
        memory = np.where(experience.last[:, None] == 0, 0, memory)
        logits, memory = preferences(networks, experience.inputs()[:, None], memory[:, None])
        return logits[:, 0], memory[:, 0]

    space, lasts = experience.observation_space, len(experience.interface.actions) + 1
    width = space.shape[0] if isinstance(space, MultiBinary) and len(space.shape) == 1 else None
    if "lstm" in networks or width is None or lasts << width > 512:
        return compute

    # So few inputs can occur that computing them all beforehand is faster than one at each step.
    bits = np.arange(width)
    observations, last = np.divmod(np.arange(lasts << width), lasts)
    inputs = experience.interface.inputs(observations[:, None] >> bits & 1, last)
    table = np.concatenate(preferences(networks, inputs, None)[0])
    strides, offsets = lasts << bits, np.arange(0, len(table), len(inputs))

    def look_up(memory: Array) -> tuple[Array, Array]:
        return table.take(experience.observations.dot(strides) + experience.last + offsets, axis=0), memory

    return look_up


def _play(networks: Network, memory: Array, experience: Experience, noise: Array, scale: float) -> _Rollout:
    """One rollout. Adding Gumbel `noise` (steps, seeds, actions) to logits makes their argmax a sample."""
    actor = _actor(networks, experience)
    seen, played = [(experience.observations, experience.last, memory)], []
    for gumbel in noise:
        logits, memory = actor(memory)
        choices = (logits + gumbel).argmax(axis=1)
        played.append((choices, experience.step(choices).rewards))
        seen.append((experience.observations, experience.last, memory))
    observations, last, memories = (np.array(column).swapaxes(0, 1) for column in zip(*seen, strict=True))
    choices, rewards = (np.array(column).T for column in zip(*played, strict=True))
    inputs = experience.interface.many_inputs(observations, last)
    inputs, rows = (inputs, None) if networks.keys() & {"lstm", "flat"} else _distinct(inputs)
    return _Rollout(inputs, rows, last == 0, memories, choices, rewards * scale)


def _gumbel(seeds: Sequence[int], rollout: int, shape: tuple[int, int]) -> Array:
    """Noise that depends only on the seed and the rollout's number, so a checkpoint holds no generator."""
    draws = [
        np.random.default_rng([seed, 1, rollout]).standard_exponential(shape, np.float32) for seed in seeds
    ]
    return -np.log(np.stack(draws, axis=1) + 1e-30)


def train(job: Job, settings: Settings) -> Iterator[Progress]:
    """Train for `job.steps`, rounded up to whole rollouts."""
    grid = isinstance(settings, ConvSettings)
    with closing(Experience(job.split, job.seeds, settings, grid)) as experience:
        actions = len(experience.interface.actions)
        shape = experience.inputs().shape[1:]
        floats = math.prod(shape) + actions + settings.layers * (settings.hidden + settings.critic_hidden)
        require_memory(4 * _COPIES * len(job.seeds) * settings.rollout * floats, "the rollouts", "rollout")
        networks = trees.stack([_initial_network(seed, shape, actions, settings) for seed in job.seeds])
        state = networks, jax.jit(jax.vmap(_optimiser(settings).init))(networks)
        memory = blank_memory(networks, len(job.seeds))
        done, total = 0, -(-job.steps // settings.rollout)
        leg = max(1, _LEG_STEPS // settings.rollout)
        if job.checkpoint:
            header, arrays = unpack(job.checkpoint)
            done = header["rollouts"]
            state, memory = trees.restore((state, memory), arrays)
            experience.restart((done - 1) // leg)
            for choices in arrays["journal"]:
                experience.step(choices.astype(int))
            experience.mean_returns()

        def checkpoint() -> bytes:
            learnt = trees.flatten((state, memory))
            return pack({"rollouts": done}, {"journal": experience.journal(), **learnt})

        def policies() -> list[bytes]:
            return pack_policies(state[0], experience.interface)

        while done < total:
            if done % leg == 0:
                experience.restart(done // leg)
            noise = _gumbel(job.seeds, done, (settings.rollout, actions))
            rollout = _play(trees.on_host(state[0]), memory, experience, noise, settings.reward_scale)
            memory = rollout.memories[:, -1]
            rate = settings.learning_rate * (1 - done / total if settings.anneal else 1.0)
            state = _update(settings, rate, state, rollout)
            done += 1
            if done % max(1, total // _REPORTS) == 0 or done == total:
                trees.require_finite(state[0])
                yield Progress(done * settings.rollout, experience.mean_returns(), checkpoint, policies)


DENSE = Learner(Settings(), train)
CONV = Learner(ConvSettings(), train)
LSTM = Learner(LstmSettings(), train)
