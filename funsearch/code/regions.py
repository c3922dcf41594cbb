"""EVOLVE-BLOCK markers, and the parts of a program that stand between them."""

import re
from collections.abc import Sequence

Span = tuple[int, int]

_WORD = "EVOLVE-BLOCK-"
_SIGN = r"(?:#{1,9}+|/{2,3}+|/\*|!|--|;{1,4}+|%{1,2}+|<!--|\(\*)[ \t=*-]{0,80}+"
_COMMENT = rf"(?:{_SIGN}){{1,3}}"  # a language's own sign may stand before Python's, as in `// #`
# A comment on a line of its own may go on after the marker. Elsewhere the marker must end its line.
MARKER = re.compile(
    rf"(?:^[ \t]*{_COMMENT}(?={_WORD})|(?:^[ \t]*|(?<=[ \t]){_COMMENT})(?={_WORD}\w+[ \t*/)>-]*\r?$))"
    rf"{_WORD}(START|END)\b.*\n?",
    re.MULTILINE,
)
_OUTER_SIGNS = re.compile(rf"^[ \t]*{_SIGN}(?<=[ \t])(?={_SIGN}{_WORD}END)", re.MULTILINE)


def marked_blocks(text: str) -> list[Span]:
    """What lies between each outermost pair of markers. Markers that do not pair up are a `SyntaxError`."""
    spans: list[Span] = []
    opened: list[re.Match[str]] = []
    for marker in MARKER.finditer(text) if _WORD in text else ():
        if marker[1] == "START":
            opened.append(marker)
        elif not opened:
            raise _unpaired(marker, "START")
        elif start := opened.pop():
            spans += [] if opened else [(start.end(), marker.start())]
    if opened:
        raise _unpaired(opened[-1], "END")
    return spans


def _unpaired(marker: re.Match[str], missing: str) -> SyntaxError:
    line = marker.string.count("\n", 0, marker.start()) + 1
    return SyntaxError(f"{_WORD}{marker[1]} has no {_WORD}{missing}", (None, line, 1, None))


def splice(source: str, spans: Sequence[Span], contents: Sequence[str]) -> str:
    """`source` with these contents in its spans."""
    for (start, end), content in reversed(list(zip(spans, contents, strict=True))):
        ends_line = not content or content.endswith("\n") or content == source[start:end]
        source = source[:start] + content + "\n" * (not ends_line) + source[end:]
    return source


def fixed_text(source: str) -> str:
    """What no edit may touch, whatever its layout."""
    spans = marked_blocks(source)
    if not spans:
        return ""
    # Stored digests are made of this text, and hold only the last comment sign of a closing marker.
    return " ".join(_OUTER_SIGNS.sub("", splice(source, spans, [""] * len(spans))).split())


def without_markers(text: str) -> str:
    return MARKER.sub(lambda marker: "\n" * _follows_code(marker), text) if _WORD in text else text


def _follows_code(marker: re.Match[str]) -> bool:
    return marker.start() > 0 and marker.string[marker.start() - 1] != "\n"
