"""Tables that both the evaluator and a candidate can read: a candidate might look its answers up in them."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from types import ModuleType
from typing import Any

from funsearch.code.outline import Statement, providers, users
from funsearch.spec.callables import is_library

MIN_ROWS = 5  # anything shorter is taken for a setting, such as four directions, unless it came from a file
_MAX_DEPTH, _SAMPLED = 3, 20


def shared_tables(
    fixed: Sequence[Statement],
    evaluator: Statement,
    visible: Sequence[Statement],
    namespace: Mapping[str, Any],
    reading_lines: set[int],
) -> list[str]:
    """The names of the tables that the evaluator depends on and that `visible` statements define.

    Args:
        fixed: the spec's statements, without the program.
        evaluator: the one under `@funsearch.run`.
        visible: those that also run ahead of each candidate.
        namespace: the values that the spec's names have once it has run.
        reading_lines: the top-level lines that read a data file.
    """
    wanted = evaluator.uses | evaluator.split_names
    needed = wanted.union(*(each.uses for each in providers(fixed, wanted)))
    reading = [each for each in fixed if any(_holds_line(each, line) for line in reading_lines)]
    from_file = _bound([*reading, *users(fixed, _bound(reading))])
    return [
        name
        for name in sorted(needed & _bound(visible))
        if is_table(namespace.get(name), 1 if name in from_file else MIN_ROWS)
    ]


def warning(file: str, names: Sequence[str], remedy: str) -> tuple[str, ...]:
    """What to tell the user of these tables, if there are any."""
    if not names:
        return ()
    listed, them = ", ".join(f"`{name}`" for name in names), "it" if len(names) == 1 else "them"
    return (
        f"Warning: in {file}, a candidate can read {listed}, which the evaluator also reads. If the answers"
        f" are in {them}, a candidate can look them up, and its score means nothing. {remedy}",
    )


def is_table(value: Any, rows: int = MIN_ROWS, depth: int = _MAX_DEPTH) -> bool:
    """Whether it is, or holds, a container or array with that many rows."""
    if isinstance(shape := getattr(value, "shape", None), tuple):  # an array or a data frame
        return max(shape, default=0) >= rows
    if isinstance(value, list | tuple | set | frozenset | Mapping):
        members: Iterable[Any] = value.values() if isinstance(value, Mapping) else value
        if len(value) >= rows:
            return True
    elif callable(value) or (isinstance(value, ModuleType) and is_library(value)):
        return False
    else:
        members = [each for name, each in getattr(value, "__dict__", {}).items() if not name.startswith("__")]
    return depth > 0 and any(is_table(each, rows, depth - 1) for each in islice(members, _SAMPLED))


def _holds_line(statement: Statement, line: int) -> bool:
    return statement.node.lineno <= line <= (statement.nodes[-1].end_lineno or 0)


def _bound(statements: Iterable[Statement]) -> set[str]:
    return {name for each in statements for name in each.binds}
