"""A network's weights as one vector, and Adam on that vector.

On a CPU, an update of a small network costs what its kernels cost to launch and to compile. One vector needs
one kernel for each of Adam's steps, where a tree of layers needs one for each array.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from funsearch.neural.layers import Array

_DECAYS = 0.9, 0.999


@dataclass(frozen=True)
class Layout:
    """Where each array of a tree lies in the vector. It can be a static argument of `jax.jit`."""

    structure: Any
    shapes: tuple[tuple[int, ...], ...]

    def tree(self, vector: Array) -> Any:
        """Views of a NumPy vector, or slices of a JAX one."""
        leaves, start = [], 0
        for shape in self.shapes:
            leaves.append(vector[start : start + math.prod(shape)].reshape(shape))
            start += math.prod(shape)
        return jax.tree.unflatten(self.structure, leaves)


class Weights(NamedTuple):
    """With Adam's state."""

    vector: Array
    mean: Array  # of the gradient
    square: Array
    updates: Array


def flatten(tree: Any) -> tuple[Layout, Weights]:
    leaves, structure = jax.tree.flatten(tree)
    vector = np.concatenate([leaf.ravel() for leaf in leaves], dtype=np.float32)
    weights = Weights(vector, np.zeros_like(vector), np.zeros_like(vector), np.zeros((), np.float32))
    return Layout(structure, tuple(leaf.shape for leaf in leaves)), weights


def adam(weights: Weights, gradient: Any, rate: Array, max_norm: float | None = None) -> Weights:
    """One step down a `gradient`, which is a tree like the one that was flattened."""
    slope = jnp.concatenate([leaf.ravel() for leaf in jax.tree.leaves(gradient)])
    if max_norm is not None:
        slope *= max_norm / jnp.maximum(jnp.sqrt(slope @ slope), max_norm)
    (first, second), updates = _DECAYS, weights.updates + 1
    mean = first * weights.mean + (1 - first) * slope
    square = second * weights.square + (1 - second) * slope**2
    rate = rate * jnp.sqrt(1 - second**updates) / (1 - first**updates)
    return Weights(weights.vector - rate * mean / (jnp.sqrt(square) + 1e-7), mean, square, updates)
