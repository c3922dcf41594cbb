"""Which stored run is each seed of each method of a study.

`evolve` resumes the latest run with its settings, whatever its budget. A study may have two methods that
differ only in budget, and a method may have been renamed, so it shares out the stored runs itself.
"""

import dataclasses
from collections import defaultdict
from collections.abc import Callable, Sequence

from funsearch.evaluation.comparable import why_not_resumable
from funsearch.islands_db import Database, Row, queries
from funsearch.islands_db.runs import RunLog
from funsearch.search import resume
from funsearch.search.request import Request


def with_seed(request: Request, seed: int) -> Request:
    return dataclasses.replace(request, settings=dataclasses.replace(request.settings, seed=seed))


def match_runs(
    database: Database, asked: Sequence[tuple[str, Request]]
) -> tuple[list[Row | None], list[str]]:
    """For each label and request the run that it goes on with, if any; and notes on runs that none can use.

    No run is given out twice.
    """
    stored = defaultdict(list)
    for run in queries.runs(database):
        stored[run["spec"], run["seed"]].append(run)
    usable: list[list[Row]] = []
    refused: list[list[str]] = []
    for label, request in asked:
        wanted = resume.identity(request, request.sampler.known_name)
        alike = resume.alike(stored[request.spec.name, request.settings.seed], request, wanted)[::-1]
        reasons = [why_not_resumable(database, run, request.spec, by_model=request.by_model) for run in alike]
        usable.append([run for run, reason in zip(alike, reasons, strict=True) if not reason])
        refused.append(
            [
                f"Run {run['id']} of {label} is kept, but cannot be used: {reason}."
                for run, reason in zip(alike, reasons, strict=True)
                if reason and run["label"] == label
            ]
        )
    found = _share_out(database, asked, usable)
    return found, [notes[0] for run, notes in zip(found, refused, strict=True) if notes and run is None]


def _share_out(
    database: Database, asked: Sequence[tuple[str, Request]], usable: Sequence[Sequence[Row]]
) -> list[Row | None]:
    def same_budget(run: Row, request: Request) -> bool:
        return bool(run["settings"]["budget"] == request.budget.stored())

    # The surest claims first. A run with another label gets no new budget: it may be another study's.
    claims: list[Callable[[Row, str, Request], bool]] = [
        lambda run, label, request: run["label"] == label and same_budget(run, request),
        lambda run, label, request: same_budget(run, request),
        lambda run, label, request: run["label"] in (label, "") and _is_within(database, run, request),
    ]
    found: list[Row | None] = [None] * len(asked)
    taken = set()
    for claim in claims:
        for i, (label, request) in enumerate(asked):
            # After a merge there may be a finished run and a broken-off one.
            for run in sorted(usable[i], key=lambda run: run["state"] != "finished"):
                if found[i] is None and run["id"] not in taken and claim(run, label, request):
                    found[i] = run
                    taken.add(run["id"])
    return found


def _is_within(database: Database, run: Row, request: Request) -> bool:
    """Whether the run cannot have gone further than the request's budget allows."""
    tokens, cost = RunLog(database, run["id"]).spent()
    spent = {"samples": run["samples"], "time": run["seconds"], "tokens": tokens, "cost": cost}
    for name, limit in request.budget.stored().items():
        before = run["settings"]["budget"].get(name)
        is_lower = limit is not None and (before is None or limit < before)
        if is_lower and (name not in spent or spent[name] > limit):
            return False
    return True
