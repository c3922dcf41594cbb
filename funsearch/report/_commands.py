"""The commands that a page suggests. Each runs as it stands, or else is not suggested."""

import ast
import contextlib
import os
import shlex
from pathlib import Path

from funsearch.code.source import parse
from funsearch.islands_db import DEFAULT_PATH, Row
from funsearch.spec.gym_ids.names import id_of
from funsearch.spec.loader import bundled
from funsearch.spec.model import is_from_python


class Commands:
    """Writes commands for the working folder if the database lies below it, and else for the database's own.

    Paths are relative, so that a report says nothing of the folders above. `named` is the value of `--spec`.
    """

    def __init__(self, db: Path, named: Path | None) -> None:
        self._db, self._named = db.resolve(), named
        self._folder = Path.cwd() if self._db.is_relative_to(Path.cwd()) else self._db.parent

    @property
    def where(self) -> str:
        """The folder to run them in, in words."""
        return f"the folder that holds {self._db.relative_to(self._folder).as_posix()}"

    def plain(self, *words: object) -> str:
        """A command that takes no spec."""
        db = self._relative(self._db)
        return shlex.join(["funsearch", *map(str, words), *(["--db", db] if db != DEFAULT_PATH.name else [])])

    def on_spec(self, spec: Row, verb: str, *arguments: object) -> str:
        """A command for a stored policy, which brings its own options. Empty if the spec is not at hand."""
        name = self._name(spec)
        return self.plain(verb, name, *arguments) if name else ""

    def _name(self, spec: Row) -> str | None:
        path = self._named if self._named and self._named.stem == spec["name"] else Path(spec["path"])
        if is_from_python(path):
            return None
        if id := id_of(path):
            return id
        ours = bundled().get(spec["name"])
        with contextlib.suppress(OSError, ValueError):  # the path is stored text, and may be anything
            if path != ours and path.is_absolute() and path.exists():
                return self._relative(path)
        return str(spec["name"]) if ours and path.parent.name == ours.parent.name else None

    def _relative(self, path: Path) -> str:
        text = os.path.relpath(path, self._folder)
        return f"./{text}" if text.startswith("-") else text


def keywords(spec: Row) -> set[str]:
    """Those that the stored text gives to its decorators, unless empty. The text is read, and never run."""
    try:
        functions = [node for node in parse(spec["text"]).body if isinstance(node, ast.FunctionDef)]
    except SyntaxError:  # another tool's program may be in any language
        return set()
    calls = (each for node in functions for each in node.decorator_list if isinstance(each, ast.Call))
    given = (keyword for call in calls for keyword in call.keywords)
    return {
        each.arg for each in given if each.arg and ast.unparse(each.value) not in ("()", "[]", "{}", "None")
    }
