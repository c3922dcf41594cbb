"""Stored results: which of them apply to a spec, and measuring those that are lacking."""

import asyncio
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import cast

from funsearch.core import Evaluation, FunsearchError, Notify, UsageError
from funsearch.evaluation import measure
from funsearch.evaluation.comparable import stored_identity
from funsearch.evaluation.measure import MEMORY, Result
from funsearch.evaluation.subjects import Subject
from funsearch.islands_db import Database, Row, queries
from funsearch.islands_db import results as table
from funsearch.islands_db.runs import add_spec
from funsearch.sandbox.jobs import Target
from funsearch.sandbox.pool import Sandbox
from funsearch.spec.identity import Identity, changed_data, hash_instances, identity_of
from funsearch.spec.kinds import PolicyTask
from funsearch.spec.model import Spec
from funsearch.spec.released import score_alike


def store(database: Database, policy: int | str, spec: Spec, split: str, result: Result) -> None:
    """Keep a policy's result on a split, a size or `MEMORY`, under the key of what decided it."""
    key = identity_of(spec).key(_instances(spec, split) or "")
    with database.transaction():
        add_spec(database, spec)
        table.add(
            database, {**result, "policy": str(policy), "digest": spec.digest, "split": split, "key": key}
        )


def store_all(
    db: str | Path, policy: int | str, spec: Spec, results: Mapping[str, Result], notify: Notify
) -> None:
    """As `store`, for a command that has a result to give even if the database cannot be written."""
    try:
        with Database(db, write=True) as database:
            for split, result in results.items():
                store(database, policy, spec, split, result)
    except FunsearchError as error:
        notify(f"These results were not stored: {error}")


def stored_results(database: Database, policy: int | str, spec: Spec) -> dict[str, Result]:
    """A policy's latest results, by split, that were measured as `spec` would measure them now."""
    identity = identity_of(spec)

    def applies(row: Row) -> bool:
        if not row["key"]:
            return _released_applies(database, spec, row)
        instances = _instances(spec, row["split"])
        same = instances is not None and identity.accepts(row["key"], instances)
        return same and not changed_data(spec, row["data"])

    return _latest(database, policy, applies)


def results_as_run(database: Database, policy: int | str, spec_id: int) -> dict[str, Result]:
    """As `stored_results`, for a row of `specs`. It loads no spec, and includes splits added since."""
    stored = queries.spec(database, spec_id)
    identity = stored["identity"] and Identity.from_json(stored["identity"])
    first_data: dict[str, str] = {}

    def applies(row: Row) -> bool:
        if identity and row["key"]:
            same = identity.accepts(row["key"], identity.splits.get(row["split"]))
        else:
            others = table.specs_with_digest(database, row["digest"])
            same = row["digest"] == stored["digest"] or any(
                score_alike(stored, each, row["split"]) for each in others
            )
        return same and all(first_data.setdefault(name, held) == held for name, held in row["data"].items())

    return _latest(database, policy, applies)


async def complete(
    sandbox: Sandbox,
    database: Database,
    subject: Subject,
    splits: Iterable[str],
    known: Mapping[str, Evaluation] | None = None,
) -> dict[str, Result]:
    """A stored policy's results on these splits. Those that the database lacks are measured and stored.

    `known` holds evaluations of whole splits that need not be made again.
    """
    assert subject.id is not None
    spec, policy, names = sandbox.spec, subject.id, list(splits)
    results = stored_results(database, policy, spec)

    async def fill(name: str) -> None:
        evaluation = (known or {}).get(name) or await measure.evaluate(sandbox, subject, Target(name))
        results[name] = measure.result_of(spec, evaluation, spec.splits[name])
        store(database, policy, spec, name, results[name])

    await asyncio.gather(*(fill(name) for name in names if name not in results))
    return {name: results[name] for name in names}


def _latest(database: Database, policy: int | str, applies: Callable[[Row], bool]) -> dict[str, Result]:
    return {row["split"]: cast(Result, row) for row in table.of_policy(database, policy) if applies(row)}


def _instances(spec: Spec, split: str) -> str | None:
    """The hash of the instances that a result of this name covers; None if the spec has no such split."""
    if split in spec.splits:
        return identity_of(spec).splits[split]
    sizes = sorted(set(spec.run.sizes)) if split == MEMORY else list(measure.by_size({split: None}))
    try:
        return "".join(hash_instances(spec, spec.sized(size))[:8] for size in sizes) or None
    except UsageError:
        return None


def _released_applies(database: Database, spec: Spec, row: Row) -> bool:
    """Release 0.1.0 recorded no data files, and a plain spec's splits all shared their random draws."""
    if not isinstance(spec.kind, PolicyTask) or spec.reads:
        return row["digest"] == spec.digest and row["split"] == "train" and not spec.reads
    if row["digest"] == spec.digest:
        return True
    present = identity_of(spec)
    instances = present.splits.get(row["split"])
    stored = (each for each in table.specs_with_digest(database, row["digest"]) if each["name"] == spec.name)
    return instances is not None and any(
        identity.task == present.task and identity.splits.get(row["split"]) == instances
        for identity in (stored_identity(spec, each) for each in stored)
    )
