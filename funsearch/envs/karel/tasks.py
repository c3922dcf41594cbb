"""The Karel tasks: each adds its defaults, starts and choice of reward to one world."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property
from itertools import combinations, count
from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from funsearch.envs import _checks, _stream
from funsearch.envs.catalogues import Catalogue
from funsearch.envs.karel import catalogues, layouts, mazes, rules
from funsearch.envs.karel.layouts import Grid, Layout
from funsearch.envs.world import Arrays, ArrayWorld, Info

_NO_GUIDE = np.zeros((0, 0), np.int32)
_LEAPS_TARGETS = 0.25  # the chance of a marker on each cell of TopOff's row but the last
_OBSERVERS = {
    "perceptions": rules.perceptions,
    "last_action": rules.last_action,
    "grid": rules.planes,
    "window": rules.window,
}


class _Karel(ArrayWorld):
    """Arguments that are left out take the paper's training values."""

    side: ClassVar[int]
    limit: ClassVar[int | None]
    reward_rules: ClassVar[Mapping[str, int]]  # the first is the default
    rulesets: ClassVar[Mapping[str, int]]  # the rules of other code bases, each with its one reward
    cataloguer: ClassVar[Callable[..., Catalogue]]
    min_side: ClassVar[int] = 5
    observations: ClassVar[tuple[str, ...]] = ("perceptions", "last_action", "grid")
    start_modes: ClassVar[tuple[str, ...]] = ("random", "paper")
    second_draw: ClassVar[bool] = True  # the authors' instance for a seed is the second that its stream gives
    instance_options = ("height", "width", "max_steps", "starts")
    picture_legend = "# wall, . floor, a digit that many markers, G the goal, ^ > v < the hero"

    def __init__(
        self,
        episodes: int,
        *,
        height: int | None = None,
        width: int | None = None,
        max_steps: int | None = None,
        reward_mode: str | None = None,
        observation: str = "perceptions",
        starts: str = "random",
        ruleset: str = "default",
    ) -> None:
        self.height, self.width = self._side("height", height), self._side("width", width)
        self.max_steps = self.limit
        if max_steps is not None:
            self.max_steps = _checks.integer("max_steps", max_steps, 1, _checks.MAX_STEPS)
        modes = list(self.reward_rules)
        mode = modes[0] if reward_mode is None else _checks.choice("reward_mode", reward_mode, modes)
        self.ruleset = _checks.choice("ruleset", ruleset, ["default", *self.rulesets])
        if reward_mode is not None and ruleset != "default":
            raise ValueError(f"ruleset={ruleset!r} has its own reward, so it takes no reward_mode")
        self.rule = self.rulesets.get(ruleset, self.reward_rules[mode])
        self._paper_starts = _checks.choice("starts", starts, self.start_modes) == "paper"
        if self._paper_starts and not self.height == self.width == self.side:
            raise ValueError(f"starts='paper' needs the paper's grid of {self.side}x{self.side}")
        self._check_shape()
        super().__init__(episodes, (self.height, self.width, self.max_steps, self.rule, starts))
        self._observer = _OBSERVERS[_checks.choice("observation", observation, self.observations)]
        self.observation_space = space = _observation_space(observation, self.height, self.width)
        self._blank = (episodes, *space.shape), space.dtype
        self.action_space = spaces.Discrete(rules.ACTIONS)
        if observation == "perceptions":
            self.observation_names = ("front_clear", "left_clear", "right_clear", "markers_present")
        flags = {name: name for name in self.observation_names or ()}
        self.trace_fields = {"hero": "row, column, heading (0 north, 1 east)"} | flags

    def _side(self, name: str, value: int | None) -> int:
        return self.side if value is None else _checks.integer(name, value, self.min_side, layouts.MAX_SIDE)

    def _check_shape(self) -> None:
        """Refuse a height and width that the task's generator cannot use."""

    @abstractmethod
    def _random_layout(self) -> Layout: ...

    @abstractmethod
    def _paper_layout(self, seed: int) -> Layout:
        """Entry `seed`, modulo their number, of the paper's training starts."""

    def _read(self, instance: Any) -> Layout:
        return layouts.read(instance)

    def _pack(self, layout: Layout) -> Arrays:
        grid, hero, markers, goal, _ = layout
        fields = [*hero, *goal, *grid.shape, grid.size, self.max_steps or 0, markers, 0, 0, 0, 0]
        return grid, np.array(fields, np.int64), _NO_GUIDE

    def generate(self, seed: int) -> Arrays:
        if self._paper_starts:
            return self._pack(self._paper_layout(seed))
        _stream.restart(seed)
        if self.second_draw:
            self._random_layout()
        return self._pack(self._random_layout())

    def parse(self, instance: Any) -> Arrays:
        layout = self._read(instance)
        if self._observer is rules.planes and layout.grid.shape != (self.height, self.width):
            raise ValueError(f"observation='grid' needs an instance of {self.height}x{self.width} cells")
        return self._pack(layout)

    def step(self, actions: Any) -> NDArray[np.float64]:
        checked = _checks.discrete_actions(actions, self.episodes, rules.ACTIONS)
        rewards = np.zeros(self.episodes)
        cells, state, guide = self.arrays
        if not rules.step(self.rule, cells, state, guide, checked, rewards, self.terminated, self.truncated):
            raise _checks.bad_discrete_actions(checked, self.episodes, rules.ACTIONS)
        return rewards

    def observe(self) -> NDArray[Any]:
        observations = np.zeros(*self._blank)
        self._observer(self.arrays[0], self.arrays[1], observations)
        return observations

    def info(self) -> Info:
        state = self.arrays[1].copy()
        success = state[:, rules.SUCCESS].astype(np.bool_)
        return {"hero": state[:, :3], "success": success, "size": state[:, rules.SIZE]}

    def catalogue(self) -> Catalogue:
        return type(self).cataloguer(self)

    def situation(self) -> Arrays:
        """Views of each episode's cells and hero, which are all that an action changes, and of its limit."""
        cells, state, _ = self.arrays
        return cells, state[:, :3], state[:, rules.LIMIT]

    def trail_point(self, slot: int) -> tuple[float, float, float]:
        """Where Karel is, as shares of the picture's width and height. The view never slides."""
        state = self.arrays[1][slot].tolist()
        return (state[1] + 0.5) / state[rules.WIDTH], (state[0] + 0.5) / state[rules.HEIGHT], 0.0

    def render(self, slot: int, mode: str) -> Any:
        from funsearch.envs.karel import drawing

        state = self.arrays[1][slot].tolist()
        grid = self.arrays[0][slot, : state[rules.HEIGHT], : state[rules.WIDTH]]
        draw = drawing.text if mode == "ansi" else drawing.image
        return draw(grid, state[:3], (state[rules.GOAL_ROW], state[rules.GOAL_COLUMN]))


