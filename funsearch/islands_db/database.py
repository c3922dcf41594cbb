"""Opening a database safely: one writer, any number of readers, and faults that name their cause."""

import fcntl
import json
import sqlite3
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, Self

import sqlite_utils

from funsearch.core import FunsearchError
from funsearch.islands_db.schema import APPLICATION_ID, migrations

DEFAULT_PATH = Path("funsearch.db")
Row = dict[str, Any]

_compact_json = json.JSONEncoder(separators=(",", ":")).encode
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


class Database:
    """A connection to a funsearch database. With `write=True` it is created if need be, and locked."""

    def __init__(self, path: str | Path = DEFAULT_PATH, *, write: bool = False) -> None:
        self.path = Path(path)
        self._lock: IO[bytes] | None = None
        self._db: sqlite_utils.Database | None = None
        if not write and not self.path.is_file():
            raise FunsearchError(
                f"there is no database {self.path}. Run `funsearch evolve`, or name one with --db"
            )
        try:
            with self._explained():
                self._open_writer() if write else self._open_reader()
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._db is not None:
            self._db.close()
        if self._lock is not None:
            self._lock.close()
        self._db = self._lock = None

    @property
    def connection(self) -> sqlite3.Connection:
        assert self._db is not None, "the database is closed"
        connection: sqlite3.Connection = self._db.conn
        return connection

    def rows(self, sql: str, parameters: Sequence[Any] = ()) -> Iterator[Row]:
        with self._explained():
            cursor = self.connection.execute(sql, parameters)
            names = [column[0] for column in cursor.description or ()]
            for values in cursor:
                yield dict(zip(names, values, strict=True))

    def row(self, sql: str, parameters: Sequence[Any] = ()) -> Row | None:
        return next(iter(list(self.rows(sql, parameters))), None)

    def value(self, sql: str, parameters: Sequence[Any] = ()) -> Any:
        """The first column of the first row, or None."""
        return next(iter((self.row(sql, parameters) or {}).values()), None)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        assert self._db is not None, "the database is closed"
        with self._explained(), self._db.atomic():
            yield

    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> int:
        """Run one writing statement, and return the id of the last row inserted."""
        assert self._db is not None, "the database is closed"
        with self._explained():
            return self._db.execute(sql, [_storable(value) for value in parameters]).lastrowid or 0

    def insert(self, table: str, row: Mapping[str, Any], *, replace: bool = False) -> int:
        """Add a row and return its id. Lists and dictionaries are stored as JSON."""
        verb, marks = "replace" if replace else "insert", ", ".join("?" * len(row))
        return self.execute(f"{verb} into {table} ({', '.join(row)}) values ({marks})", list(row.values()))

    def check(self) -> None:
        """Refuse to build on a damaged file."""
        if self.value("pragma quick_check(1)") != "ok":
            raise FunsearchError(f"cannot use the database {self.path}: {_CAUSES[sqlite3.SQLITE_CORRUPT]}.")

    def has_writer(self) -> bool:
        """Whether some process is writing now."""
        try:
            with self._lock_path.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False

    @property
    def _lock_path(self) -> Path:
        return Path(f"{self.path.resolve()}-lock")

    def _connect(self, mode: str) -> sqlite_utils.Database:
        uri = f"{self.path.resolve().as_uri()}?{mode}"
        self._db = sqlite_utils.Database(
            sqlite3.connect(uri, uri=True, check_same_thread=False), execute_plugins=False
        )
        self.connection.set_progress_handler(lambda: 0, 100_000)  # lets Ctrl-C reach a long query
        return self._db

    def _open_reader(self) -> None:
        try:
            current = self._is_current(self._connect("mode=ro"))
        except sqlite3.OperationalError as error:
            unwritable = error.sqlite_errorcode & 0xFF in (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY)
            if not unwritable or Path(f"{self.path.resolve()}-wal").exists():
                raise
            self.close()  # in a read-only folder SQLite cannot make the files that readers share
            current = self._is_current(self._connect("immutable=1"))
        if not current:
            self.close()
            Database(self.path, write=True).close()
            self._connect("mode=ro")

    def _open_writer(self) -> None:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._lock = self._lock_path.open("ab")
        except OSError as error:
            raise FunsearchError(f"cannot write the database {self.path}: {error.strerror}") from None
        for patience in (0.1, 0.3, 0.6, None):  # readers and brief writers hold the lock for a moment
            try:
                fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if patience is None:
                    raise FunsearchError(
                        f"another funsearch process is writing to {self.path}, which is locked until it ends."
                        " Wait for it, or give this command its own --db"
                    ) from None
                time.sleep(patience)
        db = self._connect("mode=rwc")
        if not self._is_current(db):
            db.execute(f"pragma application_id = {APPLICATION_ID}")
            db.execute("pragma journal_mode = wal")
            migrations.apply(db)
            db.execute(f"pragma user_version = {len(migrations.applied(db))}")
        db.execute("pragma synchronous = normal")  # with WAL, a killed process loses no commit
        db.execute("pragma foreign_keys = on")
        db.execute("update runs set state = 'interrupted' where state = 'running'")

    def _is_current(self, db: sqlite_utils.Database) -> bool:
        """Refuse a database that is not ours or is too new; say whether it has every migration."""
        owner = db.execute("pragma application_id").fetchone()[0]
        if owner != APPLICATION_ID and (owner or db.execute("select 1 from sqlite_master").fetchone()):
            raise FunsearchError(
                f"{self.path} is not a funsearch database. It was left untouched: use another --db"
            )
        with sqlite_utils.Database(memory=True, execute_plugins=False) as empty:
            known = {migration.name for migration in migrations.pending(empty)}
        table = migrations.migrations_table
        applied = (
            {name for (name,) in db.execute(f"select name from {table}")} if db[table].exists() else set()
        )
        if applied - known or db.execute("pragma user_version").fetchone()[0] > len(known):
            raise FunsearchError(
                f"{self.path} was written by a newer funsearch. Upgrade funsearch to open it"
            )
        return applied == known

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code == sqlite3.SQLITE_INTERRUPT:
                raise KeyboardInterrupt from None
            cause = _CAUSES.get(code)
            if cause is None:
                raise
            raise FunsearchError(f"cannot use the database {self.path} ({error}): {cause}.") from None


def _storable(value: Any) -> Any:
    if value is None or isinstance(value, int | float):
        return value
    if isinstance(value, str):
        return value if value.isascii() else value.encode(errors="backslashreplace").decode()
    if isinstance(value, list | tuple | Mapping):
        return _compact_json(dict(value) if isinstance(value, Mapping) else value)
    return value
