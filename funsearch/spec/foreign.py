"""Tasks written for OpenEvolve and ShinkaEvolve. Loading one reads its files and runs none of them."""

import ast
import contextlib
import hashlib
import math
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from funsearch.code.files import plain, split_files
from funsearch.code.regions import fixed_text
from funsearch.code.source import bare, canonical, parse, read_source, text_of
from funsearch.core import MAX_PROGRAM_CHARS, FunsearchError, UsageError, unknown
from funsearch.spec import configs, project
from funsearch.spec.decorators import EvolveOptions, RunOptions
from funsearch.spec.forms import ProgramForm, SeveralFiles, WholeFile
from funsearch.spec.kinds import Access, ForeignTask
from funsearch.spec.model import Spec, compile_statements

_OPTIONS = (
    "evaluator", "config", "edit", "context", "timeout", "memory_mb", "read", "env", "network", "gpu",
    "unconfined",
)  # fmt: skip
_VARIABLE = re.compile(r"""(?:environ(?:\.get)?|getenv) ?[\[(]\s*["'](\w+)["'](?!\] *=[^=])""")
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
    """`path` is a task's folder or its initial program. Files in `options` are stored relative to it.

    `text` stands in for the initial program's own, or for all the files of a project.
    """
    for name in options.keys() - _OPTIONS:
        raise UsageError(unknown(f"option of {path.name}:", name, _OPTIONS))
    program = initial_program(path) if path.is_dir() else path
    if program is None:
        raise UsageError(
            f"{path} holds neither initial.py and evaluate.py, nor initial_program.py and evaluator.py"
        )
    options = _relative(options, program.parent)
    task, config = _task(program, options)
    task, text, warnings = _with_program(task, options.get("edit"), text)
    texts = {task.root / name: plain(each) for name, each in split_files(text).items()} or {program: text}
    code = _code_of(task, texts)
    modules = _local_modules(task, [task.code, *texts.values()])
    task = replace(
        task,
        reads_initial=len(texts) == 1 and _reads_initial(task, modules),
        variables_read=frozenset(_VARIABLE.findall("\n".join([task.code, text, *modules]))),
    )
    settings = (task.tool, task.thresholds, task.features, task.seconds, sorted(task.arguments.items()))
    code += [canonical(task.code), *modules, repr(settings)]
    code += [] if task.access == Access() else [repr(task.access)]
    return Spec(
        name=path.stem,
        path=path,
        text=text,
        digest=hashlib.sha256("\0".join(code).encode(errors="replace")).hexdigest()[:16],
        options=options,
        form=_form(task, options),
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
        warnings=warnings,
    )


def _relative(options: Mapping[str, str], folder: Path) -> dict[str, str]:
    options = dict(options)
    for name in options.keys() & {"evaluator", "config"}:
        options[name] = os.path.relpath(_existing(options[name], folder, f"{name} file"), folder)
    if "read" in options:
        places = (_existing(each, folder, "file or folder") for each in options["read"].split(os.pathsep))
        options["read"] = os.pathsep.join(os.path.relpath(each, folder) for each in places)
    if "edit" in options:
        options["edit"] = project.relative_patterns(options["edit"], folder)
    return options


def _with_program(
    task: ForeignTask, edit: str | None, text: str | None
) -> tuple[ForeignTask, str, tuple[str, ...]]:
    """The task with its program's files, the seed, and warnings about files that were passed over."""
    warnings: tuple[str, ...] = ()
    if edit and not split_files(text):
        withheld = [task.evaluator, *filter(None, [task.config])]
        source, passed_over = project.read_project(task.program, edit, withheld)
        text = source if len(split_files(source)) > 1 else text
        if passed_over:
            count = f"{len(passed_over)} files; for one," if len(passed_over) > 1 else "a file:"
            warnings = (f"--edit passes over {count} {passed_over[0]}.",)
    if edit and text and (names := list(split_files(text))):
        root = project.root_of(task.program, text)
        return replace(task, root=root, files=tuple(root / name for name in names)), text, warnings
    text = read_source(task.program) if text is None else text
    if len(text) > MAX_PROGRAM_CHARS:
        raise FunsearchError(f"{task.program} is over the limit of {MAX_PROGRAM_CHARS:,} characters")
    if split_files(text):
        raise UsageError(f"{task.program} holds several files, as `show` prints them: export them instead")
    return task, text, warnings


def _code_of(task: ForeignTask, texts: Mapping[Path, str]) -> list[str]:
    """What the digest takes from the program's files."""
    code = []
    for path, text in texts.items():
        with _located(path):
            code += [canonical(text), fixed_text(text)]
        code += [str(path.relative_to(task.root))] if len(texts) > 1 else []
    return code


