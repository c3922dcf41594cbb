"""Run a study's experiments, and set their results beside the paper's."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from funsearch.compare.gather import search_budget
from funsearch.core import Notify, UsageError, unknown
from funsearch.islands_db import DEFAULT_PATH, Database, queries
from funsearch.learners.methods import learner_of
from funsearch.reproduce import sparse_maze, torcs
from funsearch.reproduce.studies import EVOLVE, STUDIES, Experiment
from funsearch.spec.loader import load_spec
from funsearch.training import OnProgress, train
from funsearch.training.results import observes, over_seeds
from funsearch.util.blocking import to_stderr

__all__ = ["reproduce"]

_QUICK_SEEDS = 2


def reproduce(
    study: str,
    *,
    db: str | Path = DEFAULT_PATH,
    quick: bool = False,
    specs: Sequence[str] = (),
    methods: Sequence[str] = (),
    progress: OnProgress = lambda *_: None,
    **sampling: Any,
) -> dict[str, Any]:
    """Run whatever the database lacks of a study, or of its named `specs` and `methods`.

    `quick` cuts it to two seeds and small budgets. `sampling` is for `sparse-maze`: `base_url`, `model`,
    `mode` and `samples`. Returns what `--json` prints.
    """
    if study.replace("_", "-") == sparse_maze.STUDY:
        if specs or methods:
            raise UsageError(f"{study} has one task and one method, so it takes no --spec or --method")
        return sparse_maze.run(db, sampling, quick, progress, _warner())
    if study not in STUDIES:
        raise UsageError(unknown("study", study, [*STUDIES, sparse_maze.STUDY]))
    if sampling:
        raise UsageError(f"{', '.join(sampling)}: only the study {sparse_maze.STUDY} asks a model")
    experiments = _only(_only(STUDIES[study], "spec", specs), "method", methods)
    for method in {each.method for each in experiments} - {EVOLVE}:
        learner_of(method)  # a missing extra is better said now than after an hour
    results, warn = [], _warner()
    for number, each in enumerate(experiments, 1):
        title = f"Experiment {number} of {len(experiments)}, {each.title}"
        progress(title, 0, 1)  # all that is said of one that is stored already
        show = _titled(progress, title)
        if quick:
            each = dataclasses.replace(
                each,
                seeds=min(each.seeds, _QUICK_SEEDS),
                budget=each.quick_budget,
                settings={**each.settings, **each.quick_settings},
            )
        result = _evolve(each, db, show, warn) if each.method == EVOLVE else _train(each, db, show)
        asked = {"options": each.options, "changes": each.settings, "paper": each.paper}
        results.append(result | {name: dict(value) for name, value in asked.items()})
    tables = {"table_1": torcs.table_1(results, db)} if study == "torcs" else {}
    return {"study": study, "quick": quick, "results": results, **tables}


def _only(experiments: Sequence[Experiment], field: str, names: Sequence[str]) -> Sequence[Experiment]:
    known = dict.fromkeys(getattr(each, field) for each in experiments)
    for name in names:
        if name not in known:
            raise UsageError(unknown(field, name, known))
    return [each for each in experiments if not names or getattr(each, field) in names]


def _train(experiment: Experiment, db: str | Path, progress: OnProgress) -> dict[str, Any]:
    return train(
        experiment.spec,
        experiment.method,
        experiment.seeds,
        experiment.budget,
        settings=experiment.settings,
        db=db,
        options=experiment.options,
        progress=progress,
    )


def _evolve(experiment: Experiment, db: str | Path, progress: OnProgress, notify: Notify) -> dict[str, Any]:
    from funsearch.search.evolve import evolve

    runs = []
    for seed in range(experiment.seeds):
        settings = {
            "strategy": "funsearch",
            "seed": seed,
            "samples": experiment.budget,
            **experiment.settings,
        }
        runs.append(
            evolve(
                experiment.spec, db=db, options=experiment.options, baseline="none", notify=notify, **settings
            )
        )
        progress("evolve: searches finished", seed + 1, experiment.seeds)
    spec = load_spec(experiment.spec, options=experiment.options)
    with Database(db) as database:
        results = [queries.results(database, run["best"]["id"], spec.digest) for run in runs]
    return {
        "spec": spec.name,
        "method": f"{runs[0]['strategy']} ({runs[0]['sampler']})",
        "seeds": len(runs),
        "budget": search_budget([run["samples"] for run in runs]),
        "observes": observes(spec),
        "policies": [str(run["best"]["id"]) for run in runs],
        "splits": {split: over_seeds([each[split] for each in results]) for split in spec.splits},
    }


def _titled(progress: OnProgress, title: str) -> OnProgress:
    """Puts `title` before the news, since a training's own does not tell two experiments of a study apart."""

    def show(label: str, done: int, total: int) -> None:
        _, colon, news = label.partition(":")
        progress(title + colon + news, done, total)

    return show


def _warner() -> Notify:
    """Passes on each warning once. A search's advice about repeating it does not apply inside a study."""
    said: set[str] = set()

    def warn(line: str) -> None:
        if line.startswith("Warning") and line not in said:
            said.add(line)
            to_stderr(line)

    return warn
