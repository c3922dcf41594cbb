"""Gymnasium ids as the names of specs, and the notation of `--ood`."""

import ast
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from funsearch.core import UsageError

FOLDER = "<gymnasium>"  # stands in the path of such a spec, which has no file
SHIFTS = ("validation", "ood")  # the options that each add a split of their name
_ID = re.compile(r"(?:[A-Za-z_][\w.]*:)?(?:\w[\w-]*/)?\w[\w.-]*-v[0-9]{1,9}", re.ASCII)
_PART = re.compile(r"""(?:'(?:\\.|[^'\\])*+'|"(?:\\.|[^"\\])*+"|[^;])+""")  # up to a semicolon outside quotes
_MAX_OPTION_CHARS = 10_000


@dataclass(frozen=True)
class Shift:
    """How a split differs from `train`: by its environment, by keywords for it, or by both."""

    env: str | None = None
    keywords: Mapping[str, Any] = field(default_factory=dict)

    def __str__(self) -> str:
        """One text for all the ways to write this shift, so that they name the same run."""
        keywords = (f"{name}={value!r}" for name, value in sorted(self.keywords.items()))
        return "; ".join(filter(None, [self.env, *keywords]))


def is_id(name: object) -> bool:
    """Whether a name has the form `[module:][namespace/]Name-vN`."""
    return isinstance(name, str | Path) and _ID.fullmatch(str(name)) is not None


def path_of(id: str) -> Path:
    """The path under which runs on this environment are stored. Its stem is the spec's name."""
    return Path(FOLDER, f"{id.replace(':', ':/')}.py")


def id_of(path: str | Path) -> str | None:
    """The id that a spec with this path, loaded or stored, was made from; None for any other spec."""
    _, folder, rest = Path(path).as_posix().partition(f"{FOLDER}/")
    return rest.removesuffix(".py").replace(":/", ":") if folder else None


def with_ood(options: Mapping[str, str] | None, ood: str | Sequence[str] | None) -> dict[str, str]:
    """A spec's options, with the values of `--ood` added to the option `ood`."""
    given = dict(options or {})
    parts = [ood] if isinstance(ood, str) else list(ood or ())
    return given | {"ood": "; ".join(filter(None, [given.get("ood"), *parts]))} if parts else given


def parse_shift(split: str, text: str) -> Shift:
    """Read `OTHER_ID; NAME=VALUE; ...`, any part of which may be left out.

    Raises:
        UsageError: a part is neither, or something is given twice.
    """
    if len(text) > _MAX_OPTION_CHARS:
        raise UsageError(f"`{split}` is over the limit of {_MAX_OPTION_CHARS:,} characters")
    env, keywords = None, {}
    for part in map(str.strip, _PART.findall(text) or [""]):
        name, equals, value = map(str.strip, part.partition("="))
        if equals and value and name.isidentifier():
            if name in keywords:
                raise UsageError(f"`{split}` sets {name} twice, but a split has one value for each name")
            keywords[name] = parse_value(name, value)
        elif not is_id(part):
            raise UsageError(
                f"`{split}` takes NAME=VALUE, such as g=15.0, or an id with its version, not {part!r}"
            )
        elif env is not None:
            raise UsageError(f"`{split}` is one split, so it takes one environment, not {env} and {part}")
        else:
            env = part
    return Shift(env, keywords)


def parse_value(name: str, text: str) -> Any:
    """A Python literal, or `true`, `false` or `null` in any case. A bare word is text."""
    words = {"true": True, "false": False, "null": None, "none": None}
    if text.lower() in words:
        return words[text.lower()]
    if len(text) > _MAX_OPTION_CHARS:
        raise UsageError(f"the value of {name} is over the limit of {_MAX_OPTION_CHARS:,} characters")
    try:
        value = ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        if text.startswith(("[", "(", "{", "'", '"')):
            raise UsageError(f"the value of {name} is not a Python literal: {text:.80}") from None
        return text
    try:
        ast.literal_eval(repr(value))  # the spec's text holds it in this form
    except ValueError:
        raise UsageError(f"the numbers in {name} must be finite, not {text:.80}") from None
    return value
