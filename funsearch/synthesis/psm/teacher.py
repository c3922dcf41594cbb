"""The teacher: for one start, the cheapest loop-free plan that it can find near the student's behaviour."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares

from funsearch.synthesis.psm.machine import MAX_CONTROL, Array, Machine, Mode, Tables
from funsearch.synthesis.psm.plans import as_visits, jacobian, residuals

_LONGEST, _LONGEST_GUESS = 100, 30  # steps in a segment
_LOW, _HIGH = np.array([-MAX_CONTROL, -MAX_CONTROL, 0]), np.array([MAX_CONTROL, MAX_CONTROL, _LONGEST])
_SCALE = np.array([1.0, 1.0, 4.0])  # changes of a speed, a steering and a duration that count alike
_EVALUATIONS = 40
_LENIENT, _STRICT = 0.5, 3.0  # weights of a safety error
_NO_STUDENT = Machine((Mode(0.0, 0.0),)).tables()


@dataclass(frozen=True)
class Lesson:
    start: Array
    plan: Array
    cost: float


def random_plan(segments: int, rng: np.random.Generator) -> Array:
    return rng.uniform(_LOW, [MAX_CONTROL, MAX_CONTROL, _LONGEST_GUESS], (segments, 3))


def teach(
    start: Array, guesses: Sequence[Array], student: Machine | None, pull: float, lenient: bool = True
) -> Lesson:
    """Optimise each guess, and keep the cheapest."""
    if student is None or not pull:
        lessons = [explore(start, guess, lenient) for guess in guesses]
    else:
        tables = student.tables()
        lessons = [
            _optimise(start, *as_visits(guess, tables.actions), tables, _STRICT, pull) for guess in guesses
        ]
    return min(lessons, key=lambda lesson: lesson.cost)


def explore(start: Array, guess: Array, lenient: bool = True) -> Lesson:
    """Optimise a guess for the task alone. Without a lenient start, few get past the first obstacle."""
    modes = np.zeros(len(guess), np.int64)
    if lenient:
        guess = _optimise(start, guess, modes, _NO_STUDENT, _LENIENT, 0.0).plan
    return _optimise(start, guess, modes, _NO_STUDENT, _STRICT, 0.0)


def _optimise(
    start: Array, guess: Array, modes: Array, student: Tables, safety: float, pull: float
) -> Lesson:
    low, high, scale = (np.tile(each, len(guess)) for each in (_LOW, _HIGH, _SCALE))
    result = least_squares(
        residuals,
        guess.ravel().clip(low, high),
        jacobian,
        bounds=(low, high),
        x_scale=scale,
        ftol=1e-3,
        max_nfev=_EVALUATIONS,
        args=(start, modes, student, safety, pull),
    )
    return Lesson(start, result.x.reshape(-1, 3), 2 * float(result.cost))
