"""What to train: a method's defaults, then the spec's `methods=`, then the caller's own choices."""

import dataclasses
import json
import typing
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from annotated_types import Ge, Le

from funsearch.core import UsageError, unknown
from funsearch.evaluation.comparable import training_task
from funsearch.learners.contract import Learner
from funsearch.learners.methods import METHODS, learner_of, method_named, register
from funsearch.spec.model import Spec
from funsearch.util.settings import as_text, checked, checked_value, refuse_unknown

_MAX_SEEDS = 1000
_BUDGET_KEYS = ("seeds", "steps", "alongside_steps")  # in a spec's `methods=`, beside the settings


@dataclass(frozen=True)
class Plan:
    """Everything that decides a training's outcome, so the same plan resumes it. The fields are columns."""

    task: str
    method: str
    settings: Mapping[str, Any]  # all of them
    first_seed: int
    seeds: int
    budget: int  # steps for each seed

    @property
    def seed_range(self) -> range:
        return range(self.first_seed, self.first_seed + self.seeds)


@dataclass(frozen=True)
class _Budget:
    seed: Annotated[int, Ge(0), Le(2**32 - _MAX_SEEDS)]
    seeds: Annotated[int, Ge(1), Le(_MAX_SEEDS)]
    steps: Annotated[int, Ge(1), Le(10**9)]


def make_plan(
    spec: Spec,
    method: str | Learner | None = None,
    seeds: int | None = None,
    steps: int | None = None,
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
    *,
    alongside: bool = False,
) -> Plan:
    task = training_task(spec)
    _check_methods(spec)
    name = register(method or spec.run.baseline or "ppo")
    defaults, given = method_named(name), spec.run.methods.get(name, {})
    if steps is None:
        key = "alongside_steps" if alongside else "steps"
        steps = given.get(key, getattr(defaults, key))
    seeds = given.get("seeds", defaults.seeds) if seeds is None else seeds
    budget = checked(_Budget, as_text({"seed": seed, "seeds": seeds, "steps": steps}))
    changes = {key: value for key, value in given.items() if key not in _BUDGET_KEYS} | dict(settings or {})
    try:
        stored = json.loads(json.dumps(dataclasses.asdict(settings_of(name, changes))))
    except TypeError as error:
        raise UsageError(
            f"the settings of {name} must be a dataclass of values that JSON can hold: {error}"
        ) from None
    return Plan(task, name, stored, budget.seed, budget.seeds, budget.steps)


def _check_methods(spec: Spec) -> None:
    """Settings under a misspelt name would be passed over in silence."""
    for name, given in spec.run.methods.items():
        if name not in METHODS and ":" not in str(name):
            raise UsageError(f"{spec.path.name}, in `methods=`: {unknown('method', str(name), METHODS)}")
        if not isinstance(given, Mapping):
            raise UsageError(f"{spec.path.name}, in `methods=`: {name} needs a dictionary of settings")


def settings_of(method: str, changes: Mapping[str, Any]) -> Any:
    """The method's settings dataclass with these changes, which may be text from the command line."""
    defaults = learner_of(method).settings
    fields, rules = (
        {each.name: each for each in dataclasses.fields(defaults)},
        typing.get_type_hints(type(defaults), include_extras=True),
    )
    refuse_unknown(changes, fields, f"setting of {method}:")
    values = {}
    for name, value in as_text(changes).items():
        bounds, default = fields[name].metadata.get("range"), getattr(defaults, name)
        rule = Annotated[rules[name], Ge(bounds[0]), Le(bounds[1])] if bounds else rules[name]
        if isinstance(default, tuple) and isinstance(value, list):  # as JSON stored it
            value = tuple(value)
        elif isinstance(default, bool) and value in (0, 1):
            value = bool(value)
        values[name] = checked_value(name, rule, value)
    return dataclasses.replace(defaults, **values)
