"""Setting methods against each other: on each task, and over all tasks."""

import statistics
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import Any, NamedTuple

from funsearch.compare.cells import Task
from funsearch.compare.documents import Aggregate, Cell, Difference, Improvement, Overall, Pair, tested_score
from funsearch.compare.gather import Group
from funsearch.compare.significance import LEVEL, MIN_SEEDS, Estimate, difference, holm
from funsearch.core import Notify
from funsearch.evaluation.seeds import agree
from funsearch.spec.model import Spec

_ALL_PAIRS_UP_TO = 8  # methods; a sweep's many are each set against the best on `train`
_DIGITS = 9  # of a normalised score, so that rounding errors do not decide between tied seeds


class _Contest(NamedTuple):
    """Two methods, each with its groups on the tasks in question."""

    first: Sequence[Group]
    second: Sequence[Group]
    estimate: Estimate
    even: float  # the estimate's value for equal methods


def differences(tasks: Sequence[Task], note: Notify) -> list[Difference]:
    """Each pair of methods on each task and split. All pairs on one split are a family for Holm."""
    pairs = [(task, *pair) for task in tasks for pair in _pairs(task, note)]
    found = []
    for split in _splits(tasks):
        names, contests = [], []
        for task, (first, of_first), (second, of_second) in pairs:
            scored = all(tested_score(cell, split) is not None for cell in (of_first, of_second))
            if scored and first.inputs == second.inputs:
                terms = [_terms(task.spec, group, split) for group in (first, second)]
                estimate = difference(terms[0], terms[1], task.spec.run.solved)
                names.append(task.name)
                contests.append(_Contest([first], [second], estimate, 0))
        for name, contest, pair in zip(names, contests, _judged(split, contests), strict=True):
            found.append(Difference(spec=name, difference=contest.estimate.value, **pair))
    return found


def aggregates(tasks: Sequence[Task], note: Notify) -> list[Aggregate]:
    """The figures over tasks, for each split that two or more of them have."""
    found = []
    for split in _splits(tasks):
        having = [task for task in tasks if split == "train" or split in task.spec.splits]
        if len(having) > 1:
            found.append(_aggregate(sorted(having, key=lambda task: task.name), split, note))
    return found


def _splits(tasks: Sequence[Task]) -> list[str]:
    return list(dict.fromkeys(name for task in tasks for _, cell in task.methods for name in cell["splits"]))


def _pairs(task: Task, note: Notify) -> list[tuple[tuple[Group, Cell], tuple[Group, Cell]]]:
    if len(task.methods) <= _ALL_PAIRS_UP_TO:
        return list(combinations(task.methods, 2))
    scores = [tested_score(cell, "train") for _, cell in task.methods]
    best = task.methods[max(range(len(scores)), key=lambda i: (scores[i] is not None, scores[i] or 0))]
    note(f"with over {_ALL_PAIRS_UP_TO} methods, each is set only against the best on train")
    return [(best, other) for other in task.methods if other is not best]


def _terms(spec: Spec, group: Group, split: str) -> list[Sequence[float]]:
    """For each seed, numbers whose mean is its score on the split."""
    seeds = [seed.results[split]["scores"] for seed in group.seeds]
    if spec.run.reduce == "sum":
        return [[score * len(scores) for score in scores] for scores in seeds]
    return [scores[-1:] if spec.run.reduce == "last" else scores for scores in seeds]


