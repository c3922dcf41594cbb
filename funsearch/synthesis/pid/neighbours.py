"""The steps of NDPS's local search: most change constants, and the others change the structure a little."""

from dataclasses import replace

import numpy as np

from funsearch.neural.layers import Array
from funsearch.synthesis.pid.constants import knobs_of
from funsearch.synthesis.pid.enumeration import MIN_BRANCH, pid_through
from funsearch.synthesis.pid.language import (
    KINDS,
    Condition,
    Expression,
    If,
    Join,
    Pid,
    Positive,
    Program,
    count_constants,
    rounded,
)
from funsearch.synthesis.pid.samples import Samples

_STRUCTURAL, _SWEEPING = 0.4, 0.1  # shares of the steps
_MAX_CONDITION = 6  # constants


def neighbour(program: Program, samples: Samples, depth: int, rng: np.random.Generator) -> Program:
    control = int(rng.integers(len(program)))
    choice = rng.random()
    if choice < _STRUCTURAL:
        changed = _restructured(program[control], samples, control, depth, rng)
    elif choice < _STRUCTURAL + _SWEEPING:
        changed = _swept(program[control], samples, control, rng.uniform(-1, 1, 2) * _size(rng))
    else:
        changed = _nudged(program[control], samples, control, rng)
    return (*program[:control], changed, *program[control + 1 :])


def _size(rng: np.random.Generator) -> float:
    """Sizes vary widely, since a crash is a plateau and a good lap a narrow ridge."""
    return float(10 ** rng.uniform(-0.8, 0.3))


def _swept(expression: Expression, samples: Samples, control: int, turns: Array) -> Expression:
    """Stretch and shift every branch alike."""
    if isinstance(expression, Pid):
        return knobs_of(expression, samples, control).turned(np.array([*turns, 0, 0, 0]))
    branches = (_swept(each, samples, control, turns) for each in (expression.then, expression.otherwise))
    return If(expression.condition, *branches)


def _nudged(expression: Expression, samples: Samples, control: int, rng: np.random.Generator) -> Expression:
    knobs = knobs_of(expression, samples, control)
    turns = np.zeros(knobs.count)
    chosen = rng.permutation(knobs.count)[: rng.geometric(0.4)]
    turns[chosen] = rng.standard_normal(len(chosen)).clip(-2, 2) * _size(rng)
    return knobs.turned(turns)


def _restructured(
    expression: Expression, samples: Samples, control: int, depth: int, rng: np.random.Generator
) -> Expression:
    if isinstance(expression, Pid):
        if depth and rng.random() < 0.3:
            return If(_threshold(samples, rng), _nudged(expression, samples, control, rng), expression)
        return _rewired(expression, samples, control, rng)
    side, choice = ("then", "otherwise")[rng.integers(2)], rng.random()
    branch: Expression = getattr(expression, side)
    if choice < 0.15:
        return branch
    if choice < 0.4:
        return replace(expression, condition=_reworded(expression.condition, samples, rng))
    mask = expression.condition.holds(samples.past) == (side == "then")
    own = samples.where(mask) if mask.sum() >= MIN_BRANCH else samples
    changed = _restructured(branch, own, control, depth - 1, rng)
    return replace(expression, then=changed) if side == "then" else replace(expression, otherwise=changed)


def _sensor(rng: np.random.Generator) -> int:
    """Each kind of sensor is as likely as any other, however many rays or wheels it has."""
    kinds = np.array(KINDS)
    return int(rng.choice(np.flatnonzero(kinds == rng.choice(np.unique(kinds)))))


def _rewired(pid: Pid, samples: Samples, control: int, rng: np.random.Generator) -> Pid:
    """One term reads another sensor. The gains are fitted to a blend of the old output and the teacher's."""
    sensors = list(pid.sensors)
    sensors[rng.integers(3)] = _sensor(rng)
    terms = np.array(Pid(pid.gains, tuple(sensors), (0.0, 0.0)).terms(samples.past))
    wanted = pid.value(samples.past) + rng.random() * samples.misses(pid, control)
    means = terms.mean(axis=1)
    gains = np.linalg.lstsq(terms.T - means, wanted - wanted.mean(), rcond=1e-7)[0]
    return pid_through(sensors, gains, means, wanted.mean())


def _threshold(samples: Samples, rng: np.random.Generator) -> Positive:
    sensor, sign = _sensor(rng), float(rng.choice([-1, 1]))
    return Positive(rounded(-sign * rng.choice(samples.past[-1][sensor])), ((sign, sensor),))


def _reworded(condition: Condition, samples: Samples, rng: np.random.Generator) -> Condition:
    """Drop a clause, join one on, or weigh one more sensor."""
    is_full = count_constants(condition) + 2 > _MAX_CONDITION
    if isinstance(condition, Join) and (is_full or rng.random() < 0.5):
        return (condition.left, condition.right)[rng.integers(2)]
    if is_full:
        return _threshold(samples, rng)
    if isinstance(condition, Join) or rng.random() < 0.5:
        return Join(("and", "or")[rng.integers(2)], condition, _threshold(samples, rng))
    (scale, first), sensor, now = condition.terms[0], _sensor(rng), samples.past[-1]
    weight = rounded(0.5 * rng.standard_normal() * scale * now[first].std() / (now[sensor].std() + 1e-6))
    return Positive(
        rounded(condition.offset - weight * now[sensor].mean()), (*condition.terms, (weight, sensor))
    )
