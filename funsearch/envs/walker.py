"""A walker for the planning mazes: the primitives from which the mutator builds a plan."""

import random
from typing import Any


class Walker:
    """Walks the maze in thought and records its actions. It sees three cells and the goal's side."""

    __slots__ = ("_cell", "_goal", "_heading", "_limit", "_mark", "_steps", "_turns", "_walls", "actions")

    def __init__(self, env: Any) -> None:
        row, column, heading = env.task.get_hero_pos()
        goal_row, goal_column = env.task_specific.marker_position
        width = env.env_width
        self.actions: list[int] = []
        self._walls = env.task.get_state()[4].astype(bool, copy=False).ravel().data  # a view, not a copy
        self._steps = (-width, 1, width, -1) * 2  # doubled, so that heading + 1 needs no wrapping
        self._cell, self._heading = int(row * width + column), int(heading)
        self._goal = int(goal_row * width + goal_column)
        self._limit = env.max_steps
        self._turns = 0
        self._mark = -1

    def walking(self) -> bool:
        """False at the goal, at the step limit, or once the walk repeats itself with no coin flipped.

        Brent's method finds the repeat in constant memory. It only saves time: a walk whose next
        action depends on nothing but cell and heading would circle until the limit.
        """
        state = 4 * self._cell + self._heading
        turns = self._turns = self._turns + 1
        if state == self._mark or turns > self._limit or len(self.actions) >= self._limit:
            return False
        if not turns & (turns - 1):
            self._mark = state
        return True

    def move(self) -> None:
        self.actions.append(0)
        cell = self._cell + self._steps[self._heading]
        if not self._walls[cell]:
            self._cell = cell
            if cell == self._goal:
                self._limit = 0

    def turn_left(self) -> None:
        self.actions.append(1)
        self._heading = (self._heading - 1) & 3

    def turn_right(self) -> None:
        self.actions.append(2)
        self._heading = (self._heading + 1) & 3

    def coin(self, probability: float) -> bool:
        self._mark = -1
        return random.random() < probability

    @property
    def front_clear(self) -> bool:
        return not self._walls[self._cell + self._steps[self._heading]]

    @property
    def left_clear(self) -> bool:
        return not self._walls[self._cell + self._steps[self._heading - 1]]

    @property
    def right_clear(self) -> bool:
        return not self._walls[self._cell + self._steps[self._heading + 1]]

    @property
    def goal_ahead(self) -> bool:
        return self._goal_lies(self._heading)

    @property
    def goal_left(self) -> bool:
        return self._goal_lies((self._heading - 1) & 3)

    @property
    def goal_right(self) -> bool:
        return self._goal_lies((self._heading + 1) & 3)

    def _goal_lies(self, heading: int) -> bool:
        """Whether a step that way, walls aside, would bring the goal nearer."""
        width: int = self._steps[2]
        if heading & 1:
            offset = self._goal % width - self._cell % width
            return offset > 0 if heading == 1 else offset < 0
        offset = self._goal // width - self._cell // width
        return offset > 0 if heading == 2 else offset < 0
