"""Puts the statements of a reply into a program, each in place of the one with its name."""

import ast
import builtins
import copy
from collections.abc import Sequence
from itertools import takewhile

from funsearch.code import syntax
from funsearch.code.effects import Effects, is_never_run
from funsearch.code.outline import Statement, outline
from funsearch.code.regions import splice, without_markers
from funsearch.code.source import parse, text_of
from funsearch.samplers.model.assembly import MAX_STATEMENTS, version_of
from funsearch.samplers.model.demonstrations import is_noise, trials
from funsearch.samplers.model.fragments import Fragment, check_nothing_is_broken, find_fragments
from funsearch.samplers.model.layout import Layout
from funsearch.samplers.model.refusals import unparsed
from funsearch.spec.model import Spec


def merge(spec: Spec, parent: str, code: str) -> str | None:
    """`parent` with the statements in `code`; None if its blocks are not whole top-level statements."""
    spans = spec.form.blocks(parent)
    try:
        layout = Layout(spec, parent)
        if layout.has_inner_blocks:
            return None
        blocks = [outline(without_markers(parent[start:end])) for start, end in spans] or [layout.editable]
    except SyntaxError:  # a broken parent, sent for repair
        return None
    old = [each for block in blocks for each in block]
    own = _names(old)
    new, fragments = _statements(code, own)
    new = [each for each in new if _is_news(each, layout, own)]
    drives = layout.is_script and bool(Effects(new, old).work(layout.entries))
    if not new or (own and not drives and not own & _touched(new, old)):
        raise unparsed(
            f"the reply defines none of {', '.join(sorted(own)[:10])}" if own else "the reply holds no code"
        )
    kept = _inherited(layout, old, new, drives)
    needed = layout.entries.union(*(each.reads for each in [*new, *kept, *layout.fixed]))
    check_nothing_is_broken(fragments, needed, {name for each in new for name in each.defines})
    merged = [
        Effects(block).in_loading_order(set(block) - set(new)) for block in _placed(blocks, new, kept, layout)
    ]
    return splice(parent, spans, list(map(_rendered, merged))) if spans else _rendered(merged[0])


def _names(statements: Sequence[Statement]) -> set[str]:
    """The names that they define, other than by importing."""
    return {name for each in statements for name in each.own_names}


def _touched(new: Sequence[Statement], old: Sequence[Statement]) -> set[str]:
    effects = Effects(new, old)
    changes = (
        effects.changes(each, surely=not each.is_definition) for each in new if not effects.shows(each)
    )
    return _names(new).union(*changes)


def _statements(code: str, known: set[str]) -> tuple[list[Statement], list[Fragment]]:
    """The reply's code without any prose, and with `f_v2` named `f`; and its fragments, if it had prose."""
    fragments = []
    try:
        try:
            tree = parse(code)
        except SyntaxError:
            fragments = find_fragments(code)
            found = [each for each in fragments if each.name or (each.nodes and not each.indent)]
            tree = parse(code := "\n".join(each.code for each in found))
        if len(tree.body) > MAX_STATEMENTS:
            raise unparsed(f"the reply has more than {MAX_STATEMENTS} top-level statements")
        missing = known - {node.name for node in tree.body if isinstance(node, syntax.Definition)}
        latest = {
            old: node.name
            for node in tree.body
            if isinstance(node, ast.FunctionDef) and node.name not in known
            for old in missing
            if node.name.startswith(old) and version_of(node.name, old) is not None
        }
        renamed = syntax.rename(code, {name: old for old, name in latest.items()}) if latest else code
        return outline(renamed), fragments
    except SyntaxError as error:
        raise unparsed(f"the program does not parse: line {error.lineno or 1}: {error.msg}") from None


def _is_news(statement: Statement, layout: Layout, own: set[str]) -> bool:
    """Not if it repeats or changes the program's fixed part, or only stands for a definition that stays."""
    if is_noise(statement) or (statement.is_placeholder and statement.defines <= own):
        return False
    if statement.own_names & (_names(layout.fixed) - own):
        return False
    if statement.is_import or statement.own_names:
        return statement.code not in {each.code for each in layout.fixed}
    return statement.subject not in {each.subject for each in layout.fixed}


