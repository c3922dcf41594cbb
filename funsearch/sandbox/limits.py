"""What a candidate may use."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

from funsearch.core import Status

if TYPE_CHECKING:
    from funsearch.spec.model import Spec

FILENAME = "<program>"
TICK = "fuel tick"  # no identifier, so that a program cannot name or shadow it by accident
CHANGES_ARGUMENTS = "the function changes its arguments"
FAILURES = {str(status): status for status in Status if status is not Status.OK}  # all that it may claim

MODULES = frozenset(
    """__future__ abc array bisect cmath collections contextlib copy dataclasses decimal enum fractions
    functools graphlib hashlib heapq itertools json logging math numbers numpy operator pprint queue
    random re statistics string struct sys textwrap time traceback types typing warnings weakref""".split()  # noqa: SIM905
)
FUEL_PER_STEP = 1_000  # earned by each step of an episode, so that long episodes need no setting
MAX_PLAN = 1_000_000
MAX_PRINTED = 16_000_000  # characters
KEPT_TEXT = 2_000  # characters of output, error and feedback that are stored
RECURSION = 20_000
WALL_PER_CPU = 20  # the wall limit is this many CPU limits: a busy machine must not reach it


@dataclass(frozen=True)
class Limits:
    """For each instance; memory is for the whole process."""

    fuel: int
    cpu_seconds: float
    memory_mb: int

    @classmethod
    def of(cls, spec: Spec) -> Limits:
        fuel, seconds = (20_000_000, 10.0) if spec.is_policy else (100_000_000, 30.0)
        return cls(
            int(spec.run.fuel or fuel), spec.run.cpu_seconds or seconds, int(spec.run.memory_mb or 1024)
        )


def is_withheld(name: str) -> bool:
    """Whether a file beside a spec stays out of reach: hidden ones may hold keys, and databases scores."""
    return name.startswith(".") or bool(re.search(r"\.(db|sqlite3?)([.-].*)?$", name))


def cause_of(error: BaseException) -> str:
    """Without objects' addresses, which differ between runs."""
    return f"{type(error).__name__}: {re.sub(r' at 0x[0-9a-f]+', '', str(error)[:KEPT_TEXT])}"
