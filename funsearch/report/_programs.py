"""Finding candidates, and tracing where one came from."""

import dataclasses
import itertools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from funsearch.core import MAX_PROGRAM_CHARS, Status, UsageError, unknown
from funsearch.islands_db import Database, Row, queries
from funsearch.report import _charts, _text
from funsearch.report._charts import Chart, Line
from funsearch.report._study import Baseline
from funsearch.training.methods import METHODS
from funsearch.training.results import stored_policy

PAGE = 50
SORTS = ("id", "score", "measure", "length", "sample", "island", "sampler", "status")
_MAX_SEARCH = 500
_ANCESTORS, _GAINS, _EDIT_LINES = 200, 24, 30
_WHOLE = {name: f"(case when {queries.WHOLE} then {name} end)" for name in ("score", "measure")}
WHOLE_SCORES = ", ".join(f"{value} as {name}" for name, value in _WHOLE.items())
_ROW = f"""select id, run, sample, island, origin, sampler, status, {WHOLE_SCORES}, length, duplicate_of,
    substr(error, 1, 120) error from attempts where id = ?"""
# `glob` skips ahead through a text, and so is quicker than `instr`.
_CONTAINS = """(source glob :q or error glob :q or (origin = 'model' and exists (
    select 1 from replies r where r.run = a.run and r.sample = a.sample and content glob :q)))"""


@dataclass(frozen=True)
class Filter:
    """The fields of the Programs form, which are also the parameters of its address."""

    q: str = ""
    status: str = ""
    origin: str = ""
    island: str = ""
    runs: str = ""  # "all" for the whole database
    sort: str = "-score"
    page: str = "1"

    def __post_init__(self) -> None:
        if self.sort.removeprefix("-") not in SORTS:
            raise UsageError(unknown("sort order", self.sort, SORTS))
        if self.status and self.status not in list(Status):
            raise UsageError(unknown("status", self.status, Status))
        for name, text in (("page", self.page), ("island", self.island or "0")):
            if not (text.isascii() and text.isdecimal() and len(text) < 10):
                raise UsageError(f"the {name} must be a whole number, not {text!r}")
        if len(self.q) > _MAX_SEARCH or "\0" in self.q:
            raise UsageError(f"a search may have at most {_MAX_SEARCH} characters, and no NUL")

    @classmethod
    def read(cls, query: Mapping[str, str]) -> "Filter":
        return cls(
            **{each.name: query[each.name] for each in dataclasses.fields(cls) if query.get(each.name)}
        )

    def but(self, **changes: Any) -> dict[str, str]:
        """The parameters of the first page with these changes, as far as they are not the defaults."""
        values = vars(self) | {"page": "1"} | {name: str(value) for name, value in changes.items()}
        return {name: value for name, value in values.items() if value != getattr(Filter, name)}


@dataclass(frozen=True)
class Listing:
    rows: Sequence[Row]
    total: int
    page: int = 1
    pages: int = 1


def search(database: Database, run: int, wanted: Filter) -> Listing:
    """One scan gives both the count and the page. Failures sort last, whichever the direction."""
    tests = {
        "run = :run": wanted.runs != "all",
        "status = :status": wanted.status,
        "origin = :origin": wanted.origin,
        "island = :island": wanted.island,
        _CONTAINS: wanted.q,
    }
    column, direction = wanted.sort.removeprefix("-"), "desc" if wanted.sort[0] == "-" else "asc"
    column = _WHOLE.get(column, column)
    where = " and ".join(test for test, used in tests.items() if used) or "1"
    sql = f"select id from attempts a where {where} order by {column} {direction} nulls last, length, id"
    pattern = "*" + re.sub(r"[*?[]", r"[\g<0>]", wanted.q) + "*"
    ids = database.connection.execute(sql, vars(wanted) | {"run": run, "q": pattern}).fetchall()
    pages = max(1, -(-len(ids) // PAGE))
    page = min(max(int(wanted.page), 1), pages)
    return Listing(rows(database, [id for (id,) in ids[(page - 1) * PAGE :][:PAGE]]), len(ids), page, pages)


def rows(database: Database, ids: Sequence[int]) -> list[Row]:
    return [row for id in ids for row in database.rows(_ROW, [id])]


def source(database: Database, id: int) -> str:
    return database.value("select source from attempts where id = ?", [id]) or ""


@dataclass(frozen=True)
class Step:
    """A candidate of the line that beat all its forebears, or the last one."""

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
        edit = _text.diff(source(database, parent["id"]), source(database, row["id"]), _EDIT_LINES, context=1)
        steps.append(Step(row, parent, place - before - 1, edit))
    return Family(steps, len(line) - 1, len(gains.keys() - places), _tree(database, line))


def _tree(database: Database, line: Sequence[Row]) -> Chart | None:
    """The line of best parents over the nearest other ancestors, each joined to its parents."""
    if len(line) < 2:
        return None
    sql = """with recursive up(id) as (
            select ? union select parent from parents, up where child = up.id limit ?
        ) select id, sample, score from attempts where id in up and score is not null"""
    near = list(database.rows(sql, [line[-1]["id"], _ANCESTORS]))
    spots = {row["id"]: _charts.points([row["sample"]], [row["score"]])[0] for row in near}
    links = database.rows(f"select child, parent from parents where child in ({','.join(map(str, spots))})")
    edges = [(spots[link["parent"]], spots[link["child"]]) for link in links if link["parent"] in spots]
    main = _charts.points([row["sample"] for row in line], [row["score"] for row in line])
    lines = [
        Line("line of best parents", 0, main, "marked" if len(line) < 60 else "plain"),
        Line("other ancestors", 6, tuple(sorted(set(spots.values()) - set(main))), "dots", faint=True),
    ]
    note = f"Only the nearest {_ANCESTORS} ancestors are drawn." * (len(near) == _ANCESTORS)
    return _charts.plot("Fitness of its ancestors", "samples", lines, note=note, edges=edges)


def synthesized(database: Database, baseline: Baseline) -> list[tuple[str, str, str]]:
    """The id, remark and text of a training's policies, if its method writes programs."""
    method = METHODS.get(baseline.training["method"])
    names = [str(each.id) for each in baseline.policies[:PAGE]] if method and method.synthesizes else []
    policies = {name: stored_policy(database, name) for name in names}
    return [(name, each.remark, each.text[:MAX_PROGRAM_CHARS]) for name, each in policies.items()]
