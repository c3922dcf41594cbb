"""Refusing a reply, and what any program that is read from one must pass."""

from funsearch.code.source import compiled, shared_tree
from funsearch.core import MAX_PROGRAM_CHARS, CandidateFailure, Status


def unparsed(cause: str) -> CandidateFailure:
    return CandidateFailure(Status.UNPARSED, cause)


def check_length(source: str) -> None:
    if len(source) > MAX_PROGRAM_CHARS:
        raise unparsed(f"the program is longer than {MAX_PROGRAM_CHARS:,} characters")


def check_compiles(source: str, what: str = "the program") -> None:
    try:
        compiled(shared_tree(source), "<reply>")
    except SyntaxError as error:
        raise unparsed(f"{what} does not compile: {error}") from None
