"""Episodes that a stored policy has already failed in a test, as instances for a probe to start from."""

import itertools
from pathlib import Path
from typing import Any

from funsearch.core import Split
from funsearch.core.instances import SIZE, Instance, Range
from funsearch.evaluation.probing.space import Space
from funsearch.evaluation.probing.trials import Trials
from funsearch.evaluation.results import stored_results
from funsearch.evaluation.seeds import is_solved
from funsearch.islands_db import Database
from funsearch.sandbox.chosen import split_at

_PER_SPLIT = 4


def known_failures(trials: Trials, db: str | Path) -> list[Instance]:
    """A few from each split that lies at one point of the ranges. A rare failure is costly to find again."""
    space, solved = trials.space, trials.solved
    if trials.subject.id is None or solved is None:
        return []
    with Database(db) as database:
        results = stored_results(database, trials.subject.id, space.spec)
    found: list[Instance] = []
    for name, result in sorted(results.items()):
        split = space.spec.splits.get(name)
        if not isinstance(split, Split) or len(result["scores"]) != split.episodes:
            continue
        scored = zip(split.seeds, result["scores"], strict=True)
        failed = [seed for seed, score in scored if not is_solved(score, solved)]
        if failed and (parameters := _parameters_of(split, space)) is not None:
            found += [Instance(parameters, seed) for seed in failed[:_PER_SPLIT]]
    return found


def _parameters_of(split: Split, space: Space) -> tuple[tuple[str, Any], ...] | None:
    """The parameters under which a seed draws what it draws in `split`, if the ranges have them."""
    choices = []
    for name, values in zip(space.names, space.ranges, strict=True):
        # `sized` may give a size to any option, such as a grid's height.
        named = [value for option, value in split.options.items() if name in (option, SIZE)]
        choices.append([(name, value) for value in named if _has(values, value)])
    for parameters in itertools.product(*choices):
        if _but_for_limits(split_at(space.spec, dict(parameters))) == _but_for_limits(split):
            return parameters
    return None


def _has(values: Range, value: object) -> bool:
    """A `range` would compare anything but an int with each of its numbers, which may be a billion."""
    return type(value) is type(values.values[0]) and value in values.values


def _but_for_limits(split: Split) -> tuple[Any, dict[str, Any]]:
    return split.env, {name: value for name, value in split.options.items() if "step" not in name}
