"""The charts of the Generalization view."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from operator import itemgetter
from typing import Any

import numpy as np
from markupsafe import Markup

from funsearch.evaluation import measure
from funsearch.evaluation.measure import Result
from funsearch.evaluation.results import results_as_run
from funsearch.islands_db import Database, Row, queries, trainings, views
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
                views.with_testing(database, run)
                | {"best": best, "results": results_as_run(database, best["id"], run["spec_id"])}
            )
    return found


def _colour(study: Study, run: Row) -> int:
    """The same in every chart: the first for this run, and the others in turn."""
    others = [each["id"] for each in study.others]
    return 6 - others.index(run["id"]) % 6 if run["id"] in others else 0


def _policies(study: Study, tested: list[Row]) -> Iterator[tuple[str, int, bool, Mapping[str, Result]]]:
    """Label, colour, whether it is faint, and results."""
    for run in tested:
        colour = _colour(study, run)
        yield _text.run_label(run), colour, colour > 0, run["results"]
    for baseline in study.baselines:
        name = _text.name_of(baseline.training)
        for policy in baseline.policies[:_SEEDS]:
            yield f"{name}, each seed", colours(study)[name], True, policy.results


def _own_results(study: Study) -> list[Mapping[str, Result]]:
    """Those of the run's best program, or of the training's policies."""
    return [study.results] if study.run else [each.results for each in study.baselines[0].policies]


def by_size(study: Study, tested: list[Row]) -> Chart | None:
    """None unless this run or training has a curve: the others' alone would pass for its own."""
    if not any(map(measure.by_size, _own_results(study))):
        return None
    lines, failed = [], []
    for label, colour, faint, results in _policies(study, tested):
        sized = sorted(measure.by_size(results).items())
        failed += [f"{label}: {row['status']} at size {size}." for size, row in sized if row["score"] is None]
        columns: list[list[Any]] = [[size for size, _ in sized], [row["score"] for _, row in sized]]
        if not faint:
            columns += [[row["ci_low"] for _, row in sized], [row["ci_high"] for _, row in sized]]
        if any(row["score"] is not None for _, row in sized):
            lines.append(Line(label, colour, _charts.points(*columns), "marked", faint))
    has_bars = any(not line.faint for line in lines)
    notes = ["Bars are this run's 95% intervals over instances."] * has_bars + list(dict.fromkeys(failed))
    title, note = "Score against instance size", " ".join(notes)
    return _charts.plot(title, "instance size", lines, note=note, log="x") or Chart(
        title, Markup(), note=note
    )


def memory(study: Study, tested: list[Row]) -> Chart | None:
    """None unless this run has a curve."""
    if not (own := study.results.get(measure.MEMORY)):
        return None
    lines = []
    for label, colour, faint, results in _policies(study, tested):
        if row := results.get(measure.MEMORY):
            columns = ([point[name] for point in row["details"]] for name in ("size", "bytes"))
            lines.append(Line(label, colour, _charts.points(*columns), "marked", faint))
    note, exponent = "", own["metrics"].get("exponent", math.nan)
    if math.isfinite(exponent):
        note = f"This run's grows as size^{exponent:z.2f} here: a measurement, not a proof."
    elif own["error"]:
        note = f"At a larger size this run's best program fails ({own['status']})."
    title, x_label = "Peak working memory, in bytes", "instance size (a grid's cells)"
    return _charts.plot(title, x_label, lines, note=note, log="xy") or Chart(title, Markup(), note=note)


def edges(probe: Row) -> Iterator[Chart]:
    """The share of instances that a probed policy solved, along each range that has an order."""
    for edge in (each for each in probe["edges"] if each["ordered"]):
        ends = [
            (band[end], band["solved"] / band["tried"]) for band in edge["bands"] for end in ("from", "to")
        ]
        lines = [Line("share solved", 0, _charts.points(*zip(*dict.fromkeys(ends), strict=True)), "marked")]
        if (first := edge["fails_from"]) is not None:
            lines.append(Line(f"first failure, at {first}", 1, ((first, 0), (first, 1)), "plain", faint=True))
        if chart := _charts.plot(f"Share solved against {edge['name']}", edge["name"], lines):
            yield chart


def searches(study: Study, tested: list[Row], history: Callable[[int], History]) -> list[Chart | None]:
    """Every run's course, this one in bold: its fitness by samples, and its score by environment steps."""

    def lines(x: str, y: str) -> Iterator[Line]:
        for run in tested:
            colour = _colour(study, run)
            yield Line(
                _text.run_label(run), colour, history(run["id"]).best_so_far(x, y), "steps", colour > 0
            )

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
            lines.append(Line("each seed", colours(study)[_text.name_of(row)], points, "plain", faint=True))
        shown = f"{len(lines)} of {_text.counted(row['seeds'], 'seed')}"
        note = f"{shown}, averaged in stretches. The reward in training may differ from the score."
        note += "".join(f" It is {mark}." for mark in baseline.marks)
        title = f"{_text.name_of(row)}, training {row['id']}: mean return"
        unit = unit_of(row["method"])
        yield _charts.plot(title, "environment steps" if unit == "steps" else unit, lines, note=note)
