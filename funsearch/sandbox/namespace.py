"""What a candidate sees: fresh globals, fuel, guarded builtins, and a repeatable clock and dice."""

import builtins
import copy
import importlib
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

from funsearch.core import Status
from funsearch.sandbox.limits import KEPT_TEXT, MAX_PRINTED, RECURSION, TICK

_REFUSED = ("open", "input", "eval", "exec", "compile", "breakpoint", "help")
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


def stand_ins(output: Output, tanks: Sequence[Tank]) -> dict[str, types.ModuleType]:
    """What a candidate gets for `sys` and `time`."""
    readings = itertools.count()

    def nanoseconds() -> int:
        """Advances with fuel and with each look at it, so that a program that watches the time repeats."""
        return 1_000 * sum(tank.used for tank in tanks) + 1_000_000 * next(readings)

    clocks: dict[str, Any] = {"sleep": _refusal("sleep")}
    for name in ("time", "monotonic", "perf_counter", "process_time"):
        clocks |= {name: lambda: nanoseconds() / 1e9, f"{name}_ns": nanoseconds}
    harmless = ("maxsize", "float_info", "version_info", "getsizeof", "getrecursionlimit", "intern", "exit")
    system = {name: getattr(sys, name) for name in harmless} | {"stdout": output, "stderr": output}
    system["setrecursionlimit"] = lambda limit: sys.setrecursionlimit(min(max(limit, RECURSION), 10**6))
    return {"sys": _stand_in("sys", system), "time": _stand_in("time", clocks)}


class Globals:
    """Copies of the spec's globals, one for each instance, so that no state passes between instances."""

    def __init__(self, prelude: dict[str, Any], modules: dict[str, types.ModuleType]) -> None:
        def import_(
            name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
        ) -> Any:
            from_c = isinstance(
                fromlist, list
            )  # an extension's own import passes through the caller's builtins
            return modules[name] if name in modules and not from_c else __import__(name, {}, {}, fromlist)

        refused = {name: _refusal(name) for name in _REFUSED}
        self._base = prelude | {"__builtins__": vars(builtins) | refused | {"__import__": import_}}
        self._helpers: dict[str, types.FunctionType] = {}
        self._containers: dict[str, Any] = {}
        self._prelude, self._modules = prelude, modules

    def prepare_for(self, code: types.CodeType) -> None:
        """Find what this program can reach, and so must be copied."""
        prelude, modules, reachable = self._prelude, self._modules, [code]
        for each in reachable:  # grows as it goes
            reachable += [constant for constant in each.co_consts if isinstance(constant, types.CodeType)]
            for name in (prelude.keys() & each.co_names) - self._helpers.keys():
                value = prelude[name]
                if type(value) is types.FunctionType and value.__globals__ is prelude:
                    self._helpers[name] = value
                    reachable.append(value.__code__)
                elif isinstance(value, list | dict | set | deque) or is_array(value):
                    self._containers[name] = value
                elif value is time:
                    self._base[name] = modules["time"]
                elif isinstance(value, types.BuiltinFunctionType) and value.__module__ == "time":
                    self._base[name] = getattr(modules["time"], value.__name__, value)

    def fresh(self, tank: Tank) -> dict[str, Any]:
        namespace = self._base | {TICK: tank.tick} | (self._containers and copy.deepcopy(self._containers))
        for name, helper in self._helpers.items():
            rebound = types.FunctionType(
                helper.__code__, namespace, None, helper.__defaults__, helper.__closure__
            )
            rebound.__kwdefaults__ = helper.__kwdefaults__
            vars(rebound).update(vars(helper))
            namespace[name] = rebound
        return namespace


def is_array(value: Any) -> bool:
    return "numpy" in sys.modules and isinstance(value, sys.modules["numpy"].ndarray)


def seed_everything(seed: int) -> None:
    random.seed(seed)
    if dice := sys.modules.get("numpy.random"):
        dice.seed(seed)


def remove_entropy(numpy: bool = True) -> None:
    """Generators made without a seed take one from `random`, which is seeded now and for each instance."""
    if numpy:
        importlib.import_module("numpy.random").bit_generator.randbits = random.getrandbits
    seed_everything(0)
    seed = random.Random.seed

    def seeded(self: random.Random, a: Any = None, version: int = 2) -> None:
        seed(self, random.getrandbits(64) if a is None else a, version)

    random.Random.seed = seeded  # type: ignore[method-assign]
    random.seed = types.MethodType(seeded, random.seed.__self__)  # type: ignore[attr-defined]
