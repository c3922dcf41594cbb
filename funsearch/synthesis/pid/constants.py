"""Moving a structure's constants, in units that suit its sensors, and their Bayesian optimisation."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
import optuna

from funsearch.neural.layers import Array
from funsearch.synthesis.pid.enumeration import MIN_BRANCH, pid_through
from funsearch.synthesis.pid.language import CONTROLS, Condition, Expression, Join, Pid, Positive, rounded
from funsearch.synthesis.pid.samples import Samples

_STRETCH = 3.0  # a whole turn of a controller's first knob multiplies all its gains by this


@dataclass(frozen=True)
class Knobs:
    """As many knobs as a node has constants. Zero changes nothing, and 1 or -1 changes much."""

    count: int
    turned: Callable[[Array], Expression]


def knobs_of(expression: Expression, samples: Samples, control: int) -> Knobs:
    if isinstance(expression, Pid):
        return Knobs(5, _pid_turner(expression, samples, control))
    holds = expression.condition.holds(samples.past)
    own = (samples.where(mask) if mask.sum() >= MIN_BRANCH else samples for mask in (holds, ~holds))
    then, otherwise = map(knobs_of, (expression.then, expression.otherwise), own, [control] * 2)
    both = then.count + otherwise.count

    def turned(turns: Array) -> Expression:
        return replace(
            expression,
            condition=_turned_condition(expression.condition, samples.past[-1], iter(turns[both:])),
            then=then.turned(turns[: then.count]),
            otherwise=otherwise.turned(turns[then.count : both]),
        )

    return Knobs(both + _count(expression.condition), turned)


def _pid_turner(pid: Pid, samples: Samples, control: int) -> Callable[[Array], Pid]:
    """The knobs stretch the output about the middle of its range, shift it, and change each gain alone."""
    terms = np.array(replace(pid, targets=(0.0, 0.0)).terms(samples.past))
    means, values = terms.mean(axis=1), pid.value(samples.past)
    middle, spread = sum(CONTROLS[control][1:]) / 2, max(values.std(), samples.actions[control].std())
    mean, sizes = values.mean(), np.maximum(np.abs(pid.gains), 0.3 * spread / (terms.std(axis=1) + 1e-6))

    def turned(turns: Array) -> Pid:
        if not turns.any():
            return pid
        stretch = _STRETCH ** turns[0]
        value = middle + stretch * (mean + 0.5 * spread * turns[1] - middle)
        return pid_through(pid.sensors, stretch * (pid.gains + 0.5 * sizes * turns[2:]), means, value)

    return turned


def _count(condition: Condition) -> int:
    if isinstance(condition, Join):
        return _count(condition.left) + _count(condition.right)
    return len(condition.terms)


def _turned_condition(condition: Condition, now: Array, turns: Iterator[float]) -> Condition:
    """One knob shifts a threshold, and one tilts it for each sensor but the first, which sets the scale."""
    if isinstance(condition, Join):
        left, right = (_turned_condition(side, now, turns) for side in (condition.left, condition.right))
        return Join(condition.operator, left, right)
    first, *others = condition.terms
    offset, terms = condition.offset + 0.5 * next(turns) * abs(first[0]) * now[first[1]].std(), [first]
    for weight, sensor in others:
        change = 0.5 * next(turns) * weight
        offset -= change * now[sensor].mean()
        terms.append((rounded(weight + change), sensor))
    return Positive(rounded(offset), tuple(terms))


def optimised(start: Expression, samples: Samples, control: int, trials: int, seed: int) -> Expression:
    """The constants near these that best imitate the teacher, by `trials` of Optuna's Parzen estimator."""
    knobs = knobs_of(start, samples, control)
    # The better the start fits, the less there is to gain far from it.
    reach = min(1.0, np.abs(samples.misses(start, control)).mean() / (samples.actions[control].std() + 1e-9))

    def error(turns: Array) -> float:
        return samples.error(knobs.turned(reach * turns), control)

    return knobs.turned(reach * minimised(error, knobs.count, trials, seed))


def minimised(error: Callable[[Array], float], count: int, trials: int, seed: int) -> Array:
    """The best `count` numbers from -1 to 1 that were tried. The first trial is all zeros."""
    names = list(map(str, range(count)))

    def objective(trial: optuna.Trial) -> float:
        return error(np.array([trial.suggest_float(name, -1, 1) for name in names]))

    with _quiet():
        study = optuna.create_study(sampler=optuna.samplers.TPESampler(n_startup_trials=5, seed=seed))
        study.enqueue_trial(dict.fromkeys(names, 0.0))
        study.optimize(objective, n_trials=trials)
    return np.array([study.best_params[name] for name in names])


@contextmanager
def _quiet() -> Iterator[None]:
    level = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(level)
