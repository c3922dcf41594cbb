"""A likeness of the task's folders, planned once and laid out afresh for each evaluation."""

# Unlike those of `Path`, the tests of `os.path` do not raise where a folder is closed to us.
# ruff: noqa: PTH110, PTH112, PTH113, PTH114

import contextlib
import os
import re
import shutil
import time
from collections.abc import Callable
from pathlib import Path

from funsearch.sandbox.foreign.confinement import Reach
from funsearch.sandbox.limits import is_withheld
from funsearch.spec.kinds import ForeignTask

CACHE_TAG = "CACHEDIR.TAG"  # by which Cargo, among others, marks a folder that it can build again

_COPIED_BYTES = 256_000  # smaller files are copies, which an evaluator may overwrite
_MOST_COPIES, _MOST_BYTES = 500, 16_000_000  # beyond these, links stand in
_KEY = re.compile(rb"(?im)^([ \t-]*\w*api_key[ \t]*:).*$")


class Mirror:
    """All but the program's own files. Hidden files (`.env`) and databases stay out, unless they are named.

    Attributes:
        reach: the originals, to which links and absolute paths lead. In a project, those of the program's
            files are missing, so that an evaluator cannot score them in place of the candidate's.
    """

    def __init__(self, task: ForeignTask) -> None:
        self._folders: list[Path] = []
        self._copies: list[Path] = []
        self._links: list[Path] = []
        self._blanked: dict[Path, bytes] = {}
        self._bytes = 0
        self._rebuilds = len(task.files) > 1 or task.program.suffix == ".rs"
        self._program = set(task.files)
        self._way = {folder for path in (*task.files, task.evaluator) for folder in path.parents}
        self._readable = [task.evaluator] + ([task.program] if len(task.files) == 1 else [])
        self._aliases: dict[Path, Path] = {}  # links that lead to the program, and so must to the candidate
        opened = list(dict.fromkeys([*task.places, *(each for each in task.readable if each in self._way)]))
        others = self._open(opened, task.evaluator) + [
            each for each in task.readable if each not in self._way
        ]
        for path in sorted(dict.fromkeys(others), key=os.path.isdir):  # files get the copies first
            if os.path.isdir(path):
                self._add_subfolder(path)
            else:
                self._add_file(path)
        self.reach = Reach(tuple(self._readable), tuple(each for each in opened if each not in task.folders))

    def _open(self, folders: list[Path], evaluator: Path) -> list[Path]:
        """The entries of `folders`, to which it adds those on the way to the program or the evaluator."""
        entries = []
        for folder in folders:  # grows as it goes
            self._folders.append(folder)
            for path in sorted(folder.iterdir()):
                if path in self._program or path == evaluator:
                    continue
                if path in self._way or (not is_withheld(path.name) and self._is_alias(path)):
                    real = self._aliases.get(path, path)
                    folders += [real] if real in self._way and real not in folders else []
                elif not is_withheld(path.name):
                    entries.append(path)
        return entries

    def _is_alias(self, path: Path) -> bool:
        if os.path.islink(path):
            real = Path(os.path.realpath(path))
            if real in self._program or real in self._way:
                self._aliases[path] = real
        return path in self._aliases

    def _add_file(self, path: Path) -> None:
        with contextlib.suppress(OSError):
            is_config = path.suffix.lower() in (".yaml", ".yml") and path.is_file()
            if is_config and _KEY.search(text := path.read_bytes()):
                self._blanked[path] = _KEY.sub(rb"\1 null", text)
            elif path not in self._program:
                self._readable.append(path)
                self._copy_or_link(path)

    def _copy_or_link(self, path: Path) -> None:
        size = path.stat().st_size if os.path.isfile(path) else _COPIED_BYTES
        if size < _COPIED_BYTES and len(self._copies) < _MOST_COPIES and self._bytes < _MOST_BYTES:
            self._copies.append(path)
            self._bytes += size
        else:
            self._links.append(path)

    def _add_subfolder(self, top: Path) -> None:
        """A small one is copied, so that a build can write there and `..` leads to the candidate."""
        is_build = any(os.path.exists(top / sign) for sign in (CACHE_TAG, "CMakeCache.txt"))
        if top.name == "__pycache__" or (is_build and self._rebuilds):  # they were made of the originals
            return
        self._readable.append(top)
        folders, files = [], []
        for folder, inner, names in os.walk(top):
            inner[:] = [name for name in inner if name != "__pycache__"]
            folders.append(Path(folder))
            files += [Path(folder, name) for name in names]
            files += [Path(folder, name) for name in inner if os.path.islink(Path(folder, name))]
            if len(self._folders) + len(self._copies) + len(folders) + len(files) > _MOST_COPIES:
                self._links.append(top)
                return
        self._folders += folders
        for path in files:
            if not self._is_alias(path):
                self._copy_or_link(path)

    def lay_out(self, likeness: Callable[[Path], Path]) -> None:
        """Copies keep their age, so that `make` takes the candidate's files, written later, for new."""
        past = time.time() - 2
        for folder in self._folders:
            likeness(folder).mkdir(parents=True, exist_ok=True)
        for path, text in self._blanked.items():
            _place(likeness, path).write_bytes(text)
        for path in self._copies:
            with contextlib.suppress(OSError):  # unreadable, or gone
                facts, copy = path.stat(), _place(likeness, path)
                shutil.copyfile(path, copy)
                copy.chmod(facts.st_mode & 0o777 | 0o200)
                os.utime(copy, (past, min(facts.st_mtime, past)))
        aliases = [(path, likeness(real)) for path, real in self._aliases.items()]
        for path, target in [*aliases, *((path, path) for path in self._links)]:
            with contextlib.suppress(OSError):  # there already
                _place(likeness, path).symlink_to(target)


def _place(likeness: Callable[[Path], Path], path: Path) -> Path:
    place = likeness(path)
    if not place.parent.exists():  # that of a file which the user named
        place.parent.mkdir(parents=True)
    return place
