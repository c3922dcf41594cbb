"""How a program's working memory grows with the size of its instances."""

import asyncio
import math
import statistics
from collections.abc import Mapping, Sequence

from funsearch.core import Evaluation
from funsearch.evaluation import measure
from funsearch.evaluation.measure import Result
from funsearch.evaluation.subjects import Subject
from funsearch.sandbox.jobs import Target
from funsearch.sandbox.pool import Sandbox

_MEMORY_PLANS, _MEMORY_EPISODES = 10, 3  # at each size; an episode that is traced step by step is slow
_FITTED_SIZES = 3
_NOISE_BYTES = 2048


async def growth(sandbox: Sandbox, subject: Subject) -> Result:
    """A result whose `details` are the peak bytes at each size, and whose `metrics` hold their `exponent`."""
    spec, points = sandbox.spec, []
    count = _MEMORY_PLANS if spec.evolve.plan else _MEMORY_EPISODES
    targets = [Target(size=size, count=count, memory=True) for size in sorted(set(spec.run.sizes))]
    evaluations = await asyncio.gather(*(measure.evaluate(sandbox, subject, target) for target in targets))
    for target, evaluation in zip(targets, evaluations, strict=True):
        if evaluation.ok:
            size = statistics.fmean(each.get("size", target.size) for each in evaluation.details)
            peak = max(each.get("memory", 1) for each in evaluation.details)
            points.append({"size": size, "bytes": max(peak, 1), "score": evaluation.score})
    last = next((each for each in evaluations if not each.ok), evaluations[-1])
    result = measure.result_of(spec, Evaluation(last.status, error=last.error), range(count))
    if last.ok and len(points) > 2:
        result["metrics"] = {"exponent": _exponent(points)}
    result["details"] = points
    return result


def _exponent(points: Sequence[Mapping[str, float]]) -> float:
    """The log-log slope of growth in bytes against growth in size.

    Both count from the smallest size, since fixed overhead would flatten the slope.
    """
    size, peak = points[0]["size"], points[0]["bytes"]
    growth = [(max(each["size"] - size, 1), max(each["bytes"] - peak, _NOISE_BYTES)) for each in points[1:]]
    clear = [pair for pair in growth[-_FITTED_SIZES:-2] if pair[1] > _NOISE_BYTES] + growth[-2:]
    sizes, peaks = ([math.log(value) for value in column] for column in zip(*clear, strict=True))
    return round(statistics.linear_regression(sizes, peaks).slope, 3) + 0.0
