"""A model's prompt: what to do, the facts, the task, the parents with their results, and any notes.

The fixed text comes first, so that a server's prefix cache can reuse it.
"""

import ast
import re
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from funsearch.code import syntax
from funsearch.code.files import plain, split_files
from funsearch.code.regions import MARKER
from funsearch.core import Ask, Candidate, Edit, Status
from funsearch.llm.endpoint import Mode
from funsearch.samplers.model import project_prompt
from funsearch.samplers.model.facts import facts
from funsearch.samplers.model.results import results_of, template_fields
from funsearch.samplers.model.templates import PromptSettings, render, variables_of
from funsearch.spec.forms import OneFunction, SeveralFiles
from funsearch.spec.model import Spec

_NEXT_VERSION = """\
The Python file below states a task, then shows numbered versions of the function `{name}`, \
from the lowest score to the highest. It ends with the header of the next version.

Write that next version so that it scores higher than those before it. Keep its parameters. \
Do not call the earlier versions: they will not exist when yours runs. \
Answer with one Python code block that holds the whole function, with any imports and helpers \
that it needs, and no tests or examples."""
_WHOLE_PROGRAM = (
    "Its versions follow, from the lowest score to the highest. Answer with one code block that holds the"
    " whole next version, and no tests or examples."
)
PATCH_FORM = """\
Make one small improvement. Answer with one or more blocks of exactly this form, which are applied in order:

<<<<<<< SEARCH
lines copied from the program, enough of them to occur only once
=======
the lines that take their place
>>>>>>> REPLACE"""
_CROSSOVER = "The two versions behave differently. Combine what is good in each."
_FOR_LINTERS = re.compile(r"(?m)[ \t]+# *(?:noqa\b|type: *ignore|(?:pylint|pyright|fmt):).*$")


def prompt_for(
    spec: Spec,
    ask: Ask,
    mode: Mode = "chat",
    settings: PromptSettings | None = None,
    context: int | None = None,
) -> str:
    """The text that a model is sent for `ask`; in chat mode, the spec's system prompt goes beside it.

    The model's `context`, in tokens, bounds how much of a program of several files is shown.
    Raises `UsageError` if the settings' template fails.
    """
    settings = settings or PromptSettings()
    ask = replace(ask, parents=tuple(parent for parent in ask.parents if parent.source))
    layout = _Patch if ask.kind == Edit.PATCH else _Versions if isinstance(spec.form, OneFunction) else _Whole
    if isinstance(spec.form, SeveralFiles):
        parts: _Whole = _Project(spec, ask, mode, settings.hint.strip(), context)
    else:
        parts = layout(spec, ask, mode, settings.hint.strip())
    if not settings.template:
        return parts.prompt
    return render(settings.template, {name: getattr(parts, name) for name in variables_of(settings.template)})


def check_prompts(spec: Spec, mode: Mode, settings: PromptSettings) -> None:
    """Try the template on each kind of ask, so that it fails before anything is spent (`UsageError`)."""
    if not settings.template:
        return
    ran = Candidate(1, 1, 0, "model", Status.OK, 1.0, (1.0,), spec.seed, scores=(1.0,))
    notes = "Notes."
    asks = [Ask(0, (ran,)), Ask(0, (ran, ran), Edit.CROSSOVER, notes=notes)]
    for ask in asks + ([Ask(0, (ran,), Edit.PATCH, notes=notes)] if mode == "chat" else []):
        prompt_for(spec, ask, mode, settings)


def stop_text(spec: Spec, ask: Ask) -> str:
    """Where a raw completion must end. Left alone, a base model writes version after version."""
    shown = sum(bool(parent.source) for parent in ask.parents)
    return f"\ndef {spec.function}_v{shown + 1}(" if isinstance(spec.form, OneFunction) else "\n```"


def fence(code: str, language: str) -> str:
    """A Markdown block that no backticks in the code can end."""
    ticks = "`" * max([3, *(len(run) + 1 for run in re.findall("`{3,}", code))])
    return f"{ticks}{language}\n{code.strip(chr(10))}\n{ticks}"


