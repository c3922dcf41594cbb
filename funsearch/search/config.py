"""The configuration of `evolve`, from flags, a TOML file or keywords.

Each part declares its own settings as a dataclass. This module sorts the user's flat names among the parts,
and has pydantic check each value against its part's annotation.
"""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from annotated_types import Ge, Le, Len

from funsearch.code.source import read_bytes
from funsearch.core import UsageError
from funsearch.llm.endpoint import Endpoint
from funsearch.samplers.model.templates import BUNDLED, PromptSettings, read_template
from funsearch.search.budget import Budget
from funsearch.spec.gym_ids.names import with_ood
from funsearch.spec.project import with_edit
from funsearch.strategies.choice import BUILT_IN, choose_strategy
from funsearch.strategies.settings import Settings
from funsearch.util.settings import checked, checked_value, checked_values, names, refuse_unknown

NO_ADDRESS = "http://127.0.0.1/v1"  # never contacted: it stands in until there is a real one, or for none
_MAX_BYTES = 100_000
_ONE_OR_MORE = ("base_url", "model", "input_price", "output_price")
_TABLES = ("options", "request", "header")  # a flag adds to the file's table
_SOURCES = ("serve", "base_url", "command", "sampler")  # a flag replaces whichever the file has

Policy = int | str | Path


@dataclass(frozen=True, kw_only=True)
class Setup:
    """The settings that belong to no one part."""

    strategy: Any = None  # each of these three is a name, `module:attr`, a class or an object
    sampler: Any = None
    sandbox: Any = None
    command: Annotated[str, Len(1)] | None = None  # a program that reads a prompt and writes a reply
    serve: bool = False  # start a local model server
    options: Mapping[str, Any] = field(default_factory=dict)  # the spec's
    ood: str | Sequence[str] = ()  # for a Gymnasium id; short for the option `ood`
    edit: str | Path | Sequence[str | Path] = ()  # further files of another tool's task; the option `edit`
    evaluator: Any = None  # another tool's file, or a callable; the spec's loader checks it
    start_from: Policy | Sequence[Policy] = ()  # further seed programs
    workers: Annotated[int, Ge(1), Le(1024)] | None = None
    ray: str | None = None
    baseline: Any = None  # the method to train alongside
    test: bool = True  # otherwise no split but `train` is touched
    seeds: Annotated[int, Ge(1), Le(1000)] | None = None  # that many runs, on consecutive seeds
    label: Annotated[str, Len(1, 200)] | None = None  # the method's name in tables
    run: int | None = None  # the stored run to resume, where several have these settings


@dataclass(frozen=True, kw_only=True)
class Config(Setup):
    """All that the user chose. The defaults that depend on the spec are filled in by `make_request`."""

    budget: Budget = field(default_factory=Budget)
    prompt: PromptSettings = field(default_factory=PromptSettings)
    search: Mapping[str, Any] = field(default_factory=dict)  # the given ones of the strategy's `Settings`
    endpoint: Mapping[str, Any] = field(default_factory=dict)  # the given fields of `Endpoint`


def configure(keywords: Mapping[str, Any], file: str | Path | None = None) -> Config:
    """The configuration that these keywords of `evolve` ask for, over those in a TOML `file`.

    A keyword that is None counts as not given. Raises `UsageError` for a wrong name, type or range.
    """
    given = {name: value for name, value in keywords.items() if value is not None}
    if file is None:
        return _checked(given)
    if Path(file).suffix.lower() in (".yaml", ".yml"):  # as OpenEvolve's own --config takes it
        stored: dict[str, Any] = {"options": {"config": str(Path(file).absolute())}}
    else:
        stored = read_config(Path(file), given.get("strategy"))
    if any(given.get(name) for name in _SOURCES):
        stored = {name: value for name, value in stored.items() if name not in _SOURCES}
    for name in _TABLES:
        if isinstance(stored.get(name), Mapping) and isinstance(given.get(name), Mapping):
            given[name] = {**stored[name], **given[name]}
    return _checked(stored | given)


