"""Reference for sparse_maze: breadth-first search over cells, then the turns that follow its path."""

from collections import deque
from typing import Any

STEPS = ((-1, 0), (0, 1), (1, 0), (0, -1))  # by heading
TURNS: tuple[list[int], ...] = ([], [2], [2, 2], [1])  # by quarter turns clockwise


def get_action(env: Any) -> list[int]:
    walls = env.task.get_state()[4].astype(bool)
    row, column, heading = env.task.get_hero_pos()
    goal = tuple(env.task_specific.marker_position)

    # Searching from the goal leaves, for each cell, the heading of its next step.
    onward = {goal: 0}
    frontier = deque([goal])
    while frontier and (row, column) not in onward:
        reached = frontier.popleft()
        for direction, (down, right) in enumerate(STEPS):
            cell = (reached[0] - down, reached[1] - right)
            if cell not in onward and not walls[cell]:
                onward[cell] = direction
                frontier.append(cell)

    actions = []
    while (row, column) != goal:
        direction = onward[row, column]
        actions += [*TURNS[(direction - heading) % 4], 0]
        row, column, heading = row + STEPS[direction][0], column + STEPS[direction][1], direction
    return actions
