"""Builds a program from a reply's function and the statements that it needs. Demonstrations stay behind."""

import ast
import builtins
import keyword
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import count, takewhile

from funsearch.code import syntax
from funsearch.code.effects import Effects
from funsearch.code.outline import Statement, outline, shared_outline
from funsearch.code.source import shared_tree, text_of
from funsearch.samplers.model.demonstrations import demonstrations, is_noise, trials
from funsearch.samplers.model.fragments import Fragment, check_nothing_is_broken, find_fragments
from funsearch.samplers.model.refusals import unparsed

MAX_STATEMENTS = 500  # at the top level

_FRAMEWORK = re.compile(r"(?:funsearch\.\w+|evolve|run)\b")
_REPLY = 0  # the `source` of the reply's own parts


def version_of(name: str, function: str) -> int | None:
    """2 for `function_v2`, -1 for the plain name, and None for any other."""
    found = re.fullmatch(rf"{re.escape(function)}(?:_?[vV](\d{{1,6}}))?", name)
    return None if found is None else int(found[1] or -1)


@dataclass(frozen=True, eq=False)
class _Part:
    """A fragment of the reply or of a parent."""

    fragment: Fragment
    source: int  # 0 for the reply, then the parents from best to worst
    code: str  # without the framework's decorators

    @property
    def place(self) -> tuple[int, int]:
        return self.source, self.fragment.passage

    @cached_property
    def statement(self) -> Statement:
        """An empty definition stands in for a broken one, which is refused only if it is needed."""
        try:
            return outline(self.code if self.fragment.nodes else f"def {self.fragment.name}(): pass")[0]
        except SyntaxError as error:
            raise unparsed(f"the program does not parse: {error.msg}") from None


def _parts(fragments: Sequence[Fragment], source: int) -> list[_Part]:
    parts, own = [], {each.name for each in fragments}
    for fragment in fragments:
        lines = fragment.code.split("\n")
        for decorator in reversed(getattr(fragment.nodes[0], "decorator_list", []) if fragment.nodes else []):
            if (mark := _FRAMEWORK.match(text_of(decorator))) and mark[0] not in own:
                del lines[decorator.lineno - 1 : decorator.end_lineno]
        if fragment.nodes or (fragment.name.isidentifier() and not keyword.iskeyword(fragment.name)):
            parts.append(_Part(fragment, source, "\n".join(lines)))
    return parts


@lru_cache(maxsize=64)
def _inherited(parent: str, source: int, function: str) -> list[_Part]:
    return [part for part in _parts(find_fragments(parent), source) if part.fragment.name != function]