def read_config(path: Path, strategy: Any = None) -> dict[str, Any]:
    """A TOML file's values as keywords of `evolve`. It may hold settings of a `strategy` named elsewhere."""
    try:
        table = tomllib.loads(read_bytes(path, _MAX_BYTES).decode("utf-8-sig"))
    except UnicodeError:
        raise UsageError(f"{path} is not UTF-8 text; save the file as UTF-8") from None
    except RecursionError:
        raise UsageError(f"{path} is nested too deeply") from None
    except ValueError as error:
        raise UsageError(f"{path} is not valid TOML: {error}") from None
    if strategy is not None:
        choose_strategy(strategy)  # a wrong one is not the file's fault
    try:
        keywords = as_keywords(table, path.parent)
        _checked(keywords if strategy is None else keywords | {"strategy": strategy}, "key")
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None
    return keywords


def as_keywords(table: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """A TOML table's values as keywords of `evolve`. The files that it names are found from `folder`."""
    values: dict[str, Any] = {}
    for key, value in table.items():
        if (name := key.replace("-", "_")) in values:
            raise UsageError(f"{name} is set twice")
        if name in ("search", "budget", "endpoint", "prompt") and isinstance(value, dict):
            raise UsageError(f"unknown key {key!r}. Settings go at the top of the file, in no table")
        values[name] = value
    if "from" in values:
        policies = [checked_value("from", str | int, each) for each in listed(values.pop("from"))]
        values["start_from"] = [each if _is_id(each) else folder / str(each) for each in policies]
    if "no_test" in values:
        values["test"] = not checked_value("no_test", bool, values.pop("no_test"))
    if "options" in values:
        options = checked_value("options", dict[str, Any], values["options"])
        values["options"] = {name: str(value) for name, value in options.items()}
    for name in ("evaluator", "template"):
        if name in values and checked_value(name, str, values[name]) not in BUNDLED:
            values[name] = folder / values[name]
    for name in ("strategy", "sampler", "sandbox"):
        module, _, attribute = checked_value(name, str, values.get(name, "")).rpartition(":")
        if module and (beside := folder / f"{module.removesuffix('.py')}.py").is_file():
            values[name] = f"{beside}:{attribute}"
    return values


def listed(value: Any) -> list[Any]:
    """The values of a setting that takes one or several."""
    return list(value) if isinstance(value, list | tuple) else [] if value is None else [value]


def search_settings(strategy: Any = None) -> dict[str, type[Settings]]:
    """Each setting of a built-in strategy or of this one, with a class that has it."""
    strategies = [*reversed(list(BUILT_IN)), *([] if strategy is None else [strategy])]
    kinds = [choose_strategy(each).settings for each in strategies]
    return {name: kind for kind in kinds for name in names(kind)}


def _is_id(policy: int | str) -> bool:
    return str(policy).removeprefix("t").isdecimal()


def _checked(values: Mapping[str, Any], what: str = "setting") -> Config:
    def of(kind: type) -> dict[str, Any]:
        return {name: values[name] for name in names(kind) if name in values}

    selecting = search_settings(values.get("strategy"))
    ours = [name for kind in (Budget, Setup, Endpoint, PromptSettings) for name in names(kind)]
    refuse_unknown(values, [*selecting, *ours], what)
    if shared := selecting.keys() & set(ours):
        raise UsageError(f"the strategy needs another name for its setting {min(shared)}, which `evolve` has")
    search: dict[str, Any] = {}
    for name in filter(selecting.__contains__, values):
        search |= checked_values(selecting[name], {name: values[name]})
    for name, value in of(Endpoint).items():  # also where no endpoint is named
        for each in listed(value) if name in _ONE_OR_MORE else [value]:
            Endpoint(**{"base_url": NO_ADDRESS, name: each})
    prompt = of(PromptSettings)
    if "template" in prompt:
        prompt["template"] = read_template(checked_value("template", str | Path, prompt["template"]))
    if isinstance(hints := prompt.get("hint"), list | tuple):
        prompt["hint"] = "\n".join(checked_value("hint", Sequence[str], hints))
    setup = checked_values(Setup, of(Setup))
    setup["options"] = with_edit(with_ood(setup.get("options"), setup.get("ood")), setup.get("edit", ()))
    return Config(
        **setup,
        budget=checked(Budget, of(Budget)),
        prompt=checked(PromptSettings, prompt),
        search=search,
        endpoint=of(Endpoint),
    )
