"""FunSearch's best-shot prompt: the task, the parents as numbered versions, and the next version's header."""

import ast
import re
from functools import lru_cache

from funsearch.code import syntax
from funsearch.core import Ask
from funsearch.llm.endpoint import Mode
from funsearch.spec.model import Spec

_INSTRUCTIONS = """\
The Python file below states a task, then shows numbered versions of the function `{name}`, \
from the lowest score to the highest. It ends with the header of the next version.

Write that next version so that it scores higher than those before it. Keep its parameters. \
Do not call the earlier versions: they will not exist when yours runs. \
Answer with one Python code block that holds the whole function, with any imports and helpers \
that it needs, and no tests or examples.

"""


def build_prompt(spec: Spec, ask: Ask, mode: Mode = "chat") -> str:
    """The fixed text comes first, so that a server's prefix cache can reuse it."""
    versions = (_version(each.source, spec.function, n, spec.seed) for n, each in enumerate(ask.parents))
    shown = [part.strip("\n") for part in (spec.preface, *versions)]
    wanted = _next_header(spec, ask)
    if mode == "completion":
        # A raw completion has no system message, and must end where the model is to go on.
        parts = [_commented(spec.system_prompt or ""), *shown, _commented(ask.notes), wanted]
        return _joined(parts) + "\n"
    code = fence(_joined([*shown, wanted]), "python")
    notes = f"\n{ask.notes.strip()}\n" if ask.notes.strip() else ""
    return f"{_INSTRUCTIONS.format(name=spec.function)}{code}\n{notes}"


def fence(code: str, language: str) -> str:
    """A Markdown block that no backticks in the code can end."""
    ticks = "`" * max([3, *(len(run) + 1 for run in re.findall("`{3,}", code))])
    return f"{ticks}{language}\n{code}\n{ticks}"


def _joined(parts: list[str]) -> str:
    return "\n\n\n".join(part.rstrip() for part in parts if part.strip())


def _commented(text: str) -> str:
    return "\n".join(f"# {line}".rstrip() for line in text.strip().splitlines())


def _improved(function: str, version: int) -> str:
    return f"Improved version of `{function}_v{version - 1}`."


@lru_cache(maxsize=256)  # the best programs are shown again and again
def _version(source: str, function: str, version: int, seed: str) -> str:
    text = _docstring(source, function)
    if version:
        text = f"{_improved(function, version)}\n\n{text}".strip()
    elif not text:  # in DeepMind's format, the seed's docstring is often all that states the task
        text = _docstring(seed, function)
    return syntax.rename(syntax.with_docstring(source, function, text), {function: f"{function}_v{version}"})


def _docstring(source: str, function: str) -> str:
    return ast.get_docstring(syntax.find_function(source, function)) or ""


def _next_header(spec: Spec, ask: Ask) -> str:
    version = len(ask.parents)
    best = ask.parents[-1].source if ask.parents else spec.seed
    header = syntax.header(best, spec.function)
    header = re.sub(rf"def\s+{re.escape(spec.function)}", f"def {spec.function}_v{version}", header, count=1)
    docstring = _improved(spec.function, version) if version else _docstring(best, spec.function)
    indent = syntax.body_indent(best, spec.function)
    return f"{header}\n{syntax.quoted(docstring or 'The first version.', indent)}"
