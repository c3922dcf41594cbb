"""Which instances to try next: list the small ones, scan each range, hunt, and close in on the edge."""

import heapq
import itertools
from collections.abc import Iterable
from functools import partial
from random import Random

from funsearch.core.instances import Instance
from funsearch.evaluation.probing.space import Point, moved
from funsearch.evaluation.probing.trials import BATCH, Trial, Trials

_RUNGS = 12  # values of a range that a scan tries
_PER_RUNG = 16
_ERRORS_PER_RUNG = 4  # each costs a job of its own
_FIRST_HUNT, _FIRST_DESCENT = 64, 16  # instances in a first batch
_NEAR_MISSES = 8
_NEARBY = 0.03  # of a range: the standard deviation of draws around a near miss
_PATIENCE = 8  # batches without an easier failure, after which a descent ends


def on_line(axis: int, point: Point) -> bool:
    """Whether every other parameter is at its easy end. A range's edge is measured along that line."""
    return not any(moved(point, axis, 0))


class Prober:
    """Its choices follow from `rng` and the policy's results.

    Attributes:
        listed: every instance at this many values of the one range was tried, and solved.
        listed_instances: how many those were.
        evenly_drawn: how many of the solved instances were uniform draws from all the ranges.
    """

    def __init__(self, trials: Trials, rng: Random) -> None:
        self.trials, self.space, self._rng = trials, trials.space, rng
        self.listed = self.listed_instances = self.evenly_drawn = 0
        self._scanned: set[tuple[Point, int]] = set()
        self._descended: set[tuple[Point, int]] = set()

    async def probe(self, *, repeats: bool, suspects: Iterable[Instance] = ()) -> None:
        """Find the easiest failure and each range's edge.

        Args:
            repeats: the policy is deterministic.
            suspects: instances to try before any is drawn.
        """
        trials, axes = self.trials, self.space.axes
        with trials.share(0.5):
            if await self._list() and repeats:
                return
        await trials.run(suspects)
        if not trials.failures:
            await self._scan_all(0.2)
            with trials.share(0.8):
                await self.hunt()
        if trials.failures:
            await self._scan_all(0.4)
        for done, axis in enumerate(axes):
            if start := trials.easiest_failure(partial(on_line, axis)):
                with trials.share(0.7 / (len(axes) - done)):
                    await self._descend(start, axis, floor=self.listed * repeats)
        with trials.share(0.7):
            await self.shrink_parameters()
        for axis in axes:
            await self._find_last_success(axis)

    async def hunt(self) -> None:
        """Until something fails: draw evenly, then around the lowest fitness, in batches that double."""
        trials, count = self.trials, _FIRST_HUNT
        while not (trials.failures or trials.is_spent):
            before = trials.spent.instances
            even = await trials.run(self.space.spread(trials.affordable(count), self._rng))
            self.evenly_drawn += sum(not each.failed for each in even)
            if self.space.axes and trials.done and not (trials.failures or trials.is_spent):
                await trials.run(self._near_misses(trials.affordable(count // 2)))
            if trials.spent.instances == before:  # a finite space has run out
                return
            count *= 2 if count < BATCH else 1

    async def shrink_parameters(self) -> None:
        """Move the easiest failure towards the easy end of each range in turn."""
        axes = self.space.axes
        for done, axis in enumerate(axes):
            if (start := self.trials.easiest_failure()) and (start.point, axis) not in self._descended:
                with self.trials.share(1 / (len(axes) - done)):
                    await self._descend(start, axis)

    async def _list(self) -> bool:
        """Try every instance, value by value, while they fit the budget. Says whether none is left."""
        trials, space = self.trials, self.space
        if len(space.axes) > 1:
            return False
        points: Iterable[Point] = [space.easiest]
        for axis in space.axes:
            points = (moved(space.easiest, axis, place) for place in range(len(space.ranges[axis])))
        for point in points:
            instances = list(itertools.islice(space.listing(point) or (), trials.instances_left + 1))
            if not 0 < len(instances) <= trials.instances_left or not await self._solves_all(instances):
                return False
            self.listed, self.listed_instances = self.listed + 1, self.listed_instances + len(instances)
        return True

    async def _solves_all(self, instances: list[Instance]) -> bool:
        for start in range(0, len(instances), BATCH):
            if self.trials.is_spent:
                return False
            await self.trials.run(instances[start : start + BATCH])
            if self.trials.failures:
                return False
        return True

    async def _scan_all(self, share: float) -> None:
        for done, axis in enumerate(axes := self.space.axes):
            with self.trials.share(share / (len(axes) - done)):
                await self._scan(axis)

    async def _scan(self, axis: int) -> None:
        """Climb a range, in steps that widen, until nothing is solved at two values in a row."""
        values, hopeless = self.space.ranges[axis], 0
        rungs = {round((len(values) - 1) * (rung / _RUNGS) ** 1.5) for rung in range(_RUNGS + 1)}
        for place in sorted(rungs) if values.ordered else range(len(values)):
            if self.trials.is_spent or (values.ordered and hopeless == 2):
                return
            hopeless = 0 if await self._solves_any(axis, place) else hopeless + 1

    async def _solves_any(self, axis: int, place: int) -> bool:
        trials, point = self.trials, moved(self.space.easiest, axis, place)
        if (point, axis) not in self._scanned:
            self._scanned.add((point, axis))
            draws = [self.space.draw(point, self._rng) for _ in range(trials.affordable(_PER_RUNG))]
            await trials.run(draws, _ERRORS_PER_RUNG)
        return any(each.point == point and not each.failed for each in trials.done.values())

    def _near_misses(self, count: int) -> list[Instance]:
        space, rng = self.space, self._rng
        worst = heapq.nsmallest(
            _NEAR_MISSES, self.trials.done.values(), lambda each: (each.fitness, -space.hardness(each.point))
        )

        def near(axis: int, place: int) -> int:
            values = space.ranges[axis]
            shift = round(rng.gauss(0, _NEARBY * len(values))) if values.ordered else 0
            return min(max(place + shift, 0), len(values) - 1)

        centres = (rng.choice(worst).point for _ in range(count))
        return [space.draw(tuple(itertools.starmap(near, enumerate(each))), rng) for each in centres]

    async def _descend(self, start: Trial, axis: int, floor: int = 0) -> None:
        """Look for easier failures, mostly just below the known one: that is where they are likeliest."""
        trials, point, count, clean = self.trials, start.point, _FIRST_DESCENT, 0
        while (room := point[axis] - floor) > 0 and clean < _PATIENCE and not trials.is_spent:
            distances = [int((room + 1) ** self._rng.random()) for _ in range(trials.affordable(count))]
            # Every fourth is measured from the easy end instead, in case the edge is far away.
            places = [floor + (d - 1 if i % 4 == 3 else room - d) for i, d in enumerate(distances)]
            found = await trials.run(self.space.draw(moved(point, axis, each), self._rng) for each in places)
            if failed := [each.point for each in found if each.failed]:
                point, clean = min(failed), 0
            else:
                count, clean = 2 * count, clean + 1
        self._descended.add((point, axis))

    async def _find_last_success(self, axis: int) -> None:
        """Bisect between the hardest value at which anything was solved and the next that was tried."""
        while self.space.ranges[axis].ordered and not self.trials.is_spent:
            line = [each for each in self.trials.done.values() if on_line(axis, each.point)]
            low = max((each.point[axis] for each in line if not each.failed), default=None)
            high = min((each.point[axis] for each in line if each.point[axis] > (low or 0)), default=None)
            if low is None or high is None or high - low == 1:
                return
            await self._solves_any(axis, (low + high) // 2)
