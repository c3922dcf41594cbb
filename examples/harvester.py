"""Reference for harvester: go to the right-hand wall, then sweep the rows to and fro."""

from collections.abc import Generator
from typing import Any

MOVE, TURN_LEFT, TURN_RIGHT, PICK, PUT = range(5)


def policy(obs: Any) -> Generator[int, Any, None]:
    while obs.front_clear:
        obs = yield MOVE
    obs = yield TURN_LEFT
    obs = yield TURN_LEFT
    while True:
        for turn in (TURN_RIGHT, TURN_LEFT):
            obs = yield PICK
            while obs.front_clear:
                obs = yield MOVE
                obs = yield PICK
            obs = yield turn
            obs = yield MOVE
            obs = yield turn
