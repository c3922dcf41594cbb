"""The mutator's building blocks for any observation and action space. They hold nothing about the task."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from funsearch.core import FunsearchError

_LISTED = 32  # a larger array is read through one block, with its indices as holes
_FEW_VALUES = 16  # a whole number with no more values than this may be a code, so it is tested for equality
_UNBOUNDED = 1e6


@dataclass(frozen=True)
class Reading:
    """An expression for one number of an observation, and the range of thresholds worth trying on it."""

    text: str
    low: float
    high: float
    is_whole: bool

    def conditions(self) -> list[str]:
        if not self.is_whole:
            return [f"{self.text} > {_number(self.low, self.high)}"]
        low, high = int(self.low), int(self.high)
        equal = f"{self.text} == {_number(low, high)}"
        return [equal] if high - low <= 1 else [equal, f"{self.text} > {_number(low, high - 1)}"]


def blocks_for(observations: Space[Any], actions: Space[Any], seen: list[Any]) -> dict[str, Any]:
    """The keywords of `Blocks`. `seen` holds observations of `train`, which give the scale of thresholds."""
    readings = list(_readings("obs", observations, seen))
    conditions = [text for each in readings for text in each.conditions()]
    values = [each.text for each in readings if not each.is_whole or isinstance(actions, spaces.Box)]
    start, statements = _acting(actions, has_values=bool(values))
    return {
        "frame": f"action = {start}\n...\nreturn action",
        "statements": statements,
        "conditions": conditions,
        "values": values,
    }


def idle_action(space: Space[Any]) -> Any:
    """The seed program's action: zero, or the nearest to it that the space has.

    Raises:
        FunsearchError: a program cannot act in this space.
    """
    if isinstance(space, spaces.Box):
        return np.clip(np.zeros(space.shape), space.low, space.high).astype(space.dtype).tolist()
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary):
        return (np.zeros(space.shape or (), int) + getattr(space, "start", 0)).tolist()
    raise FunsearchError(
        f"a program cannot act in {space}: actions must be Box, Discrete, MultiDiscrete or MultiBinary."
        " Wrap the environment in a spec of your own (funsearch init)"
    )


def _acting(space: Space[Any], *, has_values: bool) -> tuple[str, list[str]]:
    """The action's first value, and the statements that change it."""
    idle = idle_action(space)
    if isinstance(space, spaces.Discrete):
        choice = _number(int(space.start), int(space.start + space.n - 1))
        return choice, [f"action = {choice}"]
    assert space.shape is not None
    listed = math.prod(space.shape) <= _LISTED
    places = np.ndindex(space.shape) if listed else [(0,) * len(space.shape)]
    statements = []
    for place in places:
        entry = "action" + _subscripts(place if listed else _any_place(space.shape))
        low, high = _action_range(space, place if listed else ...)
        statements.append(f"{entry} = {_number(low, high)}")
        if isinstance(low, float) and has_values:
            statements.append(f"{entry} += {_number(low - high, high - low)} * VALUE")
    return nested_list(idle), statements


def nested_list(value: Any) -> str:
    """A list as text, short even if it is long."""
    if not isinstance(value, list) or np.size(value) <= _LISTED or any(each != value[0] for each in value):
        return repr(value)
    return f"[{nested_list(value[0])} for _ in range({len(value)})]"


def _action_range(space: Space[Any], place: Any) -> tuple[float, float]:
    """The values that all the entries at this index may take."""
    if isinstance(space, spaces.MultiDiscrete):
        return int(space.start[place].max()), int((space.start + space.nvec)[place].min()) - 1
    if not isinstance(space, spaces.Box):
        return 0, 1
    low, high = float(space.low[place].max()), float(space.high[place].min())
    if max(-low, high) > _UNBOUNDED:
        centre = min(max(0.0, low), high)
        low, high = max(low, centre - 1), min(high, centre + 1)
    return (low, high) if np.issubdtype(space.dtype, np.floating) else (int(low), int(high))


def _readings(name: str, space: Space[Any], seen: list[Any]) -> Iterator[Reading]:
    """Text, graphs and sequences give none."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        keys: list[Any] = list(space.keys() if isinstance(space, spaces.Dict) else range(len(space)))
        for key in keys:
            yield from _readings(f"{name}[{key!r}]", space[key], [each[key] for each in seen])
    elif isinstance(space, spaces.Discrete):
        yield Reading(name, int(space.start), int(space.start + space.n - 1), True)
    elif isinstance(space, spaces.Box | spaces.MultiDiscrete | spaces.MultiBinary) and np.size(seen[0]):
        yield from _entries(name, space, np.array(seen))


def _entries(name: str, space: Space[Any], seen: Any) -> Iterator[Reading]:
    assert space.shape is not None
    shape, places = space.shape, list[tuple[Any, ...]]()
    if math.prod(shape) <= _LISTED:
        places += np.ndindex(shape)
    elif len(shape) == 3 and shape[2] <= 4:  # an image: each channel has its own range
        places += [(*_any_place(shape[:2]), channel) for channel in range(shape[2])]
    else:
        places.append(_any_place(shape))
    for place in places:
        where = tuple(slice(None) if isinstance(index, str) else index for index in place)
        text, values = name + _subscripts(place), seen[(slice(None), *where)]
        if np.issubdtype(seen.dtype, np.floating):
            finite = values[np.isfinite(values)]
            low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)
            yield Reading(text, *((low, high) if low < high else (low - 1, high + 1)), False)
        else:
            low, high = _whole_range(space, where, values)
            yield Reading(f"int({text})", low, high, True)  # sums of 8-bit integers would wrap around


def _whole_range(space: Space[Any], where: tuple[Any, ...], values: Any) -> tuple[int, int]:
    """The space's own range if that is short, and else what was seen: a code seldom uses all of a byte."""
    if isinstance(space, spaces.MultiDiscrete):
        return int(space.start[where].min()), int((space.start + space.nvec)[where].max()) - 1
    if not isinstance(space, spaces.Box):
        return 0, 1
    low, high = int(space.low[where].min()), int(space.high[where].max())
    return (low, high) if high - low <= _FEW_VALUES else (int(values.min()), int(values.max()))


def _any_place(shape: tuple[int, ...]) -> tuple[str, ...]:
    return tuple(_number(0, size - 1) for size in shape)


def _subscripts(place: tuple[Any, ...]) -> str:
    return "".join(f"[{index}]" for index in place)


def _number(low: float, high: float) -> str:
    """A hole for a number in this range, which is whole if the bounds are."""
    if isinstance(low, float):
        rounded = float(f"{low:.3g}"), float(f"{high:.3g}")
        low, high = rounded if rounded[0] < rounded[1] else (low, high)
    return f"NUMBER({low!r}, {high!r})" if low < high else repr(low)
