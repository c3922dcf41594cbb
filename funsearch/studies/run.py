"""`funsearch study`: run whatever a database lacks of a study file, and tabulate it."""

import contextlib
import dataclasses
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from annotated_types import Ge, Le

from funsearch.compare import Entry, tabulate
from funsearch.compare.documents import Published, Sweep
from funsearch.core import FunsearchError, Notify, UsageError, unknown
from funsearch.islands_db import DEFAULT_PATH, Database, InUse
from funsearch.islands_db.results import set_label
from funsearch.llm.endpoint import Endpoint
from funsearch.search.config import listed
from funsearch.search.request import Request
from funsearch.studies.arms import VALIDATION, Arm, Cell, prepare, with_model
from funsearch.studies.file import EVOLVE, Experiment, Study, find_study, read_study, tasks_called
from funsearch.studies.forecast import forecast
from funsearch.studies.runner import Failure, Runner
from funsearch.studies.survey import State, survey
from funsearch.training import OnProgress
from funsearch.util.blocking import to_stderr, wait_for
from funsearch.util.hashing import short_hash
from funsearch.util.settings import checked_value

_Count = Annotated[int, Ge(1), Le(100_000)] | None


def study(
    file: str | Path,
    *,
    db: str | Path = DEFAULT_PATH,
    dry_run: bool = False,
    quick: bool = False,
    specs: Sequence[str] = (),
    methods: Sequence[str] = (),
    seeds: Sequence[int] = (),
    workers: int | None = None,
    jobs: int | None = None,
    ray: str | None = None,
    notify: Notify = to_stderr,
    progress: OnProgress = lambda *_: None,
) -> dict[str, Any]:
    """Run the searches, trainings and tests of a study that the database lacks, and tabulate them all.

    Args:
        file: a study's TOML file, or a bundled study's name.
        db: the database, which is made if need be.
        dry_run: only say what is lacking and what it would spend. Nothing is stored, and no request sent.
        quick: apply each method's `quick` table.
        specs: only these tasks.
        methods: only these methods.
        seeds: only these seeds.
        workers: how many cores to fill, or how many of the cluster's CPUs. By default all.
        jobs: how many runs at once. By default as many as fill those.
        ray: the address of a cluster.
        notify: receives warnings and notices.
        progress: is kept up to date for a display.

    Returns:
        What `--json` prints, which `funsearch.compare.render` and `save` take. A run that fails does not
        stop the others: it is listed under `failed`, and under its cell's `missing`.

    Raises:
        FunsearchError: the file or an argument is wrong, or another process is running this study.
    """
    path = find_study(checked_value("file", str | Path, file))
    workers, jobs = checked_value("workers", _Count, workers), checked_value("jobs", _Count, jobs)
    cells = prepare(part_of(read_study(path, quick=quick), specs, methods, seeds), db)
    if dry_run:
        with _stored_or_empty(db) as database:
            return {"study": path.stem, **forecast(survey(database, cells))}
    outcome = complete(path.stem, cells, db, notify, progress, workers=workers, jobs=jobs, ray=ray)
    return {"study": path.stem, **_table(outcome, db)}


def part_of(whole: Study, specs: Sequence[str], methods: Sequence[str], seeds: Sequence[int] = ()) -> Study:
    """The experiments with one of these tasks, methods and seeds. A method also answers to what it runs."""

    def names(each: Experiment) -> list[str]:
        first = each.variants[0]
        return [
            each.method,
            each.method.removesuffix(first.swept).strip(),
            first.settings.get("train", EVOLVE),
        ]

    specs, methods, seeds = listed(specs), listed(methods), listed(seeds)
    tasks = [each.task for each in whole.experiments]
    wanted = {task.name for name in specs for task in tasks_called(name, tasks)}
    for what, given, known in (
        ("method", methods, [name for each in whole.experiments for name in names(each)]),
        ("seed", seeds, [seed for each in whole.experiments for seed in each.seeds]),
    ):
        for name in given:
            if name not in known:
                raise UsageError(unknown(what, name, dict.fromkeys(map(str, known))))
    kept = [
        dataclasses.replace(each, seeds=[seed for seed in each.seeds if seed in (seeds or each.seeds)])
        for each in whole.experiments
        if (not specs or each.task.name in wanted) and (not methods or set(methods) & set(names(each)))
    ]
    if not any(each.seeds for each in kept):
        raise UsageError(f"{whole.path.name} has no run with all of these")
    return Study(whole.path, [each for each in kept if each.seeds])


@contextlib.contextmanager
def _stored_or_empty(db: str | Path) -> Iterator[Database]:
    with tempfile.TemporaryDirectory(prefix="funsearch-") as folder:
        exists = Path(db).exists()
        with Database(db if exists else Path(folder, "empty.db"), write=not exists) as database:
            yield database


