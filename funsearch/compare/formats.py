"""A comparison as Markdown, LaTeX, CSV or JSON. Names stay text in each."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from funsearch.compare.documents import Comparison, Grid, Pair, as_grid
from funsearch.compare.latex import latex
from funsearch.compare.tables import Best, score_text, solved_text, tables
from funsearch.core import UsageError, unknown
from funsearch.evaluation.floor import RANDOM
from funsearch.util.text import csv_text, printable

__all__ = ["FORMATS", "render", "score_text", "share_text", "solved_text"]

_CSV_COLUMNS = (
    *("spec", "method", "versus", "split", "status", "score", "ci_low", "ci_high", "solved_all"),
    *("episodes", "drop", "verdict", "seeds", "observes", "budget"),
    *("steps", "tokens", "cpu_seconds", "size", "size_unit"),
    *("statistic", "p", "p_holm", "solved_low", "solved_high", "missing", "chosen_on", "marks"),
)


def share_text(share: float | None) -> str:
    return "-" if share is None else f"{share:.0%}"


def _markdown(document: Comparison | Grid) -> str:
    def escaped(text: str) -> str:
        plain = re.sub(r"([\\`*_|<>&~$]|\](?=[(\[]))", r"\\\1", printable(text))
        return re.sub(r"^\S+", r"**\g<0>**", plain) if isinstance(text, Best) else plain

    def line(cells: Sequence[str]) -> str:
        return f"| {' | '.join(map(escaped, cells))} |\n"

    blocks = [
        f"**{escaped(table.title)}**\n\n{line(table.header)}{'|---' * len(table.header)}|\n"
        + "".join(map(line, table.rows))
        for table in tables(document)
    ]
    return "\n".join([*blocks, *(f"Note: {escaped(note)}\n" for note in document["notes"])])


def _csv(document: Comparison | Grid) -> str:
    file = io.StringIO()
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(_CSV_COLUMNS)
    for row in _csv_rows(as_grid(document)):
        row["ci_low"], row["ci_high"] = row.get("ci95") or (None, None)
        row["solved_low"], row["solved_high"] = row.get("solved_ci95") or (None, None)
        writer.writerow(_csv_cell(row.get(column)) for column in _CSV_COLUMNS)
    return file.getvalue()


def _csv_rows(grid: Grid) -> Iterator[dict[str, Any]]:
    """`statistic` says what a row's `score` is. A row about two methods names the second in `versus`."""

    def versus(pair: Pair, statistic: str, score: float) -> dict[str, Any]:
        names = {"method": pair["first"], "versus": pair["second"]}
        return {**pair, **names, "statistic": statistic, "score": score}

    for cell in grid["cells"]:
        facts: dict[str, Any] = {
            "drop": cell["drop"] and cell["drop"]["score"],
            "missing": len(cell["missing"]),
        }
        facts["marks"] = "; ".join(cell["marks"])
        for split, result in (cell["splits"] or {"": {"status": "unfinished"}}).items():
            yield {**cell, **result, **facts, "split": split, "statistic": "mean"}
    for task, floor in grid["floors"].items():
        for split, result in floor.items():
            yield {**result, "spec": task, "method": RANDOM, "split": split, "statistic": "floor"}
    yield from (versus(pair, "difference", pair["difference"]) for pair in grid["differences"])
    for aggregate in grid["aggregate"]:
        for each in aggregate["methods"]:
            yield {**each, "split": aggregate["split"], "statistic": "iqm", "score": each["iqm"]}
        yield from (versus(pair, "improvement", pair["probability"]) for pair in aggregate["improvements"])


def _csv_cell(value: Any) -> Any:
    return csv_text(printable(value)) if isinstance(value, str) else value


def _json(document: Comparison | Grid) -> str:
    return json.dumps(document, indent=2) + "\n"


FORMATS: dict[str, Callable[[Comparison | Grid], str]] = {
    "csv": _csv,
    "json": _json,
    "markdown": _markdown,
    "latex": latex,
}


def render(comparison: Comparison | Grid, format: str) -> str:
    """What `compare` or `tabulate` returned, as `csv`, `json`, `markdown` or `latex`.

    Raises `UsageError` for any other format.
    """
    if format not in FORMATS:
        raise UsageError(unknown("format", format, FORMATS))
    return FORMATS[format](comparison)
