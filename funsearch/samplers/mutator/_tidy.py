"""Simplifies a child, so that it stays readable and equivalent children have the same text."""

import ast
import operator
from collections.abc import Callable
from typing import Any

from funsearch.samplers.mutator._logic import Facts, assume, decide, forget, is_pure, negate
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


def drop_dead_code(function: ast.FunctionDef, is_framed: bool) -> None:
    """Remove what cannot run, tests whose outcome is known, and assignments that are overwritten."""
    _drop_overwritten(function.body, set())
    function.body = _block(function.body, {}, is_framed) or [ast.Pass()]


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


def fold_constants(node: ast.AST) -> None:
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


def drop_unread(function: ast.FunctionDef) -> None:
    """Remove the assignments to variables that nothing reads."""
    nodes = walk(function)
    if any(isinstance(node, ast.Global | ast.Nonlocal | ast.ClassDef) for node in nodes):
        return
    read = {node.id for node in nodes if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Store)}
    read.update(name for node in nodes if isinstance(node, ast.AugAssign) for name in names(node.target))
    for node in nodes:
        if isinstance(node, ast.FunctionDef | ast.If | ast.For | ast.While):
            for body in (node.body, getattr(node, "orelse", [])):
                body[:] = [s for s in body if not (pairs := _assignments(s)) or read.intersection(pairs)]


def _assignments(node: ast.stmt) -> dict[str, ast.expr]:
    """The variables that a statement sets and their values, if it does nothing else."""
    match node:
        case ast.Assign([ast.Name(name)], value) if is_pure(value):
            return {name: value}
        case ast.Assign([ast.Tuple(targets)], ast.Tuple(values) as value) if is_pure(value):
            pairs = {t.id: v for t, v in zip(targets, values, strict=False) if isinstance(t, ast.Name)}
            return (
                pairs
                if len(pairs) == len(targets) == len(values) and not contains(value, ast.Starred)
                else {}
            )
    return {}


def _block(body: list[ast.stmt], facts: Facts, is_framed: bool) -> list[ast.stmt]:
    """`facts` are the conditions known on entry. They last until a statement has an effect."""
    result: list[ast.stmt] = []
    pending = body[::-1]
    while pending:
        node = pending.pop()
        replacement = _statement(node, facts, is_framed)
        if replacement is not None:
            pending += replacement[::-1]
            continue
        result.append(node)
        is_endless = isinstance(node, ast.While) and isinstance(node.test, ast.Constant)
        if isinstance(node, _JUMPS) or (is_endless and not contains(node, ast.Break)):
            break
        if isinstance(node, ast.While) and not (node.orelse or contains(node, ast.Break)):
            facts = assume(node.test, False, {})
        elif facts and is_framed and not isinstance(node, ast.If | ast.While):
            facts = forget(facts, _touched(node))
        else:
            facts = forget(facts, changed) if facts and (changed := _assignments(node)) else {}
    return result


def _touched(block: ast.stmt) -> set[str]:
    """What a block may change: the variables that it sets, and the objects that it calls or alters."""
    touched = set(names(block, ast.Store))
    for node in walk(block):
        if isinstance(node, ast.Call):
            touched.update(names(node.func if isinstance(node.func, ast.Attribute) else node))
        elif isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
            touched.update(names(node.value))
    return touched


def _drop_overwritten(body: list[ast.stmt], doomed: set[str]) -> set[str]:
    """`doomed` variables are set again after `body` before anything reads them. Gives those before it."""
    for index in reversed(range(len(body))):
        node = body[index]
        if pairs := _assignments(node):
            kept = {name: value for name, value in pairs.items() if name not in doomed}
            if len(kept) < min(len(pairs), 2):
                body[index : index + 1] = [
                    ast.Assign([ast.Name(name, ast.Store())], value, lineno=1) for name, value in kept.items()
                ]
            doomed = doomed.union(pairs).difference(*map(names, pairs.values()))
        elif isinstance(node, ast.If):
            doomed = _drop_overwritten(node.body, doomed) & _drop_overwritten(node.orelse, doomed)
            doomed = doomed.difference(names(node.test)) if is_pure(node.test) else set()
        else:
            doomed = set()
            if isinstance(node, ast.For | ast.While):
                _drop_overwritten(node.body, set())
    return doomed


def _statement(node: ast.stmt, facts: Facts, is_framed: bool) -> list[ast.stmt] | None:
    """Simplify in place, or else give the statements that should stand instead."""
    match node:
        case ast.Pass():
            return []
        case ast.Assign([ast.Name(target)], ast.Name(source)) if target == source:
            return []
        case ast.If():
            return _branch(node, facts, is_framed)
        case ast.While():
            on_entry = decide(node.test, facts)
            if isinstance(on_entry, ast.Constant) and not on_entry.value:
                return node.orelse
            was_constant, node.test = isinstance(node.test, ast.Constant), decide(node.test, {})
            if isinstance(node.test, ast.Constant) and not was_constant and not contains(node, *_JUMPS):
                return node.body  # an edit made `a or not a`; an endless loop would bury all that follows
            node.body = _block(node.body, assume(node.test, True, {}), is_framed) or [ast.Pass()]
        case ast.For() | ast.With() | ast.Try() | ast.FunctionDef():
            node.body = _block(node.body, {}, is_framed) or [ast.Pass()]
    return None


def _branch(node: ast.If, facts: Facts, is_framed: bool) -> list[ast.stmt] | None:
    node.test = decide(node.test, facts)
    if isinstance(node.test, ast.Constant):
        return node.body if node.test.value else node.orelse
    node.body = _block(node.body, assume(node.test, True, facts), is_framed)
    node.orelse = _block(node.orelse, assume(node.test, False, facts), is_framed)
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
