"""The Family tree view: where a candidate came from."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from funsearch.islands_db import Database, Row, queries, views
from funsearch.report import _charts, _text
from funsearch.report._charts import Chart, Line

_ANCESTORS, _GAINS, _EDIT_LINES = 200, 24, 30


@dataclass(frozen=True)
class Step:
    """A candidate of the line that beat all its ancestors, or the last one."""

    row: Row
    parent: Row | None
    skipped: int  # generations since the step before
    edit: _text.Diff | None


@dataclass(frozen=True)
class Family:
    steps: Sequence[Step]
    generations: int
    hidden: int  # smaller gains that are not among the steps
    chart: Chart | None


def family(database: Database, id: int) -> Family:
    line = [row for row in queries.lineage(database, id) if row["score"] is not None]
    record, gains = line[0]["score"], {}
    for place, row in enumerate(line):
        if row["score"] > record:
            gains[place], record = row["score"] - record, row["score"]
    largest = sorted(gains, key=lambda place: -gains[place])[:_GAINS]
    places = sorted({0, *largest, len(line) - 1})
    steps = [Step(line[0], None, 0, None)]
    for before, place in itertools.pairwise(places):
        row, parent = line[place], line[place - 1]
        old, new = (views.source(database, each["id"]) for each in (parent, row))
        edit = _text.diff(old, new, _EDIT_LINES, context=1)
        steps.append(Step(row, parent, place - before - 1, edit))
    return Family(steps, len(line) - 1, len(gains.keys() - places), _tree(database, line))


def _tree(database: Database, line: Sequence[Row]) -> Chart | None:
    """The line of best parents over the nearest other ancestors, each joined to its parents."""
    if len(line) < 2:
        return None
    near, links = views.ancestors(database, line[-1]["id"], _ANCESTORS)
    spots = {row["id"]: _charts.points([row["sample"]], [row["fitness"]])[0] for row in near}
    drawn = [link for link in links if link["parent"] in spots and link["child"] in spots]
    edges = [(spots[link["parent"]], spots[link["child"]]) for link in drawn]
    main = _charts.points([row["sample"] for row in line], [row["score"] for row in line])
    lines = [
        Line("line of best parents", 0, main, "marked" if len(line) < 60 else "plain"),
        Line("other ancestors", 6, tuple(sorted(set(spots.values()) - set(main))), "dots", faint=True),
    ]
    note = f"Only the nearest {_ANCESTORS} ancestors are drawn." if len(near) == _ANCESTORS else ""
    return _charts.plot("Fitness of its ancestors", "samples", lines, note=note, edges=edges)
