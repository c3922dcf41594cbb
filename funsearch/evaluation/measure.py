"""A policy's result on a split as it is reported and stored: the score, with its 95% interval."""

import math
import statistics
from collections.abc import Mapping, Sequence
from typing import Any

from funsearch.core import CandidateFailure, Evaluation, FunsearchError, Policy, Split, Status
from funsearch.islands_db import Database, Row
from funsearch.sandbox.scoring import score_episodes
from funsearch.spec.loader import bundled, describe_error
from funsearch.spec.model import Spec

SOLVED = 1 - 1e-9  # a score of 1, allowing for the rounding of summed rewards
SIZE, MEMORY = "size:", "memory:"  # the rows of `results` that are no split, as in "size:40"


def interval(
    values: Sequence[float], *, wilson: bool = True, clip: bool = True
) -> tuple[float, float] | None:
    """A 95% interval for the mean, or None for one value.

    It is Wilson's for successes and failures (unless `wilson` is off, as for means over seeds), and
    otherwise Student's, cut to 0..1 if every value lies there (unless `clip` is off, as for differences).
    """
    n = len(values)
    if n < 2:
        return None
    mean = statistics.fmean(values)
    if wilson and all(value in (0, 1) for value in values):
        z = statistics.NormalDist().inv_cdf(0.975)
        centre = (mean + z * z / (2 * n)) / (1 + z * z / n)
        half = z * math.sqrt(mean * (1 - mean) / n + z * z / (4 * n * n)) / (1 + z * z / n)
        low, high = min(centre - half, mean), max(centre + half, mean)  # against rounding at 0 and 1
    else:
        from scipy.special import stdtrit

        half = float(stdtrit(n - 1, 0.975)) * statistics.stdev(values) / math.sqrt(n)
        low, high = mean - half, mean + half
    if clip and all(0 <= value <= 1 for value in values):
        return max(low, 0.0), min(high, 1.0)
    return (low, high) if math.isfinite(high - low) else None


def judge(spec: Spec, policy: Policy, split: Split | str, *, record: bool = False) -> Evaluation:
    """Score a trusted policy, such as a network, in this process. Programs go through the sandbox."""
    from funsearch.envs.rollout import rollout

    instances = spec.episodes(split) if isinstance(split, str) else split
    if hasattr(policy, "cutting_loops") and not record and spec.path in bundled().values():
        policy = policy.cutting_loops()  # no bundled spec scores the length of an episode that fails
    try:
        return score_episodes(spec, rollout(instances, policy, record=record), detailed=True)
    except CandidateFailure as failure:
        return Evaluation(failure.status, error=str(failure))
    except FunsearchError:
        raise
    except Exception as error:  # the environment and the evaluator are the user's, as they are for a program
        return Evaluation(Status.ERROR, error=f"in the evaluator, {describe_error(error, spec.path)}")


def result_row(spec: Spec, evaluation: Evaluation, instances: Split | Sequence[Any]) -> Row:
    """An evaluation in the form of the `results` table."""
    count = instances.episodes if isinstance(instances, Split) else len(instances)
    bounds = None if spec.run.reduce == "last" else interval(evaluation.scores)
    scale = count if spec.run.reduce == "sum" else 1
    return {
        "status": str(evaluation.status),
        "score": evaluation.score,
        "ci_low": bounds[0] * scale if bounds else None,
        "ci_high": bounds[1] * scale if bounds else None,
        "episodes": count,
        "scores": list(evaluation.scores),
        "metrics": dict(evaluation.metrics),
        "details": [{k: v for k, v in each.items() if k != "actions"} for each in evaluation.details],
        "error": evaluation.error,
    }


def store(database: Database, policy: int | str, spec: Spec, split: str, row: Row) -> None:
    key = {"policy": str(policy), "digest": spec.digest, "split": split}
    database.insert("results", row | key, replace=True)


def named_splits(results: Mapping[str, Row]) -> dict[str, Row]:
    """A policy's results without the sizes and the memory measurement."""
    return {name: row for name, row in results.items() if name != MEMORY and _size(name) is None}


def by_size(results: Mapping[str, Row]) -> dict[int, Row]:
    return {size: row for name, row in results.items() if (size := _size(name)) is not None}


def _size(name: str) -> int | None:
    number = name.removeprefix(SIZE)
    return int(number) if number != name and number.isdecimal() else None


def summary(row: Row) -> dict[str, Any]:
    """A row of `results` as commands print it. An episode has failed if it scored less than 1 of 1."""
    out_of_one = max(row["scores"], default=0) <= 1 + 1e-9
    scored = zip(row["details"], row["scores"] if out_of_one else (), strict=False)
    return {
        "status": row["status"],
        "score": row["score"],
        "ci95": None if row["ci_low"] is None else [row["ci_low"], row["ci_high"]],
        "ci95_over": "instances",
        "episodes": row["episodes"],
        "failed": [i for i, (facts, score) in enumerate(scored) if "seed" in facts and score < SOLVED],
        "metrics": row["metrics"],
        "error": row["error"],
    }
