"""An evaluator that was given as a Python callable: pickling it for workers, and telling it from others.

What the evaluator's own module or notebook defines travels by value. Other modules are imported by name.
"""

import contextlib
import copyreg
import dis
import functools
import hashlib
import inspect
import io
import sys
import sysconfig
from collections.abc import Callable, Iterator
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

from funsearch.code.source import canonical, read_source
from funsearch.core import UsageError

MAX_PICKLED_BYTES = 100_000_000

_ATOMS = frozenset({type(None), bool, int, float, complex, str, range})
_CACHED = type(functools.cache(len))
# Python adds these to a class, some only once it is first used.
_INCIDENTAL = {"__dict__", "__weakref__", "__doc__", "__module__", "__firstlineno__", "__slotnames__"}


def is_library(module: ModuleType) -> bool:
    """Whether a module is installed or built in, as opposed to the user's own script, notebook or files."""
    file = getattr(module, "__file__", None)
    if file is None:
        return module.__name__ != "__main__" and not hasattr(module, "__path__")
    return module.__name__ != "__main__" and is_library_file(file)


def is_library_file(file: str) -> bool:
    homes = (Path(sysconfig.get_path("stdlib")), Path(__file__).parents[1])
    path = Path(file)
    return any(map(path.is_relative_to, homes)) or bool({"site-packages", "dist-packages"} & set(path.parts))


def outer_names(function: FunctionType) -> dict[str, Any]:
    """The globals that a function reads, and the variables of its closure."""
    used = sorted(set(_global_names(function.__code__)))
    found = {name: function.__globals__[name] for name in used if name in function.__globals__}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # not assigned yet
            found[name] = cell.cell_contents
    return found


def _global_names(code: CodeType) -> Iterator[str]:
    yield from (
        step.argval for step in dis.get_instructions(code) if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")
    )
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _global_names(constant)


def _home(evaluator: Callable[..., Any]) -> ModuleType | None:
    """The user's module that defines the evaluator. Importing it in a worker might start the search anew."""
    module = inspect.getmodule(evaluator.func if isinstance(evaluator, functools.partial) else evaluator)
    return None if module is None or is_library(module) else module


def pickled(evaluator: Callable[..., Any], inputs: object) -> bytes:
    """The pair of both, for `pickle.loads` in a worker. Raises `UsageError` if they cannot be sent."""
    import cloudpickle  # type: ignore[import-untyped,unused-ignore]

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, value: Any) -> Any:
            if isinstance(value, _CACHED):  # it would go by name, which a worker cannot find in a notebook
                return _cached_anew, (value.__wrapped__, value.cache_parameters())
            if isinstance(value, functools.cached_property):  # in Python 3.11 it holds a lock
                return functools.cached_property, (value.func,), {"attrname": value.attrname}
            return super().reducer_override(value)

    stream = io.BytesIO()
    with contextlib.ExitStack() as stack:
        home = _home(evaluator)
        if home and home.__name__ not in cloudpickle.list_registry_pickle_by_value():
            cloudpickle.register_pickle_by_value(home)
            stack.callback(cloudpickle.unregister_pickle_by_value, home)
        try:
            Pickler(stream).dump((evaluator, inputs))
        except Exception as error:  # pickling runs the user's own methods
            raise UsageError(
                f"the evaluator or its inputs cannot be sent to a worker process: {error}."
                " Open files, connections and locks inside the evaluator"
            ) from None
    if stream.tell() > MAX_PICKLED_BYTES:
        raise UsageError(
            f"the evaluator and its inputs hold more than {MAX_PICKLED_BYTES // 10**6} MB:"
            " let the evaluator read its data from a file"
        )
    return stream.getvalue()


def _cached_anew(function: Callable[..., Any], settings: dict[str, Any]) -> Any:
    return functools.lru_cache(**settings)(function)


