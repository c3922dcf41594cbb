"""Which data files some code reads, and what they hold."""

import contextlib
import hashlib
import os
import site
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

_CODE = (".py", ".pyc", ".so", ".nbi", ".nbc")  # the last two are Numba's cache


@dataclass(eq=False)
class _Recording:
    script: str | None
    read: dict[str, set[int]] = field(default_factory=dict)
    written: set[str] = field(default_factory=set)


_active: list[_Recording] = []


@contextlib.contextmanager
def recording(script: str | None = None) -> Iterator[dict[str, set[int]]]:
    """Note the data files that this process opens for reading inside the block.

    Left out are code, the files of installed packages and of the system, and files that the block also
    writes, such as logs and caches. A file that only compiled code opens is not seen, except by SQLite.

    Args:
        script: the file name of a module that runs inside the block.

    Yields:
        A growing dictionary from each absolute path to the top-level lines of `script` that led to its
        reading.
    """
    _install_hook()
    _active.append(current := _Recording(script))
    try:
        yield current.read
    finally:
        _active.remove(current)


def content_hash(path: Path) -> str | None:
    """A hash of the file's bytes, or None if it is no readable file."""
    try:
        facts = path.stat()
        return _content_hash(path, facts.st_ino, facts.st_size, facts.st_ctime_ns) if path.is_file() else None
    except (OSError, ValueError):
        return None


@lru_cache(maxsize=4096)
def _content_hash(path: Path, *version: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


@cache
def _install_hook() -> None:
    """An audit hook cannot be removed, so one serves all recordings."""
    installed = [Path(os.__file__).parent, Path(__file__).parents[1], *site.getsitepackages()]
    system = ["/proc", "/sys", "/dev", "/etc", "/usr/lib", "/usr/share", site.getusersitepackages()]
    skipped = tuple(f"{folder}/" for folder in [*installed, *system])

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if _active and event in ("open", "sqlite3.connect") and not isinstance(arguments[0], int):
            with contextlib.suppress(OSError, TypeError, ValueError):  # the call itself will complain
                path = os.path.normpath(Path(os.fsdecode(arguments[0])).absolute())
                in_memory = path.startswith("/dev/shm/")
                if not path.endswith(_CODE) and (in_memory or not path.startswith(skipped)):
                    _note(path, writes=event == "open" and bool(arguments[2] & (os.O_WRONLY | os.O_RDWR)))

    sys.addaudithook(hook)


def _note(path: str, *, writes: bool) -> None:
    for each in _active:
        if writes:
            each.written.add(path)
            each.read.pop(path, None)
        elif path not in each.written and Path(path).is_file():
            each.read.setdefault(path, set()).update(_top_level_lines(each.script))


def _top_level_lines(script: str | None) -> Iterator[int]:
    frame = sys._getframe() if script else None
    while frame:
        if (frame.f_code.co_filename, frame.f_code.co_name) == (script, "<module>"):
            yield frame.f_lineno
        frame = frame.f_back