class _Selection:
    """Follows names outwards from the function: first its own passage, then the reply, then the parents."""

    def __init__(self, parts: Sequence[_Part], main: _Part, function: str, prelude: str) -> None:
        self.main, self.function, self.prelude = main, function, shared_outline(prelude)
        self.order = {part: position for position, part in enumerate(parts)}
        self.passages: dict[tuple[int, int], list[_Part]] = defaultdict(list)
        for part in parts:
            self.passages[part.place].append(part)
        self.effects = {place: self._effects(members) for place, members in self.passages.items()}
        defined = {part.fragment.name for part in parts if part.source == _REPLY}
        self.entries = {main.fragment.name} | ({function} - defined)
        self.demos = demonstrations(self.effects[main.place], self.entries)
        # A helper in a passage with another version, or with a demonstration, corrects nothing.
        self.rivals = {part.place for part in parts if self._is_alternative(part)}
        for place, effects in self.effects.items():
            if place != main.place and place[0] == _REPLY and (found := trials(effects, self.entries)):
                self.demos |= found
                self.rivals.add(place)
        self.binders: dict[str, list[_Part]] = defaultdict(list)
        for part in parts:
            for name in part.statement.defines if part.statement not in self.demos else ():
                self.binders[name].append(part)
        self.kept: set[_Part] = set()
        self.resolved: set[str] = set()

    def _is_alternative(self, part: _Part) -> bool:
        """Whether it is a version of the function, by its name, or by its parameters and being unused."""
        node, main, name = part.statement.node, self.main.statement.node, part.fragment.name
        if (
            isinstance(node, ast.FunctionDef)
            and isinstance(main, ast.FunctionDef)
            and not node.decorator_list
        ):
            is_unused = not any(name in other.statement.uses for other in self.order if other is not part)
            if is_unused and syntax.bound_names(node.args) == syntax.bound_names(main.args):
                return True
        return version_of(name, self.function) is not None

    def _effects(self, members: Sequence[_Part]) -> Effects:
        defined = {name for part in members for name in part.statement.defines}
        others = [part.statement for part in self.order if part.statement.defines - defined]
        return Effects([part.statement for part in members], [*self.prelude, *others])

    def select(self) -> None:
        """The function with all that it needs, and the rest of its passage but for demonstrations."""
        self._keep(self.main)
        for name in ("*", *self.entries):
            self._keep(*self._providers(name))
        own = [part for part in self.passages[self.main.place] if part.statement not in self.demos]
        self._keep(*filter(self._sets_up, own))
        for part in own:
            names = part.statement.defines | self.effects[part.place].through_definitions(part.statement.uses)
            is_rival = any(version_of(name, self.function) is not None for name in names)
            is_whole = part.fragment.nodes and not part.fragment.abridged
            if is_whole and not is_rival and not part.statement.defines & self.resolved:
                self._keep(part)
        # Code that is taken from elsewhere comes with its set-up, unless the answer has its own.
        for place in sorted({part.place for part in self.kept} - {self.main.place}):
            done = {part.statement.subject for part in self.kept}
            self._keep(
                *(p for p in self.passages[place] if self._sets_up(p) and p.statement.subject not in done)
            )

    def _sets_up(self, part: _Part) -> bool:
        return part.statement not in self.demos and self.effects[part.place].sets_up(part.statement)

    def _keep(self, *first: _Part) -> None:
        waiting = list(first)
        while waiting:
            part = waiting.pop()
            if part in self.kept:
                continue
            if isinstance(part.fragment.parsed, str):
                raise unparsed(f"`{part.fragment.name}` does not parse: {part.fragment.parsed}")
            self.kept.add(part)
            for name in sorted(part.statement.reads - self.resolved):
                self.resolved.add(name)
                waiting += self._providers(name)

    def _providers(self, name: str) -> list[_Part]:
        binders = self.binders[name]
        if name in self.entries:  # it may be wrapped, or given attributes
            wrappers = [part for part in binders if part.place == self.main.place and not part.fragment.name]
            return [*wrappers, *self._changers(name, self.main)]
        version = version_of(name, self.function)
        if version is not None:
            binders = [part for part in binders if part.source == _REPLY and part.fragment.name]
            if not binders and version >= 0:
                raise unparsed(f"the reply calls `{name}`, which it does not define")
            return binders[-1:]
        if name == "*":
            binders = [part for part in binders if part.source == _REPLY or self._lacks_a_name()]
        elif hasattr(builtins, name) or any(name in each.defines for each in self.prelude):
            binders = [part for part in binders if part.source <= 1]  # the worse parents must not hide it
        best = max(binders, key=self._preference, default=None)
        if best is None:
            return self._changers(name, self.main)
        whole = [p for p in binders if p.place == best.place and p.fragment.nodes and not p.fragment.abridged]
        return [best, *whole, *self._changers(name, best)]

    def _lacks_a_name(self) -> bool:
        known = {name for each in self.prelude for name in each.defines}
        return any(not self.binders[name] and not hasattr(builtins, name) for name in self.resolved - known)

    def _changers(self, name: str, binder: _Part) -> list[_Part]:
        """What fills or registers with a value: beside it, beside the function, or on its own."""
        found = []
        for part in self.order:
            statement, effects = part.statement, self.effects[part.place]
            is_addition = part.source == _REPLY and part.place not in self.rivals and statement.is_definition
            if statement in self.demos or not (is_addition or part.place in (binder.place, self.main.place)):
                continue
            if name not in effects.changes(statement) or self._is_replaced(part):
                continue
            is_stale = (
                part.source != _REPLY and not statement.is_definition and self._in_reply(statement.uses)
            )
            is_meant = name in effects.changes(statement, surely=is_stale or effects.shows(statement))
            if is_meant and version_of(part.fragment.name, self.function) is None:
                found.append(part)
        return found

    def _in_reply(self, names: frozenset[str]) -> bool:
        return any(p.source == _REPLY and not p.statement.is_import for n in names for p in self.binders[n])

    def _is_replaced(self, part: _Part) -> bool:
        names = part.statement.defines - {"_"}
        return any(max(self.binders[name], key=self._preference).place != part.place for name in names)

    def _preference(self, part: _Part) -> tuple[bool, int, bool, bool, bool, int]:
        position, after = self.order[part], self.order[part] > self.order[self.main]
        corrected = after and bool(part.fragment.name and part.fragment.nodes) and not part.fragment.abridged
        own = part.place == self.main.place
        nearest = position if own or not after or corrected else -position
        is_real = not part.statement.is_placeholder
        return is_real, -part.source, corrected and part.place not in self.rivals, own, not after, nearest

    def in_order(self) -> list[_Part]:
        """Imports, code from elsewhere, then the function's passage, whose names so have the last word."""
        kept = sorted(self.kept, key=lambda p: (-p.source, p.place == self.main.place, self.order[p]))
        own = [part for part in kept if part.place == self.main.place]
        others = [part for part in kept if part.place != self.main.place]
        imports = [part for part in others if part.statement.is_import]
        later = {name for part in others if part not in imports for name in part.statement.defines} | {"*"}
        imports += takewhile(
            lambda part: part.statement.is_import and not part.statement.defines & later, own
        )
        kept.sort(key=lambda part: ("__future__" not in part.statement.imports, part not in imports))
        parts = {part.statement: part for part in kept}
        ordered = Effects(list(parts)).in_loading_order({part.statement for part in others})
        return [parts[each] for each in ordered]


