"""Finding, checking and running a spec file."""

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
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from funsearch.core import FunsearchError, Split, UsageError, unknown
from funsearch.spec import neighbours
from funsearch.spec.decorators import LOADING, Declarations
from funsearch.spec.model import Inputs, Spec, compile_statements
from funsearch.spec.outline import Statement, join, outline, providers, users
from funsearch.spec.source import parse, read_source

_FIRST_SEEDS = {"train": 0, "heldout": 1_000_000, "validation": 2_000_000, "ood": 3_000_000}
_SYSTEM_PROMPT = re.compile(
    r"^#{1,3} *SYSTEM PROMPT[^\n]*\n(.*?)^#{1,3} *END SYSTEM PROMPT[^\n]*\n?", re.I | re.M | re.S
)


def bundled() -> dict[str, Path]:
    package = Path(__file__).parent.parent
    return {path.stem: path.resolve() for path in sorted((package / "specs").glob("[!_]*.py"))}


def find_spec(name: str | Path) -> Path:
    """The file that SPEC names: a path, or else a bundled spec."""
    path, known = Path(name), bundled()
    if path.is_file():
        return path.resolve()
    if path.stem in known and path.parent in (Path(), Path("specs")):
        return known[path.stem]
    if path.suffix or len(path.parts) > 1:
        raise UsageError(f"there is no spec file {path}. Bundled specs: {', '.join(known)}")
    raise UsageError(unknown("spec", str(name), known))


def load_spec(
    name: str | Path,
    inputs: Inputs | None = None,
    *,
    options: Mapping[str, str] | None = None,
    text: str | None = None,
) -> Spec:
    """Load a spec. `inputs` become a plain spec's `train`; `text` stands in for the file's own."""
    path = find_spec(name) if text is None else Path(name)
    text = read_source(path) if text is None else text
    statements = _outline(text, path)
    evaluator, evolved = (_marked(statements, role, path) for role in ("run", "evolve"))
    declared = Declarations(dict(options or {}))
    namespace = _execute(text, path, declared)
    for option in declared.given.keys() - declared.asked:
        raise UsageError(unknown(f"option of {path.name}:", option, declared.asked))

    function, visible = _name(evolved), _visible(statements, evaluator, evolved)
    dependents = [each for each in users(statements, [function]) if each.binds and each is not evolved]
    needs_function = {
        each for each in dependents if not isinstance(each.node, ast.FunctionDef | ast.ClassDef)
    }
    prelude = [each for each in visible if each not in needs_function and not _is_text(each)]
    library = declared.evolve.blocks.library if declared.evolve.blocks else ""
    preface, system_prompt = _preface(statements, visible)
    spec = Spec(
        name=path.stem,
        path=path,
        text=text,
        digest=_digest(text, declared.given),
        options=declared.given,
        function=function,
        evaluator=_name(evaluator),
        seed=join([evolved]),
        seed_end=evolved.node.end_lineno or 0,
        preface=preface,
        system_prompt=system_prompt,
        prelude=join(prelude) + ("\n\n" + library if library else ""),
        imports=frozenset(declared.run.imports).union(*(each.imports for each in prelude)),
        run=declared.run,
        evolve=declared.evolve,
        splits={name: _seeded(name, split) for name, split in declared.run.splits.items()},
        namespace=namespace,
        dependents=compile_statements(
            [node for each in statements if _reruns(each, dependents) for node in each.nodes], path
        ),
    )
    return _with_inputs(spec, inputs)


def describe_error(error: BaseException, path: Path) -> str:
    """An exception raised by a spec's code, as `file:line: cause`."""
    if isinstance(error, SyntaxError) and error.filename in (None, str(path), "<statement>"):
        return f"{path}:{error.lineno or 1}: {type(error).__name__}: {error.msg}"
    lines = [
        frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)
    ]
    return f"{path}{f':{lines[-1]}' if lines else ''}: {type(error).__name__}: {error}"


def _outline(text: str, path: Path) -> list[Statement]:
    try:
        statements = outline(text, str(path))
        if not any(each.roles for each in statements):  # DeepMind's notebooks comment the decorators out
            statements = outline(re.sub(r"(?m)^# *(?=@funsearch\.(run|evolve)\b)", "", text), str(path))
    except SyntaxError as error:
        raise FunsearchError(describe_error(error, path)) from None
    return statements


