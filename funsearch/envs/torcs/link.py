"""What the environment needs of a simulator, be it a process of ours or an SCR server."""

from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

TICK = 0.02  # seconds between two calls of a robot; rounding in TORCS makes it 0.022 at times
RAYS = 19
SENSORS = 29


class Command(NamedTuple):
    steer: float
    accel: float
    brake: float
    hold: float  # seconds
    gear: int


class Reading(NamedTuple):
    time: float  # simulated seconds since the start
    lap_time: float
    last_lap: float
    distance: float  # metres along the track, from the starting grid
    damage: float
    x: float  # x, y and yaw are NaN where the simulator does not tell
    y: float
    yaw: float
    angle: float  # the three sensors that the rules read
    track_pos: float
    speed: float
    sensors: NDArray[np.float32]


class Link(Protocol):
    length: float  # of one lap, in metres
    lead_in: float  # from the starting grid to the line

    def reset(self) -> Reading: ...

    def step(self, command: Command) -> Reading: ...

    def close(self) -> None: ...
