"""Giving each task of a comparison its random floor, and marking the networks that are not worth beating."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from funsearch.compare.cells import Task
from funsearch.compare.gather import Group
from funsearch.core import FunsearchError, Notify
from funsearch.evaluation import floor, results
from funsearch.evaluation.measure import Result
from funsearch.islands_db import Database, trainings
from funsearch.spec.kinds import PolicyTask


def with_floor(task: Task, db: str | Path, note: Notify, *, read_only: bool = False) -> Task:
    """The task with a random policy's results, and with the `marks` of its trained methods.

    Args:
        task: as `summarize` gives it. One that is no policy task comes back as it is.
        db: the database.
        note: is told what the floor lacks, and of each mark.
        read_only: store nothing, and measure only what the marks need. Otherwise the floor is measured and
            stored on every split on which a method was tested.
    """
    if not isinstance(task.spec.kind, PolicyTask):
        return task
    tested = [name for name in task.spec.splits if any(name in cell["splits"] for _, cell in task.methods)]
    has_trained = any(group.kind == "trained" and group.seeds for group, _ in task.methods)
    with Database(db) as database:
        found = floor.stored(database, task.spec)
        wanted = ["train"] * has_trained if read_only else tested
        new = _measured(task, [name for name in wanted if name not in found], note)
        marked = [
            (replace(group, marks=_marks(database, group, found | new)), cell) for group, cell in task.methods
        ]
    if new and not read_only:
        results.store_all(db, floor.RANDOM, task.spec, new, lambda _: None)  # it can be measured again
    for group, cell in marked:
        cell["marks"] = group.marks
        if group.marks:
            note(f"{group.name} is {' and '.join(group.marks)}, so no winner is named against it")
    shown = {name: (found | new)[name] for name in tested if name in found | new}
    return replace(task, methods=marked, floor=floor.summaries(shown, task.spec))


def _measured(task: Task, splits: list[str], note: Notify) -> dict[str, Result]:
    """A simulator may be missing on the machine that only makes the tables."""
    found = {}
    try:
        for name in splits:
            found[name] = floor.score(task.spec, name)
    except FunsearchError as error:
        note(f"the random floor could not be measured: {error}")
    return found


def _marks(database: Database, group: Group, random: Mapping[str, Result]) -> list[str]:
    if group.kind != "trained":
        return []
    ids = [trainings.policy(database, seed.policy)["training"]["id"] for seed in group.seeds]
    return floor.marks_of_trainings(database, ids, [seed.results for seed in group.seeds], random)