def _observation_space(observation: str, height: int, width: int) -> spaces.Box | spaces.MultiBinary:
    last_action = rules.ACTIONS + 1
    if observation == "last_action":
        return spaces.Box(0, 1, (4 + last_action,), np.float32)
    if observation == "grid":
        return spaces.Box(0, 1, (rules.PLANES, height, width), np.uint8)
    if observation == "window":
        return spaces.Box(-1, 1, (2 + rules.WINDOW**2 + last_action,), np.float32)
    return spaces.MultiBinary(4)


class _GoalTask(_Karel):
    def _read(self, instance: Any) -> Layout:
        layout = layouts.read(instance)
        return layout._replace(goal=layouts.read_cell("goal", _checks.field(instance, "goal"), layout.grid))


class StairClimber(_GoalTask):
    """Climb the stairs to the marker."""

    side, limit = 12, 50
    reward_rules: ClassVar = {"sparse": rules.GOAL}
    rulesets: ClassVar = {"leaps": rules.LEAPS_STAIRS}
    cataloguer = catalogues.Stairs
    _pairs = tuple(combinations(range(1, side - 1), 2))

    def _check_shape(self) -> None:
        if self.height != self.width:
            raise ValueError(f"StairClimber needs a square grid, not {self.height}x{self.width}")

    def _random_layout(self) -> Layout:
        start = _stream.integer(1, self.width - 3)
        return layouts.stairs(self.width, start, _stream.integer(start + 1, self.width - 2))

    def _paper_layout(self, seed: int) -> Layout:
        return layouts.stairs(self.side, *self._pairs[seed % len(self._pairs)])


