"""From a spec's text to a `Spec`: running it, and deciding what a model and a candidate see of it."""

import ast
import contextlib
import dataclasses
import hashlib
import importlib
import inspect
import linecache
import re
import sys
import traceback
import types
import zlib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from funsearch.code.outline import Statement, join, outline, providers, users
from funsearch.code.regions import fixed_text, without_markers
from funsearch.code.source import is_bare_constant, parse, read_source, text_of
from funsearch.core import FunsearchError, Split
from funsearch.spec import forks, neighbours, tables
from funsearch.spec.callables import is_library_file
from funsearch.spec.decorators import LOADING, Declarations
from funsearch.spec.forms import MarkedBlocks, OneFunction, ProgramForm, SeveralFunctions
from funsearch.spec.kinds import PlainTask, PlanTask, PolicyTask, TaskKind
from funsearch.spec.model import Inputs, Spec, compile_statements, is_fileless
from funsearch.spec.program import Program, entry_first, find_program
from funsearch.util import reads

_FIRST_SEEDS = {"train": 0, "heldout": 1_000_000, "validation": 2_000_000, "ood": 3_000_000}
_REMEDY = "Load such data inside the evaluator or in `splits=`: see docs/specs.md, Fitting a data file."
_SYSTEM_PROMPT = re.compile(
    r"^#{1,3} *SYSTEM PROMPT[^\n]*\n(.*?)^#{1,3} *END SYSTEM PROMPT[^\n]*\n?", re.I | re.M | re.S
)


def build_spec(
    path: Path, text: str, options: Mapping[str, str], given: Mapping[str, Any] = {}, used: Iterable[str] = ()
) -> Spec:
    """Run a spec's text, with the names in `given` defined. A fault in it is a `FunsearchError`.

    `used` names the options that went into writing the text, which it therefore need not ask for.
    """
    statements = _outline(text, path)
    evaluator, program = _evaluator(statements, path), _program(text, statements, path)
    declared = Declarations(options, list(used))
    with reads.recording(str(path)) as read:
        namespace = _execute(text, path, declared, given)
    forked = forks.read_options(path, declared)

    run = forked.run
    kind = _kind(declared, path)
    form = _form(program, kind, declared.described, path)
    visible = _visible(statements, evaluator, program.statements)
    dependents = [
        each for each in users(statements, form.names) if each.binds and each not in program.statements
    ]
    prelude = _prelude(statements, visible, dependents, program)
    library = declared.evolve.blocks.library if declared.evolve.blocks else ""
    preface, system_prompt = _preface(
        statements, [each for each in visible if each not in program.statements]
    )
    modules, fixed = (
        tuple(neighbours.sources()),
        [each for each in statements if each not in program.statements],
    )
    exposed = tables.shared_tables(fixed, evaluator, prelude, namespace, set().union(*read.values()))
    spec = Spec(
        name=path.stem,
        path=path,
        text=text,
        digest=_digest(text, declared.given, program, modules),
        modules=modules,
        options=declared.given,
        form=form,
        kind=kind,
        evaluator=_name(evaluator),
        seed=program.seed,
        seed_lines=program.lines,
        preface=without_markers(preface),
        system_prompt=system_prompt,
        prelude=without_markers(join(prelude)) + ("\n\n" + library if library else ""),
        imports=frozenset(run.imports).union(*(each.imports for each in prelude)),
        run=run,
        evolve=declared.evolve,
        splits={name: _seeded(name, split) for name, split in run.splits.items()},
        namespace=namespace,
        reads=read,
        warnings=tables.warning(path.name, exposed, _REMEDY) if isinstance(kind, PlainTask) else (),
        dependents=compile_statements(
            [node for each in statements if _reruns(each, dependents) for node in each.nodes], path
        ),
    )
    return _with_prompt_file(spec, forked)


def _with_prompt_file(spec: Spec, forked: forks.ForkOptions) -> Spec:
    """A file that merely lies beside the spec may be left over from an earlier version of it."""
    try:
        return _as_shown_in(forked.prompt, spec) if forked.prompt else spec
    except FunsearchError as error:
        if forked.is_prompt_named:
            raise
        warning = f"Warning: the prompt file beside {spec.path.name} is passed over: {error}"
        return dataclasses.replace(spec, warnings=(*spec.warnings, warning))


