"""The instances that a probe may try: a spec's ranges, and at each point in them what a seed draws."""

import contextlib
import json
from collections.abc import Iterator, Mapping
from functools import cache
from random import Random
from typing import Any

from funsearch.core import FunsearchError, Split, UsageError
from funsearch.core.instances import SIZE, Instance, Range, read_ranges
from funsearch.envs.catalogues import Catalogue
from funsearch.evaluation.probing.saved import check_starts
from funsearch.sandbox.chosen import check_parameters, inputs_of_size, split_at
from funsearch.spec.kinds import PolicyTask
from funsearch.spec.model import Spec

Point = tuple[int, ...]  # a place in each range; 0 is the easy end
SEEDS = range(2_100_000_000, 2_140_000_000)  # above those that a spec gives its splits, and below 2**31
_USUAL_SIZES = (1, 100)


class Space:
    """Raises `UsageError` if the spec cannot make instances at the ends of these ranges."""

    def __init__(self, spec: Spec, ranges: Mapping[str, Range]) -> None:
        check_parameters(spec, ranges)
        self.spec, self.names, self.ranges = spec, list(ranges), list(ranges.values())
        self.axes = [axis for axis, each in enumerate(self.ranges) if len(each) > 1]  # those that vary
        self.easiest: Point = (0,) * len(ranges)
        self.plays = isinstance(spec.kind, PolicyTask)
        self.has_listed_inputs = not self.plays and spec.run.generate is None
        self.catalogue = cache(self._catalogue)
        self._input_count = cache(lambda size: len(inputs_of_size(spec, size)))
        try:
            for point in (self.easiest, tuple(len(each) - 1 for each in self.ranges)):
                check_starts(spec, Instance(self.parameters(point), 0))
        except FunsearchError as error:
            raise UsageError(f"{spec.name} has no instance at an end of the range: {error}") from None

    def parameters(self, point: Point) -> tuple[tuple[str, Any], ...]:
        return tuple((self.names[axis], self.ranges[axis].values[place]) for axis, place in enumerate(point))

    def point(self, instance: Instance) -> Point:
        return tuple(self.ranges[axis].values.index(pair[1]) for axis, pair in enumerate(instance.parameters))

    def hardness(self, point: Point) -> float:
        return sum(place / len(self.ranges[axis]) for axis, place in enumerate(point))

    def draw(self, point: Point, rng: Random) -> Instance:
        parameters = self.parameters(point)
        if self.has_listed_inputs:
            return Instance(parameters, rng.randrange(self._input_count(parameters[0][1])))
        return Instance(parameters, rng.choice(SEEDS) if self.catalogue(self.easiest).is_random else SEEDS[0])

    def spread(self, count: int, rng: Random) -> list[Instance]:
        """A Latin hypercube: each instance is a uniform draw, and together they cover each range evenly."""
        columns = [
            [int((cell + rng.random()) / count * len(each)) for cell in rng.sample(range(count), count)]
            for each in self.ranges
        ]
        return [self.draw(tuple(column[row] for column in columns), rng) for row in range(count)]

    def listing(self, point: Point) -> Iterator[Instance] | None:
        """Every instance at this point, if they can be listed."""
        parameters, catalogue = self.parameters(point), self.catalogue(point)
        if self.has_listed_inputs:
            return (Instance(parameters, place) for place in range(self._input_count(parameters[0][1])))
        if not catalogue.is_random:
            return iter([Instance(parameters, SEEDS[0])])
        if (layouts := catalogue.listing()) is None:
            return None
        return (Instance(parameters, seed, json.dumps(each)) for seed, each in enumerate(layouts, SEEDS[0]))

    def label(self, name: str, value: Any) -> str:
        """A parameter's value in words."""
        if name == SIZE and self.catalogue(self.easiest).is_grid:
            return f"{value}×{value}"  # noqa: RUF001
        return f"{name} {value}"

    def _catalogue(self, point: Point) -> Catalogue:
        return catalogue_of(split_at(self.spec, dict(self.parameters(point)))) if self.plays else Catalogue()


def moved(point: Point, axis: int, place: int) -> Point:
    return (*point[:axis], place, *point[axis + 1 :])


def catalogue_of(split: Split) -> Catalogue:
    from funsearch.envs import TORCS
    from funsearch.envs.batch import env_name, make_batch

    if env_name(split) == TORCS:
        track = split.options.get("track", "")
        return Catalogue(is_random=not isinstance(track, str) and len(track) > 1)  # a seed picks the track
    if not env_name(split).startswith("funsearch/"):
        return Catalogue()
    with contextlib.closing(make_batch(split, 1)) as env:
        return env.world.catalogue()


def probed_ranges(spec: Spec, given: Mapping[str, Any]) -> dict[str, Range]:
    """The user's ranges over the spec's. Unless either has one for `size`, it spans the spec's `sizes`."""
    try:
        ranges = read_ranges("ranges", spec.run.ranges) | read_ranges("the given ranges", given)
    except ValueError as error:
        raise UsageError(str(error)) from None
    if SIZE in ranges or spec.run.sized is None:
        return ranges
    sizes = sorted(set(spec.run.sizes)) or list(_USUAL_SIZES)
    if all(type(size) is int for size in sizes) and _has_size(spec, sizes[0] + 1):
        return {SIZE: Range(range(sizes[0], sizes[-1] + 1), ordered=True)} | ranges
    return {SIZE: Range(sizes, ordered=True)} | ranges


def _has_size(spec: Spec, size: int) -> bool:
    """Some tasks exist only in odd sizes, say, or in a few that are registered."""
    try:
        check_starts(spec, Instance(((SIZE, size),), 0))
    except FunsearchError:
        return False
    return True


def solved_score(spec: Spec) -> float | None:
    """The spec's `solved`, or else the reward threshold that its environment is registered with."""
    if spec.run.solved is not None or not isinstance(spec.kind, PolicyTask):
        return spec.run.solved
    import gymnasium

    from funsearch.envs.batch import env_name

    registered = gymnasium.registry.get(env_name(spec.episodes("train")))
    return registered.reward_threshold if registered else None
