"""Finds the points of a program that an edit may change, and what may be written at each."""

import ast
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from funsearch.samplers.mutator._grammar import Grammar, expression_block, statement_block
from funsearch.samplers.mutator._scope import Interface, Kind, derived_grammar, kind_of
from funsearch.samplers.mutator._trees import (
    Filled,
    Gap,
    Hole,
    Node,
    Place,
    contains,
    has_docstring,
    match,
    names,
    number,
    places,
    walk,
)
from funsearch.spec.blocks import number_range

Scope = tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Site:
    """An expression that may change."""

    place: Place
    scope: Scope  # the variables that are bound there
    scalar: bool = False  # it decides a branch, so it cannot be an array
    bounds: tuple[float, float] | None = None
    is_block: bool = False  # its operators belong to a block


@dataclass(frozen=True, slots=True)
class Slot:
    """A run of statements that may change."""

    gap: Gap
    scope: Scope
    depth: int
    in_loop: bool


@dataclass
class Sites:
    """The sites of one function. Without `kinds` it is a frame, and only the offered blocks are written."""

    offered: Grammar
    interface: Interface
    kinds: dict[str, Kind] | None = None
    exits: Sequence[str] = ()
    slots: list[Slot] = field(default_factory=list)
    conditions: list[Site] = field(default_factory=list)
    values: list[Site] = field(default_factory=list)
    numbers: list[Site] = field(default_factory=list)
    actions: list[Site] = field(default_factory=list)

    def grammar(self, scope: Scope) -> Grammar:
        if self.kinds is None:
            return self.offered
        updates = [
            f"{name} {operator} VALUE"
            for name in scope
            if self.kinds.get(name) is Kind.NUMBER and name in self._assigned
            for operator in ("+=", "-=", "*=")
        ]
        updates += [
            f"{name} = {name} {operator} VALUE"  # in place, it would change the caller's array
            for name in scope
            if self.kinds.get(name) is Kind.ARRAY and name in self._assigned
            for operator in "+-*"
        ]
        return derived_grammar(scope, self.kinds, self.interface, self.offered, [*self.exits, *updates])

    _assigned: Sequence[str] = ()

    def add_function(self, function: ast.FunctionDef) -> None:
        self._assigned = names(function, ast.Store)
        scope = tuple(argument.arg for argument in function.args.posonlyargs + function.args.args)
        body = function.body
        tail = int(isinstance(body[-1], ast.Return))
        self._gap(Gap(body, int(has_docstring(body)), tail), scope, 0, False)
        if tail:
            self._statement(body[-1], _extend(scope, body), 0, False)

    def add_frame(self, function: ast.FunctionDef, found: Iterable[Filled | Gap]) -> None:
        loops = [node.body for node in walk(function) if isinstance(node, ast.While | ast.For)]
        for item in found:
            if isinstance(item, Gap):
                self._gap(item, (), 0, any(item.body is body for body in loops))
            else:
                self._filled(item, (), False)

    def add_constant(self, assignment: ast.Assign | ast.AnnAssign) -> None:
        self._expression(Place(assignment, "value"), (), False, numeric=False)

    def _gap(self, gap: Gap, scope: Scope, depth: int, in_loop: bool) -> None:
        self.slots.append(Slot(gap, scope, depth, in_loop))
        for statement in gap.body[gap.head : gap.stop]:
            self._statement(statement, scope, depth, in_loop)
            if self.kinds is not None:
                scope = _extend(scope, [statement])

    def scope_at(self, slot: Slot, index: int) -> Scope:
        return slot.scope if self.kinds is None else _extend(slot.scope, slot.gap.body[:index])

    def _statement(self, node: ast.stmt, scope: Scope, depth: int, in_loop: bool) -> None:
        if self._block(map(statement_block, self.offered.statements), node, scope, False):
            return
        if isinstance(node, ast.If | ast.While):
            self._condition(Place(node, "test"), scope)
        elif isinstance(node, ast.For):
            self._expression(Place(node, "iter"), scope, True, numeric=False)
            scope = (*scope, *names(node.target, ast.Store))
        elif (
            isinstance(node, ast.Return | ast.Assign | ast.AugAssign | ast.AnnAssign | ast.Expr)
            and node.value
        ):
            if isinstance(node, ast.Return) and self.interface.actions and self.exits[0].startswith("return"):
                self._action(Place(node, "value"), scope)
            else:
                self._expression(Place(node, "value"), scope, False, isinstance(node, ast.AugAssign))
        if isinstance(node, ast.If | ast.While | ast.For | ast.With | ast.Try):
            in_loop = in_loop or isinstance(node, ast.While | ast.For)
            for body in (node.body, getattr(node, "orelse", [])):
                if body:
                    self._gap(Gap(body), scope, depth + 1, in_loop)

    def _block(self, blocks: Iterable[Node], node: Node, scope: Scope, scalar: bool) -> bool:
        """If `node` is one of the blocks, only its holes may change."""
        for block in blocks:
            found: list[Filled | Gap] = []
            if match(block, node, found):
                for item in found:
                    if isinstance(item, Filled):
                        self._filled(item, scope, scalar)
                return True
        return False

    def _is_offered_value(self, place: Place, scope: Scope, scalar: bool) -> bool:
        blocks, value = [expression_block(text) for text in self.offered.values], number(place.get())
        if value is None:
            return self._block(blocks, place.get(), scope, scalar)
        for bounds in filter(None, map(number_range, blocks)):
            if self.kinds is None and bounds[0] <= value <= bounds[1]:
                self.numbers.append(Site(place, scope, bounds=bounds))
                return True
        return False

    def _filled(self, filled: Filled, scope: Scope, scalar: bool) -> None:
        if filled.hole is Hole.NUMBER:
            self.numbers.append(Site(filled.place, scope, bounds=filled.bounds))
        elif filled.hole is Hole.CONDITION:
            self._condition(filled.place, scope)
        else:
            self._expression(filled.place, scope, scalar, numeric=True)

    def _action(self, place: Place, scope: Scope) -> None:
        self.actions.append(Site(place, scope))
        if not self._block(map(expression_block, self.interface.actions), place.get(), scope, False):
            for below in places(place.get()):
                self._expression(below, scope, False, numeric=False)

    def _condition(self, place: Place, scope: Scope) -> None:
        node = place.get()
        if isinstance(node, ast.Constant):
            return
        negated = isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not)
        inner = node.operand if negated and isinstance(node, ast.UnaryOp) else node
        is_block = self._block(map(expression_block, self.offered.conditions), inner, scope, True)
        self.conditions.append(Site(place, scope, True, is_block=is_block))
        if not is_block:
            for below in places(inner):
                if isinstance(inner, ast.BoolOp):
                    self._condition(below, scope)
                elif below.field != "func":
                    ordered = isinstance(inner, ast.Compare) and isinstance(inner.ops[0], ast.Lt | ast.Gt)
                    self._expression(below, scope, True, numeric=ordered or self.kinds is None)

    def _expression(self, place: Place, scope: Scope, scalar: bool, numeric: bool) -> None:
        """`numeric` says that the context wants a number, whatever the expression looks like."""
        node = place.get()
        if isinstance(node, ast.Yield) and node.value and self.interface.actions:
            return self._action(Place(node, "value"), scope)
        if isinstance(node, ast.JoinedStr | ast.Lambda):
            return None
        if self._is_offered_value(place, scope, scalar):
            return self.values.append(Site(place, scope, scalar, is_block=True))
        kind = kind_of(node, self.kinds or {})
        is_index = place.field in ("slice", "lower", "upper", "step") or isinstance(
            place.parent, ast.Attribute
        )
        is_number = number(node) is not None
        is_read = isinstance(place.parent, ast.Subscript) or (
            place.field == "args" and kind is not Kind.NUMBER
        )
        if (numeric or kind in (Kind.NUMBER, Kind.ARRAY)) and not (is_index or is_read):
            if not contains(node, ast.Yield, ast.NamedExpr) and _takes_any_number(place):
                self.values.append(Site(place, scope, scalar))
        if is_number:
            return self.numbers.append(Site(place, scope))
        if isinstance(node, ast.ListComp | ast.GeneratorExp | ast.SetComp | ast.DictComp):
            scope = (*scope, *(name for loop in node.generators for name in names(loop.target)))
        for below in places(node):
            if below.field == "test":
                self._condition(below, scope)
            elif below.field != "func":
                is_operand = isinstance(node, ast.BinOp | ast.UnaryOp) and kind in (Kind.NUMBER, Kind.ARRAY)
                is_operand = is_operand and not is_index
                self._expression(
                    below, scope, scalar, is_operand or (numeric and isinstance(node, ast.IfExp))
                )
        return None


def _takes_any_number(place: Place) -> bool:
    """False where only a small integer will do: an exponent, a modulus, a count."""
    parent = place.parent
    if isinstance(parent, ast.BinOp):
        return not (
            place.field == "right" and isinstance(parent.op, ast.Pow | ast.Mod | ast.LShift | ast.RShift)
        )
    called = getattr(parent, "func", None)
    return getattr(called, "id", getattr(called, "attr", "")) not in (
        "range",
        "count",
        "zeros",
        "ones",
        "round",
    )


def _extend(scope: Scope, statements: Iterable[ast.stmt]) -> Scope:
    """`scope` with the variables that these statements are sure to bind."""
    assignments = (node for node in statements if isinstance(node, ast.Assign | ast.AnnAssign))
    return tuple(dict.fromkeys([*scope, *(name for node in assignments for name in names(node, ast.Store))]))
