"""Program forms: what a candidate is, and which parts of it an edit may touch."""

import ast
from dataclasses import dataclass

from funsearch.code.regions import Span, marked_blocks, splice, without_markers
from funsearch.code.source import parse
from funsearch.core import CandidateFailure, Status


@dataclass(frozen=True)
class ProgramForm:
    """Python definitions, any part of which may change. A spec has one of the subclasses."""

    functions: tuple[str, ...] = ()  # the evolved functions, which the rest of the spec calls
    values: tuple[str, ...] = ()  # other names that the spec reads from the program

    @property
    def names(self) -> tuple[str, ...]:
        """All that a program must define."""
        return (*self.functions, *self.values)

    @property
    def used_outside(self) -> frozenset[str]:
        """The names that the evaluator may take from a program, so that no edit may drop them."""
        return frozenset(self.names)

    @property
    def language(self) -> str:
        """As a Markdown fence names it."""
        return "python"

    def tree(self, source: str) -> ast.Module | None:
        """The program's syntax tree; None if it is in another language or does not parse."""
        try:
            return parse(source) if self.language == "python" else None
        except SyntaxError:
            return None

    def blocks(self, source: str) -> list[Span]:
        """The marked blocks that bound an edit of `source`. Unpaired markers are a `CandidateFailure`."""
        return []

    def editable(self, source: str) -> list[Span]:
        """The character spans that an edit may touch, in order. A program without blocks is one span."""
        return self.blocks(source) or [(0, len(source))]

    def confine(self, parent: str, edited: str) -> str:
        """`edited`, with everything outside the editable spans as it is in `parent`."""
        return edited


@dataclass(frozen=True)
class OneFunction(ProgramForm):
    """One function with its helpers, as in FunSearch. A prompt shows it in numbered versions."""


@dataclass(frozen=True)
class SeveralFunctions(ProgramForm):
    """Functions that evolve together."""


@dataclass(frozen=True)
class MarkedBlocks(ProgramForm):
    """Statements of which only the parts between EVOLVE-BLOCK markers may change."""

    def blocks(self, source: str) -> list[Span]:
        try:
            return marked_blocks(source)
        except SyntaxError as error:
            raise CandidateFailure(Status.UNPARSED, f"line {error.lineno}: {error.msg}") from None

    def confine(self, parent: str, edited: str) -> str:
        spans = self.blocks(parent)
        if not spans:
            return without_markers(edited)  # or they would bind its descendants
        found = self.blocks(edited)
        if len(found) != len(spans):
            raise CandidateFailure(
                Status.UNPARSED,
                f"the program has {len(found)} marked blocks (EVOLVE-BLOCK-START to -END), not {len(spans)}",
            )
        return splice(parent, spans, [edited[start:end] for start, end in found])


@dataclass(frozen=True)
class WholeFile(MarkedBlocks):
    """Another tool's program: a file in any language, with or without markers, which may be a script."""

    suffix: str = ".py"
    evaluator_words: frozenset[str] = frozenset()  # the evaluator may name any of these in the program

    @property
    def used_outside(self) -> frozenset[str]:
        return self.evaluator_words

    @property
    def language(self) -> str:
        return "python" if self.suffix == ".py" else self.suffix[1:]


@dataclass(frozen=True)
class SeveralFiles(ProgramForm):
    """A project's files, joined as in `code.files`. Each is a `WholeFile`, and is edited on its own."""

    evaluator_words: frozenset[str] = frozenset()
    context: int | None = None  # the model's, in tokens, if the user gave it

    @property
    def language(self) -> str:
        return "text"  # as a whole, it is in no programming language
