"""Questions that commands and reports ask of the database. Answers are plain rows."""

import itertools
import json
import sqlite3
from collections.abc import Iterator, Sequence
from typing import Any

from funsearch.core import FunsearchError, Status, UsageError, unknown
from funsearch.islands_db.database import Database, Row

WHOLE = "(score is not null and not dropped)"  # a dropped candidate's score covers only its first instances
# Kinds of event: a hardened run's probe that began a round, one that did not, and a choice among leaders.
HARDEN, PROBE, SELECT = "harden", "probe", "select"
_ROUND = "(select round from attempts where run = {} order by id desc limit 1)"
_BEST_FIRST = "score desc, length, id"  # ties go to the shorter program, then the earlier: never to a test
_ORIGINS = ("seed", "model", "mutator", "tune", "simplify", "rescore")
_SORTS = {
    "score": _BEST_FIRST,
    "id": "id",
    "newest": "id desc",
    "length": "length, id",
    "fuel": "fuel, id",
    "island": f"island, not {WHOLE}, {_BEST_FIRST}",
}
_SUMMARY = (
    "id, run, sample, island, origin, sampler, kind, status, score, measure, length, duplicate_of, error"
)
_JSON_COLUMNS = (
    "settings",
    "options",
    "observation_names",
    "parents",
    "metrics",
    "scores",
    "fitnesses",
    "details",
)
_RUNS = f"""select r.id, s.name spec, r.sampler, r.strategy, r.state, r.message, r.started,
    max(r.seconds, coalesce((select elapsed from attempts where run = r.id order by id desc limit 1), 0))
        as seconds,
    (select count(*) from attempts where run = r.id and sample > 0) samples,
    (select score from attempts where run = r.id and {WHOLE} and round = {_ROUND.format("r.id")}
        order by score desc limit 1) best_score,
    case when r.strategy = 'adaptive' and json_extract(r.settings, '$.search.models_only') is not 1
        then exists(select 1 from attempts where run = r.id and origin = 'mutator')
        else r.sampler = 'mutator' end used_mutator,
    json_extract(r.settings, '$.search.seed') seed, r.label, r.uid, r.data, s.solved,
    (select count(*) from steering where run = r.id) steered,
    r.settings, r.identity, r.inputs, r.isolation, r.version, r.spec spec_id, s.path, s.digest, s.options
from runs r join specs s on s.id = r.spec"""
_READING = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE}
_DESCRIBING = {"table_info", "table_xinfo", "table_list", "index_list", "index_info", "foreign_key_list"}
_CHECKING = {"integrity_check", "quick_check", "foreign_key_check"}


def decoded(row: Row) -> Row:
    """The row with its JSON columns as values."""
    return row | {name: json.loads(row[name]) for name in _JSON_COLUMNS if isinstance(row.get(name), str)}


def runs(database: Database, spec: str | None = None) -> list[Row]:
    """Every run, oldest first, or those of the spec with this name."""
    found = [
        decoded(row) for row in database.rows(f"{_RUNS} where ? in (s.name, '') order by r.id", [spec or ""])
    ]
    return [_as_run(database, row) for row in found]


def was_hardened(database: Database, run: int) -> bool:
    """Whether a probe has added training instances to it."""
    return database.row("select 1 from events where run = ? and kind = ?", [run, HARDEN]) is not None


def run(database: Database, id: int | None = None) -> Row:
    """One run; by default the latest."""
    row = database.row(f"{_RUNS} where r.id = coalesce(?, (select max(id) from runs))", [_id(id)])
    if row is None:
        raise FunsearchError(
            f"{database.path} has no runs yet" if id is None else f"{database.path} has no run {id}"
        )
    return _as_run(database, decoded(row))


def spec(database: Database, id: int) -> Row:
    row = database.row("select * from specs where id = ?", [id])
    assert row is not None
    return decoded(row)


def candidate(database: Database, id: int) -> Row:
    """A row of the `candidates` view."""
    row = database.row("select * from candidates where id = ?", [_id(id)])
    if row is None:
        raise FunsearchError(f"{database.path} has no candidate {id}")
    return decoded(row) | {"dropped": bool(row["dropped"]), "reads_clock": bool(row["reads_clock"])}


def candidate_or_best(database: Database, id: int | str | None) -> Row:
    """The candidate that an ID argument names; by default the latest run's best."""
    if id is None:
        return best(database, run(database)["id"])[0]
    if not str(id).isdecimal() or len(str(id)) > 18:
        raise UsageError(f"{id!r} is not a candidate's id; `funsearch list` shows them")
    return candidate(database, int(id))


def latest_round(database: Database, run: int) -> int:
    """How often a run has added training instances. Only scores of one round can be compared."""
    return int(database.value(f"select {_ROUND.format('?')}", [_id(run)]) or 0)


def best(database: Database, run: int, count: int = 1) -> list[Row]:
    """A run's best distinct programs, by training fitness; before them, any that it ended by selecting."""
    sql = f"""select id from attempts where run = ? and round = ? and {WHOLE} and duplicate_of is null
        order by {_BEST_FIRST} limit ?"""
    ids = [row["id"] for row in database.rows(sql, [run, latest_round(database, run), _id(count)])]
    sql = """select json_extract(data, '$.candidate') from events e where run = ? and kind = ?
        and sample = (select count(*) from attempts where run = e.run and sample > 0) order by id desc"""
    if selected := database.value(sql, [run, SELECT]):
        ids = list(dict.fromkeys([selected, *ids]))[:count]
    return [candidate(database, id) for id in ids]


