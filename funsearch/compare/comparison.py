"""From a database to a comparison: of whatever it holds of some specs, or of the runs that a study names."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import overload

from funsearch.compare.cells import Task, summarize
from funsearch.compare.documents import Comparison, Grid
from funsearch.compare.floor import with_floor
from funsearch.compare.gather import Group, gather
from funsearch.core import FunsearchError, Notify, UsageError, unknown
from funsearch.islands_db import DEFAULT_PATH, Database
from funsearch.spec.gym_ids.names import with_ood
from funsearch.spec.loader import Evaluator, SpecName, load_spec
from funsearch.spec.model import Spec
from funsearch.util.blocking import to_stderr


@dataclass(frozen=True)
class Entry:
    """One method on one task, as `tabulate` takes it."""

    spec: SpecName | Spec
    method: str
    seeds: Sequence[int]  # those that were asked for
    runs: Sequence[int] = ()  # ids, finished or not
    trainings: Sequence[int] = ()
    options: Mapping[str, str] = field(default_factory=dict)  # the spec's
    chosen_on: str | None = None  # "validation", if that split chose the method's settings
    task: str | None = None  # its row's name; by default the spec's, with options that tell it from another


@overload
def compare(
    spec: SpecName,
    *,
    db: str | Path = ...,
    methods: Sequence[str] = ...,
    options: Mapping[str, str] | None = ...,
    evaluator: Evaluator = ...,
    read_only: bool = ...,
    ood: str | Sequence[str] | None = ...,
) -> Comparison: ...
@overload
def compare(
    spec: list[str] | list[SpecName] | list[Spec],
    *,
    db: str | Path = ...,
    methods: Sequence[str] = ...,
    options: Mapping[str, str] | None = ...,
    evaluator: Evaluator = ...,
    read_only: bool = ...,
    ood: str | Sequence[str] | None = ...,
) -> Grid: ...
def compare(
    spec: SpecName | list[str] | list[SpecName] | list[Spec],
    *,
    db: str | Path = DEFAULT_PATH,
    methods: Sequence[str] = (),
    options: Mapping[str, str] | None = None,
    evaluator: Evaluator = None,
    read_only: bool = False,
    ood: str | Sequence[str] | None = None,
) -> Comparison | Grid:
    """Compare the searches and trainings of a spec, or of a list of specs.

    Args:
        spec: A file or a bundled spec's name. A list of them gives a table of tasks by methods.
        db: The database.
        methods: Keeps only the methods with one of these names, or with one of these words in their name.
        options: The values of `--option` that the runs had.
        evaluator: The one that `evolve` was given, if any. With a callable, `spec` is the function.
        read_only: Run no policy. Otherwise those that lack a split which the spec has gained or changed
            are scored on it, and the results stored.
        ood: For a Gymnasium id, the values of `--ood`.

    Returns:
        What `--json` prints, which `render` and `save` take.

    Raises:
        FunsearchError: If the database has nothing to compare, or a method is unknown.
    """
    several = isinstance(spec, list | tuple)
    given = spec if isinstance(spec, list | tuple) else [spec]
    options = with_ood(options, ood)
    specs = _named(
        each if isinstance(each, Spec) else load_spec(each, options=options, evaluator=evaluator)
        for each in given
    )
    notes: list[str] = []
    noters = {name: _noter(notes, name if several else "") for name in specs}
    with Database(db) as database:
        scoring = None if read_only else to_stderr
        groups = {
            name: gather(database, each, noters[name], score_lacking=scoring) for name, each in specs.items()
        }
    if not any(group.seeds for each in groups.values() for group in each):
        reasons = "".join(f"\n  {note}" for note in notes)
        raise FunsearchError(
            f"{db} has no finished search or training of {', '.join(specs)} to compare{reasons}"
        )
    wanted = _wanted([group.name for each in groups.values() for group in each], methods)
    tasks = []
    for name, each in specs.items():
        if not groups[name]:
            noters[name]("the database has no search or training of it")
        task = summarize(name, each, [g for g in groups[name] if g.name in wanted], noters[name])
        tasks.append(with_floor(task, db, noters[name], read_only=read_only))
    grid = _grid(tasks, notes)
    if several:
        return grid
    return Comparison(
        spec=grid["specs"][0],
        methods=grid["cells"],
        floor=tasks[0].floor,
        differences=grid["differences"],
        notes=grid["notes"],
    )


def tabulate(entries: Sequence[Entry], *, db: str | Path = DEFAULT_PATH) -> Grid:
    """The table of tasks by methods, with a cell for each entry.

    A seed that was asked for and has not finished is listed under its cell's `missing`. As in
    `compare`, policies are scored on any split that the spec has gained or changed.
    Returns what `render` and `save` take. Raises `UsageError` if two entries are for one cell.
    """
    loaded = [
        each.spec if isinstance(each.spec, Spec) else load_spec(each.spec, options=each.options)
        for each in entries
    ]
    unnamed = [spec for entry, spec in zip(entries, loaded, strict=True) if entry.task is None]
    names = {_key(spec): name for name, spec in _named(unnamed).items()} if unnamed or not entries else {}
    rows: dict[str, tuple[Spec, list[Entry]]] = {}
    for entry, spec in zip(entries, loaded, strict=True):
        rows.setdefault(entry.task or names[_key(spec)], (spec, []))[1].append(entry)
    notes: list[str] = []
    tasks = []
    with Database(db) as database:
        for name, (spec, own) in rows.items():
            if len({entry.method for entry in own}) < len(own):
                raise UsageError(f"two methods of {name} have the same name")
            note = _noter(notes, name)
            task = summarize(name, spec, [_group(database, spec, each, note) for each in own], note)
            tasks.append(with_floor(task, db, note))
    return _grid(tasks, notes)


def _grid(tasks: Sequence[Task], notes: list[str]) -> Grid:
    from funsearch.compare import verdicts  # imports SciPy

    return Grid(
        specs=[task.name for task in tasks],
        cells=[cell for task in tasks for _, cell in task.methods],
        floors={task.name: task.floor for task in tasks if task.floor},
        differences=verdicts.differences(tasks, notes.append),
        aggregate=verdicts.aggregates(tasks, notes.append),
        notes=list(dict.fromkeys(notes)),
    )


def _group(database: Database, spec: Spec, entry: Entry, note: Notify) -> Group:
    """An entry's runs and trainings as one method, with exactly the seeds that it asks for."""
    found = gather(
        database,
        spec,
        note,
        runs=entry.runs,
        trainings=entry.trainings,
        seeds=entry.seeds,
        score_lacking=to_stderr,
    )
    if len(found) > 1:
        note(
            f"{entry.method} pools seeds that were made differently: {'; '.join(each.name for each in found)}"
        )
    seeds = {seed.seed: seed for group in found for seed in group.seeds}
    reasons = {seed: reason for group in found for seed, reason in group.missing}
    base = max(found, key=lambda group: len(group.seeds), default=Group("", "program", "", "", None, []))
    return dataclasses.replace(
        base,
        name=entry.method,
        seeds=[seeds[seed] for seed in entry.seeds if seed in seeds],
        missing=[(seed, reasons.get(seed, "no finished run")) for seed in entry.seeds if seed not in seeds],
        chosen_on=entry.chosen_on or base.chosen_on,
    )


