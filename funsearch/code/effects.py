"""What a module's top-level statements do when it loads, and so which of them a program needs.

The analysis goes by names and errs on the side of keeping: a statement that may matter is needed.
"""

import ast
import builtins
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, wraps
from typing import Any, TypeVar, cast

from funsearch.code.outline import Statement
from funsearch.code.source import children, text_of

_ALWAYS_DEFINED = frozenset({*dir(builtins), "__file__", "__builtins__"})
_CONSOLE = frozenset({"print", "input", "exit", "quit", "display"})
_DISPLAY_PACKAGES = frozenset(
    {"matplotlib", "pylab", "seaborn", "plotly", "pprint", "unittest", "doctest", "pytest", "timeit"}
)
_CONSOLE_CALL = re.compile(r"sys\.(?:exit|stdout|stderr)\b|time\.sleep$|.*\.testing\.")
# Library functions that change their argument, and nothing in the library.
_IN_PLACE_CALL = re.compile(r"(?:.*\.)?(?:heap\w+|insort\w*|shuffle|fill_diagonal|copyto|put|at)$")
_LITERAL_PARTS = (ast.Constant, ast.Tuple, ast.BinOp, ast.UnaryOp, ast.operator, ast.unaryop, ast.Load)
Method = TypeVar("Method", bound=Callable[..., Any])


@dataclass(eq=False)
class _Actions:
    """What some code does to names, without following its calls."""

    names: set[str] = field(default_factory=set)  # that it reads
    stored: set[str] = field(default_factory=set)  # as in `T[k] = v`, `T.x = v` and `T += v`
    commanded: set[str] = field(default_factory=set)  # as in `T.sort()`, whose result is not used
    handed: set[tuple[str, str]] = field(default_factory=set)  # callee and argument, as in `fill(T)`
    exposed: set[str] = field(default_factory=set)  # take part in some call, or are subclassed
    uses_console: bool = False


def _root(node: ast.AST) -> str:
    """`T` for `T[0].items().x`; empty if the expression does not start with a name."""
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Starred | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else ""


def _arguments(call: ast.Call) -> set[str]:
    return {_root(each) for each in [*call.args, *(keyword.value for keyword in call.keywords)]}


