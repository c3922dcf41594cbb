"""Who made a run's programs, where its `sampler` column does not tell all."""

from collections.abc import Mapping
from typing import Any

from funsearch.islands_db import queries
from funsearch.islands_db.database import Database, Row

_ADJUSTMENTS = {
    "tune": "constants tuned by CMA-ES",
    "simplify": "simplified",
    "rescore": "scored again on added instances",
}


def credited(sampler: str, used_mutator: bool) -> str:
    """A run's sampler in words. One that the mutator had a share of is not the model's work alone."""
    return f"{sampler} + mutator" if used_mutator and sampler != "mutator" else sampler


def samplers(run: Row) -> str:
    """The same for a row of `queries.runs`."""
    return credited(run["sampler"], run["used_mutator"])


def regimen(settings: Mapping[str, Any]) -> str:
    """What follows a method's name if these settings of a search or a training went beyond `train`."""
    selected = settings.get("select", "train") != "train"
    return (", hardened" if settings.get("harden") else "") + (", selected" if selected else "")


def unadjusted(database: Database, program: Row) -> tuple[Row, list[str]]:
    """The candidate that the tuner or the simplifier only adjusted into this one, and in words how."""
    steps: list[str] = []
    while program["origin"] in _ADJUSTMENTS:
        steps.insert(0, _ADJUSTMENTS[program["origin"]])
        program = queries.candidate(database, program["parents"][-1])
    return program, list(dict.fromkeys(steps))
