"""Running jobs on this machine, in a pool of worker processes."""

import asyncio
import contextlib
import os
import signal
import socket
import subprocess
from dataclasses import replace
from typing import Any, Self

import cloudpickle

from funsearch.core import Evaluation, FunsearchError, Status
from funsearch.sandbox import codec
from funsearch.sandbox.jobs import Briefing, Job, Target
from funsearch.sandbox.judge import unpack
from funsearch.sandbox.kernel import Layers
from funsearch.sandbox.process import REPEATABLE
from funsearch.spec.kinds import ForeignTask
from funsearch.spec.model import Spec
from funsearch.util.child import command
from funsearch.util.secrets import environment_without_secrets

_TRIES = 3


def default_workers() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class _Worker:
    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None

    async def ask(self, briefing: Briefing, job: Job) -> Any:
        if self._process is None:
            await self._start()
            if (refusal := await self._exchange(briefing)) is not None:
                return refusal
        return await self._exchange(job)

    async def _start(self) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            self._reader, self._writer = await asyncio.open_unix_connection(sock=ours)
            self._process = subprocess.Popen(
                command("funsearch.sandbox.worker", theirs.fileno(), os.getpid()),
                env=environment_without_secrets() | REPEATABLE,
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                start_new_session=True,  # Ctrl-C is for the coordinator, which then ends the whole group
            )

    async def _exchange(self, request: object) -> Any:
        self._writer.write(codec.encode(cloudpickle.dumps(request)))
        try:
            (size,) = codec.HEADER.unpack(await self._reader.readexactly(codec.HEADER.size))
            return codec.decode(await self._reader.readexactly(size))
        except asyncio.IncompleteReadError:
            raise ConnectionResetError from None

    def stop(self) -> None:
        if self._process is not None:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
            self._writer.close()
            self._process = None


class Workers:
    """A `Runner` that runs `count` jobs at a time. Workers start when they are first needed."""

    def __init__(self, spec: Spec, count: int | None, layers: Layers) -> None:
        self.spec = spec
        self._briefing = Briefing(
            spec.recipe, layers, spec.kind if isinstance(spec.kind, ForeignTask) else None
        )
        self._lost = False  # a worker has died, perhaps of an evaluator that ran inside it
        self._workers = [_Worker() for _ in range(count or default_workers())]
        self._idle = list(self._workers)  # the latest used goes first, so that no more start than are needed
        self._turns = asyncio.Semaphore(len(self._workers))  # unlike a queue, it lets no job overtake

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        for worker in self._workers:
            worker.stop()

    async def run(self, job: Job) -> Evaluation:
        await self._turns.acquire()
        worker = self._idle.pop()
        try:
            answer = await self._ask(worker, job)
            if isinstance(answer, str):
                raise FunsearchError(answer)
            if isinstance(answer, list):
                raise RuntimeError(f"a sandbox worker failed:\n{answer[0]}")
            return (
                unpack(answer)
                if answer
                else Evaluation(Status.ERROR, error="the environment crashed or hung")
            )
        except BaseException:
            worker.stop()  # it may be in the middle of a job
            raise
        finally:
            self._idle.append(worker)
            self._turns.release()

    async def _ask(self, worker: _Worker, job: Job) -> Any:
        """A lost worker costs a retry. Only a job that loses one every time is blamed."""
        for _ in range(_TRIES):
            try:
                return await worker.ask(self._briefing, replace(job, forked=True) if self._lost else job)
            except codec.NotData as error:
                raise FunsearchError(f"the spec and its inputs are too large to send: {error}") from None
            except ConnectionError:
                self._lost = True
                worker.stop()
        if job.source != self.spec.seed and await self._ask(
            worker, Job(self.spec.seed, Target(count=1), job.shared)
        ):
            return None
        raise FunsearchError(f"{self.spec.path}: sandbox workers keep dying, even on the seed program")
