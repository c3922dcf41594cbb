"""`funsearch test`: scores with intervals on any split or size, and how working memory grows."""

import asyncio
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from funsearch.cluster import open_sandbox
from funsearch.core import Notify, UsageError
from funsearch.evaluation import measure, results, subjects
from funsearch.evaluation.measure import MEMORY, SIZE, Result
from funsearch.evaluation.memory import growth
from funsearch.evaluation.probing.saved import read_instance
from funsearch.evaluation.subjects import PolicyName, Subject
from funsearch.islands_db import DEFAULT_PATH
from funsearch.sandbox.jobs import Target
from funsearch.sandbox.pool import Sandbox
from funsearch.spec.gym_ids.names import with_ood
from funsearch.spec.kinds import PolicyTask
from funsearch.spec.loader import Evaluator, SpecName
from funsearch.spec.model import Inputs, Spec
from funsearch.spec.project import with_edit
from funsearch.util.blocking import to_stderr, wait_for


def test(
    spec: SpecName,
    policy: PolicyName = None,
    *,
    db: str | Path = DEFAULT_PATH,
    splits: Sequence[str] = (),
    inputs: str | Path | Inputs | None = None,
    sizes: Sequence[int] = (),
    instance: str | Path | None = None,
    episodes: int | None = None,
    top: int = 1,
    run: int | None = None,
    memory: bool = False,
    ood: str | Sequence[str] | None = None,
    options: Mapping[str, str] | None = None,
    workers: int | None = None,
    evaluator: Evaluator = None,
    edit: str | Path | Sequence[str | Path] = (),
    ray: str | None = None,
    notify: Notify = to_stderr,
) -> dict[str, Any]:
    """Score a policy on a spec's splits and sizes.

    A stored policy's results are stored too, unless `inputs`, `instance` or `episodes` are given.

    Args:
        spec: a spec's file, bundled name or Gymnasium id; with a callable `evaluator`, the evolved function.
        policy: a file, a candidate's id, or a trained policy such as `t12`. By default a run's best program.
            A baseline of your own, given as `module:attr` or as the object, runs outside the sandbox.
        db: the database.
        splits: by default all, and the spec's sizes.
        inputs: a plain spec's inputs, or a policy spec's sizes.
        sizes: sizes of instances, for a spec that gives `sized=`.
        instance: the file of an instance that `probe` saved.
        episodes: how many instances of each split or size.
        top: how many of the run's best programs to test.
        run: by default the spec's latest.
        memory: also measure how working memory grows with size.
        ood: for a Gymnasium id, the values of `--ood`.
        options: the values of `--option`.
        workers: how many evaluations run at once.
        evaluator: an OpenEvolve evaluator's file, whose initial program `spec` then is; or a callable.
        edit: the further files of a task's program, as `evolve` was given them.
        ray: the address of a cluster to evaluate on.
        notify: is given each line that is meant for the user.

    Returns:
        What `--json` prints. A policy that fails on a split has a status there, and no score.

    Raises:
        FunsearchError: an argument is wrong, or the spec or the policy cannot be loaded.
    """
    if top < 1 or (episodes is not None and episodes < 1):
        raise UsageError("top and episodes must be at least 1")
    options = with_edit(with_ood(options, ood), edit)
    if evaluator is not None and not callable(evaluator):
        options["evaluator"] = str(Path(evaluator).absolute())
    own = evaluator if callable(evaluator) else None
    loaded, found = subjects.find(
        spec, policy, db, notify, top=top, run_id=run, options=options, evaluator=own
    )
    for warning in loaded.warnings:
        notify(warning)
    given = subjects.as_inputs(inputs)
    if isinstance(loaded.kind, PolicyTask) and given is not None:
        sizes, given = [*sizes, *given], None
    targets = (
        _targets(loaded, splits, given, sizes, episodes) if splits or sizes or given or not instance else {}
    )
    if instance:
        targets["instance"] = Target(chosen=(read_instance(loaded, instance),))
    if memory and (not loaded.run.sizes or found[0].source is None):
        raise UsageError("--memory needs a program, and a spec that gives `sized=` and `sizes=`")
    measured = wait_for(_test_all(open_sandbox(loaded, workers, ray, notify), found, targets, memory, notify))
    for subject, scored in zip(found, measured, strict=True):
        if subject.id is not None and given is None and episodes is None and not instance:
            results.store_all(db, subject.id, loaded, scored, notify)
        if any(each["reads_clock"] for each in scored.values()):
            notify(
                f"Note: {subject.label} reads the clock, so its scores may differ from one test to the next."
            )
    documents = [_document(loaded, subject, each) for subject, each in zip(found, measured, strict=True)]
    return {"spec": loaded.name, **documents[0], **({"top": documents} if top > 1 else {})}


test.__test__ = False  # type: ignore[attr-defined]  # or pytest would collect it wherever it is imported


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
) -> list[dict[str, Result]]:
    async with sandbox:
        await measure.prepare(sandbox, next(iter(targets.values())))
        for notice in sandbox.notices():
            notify(notice)

        async def one(subject: Subject) -> dict[str, Result]:
            spec, evaluations = sandbox.spec, await measure.evaluate_all(sandbox, subject, targets)
            own = {
                name: measure.result_of(spec, evaluations[name], each.instances(spec))
                for name, each in targets.items()
            }
            return own | ({MEMORY: await growth(sandbox, subject)} if memory else {})

        return await asyncio.gather(*map(one, found))


def _document(spec: Spec, subject: Subject, rows: Mapping[str, Result]) -> dict[str, Any]:
    scored = {name: measure.summary(row, spec.run.solved) for name, row in rows.items() if name != MEMORY}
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
