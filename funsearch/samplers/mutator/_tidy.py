"""Simplifies a child, so that it stays readable and equivalent children have the same text."""

import ast
import operator
from collections.abc import Callable
from typing import Any

from funsearch.samplers.mutator._logic import Facts, assume, decide, is_pure, negate
from funsearch.samplers.mutator._trees import contains, key, literal, names, number, places, rounded, walk

_FOLDED: dict[type[ast.AST], Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}
_JUMPS = (ast.Return, ast.Break, ast.Continue, ast.Raise)


def tidy(function: ast.FunctionDef, keep_variables: bool) -> None:
    """Fold constants and drop dead code. A frame's variables are kept even while nothing reads them."""
    _fold_below(function)
    if not (keep_variables or contains(function, ast.Global, ast.Nonlocal)):
        _drop_unread(function)
    function.body = _block(function.body, {}) or [ast.Pass()]


def drop_unused(module: ast.Module, function: str, known: frozenset[str]) -> None:
    """Remove the helpers, constants and imports that nothing uses. `known` names may be used elsewhere."""
    while len(module.body) > 1:
        uses = [set(names(node)) for node in module.body]
        kept = [
            node
            for node, own in zip(module.body, uses, strict=True)
            if not (bound := defined(node))
            or any(name == function or name in known for name in bound)
            or any(name in used for name in bound for used in uses if used is not own)
        ]
        if len(kept) == len(module.body):
            return
        module.body = kept


def defined(node: ast.stmt) -> list[str]:
    """The names that a definition, an import or an assignment binds."""
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return [node.name]
    if isinstance(node, ast.Import | ast.ImportFrom):
        bound = [alias.asname or alias.name.partition(".")[0] for alias in node.names]
        return [] if "*" in bound or getattr(node, "module", "") == "__future__" else bound
    return names(node, ast.Store) if isinstance(node, ast.Assign | ast.AnnAssign) else []


def _fold_below(node: ast.AST) -> None:
    for below in reversed(walk(node)):
        if not isinstance(below, ast.Name | ast.Constant | ast.Attribute | ast.pattern):
            for place in places(below):
                if isinstance(
                    old := place.get(), ast.BinOp | ast.UnaryOp | ast.Compare | ast.IfExp | ast.Call
                ):
                    place.set(_fold(old))


def _fold(node: ast.expr) -> ast.expr:
    match node:
        case ast.BinOp():
            return _fold_arithmetic(node)
        case ast.UnaryOp(ast.USub(), ast.UnaryOp(ast.USub(), operand)):
            return operand
        case ast.Call(ast.Name("abs"), [ast.Call(ast.Name("abs")) as inner]):
            return inner
        case ast.Call(ast.Name("abs"), [operand]) if (value := number(operand)) is not None:
            return literal(abs(value))
        case ast.Call(ast.Name("min" | "max"), [left, right]) if key(left) == key(right) and is_pure(left):
            return left
        case ast.Call(ast.Name("int"), [ast.Constant(bool(truth))]):
            return literal(int(truth))
        case ast.Compare(left, [test], [right]) if type(test) in _FOLDED:
            if number(left) is not None and number(right) is not None:
                return ast.Constant(_FOLDED[type(test)](number(left), number(right)))
            if key(left) == key(right) and is_pure(left):
                return ast.Constant(_FOLDED[type(test)](0, 0))
        case ast.IfExp():
            node.test = decide(node.test, {})
            if isinstance(node.test, ast.Constant):
                return node.body if node.test.value else node.orelse
            if key(node.body) == key(node.orelse) and is_pure(node.test):
                return node.body
        case ast.Call(ast.Name("int"), [ast.UnaryOp(ast.Not()) | ast.BoolOp() as test]):
            node.args = [decide(test, {})]
    return node


def _fold_arithmetic(node: ast.BinOp) -> ast.expr:
    left, right, kind = number(node.left), number(node.right), type(node.op)
    if left is not None and right is not None and kind in _FOLDED:
        value = _FOLDED[kind](left, right)
        return literal(value if isinstance(value, int) else rounded(value, 6))
    # A float operand stays: it may be what makes an integer array a float one.
    neutral = {ast.Add: 0, ast.Sub: 0, ast.Mult: 1}.get(kind)
    if isinstance(right, int) and right == neutral:
        return node.left
    if neutral is not None and left == neutral:
        return ast.UnaryOp(ast.USub(), node.right) if kind is ast.Sub else node.right
    if (
        kind in (ast.Add, ast.Sub)
        and isinstance(node.right, ast.UnaryOp)
        and isinstance(node.right.op, ast.USub)
    ):
        return ast.BinOp(node.left, ast.Sub() if kind is ast.Add else ast.Add(), node.right.operand)
    return node


