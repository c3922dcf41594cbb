"""The methods that `funsearch train` knows. Their code is imported only when one is used."""

import importlib
from dataclasses import dataclass
from typing import Any

from funsearch.core import FunsearchError, UsageError, unknown
from funsearch.learners.contract import Learner, Trained

_SYNTHESIS = "funsearch.synthesis"
_EXTRAS = {"jax": "neural", "jaxlib": "neural", "optax": "neural", "optuna": "neural"}


class MissingExtra(FunsearchError):
    """The method needs packages that are not installed."""


@dataclass(frozen=True)
class Method:
    learner: str  # where its `Learner` is, as module:name
    steps: int  # the default for each seed
    alongside_steps: int  # the default beside `evolve`: under a CPU minute for three seeds on our tasks
    paper_steps: int | None = 2_000_000  # what the paper gave each of its own seeds
    seeds: int = 3
    loader: str = "funsearch.neural.policy:load"  # from a stored policy's bytes to a `Trained`
    unit: str = "steps"  # what `steps` counts, if not the environment's
    size_unit: str = "parameters"

    @property
    def synthesizes(self) -> bool:
        return self.learner.startswith(_SYNTHESIS)


def _synthesis(package: str, learner: str, steps: int, unit: str, seeds: int) -> Method:
    home = f"{_SYNTHESIS}.{package}"
    units = unit, "tokens" if package == "karel" else "constants"
    return Method(f"{home}.{learner}", steps, max(1, steps // 4), None, seeds, f"{home}.policy:load", *units)


METHODS = {
    "ppo": Method("funsearch.neural.ppo:DENSE", 2_000_000, 600_000, seeds=5),
    "ppo-conv": Method("funsearch.neural.ppo:CONV", 100_000, 10_000),
    "ppo-lstm": Method("funsearch.neural.ppo:LSTM", 500_000, 200_000),
    "dqn": Method("funsearch.neural.dqn:N_STEP", 2_000_000, 100_000),
    "dqn-plain": Method("funsearch.neural.dqn:PLAIN", 2_000_000, 100_000),
    "ddpg": Method("funsearch.neural.ddpg:DDPG", 200_000, 20_000, paper_steps=None),
    "hill-climb": _synthesis("karel", "hill_climb:HILL_CLIMB", 1_000_000, "programs", 5),
    "leaps": _synthesis("karel", "leaps:LEAPS", 64_000, "programs", 5),
    "ndps": _synthesis("pid", "ndps:NDPS", 10, "rounds", 3),
    "propel": _synthesis("pid", "propel:PROPEL", 6, "rounds", 3),
    "psm": _synthesis("psm", "learner:PSM", 20, "rounds", 5),
}


def method_named(name: str) -> Method:
    if name not in METHODS:
        raise UsageError(unknown("method", name, METHODS))
    return METHODS[name]


def unit_of(name: str) -> str:
    """What the method's budget counts. A database may name a method of a later release."""
    return METHODS[name].unit if name in METHODS else Method.unit


def spent(name: str, steps: int) -> str:
    """A training's steps in words. The seeds of a synthesis method may stop before its slowest."""
    early = name in METHODS and METHODS[name].synthesizes
    if steps == 1:
        return f"1 {unit_of(name).removesuffix('s')}"
    return "at most " * early + f"{steps:,} {unit_of(name)}"


def learner_of(name: str) -> Learner:
    learner: Learner = _imported(name, method_named(name).learner)
    return learner


def load(name: str, data: bytes) -> Trained:
    """A policy that the method stored."""
    trained: Trained = _imported(name, method_named(name).loader)(data)
    return trained


def _imported(name: str, where: str) -> Any:
    module, _, attribute = where.partition(":")
    try:
        return getattr(importlib.import_module(module), attribute)
    except ModuleNotFoundError as error:
        extra = _EXTRAS.get((error.name or "").partition(".")[0])
        if extra is None:
            raise
        raise MissingExtra(f"{name} needs the extra '{extra}': pip install '.[{extra}]'") from None
