"""The pool's bookkeeping at sizes that a test cluster cannot have. test_ray.py has the real one."""

import asyncio
import fcntl
import os
import tempfile
from types import SimpleNamespace

import pytest

from funsearch.cluster import host, pool
from funsearch.core import FunsearchError
from funsearch.spec.loader import load_spec


class Actor:
    def __init__(self, alive):
        self.alive = alive

    async def call(self, function):
        if not self.alive:
            raise pool._Lost
        return function(self)


def run(actors, work):
    async def main():
        cluster = pool.Cluster("auto", load_spec("maze"), None, lambda line: None)
        cluster._ray = SimpleNamespace(kill=lambda actor: None)
        for actor in actors:
            actor.actor = actor
            cluster._idle.put_nowait(actor)
        return await cluster.run(lambda lease: lease.call(work))

    return asyncio.run(main())


def test_a_lost_node_with_many_idle_workers_costs_one_retry():
    pytest.importorskip("ray", reason="needs the extra `ray`")
    assert run([Actor(True), *(Actor(False) for _ in range(32))], lambda _: "done") == "done"


def test_work_that_kills_every_worker_ends_the_command():
    pytest.importorskip("ray", reason="needs the extra `ray`")

    def fatal(_):
        raise pool._Lost

    with pytest.raises(FunsearchError, match="8 of the cluster's workers in a row were lost"):
        run([Actor(True) for _ in range(9)], fatal)


def test_a_loss_is_told_once_even_just_after_a_wait(monkeypatch):
    pytest.importorskip("ray", reason="needs the extra `ray`")
    monkeypatch.setattr(pool, "_POLL_SECONDS", 0.001)
    lines = []

    async def main():
        cluster = pool.Cluster("auto", load_spec("maze"), None, lines.append)
        cluster._ray = SimpleNamespace(kill=lambda actor: None, cluster_resources=dict)
        cluster._spawn(cluster._watch())
        work = asyncio.create_task(cluster.run(lambda lease: lease.call(lambda _: "done")))
        while not lines:
            await asyncio.sleep(0.001)
        for actor in (Actor(True), Actor(False), Actor(False)):
            actor.actor = actor
            cluster._idle.put_nowait(actor)
        return await work

    assert asyncio.run(asyncio.wait_for(main(), 120)) == "done"
    assert len(lines) == 2 and "Waiting for a worker" in lines[0] and "was lost" in lines[1]


def test_only_the_folders_of_dead_actors_are_removed(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    for name in ("funsearch-node-dead", "funsearch-node-alive", "funsearch-node-new", "other"):
        (tmp_path / name).mkdir()
        if "new" not in name:
            os.utime(tmp_path / name, (0, 0))
    fcntl.flock(fd := os.open(tmp_path / "funsearch-node-alive", os.O_RDONLY), fcntl.LOCK_EX)
    host._remove_abandoned()
    os.close(fd)
    assert {path.name for path in tmp_path.iterdir()} == {
        "funsearch-node-alive",
        "funsearch-node-new",
        "other",
    }