class Maze(_GoalTask):
    """Reach the marker through corridors one cell wide."""

    side = 8
    limit: ClassVar[int | None] = 100
    reward_rules: ClassVar = {"sparse": rules.GOAL, "shaped": rules.GOAL_SHAPED}
    rulesets: ClassVar[Mapping[str, int]] = {"authors": rules.FIRST_MARKER, "leaps": rules.LEAPS_MAZE}
    observations = (*_Karel.observations, "window")
    cataloguer: ClassVar[Callable[..., Catalogue]] = catalogues.TreeMazes

    def _carve(self, grid: Grid) -> None:
        mazes.carve_tree(grid, False)

    def _random_layout(self) -> Layout:
        grid = np.full((self.height, self.width), rules.WALL, np.int8)
        self._carve(grid)
        return layouts.maze(grid, mazes.random_goal(grid))

    def _paper_layout(self, seed: int) -> Layout:
        grids = _paper_mazes()
        turn, index = divmod(seed, len(grids))
        goals = [(row, column) for row, column in np.argwhere(grids[index] == 0).tolist()]
        goals.remove((self.side - 2, 1))
        return layouts.maze(grids[index], goals[turn % len(goals)])

    def _pack(self, layout: Layout) -> Arrays:
        grid, state, guide = super()._pack(layout)
        shaped = self.rule == rules.GOAL_SHAPED
        if shaped or self.max_steps is None:
            distances = rules.distances_to(grid, *layout.goal)
            state[rules.PROGRESS] = moves = distances[layout.hero[:2]]
            if moves < 0:
                raise ValueError("the instance has no path from hero to goal")
            state[rules.LIMIT] = self.max_steps or 2 * moves + 2
            guide = distances if shaped else guide
        return grid, state, guide

    def maps(self) -> Arrays:
        cells, state, _ = self.arrays
        walls = cells[:, : state[:, rules.HEIGHT].max(), : state[:, rules.WIDTH].max()] == rules.WALL
        goal = state[:, [rules.GOAL_ROW, rules.GOAL_COLUMN]]
        return walls, state[:, :3].copy(), goal, state[:, rules.LIMIT].copy()

    def shapes(self) -> list[list[int]]:
        """Each maze's height and width. In `maps`, smaller mazes are padded with walls."""
        return self.arrays[1][:, [rules.HEIGHT, rules.WIDTH]].tolist()  # type: ignore[no-any-return]


@cache
def _paper_mazes() -> list[Grid]:
    """The first five distinct mazes that the generator makes."""
    grids: dict[bytes, Grid] = {}
    maze, seeds = Maze(1), count()
    while len(grids) < 5:
        grid = np.minimum(maze.generate(next(seeds))[0], 0)
        grids[grid.tobytes()] = grid
    return list(grids.values())


class SparseMaze(Maze):
    """Reach the marker across a field of small obstacles."""

    side, limit = 20, 1000
    rulesets: ClassVar = {}
    cataloguer = catalogues.OpenMazes
    start_modes = ("random",)

    def _carve(self, grid: Grid) -> None:
        mazes.carve_tree(grid, True)


class DeepMaze(Maze):
    """Reach the marker through corridors with loops, by default in 2L + 2 steps for a path of L moves."""

    side, limit, min_side = 19, None, 7
    rulesets: ClassVar = {}
    cataloguer = catalogues.OpenMazes
    start_modes = ("random",)
    second_draw = False

    def _carve(self, grid: Grid) -> None:
        mazes.carve_deep(grid)


