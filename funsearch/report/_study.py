"""What the views are about: one run, or else one training, with everything that met the same spec."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from funsearch.code.source import read_source
from funsearch.core import FunsearchError
from funsearch.evaluation.comparable import stored_identity
from funsearch.evaluation.measure import Result
from funsearch.evaluation.results import results_as_run
from funsearch.islands_db import Database, Row, queries, trainings, views
from funsearch.islands_db.provenance import unadjusted
from funsearch.report import _text
from funsearch.spec.foreign import initial_program
from funsearch.spec.identity import Identity, identity_of
from funsearch.spec.loader import bundled, load_spec
from funsearch.spec.model import Spec, is_fileless
from funsearch.spec.released import is_upgrade, score_alike

_OVERLAID = 12  # runs, and trainings


@dataclass(frozen=True)
class Tested:
    """A run's best program or a trained policy, with its stored results by split."""

    id: int | str
    results: Mapping[str, Result]


@dataclass(frozen=True)
class Baseline:
    training: Row
    policies: Sequence[Tested]  # one for each seed; none until it has finished


@dataclass(frozen=True)
class Study:
    path: str  # of its overview, such as runs/3
    spec: Row
    run: Row | None
    best: Row | None  # with its `maker`, in words
    results: Mapping[str, Result]  # the best program's
    others: Sequence[Row]  # the latest other runs on this task and these inputs
    baselines: Sequence[Baseline]

    @property
    def is_policy(self) -> bool:
        return bool(self.spec["interface"] != "plain")


def of_run(database: Database, id: int | None) -> Study:
    run = queries.run(database, id)
    spec, best = queries.spec(database, run["spec_id"]), next(iter(queries.best(database, run["id"])), None)
    others = [
        each
        for each in queries.runs(database, spec["name"])
        if each["id"] != run["id"]
        and each["inputs"] == run["inputs"]
        and (each["data"] == run["data"] or None in (each["data"], run["data"]))
        and _same_task(spec, queries.spec(database, each["spec_id"]))
    ]
    results = results_as_run(database, best["id"], spec["id"]) if best else {}
    if best:
        original, steps = unadjusted(database, best)
        best["maker"] = ", then ".join([_text.maker(original["sampler"]), *steps])
    baselines = _baselines(database, spec)[-_OVERLAID:]
    return Study(f"runs/{run['id']}", spec, run, best, results, others[-_OVERLAID:], baselines)


def of_training(database: Database, id: int) -> Study:
    spec = queries.spec(database, trainings.training(database, id)["spec"])
    baselines = sorted(_baselines(database, spec), key=lambda each: abs(each.training["id"] - id))
    return Study(f"trainings/{id}", spec, None, None, {}, (), baselines[:_OVERLAID])


def latest(database: Database) -> Study | None:
    """The latest run, or else the latest training."""
    if views.latest(database, "runs"):
        return of_run(database, None)
    training = views.latest(database, "trainings")
    return of_training(database, training) if training else None


def _baselines(database: Database, spec: Row) -> list[Baseline]:
    found = []
    for training in trainings.trainings(database, spec["name"]):
        names = trainings.policies(database, training["id"]).values()
        policies = [Tested(name, results_as_run(database, name, spec["id"])) for name in names]
        if any(each.results for each in policies) or _same_task(
            spec, queries.spec(database, training["spec"])
        ):
            found.append(Baseline(training, policies))
    return found


def _same_task(first: Row, second: Row) -> bool:
    """Whether two stored specs score a policy alike on `train`."""
    if first["digest"] == second["digest"]:
        return True
    if first["identity"] is None or second["identity"] is None:
        return score_alike(first, second, "train")
    ours, theirs = (Identity.from_json(each["identity"]) for each in (first, second))
    return (ours.task, ours.splits.get("train")) == (theirs.task, theirs.splits.get("train"))


def _scores_as_stored(spec: Spec, stored: Row) -> bool:
    """Whether a loaded spec has the stored one's evaluator, limits and instances."""
    if spec.digest == stored["digest"] or is_upgrade(spec, stored):
        return True
    now, then = identity_of(spec), stored_identity(spec, stored)
    return now.task == then.task and then.splits.items() <= now.splits.items()


def trusted_spec(stored: Row, named: Path | None) -> Spec:
    """The stored spec, loaded from a file of this machine; else an error that says why it is not.

    Loading a spec runs it, and a database may come from anyone. So its text is never run, and its path
    only when that file holds the same text.
    """
    own = Path(stored["path"])
    if is_fileless(own):
        raise FunsearchError("the evaluator was a Python callable, which is not stored. api.compare takes it")
    candidates = [named, own if _holds(own, stored["text"]) else None, bundled().get(stored["name"])]
    if named is not None and named.stem != stored["name"]:
        raise FunsearchError(f"{named} is not used, since this run's spec must be named {stored['name']}.py")
    files = [file for file in candidates if file is not None and file.stem == stored["name"]]
    for file in files:
        spec = load_spec(file, options=stored["options"])
        if _scores_as_stored(spec, stored):
            return spec
    cause = "has changed since" if files else "is not on this machine with the same text"
    raise FunsearchError(
        f"the spec {stored['name']}.py {cause}, and the copy in a database is never run."
        " If you trust that copy, save it under that name and pass it with --spec"
    )


def _holds(path: Path, text: str) -> bool:
    try:
        file = initial_program(path) if path.is_dir() else path
        return path.is_absolute() and file is not None and file.is_file() and read_source(file) == text
    except (OSError, FunsearchError):
        return False
