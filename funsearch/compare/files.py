"""A comparison as a file: text, or a figure."""

from pathlib import Path

from funsearch.compare.documents import Comparison, Grid, as_grid
from funsearch.compare.formats import render
from funsearch.core import UsageError, unknown
from funsearch.islands_db import DEFAULT_PATH, Database
from funsearch.islands_db.courses import BUDGETS
from funsearch.util.files import check_output, writing

_TEXTS = {".csv": "csv", ".json": "json", ".md": "markdown", ".tex": "latex"}
PICTURES = (".png", ".svg", ".pdf")
_FIGURES = ("scores", "progress", *BUDGETS, "pareto")


def save(
    comparison: Comparison | Grid, path: str | Path, *, figure: str = "scores", db: str | Path = DEFAULT_PATH
) -> None:
    """Write what `compare` or `tabulate` returned to a file.

    Args:
        comparison: The document.
        path: Tables go to `.csv`, `.json`, `.md` or `.tex`, and a figure to `.png`, `.svg` or `.pdf`.
        figure: `scores`; the best score against `samples`, `tokens` or `evaluations`, or `progress` for all
            three; or `pareto:NAME`, the front of score against `length` (the default), `fuel` or a metric.
        db: The database that was compared. Every figure but `scores` reads it.

    Raises:
        FunsearchError: If the file type or figure is unknown, there is nothing to draw, or writing fails.
    """
    path = Path(path)
    check(path, figure, db)
    suffix = path.suffix.lower()
    if suffix in _TEXTS:
        data = render(comparison, _TEXTS[suffix]).encode()
    else:
        data = _picture(as_grid(comparison), figure, db, suffix.removeprefix("."))
    with writing(path):
        path.write_bytes(data)


def check(path: Path, figure: str, db: str | Path) -> None:
    """Raises `UsageError` for arguments that `save` would refuse whatever the comparison."""
    check_output(path, db)
    if path.suffix.lower() not in (*_TEXTS, *PICTURES):
        raise UsageError(unknown("file type", path.suffix, [*_TEXTS, *PICTURES]))
    if figure not in _FIGURES and not figure.startswith("pareto:"):
        raise UsageError(unknown("figure", figure, _FIGURES))


def _picture(grid: Grid, figure: str, db: str | Path, format: str) -> bytes:
    from funsearch.compare import figures  # imports Matplotlib

    kind, _, against = figure.partition(":")
    if kind == "scores":
        return figures.picture(lambda: figures.scores(grid), format)
    with Database(db) as database:
        if kind == "pareto":
            return figures.picture(lambda: figures.pareto(grid, database, against or "length"), format)
        budgets = BUDGETS if kind == "progress" else [kind]
        return figures.picture(lambda: figures.progress(grid, database, budgets), format)
