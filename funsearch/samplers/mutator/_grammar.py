"""What may be written at a point of a program, and how new code is grown from it."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from random import Random

from funsearch.samplers.mutator._trees import Hole, Node, clone, hole_of, literal, places, rounded, walk
from funsearch.spec.blocks import number_range, parse_block

_OPERATORS = (ast.Add, ast.Add, ast.Sub, ast.Sub, ast.Mult, ast.Mult)


@lru_cache(maxsize=4096)
def statement_block(text: str) -> ast.stmt:
    """A block's tree. It is shared, so it must be cloned before any change."""
    return parse_block(text).body[0]


def expression_block(text: str) -> ast.expr:
    node = statement_block(text)
    assert isinstance(node, ast.Expr)
    return node.value


@lru_cache(maxsize=4096)
def _is_leaf(text: str) -> bool:
    return not any(hole_of(node) in (Hole.CONDITION, Hole.VALUE) for node in walk(statement_block(text)))


@dataclass(frozen=True)
class Grammar:
    """Blocks as text. `depth` arguments bound how many more levels may be grown."""

    statements: tuple[str, ...] = ()
    conditions: tuple[str, ...] = ()
    values: tuple[str, ...] = ()
    arrays: tuple[str, ...] = ()  # values that are computed elementwise, and so cannot decide a branch
    loops: float = 0.0
    arithmetic: float = 0.0  # how often a value is an operation on others

    @property
    def can_branch(self) -> bool:
        return bool(self.conditions or self._can_compare)

    @property
    def _can_compare(self) -> bool:
        return bool(self.values and self.arithmetic)

    def statement(self, rng: Random, depth: int) -> ast.stmt:
        if depth <= 0 or not self.can_branch or rng.random() < 0.55:
            return self.fill(statement_block(rng.choice(self.statements)), rng, 1)
        return self.branch(self.body(rng, depth - 1), rng, depth)

    def body(self, rng: Random, depth: int) -> list[ast.stmt]:
        return [self.statement(rng, depth) for _ in range(rng.choice((1, 1, 1, 2, 2, 3)))]

    def branch(self, body: list[ast.stmt], rng: Random, depth: int) -> ast.stmt:
        """`body` under a new `while`, `if`, or `if` with an `else`."""
        test = self.condition(rng, 1)
        if rng.random() < self.loops:
            return ast.While(test, body, [])
        return ast.If(test, body, self.body(rng, depth - 1) if rng.random() < 0.35 else [])

    def condition(self, rng: Random, depth: int) -> ast.expr:
        if depth > 0 and rng.random() < 0.12:
            operands = [self.condition(rng, depth - 1) for _ in range(2)]
            return ast.BoolOp(rng.choice((ast.And, ast.Or))(), operands)
        blocks = _choices(self.conditions, depth)
        if self._can_compare and (not blocks or rng.random() < 0.3):
            node = self._comparison(rng, depth)
        else:
            node = self.fill(expression_block(rng.choice(blocks)), rng, depth - 1, scalar=True)
        return ast.UnaryOp(ast.Not(), node) if rng.random() < 0.5 else node

    def _comparison(self, rng: Random, depth: int) -> ast.expr:
        left = self.value(rng, depth, scalar=True)
        right = rng.choice((literal(0), constant(rng), self.value(rng, 0, scalar=True)))
        exact = not any(isinstance(getattr(node, "value", None), float) for node in walk(right))
        return ast.Compare(left, [ast.Eq() if exact and rng.random() < 0.25 else ast.Gt()], [right])

    def value(self, rng: Random, depth: int, scalar: bool = False) -> ast.expr:
        if depth > 0 and rng.random() < self.arithmetic:
            return self.combine(self.value(rng, depth - 1, scalar), rng, depth - 1, scalar)
        elementwise = self.arrays and not scalar and rng.random() < 0.6
        blocks = _choices(self.arrays if elementwise else self.values, depth)
        if not blocks:
            return constant(rng)
        return self.fill(expression_block(rng.choice(blocks)), rng, depth - 1, scalar)

    def combine(self, node: ast.expr, rng: Random, depth: int, scalar: bool) -> ast.expr:
        """An operation with `node` as one operand."""
        operator = rng.choice(_OPERATORS)()
        other = constant(rng) if rng.random() < 0.2 else self.value(rng, depth, scalar)
        if not isinstance(operator, ast.Mult) and rng.random() < self.arithmetic:
            other = ast.BinOp(constant(rng), ast.Mult(), other)
        return ast.BinOp(other, operator, node) if rng.random() < 0.15 else ast.BinOp(node, operator, other)

    def fill(self, block: Node, rng: Random, depth: int, scalar: bool = False) -> Node:
        """A copy of a block, with something new in each hole."""
        holder = ast.Module([clone(block)], [])  # type: ignore[list-item]  # the block itself may be a hole
        for place in [place for node in walk(holder) for place in places(node)]:
            hole = hole_of(place.get())
            if bounds := number_range(place.get()):
                place.set(literal(draw(bounds, rng)))
            elif hole is Hole.CONDITION:
                place.set(self.condition(rng, depth))
            elif hole is Hole.VALUE:
                place.set(self.value(rng, depth, scalar))
        return holder.body[0]  # type: ignore[return-value]


def _choices(blocks: Sequence[str], depth: int) -> Sequence[str]:
    return blocks if depth > 0 else [block for block in blocks if _is_leaf(block)]


def constant(rng: Random) -> ast.expr:
    if rng.random() < 0.5:
        return literal(rng.choice((1, 1, 2, 2, 3, 4, 5, 10, -1)))
    return literal(rounded(rng.choice((1, 1, -1)) * 10 ** rng.uniform(-1.5, 1), 2))


def draw(bounds: tuple[float, float], rng: Random) -> float:
    low, high = bounds
    if isinstance(low, int) and isinstance(high, int):
        return rng.randint(low, high)
    if rng.random() < 0.1:
        return float(rng.choice(bounds))
    return _clipped(rng.uniform(low, high), bounds)


def nudge(value: float, bounds: tuple[float, float] | None, rng: Random) -> float:
    """A number near `value`, of the same type, at a distance whose scale is itself random."""
    if bounds is not None:
        if rng.random() < 0.25 or all(isinstance(bound, int) for bound in bounds):
            return draw(bounds, rng)
        return _clipped(value + rng.gauss(0, (bounds[1] - bounds[0]) * 10 ** rng.uniform(-2, -0.5)), bounds)
    if isinstance(value, int):
        return value + rng.choice((-1, 1)) * max(1, round(abs(rng.gauss(0, 0.3 * abs(value) + 0.5))))
    if rng.random() < 0.1:
        return -value
    return rounded(value + rng.gauss(0, (abs(value) or 1.0) * 10 ** rng.uniform(-1.3, 0.2)))


def _clipped(value: float, bounds: tuple[float, float]) -> float:
    """Within the bounds, and rounded to about a thousandth of their distance."""
    low, high = bounds
    decimals = 2 - int(f"{high - low:e}".partition("e")[2])
    return float(min(high, max(low, round(value, decimals))))
