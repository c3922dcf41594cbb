"""One method's figures on one task."""

import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from funsearch.compare.documents import Cell, Missing
from funsearch.compare.gather import Group
from funsearch.core import Notify
from funsearch.evaluation import measure
from funsearch.evaluation.seeds import agree, over_seeds
from funsearch.spec.model import Spec


@dataclass(frozen=True)
class Task:
    """A spec with its options, and each method's seeds and figures on it."""

    name: str
    spec: Spec
    methods: Sequence[tuple[Group, Cell]]
    floor: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # a random policy's, by split


def summarize(name: str, spec: Spec, groups: Sequence[Group], note: Notify) -> Task:
    """The figures of each group. `note` is told what they lack."""
    ordered = [replace(group, seeds=sorted(group.seeds, key=lambda each: each.seed)) for group in groups]
    return Task(name, spec, [(group, _cell(name, spec, group, note)) for group in ordered])


def _cell(task: str, spec: Spec, group: Group, note: Notify) -> Cell:
    seeds, splits = group.seeds, _splits(spec, group, note) if group.seeds else {}
    if group.chosen_on:
        note(f"{group.name} was chosen on {group.chosen_on}, so that split is no test of it")
    return Cell(
        spec=task,
        method=group.name,
        kind=group.kind,
        seeds=len(seeds),
        missing=[Missing(seed=seed, reason=reason) for seed, reason in group.missing],
        chosen_on=group.chosen_on,
        marks=group.marks,
        policies=[seed.policy for seed in seeds],
        runs=[seed.run for seed in seeds if seed.run is not None],
        observes=group.observes,
        budget=group.budget,
        steps=_mean(seed.steps for seed in seeds),
        tokens=_mean(seed.tokens for seed in seeds),
        cpu_seconds=_mean(seed.cpu_seconds for seed in seeds),
        size=_mean(seed.size for seed in seeds),
        size_unit=group.size_unit,
        splits=splits,
        drop=_drop(splits),
    )


def _splits(spec: Spec, group: Group, note: Notify) -> dict[str, dict[str, Any]]:
    splits, lacking = {}, []
    for split in dict.fromkeys(["train", *spec.splits]):
        if all(split in seed.results for seed in group.seeds):
            splits[split] = over_seeds([seed.results[split] for seed in group.seeds], spec.run.solved)
        else:
            lacking.append(split)
    if lacking:
        untested = [seed.policy for seed in group.seeds if not seed.results.keys() >= set(lacking)]
        note(f"{group.name} lacks {', '.join(lacking)}: run `funsearch test` on {', '.join(untested)}")
    return splits


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return statistics.fmean(known) if known else None


def _drop(splits: Mapping[str, Mapping[str, Any]]) -> dict[str, Any] | None:
    if any(splits.get(name, {}).get("score") is None for name in ("train", "ood")):
        return None
    drops = [near - far for near, far in zip(splits["train"]["scores"], splits["ood"]["scores"], strict=True)]
    bounds = None if agree(drops) else measure.interval(drops, wilson=False, clip=False)
    return {"score": statistics.fmean(drops), "ci95": bounds}
