"""Reading a study file: its tasks, its methods, and every combination of the values that it sweeps."""

import itertools
import json
import math
import tomllib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from annotated_types import Ge, Le, Len

from funsearch.code.source import read_bytes
from funsearch.compare.gather import shortened
from funsearch.core import UsageError, unknown
from funsearch.search.config import listed
from funsearch.spec.gym_ids.names import with_ood
from funsearch.spec.project import with_edit
from funsearch.util.hashing import short_hash
from funsearch.util.settings import checked_value, refuse_unknown

EVOLVE = "evolve"
OPTION_KEYS = ("options", "ood", "evaluator", "edit")  # these say how a spec is loaded
_BUNDLED = Path(__file__).parent
_MAX_BYTES, _MAX_DEPTH, _MAX_RUNS = 1_000_000, 20, 100_000
_DEFAULT_SEEDS = 3  # the fewest that can name a winner
_LONGEST_LABEL = 200
_TOP_KEYS = ("specs", "seeds", "seed", "method", EVOLVE, "train")
_TASK_KEYS = ("spec", "name", "inputs", *OPTION_KEYS)
# A list is the value of these settings of `evolve`, so it takes a list of lists to sweep them.
_TAKE_A_LIST = (
    "from",
    "start_from",
    "hint",
    "model",
    "base_url",
    "input_price",
    "output_price",
    "edit",
    "ood",
)

_Name = Annotated[str, Len(1, 100)]
_Seed = Annotated[int, Ge(0), Le(2**31)]
_Table = dict[str, Any]


@dataclass(frozen=True)
class Task:
    """An entry of `specs`."""

    name: str  # the user's, or else its `spec` as written
    spec: str
    is_named: bool = False
    options: Mapping[str, str] = field(default_factory=dict)
    inputs: str | list[Any] | None = None


@dataclass(frozen=True)
class Variant:
    """A method with one value of each setting."""

    label: str
    settings: Mapping[str, Any]  # as the file has them
    swept: str = ""  # its values of the settings that have several, as text


@dataclass(frozen=True)
class Experiment:
    """One method on one task, which is one cell of the table. Of several variants, one will be chosen."""

    task: Task
    method: str
    seeds: Sequence[int]
    variants: Sequence[Variant]
    published: Mapping[str, float]  # figures to show beside ours, by split


@dataclass(frozen=True)
class Study:
    path: Path
    experiments: Sequence[Experiment]


def bundled() -> dict[str, Path]:
    """The paper's studies, by name."""
    return {path.stem: path for path in sorted(_BUNDLED.glob("*.toml"))}


def find_study(name: str | Path) -> Path:
    path, known = Path(name), bundled()
    if path.is_file():
        return path.absolute()
    if (stem := str(name).replace("_", "-")) in known:
        return known[stem]
    if path.suffix or len(path.parts) > 1:
        raise UsageError(f"there is no study file {path}. Bundled studies: {', '.join(known)}")
    raise UsageError(unknown("study", str(name), known))


def read_study(path: Path, *, quick: bool = False, changes: Mapping[str, Any] | None = None) -> Study:
    """The experiments that a file asks for, task by task. No spec is loaded and no setting is checked yet.

    `quick` applies each method's table of that name, and `changes` are settings for every method.
    Raises `UsageError` if the file cannot be read, or is not laid out as a study.
    """
    try:
        top = _normalised(_parsed(path))
        refuse_unknown(top, _TOP_KEYS, "key")
        tasks = [_task(each, path.parent) for each in listed(top.get("specs"))]
        if not isinstance(methods := top.get("method", []), list):
            raise UsageError("each method begins with [[method]], in double brackets")
        if not (tasks and methods):
            raise UsageError('a study needs `specs = ["..."]` at its top, and at least one [[method]]')
        methods = [_method(each, top, tasks) for each in methods]
        _refuse_repeats("spec", (task.name for task in tasks))
        _refuse_repeats("method", (method["name"] for method in methods))
        if quick and not any("quick" in each for each in methods):
            raise UsageError("--quick applies each method's `quick` table, and none has one")
        experiments, runs = [], 0
        for task, method in itertools.product(tasks, methods):
            if task.name in method["specs"]:
                for each in _experiments(task, method, quick, changes or {}):
                    experiments.append(each)
                    _refuse_too_many(runs := runs + len(each.seeds) * len(each.variants))
    except UsageError as error:
        raise UsageError(f"{path.name}: {error}") from None
    return Study(path, experiments)