def _aggregate(tasks: Sequence[Task], split: str, note: Notify) -> Aggregate:
    from funsearch.compare.bootstrap import interquartile_mean, probability_of_improvement

    groups: dict[str, list[Group]] = {group.name: [] for task in tasks for group, _ in task.methods}
    scores: dict[str, dict[str, list[float]]] = {name: {} for name in groups}
    scales = {}
    for task in tasks:
        scored = [(group, cell) for group, cell in task.methods if tested_score(cell, split) is not None]
        if scored:
            scales[task.name] = low, high = _scale(task.spec, [cell["splits"][split] for _, cell in scored])
        for group, cell in scored:
            groups[group.name].append(group)
            scores[group.name][task.name] = [_normal(x, low, high) for x in cell["splits"][split]["scores"]]
    # Leaving out a task on which a method failed would flatter it, so such a method gets no figure.
    complete = {name: list(each.values()) for name, each in scores.items() if len(each) == len(tasks)}
    overall = []
    for name in scores:
        value, bounds, _ = interquartile_mean(complete[name]) if name in complete else (None, None, None)
        overall.append(Overall(method=name, iqm=value, ci95=bounds))
        if lacking := [task.name for task in tasks if task.name not in scores[name]]:
            note(f"{name} has no aggregate on {split}: it has no tested score on {', '.join(lacking)}")
    contests = []
    for first, second in combinations(complete, 2):
        if all(a.inputs == b.inputs for a, b in zip(groups[first], groups[second], strict=True)):
            estimate = probability_of_improvement(complete[first], complete[second])
            contests.append(_Contest(groups[first], groups[second], estimate, 0.5))
    improvements = [
        Improvement(probability=contest.estimate.value, **pair)
        for contest, pair in zip(contests, _judged(split, contests), strict=True)
    ]
    return Aggregate(split=split, scales=scales, methods=overall, improvements=improvements)


def _scale(spec: Spec, results: Sequence[Mapping[str, Any]]) -> tuple[float, float]:
    """The scores that become 0 and 1: those of failure and success, or else of the worst and best seed."""
    scores = [score for result in results for score in result["scores"]]
    if spec.run.solved == 1 and all(0 <= round(score, _DIGITS) <= 1 for score in scores):
        return 0.0, 1.0
    return (statistics.median(scores),) * 2 if agree(scores) else (min(scores), max(scores))


def _normal(score: float, low: float, high: float) -> float:
    return 0.5 if low == high else round((score - low) / (high - low), _DIGITS)


def _judged(split: str, family: Sequence[_Contest]) -> Iterator[Pair]:
    p_values = [contest.estimate.p for contest in family]
    for contest, corrected in zip(family, holm(p_values), strict=True):
        winner, verdict = _verdict(contest, corrected, len(p_values) - p_values.count(None))
        yield Pair(
            split=split,
            first=contest.first[0].name,
            second=contest.second[0].name,
            ci95=contest.estimate.ci95,
            p=contest.estimate.p,
            p_holm=corrected,
            winner=winner,
            verdict=verdict,
        )


def _verdict(contest: _Contest, corrected: float | None, tests: int) -> tuple[str | None, str]:
    first, second, estimate, even = contest
    better, worse = (first, second) if estimate.value > even else (second, first)
    if estimate.p is None or corrected is None:
        single = min(len(group.seeds) for group in (*first, *second)) == 1
        return None, "no winner: a single run" if single else f"no winner: fewer than {MIN_SEEDS} seeds"
    if estimate.p >= LEVEL:
        included = estimate.ci95 and estimate.ci95[0] <= even <= estimate.ci95[1]
        return None, f"no winner: the interval includes {even}" if included else "no winner: within chance"
    if corrected >= LEVEL:
        return None, f"no winner: {better[0].name} leads, but within chance for {tests} comparisons"
    if marks := dict.fromkeys(mark for group in worse for mark in group.marks):
        return None, f"no winner: {worse[0].name} is {' and '.join(marks)}"
    lacking = dict.fromkeys(group.name for group in (*first, *second) if group.missing)
    caveats = [f"{name} lacks seeds" for name in lacking]
    if any(group.below_paper for group in worse):
        caveats.append(f"{worse[0].name} had less than the paper's budget")
    verdict = f"{better[0].name} is better"
    return better[0].name, f"{verdict}, but {' and '.join(caveats)}" if caveats else verdict
