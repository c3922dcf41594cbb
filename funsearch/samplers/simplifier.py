"""A sampler that removes code from a program for as long as its behaviour on `train` stays the same."""

import ast
import re
import textwrap
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import accumulate
from typing import Any

from funsearch.code import syntax
from funsearch.code.source import children, compiled, is_bare_constant, parse, shared_tree
from funsearch.core import Ask, Evaluation, Reply, Sampler
from funsearch.spec.model import Spec

_LOOKS = 10  # cuts that may be read for each evaluation allowed: most that break a program show it unrun

_Cut = tuple[int, int, str]  # a span of the source, and the shorter text that takes its place


class Simplifier(Sampler):
    """Returns its parent with less code, or unchanged. Comments and layout stay.

    `evaluate` scores a source on `train`, and records a policy's actions. Of the ask's `evaluations`, one
    is left for scoring the result.
    """

    name = origin = "simplify"
    repeatable = True

    def __init__(self, spec: Spec, evaluate: Callable[[str], Awaitable[Evaluation]]) -> None:
        self._spec, self._evaluate = spec, evaluate

    async def sample(self, ask: Ask, prompt: str, seed: int) -> Reply:
        trials: list[Evaluation] = []

        async def behaviour(source: str) -> Any:
            result = await self._evaluate(source)
            trials.append(replace(result, details=()))
            actions = [each.get("actions") for each in result.details]
            return result.ok and (result.scores, result.fitnesses, actions)

        shortest = await self._shorten(
            ask.parents[-1].source, (ask.evaluations or int(ask.notes)) - 2, behaviour
        )
        return Reply(shortest, trials=tuple(trials))

    async def _shorten(self, source: str, left: int, behaviour: Callable[[str], Awaitable[Any]]) -> str:
        """Try at most `left` cuts."""
        looks, before = _LOOKS * left, None
        refused: set[tuple[str, str, int]] = set()
        while True:
            for (start, end, text), key in self._ranked(source):
                if key in refused:
                    continue
                if left <= 0 or (looks := looks - 1) < 0:
                    return source
                shorter = source[:start] + text + source[end:]
                if self._may_work(source, shorter):
                    before = before or await behaviour(source)
                    left -= 1
                    if before and await behaviour(shorter) == before:
                        source = shorter
                        break
                    refused.add(key)
            else:
                return source

    def _ranked(self, source: str) -> Iterator[tuple[_Cut, tuple[str, str, int]]]:
        """Cuts inside the editable region, the largest first, each with a name that outlasts other cuts."""
        spans = self._spec.form.editable(source)
        cuts = [cut for cut in _cuts(source) if any(low <= cut[0] and cut[1] <= high for low, high in spans)]
        for start, end, text in sorted(cuts, key=lambda cut: len(cut[2]) - (cut[1] - cut[0])):
            yield (start, end, text), (source[start:end], text, source.count(source[start:end], 0, start))

    def _may_work(self, source: str, shorter: str) -> bool:
        """It compiles, and still defines what the spec or the rest of it reads."""
        try:
            compiled(tree := parse(shorter))
        except SyntaxError:
            return False
        read = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
        lost = _bound(shared_tree(source)) - _bound(tree)
        return lost.isdisjoint({*read, *self._spec.form.names})


def _bound(tree: ast.Module) -> set[str]:
    return set[str]().union(*(syntax.bound_names(*children(node)) for node in _scopes(tree)))


def _scopes(tree: ast.Module) -> Iterator[ast.AST]:
    return (node for node in ast.walk(tree) if isinstance(node, ast.Module | syntax.Definition))


def _cuts(source: str) -> Iterator[_Cut]:
    text = _Text(source)
    with suppress(SyntaxError):
        for node in ast.walk(parse(source)):
            for field in ("body", "orelse"):
                if isinstance(body := getattr(node, field, None), list):
                    yield from _statement_cuts(text, body, may_vanish=field == "orelse")
            for operand in _operands(node):
                assert isinstance(node, ast.expr)
                kept = source[slice(*text.span(operand))]
                is_tight = isinstance(
                    operand, ast.Name | ast.Constant | ast.Attribute | ast.Subscript | ast.Call
                )
                yield *text.span(node), kept if is_tight or type(operand) is ast.Compare else f"({kept})"


def _operands(node: ast.AST) -> list[ast.expr]:
    match node:
        case ast.BinOp(left, _, right) | ast.IfExp(_, left, right):
            return [left, right]
        case ast.BoolOp(_, values):
            return values
    return []


def _statement_cuts(text: "_Text", body: list[ast.stmt], may_vanish: bool) -> Iterator[_Cut]:
    """Drop a statement, all that follow it, or an `else`; or put one of its branches in its place."""
    for index, node in enumerate(body):
        if not (own := text.lines(node, node)) or is_bare_constant(node):
            continue
        if len(body) > 1 or text.source[own[0] :].lstrip().startswith("elif"):
            yield *own, ""
        if 0 < index < len(body) - 1 and (rest := text.lines(node, body[-1])):
            yield *rest, ""
        branches = [node.body, node.orelse] if isinstance(node, ast.If | ast.While | ast.For) else []
        for branch in filter(None, branches):
            if inner := text.lines(branch[0], branch[-1]):
                margin = text.source[own[0] : text.span(node)[0]]
                yield *own, textwrap.indent(textwrap.dedent(text.source[slice(*inner)]), margin)
    branch_lines = text.lines(body[0], body[-1]) if may_vanish and body else None
    if branch_lines and (header := re.search(r"(?m)^[ \t]*else:.*\n\Z", text.source[: branch_lines[0]])):
        yield header.start(), branch_lines[1], ""


class _Text:
    """Turns the syntax tree's rows and byte columns into places in the source."""

    def __init__(self, source: str) -> None:
        self.source, self._lines = source, re.findall(r"[^\r\n]*(?:\r\n|\r|\n|\Z)", source)
        self._starts = [0, *accumulate(map(len, self._lines))]

    def span(self, node: ast.stmt | ast.expr) -> tuple[int, int]:
        return self._at(node.lineno, node.col_offset), self._at(
            node.end_lineno or 0, node.end_col_offset or 0
        )

    def lines(self, first: ast.stmt, last: ast.stmt) -> tuple[int, int] | None:
        """The whole lines of a run of statements, unless it shares them with other code."""
        start, end = self._starts[first.lineno - 1], self._starts[last.end_lineno or 0]
        before, after = self.source[start : self.span(first)[0]], self.source[self.span(last)[1] : end]
        if before.strip() or after.partition("#")[0].strip():
            return None
        decorators = getattr(first, "decorator_list", None)
        return self._starts[decorators[0].lineno - 1] if decorators else start, end

    def _at(self, row: int, column: int) -> int:
        return self._starts[row - 1] + len(self._lines[row - 1].encode()[:column].decode(errors="ignore"))
