"""The Pareto front view: the programs that no other beats in both score and one further quantity."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from funsearch.islands_db import Database, Row, fronts
from funsearch.report import _charts
from funsearch.report._charts import Chart, Line

_QUANTITIES = {
    "length": "length, in characters",
    "fuel": "fuel",
    "steps": "environment steps",
    "cpu_seconds": "CPU seconds",
}
_LISTED, _OFFERED = 200, 50


@dataclass(frozen=True)
class Front:
    against: str  # as `list --pareto` takes it
    choices: Sequence[tuple[str, str]]  # each possible `against`, and its words
    rows: Sequence[Row]  # the best score first
    more: int
    chart: Chart | None

    @property
    def quantity(self) -> str:
        return fronts.Axis.parse(self.against).name


def front(database: Database, best: Row, against: str = "length") -> Front:
    """That of the run whose best program this is. Raises `UsageError` if it has no such quantity."""
    axis = fronts.Axis.parse(against)
    programs = fronts.programs(database, best["run"], axis)
    kept = fronts.undominated(programs, axis)
    others = sorted({_place(row) for row in programs} - {_place(row) for row in kept})
    lines = [Line("the front", 0, _points(map(_place, kept)), "front")] if kept else []
    if others:
        lines.append(Line("other programs", 6, _points(others), "dots", faint=True))
    title = f"Score on train against {axis.name}"
    chart = _charts.plot(title, _QUANTITIES.get(axis.name, "the metric"), lines)
    return Front(against, _choices(best), kept[::-1][:_LISTED], max(0, len(kept) - _LISTED), chart)


def _points(places: Iterable[tuple[float, float]]) -> tuple[tuple[float, ...], ...]:
    return _charts.points(*zip(*places, strict=True))


def _place(row: Row) -> tuple[float, float]:
    return row["value"], row["measure"]


def _choices(best: Row) -> list[tuple[str, str]]:
    choices = list(_QUANTITIES.items())
    for name in list(best["metrics"])[:_OFFERED]:
        choices += [(name, f"{name}, less is better"), (f"max:{name}", f"{name}, more is better")]
    return choices
