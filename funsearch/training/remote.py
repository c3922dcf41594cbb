"""Training and testing on a cluster. The nodes compute, and the coordinator stores what they send."""

import asyncio
import dataclasses
from collections.abc import Awaitable, Callable, Iterable
from functools import partial

from funsearch.cluster import Cluster, Lease
from funsearch.cluster.host import Host
from funsearch.evaluation.measure import Result
from funsearch.learners import methods
from funsearch.learners.contract import Trained
from funsearch.learners.methods import Portable
from funsearch.training import session
from funsearch.training.plan import Plan
from funsearch.training.session import Update
from funsearch.training.shards import Shard, Shards


async def learn(
    cluster: Cluster,
    plan: Plan,
    checkpoint: bytes | None,
    oracle: Trained | None,
    report: Callable[[Update], None],
) -> None:
    """Each seed on an actor of its own. One that is lost goes on from its latest checkpoint."""
    shards = Shards(plan, checkpoint)

    async def finish(shard: Shard, lease: Lease) -> None:
        await lease.call(_begin, methods.portable(plan.method), shard.part_of(plan), shard.checkpoint, oracle)
        while not shard.policies:
            report(shards.merge(shard, await lease.call(_advance)))

    await together(cluster.run(partial(finish, shard)) for shard in shards.unfinished())


async def test(cluster: Cluster, method: str, policy: bytes, split: str) -> Result:
    row: Result = await cluster.run(lambda lease: lease.call(_test, methods.portable(method), policy, split))
    return row


async def together(jobs: Iterable[Awaitable[None]]) -> None:
    """As `asyncio.gather`, but the first failure ends the others."""
    tasks = list(map(asyncio.ensure_future, jobs))
    try:
        await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


def _begin(
    host: Host, method: Portable, plan: Plan, checkpoint: bytes | None, oracle: Trained | None
) -> None:
    methods.adopt(method)
    host.kept["updates"] = session.updates(host.spec, plan, checkpoint, oracle)


def _advance(host: Host) -> Update:
    with session.blaming(host.spec):
        update: Update = next(host.kept["updates"])
    if update.policies:
        host.kept.pop("updates").close()
    return dataclasses.replace(update, files=[host.as_at_home(each) for each in update.files])


def _test(host: Host, method: Portable, policy: bytes, split: str) -> Result:
    row = session.test(host.spec, methods.load(methods.adopt(method), policy).policy, split)
    row["error"] = host.as_at_home(row["error"])
    row["data"] = {host.as_at_home(name): content for name, content in row["data"].items()}
    return row