def _key(spec: Spec) -> tuple[str, str, str]:
    return spec.name, str(spec.path), " ".join(f"{k}={v}" for k, v in sorted(spec.options.items()))


def _named(specs: Iterable[Spec]) -> dict[str, Spec]:
    """Each distinct task by its name, which has the options of a spec that comes with several."""
    distinct = {_key(spec): spec for spec in specs}
    if not distinct:
        raise UsageError("name at least one spec to compare")
    named = {}
    for (name, path, options), spec in distinct.items():
        namesakes = [other for other_name, other, _ in distinct if other_name == name]
        if others := set(namesakes) - {path}:
            raise UsageError(f"{path} and {min(others)} are both named {name}: rename one")
        named[f"{name} {options}".strip() if len(namesakes) > 1 else name] = spec
    return named


def _noter(notes: list[str], task: str) -> Notify:
    return lambda text: notes.append(f"{task}: {text}" if task else text)


def _wanted(names: Sequence[str], asked: Sequence[str]) -> set[str]:
    words = {name: [name, *(word.strip("()") for word in name.split())] for name in names}
    known = dict.fromkeys(word for each in words.values() for word in each)
    for word in asked:
        if word not in known:
            raise UsageError(unknown("method", word, known))
    return {name for name, own in words.items() if not asked or set(own) & set(asked)}
