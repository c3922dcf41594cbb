"""Finds the spec of a stored run on this machine, without running anything that only the database holds."""

from collections.abc import Mapping
from pathlib import Path

from funsearch.code.files import plain, split_files
from funsearch.code.source import read_source
from funsearch.core import FunsearchError
from funsearch.evaluation.comparable import stored_identity
from funsearch.islands_db import Row
from funsearch.spec.foreign import initial_program
from funsearch.spec.gym_ids.names import SHIFTS, id_of, parse_shift
from funsearch.spec.identity import identity_of
from funsearch.spec.loader import bundled, load_spec
from funsearch.spec.model import Spec, is_from_python
from funsearch.spec.released import is_upgrade

ADVICE = " If you trust that copy, save it under that name and pass it with --spec"


def trusted_spec(stored: Row, named: Path | None = None) -> Spec:
    """The stored spec, loaded from a file of this machine; else an error that says why it is not.

    Loading a spec runs it, and a database may come from anyone. So its text is never run, and its path
    only when that file holds the same text.
    """
    own = Path(stored["path"])
    if is_from_python(own):
        raise FunsearchError("the evaluator was a Python callable, which is not stored. api.compare takes it")
    candidates = [named, own if _holds(own, stored["text"]) else None, bundled().get(stored["name"])]
    if named is not None and named.stem != stored["name"]:
        raise FunsearchError(f"{named} is not used, since this run's spec must be named {stored['name']}.py")
    files = [file for file in candidates if file is not None and file.stem == stored["name"]]
    if (id := id_of(own)) and named is None:
        if _imports_modules(id, stored["options"]):
            raise FunsearchError(
                f"{id} imports a module that the database names. If you trust it, add --spec {id}"
            )
        files = [own]
    for file in files:
        spec = load_spec(file, options=stored["options"])
        if _scores_as_stored(spec, stored):
            return spec
    cause = "has changed since" if files else "is not on this machine with the same text"
    raise FunsearchError(
        f"the spec {stored['name']}.py {cause}, and the copy in a database is never run.{ADVICE}"
    )


def _imports_modules(id: str, options: Mapping[str, str]) -> bool:
    """Whether making these environments would import code that the stored text chooses."""
    others = [parse_shift(name, options[name]).env or "" for name in SHIFTS if name in options]
    return "path" in options or any(":" in each for each in (id, *others))


def _holds(path: Path, text: str) -> bool:
    try:
        file = initial_program(path) if path.is_dir() else path
        texts = [plain(each) for each in split_files(text).values()] or [text]  # a project has several
        return path.is_absolute() and file is not None and file.is_file() and read_source(file) in texts
    except (OSError, FunsearchError):
        return False


def _scores_as_stored(spec: Spec, stored: Row) -> bool:
    """Whether a loaded spec has the stored one's evaluator, limits and instances."""
    if spec.digest == stored["digest"] or is_upgrade(spec, stored):
        return True
    now, then = identity_of(spec), stored_identity(spec, stored)
    return now.task == then.task and then.splits.items() <= now.splits.items()
