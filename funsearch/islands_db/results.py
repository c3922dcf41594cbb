"""The `results` table, and what else tells whether stored results are comparable."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from funsearch.islands_db.database import Database, Row
from funsearch.islands_db.queries import HARDEN, PROBE, decoded


def of_policy(database: Database, policy: int | str) -> list[Row]:
    """Every result of a candidate or trained policy, on any version of any spec, oldest first."""
    rows = database.rows("select * from results where policy = ? order by rowid", [str(policy)])
    return [decoded(row) | {"data": json.loads(row["data"])} for row in rows]


def add(database: Database, row: Mapping[str, Any]) -> None:
    """Store a result, in place of one that was measured in the same way."""
    database.insert("results", row, replace=True)


def specs_with_digest(database: Database, digest: str) -> list[Row]:
    return [
        decoded(row) for row in database.rows("select * from specs where digest = ? order by id", [digest])
    ]


def costs(database: Database, run: int) -> Row:
    """The `steps`, `tokens` and `cpu_seconds` of all of a run's attempts, and of its probes."""
    sql = """select total(steps) steps, total(tokens) tokens, total(cpu_seconds) cpu_seconds from (
        select steps, tokens, cpu_seconds from attempts where run = ? union all
        select json_extract(data, '$.steps'), 0, json_extract(data, '$.cpu_seconds') from events
        where run = ? and kind in (?, ?))"""
    return database.row(sql, [run, run, HARDEN, PROBE]) or {}


def label_training(database: Database, training: int, label: str) -> None:
    """Give a training the name under which comparisons show it."""
    database.update("trainings", training, {"label": label})


def set_label(database: Database, label: str, *, runs: Iterable[int], trainings: Iterable[int]) -> None:
    """As `label_training`, for any number of runs and trainings."""
    for table, ids in (("runs", runs), ("trainings", trainings)):
        for id in ids:
            database.update(table, id, {"label": label})
