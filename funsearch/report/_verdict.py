"""The best program beside the other methods, split by split. The figures are `test`'s and `compare`'s."""

import math
import statistics
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from funsearch.compare import Comparison
from funsearch.evaluation import measure
from funsearch.evaluation.floor import RANDOM
from funsearch.evaluation.seeds import over_seeds
from funsearch.islands_db import Row
from funsearch.learners.methods import unit_of
from funsearch.report import _text
from funsearch.report._study import Study


@dataclass(frozen=True)
class Method:
    name: str
    kind: str  # "best" for this run's program, "program" for runs taken together, "trained" or "floor"
    about: str
    splits: Mapping[str, Mapping[str, Any]]
    colour: int
    seeds: int = 1
    marks: Sequence[str] = ()  # why beating it shows little


@dataclass(frozen=True)
class Verdict:
    methods: Sequence[Method]
    splits: Mapping[str, int]  # each one's instances; train and ood come first
    notes: Sequence[str]

    def place(self, split: str, value: float) -> float:
        """Where a value lies on this split's scale, in per cent. The scale holds 0 and 1."""
        results = [each.splits[split] for each in self.methods if split in each.splits]
        values = [v / 2 for r in results if r["score"] is not None for v in (r["score"], *(r["ci95"] or ()))]
        low, high = min(0.0, *values), max(0.5, *values)  # halves, so that no difference overflows
        return round((value / 2 - low) / (high - low) * 100, 1)


def in_order(splits: Iterable[str]) -> list[str]:
    return sorted(set(splits), key=lambda name: (name != "train", name != "ood", name))


def colours(study: Study) -> dict[str, int]:
    """Each trained method keeps one colour in every view; programs have the first."""
    names = dict.fromkeys(_text.name_of(each.training) for each in study.baselines)
    return {name: (1, 3, 2, 4, 5, 6)[i % 6] for i, name in enumerate(names)}


def verdict(study: Study, comparison: Comparison | None) -> Verdict:
    methods = [_best(study, study.best)] if study.best else []
    methods += _compared(study, comparison) if comparison else _stored(study)
    if floor := _floor(study, comparison, {name for each in methods for name in each.splits}):
        methods.append(Method(RANDOM, "floor", "draws each action at random, as the floor", floor, 6))
    episodes = {name: result["episodes"] for each in methods for name, result in each.splits.items()}
    unfinished = [each.training for each in study.baselines if not each.policies]
    notes = [
        f"{each['method']} has not finished training: {each['steps']:,} of {each['budget']:,}"
        f" {unit_of(each['method'])}"
        for each in unfinished
    ]
    return Verdict(methods, {name: episodes[name] for name in in_order(episodes)}, notes)


def _floor(study: Study, comparison: Comparison | None, splits: Collection[str]) -> dict[str, Any]:
    stored = {name: over_seeds([result]) for name, result in study.floor.items()}
    found = {**stored, **(comparison["floor"] if comparison else {})}
    return {name: result for name, result in found.items() if name in splits}


def _best(study: Study, best: Row) -> Method:
    stored = measure.named_splits(study.results)
    splits: dict[str, Mapping[str, Any]] = {name: measure.summary(row) for name, row in stored.items()}
    if "train" not in splits:  # the run has not ended, so only the search's own result exists
        scores = best["scores"]
        is_mean = math.isclose(statistics.mean(scores), best["measure"])
        splits["train"] = {
            "status": best["status"],
            "score": best["measure"],
            "ci95": measure.interval(scores) if is_mean else None,
            "ci95_over": "instances",
            "episodes": len(scores),
            "metrics": best["metrics"],
        }
    return Method("Best program", "best", f"#{best['id']}, from {best['maker']}", splits, 0)


def _compared(study: Study, comparison: Comparison) -> Iterator[Method]:
    """A training's own method comes first. A run that stands alone is not repeated as a method."""
    own = {policy.id for policy in study.baselines[0].policies} if study.run is None else set()
    by_policy = {
        policy.id: colours(study)[_text.name_of(each.training)]
        for each in study.baselines
        for policy in each.policies
    }
    for each in sorted(comparison["methods"], key=lambda each: own.isdisjoint(each["policies"])):
        alone = study.best is not None and list(each["policies"]) == [str(study.best["id"])]
        if each["seeds"] and not alone:
            colour = by_policy.get(each["policies"][0], 6) if each["kind"] == "trained" else 0
            about = f"{each['budget']}; observes {each['observes']}"
            yield Method(
                each["method"], each["kind"], about, each["splits"], colour, each["seeds"], each["marks"]
            )


def _stored(study: Study) -> Iterator[Method]:
    """Each training by itself. Pooling seeds is `compare`'s work, and that needs the spec."""
    for baseline in study.baselines:
        row, results = baseline.training, [measure.named_splits(each.results) for each in baseline.policies]
        if results:
            shared = [name for name in results[0] if all(name in each for each in results)]
            splits = {
                name: over_seeds([each[name] for each in results], study.spec["solved"]) for name in shared
            }
            name, spent = _text.name_of(row), _text.spent(row)
            about = f"training {row['id']}: {_text.counted(row['seeds'], 'seed')} of {spent}"
            yield Method(name, "trained", about, splits, colours(study)[name], row["seeds"], baseline.marks)