def _parsed(path: Path) -> _Table:
    too_deep = UsageError(f"it is nested more than {_MAX_DEPTH} deep")
    try:
        table = tomllib.loads(read_bytes(path, _MAX_BYTES).decode("utf-8-sig"))
    except UnicodeError:
        raise UsageError("it is not UTF-8 text; save the file as UTF-8") from None
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise UsageError(f"it is not valid TOML: {error}") from None
    level: list[Any] = [table]
    for _ in range(_MAX_DEPTH):
        inner = (each.values() if isinstance(each, dict) else each for each in level)
        level = [value for values in inner for value in values if isinstance(value, dict | list)]
    if level:
        raise too_deep
    return table


def _normalised(table: Any, what: str = "a method") -> _Table:
    """With underscores for the hyphens that flags have."""
    keys = [key.replace("-", "_") for key in checked_value(what, _Table, table)]
    _refuse_repeats("key", keys)
    return dict(zip(keys, table.values(), strict=True))


def _refuse_repeats(what: str, names: Iterable[object]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            advice = ": give each a `name` of its own" if what in ("spec", "method") else ""
            raise UsageError(f"the {what} {name} is there twice{advice}")


def _refuse_too_many(runs: int) -> None:
    if runs > _MAX_RUNS:
        raise UsageError(f"it has over {_MAX_RUNS:,} runs, which is the limit. Sweep fewer values")


def _task(entry: Any, folder: Path) -> Task:
    table = _normalised(entry) if isinstance(entry, dict) else {"spec": entry}
    refuse_unknown(table, _TASK_KEYS, "key of a spec:")
    if "spec" not in table:
        raise UsageError('a table in `specs` needs a `spec`, as in { spec = "maze", name = "small" }')
    spec = checked_value("spec", Annotated[str, Len(1, 4000)], table["spec"])
    options = spec_options(table, folder)
    name = " ".join([spec, *(f"{key}={options[key]}" for key in table.get("options", {}))])
    inputs = checked_value("inputs", str | list[Any] | None, table.get("inputs"))
    return Task(
        checked_value("name", _Name, table["name"]) if "name" in table else name,
        beside(folder, spec),
        "name" in table,
        options,
        beside(folder, inputs) if isinstance(inputs, str) else inputs,
    )


def spec_options(table: Mapping[str, Any], folder: Path) -> dict[str, str]:
    """What the `OPTION_KEYS` of a task or a method come to, as `--option` would give it."""
    given = checked_value("options", _Table, table.get("options", {}))
    for name, value in given.items():
        if isinstance(value, list | dict):
            raise UsageError(f"the option {name} takes one value. For several, list the spec once for each")
    options = {name: str(value) for name, value in given.items()}
    if "evaluator" in table:
        options["evaluator"] = str(folder / checked_value("evaluator", str, table["evaluator"]))
    patterns = checked_value("edit", list[str], listed(table.get("edit")))
    options = with_edit(options, [folder / each if (folder / each).exists() else each for each in patterns])
    return with_ood(options, checked_value("ood", list[str], listed(table.get("ood"))))


def beside(folder: Path, name: str) -> str:
    """The path of the file or folder that a study names, or else the name, which may be a bundled one."""
    try:
        is_there = (folder / name).is_file() or any((folder / name).glob("*.py"))
    except (OSError, ValueError):  # too long for a path, or with a null
        is_there = False
    return str(folder / name) if is_there else name


def _method(entry: Any, top: _Table, tasks: Sequence[Task]) -> _Table:
    """A method's table over the study's shared settings, with `specs` and `on` by the names of tasks."""
    own = _normalised(entry)
    if "name" not in own:
        raise UsageError("each [[method]] needs a `name`")
    name = checked_value("name", _Name, own["name"])
    kind = "train" if "train" in own else EVOLVE
    seeds: _Table = {key: top[key] for key in ("seed", "seeds") if key in top}
    method = _over(_over(seeds, _normalised(top.get(kind, {}), kind)), own)
    try:
        wanted = checked_value("specs", list[str], listed(method.get("specs", [t.name for t in tasks])))
        specs = [task.name for each in wanted for task in tasks_called(each, tasks)]
        on: dict[str, _Table] = {}
        for key, table in checked_value("on", _Table, method.get("on", {})).items():
            for task in tasks_called(key, tasks):
                on[task.name] = _over(on.get(task.name, {}), _normalised(table, f"on.{key}"))
        if not specs:
            raise UsageError("its `specs` is empty")
    except UsageError as error:
        raise UsageError(f"the method {name}: {error}") from None
    return method | {"specs": specs, "on": on}


def tasks_called(name: str, tasks: Sequence[Task]) -> list[Task]:
    """The task of this name, or else all those of this spec."""
    named = [task for task in tasks if task.name == name]
    if found := named or [task for task in tasks if name in (Path(task.spec).stem, Path(task.spec).name)]:
        return found
    raise UsageError(unknown("spec", name, dict.fromkeys(task.name for task in tasks)))


def _over(base: _Table, changes: Mapping[str, Any]) -> _Table:
    """Tables such as `request` are joined, and any other value is replaced."""
    joined = {
        key: base[key] | value
        for key, value in changes.items()
        if isinstance(value, dict) and isinstance(base.get(key), dict)
    }
    if isinstance(changes.get("seeds"), list):  # a first seed goes with a count
        base = {key: value for key, value in base.items() if key != "seed"}
    return base | dict(changes) | joined


def _experiments(task: Task, method: _Table, quick: bool, changes: Mapping[str, Any]) -> Iterator[Experiment]:
    name = method["name"]
    try:
        shared = {key: value for key, value in method.items() if key not in ("name", "specs", "on")}
        settings = _over(shared, method["on"].get(task.name, {}))
        pilot = _normalised(settings.pop("quick", {}), "quick")
        settings = _over(_over(settings, pilot if quick else {}), changes)
        seeds = _seeds(settings.pop("seeds", _DEFAULT_SEEDS), settings.pop("seed", None))
        published = checked_value("published", dict[str, float], settings.pop("published", {}))
        choose = checked_value("choose", bool, settings.pop("choose", True))
        variants = _variants(name, settings, len(seeds))
    except UsageError as error:
        raise UsageError(f"the method {name}: {error}") from None
    if choose:
        yield Experiment(task, name, seeds, variants, published)
    else:
        yield from (Experiment(task, each.label, seeds, [each], published) for each in variants)


def _seeds(seeds: Any, first: Any) -> list[int]:
    if not isinstance(seeds, list):
        first = checked_value("seed", _Seed, 0 if first is None else first)
        return list(range(first, first + checked_value("seeds", Annotated[int, Ge(1), Le(1000)], seeds)))
    if first is not None:
        raise UsageError("`seed` is the first of a number of `seeds`, and does not go with a list of them")
    _refuse_repeats("seed", checked_value("seeds", Annotated[list[_Seed], Len(1, 1000)], seeds))
    return sorted(seeds)


def _variants(name: str, settings: _Table, seeds: int) -> list[Variant]:
    swept = {key: value for key, value in settings.items() if _is_swept(key, value)}
    _refuse_too_many(seeds * math.prod(map(len, swept.values())))
    for key, values in swept.items():
        if not values:
            raise UsageError(f"{key} is an empty list, which leaves nothing to run")
        _refuse_repeats("value", (_shown(key, value) for value in values))
    variants = []
    for values in itertools.product(*swept.values()):
        own = dict(zip(swept, values, strict=True))
        text = " ".join(_shown(key, value) for key, value in own.items() if len(swept[key]) > 1)
        label = f"{name} {text}".strip()
        if len(label) > _LONGEST_LABEL:
            label = f"{label[: _LONGEST_LABEL - 8]}...{short_hash(label)[:5]}"
        variants.append(Variant(label, settings | own, text))
    return variants


def _is_swept(key: str, value: Any) -> bool:
    if key in _TAKE_A_LIST:
        return isinstance(value, list) and bool(value) and all(isinstance(each, list) for each in value)
    return isinstance(value, list)


def _shown(key: str, value: Any) -> str:
    """As it stands in a label."""
    if key in ("header", "base_url", "command"):  # these may hold a key
        return f"{key}={short_hash(json.dumps(value, default=str))[:6]}"
    if isinstance(value, list):
        return f"{key}={shortened('+'.join(map(str, value)))}"
    return f"{key}={shortened(value if isinstance(value, str) else json.dumps(value, default=str))}"
