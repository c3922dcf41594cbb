"""What OpenEvolve's and ShinkaEvolve's configuration files say about a task, leaving out search settings."""

import ast
import contextlib
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from funsearch.code.source import parse, read_bytes, read_source, text_of
from funsearch.core import FunsearchError

MAX_CONFIG_BYTES = 1_000_000
MAX_ARGUMENT_CHARS = 100_000

_THRESHOLDS = (0.5, 0.75, 0.9)
_NUMBER = (int, float)


@dataclass(frozen=True)
class Config:
    path: Path | None = None
    message: str = ""  # the task's description, for the model
    seconds: float | None = None
    memory_mb: float | None = None
    thresholds: tuple[float, ...] = ()  # none if evaluation is not staged
    features: tuple[str, ...] = ()
    arguments: Mapping[str, Any] = field(default_factory=dict)  # further ones for the evaluator


class _Document:
    """A YAML file, whose values are checked as they are read."""

    def __init__(self, path: Path | None) -> None:
        self.path, self._root = path, _read_yaml(path) if path else None

    def get(self, key: str, kind: type | tuple[type, ...], what: str, default: Any = None) -> Any:
        value = self._root
        for part in key.split("."):
            if value is not None and not isinstance(value, dict):
                raise FunsearchError(f"{self.path}: expected keys and values around {key}")
            value = None if value is None else value.get(part)
        if value is not None and not isinstance(value, kind):
            raise FunsearchError(f"{self.path}: {key} must be {what}")
        return default if value is None else value

    def items(
        self, key: str, kind: type | tuple[type, ...], what: str, default: Sequence[Any]
    ) -> tuple[Any, ...]:
        values = tuple(self.get(key, list, what, default))
        if not all(isinstance(each, kind) for each in values):
            raise FunsearchError(f"{self.path}: {key} must be {what}")
        return values

    def positive(self, key: str) -> float | None:
        value = self.get(key, _NUMBER, "a positive number")
        if value is not None and not 0 < value < 1e9:
            raise FunsearchError(f"{self.path}: {key} must be a positive number")
        return None if value is None else float(value)

    def arguments(self, key: str) -> dict[str, Any]:
        """Encoded piece by piece, since YAML's aliases can make a small file stand for a huge value."""
        text, given = "", self.get(key, dict, "keys and values", {})
        with contextlib.suppress(TypeError, ValueError, RecursionError):
            for piece in json.JSONEncoder().iterencode(given):
                if len(text := text + piece) > MAX_ARGUMENT_CHARS:
                    break
            return dict(json.loads(text))
        raise FunsearchError(
            f"{self.path}: {key} must be plain data of at most {MAX_ARGUMENT_CHARS:,} characters"
        )


def _read_yaml(path: Path) -> Any:
    import yaml

    try:
        return yaml.safe_load(read_bytes(path, MAX_CONFIG_BYTES))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise FunsearchError(f"{path}:{line}: this is not YAML: {error.problem}") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise FunsearchError(f"{path}: this is not usable YAML: {error}") from None


def _files(folders: Sequence[Path], *patterns: str) -> list[Path]:
    return [
        file
        for pattern in patterns
        for each in folders
        for file in sorted(each.iterdir())
        if fnmatchcase(file.stem + file.suffix.lower(), pattern) and file.is_file()
    ]


def openevolve(folders: Sequence[Path], named: Path | None) -> Config:
    """From the named file, else `config.yaml`, else the first other `config*.yaml`."""
    found = _files(folders, "config.yaml", "config.yml", "config*.yaml", "config*.yml")
    document = _Document(named or next(iter(found), None))
    message = document.get("prompt.system_message", str, "text", "")
    staged = document.get("evaluator.cascade_evaluation", bool, "true or false", True)
    thresholds = document.items("evaluator.cascade_thresholds", _NUMBER, "a list of numbers", _THRESHOLDS)
    return Config(
        document.path,
        _template(document, message, folders).strip(),
        document.positive("evaluator.timeout"),
        document.positive("evaluator.memory_limit_mb"),
        thresholds if staged else (),
        document.items("database.feature_dimensions", str, "a list of names", ()),
        document.arguments("evaluator.evaluator_args"),
    )