@dataclass(frozen=True)
class Outcome:
    states: Sequence[State]
    failures: Sequence[Failure]


def complete(
    name: str,
    cells: Sequence[Cell],
    db: str | Path,
    notify: Notify,
    progress: OnProgress,
    *,
    workers: int | None = None,
    jobs: int | None = None,
    ray: str | None = None,
) -> Outcome:
    """Run jobs until none is left. Some depend on others, such as a sweep's tests, so it surveys again."""
    cells = _with_served_models(cells, notify)
    with Runner(db, workers, jobs, ray, notify, progress) as runner, Database(db, write=True) as database:
        database.check()
        _claim(database, name, cells)
        found, tried = survey(database, cells), set()
        for note in found.notes:
            notify(note)
        _relabel(database, found.states)
        notify(_announcement(found.states))
        while found.jobs:
            tried |= {job.key for job in found.jobs if job.is_ready}
            runner.run(found.jobs)
            found = survey(database, cells, tried)
    return Outcome(found.states, runner.failures)


def _claim(database: Database, name: str, cells: Sequence[Cell]) -> None:
    """Two commands that both found a run to be lacking would each begin it."""
    for task in dict.fromkeys(cell.task for cell in cells):
        if not database.locks.take(f"study-{short_hash(name, task)}"):
            raise InUse(
                f"another funsearch process is running the study {name} on {task} in {database.path}. Wait"
                " for it, or give this command its own --db and join them with `funsearch merge`"
            )


def _with_served_models(cells: Sequence[Cell], notify: Notify) -> list[Cell]:
    """Where a method leaves the model to the endpoint, its runs are those of the model that is served now."""
    served: dict[str, str | None] = {}

    def named(arm: Arm) -> Arm:
        endpoints = arm.work.sampler.endpoints if isinstance(arm.work, Request) else []
        if not endpoints or endpoints[0].model:
            return arm
        if (url := endpoints[0].base_url) not in served:
            try:
                served[url] = wait_for(_served_model(endpoints[0]))
            except FunsearchError:  # a finished study needs no endpoint, and a job will give the cause
                served[url] = None
                notify(f"{url} does not say which model it serves, so the stored runs of any model count.")
        model = served[url]
        return with_model(arm, model) if model else arm

    return [dataclasses.replace(cell, arms=[named(arm) for arm in cell.arms]) for cell in cells]


async def _served_model(endpoint: Endpoint) -> str:
    from funsearch.llm.remote import RemoteModel  # `openai` takes a second to load

    async with RemoteModel(endpoint, lambda _: None, lambda _: None) as model:
        return model.name


def _relabel(database: Database, states: Sequence[State]) -> None:
    """Runs that were made by hand, or under another name, are known by the study's from now on."""
    with database.transaction():
        for held in (each for state in states for each in state.held):
            set_label(database, held.arm.variant.label, runs=held.runs, trainings=held.trainings)


def _announcement(states: Sequence[State]) -> str:
    runs = sum(len(state.cell.experiment.seeds) * len(state.held) for state in states)
    finished = sum(len(each.policies) for state in states for each in state.held)
    by_mutator = dict.fromkeys(
        state.cell.experiment.method
        for state in states
        if any(isinstance(arm.work, Request) and not arm.work.by_model for arm in state.cell.arms)
    )
    line = f"{finished:,} of the study's {runs:,} runs are finished."
    if by_mutator:
        line += f" The programs of {', '.join(by_mutator)} come from the built-in mutator, not from a model."
    return line


def _table(outcome: Outcome, db: str | Path) -> dict[str, Any]:
    entries, sweeps, published, notes = [], [], [], []
    for state in outcome.states:
        cell, chosen = state.cell, state.chosen
        method, seeds = cell.experiment.method, cell.experiment.seeds
        runs, trainings = (chosen.runs, chosen.trainings) if chosen else ([], [])
        chosen_on = VALIDATION if state.trials else None
        entries.append(Entry(cell.spec, method, seeds, runs, trainings, chosen_on=chosen_on, task=cell.task))
        if state.trials:
            sweeps.append(Sweep(spec=cell.task, method=method, variants=state.trials))
        if unscored := sum(each["score"] is None for each in state.trials):
            notes.append(
                f"{cell.task}: {unscored} of the {len(state.trials)} variants of {method} could not be"
                f" chosen, since a seed is unfinished or fails on {VALIDATION}"
            )
        published += [
            Published(spec=cell.task, method=method, split=split, score=score)
            for split, score in cell.experiment.published.items()
        ]
    grid = tabulate(entries, db=db)
    failed = [
        {"spec": each.job.cell.task, "method": each.job.arm.variant.label, "seeds": list(each.job.seeds)}
        | {"error": each.error}
        for each in outcome.failures
    ]
    return {
        **grid,
        "notes": [*grid["notes"], *notes],
        "sweeps": sweeps,
        "published": published,
        "failed": failed,
    }
