"""What makes two programs the same text."""

import ast
import hashlib

from funsearch.code import syntax
from funsearch.code.source import bare, canonical, children, parse

_NAMES_BY_TEXT = ("locals(", "vars(", "eval(", "exec(")


def fingerprint(source: str, *, any_names: bool = False) -> tuple[str, int]:
    """A program's hash and length, whatever its layout, comments and docstrings.

    With `any_names`, the hash also ignores what its functions call their variables.
    """
    text, length = _normalised(source) if any_names else (plain := canonical(source), len(plain))
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:24], length


def _normalised(source: str) -> tuple[str, int]:
    try:
        module = bare(parse(source))
        renames = not any(call in source for call in _NAMES_BY_TEXT)
        shortened = sum(
            _rename(node) for node in module.body if renames and isinstance(node, ast.FunctionDef)
        )
        text = ast.unparse(module)
    except (SyntaxError, RecursionError, ValueError):
        return source, len(source)
    return text, len(text) + shortened


def _below(*roots: ast.AST) -> list[ast.AST]:
    """These nodes and all below them."""
    nodes = list(roots)
    for node in nodes:
        nodes += children(node)
    return nodes


def _rename(function: ast.FunctionDef) -> int:
    """Number the function's own variables in order of appearance, and return the characters saved."""
    nodes = _below(*function.body)
    if any(isinstance(node, ast.ClassDef) for node in nodes):  # its variables become attributes
        return 0
    names = [node for node in nodes if type(node) is ast.Name]
    own = {node.id for node in names if type(node.ctx) is ast.Store}
    for node in [*children(function.args), *nodes]:
        # A name that is also a parameter, import or definition, or is declared global, has to stay.
        if type(node) is not ast.Name and type(node) is not ast.Attribute:
            fields = vars(node)
            own -= {fields.get("arg"), fields.get("asname"), fields.get("rest"), *fields.get("names", ())}
            own.discard(str(fields.get("name")).partition(".")[0])
    if own and any(type(node) in (ast.comprehension, ast.Lambda, ast.FunctionDef) for node in nodes):
        own -= {node.id for node in syntax.global_names(function)}
    numbers: dict[str, str] = {}
    saved = 0
    for node in names:
        if node.id in own:
            number = numbers.setdefault(node.id, f"${len(numbers)}")
            saved, node.id = saved + len(node.id) - len(number), number
    return saved
