"""The given structure of `sketch=true`, in which a search may change only constants.

Steering is one controller on `trackPos`. The throttle is the paper's Figure 1: one controller on `rpm`, whose
target rises near the middle of the road. The first constants are the published ones.
"""

from typing import NamedTuple

import numpy as np

from funsearch.core import Split, UsageError
from funsearch.envs.torcs.link import TICK
from funsearch.neural.layers import Array
from funsearch.synthesis.pid.constants import minimised
from funsearch.synthesis.pid.language import SENSORS, If, Join, Pid, Positive, Program, rounded
from funsearch.synthesis.pid.samples import Samples

_POSITION, _RPM = map(SENSORS.index, ("trackPos", "rpm"))
_RPM_UNIT = 10_000  # the originals divide the sensor by it


class _Constants(NamedTuple):
    """In the originals' units."""

    steer_p: float
    steer_i: float
    steer_d: float
    line: float  # the `trackPos` to steer for
    accel_p: float
    accel_i: float
    accel_d: float
    rpm: float
    boost: float  # added to `rpm` within `band` of the middle
    band: float


_FIRST = _Constants(0.97, 0.05, 49.98, 0.0, 3.97, 0.01, 48.79, 0.40, 0.04, 0.001)
# How far one step of a search may move each, as in the originals. It leaves little to change but the speed.
_REACH = np.array(_Constants(0.05, 0.05, 0.05, 0.01, 0.05, 0.05, 0.05, 0.5, 0.1, 0.01))


def first(split: Split) -> Program:
    """The gains are published for a period of one tick. In a longer step, a sensor changes more."""
    for name in ("brakes", "scaled"):
        if split.options.get(name):
            raise UsageError(f"the sketch cannot drive a task with {name}=True")
    ticks = split.options.get("control_period", TICK) / TICK
    return _program(np.array(_FIRST._replace(steer_d=_FIRST.steer_d / ticks, accel_d=_FIRST.accel_d / ticks)))


def fitted(start: Program, samples: Samples, trials: int, seed: int) -> Program:
    """The constants within reach of these that best imitate the teacher."""
    turns = minimised(lambda turns: samples.disagreement(_moved(start, turns)), len(_REACH), trials, seed)
    return _moved(start, turns)


def neighbour(program: Program, rng: np.random.Generator) -> Program:
    """A random step, from a hundredth of the reach to all of it."""
    return _moved(program, 10 ** rng.uniform(-2, 0) * rng.uniform(-1, 1, len(_REACH)))


def _moved(program: Program, turns: Array) -> Program:
    return _program(_constants(program) + _REACH * turns)


def _program(values: Array) -> Program:
    constants = _Constants(*values.tolist())

    def pid(gains: tuple[float, ...], sensor: int, target: float, unit: float) -> Pid:
        return Pid(
            tuple(rounded(gain / unit) for gain in gains), (sensor,) * 3, (rounded(target * unit),) * 2
        )

    band = rounded(abs(constants.band))
    central = Join("and", Positive(band, ((-1.0, _POSITION),)), Positive(band, ((1.0, _POSITION),)))
    then, otherwise = (
        pid(constants[4:7], _RPM, constants.rpm + more, _RPM_UNIT) for more in (constants.boost, 0)
    )
    return pid(constants[:3], _POSITION, constants.line, 1), If(central, then, otherwise)


def _constants(program: Program) -> Array:
    """The inverse of `_program`."""
    match program:
        case Pid() as steer, If(Join(left=Positive(offset=band)), Pid() as then, Pid() as otherwise):
            high, rpm = (each.targets[0] / _RPM_UNIT for each in (then, otherwise))
            gains = (gain * _RPM_UNIT for gain in then.gains)
            return np.array([*steer.gains, steer.targets[0], *gains, rpm, high - rpm, band])
    raise ValueError("the program does not have the sketch's structure")
