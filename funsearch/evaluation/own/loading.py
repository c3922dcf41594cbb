"""From a file, `module:attr` or an object to a policy, and back again from what the database keeps of it.

The database keeps where the code is, and hashes of it and of the files that it read. It never keeps code.
"""

import contextlib
import dataclasses
import importlib
import inspect
import json
import re
import sys
import types
import uuid
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from funsearch.core import FunsearchError, UsageError
from funsearch.evaluation.own.playing import OwnPolicy, describe_failure, is_player
from funsearch.learners.contract import Trained
from funsearch.learners.methods import Unavailable
from funsearch.sandbox.driver import Planner
from funsearch.spec.callables import Fingerprinter, is_library_file
from funsearch.spec.model import Spec
from funsearch.util import plugins, reads

_REFERENCE = re.compile(r"(.+\.py|\w+(?:\.\w+)*):(\w+(?:\.\w+)*)", re.S)


@dataclass(frozen=True)
class Origin:
    """Where a policy came from. It is stored, as JSON, in place of a network's weights."""

    label: str  # as the user named it
    key: str  # equal for the same policy when it is added again
    file: str = ""  # of its code; empty for an object that was given in Python
    module: str = ""  # the file's name for `import`, if it was given so
    attribute: str = ""
    plans: bool = False  # it is a function that returns all of an episode's actions
    hashes: Mapping[str, str] = field(default_factory=dict)  # of `file`, and of the files that loading read
    env_options: Mapping[str, Any] = field(default_factory=dict)

    def to_bytes(self) -> bytes:
        return json.dumps(dataclasses.asdict(self)).encode()

    @classmethod
    def from_bytes(cls, data: bytes) -> "Origin":
        try:
            return cls(**json.loads(data))
        except (ValueError, TypeError) as error:
            raise FunsearchError(f"the record of an added policy is damaged: {error}") from None


def is_own(policy: object) -> bool:
    """Whether POLICY names trusted code, to be run here: an object, `module:attr` or `file.py:attr`."""
    if isinstance(policy, str | Path):
        return _REFERENCE.fullmatch(str(policy)) is not None and not Path(policy).exists()
    return is_player(policy)


def open_policy(spec: Spec, given: Any) -> tuple[OwnPolicy, Origin]:
    """Import and run the user's code, up to its first episode.

    Args:
        spec: the task, which says what a file's function may be called.
        given: a Python file, `file.py:attr`, `module:attr`, or a function, agent, agent's class or model.

    Raises:
        UsageError: it is none of these, or does not exist.
        FunsearchError: its code fails.
    """
    with reads.recording() as read:
        module, value, origin = _find(spec, given) if isinstance(given, str | Path) else _object(given)
        origin = dataclasses.replace(origin, plans=spec.evolve.plan and _is_planner(spec, value))
        player = _player(value, origin)
    options = getattr(player, "ENV_OPTIONS", getattr(module, "ENV_OPTIONS", {}))
    try:
        options = json.loads(json.dumps(dict(options)))
    except (TypeError, ValueError):
        raise UsageError(f"ENV_OPTIONS of {origin.label} must be a dictionary of plain values") from None
    files = [origin.file, *read] if origin.file else []
    hashes = {file: reads.content_hash(Path(file)) or "" for file in files}
    return OwnPolicy(lambda: player, options), dataclasses.replace(origin, hashes=hashes, env_options=options)


def load(data: bytes) -> Trained:
    """An added policy, as `Learner.load` gives a trained one. Its code runs only if it is asked to play."""
    origin = Origin.from_bytes(data)

    def source() -> str:
        raise FunsearchError(f"this policy was added from {origin.label}, so it is its own file already")

    return Trained(OwnPolicy(lambda: _reopen(origin), origin.env_options), source=source, text=origin.label)


def _reopen(origin: Origin) -> Any:
    """A database may come from anyone, so it can only point at a file of the user's, whose text it knows."""
    if not origin.file or is_library_file(origin.file):
        where = "is in an installed package" if origin.file else "was given in Python"
        raise Unavailable(f"{origin.label} {where}, so its id cannot run it: give it as POLICY again")
    for file in dict.fromkeys([origin.file, *origin.hashes]):
        if reads.content_hash(Path(file)) != origin.hashes.get(file, ""):
            raise Unavailable(f"{file} has changed or gone since {origin.label} was added: add it again")
    module = _import_from_file(origin) if origin.module else _run_file(Path(origin.file))
    return _player(_attribute(module, origin.attribute, origin.label), origin)


