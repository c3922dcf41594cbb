"""SEARCH/REPLACE edits: finding them in a reply, and applying them inside a program's editable region."""

import re
import textwrap

from funsearch.code import syntax
from funsearch.samplers.model.layout import with_outside_needs, without_demonstrations
from funsearch.samplers.model.prompt import PATCH_FORM
from funsearch.samplers.model.refusals import check_compiles, check_length, unparsed
from funsearch.spec.model import Spec

MAX_PATCHES = 50

_OPENING = re.compile(r"[ \t]*+(?:<\w+>|```\w*)? *<{4,9} *SEARCH\b.*", re.IGNORECASE)
_DIVIDER = re.compile(r"[ \t]*={4,9}[ \t]*")
_CLOSING = re.compile(r"[ \t]*(?:>{4,9} *REPLACE\b.*|>{7}[ \t]*)", re.IGNORECASE)
_IMPORT = re.compile(r"import \w|from [\w.]+ import ")
_FENCE = re.compile(r"[ \t]*```[\w+]*[ \t]*")

Patch = tuple[list[str], list[str]]  # the lines to find, and those that replace them


def find_patches(text: str) -> list[Patch]:
    """The blocks in a reply. One that is left open fails them all, since edits often depend on each other."""
    patches: list[Patch] = []
    lines: list[str] | None = None  # of the block that is open
    for line in text.split("\n"):
        if _OPENING.fullmatch(line):
            if lines is not None:
                break
            lines = []
        elif lines and _CLOSING.fullmatch(line) and any(map(_DIVIDER.fullmatch, lines)):
            patches.append(_sides(lines))
            lines = None
        elif lines is not None:
            lines.append(line)
    if lines is not None:
        raise unparsed("a SEARCH/REPLACE block is incomplete")
    if len(patches) > MAX_PATCHES:
        raise unparsed(f"the reply has more than {MAX_PATCHES} SEARCH/REPLACE blocks")
    # A reply may explain an edit and then repeat it, or quote the form that it was asked for.
    return [each for n, each in enumerate(patches) if each not in patches[:n] and not _is_the_form(each)]


def _sides(lines: list[str]) -> Patch:
    """A block's two sides, without a second divider at the end or a code fence around each."""
    dividers = [row for row, line in enumerate(lines) if _DIVIDER.fullmatch(line)]
    # The others underline headings, in a docstring or a text.
    middle = next((row for row in dividers if lines[row].rstrip() == "======="), dividers[0])
    search, replacement = lines[:middle], lines[middle + 1 :]
    if replacement and replacement[-1].strip() == lines[middle].strip():
        replacement = replacement[:-1]
    if all(_is_fenced(side) for side in (search, replacement)):
        return search[1:-1], replacement[1:-1]
    return search, replacement


def _is_fenced(lines: list[str]) -> bool:
    return len(lines) > 1 and all(_FENCE.fullmatch(line) for line in (lines[0], lines[-1]))


def _is_the_form(patch: Patch) -> bool:
    return "\n".join(["SEARCH", *patch[0], "=======", *patch[1], ">"]) in PATCH_FORM


def apply_patches(spec: Spec, parent: str, patches: list[Patch]) -> str:
    """The edited program, or `CandidateFailure`. What lies outside the editable region never changes."""
    source = parent
    for search, replacement in patches:
        source = _apply(spec, parent, source, search, replacement)
        check_length(source)
    child = spec.form.confine(parent, source)
    if spec.form.language == "python":
        child = with_outside_needs(spec, child, source) if child != source else child
        child = without_demonstrations(spec, parent, child)
        _check(spec, child)
    return child


def _apply(spec: Spec, parent: str, source: str, search: list[str], replacement: list[str]) -> str:
    """One edit of `source`, which is `parent` after the edits before this one."""
    wanted = [line for line in search if line.strip()]
    if not wanted:
        raise unparsed("a SEARCH text is empty")
    spans, quoted = spec.form.editable(source), repr(wanted[0].strip()[:80])
    matches = _matches(source, wanted, replacement)
    # A match may take in the markers and lines beyond them as context: `confine` undoes any change there.
    inside = [each for each in matches if any(low <= each[1] and each[0] <= high for low, high in spans)]
    changed = {line.strip() for line in wanted} ^ {line.strip() for line in replacement if line.strip()}
    if not inside and changed and spec.form.language == "python" and all(map(_IMPORT.match, changed)):
        inside = matches  # the blocks get the imports that they need
    if not inside:
        where = "lies outside the marked blocks" if matches else "is not in the program"
        if not matches and _matches(parent, wanted, replacement):
            where = "overlaps what an earlier block has replaced"
        raise unparsed(f"the SEARCH text that begins {quoted} {where}")
    if len(inside) > 1:
        raise unparsed(f"the SEARCH text that begins {quoted} occurs {len(inside)} times")
    start, end, text = inside[0]
    return source[:start] + text + source[end:]


def _matches(source: str, wanted: list[str], replacement: list[str]) -> list[tuple[int, int, str]]:
    """Spans and their new text: of whole lines, else of lines indented otherwise, else of part of a line."""
    lines = [found for found in re.finditer(r".+\n?", source) if found[0].strip()]
    new = "".join(line + "\n" for line in replacement)
    for trim in (str.rstrip, str.strip):
        have, want, matches = [trim(line[0]) for line in lines], list(map(trim, wanted)), []
        for first, line in enumerate(have):
            if line == want[0] and have[first : first + len(want)] == want:
                start, end = lines[first], lines[first + len(want) - 1]
                matches.append((start.start(), end.end(), _aligned(new, wanted, start[0], end[0])))
        if matches:
            return matches
    text = "\n".join(wanted).strip()
    lines_of_text = r"[ \t]*+\n(?:[ \t]*+\n)*+".join(re.escape(line.rstrip()) for line in text.split("\n"))
    # Never part of a name or a number: `x = 1` is not in `max = 1.5`.
    before = r"(?<!\w)(?<!\d\.)" * bool(re.match(r"\w", text))
    after = r"(?!\w|(?<=\d)\.)" * bool(re.match(r"\w", text[-1]))
    parts = re.finditer(before + lines_of_text + after, source)
    return [(found.start(), found.end(), new.strip()) for found in parts]


def _margin(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


def _aligned(text: str, wanted: list[str], first: str, last: str) -> str:
    """`text`, indented as the program is from `first` to `last`. Models often strip a first line alone."""
    head, newline, rest = text.partition("\n")
    if head.strip() and _margin(head) == _margin(wanted[0]):
        return _margin(first) + head.lstrip() + newline + _shifted(rest, _margin(wanted[-1]), _margin(last))
    is_in_place = head.strip() and _margin(head) == _margin(first)
    return text if is_in_place else _shifted(text, _margin(wanted[-1]), _margin(last))


def _shifted(text: str, old: str, new: str) -> str:
    if old == new:
        return text
    if old.startswith(new):
        return re.sub(f"(?m)^{re.escape(old[len(new) :])}", "", text)
    return textwrap.indent(text, new[len(old) :])


def _check(spec: Spec, source: str) -> None:
    check_compiles(source, "the edited program")
    for name in spec.form.functions:
        if not syntax.defines(source, name):
            raise unparsed(f"the edited program no longer defines the function `{name}`")
