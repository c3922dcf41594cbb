"""A network as a dictionary of layers: how it starts, acts and is stored."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from itertools import pairwise
from typing import Any

import numpy as np

from funsearch.learners.contract import pack
from funsearch.neural.interface import Interface
from funsearch.neural.layers import Array, convolve, convolve_flat, dense, lstm, relu

Layer = tuple[Array, Array]
Network = dict[str, list[Layer]]
"""`actor` (tanh) or `q` (ReLU) scores the actions, after `conv` or `lstm` if there is one.
`flat` is the dense layer of a `conv` that flattens its grid.

A network with `control` instead gives a continuous action between its interface's two `actions`.
"""


def orthogonal(rng: np.random.Generator, inputs: int, outputs: int, gain: float = 2**0.5) -> Layer:
    q, r = np.linalg.qr(rng.standard_normal((max(inputs, outputs), min(inputs, outputs))))
    q *= gain * np.sign(np.diag(r))
    return without_bias(q if inputs >= outputs else q.T)


def orthogonal_layers(rng: np.random.Generator, sizes: Sequence[int], last_gain: float) -> list[Layer]:
    *hidden, last = pairwise(sizes)
    return [*(orthogonal(rng, *shape) for shape in hidden), orthogonal(rng, *last, last_gain)]


def without_bias(weights: Array) -> Layer:
    return np.ascontiguousarray(weights, np.float32), np.zeros((1, weights.shape[1]), np.float32)


def blank_memory(network: Network, *batch: int) -> Array:
    """What a network remembers at the start of an episode; of width 0 unless it has an LSTM."""
    width = network["lstm"][0][1].shape[-1] // 2 if "lstm" in network else 0
    return np.zeros((*batch, width), np.float32)


def input_width(network: Network) -> int:
    """The length of an input, or the number of planes in a grid."""
    if "flat" in network:
        return int(network["conv"][0][0].shape[-2]) // 4  # a block of four cells
    if "conv" in network:
        return int(network["conv"][0][0].shape[-2]) - 2
    first = network.get("lstm") or next(iter(network.values()))
    return int(first[0][0].shape[-2] - blank_memory(network).size // 2)


def preferences(network: Network, x: Array, memory: Array) -> tuple[Array, Array]:
    """Each action's logit or value, and the next memory."""
    if "q" in network:
        return dense(network["q"], x, relu), memory
    if "flat" in network:
        x = convolve_flat(network["conv"], network["flat"], x)
    elif "conv" in network:
        x = convolve(network["conv"], x)
    elif "lstm" in network:
        x, memory = lstm(network["lstm"][0], x, memory)
    return dense(network["actor"], x, np.tanh), memory


def named_arrays(network: Network) -> dict[str, Array]:
    """The arrays of a stored policy. A critic does not act, so it is left out."""
    return {
        f"{part}.{depth}.{name}": np.asarray(array)
        for part, layers in network.items()
        for depth, layer in enumerate(layers)
        for name, array in zip(("weights", "bias"), layer, strict=True)
        if part != "critic"
    }


def pack_policies(networks: Network, interface: Interface) -> list[bytes]:
    """One stored policy for each seed of stacked networks."""
    arrays = named_arrays(networks)
    return [
        pack(asdict(interface), dict(zip(arrays, one, strict=True)))
        for one in zip(*arrays.values(), strict=True)
    ]


def network_of(arrays: Mapping[str, Any]) -> Network:
    """The network in the arrays of a stored policy."""
    network: Network = {}
    for name, weights in arrays.items():
        if name.endswith(".weights"):
            bias = arrays[name.removesuffix("weights") + "bias"]
            network.setdefault(name.partition(".")[0], []).append((weights, bias))
    return network
