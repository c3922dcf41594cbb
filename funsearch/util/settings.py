"""Settings are frozen dataclasses whose annotations are their rules. pydantic checks values against them."""

import contextlib
import dataclasses
import numbers
import typing
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, TypeVar

from annotated_types import Ge, Gt, Lt
from pydantic import ConfigDict, TypeAdapter, ValidationError

from funsearch.core import UsageError, unknown

T = TypeVar("T")

Count = Annotated[int, Ge(0), Lt(2**63)]  # as SQLite can store it
PositiveInt = Annotated[int, Gt(0), Lt(2**63)]
NonNegative = Annotated[float, Ge(0)]
Positive = Annotated[float, Gt(0)]

_RULES = ConfigDict(allow_inf_nan=False, arbitrary_types_allowed=True)
_WANTED = {  # by pydantic's type of error
    **dict.fromkeys(("int_type", "int_parsing", "int_from_float"), "a whole number"),
    **dict.fromkeys(("float_type", "float_parsing"), "a number"),
    **dict.fromkeys(("bool_type", "bool_parsing"), "true or false"),
    "string_type": "text",
    "dict_type": "a table",
    "finite_number": "a finite number",
    "greater_than": "above {gt:,}",
    "greater_than_equal": "{ge:,} or more",
    "less_than": "below {lt:,}",
    "less_than_equal": "at most {le:,}",
    "literal_error": "{expected}",
}


class Text(str):
    """A value as `--set` gives it. It is read as the type that its setting has: `yes`, `off`, `1e3`."""


def as_text(values: Mapping[str, Any]) -> dict[str, Any]:
    """The values, with each string marked as `Text`."""
    return {name: Text(value) if isinstance(value, str) else value for name, value in values.items()}


def names(kind: Any) -> list[str]:
    """The settings that a dataclass has."""
    return [field.name for field in dataclasses.fields(kind)]


def checked(kind: type[T], values: Mapping[str, Any], what: str = "setting") -> T:
    """The dataclass `kind` with these values. Raises `UsageError` for a wrong name, type or range."""
    return kind(**checked_values(kind, values, what))


def checked_values(kind: type, values: Mapping[str, Any], what: str = "setting") -> dict[str, Any]:
    """As `checked`, for some of a dataclass's fields."""
    refuse_unknown(values, names(kind), what)
    rules = typing.get_type_hints(kind, include_extras=True)
    return {name: checked_value(name, rules[name], value) for name, value in values.items()}


def refuse_unknown(given: Iterable[str], known: Iterable[str], what: str = "setting") -> None:
    known = dict.fromkeys(known)
    for name in given:
        if name not in known:
            raise UsageError(unknown(what, name, known))


def checked_value(name: str, rule: Any, value: Any) -> Any:
    """The value as the type `rule`. Only `Text` is converted, and one kind of number to another."""
    adapter: TypeAdapter[Any] = TypeAdapter(rule, config=_RULES)
    is_text = isinstance(value, Text)
    try:
        return adapter.validate_python(str(value) if is_text else value, strict=not is_text)
    except ValidationError as error:
        faults = error.errors()
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if (is_text or is_number) and faults[0]["type"] in ("int_type", "int_parsing"):  # 1e3, or NumPy's
        with contextlib.suppress(ValueError):
            if float(value).is_integer():
                return checked_value(name, rule, int(float(value) if is_text else value))
    # Of a union's faults, the one that got furthest says most.
    fault = max(faults, key=lambda each: len(each["loc"]))
    if fault["type"] not in _WANTED:
        raise UsageError(f"{name}: {fault['msg']}")
    limits = {key: int(each) if each == 0 else each for key, each in fault.get("ctx", {}).items()}
    # What stands in place of text or a table may hold a secret, such as a header.
    shown = fault["input"] if fault["type"] not in ("string_type", "dict_type") else type(fault["input"])
    given = shown.__name__ if isinstance(shown, type) else f"{shown!r:.100}"
    raise UsageError(f"{name} must be {_WANTED[fault['type']].format(**limits)}, not {given}")


def changed(settings: Any) -> dict[str, Any]:
    """The fields of a dataclass that are not at their defaults."""
    defaults = dataclasses.asdict(type(settings)())
    return {name: value for name, value in dataclasses.asdict(settings).items() if value != defaults[name]}
