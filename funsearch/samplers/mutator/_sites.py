"""Finds the points of a program that an edit may change, and what may be written at each."""

import ast
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain

from funsearch.samplers.mutator._grammar import Grammar, expression_block, statement_block
from funsearch.samplers.mutator._scope import Interface, Kind, arguments, derived_grammar, kind_of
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

_COMPUTED = (Kind.NUMBER, Kind.ARRAY)
_INDICES = ("slice", "lower", "upper", "step")
_EXACT_OPERATORS = (ast.Pow, ast.Mod, ast.LShift, ast.RShift)
_COUNTING_CALLS = ("range", "count", "zeros", "ones", "round")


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
    lists: list[Site] = field(default_factory=list)
    _assigned: Sequence[str] = ()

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

    def add_function(self, function: ast.FunctionDef) -> None:
        self._assigned = names(function, ast.Store)
        scope = tuple(arguments(function))
        body = function.body
        tail = sum(isinstance(node, ast.Return) for node in body[-1:])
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
        elif isinstance(node, ast.Return) and node.value:
            self._result(Place(node, "value"), scope)
        elif isinstance(node, ast.Assign | ast.AugAssign | ast.AnnAssign | ast.Expr) and node.value:
            is_update = (
                isinstance(node, ast.AugAssign) and kind_of(node.target, self.kinds or {}) is not Kind.OTHER
            )
            self._expression(Place(node, "value"), scope, False, numeric=is_update)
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
        texts = chain(self.offered.values, *self.interface.readings.values())
        blocks, value = list(map(expression_block, texts)), number(place.get())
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

    def _result(self, place: Place, scope: Scope) -> None:
        if "return VALUE" in self.exits:
            self._expression(place, scope, False, numeric=True)
        elif "return CONDITION" in self.exits:
            self.conditions.append(Site(place, scope, True))
            self._operands(place, scope, True, False, None)
        elif self.interface.actions:
            self._action(place, scope)
        else:
            self._expression(place, scope, False, numeric=False)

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
            self._action(Place(node, "value"), scope)
        elif self._is_offered_value(place, scope, scalar):
            self.values.append(Site(place, scope, scalar, is_block=True))
        elif not isinstance(node, ast.JoinedStr | ast.Lambda):
            kind = kind_of(node, self.kinds or {})
            if (numeric or kind in _COMPUTED) and _takes_any_number(place, kind):
                self.values.append(Site(place, scope, scalar))
            if number(node) is not None:
                self.numbers.append(Site(place, scope))
            else:
                self._operands(place, scope, scalar, numeric, kind)

    def _operands(self, place: Place, scope: Scope, scalar: bool, numeric: bool, kind: Kind | None) -> None:
        node = place.get()
        if isinstance(node, ast.List) and self.kinds is not None:
            self.lists.append(Site(place, scope))
        if isinstance(node, ast.ListComp | ast.GeneratorExp | ast.SetComp | ast.DictComp):
            for loop in node.generators:
                self._expression(Place(loop, "iter"), scope, True, numeric=False)
                scope = (*scope, *names(loop.target))
        if isinstance(node, ast.BinOp | ast.UnaryOp):
            numeric = kind in _COMPUTED and place.field not in _INDICES
        else:
            numeric = numeric and isinstance(node, ast.IfExp)
        for below in places(node):
            if below.field == "test":
                self._condition(below, scope)
            elif below.field != "func":
                self._expression(below, scope, scalar, numeric)


def _takes_any_number(place: Place, kind: Kind | None) -> bool:
    """False for an index, a count, an exponent and the like, and where a replacement would lose an effect."""
    parent = place.parent
    if isinstance(parent, ast.Subscript | ast.Slice | ast.Attribute | ast.comprehension):
        return False
    if isinstance(parent, ast.BinOp) and place.field == "right" and isinstance(parent.op, _EXACT_OPERATORS):
        return False
    if isinstance(parent, ast.Call):
        called = getattr(parent.func, "id", getattr(parent.func, "attr", ""))
        if kind is not Kind.NUMBER or called in _COUNTING_CALLS:
            return False
    return not contains(place.get(), ast.Yield, ast.NamedExpr)


def _extend(scope: Scope, statements: Iterable[ast.stmt]) -> Scope:
    """`scope` with the variables that these statements are sure to bind."""
    assignments = (node for node in statements if isinstance(node, ast.Assign | ast.AnnAssign))
    return tuple(dict.fromkeys([*scope, *(name for node in assignments for name in names(node, ast.Store))]))
