"""The functions behind `runs`, `list`, `show`, `lineage`, `diff` and `sql`. They only read.

Each takes the database's path as `db`, and raises `FunsearchError` if that, or what it names, is missing.
"""

import difflib
from pathlib import Path
from typing import Any

from funsearch.code.files import changes, split_files
from funsearch.core import UsageError, unknown
from funsearch.islands_db import DEFAULT_PATH, Database, Row, fronts, queries, steering, trainings, views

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
    A program of several files also has `files`, each text by its path, and `changed`, the paths of those that
    differ from the seed's.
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
            if files := split_files(row["source"]):
                row |= {
                    "files": files,
                    "changed": [each.path for each in changes(spec["text"], row["source"])],
                }
        results = results_as_run(database, row["id"], spec["id"])
    splits = {name: summary(each, spec["solved"]) for name, each in named_splits(results).items()}
    return row | {"splits": splits}


def lineage(
    id: int | str | None = None, *, db: str | Path = DEFAULT_PATH, file: str | None = None
) -> list[Row]:
    """From the seed to this candidate, through the best parent of each step.

    A step's `steering` lists what the user added to the run since the step before. In a program of several
    files, its `changed` lists those that it changed, and with `file` only the seed and such steps are given.
    """
    with Database(db) as database:
        candidate = queries.candidate_or_best(database, id)
        steps = queries.lineage(database, candidate["id"])
        events = steering.events(database, steps[0]["run"])
        before = views.source(database, steps[0]["id"])
        check_file(file, before)
        for step in steps if split_files(before) else ():
            source = views.source(database, step["id"]) or before
            step["changed"], before = [each.path for each in changes(before, source)], source
    steps = [step for step in steps if file is None or step is steps[0] or file in step["changed"]]
    for step in steps:
        step["steering"] = [event for event in events if steering.precedes(event, step)]
        events = [event for event in events if event not in step["steering"]]
    return steps


def diff(a: int | str, b: int | str, *, db: str | Path = DEFAULT_PATH, file: str | None = None) -> str:
    """A unified diff from one candidate's program to another's: file by file, or of one `file`."""
    with Database(db) as database:
        old, new = (queries.candidate_or_best(database, id)["source"] or "" for id in (a, b))
    check_file(file, old or new)
    if (old or new) and all(split_files(each) or not each for each in (old, new)):
        return "".join(each.diff() for each in changes(old, new) if file in (None, each.path))
    lines = difflib.unified_diff(
        old.split("\n"), new.split("\n"), f"candidate {a}", f"candidate {b}", lineterm=""
    )
    return "".join(line + "\n" for line in lines)


def check_file(file: str | None, source: str | None) -> None:
    """Raise `UsageError` if `file` is given, and is not the path of one of this program's files."""
    if file is not None and file not in (files := split_files(source)):
        raise UsageError(
            unknown("file", file, files) if files else "--file is for a program of several files"
        )


def sql(query: str, *, db: str | Path = DEFAULT_PATH) -> list[Row]:
    """The rows of a read-only query. A repeated column name gets a number, as in `id:2`."""
    with Database(db) as database:
        names, rows = queries.select(database, query)
    unique = []
    for place, name in enumerate(names):
        earlier = names[:place].count(name)
        unique.append(f"{name}:{earlier + 1}" if earlier else name)
    return [dict(zip(unique, values, strict=True)) for values in rows]
