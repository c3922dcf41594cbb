"""Errors that the user can act on."""

from collections.abc import Iterable


class FunsearchError(Exception):
    """A failure with a cause that the user can act on. Commands print it and exit with 1."""


class UsageError(FunsearchError):
    """An argument that cannot be right. Commands print it and exit with 2."""


def unknown(what: str, name: object, known: Iterable[str]) -> str:
    """The message for a name that does not exist, with the likeliest correction."""
    import difflib

    names = list(map(str, known))
    close = difflib.get_close_matches(str(name), names, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    return f"unknown {what} {name!r}.{hint} Known: {', '.join(names) or 'none'}"
