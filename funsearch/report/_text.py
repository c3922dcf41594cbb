"""Numbers, names, code and diffs as a page shows them. Whatever was stored stays text."""

import difflib
import functools
import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from markupsafe import Markup, escape
from pygments.lexers.python import PythonLexer
from pygments.token import Comment, Keyword, Name, Number, Operator, String

from funsearch.code import files
from funsearch.islands_db import Row
from funsearch.islands_db.provenance import samplers
from funsearch.islands_db.runs import GIVEN_PREFIX
from funsearch.learners import methods
from funsearch.util.text import visible

_PIECE = re.compile(
    r"""((?:\"{3}.*?\"{3}|'{3}.*?'{3}|[^\n])*+)\n""", re.S
)  # a line, with any long string in it
_LEXER = PythonLexer(stripnl=False)
_CLASSES = {
    Comment: "c",
    String: "s",
    Number: "n",
    Keyword: "k",
    Operator.Word: "k",
    Name.Function: "f",
    Name.Class: "f",
}
_HIGHLIGHTED_CHARS = 20_000  # beyond these two, the lexer and the matcher can take seconds
_COMPARED_LINES = 2_000
_FILES_CHARS = 50_000  # past this, a page only names the files that are still the seed's
_LINE_CHARS = 500  # of HTML, on average: a diff of longer lines is cut sooner
_MAKERS = {
    "seed": "the spec's seed",
    "mutator": "the built-in mutator",
    "tune": "the constant tuner",
    "simplify": "the final simplification",
}


def number(value: float | None, digits: int = 6) -> str:
    if value is None:
        return "\N{EN DASH}"
    return f"{value:,}" if isinstance(value, int) else f"{value:z,.{digits}g}"


def score(value: float) -> str:
    """As the commands print it."""
    return f"{value:z.3f}" if abs(value) <= 1 else f"{value:.6g}"


def duration(seconds: float) -> str:
    unit, name = time_unit(seconds)
    return f"{seconds / unit:,.1f} {name}"


def time_unit(seconds: float) -> tuple[int, str]:
    return (1, "seconds") if seconds < 180 else (60, "minutes") if seconds < 10_800 else (3600, "hours")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def method(run: Row) -> str:
    """A run's label, if it has one, and what made its programs."""
    return f"{run['label']}: {samplers(run)}" if run["label"] else samplers(run)


def run_label(run: Row) -> str:
    """With all that tells the runs of one spec apart."""
    return f"run {run['id']} ({method(run)}), {run['strategy']}, seed {run['seed']}"


def name_of(training: Row) -> str:
    """A training's method as comparisons name it."""
    return str(training["label"] or training["method"])


def spent(training: Row) -> str:
    return methods.spent(training["method"], training["steps"])


def maker(sampler: str) -> str:
    if sampler.startswith(GIVEN_PREFIX):
        return f"the user, who gave it with --from {sampler.removeprefix(GIVEN_PREFIX)}"
    return _MAKERS.get(sampler, f"the model {sampler}")


@functools.lru_cache(maxsize=256)
def highlighted(source: str, path: str = "") -> Sequence[Markup]:
    """Each line of a program, or of its file with this path, as HTML."""
    text = visible(source).rstrip("\n")
    if len(text) > _HIGHLIGHTED_CHARS or (path and not path.endswith(".py")):
        return [escape(line) for line in text.split("\n")]
    return [line for piece in _PIECE.findall(text + "\n") for line in _lexed(piece)]


@functools.lru_cache(maxsize=8192)  # related programs share most of their lines
def _lexed(text: str) -> Sequence[Markup]:
    lines = [""]
    for _, token, value in _LEXER.get_tokens_unprocessed(text):
        name = _css_class(token)
        first, *rest = (
            f'<i class="{name}">{escape(part)}</i>' if name and part else str(escape(part))
            for part in value.split("\n")
        )
        lines[-1] += first
        lines += rest
    return [Markup(line) for line in lines]


@functools.cache
def _css_class(token: tuple[str, ...]) -> str:
    return next((name for kind, name in _CLASSES.items() if token[: len(kind)] == kind), "")


@dataclass(frozen=True)
class Diff:
    lines: Sequence[tuple[str, Markup]]  # each is "same", "removed", "added", "gap" or "path"
    cut: int  # how many more there are


@dataclass(frozen=True)
class File:
    path: str
    text: str | None  # None if the page has no room for it
    is_changed: bool


def files_of(source: str, seed: str) -> list[File]:
    """A program's files, if it has several: first those that differ from the seed's."""
    changed, room = {each.path for each in files.changes(seed, source)}, _FILES_CHARS
    found = []
    for path, text in sorted(files.split_files(source).items(), key=lambda pair: pair[0] not in changed):
        fits = path in changed or len(text) <= room
        room -= len(text) * fits
        found.append(File(path, files.plain(text) if fits else None, path in changed))
    return found


def diff(old: str, new: str, most: int = _COMPARED_LINES, context: int = 2) -> Diff:
    """Of programs of several files, each changed file follows a line with its path."""
    if not files.split_files(new):
        return _file_diff(old, new, "", most, context)
    lines: list[tuple[str, Markup]] = []
    cut = 0
    for change in files.changes(old, new):
        texts = files.plain(change.old), files.plain(change.new)
        own = _file_diff(*texts, change.path, max(0, most - len(lines)), context)
        lines += [("path", escape(visible(change.path))), *own.lines]
        cut += own.cut
    return Diff(lines, cut)


def _file_diff(old: str, new: str, path: str, most: int, context: int) -> Diff:
    before, after = highlighted(old, path), highlighted(new, path)
    too_long = max(len(before), len(after)) > _COMPARED_LINES
    if too_long and before != after:
        return Diff([("gap", Markup("These programs are too long to compare here: use funsearch diff."))], 0)
    lines = [] if too_long else list(_changes(before, after, context))
    sizes = itertools.accumulate(len(line) for _, line in lines[:most])
    shown = sum(size <= most * _LINE_CHARS for size in sizes)
    return Diff(lines[:shown], len(lines) - shown)


def _changes(before: Sequence[Markup], after: Sequence[Markup], context: int) -> Iterator[tuple[str, Markup]]:
    for index, group in enumerate(difflib.SequenceMatcher(None, before, after).get_grouped_opcodes(context)):
        if index:
            yield "gap", Markup("\N{MIDLINE HORIZONTAL ELLIPSIS}")
        for tag, i, j, k, m in group:
            yield from (("same" if tag == "equal" else "removed", line) for line in before[i:j])
            yield from (("added", line) for line in after[k:m] if tag != "equal")
