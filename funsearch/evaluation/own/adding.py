"""`funsearch add`: score the user's own policies, and store them as the seeds of one method."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from funsearch import __version__
from funsearch.core import FunsearchError, Notify, UsageError
from funsearch.evaluation import floor, measure, results
from funsearch.evaluation.comparable import training_task, why_not_this_task
from funsearch.evaluation.measure import Result
from funsearch.evaluation.own.loading import Origin, open_policy
from funsearch.evaluation.seeds import over_seeds
from funsearch.islands_db import DEFAULT_PATH, Database, trainings
from funsearch.islands_db.runs import add_spec
from funsearch.learners.methods import ADDED
from funsearch.spec.gym_ids.names import with_ood
from funsearch.spec.kinds import PolicyTask
from funsearch.spec.loader import load_spec
from funsearch.spec.model import Spec
from funsearch.util.blocking import to_stderr

_MAX_NAME_CHARS = 100


@dataclass(frozen=True)
class _Scored:
    origin: Origin
    results: Mapping[str, Result]


def add(
    spec: str | Path,
    *policies: Any,
    name: str,
    db: str | Path = DEFAULT_PATH,
    ood: str | Sequence[str] | None = None,
    options: Mapping[str, str] | None = None,
    test: bool = True,
    notify: Notify = to_stderr,
) -> dict[str, Any]:
    """Score policies of your own on a spec's splits, and store them for `compare` and the report.

    They are trusted: they run in this process, with no sandbox and no limits.

    Args:
        spec: a policy spec's file or bundled name, or a Gymnasium id.
        policies: one for each seed, or one list of them. Each is a Python file, `module:attr`, a function
            from an observation to an action, an agent with `act` or its class, or a model with `predict`.
        name: the method's name in comparisons. Policies that are added under it later are further seeds,
            except that one which is added again takes the place of its earlier self.
        db: the database.
        ood: for a Gymnasium id, the values of `--ood`.
        options: the values of `--option`.
        test: if false, no split but `train` is touched.
        notify: is given each line that is meant for the user.

    Returns:
        What `--json` prints: `policies` has their ids, `splits` their results with intervals over seeds,
        `floor` a random policy's, and `marks` says so if they are no better than that.

    Raises:
        FunsearchError: an argument is wrong, or a policy cannot be loaded or cannot play one episode of
            `train`. Nothing is then stored.
    """
    given = [each for group in policies for each in (group if isinstance(group, list | tuple) else [group])]
    _check(given, name)
    loaded = load_spec(spec, options=with_ood(options, ood))
    if not isinstance(loaded.kind, PolicyTask):
        raise UsageError(f"{loaded.path.name} is not a policy spec. To score a program on it, use `test`")
    for warning in loaded.warnings:
        notify(warning)
    splits = list(loaded.splits) if test else ["train"]
    with Database(db, write=True) as database:
        scored: list[_Scored] = []
        for each in given:  # one at a time, since their weights may be large
            scored.append(_score(loaded, each, splits, scored, notify))
        training, ids = _store(database, loaded, name, scored, notify)
        floor_results = floor.complete(database, loaded, splits)
    return {
        "id": training,
        "spec": loaded.name,
        "method": name,
        "seeds": len(scored),
        "policies": ids,
        "splits": {s: over_seeds([each.results[s] for each in scored], loaded.run.solved) for s in splits},
        "floor": floor.summaries(floor_results, loaded),
        "marks": floor.marks([each.results for each in scored], floor_results),
    }


def _check(policies: Sequence[Any], name: object) -> None:
    if not policies:
        raise UsageError("name at least one policy to add")
    if not (isinstance(name, str) and name.strip() and name.isprintable() and len(name) <= _MAX_NAME_CHARS):
        raise UsageError(f"the name must be one line of 1 to {_MAX_NAME_CHARS} characters, not {name!r:.120}")
    if name == floor.RANDOM:
        raise UsageError(f"{name} is the name of the floor that every comparison has: choose another")


def _score(
    spec: Spec, given: Any, splits: Sequence[str], others: Sequence[_Scored], notify: Notify
) -> _Scored:
    policy, origin = open_policy(spec, given)
    if origin.file and any(each.origin.key == origin.key for each in others):
        raise UsageError(f"{origin.label} is given twice, and would count as two seeds")
    # A slip in the few lines that load a model is no result. A failure later on is one, and is stored.
    trial = measure.score_policy(spec, policy, spec.episodes("train").but(episodes=1))
    if not trial.ok:
        raise FunsearchError(f"{origin.label} cannot play {spec.name}, so nothing was added: {trial.error}")
    notify(f"Scoring {origin.label} on {', '.join(splits)}.")
    evaluations = {split: measure.score_policy(spec, policy, split) for split in splits}
    return _Scored(origin, {s: measure.result_of(spec, evaluations[s], spec.splits[s]) for s in splits})


def _store(
    database: Database, spec: Spec, name: str, scored: Sequence[_Scored], notify: Notify
) -> tuple[int, list[str]]:
    """The id of the new row of `trainings`, and those of its policies."""
    with database.transaction():
        seeds = _seeds(_earlier_seeds(database, spec, name), [each.origin for each in scored], name, notify)
        columns = {"spec": add_spec(database, spec), "task": training_task(spec), "version": __version__}
        columns |= {"method": ADDED, "label": name, "settings": {}, "budget": 0}
        training = trainings.add(database, columns | {"first_seed": min(seeds), "seeds": len(seeds)})
        stored = [(seed, each.origin.to_bytes()) for seed, each in zip(seeds, scored, strict=True)]
        trainings.advance(
            database, training, steps=0, cpu_seconds=0, points=(), checkpoint=None, policies=stored
        )
        ids = trainings.policies(database, training)
        for seed, each in zip(seeds, scored, strict=True):
            for split, result in each.results.items():
                results.store(database, ids[seed], spec, split, result)
    return training, [ids[seed] for seed in seeds]


def _earlier_seeds(database: Database, spec: Spec, name: str) -> dict[int, str]:
    """The key of each seed that the method has on this task."""
    return {
        seed: Origin.from_bytes(trainings.policy(database, policy)["data"]).key
        for row in trainings.trainings(database, spec.name)
        if (row["method"], row["label"]) == (ADDED, name) and not why_not_this_task(database, row, spec)
        for seed, policy in trainings.policies(database, row["id"]).items()
    }


def _seeds(earlier: Mapping[int, str], origins: Sequence[Origin], name: str, notify: Notify) -> list[int]:
    """A policy that was added before keeps its seed, so that repeating a command adds no evidence."""
    seeds: list[int] = []
    for origin in origins:
        same = [seed for seed, key in earlier.items() if key == origin.key and seed not in seeds]
        if same:
            notify(f"{origin.label} was added before, and takes its place as seed {same[0]} of {name}.")
        seeds.append(same[0] if same else max([-1, *earlier, *seeds]) + 1)
    return seeds
