"""`funsearch study --dry-run`: what is left to run, and what that would spend."""

from collections.abc import Sequence
from typing import Any, TypedDict

from funsearch.learners.methods import unit_of
from funsearch.llm.protocol import estimated_tokens
from funsearch.search.preview import preview
from funsearch.search.request import Request
from funsearch.studies.jobs import SearchJob, TestJob, TrainingJob
from funsearch.studies.survey import Held, State, Survey
from funsearch.training.plan import Plan
from funsearch.util.blocking import wait_for

_SPENT = ("samples", "tokens", "cost", "seconds")
_GUESSED = (
    "Tokens and cost are estimates: from a method's stored samples, or else from its first prompt and a reply"
    " of that length. A model that reasons spends far more. To be sure, give the method `tokens` or `cost`."
)
_MILLION = 1e6  # prices are for so many tokens


class Forecast(TypedDict):
    """What one cell lacks. An amount is None where nothing bounds it and nothing is known to judge by."""

    spec: str
    method: str
    uses: str  # the sampler or the learner
    seeds: int
    variants: int
    runs: int  # seeds times variants
    to_run: int  # of those; one that has been begun counts
    to_test: int  # finished ones that lack a split
    samples: int | None
    steps: int  # over all seeds
    unit: str  # what `steps` counts
    tokens: int | None
    cost: float | None
    seconds: float | None  # of all its runs, one after another


def forecast(found: Survey) -> dict[str, Any]:
    """What `--dry-run --json` prints. It sends no request, but scores a model's seed programs."""
    cells = [_forecast(state) for state in found.states]
    rows: list[dict[str, Any]] = [dict(cell) for cell in cells]
    total = {name: _sum([row[name] for row in rows]) for name in ("runs", "to_run", "to_test", *_SPENT)}
    total["steps"] = sum(cell["steps"] for cell in cells if cell["unit"] == "steps")
    specs = list(dict.fromkeys(cell["spec"] for cell in cells))
    notes = [*found.notes, *([_GUESSED] if total["tokens"] != 0 else [])]
    return {"dry_run": True, "specs": specs, "cells": cells, "total": total, "notes": notes}


def _sum(amounts: Sequence[Any]) -> Any:
    return None if None in amounts else sum(amounts)


def _forecast(state: State) -> Forecast:
    cell, first = state.cell, state.held[0].arm.work
    jobs = [job for held in state.held for job in held.jobs]
    trainings = [job for job in jobs if isinstance(job, TrainingJob)]
    steps = sum(
        len(job.seeds) * max(0, job.arm.work.budget - job.steps)
        for job in trainings
        if isinstance(job.arm.work, Plan)
    )
    searches = [each for held in state.held for each in _searches(held)]
    spent = {name: _sum([each[name] for each in searches]) for name in _SPENT}
    return Forecast(
        spec=cell.task,
        method=cell.experiment.method,
        uses=first.method if isinstance(first, Plan) else first.sampler.known_name or "model",
        seeds=len(cell.experiment.seeds),
        variants=len(cell.arms),
        runs=len(cell.experiment.seeds) * len(cell.arms),
        to_run=len(searches) + sum(len(job.seeds) for job in trainings),
        to_test=sum(isinstance(job, TestJob) for job in jobs),
        samples=None if spent["samples"] is None else round(spent["samples"]),
        steps=steps,
        unit=unit_of(first.method) if isinstance(first, Plan) else "steps",
        tokens=None if spent["tokens"] is None else round(spent["tokens"]),
        cost=spent["cost"],
        seconds=None if trainings else spent["seconds"],
    )


def _searches(held: Held) -> list[dict[str, float | None]]:
    """What each unfinished search of an arm would spend, by the first of its limits that it would reach."""
    jobs, request = [job for job in held.jobs if isinstance(job, SearchJob)], held.arm.work
    if not jobs or not isinstance(request, Request):
        return []
    rates, budget = _per_sample(held, request), request.budget
    limits = {"samples": budget.samples, "tokens": budget.tokens, "cost": budget.cost, "seconds": budget.time}
    found: list[dict[str, float | None]] = []
    for job in jobs:
        is_paid_for = job.standing.is_done or job.copies or job.waits
        left = {
            name: 0 if is_paid_for else max(0, limit - getattr(job.standing, name))
            for name, limit in limits.items()
            if limit is not None
        }
        samples = min((left[name] / rates[name] for name in left if rates.get(name)), default=None)
        own = {name: 0.0 for name, rate in rates.items() if not rate} | left
        if samples is not None:
            own |= {name: rate * samples for name, rate in rates.items()}
        found.append({name: own.get(name) for name in _SPENT})
    return found


def _per_sample(held: Held, request: Request) -> dict[str, float]:
    """As the arm's stored runs have spent; or else a model's first prompt, and a reply of that length."""
    if samples := sum(each.samples for each in held.standings):
        return {name: sum(getattr(each, name) for each in held.standings) / samples for name in _SPENT}
    if not request.by_model:
        return {"samples": 1, "tokens": 0, "cost": 0}
    if not (endpoints := request.sampler.endpoints):
        return {"samples": 1}
    first = wait_for(preview(request))
    prompt = estimated_tokens(len(first["prompt"]) + len(first["system"] or ""))
    reply = min(prompt, endpoints[0].max_tokens or prompt)
    cost = max(prompt * each.input_price + reply * each.output_price for each in endpoints)
    return {"samples": 1, "tokens": prompt + reply, **({"cost": cost / _MILLION} if cost else {})}
