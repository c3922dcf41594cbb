"""What a training came to, in figures and in words."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from funsearch.envs import TORCS
from funsearch.envs.batch import env_name, is_bundled
from funsearch.evaluation import floor
from funsearch.evaluation.results import stored_results
from funsearch.evaluation.seeds import over_seeds
from funsearch.islands_db import Database, trainings
from funsearch.learners.curves import still_improving
from funsearch.learners.methods import Unavailable, known, spent
from funsearch.learners.stored import stored_policy as stored_policy
from funsearch.spec.kinds import PolicyTask
from funsearch.spec.model import Spec

_OBSERVATIONS = {
    "grid": "whole grid",
    "window": "goal offset, window of the map, last action",
    "last_action": "four perceptions, last action",
}
_HELPS = {  # settings that give a network something in training that programs do not get
    ("reward_mode", "shaped"): "a reward for nearing the goal",
    ("instances", "fresh"): "a new instance in each episode",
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
    still_improving: bool = False  # when its budget ended; see `learners.curves`
    floor: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # a random policy's `splits`
    marks: Sequence[str] = ()  # why beating it shows little; see `evaluation.floor`


@dataclass(frozen=True)
class PolicyFacts:
    observes: str
    size: int
    remark: str


def describe(database: Database, spec: Spec, training: int, splits: Sequence[str]) -> Training:
    """A finished training with its stored results on these splits, and the floor's, measured if lacking."""
    random = floor.complete(database, spec, splits)
    row, names = trainings.training(database, training), list(trainings.policies(database, training).values())
    first = policy_facts(database, spec, names[0])
    results = [stored_results(database, name, spec) for name in names]
    return Training(
        training,
        spec.name,
        row["method"],
        row["seeds"],
        row["first_seed"],
        row["steps"],
        budget(spec, row["method"], row["seeds"], row["steps"]),
        row["settings"],
        first.observes,
        first.size,
        row["cpu_seconds"],
        names,
        {split: over_seeds([dict(each[split]) for each in results], spec.run.solved) for split in splits},
        known(row["method"]).unit,
        first.remark,
        still_improving(database, training),
        floor.summaries(random, spec),
        floor.marks_of_trainings(database, [training], results, random),
    )


def policy_facts(database: Database, spec: Spec, name: str) -> PolicyFacts:
    """What tables say of a trained policy. Its results stand even if its method's code is not at hand."""
    try:
        trained = stored_policy(database, name)
    except Unavailable:
        return PolicyFacts("unknown", 0, "its code is not available here")
    seen = ", ".join(filter(None, [observes(spec, trained.policy.env_options), trained.memory]))
    settings = trainings.policy(database, name)["training"]["settings"]
    if helps := [words for (key, value), words in _HELPS.items() if settings.get(key) == value]:
        seen += f"; in training, {' and '.join(helps)}"
    return PolicyFacts(seen, trained.size, trained.remark)


def observes(spec: Spec, env_options: Mapping[str, Any] | None = None) -> str:
    """In words, what a policy with these options sees. Without them, what the spec's programs see."""
    if not isinstance(spec.kind, PolicyTask):
        return "its input"
    if env_options is None and spec.evolve.plan:
        return "whole map and goal"
    split = spec.episodes("train")
    option = str({**split.options, **(env_options or {})}.get("observation"))
    usual = _DEFAULT_OBSERVATIONS.get(env_name(split), "environment's observation")
    return _OBSERVATIONS.get(option, usual)


def below_paper(spec: Spec, method: str, steps: int) -> bool:
    """The paper sets no standard for a user's own environment."""
    return is_bundled(spec.episodes("train")) and steps < (known(method).paper_steps or 0)


def budget(spec: Spec, method: str, seeds: int, steps: int) -> str:
    below = f", below the paper's {known(method).paper_steps:,}" if below_paper(spec, method, steps) else ""
    return f"{seeds} seed{'s' * (seeds != 1)} of {spent(method, steps)}{below}"
