"""A module as a list of top-level statements: their own text, and the names that they bind and use."""

import ast
import symtable
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from funsearch.code.source import is_bare_constant, parse, text_of
from funsearch.code.syntax import Definition, bound_names, in_scope

ROLES = ("run", "evolve")


@dataclass(frozen=True, eq=False)
class Statement:
    nodes: tuple[ast.stmt, ...]  # several if they share a line; without funsearch's decorators
    text: str  # its source span with the comments above it, likewise
    binds: frozenset[str]  # bound, or changed in place
    uses: frozenset[str]
    roles: tuple[str, ...]  # which of funsearch's decorators it had
    split_names: frozenset[str]  # the names in their `splits=`
    decorator_lines: frozenset[int]  # where they stood

    @property
    def node(self) -> ast.stmt:
        return self.nodes[0]

    @property
    def is_import(self) -> bool:
        return isinstance(self.node, ast.Import | ast.ImportFrom)

    @property
    def is_definition(self) -> bool:
        return isinstance(self.node, Definition)

    @cached_property
    def holds_code(self) -> bool:
        """Whether it defines something that can be called later: a function, a class or a lambda."""
        return any(isinstance(node, Definition | ast.Lambda) for node in in_scope(*self.nodes))

    @cached_property
    def defines(self) -> frozenset[str]:
        """The names that it binds anew, as opposed to changing their values; `*` for a star import."""
        updated = {getattr(node.target, "id", "") for node in self.nodes if isinstance(node, ast.AugAssign)}
        return frozenset(bound_names(*self.nodes) - updated)

    @property
    def own_names(self) -> frozenset[str]:
        """Those of `defines` that it does not import, or bind only when the file is run as a script."""
        return frozenset() if self.is_main_guard else self.defines.difference(self.imported_names)

    @cached_property
    def reads(self) -> frozenset[str]:
        """As `uses`, with the names that it updates, as in `COUNT += 1`."""
        updates = (node for node in in_scope(*self.nodes) if isinstance(node, ast.AugAssign))
        return self.uses | {node.target.id for node in updates if isinstance(node.target, ast.Name)}

    @cached_property
    def code(self) -> str:
        """One text for all statements that differ only in layout and comments."""
        return "; ".join(text_of(node) or self.text for node in self.nodes)

    @property
    def subject(self) -> str:
        """What it calls or assigns: the same for `random.seed(1)` and `random.seed(2)`."""
        match self.node:
            case ast.Expr(value=ast.Call(func=subject)) | ast.Assign(targets=[subject]):
                return text_of(subject)
        return self.code

    @property
    def is_placeholder(self) -> bool:
        """Whether it is a function with only `...` for a body, which stands for one written elsewhere."""
        body = self.node.body if isinstance(self.node, ast.FunctionDef) else []
        return all(map(is_bare_constant, body)) and any(text_of(node) == "..." for node in body)

    @cached_property
    def imported_names(self) -> dict[str, str]:
        """The top-level package from which it takes each name that it imports."""
        return {
            alias.asname or alias.name.partition(".")[0]: package.partition(".")[0]
            for node in in_scope(*self.nodes)
            if isinstance(node, ast.Import | ast.ImportFrom)
            for alias in node.names
            for package in [getattr(node, "module", None) or alias.name]
        }

    @property
    def rows(self) -> range:
        """The numbers of its own lines, from its first decorator on."""
        first = min(node.lineno for node in [self.node, *getattr(self.node, "decorator_list", ())])
        return range(min([first, *self.decorator_lines]), (self.nodes[-1].end_lineno or 0) + 1)

    @cached_property
    def is_main_guard(self) -> bool:
        test = self.node.test if isinstance(self.node, ast.If) else None
        return isinstance(test, ast.Compare) and "'__main__'" in text_of(test) and "__name__" in self.uses

    @property
    def imports(self) -> set[str]:
        """The top-level packages that it imports when the module runs."""
        return {name for node in self.nodes for name in _imported(node)}


