"""A spec with no file: its text is written from a function or its source, and a callable evaluator."""

import ast
import dataclasses
import functools
import hashlib
import inspect
import pickle
import textwrap
from collections.abc import Callable, Mapping
from pathlib import Path
from types import FunctionType
from typing import Any

from funsearch.code.outline import Statement, outline
from funsearch.code.regions import marked_blocks
from funsearch.code.source import MAX_FILE_BYTES, canonical, is_bare_constant, read_source
from funsearch.core import FunsearchError, UsageError
from funsearch.spec import tables
from funsearch.spec.building import build_spec
from funsearch.spec.callables import Fingerprinter, is_library, pickled
from funsearch.spec.capture import Capture, first_line
from funsearch.spec.model import NO_FOLDER, Inputs, Spec, call_with_input

GIVEN = "given_evaluator"  # the name under which the text finds the callable
_REMEDY = "Let the evaluator pass the function only what it may see."
_MAX_SHOWN = 500  # characters of one constant in a prompt
_EVALUATOR = '''

@funsearch.run
def run_given_evaluator(given_input{default}):
    """The evaluator was given in Python, and is not stored. The string is a hash of its code and data."""
    return {given}({fingerprint!r}, {function}, given_input)
'''


def is_program(name: object) -> bool:
    """Whether SPEC is a function or source text, and so no name of a file or a bundled spec."""
    if isinstance(name, str):
        return "\n" in name or name.lstrip().startswith("def ")
    return callable(name)


def from_program(seed: object, evaluator: Any, inputs: Inputs | None, options: Mapping[str, str]) -> Spec:
    """The spec for a seed program (a function, its source, or a file of that) and a callable evaluator.

    Raises:
        UsageError: either is of the wrong kind, the seed uses something that has no source, or the
            evaluator cannot be sent to a worker.
    """
    path, text, shared = _write(seed, evaluator)
    # A stored run that had no inputs has the one input `()`.
    if inputs and repr(inputs[:2]) != "[()]" and not (_accepts(evaluator, 2) or _needs_input(evaluator)):
        raise UsageError("inputs were given, so the evaluator must take one: `evaluator(function, input)`")
    spec = _build(path, text, options, evaluator)
    return dataclasses.replace(
        spec,
        pickled=pickled(evaluator, inputs),
        warnings=tables.warning(f"`{spec.name}`", shared, _REMEDY),
    )


def from_pickle(path: Path, text: str, options: Mapping[str, str], data: bytes) -> tuple[Spec, Inputs | None]:
    """That spec and its inputs, in a worker. `data` comes from the coordinator, never from a database."""
    try:
        evaluator, inputs = pickle.loads(data)
    except Exception as error:  # unpickling imports the user's modules
        raise FunsearchError(f"a worker cannot load the evaluator: {type(error).__name__}: {error}") from None
    return dataclasses.replace(_build(path, text, options, evaluator), pickled=data), inputs


def path_of(seed: object, evaluator: Any) -> Path:
    """The path under which runs of this spec are stored."""
    return _write(seed, evaluator)[0]


def _build(path: Path, text: str, options: Mapping[str, str], evaluator: Callable[..., Any]) -> Spec:
    def call(fingerprint: str, function: Callable[..., Any], value: Any) -> Any:
        return call_with_input(functools.partial(evaluator, function))(value)

    spec = build_spec(path, text, options, {GIVEN: call})
    return dataclasses.replace(spec, preface=_preface(spec), seed_lines=())


def _preface(spec: Spec) -> str:
    """A model sees all that came with the seed, and of a long constant only its start."""
    opening = [each for each in outline(spec.text)[:1] if is_bare_constant(each.node)]
    own = {ast.unparse(each.node) for each in outline(spec.seed)}
    shown = [each for each in outline(spec.prelude) if ast.unparse(each.node) not in own]
    return "".join(map(_shortened, [*opening, *shown]))


def _shortened(statement: Statement) -> str:
    node = statement.node
    if not isinstance(node, ast.Assign) or len(statement.text) <= _MAX_SHOWN:
        return statement.text
    return f"\n{ast.unparse(node.targets[0])} = ...  # begins {ast.unparse(node.value)[:200]}\n"


