"""Training evaluations for a run, each distinct program once."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace

from funsearch.core import Candidate, Evaluation
from funsearch.islands_db.runs import RunLog
from funsearch.sandbox.jobs import Job, Target
from funsearch.sandbox.pool import Sandbox
from funsearch.search.stages import Stages

_TRIALS: ContextVar[list[Evaluation]] = ContextVar("trials")


def cpu_limit(usual_seconds: float) -> float:
    """For the mutator's programs: blind edits often send an evaluator into a loop."""
    return max(2.0, 100 * usual_seconds)


class Evaluator:
    def __init__(self, sandbox: Sandbox, log: RunLog, stages: Stages, limits_mutants: bool) -> None:
        """`limits_mutants` holds the mutator's programs to the `cpu_limit` of their parents' time."""
        self._sandbox, self._log, self._stages, self._limits_mutants = sandbox, log, stages, limits_mutants
        self._originals = log.originals()
        self._running: dict[str, dict[Target, asyncio.Future[Evaluation]]] = {}

    async def evaluate(
        self,
        source: str,
        hash: str,
        rival: Candidate | None,
        would_lead: Callable[[float], bool],
        mutant_of: Candidate | None,
    ) -> Evaluation:
        """See `Stages.evaluate`. Copies in flight together share the runs that they have in common."""
        if hash in self._originals:
            return self._log.evaluation(self._originals[hash])
        running = self._running.setdefault(hash, {})

        def run(target: Target) -> asyncio.Future[Evaluation]:
            # The end of a search cancels what is in flight, and its simplification may be one of those.
            if target not in running or running[target].cancelled():
                running[target] = asyncio.ensure_future(self._run(source, target, mutant_of))
            return running[target]

        return await self._stages.evaluate(run, rival, would_lead)

    async def _run(self, source: str, target: Target, mutant_of: Candidate | None) -> Evaluation:
        if not (self._limits_mutants and mutant_of):
            return await self._sandbox.evaluate(source, target)
        sql = "select cpu_seconds from attempts where id = ?"
        (parent,) = self._log.database.rows(sql, [mutant_of.duplicate_of or mutant_of.id])
        shared, limit = self._sandbox.shared_because is not None, cpu_limit(parent["cpu_seconds"])
        return await self._sandbox.run(Job(source, target, shared, evaluator_seconds=limit))

    def original(self, hash: str | None) -> int | None:
        """The stored candidate that a program with this hash duplicates."""
        return self._originals.get(hash or "")

    def stored(self, hash: str | None, candidate: int) -> None:
        if hash is not None:
            self._originals.setdefault(hash, candidate)
            self._running.pop(hash, None)


class Trials:
    """Evaluations that a sampler makes for itself, as the tuner does. They are charged to its sample."""

    def __init__(self, sandbox: Sandbox, *, record: bool = False) -> None:
        self._sandbox, self._target = sandbox, Target(record=record)

    async def evaluate(self, source: str) -> Evaluation:
        evaluation = await self._sandbox.evaluate(source, self._target)
        _TRIALS.get([]).append(replace(evaluation, details=()))
        return evaluation


@contextmanager
def trials() -> Iterator[list[Evaluation]]:
    made: list[Evaluation] = []
    token = _TRIALS.set(made)
    try:
        yield made
    finally:
        _TRIALS.reset(token)