def _render(parts: Sequence[_Part]) -> str:
    text, previous = "", None
    for part in parts:
        lead = "\n".join(line.strip() for line in part.fragment.lead).strip("\n")
        if previous is not None and (part.fragment.name or previous.fragment.name):
            text += "\n\n"
        elif previous is not None:
            is_apart = part.statement.is_import != previous.statement.is_import or part.fragment.lead[:1] == (
                "",
            )
            text += "\n" if is_apart else ""
        text += f"{lead}\n{part.code}\n" if lead else f"{part.code}\n"
        previous = part
    return text


def assemble(
    fragments: Sequence[Fragment],
    chosen: Fragment,
    function: str,
    parents: Sequence[str],
    cut: bool,
    prelude: str,
) -> str:
    """Module-level source with `chosen` named `function`. `parents` are the prompt's, worst first."""
    parts = _parts(fragments, _REPLY)
    if len(parts) > MAX_STATEMENTS:
        raise unparsed(f"the reply has more than {MAX_STATEMENTS} top-level statements")
    main = next(part for part in parts if part.fragment is chosen)
    for source, parent in enumerate(reversed(parents), 1):
        parts += _inherited(parent, source, function)
    is_sound = all(each.prose or each.nodes for each in fragments)
    if len(parts) == 1 and is_sound and main.code.count(function) == 1:  # there is nothing to choose
        return _renamed(parts, {chosen.name: function})
    parts = [part for part in parts if part is main or _may_belong(part, chosen.name)]
    selection = _Selection(parts, main, function, prelude)
    selection.select()
    own = [part for part in selection.kept if part.source == _REPLY]
    defined = {name for part in own for name in part.statement.defines}
    passages = {part.fragment.passage for part in own}
    check_nothing_is_broken(
        [each for each in fragments if each.passage in passages], selection.resolved, defined
    )
    if cut and any(part.fragment.last and part is not main for part in own):
        raise unparsed("the reply was cut off inside code that the function needs")
    # Other versions that it calls become helpers, under names that no later prompt will use.
    free = (name for n in count(1) if not selection.binders[name := f"_{function}_helper{n}"])
    versions = sorted({part.fragment.name for part in selection.kept} - {chosen.name})
    names = {name: next(free) for name in versions if version_of(name, function) is not None}
    return _renamed(selection.in_order(), names | {chosen.name: function})


def _may_belong(part: _Part, chosen: str) -> bool:
    """Not if it is noise, a draft of the chosen function, or only gives that function another name."""
    match part.statement.node:
        case ast.Assign(targets=[ast.Name(id=alias)], value=ast.Name(id=name)) if name == chosen:
            return not chosen.startswith(alias)
    return part.fragment.name != chosen and not is_noise(part.statement)


def _renamed(parts: Sequence[_Part], names: Mapping[str, str]) -> str:
    try:
        program = syntax.rename(_render(parts), names)
        shared_tree(program)
    except SyntaxError as error:  # each statement parsed, but a comment between them may not
        raise unparsed(f"the program does not parse: {error}") from None
    return program
