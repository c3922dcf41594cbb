"""A live function as source text, with the imports, constants, helpers and classes that it uses."""

import __future__

import ast
import dataclasses
import inspect
import linecache
import math
import sys
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

from funsearch.code.outline import outline
from funsearch.code.source import parse
from funsearch.core import UsageError
from funsearch.spec.callables import is_library, outer_names

MAX_ITEMS = 100_000  # in one captured array or container

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | ast.Lambda


class Capture:
    """`text` defines `function` under `name`, last. `values` holds all that it needed, by name."""

    def __init__(self, function: FunctionType) -> None:
        self.name = "function" if function.__name__ == "<lambda>" else function.__name__
        self.values: dict[str, Any] = {}
        self._imports: set[str] = set()
        self._statements: list[str] = []
        try:
            self._bind(self.name, function)
        except RecursionError:
            raise UsageError(f"`{self.name}` uses data that holds itself, or is nested too deeply") from None
        lazy = function.__code__.co_flags & __future__.annotations.compiler_flag
        imports = sorted(self._imports, key=lambda line: (line.startswith("from"), line))
        if lazy:
            imports.insert(0, "from __future__ import annotations")
        self.text = "\n\n\n".join(filter(None, ["\n".join(imports), *self._statements])) + "\n"

    def _bind(self, name: str, value: Any) -> None:
        if name in self.values:
            if self.values[name] is not value:
                raise UsageError(f"`{self.name}` and its helpers use two different things named `{name}`")
            return
        self.values[name] = value
        if isinstance(value, ModuleType):
            self._imports.add(f"import {value.__name__}" + f" as {name}" * (name != value.__name__))
        elif _is_own_definition(value) and value.__name__ in (name, "<lambda>"):
            self._define(name, value)
        elif not _is_data(value) and (origin := _library_origin(name, value)):
            self._imports.add("from {} import {}".format(*origin) + f" as {name}" * (name != origin[1]))
        else:
            expression = self._expression(name, value)
            self._statements.append(f"{name} = {expression}")

    def _define(self, name: str, value: Any) -> None:
        original = inspect.unwrap(value)
        node, text = _class_source(original) if isinstance(original, type) else _function_source(original)
        if isinstance(node, ast.Lambda):
            text = f"def {name}({ast.unparse(node.args)}):\n    return {ast.unparse(node.body)}"
        elif original is not value and not node.decorator_list:
            raise UsageError(f"`{name}` was wrapped after its definition: write the wrapper as a decorator")
        scope = _scope(original, node)
        (statement,) = outline(text)
        for used in sorted(statement.uses & scope.keys() - {name}):
            self._bind(used, scope[used])
        for module in _submodules(node, scope):
            self._imports.add(f"import {module}")
        self._statements.append(text)

    def _expression(self, name: str, value: Any) -> str:
        """Source that evaluates to `value`, which is, or is part of, what `name` holds."""
        kind, numpy = type(value), sys.modules.get("numpy")
        is_array = numpy is not None and kind is numpy.ndarray
        if (value.size if is_array else len(value) if kind in (list, tuple, set, dict) else 0) > MAX_ITEMS:
            raise UsageError(f"`{name}` has more than {MAX_ITEMS:,} items: let the evaluator pass it instead")
        if kind is float and not math.isfinite(value):
            return f"float('{value}')"
        if kind in (type(None), bool, int, float, complex, str, bytes, range):
            return repr(value)
        if kind is dict:
            pairs = (f"{self._expression(name, k)}: {self._expression(name, v)}" for k, v in value.items())
            return "{" + ", ".join(pairs) + "}"
        if kind in (list, tuple, set, frozenset):
            items = [self._expression(name, each) for each in value]
            if kind is tuple:
                return "(" + ", ".join(items) + "," * (len(items) == 1) + ")"
            return (
                f"[{', '.join(items)}]" if kind is list else f"{kind.__name__}([{', '.join(sorted(items))}])"
            )
        if numpy and (is_array or isinstance(value, numpy.generic)) and value.dtype.kind in "biufcUS":
            self._bind("np", numpy)
            array = f"np.array({self._expression(name, value.tolist())}, dtype='{value.dtype}')"
            return array if is_array else f"{array}[()]"
        return self._object(name, value)

    def _object(self, name: str, value: Any) -> str:
        own_name = getattr(value, "__name__", "")
        if own_name == "<lambda>":
            own_name = f"{name.lower()}_{len(self.values)}"
        if own_name.isidentifier() and (_is_own_definition(value) or _library_origin(own_name, value)):
            self._bind(own_name, value)
            return own_name
        if dataclasses.is_dataclass(value) and all(each.init for each in dataclasses.fields(value)):
            names = [each.name for each in dataclasses.fields(value)]
            arguments = ", ".join(f"{each}={self._expression(name, getattr(value, each))}" for each in names)
            return f"{self._object(name, type(value))}({arguments})"
        raise UsageError(
            f"`{self.name}` uses `{name}`, whose {type(value).__name__} cannot be written as source."
            " Make it inside the function, or let the evaluator pass its data as an argument"
        )


