"""Reference for four_corner: follow the walls, and leave a marker at each turn."""

from collections.abc import Generator
from typing import Any

MOVE, TURN_LEFT, TURN_RIGHT, PICK, PUT = range(5)


def policy(obs: Any) -> Generator[int, Any, None]:
    while True:
        while obs.front_clear:
            obs = yield MOVE
        obs = yield PUT
        obs = yield TURN_LEFT
