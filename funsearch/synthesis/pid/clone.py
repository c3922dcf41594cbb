"""A network in the shape of DDPG's actor, cloned from another driver by DAgger."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from funsearch.learners.contract import Trained
from funsearch.neural import trees
from funsearch.neural.interface import continuous_interface
from funsearch.neural.layers import Array, dense
from funsearch.neural.network import Layer, orthogonal_layers, pack_policies
from funsearch.neural.policy import load
from funsearch.synthesis.pid.language import CONTROLS, SENSORS, Controller
from funsearch.synthesis.pid.racing import Track, shaken
from funsearch.synthesis.pid.samples import Samples

_NOISES = (0.1, 0.3, 0.6, 0.2, 0.4, 0.0)  # on the actions of each iteration
_KEPT = 1500  # samples of one race
_UPDATES, _BATCH, _HIDDEN = 1000, 64, (64, 64)
_ADAM = optax.adam(optax.cosine_decay_schedule(3e-3, _UPDATES))


def clone(track: Track, driver: Controller) -> Trained:
    """It depends on nothing but the track and the driver."""
    rng = np.random.default_rng(0)
    samples = Samples.of(track.race(driver), driver, _KEPT)
    low, high = np.array([each[1:] for each in CONTROLS[: track.controls]]).T
    interface = continuous_interface(low, high)
    mean, scale = samples.past[-1].mean(axis=1), 1 / (samples.past[-1].std(axis=1) + 0.1)
    layers = orthogonal_layers(rng, [len(SENSORS), *_HIDDEN, track.controls], 0.01)
    for noise in (*_NOISES, None):
        picks = rng.integers(len(samples), size=(_UPDATES, _BATCH))
        inputs, wanted = (samples.past[-1].T - mean) * scale, 2 * (samples.actions.T - low) / (high - low) - 1
        layers = trees.on_host(_fitted(layers, inputs[picks], wanted[picks]))
        (weights, bias), *others = layers
        raw = (
            (scale[:, None] * weights).astype(np.float32),
            (bias - (mean * scale) @ weights).astype(np.float32),
        )
        network = load(pack_policies(trees.stack([{"control": [raw, *others]}]), interface)[0])
        if noise is not None:
            shaky = shaken(track.controller_of(network.policy), noise, rng)
            samples += Samples.of(track.race(shaky), driver, _KEPT)
    return network


@jax.jit
def _fitted(layers: list[Layer], inputs: Array, wanted: Array) -> Any:
    def loss(layers: list[Layer], x: Array, y: Array) -> Array:
        return jnp.mean((jnp.tanh(dense(layers, x, jax.nn.relu)) - y) ** 2)

    def update(carried: Any, batch: Any) -> tuple[Any, None]:
        change, adam = _ADAM.update(jax.grad(loss)(carried[0], *batch), carried[1])
        return (optax.apply_updates(carried[0], change), adam), None

    return jax.lax.scan(update, (layers, _ADAM.init(layers)), (inputs, wanted))[0][0]
