"""A program of several files as one text, which the search handles like any other, and how two such differ.

Each file is a header line with its path, then its exact text, then one more newline.
"""

import difflib
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

MAX_FILES = 500
MAX_PROJECT_CHARS = 2_000_000

Files = Mapping[str, str]
"""Each file's text, by its path relative to the project's folder."""

_OPENING = "==> funsearch file: "
_HEADER = re.compile(rf"\n{_OPENING}(.+) <==\n")
_BOM = "\ufeff"


def join_files(files: Files) -> str:
    """One text for all the files. None of them may `hold_header`."""
    return "".join(f"{_OPENING}{path} <==\n{text}\n" for path, text in files.items())


def split_files(source: str | None) -> dict[str, str]:
    """The files of a text from `join_files`, in order. For any other program there are none."""
    if not (source and source.startswith(_OPENING) and source.endswith("\n")):
        return {}
    before, *parts = _HEADER.split("\n" + source[:-1])
    files = dict(zip(parts[::2], parts[1::2], strict=True))
    return files if not before and 2 * len(files) == len(parts) else {}


def holds_header(text: str) -> bool:
    """Whether a line of this text could be taken for the start of another file."""
    return f"\n{_OPENING}" in f"\n{text}"


def plain(text: str) -> str:
    """A file as a reader or a model sees it: without a byte-order mark, and with plain newlines."""
    return text.removeprefix(_BOM).replace("\r\n", "\n")


def saved_like(original: str, edited: str) -> str:
    """A `plain` text with the byte-order mark and line endings of `original`, so that a patch stays small."""
    if edited == plain(original):
        return original
    newline = "\r\n" if 2 * original.count("\r\n") > original.count("\n") else "\n"
    return (_BOM if original.startswith(_BOM) else "") + edited.replace("\n", newline)


@dataclass(frozen=True)
class Change:
    """One file in two versions of a program."""

    path: str
    old: str
    new: str

    def diff(self, context: int = 3) -> str:
        """A unified diff, as `git apply` and `patch -p1` take it."""
        end = "\t" if " " in self.path else ""  # or `patch` would cut the name at the space
        before, after = (f"{side}/{self.path}{end}" for side in "ab")
        lines = difflib.unified_diff(_lines(self.old), _lines(self.new), before, after, n=context)
        return "".join(
            line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines
        )


def changes(old: str | None, new: str | None) -> Iterator[Change]:
    """The files that differ between two programs. One that a program lacks counts as empty there."""
    before, after = split_files(old), split_files(new)
    for path in before | after:
        if before.get(path, "") != after.get(path, ""):
            yield Change(path, before.get(path, ""), after.get(path, ""))


def _lines(text: str) -> list[str]:
    """Unlike `str.splitlines`, and like Git, only a newline ends a line."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)
