"""Matplotlib figures as inline SVG, each with its data as CSV.

A figure holds the light theme's colours, so that a copy of it keeps them; `THEME` makes it follow the page.
No stored text enters a figure: titles and legends are HTML.
"""

import csv
import functools
import hashlib
import io
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from markupsafe import Markup
from matplotlib import style, ticker
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from numpy.typing import ArrayLike, NDArray

from funsearch.util.text import csv_text, visible

COLOURS = 7
_POINTS = 300  # of one line
_LARGEST = 1e300  # Matplotlib's own arithmetic overflows near the largest float
_INK, _GRID = "#5c6672", "#e2e4e6"
PALETTE = ("#1470c4", "#d9730d", "#0a9470", "#bf5f98", "#45a6dc", "#a38c00", "#7b8591")  # as in style.css
_VARIABLES = {_INK: "muted", _GRID: "line"} | {colour: f"c{i}" for i, colour in enumerate(PALETTE)}
THEME = "".join(
    f'.chart [style*="{part}: {colour}"] {{ {part}: var(--{name}) !important; }}\n'
    for colour, name in _VARIABLES.items()
    for part in ("fill", "stroke")
)
_OPENING = Markup(
    '<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink"'
    ' viewBox="0 0 360 223.2" role="img" aria-label="{}">'
)
_STYLE: dict[str, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "funsearch",
    "font.size": 11,
    "axes.edgecolor": _GRID,
    "axes.labelcolor": _INK,
    "axes.axisbelow": True,
    "grid.color": _GRID,
    **{f"axes.spines.{side}": False for side in ("top", "right", "left")},
    **{f"{axis}tick.color": _INK for axis in "xy"},
    **{f"{axis}tick.major.size": 0 for axis in "xy"},
    **{f"{axis}tick.major.pad": 6 for axis in "xy"},
}


@dataclass(frozen=True)
class Line:
    label: str  # lines with the same label and colour share an entry of the legend
    colour: int
    points: tuple[tuple[float, ...], ...]  # x and y, then perhaps the ends of an interval
    form: Literal["steps", "plain", "marked", "dots", "front"]
    faint: bool = False


@dataclass(frozen=True)
class Chart:
    title: str
    svg: Markup
    legend: Sequence[tuple[str, int]] = ()
    note: str = ""
    csv: str = ""  # what is drawn


