"""What a module's top-level statements do when it loads, and so which of them a program needs.

The analysis goes by names and errs on the side of keeping: a statement that may matter is needed.
"""

import ast
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import wraps
from typing import Any, TypeVar, cast

from funsearch.code.actions import ALWAYS_DEFINED, CONSOLE, Actions, at_load, root_of, when_called
from funsearch.code.outline import Statement
from funsearch.code.source import is_bare_constant, text_of

_DISPLAY_PACKAGES = frozenset(
    {"matplotlib", "pylab", "seaborn", "plotly", "pprint", "unittest", "doctest", "pytest", "timeit"}
)
_LITERAL_PARTS = (ast.Constant, ast.Tuple, ast.BinOp, ast.UnaryOp, ast.operator, ast.unaryop, ast.Load)
Method = TypeVar("Method", bound=Callable[..., Any])


def _is_literal(statement: Statement) -> bool:
    """Whether it binds a number, a string or a tuple of them: values that no call can change."""
    values = [
        node.value if isinstance(node, ast.Assign | ast.AnnAssign) else None for node in statement.nodes
    ]
    return all(value and all(isinstance(n, _LITERAL_PARTS) for n in ast.walk(value)) for value in values)


def _has_mutable_default(node: ast.stmt) -> bool:
    defaults = [*node.args.defaults, *node.args.kw_defaults] if isinstance(node, ast.FunctionDef) else []
    return not all(isinstance(n, _LITERAL_PARTS) for each in filter(None, defaults) for n in ast.walk(each))


def is_never_run(statement: Statement) -> bool:
    """Whether it is the usual `if __name__ == "__main__":`, which does nothing when the file is imported."""
    node = statement.node
    return (
        statement.is_main_guard
        and isinstance(node, ast.If)
        and not node.orelse
        and "==" in text_of(node.test)
    )


def _remembered(method: Method) -> Method:
    """Many questions lead to the same few, and a reply may have hundreds of statements."""

    @wraps(method)
    def answer(self: "Effects", *arguments: Any, **keywords: Any) -> Any:
        key = method, *arguments, *keywords.values()
        if key not in self.answers:
            self.answers[key] = method(self, *arguments, **keywords)
        return self.answers[key]

    return cast(Method, answer)


