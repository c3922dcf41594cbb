"""What is added to a program's syntax tree before it runs. None of it changes a result of plain Python's."""

import ast
import builtins
import copy
import sys
from collections.abc import Collection, Iterable, Iterator
from typing import TypeVar

from funsearch.code.source import text_of
from funsearch.sandbox.imports import denial
from funsearch.sandbox.limits import ANNOTATION, TICK

Import = ast.Import | ast.ImportFrom
Function = ast.FunctionDef | ast.AsyncFunctionDef
Node = TypeVar("Node", bound=ast.AST)

_HAS_BLOCKS = ast.Module | ast.stmt | ast.ExceptHandler | ast.match_case
_CATCH_IMPORT_ERRORS = {"ImportError", "ModuleNotFoundError", "Exception", "BaseException"}


def count_fuel(nodes: Iterable[ast.AST]) -> None:
    """Charge one unit of fuel for each turn of a loop and each call."""
    for node in nodes:
        if isinstance(node, ast.While | ast.For | ast.AsyncFor | Function):
            after_docstring = isinstance(node, Function) and ast.get_docstring(node, False) is not None
            node.body.insert(after_docstring, ast.copy_location(ast.Expr(_tick(node)), node))
        elif isinstance(node, ast.Lambda):
            node.body = ast.copy_location(ast.BoolOp(ast.And(), [_tick(node), node.body]), node)
        elif isinstance(node, ast.comprehension):
            node.ifs.insert(0, _tick(node.target))


def _tick(at: ast.AST) -> ast.expr:
    return ast.copy_location(ast.Call(ast.copy_location(ast.Name(TICK, ast.Load()), at), [], []), at)


def forgive_imports(nodes: list[ast.AST], allowed: Collection[str], *, unused: bool) -> None:
    """A guarded import of a package that is not allowed finds it missing, and an `unused` one may fail."""
    if not any(isinstance(node, Import) for node in nodes):
        return
    used = {node.id for node in nodes if type(node) is ast.Name}
    guarded = {each for node in nodes for each in _same_scope(_guarded_block(node))}

    def rewritten(statement: Import, alias: ast.alias) -> ast.stmt:
        single, package = copy.copy(statement), package_of(statement, alias)
        single.names = [alias]
        is_used = alias.name == "*" or _bound_name(alias) in used
        if statement not in guarded:
            return single if is_used or not unused or package == "__future__" else _ignoring_failure(single)
        if package in allowed or package == "os" or (package in sys.stdlib_module_names and not is_used):
            return single
        return _statement(f"raise ModuleNotFoundError({denial(package)!r}, name={package!r})", statement)

    for block in [block for node in nodes if isinstance(node, _HAS_BLOCKS) for block in _blocks(node)]:
        statements, block[:] = list(block), []
        for each in statements:
            block += [rewritten(each, alias) for alias in each.names] if isinstance(each, Import) else [each]


def package_of(statement: Import, alias: ast.alias) -> str:
    if isinstance(statement, ast.Import):
        return alias.name.partition(".")[0]
    return "." * statement.level + (statement.module or "").partition(".")[0]


def _bound_name(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def _guarded_block(node: ast.AST) -> list[ast.stmt]:
    """The statements whose `ImportError` this node catches."""
    if isinstance(node, ast.Try):
        caught = [handler.type or ast.Name("BaseException") for handler in node.handlers]
    elif isinstance(node, ast.With):
        caught = [item.context_expr for item in node.items if "suppress(" in text_of(item.context_expr)]
    else:
        return []
    return node.body if _CATCH_IMPORT_ERRORS.intersection(_names(caught)) else []


def _ignoring_failure(statement: ast.stmt) -> ast.stmt:
    wrapper = _statement("try: pass\nexcept ImportError: pass", statement)
    assert isinstance(wrapper, ast.Try)
    wrapper.body = [statement]
    return wrapper


def forgive_annotations(
    tree: ast.Module, nodes: list[ast.AST], allowed: Collection[str], *, nested: bool
) -> None:
    """Models often name types that they did not import. Such an annotation becomes its text.

    With `nested`, so do those of functions inside functions.
    """
    imports = [(node, alias) for node in nodes if isinstance(node, Import) for alias in node.names]
    if any(
        package_of(node, alias) == "__future__" and alias.name == "annotations" for node, alias in imports
    ):
        return
    denied = {_bound_name(alias) for node, alias in imports if package_of(node, alias) not in allowed}
    scopes: list[ast.Module | ast.ClassDef | Function] = [tree]
    for scope in scopes:  # grows as it goes
        for statement in _same_scope(scope.body):
            if isinstance(statement, ast.ClassDef) or (nested and isinstance(statement, Function)):
                scopes.append(statement)
            if isinstance(statement, Function):
                statement.returns = statement.returns and _lenient(statement.returns, denied)
                given = statement.args
                for each in (*given.posonlyargs, *given.args, *given.kwonlyargs, given.vararg, given.kwarg):
                    if each and each.annotation:
                        each.annotation = _lenient(each.annotation, denied)
            elif isinstance(statement, ast.AnnAssign) and not isinstance(scope, Function):
                statement.annotation = _lenient(statement.annotation, denied)


def _lenient(annotation: ast.expr, denied: set[str]) -> ast.expr:
    is_builtin = isinstance(annotation, ast.Name) and hasattr(builtins, annotation.id)
    if is_builtin or isinstance(annotation, ast.Constant | ast.Starred):
        return annotation
    text = _placed(ast.Constant(text_of(annotation)), annotation)
    if denied.intersection(_names([annotation])):
        return text
    value = ast.Lambda(ast.arguments([], [], None, [], [], None, []), ast.Constant(None))
    call = _placed(ast.Call(ast.Name(ANNOTATION, ast.Load()), [value, text], []), annotation)
    value.body = annotation
    return call


def _blocks(node: ast.AST) -> list[list[ast.stmt]]:
    return [block for name in ("body", "orelse", "finalbody") if (block := getattr(node, name, None))]


def _same_scope(block: list[ast.stmt]) -> Iterator[ast.stmt]:
    """These statements and those within them, short of the bodies of functions and classes."""
    for statement in block:
        yield statement
        if not isinstance(statement, Function | ast.ClassDef):
            for part in (statement, *getattr(statement, "handlers", ()), *getattr(statement, "cases", ())):
                for inner in _blocks(part):
                    yield from _same_scope(inner)


def _names(expressions: Iterable[ast.expr]) -> Iterator[str]:
    return (node.id for each in expressions for node in ast.walk(each) if isinstance(node, ast.Name))


def _statement(text: str, at: ast.AST) -> ast.stmt:
    return _placed(ast.parse(text).body[0], at)


def _placed(new: Node, at: ast.AST) -> Node:
    for node in ast.walk(new):
        ast.copy_location(node, at)
    return new
