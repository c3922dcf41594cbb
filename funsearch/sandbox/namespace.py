"""What a candidate sees: fresh globals, fuel, guarded builtins, and a repeatable clock and dice."""

import builtins
import copy
import io
import itertools
import operator
import random
import sys
import time
import types
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn

import numpy as np

from funsearch.core import Status
from funsearch.sandbox.limits import KEPT_TEXT, MAX_PRINTED, RECURSION, TICK

Abort = Callable[[Status, str], NoReturn]  # ends the process: a candidate can swallow any exception


class Tank:
    """One instance's fuel. `tick` runs wholly in C until the tank is empty."""

    def __init__(self, allowance: Callable[[], int], abort: Abort) -> None:
        self._allowance, self._abort, self._granted = allowance, abort, 0
        self._left = itertools.repeat(True, 0)
        self.tick = itertools.chain.from_iterable(self._refills()).__next__

    def _refills(self) -> Iterator[Iterator[bool]]:
        while (more := self._allowance() - self._granted) > 0:
            self._granted += more
            self._left = itertools.repeat(True, more)
            yield self._left
        self._abort(Status.TIMEOUT, f"out of fuel after {self._granted:,} loop turns and calls")

    @property
    def used(self) -> int:
        return self._granted - operator.length_hint(self._left)


class Output(io.TextIOBase):
    """Keeps the start of what a candidate prints."""

    def __init__(self, abort: Abort) -> None:
        self.text, self._count, self._abort = "", 0, abort

    def write(self, text: str) -> int:
        if self._count < KEPT_TEXT:
            self.text += text[: KEPT_TEXT - self._count]
        self._count += len(text)
        if self._count > MAX_PRINTED:
            self._abort(Status.ERROR, f"it printed more than the limit of {MAX_PRINTED:,} characters")
        return len(text)


def _refusal(name: str) -> Callable[..., NoReturn]:
    def refuse(*_: Any, **__: Any) -> NoReturn:
        raise PermissionError(f"{name}() is not allowed in the sandbox")

    return refuse


def _stand_in(name: str, members: dict[str, Any]) -> types.ModuleType:
    module = types.ModuleType(name)
    vars(module).update(members)
    return module


def guarded_builtins(output: Output, tanks: Sequence[Tank]) -> dict[str, Any]:
    def clock() -> float:
        """A microsecond for each unit of fuel, so that a program that watches the time repeats exactly."""
        return sum(tank.used for tank in tanks) * 1e-6

    harmless = ("maxsize", "float_info", "version_info", "getsizeof", "getrecursionlimit", "intern", "exit")
    clocks = [name for name in ("time", "monotonic", "perf_counter", "process_time") if hasattr(time, name)]
    stand_ins = {
        "sys": _stand_in(
            "sys",
            {name: getattr(sys, name) for name in harmless}
            | {"stdout": output, "stderr": output}
            | {"setrecursionlimit": lambda limit: sys.setrecursionlimit(min(max(limit, RECURSION), 10**6))},
        ),
        "time": _stand_in("time", dict.fromkeys(clocks, clock) | {"sleep": _refusal("sleep")}),
    }

    def import_(
        name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        from_c = isinstance(fromlist, list)  # an extension's own import passes through the caller's builtins
        return stand_ins[name] if name in stand_ins and not from_c else __import__(name, {}, {}, fromlist)

    refused = ("open", "input", "eval", "exec", "compile", "breakpoint", "help")
    return vars(builtins) | {name: _refusal(name) for name in refused} | {"__import__": import_}


def fresh_globals(
    prelude: dict[str, Any], source: str, guarded: dict[str, Any], tank: Tank
) -> dict[str, Any]:
    """A copy of the spec's globals for one instance, so that no state passes between instances."""
    namespace = prelude | {"__builtins__": guarded, TICK: tank.tick}
    for name, value in prelude.items():
        if type(value) is types.FunctionType and value.__globals__ is prelude:
            rebound = types.FunctionType(
                value.__code__, namespace, None, value.__defaults__, value.__closure__
            )
            rebound.__kwdefaults__ = value.__kwdefaults__
            vars(rebound).update(vars(value))
            namespace[name] = rebound
        elif isinstance(value, list | dict | set | deque | np.ndarray) and name in source:
            namespace[name] = copy.deepcopy(value)
    return namespace


def seed_everything(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)


def remove_entropy() -> None:
    """Generators made without a seed take one from `random`, which is seeded for each instance."""
    seed = random.Random.seed

    def seeded(self: random.Random, a: Any = None, version: int = 2) -> None:
        seed(self, random.getrandbits(64) if a is None else a, version)

    random.Random.seed = seeded  # type: ignore[method-assign]
    random.seed = types.MethodType(seeded, random.seed.__self__)  # type: ignore[attr-defined]
    np.random.bit_generator.randbits = random.getrandbits  # type: ignore[attr-defined]
