"""Opening a database safely: any number of writers and readers, and faults that name their cause."""

import functools
import json
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, Self

import sqlite_utils

from funsearch.core import FunsearchError
from funsearch.islands_db import locks, schema

DEFAULT_PATH = Path("funsearch.db")
Row = dict[str, Any]
Parameters = Sequence[Any] | Mapping[str, Any]

_compact_json = json.JSONEncoder(separators=(",", ":")).encode
_COPY = "copy.db"
_KEPT = "Everything stored so far is kept"
_CAUSES = {
    sqlite3.SQLITE_FULL: f"the disk is full. {_KEPT}: free some space and repeat the command",
    sqlite3.SQLITE_IOERR: f"writing failed; the disk may be full or over quota. {_KEPT}",
    sqlite3.SQLITE_BUSY: f"another program has locked it. {_KEPT}: close that program and repeat the command",
    sqlite3.SQLITE_CORRUPT: "it is corrupt. Use another --db; sqlite3's `.recover` may rescue its rows",
    sqlite3.SQLITE_NOTADB: "it is not a SQLite database, or its header is corrupt. It was left untouched",
    sqlite3.SQLITE_CANTOPEN: "it cannot be opened. Check the path and its permissions",
    sqlite3.SQLITE_READONLY: "it is read-only",
}
_LOCKING_FAILED = (sqlite3.SQLITE_IOERR_LOCK, sqlite3.SQLITE_IOERR_RDLOCK, sqlite3.SQLITE_IOERR_SHMLOCK)


