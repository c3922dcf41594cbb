"""What a running program sees: its globals and builtins, its fuel counter, and where it prints."""

import builtins
import contextlib
import dataclasses
import io
import itertools
import operator
import sys
import typing
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any, NoReturn

from funsearch.core import Status
from funsearch.sandbox.imports import Deny, Importer
from funsearch.sandbox.limits import ANNOTATION, KEPT_TEXT, MAX_PRINTED, TICK
from funsearch.sandbox.prelude import Prelude

MODULE = "candidate"
Abort = Callable[[Status, str], NoReturn]  # ends the process: a candidate can swallow any exception


class FuelCounter:
    """One instance's fuel. `tick` runs wholly in C until what was granted is used up."""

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

    encoding = "utf-8"

    def __init__(self, abort: Abort) -> None:
        self.text, self._count, self._abort = "", 0, abort

    def write(self, text: str) -> int:
        if self._count < KEPT_TEXT:
            self.text += text[: KEPT_TEXT - self._count]
        self._count += len(text)
        if self._count > MAX_PRINTED:
            self._abort(Status.ERROR, f"it printed more than the limit of {MAX_PRINTED:,} characters")
        return len(text)


class Namespaces:
    """Makes the globals of each instance, and frees them."""

    def __init__(self, prelude: Prelude, importer: Importer) -> None:
        self.prelude = prelude
        self.reached: set[str] = set()  # what the program can reach of the prelude
        self.in_place = False  # this process serves one instance, so the prelude itself will do
        self._made: list[dict[str, Any]] = []
        refused = {name: _refusal(name, importer.deny) for name in ("eval", "exec", "compile", "breakpoint")}
        missing = {name: _missing(name) for name in ("open", "input", "help")}
        self._builtins = (
            vars(builtins) | refused | missing | {"__import__": importer, ANNOTATION: _annotation}
        )

    def fresh(self, counter: FuelCounter) -> dict[str, Any]:
        if self.in_place:
            namespace = self.prelude.namespace
        else:
            # A real module, since dataclasses and pickle look for a class's module by its name.
            module = sys.modules[MODULE] = ModuleType(MODULE)
            self._made.append(namespace := vars(module))
            self.prelude.copy_into(namespace, self.reached)
        # Last, because a function keeps the builtins that it was made with, and the spec's are trusted.
        namespace.update({"__name__": MODULE, "__builtins__": self._builtins, TICK: counter.tick})
        return namespace

    def release(self) -> bool:
        """Empty those made so far, which libraries' caches may still refer to. Returns whether any were."""
        made, self._made = self._made, []
        for namespace in made:
            namespace.clear()
        return bool(made)


def _refusal(name: str, deny: Deny) -> Callable[..., NoReturn]:
    return lambda *_, **__: deny(f"{name}() is not allowed in the sandbox")


def _missing(name: str) -> Callable[..., NoReturn]:
    """A program may catch this one, as it would where a file or a terminal is missing."""

    def refuse(*_: Any, **__: Any) -> NoReturn:
        raise PermissionError(f"{name}() is not allowed in the sandbox")

    return refuse


def _annotation(value: Callable[[], Any], text: str) -> Any:
    """An annotation's value, or its text if it has none."""
    with contextlib.suppress(Exception):
        return value()
    # It may name something of its class, or a `ClassVar` that was not imported.
    frame = sys._getframe(1)
    with contextlib.suppress(Exception):
        return eval(text, vars(typing) | vars(dataclasses) | frame.f_globals, frame.f_locals)
    return text
