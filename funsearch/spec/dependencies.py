"""Which code of a spec each of its parts depends on. It only reads the text, and runs nothing."""

import ast
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from funsearch.code.outline import Statement, outline, providers
from funsearch.code.source import bare, canonical, parse, read_bytes, text_of
from funsearch.spec.foreign import imported
from funsearch.spec.program import find_program

_ENTRY_POINT = re.compile(r"""["'](\w+)[\w.]*:[\w./-]+["']""")  # Gymnasium imports these only later
_DEFINITIONS = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


class Dependencies:
    """A spec's statements, sorted by what they serve.

    Args:
        text: the text of a spec that has been loaded before, so it is known to be valid.
        path: its file.
        folders: where the modules that count as part of it lie.
    """

    def __init__(self, text: str, path: Path, folders: Sequence[Path]) -> None:
        if not any(each.roles for each in outline(text)):  # DeepMind's notebooks comment the decorators out
            text = re.sub(r"(?m)^# *(?=@funsearch\.(run|evolve)\b)", "", text)
        statements = [each for each in outline(text) if not each.is_main_guard]
        self.tree, self._folders = parse(text), folders
        self.program = find_program(text, statements, path)
        self.evaluator = next(each for each in statements if "run" in each.roles)
        self.fixed = [each for each in statements if each.is_import or each not in self.program.statements]
        marks = {line for each in statements for line in each.decorator_lines}
        self.keywords: dict[str | None, ast.expr] = {  # of both decorators; None stands for `**more`
            keyword.arg: keyword.value
            for node in self.tree.body
            for decorator in getattr(node, "decorator_list", ())
            if decorator.lineno in marks
            for keyword in getattr(decorator, "keywords", ())
        }
        self.registrations = [each for each in self.fixed if "register" in _called(each)]

    def needed_by(self, *parts: Statement | ast.AST) -> list[Statement]:
        """The statements among `parts`, and those that define what `parts` use, in the spec's order."""
        found = providers([each for each in self.fixed if each not in self.registrations], _uses(parts))
        return [each for each in self.fixed if each in parts or each in found]

    def set_up(self) -> list[Statement]:
        """The statements that may matter although nothing names them, such as `random.seed(0)`."""
        modules = {name for each in self.fixed if each.is_import for name in each.binds}
        own = {name for each in self.fixed for name in each.binds} - modules
        for_keywords = self.needed_by(*self.keywords.values())

        def matters(each: Statement) -> bool:
            if each.is_import:
                return each not in for_keywords and bool(self.modules(each.text))
            if isinstance(each.node, _DEFINITIONS):
                return bool(own & _uses(each.node.decorator_list))  # which may enter it in a table
            return each not in self.registrations and bool(each.binds & modules or _called(each) & own)

        return list(filter(matters, self.fixed))

    def code(self, *parts: Statement | ast.AST) -> list[str]:
        """The code of `parts` and all that they need, whatever its layout, comments and docstrings.

        Neither do the order of imports and of definitions count, nor imports that go unused.
        """
        statements = self.needed_by(*parts)
        wanted = _uses([*parts, *statements]).union(*(p.binds for p in parts if isinstance(p, Statement)))
        nodes = [node for each in statements for node in each.nodes]
        imports = sorted({line for node in nodes for line in _imports(node, wanted)})
        nodes = [node for node in nodes if not isinstance(node, ast.Import | ast.ImportFrom)]
        nodes.sort(key=lambda node: node.name if isinstance(node, _DEFINITIONS) else "")
        given = [part for part in parts if isinstance(part, ast.AST)]
        texts = [text_of(bare(node) if isinstance(node, ast.stmt) else node) for node in [*nodes, *given]]
        return [*imports, *texts, *self.modules(*imports, *texts)]

    def modules(self, *texts: str) -> list[str]:
        return local_modules(texts, self._folders)

    def split_expression(self, name: str) -> ast.expr | None:
        """What defines a split: its own entry if `splits=` is written out, else all of `splits=`."""
        splits = self.keywords.get("splits") or self.keywords.get(None)
        if isinstance(splits, ast.Name):
            setters = [each.node for each in self.fixed if splits.id in each.binds]
            if len(setters) == 1 and isinstance(setters[0], ast.Assign | ast.AnnAssign):
                splits = setters[0].value
        if isinstance(splits, ast.Call) and text_of(splits.func) == "dict" and not splits.args:
            splits = ast.Dict(
                [ast.Constant(each.arg) if each.arg else None for each in splits.keywords],
                [each.value for each in splits.keywords],
            )
        if isinstance(splits, ast.Dict) and all(isinstance(key, ast.Constant) for key in splits.keys):
            pairs = zip(splits.keys, splits.values, strict=True)
            return {getattr(key, "value", None): value for key, value in pairs}.get(name)
        return splits


def local_modules(texts: Iterable[str], folders: Sequence[Path], but: Iterable[Path] = ()) -> list[str]:
    """The code of the modules in `folders` that the texts import, directly or not, except for `but`."""
    found = dict.fromkeys(but, "")
    waiting = list(texts)
    for text in waiting:  # grows as it goes
        names = {each.partition(".")[0] for each in imported(text, everywhere=True)}
        for name in names.union(_ENTRY_POINT.findall(text)) - {"", "funsearch"}:
            for folder in folders:
                for file in [folder / f"{name}.py", *(folder / name).rglob("*.py")]:
                    if file not in found and file.is_file():
                        waiting.append(read_bytes(file).decode("utf-8-sig", errors="replace"))
                        found[file] = sorted_imports(canonical(waiting[-1]))
    return sorted(filter(None, found.values()))


def sorted_imports(text: str) -> str:
    """One text for all that differ only in blank lines and in the order of their top-level imports."""
    lines = [line.rstrip() for line in text.split("\n") if line.strip()]
    imports = {line for line in lines if re.match(r"import \w|from [\w.]+ import ", line)}
    words = sorted(" ".join(sorted(re.findall(r"[\w.]+", line))) for line in imports)
    return "\n".join([*words, *(line for line in lines if line not in imports)])


def _uses(parts: Iterable[Statement | ast.AST]) -> set[str]:
    names: set[str] = set()
    for part in parts:
        if isinstance(part, Statement):
            names |= part.uses
        else:
            names |= outline(text_of(part) or "0")[0].uses
    return names


def _called(statement: Statement) -> set[str]:
    """The last name of each function that it calls for its effect when the module runs."""
    if isinstance(statement.node, _DEFINITIONS):
        return set()
    nodes = (node for top in statement.nodes for node in ast.walk(top))
    calls = (node.value for node in nodes if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call))
    return {text_of(call.func).rpartition(".")[2] for call in calls}


def _imports(node: ast.stmt, wanted: set[str]) -> Iterator[str]:
    """An import statement as one for each of its names that is wanted."""
    if isinstance(node, ast.Import | ast.ImportFrom):
        start = f"from {node.module} " if isinstance(node, ast.ImportFrom) else ""
        for alias in node.names:
            if alias.name == "*" or (alias.asname or alias.name.partition(".")[0]) in wanted:
                yield f"{start}import {text_of(alias)}"
