"""Numba's compiler, with the types that it lacks.

Its cache notices changes only in a function's own file: after editing a compiled function that others call,
delete the `__pycache__` folders.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


def compiled(function: F) -> F:
    try:
        return cast(F, numba.njit(cache=True)(function))
    except RuntimeError:  # no folder is writable, so each process has to compile
        return cast(F, numba.njit(function))
