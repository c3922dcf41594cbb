"""The coordinator's side of a cluster: one actor for each CPU, and a retry when one is lost."""

import asyncio
import contextlib
import importlib.util
import logging
import math
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from typing import Any, Self, TypeVar
from urllib.parse import urlsplit

from funsearch.cluster.host import Host
from funsearch.cluster.parcel import Parcel
from funsearch.core import FunsearchError, Notify, UsageError
from funsearch.spec.model import Spec
from funsearch.util.blocking import interruptible

T = TypeVar("T")

_LOSSES = 8  # actors that may be lost in the middle of one piece of work
_PATIENCE = 600.0  # seconds without any actor
_POLL_SECONDS = 2.0
_TIDY_SECONDS = 1.0


class _Lost(Exception):
    """The actor or its node is gone."""


class Lease:
    """An actor, for the length of one piece of work."""

    def __init__(self, actor: Any) -> None:
        self.actor = actor

    async def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """The result of `function(host, *arguments)` on the node."""
        return await _answer(self.actor.call.remote(function, *arguments))


async def _answer(reference: Any) -> Any:
    from ray import exceptions

    try:
        return await reference
    except exceptions.RayTaskError as error:
        if isinstance(error.cause, FunsearchError):
            raise error.cause from None
        raise
    except exceptions.RayError as error:
        if getattr(error, "actor_init_failed", False) or "No module named" in str(error):
            cause = str(error).strip().splitlines()[-1]
            raise FunsearchError(
                f"a node cannot run funsearch, which must be installed there: {cause}"
            ) from None
        raise _Lost from error


class Cluster:
    """Actors start when there is work for them, up to `workers` or else the cluster's CPUs of the moment."""

    def __init__(self, address: str, spec: Spec, workers: int | None, notify: Notify) -> None:
        _check_reachable(address)
        self._address, self._most, self._notify = address, workers, notify
        self._parcel = Parcel.of(spec)
        self._starting: set[Lease] = set()
        self._ready: set[Lease] = set()
        self._idle: asyncio.LifoQueue[Lease | Exception] = asyncio.LifoQueue()
        self._line = asyncio.Lock()  # at the queue alone, newer work could overtake for ever
        self._tasks: set[asyncio.Task[None]] = set()
        self._wanted = self._cpus = self._failed_starts = 0
        self._noticed_at: dict[str, float] = {}

    async def __aenter__(self) -> Self:
        self._connection = contextlib.ExitStack()
        ray = self._ray = self._connection.enter_context(_connected(self._address))
        self._shared_parcel = ray.put(self._parcel)
        self._actor_class: Any = ray.remote(num_cpus=1, scheduling_strategy="SPREAD")(Host)
        self._spawn(self._watch())
        return self

    async def __aexit__(self, *_: object) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await asyncio.gather(*map(self._end, self._ready | self._starting))
        self._connection.close()

    async def run(self, work: Callable[[Lease], Awaitable[T]]) -> T:
        """Do `work` on an actor, and again on another whenever that one is lost."""
        self._wanted += 1
        losses = 0
        try:
            while losses < _LOSSES:
                lease, began = await self._take(), False
                try:
                    if losses:  # the lost actor's node may have had many idle ones, which must not count
                        await lease.call(_ping)
                    began = True
                    result = await work(lease)
                except _Lost:
                    self._lose(lease)
                    losses += began
                    continue
                except BaseException:
                    self._ready.discard(lease)  # it may be in the middle of the work
                    await self._end(lease)
                    raise
                self._idle.put_nowait(lease)
                return result
        finally:
            self._wanted -= 1
        raise FunsearchError(f"{_LOSSES} of the cluster's workers in a row were lost; Ray's logs may say why")

    async def _take(self) -> Lease:
        self._grow()
        async with self._line:
            lease = await self._idle.get()
        if isinstance(lease, Exception):
            self._idle.put_nowait(lease)  # for all who wait
            raise lease
        return lease

    def _grow(self) -> None:
        room = min(self._wanted, self._most or self._cpus) - len(self._ready) - len(self._starting)
        for _ in range(room):
            self._starting.add(lease := Lease(self._actor_class.remote()))
            self._spawn(self._start(lease))

    async def _start(self, lease: Lease) -> None:
        """An actor gets work only when it runs: one may wait for a free CPU for ever."""
        try:
            await _answer(lease.actor.load.remote(self._shared_parcel))
        except _Lost:
            self._lose(lease)
            self._failed_starts += 1
            if self._failed_starts > _LOSSES + self._cpus and not self._ready:
                raise FunsearchError("the cluster's workers keep dying as they load the spec") from None
            return
        self._failed_starts = 0
        self._starting.remove(lease)
        self._ready.add(lease)
        self._idle.put_nowait(lease)

    def _lose(self, lease: Lease) -> None:
        self._ready.discard(lease)
        self._starting.discard(lease)
        self._ray.kill(lease.actor)
        self._say("lost", "A worker of the cluster was lost. Its work is done again on another.")

    async def _end(self, lease: Lease) -> None:
        if lease not in self._starting:
            with contextlib.suppress(TimeoutError, _Lost):
                await asyncio.wait_for(_answer(lease.actor.tidy.remote()), _TIDY_SECONDS)
        self._ray.kill(lease.actor)

    async def _watch(self) -> None:
        """Take up nodes that join, and give up if none is left."""
        served = time.monotonic()
        while True:
            self._cpus = int((await asyncio.to_thread(self._ray.cluster_resources)).get("CPU", 0))
            self._grow()
            served = time.monotonic() if self._ready or not self._wanted else served
            if time.monotonic() - served > _PATIENCE:
                raise FunsearchError(f"the cluster at {self._address} had no free CPU for {_PATIENCE:g} s")
            if time.monotonic() - served > 10 * _POLL_SECONDS:
                line = f"Waiting for a worker; the cluster has {self._cpus} CPUs, which may all be in use."
                self._say("waiting", line)
            await asyncio.sleep(_POLL_SECONDS)

    def _say(self, topic: str, line: str) -> None:
        """At most once a minute for each topic, so that one does not hide another."""
        if time.monotonic() - self._noticed_at.get(topic, -math.inf) > 60:
            self._noticed_at[topic] = time.monotonic()
            self._notify(line)

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        def done(task: asyncio.Task[None]) -> None:
            self._tasks.discard(task)
            if not task.cancelled() and isinstance(error := task.exception(), Exception):
                self._idle.put_nowait(error)

        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(done)


