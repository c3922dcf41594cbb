"""The coordinator's side of the sandbox: a pool of worker processes."""

import asyncio
import contextlib
import os
import pickle
import signal
import socket
import subprocess
from dataclasses import replace
from typing import Any, Self

from funsearch.core import Evaluation, FunsearchError, Status, UsageError
from funsearch.sandbox import codec
from funsearch.sandbox.foreign import SHARED_BECAUSE
from funsearch.sandbox.jobs import Briefing, Job, Target
from funsearch.sandbox.judge import unpack
from funsearch.sandbox.kernel import Layers
from funsearch.sandbox.limits import CHANGES_ARGUMENTS
from funsearch.sandbox.process import REPEATABLE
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
        self._writer.write(codec.encode(pickle.dumps(request)))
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


class Sandbox:
    """Evaluates a spec's programs, `workers` at a time. Workers start when they are first needed."""

    def __init__(self, spec: Spec, workers: int | None = None, *, layers: Layers | None = None) -> None:
        self.spec = spec
        self.layers = layers or Layers.detect()
        # Why the evaluator runs in the candidate's process, if it does.
        self.shared_because: str | None = SHARED_BECAUSE if spec.task else None
        self.evaluator_seconds: float | None = None  # see `Job`
        self._briefing = Briefing(spec.recipe, self.layers, spec.task)
        self._lost = False  # a worker has died, perhaps of an evaluator that ran inside it
        self._workers = [_Worker() for _ in range(workers or default_workers())]
        self._idle = list(self._workers)  # the latest used goes first, so that no more start than are needed
        self._turns = asyncio.Semaphore(len(self._workers))  # unlike a queue, it lets no job overtake

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        for worker in self._workers:
            worker.stop()

    async def evaluate(self, source: str, target: Target | str = "train") -> Evaluation:
        target = Target(target) if isinstance(target, str) else target
        if self.spec.task and target.inputs is not None:
            raise UsageError(f"{self.spec.path.name} takes no inputs: its evaluator chooses them")
        return await self.run(
            Job(source, target, self.shared_because is not None, evaluator_seconds=self.evaluator_seconds)
        )

    async def check_seed(self, target: Target | None = None) -> Evaluation:
        """Evaluate the seed, and learn from it whether a plain spec's calls can cross a process boundary."""
        target = target or Target()
        apart = await self.run(Job(self.spec.seed, target, strict=not self.spec.is_policy))
        reason = apart.error
        needs_sharing = " is not data: " in reason or reason.startswith(CHANGES_ARGUMENTS)
        if self.spec.is_policy or self.spec.task or not needs_sharing:
            return apart
        shared = await self.run(Job(self.spec.seed, target, shared=True))
        if reason == CHANGES_ARGUMENTS:
            apart = await self.run(Job(self.spec.seed, target))
            if apart.ok and apart.scores == shared.scores:  # they were only its scratch space
                return apart
        self.shared_because = reason
        return shared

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
