"""The text that an evaluation leaves: finding a compiler's message in it, and keeping secrets out of it."""

import json
import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any

_MESSAGE_CHARS = 1_500
_DEEPEST = 10
_LEAST_SECRET = 8  # shorter values, such as a level of 5, occur in any text by chance
_LEAST_NAMED_SECRET = 4  # MAX_TOKENS=64 is none
_NAMES_A_SECRET = re.compile(r"KEY|TOKEN|SECRET|PASS|CREDENTIAL|AUTH", re.IGNORECASE)
_DIAGNOSTIC = re.compile(
    r"""^(?:
        \S{1,300}?[:(]\d+(?:[:,]\d+)?\)?:\ ?(?:fatal\ )?error\b  # gcc, clang, javac, nvcc, tsc, Lean
      | error(?:\[E\d+\])?:\ .*\n\ +-->                          # rustc
      | \S{1,300}\.go:\d+:\d+:\                                  # Go
      | \S{1,300}\.[fF]\w{0,2}:\d+:\d+:\n(?=(?:.*\n){1,6}(?:Fatal\ )?Error:)  # gfortran
      | .{0,300}(?:undefined\ reference\ to|multiple\ definition\ of|Undefined\ symbols)  # linkers
    )""",
    re.MULTILINE | re.VERBOSE,
)
_COLOUR = re.compile(r"\x1b\[[0-9;]*[mK]")


def compiler_message(texts: Iterable[str]) -> str:
    """From the first error that a compiler or linker reports in any of the texts; empty if there is none."""
    for text in (_COLOUR.sub("", each) for each in texts):
        if found := _DIAGNOSTIC.search(text):
            return text[found.start() :][:_MESSAGE_CHARS].strip()
    return ""


class Redactor:
    """Replaces the values of variables with their names. It guards against accidents, not against ciphers."""

    def __init__(self, values: Mapping[str, str]) -> None:
        forms = {
            form: name
            for name, value in values.items()
            if len(value) >= (_LEAST_NAMED_SECRET if _NAMES_A_SECRET.search(name) else _LEAST_SECRET)
            for form in (value, value.strip(), repr(value)[1:-1], json.dumps(value)[1:-1])
            if form
        }
        self._forms = sorted(forms.items(), key=lambda each: -len(each[0]))

    def __call__(self, text: str) -> str:
        for secret, name in self._forms:
            text = text.replace(secret, f"[{name}]")
            for size in range(
                min(len(secret) - 1, len(text)), _LEAST_SECRET - 1, -1
            ):  # the text was cut there
                if text.endswith(secret[:size]):
                    text = f"{text[:-size]}[{name}]"
                if text.startswith(secret[-size:]):
                    text = f"[{name}]{text[size:]}"
        return text

    def report(self, value: Any, kept: Collection[str], depth: int = 0) -> Any:
        """A decoded report with all its texts redacted, and its metrics' names unless they are `kept`."""
        if isinstance(value, str):
            return self(value)
        if isinstance(value, dict) and depth < _DEEPEST:
            return {
                self(name) if depth and name not in kept else name: self.report(each, kept, depth + 1)
                for name, each in value.items()
            }
        return None if isinstance(value, dict | list) else value
