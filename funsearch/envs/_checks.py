"""Checks of arguments, instances and actions. Each returns the value or raises a `ValueError` naming it."""

import reprlib
from collections.abc import Callable, Mapping, Sequence
from numbers import Real
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

N = TypeVar("N", int, float)

MAX_STEPS = 10**9


def refusal(name: str, expected: str, value: object) -> ValueError:
    return ValueError(f"{name} must be {expected}, not {reprlib.repr(value)}")


def integer(name: str, value: Any, low: int, high: int) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or not low <= value <= high:
        raise refusal(name, f"an integer from {low} to {high}", value)
    return int(value)


def number(name: str, value: Any, low: float, high: float) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not low <= value <= high:  # type: ignore[operator]
        raise refusal(name, f"a number from {low:g} to {high:g}", value)
    return float(value)


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise refusal(name, "True or False", value)
    return bool(value)


def choice(name: str, value: Any, choices: Sequence[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise refusal(name, " or ".join(map(repr, choices)), value)
    return value


def is_list(value: object) -> bool:
    return isinstance(value, list | tuple | range) or (isinstance(value, np.ndarray) and value.ndim > 0)


def items(name: str, value: Any, form: str, count: int | None = None) -> list[Any]:
    if not is_list(value) or count not in (None, len(value)):
        raise refusal(name, form, value)
    return list(value)


def interval(name: str, value: Any, read: Callable[[Any], N]) -> tuple[N, N]:
    low, high = map(read, items(name, value, "(low, high)", 2))
    if low > high:
        raise refusal(name, "(low, high), in that order", value)
    return low, high


def field(instance: object, name: str) -> Any:
    if not isinstance(instance, Mapping):
        raise refusal("an instance", "a dictionary", instance)
    if name not in instance:
        raise ValueError(f"the instance has no {name!r}")
    return instance[name]


def discrete_actions(actions: Any, episodes: int, choices: int) -> NDArray[np.int64]:
    """A fresh array, of the one type that the compiled rules take. They check its range, which is cheaper."""
    array = np.asarray(actions)
    if array.shape != (episodes,) or array.dtype.kind not in "iub":
        raise bad_discrete_actions(array, episodes, choices)
    return array.astype(np.int64)


def bad_discrete_actions(actions: NDArray[Any], episodes: int, choices: int) -> ValueError:
    if actions.shape != (episodes,):
        return ValueError(f"expected one integer action for each of {episodes} episodes, not {actions.shape}")
    values = actions.tolist()
    wrong = (action for action in values if not isinstance(action, int) or not 0 <= action < choices)
    return refusal("an action", f"an integer from 0 to {choices - 1}", next(wrong, actions))
