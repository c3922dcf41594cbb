"""A policy file, or a synthesized policy, as a program of the form that a spec calls."""

from pathlib import Path

from funsearch.code.outline import outline
from funsearch.code.source import read_source
from funsearch.code.syntax import rename
from funsearch.core import FunsearchError, UsageError
from funsearch.evaluation.standalone import PROGRAM_MARK
from funsearch.learners.contract import Trained
from funsearch.sandbox.adapter import ADAPTER_MARK
from funsearch.spec.forms import OneFunction, SeveralFiles, WholeFile
from funsearch.spec.kinds import PolicyTask
from funsearch.spec.loader import describe_error
from funsearch.spec.model import Spec
from funsearch.spec.project import EXPORT_NOTE, read_candidate
from funsearch.synthesis import karel


def read_policy(spec: Spec, path: Path) -> str:
    """A file's program. What it repeats of the spec, as an export does, is defined already, so blanked."""
    if isinstance(spec.form, SeveralFiles):
        return read_candidate(spec, path)
    if (path / EXPORT_NOTE).is_file():
        raise UsageError(f"{path} is a program of several files: give the same --edit as its search had")
    text = read_source(path).partition(ADAPTER_MARK)[0]
    if isinstance(spec.form, WholeFile):
        return text
    if karel.looks_like_karel(text):
        return _from_karel(spec, text, str(path))
    try:
        statements = outline(text, str(path))
    except SyntaxError as error:
        raise FunsearchError(describe_error(error, path)) from None
    evolved = set(spec.form.names)
    for name in sorted(evolved.difference(*(each.binds for each in statements))):
        lack = f"function `{name}`, which {spec.path.name} calls"
        if name in spec.form.values:
            lack = f"`{name}`, which {spec.path.name} reads"
        raise FunsearchError(f"{path}:1: it defines no {lack}")
    known = {each.code for source in (spec.text, spec.prelude) for each in outline(source)}
    # In an export, the program's own statements run again even where the spec has the same.
    program_row = text.partition(PROGRAM_MARK)[0].count("\n") + 1
    if PROGRAM_MARK not in text:
        known -= {each.code for each in outline(spec.seed) if not each.is_import}
    lines: list[str] = []
    redefined: set[str] = set()
    for each in statements:
        is_specs = each.rows.start < program_row if PROGRAM_MARK in text else not evolved & each.binds
        repeated = is_specs and each.code in known
        stale = (each.uses | each.binds) & redefined  # the spec's copy of it saw other values
        framework = "funsearch" in each.imports or "funsearch" in each.uses or "run" in each.roles
        own = (
            []
            if framework or (repeated and not stale)
            else each.text.replace(PROGRAM_MARK, "").split("\n")[:-1]
        )
        if own and not each.is_import:
            redefined |= each.binds - evolved
        padding = (each.nodes[-1].end_lineno or 0) - len(lines) - len(own)
        lines += [""] * padding + own  # so that errors name the right line
    return "\n".join(lines) + "\n"


def from_synthesized(spec: Spec, trained: Trained, what: str) -> str:
    """A Karel program is translated anew, since its stored Python has the form of the spec that it met."""
    if karel.looks_like_karel(trained.text):
        return _from_karel(spec, trained.text, what)
    return _for_spec(spec, trained.program, what)


def _from_karel(spec: Spec, text: str, what: str) -> str:
    from funsearch.synthesis.karel.task import is_karel

    program = karel.parse(text, what)
    if not (isinstance(spec.kind, PolicyTask) and is_karel(spec.episodes("train"))):
        raise UsageError(f"{what} is a program in the Karel language, and {spec.path.name} is no Karel task")
    return _for_spec(spec, karel.to_python(program, plan=spec.evolve.plan), what)


def _for_spec(spec: Spec, program: str, what: str) -> str:
    """A synthesized program, with its function under the name that the spec calls."""
    function = spec.kind.usual_function if isinstance(spec.kind, PolicyTask) else ""
    if not (function and isinstance(spec.form, OneFunction) and f"def {function}(" in program):
        raise UsageError(f"{what} does not have the form of the programs of {spec.path.name}")
    return rename(program, {function: spec.function})
