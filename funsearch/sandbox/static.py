"""Checking and compiling a candidate under a lean RestrictedPython policy.

The policy gives quick, clear refusals. It is not the boundary; the kernel is.
"""

import ast
import marshal
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from RestrictedPython.transformer import INSPECT_ATTRIBUTES, RestrictingNodeTransformer

from funsearch.code.source import children, compiled, parse, text_of
from funsearch.core import MAX_PROGRAM_CHARS, CandidateFailure, Status
from funsearch.sandbox import rewriting
from funsearch.sandbox.limits import FILENAME, allowed_packages
from funsearch.sandbox.prelude import global_names

_INTERNALS = INSPECT_ATTRIBUTES | {
    "__base__", "__builtins__", "__closure__", "__code__", "__globals__", "__import__", "__loader__",
    "__reduce_ex__", "__self__", "__spec__",
}  # fmt: skip


@dataclass(frozen=True)
class Compiled:
    code: bytes  # marshalled
    names: frozenset[str]  # that it may look up among the spec's
    packages: frozenset[str]  # the allowed ones that it imports


class _LeanPolicy(RestrictingNodeTransformer):  # type: ignore[misc]
    """The stock policy refuses a third of ordinary programs, and its guards slow the rest sevenfold."""

    def check(self, nodes: list[ast.AST]) -> None:
        for node in nodes:
            if type(node) is ast.Name and node.id.startswith("__"):
                self.check_name(node, node.id)
            elif type(node) is ast.Attribute:
                self.check_name(node, node.attr)
        if self.errors:
            raise CandidateFailure(Status.DENIED, self.errors[0].replace("Line", "line", 1))

    def check_name(self, node: ast.AST, name: str | None, allow_magic_methods: bool = False) -> None:
        if name in _INTERNALS:
            self.error(node, f"{name} reaches into the interpreter, which is not allowed")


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


def compile_candidate(
    source: str, imports: Collection[str] = (), *, fuel: bool = True, lenient: bool = True
) -> Compiled:
    """The program as its process will run it.

    Args:
        source: the program.
        imports: the packages that its spec allows beyond the usual ones.
        fuel: whether to count its loop turns and calls. A program that imports Numba never counts them.
        lenient: whether to forgive unused imports that fail, and annotations that name nothing.

    Raises:
        CandidateFailure: it is no Python program, or the policy refuses it.
    """
    with refusing_unparsed(source):
        tree = parse(source, FILENAME)
        tree.body = [node for node in tree.body if not _is_main_guard(node)]
        nodes = _all_nodes(tree)
        _LeanPolicy().check(nodes)
        allowed = allowed_packages(imports)
        packages = allowed & _packages(nodes)
        # Numba compiles a function's bytecode, whichever way the function reaches it.
        fuel = fuel and "numba" not in packages
        if lenient:
            rewriting.forgive_annotations(tree, nodes, allowed, nested=fuel)
        rewriting.forgive_imports(nodes, allowed, unused=lenient)
        if fuel:
            rewriting.count_fuel(nodes)
        code = compiled(tree, FILENAME)
        return Compiled(marshal.dumps(code), global_names(code), packages)


def imported_packages(source: str) -> frozenset[str]:
    return _packages(_all_nodes(parse(source)))


def _packages(nodes: list[ast.AST]) -> frozenset[str]:
    imports = [node for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)]
    return frozenset(rewriting.package_of(node, alias) for node in imports for alias in node.names)


def _all_nodes(tree: ast.AST) -> list[ast.AST]:
    nodes = [tree]
    for node in nodes:  # grows as it goes
        nodes += children(node)
    return nodes


def _is_main_guard(node: ast.stmt) -> bool:
    return isinstance(node, ast.If) and not node.orelse and text_of(node.test) == "__name__ == '__main__'"
