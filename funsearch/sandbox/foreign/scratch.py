"""The folder that an evaluation works in: a likeness of the task's own, with the candidate in it."""

import contextlib
import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from funsearch.code.files import split_files
from funsearch.sandbox.foreign.mirror import CACHE_TAG, Mirror
from funsearch.spec.kinds import ForeignTask

_SUPPLIED = {
    "openevolve": ("evaluation_result",),
    "shinka": ("core/__init__", "core/wrap_eval"),
}


def files_of(task: ForeignTask, source: str) -> dict[Path, str]:
    """A candidate's texts, by the paths of the user's files that they stand in for."""
    if len(task.files) == 1:
        return {task.program: source}
    return {task.root / path: text for path, text in split_files(source).items()}


@dataclass(frozen=True)
class Scratch:
    """Its `root` is the same for all of a server's evaluations, since compilers' caches remember paths."""

    root: Path
    task: ForeignTask

    @property
    def program(self) -> Path:
        return self.of_candidate(self.task.program)

    @property
    def results(self) -> Path:
        return self.root / "results"

    @property
    def home(self) -> Path:
        return self.root / "home"

    def likeness(self, path: Path) -> Path:
        """Whole paths are kept, so that `../data` leads where it does outside."""
        return self.root / "files" / path.relative_to(path.anchor)

    def of_candidate(self, path: Path) -> Path:
        """In the likeness; or in a second one, if the evaluator needs the initial program in its own."""
        tree = "candidate" if self.task.reads_initial else "files"
        return self.root / tree / path.relative_to(path.anchor)

    def fill(self, mirror: Mirror, caches: Path, files: Mapping[Path, str], seed: str) -> None:
        for folder in (self.results, self.home, self.root / "tmp"):
            folder.mkdir()
        mirror.lay_out(self.likeness)
        shutil.copytree(caches, self.root, symlinks=True, dirs_exist_ok=True)
        _write(self.likeness(self.task.evaluator), self.task.code, self.task.evaluator)
        if self.task.reads_initial:
            mirror.lay_out(self.of_candidate)
            _write(self.likeness(self.task.program), seed, self.task.program)
        for path, text in files.items():
            _write(self.of_candidate(path), text, path)

    def keep_caches(self, target: Path) -> None:
        """Copy what the evaluation left in its home, and in folders of the task that are marked as caches."""
        places = map(self.likeness, self.task.places)
        for folder in (self.home, *(tag.parent for each in places for tag in each.glob(f"*/{CACHE_TAG}"))):
            if folder.resolve() == folder and any(folder.iterdir()):
                with contextlib.suppress(shutil.Error):  # it is raised at the end, for sockets and pipes
                    copy = target / folder.relative_to(self.root)
                    shutil.copytree(folder, copy, symlinks=True, dirs_exist_ok=True)

    def without_place(self, text: str) -> str:
        """The text with paths as the user and the model know them, so that equal errors are equal."""
        task = self.task
        for folder in (self.of_candidate(task.root), self.likeness(task.evaluator.parent)):
            text = text.replace(f"{folder}/", "")
        for tree in ("files", "candidate"):
            text = text.replace(f"{self.root / tree}/", "/")
        return text.replace(f"{self.root}/", "")


def _write(place: Path, text: str, original: Path) -> None:
    place.unlink(missing_ok=True)  # never through a link
    place.write_text(text, encoding="utf-8", errors="replace", newline="")
    if os.access(original, os.X_OK):
        place.chmod(0o755)


def supply_packages(folder: Path, mends_pools: bool) -> None:
    """Packages with the few names that evaluators import from their tools, for subprocesses too."""
    supplied = Path(__file__).with_name("supplied")
    for package, modules in _SUPPLIED.items():
        for module in modules:
            path = folder / package / f"{module}.py"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"from {package} import *\n")
        shutil.copy(supplied / f"{package}.py", folder / package / "__init__.py")
    if mends_pools:
        text = (supplied / "pools.py").read_text(encoding="utf-8")
        (folder / "sitecustomize.py").write_text(f"{text}\n\nmend_pools()\n", encoding="utf-8")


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
