"""The user's say in a prompt: a hint, and a Jinja template for the whole text."""

import traceback
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from funsearch.code.source import read_bytes
from funsearch.core import UsageError, unknown

if TYPE_CHECKING:
    from jinja2 import Template

MAX_CHARS = 100_000  # of a template, and of a hint
MAX_PROMPT_CHARS = 2_000_000
BUNDLED = {"bare": "{{ bare }}"}  # FunSearch's own prompt: the task and the versions, and nothing else
VARIABLES = (
    *("prompt", "bare", "instructions", "system", "task", "facts", "versions", "header"),
    *("results", "notes", "hint", "function", "language", "mode", "kind"),
)


@dataclass(frozen=True)
class PromptSettings:
    """What the user adds to a model's prompts. Raises `UsageError` for a template that cannot be right."""

    hint: str = ""  # advice that every prompt carries
    template: str = ""  # a Jinja template's text, for the whole prompt

    def __post_init__(self) -> None:
        for name, text in vars(self).items():
            if len(text) > MAX_CHARS:
                raise UsageError(f"the {name} is over the limit of {MAX_CHARS:,} characters")
        if self.template:
            used = variables_of(self.template)
            if self.hint and not used & {"hint", "prompt"}:
                raise UsageError("the template would leave out the hint: add {{ hint }} to it")


def read_template(name: str | Path) -> str:
    """The text of a template file, or of the bundled template of that name.

    Raises `UsageError` if it cannot be read, is empty, or has wrong syntax or an unknown variable.
    """
    if str(name) in BUNDLED:
        return BUNDLED[str(name)]
    try:
        text = read_bytes(Path(name), MAX_CHARS).decode("utf-8-sig")
    except UnicodeError:
        raise UsageError(f"{name} is not UTF-8 text; save the file as UTF-8") from None
    if not text.strip():
        raise UsageError(f"the template {name} is empty")
    _compiled(text)
    return text


def variables_of(template: str) -> frozenset[str]:
    """The variables that a template reads."""
    return _compiled(template)[1]


def render(template: str, variables: Mapping[str, Any]) -> str:
    """Raises `UsageError` if the template fails, or gives no text or too much."""
    parts, size = [], 0
    try:
        for part in _compiled(template)[0].generate(variables):
            parts.append(part)
            if (size := size + len(part)) > MAX_PROMPT_CHARS:
                raise OverflowError(f"its text is over the limit of {MAX_PROMPT_CHARS:,} characters")
    except Exception as error:  # a template is the user's code, and may raise anything
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f", line {frame.lineno}" for frame in frames if frame.filename == "<template>"]
        raise UsageError(f"the template{''.join(lines[-1:])}: {error or type(error).__name__}") from None
    if not (text := "".join(parts)).strip():
        raise UsageError("the template gives an empty prompt")
    return text


@lru_cache(maxsize=8)
def _compiled(text: str) -> "tuple[Template, frozenset[str]]":
    import jinja2.meta
    import jinja2.sandbox

    environment = jinja2.sandbox.ImmutableSandboxedEnvironment(
        undefined=jinja2.StrictUndefined, keep_trailing_newline=True, trim_blocks=True, lstrip_blocks=True
    )
    try:
        tree = environment.parse(text)
        used, template = jinja2.meta.find_undeclared_variables(tree), environment.from_string(text)
    except jinja2.TemplateSyntaxError as error:
        raise UsageError(f"the template, line {error.lineno}: {error.message}") from None
    except (RecursionError, SyntaxError):  # Python's own limits, in the code that Jinja generates
        raise UsageError("the template is nested too deeply") from None
    if any(True for _ in jinja2.meta.find_referenced_templates(tree)):
        raise UsageError("a template cannot include, import or extend another file")
    for name in sorted(used.difference(VARIABLES)):
        raise UsageError(unknown("template variable", name, VARIABLES))
    return template, frozenset(used)