def _drop_unread(function: ast.FunctionDef) -> None:
    read = set(names(function, ast.Load)) | set(names(function, ast.Del))
    for node in walk(function):
        for field in ("body", "orelse"):
            if isinstance(body := getattr(node, field, None), list) and not isinstance(node, ast.ClassDef):
                body[:] = [
                    s
                    for s in body
                    if (name := _assigned(s)) is None or name in read or _is_updated(name, function)
                ]


def _is_updated(name: str, function: ast.FunctionDef) -> bool:
    """An augmented assignment reads its target, and may change a list or array that others see."""
    return any(isinstance(n, ast.AugAssign) and getattr(n.target, "id", "") == name for n in walk(function))


def _assigned(node: ast.stmt) -> str | None:
    """The variable that a statement sets, if it does nothing else."""
    match node:
        case ast.Assign([ast.Name(name)], value) if is_pure(value):
            return name
    return None


def _block(body: list[ast.stmt], facts: Facts) -> list[ast.stmt]:
    """`facts` are the conditions known on entry. They last until a statement has an effect."""
    result: list[ast.stmt] = []
    pending = body[::-1]
    while pending:
        node = pending.pop()
        replacement = _statement(node, facts)
        if replacement is not None:
            pending += replacement[::-1]
            continue
        if (name := _assigned(node)) and name not in names(node, ast.Load):
            _drop_overwritten(result, name)
        result.append(node)
        is_endless = isinstance(node, ast.While) and isinstance(node.test, ast.Constant)
        if isinstance(node, _JUMPS) or (is_endless and not contains(node, ast.Break)):
            break
        left_by_test = isinstance(node, ast.While) and not (node.orelse or contains(node, ast.Break))
        facts = assume(node.test, False, {}) if left_by_test and isinstance(node, ast.While) else {}
    return result


def _drop_overwritten(before: list[ast.stmt], name: str) -> None:
    for index in reversed(range(len(before))):
        assigned = _assigned(before[index])
        if assigned == name:
            del before[index]
        elif assigned is None or name in names(before[index]):
            return


def _statement(node: ast.stmt, facts: Facts) -> list[ast.stmt] | None:
    """Simplify in place, or else give the statements that should stand instead."""
    match node:
        case ast.Pass():
            return []
        case ast.Assign([ast.Name(target)], ast.Name(source)) if target == source:
            return []
        case ast.If():
            return _branch(node, facts)
        case ast.While():
            on_entry = decide(node.test, facts)
            if isinstance(on_entry, ast.Constant) and not on_entry.value:
                return node.orelse
            node.test = decide(node.test, {})
            node.body = _block(node.body, assume(node.test, True, {})) or [ast.Pass()]
        case ast.For() | ast.With() | ast.Try() | ast.FunctionDef():
            node.body = _block(node.body, {}) or [ast.Pass()]
    return None


def _branch(node: ast.If, facts: Facts) -> list[ast.stmt] | None:
    node.test = decide(node.test, facts)
    if isinstance(node.test, ast.Constant):
        return node.body if node.test.value else node.orelse
    node.body = _block(node.body, assume(node.test, True, facts))
    node.orelse = _block(node.orelse, assume(node.test, False, facts))
    if key(node.body) == key(node.orelse):
        return node.body
    is_negated = isinstance(node.test, ast.UnaryOp) and isinstance(node.test.op, ast.Not)
    has_elif = len(node.orelse) == 1 and isinstance(node.orelse[0], ast.If)
    if not node.body or (is_negated and node.orelse and not has_elif):
        node.test, node.body, node.orelse = negate(node.test), node.orelse, node.body
    match node:
        case ast.If(test, [ast.If(inner, body, [])], []):
            node.test, node.body = decide(ast.BoolOp(ast.And(), [test, inner]), {}), body
        case ast.If(test, [ast.While(inner) as loop], []) if key(test) == key(inner) and is_pure(test):
            return [loop]
    return None
