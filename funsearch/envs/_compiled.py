"""Numba's compiler, with the types that it lacks."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


def compiled(function: F) -> F:
    try:
        return cast(F, numba.njit(cache=True)(function))
    except RuntimeError:  # no folder is writable, so each process has to compile
        return cast(F, numba.njit(function))
