"""The end of a search: score its winner again, test it, and say what was found."""

import asyncio
import math
from typing import Any

from funsearch.core import Evaluation, FunsearchError, Notify
from funsearch.evaluation import measure, results, subjects
from funsearch.islands_db import Database, Row, queries, steering
from funsearch.islands_db.provenance import unadjusted
from funsearch.islands_db.runs import GIVEN, GIVEN_PREFIX, RunLog
from funsearch.sandbox.pool import Sandbox
from funsearch.search.hardening import describe_hardening
from funsearch.search.loop import Search
from funsearch.search.request import Request
from funsearch.search.selection import describe_selection
from funsearch.spec.kinds import PolicyTask
from funsearch.training.results import observes

_BEST = ("id", "score", "sample", "origin", "sampler", "kind", "source")
_ROUNDING = 1e-9  # relative; a sum may come out in another order


async def conclude(
    request: Request, sandbox: Sandbox, search: Search, ending: str, notify: Notify
) -> dict[str, Any]:
    """What `evolve --json` prints, but for the baseline. Test splits are first touched here."""
    log, tally, spec = search.log, search.tally, request.spec
    if tally.best is None:
        raise FunsearchError(
            f"no program of run {log.run} works, after {tally.samples:,} samples. `funsearch list --run"
            f" {log.run}` shows why; repeat the command with a larger budget to go on."
        )
    best = queries.best(log.database, log.run)[0]
    found = log.evaluation(best["id"])
    names = list(spec.splits) if request.config.test else ["train"]
    # A policy's test has more detail, and a hardened program's score covers more than `train`.
    known = {} if isinstance(spec.kind, PolicyTask) or log.round else {"train": found}
    again, tested = await asyncio.gather(
        search.evaluator.in_one_pass(best["source"]),
        results.complete(sandbox, log.database, subjects.stored_program(best), names, known),
    )
    run = queries.run(log.database, log.run)
    winner = {name: best[name] for name in _BEST} | {"made_by": _maker(log.database, best)}
    return {
        "run": log.run,
        "spec": spec.name,
        "sampler": run["sampler"],
        "strategy": request.strategy.name,
        "seed": request.settings.seed,
        "label": run["label"],
        "samples": tally.samples,
        "ended_by": ending,
        "seconds": round(tally.seconds, 3),
        "statuses": {str(status): count for status, count in tally.statuses.items() if count},
        "duplicates": tally.duplicates,
        "twins": tally.twins,
        "dropped": tally.dropped,
        "origins": dict(tally.origins),
        "evaluations": tally.evaluations,
        "from": [seed.label for seed in request.given],
        "steered": [describe_steering(row) for row in steering.events(log.database, log.run)],
        "hardened": describe_hardening(log) if request.settings.harden else None,
        "selected": describe_selection(log),
        "tokens": tally.tokens,
        "cost": tally.cost,
        "best": winner | _repetition(log, best["id"], found, again, tally.samples, notify),
        "splits": {name: measure.summary(tested[name], spec.run.solved) for name in names},
        "observes": observes(spec),
    }


def describe_steering(row: Row) -> dict[str, Any]:
    """A row of `steering` as JSON shows it. `sample` is None until it has taken effect."""
    given = {"hint": row["text"]} if row["kind"] == steering.HINT else {"add": row["label"]}
    return given | {"sample": row["sample"], "candidate": row["candidate"]}


def _repetition(
    log: RunLog, id: int, found: Evaluation, again: Evaluation, samples: int, notify: Notify
) -> dict[str, Any]:
    """Whether the winner's score holds when it is measured again. If not, the run keeps a warning."""
    pairs = list(zip((found.score, *found.scores), (again.score, *again.scores), strict=False))
    repeats = again.ok and all(math.isclose(a or 0, b or 0, rel_tol=_ROUNDING) for a, b in pairs)
    reads_clock = found.reads_clock or again.reads_clock
    warning = None
    if not repeats:
        outcome = f"scores {again.score:.10g}" if again.ok else f"fails ({again.status}: {again.error[:200]})"
        warning = (
            f"Warning: candidate {id} does not repeat. It scored {found.score:.10g} on train in the search,"
            f" and run again it {outcome}. The search chose it by its first score, which may be luck."
        )
        warning += " It reads the clock." if reads_clock else ""
    elif reads_clock:
        warning = (
            f"Warning: candidate {id} reads the clock. It repeated its score here, but may not on another"
            " machine or under another load."
        )
    if warning:
        notify(warning)
        if warning not in (event["message"] for event in log.events("warning")):
            log.add_event(samples, "warning", warning, {"candidate": id})
    rescored = {"status": str(again.status), "score": again.score, "fitness": again.fitness}
    return {"repeats": repeats, "reads_clock": reads_clock, "rescored": rescored, "warning": warning}


def _maker(database: Database, program: Row) -> str:
    program, steps = unadjusted(database, program)
    if program["kind"] == GIVEN:
        steered = program["id"] in (row["candidate"] for row in steering.events(database, program["run"]))
        how = "added with steer --add" if steered else "given with --from"
        maker = f"{how} {program['sampler'].removeprefix(GIVEN_PREFIX)}"
    else:
        makers = {"seed": "the seed program", "mutator": "made by the built-in mutator"}
        maker = makers.get(program["origin"], f"made by {program['sampler']}")
    return ", then ".join([maker, *steps])