class TopOff(_Karel):
    """Put a second marker on each one in the bottom row, and end in the bottom right corner."""

    side, limit, min_side = 12, 100, 3
    cataloguer = catalogues.TopOffs
    reward_rules: ClassVar = {"dense": rules.TOP_OFF_DENSE, "sparse": rules.TOP_OFF_SPARSE}
    rulesets: ClassVar = {"leaps": rules.LEAPS_TOP_OFF}

    def _check_shape(self) -> None:
        _checks.integer("width", self.width, 6, layouts.MAX_SIDE)

    def _random_layout(self) -> Layout:
        if self.ruleset == "leaps":
            marked = [column for column in range(1, self.width - 2) if _stream.uniform() < _LEAPS_TARGETS]
            return layouts.top_off(self.height, self.width, marked)
        columns = np.arange(2, self.width - 2)
        _stream.shuffle(columns)
        targets = columns[: _stream.integer(1, self.width - 5)]
        return layouts.top_off(self.height, self.width, targets.tolist())

    def _paper_layout(self, seed: int) -> Layout:
        columns = range(2, self.side - 2)
        subset = seed % (2 ** len(columns) - 1) + 1
        return layouts.top_off(
            self.side, self.side, [c for bit, c in enumerate(columns) if subset >> bit & 1]
        )

    def _read(self, instance: Any) -> Layout:
        layout = layouts.read(instance)
        listed = _checks.items("targets", _checks.field(instance, "targets"), "a list of cells")
        targets = [layouts.read_cell("a target", target, layout.grid) for target in listed]
        bottom = len(layout.grid) - 2
        if any(row != bottom for row, _ in targets):
            raise ValueError(f"targets must lie in the bottom row, {bottom}")
        return layout._replace(targets=tuple(column for _, column in targets))

    def _pack(self, layout: Layout) -> Arrays:
        height, width = layout.grid.shape
        grid, state, _ = super()._pack(layout._replace(goal=(height - 2, width - 2)))
        wanted = np.zeros((1, width), np.int32)
        wanted[0].put(layout.targets, 2)
        return grid, state, wanted


class _RoomTask(_Karel):
    cataloguer = catalogues.Rooms
    markers: ClassVar[int]
    paper_columns: ClassVar[tuple[int, ...]]
    leaps_column: ClassVar[int]

    @property
    def columns(self) -> range:
        """Those in which a random episode may start."""
        if self.ruleset == "leaps":
            return range(self.leaps_column, self.leaps_column + 1)
        return range(2, self.width - 2)

    def _random_layout(self) -> Layout:
        column = _stream.integer(self.columns[0], self.columns[-1])
        return layouts.room(self.height, self.width, column, self.markers)

    @cached_property
    def seeds(self) -> Sequence[int]:
        """One for each of the few starts: FourCorner's episodes can be too short to generate each anew."""
        if self._paper_starts:
            return range(len(self.paper_columns))
        by_column: dict[int, int] = {}
        seeds = count()
        while len(by_column) < len(self.columns):
            seed = next(seeds)
            by_column[self.generate(seed)[1][rules.COLUMN]] = seed
        return list(by_column.values())

    def _paper_layout(self, seed: int) -> Layout:
        column = self.paper_columns[seed % len(self.paper_columns)]
        return layouts.room(self.side, self.side, column, self.markers)


class FourCorner(_RoomTask):
    """Put one marker in each corner, and none elsewhere."""

    side, limit, markers = 12, 100, 0
    reward_rules: ClassVar = {"dense": rules.CORNERS_DENSE, "sparse": rules.CORNERS_SPARSE}
    rulesets: ClassVar = {"leaps": rules.LEAPS_CORNERS}
    leaps_column = 2
    paper_columns = (9, 5, 9, 2, 8, 8, 3, 6, 6, 6)


class Harvester(_RoomTask):
    """Pick up the marker on every cell."""

    side, limit, markers = 8, 200, 1
    reward_rules: ClassVar = {"dense": rules.HARVEST}
    rulesets: ClassVar = {"leaps": rules.LEAPS_HARVEST}
    leaps_column = 1
    paper_columns = (5, 5, 5, 2, 4, 4, 3, 2, 2, 2)
