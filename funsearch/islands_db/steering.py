"""Hints and programs that the user adds to a run. Any process may add one; the run's writer applies it."""

from datetime import UTC, datetime

from funsearch.islands_db.database import Database, Row

HINT, PROGRAM = "hint", "program"


def add(database: Database, run: int, kind: str, text: str, label: str = "") -> int:
    """Store an event that has yet to take effect. `label` is what the user called a program."""
    added = datetime.now(UTC).isoformat(timespec="microseconds")
    row = {"run": run, "kind": kind, "text": text, "label": label, "added": added}
    return database.insert("steering", row)


def events(database: Database, run: int) -> list[Row]:
    """A run's rows of `steering`, in the order of taking effect. `sample` is None for one that waits."""
    sql = "select * from steering where run = ? order by sample is null, sample, id"
    return list(database.rows(sql, [run]))


def pending(database: Database, run: int) -> list[Row]:
    """Those that have yet to take effect."""
    return list(database.rows("select * from steering where run = ? and sample is null order by id", [run]))


def applied(database: Database, id: int, sample: int, candidate: int | None = None) -> None:
    """Record how many samples were stored when an event took effect, and which candidate it became."""
    database.update("steering", id, {"sample": sample, "candidate": candidate})


def precedes(event: Row, candidate: Row) -> bool:
    """Whether an event had taken effect by the time of a candidate of its run, or is that candidate."""
    if event["candidate"] is not None:
        return bool(event["candidate"] <= candidate["id"])
    return event["sample"] is not None and candidate["sample"] > event["sample"]
