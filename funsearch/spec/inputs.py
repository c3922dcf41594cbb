"""A plain spec's INPUTS, as typed on the command line or saved in a file."""

import ast
import json
import pickle
from pathlib import Path
from typing import Any

from funsearch.code.source import parse, read_bytes
from funsearch.core import FunsearchError, UsageError

MAX_INPUT_BYTES = 50_000_000


def parse_inputs(text: str) -> list[Any]:
    """Read `8`, `8,9`, `(8,4),(9,5)`, `a,b`, a JSON list, or a `.json` or `.pickle` file holding a list."""
    path = Path(text.strip())
    if path.suffix.lower() in (".pickle", ".pkl"):
        inputs = _listed(_unpickle(path))
    else:
        values = _listed(_read_json(path)) if path.suffix.lower() == ".json" else _parse_text(text.strip())
        inputs = [tuple(value) if isinstance(value, list) else value for value in values]
    if not inputs:
        raise UsageError(f"{text!r} holds no inputs")
    return inputs


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _read_json(path: Path) -> Any:
    try:
        return json.loads(read_bytes(path, MAX_INPUT_BYTES))
    except json.JSONDecodeError as error:
        raise FunsearchError(f"{path}:{error.lineno}: this is not JSON: {error.msg}") from None
    except (ValueError, RecursionError) as error:
        raise FunsearchError(f"{path}: this is not usable JSON: {error}") from None


def _unpickle(path: Path) -> Any:
    """The user's own file, trusted as their spec is."""
    data = read_bytes(path, MAX_INPUT_BYTES)
    try:
        return pickle.loads(data)
    except Exception as error:  # unpickling runs arbitrary constructors
        raise FunsearchError(f"{path}: cannot unpickle it: {error}") from None


def _parse_text(text: str) -> list[Any]:
    for read in (json.loads, _literal):
        try:
            values: list[Any] = read(f"[{text}]")
        except (ValueError, TypeError, SyntaxError, RecursionError):
            continue
        return values[0] if len(values) == 1 and isinstance(values[0], list) else values
    if set(text) & set("[](){}\"'"):
        raise UsageError(f"cannot read the inputs {text[:80]!r}: they are neither JSON nor Python literals")
    return [_word(word.strip()) for word in text.split(",") if word.strip()]


def _literal(text: str) -> Any:
    (statement,) = parse(text).body
    return ast.literal_eval(getattr(statement, "value", ""))


def _word(word: str) -> Any:
    try:
        return json.loads(word)
    except ValueError:
        return word
