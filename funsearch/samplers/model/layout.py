"""A Python program's fixed and editable statements, and the last steps of any edit to it."""

import ast
import re
import textwrap
from collections.abc import Sequence
from functools import cached_property

from funsearch.code import syntax
from funsearch.code.effects import Effects, is_never_run
from funsearch.code.outline import Statement, outline, shared_outline
from funsearch.code.regions import MARKER, without_markers
from funsearch.code.source import is_bare_constant, shared_tree
from funsearch.samplers.model.demonstrations import demonstrations, is_noise, trials
from funsearch.samplers.model.fragments import find_fragments
from funsearch.spec.forms import WholeFile
from funsearch.spec.model import Spec


class Layout:
    """Raises `SyntaxError` if `source` does not parse."""

    def __init__(self, spec: Spec, source: str) -> None:
        self.form, self.prelude = spec.form, shared_outline(spec.prelude)
        self.statements = shared_outline(source)
        self.block_rows = [
            range(source.count("\n", 0, start) + 1, source.count("\n", 0, max(end - 1, 0)) + 2)
            for start, end in spec.form.editable(source)
        ]
        self.editable = [each for each in self.statements if self._is_editable(each.rows)]
        self.fixed = [each for each in self.statements if each not in self.editable]

    def _is_editable(self, rows: range) -> bool:
        return any(rows[0] in block and rows[-1] in block for block in self.block_rows)

    @property
    def has_inner_blocks(self) -> bool:
        """Whether a block starts or ends inside a statement, such as a function."""
        edges = [edge for block in self.block_rows for edge in (block.start, block.stop)]
        return any(each.rows.start < edge < each.rows.stop for each in self.statements for edge in edges)

    @cached_property
    def entries(self) -> set[str]:
        """The names through which the program is used: by the evaluator, or else by nothing in it."""
        defined = {name for each in self.statements for name in each.own_names}
        named = defined & self.form.used_outside
        definitions = {name for each in self.statements if each.is_definition for name in each.defines}
        if named & definitions or not isinstance(self.form, WholeFile):
            return named | set(self.form.names)
        return named | definitions.difference(*(each.uses - each.defines for each in self.statements))

    @cached_property
    def _work(self) -> list[Statement]:
        work = Effects(self.statements, self.prelude).work(self.entries)
        return [each for each in work if each in self.editable]

    @property
    def is_script(self) -> bool:
        """Whether the evaluator may go by what the editable code does as it loads, such as what it prints."""
        return isinstance(self.form, WholeFile) and bool(self._work)

    def is_main_part(self, statement: Statement) -> bool:
        return is_never_run(statement) or statement.code in {each.code for each in self._work}


def without_demonstrations(spec: Spec, parent: str, child: str) -> str:
    """`child` without the demonstrations that an edit has added to its blocks. A script keeps them."""
    try:
        after = Layout(spec, child)
    except SyntaxError:  # which the caller reports
        return child
    try:
        before = Layout(spec, parent)
    except SyntaxError:  # sent for repair
        before = Layout(spec, spec.seed if spec.form.tree(spec.seed) else "")
    if before.is_script:
        return child
    known = {each.code for each in before.statements}
    keeps_guard = any(map(is_never_run, before.editable))  # the evaluator may run the file
    fixed = [
        each
        for each in after.statements
        if each in after.fixed or (keeps_guard if is_never_run(each) else each.code in known)
    ]
    if all(each in fixed or each.defines & before.entries for each in after.statements):
        return child
    named = {name for each in after.statements if each.is_definition for name in each.defines}
    entries = before.entries | (named & spec.form.used_outside)
    used = {name for each in after.fixed for name in each.uses} & named
    lines: list[str | None] = list(child.split("\n"))
    for each in demonstrations(Effects(after.statements, after.prelude), entries | used, fixed):
        first = each.rows.start - 1
        while first and re.match(r"#|\s*$", above := lines[first - 1] or "") and not MARKER.search(above):
            first -= 1
        last = each.rows.stop - 1
        marker = MARKER.search(lines[last - 1] or "")
        lines[first:last] = [*[None] * (last - first - 1), marker[0] if marker else None]
    return "\n".join(line for line in lines if line is not None)


def with_outside_needs(spec: Spec, child: str, code: str) -> str:
    """`child`, with the imports and helpers that its blocks need and the reply's `code` put outside."""
    try:
        layout = Layout(spec, child)
        fragments = [each for each in find_fragments(without_markers(code)) if each.nodes and not each.indent]
        written = [statement for each in fragments for statement in outline(each.code)]
    except SyntaxError:
        return child
    additions = [each for each in written if _is_addition(each, layout.statements)]
    effects = Effects(additions, [*layout.prelude, *layout.statements])
    demos = trials(effects, layout.entries)
    set_up = [each for each in additions if effects.sets_up(each) and each not in demos]
    lines, pending = child.split("\n"), list[tuple[int, list[Statement]]]()
    words = [set(re.findall(r"\w+", "\n".join(lines[b.start - 1 : b.stop - 1]))) for b in layout.block_rows]
    if not layout.has_inner_blocks:
        names = set[str]().union(*words, *(each.reads for each in set_up))
        needed = {*set_up, *effects.needed(names, without=demos)}
        editable = {each.code for each in layout.editable}
        start = next((n for n, each in enumerate(written) if each.code in editable), len(written))
        above = [e for n, e in enumerate(written) if e in needed and (n < start or e.is_import)]
        below = [each for each in additions if each in needed and each not in above]
        pending = [(layout.block_rows[0].start, above), (layout.block_rows[-1].stop, below)]
    else:
        for block, names in zip(layout.block_rows, words, strict=True):
            needed_here = effects.needed(names, without=demos)
            pending += [(row, needed_here) for row in _starts(shared_tree(child), block)]
    for row, statements in reversed(pending):
        text = "".join(each.text for each in statements if "__future__" not in each.imports)
        margin = re.match(r"[ \t]*", lines[row - 1])[0] if layout.has_inner_blocks else ""  # type: ignore[index]
        lines[row - 1 : row - 1] = textwrap.indent(text, margin).split("\n")[:-1]
    return "\n".join(lines)


def _is_addition(statement: Statement, present: Sequence[Statement]) -> bool:
    """Whether it is new, as opposed to a copy or a changed version of a fixed statement."""
    if is_noise(statement) or any(statement.code == each.code for each in present):
        return False
    if statement.is_import:
        return True
    if statement.own_names - {"_"}:
        return not any(statement.own_names & each.defines for each in present)
    return not any(statement.subject == each.subject for each in present)


def _starts(tree: ast.Module, block: range) -> list[int]:
    """Where a name must be defined for a block to see it: at its start, or in a class at each method's."""
    waiting: list[tuple[ast.AST, bool]] = [(tree, False)]
    rows = []
    for node, in_class in waiting:  # grows as it goes
        for child in ast.iter_child_nodes(node):
            if not isinstance(child, ast.stmt) or child.lineno not in block:
                waiting.append((child, isinstance(child, ast.ClassDef)))
            elif not in_class:
                return [_first_row(child)]
            elif isinstance(child, ast.FunctionDef):
                body = (each for each in child.body if not is_bare_constant(each))
                rows += [_first_row(each) for each in body if each.lineno > child.lineno][:1]
    return rows


def _first_row(node: ast.stmt) -> int:
    return (
        node.decorator_list[0].lineno
        if isinstance(node, syntax.Definition) and node.decorator_list
        else node.lineno
    )
