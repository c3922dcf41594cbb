"""The functions behind `runs`, `list`, `show`, `lineage`, `diff` and `sql`. They only read."""

import difflib
from pathlib import Path
from typing import Any

from funsearch.islands_db import DEFAULT_PATH, Database, Row, queries, trainings

_RUN_COLUMNS = (
    *("id", "spec", "sampler", "used_mutator", "strategy", "state", "message", "samples", "best_score"),
    *("started", "seconds", "isolation", "settings"),
)


def runs(*, db: str | Path = DEFAULT_PATH) -> list[Row]:
    """Every search in the database, oldest first."""
    with Database(db) as database:
        return [{name: run[name] for name in _RUN_COLUMNS} for run in queries.runs(database)]


def list_candidates(run: int | None = None, *, db: str | Path = DEFAULT_PATH, **filters: Any) -> list[Row]:
    """A run's candidates, by default the latest's. `filters` are the keywords of `queries.candidates`."""
    with Database(db) as database:
        return queries.candidates(database, queries.run(database, run)["id"], **filters)


def show(id: int | str | None = None, *, db: str | Path = DEFAULT_PATH) -> Row:
    """A row of the `candidates` view, with its stored test results under `splits`.

    For a trained policy (`t12`) the row has its `seed` and its `training` instead. If it was synthesized,
    `text` holds it in its own language and `source` in Python.
    """
    from funsearch.evaluation.measure import named_splits, summary

    with Database(db) as database:
        if trainings.is_trained(id):
            from funsearch.learners.methods import load, spent, unit_of

            row = trainings.policy(database, str(id))
            method = row["training"]["method"]
            trained = load(method, row.pop("data"))
            row |= {"text": trained.text, "source": trained.program, "remark": trained.remark}
            row["training"] |= {"unit": unit_of(method), "spent": spent(method, row["training"]["steps"])}
            digest = row["training"]["digest"]
        else:
            row = queries.candidate_or_best(database, id)
            digest = queries.run(database, row["run"])["digest"]
        results = queries.results(database, row["id"], digest)
    return row | {"splits": {name: summary(each) for name, each in named_splits(results).items()}}


def lineage(id: int | str | None = None, *, db: str | Path = DEFAULT_PATH) -> list[Row]:
    """From the seed to this candidate, through the best parent of each step."""
    with Database(db) as database:
        return queries.lineage(database, queries.candidate_or_best(database, id)["id"])


def diff(a: int | str, b: int | str, *, db: str | Path = DEFAULT_PATH) -> str:
    """A unified diff from one candidate's program to another's."""
    with Database(db) as database:
        old, new = (queries.candidate_or_best(database, id)["source"] or "" for id in (a, b))
    lines = difflib.unified_diff(
        old.split("\n"), new.split("\n"), f"candidate {a}", f"candidate {b}", lineterm=""
    )
    return "".join(line + "\n" for line in lines)


def sql(query: str, *, db: str | Path = DEFAULT_PATH) -> list[Row]:
    """The rows of a read-only query. A repeated column name gets a number, as in `id:2`."""
    with Database(db) as database:
        names, rows = queries.select(database, query)
    unique = [name + f":{names[:i].count(name) + 1}" * (name in names[:i]) for i, name in enumerate(names)]
    return [dict(zip(unique, values, strict=True)) for values in rows]