def _import_from_file(origin: Origin) -> types.ModuleType:
    file, depth = Path(origin.file), origin.module.count(".")
    root = file.parents[min(depth + (file.name == "__init__.py"), len(file.parents) - 1)]
    if root.joinpath(*origin.module.split(".")) not in (file.with_suffix(""), file.parent):
        raise Unavailable(f"{origin.label} is not in {file}: add it again")
    with _importing_from(root), _running(origin.label):
        return importlib.import_module(origin.module)


def _find(spec: Spec, given: str | Path) -> tuple[Any, Any, Origin]:
    """The module that a name leads to, what plays in it, and its origin."""
    label = str(given)
    found = _REFERENCE.fullmatch(label) if is_own(given) else None
    place, attribute = (found[1], found[2]) if found else (label, "")
    if found and not place.endswith(".py"):
        with contextlib.redirect_stdout(sys.stderr):
            value = plugins.resolve("policy", label, {})
        file = getattr(sys.modules[place], "__file__", None) or ""
        return (
            sys.modules[place],
            value,
            Origin(label, f"{file or place}:{attribute}", file, place, attribute),
        )
    if not place.endswith(".py"):
        raise UsageError(
            f"a policy is a Python file or MODULE:NAME, not {label}. For a file of weights, write a few lines"
            " that load it: docs/own-baselines.md has recipes"
        )
    module = _run_file(path := Path(place).resolve())
    names = list(dict.fromkeys(["Agent", spec.function, "policy"]))
    attribute = attribute or next((name for name in names if hasattr(module, name)), "")
    if not attribute:
        raise UsageError(f"{label} defines none of {', '.join(names)}. Name what plays as {label}:NAME")
    origin = Origin(label, f"{path}:{attribute}", str(path), "", attribute)
    return module, _attribute(module, attribute, label), origin


def _object(value: Any) -> tuple[Any, Any, Origin]:
    try:
        key = Fingerprinter(value).of(value)
    except Exception:  # it may hold anything, such as an open session of some runtime
        key = uuid.uuid4().hex
    module = sys.modules.get(value.__module__) if inspect.isclass(value) else None
    return module, value, Origin(plugins.name_of(value), key)


def _is_planner(spec: Spec, value: Any) -> bool:
    return inspect.isfunction(value) and value.__name__ == spec.function


def _player(value: Any, origin: Origin) -> Any:
    if inspect.isclass(value):
        with _running(origin.label):
            value = value()
    if not is_player(value):
        raise UsageError(
            f"{origin.label} must be a function from an observation to an action, or have `act` or `predict`;"
            f" it is of type {type(value).__name__}"
        )
    return Planner(value) if origin.plans else value


def _attribute(module: Any, attribute: str, label: str) -> Any:
    for part in attribute.split("."):
        if not hasattr(module, part):
            raise UsageError(f"{label}: there is no {attribute} in it")
        module = getattr(module, part)
    return module


def _run_file(path: Path) -> types.ModuleType:
    """Each file is a module of its own, since every seed's folder may have a `policy.py`."""
    if not path.is_file():
        raise UsageError(f"there is no policy file {path}")
    name = f"funsearch_policy_{uuid.uuid4().hex}"
    module = sys.modules[name] = types.ModuleType(name)
    module.__file__ = str(path)
    with _importing_from(path.parent), _running(str(path)):
        exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
    return module


@contextlib.contextmanager
def _importing_from(folder: Path) -> Iterator[None]:
    """The modules of that folder are forgotten afterwards, so that the next seed gets its own."""
    before = set(sys.modules)
    sys.path.insert(0, str(folder))
    importlib.invalidate_caches()
    try:
        yield
    finally:
        sys.path.remove(str(folder))
        sys.path += [str(folder)] * (str(folder) not in sys.path)  # for what it imports while it plays
        for name in set(sys.modules) - before:
            top = folder / name.partition(".")[0]
            file = Path(getattr(sys.modules[name], "__file__", None) or "")
            if file == top.with_suffix(".py") or file.is_relative_to(top):
                del sys.modules[name]


@contextlib.contextmanager
def _running(label: str) -> Iterator[None]:
    try:
        with contextlib.redirect_stdout(sys.stderr):  # standard output is for results
            yield
    except (Exception, SystemExit) as error:  # the user's code may raise anything
        raise FunsearchError(f"cannot load {label}: {describe_failure(error)}") from None
