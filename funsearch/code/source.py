"""Python source as text: reading it from a file, parsing it within limits, and comparing it."""

import ast
import warnings
from functools import lru_cache
from importlib.util import decode_source
from pathlib import Path
from types import CodeType
from typing import TypeVar

from funsearch.core import FunsearchError, UsageError

MAX_FILE_BYTES = 10_000_000
MAX_DEPTH = 200  # of the syntax tree; Python's own recursive tools fail not far beyond

_BLOCKS = frozenset({"body", "orelse", "finalbody", "handlers", "cases"})  # where statements stand
Node = TypeVar("Node", bound=ast.AST)


def read_bytes(path: Path, limit: int = MAX_FILE_BYTES) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    if len(data) > limit:
        raise FunsearchError(f"{path} is larger than the limit of {limit:,} bytes")
    return data


def read_source(path: Path) -> str:
    """A Python file's text as Python itself would read it: any line ending, with or without a BOM."""
    data = read_bytes(path)
    try:
        return decode_source(data)
    except (UnicodeError, SyntaxError) as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise FunsearchError(f"{path}:{line}: this is not UTF-8 text; save the file as UTF-8") from None


def parse(text: str, filename: str = "<program>") -> ast.Module:
    """The syntax tree. Every refusal, that of deep nesting too, is a `SyntaxError`."""
    too_deep = f"nested more than {MAX_DEPTH} levels deep"
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text, filename)
    except (RecursionError, MemoryError):
        raise SyntaxError(too_deep) from None
    except ValueError as error:
        raise SyntaxError(str(error)) from None
    level: list[ast.AST] = [tree]
    for _ in range(MAX_DEPTH):
        level = [child for node in level for child in children(node)]
        if not level:
            return tree
    raise SyntaxError(too_deep, (filename, getattr(level[0], "lineno", 1), 1, None))


def compiled(tree: ast.Module, filename: str = "<program>", flags: int = 0) -> CodeType:
    """The tree's code. Every refusal is a `SyntaxError`: a stray `break`, or `None` in other letters."""
    try:
        with warnings.catch_warnings(action="ignore"):
            code: CodeType = compile(tree, filename, "exec", flags, dont_inherit=True)
    except (ValueError, RecursionError) as error:
        raise SyntaxError(str(error)) from None
    return code


def text_of(node: ast.AST) -> str:
    """As `ast.unparse`, but empty where that fails: on huge integers, and in Python 3.11 some f-strings."""
    try:
        return ast.unparse(node)
    except (ValueError, RecursionError):
        return ""


def children(node: ast.AST) -> list[ast.AST]:
    """A faster `ast.iter_child_nodes`, which leaves out the contexts of names."""
    found: list[ast.AST] = []
    if type(node) is not ast.Name and type(node) is not ast.Constant:
        for name in node._fields:  # IPython gives the shared operator nodes a `parent`
            value = getattr(node, name, None)
            if type(value) is list:
                found += [item for item in value if isinstance(item, ast.AST)]
            elif isinstance(value, ast.AST):
                found.append(value)
    return found


def shared_tree(text: str) -> ast.Module:
    """As `parse`, for callers that leave the tree unchanged: one program is looked at from several sides."""
    return _remembered(text if text.endswith("\n") else text + "\n")


_remembered = lru_cache(maxsize=32)(parse)


def is_bare_constant(node: ast.AST) -> bool:
    """Whether it is a docstring, or another constant that stands alone."""
    return type(node) is ast.Expr and type(node.value) is ast.Constant


def bare(node: Node) -> Node:
    """A copy without bare constants. It shares the expressions."""
    blocks = {
        name: [bare(n) for n in getattr(node, name) if not is_bare_constant(n)]
        for name in _BLOCKS.intersection(node._fields)
    }
    return type(node)(**vars(node) | blocks) if blocks else node


def canonical(source: str) -> str:
    """One text for all programs that differ only in layout, comments and docstrings."""
    try:
        return ast.unparse(bare(shared_tree(source)))
    except (SyntaxError, RecursionError, ValueError):
        return source
