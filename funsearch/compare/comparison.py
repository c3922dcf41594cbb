"""The figures of a comparison: each method on each split, and each pair of methods on the same instances."""

import statistics
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from pathlib import Path
from typing import Any, TypedDict

from funsearch.compare.gather import Group, gather
from funsearch.core import FunsearchError, Notify, UsageError, unknown
from funsearch.evaluation import measure
from funsearch.islands_db import DEFAULT_PATH, Database
from funsearch.spec.loader import load_spec
from funsearch.spec.model import Spec
from funsearch.training.results import over_seeds

_ALL_PAIRS_UP_TO = 8  # methods; a sweep's many are each set against the best on `train`
_ROUNDING = 1e-9


class MethodResult(TypedDict):
    """Costs and size are means over seeds, and so are the scores and intervals in `splits`."""

    method: str
    kind: str  # "program" or "trained"
    seeds: int
    policies: Sequence[str]
    observes: str
    budget: str
    steps: float | None  # of the environment; synthesis methods do not count them
    tokens: float
    cpu_seconds: float
    size: float
    size_unit: str
    splits: Mapping[str, Mapping[str, Any]]
    drop: Mapping[str, Any] | None  # `score` on train less that on ood, and its `ci95`


class Difference(TypedDict):
    split: str
    first: str
    second: str
    difference: float  # first less second
    ci95: tuple[float, float]  # over seeds and instances
    winner: str | None
    verdict: str


class Comparison(TypedDict):
    spec: str
    methods: Sequence[MethodResult]
    differences: Sequence[Difference]
    notes: Sequence[str]  # what was left out, and why


def compare(
    spec: str | Path,
    *,
    db: str | Path = DEFAULT_PATH,
    methods: Sequence[str] = (),
    options: Mapping[str, str] | None = None,
) -> Comparison:
    """Compare the finished searches and trainings of this version of a spec. It only reads the database.

    `methods` keeps those with one of these words in their name, such as `ppo` or `mutator`.
    Returns what `--json` prints, which `render` and `save` take.
    """
    loaded = load_spec(spec, options=options)
    notes: list[str] = []
    with Database(db) as database:
        groups = gather(database, loaded, notes.append)
    if not groups:
        reasons = "".join(f"\n  {note}" for note in notes)
        raise FunsearchError(f"{db} has no finished search or training of {loaded.name} to compare{reasons}")
    groups = _chosen(groups, methods)
    results = [_result(loaded, group, notes.append) for group in groups]
    pairs = _pairs(list(zip(groups, results, strict=True)), notes.append)
    splits = dict.fromkeys(split for result in results for split in result["splits"])
    differences = [each for split in splits for pair in pairs for each in _difference(loaded, split, *pair)]
    return Comparison(spec=loaded.name, methods=results, differences=differences, notes=notes)


def _chosen(groups: list[Group], wanted: Sequence[str]) -> list[Group]:
    words = [[group.name, *(word.strip("()") for word in group.name.split())] for group in groups]
    known = dict.fromkeys(word for each in words for word in each)
    for name in wanted:
        if name not in known:
            raise UsageError(unknown("method", name, known))
    return [group for group, own in zip(groups, words, strict=True) if not wanted or set(own) & set(wanted)]


def _result(spec: Spec, group: Group, note: Notify) -> MethodResult:
    splits, missing = {}, []
    for split in dict.fromkeys(["train", *spec.splits]):
        if all(split in seed.results for seed in group.seeds):
            splits[split] = over_seeds([seed.results[split] for seed in group.seeds], solvable=spec.is_policy)
        else:
            missing.append(split)
    if missing:
        untested = [seed.policy for seed in group.seeds if not seed.results.keys() >= set(missing)]
        note(f"{group.name} lacks {', '.join(missing)}: run `funsearch test` on {', '.join(untested)}")
    steps = [seed.steps for seed in group.seeds if seed.steps is not None]
    return MethodResult(
        method=group.name,
        kind=group.kind,
        seeds=len(group.seeds),
        policies=[seed.policy for seed in group.seeds],
        observes=group.observes,
        budget=group.budget,
        steps=statistics.fmean(steps) if steps else None,
        tokens=statistics.fmean(seed.tokens for seed in group.seeds),
        cpu_seconds=statistics.fmean(seed.cpu_seconds for seed in group.seeds),
        size=statistics.fmean(seed.size for seed in group.seeds),
        size_unit=group.size_unit,
        splits=splits,
        drop=_drop(splits),
    )


def _drop(splits: Mapping[str, Mapping[str, Any]]) -> dict[str, Any] | None:
    if any(splits.get(name, {}).get("score") is None for name in ("train", "ood")):
        return None
    drops = [near - far for near, far in zip(splits["train"]["scores"], splits["ood"]["scores"], strict=True)]
    return {"score": statistics.fmean(drops), "ci95": measure.interval(drops, wilson=False, clip=False)}


_Side = tuple[Group, MethodResult]


def _pairs(sides: list[_Side], note: Notify) -> list[tuple[_Side, _Side]]:
    if len(sides) <= _ALL_PAIRS_UP_TO:
        return list(combinations(sides, 2))
    scores = [result["splits"].get("train", {}).get("score") for _, result in sides]
    best = sides[max(range(len(sides)), key=lambda i: (scores[i] is not None, scores[i] or 0))]
    note(f"with over {_ALL_PAIRS_UP_TO} methods, each is set only against the best on train")
    return [(best, side) for side in sides if side is not best]


def _difference(spec: Spec, split: str, *sides: _Side) -> Iterator[Difference]:
    """Nothing, unless every seed of both methods has a score on the same instances."""
    from funsearch.compare.bootstrap import difference

    (first, _), (second, _) = sides
    if first.inputs != second.inputs or any(
        r["splits"].get(split, {}).get("score") is None for _, r in sides
    ):
        return
    tables = [[_terms(spec, seed.results[split]["scores"]) for seed in group.seeds] for group, _ in sides]
    mean, low, high = difference(*tables)
    winner = None
    if min(len(first.seeds), len(second.seeds)) < 2:
        verdict = "no winner: a single run"
    elif low - _ROUNDING <= 0 <= high + _ROUNDING:
        verdict = "no winner: the interval includes 0"
    else:
        better, worse = (first, second) if mean > 0 else (second, first)
        winner = better.name
        verdict = (
            f"{winner} is better" + f", but {worse.name} had less than the paper's budget" * worse.below_paper
        )
    yield Difference(
        split=split,
        first=first.name,
        second=second.name,
        difference=mean,
        ci95=(low, high),
        winner=winner,
        verdict=verdict,
    )


def _terms(spec: Spec, scores: Sequence[float]) -> Sequence[float]:
    """Numbers whose mean is the split's score."""
    if spec.run.reduce == "sum":
        return [score * len(scores) for score in scores]
    return scores[-1:] if spec.run.reduce == "last" else scores
