"""The files that commands write for the user."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from funsearch.core import FunsearchError, UsageError


def companions(db: str | Path) -> list[Path]:
    """What SQLite and our locks keep beside a database."""
    return [Path(f"{Path(db).resolve()}{suffix}") for suffix in ("-wal", "-shm", "-lock", "-locks")]


def check_output(path: Path, db: str | Path) -> None:
    """Refuse a folder, and whatever would overwrite the database."""
    with writing(path):
        if path.is_dir():
            raise UsageError(f"{path} is a folder: name a file")
        kept = [Path(db).resolve(), *companions(db)]
        is_linked = path.exists() and kept[0].exists() and path.samefile(db)
        if is_linked or any(map(path.resolve().is_relative_to, kept)):
            raise UsageError(f"{path} belongs to the database: name another file")


@contextlib.contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turns a failure to write into an error that names the file and the cause."""
    try:
        yield
    except OSError as error:
        raise FunsearchError(f"cannot write {path}: {error.strerror}") from None


def write(path: Path, data: bytes) -> None:
    """Makes the folder if need be."""
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
