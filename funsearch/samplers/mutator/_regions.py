"""Breeds a program of several functions or marked blocks, a piece at a time. All else stays as it is."""

import ast
import re
import textwrap
import warnings
from bisect import bisect
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate, groupby
from random import Random

from funsearch.code.regions import MARKER, Span
from funsearch.code.source import canonical, parse, text_of
from funsearch.core import MAX_PROGRAM_CHARS, FunsearchError
from funsearch.samplers.mutator._breeder import Breeder
from funsearch.samplers.mutator._interface import describe, numpy_alias
from funsearch.samplers.mutator._scope import Interface
from funsearch.samplers.mutator._trees import has_docstring, rounded
from funsearch.spec.model import Spec

_ATTEMPTS = 30
_NUMBERS = 0.3  # the share of children that differ in one number, where there is code to change too
_OPEN, _CLOSE = "region_starts()", "region_ends()"  # calls, which the breeder's tidying leaves alone
_NUMBER = r"(?<![\w.])(?P<number>\d{1,15}\.\d{0,20}(?:[eE][-+]?\d\d?)?|\d{1,15}(?:[eE][-+]?\d\d?)?)(?![\w.])"
_STRING = r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"""
_PYTHON_TOKEN = re.compile(rf"""#.*|(?s:\"\"\".*?\"\"\"|'''.*?''')|{_STRING}|{_NUMBER}""")
_OTHER_TOKEN = re.compile(rf"//.*|(?s:/\*.*?\*/)|{_STRING}|{_NUMBER}")


@dataclass(frozen=True)
class _Piece:
    """Editable statements in a row, within one function."""

    name: str
    function: str  # that whole function, with `_OPEN` and `_CLOSE` around them unless they are its body
    span: Span
    margin: str


class RegionBreeder:
    """Stands in for `Breeder` where a spec's program is more than one function."""

    def __init__(self, spec: Spec) -> None:
        self._spec = spec
        self._pieces = lru_cache(maxsize=64)(self._find_pieces)
        self._breeder = lru_cache(maxsize=64)(self._make_breeder)
        self._originals = {piece.name: piece.function for piece in self._pieces(spec.seed)}
        seed = spec.form.tree(spec.seed)
        self._numpy = numpy_alias(seed) if seed else ""
        self._interface = describe(spec) if spec.form.functions else None

    def breed(self, parents: Sequence[str], seed: int, cross: bool = False) -> str:
        """A child of the last parent, or else of the seed. The other parents give material for crossover."""
        rng = Random(seed)
        for source in dict.fromkeys([*parents[-1:], self._spec.seed]):
            pieces, numbers = self._pieces(source), self._numbers(source)
            for _ in range(_ATTEMPTS if pieces or numbers else 0):
                if numbers and (not pieces or rng.random() < _NUMBERS):
                    child = _with_other_number(rng.choice(numbers), rng)
                else:
                    child = self._with_other_code(source, rng.choice(pieces), parents, rng, cross)
                if child != source and len(child) <= MAX_PROGRAM_CHARS and self._is_new(child, source):
                    return child
        raise FunsearchError(
            f"the mutator finds no number and no Python function to change in {self._spec.path.name}:"
            " name a model with --base-url"
        )

    def _is_new(self, child: str, source: str) -> bool:
        if self._spec.form.language != "python":
            return True
        with suppress(SyntaxError, ValueError, RecursionError), warnings.catch_warnings(action="ignore"):
            compile(child, "<child>", "exec", dont_inherit=True)
            return canonical(child) != canonical(source)
        return False

    def _numbers(self, source: str) -> list[re.Match[str]]:
        spans = self._spec.form.editable(source)
        tokens = (_PYTHON_TOKEN if self._spec.form.language == "python" else _OTHER_TOKEN).finditer(source)
        return [each for each in tokens if each["number"] and any(a <= each.start() < b for a, b in spans)]

    def _find_pieces(self, source: str) -> list[_Piece]:
        tree = self._spec.form.tree(source)
        tops = tree.body if tree else []
        methods = [node for top in tops if isinstance(top, ast.ClassDef) for node in top.body]
        functions = [
            node for node in [*tops, *methods] if isinstance(node, ast.FunctionDef) and text_of(node)
        ]
        starts = [0, *accumulate(len(line) + 1 for line in source.split("\n"))]
        spans = self._spec.form.editable(source)
        return [piece for function in functions for piece in _pieces_in(function, source, starts, spans)]

    def _make_breeder(self, name: str, original: str, names: str) -> Breeder:
        spec, is_first = self._spec, name == self._spec.function
        interface = (is_first and self._interface) or Interface(numpy=self._numpy)
        blocks = spec.evolve.blocks if is_first and _OPEN not in original else None
        return Breeder(name, original, f"{spec.prelude}\n{names}", blocks, interface)

    def _with_other_code(
        self, source: str, piece: _Piece, parents: Sequence[str], rng: Random, cross: bool
    ) -> str:
        """`source` itself if the breeder's child is of no use, as when it changed only fixed statements."""
        donors = [
            each.function for other in parents[:-1] for each in self._pieces(other) if each.name == piece.name
        ]
        defined = re.findall(r"(?m)^(?:(?:def|class) +(\w+)|([^\W\d]\w*) *=[^=])", source)
        names = "".join(f"def {first or second}(): pass\n" for first, second in defined)
        breeder = self._breeder(piece.name, self._originals.get(piece.name, piece.function), names)
        try:
            child = parse(breeder.breed([*donors[:1], piece.function], rng.getrandbits(63), cross))
        except (FunsearchError, SyntaxError):
            return source
        statements = _new_statements(child.body[-1], is_enclosed=_OPEN in piece.function)
        code = "\n".join(map(ast.unparse, statements)) + "\n"
        if not statements or _OPEN in code or _CLOSE in code:
            return source
        return source[: piece.span[0]] + textwrap.indent(code, piece.margin) + source[piece.span[1] :]


