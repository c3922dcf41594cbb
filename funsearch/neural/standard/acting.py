"""From an observation to an action, in NumPy alone. Exports quote these functions.

`design` is a plain dictionary that `spaces.design_for` makes, and that is stored with the weights.
"""

from typing import Any

import numpy as np

from funsearch.neural.layers import Array, dense, relu


def encode(fields: Any, observations: Any, count: int) -> Array:
    """`count` observations as rows of numbers, one field after another."""
    columns = []
    for field in fields:
        x = observations
        for key in field["path"]:
            x = x[key]
        x = np.asarray(x)
        if field["kind"] == "categories":  # one-hot
            x = x.reshape(count, -1)
            x = x[:, np.repeat(np.arange(x.shape[1]), field["counts"])] == field["values"]
        elif field["kind"] == "image":
            x = shrink(x.reshape(count, *field["shape"]), field["plane_axis"], field["pool"]) * field["scale"]
        columns.append(x.reshape(count, -1))
    return np.concatenate(columns, axis=1, dtype=np.float32)


def shrink(images: Array, plane_axis: int, pool: int) -> Array:
    """Images as (count, rows, columns, planes), with each square of `pool` pixels a side averaged."""
    x = np.moveaxis(images, 1 + plane_axis, -1)
    rows, columns = x.shape[1] // pool * pool, x.shape[2] // pool * pool
    parts = [x[:, r:rows:pool, c:columns:pool] for r in range(pool) for c in range(pool)]
    return np.mean(parts, axis=0, dtype=np.float32)


def standardise(x: Array, scale: Array, mean: Array) -> Array:
    return np.minimum(np.maximum((x - mean) * scale, -10), 10)


def see(layers: Any, x: Array, shape: Any, xp: Any = np) -> Array:
    """Replace the image at the start of each row with its features.

    Each layer is a convolution whose stride is its side: 4 for the first, and then 2.
    """
    count, size = len(x), int(np.prod(shape))
    image = x[:, :size].reshape(count, *shape)
    for (weights, bias), side in zip(layers, (4, 2), strict=True):
        rows, columns = image.shape[1] // side, image.shape[2] // side
        patches = image[:, : rows * side, : columns * side].reshape(count, rows, side, columns, side, -1)
        patches = patches.swapaxes(2, 3).reshape(count * rows * columns, -1)
        image = relu(patches @ weights + bias, xp).reshape(count, rows, columns, -1)
    return xp.concatenate([image.reshape(count, -1), x[:, size:]], axis=1)


def to_actions(actions: Any, outputs: Array) -> Array:
    """Rows of choices, or of numbers where -1 and 1 are the bounds, as the environment's actions."""
    x = np.minimum(np.maximum(outputs * actions["unit"] + actions["zero"], actions["low"]), actions["high"])
    x = np.rint(x) if actions["whole"] else x
    return x.astype(actions["dtype"]).reshape(len(x), *actions["shape"])


def best_actions(design: Any, network: Any, x: Array) -> Array:
    """The likeliest action for each row of encoded observations."""
    x = standardise(x, *network["standard"][0])
    if "image" in network:
        x = see(network["image"], x, design["image"])
    x = x[:, None]  # one row at a time, so that rounding does not depend on how many episodes are played
    if "squashed" in network:
        outputs = np.tanh(dense(network["squashed"], x, relu))[:, 0]
    else:
        outputs = dense(network["actor"], x, np.tanh)[:, 0]
    if choices := design["actions"]["choices"]:
        outputs = outputs.reshape(len(x), len(choices), -1).argmax(axis=2)
    return to_actions(design["actions"], outputs)