def _marked(statements: Sequence[Statement], role: str, path: Path) -> Statement:
    marked = [each for each in statements if role in each.roles]
    if not marked:
        raise FunsearchError(f"{path}:1: no top-level function is marked @funsearch.{role}")
    where = f"{path}:{marked[-1].node.lineno}"
    if len(marked) > 1:
        raise FunsearchError(f"{where}: a second function is marked @funsearch.{role}; a spec has one")
    if not isinstance(marked[0].node, ast.FunctionDef) or len(marked[0].roles) > 1:
        raise FunsearchError(f"{where}: @funsearch.{role} needs an ordinary function (`def`) of its own")
    return marked[0]


def _name(statement: Statement) -> str:
    assert isinstance(statement.node, ast.FunctionDef)
    return statement.node.name


def _is_text(statement: Statement) -> bool:
    return isinstance(statement.node, ast.Expr) and isinstance(statement.node.value, ast.Constant)


def _reruns(statement: Statement, dependents: Sequence[Statement]) -> bool:
    is_future = getattr(statement.node, "module", None) == "__future__"
    return is_future or (statement in dependents and not statement.is_main_guard)


def _visible(statements: Sequence[Statement], evaluator: Statement, evolved: Statement) -> list[Statement]:
    """All but the evaluator, whatever mentions funsearch, and whatever serves only the splits."""
    others = [each for each in statements if each is not evolved and not each.is_main_guard]
    hidden = {evaluator, *(each for each in others if "funsearch" in each.imports)}
    hidden.update(users(others, {"funsearch"}.union(*(each.binds for each in hidden))))
    splits = [each for each in providers(others, evaluator.split_names) if not each.is_import]
    rest = [each for each in [evolved, *others] if each not in hidden and each not in splits]
    hidden.update(set(splits) - set(providers(others, {name for each in rest for name in each.uses})))
    return [each for each in statements if each is evolved or (each in others and each not in hidden)]


def _preface(statements: Sequence[Statement], visible: Sequence[Statement]) -> tuple[str, str]:
    first = next(i for i, each in enumerate(statements) if isinstance(each.node, ast.FunctionDef))
    head = "".join(each.text for each in statements[: first + 1])
    preface = join(each for each in statements[:first] if each in visible)
    marked = _SYSTEM_PROMPT.search(head)
    quoted = marked and re.search(r"(\"\"\"|''')(.*?)\1", marked[1], re.S)
    if not marked or not quoted:
        return preface, ""
    preface = re.sub(r"(?im)^#{1,3} *(END )?SYSTEM PROMPT.*\n", "", preface.replace(quoted[0], '""', 1))
    return re.sub(r'(?m)^""\n', "", preface).lstrip("\n"), inspect.cleandoc(quoted[2])


def _execute(text: str, path: Path, declared: Declarations) -> dict[str, Any]:
    neighbours.forget()
    folder = str(path.parent)
    sys.path[:] = [folder, *(entry for entry in sys.path if entry != folder)]
    importlib.invalidate_caches()
    module = sys.modules["funsearch_spec"] = types.ModuleType("funsearch_spec")
    vars(module).update(__file__=str(path), funsearch=sys.modules["funsearch"])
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


def _digest(text: str, options: Mapping[str, str]) -> str:
    parts = [ast.unparse(parse(text)), *neighbours.sources(), repr(sorted(options.items()))]
    return hashlib.sha256("\0".join(parts).encode(errors="replace")).hexdigest()[:16]


def _seeded(name: str, split: Split | Inputs) -> Split | Inputs:
    if not isinstance(split, Split) or split.first_seed is not None:
        return split
    return split.but(
        first_seed=_FIRST_SEEDS.get(name, 5_000_000 + zlib.crc32(name.encode()) % 20_000 * 100_000)
    )


def _with_inputs(spec: Spec, inputs: Inputs | None) -> Spec:
    if spec.evolve.plan and not spec.is_policy:
        raise FunsearchError(f"{spec.path}: plan=True needs splits of mazes, given as funsearch.Split")
    if inputs is not None and spec.is_policy:
        raise UsageError(f"{spec.path.name} takes no INPUTS: it trains on the episodes of its `train` split")
    if inputs is None and "train" not in spec.splits:
        with contextlib.suppress(TypeError):
            inspect.signature(spec.namespace[spec.evaluator]).bind()
            inputs = [()]  # an evaluator that needs no argument
    if inputs is None:
        return spec
    others = {name: split for name, split in spec.splits.items() if name != "train"}
    return dataclasses.replace(spec, inputs=list(inputs), splits={"train": list(inputs), **others})
