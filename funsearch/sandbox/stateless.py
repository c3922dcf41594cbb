"""Whether an evaluator can be seen to remember nothing, and so needs no fresh process for each candidate.

It errs toward no. The spec is trusted: this guards against accidents, such as a cache or a counter.
"""

import builtins
import dis
from collections.abc import Iterable, Iterator
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any

from funsearch.spec.model import Spec

# Their generators are seeded anew for each input.
_MODULES = {
    "bisect",
    "collections",
    "funsearch",
    "heapq",
    "itertools",
    "math",
    "numpy",
    "random",
    "statistics",
}
_WRITES = {"STORE_GLOBAL", "DELETE_GLOBAL", "STORE_ATTR", "DELETE_ATTR", "IMPORT_NAME"}
_LOOPHOLES = {"setattr", "delattr", "getattr", "globals", "locals", "vars", "exec", "eval", "open"}
_ATOMS = (type(None), bool, int, float, complex, str, bytes, range)


def is_constant(value: Any) -> bool:
    return type(value) in _ATOMS or (type(value) in (tuple, frozenset) and all(map(is_constant, value)))


def keeps_no_state(spec: Spec) -> bool:
    """True if all that the evaluator can reach is constant, or is defined anew for each input."""
    renewed = {each.argval for each in dis.get_instructions(spec.dependents) if each.opname == "STORE_NAME"}
    seen = {*renewed, *spec.form.names}
    if spec.evaluator not in renewed:
        return False
    reachable = [spec.dependents]
    for code in reachable:  # grows as it goes
        for step in _instructions(code):
            name = step.argval
            # `set_printoptions` and `seterr` change NumPy for good; `__dict__` leads anywhere.
            if step.opname in _WRITES or (_is_attribute(step) and name.startswith(("set", "__"))):
                return False
            if step.opname not in ("LOAD_GLOBAL", "LOAD_NAME") or name in seen:
                continue
            seen.add(name)
            value = spec.namespace.get(name)
            if name not in spec.namespace:
                if name in _LOOPHOLES or name.startswith("__") or not hasattr(builtins, name):
                    return False
            elif _is_plain_function(value, spec.namespace):
                reachable.append(value.__code__)  # type: ignore[union-attr]
            elif not (is_constant(value) or _is_harmless_import(value)):
                return False
    return True


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _is_attribute(step: dis.Instruction) -> bool:
    return step.opname in ("LOAD_ATTR", "LOAD_METHOD")


def _is_plain_function(value: Any, namespace: dict[str, Any]) -> bool:
    if type(value) is not FunctionType or value.__globals__ is not namespace:
        return False
    defaults: Iterable[Any] = [*(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values()]
    return not value.__closure__ and not vars(value) and all(map(is_constant, defaults))


def _is_harmless_import(value: Any) -> bool:
    if isinstance(value, BuiltinFunctionType):
        return value.__module__ == "math"
    return isinstance(value, ModuleType) and value.__name__ in _MODULES
