"""How a program meets a task. The sandbox runs these classes, and exports carry their source."""

import collections
import inspect
import types
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np


class Driver:
    """Plays one episode at a time with a policy that is a generator, or a function called at each step."""

    def __init__(self, policy: Callable[..., Any], names: Sequence[Any] | None = None) -> None:
        self.policy = policy
        self.remembers = len(inspect.signature(policy).parameters) > 1
        self.named = self.namer(names) if names else None
        self.reset()

    @staticmethod
    def namer(names: Sequence[Any], made: dict[str, Any] = {}) -> Callable[[list[Any]], Any]:  # noqa: B006
        """Turns a list into a named tuple. A name given as (name, count) takes that many entries."""
        if str(names) not in made:
            fields, parts, start = [], [], 0
            for name in names:
                name, count = (name, None) if isinstance(name, str) else name
                fields.append(name)
                parts.append(start if count is None else slice(start, start + count))
                start += count or 1
            make: Any = collections.namedtuple("Observation", fields)._make  # type: ignore[misc]
            grouped = lambda values: make(map(tuple(values).__getitem__, parts))  # noqa: E731
            made[str(names)] = make if start == len(fields) else grouped
        return made[str(names)]  # type: ignore[no-any-return]

    def reset(self) -> None:
        """Call this before each episode."""
        self.memory: dict[Any, Any] = {}
        self.generator: Any = None
        self.done = False

    def act(self, observation: Any) -> Any:
        """The next action. Once the policy has nothing more to do, `done` is set and the action is None."""
        if self.named:
            observation = self.named(observation if type(observation) is list else observation.tolist())
        if self.generator is None:
            action = self.policy(observation, self.memory) if self.remembers else self.policy(observation)
            if not isinstance(action, types.GeneratorType):
                return action
            self.generator, observation = action, None
        try:
            return self.generator.send(observation)
        except StopIteration:
            self.done = True
            return None


class MazeView:
    """The `env` that a planning program is given: a private copy of one maze, under the paper's names."""

    def __init__(self, walls: Any, hero: Sequence[int], goal: Sequence[int], max_steps: int) -> None:
        self.env_height, self.env_width = walls.shape
        self.max_steps = int(max_steps)
        self.task = self.task_specific = self
        self.marker_position = (int(goal[0]), int(goal[1]))
        self._hero = row, column, direction = int(hero[0]), int(hero[1]), int(hero[2])
        self._state = state = np.zeros((16, *walls.shape), bool)
        state[direction, row, column] = True
        state[4] = walls
        state[5] = True  # plane 5 + k marks the cells with k markers
        state[(5, *self.marker_position)], state[(6, *self.marker_position)] = False, True

    def get_state(self) -> Any:
        return self._state

    def get_hero_pos(self) -> tuple[int, int, int]:
        return self._hero

    def _get_observation_dsl(self) -> Any:
        row, column, direction = self._hero
        ahead = [((-1, 0), (0, 1), (1, 0), (0, -1))[(direction + turn) % 4] for turn in (0, -1, 1)]
        clear = [not self._state[4, row + down, column + across] for down, across in ahead]
        return np.array([*clear, (row, column) == self.marker_position], float)
