"""The folder that an evaluation works in: a likeness of the task's own, with the candidate in it."""

import contextlib
import os
import re
import shutil
import site
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from funsearch.sandbox.limits import is_withheld
from funsearch.spec.model import ForeignTask

_COPIED_FILES, _COPIED_BYTES = 200, 256_000  # smaller files are copies, which an evaluator may overwrite
_KEY = re.compile(rb"(?im)^([ \t-]*\w*api_key[ \t]*:).*$")
_SYSTEM = """/usr /bin /sbin /lib /lib32 /lib64 /etc/ld.so.cache /etc/alternatives /etc/fonts /etc/localtime
    /etc/mime.types /dev/zero /dev/random /dev/urandom /proc/cpuinfo /proc/meminfo /sys/devices/system/cpu"""
_SUPPLIED = {
    "openevolve": ("evaluation_result",),
    "shinka": ("core/__init__", "core/wrap_eval"),
}


@dataclass(frozen=True)
class Scratch:
    root: Path
    task: ForeignTask

    @property
    def program(self) -> Path:
        return self.root / "candidate" / f"main{self.task.program.suffix}"

    @property
    def results(self) -> Path:
        return self.root / "candidate" / "results"

    def likeness(self, path: Path) -> Path:
        """Whole paths are kept, so that `../data` leads where it does outside."""
        return self.root / "files" / path.relative_to(path.anchor)

    def fill(self, source: str) -> list[Path]:
        """Lay the folder out. Returns what its links lead to, which must be readable."""
        for folder in (self.results, self.root / "tmp", *map(self.likeness, self.task.folders)):
            folder.mkdir(parents=True, exist_ok=True)
        self.program.write_text(source, encoding="utf-8", errors="replace")
        self.likeness(self.task.evaluator).write_text(self.task.code, encoding="utf-8")
        readable, copies = [self.task.evaluator], 0
        for path in _entries(self.task):
            place = self.likeness(path)
            with contextlib.suppress(OSError):  # unreadable, or there already
                place.parent.mkdir(parents=True, exist_ok=True)
                is_config = path.suffix in (".yaml", ".yml") and path.is_file()
                is_small = path.is_file() and copies < _COPIED_FILES and path.stat().st_size < _COPIED_BYTES
                if is_config and _KEY.search(text := path.read_bytes()):
                    place.write_bytes(_KEY.sub(rb"\1 null", text))
                    continue
                readable.append(path)
                if is_small and not place.exists():
                    copies += 1
                    shutil.copy(path, place)
                else:
                    place.symlink_to(path)
        return readable


def _entries(task: ForeignTask) -> Iterator[Path]:
    """What an evaluation may read. Hidden files (`.env`) and databases stay out, unless they are named."""

    def holds_task(path: Path) -> bool:
        return any(folder.is_relative_to(path) for folder in task.folders)

    folders = [*task.folders, *filter(holds_task, task.readable)]
    for folder in folders:  # grows as it goes
        for path in sorted(folder.iterdir()):
            if holds_task(path):
                folders += [path] * (path not in folders)
            elif not is_withheld(path.name):
                yield path
    yield from (path for path in task.readable if not holds_task(path))


def installed() -> list[Path]:
    """Python, its packages, and the system's programs and libraries."""
    python = [sys.prefix, sys.base_prefix, *site.getsitepackages(), site.getusersitepackages()]
    return [Path(each) for each in (*python, *_SYSTEM.split())]


def supply_packages(folder: Path) -> None:
    """Packages with the few names that evaluators import from their tools, for subprocesses too."""
    for package, modules in _SUPPLIED.items():
        for module in modules:
            path = folder / package / f"{module}.py"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"from {package} import *\n")
        shutil.copy(Path(__file__).with_name("supplied") / f"{package}.py", folder / package / "__init__.py")


def size_on_disk(folder: Path) -> tuple[int, int]:
    """Bytes and entries below a folder that is being changed."""
    size = count = 0
    waiting = [str(folder)]
    while waiting:
        with contextlib.suppress(OSError), os.scandir(waiting.pop()) as entries:
            for entry in entries:
                size, count = size + entry.stat(follow_symlinks=False).st_blocks * 512, count + 1
                waiting += [entry.path] * entry.is_dir(follow_symlinks=False)
    return size, count
