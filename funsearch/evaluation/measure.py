"""From a policy and some instances to a `Result`: the score with its 95% interval."""

import asyncio
import dataclasses
import math
import statistics
from collections.abc import Mapping, Sequence
from typing import Any, TypedDict, TypeVar

from funsearch.core import CandidateFailure, Evaluation, FunsearchError, Policy, Split, Status, UsageError
from funsearch.evaluation.comparable import data_read
from funsearch.evaluation.subjects import Subject
from funsearch.sandbox.jobs import Target
from funsearch.sandbox.pool import Sandbox
from funsearch.sandbox.scoring import score_episodes
from funsearch.spec.identity import Data
from funsearch.spec.kinds import PolicyTask
from funsearch.spec.loader import bundled, describe_error
from funsearch.spec.model import Spec
from funsearch.util import reads
from funsearch.util.blocking import interruptible

T = TypeVar("T")
_BATCH = 256
SOLVED = 1 - 1e-9  # a score of 1, allowing for the rounding of summed rewards
SIZE, MEMORY, PROBE = "size:", "memory:", "probe:"  # the rows of `results` that are no split, as in "size:40"


class Result(TypedDict):
    """One policy's result on one split. The keys are columns of `results`."""

    status: str
    score: float | None
    ci_low: float | None
    ci_high: float | None
    episodes: int
    scores: Sequence[float]  # of each instance
    metrics: Mapping[str, float]
    details: Sequence[Mapping[str, Any]]
    error: str
    reads_clock: bool
    data: Data  # the files that the evaluator or the environment read meanwhile


class Summary(TypedDict):
    """A `Result` as commands print it."""

    status: str
    score: float | None
    ci95: list[float] | None
    ci95_over: str
    episodes: int
    failed: list[int]  # the places of the instances that were not solved
    metrics: Mapping[str, float]
    error: str
    reads_clock: bool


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


async def evaluate(sandbox: Sandbox, subject: Subject, target: Target) -> Evaluation:
    """Run a program in the sandbox, or a trained policy in this process."""
    spec = sandbox.spec
    if subject.source is not None:
        detailed = dataclasses.replace(target, detailed=True)
        return await sandbox.evaluate(subject.source, detailed, quick=subject.id is None)  # it is not stored
    split = target.instances(spec)
    if not isinstance(split, Split):
        raise UsageError(f"{subject.label} is a trained policy, and {spec.path.name} is not a policy spec")
    assert subject.network is not None
    with interruptible():
        return score_policy(spec, subject.network, split, record=target.record, trace=target.trace)


async def evaluate_all(
    sandbox: Sandbox, subject: Subject, targets: Mapping[str, Target]
) -> dict[str, Evaluation]:
    evaluations = await asyncio.gather(*(evaluate(sandbox, subject, each) for each in targets.values()))
    return dict(zip(targets, evaluations, strict=True))


async def prepare(sandbox: Sandbox, target: Target) -> None:
    """Let the sandbox learn from the seed, on one instance, whether the evaluator can run apart."""
    if not isinstance(sandbox.spec.kind, PolicyTask):
        await sandbox.check_seed(dataclasses.replace(target, count=1))


def score_policy(
    spec: Spec, policy: Policy, split: Split | str, *, record: bool = False, trace: bool = False
) -> Evaluation:
    """Score a trusted policy, such as a network, in this process. Programs go through the sandbox."""
    from funsearch.envs.rollout import rollout
    from funsearch.envs.traces import Tracer

    instances = spec.episodes(split) if isinstance(split, str) else split
    if hasattr(policy, "cutting_loops") and not (record or trace) and spec.path in bundled().values():
        policy = policy.cutting_loops()  # no bundled spec scores the length of an episode that fails
    tracer, batch = Tracer() if trace else None, getattr(policy, "episodes_at_once", _BATCH)
    try:
        with reads.recording() as read:
            episodes = rollout(instances, policy, record=record, batch=batch, tracer=tracer)
            evaluation = score_episodes(spec, episodes, detailed=True, tracer=tracer)
        return dataclasses.replace(evaluation, data_files=tuple(read))
    except CandidateFailure as failure:
        return Evaluation(failure.status, error=str(failure))
    except FunsearchError:
        raise
    except Exception as error:  # the environment and the evaluator are the user's, as they are for a program
        return Evaluation(Status.ERROR, error=f"in the evaluator, {describe_error(error, spec.path)}")


def result_of(spec: Spec, evaluation: Evaluation, instances: Split | Sequence[Any]) -> Result:
    """The result of an evaluation that covered these instances."""
    count = instances.episodes if isinstance(instances, Split) else len(instances)
    bounds = None if spec.run.reduce == "last" else interval(evaluation.scores)
    scale = count if spec.run.reduce == "sum" else 1
    return Result(
        status=str(evaluation.status),
        score=evaluation.score,
        ci_low=bounds[0] * scale if bounds else None,
        ci_high=bounds[1] * scale if bounds else None,
        episodes=count,
        scores=list(evaluation.scores),
        metrics=dict(evaluation.metrics),
        details=[{k: v for k, v in each.items() if k != "actions"} for each in evaluation.details],
        error=evaluation.error,
        reads_clock=evaluation.reads_clock,
        data=data_read(spec, evaluation),
    )


def named_splits(results: Mapping[str, T]) -> dict[str, T]:
    """A policy's results without the sizes, the memory measurement and the probe."""
    return {k: each for k, each in results.items() if k not in (MEMORY, PROBE) and _size(k) is None}


def by_size(results: Mapping[str, T]) -> dict[int, T]:
    return {size: each for name, each in results.items() if (size := _size(name)) is not None}


def _size(name: str) -> int | None:
    number = name.removeprefix(SIZE)
    return int(number) if number != name and number.isdecimal() else None


def summary(result: Mapping[str, Any], solved: float | None = None) -> Summary:
    """A `Result` as commands print it. `solved` is the spec's; without it no instance is said to fail."""
    from funsearch.evaluation.seeds import is_solved

    scores = enumerate(result["scores"])
    return Summary(
        status=result["status"],
        score=result["score"],
        ci95=None if result["ci_low"] is None else [result["ci_low"], result["ci_high"]],
        ci95_over="instances",
        episodes=result["episodes"],
        failed=[] if solved is None else [place for place, score in scores if not is_solved(score, solved)],
        metrics=result["metrics"],
        error=result["error"],
        reads_clock=bool(result["reads_clock"]),
    )
