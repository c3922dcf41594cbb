"""The paper's own search: how soon a model writes a program that solves every training maze."""

import math
import statistics
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from funsearch.core import FunsearchError, Notify, UsageError
from funsearch.evaluation import assess, measure
from funsearch.islands_db import Database, Row, queries
from funsearch.llm.endpoint import resolve_base_url
from funsearch.spec.loader import load_spec
from funsearch.training import OnProgress

STUDY = "sparse-maze"

_SPEC = "sparse_maze"
_RUNS, _SAMPLES = 3, 400
_QUICK_RUNS, _QUICK_SAMPLES = 2, 20
_PER_ITERATION = 2  # an iteration of the authors' loop is one prompt, answered twice
_PAPER = {"runs": 3, "solved": 3, "iterations": 21, "samples": 21 * _PER_ITERATION}
_SETTINGS: Mapping[str, Any] = {
    "strategy": "funsearch",
    "islands": 4,
    "functions_per_prompt": 2,
    "samples_per_prompt": _PER_ITERATION,
    "cluster_temperature": 0.1,
    "temperature_period": 30_000,
    "length_temperature": 1.0,
    "reset_period": 1_000_000,  # theirs is four hours, and ours count samples: there are no resets
    "tune_every": 0,
    "concurrency": _PER_ITERATION,
}


def run(
    db: str | Path, sampling: Mapping[str, Any], quick: bool, progress: OnProgress, notify: Notify
) -> dict[str, Any]:
    """`sampling` may hold `base_url`, `model`, `mode` and `samples`, the most that a run may take."""
    given = {name: value for name, value in sampling.items() if value is not None}
    if resolve_base_url(given.get("base_url")) is None:
        raise UsageError(
            f"{STUDY} measures a language model (the paper's is Qwen3-Coder 30B), so it needs --base-url"
            f" URL or FUNSEARCH_BASE_URL. For the built-in mutator, run `funsearch evolve {_SPEC}`"
        )
    count, samples = (_QUICK_RUNS, _QUICK_SAMPLES) if quick else (_RUNS, _SAMPLES)
    settings = {**_SETTINGS, "mode": "completion", "samples": samples, "target": measure.SOLVED, **given}
    runs = []
    for seed in range(count):
        progress(f"Search {seed + 1} of {count} on {_SPEC}", 0, 1)
        runs.append(_one(db, settings | {"seed": seed}, notify))
    needed = [each["samples_to_solution"] or math.inf for each in runs]  # a miss counts as later than any hit
    median = statistics.median(needed)
    return {
        "study": STUDY,
        "quick": quick,
        "sampler": runs[0]["sampler"],
        "settings": {name: value for name, value in settings.items() if name not in ("base_url", "model")},
        "paper": dict(_PAPER),
        "solved": sum(each["solved"] for each in runs),
        "median_samples_to_solution": median if math.isfinite(median) else None,
        "results": runs,
    }


def _one(db: str | Path, settings: Mapping[str, Any], notify: Notify) -> dict[str, Any]:
    """One search, and the tests of its first full solution, or else of its best program."""
    from funsearch.search.evolve import evolve

    found = evolve(_SPEC, db=db, baseline="none", test=False, notify=notify, **settings)
    with Database(db) as database:
        first = queries.first_to_reach(database, found["run"], measure.SOLVED)
    candidate = (first or found["best"])["id"]
    results = _results(db, candidate, notify)
    memory = results.pop(measure.MEMORY)
    return {
        "run": found["run"],
        "seed": settings["seed"],
        "sampler": found["sampler"],
        "samples": found["samples"],
        "tokens": found["tokens"],
        "solved": first is not None,
        "samples_to_solution": first and first["sample"],
        "iterations_to_solution": first and math.ceil(first["sample"] / _PER_ITERATION),
        "candidate": candidate,
        "splits": {name: measure.summary(row) for name, row in results.items()},
        "memory": {"status": memory["status"], "exponent": memory["metrics"].get("exponent")},
    }


def _results(db: str | Path, candidate: int, notify: Notify) -> dict[str, Row]:
    """On every split and for memory, measuring only what is not stored yet."""
    spec = load_spec(_SPEC)
    names = [*spec.splits, measure.MEMORY]

    def stored() -> dict[str, Row]:
        with Database(db) as database:
            return queries.results(database, candidate, spec.digest)

    if missing := set(names) - stored().keys():
        splits = [name for name in spec.splits if name in missing] or ["train"]
        assess.test(_SPEC, candidate, db=db, splits=splits, memory=True, notify=notify)
    rows = stored()
    if not rows.keys() >= set(names):
        raise FunsearchError(f"the results of candidate {candidate} could not be stored. Repeat the command")
    return {name: rows[name] for name in names}
