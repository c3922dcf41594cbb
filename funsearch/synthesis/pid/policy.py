"""A stored program: its JSON, and how it plays."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from funsearch.core import CandidateFailure, FunsearchError, Status
from funsearch.learners.contract import Trained
from funsearch.neural.layers import Array
from funsearch.synthesis.pid.language import (
    CONTROLS,
    SENSORS,
    WINDOW,
    Condition,
    Expression,
    If,
    Join,
    Pid,
    Positive,
    Program,
    controller_of,
    count_constants,
)
from funsearch.synthesis.pid.printing import to_python, to_text


def dump(program: Program, oracle: str, remark: str) -> bytes:
    return json.dumps({"program": to_data(program), "oracle": oracle, "remark": remark}).encode()


def load(data: bytes) -> Trained:
    """The policy that `dump` stored."""
    try:
        stored = json.loads(data)
        program, remark = from_data(stored["program"]), str(stored["remark"])
    except (ValueError, TypeError, LookupError, OverflowError, RecursionError) as error:
        raise FunsearchError(f"the stored program is damaged: {error!r:.200}") from error
    size, memory = sum(map(count_constants, program)), f"last {WINDOW} readings"
    return Trained(_Policy(program), memory, size, None, to_text(program), to_python(program), remark)


def to_data(program: Program) -> list[dict[str, Any]]:
    return [asdict(expression) for expression in program]


def from_data(data: Sequence[Any]) -> Program:
    """The inverse of `to_data`. Everything is checked, since it will be printed as Python."""
    if not 2 <= len(data) <= len(CONTROLS):
        raise ValueError(f"it sets {len(data)} controls")
    return tuple(map(_expression, data))


def _expression(data: Mapping[str, Any]) -> Expression:
    if "condition" in data:
        return If(_condition(data["condition"]), _expression(data["then"]), _expression(data["otherwise"]))
    (c1, c2, c3), (p, i, d) = map(_constant, data["gains"]), map(_sensor, data["sensors"])
    first, second = map(_constant, data["targets"])
    return Pid((c1, c2, c3), (p, i, d), (first, second))


def _condition(data: Mapping[str, Any]) -> Condition:
    if "operator" not in data:
        return Positive(
            _constant(data["offset"]), tuple((_constant(w), _sensor(h)) for w, h in data["terms"])
        )
    if data["operator"] not in ("and", "or"):
        raise ValueError(f"{data['operator']} is not an operator")
    return Join(data["operator"], _condition(data["left"]), _condition(data["right"]))


def _constant(value: Any) -> float:
    if not math.isfinite(value):
        raise ValueError(f"a constant is {value}")
    return float(value)


def _sensor(value: Any) -> int:
    return range(len(SENSORS)).index(value)


class _Policy:
    def __init__(self, program: Program) -> None:
        self._program = program

    @property
    def env_options(self) -> Mapping[str, Any]:
        return {}

    def reset(self, env: Any, seeds: Sequence[int]) -> None:
        shapes = (len(SENSORS),), (len(self._program),)
        if (env.single_observation_space.shape, env.single_action_space.shape) != shapes:
            raise CandidateFailure(
                Status.ERROR,
                f"the program needs TORCS's {len(SENSORS)} sensors and {len(self._program)} controls",
            )
        self._steps = [controller_of(self._program)() for _ in seeds]

    def act(self, observations: Array, active: Array) -> tuple[Array, Array | None]:
        pairs = zip(self._steps, observations.tolist(), strict=True)
        return np.array([step(sensors) for step, sensors in pairs]), None
