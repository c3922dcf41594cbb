"""A stored policy's latest probe, kept as a row of `results`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from funsearch.core import Notify, Status
from funsearch.evaluation import results
from funsearch.evaluation.measure import PROBE, Result
from funsearch.islands_db import Database
from funsearch.islands_db.results import of_policy
from funsearch.spec.model import Spec


def store_probe(db: str | Path, spec: Spec, document: Mapping[str, Any], notify: Notify) -> None:
    row = Result(
        status=Status.OK,
        score=None,
        ci_low=None,
        ci_high=None,
        episodes=document["tried"],
        scores=[],
        metrics={},
        details=[document],
        error="",
        reads_clock=False,
        data={},
    )
    results.store_all(db, document["id"], spec, {PROBE: row}, notify)


def stored_probe(database: Database, policy: int | str) -> dict[str, Any] | None:
    """What `probe` last returned for a candidate or a trained policy; its `spec` says on which task."""
    rows = [row for row in of_policy(database, policy) if row["split"] == PROBE]
    return rows[-1]["details"][0] if rows else None
