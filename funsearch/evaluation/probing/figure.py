"""A probe's edges as a figure: the share of instances that were solved, along each range."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from funsearch.core import UsageError
from funsearch.util import files

FORMATS = ("png", "svg", "pdf")
_BLUE, _RED = "#0072b2", "#d55e00"


def check_format(path: Path) -> None:
    if path.suffix[1:].lower() not in FORMATS:
        raise UsageError(f"a plot's file must end in .{', .'.join(FORMATS)}, unlike {path.name}")


def save_figure(document: Mapping[str, Any], path: Path) -> None:
    """`document` is what `probe` returns, with at least one edge."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    edges, data = document["edges"], io.BytesIO()
    with rc_context({"text.parse_math": False}):  # names are the user's, and may hold dollar signs
        figure = Figure(figsize=(6.4, 0.6 + 2.6 * len(edges)), layout="constrained")
        figure.suptitle(f"{document['policy']} on {document['spec']}")
        for edge, axes in zip(edges, figure.subplots(len(edges), squeeze=False)[:, 0], strict=True):
            _draw(axes, edge)
        figure.savefig(data, format=path.suffix[1:].lower(), dpi=150)
    files.write(path, data.getvalue())


def _draw(axes: Any, edge: Mapping[str, Any]) -> None:
    bands = edge["bands"]
    shares = [band["solved"] / band["tried"] for band in bands]
    axes.set(xlabel=edge["name"], ylabel="share solved", ylim=(-0.05, 1.05))
    if not edge["ordered"]:
        names = [str(band["from"]) for band in bands]
        axes.scatter(names, shares, color=[_BLUE if share == 1 else _RED for share in shares])
        axes.tick_params(axis="x", labelrotation=90)
        return
    ends = [band[end] for band in bands for end in ("from", "to")]
    axes.plot(ends, [share for share in shares for _ in range(2)], color=_BLUE, marker=".")
    if edge["fails_from"] is not None:
        axes.axvline(edge["fails_from"], color=_RED, linestyle=":", label=f"fails at {edge['fails_from']}")
        axes.legend(frameon=False)
    if ends[0] > ends[-1]:  # harder is always to the right
        axes.invert_xaxis()
