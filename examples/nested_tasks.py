"""Reference for nested_tasks: a stack of the pending tasks."""

from collections.abc import Generator
from typing import Any

FINISHED = IDLE = 4


def policy(obs: Any) -> Generator[int, Any, None]:
    pending = [IDLE]
    while True:
        if obs.event == FINISHED:
            pending.pop()
        else:
            pending.append(obs.event)
        obs = yield pending[-1]
