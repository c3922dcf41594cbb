"""What a candidate may use."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from funsearch.core import Status

if TYPE_CHECKING:
    from funsearch.spec.model import Spec

FILENAME = "<program>"
# Names that our additions to a program use. They are no identifiers, so it cannot shadow them by accident.
TICK, ANNOTATION = "fuel tick", "lenient annotation"
FAILURES = {str(status): status for status in Status if status is not Status.OK}  # all that it may claim

# The standard library, less what serves to reach files, processes, the network or the interpreter.
MODULES = frozenset(
    """__future__ abc argparse array ast base64 binascii bisect bz2 calendar cmath codecs collections colorsys
    configparser contextlib contextvars copy copyreg csv dataclasses datetime decimal difflib dis enum errno
    fnmatch fractions functools gc graphlib gzip hashlib heapq hmac html inspect io ipaddress itertools json
    keyword locale logging lzma math numbers numpy operator pathlib pickle platform pprint queue random re
    reprlib secrets shlex statistics string struct sys textwrap time timeit token tokenize tomllib traceback
    types typing unicodedata unittest uuid warnings weakref zlib""".split()  # noqa: SIM905
)
# Of these modules a program may use only the named parts, unless its spec allows more.
PARTS = {
    "os": ("PathLike", "cpu_count", "environ", "fspath", "getenv", "linesep", "name", "path", "sep"),
    "multiprocessing": ("cpu_count",),
    "threading": ("Lock", "RLock", "local"),
    "urllib": ("parse",),
}
FUEL_PER_STEP = 1_000  # earned by each step of an episode, so that long episodes need no setting
MAX_PLAN = 1_000_000
MAX_PRINTED = 16_000_000  # characters
KEPT_TEXT = 2_000  # characters of output, error and feedback that are stored
RECURSION = 20_000
WALL_PER_CPU = 20  # the wall limit is this many CPU limits: a busy machine must not reach it


@dataclass(frozen=True)
class Limits:
    """For each instance; memory is for the whole process."""

    fuel: int  # 0 if none is counted
    cpu_seconds: float
    memory_mb: int

    @classmethod
    def of(cls, spec: Spec) -> Limits:
        run, kind = spec.run, spec.kind
        fuel = kind.fuel if run.fuel is None else run.fuel
        return cls(int(fuel), run.cpu_seconds or kind.cpu_seconds, int(run.memory_mb or 1024))


def allowed_packages(imports: Iterable[str]) -> frozenset[str]:
    """What a program may import whole, given its spec's `imports`."""
    return MODULES.union(name.partition(".")[0] for name in imports) - {"funsearch"}


def usable_packages(spec: Spec) -> list[str]:
    """What this spec's programs may import beyond the standard library."""
    return sorted(allowed_packages(spec.imports) - sys.stdlib_module_names)


def is_withheld(name: str) -> bool:
    """Whether a file beside a spec stays out of reach: hidden ones may hold keys, and databases scores."""
    return name.startswith(".") or bool(re.search(r"\.(db|sqlite3?)([.-].*)?$", name))


def cause_of(error: BaseException) -> str:
    """Without objects' addresses, which differ between runs."""
    return f"{type(error).__name__}: {re.sub(r' at 0x[0-9a-f]+', '', str(error)[:KEPT_TEXT])}"
