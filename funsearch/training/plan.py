"""What to train: a method's defaults, then the spec's `methods=`, then the caller's own choices."""

import dataclasses
import json
import typing
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from annotated_types import Ge, Le

from funsearch.core import UsageError, unknown
from funsearch.envs.batch import is_bundled
from funsearch.evaluation.comparable import training_task
from funsearch.evaluation.probing.training import hardening_key
from funsearch.learners.contract import Learner
from funsearch.learners.methods import AUTO, METHODS, learner_of, method_named, register
from funsearch.spec.model import Spec
from funsearch.util.settings import as_text, checked, checked_value, names, refuse_unknown

_MAX_SEEDS = 1000
_STANDARD = {"variant": "standard"}
_MARKS = ("select", "harden")  # stored among the settings, where tables look for them
_BUDGET_KEYS = ("seeds", "steps", "alongside_seeds", "alongside_steps")  # beside the settings in `methods=`


@dataclass(frozen=True)
class Plan:
    """Everything that decides a training's outcome, so the same plan resumes it. The fields are columns."""

    task: str
    method: str
    settings: Mapping[str, Any]  # all of them, and `select` and `harden` if they were asked for
    first_seed: int
    seeds: int
    budget: int  # steps for each seed

    @property
    def seed_range(self) -> range:
        return range(self.first_seed, self.first_seed + self.seeds)

    @property
    def selects(self) -> bool:
        return self.settings.get("select") == "validation"

    @property
    def hardens(self) -> bool:
        return "harden" in self.settings

    @property
    def learners_settings(self) -> dict[str, Any]:
        return {name: value for name, value in self.settings.items() if name not in _MARKS}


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
    select: str | None = None,
    harden: bool = False,
) -> Plan:
    """The plan of a training. The arguments are those of `train`; `alongside` asks for the smaller budget.

    Raises:
        UsageError: a choice is wrong, or the method does not fit the task.
    """
    task, own = training_task(spec), dict(settings or {})
    _check_methods(spec)
    name = _method_name(spec, method or spec.run.baseline, own)
    changes = _from_spec(spec, name, own)
    own = {key: value for key, value in own.items() if key != "variant" or not method_named(name).standard}
    if "seeds" in changes:
        changes.setdefault("alongside_seeds", changes["seeds"])
    if suited := learner_of(name, changes).defaults:
        changes = {**suited(spec.episodes("train")), **changes}
    given = {key: changes.pop(key) for key in _BUDGET_KEYS if key in changes}
    row = method_named(name)
    usual = {"seeds": row.seeds, "steps": row.steps, "alongside_steps": row.alongside_steps} | given
    prefix = "alongside_" if alongside else ""
    steps = usual[f"{prefix}steps"] if steps is None else steps
    seeds = usual.get(f"{prefix}seeds", usual["seeds"]) if seeds is None else seeds
    budget = checked(_Budget, as_text({"seed": seed, "seeds": seeds, "steps": steps}))
    changes |= own
    stored = _as_stored(name, changes) | _selection(spec, select)
    if harden:
        stored |= _hardening(spec, name, stored)
    if row.standard and "variant" in changes:
        stored["variant"] = changes["variant"]
    return Plan(task, name, stored, budget.seed, budget.seeds, budget.steps)


def released_plan(
    spec: Spec,
    method: str | Learner | None = None,
    seeds: int | None = None,
    steps: int | None = None,
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
    *,
    alongside: bool = False,
) -> Plan | None:
    """What release 0.1.0, which had only the paper's PPO, planned for these arguments of `make_plan`."""
    own = {"variant": "paper", **(settings or {})}
    if (method or spec.run.baseline or "ppo") != "ppo" or own["variant"] != "paper":
        return None
    try:
        plan = make_plan(spec, "ppo", seeds, steps, seed, own, alongside=alongside)
    except UsageError:  # it had no such setting
        return None
    return dataclasses.replace(plan, settings={k: v for k, v in plan.settings.items() if k != "variant"})


