"""The programs that the views list: a run's candidates, or a training's synthesized policies."""

import dataclasses
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from funsearch.core import MAX_PROGRAM_CHARS, Status, UsageError, unknown
from funsearch.islands_db import Database, Row, queries
from funsearch.learners.methods import METHODS
from funsearch.report._study import Baseline
from funsearch.training.results import stored_policy

PAGE = 50
SORTS = ("id", "score", "measure", "length", "sample", "island", "sampler", "status")
_MAX_SEARCH = 500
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


def synthesized(database: Database, baseline: Baseline) -> list[tuple[str, str, str]]:
    """The id, remark and text of a training's policies, if its method writes programs."""
    method = METHODS.get(baseline.training["method"])
    names = [str(each.id) for each in baseline.policies[:PAGE]] if method and method.synthesizes else []
    policies = {name: stored_policy(database, name) for name in names}
    return [(name, each.remark, each.text[:MAX_PROGRAM_CHARS]) for name, each in policies.items()]
