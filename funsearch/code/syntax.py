"""Edits of Python text that keep its comments and layout: renaming, headers and docstrings."""

import ast
import io
import re
import tokenize
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import accumulate

from funsearch.code.source import children, shared_tree

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_CLOSURES = (*_FUNCTIONS, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_SCOPES = (*_CLOSURES, ast.ClassDef)
Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


def find_function(source: str, name: str) -> ast.FunctionDef:
    return [n for n in shared_tree(source).body if isinstance(n, ast.FunctionDef) and n.name == name][-1]


def defines(source: str, name: str) -> bool:
    """Whether `find_function` will find it."""
    return any(isinstance(n, ast.FunctionDef) and n.name == name for n in shared_tree(source).body)


def in_scope(*nodes: ast.AST) -> Iterator[ast.AST]:
    """These nodes and all below them, without entering functions, classes or comprehensions."""
    stack = list(nodes)
    while stack:
        node = stack.pop()
        yield node
        if not isinstance(node, _SCOPES):
            stack += children(node)


def bound_names(*nodes: ast.AST) -> set[str]:
    """The names that these statements bind in the scope where they stand."""
    bound, declared_global = set(), set()
    for node in in_scope(*nodes):
        match node:
            case ast.Name(id=name, ctx=ast.Store()) | ast.arg(arg=name):
                bound.add(name)
            case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name) | ast.ClassDef(name=name):
                bound.add(name)
            case ast.alias():
                bound.add(node.asname or node.name.partition(".")[0])
            case ast.Global(names=names):
                declared_global.update(names)
    return bound - declared_global


def global_names(root: ast.AST) -> Iterator[ast.Name]:
    """Every mention of a module-level name: a local variable of the same spelling is not one."""
    waiting: list[tuple[list[ast.AST], tuple[set[str], ...]]] = [([root], ())]
    while waiting:
        nodes, scopes = waiting.pop()
        for node in in_scope(*nodes):
            if isinstance(node, ast.Name) and not any(node.id in scope for scope in scopes):
                yield node
            elif isinstance(node, _SCOPES):
                inner = children(node)
                if isinstance(node, _FUNCTIONS):  # defaults lie outside, as in `def f(x, TABLE=TABLE)`
                    waiting.append(([node.args], scopes))
                local = (bound_names(*inner),) if isinstance(node, _CLOSURES) else ()
                waiting.append(([n for n in inner if not isinstance(n, ast.arguments)], scopes + local))


def rename(source: str, names: Mapping[str, str]) -> str:
    """Rename top-level functions and their uses. Strings, attributes and local variables stay."""
    words = re.compile(rf"\b(?:{'|'.join(map(re.escape, names))})\b")
    if len(words.findall(source)) == len(names):  # only their definitions, as is usual: no tree is needed
        return words.sub(lambda word: names[word[0]], source)
    tree = shared_tree(source)
    lines = [line.encode() for line in source.split("\n")]
    spots = [(n.lineno, n.col_offset, n.id, names[n.id]) for n in global_names(tree) if n.id in names]
    for node in tree.body:
        if not isinstance(node, ast.FunctionDef):
            continue
        spots += _captured_locals(node, names)
        if node.name in names:
            column = lines[node.lineno - 1].find(node.name.encode(), node.col_offset + len("def"))
            spots.append((node.lineno, column, node.name, names[node.name]))
    for row, column, old, new in sorted(spots, reverse=True):
        line = lines[row - 1]
        if line.startswith(old.encode(), column):  # Python 3.11 misplaces names in some f-strings
            lines[row - 1] = line[:column] + new.encode() + line[column + len(old.encode()) :]
    return b"\n".join(lines).decode()


def _captured_locals(function: ast.FunctionDef, names: Mapping[str, str]) -> list[tuple[int, int, str, str]]:
    """Move a local variable aside if it would hide a renamed function that is called beside it."""
    wanted = {names[node.id] for node in global_names(function) if node.id in names}
    hiding = wanted & bound_names(*function.body) - bound_names(function.args)
    mentions = (node for node in ast.walk(function) if isinstance(node, ast.Name) and node.id in hiding)
    return [(node.lineno, node.col_offset, node.id, node.id + "_") for node in mentions]


def _offset(source: str, row: int, byte_column: int) -> int:
    lines = source.split("\n", row)
    return sum(map(len, lines[: row - 1])) + row - 1 + len(lines[row - 1].encode()[:byte_column].decode())


def _header_span(source: str, function: ast.FunctionDef) -> tuple[int, int]:
    start = _offset(source, function.lineno, 0)
    line_starts = [start, *(start + n for n in accumulate(len(s) + 1 for s in source[start:].split("\n")))]
    depth = 0
    for token in tokenize.generate_tokens(io.StringIO(source[start:]).readline):
        if token.type == tokenize.OP:
            depth += (token.string in "([{") - (token.string in ")]}")
            if token.string == ":" and depth == 0:
                break
    return start, line_starts[token.end[0] - 1] + token.end[1]


@lru_cache(maxsize=64)  # each reply asks for its parent's
def header(source: str, name: str) -> str:
    """The function's text from `def` to the colon."""
    start, end = _header_span(source, find_function(source, name))
    return source[start:end]


def body_indent(source: str, name: str) -> str:
    function = find_function(source, name)
    first = function.body[0]
    before = source.split("\n")[first.lineno - 1].encode()[: first.col_offset].decode()
    return before if before.isspace() else "    "


def quoted(text: str, indent: str) -> str:
    """`text` as an indented docstring, without a final newline."""
    text = re.sub(r'"(?=""|\Z)', r'\\"', text.replace("\\", "\\\\"))
    text = re.sub(r"[\0\r\ud800-\udfff]", " ", text)
    lines = f'"""{text}\n"""' if "\n" in text else f'"""{text}"""'
    return "\n".join(indent + line if line else "" for line in lines.split("\n"))


def with_docstring(source: str, name: str, text: str) -> str:
    """Give the function this docstring, or none if `text` is empty."""
    function, indent = find_function(source, name), body_indent(source, name)
    _, colon = _header_span(source, function)
    body = source[colon:]
    if ast.get_docstring(function) is not None:
        old = function.body[0]
        start = _offset(source, old.lineno, old.col_offset)
        end = _offset(source, old.end_lineno or old.lineno, old.end_col_offset or 0)
        rest = source[end:].lstrip("; \t")
        lead = source[colon:start]
        body = (lead.rstrip() if rest[:1] in ("", "\n") else lead) + rest
    same_line, _, below = body.partition("\n")
    if same_line.strip() and not same_line.lstrip().startswith("#"):  # a one-line function
        same_line, below = "", f"{indent}{same_line.lstrip()}\n{below}"
    docstring = quoted(text, indent) + "\n" if text else ""
    return f"{source[:colon]}{same_line}\n{docstring}{below if text else below.lstrip(chr(10))}"