class Fingerprinter:
    """Hashes an evaluator's code and data alike in every process, wherever its lines stand.

    A pickle will not do: it holds file names, line numbers and the accidental order of sets.
    """

    def __init__(self, evaluator: Callable[..., Any]) -> None:
        self._by_value = {"__main__", getattr(_home(evaluator), "__name__", "")}
        self._known: dict[int, tuple[object, str]] = {}  # holding each value keeps its id from being reused

    def has_reached(self, value: object) -> bool:
        return id(value) in self._known

    def of(self, value: object) -> str:
        if type(value) in _ATOMS:
            return hex(value) if type(value) is int else repr(value)  # `repr` refuses huge integers
        if id(value) not in self._known:
            self._known[id(value)] = value, "cycle"
            data = value if type(value) is bytes else ascii([*map(self.of, self._parts(value))]).encode()
            self._known[id(value)] = value, hashlib.sha256(data).hexdigest()[:16]
        return self._known[id(value)][1]

    def _parts(self, value: Any) -> list[Any]:
        kind = type(value)
        if kind in (list, tuple):
            return [kind.__name__, *value]
        if kind in (dict, MappingProxyType):
            return ["dict", *value, *value.values()]
        if isinstance(value, set | frozenset):
            return [kind, *sorted(map(self.of, value))]
        if isinstance(value, ModuleType):
            return [value.__name__, *self._module_parts(value)]
        if isinstance(value, FunctionType | type) and (module := self._imported_from(value)):
            return [value.__qualname__, module]
        return _definition_parts(value) or _pickled_parts(value)

    def _imported_from(self, value: FunctionType | type) -> ModuleType | None:
        module = sys.modules.get(value.__module__)
        is_nested = "<" in value.__qualname__ or hasattr(value, "__wrapped__")
        if module and is_library(module):  # a library's decorator or factory may hold the user's code
            return None if is_nested else module
        return None if is_nested or value.__module__ in self._by_value else module

    def _module_parts(self, module: ModuleType) -> list[Any]:
        """For a user's module: its code, and the user's other modules that it takes names from."""
        file = Path(getattr(module, "__file__", None) or "")
        if is_library(module) or module.__name__ in self._by_value:
            return []
        members = [
            each for each in vars(module).values() if isinstance(each, ModuleType | FunctionType | type)
        ]
        others = {each for each in map(inspect.getmodule, members) if each and not is_library(each)}
        code = canonical(read_source(file)) if file.suffix == ".py" and file.is_file() else ""
        return [code, *sorted(others, key=lambda each: each.__name__)]


def _definition_parts(value: Any) -> list[Any]:
    """What decides the behaviour of code; empty for data."""
    match value:
        case CodeType():
            arguments = (value.co_argcount, value.co_kwonlyargcount, value.co_varnames)
            return [value.co_code, value.co_consts, value.co_names, value.co_exceptiontable, arguments]
        case FunctionType():
            return [value.__code__, value.__defaults__, value.__kwdefaults__, vars(value), outer_names(value)]
        case MethodType():
            return [value.__func__, value.__self__]
        case type():
            members = {name: each for name, each in vars(value).items() if name not in _INCIDENTAL}
            return [value.__name__, value.__bases__, members]
        case property():
            return [value.fget, value.fset]
        case functools.cached_property():
            return [value.func]
        case _ if "__wrapped__" in dir(value):  # a static method, a cache, or a compiled function
            return [type(value), value.__wrapped__]
    return []


def _pickled_parts(value: Any) -> list[Any]:
    """What a pickle would hold of an object."""
    reducer = copyreg.dispatch_table.get(type(value))
    try:
        reduced = reducer(value) if reducer else value.__reduce_ex__(4)
    except Exception:  # a descriptor, say; if its state matters, `pickled` refuses it
        return [type(value)]
    if isinstance(reduced, str):
        return [getattr(value, "__module__", None), reduced]
    return [*reduced[:3], *(list(items or ()) for items in reduced[3:5])]  # the last two are iterators
