"""A stored program, with all of its spec's code that it needs, as source that runs in plain Python."""

import re
import sys
from collections.abc import Collection, Sequence
from typing import Any

from funsearch.code.effects import Effects, is_never_run
from funsearch.code.outline import Statement, join, outline
from funsearch.code.source import parse
from funsearch.code.syntax import bound_names
from funsearch.evaluation.export_repairs import with_safe_annotations, without_unused_imports
from funsearch.sandbox.adapter import adapter

PROGRAM_MARK = "# Above: what the program needs of its spec. Below: the program."
_FINDS_MODULES = re.compile(r"sys\.path\b|os\.(?:chdir|environ)\b")
_ALWAYS_FOUND = frozenset({*sys.stdlib_module_names, "numpy"})


def standalone(prelude: str, source: str, evolved: Collection[str]) -> str:
    """`source` after the statements of `prelude` that matter to it. Raises `SyntaxError` if it is not Python.

    The prelude holds the seed's versions of the `evolved` functions, which the program replaces.
    """
    own = outline(source)
    futures = [each for each in own if "__future__" in each.imports]
    needed = _needed([each for each in outline(prelude) if "__future__" not in each.imports], own, evolved)
    repeated = {each.code for each in needed if each.is_import} - _rebound(needed, own)
    body = _edited(source, own, drop=[*futures, *(each for each in own if each.code in repeated)])
    parts = [join(futures), join(needed), PROGRAM_MARK + "\n" if needed else "", body.strip("\n") + "\n"]
    return with_safe_annotations(without_unused_imports("\n".join(filter(None, parts))))


def with_agent(
    code: str, function: str, observation_names: Sequence[Any] | None, *, plans: bool = False
) -> tuple[str, str]:
    """A policy's code with the classes that play it in a Gymnasium loop, and the agent's name."""
    classes, agent = adapter(function, observation_names, bound_names(*parse(code).body), plans=plans)
    return f"{code.strip()}\n\n\n{with_safe_annotations(classes, may_import=False)}", agent


def _rebound(needed: Sequence[Statement], own: Sequence[Statement]) -> set[str]:
    """The imports whose names also get other values, so that repeating them matters."""
    everything = [*needed, *own]
    return {
        each.code
        for each in needed
        if any(each.defines & other.defines and each.code != other.code for other in everything)
    }


def _needed(
    prelude: Sequence[Statement], own: Sequence[Statement], evolved: Collection[str]
) -> list[Statement]:
    effects = Effects(prelude)
    replaced = {name for each in own for name in each.defines if name in evolved}
    # A seed's function stays only if defining it does something else too, such as registering it.
    seeds = [each for each in prelude if each.is_definition and each.defines & replaced]
    without = [each for each in seeds if not effects.changes(each, surely=True)]
    names = {name for each in own for name in each.reads} - replaced
    roots: list[Statement] = []
    while True:
        needed = {*roots, *effects.needed(names.union(*(each.reads for each in roots)), without=without)}
        more = [each for each in prelude if each not in needed and _shares_state(effects, each, needed, own)]
        if not more:
            return [each for each in prelude if each in needed]
        roots += more


def _shares_state(
    effects: Effects, statement: Statement, needed: Collection[Statement], own: Sequence[Statement]
) -> bool:
    """Whether it acts on the program through a library: by setting it up, or by drawing random numbers."""
    if statement.is_definition or statement.is_import or is_never_run(statement):
        return False
    if effects.sets_up(statement):
        used = {package for each in [*needed, *own] for package in each.imported_names.values()}
        importers = (each for name in effects.reaches(statement) for each in effects.definers(name))
        packages = {each.imported_names.get(name) for each in importers for name in each.defines} - {None}
        is_for_others = _FINDS_MODULES.match(statement.subject) and used <= _ALWAYS_FOUND
        return not is_for_others and packages <= used | sys.stdlib_module_names
    later = effects.statements[effects.statements.index(statement) + 1 :]
    return _draws(effects, statement) and any(each in needed and _draws(effects, each) for each in later)


def _draws(effects: Effects, statement: Statement) -> bool:
    """Whether loading it may advance the global generator of `random` or NumPy."""
    if statement.is_definition or statement.is_import:
        return False
    used = (each for name in effects.reaches(statement) for each in effects.definers(name))
    codes = [statement.code, *(each.code for each in used if each.holds_code or "from " in each.code[:5])]
    return any(re.search(r"\brandom(?:\.(?!default_rng|Random)| import )", code) for code in codes)


def _edited(source: str, statements: Sequence[Statement], drop: Collection[Statement]) -> str:
    """`source` without some lines. Comments stay, since markers are among them."""
    rows = {row for each in statements if each in drop for row in each.rows}
    return "\n".join(line for row, line in enumerate(source.split("\n"), 1) if row not in rows)
