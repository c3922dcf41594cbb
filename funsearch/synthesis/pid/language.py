"""The language of the paper's Figure 1, and its interpreter.

A `past` holds the last `WINDOW` readings, oldest first: `past[-1][sensor]` is the latest. Each reading is a
number while a program drives, and an array with one entry for each sample while it is fitted.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from funsearch.envs.torcs import TorcsEnv

WINDOW = 5  # the readings that `fold` adds up
CONTROLS = (("steer", -1.0, 1.0), ("accel", 0.0, 1.0), ("brake", 0.0, 1.0))  # each with its range


def _sensor_names() -> Iterator[str]:
    for entry in TorcsEnv.observation_names:
        yield from [entry] if isinstance(entry, str) else (f"{entry[0]}[{i}]" for i in range(entry[1]))


SENSORS = tuple(_sensor_names())
KINDS = tuple(name.partition("[")[0] for name in SENSORS)  # all rays are of one kind, and all wheels

Step = Callable[[Sequence[float]], Sequence[float]]
Controller = Callable[[], Step]
"""Any driver, program or network. Calling it begins a race, and gives the function from sensors to action."""


@dataclass(frozen=True)
class Positive:
    """`c0 + c1 * peek(h1, -1) + ... > 0`"""

    offset: float
    terms: tuple[tuple[float, int], ...]  # each a weight and a sensor

    def holds(self, past: Any) -> Any:
        total = self.offset
        for weight, sensor in self.terms:
            total = total + weight * past[-1][sensor]
        return total > 0


@dataclass(frozen=True)
class Join:
    """`B and B`, or `B or B`"""

    operator: str
    left: "Condition"
    right: "Condition"

    def holds(self, past: Any) -> Any:
        left, right = self.left.holds(past), self.right.holds(past)
        return left & right if self.operator == "and" else left | right


@dataclass(frozen=True)
class Pid:
    """`c1 * P + c2 * I + c3 * D`. As in the grammar, each term names its own sensor."""

    gains: tuple[float, ...]  # of P, I and D
    sensors: tuple[int, ...]  # of P, I and D
    targets: tuple[float, ...]  # the epsilons of P and I

    def terms(self, past: Any) -> tuple[Any, Any, Any]:
        p, i, d = self.sensors
        folded = sum(self.targets[1] - reading[i] for reading in past)
        return self.targets[0] - past[-1][p], folded, past[-2][d] - past[-1][d]

    def value(self, past: Any) -> Any:
        (c1, c2, c3), (p, i, d) = self.gains, self.terms(past)
        return c1 * p + c2 * i + c3 * d


@dataclass(frozen=True)
class If:
    """`if B then E else E`"""

    condition: "Condition"
    then: "Expression"
    otherwise: "Expression"

    def value(self, past: Any) -> Any:
        holds = self.condition.holds(past)
        if isinstance(holds, np.ndarray):
            return np.where(holds, self.then.value(past), self.otherwise.value(past))
        return (self.then if holds else self.otherwise).value(past)


Condition = Positive | Join
Expression = Pid | If
Program = tuple[Expression, ...]  # one for each control


def rounded(constant: float) -> float:
    """Searches keep four digits, so that the printed program is both short and exact."""
    return float(f"{constant:.4g}") + 0.0  # no negative zero


def count_constants(node: Expression | Condition) -> int:
    match node:
        case Pid():
            return len(node.gains) + len(node.targets)
        case Positive():
            return 1 + len(node.terms)
        case Join():
            return count_constants(node.left) + count_constants(node.right)
        case If():
            return sum(map(count_constants, (node.condition, node.then, node.otherwise)))


def controller_of(program: Program) -> Controller:
    """Before the race began, the sensors are taken to have read what they read at its start."""

    def begin() -> Step:
        past: deque[Sequence[float]] = deque(maxlen=WINDOW)

        def step(sensors: Sequence[float]) -> list[float]:
            past.extend([sensors] * (1 if past else WINDOW))
            pairs = zip(program, CONTROLS, strict=False)
            return [max(low, min(high, each.value(past))) for each, (_, low, high) in pairs]

        return step

    return begin
