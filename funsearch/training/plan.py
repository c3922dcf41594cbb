"""What to train: a method's defaults, then the spec's `methods=`, then the caller's own choices."""

import dataclasses
import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from funsearch.core import UsageError, unknown
from funsearch.learners.methods import METHODS, learner_of, method_named
from funsearch.spec.model import Spec

_MAX_SEEDS = 1000
_MAX_STEPS = 10**9
_BUDGET_KEYS = ("seeds", "steps", "alongside_steps")  # in a spec's `methods=`, beside the settings
_TRUTH = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(("false", "no", "off", "0"), False)
_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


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


def make_plan(
    spec: Spec,
    method: str | None = None,
    seeds: int | None = None,
    steps: int | None = None,
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
    *,
    alongside: bool = False,
) -> Plan:
    task = task_of(spec)
    _check_methods(spec)
    name = method or spec.run.baseline or "ppo"
    defaults, given = method_named(name), spec.run.methods.get(name, {})
    if steps is None:
        key = "alongside_steps" if alongside else "steps"
        steps = given.get(key, getattr(defaults, key))
    seeds = given.get("seeds", defaults.seeds) if seeds is None else seeds
    numbers = [
        _converted("seed", seed, int, 0, 2**32 - _MAX_SEEDS),
        _converted("seeds", seeds, int, 1, _MAX_SEEDS),
        _converted("steps", steps, int, 1, _MAX_STEPS),
    ]
    changes = {key: value for key, value in given.items() if key not in _BUDGET_KEYS} | dict(settings or {})
    return Plan(task, name, dataclasses.asdict(settings_of(name, changes)), *numbers)


def _check_methods(spec: Spec) -> None:
    """Settings under a misspelt name would be passed over in silence."""
    for name, given in spec.run.methods.items():
        if name not in METHODS:
            raise UsageError(f"{spec.path.name}, in `methods=`: {unknown('method', str(name), METHODS)}")
        if not isinstance(given, Mapping):
            raise UsageError(f"{spec.path.name}, in `methods=`: {name} needs a dictionary of settings")


def settings_of(method: str, changes: Mapping[str, Any]) -> Any:
    """The method's settings dataclass with these changes, which may be text from the command line."""
    defaults = learner_of(method).settings
    fields = {field.name: field for field in dataclasses.fields(defaults)}
    checked = {}
    for name, value in changes.items():
        if name not in fields:
            raise UsageError(unknown(f"setting of {method}:", name, fields))
        kind = type(getattr(defaults, name))
        checked[name] = _converted(name, value, kind, *fields[name].metadata.get("range", ()))
    return dataclasses.replace(defaults, **checked)


def _converted(name: str, value: Any, kind: type, *limits: float) -> Any:
    result = _parsed(value, kind)
    if result is None:
        raise UsageError(f"{name} must be {_KINDS[kind]}, not {value!r}")
    if limits and not limits[0] <= result <= limits[1]:
        raise UsageError(f"{name} must lie between {limits[0]:,} and {limits[1]:,}, not {value!r}")
    return result


def _parsed(value: Any, kind: type) -> Any:
    if kind is bool:
        return _TRUTH.get(str(value).lower())
    if kind is str:
        return value if isinstance(value, str) else None
    try:
        number = float(str(value))
    except ValueError:
        return None
    return number if kind is float else int(number) if number.is_integer() else None


def task_of(spec: Spec) -> str:
    """Names the training instances. With our own environments, other edits to the spec do not change it."""
    split = spec.episodes("train")
    options = sorted(split.options.items())
    ours = isinstance(split.env, str) and split.env.startswith("funsearch/")
    instances = (split.env, split.seeds, options) if ours else spec.digest
    return hashlib.sha256(repr((spec.name, instances)).encode()).hexdigest()[:16]
