"""What one statement does to the names that it mentions, without following its calls."""

import ast
import builtins
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache

from funsearch.code.outline import Statement
from funsearch.code.source import children, text_of

ALWAYS_DEFINED = frozenset({*dir(builtins), "__file__", "__builtins__"})
_ONLY_READ = ALWAYS_DEFINED - {"next"}  # builtins that leave their arguments as they are
CONSOLE = frozenset({"print", "input", "exit", "quit", "display"})
_CONSOLE_CALL = re.compile(
    r"sys\.(?:exit|stdout|stderr)\b|time\.sleep$|.*\.testing\.|(?i:\w*log\w*)\.(?:debug|info|warning|error)$"
)
# Library functions that change their argument, and nothing in the library.
_IN_PLACE_CALL = re.compile(r"(?:.*\.)?(?:heap\w+|insort\w*|shuffle|fill_diagonal|copyto|put|at)$")
# Builtins whose result gives access to their arguments.
_PASSES_ON = frozenset({"dict", "enumerate", "getattr", "iter", "list", "map", "reversed", "vars", "zip"})


@dataclass(eq=False)
class Actions:
    """What some code does to names, without following its calls."""

    names: set[str] = field(default_factory=set)  # that it reads
    called: set[str] = field(default_factory=set)  # as in `T(1)`
    stored: set[str] = field(default_factory=set)  # as in `T[k] = v`, `T.x = v` and `T += v`
    commanded: set[str] = field(default_factory=set)  # as in `T.sort()`, whose result is not used
    handed: set[tuple[str, str]] = field(default_factory=set)  # callee and argument, as in `fill(T)`
    exposed: set[str] = field(default_factory=set)  # take part in a call, are subclassed or are stored away
    results_changed: set[str] = field(default_factory=set)  # as in `f().sort()` and `f()[k] = v`
    uses_console: bool = False


def root_of(node: ast.AST) -> str:
    """`T` for `T[0].items().x`; empty if the expression does not start with a name."""
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Starred | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else ""


def _arguments(call: ast.Call) -> set[str]:
    return _reachable(*call.args, *(keyword.value for keyword in call.keywords))


def _reachable(*nodes: ast.AST) -> set[str]:
    """The names whose values these expressions give access to: `A` and `B` for `[A.x, zip(B)]`."""
    found, waiting = set(), list(nodes)
    for node in waiting:  # grows as it goes
        match node:
            case ast.Name(id=name):
                found.add(name)
            case ast.List() | ast.Tuple() | ast.Set() | ast.Dict():
                waiting += children(node)
            case ast.Attribute(value=inner) | ast.Subscript(value=inner) | ast.Starred(value=inner):
                waiting.append(inner)
            case ast.Call(ast.Name(id=name), given, keywords) if name in _PASSES_ON:
                waiting += [*given, *(each.value for each in keywords)]
            case ast.Call(func=inner):
                waiting.append(inner)
    return found


def _called_on_the_way(node: ast.AST) -> set[str]:
    """`f` for `f(1).items[0]`, and nothing for `f.items[0]`."""
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return {root_of(node)} if isinstance(node, ast.Call) else set()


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


def _actions(nodes: Iterable[ast.AST]) -> Actions:
    found = Actions()
    for node in nodes:
        match node:
            case ast.Name(id=name, ctx=ast.Load()):
                found.names.add(name)
            case ast.Attribute(ctx=ast.Store() | ast.Del()) | ast.Subscript(ctx=ast.Store() | ast.Del()):
                found.stored.add(root_of(node))
                found.results_changed |= _called_on_the_way(node)
            case ast.Assign(targets, value) if not all(isinstance(each, ast.Name) for each in targets):
                found.exposed |= _reachable(value)
            case ast.AugAssign(target=target):
                found.stored.add(root_of(target))
                found.names.add(root_of(target))
            case ast.Global(names=names):
                found.stored.update(names)
            case ast.Assert():
                found.uses_console = True
            case ast.Expr(value=ast.Call() as call):
                _add_command(found, call)
            case ast.Call(func=called) if root_of(called) not in _ONLY_READ:
                found.exposed |= {root_of(called), *_arguments(node)}
                found.called.add(getattr(called, "id", ""))
            case ast.FunctionDef(decorator_list=decorators):
                found.exposed.update(map(root_of, decorators))
            case ast.ClassDef(decorator_list=decorators, bases=bases, keywords=keywords):
                found.exposed.update(map(root_of, [*decorators, *bases, *(each.value for each in keywords)]))
    return found


def _add_command(found: Actions, call: ast.Call) -> None:
    """A call whose result is not used is there for what it changes or shows."""
    text, callee = text_of(call.func), root_of(call.func)
    if text in CONSOLE or _CONSOLE_CALL.match(text):
        found.uses_console = True
        return
    found.handed.update((callee, name) for name in _arguments(call))
    if not _IN_PLACE_CALL.match(text):
        found.commanded |= {callee, *_reachable(call.func)}
        found.results_changed |= _called_on_the_way(call.func)


@lru_cache(maxsize=1024)  # a parent's statements are looked at for each of its children
def at_load(statement: Statement) -> Actions:
    """What it does as its module loads."""
    found = _actions(_run_at_load(statement.nodes))
    found.names &= statement.reads  # not the variables of a class's body or a comprehension
    return found


@lru_cache(maxsize=1024)
def when_called(statement: Statement) -> Actions:
    """The same, with what the functions that it defines do."""
    return _actions(inner for node in statement.nodes for inner in ast.walk(node))
