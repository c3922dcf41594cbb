"""From what an evaluator returns to an `Evaluation`. Programs and networks are both scored here."""

import math
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import TYPE_CHECKING, Any

import numpy as np

from funsearch.core import CandidateFailure, Episode, Evaluation, Status
from funsearch.sandbox.limits import KEPT_TEXT
from funsearch.spec.decorators import Reduction
from funsearch.spec.model import Spec

if TYPE_CHECKING:
    from funsearch.envs.traces import Tracer


@dataclass(frozen=True)
class Reading:
    """The evaluator's verdict on one instance."""

    score: float
    fitness: float
    metrics: Mapping[str, float] = field(default_factory=dict)
    feedback: str = ""


def read(result: Any) -> Reading:
    if not isinstance(result, Mapping):
        score = _number(result)
        return Reading(score, score)
    if "score" not in result:
        raise CandidateFailure(Status.INVALID_OUTPUT, "the evaluator returned a dictionary without 'score'")
    metrics = {}
    for name, value in result.items():
        if name not in ("score", "fitness", "feedback") and _finite(value) is not None:
            metrics[str(name)] = float(value)
    score = _number(result["score"])
    feedback = str(result.get("feedback") or "")[:KEPT_TEXT]
    return Reading(score, _number(result.get("fitness", score)), metrics, feedback)


def summarize(readings: Sequence[Reading], reduce: Reduction, **extras: Any) -> Evaluation:
    scores, fitnesses = tuple(each.score for each in readings), tuple(each.fitness for each in readings)
    names = dict.fromkeys(name for each in readings for name in each.metrics)
    metrics = {
        name: _reduce([each.metrics[name] for each in readings if name in each.metrics]) for name in names
    }
    worst = min(readings, key=lambda each: (not each.feedback, each.fitness))
    score, fitness = _reduce(scores, reduce), _reduce(fitnesses, reduce)
    return Evaluation(
        Status.OK, score, fitness, scores, fitnesses, metrics, feedback=worst.feedback, **extras
    )


def score_episodes(
    spec: Spec, episodes: Sequence[Episode], *, detailed: bool, tracer: "Tracer | None" = None
) -> Evaluation:
    """With the `tracer` that watched the episodes, the result's `trace` says what the policy did."""
    evaluate = spec.judge()
    readings = [read(evaluate(episode)) for episode in episodes]
    details = tuple(map(_details, episodes, readings)) if detailed else ()
    extras = {"details": details, "steps": sum(each.steps for each in episodes)}
    if tracer:
        episode, worst = min(zip(episodes, readings, strict=True), key=lambda pair: pair[1].fitness)
        is_solved = spec.run.solved is not None and worst.score >= spec.run.solved
        extras["trace"] = tracer.endings(episodes) + ("" if is_solved else f"\n{tracer.course(episode)}")
    return summarize(readings, spec.run.reduce, **extras)


def _details(episode: Episode, reading: Reading) -> dict[str, Any]:
    facts: dict[str, Any] = {"seed": episode.seed, "steps": episode.steps, **reading.metrics}
    if "size" in episode.info and _finite(episode.info["size"]) is not None:
        facts["size"] = episode.info["size"]
    return facts | {"actions": episode.actions} if episode.actions else facts


def _finite(value: Any) -> float | None:
    if isinstance(value, np.generic) or (isinstance(value, np.ndarray) and value.ndim == 0):
        value = value.item()
    try:
        return float(value) if isinstance(value, numbers.Real | Decimal) and math.isfinite(value) else None
    except (OverflowError, ValueError):  # a huge integer; a signalling NaN
        return None


def _number(value: Any) -> float:
    number = _finite(value)
    if number is None:
        what = repr(float(value)) if isinstance(value, float) else f"of type {type(value).__name__}"
        raise CandidateFailure(Status.INVALID_OUTPUT, f"the score is {what}, not a finite number")
    return number


def _reduce(values: Sequence[float], how: Reduction = "mean") -> float:
    try:
        return values[-1] if how == "last" else math.fsum(values) / (len(values) if how == "mean" else 1)
    except OverflowError:
        raise CandidateFailure(Status.INVALID_OUTPUT, "the scores are too large to add up") from None
