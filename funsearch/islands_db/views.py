"""What the report and the viewer ask of the database, beyond `queries`."""

import json
import re
from collections.abc import Sequence
from typing import Any

from funsearch.islands_db import queries
from funsearch.islands_db.database import Database, Row, run_lock

SORTS = ("id", "score", "measure", "length", "sample", "island", "sampler", "status")
HISTORY = ("id", "samples", "island", "fitness", "score", "tokens", "steps", "elapsed", "duplicate")

# A dropped candidate's numbers cover only its first instances, so they are not shown.
_WHOLE = {name: f"(case when {queries.WHOLE} then {name} end)" for name in ("score", "measure")}
_SCORES = ", ".join(f"{value} as {name}" for name, value in _WHOLE.items())
# `glob` skips ahead through a text, and so is quicker than `instr`.
_CONTAINS = """(source glob :text or error glob :text or a.id in (
    select attempt from program_files where file in (select id from files where text glob :text)
) or (origin = 'model' and exists (
    select 1 from replies r where r.run = a.run and r.sample = a.sample and content glob :text)))"""


def latest(database: Database, table: str) -> int | None:
    """The highest id in `runs` or `trainings`."""
    id: int | None = database.value(f"select max(id) from {table}")
    return id


def with_testing(database: Database, run: Row) -> Row:
    """The run, in the state `testing` if its search has finished and its command has not."""
    is_held = run["state"] == "finished" and database.locks.is_held(run_lock(run["uid"]))
    return run | {"state": "testing"} if is_held else run


def labelled_specs(database: Database) -> list[int]:
    """The specs of runs and trainings with a label, as a study's have, in the order of their last use."""
    sql = """select spec from (select spec, started from runs where label != ''
        union all select spec, started from trainings where label != '' and method != 'added')
        group by spec order by max(started), spec"""
    return [row["spec"] for row in database.rows(sql)]


def exists(database: Database, table: str, id: int) -> bool:
    """Whether `runs`, `trainings` or `candidates` has this id."""
    return bool(database.value(f"select 1 from {table} where id = ?", [id]))


def origin(database: Database) -> str | None:
    """A value that changes when the file is replaced by another database."""
    value: str | None = database.value("select uid || started from runs order by id limit 1")
    return value


def outcomes(database: Database) -> Row | None:
    """A value that changes with anything that a comparison reads."""
    return database.row(
        """select (select group_concat(id || state || seconds) from runs where state != 'running') ended,
        (select count(*) || ' ' || max(rowid) from results) results, (select count(*) from trained) trained,
        (select group_concat(label) from runs) runs, (select group_concat(label) from trainings) trainings"""
    )


def growth(database: Database) -> tuple[Row | None, list[int]]:
    """A value that changes as searches and trainings proceed, and when their commands end."""
    counts = database.row(
        """select (select max(id) from attempts) attempts, (select max(id) from events) events,
        (select count(*) || ' ' || count(sample) from steering) steering,
        (select count(*) || ' ' || total(steps) from trainings) steps"""
    )
    said_to_run = list(database.rows("select id, uid from runs where state = 'running'"))
    ended = list(database.rows("select id, uid, state from runs where state = 'finished'"))
    testing = [run["id"] for run in ended if with_testing(database, run)["state"] == "testing"]
    return counts, [run["id"] for run in said_to_run if database.is_running(run["uid"])] + testing


def history(database: Database, run: int, after: int) -> list[Sequence[Any]]:
    """The `HISTORY` of each of a run's candidates after this id. Tuples, since there may be very many."""
    sql = f"""select id, sample > 0, island, {_SCORES}, tokens, steps, elapsed, duplicate_of is not null
        from attempts where run = ? and id > ? order by id"""
    return database.connection.execute(sql, [run, after]).fetchall()


def failures(database: Database, run: int, after: int, up_to: int) -> list[tuple[int, str, str]]:
    """The id, status and start of the error of a run's failed candidates between two ids."""
    sql = """select id, status, substr(error, 1, 200) from attempts
        where run = ? and id > ? and id <= ? and status != 'ok' order by id"""
    return database.connection.execute(sql, [run, after, up_to]).fetchall()


def events(database: Database, run: int) -> list[Row]:
    rows = database.rows("select sample, kind, message, data from events where run = ? order by id", [run])
    return [row | {"data": json.loads(row["data"])} for row in rows]


def search(
    database: Database, run: int | None, *, status: str, origin: str, island: str, text: str, sort: str
) -> list[int]:
    """The ids of the matching candidates of a run, or of all runs. An empty filter matches all.

    `sort` is one of `SORTS`, after a minus sign for descending order. Failures come last either way.
    """
    tests = {
        "run = :run": run,
        "status = :status": status,
        "origin = :origin": origin,
        "island = :island": island,
        _CONTAINS: text,
    }
    where = " and ".join(test for test, used in tests.items() if used) or "1"
    name, direction = sort.removeprefix("-"), "desc" if sort.startswith("-") else "asc"
    assert name in SORTS
    column = _WHOLE.get(name, name)
    sql = (
        f"select id from attempts a where {where} order by {column} is null, {column} {direction}, length, id"
    )
    pattern = "*" + re.sub(r"[*?[]", r"[\g<0>]", text) + "*"
    values = {"run": run, "status": status, "origin": origin, "island": island, "text": pattern}
    return [id for (id,) in database.connection.execute(sql, values)]


def summaries(database: Database, ids: Sequence[int]) -> list[Row]:
    """These candidates, in this order, without their long texts."""
    sql = f"""select id, run, sample, island, origin, sampler, status, {_SCORES}, length, duplicate_of,
        substr(error, 1, 120) error from attempts where id = ?"""
    return [row for id in ids for row in database.rows(sql, [id])]


def source(database: Database, id: int) -> str:
    return database.value("select source from candidates where id = ?", [id]) or ""


def children(database: Database, id: int) -> list[int]:
    sql = "select distinct child from parents where parent = ? order by child"
    return [row["child"] for row in database.rows(sql, [id])]


def ancestors(database: Database, id: int, most: int) -> tuple[list[Row], list[Row]]:
    """A candidate and its nearest ancestors (`id`, `sample`, `fitness`), and their links to parents."""
    nearest = """with recursive up(id) as (
        select ? union select parent from parents, up where child = up.id limit ?)"""
    rows = f"{nearest} select id, sample, score fitness from attempts where id in up and score is not null"
    links = f"{nearest} select child, parent from parents where child in up"
    return list(database.rows(rows, [id, most])), list(database.rows(links, [id, most]))


def seed_program(database: Database, run: int) -> Row:
    """A run's first candidate."""
    return queries.candidate(database, database.value("select min(id) from attempts where run = ?", [run]))


def metric_ranges(database: Database, run: int, prefix: str, most: int) -> list[Row]:
    """Each metric's `name`, `lowest`, `highest` and `count` in a run; names with this prefix come last."""
    sql = f"""select key name, min(value) lowest, max(value) highest, count(*) count
        from attempts, json_each(attempts.metrics)
        where run = ? and {queries.WHOLE} and metrics != '{{}}' and type in ('integer', 'real')
        group by key order by key like ? || '%', key limit ?"""
    return list(database.rows(sql, [run, prefix, most]))