class _Whole:
    """Asks for a whole program. The public attributes are the variables of a template."""

    def __init__(self, spec: Spec, ask: Ask, mode: Mode, hint: str) -> None:
        self._spec, self._parents = spec, ask.parents
        self.mode, self.kind, self.hint = mode, str(ask.kind), hint
        self.function, self.language, self.system = spec.function, spec.form.language, spec.system_prompt
        self.task = _FOR_LINTERS.sub("", spec.preface).strip("\n")
        combines = ask.kind == Edit.CROSSOVER and all(each.source != spec.seed for each in ask.parents)
        self.notes = _paragraphs(_CROSSOVER if combines else "", ask.notes)

    @property
    def prompt(self) -> str:
        hint = self.hint and f"A hint from the user: {self.hint}"
        return self._layout(f"Facts:\n{self.facts}", _paragraphs(self.results, self.notes, hint))

    @property
    def bare(self) -> str:
        return self._layout("", "")

    @property
    def facts(self) -> str:
        return facts(self._spec)

    @property
    def instructions(self) -> str:
        return _paragraphs(self._rule(), _WHOLE_PROGRAM)

    @property
    def header(self) -> str:
        return f"```{self.language}"

    @cached_property
    def versions(self) -> list[Mapping[str, Any]]:
        return [
            {"name": self._name(number), "code": self._code(number), **template_fields(parent)}
            for number, parent in enumerate(self._parents)
        ]

    @property
    def results(self) -> str:
        lines = [results_of(self._spec, self._name(n), parent) for n, parent in enumerate(self._parents)]
        last = self._parents[-1].feedback.strip() if self._parents and self._spec.kind.shows_metrics else ""
        if last and last[:200] not in self.notes:
            lines.append(f"The evaluator says of the last version:\n{last}")
        return "\n".join(filter(None, lines))

    def _name(self, number: int) -> str:
        return f"Version {number + 1}"

    def _code(self, number: int) -> str:
        return self._parents[number].source

    def _rule(self) -> str:
        spec = self._spec
        if MARKER.search(spec.seed):
            rule = (
                "Change only what stands between EVOLVE-BLOCK-START and EVOLVE-BLOCK-END, and keep those"
                " marker lines. Changes elsewhere are discarded."
            )
        elif spec.form.functions:
            names = ", ".join(f"`{name}`" for name in spec.form.functions)
            rule = f"You may change any of {names}, and add imports and helpers."
        else:
            rule = "You may change any part of it."
        return (
            f"Improve a program so that it scores higher. {rule} Keep the names, parameters and kinds of"
            " result of whatever is used from outside."
        )

    def _opening(self, facts: str) -> str:
        task = self.task and f"This code states the task and runs first:\n\n{fence(self.task, self.language)}"
        return _paragraphs(self.system if self.mode == "completion" else "", self._rule(), task, facts)

    def _layout(self, facts: str, after: str) -> str:
        shown = [f"{each['name']}:\n\n{fence(each['code'], self.language)}" for each in self.versions]
        opened = f"The next version:\n\n{self.header}" if self.mode == "completion" else ""
        programs = shown or [fence(self._spec.seed, self.language)]
        return _paragraphs(self._opening(facts), _WHOLE_PROGRAM, *programs, after, opened) + "\n"


class _Patch(_Whole):
    """Asks for SEARCH/REPLACE blocks, so it shows the one parent exactly as it is."""

    @property
    def instructions(self) -> str:
        return _paragraphs(self._rule(), PATCH_FORM)

    def _name(self, number: int) -> str:
        return "The program"

    def _layout(self, facts: str, after: str) -> str:
        program = f"The program:\n\n{fence(self._parents[-1].source, self.language)}"
        return _paragraphs(self._opening(facts), PATCH_FORM, program, after) + "\n"


