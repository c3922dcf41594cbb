"""Programs and trained policies side by side, on the same instances."""

from funsearch.compare.comparison import Comparison, compare
from funsearch.compare.files import save
from funsearch.compare.formats import render

__all__ = ["Comparison", "compare", "render", "save"]
