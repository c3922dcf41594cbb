"""The locks that let several commands write one database. The kernel frees those of a killed process.

Each lock is an empty file in a folder beside the database, held with `flock`.
"""

import errno
import fcntl
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from funsearch.core import FunsearchError

_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)
_RETRY_SECONDS = (0.01, 0.05, 0.2)  # a reader that asks whether a lock is held takes it for a moment
_MACHINE = "machine-"


class InUse(FunsearchError):
    """Another process is writing this run, training or database."""


def is_held(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def are_missing(path: Path) -> bool:
    """Whether this file's file system has no locks."""
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return error.errno in _NO_LOCKS
    return False


class Locks:
    """The locks of one connection."""

    def __init__(self, database: Path) -> None:
        self._database = database
        self.folder = Path(f"{database.resolve()}-locks")
        self._files: dict[str, IO[bytes]] = {}

    def close(self) -> None:
        for name in list(self._files):
            self.release(name)

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Wait for this writer's turn. SQLite's own waiting polls, so busy writers can starve one."""
        self._lock("turn", fcntl.LOCK_EX)
        try:
            yield
        finally:
            fcntl.flock(self._files["turn"], fcntl.LOCK_UN)  # it stays open for the next

    def take(self, name: str) -> bool:
        """Become the only holder of a lock, until `release` or `close`. False if another holds it."""
        for seconds in _RETRY_SECONDS:
            if self._lock(name, fcntl.LOCK_EX | fcntl.LOCK_NB):
                return True
            time.sleep(seconds)
        self.release(name)
        return False

    def release(self, name: str) -> None:
        with self._files.pop(name) as file, suppress(OSError):
            fcntl.flock(file, fcntl.LOCK_UN)  # closing would not do, if a forked child has the file too

    def is_held(self, name: str) -> bool:
        return name in self._files or is_held(self.folder / name)

    def join_machine(self) -> None:
        """Refuse to write beside another machine: SQLite's writers coordinate through shared memory.

        Call it during a turn.
        """
        own = _MACHINE + socket.gethostname()
        for path in self.folder.glob(f"{_MACHINE}*"):
            if path.name == own:
                continue
            if not self.take(path.name):
                raise InUse(
                    f"{self._database} is being written from the machine {path.name.removeprefix(_MACHINE)},"
                    " and SQLite can share a file only within one machine. Give this command its own --db,"
                    " and join the files afterwards with `funsearch merge`"
                )
            self.release(path.name)
        self._lock(own, fcntl.LOCK_SH)

    def _lock(self, name: str, operation: int) -> bool:
        try:
            if name not in self._files:
                self.folder.mkdir(parents=True, exist_ok=True)
                self._files[name] = (self.folder / name).open("a+b")  # NFS locks need both kinds of access
            fcntl.flock(self._files[name], operation)
        except BlockingIOError:
            return False
        except OSError as error:
            if error.errno in _NO_LOCKS:
                raise no_locks(self._database, error.strerror) from None
            raise FunsearchError(f"cannot write the database {self._database}: {error.strerror}") from None
        return True


def no_locks(database: Path, symptom: object) -> FunsearchError:
    return FunsearchError(
        f"cannot write the database {database}: its file system has no locks ({symptom}), as on Lustre or NFS"
        " mounted without flock. Give --db a file on a local disk, such as $TMPDIR/funsearch.db, and copy it"
        " here when the command has ended. `funsearch merge` joins such files"
    )
