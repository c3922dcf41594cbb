"""Tables of scores with their intervals."""

from collections.abc import Mapping, Sequence
from typing import Any

from funsearch.cli.common import print_table, say

_LISTED = 8


def with_interval(result: Mapping[str, Any] | None) -> str:
    if result is None:
        return ""
    if result["score"] is None:
        return str(result["status"])
    form = "z.3f" if abs(result["score"]) <= 1 else ".6g"
    bounds = f" [{result['ci95'][0]:{form}}, {result['ci95'][1]:{form}}]" if result["ci95"] else ""
    return f"{result['score']:{form}}{bounds}"


def print_splits(
    columns: Mapping[str, Mapping[str, Any]], heading: str = "split", *, failed: bool = False
) -> None:
    """One row for each split and one column for each policy; `columns` maps a title to its `splits`."""
    first = next(iter(columns.values()))
    extras = [name for name, shown in (("failed instances", failed), ("means", len(columns) == 1)) if shown]
    cells = {
        name: {"failed instances": _some(each.get("failed", ())), "means": _means(each)}
        for name, each in first.items()
    }
    extras = [extra for extra in extras if any(each[extra] for each in cells.values())]
    print_table(
        [heading, "instances", *columns, *extras],
        (
            [
                name,
                first[name]["episodes"],
                *(with_interval(splits.get(name)) for splits in columns.values()),
                *(cells[name][extra] for extra in extras),
            ]
            for name in first
        ),
    )
    for title, splits in columns.items():
        for name, result in splits.items():
            if result.get("error"):
                say(f"{title} on {name}: {result['error']}", "red")


def print_marks(title: str, marks: Sequence[str]) -> None:
    """Say so if a baseline is no better than random, or was still improving."""
    if marks:
        advice = " Give it more steps." if "still improving" in marks else ""
        say(f"Warning: {title} is {' and '.join(marks)}, so beating it shows little.{advice}", "yellow")


def _some(instances: Sequence[int]) -> str:
    more = f" and {len(instances) - _LISTED} more" if len(instances) > _LISTED else ""
    return " ".join(map(str, instances[:_LISTED])) + more


def _means(result: Mapping[str, Any]) -> str:
    return ", ".join(f"{name} {value:.4g}" for name, value in result.get("metrics", {}).items())
