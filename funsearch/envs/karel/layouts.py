"""Karel's starting grids: generated from a random stream, or read from an explicit instance."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.random import RandomState
from numpy.typing import NDArray

from funsearch.envs import _checks
from funsearch.envs.karel.rules import EAST, WALL

Grid = NDArray[np.int8]
Cell = tuple[int, int]

MAX_SIDE = 1000
_EXTRA_LINKS = 0.1  # DeepMaze's chance of opening a wall that its tree left closed
_SYMBOLS = {"#": WALL, ".": 0} | {str(count): count for count in range(10)}


class Layout(NamedTuple):
    grid: Grid
    hero: tuple[int, int, int]
    goal: Cell = (0, 0)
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
    return Layout(_room(height, width, markers), (height - 2, column, EAST))


def stairs(side: int, start: int, goal: int) -> Layout:
    """Stairs count from 1, at the bottom left."""
    grid = _staircase(side).copy()
    grid[side - 1 - goal, goal] = 1
    return Layout(grid, (side - 1 - start, start, EAST), (side - 1 - goal, goal))


def top_off(height: int, width: int, targets: list[int]) -> Layout:
    grid = _room(height, width).copy()
    grid[height - 2][targets] = 1
    return Layout(grid, (height - 2, 1, EAST), targets=tuple(targets))


def maze(grid: Grid, goal: Cell) -> Layout:
    grid = grid.copy()
    grid[goal] = 1
    return Layout(grid, (len(grid) - 2, 1, EAST), goal)


def random_goal(grid: Grid, random: RandomState) -> Cell:
    """A uniform open cell other than the start."""
    height, width = grid.shape
    while True:
        goal = random.randint(1, height - 1), random.randint(1, width - 1)
        if grid[goal] != WALL and goal != (height - 2, 1):
            return goal


def _links(height: int, width: int, random: RandomState) -> list[tuple[int, int, int, int]]:
    """The paper's spanning tree over rooms two cells apart, as (top, left, bottom, right) of each link.

    A room claims all of its unvisited neighbours at once, unlike in the textbook backtracker.
    """
    stack = [(height - 2, 1)]
    visited, links = set(stack), []
    while stack:
        row, column = stack.pop()
        around = (row - 2, column), (row + 2, column), (row, column - 2), (row, column + 2)
        neighbours = [(r, c) for r, c in around if 0 < r < height - 1 and 0 < c < width - 1]
        random.shuffle(neighbours)
        for near in neighbours:
            if near not in visited:
                visited.add(near)
                stack.append(near)
                links.append((row, column, *near) if (row, column) < near else (*near, row, column))
    return links


def narrow_walls(height: int, width: int, random: RandomState) -> Grid:
    grid = np.full((height, width), WALL, np.int8)
    for top, left, bottom, right in _links(height, width, random):
        grid[top : bottom + 1, left : right + 1] = 0
    return grid


def sparse_walls(height: int, width: int, random: RandomState) -> Grid:
    """Each link is widened, which merges the corridors into a field with small obstacles."""
    grid = np.full((height, width), WALL, np.int8)
    grid[height - 3 : height - 1, :2] = 0
    for top, left, bottom, right in _links(height, width, random):
        grid[top - (top == bottom) : bottom + 1, left - (left == right) : right + 1] = 0
    grid[[0, -1]] = grid[:, [0, -1]] = WALL
    return grid


def deep_walls(height: int, width: int, random: RandomState) -> Grid:
    """Rooms of 2x2 cells, three apart, joined by a depth-first tree and a few further links."""
    grid = np.full((height, width), WALL, np.int8)
    rooms = [(row, column) for row in range(height - 3, 0, -3) for column in range(1, width - 2, 3)]
    tree = _depth_first_tree(rooms, random.random_sample)
    known = set(rooms)
    for row, column in rooms:
        for near in (row + 3, column), (row, column + 3):
            if near in known and (((row, column), near) in tree or random.random_sample() < _EXTRA_LINKS):
                grid[row : near[0] + 2, column : near[1] + 2] = 0
    return grid


def _depth_first_tree(rooms: list[Cell], uniform: Callable[[], float]) -> set[tuple[Cell, Cell]]:
    path, unvisited, links = rooms[:1], set(rooms[1:]), set()
    while path:
        here = row, column = path[-1]
        around = (row - 3, column), (row + 3, column), (row, column - 3), (row, column + 3)
        if fresh := [near for near in around if near in unvisited]:
            near = fresh[int(uniform() * len(fresh))]
            unvisited.remove(near)
            path.append(near)
            links.add((min(here, near), max(here, near)))
        else:
            path.pop()
    return links


def read(instance: Any) -> Layout:
    """An explicit instance's grid and hero."""
    grid = _read_grid(_checks.field(instance, "grid"))
    *cell, direction = _checks.items("hero", _checks.field(instance, "hero"), "[row, column, direction]", 3)
    return Layout(
        grid, (*read_cell("hero", cell, grid), _checks.integer("hero's direction", direction, 0, 3))
    )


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
