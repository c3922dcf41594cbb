"""Training evaluations for a run, each distinct program once."""

import asyncio
import dataclasses
import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from funsearch.core import Evaluation
from funsearch.islands_db.runs import RunLog
from funsearch.sandbox.pool import Sandbox
from funsearch.spec.source import canonical

_TRIALS: ContextVar[list[Evaluation]] = ContextVar("trials")


def fingerprint(source: str) -> tuple[str, int]:
    """A program's hash and length, whatever its layout, comments and docstrings."""
    text = canonical(source)
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:24], len(text)


class Evaluator:
    def __init__(self, sandbox: Sandbox, log: RunLog) -> None:
        self._sandbox, self._log = sandbox, log
        self._originals = log.originals()
        self._running: dict[str, asyncio.Future[Evaluation]] = {}

    async def evaluate(self, source: str, hash: str) -> Evaluation:
        if hash in self._originals:
            return self._log.evaluation(self._originals[hash])
        if hash not in self._running:
            self._running[hash] = asyncio.ensure_future(self._sandbox.evaluate(source))
        return await self._running[hash]

    def original(self, hash: str | None) -> int | None:
        """The stored candidate that a program with this hash duplicates."""
        return self._originals.get(hash or "")

    def stored(self, hash: str | None, candidate: int) -> None:
        if hash is not None:
            self._originals.setdefault(hash, candidate)
            self._running.pop(hash, None)


class Trials:
    """Evaluations that a sampler makes for itself, as the tuner does. They are charged to its sample."""

    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox

    async def evaluate(self, source: str) -> Evaluation:
        evaluation = await self._sandbox.evaluate(source)
        _TRIALS.get([]).append(evaluation)
        return evaluation


@contextmanager
def trials() -> Iterator[list[Evaluation]]:
    made: list[Evaluation] = []
    token = _TRIALS.set(made)
    try:
        yield made
    finally:
        _TRIALS.reset(token)


def charged(evaluation: Evaluation, costs: list[Evaluation]) -> Evaluation:
    """The evaluation with the summed costs of `costs` in place of its own."""
    return dataclasses.replace(
        evaluation,
        evaluations=sum(each.evaluations for each in costs),
        steps=sum(each.steps for each in costs),
        cpu_seconds=sum(each.cpu_seconds for each in costs),
    )
