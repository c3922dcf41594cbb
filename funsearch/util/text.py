"""Keeping outside text as text."""

import re

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def visible(text: object) -> str:
    """Its lines and tabs stay; escape codes and direction overrides are spelled out instead of obeyed."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], str(text).replace("\r\n", "\n"))


def printable(text: str) -> str:
    """One line, without escape codes."""
    return "".join(character if character.isprintable() else " " for character in text)


def csv_text(text: str) -> str:
    """A CSV cell, behind an apostrophe if a spreadsheet would run it as a formula."""
    is_formula = text.startswith(("\t", "\r")) or text.lstrip().startswith(("=", "+", "-", "@"))
    return "'" * is_formula + visible(text)
