"""`funsearch test`: scores with intervals on any split or size, and how working memory grows."""

import asyncio
import dataclasses
import math
import statistics
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from funsearch.cluster import open_sandbox
from funsearch.core import Evaluation, FunsearchError, Notify, Split, UsageError
from funsearch.evaluation import measure, subjects
from funsearch.evaluation.measure import MEMORY, SIZE
from funsearch.evaluation.subjects import Subject
from funsearch.islands_db import DEFAULT_PATH, Database, Row
from funsearch.sandbox.foreign import describe_task
from funsearch.sandbox.jobs import Target
from funsearch.sandbox.pool import Sandbox
from funsearch.spec.model import Inputs, Spec
from funsearch.util.blocking import interruptible, to_stderr, wait_for

_MEMORY_PLANS, _MEMORY_EPISODES = 10, 3  # at each size; an episode that is traced step by step is slow
_FITTED_SIZES = 3
_NOISE_BYTES = 2048


def test(
    spec: str | Path,
    policy: int | str | Path | None = None,
    *,
    db: str | Path = DEFAULT_PATH,
    splits: Sequence[str] = (),
    inputs: str | Path | Inputs | None = None,
    sizes: Sequence[int] = (),
    episodes: int | None = None,
    top: int = 1,
    run: int | None = None,
    memory: bool = False,
    options: Mapping[str, str] | None = None,
    workers: int | None = None,
    evaluator: str | Path | None = None,
    ray: str | None = None,
    notify: Notify = to_stderr,
) -> dict[str, Any]:
    """Test a policy file, a stored policy, or the `top` best programs of `run` (the spec's latest).

    By default on every split and on the spec's sizes. `inputs` are a plain spec's inputs, or a policy
    spec's sizes. A stored policy's results are stored too, unless `inputs` or `episodes` are given.
    `evaluator` makes `spec` the initial program of an OpenEvolve task. `ray` is a cluster's address.
    """
    if top < 1 or (episodes is not None and episodes < 1):
        raise UsageError("top and episodes must be at least 1")
    if evaluator is not None:
        options = {**(options or {}), "evaluator": str(Path(evaluator).absolute())}
    loaded, found = subjects.find(spec, policy, db, notify, top=top, run_id=run, options=options)
    given = subjects.as_inputs(inputs)
    if loaded.is_policy and given is not None:
        sizes, given = [*sizes, *given], None
    targets = _targets(loaded, splits, given, sizes, episodes)
    if memory and (not loaded.run.sizes or found[0].source is None):
        raise UsageError("--memory needs a program, and a spec that gives `sized=` and `sizes=`")
    results = wait_for(_test_all(open_sandbox(loaded, workers, ray, notify), found, targets, memory, notify))
    if found[0].id is not None and given is None and episodes is None:
        _store(db, loaded, found, results, notify)
    documents = [_document(subject, rows) for subject, rows in zip(found, results, strict=True)]
    return {"spec": loaded.name, **documents[0], **({"top": documents} if top > 1 else {})}


test.__test__ = False  # type: ignore[attr-defined]  # or pytest would collect it wherever it is imported


async def evaluate(sandbox: Sandbox, subject: Subject, target: Target) -> Evaluation:
    if subject.source is not None:
        return await sandbox.evaluate(subject.source, dataclasses.replace(target, detailed=True))
    split = target.instances(sandbox.spec)
    if not isinstance(split, Split):
        raise UsageError(
            f"{subject.label} is a trained policy, and {sandbox.spec.path.name} is not a policy spec"
        )
    assert subject.network is not None
    with interruptible():
        return measure.judge(sandbox.spec, subject.network, split, record=target.record)


async def result_row(sandbox: Sandbox, subject: Subject, target: Target) -> Row:
    evaluation = await evaluate(sandbox, subject, target)
    return measure.result_row(sandbox.spec, evaluation, target.instances(sandbox.spec))


def announce_isolation(sandbox: Sandbox, notify: Notify) -> None:
    if sandbox.spec.task:
        notify(describe_task(sandbox.spec.task, sandbox.layers))
        return
    if warning := sandbox.layers.warning():
        notify(warning)
    if sandbox.shared_because:
        notify(
            "The evaluator and the candidate share one sandboxed process, so a hostile candidate could"
            f" influence its own score. The reason: {sandbox.shared_because}."
        )


