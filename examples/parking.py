"""Reference for parking: rock to and fro until the car is out of the slot, then straighten up."""

from collections.abc import Generator
from typing import Any

STRAIGHT = 7.854


def policy(obs: Any) -> Generator[tuple[float, float], Any, None]:
    speed = 5.0
    while obs.x > -1.2 or speed < 0:
        if obs.front < 0.3 and speed > 0:
            speed = -5.0
        elif obs.rear < 0.3:
            speed = 5.0
        obs = yield speed, speed  # left lock forward, right lock back: both turn the nose out
    while obs.heading > STRAIGHT + 0.15:
        obs = yield 5.0, -5.0
    while True:
        obs = yield 5.0, 0.0
