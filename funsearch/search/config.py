"""Settings from a TOML file. Its keys are the keywords of `evolve`, with hyphens or underscores."""

import dataclasses
import tomllib
from pathlib import Path
from typing import Any

from funsearch.code.source import read_bytes
from funsearch.core import FunsearchError, UsageError, unknown
from funsearch.search.settings import Budget, Settings

_MAX_BYTES = 100_000
_NUMBER = (int, float)
_WORDS = {str: "text", int: "a whole number", float: "a number", bool: "true or false", dict: "a table"}
_SEVERAL = ("base_url", "model", "input_price", "output_price", "from")  # each may also be a list
_KINDS: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(("strategy", "base_url", "model", "mode", "baseline", "evaluator", "ray"), (str,)),
    **dict.fromkeys(("temperature", "patience", "request_timeout", "input_price", "output_price"), _NUMBER),
    **dict.fromkeys(("max_tokens", "workers"), (int,)),
    "from": (int, str),
    "serve": (bool,),
    "no_test": (bool,),
    "options": (dict,),
}
_CHECKED_LATER = [field.name for kind in (Settings, Budget) for field in dataclasses.fields(kind)]


def read_config(path: Path) -> dict[str, Any]:
    """The file's values as keywords of `evolve`. Files that it names are found from its own folder."""
    try:
        table = tomllib.loads(read_bytes(path, _MAX_BYTES).decode("utf-8-sig"))
    except UnicodeError:
        raise UsageError(f"{path} is not UTF-8 text; save the file as UTF-8") from None
    except RecursionError:
        raise UsageError(f"{path} is nested too deeply") from None
    except ValueError as error:
        raise UsageError(f"{path} is not valid TOML: {error}") from None
    values: dict[str, Any] = {}
    try:
        for key, value in table.items():
            name = key.replace("-", "_")
            if name in values:
                raise UsageError(f"{name} is set twice")
            values[name] = _checked(name, value)
        for kind in (Settings, Budget):
            kind(**{each.name: values[each.name] for each in dataclasses.fields(kind) if each.name in values})
    except FunsearchError as error:
        raise UsageError(f"{path}: {error}") from None
    return _as_keywords(values, path.parent)


def _checked(name: str, value: Any) -> Any:
    if name not in _KINDS and name not in _CHECKED_LATER:
        flat = " Settings go at the top of the file, in no table." * isinstance(value, dict)
        raise UsageError(unknown("key", name, dict.fromkeys([*_CHECKED_LATER, *_KINDS])) + "." + flat)
    for each in value if name in _SEVERAL and isinstance(value, list) else [value]:
        if name in _KINDS and type(each) not in _KINDS[name]:
            raise UsageError(f"{name} must be {_WORDS[_KINDS[name][-1]]}, not {each!r}")
    if name == "workers" and not 1 <= value <= 1024:
        raise UsageError(f"workers must be from 1 to 1024, not {value}")
    return value


def _as_keywords(values: dict[str, Any], folder: Path) -> dict[str, Any]:
    if "from" in values:
        policies = several if isinstance(several := values.pop("from"), list) else [several]
        is_id = [str(each).removeprefix("t").isdecimal() for each in policies]
        values["start_from"] = [p if id else folder / p for p, id in zip(policies, is_id, strict=True)]
    if "evaluator" in values:
        values["evaluator"] = folder / values["evaluator"]
    if "no_test" in values:
        values["test"] = not values.pop("no_test")
    if "options" in values:
        values["options"] = {name: str(value) for name, value in values["options"].items()}
    return values
