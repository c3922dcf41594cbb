"""A study joined with its specs: what each variant would run, checked before anything is started."""

import dataclasses
import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from funsearch.core import FunsearchError, UsageError, unknown
from funsearch.evaluation.subjects import as_inputs
from funsearch.search.config import as_keywords, configure
from funsearch.search.request import Request, make_request
from funsearch.spec.identity import identity_of
from funsearch.spec.loader import load_spec
from funsearch.spec.model import Spec
from funsearch.studies.file import OPTION_KEYS, Experiment, Study, Task, Variant, beside, spec_options
from funsearch.training.plan import Plan, make_plan
from funsearch.util.settings import PositiveInt, checked_value

VALIDATION = "validation"
_NOT_IN_A_METHOD = {
    "label": "its `name` is its label",
    "serve": "every run would start a server. Start one with `funsearch serve`, and give its base_url",
    "ray": "give --ray to the command",
    "run": "the study finds its own runs",
    "baseline": "a network is a method of its own, with `train`",
}
# What else `train` has that decides a training, such as `select`.
_PLAN_KEYWORDS = [
    name
    for name, each in inspect.signature(make_plan).parameters.items()
    if each.kind is each.KEYWORD_ONLY and name != "alongside"
]


@dataclass(frozen=True)
class Arm:
    """One variant of a method on one task."""

    variant: Variant
    spec: Spec
    keywords: Mapping[str, Any]  # of `evolve` or `train`, but for the seeds and where it runs
    work: Request | Plan  # for any one seed
    test: bool  # otherwise it is scored on no test split
    together: int | None = None  # the most seeds in one training


@dataclass(frozen=True)
class Cell:
    """An experiment that can be run."""

    experiment: Experiment
    task: str  # its name in the table
    spec: Spec
    arms: Sequence[Arm]

    @property
    def title(self) -> str:
        return f"{self.experiment.method} on {self.task}"


def prepare(study: Study, db: str | Path) -> list[Cell]:
    """Load the specs and check every setting. Raises `FunsearchError`, naming the method at fault."""
    loader, cells = _Loader(), []
    tasks = {each.task.name: each.task for each in study.experiments}
    try:
        stems = [loader.load(task, {}).name for task in tasks.values()]
    except FunsearchError as error:
        raise type(error)(f"{study.path.name}: {error}") from None
    names = {
        task.name: task.name if task.is_named or stems.count(stem) > 1 else stem
        for task, stem in zip(tasks.values(), stems, strict=True)
    }
    for each in study.experiments:
        try:
            arms = [_arm(each.task, variant, loader, study.path.parent, db) for variant in each.variants]
            cells.append(_cell(each, names[each.task.name], loader.load(each.task, {}), arms))
        except FunsearchError as error:
            where = f"{study.path.name}: the method {each.method} on {names[each.task.name]}"
            raise type(error)(f"{where}: {error}") from None
    return cells


class _Loader:
    """Loads each spec once for each set of options."""

    def __init__(self) -> None:
        self._specs: dict[tuple[str, ...], Spec] = {}

    def load(self, task: Task, options: Mapping[str, str]) -> Spec:
        key = task.name, *map(repr, sorted(options.items()))
        if key not in self._specs:
            self._specs[key] = load_spec(
                task.spec, as_inputs(task.inputs), options={**task.options, **options}
            )
        return self._specs[key]


def _cell(experiment: Experiment, name: str, spec: Spec, arms: Sequence[Arm]) -> Cell:
    """A method whose options change the task itself, and not just the method, gets rows of its own."""
    own = arms[0].spec
    if not all(_is_same_task(own, arm.spec) for arm in arms):
        raise UsageError("its options are of different tasks, so none can be chosen. Add `choose = false`")
    if not _is_same_task(spec, own):
        added = (f"{key}={value}" for key, value in own.options.items() if spec.options.get(key) != value)
        name, spec = " ".join([name, *added]), own
    if len(arms) > 1 and VALIDATION not in spec.splits:
        raise UsageError(
            f"a list of values is a sweep, which is chosen on `{VALIDATION}`, and the spec has no such split."
            " Add one, or show every value as a method of its own with `choose = false`"
        )
    for split in experiment.published.keys() - spec.splits.keys():
        raise UsageError(unknown("split", split, spec.splits))
    return Cell(experiment, name, spec, arms)


def _is_same_task(first: Spec, second: Spec) -> bool:
    ours, theirs = identity_of(first), identity_of(second)
    return (ours.task, ours.splits) == (theirs.task, theirs.splits)


def _arm(task: Task, variant: Variant, loader: _Loader, folder: Path, db: str | Path) -> Arm:
    settings = dict(variant.settings)
    if settings.get("baseline") == "none":
        del settings["baseline"]
    for key in settings.keys() & _NOT_IN_A_METHOD.keys():
        raise UsageError(f"a method takes no `{key}`: {_NOT_IN_A_METHOD[key]}")
    test = checked_value("test", bool, settings.pop("test", True))
    test &= not checked_value("no_test", bool, settings.pop("no_test", False))
    options = spec_options({key: settings.pop(key) for key in OPTION_KEYS if key in settings}, folder)
    spec, given = loader.load(task, options), {"options": {**task.options, **options}}
    if "train" in settings:
        together = checked_value("seeds_together", PositiveInt | None, settings.pop("seeds_together", None))
        keywords = _training_keywords(settings, folder)
        return Arm(
            variant,
            spec,
            {"spec": task.spec, **keywords, **given},
            make_plan(spec, **keywords),
            test,
            together,
        )
    keywords = as_keywords(settings, folder) | given | {"baseline": "none"}
    request = make_request(spec, task.inputs, configure(keywords), db)
    return Arm(variant, request.spec, {"spec": task.spec, "inputs": task.inputs, **keywords}, request, test)


def _training_keywords(settings: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Whatever is no keyword of `train` is a setting of the learner."""
    method = checked_value("train", str, settings.pop("train"))
    module, _, attribute = method.rpartition(":")
    if module and Path(file := beside(folder, f"{module.removesuffix('.py')}.py")).is_absolute():
        method = f"{file}:{attribute}"
    keywords = {name: settings.pop(name) for name in ("steps", *_PLAN_KEYWORDS) if name in settings}
    whole = checked_value("settings", dict[str, Any], settings.pop("settings", {}))
    return {"method": method, **keywords, "settings": whole | settings}


def with_model(arm: Arm, model: str) -> Arm:
    """The arm of a search that leaves the model to its endpoint, with the one that is served now."""
    request = arm.work
    assert isinstance(request, Request)
    endpoints = [dataclasses.replace(each, model=model) for each in request.sampler.endpoints]
    request = dataclasses.replace(request, sampler=dataclasses.replace(request.sampler, endpoints=endpoints))
    return dataclasses.replace(arm, work=request)
