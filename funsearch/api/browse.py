"""The functions behind `runs`, `list`, `show`, `lineage`, `diff` and `sql`. They only read.

Each takes the database's path as `db`, and raises `FunsearchError` if that, or what it names, is missing.
"""

import difflib
from pathlib import Path
from typing import Any

from funsearch.core import UsageError
from funsearch.islands_db import DEFAULT_PATH, Database, Row, fronts, queries, steering, trainings

_RUN_COLUMNS = (
    *("id", "spec", "sampler", "used_mutator", "strategy", "state", "message", "samples", "best_score"),
    *("started", "seconds", "isolation", "settings", "seed", "label", "uid"),
)


def runs(*, db: str | Path = DEFAULT_PATH) -> list[Row]:
    """Every search in the database, oldest first, each with its rows of `steering`."""
    with Database(db) as database:
        return [
            {name: run[name] for name in _RUN_COLUMNS} | {"steering": steering.events(database, run["id"])}
            for run in queries.runs(database)
        ]


def list_candidates(
    run: int | None = None, *, db: str | Path = DEFAULT_PATH, pareto: str | None = None, **filters: Any
) -> list[Row]:
    """A run's candidates, by default the latest's, without their long texts.

    Args:
        pareto: List only the Pareto front of the score on `train` against `length`, `fuel`, `steps`,
            `cpu_seconds` or a metric, each row with its `value`. Less is better, or more after `max:`.
        filters: `status`, `origin`, `island`, `min_score`, `contains`, `sort`, `limit` and `offset`.
            A front takes only `limit`.
    """
    with Database(db) as database:
        run = queries.run(database, run)["id"]
        if pareto is None:
            return queries.candidates(database, run, **filters)
        limit = filters.pop("limit", None)
        if given := [name for name, value in filters.items() if value is not None]:
            raise UsageError(f"a Pareto front is of the whole run, so it takes no {' or '.join(given)}")
        return fronts.front(database, run, pareto)[:limit]


def pick(run: int | None, pareto: str | None, within: float | None, db: str | Path) -> int:
    """The id of a run's best program, or of the best on a Pareto front that is no worse than `within`."""
    if within is not None and pareto is None:
        raise UsageError(
            "--within bounds the quantity that --pareto names, as in --pareto length --within 500"
        )
    with Database(db) as database:
        run = queries.run(database, run)["id"]
        row = fronts.pick(database, run, pareto, within) if pareto else queries.best(database, run)[0]
    return int(row["id"])


def show(id: int | str | None = None, *, db: str | Path = DEFAULT_PATH) -> Row:
    """A row of the `candidates` view, with its stored test results under `splits`.

    `steering` lists what the user had added to its run before it, or with it.
    For a trained policy (`t12`) the row has its `seed` and its `training` instead. If it was synthesized,
    `text` holds it in its own language and `source` in Python.
    """
    from funsearch.evaluation.measure import named_splits, summary
    from funsearch.evaluation.results import results_as_run

    with Database(db) as database:
        if trainings.is_trained(id):
            from funsearch.learners.methods import load, spent, unit_of

            row = trainings.policy(database, str(id))
            method = row["training"]["method"]
            trained = load(method, row.pop("data"))
            row |= {"text": trained.text, "source": trained.program, "remark": trained.remark}
            row["training"] |= {"unit": unit_of(method), "spent": spent(method, row["training"]["steps"])}
            spec = queries.spec(database, row["training"]["spec"])
        else:
            row = queries.candidate_or_best(database, id)
            row["steering"] = [
                event for event in steering.events(database, row["run"]) if steering.precedes(event, row)
            ]
            spec = queries.spec(database, queries.run(database, row["run"])["spec_id"])
        results = results_as_run(database, row["id"], spec["id"])
    splits = {name: summary(each, spec["solved"]) for name, each in named_splits(results).items()}
    return row | {"splits": splits}


def lineage(id: int | str | None = None, *, db: str | Path = DEFAULT_PATH) -> list[Row]:
    """From the seed to this candidate, through the best parent of each step.

    A step's `steering` lists what the user added to the run since the step before.
    """
    with Database(db) as database:
        steps = queries.lineage(database, queries.candidate_or_best(database, id)["id"])
        events = steering.events(database, steps[0]["run"])
    for step in steps:
        step["steering"] = [event for event in events if steering.precedes(event, step)]
        events = [event for event in events if event not in step["steering"]]
    return steps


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
    unique = []
    for place, name in enumerate(names):
        earlier = names[:place].count(name)
        unique.append(f"{name}:{earlier + 1}" if earlier else name)
    return [dict(zip(unique, values, strict=True)) for values in rows]
