"""Tells a program from the code with which a model tries it out, by what each statement does."""

import ast
from collections.abc import Collection

from funsearch.code.effects import Effects, is_never_run
from funsearch.code.outline import Statement


def is_noise(statement: Statement) -> bool:
    """Whether it is prose that happens to parse, or is addressed to the framework."""
    if "funsearch" in statement.imports or "run" in statement.roles:
        return True
    if statement.is_definition:
        return False
    match statement.nodes:
        case [ast.Expr(value=value)] if not any(isinstance(node, ast.Call) for node in ast.walk(value)):
            return True
        case [ast.AnnAssign(value=None) | ast.Return()]:
            return True
    return "funsearch" in statement.uses


def demonstrations(
    effects: Effects, entries: Collection[str], fixed: Collection[Statement] = ()
) -> set[Statement]:
    """The statements that only try a program out or show it, with those that serve them.

    `entries` are the names through which the program is used. The `fixed` statements stay, whatever they do.
    """
    found = trials(effects, entries, fixed)
    roots = [*fixed, *(each for each in effects.statements if each not in found and effects.sets_up(each))]
    needed = {*roots, *effects.needed(set(entries).union(*(each.reads for each in roots)), without=found)}
    spare = [each for each in effects.statements if each not in needed and each not in found]
    for each in spare:
        is_wrapper = each.is_definition and effects.through_definitions(each.uses) & set(entries)
        if is_wrapper or effects.shows(each) or effects.lacks_names(each):
            found.add(each)
    while True:  # what they use goes with them, and so does whatever would then lack it
        used, gone = set[str]().union(*(each.reads for each in found)), _results(effects, found)
        new = {each for each in spare if (each.defines | effects.changes(each)) & used or each.reads & gone}
        if new <= found:
            return found
        found |= new


def trials(effects: Effects, entries: Collection[str], fixed: Collection[Statement] = ()) -> set[Statement]:
    """The statements that run the `entries`, or use the results, and give the program nothing back."""
    callables = {name for name in entries if any(each.holds_code for each in effects.definers(name))}
    acting = [each for each in effects.statements if not (each.is_definition or each in fixed)]
    found = {each for each in acting if is_never_run(each) or effects.reaches(each) & callables}
    while results := _results(effects, found):
        if not (new := {each for each in acting if effects.reaches(each) & results} - found):
            break
        found |= new
    roots = set(entries).union(*(each.reads for each in fixed))
    while True:
        wanted = roots.union(*(each.reads for each in effects.needed(roots, without=found)))
        if not (new := {each for each in found if _gives_back(effects, each, wanted, callables)}):
            return found
        found -= new
        roots = roots.union(*(each.reads for each in new))


def _results(effects: Effects, statements: set[Statement]) -> set[str]:
    """The names that only these statements define."""
    names = {name for each in statements for name in each.defines}
    return {name for name in names if statements.issuperset(effects.definers(name))}


def _gives_back(effects: Effects, trial: Statement, wanted: set[str], callables: set[str]) -> bool:
    """As `solve = cache(solve)` does, or a loop that fills a table with the function's results."""
    if is_never_run(trial) or effects.lacks_names(trial):
        return False
    if not effects.shows(trial):
        inputs = effects.loads(trial) - wanted - trial.defines
        is_own_call = all(each.is_definition for name in inputs for each in effects.definers(name))
        changed = effects.changes(trial, surely=True) - callables if is_own_call else set()
        if trial.defines & wanted or (changed & wanted and not isinstance(trial.node, ast.Assign)):
            return True
    is_only_source = any(effects.definers(name) == [trial] for name in trial.defines & wanted)
    return is_only_source or bool(effects.fills(trial) & wanted)