class Effects:
    """Questions about the statements of one program. `context` has run before it, and is never selected."""

    def __init__(self, statements: Sequence[Statement], context: Sequence[Statement] = ()) -> None:
        self.statements = statements
        self._definers: defaultdict[str, list[Statement]] = defaultdict(list)
        self._packages: dict[str, str] = {}
        for each in [*context, *statements]:
            for name in each.defines:
                self._definers[name].append(each)
            self._packages |= each.imported_names
        self._has_star = any("*" in each.defines for each in [*context, *statements])
        self.answers: dict[Any, Any] = {}

    def definers(self, name: str) -> list[Statement]:
        """The statements that bind `name`, those of the context among them."""
        return self._definers.get(name, [])

    def loads(self, statement: Statement) -> set[str]:
        """The names that it reads by itself as it loads."""
        return at_load(statement).names

    @_remembered
    def reaches(self, statement: Statement) -> set[str]:
        """The names that loading it reads, itself or through the functions and classes that it names."""
        return self.through_definitions(at_load(statement).names)

    def through_definitions(self, names: Iterable[str]) -> set[str]:
        """These names, and those that their functions and classes use, and so on."""
        found = set(waiting := list(names))
        for name in waiting:  # grows as it goes
            for definer in self.definers(name):
                new = definer.uses - found if definer.holds_code else set()
                found |= new
                waiting += new
        return found

    @_remembered
    def changes(self, statement: Statement, surely: bool = False) -> set[str]:
        """The values that loading it may change in place, or that it `surely` is there to change."""
        found = self._changed_by(at_load(statement), surely)
        found = found.union(*(self._changed_by_calling(each, surely) for each in self._callees(statement)))
        return found.union(*map(self._aliases, found))

    @_remembered
    def _changed_by_calling(self, definition: Statement, surely: bool) -> set[str]:
        if not surely and self._changes_locals(definition):  # which may be aliases of anything that it uses
            return set(filter(self._is_mutable, definition.uses)) | self._changed_by_calling(definition, True)
        return self._changed_by(when_called(definition), surely) & definition.uses

    def fills(self, statement: Statement) -> set[str]:
        """The names whose values it changes by itself, with no help from a function of the program."""
        own = at_load(statement)
        values = {
            name for name in own.commanded if not any(each.is_definition for each in self.definers(name))
        }
        return own.stored | set(filter(self._is_mutable, values))

    @_remembered
    def _callees(self, statement: Statement) -> list[Statement]:
        definers = (each for name in self.reaches(statement) for each in self.definers(name))
        return [each for each in definers if each.holds_code]

    def _changed_by(self, actions: Actions, surely: bool) -> set[str]:
        handed = {name for callee, name in actions.handed if self._may_change_arguments(callee)}
        # In `table().append(1)`, the function's result may be any value that it uses.
        functions = [name for name in actions.results_changed if self._is_function(name)]
        results = self.through_definitions(functions)
        exposed = actions.exposed - {name for name in actions.called if self._makes_separate_objects(name)}
        others = handed | results | actions.commanded | (set() if surely else exposed)
        return actions.stored - self._packages.keys() - {""} | set(filter(self._is_mutable, others))

    @_remembered
    def _may_change_arguments(self, callee: str) -> bool:
        if not self._is_function(callee):
            return self._packages.get(callee) not in _DISPLAY_PACKAGES
        reached = (each for name in self.through_definitions([callee]) for each in self.definers(name))
        return any(each.holds_code and self._changes_locals(each) for each in reached)

    @_remembered
    def _changes_locals(self, definition: Statement) -> bool:
        actions = when_called(definition)
        handed = {name for callee, name in actions.handed if not self._is_function(callee)}
        return bool((actions.stored | actions.commanded | handed) - definition.uses - {""})

    @_remembered
    def _is_function(self, name: str) -> bool:
        nodes = [each.node for each in self.definers(name)]
        return bool(nodes) and all(isinstance(n, ast.FunctionDef) and not n.decorator_list for n in nodes)

    @_remembered
    def _is_mutable(self, name: str) -> bool:
        if name in self._packages or self._is_function(name):
            return False
        return not all(map(_is_literal, self.definers(name)))

    @_remembered
    def _makes_separate_objects(self, name: str) -> bool:
        """Whether it is a class without state of its own, so that using an instance leaves it as it is."""
        match self.definers(name):
            case [Statement(nodes=[ast.ClassDef(bases=[], keywords=[], decorator_list=[]) as node]) as own]:
                has_state = any(
                    not (isinstance(n, ast.FunctionDef) or is_bare_constant(n)) for n in node.body
                )
                has_defaults = any(map(_has_mutable_default, node.body))
                names_itself = own.uses & {name, "type"} or re.search(r"\bcls\b|__class__", own.text)
                return not (has_state or has_defaults or names_itself)
        return False

    @_remembered
    def _aliases(self, name: str) -> set[str]:
        """After `row = GRID[0]`, a change of `row` may be one of `GRID`."""
        found = set(waiting := [name])
        for each in waiting:  # grows as it goes
            sources = [at_load(definer) for definer in self.definers(each)]
            new = set().union(*(source.names for source in sources)) - found
            new -= {
                name for source in sources for name in source.called if self._makes_separate_objects(name)
            }
            found.update(mutable := list(filter(self._is_mutable, new)))
            waiting += mutable
        return found

    @_remembered
    def sets_up(self, statement: Statement) -> bool:
        """Whether it sets a library's state, as `np.random.seed(0)` and `getcontext().prec = 5` do."""
        if statement.is_definition or is_never_run(statement):
            return False
        own = at_load(statement)
        callees = [] if statement.defines else self._callees(statement)
        changed = own.stored | own.commanded
        for callee in callees:
            changed |= (when_called(callee).stored | when_called(callee).commanded) & callee.uses
        for name in changed - self._packages.keys():  # a handle, as in `context = getcontext()`
            values = (getattr(each.node, "value", None) for each in self.definers(name))
            calls = (value for value in values if isinstance(value, ast.Call))
            getters = (call for call in calls if re.search(r"\bget\w+$", text_of(call.func)))
            changed = changed | set(map(root_of, getters))
        return any(self._packages[name] not in _DISPLAY_PACKAGES for name in changed & self._packages.keys())

    def needed(
        self,
        names: Iterable[str],
        without: Collection[Statement] = (),
        by_name_only: Collection[Statement] = (),
    ) -> list[Statement]:
        """The statements that define or may change `names`, and those that they need in turn, in order.

        Those in `without` are never chosen, and those in `by_name_only` not for what they change.
        """
        wanted, found = {"*", *names}, set[Statement]()
        usable = [each for each in self.statements if each not in without and not is_never_run(each)]
        provides = {each: set(each.defines) for each in usable}
        for each in usable:
            if "__future__" in each.imports:
                provides[each].add("*")
            if each not in by_name_only:
                provides[each] |= self.changes(each, surely=self.shows(each))
        while new := [each for each in usable if each not in found and provides[each] & wanted]:
            found.update(new)
            wanted.update(*(each.reads for each in new))
        return [each for each in self.statements if each in found]

    @_remembered
    def shows(self, statement: Statement) -> bool:
        """Whether loading it prints, plots, asks or asserts."""
        if statement.is_definition or statement.is_import:
            return False
        actions = [at_load(statement), *map(when_called, self._callees(statement))]
        names = self.reaches(statement)
        plots = any(self._packages.get(name) in _DISPLAY_PACKAGES for name in names)
        return plots or bool(names & CONSOLE - self._definers.keys()) or any(a.uses_console for a in actions)

    def lacks_names(self, statement: Statement) -> bool:
        """Whether loading it would raise a `NameError`."""
        unknown = at_load(statement).names - self._definers.keys() - ALWAYS_DEFINED
        return bool(unknown) and not self._has_star and not isinstance(statement.node, ast.Try)

    def work(self, entries: Iterable[str]) -> list[Statement]:
        """The statements that do a job of their own, as a script's do, and are no set-up for `entries`."""
        needed = set(self.needed(entries))
        acting = (each for each in self.statements if not (each.is_definition or is_never_run(each)))
        return [each for each in acting if each not in needed and self._has_output(each)]

    def _has_output(self, statement: Statement) -> bool:
        if self.shows(statement) or "open" in at_load(statement).names:
            return True
        if self.sets_up(statement):
            return self._hands_data_to_a_library(statement)
        commands = bool(at_load(statement).commanded or at_load(statement).handed)
        return commands and not self.changes(statement, surely=True)

    def _hands_data_to_a_library(self, statement: Statement) -> bool:
        """As `np.save(path, result)` does."""
        handed = {name for callee, name in at_load(statement).handed if callee in self._packages}
        return any(self._is_mutable(name) or self._is_function(name) for name in handed)

    def in_loading_order(self, inherited: Collection[Statement]) -> list[Statement]:
        """The statements in order, except where `inherited` ones and the others need each other to load."""
        if not inherited:
            return list(self.statements)
        ordered: list[Statement] = []
        waiting = dict.fromkeys(self.statements)
        while waiting:
            stack = [next(iter(waiting))]
            while stack:
                waiting.pop(stack[-1], None)
                if earlier := self._to_move_ahead(stack, waiting, inherited):
                    stack.append(earlier)
                else:
                    ordered.append(stack.pop())
        return ordered

    def _to_move_ahead(
        self, stack: Sequence[Statement], waiting: Collection[Statement], inherited: Collection[Statement]
    ) -> Statement | None:
        """A waiting statement without which the last of `stack` would not load as it was written to."""
        statement, names = stack[-1], self.reaches(stack[-1])
        for each in waiting:
            if all((each in inherited) == (other in inherited) for other in stack):
                continue
            if any(all(d in waiting for d in self.definers(name)) for name in each.defines & names):
                return each
            if each in inherited and statement not in inherited:
                shadows = "*" in statement.defines or (statement.defines & each.defines) - {"_"}
                if shadows or self.changes(each, surely=True) & names:
                    return each
        return None
