"""Parking: drive a car out of a tight slot between two parked ones, into the lane on its left."""

import math
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from funsearch.envs import _checks, _stream, parking_drawing
from funsearch.envs._compiled import compiled
from funsearch.envs.world import Arrays, ArrayWorld, Info

_Array = NDArray[Any]

_HALF_LENGTH, _HALF_WIDTH = 2.5, 0.9
_PARKED_X, _PARKED_SIDE = 1.0, 0.1  # the parked cars' centres, and their sides towards the lane
_ROAD = (-5.0, 2.5)
_MARGIN = 0.2  # how near a parked car counts as touching it
_TOLERANCE = 0.05  # of each error, for crashing and for being at the goal
_GOAL_X = -0.8
_GOAL_STEPS = 10
_MAX_CONTROL = 5.0
_DT = 0.02
_MAX_COORDINATE = 1000.0

_FEATURES = ("x", "y", "heading", "front", "rear")
_CONTROLS = np.array([(v, u) for v in (-1, 0, 1) for u in (-1, 0, 1)]) * _MAX_CONTROL

# An episode is one row: its observation, and then these fields.
_X, _Y, _THETA, _GAP, _EX, _EY, _ETHETA, _CRASHED, _RETURN, _STEPS, _AT_GOAL, _FIELDS = range(10, 22)


@compiled
def _corner(s: _Array, cos: float, sin: float, index: int) -> tuple[float, float]:
    along = _HALF_LENGTH if index < 2 else -_HALF_LENGTH
    across = _HALF_WIDTH if index % 2 else -_HALF_WIDTH
    return s[_X] + along * cos + across * sin, s[_Y] + along * sin - across * cos


@compiled
def _clearances(x: float, y: float, gap: float) -> tuple[float, float]:
    """From a point to the front and the rear car, each of which extends without end away from the slot."""
    return max(gap - _HALF_LENGTH - y, _PARKED_SIDE - x), max(y - _HALF_LENGTH, _PARKED_SIDE - x)


@compiled
def _measure(s: _Array) -> tuple[float, float]:
    """Update the features and goal errors from the pose; return the collision and boundary errors."""
    x, y, theta, gap = s[_X], s[_Y], s[_THETA], s[_GAP]
    cos, sin = math.cos(theta), math.sin(theta)
    front = rear = leftmost = math.inf
    rightmost, collision = -math.inf, 0.0
    for index in range(4):
        corner_x, corner_y = _corner(s, cos, sin, index)
        ahead, behind = _clearances(corner_x, corner_y, gap)
        front, rear = min(front, ahead), min(rear, behind)
        leftmost, rightmost = min(leftmost, corner_x), max(rightmost, corner_x)
        collision += max(0.0, _MARGIN - ahead) + max(0.0, _MARGIN - behind)
    for along in (-_HALF_WIDTH, 0.0, _HALF_WIDTH):
        ahead, behind = _clearances(x + along * cos, y + along * sin, gap)
        collision += max(0.0, _HALF_WIDTH + _MARGIN - ahead) + max(0.0, _HALF_WIDTH + _MARGIN - behind)
    s[0], s[1], s[2], s[3], s[4] = x, y, 5 * theta, front, rear
    s[_EX] = max(0.0, x - _GOAL_X)
    s[_EY] = max(0.0, gap - 2 * _HALF_LENGTH - y)
    s[_ETHETA] = 5 * max(0.0, abs(theta - math.pi / 2) - 0.05)
    return collision, max(0.0, rightmost - _ROAD[1]) + max(0.0, _ROAD[0] - leftmost)


@compiled
def _remember_features(s: _Array) -> None:
    for index in range(5):
        s[5 + index] = s[index]


@compiled
def _new_episode(x: float, y: float, theta: float, gap: float) -> _Array:
    s = np.zeros(_FIELDS)
    s[_X], s[_Y], s[_THETA], s[_GAP] = x, y, theta, gap
    _measure(s)
    _remember_features(s)
    return s


@compiled
def _control(value: float) -> float:
    return float(np.rint(1000 * min(max(value, -_MAX_CONTROL), _MAX_CONTROL)) / 1000)


@compiled
def move(s: _Array, speed: float, steering: float) -> tuple[float, float]:
    """Drive an episode's row one step, whatever it hits; return the collision and boundary errors."""
    speed, slip = _control(speed), math.atan(0.5 * math.tan(_control(steering) / 10))
    s[_X] += speed * math.cos(s[_THETA] + slip) * _DT
    s[_Y] += speed * math.sin(s[_THETA] + slip) * _DT
    s[_THETA] += speed / _HALF_LENGTH * math.sin(slip) * _DT
    _remember_features(s)
    return _measure(s)


@compiled
def goal_errors(s: _Array) -> tuple[float, float, float]:
    """How far an episode's row is from the goal in x, y and heading."""
    return s[_EX], s[_EY], s[_ETHETA]


@compiled
def _step(
    state: _Array, controls: _Array, limit: int, rewards: _Array, terminated: _Array, truncated: _Array
) -> bool:
    """Advance the unfinished episodes; or return False, with nothing changed, if a control is not finite."""
    for value in controls.flat:
        if not math.isfinite(value):
            return False
    for i in range(len(state)):
        if terminated[i] or truncated[i]:
            continue
        s = state[i]
        collision, boundary = move(s, controls[i, 0], controls[i, 1])
        if collision > _TOLERANCE or boundary > _TOLERANCE:
            rewards[i], terminated[i], s[_CRASHED] = -10 * limit, True, 1
        elif max(s[_EX], s[_EY], s[_ETHETA]) <= _TOLERANCE:
            s[_AT_GOAL] += 1
            rewards[i], terminated[i] = 10 * limit, s[_AT_GOAL] >= _GOAL_STEPS
        else:
            rewards[i] = -2 * s[_EX] - min(1.0, s[_EY]) - 1
        s[_RETURN] += rewards[i]
        s[_STEPS] += 1
        truncated[i] = s[_STEPS] >= limit
    return True


