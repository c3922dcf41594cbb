"""Small operations on syntax trees, and the matching of blocks against them."""

import ast
import math
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache, lru_cache
from typing import Any, TypeVar

from funsearch.spec.blocks import is_gap, number_range

Node = TypeVar("Node", bound=ast.AST)
ORDERINGS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE)
_ALIKE = (ORDERINGS, (ast.Eq, ast.NotEq))


class Hole(Enum):
    CONDITION = auto()
    VALUE = auto()
    NUMBER = auto()


@dataclass(frozen=True, slots=True)
class Place:
    """Where an expression hangs in its tree."""

    parent: ast.AST
    field: str
    index: int | None = None

    def get(self) -> ast.expr:
        held = getattr(self.parent, self.field)
        node: ast.expr = held if self.index is None else held[self.index]
        return node

    def set(self, node: ast.expr) -> None:
        if self.index is None:
            setattr(self.parent, self.field, node)
        else:
            getattr(self.parent, self.field)[self.index] = node


@dataclass(frozen=True, slots=True)
class Filled:
    """A hole of a block, as found in a program."""

    place: Place
    hole: Hole
    bounds: tuple[float, float] | None = None


@dataclass(frozen=True, slots=True)
class Gap:
    """The part of a list of statements that may change: all but the first `head` and the last `tail`."""

    body: list[ast.stmt]
    head: int = 0
    tail: int = 0

    @property
    def stop(self) -> int:
        return len(self.body) - self.tail


def walk(root: ast.AST) -> list[ast.AST]:
    """Every node but the operators and contexts; several times as fast as `ast.walk`."""
    nodes = [root]
    for node in nodes:
        for field in _branches(node._fields):
            child = getattr(node, field, None)
            if type(child) is list:
                nodes += [item for item in child if isinstance(item, ast.AST)]
            elif isinstance(child, ast.AST):
                nodes.append(child)
    return nodes


@cache
def _branches(fields: tuple[str, ...]) -> tuple[str, ...]:
    leaves = ("ctx", "op", "ops", "id", "attr", "kind", "type_comment")
    return tuple(field for field in fields if field not in leaves)


def places(node: ast.AST) -> Iterator[Place]:
    """The places of the expressions directly below a node."""
    for field in _branches(node._fields):
        child = getattr(node, field, None)
        if isinstance(child, ast.expr):
            yield Place(node, field)
        elif isinstance(child, list):
            yield from (Place(node, field, i) for i, item in enumerate(child) if isinstance(item, ast.expr))


def clone(node: Node) -> Node:
    copy: Node = _clone(node)
    return copy


def _clone(value: Any) -> Any:
    if isinstance(value, list):
        return [_clone(item) for item in value]
    if not isinstance(value, ast.AST):
        return value
    copy = type(value)(**{field: _clone(getattr(value, field, None)) for field in value._fields})
    if isinstance(copy, ast.stmt):
        copy.lineno = 1  # `ast.unparse` reads it
    return copy


def key(value: Any) -> Any:
    """Equal for equal trees, and hashable."""
    if isinstance(value, ast.Name):
        return (value.id,)
    if isinstance(value, ast.AST):
        return (type(value), *[key(getattr(value, field, None)) for field in value._fields])
    return tuple(map(key, value)) if isinstance(value, list) else value


def number(node: ast.AST) -> float | None:
    """The value of a finite numeric literal, with its sign."""
    sign = 1
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        sign, node = -1, node.operand
    if isinstance(node, ast.Constant) and isinstance(node.value, int | float):
        return sign * node.value if type(node.value) is not bool and node.value < 1e300 else None
    return None


def literal(value: float) -> ast.expr:
    return ast.UnaryOp(ast.USub(), ast.Constant(-value)) if value < 0 else ast.Constant(abs(value))


def rounded(value: float, digits: int = 3) -> float:
    return float(f"{value:.{digits}g}") if math.isfinite(value) else 0.0


def names(node: ast.AST, context: type[ast.expr_context] = ast.expr_context) -> list[str]:
    return [n.id for n in walk(node) if isinstance(n, ast.Name) and isinstance(n.ctx, context)]


def contains(node: ast.AST, *kinds: type[ast.AST]) -> bool:
    return any(isinstance(below, kinds) for below in walk(node))


def has_docstring(body: list[ast.stmt]) -> bool:
    first = body[0] if body else None
    return isinstance(first, ast.Expr) and isinstance(getattr(first.value, "value", None), str)


def hole_of(node: ast.AST) -> Hole | None:
    if isinstance(node, ast.Name):
        return Hole[node.id] if node.id in ("CONDITION", "VALUE") else None
    is_range = isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id == "NUMBER"
    return Hole.NUMBER if is_range else None


def match(block: ast.AST, node: ast.AST, found: list[Filled | Gap]) -> bool:
    """Whether `node` is an instance of `block`; its holes and gaps are added to `found`.

    All orderings match each other, and `==` matches `!=`, so that a negated comparison is still the block.
    """
    if type(block) is not type(node):
        return not block._fields and any(isinstance(block, k) and isinstance(node, k) for k in _ALIKE)
    for field, index, wanted, hole, bounds in _checks(block):
        actual: Any = getattr(node, field, None)
        if index is not None:
            actual = actual[index]
        if hole is not None:
            found.append(Filled(Place(node, field, index), hole, bounds))
            same = isinstance(actual, ast.expr) and (hole is not Hole.NUMBER or number(actual) is not None)
        elif isinstance(wanted, ast.AST):
            same = match(wanted, actual, found)
        elif isinstance(wanted, list):
            is_body = wanted and isinstance(wanted[0], ast.stmt)
            same = match_body(wanted, actual, found) if is_body else len(wanted) == len(actual)
        else:
            same = wanted == actual
        if not same:
            return False
    return True


@lru_cache(maxsize=8192)
def _checks(block: ast.AST) -> list[tuple[str, int | None, Any, Hole | None, tuple[float, float] | None]]:
    """A block's children and their holes. The last fields come first, since they tell blocks apart."""
    children: list[tuple[str, int | None, Any]] = []
    for field in reversed(block._fields):
        child = getattr(block, field, None)
        if field not in ("ctx", "kind", "type_comment"):
            children.append((field, None, child))
        if isinstance(child, list):
            children += [(field, i, item) for i, item in enumerate(child) if not isinstance(item, ast.stmt)]
    return [(field, index, child, hole_of(child), number_range(child)) for field, index, child in children]


def match_body(
    blocks: list[ast.stmt], body: list[ast.stmt], found: list[Filled | Gap], skip: int = 0
) -> bool:
    """Match a list of statements, which may hold one `...`, against `body[skip:]`."""
    head = next((i for i, block in enumerate(blocks) if is_gap(block)), None)
    if head is None:
        return len(blocks) == len(body) - skip and all(
            match(block, node, found) for block, node in zip(blocks, body[skip:], strict=True)
        )
    tail = len(blocks) - head - 1
    if len(body) - skip < head + tail:
        return False
    found.append(Gap(body, skip + head, tail))
    fixed = body[skip : skip + head] + body[len(body) - tail :]
    pairs = zip(blocks[:head] + blocks[head + 1 :], fixed, strict=True)
    return all(match(block, node, found) for block, node in pairs)
