"""A learner's state as a JAX tree whose leaves have a leading axis of seeds."""

from collections.abc import Mapping, Sequence
from typing import Any

import jax
import numpy as np

from funsearch.core import FunsearchError


def stack(trees: Sequence[Any]) -> Any:
    return jax.tree.map(lambda *leaves: np.stack(leaves), *trees)


def on_host(tree: Any) -> Any:
    """The same tree in NumPy, which is several times faster than JAX for one step of acting."""
    return jax.tree.map(np.asarray, tree)


def flatten(tree: Any) -> dict[str, Any]:
    return {f"leaf{i}": np.asarray(leaf) for i, leaf in enumerate(jax.tree.leaves(tree))}


def restore(like: Any, arrays: Mapping[str, Any]) -> Any:
    """The tree that `flatten` turned into `arrays`."""
    leaves, structure = jax.tree.flatten(like)
    stored = [arrays.get(f"leaf{i}") for i in range(len(leaves))]
    if any(new is None or new.shape != old.shape for new, old in zip(stored, leaves, strict=True)):
        raise FunsearchError("the checkpoint does not fit this task's networks; start again with --new")
    return jax.tree.unflatten(structure, stored)


def require_finite(tree: Any) -> None:
    if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(on_host(tree))):
        raise FunsearchError(
            "training diverged: the weights are no longer finite. "
            "Check the observations for NaN, or lower the learning rate"
        )