def _is_data(value: Any) -> bool:
    """Equal numbers and strings may be one object, which a library happens to hold too."""
    return isinstance(value, int | float | complex | str | bytes | tuple | frozenset | None)


def _is_own_definition(value: Any) -> bool:
    if not callable(value) or not isinstance(original := inspect.unwrap(value), FunctionType | type):
        return False
    module = sys.modules.get(original.__module__)
    return module is None or not is_library(module)


def _library_origin(name: str, value: Any) -> tuple[str, str] | None:
    """The library module, and the name in it, from which a user would import the value."""
    package = (getattr(value, "__module__", None) or type(value).__module__).partition(".")[0].lstrip("_")
    found = [
        (module_name, attribute)
        for module_name, module in list(sys.modules.items())
        for attribute in {name, str(getattr(value, "__name__", name))}
        if type(module) is ModuleType and vars(module).get(attribute) is value and is_library(module)
    ]
    return min(
        found,
        key=lambda each: (each[0].partition(".")[0] != package, each[0].count("_"), len(each[0]), each),
        default=None,
    )


def _scope(definition: Any, node: Definition) -> dict[str, Any]:
    """The values of the names that a function's or a class's text may use."""
    if isinstance(node, ast.ClassDef):
        scope = dict(getattr(sys.modules.get(definition.__module__), "__dict__", {}))
        for method in _methods(definition):
            scope |= outer_names(method)
        return {name: value for name, value in scope.items() if name != "__class__"}
    defaults = zip(node.args.defaults, definition.__defaults__ or (), strict=False)
    named = {each.id: value for each, value in defaults if isinstance(each, ast.Name)}  # as in `k=k`
    return definition.__globals__ | named | outer_names(definition)  # type: ignore[no-any-return]


def _methods(kind: type) -> list[FunctionType]:
    return [each for each in vars(kind).values() if isinstance(each, FunctionType)]


def _submodules(node: ast.AST, scope: dict[str, Any]) -> Iterator[str]:
    """Such as `scipy.optimize`, of which a function's names show only `scipy`."""
    for each in ast.walk(node):
        if isinstance(each, ast.Attribute) and (dotted := ast.unparse(each)) in sys.modules:
            package = dotted.partition(".")[0]
            if package in scope and scope[package] is sys.modules.get(package):
                yield dotted


def _function_source(function: FunctionType) -> tuple[Definition, str]:
    code = function.__code__
    linecache.checkcache(code.co_filename)  # its module may have been reloaded
    lines = linecache.getlines(code.co_filename, function.__globals__)
    found = [node for node in _definitions(lines) if _compiles_to(node, code)]
    if not found:
        raise _no_source(function.__name__)
    return found[-1], _text(found[-1], lines)  # of nested lambdas, the innermost that holds all of its code


def _compiles_to(node: Definition, code: CodeType) -> bool:
    if not isinstance(node, ast.Lambda):
        return node.name == code.co_name and first_line(node) == code.co_firstlineno
    body = node.body
    start, end = (body.lineno, body.col_offset), (body.end_lineno or 0, body.end_col_offset or 0)
    places = [(line, column) for line, _, column, _ in code.co_positions() if line and column]
    is_here = code.co_name == "<lambda>" and node.lineno == code.co_firstlineno
    return is_here and bool(places) and all(start <= place <= end for place in places)


def _class_source(kind: type) -> tuple[Definition, str]:
    """A class does not know its notebook cell, so that is the cell of a method, or else the latest."""
    module_file = getattr(sys.modules.get(kind.__module__), "__file__", None)
    files = [each.__code__.co_filename for each in _methods(kind)]
    cells = [name for name, entry in linecache.cache.items() if len(entry) > 1 and entry[1] is None]
    for file in [*files, *([module_file] if module_file else reversed(cells))]:
        lines = linecache.getlines(file)
        for node in reversed(_definitions(lines)):
            if isinstance(node, ast.ClassDef) and node.name == kind.__name__:
                return node, _text(node, lines)
    raise _no_source(kind.__name__)


def _definitions(lines: list[str]) -> list[Definition]:
    try:
        return [node for node in ast.walk(parse("".join(lines))) if isinstance(node, Definition)]
    except SyntaxError:  # the file has been edited since
        return []


def first_line(node: Definition) -> int:
    return min(each.lineno for each in [node, *getattr(node, "decorator_list", ())])


def _text(node: Definition, lines: list[str]) -> str:
    """A definition's own lines, comments included, without the indentation of what encloses it."""
    margin = lines[node.lineno - 1][: node.col_offset]
    own = "".join(line.removeprefix(margin) for line in lines[first_line(node) - 1 : node.end_lineno])
    return own.rstrip()


def _no_source(name: str) -> UsageError:
    return UsageError(
        f"Python has not kept the source of `{name}`, as in `exec`, a `%%time` cell or the `>>>` prompt:"
        " define it elsewhere, or give the seed program as text"
    )