def _run_at_load(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """These nodes and those below them, but for annotations and the bodies of functions."""
    waiting = list(nodes)
    while waiting:
        yield (node := waiting.pop())
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            waiting += [*node.decorator_list, *node.args.defaults, *filter(None, node.args.kw_defaults)]
        elif isinstance(node, ast.AnnAssign):
            waiting += filter(None, [node.target, node.value])
        elif not isinstance(node, ast.Lambda):
            waiting += children(node)


def _actions(nodes: Iterable[ast.AST]) -> _Actions:
    found = _Actions()
    for node in nodes:
        match node:
            case ast.Name(id=name, ctx=ast.Load()):
                found.names.add(name)
            case ast.Attribute(ctx=ast.Store() | ast.Del()) | ast.Subscript(ctx=ast.Store() | ast.Del()):
                found.stored.add(_root(node))
            case ast.AugAssign(target=target):
                found.stored.add(_root(target))
                found.names.add(_root(target))
            case ast.Global(names=names):
                found.stored.update(names)
            case ast.Assert():
                found.uses_console = True
            case ast.Expr(value=ast.Call(func=called) as call):
                text = text_of(called)
                if text in _CONSOLE or _CONSOLE_CALL.match(text):
                    found.uses_console = True
                    continue
                found.handed.update((_root(called), name) for name in _arguments(call))
                if not _IN_PLACE_CALL.match(text):
                    found.commanded.add(_root(called))
            case ast.Call(func=called) if _root(called) not in _ALWAYS_DEFINED or _root(called) == "next":
                found.exposed |= {_root(called), *_arguments(node)}
            case ast.FunctionDef(decorator_list=decorators):
                found.exposed.update(map(_root, decorators))
            case ast.ClassDef(decorator_list=decorators, bases=bases, keywords=keywords):
                found.exposed.update(map(_root, [*decorators, *bases, *(each.value for each in keywords)]))
    return found


@lru_cache(maxsize=1024)  # a parent's statements are looked at for each of its children
def _at_load(statement: Statement) -> _Actions:
    found = _actions(_run_at_load(statement.nodes))
    found.names &= statement.reads  # not the variables of a class's body or a comprehension
    return found


@lru_cache(maxsize=1024)
def _when_called(statement: Statement) -> _Actions:
    return _actions(inner for node in statement.nodes for inner in ast.walk(node))


def _is_literal(statement: Statement) -> bool:
    """Whether it binds a number, a string or a tuple of them: values that no call can change."""
    values = [
        node.value if isinstance(node, ast.Assign | ast.AnnAssign) else None for node in statement.nodes
    ]
    return all(value and all(isinstance(n, _LITERAL_PARTS) for n in ast.walk(value)) for value in values)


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
        return _at_load(statement).names

    @_remembered
    def reaches(self, statement: Statement) -> set[str]:
        """The names that loading it reads, itself or through the functions and classes that it names."""
        return self.through_definitions(_at_load(statement).names)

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
        found = self._changed_by(_at_load(statement), surely)
        found = found.union(*(self._changed_by_calling(each, surely) for each in self._callees(statement)))
        return found.union(*map(self._aliases, found))

    @_remembered
    def _changed_by_calling(self, definition: Statement, surely: bool) -> set[str]:
        if not surely and self._changes_locals(definition):  # which may be aliases of anything that it uses
            return set(filter(self._is_mutable, definition.uses)) | self._changed_by_calling(definition, True)
        return self._changed_by(_when_called(definition), surely) & definition.uses

    def fills(self, statement: Statement) -> set[str]:
        """The names whose values it changes by itself, with no help from a function of the program."""
        own = _at_load(statement)
        values = {
            name for name in own.commanded if not any(each.is_definition for each in self.definers(name))
        }
        return own.stored | set(filter(self._is_mutable, values))

    @_remembered
    def _callees(self, statement: Statement) -> list[Statement]:
        definers = (each for name in self.reaches(statement) for each in self.definers(name))
        return [each for each in definers if each.holds_code]

    def _changed_by(self, actions: _Actions, surely: bool) -> set[str]:
        handed = {name for callee, name in actions.handed if self._may_change_arguments(callee)}
        others = handed | actions.commanded | (set() if surely else actions.exposed)
        return actions.stored - self._packages.keys() - {""} | set(filter(self._is_mutable, others))

    @_remembered
    def _may_change_arguments(self, callee: str) -> bool:
        if not self._is_function(callee):
            return self._packages.get(callee) not in _DISPLAY_PACKAGES
        reached = (each for name in self.through_definitions([callee]) for each in self.definers(name))
        return any(each.holds_code and self._changes_locals(each) for each in reached)

    @_remembered
    def _changes_locals(self, definition: Statement) -> bool:
        actions = _when_called(definition)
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
    def _aliases(self, name: str) -> set[str]:
        """After `row = GRID[0]`, a change of `row` may be one of `GRID`."""
        found = set(waiting := [name])
        for each in waiting:  # grows as it goes
            new = set().union(*(_at_load(definer).names for definer in self.definers(each))) - found
            found.update(mutable := list(filter(self._is_mutable, new)))
            waiting += mutable
        return found

    @_remembered
    def sets_up(self, statement: Statement) -> bool:
        """Whether it sets a library's state, as `np.random.seed(0)` and `getcontext().prec = 5` do."""
        if statement.is_definition or is_never_run(statement):
            return False
        own = _at_load(statement)
        callees = [] if statement.defines else self._callees(statement)
        changed = own.stored | own.commanded
        for callee in callees:
            changed |= (_when_called(callee).stored | _when_called(callee).commanded) & callee.uses
        for name in changed - self._packages.keys():  # a handle, as in `context = getcontext()`
            values = (getattr(each.node, "value", None) for each in self.definers(name))
            calls = (value for value in values if isinstance(value, ast.Call))
            changed = changed | {_root(call) for call in calls if re.search(r"\bget\w+$", text_of(call.func))}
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
        actions = [_at_load(statement), *map(_when_called, self._callees(statement))]
        names = self.reaches(statement)
        plots = any(self._packages.get(name) in _DISPLAY_PACKAGES for name in names)
        return plots or bool(names & _CONSOLE - self._definers.keys()) or any(a.uses_console for a in actions)

    def lacks_names(self, statement: Statement) -> bool:
        """Whether loading it would raise a `NameError`."""
        unknown = _at_load(statement).names - self._definers.keys() - _ALWAYS_DEFINED
        return bool(unknown) and not self._has_star and not isinstance(statement.node, ast.Try)

    def work(self, entries: Iterable[str]) -> list[Statement]:
        """The statements that do a job of their own, as a script's do, and are no set-up for `entries`."""
        needed = set(self.needed(entries))
        acting = (each for each in self.statements if not (each.is_definition or is_never_run(each)))
        return [each for each in acting if each not in needed and self._has_output(each)]

    def _has_output(self, statement: Statement) -> bool:
        if self.shows(statement) or "open" in _at_load(statement).names:
            return True
        if self.sets_up(statement):
            return self._hands_data_to_a_library(statement)
        commands = bool(_at_load(statement).commanded or _at_load(statement).handed)
        return commands and not self.changes(statement, surely=True)

    def _hands_data_to_a_library(self, statement: Statement) -> bool:
        """As `np.save(path, result)` does."""
        handed = {name for callee, name in _at_load(statement).handed if callee in self._packages}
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
