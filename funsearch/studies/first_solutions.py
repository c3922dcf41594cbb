"""The paper's figure for its own search: how soon a model wrote a program that solves every training maze."""

import math
import statistics
from pathlib import Path
from typing import Any

from funsearch.core import FunsearchError
from funsearch.evaluation import assess, measure
from funsearch.evaluation.measure import Result
from funsearch.evaluation.results import stored_results
from funsearch.islands_db import Database, queries
from funsearch.islands_db.runs import RunLog
from funsearch.spec.model import Spec
from funsearch.studies.survey import State

_PER_ITERATION = 2  # an iteration of the authors' loop is one prompt, answered twice
_PAPER = {"runs": 3, "solved": 3, "iterations": 21, "samples": 21 * _PER_ITERATION}


def first_solutions(state: State, db: str | Path) -> dict[str, Any]:
    """What `reproduce sparse-maze --json` says of its finished runs."""
    (held,) = state.held
    settings = held.arm.variant.settings
    runs = [_one(db, state.cell.spec, run, settings["target"]) for run in held.runs]
    needed = [each["samples_to_solution"] or math.inf for each in runs]  # a miss counts as later than any hit
    median = statistics.median(needed)
    return {
        "sampler": runs[0]["sampler"],
        "settings": {
            name: value for name, value in settings.items() if name not in ("base_url", "model", "header")
        },
        "paper": dict(_PAPER),
        "solved": sum(each["solved"] for each in runs),
        "median_samples_to_solution": median if math.isfinite(median) else None,
        "results": runs,
    }


def _one(db: str | Path, spec: Spec, id: int, target: float) -> dict[str, Any]:
    """One search, and the tests of its first full solution, or else of its best program."""
    with Database(db) as database:
        run, first = queries.run(database, id), queries.first_to_reach(database, id, target)
        candidate = (first or queries.best(database, id)[0])["id"]
        tokens, _ = RunLog(database, id).spent()
    results = _results(db, spec, candidate)
    memory = results.pop(measure.MEMORY)
    return {
        "run": id,
        **{name: run[name] for name in ("seed", "sampler", "samples")},
        "tokens": tokens,
        "solved": first is not None,
        "samples_to_solution": first and first["sample"],
        "iterations_to_solution": first and math.ceil(first["sample"] / _PER_ITERATION),
        "candidate": candidate,
        "splits": {name: measure.summary(row, spec.run.solved) for name, row in results.items()},
        "memory": {"status": memory["status"], "exponent": memory["metrics"].get("exponent")},
    }


def _results(db: str | Path, spec: Spec, candidate: int) -> dict[str, Result]:
    """On every split and for memory, measuring only what is not stored yet."""
    names = [*spec.splits, measure.MEMORY]

    def stored() -> dict[str, Result]:
        with Database(db) as database:
            return stored_results(database, candidate, spec)

    if missing := set(names) - stored().keys():
        splits = [name for name in spec.splits if name in missing] or ["train"]
        assess.test(spec.path, candidate, db=db, splits=splits, memory=True)
    rows = stored()
    if not rows.keys() >= set(names):
        raise FunsearchError(f"the results of candidate {candidate} could not be stored. Repeat the command")
    return {name: rows[name] for name in names}
