"""A program of several files: the initial program, and those that a task's option `edit` adds."""

import glob
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from funsearch.code.files import (
    MAX_FILES,
    MAX_PROJECT_CHARS,
    Files,
    holds_header,
    join_files,
    plain,
    split_files,
)
from funsearch.code.source import read_bytes
from funsearch.core import MAX_PROGRAM_CHARS, FunsearchError, UsageError
from funsearch.spec.forms import SeveralFiles, WholeFile
from funsearch.spec.model import Spec

EXPORT_NOTE = "funsearch-export.txt"  # in a folder that `export` wrote

_GENERATED = ("__pycache__", "node_modules", "openevolve_output")
_SIGNS_OF_OUTPUT = ("pyvenv.cfg", "CACHEDIR.TAG", "CMakeCache.txt", EXPORT_NOTE)
_NOT_SOURCES = (".db", ".sqlite", ".sqlite3", ".db-wal", ".db-shm", ".db-lock", ".patch", ".diff")
_MOST_BYTES = 4 * MAX_PROGRAM_CHARS  # of UTF-8


def with_edit(options: Mapping[str, str] | None, paths: str | Path | Sequence[str | Path]) -> dict[str, str]:
    """`options` with the option that `--edit PATH...` stands for. The working directory is tried first."""
    given = [str(paths)] if isinstance(paths, str | Path) else list(map(str, paths))
    options = dict(options or {})
    if given:
        located = [str(Path(each).absolute()) if _matches(each, Path()) else each for each in given]
        options["edit"] = os.pathsep.join([*filter(None, [options.get("edit")]), *located])
    return options


def relative_patterns(option: str, folder: Path) -> str:
    """The option as it is stored: relative to the task's `folder`, where its paths are tried first."""
    patterns = []
    for pattern in option.split(os.pathsep):
        base = next((each for each in (folder, Path.cwd()) if _matches(pattern, each)), None)
        if base is None:
            raise UsageError(f"--edit: no file or folder matches {pattern!r}")
        patterns.append(os.path.relpath((base / pattern).resolve(), folder))
    return os.pathsep.join(dict.fromkeys(patterns))


def read_project(program: Path, patterns: str, withheld: Sequence[Path]) -> tuple[str, list[str]]:
    """Read the initial program and the files that `patterns` name, relative to its folder.

    Args:
        withheld: the evaluator and the configuration, which a model must not edit.

    Returns:
        The files joined, with the initial program first; and why any file of a folder or pattern is left out.

    Raises:
        FunsearchError: a named file is not fit to be edited, or a limit is passed.
    """
    texts, passed_over, size = {program: exact_text(program)}, {}, 0
    for pattern in patterns.split(os.pathsep):
        named = (program.parent / pattern).resolve()
        if named in withheld:
            raise UsageError(f"--edit {pattern}: that file sets the score, so it cannot be in the program")
        paths = [named] if named.is_file() else _expanded(pattern, program.parent)
        is_of_use = False
        for path in (each for each in paths if each not in withheld):
            try:
                text = exact_text(path)
            except FunsearchError as error:
                if path == named:
                    raise
                passed_over[path] = str(error)
                continue
            size += 0 if path in texts else len(text)
            texts[path], is_of_use = text, True
            if len(texts) > MAX_FILES or size + len(texts[program]) > MAX_PROJECT_CHARS:
                raise UsageError(
                    f"--edit {pattern}: a program has at most {MAX_FILES} files and"
                    f" {MAX_PROJECT_CHARS:,} characters. Name fewer files"
                )
        if not is_of_use:
            raise UsageError(f"--edit {pattern}: there is no text file to edit")
    root = Path(os.path.commonpath([path.parent for path in texts]))
    order = sorted(texts, key=lambda path: (path != program, path))
    source = join_files({path.relative_to(root).as_posix(): texts[path] for path in order})
    return source, list(passed_over.values())


def root_of(program: Path, source: str) -> Path:
    """The folder that a project's paths start from, given its initial program."""
    return program.parents[next(iter(split_files(source))).count("/")]


def one_file(spec: Spec, files: Files, path: str) -> Spec:
    """The spec as if the file at `path` were its whole program, for the code that edits one file.

    Whatever the other `files` mention counts as used from outside, so that no edit drops it as unused.
    """
    assert isinstance(spec.form, SeveralFiles)
    suffix, words = Path(path).suffix, spec.form.evaluator_words
    if suffix == ".py":
        words = words.union(
            re.findall(r"\w+", " ".join(text for each, text in files.items() if each != path))
        )
    seed = plain(split_files(spec.seed).get(path, files[path]))
    return replace(spec, form=WholeFile(suffix=suffix, evaluator_words=words), seed=seed)


def read_candidate(spec: Spec, path: Path) -> str:
    """The seed with the files of a folder, such as an export, in place of its own; or with one file."""
    files = split_files(spec.seed)
    if path.suffix in (".patch", ".diff") and not path.is_dir():
        raise UsageError(
            f"{path} is a patch: name a folder, as `export -o FOLDER` writes, or a candidate's id"
        )
    if path.is_dir():
        given = {name: path / name for name in files if (path / name).is_file()}
    else:
        alike = [name for name in files if path.resolve().as_posix().endswith(f"/{name}")]
        alike = alike or [name for name in files if Path(name).name == path.name]
        given = {max(alike, key=len, default=next(iter(files))): path}
    if not given:
        raise UsageError(f"{path} holds none of the program's files, such as {next(iter(files))}")
    return join_files(files | {name: exact_text(file) for name, file in given.items()})


def exact_text(path: Path) -> str:
    """A file's text with its own line endings, or `FunsearchError` if it cannot be in a program."""
    if not str(path).isprintable():
        raise FunsearchError(f"the name {str(path)!a} has a character that cannot be printed")
    try:
        text = read_bytes(path, _MOST_BYTES).decode()
    except UnicodeError:
        text = "\0"
    if "\0" in text:
        raise FunsearchError(f"{path} is not UTF-8 text")
    if len(text) > MAX_PROGRAM_CHARS:
        raise FunsearchError(f"{path} is over the limit of {MAX_PROGRAM_CHARS:,} characters for a file")
    if holds_header(text):
        raise FunsearchError(f"{path} has a line that funsearch uses to separate a program's files")
    return text


def _matches(pattern: str, base: Path) -> list[Path]:
    """A name that exists is no pattern, even if it has brackets."""
    if not pattern:
        return []
    if os.path.lexists(base / pattern):
        return [base / pattern]
    found = glob.glob(pattern, root_dir=base, recursive=True)  # noqa: PTH207 - `Path.glob` takes hidden files
    return [base / each for each in sorted(found)]


def _expanded(pattern: str, base: Path) -> Iterator[Path]:
    """Without links, which may lead anywhere, and without hidden files, which may hold keys."""
    for match in _matches(pattern, base):
        for path in _below(match.resolve()) if match.is_dir() else [match]:
            is_hidden = path.name.startswith(".") or path.name.endswith(_NOT_SOURCES)
            if path.is_file() and not (path.is_symlink() or is_hidden):
                yield path.resolve()


def _below(top: Path) -> Iterator[Path]:
    for folder, folders, names in os.walk(top):
        folders[:] = sorted(name for name in folders if not _is_generated(Path(folder, name)))
        yield from (Path(folder, name) for name in sorted(names))


def _is_generated(folder: Path) -> bool:
    if folder.name.startswith(".") or folder.name.endswith(".db-locks") or folder.name in _GENERATED:
        return True
    return any((folder / sign).exists() for sign in _SIGNS_OF_OUTPUT)
