"""The methods that `funsearch train` knows, and the user's own. Their code is imported on first use."""

import importlib
import pickle
import re
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from funsearch.core import FunsearchError, UsageError, unknown
from funsearch.learners.contract import Learner, Trained
from funsearch.util.plugins import resolve

_SYNTHESIS = "funsearch.synthesis"
_EXTRAS = {"jax": "neural", "jaxlib": "neural", "optax": "neural", "optuna": "neural"}
AUTO = "auto"  # in place of a method's name: the one that suits the task's spaces
Portable = tuple[str, bytes]


class Unavailable(FunsearchError):
    """The method's code, or a package that it needs, cannot be imported."""


@dataclass(frozen=True)
class Method:
    """What can be known of a method without importing it, and where its code is."""

    learner: str | Learner  # or where it is, as module:attr
    steps: int  # the default for each seed
    alongside_steps: int  # the default beside `evolve`: under a CPU minute for three seeds on our tasks
    paper_steps: int | None = 2_000_000  # what the paper gave each of its own seeds
    seeds: int = 3
    loader: str | Callable[[bytes], Trained] = "funsearch.neural.policy:load"  # as `Learner.load`
    unit: str = "steps"  # what `steps` counts, if not the environment's
    size_unit: str = "parameters"
    standard: str = ""  # where its variant for other tasks than the paper's is, if it has one

    @property
    def synthesizes(self) -> bool:
        return str(self.learner).startswith(_SYNTHESIS)


