"""A program's `import`. One that is not allowed succeeds, and the first use of what it gave is denied."""

import sys
from collections.abc import Callable, Collection, Iterable
from typing import Any, NoReturn

from funsearch.sandbox.limits import PARTS, RECURSION, allowed_packages

Deny = Callable[[str], NoReturn]  # ends the process: a program could swallow an exception, and go another way

_INTERNALS_OF_SYS = (
    "_getframe", "_current_frames", "addaudithook", "meta_path", "modules", "path_hooks", "setprofile",
    "settrace",
)  # fmt: skip
_USES = """call getitem setitem delitem setattr iter next len bool contains enter repr str format int float
    index eq ne lt le gt ge neg add radd sub rsub mul rmul truediv rtruediv floordiv rfloordiv pow rpow or ror
    and rand instancecheck subclasscheck fspath""".split()  # noqa: SIM905


def denial(name: str) -> str:
    """Why a program cannot use this package, or this part of one, and what would let it."""
    package = name.partition(".")[0]
    if package in ("funsearch", ""):
        return f"importing {name} is not allowed to any program"
    if package == "sys":
        return f"{name} reaches into the interpreter, which is not allowed"
    what = name if name != package and package in PARTS else f"importing {name}"
    return (
        f'{what} is not allowed: a spec allows it with @funsearch.run(imports=["{package}"]),'
        f" or a command with --option imports={package}"
    )


class _Denied:
    """Stands for a module that is not allowed, and for all that is in it."""

    def __init__(self, name: str, importer: "Importer") -> None:
        vars(self).update(_name=name, _importer=importer)

    def __getattr__(self, name: str) -> Any:
        if name == "__all__":
            self._importer.starred = self._name
            return ()
        return self

    def _use(self, *_: Any, **__: Any) -> NoReturn:
        deny: Deny = self._importer.deny
        deny(denial(self._name))


for _use in _USES:
    setattr(_Denied, f"__{_use}__", _Denied._use)


class _Partial:
    """A module of which only some names are allowed."""

    def __init__(self, name: str, names: Iterable[str], importer: "Importer", **own: Any) -> None:
        vars(self).update(own, __name__=name, __all__=tuple(names), _importer=importer)

    def __getattr__(self, name: str) -> Any:
        if name in self.__all__ or (self.__name__ == "sys" and name not in _INTERNALS_OF_SYS):
            return getattr(__import__(self.__name__, fromlist=[name]), name)
        return _Denied(f"{self.__name__}.{name}", self._importer)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(__import__(self.__name__), name, value)


class Importer:
    """A program's `__import__`."""

    def __init__(self, imports: Collection[str], deny: Deny) -> None:
        self.deny = deny
        self.starred = ""  # the last denied module of a `from ... import *`, whose names are then missing
        self._allowed = allowed_packages(imports)
        self._partial = {
            name: _Partial(name, names, self) for name, names in PARTS.items() if name not in self._allowed
        }
        public = [name for name in dir(sys) if not name.startswith("_") and name not in _INTERNALS_OF_SYS]
        self._partial["sys"] = _Partial("sys", public, self, setrecursionlimit=_set_recursion_limit)

    def __call__(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        package, _, rest = name.partition(".")
        # An extension's own import passes through its caller's builtins, and is known by its list.
        if isinstance(fromlist, list) and package != "funsearch":
            return __import__(name, {}, {}, fromlist)
        if level == 0 and package in self._partial:
            partial = self._partial[package]
            if not (rest and fromlist):
                return partial
            if rest not in partial.__all__:
                return _Denied(name, self)
        elif level or package not in self._allowed:
            return _Denied("." * level + name, self)
        return __import__(name, {}, {}, fromlist)


def _set_recursion_limit(limit: int) -> None:
    sys.setrecursionlimit(min(max(limit, RECURSION), 10**6))