def as_csv(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    def cell(value: Any) -> Any:
        if isinstance(value, str):
            return csv_text(value)
        return (
            ""
            if not np.isfinite(value)
            else int(value)
            if value == int(value) and abs(value) < 1e15
            else value
        )

    file = io.StringIO()
    csv.writer(file, lineterminator="\n").writerows(map(cell, row) for row in (header, *rows))
    return file.getvalue()


def points(*columns: ArrayLike) -> tuple[tuple[float, ...], ...]:
    """At most a few hundred rows, evenly chosen, with the first and the last."""
    table = np.clip(np.column_stack([np.asarray(each, float) for each in columns]), -_LARGEST, _LARGEST)
    kept = np.linspace(0, len(table) - 1, min(len(table), _POINTS)).round().astype(int)
    return tuple(map(tuple, table[kept].tolist()))


def plot(
    title: str,
    x_label: str,
    lines: Iterable[Line],
    *,
    note: str = "",
    log: str = "",
    edges: Iterable[tuple[tuple[float, ...], ...]] = (),
) -> Chart | None:
    """`log` names the logarithmic axes, such as "xy". None if there is nothing to draw."""
    drawn = tuple(line for line in lines if line.points)
    if not drawn:
        return None
    legend = list(dict.fromkeys((line.label, line.colour % COLOURS) for line in drawn))
    width = max(len(line.points[0]) for line in drawn)
    rows = (
        (number, line.label, *point, *[""] * (width - len(point)))
        for number, line in enumerate(drawn, 1)
        for point in line.points
    )
    data = as_csv(("line", "label", x_label, "value", "low", "high")[: 2 + width], rows)
    return Chart(title, _plotted(title, x_label, drawn, log, tuple(edges)), legend, note, data)


@functools.lru_cache(maxsize=64)  # a followed page is rendered again and again
def _plotted(title: str, x_label: str, lines: tuple[Line, ...], log: str, edges: tuple[Any, ...]) -> Markup:
    def draw(axes: Axes) -> None:
        axes.add_collection(LineCollection(edges, colors=_INK, linewidths=0.7, alpha=0.45))
        for line in lines:
            _draw_line(axes, line)
        xs, ys = ([point[i] for line in lines for point in line.points] for i in (0, 1))
        if "x" in log:
            axes.set_xscale("log")
            sizes = sorted(set(xs))
            axes.set_xticks(sizes[:: -(-len(sizes) // 6)])
        if "y" in log:
            axes.set_yscale("log")
            axes.set_ylim(10 ** np.floor(np.log10(min(ys) / 1.2)), 10 ** np.ceil(np.log10(max(ys) * 1.2)))
        else:
            axes.yaxis.set_major_locator(ticker.MaxNLocator(4, steps=[1, 2, 2.5, 5, 10]))
            if min(ys) >= 0 and max(ys) <= 1 and (max(ys) > 0.5 or not max(ys)):
                axes.set_ylim(-0.04, 1.04)
        axes.grid(axis="y")

    return _svg(title, x_label, draw)


def _draw_line(axes: Axes, line: Line) -> None:
    x, y, *interval = np.array(line.points).T
    colour = PALETTE[line.colour % COLOURS]
    axes.plot(
        x,
        y,
        color=colour,
        alpha=0.6 if line.faint else 1,
        linewidth=0 if line.form == "dots" else 1.2 if line.faint else 2.2,
        drawstyle="steps-post" if line.form in ("steps", "front") else "default",
        marker="o" if line.form in ("marked", "dots", "front") or len(set(x)) == 1 else "",
        markersize=4 if line.faint else 6,
        markeredgewidth=0,
        zorder=2 if line.faint else 3,
    )
    if interval and line.form == "steps":
        axes.fill_between(x, interval[0], interval[1], step="post", color=colour, alpha=0.15, linewidth=0)
    elif interval:
        axes.vlines(x, interval[0], interval[1], color=colour, linewidth=1.2, alpha=0.6)


def lanes(title: str, shades: NDArray[np.float64], samples: int, marks: Sequence[tuple[int, int]]) -> Markup:
    """One lane for each row of `shades` (0 to 1) across the samples, with a tick at each (sample, lane)."""

    def draw(axes: Axes) -> None:
        count = len(shades)
        # One hue of varying opacity suits both themes. Each lane is six pixels high, between two empty ones.
        image = np.zeros((count, 8, shades.shape[1], 4))
        image[..., :3], image[:, 1:7, :, 3] = (0.2, 0.5, 0.85), 0.1 + 0.85 * shades[:, None]
        extent = (0, samples, count - 0.5, -0.5)
        axes.imshow(image.reshape(count * 8, -1, 4), aspect="auto", interpolation="none", extent=extent)
        if marks:
            # One broken line, since thousands of separate ones are slow to draw.
            dense = len(marks) > 15 * count  # then they stand above the lanes, which they would hide
            ends = (-0.5, -0.44, np.nan) if dense else (-0.42, 0.42, np.nan)
            x, y = np.array([(x, lane + end) for x, lane in marks for end in ends]).T
            axes.plot(x, y, color=PALETTE[1], linewidth=0.7 if dense else 2, clip_on=False)
        axes.set_yticks(range(0, count, -(-count // 10)))
        axes.set_ylabel("island")

    return _svg(title, "samples", draw)


def _svg(title: str, x_label: str, draw: Callable[[Axes], None]) -> Markup:
    file = io.StringIO()
    with style.context(["default", _STYLE]):
        figure = Figure(figsize=(5, 3.1))  # 360 points wide, so that a phone shows its text at full size
        axes = figure.add_axes((0.135, 0.19, 0.83, 0.78), xlabel=x_label)
        axes.xaxis.set_major_locator(ticker.MaxNLocator(5, steps=[1, 2, 5, 10], integer=x_label == "samples"))
        draw(axes)
        axes.minorticks_off()
        axes.xaxis.set_major_formatter(_tick)
        axes.yaxis.set_major_formatter(_tick)
        figure.savefig(file, format="svg", transparent=True)
    text = file.getvalue()
    body = text[text.index('<g id="figure_1">') :]
    body = re.sub(r'(?<=<g) id="[^"]*"|(?<=\d\.\d\d)\d+(?= )', "", re.sub(r"\s+", " ", body))
    # Ids are shared by the whole document, and one that lies in a hidden view cannot be used.
    prefix = "g" + hashlib.sha256((title + body).encode()).hexdigest()[:6]
    body = re.sub(r'( id="|url\(#|href="#)', rf"\1{prefix}", body)
    return _OPENING.format(visible(title)) + Markup(body)


def _tick(value: float, _: object) -> str:
    for unit, suffix in ((1e12, ""), (1e9, "G"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= unit and (abs(value) >= 1e4 or value % 100 == 0):
            return f"{value / unit:.5g}{suffix}" if suffix else f"{value:.2g}"
    return f"{round(value, 12):z.5g}"
