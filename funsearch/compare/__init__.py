"""Programs and trained policies side by side, on the same instances."""

from funsearch.compare.comparison import Entry, compare, tabulate
from funsearch.compare.documents import Comparison, Grid
from funsearch.compare.files import save
from funsearch.compare.formats import render

__all__ = ["Comparison", "Entry", "Grid", "compare", "render", "save", "tabulate"]