class Database:
    """A connection to a funsearch database.

    With `write=True` the file is created or upgraded if need be. Without it the file is never changed: one
    of an older format is read through an upgraded copy. Raises `FunsearchError` if the file cannot be used.
    """

    def __init__(self, path: str | Path = DEFAULT_PATH, *, write: bool = False) -> None:
        self.path, self._writes = Path(path), write
        self._db: sqlite_utils.Database | None = None
        if not write and not self.path.is_file():
            raise FunsearchError(
                f"there is no database {self.path}. Run `funsearch evolve`, or name one with --db"
            )
        self.locks = locks.Locks(self.path)
        try:
            with self._explained():
                self._open_writer() if write else self._open_reader()
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._writes and self._db is not None:
            # SQLite does this only for the last connection, and people copy the file without its log.
            with suppress(sqlite3.Error):
                self.connection.execute("pragma wal_checkpoint(passive)")
        self.close()

    def close(self) -> None:
        if self._db is not None:
            self._db.close()
        self._db = None
        self.locks.close()

    @property
    def connection(self) -> sqlite3.Connection:
        assert self._db is not None, "the database is closed"
        connection: sqlite3.Connection = self._db.conn
        return connection

    def rows(self, sql: str, parameters: Parameters = ()) -> Iterator[Row]:
        with self._explained():
            cursor = self.connection.execute(sql, parameters)
            names = [column[0] for column in cursor.description or ()]
            # A connection with a query still open cannot begin to write once another has written.
            for values in cursor.fetchall() if self._writes else cursor:
                yield dict(zip(names, values, strict=True))

    def row(self, sql: str, parameters: Parameters = ()) -> Row | None:
        return next(iter(list(self.rows(sql, parameters))), None)

    def value(self, sql: str, parameters: Parameters = ()) -> Any:
        """The first column of the first row, or None."""
        return next(iter((self.row(sql, parameters) or {}).values()), None)

    def freeze(self) -> None:
        """Make every later query of this reader see the same moment of a running search."""
        self.connection.execute("begin")

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All or nothing. Every other writer waits meanwhile, so keep it short, and never await inside."""
        assert self._db is not None, "the database is closed"
        if self.connection.in_transaction:
            with self._explained(), self._db.atomic():
                yield
        else:
            with self._explained(), self.locks.turn(), _transaction(self.connection):
                yield

    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> int:
        """Run one writing statement, and return the id of the last row inserted."""
        if not self.connection.in_transaction:
            with self.transaction():
                return self.execute(sql, parameters)
        with self._explained():
            return self.connection.execute(sql, [_storable(value) for value in parameters]).lastrowid or 0

    def insert(self, table: str, row: Mapping[str, Any], *, replace: bool = False) -> int:
        """Add a row and return its id. Lists and dictionaries are stored as JSON."""
        verb, marks = "replace" if replace else "insert", ", ".join("?" * len(row))
        return self.execute(f"{verb} into {table} ({', '.join(row)}) values ({marks})", list(row.values()))

    def update(self, table: str, id: int, columns: Mapping[str, Any]) -> None:
        assignments = ", ".join(f"{name} = ?" for name in columns)
        self.execute(f"update {table} set {assignments} where id = ?", [*columns.values(), id])

    def check(self) -> None:
        """Refuse to build on a damaged file."""
        if self.value("pragma quick_check(1)") != "ok":
            raise FunsearchError(f"cannot use the database {self.path}: {_CAUSES[sqlite3.SQLITE_CORRUPT]}.")

    def is_running(self, uid: str) -> bool:
        """Whether some process is writing the run with this `uid` now."""
        return self.locks.is_held(run_lock(uid)) or self._has_format_1_writer()

    def has_writer(self) -> bool:
        """Whether some process is writing a run now."""
        return any(self.is_running(uid) for uid in self._said_to_run())

    def _said_to_run(self) -> list[str]:
        return [row["uid"] for row in self.rows("select uid from runs where state = 'running'")]

    def _has_format_1_writer(self) -> bool:
        """The release that wrote format 1 locks the whole database, with a file of its own."""
        return locks.is_held(Path(f"{self.path.resolve()}-lock"))

    def _connect(self, path: Path, mode: str) -> bool:
        """Says whether the file has the current format."""
        if self._db is not None:
            self._db.close()
        self._db = _connect(path, mode)
        return schema.is_current(self._db, self.path)

    def _open_reader(self) -> None:
        path = self.path.resolve()
        try:
            in_place, current = True, self._connect(path, "mode=ro")
        except sqlite3.OperationalError as error:
            # In a read-only folder, or without locks, SQLite cannot set up the files that readers share.
            unwritable = error.sqlite_errorcode & 0xFF in (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY)
            if not (unwritable or locks.are_missing(path)):
                raise
            in_place, current = False, not _wal(path).exists() and self._connect(path, "immutable=1")
        if not current:
            self._folder = _upgraded_copy(self.path, _version_of(path), in_place=in_place)
            self._connect(Path(self._folder.name, _COPY), "immutable=1")

    def _open_writer(self) -> None:
        with self.locks.turn():
            self.locks.join_machine()
            if not self._connect(self.path.resolve(), "mode=rwc"):
                if self._has_format_1_writer():
                    raise locks.InUse(
                        f"an older funsearch is writing to {self.path}, which cannot be upgraded until that"
                        " ends. Wait for it, or give this command its own --db"
                    )
                self.check()
                self.connection.execute("pragma journal_mode = wal")
                assert self._db is not None
                with _transaction(self.connection):
                    schema.upgrade(self._db)
            self.connection.execute("pragma journal_mode = wal")
        self.connection.execute("pragma synchronous = normal")  # with WAL, a killed process loses no commit
        self.connection.execute("pragma foreign_keys = on")
        with self.transaction():
            for uid in self._said_to_run():
                if not self.is_running(uid):
                    self.execute("update runs set state = 'interrupted' where uid = ?", [uid])

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            code = getattr(error, "sqlite_errorcode", 0)
            if code == sqlite3.SQLITE_INTERRUPT:
                raise KeyboardInterrupt from None
            if code in _LOCKING_FAILED:
                raise locks.no_locks(self.path, error) from None
            cause = _CAUSES.get(code & 0xFF)
            if cause is None:
                raise
            raise FunsearchError(f"cannot use the database {self.path} ({error}): {cause}.") from None


def run_lock(uid: str) -> str:
    return f"run-{uid}"


def _connect(path: Path, mode: str) -> sqlite_utils.Database:
    connection = sqlite3.connect(f"{path.as_uri()}?{mode}", uri=True, check_same_thread=False)
    connection.set_progress_handler(lambda: 0, 100_000)  # lets Ctrl-C reach a long query
    return sqlite_utils.Database(connection, execute_plugins=False)


@contextmanager
def _transaction(connection: sqlite3.Connection) -> Iterator[None]:
    connection.execute("begin immediate")
    with connection:
        yield


def _wal(path: Path) -> Path:
    return Path(f"{path}-wal")


def _version_of(path: Path) -> tuple[object, ...]:
    """Changes whenever the database does."""
    stats = [each.stat() for each in (path, _wal(path)) if each.exists()]
    return path, *((each.st_ino, each.st_size, each.st_mtime_ns) for each in stats if each.st_size)


@functools.lru_cache(maxsize=1)  # a command or the viewer opens its database many times
def _upgraded_copy(path: Path, version: object, *, in_place: bool) -> tempfile.TemporaryDirectory[str]:
    """A folder with a copy in the current format. `in_place`: whether SQLite can read the original."""
    folder, original = tempfile.TemporaryDirectory(prefix="funsearch-"), path.resolve()
    copy = Path(folder.name, _COPY)
    if in_place:
        with closing(_connect(original, "mode=ro")) as source, closing(sqlite3.connect(copy)) as target:
            source.conn.backup(target)
    else:
        try:
            for file, to in ((original, copy), (_wal(original), _wal(copy))):
                if file.exists():
                    shutil.copyfile(file, to)
        except OSError as error:
            raise FunsearchError(
                f"cannot copy {path} to {folder.name} to read it: {error.strerror}"
            ) from None
    with closing(_connect(copy, "mode=rwc")) as db:
        if not schema.is_current(db, path):
            with _transaction(db.conn):
                schema.upgrade(db)
    return folder


def _storable(value: Any) -> Any:
    if value is None or isinstance(value, int | float):
        return value
    if isinstance(value, str):
        return value if value.isascii() else value.encode(errors="backslashreplace").decode()
    if isinstance(value, list | tuple | Mapping):
        return _compact_json(dict(value) if isinstance(value, Mapping) else value)
    return value
