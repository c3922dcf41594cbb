"""Figures for a paper, with a row or panel for each task and one colour for each method."""

import io
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator

from funsearch.compare.documents import Cell, Grid
from funsearch.compare.tables import methods
from funsearch.core import FunsearchError
from funsearch.islands_db import Database, Row, courses, fronts
from funsearch.util.text import printable

_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#000000")  # Okabe and Ito's
_MARKERS = "osD^vP"
_DASHES = ("-", "--", "-.", ":")
_STYLE: Any = {
    "pdf.fonttype": 42,  # TrueType: publishers refuse Matplotlib's usual Type 3
    "text.parse_math": False,  # a name is text, even with two dollar signs
    "text.usetex": False,
    "svg.hashsalt": "funsearch",
    "font.size": 8,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "lines.markersize": 4,
    "lines.linewidth": 1.3,
}
_UNDATED: dict[str, Any] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}  # so that files repeat
_WIDTH, _ROW_HEIGHT, _PER_ROW = 6.5, 2.2, 3  # inches, and panels
_SCORE = "Best score on train"
_QUANTITIES = {"length": "Length, in characters", "fuel": "Fuel", "cpu_seconds": "CPU seconds"}


def picture(draw: Callable[[], Figure], format: str) -> bytes:
    """One of the figures below, as `png`, `svg` or `pdf`."""
    file = io.BytesIO()
    with matplotlib.rc_context(_STYLE):
        draw().savefig(file, format=format, dpi=200, metadata=_UNDATED.get(format))
    return file.getvalue()


def scores(grid: Grid) -> Figure:
    """For each split and method: the mean with its interval, and every seed as a faint dot."""
    figure, panels = _panels(len(grid["specs"]), _PER_ROW)
    names = methods(grid)
    for task, axes in zip(grid["specs"], panels, strict=True):
        cells = [cell for cell in grid["cells"] if cell["spec"] == task]
        splits = list(dict.fromkeys(split for cell in cells for split in cell["splits"]))
        for cell in cells:
            offset = 0.8 * ((names.index(cell["method"]) + 0.5) / len(names) - 0.5)
            for split in cell["splits"]:
                _score(axes, splits.index(split) + offset, cell, split, _look(grid, cell["method"]))
        for split, result in grid["floors"].get(task, {}).items():
            if result["score"] is not None and split in splits:
                middle = splits.index(split)
                axes.hlines(result["score"], middle - 0.45, middle + 0.45, color="grey", linestyle=":")
        axes.set_xticks(range(len(splits)), map(printable, splits))
        axes.set(title=printable(task), ylabel="Score", xlim=(-0.5, max(1, len(splits)) - 0.5))
    floor = "\nDotted: a random policy" if any(grid["floors"].values()) else ""
    _legend(figure, grid, grid["cells"], f"Means with 95% intervals over seeds; a dot for each seed{floor}")
    return figure


def _score(axes: Axes, x: float, cell: Cell, split: str, look: dict[str, Any]) -> None:
    result, colour = cell["splits"][split], look["color"]
    seeds = [score for score in result["scores"] if score is not None] if split != cell["chosen_on"] else []
    axes.plot([x + 0.05] * len(seeds), seeds, ".", color=colour, alpha=0.4)
    if split == cell["chosen_on"] or result["score"] is None:
        failed = f"{result['status']} in {result['scores'].count(None)} of {len(result['scores'])}"
        text = "chosen on it" if split == cell["chosen_on"] else failed
        place = axes.get_xaxis_transform()
        axes.text(x, 0.03, text, transform=place, rotation=90, ha="right", color=colour, size="small")
        return
    axes.plot([x], [result["score"]], **look)
    if result["ci95"]:
        axes.vlines(x, *result["ci95"], color=colour)


def progress(grid: Grid, database: Database, budgets: Sequence[str]) -> Figure:
    """Each method's best score against what it had spent: the mean over seeds, and their range."""
    tasks, cells = _searches(grid)
    runs = {run: courses.course(database, run) for cell in cells for run in cell["runs"]}
    counted = [name for name in budgets if any(course[-1][name] for course in runs.values())]
    if not counted:
        raise FunsearchError(f"there is nothing to draw: these searches spent no {' or '.join(budgets)}")
    figure, panels = _panels(len(tasks) * len(counted), len(counted) if len(counted) > 1 else _PER_ROW)
    for (task, budget), axes in zip(((t, b) for t in tasks for b in counted), panels, strict=True):
        for cell in (cell for cell in cells if cell["spec"] == task):
            spent, best = staircases([runs[run] for run in cell["runs"]], budget)
            if spent[-1]:  # a method without a model has no place on an axis of tokens
                look = _look(grid, cell["method"])
                axes.step(spent, best.mean(axis=0), where="post", markevery=[-1], **look)
                band = best.min(axis=0), best.max(axis=0)
                axes.fill_between(spent, *band, step="post", color=look["color"], alpha=0.18, linewidth=0)
        axes.set(title=printable(task), xlabel=budget.capitalize(), ylabel=_SCORE)
        axes.xaxis.set(major_locator=MaxNLocator(5, integer=True), major_formatter=EngFormatter(sep=""))
    _legend(figure, grid, cells, "Means over seeds; bands reach from the worst seed to the best", lines=True)
    return figure