def first_to_reach(database: Database, run: int, score: float) -> Row | None:
    """The `id` and `sample` of a run's first sample with at least this reported score on `train`."""
    sql = f"""select id, sample from attempts
        where run = ? and sample > 0 and {WHOLE} and measure >= ? order by sample limit 1"""
    return database.row(sql, [run, score])


def candidates(
    database: Database,
    run: int,
    *,
    status: str | None = None,
    origin: str | None = None,
    island: int | None = None,
    min_score: float | None = None,
    contains: str | None = None,
    sort: str = "score",
    limit: int | None = None,
    offset: int = 0,
) -> list[Row]:
    """A page of a run's candidates, without their long texts. By score, partial scores come last."""
    choices = ("sort order", sort, _SORTS), ("status", status, Status), ("origin", origin, _ORIGINS)
    for what, given, known in choices:
        if given is not None and given not in list(known):
            raise UsageError(unknown(what, given, known))
    if min(limit or 0, offset) < 0:
        raise UsageError("limit and offset cannot be negative")
    filters = {
        "run = ?": run,
        "status = ?": status,
        "origin = ?": origin,
        "island = ?": _id(island),
        f"score >= ? and {WHOLE}": min_score,
        "instr(coalesce(source, (select source from candidates c where c.id = attempts.id)), ?)": contains,
    }
    used = {test: value for test, value in filters.items() if value is not None}
    start, end = _id(offset), None if limit is None else _id(offset + limit)

    def first(test: str) -> Iterator[Row]:
        # Sorting ids alone can often be done within an index, without reading the long rows.
        ids = f"select id from attempts where {' and '.join([*used, test])} order by {_SORTS[sort]} limit ?"
        sql = f"select {_SUMMARY} from attempts where id in ({ids}) order by {_SORTS[sort]}"
        yield from list(database.rows(sql, [*used.values(), -1 if end is None else end]))

    # One ordering of both kinds could use no index, and a page seldom reaches the second.
    ranked = f"({WHOLE} and round = {latest_round(database, run)})"
    kinds = [ranked, f"not {ranked}"] if sort == "score" else ["1"]
    return list(itertools.islice(itertools.chain.from_iterable(map(first, kinds)), start, end))


def lineage(database: Database, id: int) -> list[Row]:
    """From a seed to this candidate, through the best parent of each step."""
    candidate(database, id)
    sql = f"""with recursive line(id) as (
            select ? union all
            select (select parent from parents where child = line.id order by position desc limit 1)
            from line where id is not null
        ) select {_SUMMARY}, parents from candidates where id in line order by id"""
    return [decoded(row) for row in database.rows(sql, [id])]


def results(database: Database, policy: int | str, digest: str) -> dict[str, Row]:
    """A policy's stored test results on one version of a spec, by split."""
    sql = "select * from results where policy = ? and digest = ? order by rowid"
    return {row["split"]: decoded(row) for row in database.rows(sql, [str(policy), digest])}


def select(database: Database, query: str) -> tuple[list[str], list[Sequence[Any]]]:
    """The column names and rows of a user's query, which may only read."""

    def authorize(action: int, name: str | None, argument: str | None, *_: str | None) -> int:
        harmless = name in _DESCRIBING | _CHECKING or (
            name in ("user_version", "journal_mode") and not argument
        )
        # SQLite reports the first use of a table-valued function as an update of its schema table.
        declaring = action == sqlite3.SQLITE_UPDATE and name == "sqlite_master"
        allowed = action in _READING or declaring or (action == sqlite3.SQLITE_PRAGMA and harmless)
        return sqlite3.SQLITE_OK if allowed else sqlite3.SQLITE_DENY

    database.connection.set_authorizer(authorize)
    try:
        cursor = database.connection.execute(query)
        return [column[0] for column in cursor.description or ()], cursor.fetchall()
    except (sqlite3.Error, ValueError) as error:
        code = getattr(error, "sqlite_errorcode", None)
        if code == sqlite3.SQLITE_INTERRUPT:
            raise KeyboardInterrupt from None
        refused = code == sqlite3.SQLITE_AUTH
        raise FunsearchError(
            "sql is read-only: it runs only queries" if refused else f"SQL: {error}"
        ) from None
    finally:
        database.connection.set_authorizer(None)


def _id(number: int | None) -> int | None:
    return number if number is None else max(-1, min(number, 2**62))  # SQLite's integers have 64 bits


def _as_run(database: Database, row: Row) -> Row:
    state = row["state"]
    if state == "running" and not database.is_running(row["uid"]):  # it was killed, or has just ended
        state = database.value("select nullif(state, 'running') from runs where id = ?", [row["id"]])
        state = state or "interrupted"
    return row | {"state": state, "used_mutator": bool(row["used_mutator"])}


def sqlite_version(database: Database) -> str:
    return str(database.value("select sqlite_version()"))
