"""NumPy's values for the codec, which imports this only when it meets one."""

import math
import re
from typing import Any

import numpy as np

_NUMERIC = re.compile(r"[<>|][biufc]\d{1,2}|[<>]U\d{1,6}")
# The common scalars have a short form: an evaluator may pass tuples of them a million times.
_SCALARS = {64 + place: np.dtype(char) for place, char in enumerate("?bBhHiIlLfd")}
SHORT_CODES: dict[type, int] = {dtype.type: code for code, dtype in _SCALARS.items()}


def is_scalar(value: Any) -> bool:
    return isinstance(value, np.generic)


def parts(value: Any) -> list[Any] | None:
    """The arguments of `build`, if it is an array or scalar that can travel."""
    if (type(value) is np.ndarray or is_scalar(value)) and value.dtype.kind in "biufcU":
        array = np.asarray(value)
        return [array.dtype.str, list(array.shape), array.tobytes()]
    return None


def build(dtype: str, shape: list[int], data: bytes, *, limit: int) -> Any:
    if not _NUMERIC.fullmatch(dtype) or math.prod(max(side, 1) for side in shape) > limit:
        raise ValueError(f"an array of type {dtype!r} and shape {shape}")
    return np.frombuffer(data, dtype).reshape(shape).copy()


def short_scalar(code: int, data: bytes) -> Any:
    return np.frombuffer(data, _SCALARS[code])[0]