def _form(task: ForeignTask, options: Mapping[str, str]) -> ProgramForm:
    words = frozenset(re.findall(r"\w+", task.code))
    if len(task.files) == 1:
        return WholeFile(suffix=task.program.suffix, evaluator_words=words)
    context = math.ceil(_positive(options, "context", 0)) if "context" in options else None
    return SeveralFiles(evaluator_words=words, context=context)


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


def _task(program: Path, options: Mapping[str, str]) -> tuple[ForeignTask, configs.Config]:
    folder = program.parent
    evaluator = (
        (folder / options["evaluator"]).resolve() if "evaluator" in options else evaluator_beside(program)
    )
    if evaluator is None or not evaluator.is_file():
        raise UsageError(f"{program} needs an evaluator file: give one with --evaluator")
    code = read_source(evaluator)
    with _located(evaluator):
        tree = parse(code, str(evaluator))
    defines = any(getattr(node, "name", "") == "evaluate" for node in tree.body)
    signs = [evaluator.name == "evaluate.py", not defines, "--results_dir" in code]
    is_shinka = sum(signs) >= 2  # either tool's evaluator may show one sign of the other's
    named = (folder / options["config"]).resolve() if "config" in options else None
    folders = list(dict.fromkeys([folder, evaluator.parent]))
    config = configs.shinka(folders, named) if is_shinka else configs.openevolve(folders, named)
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
        unconfined=_yes(options, "unconfined"),
        access=_access(options),
        root=folder,
        files=(program,),
        reads_initial=False,
        variables_read=frozenset(),
    )
    return task, config


def _yes(options: Mapping[str, str], name: str) -> bool:
    if options.get(name, "no") not in ("yes", "no"):
        raise UsageError(f"the option {name} is yes or no, not {options[name]!r}")
    return options.get(name) == "yes"


def _access(options: Mapping[str, str]) -> Access:
    names = tuple(sorted(set(re.findall(r"[^:,]+", options.get("env", "")))))
    if not all(re.fullmatch(r"[A-Za-z_]\w*", name) for name in names):  # not repeated: it may hold a secret
        raise UsageError(
            "the option env takes names, as in env=API_KEY:LEVEL. Set their values in your shell"
        )
    for name in {"HOME", "TMPDIR"}.intersection(names):
        raise UsageError(f"the option env cannot pass on {name}: each evaluation has its own")
    values = {name: os.environ[name] for name in names if name in os.environ}
    return Access(names, _yes(options, "network"), _yes(options, "gpu"), values)


def _reads_initial(task: ForeignTask, modules: Sequence[str]) -> bool:
    """Whether the evaluator takes the candidate's path and yet names the initial program: a baseline."""
    tree = bare(parse(task.code))
    if task.tool == "OpenEvolve":  # which never runs it as a script
        tree.body = [node for node in tree.body if "__name__ ==" not in text_of(node).partition("\n")[0]]
        stages = [node for node in tree.body if isinstance(node, ast.FunctionDef) and "evaluate" in node.name]
        paths = {each.arg for node in stages for each in node.args.args[:1]}
        if paths and not any(isinstance(node, ast.Name) and node.id in paths for node in ast.walk(tree)):
            return False
    code = re.sub(r"default='[^']*'", "", "\n".join([text_of(tree), *modules]))
    name, stem = re.escape(task.program.name), re.escape(task.program.stem)
    imports = rf"|^ *(from|import) {stem}\b|import_module\('{stem}'" if task.program.suffix == ".py" else ""
    return bool(re.search(rf"""['"/ ]{name}['" ]{imports}""", code, re.MULTILINE))


def _positive(options: Mapping[str, str], name: str, default: float) -> float:
    with contextlib.suppress(ValueError):
        if 0 < (value := float(options.get(name, default))) < 1e9:
            return value
    raise UsageError(f"the option {name} must be a positive number, not {options.get(name, default)!r}")


def _features(task: ForeignTask) -> tuple[str, ...]:
    """OpenEvolve's own `diversity` depends on its population, so no evaluation can give it."""
    reported = re.search(r"""["']diversity["']|\bdiversity=""", task.code)
    return tuple(name for name in task.features if name != "diversity" or reported)


def _local_modules(task: ForeignTask, texts: Sequence[str]) -> list[str]:
    """The code of the modules beside the evaluator that these texts import, directly or not."""
    found: dict[Path, str] = dict.fromkeys([*task.files, task.evaluator], "")
    waiting = list(texts)
    seen: set[str] = set()
    for text in waiting:  # grows as it goes
        for name in {each.partition(".")[0] for each in imported(text, everywhere=True)} - seen:
            seen.add(name)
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
