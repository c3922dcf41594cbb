"""The range within which a search or a network may be hardened, kept clear of the test splits."""

import json
from collections.abc import Iterator
from functools import cached_property
from random import Random
from typing import Any

from funsearch.core import Split, UsageError
from funsearch.core.instances import Instance, read_ranges
from funsearch.evaluation.probing.space import Space, catalogue_of, moved
from funsearch.sandbox.chosen import input_of, split_at
from funsearch.spec.identity import hash_instances
from funsearch.spec.kinds import PolicyTask
from funsearch.spec.model import Spec
from funsearch.util.hashing import short_hash

_NETWORK_INSTANCES = 1_000


def hardening_space(spec: Spec) -> Space:
    """The spec's `harden=` ranges. A policy spec without any has new instances like those of `train`.

    Raises `UsageError` if the spec cannot make instances there, or if the ranges reach into `ood`.
    """
    if not (spec.run.harden or isinstance(spec.kind, PolicyTask)):
        raise UsageError(f"{spec.path.name} declares no range to harden in: give `harden=` to @funsearch.run")
    space = Space(spec, read_ranges("harden", spec.run.harden))
    if isinstance(ood := spec.splits.get("ood"), Split):
        splits = [_settings(split_at(spec, dict(each.parameters))) for each in _landmarks(space)]
        train = _settings(spec.episodes("train"))
        for name, theirs in _settings(ood).items():
            ours = [value for each in splits for value in each.get(name, ())]
            if "step" not in name and theirs != train.get(name) and _overlap(ours, theirs, train.get(name)):
                raise UsageError(f"the `harden=` range of {spec.path.name} reaches into `ood`, in {name}")
    return space


def hardening_key(spec: Spec) -> str:
    """A hash that changes with the ranges, and with the instances that the spec makes at their ends."""
    space = hardening_space(spec)
    made = [
        split_at(spec, dict(each.parameters)) if space.plays else [input_of(spec, each)]
        for each in _landmarks(space)
    ]
    ranges = [(name, each.values) for name, each in zip(space.names, space.ranges, strict=True)]
    return short_hash(ranges, [hash_instances(spec, each) for each in made])[:8]


def hardened_split(spec: Spec) -> Split:
    """What a network trains on: about as often an instance of `train` as one from the hardening range."""
    from funsearch.envs.mixture import Part, mix

    space, train = hardening_space(spec), spec.episodes("train")
    count, is_tested = max(train.episodes, _NETWORK_INSTANCES), TestedInstances(space)
    drawn = [each for each in space.spread(count, Random(0)) if not is_tested(each)]
    parts = [Part(train.but(first_seed=seed)) for seed in train.seeds] * (count // train.episodes)
    return mix(
        parts + [Part(split_at(spec, dict(each.parameters)).but(first_seed=each.seed)) for each in drawn]
    )


class TestedInstances:
    """Tells whether a split other than `train` has this instance, also under another seed."""

    __test__ = False  # or pytest would collect it wherever it is imported

    def __init__(self, space: Space) -> None:
        self.space = space
        self._splits = [split for name, split in space.spec.splits.items() if name != "train"]

    def __call__(self, instance: Instance) -> bool:
        space = self.space
        if not space.plays:
            return short_hash(input_of(space.spec, instance)) in self._contents
        catalogue = space.catalogue(space.point(instance))
        if layout := catalogue.layout(instance.seed):
            return short_hash(json.dumps(layout)) in self._contents
        splits = [split for split in self._splits if isinstance(split, Split)]
        if catalogue.is_random:
            return any(instance.seed in split.seeds for split in splits)
        varied = [instance.parameters[axis] for axis in space.axes]
        return any(all(value in _settings(split).get(name, ()) for name, value in varied) for split in splits)

    @cached_property
    def _contents(self) -> set[str]:
        found: set[str] = set()
        for split in self._splits:
            if isinstance(split, Split):
                found.update(
                    short_hash(json.dumps(each)) for each in map(catalogue_of(split).layout, split.seeds)
                )
            else:
                found.update(map(short_hash, split))
        return found


def _landmarks(space: Space) -> Iterator[Instance]:
    """An instance at each end of each range, and for each choice."""
    yield Instance(space.parameters(space.easiest), 0)
    for axis in space.axes:
        values = space.ranges[axis]
        for place in [len(values) - 1] if values.ordered else range(1, len(values)):
            yield Instance(space.parameters(moved(space.easiest, axis, place)), 0)


def _settings(split: Split) -> dict[str, list[Any]]:
    """Its environment and options, each as the values that it names."""
    options = {"env": split.env, **split.options}
    return {name: list(each) if isinstance(each, list | tuple) else [each] for name, each in options.items()}


def _overlap(ours: list[Any], theirs: list[Any], train: list[Any] | None) -> bool:
    """Numbers count by their spans, and those of real numbers may touch."""
    if not (ours and theirs and all(type(each) in (int, float) for each in ours + theirs)):
        return any(each in theirs and each not in (train or ()) for each in ours)
    low, high = max(min(ours), min(theirs)), min(max(ours), max(theirs))
    may_touch = min(theirs) < max(theirs) and any(isinstance(each, float) for each in ours + theirs)
    return bool(low < high if may_touch else low <= high)