def _targets(
    spec: Spec, splits: Sequence[str], inputs: Inputs | None, sizes: Sequence[int], episodes: int | None
) -> dict[str, Target]:
    if not all(type(size) is int and size > 0 for size in sizes):
        raise UsageError("instance sizes must be whole numbers above 0")
    if not (splits or sizes or inputs):
        splits, sizes = list(spec.splits) or ["train"], spec.run.sizes
    targets = {name: Target(name, count=episodes) for name in splits}
    if inputs is not None:
        targets["inputs" if "train" in spec.splits else "train"] = Target(inputs=inputs)
    targets |= {f"{SIZE}{size}": Target(size=size, count=episodes) for size in sizes}
    for target in targets.values():
        target.instances(spec)  # refuses an unknown split before any work
    return targets


async def _test_all(
    sandbox: Sandbox,
    found: Sequence[Subject],
    targets: Mapping[str, Target],
    memory: bool,
    notify: Notify,
) -> list[dict[str, Row]]:
    async with sandbox:
        if not sandbox.spec.is_policy:
            await sandbox.check_seed(dataclasses.replace(next(iter(targets.values())), count=1))
        announce_isolation(sandbox, notify)

        async def one(subject: Subject) -> dict[str, Row]:
            rows = await asyncio.gather(*(result_row(sandbox, subject, each) for each in targets.values()))
            measured = {MEMORY: await _memory(sandbox, subject)} if memory else {}
            return dict(zip(targets, rows, strict=True)) | measured

        return await asyncio.gather(*map(one, found))


async def _memory(sandbox: Sandbox, subject: Subject) -> Row:
    """Peak bytes at each size and their exponent, in the form of a `results` row."""
    spec, points = sandbox.spec, []
    count = _MEMORY_PLANS if spec.evolve.plan else _MEMORY_EPISODES
    targets = [Target(size=size, count=count, memory=True) for size in sorted(set(spec.run.sizes))]
    evaluations = await asyncio.gather(*(evaluate(sandbox, subject, target) for target in targets))
    for target, evaluation in zip(targets, evaluations, strict=True):
        if evaluation.ok:
            size = statistics.fmean(each.get("size", target.size) for each in evaluation.details)
            peak = max(each.get("memory", 1) for each in evaluation.details)
            points.append({"size": size, "bytes": max(peak, 1), "score": evaluation.score})
    last = next((each for each in evaluations if not each.ok), evaluations[-1])
    row = measure.result_row(spec, Evaluation(last.status, error=last.error), range(count))
    if last.ok and len(points) > 2:
        row["metrics"] = {"exponent": _exponent(points)}
    return row | {"details": points}


def _exponent(points: Sequence[Mapping[str, float]]) -> float:
    """The log-log slope of growth in bytes against growth in size.

    Both count from the smallest size, since fixed overhead would flatten the slope.
    """
    size, peak = points[0]["size"], points[0]["bytes"]
    growth = [(max(each["size"] - size, 1), max(each["bytes"] - peak, _NOISE_BYTES)) for each in points[1:]]
    clear = [pair for pair in growth[-_FITTED_SIZES:-2] if pair[1] > _NOISE_BYTES] + growth[-2:]
    sizes, peaks = ([math.log(value) for value in column] for column in zip(*clear, strict=True))
    return round(statistics.linear_regression(sizes, peaks).slope, 3) + 0.0


def _document(subject: Subject, rows: Mapping[str, Row]) -> dict[str, Any]:
    scored = {name: measure.summary(row) for name, row in rows.items() if name != MEMORY}
    curve = [{"size": size, **each} for size, each in measure.by_size(scored).items()]
    document: dict[str, Any] = {"id": subject.id, "policy": subject.label, "sampler": subject.sampler}
    document |= {"splits": measure.named_splits(scored) or scored, "curve": curve}
    if row := rows.get(MEMORY):
        exponent = row["metrics"].get("exponent")
        document["memory"] = {
            "status": row["status"],
            "exponent": exponent,
            "points": row["details"],
            "error": row["error"],
        }
    return document


def _store(
    db: str | Path, spec: Spec, found: Sequence[Subject], results: Sequence[Mapping[str, Row]], notify: Notify
) -> None:
    try:
        with Database(db, write=True) as database, database.transaction():
            for subject, rows in zip(found, results, strict=True):
                assert subject.id is not None
                for name, row in rows.items():
                    measure.store(database, subject.id, spec, name, row)
    except FunsearchError as error:
        notify(f"These results were not stored: {error}")
