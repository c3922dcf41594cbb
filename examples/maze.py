"""Reference for maze: keep the right hand on the wall, one step at a time, with no memory."""

from collections.abc import Generator
from typing import Any

MOVE, TURN_LEFT, TURN_RIGHT, PICK, PUT = range(5)


def policy(obs: Any) -> Generator[int, Any, None]:
    while True:
        if obs.right_clear:
            obs = yield TURN_RIGHT
        obs = yield MOVE if obs.front_clear else TURN_LEFT