def _synthesis(package: str, learner: str, steps: int, unit: str, seeds: int) -> Method:
    home = f"{_SYNTHESIS}.{package}"
    units = unit, "tokens" if package == "karel" else "constants"
    return Method(f"{home}.{learner}", steps, max(1, steps // 4), None, seeds, f"{home}.policy:load", *units)


METHODS = {
    "ppo": Method(
        "funsearch.neural.ppo:DENSE",
        2_000_000,
        600_000,
        seeds=5,
        standard="funsearch.neural.standard.ppo:PPO",
    ),
    "ppo-conv": Method("funsearch.neural.ppo:CONV", 100_000, 10_000),
    "ppo-lstm": Method("funsearch.neural.ppo:LSTM", 500_000, 200_000),
    "dqn": Method("funsearch.neural.dqn:N_STEP", 2_000_000, 100_000),
    "dqn-plain": Method("funsearch.neural.dqn:PLAIN", 2_000_000, 100_000),
    "ddpg": Method("funsearch.neural.ddpg:DDPG", 200_000, 20_000, paper_steps=None),
    "sac": Method("funsearch.neural.standard.sac:SAC", 200_000, 50_000, paper_steps=None),
    "hill-climb": _synthesis("karel", "hill_climb:HILL_CLIMB", 1_000_000, "programs", 5),
    "leaps": _synthesis("karel", "leaps:LEAPS", 64_000, "programs", 5),
    "ndps": _synthesis("pid", "ndps:NDPS", 10, "rounds", 3),
    "propel": _synthesis("pid", "propel:PROPEL", 6, "rounds", 3),
    "psm": _synthesis("psm", "learner:PSM", 20, "rounds", 5),
}
ADDED = "added"  # the method of the policies that `funsearch add` stores, which were trained elsewhere
_own: dict[str, Method] = {  # that one, and those that this process was given
    ADDED: Method("", 0, 0, None, loader="funsearch.evaluation.own.loading:load", unit="")
}


def register(method: str | Learner) -> str:
    """The name under which a method's trainings are stored. From now on this process knows it by that name.

    Args:
        method: a key of `METHODS`, a `Learner`, or where one is as `module:attr`.

    Raises:
        UsageError: it is none of these.
    """
    if isinstance(method, Learner):
        name, learner = _name_of(method), method
    elif not isinstance(method, str):
        raise UsageError(f"a method is a name, a Learner or module:attr, not {type(method).__name__}")
    elif method in METHODS | _own and method != ADDED:
        return method
    else:
        name, learner = method, resolve("method", method, METHODS)
    if not isinstance(learner, Learner):
        raise UsageError(
            f"the method {name} must be a funsearch.learners.Learner, not {type(learner).__name__}"
        )
    for built_in, row in METHODS.items():
        if row.learner == name:
            return built_in
    steps, loader = learner.steps, learner.load or Method.loader
    _own[name] = Method(learner, steps, steps, None, loader=loader, unit=learner.unit)
    return name


def method_named(name: str) -> Method:
    """A built-in or registered method, or the one that a stored training names.

    Raises:
        Unavailable: its code cannot be found from here.
    """
    if name not in METHODS | _own:
        if ":" not in name:
            raise Unavailable(unknown("method", name, METHODS))
        if not _mentions_learner(name.rpartition(":")[0]):
            raise Unavailable(
                f"the method {name} cannot be found. Define its Learner in a module, and run this command in"
                " that module's folder or add the folder to PYTHONPATH"
            )
        try:
            name = register(name)
        except UsageError as error:
            raise Unavailable(str(error)) from None
    return (_own | METHODS)[name]


def portable(name: str) -> Portable:
    """A method in a form that can be sent to another process, which may be unable to import it."""
    import cloudpickle

    method = method_named(name)
    module = sys.modules.get(Path(name.rpartition(":")[0]).name.removesuffix(".py"))
    by_value = module is not None and "site-packages" not in str(getattr(module, "__file__", ""))
    if by_value:
        cloudpickle.register_pickle_by_value(module)
    try:
        return name, cloudpickle.dumps(method)
    except (TypeError, pickle.PicklingError) as error:
        raise FunsearchError(f"the method {name} cannot be sent to another process: {error}") from None
    finally:
        if by_value:
            cloudpickle.unregister_pickle_by_value(module)


def adopt(method: Portable) -> str:
    """Know a method that `portable` has made ready. Returns its name."""
    name, pickled = method
    _own[name] = pickle.loads(pickled)
    return name


def known(name: str) -> Method:
    """As `method_named`, but it imports nothing: a method that is not known has the usual units."""
    return (_own | METHODS).get(name) or Method(name, 0, 0, None)


def unit_of(name: str) -> str:
    """What the method's budget counts."""
    return known(name).unit


def spent(name: str, steps: int) -> str:
    """A training's steps in words. The seeds of a synthesis method may stop before its slowest."""
    if name == ADDED:
        return "the user's own training"
    if steps == 1:
        return f"1 {unit_of(name).removesuffix('s')}"
    return ("at most " if known(name).synthesizes else "") + f"{steps:,} {unit_of(name)}"


def learner_of(name: str, settings: Mapping[str, Any] | None = None) -> Learner:
    """The method's code. If it has two variants, the setting `variant` chooses, by default the paper's."""
    method = method_named(name)
    standard = method.standard and (settings or {}).get("variant") == "standard"
    learner: Learner = _code(name, method.standard if standard else method.learner)
    return learner


def load(name: str, data: bytes) -> Trained:
    """A policy that the method stored."""
    trained = _code(name, method_named(name).loader)(data)
    if not isinstance(trained, Trained):
        raise FunsearchError(
            f"`load` of the method {name} must return a Trained, not {type(trained).__name__}"
        )
    return trained


def _name_of(learner: Learner) -> str:
    """Where another process can import it, if it is a global of the module that defines its `train`."""
    for row in METHODS.values():
        module, _, attribute = str(row.learner).partition(":")
        if getattr(sys.modules.get(module), attribute, None) is learner:
            return f"{module}:{attribute}"
    module = getattr(learner.train, "__module__", None) or "__main__"
    names = [name for name, value in vars(sys.modules.get(module, sys)).items() if value is learner]
    public = [name for name in names if not name.startswith("_")]  # a notebook also calls it `_`
    return f"{module}:{public[0] if public else getattr(learner.train, '__name__', 'train')}"


def _mentions_learner(module: str) -> bool:
    """A database may come from anyone, and importing runs a module: so it must at least be about learners."""
    if module.endswith(".py"):
        files = [Path(module)]
    elif re.fullmatch(r"\w+(\.\w+)*", module) and not module.endswith("__main__"):
        places = [Path(folder, *module.split(".")) for folder in [*sys.path, ""]]
        files = [file for place in places for file in (place.with_suffix(".py"), place / "__init__.py")]
    else:
        return False
    found = next((file for file in files if file.is_file()), None)
    return module in sys.modules or (found is not None and b"Learner" in found.read_bytes())


def _code(name: str, where: Any) -> Any:
    if not isinstance(where, str):
        return where
    module, _, attribute = where.partition(":")
    try:
        return getattr(importlib.import_module(module), attribute)
    except ModuleNotFoundError as error:
        extra = _EXTRAS.get((error.name or "").partition(".")[0])
        if extra is None:
            raise
        raise Unavailable(f"{name} needs the extra '{extra}': pip install '.[{extra}]'") from None
