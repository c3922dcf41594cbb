"""Mends what the sandbox forgives and plain Python does not: unused imports and faulty annotations."""

import ast
import builtins
import dataclasses
import importlib.util
import typing
from collections.abc import Collection, Iterable, Iterator

from funsearch.code.outline import outline
from funsearch.code.source import parse, text_of

Import = ast.Import | ast.ImportFrom
# An annotation may use the names of these without importing them.
_IMPLIED = {name: module.__name__ for module in (dataclasses, typing) for name in module.__all__}
_GENERIC = frozenset({"dict", "frozenset", "list", "set", "tuple", "type"})


def without_unused_imports(text: str) -> str:
    """One under `try` stays, since its success may matter. So does one that an annotation can make use of."""
    tree = parse(text)
    in_annotations = {node for _, annotation in _annotations(tree) for node in ast.walk(annotation)}
    names = [node for node in ast.walk(tree) if isinstance(node, ast.Name)]
    used, mentioned = {each.id for each in names if each not in in_annotations}, {each.id for each in names}

    def is_needed(statement: Import, alias: ast.alias) -> bool:
        name, package = alias.asname or alias.name.partition(".")[0], _package(statement, alias)
        if name in used or name == "*" or package == "__future__":
            return True
        return name in mentioned and is_installed(package)

    edits = []
    for statement in set(_imports(tree)) - set(_guarded_imports(tree)):
        needed = [alias for alias in statement.names if is_needed(statement, alias)]
        if needed != statement.names:
            statement.names = needed
            is_top = statement in tree.body and sum(n.lineno == statement.lineno for n in tree.body) == 1
            edits.append((statement, text_of(statement) if needed else "" if is_top else "pass"))
    return _replaced(text, edits)


def with_safe_annotations(text: str, *, may_import: bool = True) -> str:
    """Quote the annotations that could fail. With `may_import`, a forgotten `List` is imported instead."""
    statements = outline(text)
    futures = [each for each in statements if "__future__" in each.imports]
    if any("annotations" in each.code for each in futures):
        return text
    anywhere = {name for each in statements for name in each.defines}
    implied = _IMPLIED.keys() - anywhere if may_import and "*" not in anywhere else set()
    defined, forgotten, edits = set(dir(builtins)), set[str](), []
    for statement in statements:
        for owner, annotation in _annotations(*statement.nodes):
            names = {node.id for node in ast.walk(annotation) if isinstance(node, ast.Name)}
            forgotten |= names & implied
            # The annotation of a class's field has a meaning, so it is quoted only if it must be.
            is_safe = isinstance(owner, ast.AnnAssign) or _is_simple(annotation)
            if not (is_safe and names <= defined | implied):
                edits.append((annotation, repr(text_of(annotation))))
        defined |= statement.defines
    lines = _replaced(text, edits).split("\n")
    start = futures[-1].rows.stop - 1 if futures else 0
    lines[start:start] = [f"from {_IMPLIED[name]} import {name}" for name in sorted(forgotten)]
    return "\n".join(lines)


def _is_simple(node: ast.expr) -> bool:
    """Whether it cannot fail once its names are defined, unlike `np.array[int]` or `"Node" | None`."""
    match node:
        case ast.Subscript(value=ast.Name(id=name), slice=inner):
            return (name in _GENERIC or name in _IMPLIED) and _is_simple(inner)
        case ast.Tuple(elts=parts) | ast.List(elts=parts):
            return all(map(_is_simple, parts))
        case ast.BinOp(left, ast.BitOr(), right):
            return all(_is_simple(each) and text_of(each)[0] not in "'\"" for each in (left, right))
    return isinstance(node, ast.Name | ast.Constant | ast.Starred) or text_of(node) == "np.ndarray"


def _annotations(*roots: ast.AST) -> Iterator[tuple[ast.AST, ast.expr]]:
    for node in (inner for root in roots for inner in ast.walk(root)):
        if annotation := getattr(node, "annotation", None) or getattr(node, "returns", None):
            yield node, annotation


def _replaced(text: str, edits: Collection[tuple[ast.stmt | ast.expr, str]]) -> str:
    """`text` with new text for some nodes. A node whose text is empty takes its lines with it."""
    lines = [line.encode() for line in text.split("\n")]  # columns count bytes
    for node, new in sorted(edits, key=lambda edit: (edit[0].lineno, edit[0].col_offset), reverse=True):
        first, last = node.lineno - 1, (node.end_lineno or node.lineno) - 1
        line = lines[first][: node.col_offset] + new.encode() + lines[last][node.end_col_offset :]
        lines[first : last + 1] = [line] if new else []
    return b"\n".join(lines).decode()


def packages_imported(text: str) -> tuple[list[str], list[str]]:
    """The packages that a program needs, and those that it only tries to import."""
    tree = parse(text)
    guarded = set(_guarded_imports(tree))
    at_load = [node for node in tree.body if isinstance(node, Import)]
    return _packages(at_load), _packages(guarded)


def is_installed(package: str) -> bool:
    return package.isidentifier() and package != "__main__" and importlib.util.find_spec(package) is not None


def _imports(root: ast.AST) -> Iterator[Import]:
    return (node for node in ast.walk(root) if isinstance(node, Import))


def _guarded_imports(tree: ast.Module) -> Iterator[Import]:
    guards = (node for node in ast.walk(tree) if isinstance(node, ast.Try | ast.With))
    return (each for guard in guards for statement in guard.body for each in _imports(statement))


def _packages(statements: Iterable[Import]) -> list[str]:
    return sorted({_package(each, alias) for each in statements for alias in each.names})


def _package(statement: Import, alias: ast.alias) -> str:
    if isinstance(statement, ast.Import):
        return alias.name.partition(".")[0]
    return "." * statement.level + (statement.module or "").partition(".")[0]
