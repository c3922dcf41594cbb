"""Checking and compiling a candidate: a lean RestrictedPython policy, and the fuel counter.

The policy gives quick, clear refusals. It is not the boundary; the kernel is.
"""

import __future__

import ast
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from types import CodeType
from typing import Any

from RestrictedPython.transformer import INSPECT_ATTRIBUTES, RestrictingNodeTransformer

from funsearch.code.source import children, compiled, parse, text_of
from funsearch.core import MAX_PROGRAM_CHARS, CandidateFailure, Status
from funsearch.sandbox.limits import FILENAME, MODULES, TICK

_INTERNALS = INSPECT_ATTRIBUTES | {
    "__base__", "__bases__", "__builtins__", "__closure__", "__code__", "__globals__", "__import__",
    "__loader__", "__mro__", "__reduce_ex__", "__self__", "__spec__", "__subclasses__",
}  # fmt: skip


class _LeanPolicy(RestrictingNodeTransformer):  # type: ignore[misc]
    """The stock policy refuses a third of ordinary programs, and its guards slow the rest sevenfold."""

    def __init__(self, modules: Collection[str]) -> None:
        super().__init__()
        self.modules = modules

    def visit(self, node: ast.AST) -> ast.AST:
        if isinstance(node, ast.Name):
            self.check_name(node, node.id if node.id.startswith("__") else None)
        elif isinstance(node, ast.Attribute):
            self.check_name(node, node.attr)
        elif isinstance(node, ast.Import | ast.ImportFrom):
            self.check_import_names(node)
        elif isinstance(node, ast.AsyncFunctionDef):
            self.not_allowed(node)
        for child in children(node):
            self.visit(child)
        return _metered(node)

    def check_name(self, node: ast.AST, name: str | None, allow_magic_methods: bool = False) -> None:
        if name in _INTERNALS:
            self.error(node, f"{name} reaches into the interpreter, which is not allowed")

    def check_import_names(self, node: ast.Import | ast.ImportFrom) -> ast.AST:
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        else:
            names = ["." * node.level + (node.module or "")]
        for name in names:
            if name.partition(".")[0] not in self.modules:
                self.error(node, f"importing {name} is not allowed (a spec can allow it with imports=[...])")
        return node


def _metered(node: ast.AST) -> ast.AST:
    """Charge one unit of fuel for each turn of a loop and each call."""
    if isinstance(node, ast.While | ast.For | ast.FunctionDef):
        after_docstring = isinstance(node, ast.FunctionDef) and ast.get_docstring(node, False) is not None
        node.body.insert(after_docstring, ast.copy_location(ast.Expr(_tick(node)), node))
    elif isinstance(node, ast.Lambda):
        node.body = ast.copy_location(ast.BoolOp(ast.And(), [_tick(node), node.body]), node)
    elif isinstance(node, ast.comprehension):
        node.ifs.insert(0, _tick(node.target))
    return node


def _tick(at: ast.AST) -> Any:
    return ast.copy_location(ast.Call(ast.copy_location(ast.Name(TICK, ast.Load()), at), [], []), at)


def _is_main_guard(node: ast.stmt) -> bool:
    return isinstance(node, ast.If) and not node.orelse and text_of(node.test) == "__name__ == '__main__'"


@contextmanager
def refusing_unparsed(source: str) -> Iterator[None]:
    if len(source) > MAX_PROGRAM_CHARS:
        raise CandidateFailure(
            Status.UNPARSED, f"the program is over the limit of {MAX_PROGRAM_CHARS:,} characters"
        )
    try:
        yield
    except SyntaxError as error:
        message = f"line {error.lineno or 1}: SyntaxError: {error.msg}"
        raise CandidateFailure(Status.UNPARSED, message) from None


def compile_candidate(source: str, imports: Collection[str] = ()) -> CodeType:
    with refusing_unparsed(source):
        tree = parse(source, FILENAME)
        tree.body = [node for node in tree.body if not _is_main_guard(node)]
        policy = _LeanPolicy(MODULES | {name.partition(".")[0] for name in imports})
        policy.visit(tree)
        if policy.errors:
            raise CandidateFailure(Status.DENIED, policy.errors[0].replace("Line", "line", 1))
        # Annotations stay unevaluated: models often name types that they did not import.
        return compiled(tree, FILENAME, __future__.annotations.compiler_flag)
