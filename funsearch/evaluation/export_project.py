"""Exporting a program of several files, as a patch or as a folder. The user's own files are never written."""

import os
from pathlib import Path, PurePosixPath

from funsearch.code.files import changes, split_files
from funsearch.core import FunsearchError, Notify, UsageError
from funsearch.islands_db import Row
from funsearch.spec.foreign import initial_program
from funsearch.spec.project import EXPORT_NOTE, root_of
from funsearch.util import files
from funsearch.util.text import printable

_PATCHES = (".patch", ".diff")


def is_project(spec: Row) -> bool:
    """Of a row of `specs`."""
    return "edit" in spec["options"] and bool(split_files(spec["text"]))


class ProjectExport:
    """Checks `output` at once, so that a wrong one is refused before anything is run or written."""

    def __init__(self, spec: Row, source: str, output: str | Path | None, db: str | Path) -> None:
        self._seed, self._source, self._files = spec["text"], source, split_files(source)
        for path in map(PurePosixPath, self._files):  # the database may be anyone's
            if path.is_absolute() or ".." in path.parts:
                raise FunsearchError(
                    f"the stored program has a file outside its folder: {printable(str(path))}"
                )
        task = Path(spec["path"])
        program = initial_program(task) if task.is_dir() else task
        self._root = root_of(program, self._seed) if program and program.exists() else None
        self._output = None if output is None else Path(output)
        own = {_identity(self._root / path) for path in self._files} - {None} if self._root else set()
        for target in self._targets():
            files.check_output(target, db)
            if _identity(target) in own:
                raise UsageError(
                    f"{target} is one of your own files, which funsearch never writes. Name another folder,"
                    " or export a patch (-o best.patch) and apply it"
                )

    def _targets(self) -> list[Path]:
        output = self._output
        if output is None or output.suffix.lower() in _PATCHES:
            return [] if output is None else [output]
        is_a_source = output.suffix and output.suffix in {Path(path).suffix for path in self._files}
        if not os.path.isdir(output) and (is_a_source or os.path.exists(output)):  # noqa: PTH110, PTH112
            raise UsageError(
                f"the program has {len(self._files)} files, so {output} cannot hold it: name a folder,"
                " or a file that ends in .patch"
            )
        return [output / path for path in (*self._files, EXPORT_NOTE)]

    def write(self, header: str, notify: Notify) -> str:
        """Write the output, if there is one. Returns the patch, under `header`, which is comment lines."""
        changed = list(changes(self._seed, self._source))
        where = printable(str(self._root or "the project's folder"))
        usage = f"# To apply it, run `git apply FILE` or `patch -p1 < FILE` in {where}\n"
        patch = f"{header}#\n{usage}\n" + "".join(change.diff() for change in changed)
        if not changed:
            notify("This program is the seed itself, so a patch has nothing to change.")
        if self._output and self._output.suffix.lower() not in _PATCHES:
            self._write_folder(self._output, header)
            return patch
        if stale := [
            each.path for each in changed if self._root and not _holds(self._root / each.path, each.old)
        ]:
            notify(f"The patch may not apply: {', '.join(stale)} changed after the run began.")
        if self._output:
            files.write(self._output, patch.encode())
        return patch

    def _write_folder(self, folder: Path, header: str) -> None:
        for path, text in {**self._files, EXPORT_NOTE: header}.items():
            files.write(folder / path, text.encode())
            if self._root and os.access(self._root / path, os.X_OK):
                with files.writing(folder / path):
                    (folder / path).chmod(0o755)


def _identity(path: Path) -> tuple[int, int] | None:
    """The same for all links to one file."""
    try:
        facts = path.resolve().stat()
    except (OSError, RuntimeError):
        return None
    return facts.st_dev, facts.st_ino


def _holds(path: Path, text: str) -> bool:
    try:
        return path.read_bytes() == text.encode()
    except OSError:
        return False
