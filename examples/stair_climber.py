"""Reference for stair_climber: up, then across."""

from collections.abc import Generator
from typing import Any

MOVE, TURN_LEFT, TURN_RIGHT, PICK, PUT = range(5)


def policy(obs: Any) -> Generator[int, Any, None]:
    while True:
        for action in (TURN_LEFT, MOVE, TURN_RIGHT, MOVE):  # noqa: UP028 - a tuple cannot be sent observations
            yield action