def _method_name(spec: Spec, method: str | Learner | None, own: Mapping[str, Any]) -> str:
    """Where the spaces decide, settings that were written for `ppo` still get `ppo`."""
    if method is not None and method != AUTO:
        return register(method)
    from funsearch.neural.standard.defaults import method_for

    name = method_for(spec.episodes("train"))
    ppos_only = {"variant", *_names("ppo", {}), *_names("ppo", _STANDARD)} - _names(name, {})
    meant_ppo = own.keys() & ppos_only or spec.run.methods.keys() & {"ppo", name} == {"ppo"}
    return "ppo" if meant_ppo else name


def _from_spec(spec: Spec, name: str, own: Mapping[str, Any]) -> dict[str, Any]:
    """The spec's entry in `methods=`. For `ppo` it gains a `variant`, unless that is the paper's as usual.

    The paper's variant is for the paper's tasks, and for whoever names a setting that only it has.
    """
    given = dict(spec.run.methods.get(name, {}))
    if not method_named(name).standard:
        return given
    papers_only = _names(name, {}) - _names(name, _STANDARD)
    tuned = checked_value("standard", dict[str, Any] | None, given.pop("standard", None))
    papers_task = is_bundled(spec.episodes("train")) and tuned is None and "variant" not in given
    if papers_task and own.get("variant", "paper") == "paper":
        return given
    asked = own.keys() if tuned is not None else own.keys() | given.keys()
    variant = own.get("variant", given.get("variant", "paper" if asked & papers_only else "standard"))
    if checked_value("variant", Literal["paper", "standard"], variant) == "standard":
        given = {key: value for key, value in given.items() if key not in papers_only} | dict(tuned or {})
    return given | {"variant": variant}


def _names(method: str, settings: Mapping[str, Any]) -> set[str]:
    return set(names(learner_of(method, settings).settings))


def _as_stored(method: str, changes: Mapping[str, Any]) -> dict[str, Any]:
    try:
        settings = settings_of(method, changes)
        values = dataclasses.asdict(settings)
        for each in dataclasses.fields(settings):
            if each.metadata.get("added") and values[each.name] == each.default:
                del values[each.name]
        if taken := values.keys() & set(_MARKS):
            raise UsageError(
                f"a setting of {method} cannot be called {taken.pop()}, which `train` stores itself"
            )
        return dict(json.loads(json.dumps(values)))
    except TypeError as error:
        raise UsageError(
            f"the settings of {method} must be a dataclass of values that JSON can hold: {error}"
        ) from None


def _selection(spec: Spec, select: str | None) -> dict[str, str]:
    if select is None or checked_value("select", Literal["train", "validation"], select) == "train":
        return {}
    if select not in spec.splits:
        raise UsageError(f"--select validation needs a split of that name, and {spec.name} has none")
    return {"select": select}


def _hardening(spec: Spec, method: str, stored: Mapping[str, Any]) -> dict[str, str]:
    if method_named(method).synthesizes:
        raise UsageError(f"--harden is for networks, and {method} synthesizes programs")
    # The seeds of a hardened split are places in a list of instances, so there are no others to draw.
    instances = {"instances": "train"} if stored.get("instances") == "fresh" else {}
    return {"harden": hardening_key(spec), **instances}


def _check_methods(spec: Spec) -> None:
    """Settings under a misspelt name would be passed over in silence."""
    for name, given in spec.run.methods.items():
        if name not in METHODS and ":" not in str(name):
            raise UsageError(f"{spec.path.name}, in `methods=`: {unknown('method', str(name), METHODS)}")
        if not isinstance(given, Mapping):
            raise UsageError(f"{spec.path.name}, in `methods=`: {name} needs a dictionary of settings")


def settings_of(method: str, changes: Mapping[str, Any]) -> Any:
    """The method's settings dataclass with these changes, which may be text from the command line."""
    defaults = learner_of(method, changes).settings
    if method_named(method).standard:  # `variant` has chosen the dataclass
        changes = {name: value for name, value in changes.items() if name != "variant"}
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
