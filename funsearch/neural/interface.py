"""How a network meets an environment: observations become inputs, and a choice becomes an action."""

import itertools
import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import spaces

from funsearch.core import UsageError
from funsearch.neural.layers import Array
from funsearch.neural.standard.acting import encode
from funsearch.neural.standard.spaces import Field, fields_of

_MAX_ACTIONS = 1024
_MAX_INPUTS = 100_000


@dataclass(frozen=True)
class Interface:
    """Plain data, stored with a policy's weights."""

    observation: str  # the environment's `observation` option; empty for its default
    actions: list[Any]  # what the environment is sent for each of the network's choices
    last_action: bool  # whether a one-hot of the last choice follows the observation; slot 0 is "none yet"
    categories: list[list[int]]  # for discrete observations, each one's first value and count: one-hot coded
    plane_axis: int | None  # for a grid, the axis of one observation that holds its planes
    scale: float  # observations are multiplied by it
    fields: list[Field] = field(default_factory=list)  # of a Dict or a Tuple

    @property
    def env_options(self) -> dict[str, Any]:
        return {"observation": self.observation} if self.observation else {}

    @cached_property
    def action_table(self) -> Array:
        table = np.array(self.actions)
        return table.astype(np.float32) if table.dtype.kind == "f" else table

    @cached_property
    def _one_hots(self) -> Array:
        return np.eye(len(self.actions) + 1, dtype=np.float32)

    def flat(self, observations: Any, count: int) -> Array:
        """A batch of observations as the one array that `inputs` takes."""
        return encode(self.fields, observations, count) if self.fields else observations

    def inputs(self, observations: Array, last: Array) -> Array:
        """A batch of inputs. `last` holds the last choices plus one, and 0 at the start of an episode."""
        x = np.asarray(observations, np.float32)
        if self.scale != 1:
            x = x * self.scale
        if self.plane_axis is not None:
            return np.moveaxis(x, 1 + self.plane_axis, -1)
        x = x.reshape(len(x), -1)
        if self.categories:
            hot = [x[:, [i]] == np.arange(first, first + n) for i, (first, n) in enumerate(self.categories)]
            x = np.concatenate(hot, axis=1, dtype=np.float32)
        return np.concatenate([x, self._one_hots.take(last, axis=0)], axis=1) if self.last_action else x

    def many_inputs(self, observations: Array, last: Array) -> Array:
        """`inputs` for a batch with two axes."""
        x = self.inputs(observations.reshape(last.size, *observations.shape[2:]), last.ravel())
        return x.reshape(*last.shape, *x.shape[1:])


def continuous_interface(low: Array, high: Array) -> Interface:
    """For a `control` network, which reads observations as they are and acts between these bounds."""
    return Interface("", [low.tolist(), high.tolist()], False, [], None, 1.0)


def is_grid(space: spaces.Space[Any]) -> bool:
    return isinstance(space, spaces.Box | spaces.MultiBinary) and len(space.shape) == 3


def interface_to(envs: Any, observation: str, resolution: int, last_action: bool, grid: bool) -> Interface:
    """The interface to a vector environment, or a `UsageError` that names the space that does not fit."""
    space = envs.single_observation_space
    plane_axis = None
    if grid:
        if not is_grid(space):
            raise UsageError(f"a convolutional network needs a grid with three axes, not {space}")
        plane_axis = 2 if space.shape[2] <= 4 < space.shape[0] else 0  # images come with their colours last
    actions = _actions(envs.single_action_space, resolution)
    fields = fields_of(space)  # which also refuses what no network can observe
    if isinstance(space, spaces.Dict | spaces.Tuple):
        return Interface(observation, actions, last_action, [], None, 1.0, fields)
    categories = _categories(space)
    size = sum(n for _, n in categories) or math.prod(space.shape)
    if size > _MAX_INPUTS:
        raise UsageError(f"the observation has {size:,} inputs, and a network takes at most {_MAX_INPUTS:,}")
    pixels = isinstance(space, spaces.Box) and space.dtype == np.uint8 and space.high.max() == 255
    return Interface(observation, actions, last_action, categories, plane_axis, 1 / 255 if pixels else 1.0)


def _categories(space: spaces.Space[Any]) -> list[list[int]]:
    if isinstance(space, spaces.Discrete):
        return [[int(space.start), int(space.n)]]
    if isinstance(space, spaces.MultiDiscrete):
        return [[int(first), int(n)] for first, n in zip(space.start.flat, space.nvec.flat, strict=True)]
    return []


def _actions(space: spaces.Space[Any], resolution: int) -> list[Any]:
    """Every action of a discrete space, or `resolution` evenly spaced values on each continuous axis."""
    if isinstance(space, spaces.Discrete):
        count = int(space.n)
    elif isinstance(space, spaces.Box) and space.is_bounded() and np.issubdtype(space.dtype, np.floating):
        count = resolution ** min(space.low.size, 64)
    else:
        raise UsageError(f"this method cannot act in {space}: it needs Discrete, or a bounded Box of floats")
    if count > _MAX_ACTIONS:
        raise UsageError(f"{space} gives more than the {_MAX_ACTIONS:,} actions that this method can rank")
    if isinstance(space, spaces.Discrete):
        return list(range(int(space.start), int(space.start) + count))
    axes = np.linspace(space.low.ravel(), space.high.ravel(), resolution).T
    return [np.reshape(action, space.shape).tolist() for action in itertools.product(*axes)]
