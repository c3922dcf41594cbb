"""Which statements of a spec are the program to evolve: its decorated functions, or its marked blocks."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from funsearch.code.outline import Statement, join, providers, users
from funsearch.code.regions import marked_blocks
from funsearch.core import FunsearchError

_POLICY_NAMES = ("policy", "get_action")


@dataclass(frozen=True)
class Program:
    statements: Sequence[Statement]
    seed: str
    lines: tuple[int, ...]  # where in the file each line of the seed stands
    functions: tuple[str, ...]  # that the rest of the spec may call
    values: tuple[str, ...] = ()  # other names that it reads
    is_marked: bool = False


def find_program(text: str, statements: Sequence[Statement], path: Path) -> Program:
    """Unpaired markers are a `SyntaxError`."""
    evolved = [each for each in statements if "evolve" in each.roles]
    for each in evolved:
        if not isinstance(each.node, ast.FunctionDef) or len(each.roles) > 1:
            where = f"{path}:{each.node.lineno}"
            raise FunsearchError(f"{where}: @funsearch.evolve needs an ordinary function (`def`) of its own")
    if spans := marked_blocks(text):
        rows = [range(text.count("\n", 0, start), text.count("\n", 0, end) + 2) for start, end in spans]
        return _marked(text, statements, evolved, rows, path)
    if not evolved:
        raise FunsearchError(
            f"{path}:1: no top-level function is marked @funsearch.evolve, and no lines are marked"
            " # EVOLVE-BLOCK-START and # EVOLVE-BLOCK-END"
        )
    lines = tuple(row for each in evolved for row in range(_last(each) + 1)[-each.text.count("\n") :])
    seed = join(evolved)
    return Program(evolved, seed, lines[-seed.count("\n") :], _function_names(evolved))


def entry_first(program: Program, preferred: str) -> tuple[str, ...]:
    """The functions, led by the one that plays a policy spec's episodes."""
    called = {name for each in program.statements for name in each.uses - each.binds}
    ranked = sorted(
        program.functions, key=lambda name: (name != preferred, name not in _POLICY_NAMES, name in called)
    )
    return tuple(dict.fromkeys([*ranked[:1], *program.functions]))


def _first(statement: Statement) -> int:
    return min(node.lineno for node in [statement.node, *getattr(statement.node, "decorator_list", ())])


def _last(statement: Statement) -> int:
    return statement.nodes[-1].end_lineno or 0


def _function_names(statements: Sequence[Statement]) -> tuple[str, ...]:
    names = (each.node.name for each in statements if isinstance(each.node, ast.FunctionDef))
    return tuple(dict.fromkeys(names))


def _marked(
    text: str,
    statements: Sequence[Statement],
    evolved: Sequence[Statement],
    blocks: Sequence[range],
    path: Path,
) -> Program:
    """The statements that a block touches, and the fixed ones between them that they need."""
    touched = [
        each
        for each in statements
        if any(_first(each) < block[-1] and _last(each) > block[0] for block in blocks)
    ]
    for each in touched:
        if "run" in each.roles or "funsearch" in each.uses | each.imports:
            raise FunsearchError(
                f"{path}:{each.node.lineno}: the evaluator, and whatever else mentions funsearch, must stand"
                " outside the marked blocks"
            )
    changing = [each for each in statements if each in touched or each in evolved]
    names = {name for each in changing if not each.is_import for name in each.binds} - {"*"}
    others = [each for each in statements if each not in changing and not each.is_main_guard]
    needed = providers([each for each in others if not each.roles], _used_by(changing))
    links = set(users(others, names)) & set(needed)
    members = [each for each in statements if each in changing or each in links]
    functions = _function_names([*evolved, *changing])
    read = names & _used_by(others)
    functions = tuple(name for name in functions if name in read or name in _function_names(evolved)) or (
        () if read else functions
    )
    if not (functions or read):
        raise FunsearchError(f"{path}:{blocks[0][0]}: the marked blocks define nothing that the spec uses")
    rows = _rows(text, members, blocks, whole=[each for each in evolved if each not in touched])
    seed, lines = "".join(line + "\n" for _, line in rows), tuple(number for number, _ in rows)
    return Program(members, seed, lines, functions, tuple(sorted(read - set(functions))), is_marked=True)


def _used_by(statements: Sequence[Statement]) -> set[str]:
    return {name for each in statements for name in each.uses}


def _rows(
    text: str, members: Sequence[Statement], blocks: Sequence[range], whole: Sequence[Statement]
) -> list[tuple[int, str]]:
    """The program's lines, each with its number in the file. Functions in `whole` get markers."""
    kept = {row for block in blocks for row in block}
    kept.update(row for each in members for row in range(_first(each), _last(each) + 1))
    kept.difference_update(*(each.decorator_lines for each in members))
    starts, ends = {_first(each) for each in whole}, {_last(each) for each in whole}
    rows: list[tuple[int, str]] = []
    blanks: list[tuple[int, str]] = []
    for number, line in enumerate(text.split("\n"), 1):
        if number in kept:
            rows += [*(blanks[-2:] if rows else ()), *[(number, "# EVOLVE-BLOCK-START")] * (number in starts)]
            rows += [(number, line), *[(number, "# EVOLVE-BLOCK-END")] * (number in ends)]
            blanks = []
        elif not line.strip():
            blanks.append((number, ""))
    return rows
