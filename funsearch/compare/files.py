"""A comparison as a file: text, or a plot."""

from pathlib import Path

from funsearch.compare.comparison import Comparison
from funsearch.compare.formats import render
from funsearch.core import UsageError, unknown
from funsearch.util.files import writing
from funsearch.util.text import printable

_TEXTS = {".csv": "csv", ".json": "json", ".md": "markdown", ".tex": "latex"}
_PLOTS = (".png", ".svg", ".pdf")
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#000000")  # Okabe and Ito's
_MARKERS = "osD^vP"


def save(comparison: Comparison, path: str | Path) -> None:
    """Write `.csv`, `.json`, `.md` or `.tex`, or a plot as `.png`, `.svg` or `.pdf`."""
    path = Path(path)
    suffix = path.suffix.lower()
    with writing(path):
        if suffix in _TEXTS:
            path.write_text(render(comparison, _TEXTS[suffix]), encoding="utf-8")
        elif suffix in _PLOTS:
            _plot(comparison, path)
        else:
            raise UsageError(unknown("file type", suffix, [*_TEXTS, *_PLOTS]))


def _plot(comparison: Comparison, path: Path) -> None:
    """For each split and method: the mean with its interval, and every seed as a faint dot."""
    from matplotlib.figure import Figure

    splits = list(dict.fromkeys(split for each in comparison["methods"] for split in each["splits"]))
    figure = Figure(figsize=(4 + 1.2 * len(splits), 4), layout="constrained")
    axes, handles = figure.subplots(), []
    for i, each in enumerate(comparison["methods"]):
        colour, marker = _COLOURS[i % len(_COLOURS)], _MARKERS[i % len(_MARKERS)]
        handles += axes.plot([], [], marker, color=colour)
        for split, result in each["splits"].items():
            x = splits.index(split) + 0.7 * ((i + 0.5) / len(comparison["methods"]) - 0.5)
            seeds = [score for score in result["scores"] if score is not None]
            axes.plot([x + 0.04] * len(seeds), seeds, ".", color=colour, alpha=0.35)
            if result["score"] is not None:
                axes.plot([x], [result["score"]], marker, color=colour)
            if result["ci95"]:
                axes.vlines(x, *result["ci95"], color=colour)
    axes.set_xticks(range(len(splits)), map(_literal, splits))
    axes.set(title=_literal(comparison["spec"]), ylabel="Score, with 95% interval over seeds")
    axes.set_xlim(-0.5, max(1, len(splits)) - 0.5)
    axes.spines[["top", "right"]].set_visible(False)
    labels = [_literal(f"{each['method']}, n={each['seeds']}") for each in comparison["methods"]]
    figure.legend(handles, labels, loc="outside right upper", frameon=False)
    figure.savefig(path, dpi=150)


def _literal(text: str) -> str:
    return printable(text).replace("$", r"\$")  # Matplotlib would typeset what lies between two
