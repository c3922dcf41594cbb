"""How a program meets a task. The sandbox runs these classes, and exports carry their source."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

# Imports are local so that, in an export, they cannot collide with a program's own names.


class Driver:
    """Plays one episode at a time with a policy that is a generator, or a function called at each step."""

    _namers: ClassVar[dict[str, Callable[[Any], Any]]] = {}

    def __init__(self, policy: Callable[..., Any], names: Sequence[Any] | None = None) -> None:
        import inspect

        self.policy = policy
        second = list(inspect.signature(policy).parameters.values())[1:2]
        self.remembers = any(
            each.kind <= each.POSITIONAL_OR_KEYWORD and (each.default is each.empty or each.name == "memory")
            for each in second
        )
        if names and str(names) not in self._namers:
            self._namers[str(names)] = self._namer(names)
        self.named = self._namers.get(str(names))
        self.reset()

    @staticmethod
    def _namer(names: Sequence[Any]) -> Callable[[Any], Any]:
        """Turns a list into a named tuple. A name given as (name, count) takes that many entries."""
        import functools

        fields, parts, start = [], [], 0
        for entry in names:
            name, count = (entry, None) if isinstance(entry, str) else entry
            fields.append(name)
            parts.append(start if count is None else slice(start, start + count))
            start += count or 1
        make = functools.partial(tuple.__new__, Driver._observation_type(fields))
        if all(isinstance(part, int) for part in parts):
            return make
        return lambda values: make(map(tuple(values).__getitem__, parts))

    @staticmethod
    def _observation_type(fields: list[str]) -> type:
        """A named tuple that can also be read as a dictionary, which is many a model's first guess."""
        import collections

        places, entry = {name: place for place, name in enumerate(fields)}, tuple.__getitem__
        methods: dict[str, Any] = {
            "__slots__": (),
            "__getitem__": lambda self, key: entry(self, places[key] if isinstance(key, str) else key),
            "__contains__": lambda self, key: key in (places if isinstance(key, str) else tuple(self)),
            "get": lambda self, key, default=None: self[key] if key in places else default,
            "keys": lambda self: places.keys(),
            "values": lambda self: tuple(self),
            "items": lambda self: list(zip(fields, self, strict=False)),
        }
        base = collections.namedtuple("Observation", fields)  # type: ignore[misc]
        return type("Observation", (base,), {name: methods[name] for name in methods if name not in places})

    def reset(self, env: Any = None) -> None:
        """Call this before each episode."""
        self.space: Any = getattr(env, "action_space", None)
        self.memory: dict[Any, Any] = {}
        self.play: Callable[[Any], Any] = self._call  # a generator's `send` takes its place

    def _call(self, observation: Any) -> Any:
        try:
            action = self.policy(observation, self.memory) if self.remembers else self.policy(observation)
        except StopIteration as error:  # only a generator may end its episode
            raise RuntimeError("the policy raised StopIteration") from error
        if not hasattr(action, "send"):
            return action
        self.play = action.send
        return self.play(None)

    def act(self, observation: Any) -> Any:
        """The next action, or None once the policy has nothing more to do."""
        if self.named:
            observation = self.named(observation.tolist() if hasattr(observation, "tolist") else observation)
        try:
            action = self.play(observation)
        except StopIteration:
            return None
        if getattr(self.space, "shape", None) is None:
            return action
        import numpy as np

        if hasattr(self.space, "low"):  # as in the search, an action is fitted to a Box
            action = np.clip(np.reshape(action, self.space.shape), self.space.low, self.space.high)
        elif self.space.shape == ():
            return int(action)
        return np.asarray(action, self.space.dtype)


class MazeView:
    """The `env` that a planning program is given: a private copy of one maze, under the paper's names."""

    def __init__(self, walls: Any, hero: Sequence[int], goal: Sequence[int], max_steps: int) -> None:
        import numpy as np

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
        import numpy as np

        row, column, direction = self._hero
        ahead = [((-1, 0), (0, 1), (1, 0), (0, -1))[(direction + turn) % 4] for turn in (0, -1, 1)]
        clear = [not self._state[4, row + down, column + across] for down, across in ahead]
        return np.array([*clear, (row, column) == self.marker_position], float)


class Planner:
    """Plays the plan that a program makes at the start of a maze."""

    def __init__(self, get_action: Callable[[MazeView], Sequence[int]]) -> None:
        self.get_action = get_action

    def reset(self, env: Any) -> None:
        """Call this after each `env.reset()`."""
        self.plan = iter(self.get_action(MazeView(*(part[0] for part in env.unwrapped.maps()))))

    def act(self, observation: Any) -> int | None:
        """The next action, or None when the plan has run out."""
        return next(self.plan, None)
