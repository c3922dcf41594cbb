"""The programs that the views list: a run's candidates, or a training's synthesized policies."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from funsearch.core import MAX_PROGRAM_CHARS, Status, UsageError, unknown
from funsearch.islands_db import Database, Row, views
from funsearch.learners.methods import METHODS
from funsearch.learners.stored import stored_policy
from funsearch.report._study import Baseline

PAGE = 50
_MAX_SEARCH = 500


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
        if self.sort.removeprefix("-") not in views.SORTS:
            raise UsageError(unknown("sort order", self.sort, views.SORTS))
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
    """One scan gives both the count and the page."""
    filters = {"status": wanted.status, "origin": wanted.origin, "island": wanted.island, "text": wanted.q}
    ids = views.search(database, None if wanted.runs == "all" else run, sort=wanted.sort, **filters)
    pages = max(1, -(-len(ids) // PAGE))
    page = min(max(int(wanted.page), 1), pages)
    return Listing(views.summaries(database, ids[(page - 1) * PAGE :][:PAGE]), len(ids), page, pages)


def synthesized(database: Database, baseline: Baseline) -> list[tuple[str, str, str]]:
    """The id, remark and text of a training's policies, if its method writes programs."""
    method = METHODS.get(baseline.training["method"])
    names = [str(each.id) for each in baseline.policies[:PAGE]] if method and method.synthesizes else []
    policies = {name: stored_policy(database, name) for name in names}
    return [(name, each.remark, each.text[:MAX_PROGRAM_CHARS]) for name, each in policies.items()]