def _kind(declared: Declarations, path: Path) -> TaskKind:
    if isinstance(declared.run.splits.get("train"), Split):
        return PlanTask() if declared.evolve.plan else PolicyTask()
    if declared.evolve.plan:
        raise FunsearchError(f"{path}: plan=True needs splits of mazes, given as funsearch.Split")
    return PlainTask()


def _form(program: Program, kind: TaskKind, preferred: str, path: Path) -> ProgramForm:
    plays = isinstance(kind, PolicyTask)
    if plays and not program.functions:
        raise FunsearchError(f"{path}:{program.lines[0]}: a policy spec must evolve a function")
    functions = entry_first(program, preferred) if plays or preferred else program.functions
    if program.is_marked:
        return MarkedBlocks(functions, program.values)
    return OneFunction(functions) if len(functions) == 1 else SeveralFunctions(functions)


def _prelude(
    statements: Sequence[Statement],
    visible: Sequence[Statement],
    dependents: Sequence[Statement],
    program: Program,
) -> list[Statement]:
    """What can be defined before there is a program."""
    if program.is_marked:  # it holds the dependents that it needs, and others may need its imports
        changing = {name for each in program.statements if not each.is_import for name in each.binds}
        later = {*users(statements, changing), *(each for each in program.statements if not each.is_import)}
    else:
        later = {each for each in dependents if not isinstance(each.node, ast.FunctionDef | ast.ClassDef)}
    return [each for each in visible if each not in later and not is_bare_constant(each.node)]


def _as_shown_in(path: Path, spec: Spec) -> Spec:
    """The spec with the preface and seed of a file that is written for the model, and is never run."""
    text = read_source(path)
    statements = _outline(text, path)
    program = _program(text, statements, path)
    functions = spec.form.functions
    if set(program.functions) != set(functions) or program.is_marked != isinstance(spec.form, MarkedBlocks):
        raise FunsearchError(f"{path} must evolve what {spec.path.name} does: {', '.join(functions)}")
    shown = [each for each in statements if not each.roles and "funsearch" not in each.imports]
    preface, system_prompt = _preface(statements, [each for each in shown if each not in program.statements])
    return dataclasses.replace(
        spec,
        seed=program.seed,
        seed_lines=(),
        preface=preface,
        system_prompt=system_prompt or spec.system_prompt,
    )


def describe_error(error: BaseException, path: Path) -> str:
    """An exception raised by a spec's code, as `file:line: cause`."""
    if isinstance(error, SyntaxError) and error.filename in (None, str(path), "<statement>"):
        return f"{path}:{error.lineno or 1}: {type(error).__name__}: {error.msg}"
    frames = traceback.extract_tb(error.__traceback__)
    if is_fileless(path):  # the evaluator's code is in the user's script or notebook
        places = [
            f"`{each.name}`, line {each.lineno}" for each in frames if not is_library_file(each.filename)
        ]
    else:
        places = [f"{path}:{each.lineno}" for each in frames if each.filename == str(path)]
    return f"{places[-1] if places else path}: {type(error).__name__}: {error}"


def _outline(text: str, path: Path) -> list[Statement]:
    # An import of funsearch is hidden from candidates, and must not take others on its line along.
    text = re.sub(
        r"(?m)^import funsearch *,|^(import [\w., ]+?), *funsearch(?= *(?:,|#|$))",
        lambda found: found[1] or "import",
        text,
    )
    try:
        statements = outline(text, str(path))
        if not any(each.roles for each in statements):  # DeepMind's notebooks comment the decorators out
            statements = outline(re.sub(r"(?m)^# *(?=@funsearch\.(run|evolve)\b)", "", text), str(path))
    except SyntaxError as error:
        raise FunsearchError(describe_error(error, path)) from None
    return statements


def _evaluator(statements: Sequence[Statement], path: Path) -> Statement:
    marked = [each for each in statements if "run" in each.roles]
    if not marked:
        raise FunsearchError(
            f"{path}:1: no top-level function is marked @funsearch.run. For a program with an evaluator"
            " of its own, as OpenEvolve has them, add --evaluator FILE"
        )
    where = f"{path}:{marked[-1].node.lineno}"
    if len(marked) > 1:
        raise FunsearchError(f"{where}: a second function is marked @funsearch.run; a spec has one")
    if not isinstance(marked[0].node, ast.FunctionDef) or len(marked[0].roles) > 1:
        raise FunsearchError(f"{where}: @funsearch.run needs an ordinary function (`def`) of its own")
    return marked[0]


