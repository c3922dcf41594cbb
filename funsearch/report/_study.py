"""What the views are about: one run, or else one training, with everything that met the same spec."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from funsearch.evaluation import floor as floors
from funsearch.evaluation.floor import RANDOM
from funsearch.evaluation.measure import Result
from funsearch.evaluation.results import results_as_run
from funsearch.islands_db import Database, Row, queries, trainings, views
from funsearch.islands_db.provenance import unadjusted
from funsearch.report import _text
from funsearch.spec.identity import Identity
from funsearch.spec.released import score_alike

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
    marks: Sequence[str]  # why beating it shows little


@dataclass(frozen=True)
class Study:
    path: str  # of its overview, such as runs/3
    spec: Row
    run: Row | None
    best: Row | None  # with its `maker`, in words
    results: Mapping[str, Result]  # the best program's
    others: Sequence[Row]  # the latest other runs on this task and these inputs
    baselines: Sequence[Baseline]
    floor: Mapping[str, Result]  # a random policy's results, as far as they are stored

    @property
    def splits(self) -> Collection[str]:
        """Those that the spec had. Release 0.1.0 did not record them, so `ood` is looked for in its text."""
        identity = self.spec["identity"]
        return Identity.from_json(identity).splits if identity else re.findall(r"\bood\b", self.spec["text"])

    @property
    def is_policy(self) -> bool:
        return bool(self.spec["interface"] != "plain")


def of_run(database: Database, id: int | None) -> Study:
    run = views.with_testing(database, queries.run(database, id))
    spec, best = queries.spec(database, run["spec_id"]), next(iter(queries.best(database, run["id"])), None)
    others = [
        each
        for each in queries.runs(database, spec["name"])
        if each["id"] != run["id"]
        and each["inputs"] == run["inputs"]
        and (each["data"] == run["data"] or None in (each["data"], run["data"]))
        and same_task(spec, queries.spec(database, each["spec_id"]))
    ]
    results = results_as_run(database, best["id"], spec["id"]) if best else {}
    if best:
        original, steps = unadjusted(database, best)
        best["maker"] = ", then ".join([_text.maker(original["sampler"]), *steps])
    baselines, floor = _baselines(database, spec)[-_OVERLAID:], results_as_run(database, RANDOM, spec["id"])
    return Study(f"runs/{run['id']}", spec, run, best, results, others[-_OVERLAID:], baselines, floor)


def of_training(database: Database, id: int) -> Study:
    spec = queries.spec(database, trainings.training(database, id)["spec"])
    baselines = sorted(_baselines(database, spec), key=lambda each: abs(each.training["id"] - id))
    floor = results_as_run(database, RANDOM, spec["id"])
    return Study(f"trainings/{id}", spec, None, None, {}, (), baselines[:_OVERLAID], floor)


def latest(database: Database) -> Study | None:
    """The latest run, or else the latest training."""
    if views.latest(database, "runs"):
        return of_run(database, None)
    training = views.latest(database, "trainings")
    return of_training(database, training) if training else None


def _baselines(database: Database, spec: Row) -> list[Baseline]:
    found, floor = [], results_as_run(database, RANDOM, spec["id"])
    for training in trainings.trainings(database, spec["name"]):
        names = trainings.policies(database, training["id"]).values()
        policies = [Tested(name, results_as_run(database, name, spec["id"])) for name in names]
        if any(each.results for each in policies) or same_task(
            spec, queries.spec(database, training["spec"])
        ):
            ids, seeds = [training["id"]] * len(policies), [each.results for each in policies]
            found.append(Baseline(training, policies, floors.marks_of_trainings(database, ids, seeds, floor)))
    return found


def same_task(first: Row, second: Row) -> bool:
    """Whether two stored specs score a policy alike on `train`."""
    if first["digest"] == second["digest"]:
        return True
    if first["identity"] is None or second["identity"] is None:
        return score_alike(first, second, "train")
    ours, theirs = (Identity.from_json(each["identity"]) for each in (first, second))
    return (ours.task, ours.splits.get("train")) == (theirs.task, theirs.splits.get("train"))
