"""The Pareto front of a run: its programs that no other beats in both score and one further quantity."""

import json
import math
from collections.abc import Iterable
from dataclasses import dataclass

from funsearch.core import FunsearchError, UsageError, unknown
from funsearch.islands_db import queries
from funsearch.islands_db.database import Database, Row

_COLUMNS = ("length", "fuel", "steps", "cpu_seconds")
_MAXIMISE = "max:"
_PROGRAMS = f"""select id, run, sample, island, origin, sampler, kind, status, score, measure,
    duplicate_of, error, metrics, {", ".join(_COLUMNS)}
from attempts where run = ? and round = ? and {queries.WHOLE} and duplicate_of is null order by id"""


@dataclass(frozen=True)
class Axis:
    """What the score is traded against: `length`, `fuel`, `steps`, `cpu_seconds` or an evaluator's metric."""

    name: str
    sign: int  # 1 if less is better, else -1

    @classmethod
    def parse(cls, text: str) -> "Axis":
        """Less is better, unless the name follows `max:`."""
        return cls(text.removeprefix(_MAXIMISE), -1 if text.startswith(_MAXIMISE) else 1)


def programs(database: Database, run: int, axis: Axis) -> list[Row]:
    """A run's distinct, fully scored programs that have a number on this axis, which is their `value`.

    Raises `UsageError` if none has.
    """
    found, known = [], dict.fromkeys(_COLUMNS)
    for row in database.rows(_PROGRAMS, [run, queries.latest_round(database, run)]):
        values = json.loads(row.pop("metrics")) | {name: row[name] for name in _COLUMNS}
        known |= dict.fromkeys(values)
        value = values.get(axis.name)
        if isinstance(value, int | float) and math.isfinite(value):
            found.append(row | {"value": value})
    if axis.name not in known:
        raise UsageError(f"run {run}: {unknown('metric', axis.name, known)}")
    return found


def undominated(rows: Iterable[Row], axis: Axis) -> list[Row]:
    """The front of `programs`, from the best value to the best score on `train`. The fitter wins a tie."""
    kept: list[Row] = []
    for row in sorted(rows, key=lambda row: (axis.sign * row["value"], -row["measure"], -row["score"])):
        if not kept or row["measure"] > kept[-1]["measure"]:
            kept.append(row)
    return kept


def front(database: Database, run: int, against: str) -> list[Row]:
    """A run's front of score on `train` against a quantity, as `Axis.parse` reads it."""
    axis = Axis.parse(against)
    return undominated(programs(database, run, axis), axis)


def pick(database: Database, run: int, against: str, within: float | None = None) -> Row:
    """The front's best-scoring candidate whose value is no worse than `within`.

    Raises `FunsearchError` if there is none.
    """
    axis, rows = Axis.parse(against), front(database, run, against)
    allowed = [row for row in rows if within is None or axis.sign * row["value"] <= axis.sign * within]
    if not allowed:
        nearest = f" within {within:g}: the nearest has {rows[0]['value']:g}" if rows else ""
        raise FunsearchError(f"run {run} has no program with {axis.name}{nearest}")
    return queries.candidate(database, allowed[-1]["id"])
