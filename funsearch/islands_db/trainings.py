"""Trainings, their learning curves and checkpoints, and the policies that they produced (`t12`)."""

import hashlib
import json
import re
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

from funsearch.core import FunsearchError
from funsearch.islands_db.database import Database, Row
from funsearch.islands_db.locks import InUse
from funsearch.islands_db.queries import decoded

_NAME = re.compile(r"t([0-9]{1,18})")
_PLAN = ("task", "method", "settings", "first_seed", "seeds", "budget")
_TRAININGS = """select t.*, s.name spec_name, s.digest,
    exists(select 1 from trained where training = t.id) finished
from trainings t join specs s on s.id = t.spec"""


def is_trained(name: object) -> bool:
    """Whether `name` has the form of a trained policy's id, such as `t12`."""
    return isinstance(name, str) and _NAME.fullmatch(name) is not None


def trainings(database: Database, spec: str | None = None) -> list[Row]:
    """Every training, oldest first, or those of the spec with this name."""
    sql = f"{_TRAININGS} where ? in (s.name, '') order by t.id"
    return [decoded(row) for row in database.rows(sql, [spec or ""])]


def training(database: Database, id: int) -> Row:
    row = database.row(f"{_TRAININGS} where t.id = ?", [id])
    if row is None:
        raise FunsearchError(f"{database.path} has no training {id}")
    return decoded(row)


def policy(database: Database, name: str) -> Row:
    """A trained policy: its `seed`, its stored `data`, and its `training` as a row."""
    match = _NAME.fullmatch(name)
    row = database.row("select * from trained where id = ?", [int(match[1])]) if match else None
    if row is None:
        raise FunsearchError(f"{database.path} has no trained policy {name}")
    return row | {"id": f"t{row['id']}", "training": training(database, row["training"])}


def policies(database: Database, training: int) -> dict[int, str]:
    """The name of each seed's policy; none until the training has finished."""
    rows = database.rows("select id, seed from trained where training = ? order by seed", [training])
    return {row["seed"]: f"t{row['id']}" for row in rows}


def curves(database: Database, training: int) -> list[Row]:
    """`seed`, `steps`, and the `mean_return` of the training episodes that ended since the last point."""
    sql = "select seed, steps, mean_return from curves where training = ? order by seed, steps"
    return list(database.rows(sql, [training]))


def checkpoint(database: Database, training: int | None) -> bytes | None:
    data: bytes | None = database.value("select data from checkpoints where training = ?", [training])
    return data


@contextmanager
def claimed(database: Database, plan: Mapping[str, Any]) -> Iterator[None]:
    """Be the one writer of the trainings with this plan, whether or not one is stored yet.

    `plan` has the columns `task`, `method`, `settings`, `first_seed`, `seeds` and `budget`.
    Raises `InUse` if another process is that writer.
    """
    text = json.dumps([plan[name] for name in _PLAN], sort_keys=True)
    lock = f"training-{hashlib.sha256(text.encode()).hexdigest()[:32]}"
    if not database.locks.take(lock):
        raise InUse(
            f"another funsearch process is writing this training of {plan['method']} to {database.path}, and"
            " a training has one writer. Wait for it, or train other seeds with --seed"
        )
    try:
        yield
    finally:
        database.locks.release(lock)


def add(database: Database, columns: Mapping[str, Any]) -> int:
    started = datetime.now(UTC).isoformat(timespec="seconds")
    return database.insert("trainings", {"uid": uuid.uuid4().hex, "started": started, **columns})


def advance(
    database: Database,
    training: int,
    *,
    steps: int,
    cpu_seconds: float,
    points: Iterable[Sequence[Any]],
    checkpoint: bytes | None,
    policies: Iterable[tuple[int, bytes]],
    data: Mapping[str, str] | None = None,
) -> None:
    """Store a stretch of training, all or nothing. Its checkpoint, or else its policies, replace the last.

    `data` gives a hash of each file that the environment has read.
    """
    with database.transaction():
        if data is not None:
            database.update("trainings", training, {"data": data})
        sql = "update trainings set steps = ?, cpu_seconds = cpu_seconds + ? where id = ?"
        database.execute(sql, [steps, cpu_seconds, training])
        for point in points:
            database.execute("insert into curves values (?, ?, ?, ?)", [training, *point])
        database.execute("delete from checkpoints where training = ?", [training])
        if checkpoint is not None:
            database.insert("checkpoints", {"training": training, "data": checkpoint})
        for seed, policy in policies:
            database.insert("trained", {"training": training, "seed": seed, "data": policy})
