"""Brute-force enumeration of structures, each with the constants that least squares gives it.

A controller is linear in its terms, so one covariance matrix ranks all 29³ choices of three sensors at once.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise, zip_longest

import numpy as np

from funsearch.neural.layers import Array
from funsearch.synthesis.pid.language import (
    KINDS,
    SENSORS,
    WINDOW,
    Condition,
    Expression,
    If,
    Join,
    Pid,
    Positive,
    rounded,
)
from funsearch.synthesis.pid.samples import Samples

MIN_BRANCH = 20  # samples; fewer cannot settle a controller's five constants
_RIDGE = 1e-3  # neighbouring range finders are nearly collinear
_CUTS = (0.15, 0.5, 0.85)  # the quantiles of a sensor that are tried as thresholds
_P, _I, _D = (slice(k * len(SENSORS), (k + 1) * len(SENSORS)) for k in range(3))


class _Regression:
    """Every term on every sensor, standardised, beside the wanted values. Moments stand for a subset."""

    def __init__(self, past: Array, wanted: Array) -> None:
        terms = np.concatenate([-past[-1], -past.sum(axis=0), past[-2] - past[-1]])
        self.means, self.scales = terms.mean(axis=1), terms.std(axis=1) + 1e-6
        standard = (terms - self.means[:, None]) / self.scales[:, None]
        self.rows = np.column_stack([*standard, wanted, np.ones(len(wanted))])
        self.whole = self.rows.T @ self.rows

    def moments(self, mask: Array) -> Array:
        rows = self.rows[mask]
        return rows.T @ rows

    def fit(self, moments: Array, sensors: Sequence[int]) -> Pid:
        covariance, centre = _covariance(moments), moments[-1] / moments[-1, -1]
        terms = np.add(sensors, [_P.start, _I.start, _D.start])
        slopes = np.linalg.solve(covariance[np.ix_(terms, terms)], covariance[terms, -1])
        means = self.means[terms] + centre[terms] * self.scales[terms]
        return pid_through(sensors, slopes / self.scales[terms], means, centre[-2])


def pid_through(sensors: Sequence[int], gains: Array, means: Array, value: float) -> Pid:
    """The controller that gives `value` where its terms, with targets of zero, have these `means`."""
    c1, c2, c3 = map(rounded, gains)
    c1 = c1 or 1e-6  # P's target carries the constant part, so P cannot vanish
    centre = rounded(-means[1] / WINDOW)
    target = (value - c2 * (WINDOW * centre + means[1]) - c3 * means[2]) / c1 - means[0]
    return Pid((c1, c2, c3), tuple(map(int, sensors)), (rounded(target), centre))


def _covariance(moments: Array) -> Array:
    sums, count = moments[-1, :-1], moments[-1, -1]
    ridge = np.diag([_RIDGE * count] * (len(sums) - 1) + [0.0])  # on the terms, not on the wanted values
    return moments[:-1, :-1] - np.outer(sums, sums / count) + ridge


def _errors(moments: Array) -> Array:
    """The squared error left by each choice of sensors, with axes P, I and D: Gram-Schmidt in bulk."""
    c = _covariance(moments)
    variances = c.diagonal()
    on_p = c[_P] / variances[_P, None]  # each column's slope on each P
    left, shared = variances - on_p * c[_P], c[-1] - on_p * c[_P, -1:]  # variances and covariances, beyond P
    between = c[_I, _D] - on_p[:, _I, None] * c[_P, None, _D]
    on_i = between / left[:, _I, None]
    by_i = shared[:, _I] ** 2 / left[:, _I]
    by_d = (shared[:, None, _D] - on_i * shared[:, _I, None]) ** 2 / (left[:, None, _D] - on_i * between)
    return (left[:, -1:] - by_i)[..., None] - by_d


def _best(errors: Array) -> tuple[float, list[int]]:
    return float(errors.min()), list(map(int, np.unravel_index(errors.argmin(), errors.shape)))


def _plain(regression: _Regression) -> Iterator[Expression]:
    """Controllers, best first. They differ in the kinds of sensor in P and I, not just in a ray."""
    errors, seen = _errors(regression.whole), set()
    for p, i in zip(*np.unravel_index(errors.min(axis=2).argsort(axis=None), errors.shape[:2]), strict=True):
        if (kinds := (KINDS[p], KINDS[i])) not in seen:
            seen.add(kinds)
            yield regression.fit(regression.whole, [p, i, errors[p, i].argmin()])


def _conditions(regression: _Regression, sensor: int, readings: Array) -> Iterator[tuple[Condition, Array]]:
    """Thresholds and bands on one sensor, each with the moments of the samples where it holds."""
    cuts = sorted(set(map(rounded, np.quantile(readings, _CUTS))))
    bins = [regression.moments((readings > a) & (readings <= b)) for a, b in pairwise([*cuts, np.inf])]
    for first, cut in enumerate(cuts):
        above = Positive(rounded(-cut), ((1.0, sensor),))
        yield above, sum(bins[first:])
        for last in range(first + 1, len(cuts)):
            yield Join("and", above, Positive(cuts[last], ((-1.0, sensor),))), sum(bins[first:last])


def _switching(regression: _Regression, past: Array) -> Iterator[If]:
    """Two controllers under a condition, best first, and one for each kind of sensor that it can read."""
    found = []
    for sensor, readings in enumerate(past[-1]):
        for condition, inside in _conditions(regression, sensor, readings):
            sides = inside, regression.whole - inside
            if min(side[-1, -1] for side in sides) >= MIN_BRANCH:
                errors, sensors = zip(*(_best(_errors(side)) for side in sides), strict=True)
                found.append((sum(errors), sensor, If(condition, *map(regression.fit, sides, sensors))))
    seen = set()
    for _, sensor, expression in sorted(found, key=lambda each: each[0]):
        if KINDS[sensor] not in seen:
            seen.add(KINDS[sensor])
            yield expression


def structures(samples: Samples, control: int, depth: int) -> Iterator[Expression]:
    """A control's best fits, plain and switching by turns, with conditionals at most `depth` deep."""
    regression = _Regression(samples.past, samples.actions[control])
    switching = _switching(regression, samples.past) if depth else ()
    for plain, switch in zip_longest(_plain(regression), switching):
        yield plain
        if switch:
            yield _deepened(switch, samples, control, depth - 1) if depth > 1 else switch


def _deepened(switch: If, samples: Samples, control: int, depth: int) -> If:
    """Greedily: each branch becomes the best conditional for its own samples."""
    holds, branches = switch.condition.holds(samples.past), []
    for branch, mask in (switch.then, holds), (switch.otherwise, ~holds):
        found = structures(samples.where(mask), control, depth) if mask.sum() >= 2 * MIN_BRANCH else ()
        branches.append(next((each for each in found if isinstance(each, If)), branch))
    return If(switch.condition, *branches)


def refitted(expression: Expression, samples: Samples, control: int) -> Expression:
    """The same structure, moved by least squares towards the teacher. Where both saturate, it stays."""
    if len(samples) < MIN_BRANCH:
        return expression
    if isinstance(expression, If):
        holds = expression.condition.holds(samples.past)
        then = refitted(expression.then, samples.where(holds), control)
        return replace(
            expression, then=then, otherwise=refitted(expression.otherwise, samples.where(~holds), control)
        )
    regression = _Regression(
        samples.past, expression.value(samples.past) + samples.misses(expression, control)
    )
    return regression.fit(regression.whole, expression.sensors)
