"""`evolve --select validation`: a run's result is the leader that does best on `validation`."""

import asyncio
import math
from typing import Any

from funsearch.core import Candidate, Evaluation
from funsearch.islands_db import queries
from funsearch.islands_db.runs import RunLog
from funsearch.sandbox.pool import Sandbox
from funsearch.search.leaders import leaders
from funsearch.strategies.islands import merit


async def select(log: RunLog, sandbox: Sandbox, split: str, samples: int) -> None:
    """Store the choice as an event, which `queries.best` follows. The search itself never sees it."""
    if not (programs := leaders(log)):
        return
    results = await asyncio.gather(*(sandbox.evaluate(each.source, split) for each in programs))
    chosen, result = max(zip(programs, results, strict=True), key=lambda pair: _rank(*pair))
    data = {"candidate": chosen.id, "split": split, "scores": [each.score for each in results]}
    if [(event["sample"], event["data"]) for event in log.events(queries.SELECT)][-1:] != [(samples, data)]:
        outcome = "fails" if result.score is None else f"scores {result.score:.6g}"
        message = (
            f"candidate {chosen.id} is chosen from {len(programs)} leaders on {split}, where it {outcome}"
        )
        log.add_event(samples, queries.SELECT, message, data)


def describe_selection(log: RunLog) -> dict[str, Any] | None:
    """The `selected` of `evolve --json`."""
    for event in log.events(queries.SELECT)[-1:]:
        return {"on": event["data"]["split"], "leaders": len(event["data"]["scores"])}
    return None


def _rank(program: Candidate, result: Evaluation) -> tuple[Any, ...]:
    """A shaped fitness only breaks ties, and so never outweighs a score."""
    if not result.ok:
        return -math.inf, program.score, -math.inf, merit(program)
    return result.score, program.score, result.fitness, merit(program)
