"""Which arguments of the evolved function are dictionaries, and which of their entries are numbers."""

import ast
from collections.abc import Iterator, Mapping, Sequence
from numbers import Real
from typing import Any

from funsearch.samplers.mutator._scope import arguments

_MAX_KEYS = 64
_MAX_STEPS = 8  # from a call's argument back to where its value is made


def numeric_entries(
    function: ast.FunctionDef, spec: ast.Module, known: Mapping[str, Any]
) -> dict[str, list[str]]:
    """For each dictionary argument, the expressions that read a number from it.

    They come from the function's own arithmetic, and from what the `spec` passes to it, as far as its text
    and the `known` values of its names show.
    """
    found: dict[str, list[str]] = {}
    for node in ast.walk(function):
        is_computed = isinstance(node, ast.BinOp | ast.UnaryOp | ast.AugAssign | ast.Return)
        is_ordered = isinstance(node, ast.Compare) and isinstance(
            node.ops[0], ast.Lt | ast.LtE | ast.Gt | ast.GtE
        )
        for part in ast.iter_child_nodes(node) if is_computed or is_ordered else ():
            match part:
                case ast.Subscript(ast.Name(name), ast.Constant(str(key))) if name in arguments(function):
                    found.setdefault(name, []).append(f"{name}[{key!r}]")
    examples = _Examples(spec, known)
    for name, value in examples.passed_to(function):
        if isinstance(value, Mapping):
            keys = [key for key in value if type(key) is str and isinstance(value[key], Real)]
            found.setdefault(name, []).extend(f"{name}[{key!r}]" for key in keys[:_MAX_KEYS])
    return {name: list(dict.fromkeys(entries)) for name, entries in found.items()}


class _Examples:
    """Guesses a value of an expression in a spec, without running anything. None stands for unknown."""

    def __init__(self, spec: ast.Module, known: Mapping[str, Any]) -> None:
        self._nodes, self._known = list(ast.walk(spec)), known

    def passed_to(self, function: ast.FunctionDef) -> Iterator[tuple[str, Any]]:
        names = arguments(function)
        for call in (node for node in self._nodes if isinstance(node, ast.Call)):
            if getattr(call.func, "id", "") == function.name:
                yield from zip(names, map(self._value, call.args), strict=False)
                yield from (
                    (each.arg, self._value(each.value)) for each in call.keywords if each.arg in names
                )
            elif any(getattr(each.value, "id", "") == function.name for each in call.keywords):  # as a `key`
                items = call.args[0] if call.args else getattr(call.func, "value", call)
                yield from zip(names, [_item(self._value(items))], strict=False)

    def _value(self, node: ast.AST, steps: int = _MAX_STEPS) -> Any:
        if not steps:
            return None
        match node:
            case ast.Constant(value):
                return value
            case ast.Name(name):
                return self._known[name] if name in self._known else self._assigned(name, steps - 1)
            case ast.Dict(keys, values):
                pairs = zip(keys, values, strict=True)
                return {getattr(key, "value", None): self._entry(value, steps) for key, value in pairs}
            case ast.Call(ast.Name("dict"), [], keywords):
                return {each.arg: self._entry(each.value, steps) for each in keywords}
            case ast.DictComp() | ast.Call(ast.Name("dict" | "defaultdict" | "Counter")):
                return {}
            case ast.List([item, *_]) | ast.ListComp(item) | ast.GeneratorExp(item):
                return [self._value(item, steps - 1)]
            case ast.Subscript(whole, index):
                value = self._value(whole, steps - 1)
                return value.get(getattr(index, "value", None)) if isinstance(value, dict) else _item(value)
        return None

    def _entry(self, node: ast.AST, steps: int) -> Any:
        """A computed entry is taken for a number. Selection corrects a wrong guess."""
        value = self._value(node, steps - 1)
        return 0 if value is None else value

    def _assigned(self, name: str, steps: int) -> Any:
        for node in self._nodes:
            match node:
                case ast.Assign([ast.Name(id=target)], value) if target == name:
                    return self._value(value, steps)
                case ast.For(ast.Name(id=target), items) | ast.comprehension(ast.Name(id=target), items) if (
                    target == name
                ):
                    return _item(self._value(items, steps))
        return None


def _item(values: Any) -> Any:
    return values[0] if isinstance(values, Sequence) and values else None