def _program(text: str, statements: Sequence[Statement], path: Path) -> Program:
    try:
        return find_program(text, statements, path)
    except SyntaxError as error:
        raise FunsearchError(describe_error(error, path)) from None


def _name(statement: Statement) -> str:
    assert isinstance(statement.node, ast.FunctionDef)
    return statement.node.name


def _reruns(statement: Statement, dependents: Sequence[Statement]) -> bool:
    is_future = getattr(statement.node, "module", None) == "__future__"
    return is_future or (statement in dependents and not statement.is_main_guard)


def _visible(
    statements: Sequence[Statement], evaluator: Statement, evolved: Sequence[Statement]
) -> list[Statement]:
    """All but the evaluator, whatever mentions funsearch, and whatever serves only the splits."""
    others = [each for each in statements if each not in evolved and not each.is_main_guard]
    hidden = {evaluator, *(each for each in others if "funsearch" in each.imports)}
    hidden.update(users(others, {"funsearch"}.union(*(each.binds for each in hidden))))
    splits = [each for each in providers(others, evaluator.split_names) if not each.is_import]
    rest = [each for each in [*evolved, *others] if each not in hidden and each not in splits]
    hidden.update(set(splits) - set(providers(others, {name for each in rest for name in each.uses})))
    return [each for each in statements if each in evolved or (each in others and each not in hidden)]


def _preface(statements: Sequence[Statement], visible: Sequence[Statement]) -> tuple[str, str]:
    first = next((i for i, each in enumerate(statements) if isinstance(each.node, ast.FunctionDef)), 0)
    head = "".join(each.text for each in statements[: first + 1])
    preface = join(each for each in statements[:first] if each in visible)
    marked = _SYSTEM_PROMPT.search(head)
    quoted = marked and re.search(r"(\"\"\"|''')(.*?)\1", marked[1], re.S)
    if not marked or not quoted:
        return preface, ""
    preface = re.sub(r"(?im)^#{1,3} *(END )?SYSTEM PROMPT.*\n", "", preface.replace(quoted[0], '""', 1))
    return re.sub(r'(?m)^""\n', "", preface).lstrip("\n"), inspect.cleandoc(quoted[2])


def _execute(text: str, path: Path, declared: Declarations, given: Mapping[str, Any]) -> dict[str, Any]:
    neighbours.forget()
    if not is_fileless(path):
        folder = str(path.parent)
        sys.path[:] = [folder, *(entry for entry in sys.path if entry != folder)]
    sys.path += [each for each in forks.import_paths(path, declared.given) if each not in sys.path]
    importlib.invalidate_caches()
    module = sys.modules["funsearch_spec"] = types.ModuleType("funsearch_spec")
    vars(module).update(given, __file__=str(path), funsearch=sys.modules["funsearch"])
    linecache.cache[str(path)] = (len(text), None, text.splitlines(keepends=True), str(path))
    before, token = set(sys.modules), LOADING.set(declared)
    try:
        with contextlib.redirect_stdout(sys.stderr):  # standard output is for results
            exec(compile_statements(parse(text).body, path), vars(module))
    except (Exception, SystemExit) as error:  # the spec is the user's code, and may raise anything
        raise FunsearchError(describe_error(error, path)) from None
    finally:
        LOADING.reset(token)
        neighbours.remember(path.parent, sys.modules.keys() - before, text)
    return vars(module)


def digest_of(spec: Spec, text: str) -> str:
    """The digest of `text` in this spec's place, with its options and modules. It is not run."""
    return _digest(text, spec.options, _program(text, _outline(text, spec.path), spec.path), spec.modules)


def _digest(text: str, options: Mapping[str, str], program: Program, modules: Sequence[str]) -> str:
    parts = [text_of(parse(text)) or text, *modules, repr(sorted(options.items()))]
    if program.is_marked:  # markers are comments, yet they decide what a candidate is
        parts.append(fixed_text(program.seed))
    return hashlib.sha256("\0".join(parts).encode(errors="replace")).hexdigest()[:16]


def _seeded(name: str, split: Split | Inputs) -> Split | Inputs:
    if not isinstance(split, Split) or split.first_seed is not None:
        return split
    return split.but(
        first_seed=_FIRST_SEEDS.get(name, 5_000_000 + zlib.crc32(name.encode()) % 20_000 * 100_000)
    )
