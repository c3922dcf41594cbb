"""The Study view: every task and method of a database in one table, and each task's curves."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from funsearch.compare import Grid, compare
from funsearch.compare.documents import Cell
from funsearch.compare.figures import staircases
from funsearch.compare.tables import methods
from funsearch.core import FunsearchError
from funsearch.evaluation.trusted import trusted_spec
from funsearch.islands_db import Database, Row, queries, views
from funsearch.report import _charts
from funsearch.report._charts import Chart, Line
from funsearch.report._history import History
from funsearch.report._study import same_task
from funsearch.spec.model import Spec

MAX_TASKS = 24


def table(database: Database, named: Path | None) -> tuple[Grid | None, list[str]]:
    """What `compare` says of the tasks that have labelled runs or trainings, and notes on the others."""
    specs: list[Spec] = []
    notes = []
    stored = _tasks(database)
    if len(stored) > MAX_TASKS:
        notes.append(f"Only the latest {MAX_TASKS} of {len(stored)} tasks are shown")
    for row in stored[-MAX_TASKS:]:
        try:
            specs.append(trusted_spec(row, named if named and named.stem == row["name"] else None))
        except FunsearchError as error:
            notes.append(f"{row['name']} is left out: {error}")
    try:
        grid = compare(specs, db=database.path, read_only=True) if specs else None
    except FunsearchError as error:
        cause = str(error).partition("\n")[0].replace(str(database.path), database.path.name)
        return None, [*notes, cause]
    return grid, [*notes, *(grid["notes"] if grid else ())]


def _tasks(database: Database) -> list[Row]:
    """The latest stored spec of each. One that was edited counts once, as it last stood."""
    kept: list[Row] = []
    for id in reversed(views.labelled_specs(database)):
        row = queries.spec(database, id)
        namesakes = [each for each in kept if each["name"] == row["name"]]
        is_variant = all(
            each["path"] == row["path"] and each["options"] != row["options"] for each in namesakes
        )
        if is_variant and not any(same_task(row, each) for each in namesakes):
            kept.append(row)
    return kept[::-1]


def curves(grid: Grid, history: Callable[[int], History]) -> Iterator[Chart]:
    """For each task, every searching method's best score against samples and, with a model, tokens."""
    note = "The mean over seeds. A band reaches from the worst seed to the best."
    for task in grid["specs"]:
        cells = [cell for cell in grid["cells"] if cell["spec"] == task and cell["runs"]]
        for budget in ("samples", "tokens"):
            lines = _lines(cells, methods(grid), history, budget)
            if chart := _charts.plot(
                f"{task}: best score on train against {budget}", budget, lines, note=note
            ):
                yield chart


def _lines(
    cells: Sequence[Cell], names: Sequence[str], history: Callable[[int], History], budget: str
) -> Iterator[Line]:
    for cell in cells:
        courses = [history(run).best_so_far(budget, "score") for run in cell["runs"]]
        spent, best = staircases([[{budget: x, "score": y} for x, y in each] for each in courses], budget)
        if spent[-1] or budget == "samples":  # a method without a model has no place on an axis of tokens
            points = _charts.points(spent, (best / len(best)).sum(axis=0), best.min(axis=0), best.max(axis=0))
            yield Line(cell["method"], names.index(cell["method"]), points, "steps")