class _Project(_Whole):
    """Shows the files of the last parent by name, and the other parents as differences from it."""

    def __init__(self, spec: Spec, ask: Ask, mode: Mode, hint: str, context: int | None) -> None:
        super().__init__(spec, ask, mode, hint)
        self._ask, self._source = ask, project_prompt.latest(spec, ask)
        self._room = project_prompt.room_for(spec, context)

    @property
    def instructions(self) -> str:
        if self.mode == "completion":
            return self._rule()
        size = "Make one small improvement." if self._ask.kind == Edit.PATCH else ""
        return _paragraphs(self._rule(), f"{size} {project_prompt.ANSWER_FORM}")

    @property
    def header(self) -> str:
        path = project_prompt.completed_file(self._spec, self._ask)
        return f"{path}\n```{_language(path)}"

    def _name(self, number: int) -> str:
        return "The program" if number == len(self._parents) - 1 else f"Version {number + 1}"

    def _code(self, number: int) -> str:
        if number == len(self._parents) - 1:
            return self._files
        room = self._room // (4 * (len(self._parents) - 1))
        return project_prompt.difference(self._source, self._parents[number].source, room)

    def _rule(self) -> str:
        rule = (
            " In a file with EVOLVE-BLOCK-START and EVOLVE-BLOCK-END, change only what stands between them,"
            " and keep those marker lines. Any other file may change anywhere."
        )
        return (
            f"Improve a program of several files so that it scores higher.{rule if self._is_marked else ''}"
            " Keep the names, parameters and kinds of result of whatever is used from outside."
        )

    @property
    def _is_marked(self) -> bool:
        return "EVOLVE-BLOCK-" in self._source

    @cached_property
    def _files(self) -> str:
        files, room = split_files(self._source), self._room - sum(map(len, self._differences))
        wording = " ".join([self.hint, self.notes, *(each.error for each in self._parents[-1:])])
        texts = project_prompt.shown_files(self._spec, self._ask, wording, room)
        if self.mode == "completion":
            path = project_prompt.completed_file(self._spec, self._ask)
            texts = project_prompt.shown_files(self._spec, self._ask, "", room - len(files[path]))
            texts[path] = plain(files[path])
        shown = [f"{path}\n{fence(text, _language(path))}" for path, text in texts.items()]
        others = project_prompt.listed([path for path in files if path not in texts], room // 4)
        return _paragraphs(*shown, others and f"Its other files are not shown, for lack of room: {others}.")

    @cached_property
    def _differences(self) -> list[str]:
        return [
            f"{self._name(number)}, as a change to the program above:\n\n{fence(code, 'diff')}"
            for number in range(len(self._parents) - 1)
            if (code := self._code(number))
        ]

    def _layout(self, facts: str, after: str) -> str:
        system, opened = "", ""
        if self.mode == "completion":
            system, opened = self.system, f"The next version of one file:\n\n{self.header}"
        program = f"The program:\n\n{self._files}"
        return (
            _paragraphs(system, self.instructions, facts, program, *self._differences, after, opened) + "\n"
        )


def _language(path: str) -> str:
    return "python" if path.endswith(".py") else Path(path).suffix[1:]


class _Versions(_Whole):
    """FunSearch's best-shot prompt: the parents as numbered versions, and the next version's header."""

    @property
    def instructions(self) -> str:
        return _NEXT_VERSION.format(name=self.function)

    @property
    def header(self) -> str:
        function, number = self.function, len(self._parents)
        best = self._parents[-1].source if self._parents else self._spec.seed
        header = syntax.header(best, function)
        header = re.sub(rf"def\s+{re.escape(function)}", f"def {self._name(number)}", header, count=1)
        docstring = _improved(function, number) if number else _docstring(best, function)
        indent = syntax.body_indent(best, function)
        return f"{header}\n{syntax.quoted(docstring or 'The first version.', indent)}"

    def _name(self, number: int) -> str:
        return f"{self.function}_v{number}"

    def _code(self, number: int) -> str:
        return _version(self._parents[number].source, self.function, number, self._spec.seed)

    def _layout(self, facts: str, after: str) -> str:
        shown = [self.task, *(each["code"] for each in self.versions)]
        if self.mode == "completion":
            # A raw completion has no system message, and must end where the model is to go on.
            before = _commented(_paragraphs(self.system, facts))
            return _definitions(before, *shown, _commented(after), self.header) + "\n"
        code = fence(_definitions(*shown, self.header), "python")
        return _paragraphs(self.instructions, facts, code, after) + "\n"


def _paragraphs(*parts: str) -> str:
    return "\n\n".join(part.strip() for part in parts if part.strip())


def _definitions(*parts: str) -> str:
    return "\n\n\n".join(part.strip("\n").rstrip() for part in parts if part.strip())


def _commented(text: str) -> str:
    return "\n".join(f"# {line}".rstrip() for line in text.splitlines())


def _improved(function: str, version: int) -> str:
    return f"Improved version of `{function}_v{version - 1}`."


@lru_cache(maxsize=256)  # the best programs are shown again and again
def _version(source: str, function: str, version: int, seed: str) -> str:
    text = _docstring(source, function)
    if version:
        text = f"{_improved(function, version)}\n\n{text}".strip()
    elif not text:  # in DeepMind's format, the seed's docstring is often all that states the task
        text = _docstring(seed, function)
    source = syntax.with_docstring(source, function, text)
    return _FOR_LINTERS.sub("", syntax.rename(source, {function: f"{function}_v{version}"}))


def _docstring(source: str, function: str) -> str:
    return ast.get_docstring(syntax.find_function(source, function)) or ""
