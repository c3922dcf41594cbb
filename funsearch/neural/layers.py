"""Forward passes, written once for NumPy (acting, testing, exports) and JAX (gradients): `xp` is either.

A layer is a pair (weights, bias) of shapes (inputs, outputs) and (1, outputs). Inputs have a batch axis.
Weights and inputs may share one more axis in front, which holds the seeds. Exports quote these functions.
"""

from typing import Any

import numpy as np

Array = Any


def dense(layers: Any, x: Array, activation: Any) -> Array:
    """Fully connected layers; the last one is linear."""
    for weights, bias in layers[:-1]:
        x = activation(x @ weights + bias)
    weights, bias = layers[-1]
    return x @ weights + bias


def relu(x: Array, xp: Any = np) -> Array:
    return xp.maximum(x, 0)


def control(layers: Any, x: Array, low: Array, high: Array) -> Array:
    """Continuous actions: ReLU layers, and a tanh that is stretched between `low` and `high`."""
    unit = np.tanh(dense(layers, x, relu)).reshape(-1, *low.shape)
    return np.clip(low + (high - low) * (unit + 1) / 2, low, high)


def lstm(layer: Any, x: Array, memory: Array, xp: Any = np) -> tuple[Array, Array]:
    """One step of an LSTM: its output, and its next memory (output and cell side by side)."""
    weights, bias = layer
    n = memory.shape[-1] // 2
    z = xp.concatenate([x, memory[..., :n]], axis=-1) @ weights + bias
    gates = 0.5 + 0.5 * xp.tanh(0.5 * z[..., n:])  # the logistic function, without overflow
    cell = gates[..., :n] * memory[..., n:] + gates[..., n : 2 * n] * xp.tanh(z[..., :n])
    output = gates[..., 2 * n :] * xp.tanh(cell)
    return output, xp.concatenate([output, cell], axis=-1)


def convolve(layers: Any, x: Array, xp: Any = np) -> Array:
    """Features of a grid (rows, columns, planes) of any size: convolutions, then each channel's maximum.

    The first layer is 1x1 and the others are 3x3. Two more planes hold each cell's row and column, scaled to
    [-1, 1], so that the maximum can say where something is.
    """
    *batch, rows, columns, _ = x.shape
    place = np.stack(np.meshgrid(np.linspace(-1, 1, columns), np.linspace(-1, 1, rows)), axis=-1)
    x = xp.concatenate([x, xp.broadcast_to(place.astype(np.float32), (*batch, rows, columns, 2))], axis=-1)
    for depth, (weights, bias) in enumerate(layers):
        if depth:
            x = xp.pad(x, [(0, 0)] * len(batch) + [(1, 1), (1, 1), (0, 0)])
            shifts = [x[..., r : r + rows, c : c + columns, :] for r in range(3) for c in range(3)]
            x = xp.concatenate(shifts, axis=-1)
        cells = x.reshape(*batch[:-1], -1, x.shape[-1])
        x = relu(cells @ weights + bias, xp).reshape(*batch, rows, columns, -1)
    return x.max(axis=(-3, -2))


def convolve_flat(layers: Any, head: Any, x: Array, xp: Any = np) -> Array:
    """Features that keep the layout: a 4x4 convolution of stride 2, a 2x2 one, and the dense `head`.

    The head fits a square of one size. Of another grid it sees the bottom left corner, padded with zeros.
    """
    ((head_weights, head_bias),) = head
    side = 2 * round((head_weights.shape[-2] / layers[-1][1].shape[-1]) ** 0.5) + 4
    x = x[..., -side:, :side, :]
    *batch, rows, columns, _ = x.shape
    if (rows, columns) != (side, side):
        x = xp.pad(x, [(0, 0)] * len(batch) + [(side - rows, 0), (0, side - columns), (0, 0)])
    # With each 2x2 block of cells as one cell, the first convolution is a 2x2 one too.
    side //= 2
    x = x.reshape(*batch, side, 2, side, -1).swapaxes(-3, -2)
    for weights, bias in layers:
        # What a cell adds to each of the four outputs that see it. Copying inputs into patches is slower.
        parts = (x.reshape(*batch[:-1], batch[-1] * side**2, -1) @ weights).reshape(*batch, side, side, 4, -1)
        x = parts[..., :-1, :-1, 0, :] + parts[..., :-1, 1:, 1, :] + parts[..., 1:, :-1, 2, :]
        x, side = relu(x + parts[..., 1:, 1:, 3, :] + bias[..., None, None, :], xp), side - 1
    return relu(x.reshape(*batch, -1) @ head_weights + head_bias, xp)
