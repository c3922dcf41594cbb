"""The baseline that `evolve` trains in another process while the search runs.

The child (`funsearch.training.child`) computes, and this side stores, so the database keeps its one writer.
"""

import asyncio
import contextlib
import os
import sys
import tempfile
from collections.abc import AsyncIterator
from typing import IO, Any, Self

import msgpack

from funsearch.core import FunsearchError, Notify, UsageError
from funsearch.evaluation import measure
from funsearch.islands_db import Database, trainings
from funsearch.learners.methods import method_named
from funsearch.sandbox.process import ONE_THREAD
from funsearch.spec.model import Spec
from funsearch.training import session
from funsearch.training.plan import Plan
from funsearch.training.results import Training, describe


class Alongside:
    """`async with Alongside(...) as baseline:` starts the training, and leaving the block stops it.

    The same arguments resume a stopped training and reuse a finished one. A failure is only notified.
    """

    def __init__(
        self,
        spec: Spec,
        method: str,
        database: Database,
        *,
        seed: int = 0,
        steps: int | None = None,
        test: bool = True,
        notify: Notify = lambda _: None,
    ) -> None:
        method_named(method)
        if not spec.is_policy:
            raise UsageError(f"{spec.path.name} is not a policy spec, so it has no baseline to train")
        self.method = method
        self.progress = f"{method} starting"
        self._spec, self._database, self._notify = spec, database, notify
        self._choices = {"method": method, "seed": seed, "steps": steps}
        self._splits = list(spec.splits) if test else ["train"]

    async def __aenter__(self) -> Self:
        self._task = asyncio.create_task(self._supervise())
        return self

    async def __aexit__(self, *_: object) -> None:
        self._task.cancel()
        await asyncio.wait([self._task])

    @property
    def running(self) -> bool:
        return not self._task.done()

    async def result(self) -> Training | None:
        """Wait for the training and its tests. None if it failed, or the extra is missing."""
        return await asyncio.shield(self._task)

    async def _supervise(self) -> Training | None:
        try:
            with tempfile.TemporaryFile() as log:
                async with _Child.started(log) as child:
                    result = await self._direct(child)
        except (FunsearchError, OSError) as error:
            self.progress = ""
            self._notify(f"no baseline: {error}")
            return None
        self.progress = f"{self.method} done"
        return result

    async def _direct(self, child: "_Child") -> Training:
        spec, database = self._spec, self._database
        source = {"name": str(spec.path), "text": spec.text, "options": dict(spec.options)}
        plan = Plan(**await child.ask({"spec": source, "choices": self._choices}))  # settings import JAX
        training = session.find(database, spec, plan)
        if training is None or not trainings.policies(database, training):
            if training is not None:
                self._show_share(trainings.training(database, training)["steps"], plan)
            update = session.Update(**await child.ask({"train": trainings.checkpoint(database, training)}))
            training = training or session.add(database, spec, plan)
            while True:
                session.store(database, training, plan, update)
                if update.policies:
                    break
                self._show_share(update.steps, plan)
                update = session.Update(**await child.receive())
        todo = session.untested(database, spec, training, self._splits)
        for done, (name, split) in enumerate(todo):
            self.progress = f"{self.method} testing {done}/{len(todo)}"
            row = await child.ask({"test": trainings.policy(database, name)["data"], "split": split})
            measure.store(database, name, spec, split, row)
        return describe(database, spec, training, self._splits)

    def _show_share(self, steps: int, plan: Plan) -> None:
        self.progress = f"{self.method} {steps / plan.budget:.0%}"


class _Child:
    """Messages are MessagePack, each after its length. The child exits as soon as its input closes."""

    def __init__(self, process: asyncio.subprocess.Process, log: IO[bytes]) -> None:
        assert process.stdin and process.stdout
        self._process, self._input, self._output, self._log = process, process.stdin, process.stdout, log

    @classmethod
    @contextlib.asynccontextmanager
    async def started(cls, log: IO[bytes]) -> AsyncIterator[Self]:
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "funsearch.training.child"),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=log,
            env=ONE_THREAD | dict(os.environ) | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            start_new_session=True,  # Ctrl-C is the coordinator's to handle
        )
        try:
            yield cls(process, log)
        finally:
            with contextlib.suppress(ProcessLookupError):
                process.kill()
            assert process.stdin
            process.stdin.close()
            await process.communicate()

    async def ask(self, request: dict[str, Any]) -> dict[str, Any]:
        data = msgpack.packb(request)
        self._input.write(len(data).to_bytes(8) + data)
        return await self.receive()

    async def receive(self) -> dict[str, Any]:
        try:
            length = int.from_bytes(await self._output.readexactly(8))
            message: dict[str, Any] = msgpack.unpackb(await self._output.readexactly(length))
        except asyncio.IncompleteReadError:
            status = await self._process.wait()
            self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - 300))
            lines = self._log.read().decode(errors="replace").strip().splitlines()
            cause = f"signal {-status}" if status < 0 else lines[-1] if lines else f"status {status}"
            raise FunsearchError(f"its process ended ({cause})") from None
        if "refusal" in message:
            raise FunsearchError(message["refusal"])
        return message
