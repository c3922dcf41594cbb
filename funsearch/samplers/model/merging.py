"""Puts the definitions of a reply into a program, each in place of the one with its name."""

import ast
import re
from collections.abc import Sequence

from funsearch.code import syntax
from funsearch.code.outline import Statement, outline
from funsearch.code.regions import Span, splice, without_markers
from funsearch.code.source import parse, text_of
from funsearch.code.statements import find_statements
from funsearch.samplers.model.assembly import MAX_STATEMENTS, version_of
from funsearch.samplers.model.refusals import unparsed
from funsearch.spec.model import Spec

_NO_CODE = "the reply holds no code"


def merge(spec: Spec, parent: str, spans: Sequence[Span], code: str) -> str | None:
    """`parent` with the definitions in `code`; None if its blocks are not whole top-level statements."""
    try:
        tops = outline(parent)
        rows = [parent.count("\n", 0, edge) for span in spans for edge in span]
        if any(each.node.lineno <= row < (each.nodes[-1].end_lineno or 0) for each in tops for row in rows):
            return None
        blocks = [outline(without_markers(parent[start:end])) for start, end in spans] or [tops]
    except SyntaxError:  # a broken parent, sent for repair; or a block that is a whole function's body
        return None
    own = {name for block in blocks for each in block for name in _defines(each)}
    fixed = {name for each in tops for name in _defines(each)} - own
    new = _statements(code, own)
    may_be_script = spec.task and len(blocks) == 1 and (not spans or _acts(blocks[0]))
    if may_be_script and new and not _bound(new) & fixed and _replaces_all(spec, blocks[0], new, own):
        merged = [[*_missing_imports(blocks[0], new), *new]]
    else:
        new = [each for each in new if not _is_noise(each) and not _defines(each) & fixed]
        defined = {name for each in new for name in _defines(each)}
        if not new or (own and not defined & own):
            raise unparsed(f"the reply defines none of {', '.join(sorted(own)[:10])}" if own else _NO_CODE)
        needed = _needed(spec, tops, new, own - defined, fixed)
        is_whole = not (spans or needed or spec.task)
        merged = [[*_missing_imports(tops, new), *new]] if is_whole else _placed(blocks, new, needed, tops)
    return splice(parent, spans, list(map(_rendered, merged))) if spans else _rendered(merged[0])


def _acts(statements: Sequence[Statement]) -> bool:
    """Whether they do more than define things."""
    nodes = [node.value if isinstance(node, ast.Expr) else node for each in statements for node in each.nodes]
    return any(isinstance(node, ast.Call | ast.If | ast.For | ast.While | ast.With) for node in nodes)


def _replaces_all(spec: Spec, old: Sequence[Statement], new: Sequence[Statement], own: set[str]) -> bool:
    """Whether a reply stands on its own, however little it has in common with the program before it."""
    definitions = {name for each in old if isinstance(each.node, syntax.Definition) for name in each.binds}
    wanted = _used(new) | definitions & _outside(spec)
    return not (own - _bound(new)) & wanted and (_acts(new) or (not _acts(old) and bool(own & _bound(new))))


def _missing_imports(old: Sequence[Statement], new: Sequence[Statement]) -> list[Statement]:
    unbound = _used(new) - _bound(new)
    return [each for each in old if each.is_import and each.binds & unbound]


def _outside(spec: Spec) -> set[str]:
    """The names that an evaluator may take from a program."""
    return {*spec.functions, *spec.values, *re.findall(r"\w+", spec.task.code if spec.task else "")}


def _defines(statement: Statement) -> frozenset[str]:
    return frozenset() if statement.is_import or statement.is_main_guard else statement.binds


def _bound(statements: Sequence[Statement]) -> set[str]:
    return {name for each in statements for name in each.binds}


def _used(statements: Sequence[Statement]) -> set[str]:
    return {name for each in statements for name in each.uses}


def _statements(code: str, known: set[str]) -> list[Statement]:
    """The reply's code without any prose, and with `f_v2` named `f`."""
    try:
        try:
            tree = parse(code)
        except SyntaxError:
            found = [each for each in find_statements(code) if each.name or (each.nodes and not each.indent)]
            tree = parse(code := "\n".join(each.code for each in found))
        if len(tree.body) > MAX_STATEMENTS:
            raise unparsed(f"the reply has more than {MAX_STATEMENTS} top-level statements")
        names = [node.name for node in tree.body if isinstance(node, ast.FunctionDef)]
        latest = {
            old: name
            for name in names
            if name not in known
            for old in known.difference(names)
            if name.startswith(old) and version_of(name, old) is not None
        }
        return outline(syntax.rename(code, {name: old for old, name in latest.items()}) if latest else code)
    except SyntaxError as error:
        raise unparsed(f"the program does not parse: line {error.lineno or 1}: {error.msg}") from None


def _is_noise(statement: Statement) -> bool:
    """Demonstrations, and whatever is addressed to the framework."""
    about_us = "funsearch" in statement.uses | statement.imports or "run" in statement.roles
    return about_us or statement.is_main_guard or not statement.binds


def _needed(
    spec: Spec, tops: Sequence[Statement], new: Sequence[Statement], kept: set[str], fixed: set[str]
) -> set[str]:
    """Of the names that the reply leaves out, those that are still used, or may be from outside."""
    helpers = {name for each in tops for name in each.uses - each.binds}
    unchanged = [each for each in tops if _defines(each) & fixed or each.is_main_guard]
    needed = kept & (_outside(spec) | _used([*new, *unchanged]) | (kept - helpers if spec.task else set()))
    while more := kept & _used([each for each in tops if _defines(each) & needed]) - needed:
        needed |= more
    return needed


def _placed(
    blocks: Sequence[Sequence[Statement]],
    new: Sequence[Statement],
    needed: set[str],
    tops: Sequence[Statement],
) -> list[list[Statement]]:
    """What the reply adds goes ahead of the next thing that it replaces, and its imports ahead of all."""
    present = {text_of(each.node) for each in tops if each.is_import or not _defines(each)} - {""}
    new = [each for each in new if len(each.nodes) > 1 or text_of(each.node) not in present]
    homes = {name: each for block in reversed(blocks) for each in reversed(block) for name in _defines(each)}
    arrivals: dict[Statement | None, list[Statement]] = {}
    home = next(
        (homes[name] for each in reversed(new) for name in sorted(_defines(each) & homes.keys())), None
    )
    for each in reversed([each for each in new if not each.is_import]):
        home = next((homes[name] for name in sorted(_defines(each) & homes.keys())), home)
        arrivals.setdefault(home, []).insert(0, each)
    merged = [
        [
            each
            for old in block
            for each in arrivals.get(old, [old] * (not _defines(old) or bool(old.binds & needed)))
        ]
        for block in blocks
    ]
    merged[-1] += arrivals.get(None, [])
    after = sum("__future__" in each.imports for each in merged[0])
    merged[0][after:after] = [each for each in new if each.is_import]
    return merged


def _rendered(statements: Sequence[Statement]) -> str:
    text, was_definition = "", False
    for each in statements:
        is_definition = isinstance(each.node, syntax.Definition)
        text += "\n\n" * bool(text and (is_definition or was_definition)) + each.text.strip("\n") + "\n"
        was_definition = is_definition
    return text
