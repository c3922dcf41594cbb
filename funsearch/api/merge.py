"""The function behind `funsearch merge`."""

import dataclasses
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from funsearch.core import FunsearchError, Notify, UsageError
from funsearch.islands_db import DEFAULT_PATH, Database
from funsearch.islands_db.merging import REFUSED, Merge
from funsearch.util.blocking import to_stderr
from funsearch.util.files import companions


def merge(
    *sources: str | Path | Iterable[str | Path], db: str | Path = DEFAULT_PATH, notify: Notify = to_stderr
) -> dict[str, Any]:
    """Copy the runs, trainings and results of other databases into `db`, which is created if need be.

    Args:
        sources: Database files, or lists of them, in any released format. They are never changed. What `db`
            has already is passed over, and a run or training that has gone on since is brought up to date.
        db: The database to add to. If it is among the sources, it is left out of them.
        notify: Receives remarks.

    Returns:
        What `--json` prints: `db`, and for each of `sources` its `file`, the number of `results` added, and
        its `runs` and `trainings`. Each of those has its `source_id`, its `id` in `db`, a `note`, and an
        `outcome` of `added`, `updated` or `unchanged`.

    Raises:
        FunsearchError: If a source cannot be read, before anything is copied. Or, after all else has been
            copied, if a run or training has gone on differently in two files, or is being written in `db`.
    """
    files = _checked(sources, Path(db), notify)
    merged, conflicts = [], []
    with Database(db, write=True) as target:
        target.check()
        for file in files:
            with Database(file) as source:
                work = Merge(source, target)
                work.run()
            summary: dict[str, Any] = {"file": str(file), "runs": [], "trainings": []}
            for each in work.outcomes:
                facts = dataclasses.asdict(each)
                summary[facts.pop("kind") + "s"].append(facts)
                name = f"{each.kind} {each.source_id} of {file} is {each.kind} {each.id} of {db}"
                if each.outcome == REFUSED:
                    conflicts.append(f"{name}, and was not merged: {each.note}.")
                elif each.note:
                    notify(f"{name[0].upper()}{name[1:]}; {each.note}.")
            merged.append(summary | {"results": work.results_added})
    if conflicts:
        raise FunsearchError("\n".join([*conflicts, "Each file keeps its own copy. All else was merged."]))
    return {"db": str(db), "sources": merged}


def _checked(sources: Iterable[Any], db: Path, notify: Notify) -> list[Path]:
    listed = [
        each if isinstance(each, Iterable) and not isinstance(each, str) else [each] for each in sources
    ]
    names = [name for group in listed for name in group]
    if not all(isinstance(name, str | Path) for name in names):
        raise UsageError(f"merge takes the paths of databases, not {names!r}")
    files, beside = [], {each for name in [db, *names] for each in companions(name)}
    for file in map(Path, names):
        if file.resolve() in beside:  # a pattern such as jobs/* matches these too
            continue
        if not file.is_file():
            raise FunsearchError(
                f"{file} is {'a folder' if file.is_dir() else 'missing'}. Nothing was merged"
            )
        if db.exists() and file.samefile(db):
            notify(f"{file} is the database being merged into, so it is not a source.")
            continue
        try:
            with Database(file) as source:
                source.check()
        except FunsearchError as error:
            raise FunsearchError(f"{error}\nNothing was merged: leave {file} out of the sources.") from None
        files.append(file)
    if not files:
        raise UsageError(f"name the databases to merge into {db}; --db names the one to merge into")
    return files
