"""Builds a program from a reply's function and the statements that it needs. Demonstrations stay behind."""

import ast
import builtins
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import count

from funsearch.code import syntax
from funsearch.code.source import shared_tree, text_of
from funsearch.code.statements import Statement, find_statements
from funsearch.samplers.model.refusals import unparsed

MAX_STATEMENTS = 500  # at the top level

_FRAMEWORK = re.compile(r"(?:funsearch\.\w+|evolve|run)\b")
_CONSOLE = frozenset({"print", "pprint", "input", "exit", "quit"})


def version_of(name: str, function: str) -> int | None:
    """2 for `function_v2`, -1 for the plain name, and None for any other."""
    found = re.fullmatch(rf"{re.escape(function)}(?:_?[vV](\d{{1,6}}))?", name)
    return None if found is None else int(found[1] or -1)


@dataclass(frozen=True, eq=False)
class _Part:
    """A statement, and what it does with module-level names."""

    statement: Statement
    source: int  # 0 for the reply, then the parents from best to worst
    code: str  # without the framework's decorators, like `nodes`
    nodes: Sequence[ast.stmt]

    @property
    def place(self) -> tuple[int, int]:
        return self.source, self.statement.passage

    @property
    def imports(self) -> bool:
        return bool(self.nodes) and all(isinstance(n, ast.Import | ast.ImportFrom) for n in self.nodes)

    @cached_property
    def mentions(self) -> set[ast.Name]:
        return {name for node in self.nodes for name in syntax.global_names(node)}

    @cached_property
    def binds(self) -> set[str]:
        return syntax.bound_names(*self.nodes) | {self.statement.name} - {""}

    @cached_property
    def uses(self) -> set[str]:
        updated = {node.target for node in self.nodes if isinstance(node, ast.AugAssign)}
        return {name.id for name in self.mentions if not isinstance(name.ctx, ast.Store) or name in updated}

    @cached_property
    def changes(self) -> set[str]:
        """By assignment, item, attribute or call. A function does so once it is called."""
        changed: set[ast.expr] = set()
        for node in (inner for outer in self.nodes for inner in ast.walk(outer)):
            if isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
                changed.add(_root(node))
            elif isinstance(node, ast.Expr) and isinstance(call := node.value, ast.Call):
                targets = [] if getattr(call.func, "id", "") in _CONSOLE else [call.func, *call.args[:1]]
                changed.update(map(_root, targets))  # as in `TABLE.sort()` and `heapify(TABLE)`
        return {name.id for name in self.mentions if name in changed or isinstance(name.ctx, ast.Store)}


def _root(node: ast.expr) -> ast.expr:
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node


def _part(statement: Statement, source: int) -> _Part:
    nodes = statement.nodes
    decorators = nodes[0].decorator_list if nodes and isinstance(nodes[0], syntax.Definition) else []
    marks = [decorator for decorator in decorators if _FRAMEWORK.match(text_of(decorator))]
    lines = statement.code.split("\n")
    for mark in reversed(marks):
        del lines[mark.lineno - 1 : mark.end_lineno]
    code = "\n".join(lines)
    try:
        return _Part(statement, source, code, shared_tree(code).body if marks else nodes)
    except SyntaxError:
        raise unparsed("a decorator of the framework cannot be taken off") from None


@lru_cache(maxsize=64)
def _inherited(parent: str, source: int, function: str) -> list[_Part]:
    return [_part(statement, source) for statement in find_statements(parent) if statement.name != function]


def _is_noise(part: _Part) -> bool:
    """Prose that happens to parse, output, checks, and whatever is addressed to the framework."""
    if part.statement.name:
        return False
    if not part.nodes or {"__name__", "funsearch"} & (part.uses | part.binds):
        return True
    match part.nodes[0]:
        case ast.ImportFrom(module=module):
            return (module or "").partition(".")[0] == "funsearch"
        case ast.Expr(value=ast.Call(func=called)):
            return isinstance(called, ast.Name) and called.id in _CONSOLE
        case ast.Expr() | ast.AnnAssign(value=None) | ast.Assert() | ast.Return():
            return True
    return False


def _index(pairs: Iterable[tuple[_Part, Iterable[str]]]) -> defaultdict[str, list[_Part]]:
    index = defaultdict(list)
    for part, names in pairs:
        for name in names:
            index[name].append(part)
    return index


def _reaching(parts: Sequence[_Part], main: _Part) -> set[_Part]:
    """The statements that use the function, directly or through other definitions."""
    users = _index((part, part.uses) for part in parts)
    reached: set[_Part] = set()
    names = list(main.binds)
    while names:
        for part in users.pop(names.pop(), ()):
            reached.add(part)
            if part.statement.name:
                names += part.binds
    return reached