def outline(text: str, filename: str = "<program>") -> list[Statement]:
    tree = parse(text, filename)
    lines = text.split("\n")  # not splitlines, which also breaks at form feeds and U+2028
    spellings = _decorator_spellings(tree)
    statements, start = [], 0
    for nodes in _by_line(tree.body):
        end = nodes[-1].end_lineno or 0
        kept = dict(enumerate(lines[start:end], start + 1))
        roles, split_names = [], set()
        for decorator in list(decorators := getattr(nodes[0], "decorator_list", [])):
            called = decorator.func if isinstance(decorator, ast.Call) else decorator
            if role := spellings.get(text_of(called)):
                roles.append(role)
                for keyword in getattr(decorator, "keywords", ()):
                    inside = ast.walk(keyword) if keyword.arg == "splits" else ()
                    split_names |= {node.id for node in inside if isinstance(node, ast.Name)}
                decorators.remove(decorator)
                for number in range(decorator.lineno, decorator.end_lineno + 1):
                    del kept[number]
        span = "\n".join(kept.values()) + "\n"
        (binds, uses), marks = _names(span, nodes), frozenset(range(start + 1, end + 1)).difference(kept)
        statements.append(
            Statement(tuple(nodes), span, binds, uses, tuple(roles), frozenset(split_names), marks)
        )
        start = end
    return statements


@lru_cache(maxsize=64)
def shared_outline(text: str) -> tuple[Statement, ...]:
    """As `outline`, for text that is looked at again and again, such as a prelude or a parent."""
    return tuple(outline(text))


def users(statements: Sequence[Statement], names: Iterable[str]) -> list[Statement]:
    """The statements that use one of `names`, directly or through each other, in order."""
    reached, found = set(names), set[Statement]()
    while new := [each for each in statements if each not in found and each.uses & reached]:
        found.update(new)
        reached.update(name for each in new for name in each.binds)
    return [each for each in statements if each in found]


def providers(statements: Sequence[Statement], names: Iterable[str]) -> list[Statement]:
    """The statements needed to define `names`, in order."""
    wanted, found = {"*", *names}, set[Statement]()
    while new := [each for each in statements if each not in found and each.binds & wanted]:
        found.update(new)
        wanted.update(name for each in new for name in each.uses)
    return [each for each in statements if each in found]


def join(statements: Iterable[Statement]) -> str:
    text = "".join(each.text for each in statements).strip("\n")
    return text + "\n" if text else ""


def _by_line(body: Sequence[ast.stmt]) -> list[list[ast.stmt]]:
    groups: list[list[ast.stmt]] = []
    for node in body:
        if groups and node.lineno == groups[-1][-1].end_lineno:
            groups[-1].append(node)
        else:
            groups.append([node])
    return groups


def _decorator_spellings(tree: ast.Module) -> dict[str, str]:
    spellings = {f"funsearch.{role}": role for role in ROLES}
    for node in tree.body:
        if isinstance(node, ast.Import):
            for alias in node.names:
                if alias.name == "funsearch" and alias.asname:
                    spellings |= {f"{alias.asname}.{role}": role for role in ROLES}
        elif isinstance(node, ast.ImportFrom) and node.module == "funsearch":
            spellings |= {each.asname or each.name: each.name for each in node.names if each.name in ROLES}
    return spellings


def _imported(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.Import):
        yield from (alias.name.partition(".")[0] for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        yield (node.module or "").partition(".")[0]
    elif isinstance(node, ast.If | ast.Try | ast.With | ast.ExceptHandler):
        for child in ast.iter_child_nodes(node):
            yield from _imported(child)


def _names(text: str, nodes: Sequence[ast.stmt]) -> tuple[frozenset[str], frozenset[str]]:
    with warnings.catch_warnings(action="ignore"):
        try:
            module = symtable.symtable(text, "<statement>", "exec")
        except SyntaxError as error:  # such as a stray `nonlocal`, which parsing lets through
            error.lineno = nodes[0].lineno
            raise
    symbols = module.get_symbols()
    binds = {each.get_name() for each in symbols if each.is_assigned() or each.is_imported()}
    uses = {each.get_name() for each in symbols if each.is_referenced()}
    scopes = module.get_children()
    for scope in scopes:  # grows as it goes
        uses |= {each.get_name() for each in scope.get_symbols() if each.is_global()}
        scopes += scope.get_children()
    for node in nodes:
        binds |= _changed(node)
        if isinstance(node, ast.ImportFrom) and (node.module == "__future__" or node.names[0].name == "*"):
            binds.add("*")  # may matter to any statement
    return frozenset(binds), frozenset(uses)


def _changed(node: ast.AST) -> set[str]:
    """Names whose values a statement may change in place, as in `TABLE[k] = v` or `ITEMS.append(x)`."""
    target: ast.AST | None = None
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
        target = node.value.func if isinstance(node.value.func, ast.Attribute) else None
    elif isinstance(node, ast.Attribute | ast.Subscript) and isinstance(node.ctx, ast.Store):
        target = node
    while isinstance(target, ast.Attribute | ast.Subscript):
        target = target.value
    if isinstance(target, ast.Name):
        return {target.id}
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | ast.Constant):
        return set()
    return {name for child in ast.iter_child_nodes(node) for name in _changed(child)}
