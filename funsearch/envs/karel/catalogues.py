"""Listing and simplifying the instances of the Karel tasks."""

from collections.abc import Iterator, Sequence
from itertools import combinations, permutations
from typing import Any

import numpy as np

from funsearch.envs.catalogues import Catalogue, Layout
from funsearch.envs.karel import layouts, rules
from funsearch.envs.karel.layouts import Cell, Grid

_AROUND = ((-1, 0), (1, 0), (0, -1), (0, 1))
_SYMBOLS = np.array(list(".123456789#"))  # by marker count; a wall's -1 is the last
_MOST_ROOMS = 16  # a maze with more has millions of instances


class _Grids(Catalogue):
    is_grid = True

    def __init__(self, world: Any) -> None:
        super().__init__()
        self._world, self._height, self._width = world, world.height, world.width

    def layout(self, seed: int) -> Layout:
        grid, state, _ = self._world.generate(seed)
        fields = state.tolist()
        goal = fields[rules.GOAL_ROW], fields[rules.GOAL_COLUMN]
        return self._written(layouts.Layout(grid, tuple(fields[:3]), 0, goal))

    def _written(self, start: layouts.Layout) -> Layout:
        return {"grid": ["".join(row) for row in _SYMBOLS[start.grid].tolist()], "hero": list(start.hero)}


class Rooms(_Grids):
    def listing(self) -> Iterator[Layout]:
        for column in self._world.columns:
            yield self._written(layouts.room(self._height, self._width, column, self._world.markers))


class TopOffs(_Grids):
    unit = "markers"

    def _written(self, start: layouts.Layout) -> Layout:
        return super()._written(start) | {"targets": np.argwhere(start.grid > 0).tolist()}

    def listing(self) -> Iterator[Layout]:
        first, fewest = (1, 0) if self._world.ruleset == "leaps" else (2, 1)
        columns = range(first, self._width - 2)
        for count in range(fewest, len(columns) + 1):
            yield from map(self._with_targets, combinations(columns, count))

    def parts(self, layout: Layout) -> list[int]:
        return [column for _, column in layout["targets"]]

    def without(self, layout: Layout, parts: Sequence[int]) -> Layout | None:
        kept = [column for column in self.parts(layout) if column not in parts]
        return self._with_targets(kept) if kept else None

    def _with_targets(self, columns: Sequence[int]) -> Layout:
        return self._written(layouts.top_off(self._height, self._width, list(columns)))


class _Goals(_Grids):
    def _written(self, start: layouts.Layout) -> Layout:
        return super()._written(start) | {"goal": list(start.goal)}


class Stairs(_Goals):
    def listing(self) -> Iterator[Layout]:
        for start, goal in combinations(range(1, self._width - 1), 2):
            yield self._written(layouts.stairs(self._width, start, goal))


class OpenMazes(_Goals):
    """Mazes that may have loops and open spaces, so that any inner wall can go."""

    unit = "walls"

    def parts(self, layout: Layout) -> list[Cell]:
        inner = enumerate(layout["grid"][1:-1], 1)
        return [(r, c) for r, row in inner for c, symbol in enumerate(row[1:-1], 1) if symbol == "#"]

    def without(self, layout: Layout, parts: Sequence[Cell]) -> Layout | None:
        cells = [list(row) for row in layout["grid"]]
        for row, column in parts:
            if self._may_open(cells, row, column):
                cells[row][column] = "."
        grid = ["".join(row) for row in cells]
        return None if grid == layout["grid"] else layout | {"grid": grid}

    def _may_open(self, cells: list[list[str]], row: int, column: int) -> bool:
        return True


class TreeMazes(OpenMazes):
    """Mazes with corridors one cell wide and no loop: those that following a wall is sure to solve."""

    def _may_open(self, cells: list[list[str]], row: int, column: int) -> bool:
        return sum(cells[row + down][column + right] != "#" for down, right in _AROUND) == 1

    def listing(self) -> Iterator[Layout] | None:
        rooms = (self._height - 1) // 2 * ((self._width - 1) // 2)
        return self._with_every_goal() if rooms <= _MOST_ROOMS else None

    def _with_every_goal(self) -> Iterator[Layout]:
        start = (self._height - 2, 1)
        walls = np.full((self._height, self._width), rules.WALL, np.int8)
        walls[start] = 0
        for grid in _carvings(walls, [start]):
            for row, column in np.argwhere(grid == 0).tolist():
                if (row, column) != start:
                    yield self._written(layouts.maze(grid, (row, column)))


def _carvings(grid: Grid, stack: list[Cell]) -> Iterator[Grid]:
    """Each distinct grid that `mazes.carve_tree` can make from this state, whatever it draws."""
    if not stack:
        yield grid
        return
    *rest, (row, column) = stack
    grid, claimed = grid.copy(), []
    for down, right in _AROUND:
        r, c = row + 2 * down, column + 2 * right
        if 0 < r < grid.shape[0] - 1 and 0 < c < grid.shape[1] - 1 and grid[r, c] == rules.WALL:
            grid[r, c] = grid[row + down, column + right] = 0
            claimed.append((r, c))
    made = (each for order in permutations(claimed) for each in _carvings(grid, [*rest, *order]))
    yield from {each.tobytes(): each for each in made}.values()