def _read_gap(value: Any) -> float:
    return _checks.number("gap", value, 4 * _HALF_LENGTH, _MAX_COORDINATE)


class Parking(ArrayWorld):
    """`gap` is the range of distances between the parked cars' centres, or one distance.

    An action is `[speed, steering]`, rounded to three decimals and clipped to ±5. With `discrete`, it is
    `3 * i + j` for the i-th speed and j-th steering of -5, 0 and 5.
    """

    observation_names = (*_FEATURES, *(f"previous_{name}" for name in _FEATURES))
    instance_options = ("gap",)
    max_steps: int

    def __init__(
        self, episodes: int, *, gap: Any = (12.0, 13.5), max_steps: int = 5000, discrete: bool = False
    ) -> None:
        self.gap = _checks.interval("gap", gap, _read_gap) if _checks.is_list(gap) else (_read_gap(gap),) * 2
        self.max_steps = _checks.integer("max_steps", max_steps, 1, _checks.MAX_STEPS)
        self._discrete = _checks.flag("discrete", discrete)
        super().__init__(episodes, self.gap)
        self.trace_fields = {name: name for name in _FEATURES}
        # No feature can get further than this from zero before the limit.
        reach = 5 * _MAX_COORDINATE + self.max_steps * _MAX_CONTROL * _DT
        self.observation_space = spaces.Box(-reach, reach, (len(self.observation_names),), np.float64)
        if discrete:
            self.action_space = spaces.Discrete(len(_CONTROLS))
        else:
            self.action_space = spaces.Box(-_MAX_CONTROL, _MAX_CONTROL, (2,), np.float64)

    def generate(self, seed: int) -> Arrays:
        _stream.restart(seed)
        offset, tilt, share = _stream.uniform(), _stream.uniform(), _stream.uniform()
        x, theta = _PARKED_X + 0.08 * (offset - 0.5), math.pi / 2 + 0.08 * (tilt - 0.5)
        return (_new_episode(x, 5.21, theta, self.gap[0] + share * (self.gap[1] - self.gap[0])),)

    def parse(self, instance: Any) -> Arrays:
        pose = _checks.items("state", _checks.field(instance, "state"), "[x, y, theta]", 3)
        x, y, theta = (_checks.number("each of state", v, -_MAX_COORDINATE, _MAX_COORDINATE) for v in pose)
        return (_new_episode(x, y, theta, _read_gap(_checks.field(instance, "gap"))),)

    def step(self, actions: Any) -> NDArray[np.float64]:
        controls, rewards = self._controls(actions), np.zeros(self.episodes)
        if not _step(self.arrays[0], controls, self.max_steps, rewards, self.terminated, self.truncated):
            wrong = controls[~np.isfinite(controls).all(axis=1)][0]
            raise _checks.refusal("an action", "two finite numbers", wrong.tolist())
        return rewards

    def _controls(self, actions: Any) -> NDArray[np.float64]:
        if self._discrete:
            checked = _checks.discrete_actions(actions, self.episodes, len(_CONTROLS))
            if checked.view(np.uint64).max() >= len(_CONTROLS):  # a negative action becomes a huge one
                raise _checks.bad_discrete_actions(checked, self.episodes, len(_CONTROLS))
            controls: NDArray[np.float64] = _CONTROLS.take(checked, axis=0)
            return controls
        array = np.asarray(actions)
        if array.shape != (self.episodes, 2) or array.dtype.kind not in "fiub":
            raise _checks.refusal(
                "actions", f"[speed, steering] for each of {self.episodes} episodes", actions
            )
        return array.astype(np.float64, order="C")

    def observe(self) -> NDArray[np.float64]:
        return self.arrays[0][:, :_X].copy()

    def info(self) -> Info:
        fields = self.arrays[0].T.copy()
        return {
            "state": fields[_X:_GAP].T,
            "success": fields[_RETURN] > 0.0,
            "crashed": fields[_CRASHED].astype(np.bool_),
            "ex": fields[_EX],
            "ey": fields[_EY],
            "etheta": fields[_ETHETA],
            "gap": fields[_GAP],
        }

    def render(self, slot: int, mode: str) -> Any:
        return (parking_drawing.text if mode == "ansi" else parking_drawing.image)(self._scene(slot))

    def trail_point(self, slot: int) -> tuple[float, float, float]:
        return parking_drawing.trail_point(self._scene(slot))

    def _scene(self, slot: int) -> parking_drawing.Scene:
        s = self.arrays[0][slot].tolist()
        return parking_drawing.Scene(
            car=(s[_X], s[_Y], s[_THETA]),
            parked=((_PARKED_X, 0.0, math.pi / 2), (_PARKED_X, s[_GAP], math.pi / 2)),
            half_size=(_HALF_LENGTH, _HALF_WIDTH),
            road=_ROAD,
            goal_corner=(_GOAL_X, s[_GAP] - 2 * _HALF_LENGTH),
            crashed=bool(s[_CRASHED]),
        )
