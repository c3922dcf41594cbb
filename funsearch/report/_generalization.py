"""The charts of the Generalization view."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from operator import itemgetter

import numpy as np

from funsearch.evaluation import measure
from funsearch.evaluation.measure import Result
from funsearch.evaluation.results import results_as_run
from funsearch.islands_db import Database, Row, queries, trainings
from funsearch.learners.methods import unit_of
from funsearch.report import _charts, _text
from funsearch.report._charts import Chart, Line
from funsearch.report._history import History
from funsearch.report._study import Study
from funsearch.report._verdict import colours

_SEEDS = 10  # drawn for each training
_STRETCHES = 40  # of a learning curve, whose single points may rest on a few episodes


def runs(database: Database, study: Study) -> list[Row]:
    """This run and the others, each with its `best` program and that one's `results`."""
    found = []
    for run in [study.run, *study.others] if study.run else ():
        for best in queries.best(database, run["id"]):
            found.append(
                run | {"best": best, "results": results_as_run(database, best["id"], run["spec_id"])}
            )
    return found


def _policies(study: Study, tested: list[Row]) -> Iterator[tuple[str, int, bool, Mapping[str, Result]]]:
    """Label, colour, whether it is faint, and results."""
    for i, run in enumerate(tested):
        label = f"{'other runs' if i else 'best program'} ({_text.method(run)})"
        yield label, 6 if i else 0, i > 0, run["results"]
    for baseline in study.baselines:
        method = baseline.training["method"]
        for policy in baseline.policies[:_SEEDS]:
            yield f"{method}, each seed", colours(study)[method], True, policy.results


def by_size(study: Study, tested: list[Row]) -> Chart | None:
    lines, failed = [], []
    for label, colour, faint, results in _policies(study, tested):
        sized = sorted(measure.by_size(results).items())
        failed += [f"{label}: {row['status']} at size {size}." for size, row in sized if row["score"] is None]
        names = ("score",) if faint else ("score", "ci_low", "ci_high")
        columns = [[size for size, _ in sized], *([row[name] for _, row in sized] for name in names)]
        if any(row["score"] is not None for _, row in sized):
            lines.append(Line(label, colour, _charts.points(*columns), "marked", faint))
    note = " ".join(["Bars are the best program's 95% intervals over instances.", *dict.fromkeys(failed)])
    return _charts.plot("Score against instance size", "instance size", lines, note=note, log="x")


def memory(study: Study, tested: list[Row]) -> Chart | None:
    lines, note = [], ""
    for label, colour, faint, results in _policies(study, tested):
        if row := results.get(measure.MEMORY):
            columns = ([point[name] for point in row["details"]] for name in ("size", "bytes"))
            lines.append(Line(label, colour, _charts.points(*columns), "marked", faint))
            exponent = row["metrics"].get("exponent", math.nan)
            if not faint and math.isfinite(exponent):
                note = f"It grows as size^{exponent:z.2f} here: a measurement, not a proof."
            elif not faint and row["error"]:
                note = f"At a larger size the best program fails ({row['status']})."
    return _charts.plot(
        "Peak working memory, in bytes", "instance size (a grid's cells)", lines, note=note, log="xy"
    )


def searches(tested: list[Row], history: Callable[[int], History]) -> list[Chart | None]:
    """Every run's course, this one in bold: its fitness by samples, and its score by environment steps."""

    def lines(x: str, y: str) -> Iterator[Line]:
        for i, run in enumerate(tested):
            label = f"run {run['id']} ({_text.method(run)})"
            colour = 1 + (i - 1) % 6 if i else 0
            yield Line(label, colour, history(run["id"]).best_so_far(x, y), "steps", i > 0)

    charts = [_charts.plot("Searches: best fitness", "samples", lines("samples", "fitness"))]
    if tested and history(tested[0]["id"]).total("steps"):
        charts.append(_charts.plot("Searches: score on train", "environment steps", lines("steps", "score")))
    return charts


def learning(database: Database, study: Study) -> Iterator[Chart | None]:
    """One chart for each training, since their rewards and budgets may differ."""
    for baseline in study.baselines:
        row, lines = baseline.training, []
        seeds = itertools.groupby(trainings.curves(database, row["id"]), itemgetter("seed"))
        for _, group in itertools.islice(seeds, _SEEDS):
            curve = np.array([(point["steps"], point["mean_return"]) for point in group])
            stretches = np.array_split(curve, min(len(curve), _STRETCHES))
            points = _charts.points(*np.transpose([each.mean(axis=0) for each in stretches]))
            lines.append(Line("each seed", colours(study)[row["method"]], points, "plain", faint=True))
        shown = f"{len(lines)} of {_text.counted(row['seeds'], 'seed')}"
        note = f"{shown}, averaged in stretches. The reward in training may differ from the score."
        title = f"{row['label'] or row['method']}, training {row['id']}: mean return"
        unit = unit_of(row["method"])
        yield _charts.plot(title, "environment steps" if unit == "steps" else unit, lines, note=note)