def _template(document: _Document, message: str, folders: Sequence[Path]) -> str:
    """The message may be the name of a file in `template_dir`, or of OpenEvolve's own general one."""
    name = message or "system_message"
    directory = document.get("prompt.template_dir", str, "a folder's name")
    if directory and re.fullmatch(r"\w{1,100}", name):
        for place in (folder / each for folder in folders for each in (directory, Path(directory).name)):
            if (place / f"{name}.txt").is_file():
                return read_source(place / f"{name}.txt")
    return "" if name == "system_message" else message


def shinka(folders: Sequence[Path], named: Path | None) -> Config:
    """From the named file, else the first YAML file or script in the folder that sets `task_sys_msg`."""
    found = [named] if named else _files(folders, "shinka.yaml", "*.yaml", "*.yml", "run_evo.py", "*.py")
    mentioning = [
        each
        for each in found
        if named or (each.stat().st_size <= MAX_CONFIG_BYTES and b"task_sys_msg" in read_bytes(each))
    ]
    path = next((each for each in mentioning if each.suffix != ".py"), None)
    if path is None and not named:
        path = next(iter(_files(folders, "shinka*.yaml", "shinka*.yml")), None)
    document = _Document(path)
    evo, job = (
        name if document.get(name, dict, "keys and values") else f"{name}_config" for name in ("evo", "job")
    )
    message = document.get(f"{evo}.task_sys_msg", str, "text", "")
    for script in _files(folders, "run_evo.py", "run*.py") if named and named.suffix != ".py" else mentioning:
        if not message and script.suffix == ".py" and (message := _message_in(script)):
            path = path or script
    # YAML reads an unquoted 1:30:00 as that many seconds.
    time = document.get(f"{job}.time", (str, int), "HH:MM:SS")
    for script in _files(folders, "run_evo.py") if time is None else ():
        time = next(
            iter(re.findall(r"""(?m)^[^#\n]*\btime ?= ?["'](\d{1,4}:\d\d:\d\d)["']""", read_source(script))),
            None,
        )
    if isinstance(time, str):
        if not re.fullmatch(r"\d{1,4}:\d\d:\d\d", time):
            raise FunsearchError(f"{path}: {job}.time must be HH:MM:SS")
        time = sum(int(part) * unit for part, unit in zip(time.split(":"), (3600, 60, 1), strict=True))
    return Config(path, message.strip(), time, arguments=document.arguments(f"{job}.extra_cmd_args"))


def _message_in(script: Path) -> str:
    """The text that a launch script gives as `task_sys_msg`, if that can be told without running it."""
    try:
        nodes = list(ast.walk(parse(read_source(script))))
    except SyntaxError:
        return ""
    bound: dict[str, ast.expr] = {}
    given: list[ast.expr] = []
    for node in nodes:
        match node:
            case ast.keyword("task_sys_msg", value):
                given.append(value)
            case ast.Assign(
                [ast.Subscript(slice=ast.Constant("task_sys_msg")) | ast.Attribute(attr="task_sys_msg")],
                value,
            ):
                given.append(value)
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
                bound.setdefault(name, value)
            case ast.Dict(keys, values):
                given += [
                    v
                    for k, v in zip(keys, values, strict=True)
                    if getattr(k, "value", None) == "task_sys_msg"
                ]
    return next(filter(None, (_text(each, bound) for each in [*given, ast.Name("task_sys_msg")])), "")


def _text(node: ast.expr, bound: dict[str, ast.expr]) -> str:
    """Each name is followed once, so that no chain of them loops or multiplies."""
    match node:
        case ast.Constant(str() | int() | float() as value):
            return str(value)
        case ast.Name(name) if name in bound:
            return _text(bound.pop(name), bound)
        case ast.BinOp(left, ast.Add(), right):
            return _text(left, bound) + _text(right, bound)
        case ast.JoinedStr(parts):
            return "".join(_text(part, bound) for part in parts)
        case ast.FormattedValue(inner):
            constant = bound.get(getattr(inner, "id", ""))
            return str(constant.value) if isinstance(constant, ast.Constant) else f"{{{text_of(inner)}}}"
        case ast.Call(ast.Attribute(inner, "strip"), []) | ast.Call(
            ast.Attribute(attr="dedent") | ast.Name("dedent"), [inner]
        ):
            return _text(inner, bound)
    return ""
