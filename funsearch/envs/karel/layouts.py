"""Karel's starting grids: built for a task, or read from an explicit instance."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from funsearch.envs import _checks
from funsearch.envs.karel.rules import EAST, WALL

Grid = NDArray[np.int8]
Cell = tuple[int, int]

MAX_SIDE = 1000
_SYMBOLS = {"#": WALL, ".": 0} | {str(count): count for count in range(10)}


class Layout(NamedTuple):
    grid: Grid
    hero: tuple[int, int, int]
    markers: int  # on the whole grid
    goal: Cell = (0, 0)  # a wall, in a task without one
    targets: tuple[int, ...] = ()  # TopOff's, as columns of the bottom row


@lru_cache(maxsize=8)
def _room(height: int, width: int, markers: int = 0) -> Grid:
    return np.pad(np.full((height - 2, width - 2), markers, np.int8), 1, constant_values=WALL)


@lru_cache(maxsize=8)
def _staircase(side: int) -> Grid:
    grid = _room(side, side).copy()
    for stair in range(1, side - 2):
        grid[side - 1 - stair, stair + 1 : stair + 3] = WALL
    return grid


def room(height: int, width: int, column: int, markers: int) -> Layout:
    """The hero in the bottom row of a room with `markers` on every cell."""
    return Layout(
        _room(height, width, markers), (height - 2, column, EAST), markers * (height - 2) * (width - 2)
    )


def stairs(side: int, start: int, goal: int) -> Layout:
    """Stairs count from 1, at the bottom left."""
    grid = _staircase(side).copy()
    grid[side - 1 - goal, goal] = 1
    return Layout(grid, (side - 1 - start, start, EAST), 1, (side - 1 - goal, goal))


def top_off(height: int, width: int, targets: list[int]) -> Layout:
    grid = _room(height, width).copy()
    grid[height - 2][targets] = 1
    return Layout(grid, (height - 2, 1, EAST), len(targets), targets=tuple(targets))


def maze(grid: Grid, goal: Cell) -> Layout:
    grid = grid.copy()
    grid[goal] = 1
    return Layout(grid, (len(grid) - 2, 1, EAST), 1, goal)


def read(instance: Any) -> Layout:
    """An explicit instance's grid and hero."""
    grid = _read_grid(_checks.field(instance, "grid"))
    *cell, direction = _checks.items("hero", _checks.field(instance, "hero"), "[row, column, direction]", 3)
    hero = (*read_cell("hero", cell, grid), _checks.integer("hero's direction", direction, 0, 3))
    return Layout(grid, hero, int(grid[grid != WALL].sum()))


def read_cell(name: str, value: Any, grid: Grid) -> Cell:
    row, column = _checks.items(name, value, "[row, column]", 2)
    row = _checks.integer(f"{name}'s row", row, 1, grid.shape[0] - 2)
    column = _checks.integer(f"{name}'s column", column, 1, grid.shape[1] - 2)
    if grid[row, column] == WALL:
        raise ValueError(f"{name} is in a wall, at {[row, column]}")
    return row, column


def _read_grid(value: Any) -> Grid:
    rows = _checks.items("grid", value, "a list of rows")
    _checks.integer("grid's height", len(rows), 3, MAX_SIDE)
    if not all(isinstance(row, str) and len(row) == len(rows[0]) for row in rows):
        raise ValueError("grid's rows must be strings of one length")
    _checks.integer("grid's width", len(rows[0]), 3, MAX_SIDE)
    if unknown := set("".join(rows)) - _SYMBOLS.keys():
        raise _checks.refusal("a cell of grid", "'#', '.' or a digit", min(unknown))
    grid = np.array([[_SYMBOLS[symbol] for symbol in row] for row in rows], np.int8)
    if (grid[[0, -1]] != WALL).any() or (grid[:, [0, -1]] != WALL).any():
        raise ValueError("grid must have a solid border of walls")
    return grid
