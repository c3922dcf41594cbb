"""The manual's recipes for baselines of the user's own."""

import re

from helpers import ROOT


def recipe(word):
    """The first block of Python that has this word."""
    page = (ROOT / "docs" / "own-baselines.md").read_text(encoding="utf-8")
    return next(block for block in re.findall(r"```python\n(.*?)```", page, re.S) if word in block)