class _Selection:
    """Follows names outwards from the function: first its own passage, then the reply, then the parents."""

    def __init__(self, parts: Sequence[_Part], main: _Part, function: str) -> None:
        self.main, self.function = main, function
        self.order = {part: position for position, part in enumerate(parts)}
        self.demos = _reaching([part for part in parts if part.source == 0], main)
        usable = [part for part in parts if part.statement.name or part not in self.demos]
        self.binders = _index((part, part.binds) for part in usable)
        self.changers = _index((part, part.changes) for part in usable if part is not main)
        # Helpers that only print: `show(TABLE)` changes nothing.
        self.displays = {p.statement.name for p in parts if p.uses & _CONSOLE and not p.changes}
        # A helper in a passage with another version, or with a demonstration, corrects nothing.
        self.rivals = {p.place for p in parts if version_of(p.statement.name, function) is not None}
        self.rivals |= {part.place for part in self.demos}
        self.kept: set[_Part] = set()
        self.resolved = set(main.binds)

    def _filling(self, name: str) -> list[_Part]:
        """The statements that change a constant, themselves or by calling a helper."""
        helpers = [part.statement.name for part in self.changers[name] if part.statement.name]
        parts = [part for changed in (name, *helpers) for part in self.changers[changed]]
        return [part for part in parts if not part.statement.name and not self.displays & part.changes]

    def keep(self, first: _Part) -> None:
        waiting = [first]
        while waiting:
            part = waiting.pop()
            if part in self.kept:
                continue
            if isinstance(part.statement.parsed, str):
                raise unparsed(f"`{part.statement.name}` does not parse: {part.statement.parsed}")
            self.kept.add(part)
            for name in sorted(part.uses - self.resolved):
                self.resolved.add(name)
                waiting += self._providers(name)

    def _providers(self, name: str) -> list[_Part]:
        binders = self.binders[name]
        version = version_of(name, self.function)
        if version is not None:
            binders = [part for part in binders if part.source == 0 and part.statement.name]
            if not binders and version >= 0:
                raise unparsed(f"the reply calls `{name}`, which it does not define")
            return binders[-1:]
        best = max(binders, key=self._preference, default=self.main)
        if best is not self.main and best.statement.name:
            return [best]
        return [part for part in (*binders, *self._filling(name)) if part.place == best.place]

    def _preference(self, part: _Part) -> tuple[int, bool, bool, bool, int]:
        position, after = self.order[part], self.order[part] > self.order[self.main]
        corrected = after and bool(part.statement.name and part.nodes) and not part.statement.abridged
        own = part.place == self.main.place
        nearest = position if own or not after or corrected else -position
        return -part.source, corrected and part.place not in self.rivals, own, not after, nearest

    def keep_state(self) -> None:
        """Attributes that the function keeps on itself, such as `f.calls = 0`, are no demonstration."""
        for part in sorted(self.demos, key=self.order.__getitem__):
            match part.nodes:
                case [ast.Assign(targets=[ast.Attribute(value=ast.Name(id=owner))])]:
                    if owner in self.main.binds and part.place == self.main.place:
                        self.keep(part)

    def keep_preamble(self) -> None:
        """What stands above the function is part of the answer even if unused, unless a demo needs it."""
        for_demos = set().union(*(part.uses for part in self.demos - self.kept))
        for part in list(self.order)[: self.order[self.main]]:
            unknown = any(not self.binders[name] and not hasattr(builtins, name) for name in part.uses)
            rival = any(version_of(name, self.function) is not None for name in part.binds | part.uses)
            spare = part.binds & (for_demos | self.resolved) or part in self.demos or part.uses & _CONSOLE
            if part.place == self.main.place and part.nodes and not (unknown or rival or spare):
                self.keep(part)

    def in_order(self) -> list[_Part]:
        """Imports, inherited code, then the reply's own, each in the order in which it was written."""

        def position(part: _Part) -> tuple[int, int, bool, int]:
            rank = -1 if part.code.startswith("from __future__") else 0 if part.imports else 1
            # The function's passage goes last, since its constants may call helpers from the others.
            return rank, -part.source, part.place == self.main.place, self.order[part]

        return sorted(self.kept, key=position)


def _render(parts: Sequence[_Part]) -> str:
    text, previous = "", None
    for part in parts:
        lead = "\n".join(line.strip() for line in part.statement.lead).strip("\n")
        if previous is not None and (part.statement.name or previous.statement.name):
            text += "\n\n"
        elif previous is not None and (part.imports != previous.imports or part.statement.lead[:1] == ("",)):
            text += "\n"
        text += f"{lead}\n{part.code}\n" if lead else f"{part.code}\n"
        previous = part
    return text


def assemble(
    statements: Sequence[Statement], chosen: Statement, function: str, parents: Sequence[str], cut: bool
) -> str:
    """Module-level source with `chosen` named `function`. `parents` are the prompt's, worst first."""
    code = [statement for statement in statements if statement.name or statement.nodes]
    if len(code) > MAX_STATEMENTS:
        raise unparsed(f"the reply has more than {MAX_STATEMENTS} top-level statements")
    parts = [_part(statement, 0) for statement in code]
    main = next(part for part in parts if part.statement is chosen)
    for source, parent in enumerate(reversed(parents), 1):
        parts += _inherited(parent, source, function)
    parts = [part for part in parts if not _is_noise(part)]
    if len(parts) == 1 and main.nodes and main.code.count(function) == 1:  # there is nothing to choose
        return _renamed(parts, {chosen.name: function})
    selection = _Selection(parts, main, function)
    selection.keep(main)
    selection.keep_state()
    selection.keep_preamble()
    for part in selection.kept:
        if cut and part.source == 0 and part.statement.last and part is not main:
            raise unparsed("the reply was cut off inside code that the function needs")
    # Other versions that it calls become helpers, under names that no later prompt will use.
    free = (name for n in count(1) if not selection.binders[name := f"_{function}_helper{n}"])
    defined = sorted({part.statement.name for part in selection.kept} - {chosen.name})
    names = {name: next(free) for name in defined if version_of(name, function) is not None}
    return _renamed(selection.in_order(), names | {chosen.name: function})


def _renamed(parts: Sequence[_Part], names: Mapping[str, str]) -> str:
    try:
        program = syntax.rename(_render(parts), names)
        shared_tree(program)
    except SyntaxError as error:  # each statement parsed, but a comment between them may not
        raise unparsed(f"the program does not parse: {error}") from None
    return program
