"""Tasks written for OpenEvolve and ShinkaEvolve. Loading one reads its files and runs none of them."""

import ast
import contextlib
import hashlib
import math
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from funsearch.code.regions import fixed_text
from funsearch.code.source import canonical, parse, read_source
from funsearch.core import MAX_PROGRAM_CHARS, FunsearchError, UsageError, unknown
from funsearch.spec import configs
from funsearch.spec.decorators import EvolveOptions, RunOptions
from funsearch.spec.forms import WholeFile
from funsearch.spec.kinds import ForeignTask
from funsearch.spec.model import Spec, compile_statements

_OPTIONS = ("evaluator", "config", "timeout", "memory_mb", "read", "unconfined")
_SECONDS, _MEMORY_MB = 300, 2048


def initial_program(folder: Path) -> Path | None:
    """The seed of a task folder; None for any other folder."""
    for stem, evaluator in (("initial", "evaluate.py"), ("initial_program", "evaluator.py")):
        found = sorted(folder.glob(f"{stem}.*"), key=lambda each: (each.suffix != ".py", each.name))
        if found and (folder / evaluator).is_file():
            return found[0]
    return None


def evaluator_beside(program: Path) -> Path | None:
    """The evaluator that goes with a file named as those tools name their seeds."""
    name = {"initial": "evaluate.py", "initial_program": "evaluator.py"}.get(program.stem)
    return program.with_name(name) if name and program.with_name(name).is_file() else None


def load_task(path: Path, options: Mapping[str, str], text: str | None) -> Spec:
    """`path` is a task's folder or its initial program. Files in `options` are stored relative to it."""
    for name in options.keys() - _OPTIONS:
        raise UsageError(unknown(f"option of {path.name}:", name, _OPTIONS))
    program = initial_program(path) if path.is_dir() else path
    if program is None:
        raise UsageError(
            f"{path} holds neither initial.py and evaluate.py, nor initial_program.py and evaluator.py"
        )
    folder, options = program.parent, dict(options)
    for name in options.keys() & {"evaluator", "config"}:
        options[name] = os.path.relpath(_existing(options[name], folder, f"{name} file"), folder)
    evaluator = (
        (folder / options["evaluator"]).resolve() if "evaluator" in options else evaluator_beside(program)
    )
    if evaluator is None or not evaluator.is_file():
        raise UsageError(f"{program} needs an evaluator file: give one with --evaluator")
    if "read" in options:
        places = (_existing(each, folder, "file or folder") for each in options["read"].split(os.pathsep))
        options["read"] = os.pathsep.join(os.path.relpath(each, folder) for each in places)
    text = read_source(program) if text is None else text
    if len(text) > MAX_PROGRAM_CHARS:
        raise FunsearchError(f"{program} is over the limit of {MAX_PROGRAM_CHARS:,} characters")
    with _located(program):
        fixed = fixed_text(text)
    task, config = _task(program, evaluator, options)
    code = [canonical(text), fixed, canonical(task.code), *_local_modules(task, text)]
    settings = (task.tool, task.thresholds, task.features, task.seconds, sorted(task.arguments.items()))
    return Spec(
        name=path.stem,
        path=path,
        text=text,
        digest=hashlib.sha256("\0".join([*code, repr(settings)]).encode(errors="replace")).hexdigest()[:16],
        options=options,
        form=WholeFile(suffix=program.suffix, evaluator_words=frozenset(re.findall(r"\w+", task.code))),
        kind=task,
        evaluator="",
        seed=text,
        seed_lines=(),
        preface="",
        system_prompt=config.message,
        prelude="",
        imports=frozenset(),
        run=RunOptions(features=_features(task)),
        evolve=EvolveOptions(),
        splits={"train": [()]},
        namespace={},
        dependents=compile_statements([], path),
    )


def _existing(name: str, folder: Path, what: str) -> Path:
    for path in (folder / name, Path(name)):
        if path.exists():
            return path.resolve()
    raise UsageError(f"there is no {what} {name}")


@contextlib.contextmanager
def _located(path: Path) -> Iterator[None]:
    try:
        yield
    except SyntaxError as error:
        raise FunsearchError(f"{path}:{error.lineno or 1}: SyntaxError: {error.msg}") from None


def _task(program: Path, evaluator: Path, options: Mapping[str, str]) -> tuple[ForeignTask, configs.Config]:
    code, folder = read_source(evaluator), program.parent
    with _located(evaluator):
        tree = parse(code, str(evaluator))
    defines = any(getattr(node, "name", "") == "evaluate" for node in tree.body)
    signs = [evaluator.name == "evaluate.py", not defines, "--results_dir" in code]
    is_shinka = sum(signs) >= 2  # either tool's evaluator may show one sign of the other's
    named = (folder / options["config"]).resolve() if "config" in options else None
    folders = list(dict.fromkeys([folder, evaluator.parent]))
    config = configs.shinka(folders, named) if is_shinka else configs.openevolve(folders, named)
    if options.get("unconfined", "no") not in ("yes", "no"):
        raise UsageError(f"the option unconfined is yes or no, not {options['unconfined']!r}")
    task = ForeignTask(
        tool="ShinkaEvolve" if is_shinka else "OpenEvolve",
        program=program,
        evaluator=evaluator,
        code=code,
        config=config.path,
        seconds=_positive(options, "timeout", config.seconds or _SECONDS),
        memory_mb=math.ceil(_positive(options, "memory_mb", config.memory_mb or _MEMORY_MB)),
        thresholds=config.thresholds,
        features=config.features,
        arguments=config.arguments,
        readable=tuple(
            (folder / each).resolve() for each in options.get("read", "").split(os.pathsep) if each
        ),
        unconfined=options.get("unconfined") == "yes",
    )
    return task, config


def _positive(options: Mapping[str, str], name: str, default: float) -> float:
    with contextlib.suppress(ValueError):
        if 0 < (value := float(options.get(name, default))) < 1e9:
            return value
    raise UsageError(f"the option {name} must be a positive number, not {options.get(name, default)!r}")


def _features(task: ForeignTask) -> tuple[str, ...]:
    """OpenEvolve's own `diversity` depends on its population, so no evaluation can give it."""
    reported = re.search(r"""["']diversity["']|\bdiversity=""", task.code)
    return tuple(name for name in task.features if name != "diversity" or reported)


def _local_modules(task: ForeignTask, seed: str) -> list[str]:
    """The code of the modules beside the evaluator that it or the seed imports, directly or not."""
    found: dict[Path, str] = {task.program: "", task.evaluator: ""}
    waiting = [task.code, seed]
    for text in waiting:  # grows as it goes
        for name in {each.partition(".")[0] for each in imported(text, everywhere=True)}:
            for folder in task.folders:
                package = sorted((folder / name).rglob("*.py")) if name else []
                for file in [folder / f"{name}.py", *package]:
                    if file not in found and file.is_file():
                        waiting.append(read_source(file))
                        found[file] = canonical(waiting[-1])
    return [found[file] for file in sorted(found) if found[file]]


def imported(text: str, *, everywhere: bool = False) -> Iterator[str]:
    """The modules that a text imports at its top level, or `everywhere`, if it is Python."""
    with contextlib.suppress(SyntaxError):
        tree = parse(text)
        for node in ast.walk(tree) if everywhere else tree.body:
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module:
                yield from (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))
