"""Finds the passages that Markdown fences enclose, be they nested, unbalanced or part of the code."""

import re
from collections.abc import Sequence

from funsearch.samplers.model.fragments import Lexer
from funsearch.samplers.model.refusals import unparsed

_FENCE = re.compile(r"^([ \t]*+)(`{3,}+|~{3,}+)[ \t]*+([^\s`]*+)[^`\n]*+$", re.MULTILINE)
_NOT_CODE = frozenset({"bash", "sh", "shell", "console", "output", "json", "diff"})
_MOST_PASSAGES = 50
_TAG = r"(?:pre|code|answer|solution|output|final|python)"
# Wrappers and fences that share a line with code. Each becomes a fence on a line of its own.
_GLUED_OPENING = re.compile(
    rf"^(?:(?:<{_TAG}(?: [^<>\n]{{0,80}})?>)+|```(?:python3?|py)? *(?=def |import |from ))", re.MULTILINE
)
_GLUED_CLOSING = re.compile(rf"^([^`#\n]*?[^`#\s])(?:```|(?:</{_TAG}>){{1,3}}) *$", re.MULTILINE)
_FENCE_AFTER_PROSE = re.compile(r"^([A-Z][^`\n]*[.:!] *)(```\w+) *$", re.MULTILINE)

Fence = re.Match[str]  # its margin, its signs and its label


def with_plain_fences(text: str) -> str:
    """Python `text`, with each wrapper or fence that shares a line with other text on a line of its own."""
    if not any(each.search(text) for each in (_GLUED_OPENING, _GLUED_CLOSING, _FENCE_AFTER_PROSE)):
        return text
    lines = zip(text.split("\n"), _in_strings(text), strict=True)
    return "\n".join(line if quoted else _unglued(line) for line, quoted in lines)


def _unglued(text: str) -> str:
    text = _FENCE_AFTER_PROSE.sub("\\1\n\\2", text)
    return _GLUED_CLOSING.sub("\\1\n```", _GLUED_OPENING.sub("```\n", text))


def _in_strings(text: str) -> list[bool]:
    """For each line, whether it ends inside a Python string. A string that never ends is prose."""
    lexer, found, start = Lexer(), list[bool](), 0
    for row, line in enumerate(text.split("\n")):
        start = start if lexer.quote else row
        lexer.feed(line)
        found.append(bool(lexer.quote))
    return found[:start] + [False] * (len(found) - start) if lexer.quote else found


def find_passages(text: str, parent: str, language: str, *, cut: bool, opened: bool) -> list[str]:
    """The fenced parts of a reply that rewrites `parent`, or all of it if it has none.

    `cut` says that its end is missing, and `opened` that the prompt ended with an opening fence.
    """
    if language == "python":
        text = with_plain_fences(text)
    elif _unglued(parent) == parent and len(_FENCE.findall(text)) < 2:  # else such tags belong to the text
        text = _unglued(text)
    first = _FENCE.search(text)
    if opened and not (first and (first[3] or not text[: first.start()].strip())):
        text = f"```\n{text}"
    fences = list(_FENCE.finditer(text))
    if language == "python":
        quoted = _in_strings(text)
        fences = [each for each in fences if not quoted[text.count("\n", 0, each.start())]]
    found = _enclosed(text, fences, parent, language, cut) if fences else [text]
    if cut and not fences:
        raise unparsed("the reply was cut off inside the program")
    if language != "python" and _FENCE.search(parent) and fences and text[: fences[0].start()].strip():
        # The fences may all be the text's own, with none around it.
        is_wrapped = any(
            _FENCE.search(each) or _likeness(each, parent) >= _likeness(text, parent) for each in found
        )
        found = found if is_wrapped else [text]
    return [each for each in found if each.strip()][-_MOST_PASSAGES:]


def _enclosed(text: str, fences: Sequence[Fence], parent: str, language: str, cut: bool) -> list[str]:
    found, position, start = [], 0, 0
    while position < len(fences):
        opening, later = fences[position], fences[position + 1 :]
        before = text[start : opening.start()]
        after = text[opening.end() + 1 : later[0].start() if later else None]
        if (
            not cut
            and _is_left_over(fences[position:])
            and _likeness(before, parent) > _likeness(after, parent)
        ):
            found.append(before)  # it closes a passage that nothing opened
            position, start = position + 1, opening.end() + 1
            continue
        count = _fences_inside(opening, later, parent, language)
        if count == len(later) and cut:
            raise unparsed("the reply was cut off inside the program")
        end = later[count] if count < len(later) else None
        if opening[3].lower() not in _NOT_CODE - {language}:
            found.append(
                re.sub(f"(?m)^{opening[1]}", "", text[opening.end() + 1 : end.start() if end else None])
            )
        reopens = bool(end and end[3])  # a model forgot to close this passage before the next
        position, start = position + count + 2 - reopens, end.end() + 1 if end else len(text)
    return found


def _is_left_over(fences: Sequence[Fence]) -> bool:
    """Whether the first of these fences has no label, and the unlabelled ones from it on do not pair up."""
    return next((number for number, each in enumerate(fences) if each[3]), len(fences)) % 2 == 1


def _fences_inside(opening: Fence, later: Sequence[Fence], parent: str, language: str) -> int:
    """How many of the `later` fences belong to the text of the passage that `opening` starts."""
    depth = 0
    for count, fence in enumerate(later):
        if not fence[2].startswith(opening[2]) or len(fence[1]) > len(opening[1]) + 3:
            continue
        if depth and not fence[3]:
            depth -= 1
        elif language != "python" and _opens_inner(opening, later[count:], parent):
            depth += 1
        else:
            return count
    return len(later)


def _opens_inner(opening: Fence, fences: Sequence[Fence], parent: str) -> bool:
    """Text, unlike Python, does not show where a fence is its own: the parent or the lead-in must."""
    fence = fences[0]
    if len(fences) < 3 or fences[1][3] or len(opening[2]) > 3:  # it needs an end, and so does the passage
        return False
    if fence[3]:
        return fence[3] != opening[3]
    is_introduced = fence.string[opening.end() : fence.start()].rstrip().endswith(":")
    return is_introduced or bool(
        _FENCE.search(parent) and (opening[3] or len(fences) < 2 * len(_FENCE.findall(parent)) + 3)
    )


def is_quotation(passage: str, parent: str) -> bool:
    """Whether it only repeats a run of the parent's lines, comments aside."""
    ours, theirs = (
        "\n".join(line for line in map(str.rstrip, each.split("\n")) if line.strip()[:1] not in ("", "#"))
        for each in (passage, parent)
    )
    return f"\n{ours}\n" in f"\n{theirs}\n"


def _likeness(text: str, parent: str) -> float:
    """The share of words and signs that the two have in common."""
    ours, theirs = (set(re.findall(r"\w+|\S", each)) for each in (text, parent))
    return len(ours & theirs) / max(len(ours | theirs), 1)
