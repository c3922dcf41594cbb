"""A training whose seeds advance apart, as on a cluster, with one checkpoint for them all."""

import dataclasses
import statistics
import time
from collections.abc import Iterator, Sequence
from typing import Any

import msgpack

from funsearch.learners.contract import Trained
from funsearch.spec.model import Spec
from funsearch.training import session
from funsearch.training.plan import Plan
from funsearch.training.session import CHECKPOINT_SECONDS, Update

_MARK = b"shards\0"  # a learner's own checkpoint never begins so


@dataclasses.dataclass
class Shard:
    first_seed: int
    seeds: int
    steps: int = 0
    checkpoint: bytes | None = None
    policies: Sequence[bytes] = ()

    def part_of(self, plan: Plan) -> Plan:
        return dataclasses.replace(plan, first_seed=self.first_seed, seeds=self.seeds)


class Shards:
    """One for each seed, unless the training was begun with its seeds together."""

    def __init__(self, plan: Plan, checkpoint: bytes | None) -> None:
        if checkpoint is None:
            self._all = [Shard(seed, 1) for seed in plan.seed_range]
        elif checkpoint.startswith(_MARK):
            self._all = [Shard(*fields) for fields in msgpack.unpackb(checkpoint.removeprefix(_MARK))]
        else:
            self._all = [Shard(plan.first_seed, plan.seeds, checkpoint=checkpoint)]
        self._returns: dict[int, float] = {}
        self._points: list[Sequence[Any]] = []
        self._cpu_seconds = self._due = 0.0

    def unfinished(self) -> list[Shard]:
        return [shard for shard in self._all if not shard.policies]

    def merge(self, shard: Shard, update: Update) -> Update:
        """One shard's news as news of the whole training."""
        if update.mean_return is not None:
            self._returns[shard.first_seed] = update.mean_return
        if update.checkpoint is not None or update.policies:
            shard.steps, shard.checkpoint, shard.policies = update.steps, update.checkpoint, update.policies
            self._points += update.points
            self._cpu_seconds += update.cpu_seconds
        mean = statistics.fmean(self._returns.values()) if self._returns else None
        steps = [each.steps for each in self._all]
        news = Update(sum(steps) // len(steps), mean, note=update.note, files=update.files)
        if not self.unfinished():
            kept: dict[str, Any] = {"policies": [data for each in self._all for data in each.policies]}
            kept["steps"] = max(steps)
        elif update.policies or (update.checkpoint is not None and time.monotonic() >= self._due):
            kept = {"checkpoint": _MARK + msgpack.packb([dataclasses.astuple(each) for each in self._all])}
        else:
            return news
        news = dataclasses.replace(news, cpu_seconds=self._cpu_seconds, points=self._points, **kept)
        self._points, self._cpu_seconds, self._due = [], 0.0, time.monotonic() + CHECKPOINT_SECONDS
        return news


def updates(
    spec: Spec, plan: Plan, checkpoint: bytes | None, oracle: Trained | None = None
) -> Iterator[Update]:
    """Train in this process: all seeds together, or in turn if a cluster has begun them."""
    if checkpoint is None or not checkpoint.startswith(_MARK):
        yield from session.updates(spec, plan, checkpoint, oracle)
        return
    shards = Shards(plan, checkpoint)
    for shard in shards.unfinished():
        for update in session.updates(spec, shard.part_of(plan), shard.checkpoint, oracle):
            yield shards.merge(shard, update)