def _inherited(
    layout: Layout, old: Sequence[Statement], new: Sequence[Statement], drives: bool
) -> set[Statement]:
    """The parent's editable statements that stay. The reply `drives` a script if it has its own main part."""
    before = Effects(old, [*layout.prelude, *layout.fixed])
    redefined = {name for each in new for name in each.defines} - {"_", "*"}
    codes, subjects = {each.code for each in new}, {each.subject for each in new}
    remaining = [each for each in old if each.code not in codes and not _is_replaced(each, redefined)]
    # What filled the parent's value of a name must not fill the reply's.
    stale = {each for each in remaining if before.changes(each, surely=not each.is_definition) & redefined}
    stale |= {
        each for each in remaining if not each.is_definition and each.uses & _names(new) and each.defines
    }
    after = Effects([*remaining, *new], [*layout.prelude, *layout.fixed])
    roots = [] if drives else [each for each in before.work(layout.entries) if each in remaining]
    if not drives and not any(map(is_never_run, new)):
        roots += filter(is_never_run, remaining)
    # These act on a whole file, so a reply that is one does not get them.
    sweeping = [each for each in remaining if "*" in each.defines or "__future__" in each.imports]

    def with_needs(roots: Sequence[Statement]) -> set[Statement]:
        names = layout.entries.union(*(each.reads for each in [*roots, *new, *layout.fixed]))
        return {*roots, *after.needed(names, without=sweeping, by_name_only=stale)} - set(new)

    kept = with_needs(roots)
    if kept and not drives:  # the reply is no whole program, so it takes the parent's set-up for granted
        set_up = [each for each in remaining if before.sets_up(each) and each.subject not in subjects]
        kept = with_needs([*roots, *set_up])
    if any(not each.is_import for each in kept) or layout.fixed:
        return kept | {each for each in remaining if each.is_import}  # the spec may count on these too
    read = {name for each in new for name in each.reads} | layout.entries
    kept = {each for each in kept if each.defines & read - redefined}
    return kept.union(sweeping if _lacks_names(after, new, layout.entries) else ())


def _lacks_names(effects: Effects, new: Sequence[Statement], entries: set[str]) -> bool:
    """Whether the reply's program, its demonstrations aside, uses a name that nothing defines."""
    program = set(new) - trials(effects, entries)
    unknown = (name for each in program for name in each.uses if not effects.definers(name))
    return not all(hasattr(builtins, name) or name.startswith("__") for name in unknown)


def _is_replaced(old: Statement, redefined: set[str]) -> bool:
    return bool(old.defines) and old.defines <= redefined and not is_never_run(old)


def _placed(
    blocks: Sequence[Sequence[Statement]], new: Sequence[Statement], kept: set[Statement], layout: Layout
) -> list[list[Statement]]:
    """The reply's statements keep their order within a block, each at the place of its old version."""
    old = [(number, each) for number, block in enumerate(blocks) for each in block]
    homes = {name: place for place, (_, each) in reversed(list(enumerate(old))) for name in each.own_names}
    codes = {each.code: place for place, (_, each) in enumerate(old)}
    places = [
        min((homes[name] for name in each.own_names & homes.keys() - {"_"}), default=codes.get(each.code))
        for each in new
    ]
    last = max((index for index, place in enumerate(places) if place is not None), default=-1)
    block, home = len(blocks) - 1, len(old)
    # Each entry is a block's number, a place in the parent, and the statement.
    entries = [(number, place + 0.5, each) for place, (number, each) in enumerate(old) if each in kept]
    if last >= 0:  # what follows the last replacement ends its block, but for the program's main part
        block = old[places[last] or 0][0]
    home = min(
        (p for p, (n, each) in enumerate(old) if n == block and each in kept and layout.is_main_part(each)),
        default=home,
    )
    arrivals: list[tuple[int, float, Statement]] = []
    for each, place in reversed(list(zip(new, places, strict=True))):
        if place is not None:
            block, home = old[place][0], min(place, home) if old[place][0] == block else place
        arrivals.insert(0, (block, home, each))
    leading = list(takewhile(lambda each: each.is_import, new))
    first = next(
        (place for place, (number, each) in enumerate(old) if number or not each.is_import), len(old)
    )
    entries += [(0, min(first, home if not block else first) - 0.25, each) for each in leading]
    entries += arrivals[len(leading) :]
    entries.sort(key=lambda entry: ("__future__" not in entry[2].imports, entry[1]))
    redefined = {name for each in new for name in each.defines}
    return [
        [
            each if each in new else _without_imports_of(each, redefined)
            for n, _, each in entries
            if n == number
        ]
        for number in range(len(blocks))
    ]


def _without_imports_of(statement: Statement, names: set[str]) -> Statement:
    """A parent's import of several names must not shadow those that the reply defines."""
    node = statement.node
    if len(statement.nodes) > 1 or not isinstance(node, ast.Import | ast.ImportFrom):
        return statement
    aliases = [
        each for each in node.names if "." in each.name or (each.asname or each.name) not in names - {"*"}
    ]
    if not aliases or aliases == node.names:
        return statement
    node = copy.copy(node)
    node.names = aliases
    return outline(text_of(node))[0]


def _rendered(statements: Sequence[Statement]) -> str:
    text, was_definition = "", False
    for each in statements:
        text += "\n\n" * bool(text and (each.is_definition or was_definition)) + each.text.strip("\n") + "\n"
        was_definition = each.is_definition
    return text