def _ping(host: Host) -> None:
    """Answers if the actor lives."""


@contextlib.contextmanager
def _joined(ray: Any, address: str) -> Iterator[None]:
    """Ray prints its notices among our results, and takes over SIGTERM. Both are undone."""
    with contextlib.redirect_stdout(sys.stderr):
        terminate = signal.getsignal(signal.SIGTERM)
        try:
            with interruptible():
                ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
        except (ConnectionError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
            raise FunsearchError(f"cannot join the Ray cluster at {address}: {error}") from None
        finally:
            if threading.current_thread() is threading.main_thread() and terminate is not None:
                signal.signal(signal.SIGTERM, terminate)
        try:
            yield
        finally:
            ray.shutdown()


def count_cpus(address: str) -> int:
    """How many CPUs the cluster at `address` has now."""
    _check_reachable(address)
    with _connected(address) as ray:
        return int(ray.cluster_resources().get("CPU", 0))


@contextlib.contextmanager
def _connected(address: str) -> Iterator[Any]:
    """The module `ray`, connected. A connection that the user made is used, and left open."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    import ray

    with contextlib.nullcontext() if ray.is_initialized() else _joined(ray, address):
        yield ray


def _check_reachable(address: str) -> None:
    """Ray would retry a wrong address for minutes, and would take `local` to mean a new cluster."""
    if importlib.util.find_spec("ray") is None:
        raise FunsearchError("--ray needs the extra 'ray': pip install '.[ray]'")
    if address == "auto":
        return
    try:
        parts = urlsplit(f"//{address}")
        host, port = parts.hostname, parts.port
    except ValueError:
        host = port = None
    if not (host and port) or "/" in address:
        raise UsageError("--ray takes the HOST:PORT that `ray start --head` prints, or `auto`")
    try:
        socket.create_connection((host, port), timeout=5).close()
    except (OSError, UnicodeError) as error:
        raise FunsearchError(f"no Ray cluster answers at {address}: {error}") from None