def staircases(runs: Sequence[Sequence[Row]], budget: str) -> tuple[Any, Any]:
    """The amounts at which any run's best changed, and each run's best score at each of them.

    They start once every run has a score. A run that ended early keeps its last.
    """
    spent = np.unique([point[budget] for run in runs for point in run])
    spent = spent[spent >= max(run[0][budget] for run in runs)]
    places = [np.searchsorted([point[budget] for point in run], spent, side="right") - 1 for run in runs]
    return spent, np.array([[run[i]["score"] for i in own] for run, own in zip(runs, places, strict=True)])


def pareto(grid: Grid, database: Database, against: str) -> Figure:
    """Each method's front over all its runs, above each run's own."""
    axis, (tasks, cells) = fronts.Axis.parse(against), _searches(grid)
    figure, panels = _panels(len(tasks), 2)
    for task, axes in zip(tasks, panels, strict=True):
        for cell in (cell for cell in cells if cell["spec"] == task):
            look = _look(grid, cell["method"])
            own = [fronts.front(database, run, against) for run in cell["runs"]]
            for front in own:
                axes.step(*_points(front), where="post", color=look["color"], alpha=0.25, linewidth=0.8)
            joint = fronts.undominated((row for front in own for row in front), axis)
            axes.step(*_points(joint), where="post", **look)
        quantity = _QUANTITIES.get(axis.name, printable(axis.name))
        axes.set(title=printable(task), xlabel=quantity, ylabel="Score on train")
    _legend(figure, grid, cells, "Pareto fronts over all seeds; each seed's own is faint", lines=True)
    return figure


def _points(front: Sequence[Row]) -> Iterator[list[float]]:
    return ([row[name] for row in front] for name in ("value", "measure"))


def _searches(grid: Grid) -> tuple[list[str], list[Cell]]:
    cells = [cell for cell in grid["cells"] if cell["runs"]]
    if not cells:
        raise FunsearchError("there is nothing to draw: this figure is of searches, and none has finished")
    return list(dict.fromkeys(cell["spec"] for cell in cells)), cells


def _panels(count: int, per_row: int) -> tuple[Figure, list[Axes]]:
    columns, rows = min(count, per_row), math.ceil(count / per_row)
    width = _WIDTH if columns > 1 else _WIDTH * 2 / 3
    figure = Figure(figsize=(width, _ROW_HEIGHT * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, i + 1) for i in range(count)]


def _look(grid: Grid, method: str) -> dict[str, Any]:
    """Markers and dashes keep methods apart in grey too."""
    i = methods(grid).index(method)
    return {
        "color": _COLOURS[i % len(_COLOURS)],
        "marker": _MARKERS[i % len(_MARKERS)],
        "linestyle": _DASHES[i % len(_DASHES)],
    }


def _legend(figure: Figure, grid: Grid, cells: Sequence[Cell], title: str, *, lines: bool = False) -> None:
    """Below the panels, in as many columns as the names leave room for. The figure grows to hold it."""
    names = list(dict.fromkeys(cell["method"] for cell in cells))
    labels = [f"{printable(name)} ({_seeds([c for c in cells if c['method'] == name])})" for name in names]
    unlined: dict[str, Any] = {} if lines else {"linestyle": ""}
    handles = [Line2D([], [], **_look(grid, name) | unlined) for name in names]
    width, height = figure.get_size_inches()
    entry = 0.6 + 0.07 * max(map(len, labels))  # inches
    columns = max(1, min(len(labels), int(width / entry)))
    figure.set_size_inches(max(width, entry), height + 0.3 + 0.18 * math.ceil(len(labels) / columns))
    figure.legend(handles, labels, loc="outside lower center", ncols=columns, frameon=False, title=title)


def _seeds(cells: Sequence[Cell]) -> str:
    counts = sorted({cell["seeds"] for cell in cells})
    text = f"n={counts[0]}" if len(counts) == 1 else f"n={counts[0]} to {counts[-1]}"
    missing = sum(len(cell["missing"]) for cell in cells)
    marks = dict.fromkeys(mark for cell in cells for mark in cell["marks"])
    return ", ".join([text, *([f"{missing} missing"] if missing else []), *marks])
