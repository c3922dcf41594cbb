"""Reference for deep_maze: breadth-first search over cell and heading, which finds the fewest actions."""

from collections import deque
from typing import Any

State = tuple[int, int, int]


def get_action(env: Any) -> list[int]:
    walls = env.task.get_state()[4].astype(bool)
    goal = tuple(env.task_specific.marker_position)
    state = start = tuple(env.task.get_hero_pos())
    came_from: dict[State, tuple[State, int]] = {start: (start, 0)}
    frontier = deque([start])
    while state[:2] != goal:
        row, column, heading = state = frontier.popleft()
        ahead = (row + (-1, 0, 1, 0)[heading], column + (0, 1, 0, -1)[heading], heading)
        for action, after in enumerate(
            [ahead, (row, column, (heading - 1) % 4), (row, column, (heading + 1) % 4)]
        ):
            if after not in came_from and not walls[after[:2]]:
                came_from[after] = (state, action)
                frontier.append(after)

    actions = []
    while state != start:
        state, action = came_from[state]
        actions.append(action)
    return actions[::-1]
