"""What `compare --json` and `study --json` print (docs/comparing.md)."""

from collections.abc import Mapping, Sequence
from typing import Any, NotRequired, TypedDict


class Missing(TypedDict):
    seed: int
    reason: str


class Cell(TypedDict):
    """One method on one task. Costs, size and scores are means over its finished seeds."""

    spec: str
    method: str
    kind: str  # "program" or "trained"
    seeds: int  # how many finished
    missing: Sequence[Missing]  # the others
    chosen_on: str | None  # a split besides `train` that chose the method, and so is no test of it
    marks: Sequence[str]  # such as "still improving"; no winner is named against a method that has one
    policies: Sequence[str]
    runs: Sequence[int]
    observes: str
    budget: str
    steps: float | None  # of the environment; synthesis methods do not count them
    tokens: float | None
    cpu_seconds: float | None
    size: float | None
    size_unit: str
    splits: Mapping[str, Mapping[str, Any]]
    drop: Mapping[str, Any] | None  # `score` on train less that on ood, and its `ci95`


class Pair(TypedDict):
    """Two methods on one split."""

    split: str
    first: str
    second: str
    ci95: tuple[float, float] | None
    p: float | None  # None with too few seeds
    p_holm: float | None  # corrected for all the pairs that were tested on this split
    winner: str | None
    verdict: str


class Difference(Pair):
    spec: str
    difference: float  # first less second; its interval is over seeds and instances


class Improvement(Pair):
    probability: float  # that a seed of the first beats one of the second, on a task drawn at random


class Overall(TypedDict):
    method: str
    iqm: float | None  # the interquartile mean of normalised scores; None unless it has one on every task
    ci95: tuple[float, float] | None


class Aggregate(TypedDict):
    split: str
    scales: Mapping[str, tuple[float, float]]  # for each task, the scores that are normalised to 0 and 1
    methods: Sequence[Overall]
    improvements: Sequence[Improvement]


class Trial(TypedDict):
    """One variant of a sweep."""

    settings: str  # those that were swept
    seeds: int  # how many finished
    score: float | None  # the mean on validation; None if a seed is unfinished or fails there
    chosen: bool


class Sweep(TypedDict):
    spec: str
    method: str
    variants: Sequence[Trial]


class Published(TypedDict):
    """Someone else's figure for a method, which a study file quotes."""

    spec: str
    method: str
    split: str
    score: float


class Comparison(TypedDict):
    """The methods of one task."""

    spec: str
    methods: Sequence[Cell]
    floor: Mapping[str, Mapping[str, Any]]  # a random policy's results, as a cell's `splits`
    differences: Sequence[Difference]
    notes: Sequence[str]  # what was left out, and why


class Grid(TypedDict):
    """Tasks by methods."""

    specs: Sequence[str]
    cells: Sequence[Cell]
    floors: Mapping[str, Mapping[str, Mapping[str, Any]]]  # the `floor` of each task that has one
    differences: Sequence[Difference]
    aggregate: Sequence[Aggregate]  # for each split that two or more tasks have
    notes: Sequence[str]
    sweeps: NotRequired[Sequence[Sweep]]  # these two are a study's
    published: NotRequired[Sequence[Published]]


def as_grid(document: Comparison | Grid) -> Grid:
    """Either document in the more general form."""
    keys: dict[str, Any] = dict(document)
    single = "cells" not in keys
    return Grid(
        specs=[keys["spec"]] if single else keys["specs"],
        cells=keys["methods" if single else "cells"],
        floors={keys["spec"]: keys.get("floor", {})} if single else keys.get("floors", {}),
        differences=document["differences"],
        aggregate=keys.get("aggregate", []),
        notes=document["notes"],
        sweeps=keys.get("sweeps", []),
        published=keys.get("published", []),
    )


def tested_score(cell: Cell, split: str) -> float | None:
    """A cell's mean on a split, unless it has none there or was chosen there."""
    score: float | None = cell["splits"].get(split, {}).get("score")
    return None if split == cell["chosen_on"] else score
