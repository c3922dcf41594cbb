"""What can be known of a program's conditions and variables without running it."""

import ast
from collections.abc import Collection, Mapping
from typing import Any

from funsearch.samplers.mutator._trees import ORDERINGS, contains, key, names, number, walk

Facts = Mapping[Any, bool]  # the truth of some conditions, by their key

_OPPOSITES: dict[type[ast.cmpop], type[ast.cmpop]] = {
    ast.Lt: ast.GtE,
    ast.Gt: ast.LtE,
    ast.Eq: ast.NotEq,
    ast.In: ast.NotIn,
    ast.Is: ast.IsNot,
}
_OPPOSITES |= {second: first for first, second in _OPPOSITES.items()}
_PURE_CALLS = ("abs", "min", "max", "len", "sum", "int", "float")
_BOUND = object()  # marks a fact that bounds an expression
_PROGRESS = (ast.Yield, ast.YieldFrom, ast.Return, ast.Break, ast.Raise)
_MAX_PATHS = 32


def is_pure(node: ast.expr) -> bool:
    """Whether evaluating it changes nothing, and gives the same again."""
    return not any(
        isinstance(below, ast.Yield | ast.YieldFrom | ast.NamedExpr | ast.Await)
        or (isinstance(below, ast.Call) and getattr(below.func, "id", "") not in _PURE_CALLS)
        for below in walk(node)
    )


def negate(test: ast.expr) -> ast.expr:
    match test:
        case ast.UnaryOp(ast.Not(), operand):
            return operand
        case ast.Constant(value):
            return ast.Constant(not value)
        case ast.Compare(left, [operator], right):
            return ast.Compare(left, [_OPPOSITES[type(operator)]()], right)
    return ast.UnaryOp(ast.Not(), test)


def decide(test: ast.expr, facts: Facts) -> ast.expr:
    """A simpler condition with the same truth wherever the facts hold."""
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        return negate(decide(test.operand, facts))
    if not isinstance(test, ast.BoolOp):
        known = facts.get(key(test), _implied(test, facts)) if facts else None
        return test if known is None else ast.Constant(known)
    neutral = isinstance(test.op, ast.And)
    kept: list[ast.expr] = []
    for operand in test.values:
        operand = decide(operand, facts)
        if isinstance(operand, ast.Constant):
            if bool(operand.value) != neutral:
                return ast.Constant(not neutral)
        else:
            is_same = isinstance(operand, ast.BoolOp) and type(operand.op) is type(test.op)
            kept += operand.values if is_same and isinstance(operand, ast.BoolOp) else [operand]
            facts = assume(operand, neutral, facts)
    return ast.BoolOp(test.op, kept) if len(kept) > 1 else kept[0] if kept else ast.Constant(neutral)


def _implied(test: ast.expr, facts: Facts) -> bool | None:
    """The truth of `a < 2`, say, where `a < 1` is known."""
    if bound := _bound(test):
        subject, is_upper, limit = bound
        for known_upper, known in (fact[2:] for fact in facts if fact[:2] == (_BOUND, subject)):
            if known < limit if known_upper else known > limit:
                return bool(known_upper == is_upper)
    return None


def _bound(test: ast.expr) -> tuple[Any, bool, float] | None:
    """What a comparison with a number is about, whether it bounds that from above, and the number."""
    if isinstance(test, ast.Compare) and len(test.ops) == 1 and isinstance(test.ops[0], ORDERINGS):
        limit = number(test.comparators[0])
        return None if limit is None else (key(test.left), isinstance(test.ops[0], ast.Lt | ast.LtE), limit)
    return None


def forget(facts: Facts, variables: Collection[str]) -> Facts:
    """The facts that still hold once these variables have changed."""

    def mentions(part: Any) -> bool:
        return any(map(mentions, part)) if isinstance(part, tuple) else part in variables

    return {fact: truth for fact, truth in facts.items() if not mentions(fact)}


def assume(test: ast.expr, truth: bool, facts: Facts) -> Facts:
    """The facts, and those that follow from `test` having this truth."""
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        return assume(test.operand, not truth, facts)
    if isinstance(test, ast.BoolOp):
        for operand in test.values if isinstance(test.op, ast.And) == truth else ():
            facts = assume(operand, truth, facts)
        return facts
    if not is_pure(test):
        return facts
    opposite = {key(negate(test)): not truth} if isinstance(test, ast.Compare) else {}
    bound = _bound(test if truth else negate(test))
    return {**facts, key(test): truth, **opposite, **({(_BOUND, *bound): True} if bound else {})}


def count_idle_loops(function: ast.FunctionDef) -> int:
    """How many `while` loops can go round without acting, leaving, or touching what they test."""
    return sum(
        bool(_idle(node.body, _ways(node.test, True, {}), set(names(node.test))))
        for node in walk(function)
        if isinstance(node, ast.While)
    )


def _ways(test: ast.expr, truth: bool, facts: Facts) -> list[Facts]:
    """The ways in which `test` can have this truth."""
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        return _ways(test.operand, not truth, facts)
    if isinstance(test, ast.BoolOp):
        if isinstance(test.op, ast.And) != truth:
            return [way for operand in test.values for way in _ways(operand, truth, facts)][:_MAX_PATHS]
        ways = [facts]
        for operand in test.values:
            ways = [way for before in ways for way in _ways(operand, truth, before)][:_MAX_PATHS]
        return ways
    known = bool(test.value) if isinstance(test, ast.Constant) else facts.get(key(test), truth)
    return [assume(test, truth, facts)] if known == truth else []


def _idle(body: list[ast.stmt], ways: list[Facts], watched: set[str]) -> list[Facts]:
    """Those of `ways` that pass through `body` without progress."""
    for node in body:
        if not ways:
            break
        if isinstance(node, ast.If | ast.While):
            skipped = [way for facts in ways for way in _ways(node.test, False, facts)]
            taken = [way for facts in ways for way in _ways(node.test, True, facts)]
            through = _idle(node.body, taken, watched) if isinstance(node, ast.If) else []
            ways = (through + _idle(node.orelse, skipped, watched))[:_MAX_PATHS]
        elif contains(node, *_PROGRESS) or watched.intersection(names(node)):
            return []
    return ways


def read_early(function: ast.FunctionDef) -> set[str]:
    """The names that are read before any line above could have bound them."""
    bound = {node.arg for node in walk(function) if isinstance(node, ast.arg)}
    early: set[str] = set()

    def visit(node: ast.AST, local: frozenset[str]) -> None:
        children = list(ast.iter_child_nodes(node))
        match node:
            case ast.Name(name, ast.Store()) if name not in local:
                bound.add(name)
            case ast.Name(name) | ast.AugAssign(ast.Name(name)) if name not in bound and name not in local:
                early.add(name)
            case ast.Assign() | ast.AnnAssign() | ast.NamedExpr():
                children.reverse()  # the value comes before its targets
            case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
                local = local.union(*(names(loop.target) for loop in node.generators))
            case ast.alias(name, alias):
                bound.add(alias or name.partition(".")[0])
            case ast.FunctionDef(name) | ast.ClassDef(name) | ast.ExceptHandler(name=str(name)):
                bound.add(name)
        for child in children:
            visit(child, local)

    for statement in function.body:
        visit(statement, frozenset())
    return early
