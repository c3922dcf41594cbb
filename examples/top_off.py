"""Reference for top_off: walk along the row, and add to each marker."""

from collections.abc import Generator
from typing import Any

MOVE, TURN_LEFT, TURN_RIGHT, PICK, PUT = range(5)


def policy(obs: Any) -> Generator[int, Any, None]:
    while True:
        if obs.markers_present:
            obs = yield PUT
        obs = yield MOVE
