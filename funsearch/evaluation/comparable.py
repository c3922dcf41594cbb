"""Whether a stored run or training was made on the task that a loaded spec sets."""

import dataclasses
import hashlib
import json
from functools import lru_cache

from funsearch.core import Evaluation
from funsearch.islands_db import Database, Row, queries
from funsearch.spec import released
from funsearch.spec.identity import Data, Identity, changed_data, hash_data, hash_environment, identity_of
from funsearch.spec.kinds import PolicyTask
from funsearch.spec.model import Spec


def data_read(spec: Spec, evaluation: Evaluation) -> Data:
    """The data files that an evaluation read, as the `data` columns hold them."""
    return hash_data(spec, evaluation.data_files)


def recorded_data(row: Row) -> Data:
    """The `data` of a run or a training."""
    data: Data = json.loads(row["data"] or "{}")
    return data


def stored_identity(spec: Spec, stored: Row) -> Identity:
    """The identity of a row of `specs`. If it has none, one is inferred by comparison with `spec`."""
    if stored["identity"] is not None:
        return Identity.from_json(stored["identity"])
    return _inferred(spec, json.dumps(stored))


@lru_cache(maxsize=16)
def _inferred(spec: Spec, stored: str) -> Identity:
    return released.inferred_identity(spec, json.loads(stored))


def is_released(database: Database, run: Row) -> bool:
    """Whether release 0.1.0 began the run, which recorded neither an identity nor any data."""
    return queries.spec(database, run["spec_id"])["identity"] is None


def identity_of_run(database: Database, run: Row, spec: Spec) -> Identity:
    """That of the spec that the run searched on. Our own edits of a bundled spec's evaluator do not count."""
    stored = queries.spec(database, run["spec_id"])
    identity, present = stored_identity(spec, stored), identity_of(spec)
    if released.is_upgrade(spec, stored):
        return dataclasses.replace(present, splits=identity.splits)
    return identity


def why_not_comparable(database: Database, run: Row, spec: Spec) -> str | None:
    """What makes the run's task another than that of `spec`, in words; None if it is the same.

    Inputs that were given to the run from outside the spec are not looked at.
    """
    theirs, ours = identity_of_run(database, run, spec), identity_of(spec)
    own_inputs = "inputs" in json.loads(run["identity"])
    same_draws = theirs.origin == ours.origin != ""
    same_train = own_inputs or same_draws or theirs.splits.get("train") == ours.splits.get("train")
    checks = {"evaluator": theirs.evaluator == ours.evaluator, "limits": theirs.limits == ours.limits}
    if parts := [name for name, same in (checks | {"training instances": same_train}).items() if not same]:
        return f"the spec or its options have changed ({', '.join(parts)})"
    files = [name for name, content in theirs.data.items() if content not in ours.data.values()]
    if not is_released(database, run):
        files += changed_data(spec, recorded_data(run))
    if files or theirs.task != ours.task:
        return f"its data has changed ({', '.join(files or ours.data)})"
    return None


def why_not_resumable(database: Database, run: Row, spec: Spec, *, by_model: bool) -> str | None:
    """Why the run cannot go on under `spec`, in words; None if it can.

    Beyond being comparable, it must be the same method: the same seed, helpers and building blocks, and for
    a model the same words.
    """
    if reason := why_not_comparable(database, run, spec):
        return reason
    theirs, ours = identity_of_run(database, run, spec), identity_of(spec)
    checks = {
        "seed program, helpers or imports": theirs.program == ours.program,
        "building blocks": theirs.blocks == ours.blocks,
        "wording": theirs.wording == ours.wording or not by_model or run["digest"] == spec.digest,
    }
    parts = [name for name, same in checks.items() if not same]
    return f"the spec has changed ({', '.join(parts)})" if parts else None


def training_task(spec: Spec) -> str:
    """The `task` of a training: a hash of what its learner meets, which is no evaluator and no limit."""
    split = spec.episodes("train")
    ours = isinstance(split.env, str) and split.env.startswith("funsearch/")
    met = (split.env, split.seeds, sorted(split.options.items())) if ours else hash_environment(spec)
    return hashlib.sha256(repr((spec.name, met)).encode()).hexdigest()[:16]


def why_not_this_task(database: Database, training: Row, spec: Spec) -> str | None:
    """As `why_not_comparable`, for a row of `trainings`."""
    changed = "the spec or its options have changed (training instances)"
    if not isinstance(spec.kind, PolicyTask):
        return changed
    if training["task"] != training_task(spec):
        stored = queries.spec(database, training["spec"])
        theirs, ours = stored_identity(spec, stored), identity_of(spec)
        # Release 0.1.0 named a user's environment by the spec's digest.
        inferred = stored["identity"] is None and theirs.splits.get("train") == ours.splits["train"]
        if theirs.evaluator != ours.evaluator or not (inferred or theirs.origin == ours.origin != ""):
            return changed
    files = changed_data(spec, recorded_data(training))
    return f"its data has changed ({', '.join(files)})" if files else None
