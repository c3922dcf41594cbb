"""What a network must be like to fit an environment's spaces."""

import math
from collections.abc import Iterator
from typing import Any, TypedDict

import numpy as np
from gymnasium import spaces

from funsearch.core import UsageError

_MAX_INPUTS = 100_000
_MAX_OUTPUTS = 10_000
_LEAST_SIDE, _POOLED_SIDE = 32, 64  # an image has at least the first, and is shrunk to at most the second
_MAX_PLANES = 16
_UNBOUNDED = 1e18  # in place of an action's missing bound, which JSON could not hold
# An input that hardly varies in training is not magnified by more than one over this.
_LEAST_SPREAD = {"numbers": 1e-4, "integers": 1.0, "categories": 1.0, "image": 0.25}

Field = dict[str, Any]
"""A part of the observation: its `path` of keys, `kind` and `size` in inputs, and what its kind needs."""


class Actions(TypedDict):
    """Each list has an entry for each number of an action. An output `y` means `zero + unit * y`."""

    choices: list[int]  # how many values each can take; empty for a Box
    zero: list[float]
    unit: list[float]
    low: list[float]
    high: list[float]
    whole: bool  # a Box of integers
    dtype: str
    shape: list[int]


class Design(TypedDict):
    fields: list[Field]
    image: list[int]  # the rows, columns and planes of the first field, if it is an image
    actions: Actions
    env_options: dict[str, str]


def design_for(observations: spaces.Space[Any], actions: spaces.Space[Any], **env_options: str) -> Design:
    """Raises `UsageError`, naming the space, if no network fits."""
    fields = fields_of(observations)
    image = fields[0].get("pooled", [])
    return Design(fields=fields, image=image, actions=actions_of(actions), env_options=env_options)


def fields_of(space: spaces.Space[Any]) -> list[Field]:
    """The parts of an observation that `encode` reads, images first. Raises `UsageError` as `design_for`."""
    fields = sorted(_fields(space, []), key=lambda field: field["kind"] != "image")
    if not fields:
        raise UsageError(f"a network cannot observe {space}: it holds no numbers")
    _check_width(sum(field["size"] for field in fields))
    return fields


def width_of(design: Design) -> int:
    """How many numbers an encoded observation has."""
    return sum(field["size"] for field in design["fields"])


def least_spreads(design: Design) -> Any:
    fields = design["fields"]
    return np.repeat([_LEAST_SPREAD[field["kind"]] for field in fields], [field["size"] for field in fields])


def _fields(space: spaces.Space[Any], path: list[Any]) -> Iterator[Field]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, part in space.spaces.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces):
            yield from _fields(part, [*path, key])
    elif isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        starts, counts = _categories(space)
        _check_width(sum(counts))
        values = [start + i for start, count in zip(starts, counts, strict=True) for i in range(count)]
        yield {"path": path, "kind": "categories", "size": len(values), "counts": counts, "values": values}
    elif isinstance(space, spaces.Box | spaces.MultiBinary):
        kind = "numbers" if np.issubdtype(space.dtype, np.floating) else "integers"
        yield {"path": path} | (_image(space) or {"kind": kind, "size": math.prod(space.shape)})
    elif not _is_text(space):
        raise UsageError(
            f"a network cannot observe {space}: use Box, MultiBinary, Discrete or MultiDiscrete, "
            "alone or in a Dict or Tuple"
        )


def _is_text(space: spaces.Space[Any]) -> bool:
    """MiniGrid's missions have a space of their own, whose dtype is `str`."""
    return isinstance(space, spaces.Text) or (space.dtype is not None and space.dtype.kind == "U")


def _check_width(size: int) -> None:
    if size > _MAX_INPUTS:
        raise UsageError(f"the observation has {size:,} inputs, and a network takes at most {_MAX_INPUTS:,}")


def _categories(space: spaces.Discrete[Any] | spaces.MultiDiscrete[Any]) -> tuple[list[int], list[int]]:
    """Each variable's first value, and its number of values."""
    counts = space.n if isinstance(space, spaces.Discrete) else space.nvec
    return np.ravel(space.start).tolist(), np.ravel(counts).tolist()


def _image(space: spaces.Box | spaces.MultiBinary) -> Field | None:
    """None unless it is large enough for convolutions. MiniGrid's 7x7 view is read as plain numbers."""
    shape = [*space.shape, 1] if len(space.shape) == 2 and space.dtype == np.uint8 else list(space.shape)
    if len(shape) != 3:
        return None
    plane_axis = 0 if shape[0] < shape[2] else 2
    sides = shape[1:] if plane_axis == 0 else shape[:2]
    pool = math.ceil(max(sides) / _POOLED_SIDE)
    if min(sides) < max(_LEAST_SIDE, 8 * pool) or shape[plane_axis] > _MAX_PLANES:
        return None
    pooled = [sides[0] // pool, sides[1] // pool, shape[plane_axis]]
    scale = 1 / 255 if isinstance(space, spaces.Box) and space.high.max() == 255 else 1.0
    reading = {"shape": shape, "plane_axis": plane_axis, "pool": pool, "scale": scale}
    return {"kind": "image", "size": math.prod(pooled), "pooled": pooled, **reading}


def actions_of(space: spaces.Space[Any]) -> Actions:
    choices: list[int] = []
    if isinstance(space, spaces.Box):
        bounded = (space.bounded_below & space.bounded_above).ravel()
        low, high = np.clip([space.low.ravel(), space.high.ravel()], -_UNBOUNDED, _UNBOUNDED, dtype=float)
        zero = np.where(bounded, (high + low) / 2, np.clip(0, low, high))
        unit = np.where(bounded, (high - low) / 2, 1)
    elif isinstance(space, spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary):
        size = math.prod(space.shape or ())
        starts, choices = (
            ([0] * size, [2] * size) if isinstance(space, spaces.MultiBinary) else _categories(space)
        )
        low = zero = np.array(starts)
        high, unit = low + choices - 1, np.ones(size, int)
    else:
        raise UsageError(f"a network cannot act in {space}: use Box, Discrete, MultiDiscrete or MultiBinary")
    if len(low) * max(choices, default=1) > _MAX_OUTPUTS:
        raise UsageError(f"{space} needs more than the {_MAX_OUTPUTS:,} outputs that a network may have")
    return Actions(
        choices=choices,
        zero=zero.tolist(),
        unit=unit.tolist(),
        low=low.tolist(),
        high=high.tolist(),
        whole=not choices and not np.issubdtype(space.dtype, np.floating),
        dtype=str(space.dtype),
        shape=list(space.shape or ()),
    )