def _write(seed: object, evaluator: Any) -> tuple[Path, str, list[str]]:
    """The spec's path and text, and the seed's names for tables that the evaluator holds too."""
    if not callable(evaluator):
        raise UsageError(
            "a function or source text needs `evaluator=`: a callable that takes the function and returns its"
            f" score, not {evaluator!r}"
        )
    needs_input = _needs_input(evaluator)
    capture = Capture(seed) if isinstance(seed, FunctionType) else None
    text, function = _marked(capture.text if capture else _source(seed), capture.name if capture else None)
    used = capture.values if capture else {}
    own_modules = [each for each in used.values() if inspect.ismodule(each) and not is_library(each)]
    fingerprinter = Fingerprinter(evaluator)
    try:
        fingerprint = fingerprinter.of([evaluator, own_modules])
    except RecursionError:
        raise UsageError(
            "the evaluator holds data that is nested too deeply to be sent to a worker"
        ) from None
    default = "" if needs_input else "=()"
    text += _EVALUATOR.format(default=default, given=GIVEN, fingerprint=fingerprint, function=function)
    digest = hashlib.sha256(canonical(text).encode(errors="replace")).hexdigest()[:8]
    shared = [
        name for name, each in used.items() if fingerprinter.has_reached(each) and tables.is_table(each)
    ]
    # The path changes with the text, so that another evaluator makes another run, and not an edited one.
    return Path(NO_FOLDER.format(digest), f"{function}.py"), text, shared


def _accepts(evaluator: Callable[..., Any], count: int) -> bool:
    """Whether it has room for that many positional arguments."""
    try:
        inspect.signature(evaluator).bind_partial(*range(count))
    except (TypeError, ValueError):  # the second, for a built-in function with no signature
        return False
    return True


def _needs_input(evaluator: Callable[..., Any]) -> bool:
    if inspect.iscoroutinefunction(evaluator):
        raise UsageError("the evaluator must be an ordinary function, not `async def`")
    if not _accepts(evaluator, 1):
        raise UsageError("the evaluator must take the candidate function as its first argument")
    try:
        inspect.signature(evaluator).bind("function")
    except TypeError:
        return True
    return False


def _source(seed: object) -> str:
    if isinstance(seed, str) and is_program(seed):
        text = textwrap.dedent(seed.replace("\r\n", "\n")).strip("\n")
        return text + ("\n    ...\n" if text.rstrip().endswith(":") else "\n")  # a signature alone
    if not isinstance(seed, str | Path):
        raise UsageError(
            f"the seed program must be a plain function or its source text, not a {type(seed).__name__}:"
            " write a `def` that does the same"
        )
    if not Path(seed).is_file():
        raise UsageError(
            f"with a callable evaluator, give a function, its source text or a file of it, not {str(seed)!r}"
        )
    return read_source(Path(seed)).rstrip("\n") + "\n"


def _marked(text: str, function: str | None) -> tuple[str, str]:
    """The text with `@funsearch.evolve` on its function, unless it has marks of its own; and that name."""
    if len(text) > MAX_FILE_BYTES:
        raise UsageError(f"the seed program and its data are over the limit of {MAX_FILE_BYTES:,} characters")
    try:
        statements, blocks = outline(text), marked_blocks(text)
    except SyntaxError as error:
        raise UsageError(f"the seed program, line {error.lineno or 1}: SyntaxError: {error.msg}") from None
    if any("run" in each.roles for each in statements):
        raise UsageError("this is a spec with its own evaluator (@funsearch.run), so it takes no other")
    evolved = [each for each in statements if "evolve" in each.roles]
    node = _entry(evolved or statements, function)
    if evolved or blocks:
        return text, node.name
    lines = text.split("\n")
    lines.insert(first_line(node) - 1, "@funsearch.evolve")
    return "\n".join(lines), node.name


def _entry(statements: list[Statement], name: str | None) -> ast.FunctionDef:
    """The function that the evaluator is handed: the one named, else the last that no other calls."""
    called = {
        used
        for each in statements
        if isinstance(each.node, ast.FunctionDef)
        for used in each.uses - each.binds
    }
    nodes = [each.node for each in statements if isinstance(each.node, ast.FunctionDef)]
    nodes = [node for node in nodes if name in (None, node.name)]
    if not nodes:
        raise UsageError("the seed program must define an ordinary function (`def`) at its top level")
    return max(reversed(nodes), key=lambda node: node.name not in called)
