"""`funsearch reproduce`: a bundled study file, with its results laid out as the paper has them."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from funsearch.compare.gather import search_budget
from funsearch.core import FunsearchError, UsageError, unknown
from funsearch.evaluation.results import stored_results
from funsearch.evaluation.seeds import over_seeds
from funsearch.islands_db import DEFAULT_PATH, Database, queries, trainings
from funsearch.llm.endpoint import resolve_base_url
from funsearch.studies.arms import VALIDATION, prepare
from funsearch.studies.file import bundled, read_study
from funsearch.studies.first_solutions import first_solutions
from funsearch.studies.run import complete, part_of
from funsearch.studies.survey import Held, State
from funsearch.studies.table_1 import table_1
from funsearch.training import OnProgress
from funsearch.training.results import budget, describe, observes
from funsearch.util.blocking import to_stderr

_WITH_A_MODEL = "sparse-maze"
_SHOWN_APART = ("train", "steps", "strategy", "samples", "seeds_together", "variant")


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
    """Run whatever the database lacks of one of the paper's studies.

    Args:
        study: a bundled study's name.
        db: the database.
        quick: cut it to two seeds and small budgets.
        specs: only these tasks.
        methods: only these methods; `evolve` is the search.
        progress: is kept up to date for a display.
        **sampling: for `sparse-maze`, settings of `evolve` such as `base_url`, `model`, `mode` and `samples`.

    Returns:
        What `--json` prints.

    Raises:
        FunsearchError: an argument is wrong, or a run failed. The others are kept.
    """
    name, known = study.replace("_", "-"), bundled()
    if name not in known:
        raise UsageError(unknown("study", study, known))
    given = {key: value for key, value in sampling.items() if value is not None}
    if given and name != _WITH_A_MODEL:
        raise UsageError(f"{', '.join(given)}: only the study {_WITH_A_MODEL} asks a model")
    if name == _WITH_A_MODEL and resolve_base_url(given.get("base_url")) is None:
        raise UsageError(
            f"{name} measures a language model (the paper's is Qwen3-Coder 30B), so it needs --base-url"
            " URL or FUNSEARCH_BASE_URL. For the built-in mutator, run `funsearch evolve sparse_maze`"
        )
    cells = prepare(part_of(read_study(known[name], quick=quick, changes=given), specs, methods), db)
    outcome = complete(name, cells, db, to_stderr, progress)
    for failure in outcome.failures:
        raise FunsearchError(f"{failure.job.title}: {failure.error}")
    about = {"study": name, "quick": quick}
    if name == _WITH_A_MODEL:
        return about | first_solutions(outcome.states[0], db)
    with Database(db) as database:
        results = [_result(database, state) for state in _aside_last(outcome.states)]
    has_races = all(result["spec"] == "torcs" for result in results)
    return about | {"results": results} | ({"table_1": table_1(results, db)} if has_races else {})


def _aside_last(states: Sequence[State]) -> list[State]:
    """A method that was tried on one task alone follows the table proper."""
    methods = [state.cell.experiment.method for state in states]
    return sorted(states, key=lambda state: methods.count(state.cell.experiment.method) == 1)


def _result(database: Database, state: State) -> dict[str, Any]:
    cell, held, spec = state.cell, state.chosen, state.cell.spec
    if held is None or len(held.policies) < len(cell.experiment.seeds):
        raise FunsearchError(
            f"{cell.title} has a seed without a working policy. `funsearch study` shows which"
        )
    policies = [held.policies[seed] for seed in cell.experiment.seeds]
    results = [stored_results(database, policy, spec) for policy in policies]
    splits = [name for name in spec.splits if not (state.trials and name == VALIDATION)]
    settings = held.arm.variant.settings
    return {
        **(
            _trainings(database, held, cell.experiment.seeds) if held.trainings else _searches(database, held)
        ),
        "spec": spec.name,
        "seeds": len(policies),
        "policies": policies,
        "splits": {name: over_seeds([each[name] for each in results], spec.run.solved) for name in splits},
        "options": dict(spec.options),
        "changes": {name: value for name, value in settings.items() if name not in _SHOWN_APART},
        "paper": dict(cell.experiment.published),
        **({"chosen_on": VALIDATION} if state.trials else {}),
    }


def _searches(database: Database, held: Held) -> dict[str, Any]:
    runs = [queries.run(database, id) for id in held.runs]
    return {
        "method": f"{runs[0]['strategy']} ({runs[0]['sampler']})",
        "budget": search_budget([run["samples"] for run in runs]),
        "observes": observes(held.arm.spec),
    }


def _trainings(database: Database, held: Held, seeds: Sequence[int]) -> dict[str, Any]:
    """As `train --json` has it, though the seeds may have been trained at different times."""
    spec, rows = held.arm.spec, [trainings.training(database, id) for id in held.trainings]
    steps = max(row["steps"] for row in rows)
    return dataclasses.asdict(describe(database, spec, rows[0]["id"], [])) | {
        "first_seed": seeds[0],
        "steps": steps,
        "budget": budget(spec, rows[0]["method"], len(seeds), steps),
        "cpu_seconds": sum(row["cpu_seconds"] for row in rows),
    }
