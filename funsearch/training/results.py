"""What a training came to, and its stored policies."""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from funsearch.core import Policy, Status
from funsearch.envs import TORCS
from funsearch.envs.batch import env_name
from funsearch.evaluation import measure
from funsearch.islands_db import Database, Row, queries, trainings
from funsearch.learners.contract import Trained
from funsearch.learners.methods import load, method_named, spent
from funsearch.spec.model import Spec

_OBSERVATIONS = {
    "grid": "whole grid",
    "window": "goal offset, window of the map, last action",
    "last_action": "four perceptions, last action",
}
_KAREL = ("StairClimber", "Maze", "TopOff", "FourCorner", "Harvester", "SparseMaze", "DeepMaze")
_DEFAULT_OBSERVATIONS = {
    **{f"funsearch/{name}-v0": "four perceptions" for name in _KAREL},
    "funsearch/Parking-v0": "ten features",
    "funsearch/NestedTasks-v0": "current event",
    TORCS: "car's sensors",
}


@dataclass(frozen=True)
class Training:
    """A finished training. Intervals in `splits` are over seeds."""

    id: int
    spec: str
    method: str
    seeds: int
    first_seed: int
    steps: int  # for each seed
    budget: str  # seeds and steps in words, and whether they are below the paper's
    settings: Mapping[str, Any]
    observes: str
    parameters: int
    cpu_seconds: float
    policies: Sequence[str]  # one for each seed
    splits: Mapping[str, Mapping[str, Any]]
    unit: str = "steps"  # what `steps` counts
    remark: str = ""  # what a reader of the scores must know, such as an oracle that is not DDPG


def describe(database: Database, spec: Spec, training: int, splits: Sequence[str]) -> Training:
    """A finished training with its stored results on these splits."""
    row, names = trainings.training(database, training), list(trainings.policies(database, training).values())
    first = stored_policy(database, names[0])
    results = [queries.results(database, name, spec.digest) for name in names]
    guided = "; in training, a reward for nearing the goal" * (row["settings"].get("reward_mode") == "shaped")
    return Training(
        training,
        spec.name,
        row["method"],
        row["seeds"],
        row["first_seed"],
        row["steps"],
        budget(spec, row["method"], row["seeds"], row["steps"]),
        row["settings"],
        ", ".join(filter(None, [observes(spec, first.policy.env_options), first.memory])) + guided,
        first.size,
        row["cpu_seconds"],
        names,
        {split: over_seeds([each[split] for each in results]) for split in splits},
        method_named(row["method"]).unit,
        first.remark,
    )


def over_seeds(results: Sequence[Row], *, solvable: bool = True) -> dict[str, Any]:
    """One split's rows of `results`, one for each seed, as a method's result. No seed is dropped.

    If the task is `solvable`, a score of 1 solves an instance, unless some score is higher.
    """
    failed = [row for row in results if row["status"] != Status.OK]
    scores = [row["score"] for row in results]
    bounds = None if failed else measure.interval(scores, wilson=False)
    solvable = solvable and all(score <= 1 + 1e-9 for row in results for score in row["scores"])
    solved = [row["status"] == Status.OK and min(row["scores"]) >= measure.SOLVED for row in results]
    return {
        "status": (failed or results)[0]["status"],
        "score": None if failed else statistics.fmean(scores),
        "ci95": bounds and list(bounds),
        "ci95_over": "seeds",
        "episodes": results[0]["episodes"],
        "scores": scores,
        "solved_all": statistics.fmean(solved) if solvable else None,
        "error": failed[0]["error"] if failed else "",
    }


def observes(spec: Spec, env_options: Mapping[str, Any] | None = None) -> str:
    """In words, what a policy with these options sees. Without them, what the spec's programs see."""
    if not spec.is_policy:
        return "its input"
    if env_options is None and spec.evolve.plan:
        return "whole map and goal"
    split = spec.episodes("train")
    option = str({**split.options, **(env_options or {})}.get("observation"))
    usual = _DEFAULT_OBSERVATIONS.get(env_name(split), "environment's observation")
    return _OBSERVATIONS.get(option, usual)


def below_paper(spec: Spec, method: str, steps: int) -> bool:
    """The paper sets no standard for a user's own environment."""
    ours = env_name(spec.episodes("train")).startswith("funsearch/")
    return ours and steps < (method_named(method).paper_steps or 0)


def budget(spec: Spec, method: str, seeds: int, steps: int) -> str:
    below = (
        f", below the paper's {method_named(method).paper_steps:,}"
        if below_paper(spec, method, steps)
        else ""
    )
    return f"{seeds} seed{'s' * (seeds != 1)} of {spent(method, steps)}{below}"


def load_policy(database: Database, name: str) -> Policy:
    """The trained policy with an id such as `t12`."""
    return stored_policy(database, name).policy


def stored_policy(database: Database, name: str) -> Trained:
    """All that is known of the trained policy with an id such as `t12`."""
    row = trainings.policy(database, name)
    return load(row["training"]["method"], row["data"])