def _bodies(node: ast.AST) -> list[list[ast.stmt]]:
    clauses = [*getattr(node, "handlers", ()), *getattr(node, "cases", ())]
    bodies = [getattr(node, field, None) for field in ("body", "orelse", "finalbody")]
    return [body for body in [*bodies, *(each.body for each in clauses)] if isinstance(body, list) and body]


def _pieces_in(
    function: ast.FunctionDef, source: str, starts: Sequence[int], spans: Sequence[Span]
) -> Iterator[_Piece]:
    def region(node: ast.stmt) -> int | None:
        """How many markers precede an editable statement: a run must not swallow a nested one."""
        start, end = starts[node.lineno - 1], min(starts[node.end_lineno or 0], len(source))
        column = start + node.col_offset
        shares_line = source[start:column].strip() or source.startswith("elif", column)
        if shares_line or getattr(node, "decorator_list", None) or MARKER.search(source, start, end):
            return None
        return bisect(markers, start) if any(a <= start and end <= b for a, b in spans) else None

    markers = [marker.start() for marker in MARKER.finditer(source)]
    function.decorator_list = []
    waiting = [function.body]
    for body in waiting:  # grows as it goes
        own = body[has_docstring(body) :] if body is function.body else body
        for inside, group in groupby(own, region):
            run = list(group)
            if inside is None:
                waiting += [inner for node in run for inner in _bodies(node)]
                continue
            kept, first = list(body), body.index(run[0])
            if body is not function.body or len(run) < len(own):
                body[first : first + len(run)] = [*parse(_OPEN).body, *run, *parse(_CLOSE).body]
            text, body[:] = ast.unparse(function) + "\n", kept
            start, end = starts[run[0].lineno - 1], starts[run[-1].end_lineno or 0]
            yield _Piece(function.name, text, (start, end), source[start : start + run[0].col_offset])


def _new_statements(function: ast.stmt, is_enclosed: bool) -> list[ast.stmt]:
    if not is_enclosed:
        return [node for body in _bodies(function)[:1] for node in body[has_docstring(body) :]]
    for body in (body for node in ast.walk(function) for body in _bodies(node)):
        texts = [ast.unparse(node) if isinstance(node, ast.Expr) else "" for node in body]
        if _OPEN in texts:  # what follows a `return` is tidied away, and `_CLOSE` with it
            is_closed = _CLOSE in texts or isinstance(
                body[-1], ast.Return | ast.Break | ast.Continue | ast.Raise
            )
            return body[texts.index(_OPEN) + 1 : [*texts, _CLOSE].index(_CLOSE)] if is_closed else []
    return []


def _with_other_number(number: re.Match[str], rng: Random) -> str:
    value, step = float(number[0]), rng.gauss(0, rng.choice((0.02, 0.1, 0.5)))
    if number[0].isdigit():
        text = str(int(number[0]) + (round(step * value) or rng.choice((-1, 1))))
    else:
        text = repr(rounded(value + step * (value or 1), 4))
    text = f"({text})" if text.startswith("-") else text
    return number.string[: number.start()] + text + number.string[number.end() :]
