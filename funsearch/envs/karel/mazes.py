"""Maze generators. Each carves a grid that is all walls, starting from its bottom left."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from funsearch.envs import _stream
from funsearch.envs._compiled import compiled

_Array = NDArray[Any]

_AROUND = ((-1, 0), (1, 0), (0, -1), (0, 1))  # in the authors' order, which decides a seed's maze
_EXTRA_LINKS = 0.1  # DeepMaze's chance of opening a wall that its tree left closed


@compiled
def _open(grid: _Array, top: int, left: int, bottom: int, right: int) -> None:
    """Clear a rectangle, sparing the border."""
    for row in range(max(top, 1), bottom + 1):
        for column in range(max(left, 1), right + 1):
            grid[row, column] = 0


@compiled
def carve_tree(grid: _Array, wide: bool) -> None:
    """The paper's spanning tree over rooms two cells apart.

    A room claims all of its unvisited neighbours at once, unlike in the textbook backtracker. Widening the
    links, as SparseMaze does, merges the corridors into a field with small obstacles.
    """
    height, width = grid.shape
    visited = np.zeros(grid.shape, np.bool_)
    ways = np.zeros(4, np.int64)
    stack = [(height - 2, 1)]
    visited[stack[0]] = True
    _open(grid, height - 2 - wide, 1, height - 2, 1)
    while stack:
        row, column = stack.pop()
        count = 0
        for way in range(4):
            if 0 < row + 2 * _AROUND[way][0] < height - 1 and 0 < column + 2 * _AROUND[way][1] < width - 1:
                ways[count] = way
                count += 1
        _stream.shuffle(ways[:count])
        for way in ways[:count]:
            r, c = row + 2 * _AROUND[way][0], column + 2 * _AROUND[way][1]
            if not visited[r, c]:
                visited[r, c] = True
                stack.append((r, c))
                top, left = min(row, r) - (wide and r == row), min(column, c) - (wide and c == column)
                _open(grid, top, left, max(row, r), max(column, c))


@compiled
def carve_deep(grid: _Array) -> None:
    """Rooms of 2x2 cells, three apart, joined by a depth-first tree and a few further links."""
    height, width = grid.shape
    ways = np.zeros(4, np.int64)
    path = [(height - 3, 1)]  # a room goes by its top left cell, which is a wall until it is visited
    while path:
        row, column = path[-1]
        count = 0
        for way in range(4):
            r, c = row + 3 * _AROUND[way][0], column + 3 * _AROUND[way][1]
            if 0 < r < height - 2 and 0 < c < width - 2 and grid[r, c]:
                ways[count] = way
                count += 1
        if count == 0:
            path.pop()
            continue
        down, right = _AROUND[ways[int(_stream.uniform() * count)]]
        r, c = row + 3 * down, column + 3 * right
        _open(grid, min(row, r), min(column, c), max(row, r) + 1, max(column, c) + 1)
        path.append((r, c))
    for row in range(height - 3, 0, -3):
        for column in range(1, width - 2, 3):
            if row < height - 3 and grid[row + 2, column] and _stream.uniform() < _EXTRA_LINKS:
                _open(grid, row + 2, column, row + 2, column + 1)
            if column < width - 5 and grid[row, column + 2] and _stream.uniform() < _EXTRA_LINKS:
                _open(grid, row, column + 2, row + 1, column + 2)


@compiled
def random_goal(grid: _Array) -> tuple[int, int]:
    """A uniform open cell other than the start."""
    height, width = grid.shape
    while True:
        row, column = _stream.integer(1, height - 2), _stream.integer(1, width - 2)
        if grid[row, column] == 0 and not (row == height - 2 and column == 1):
            return row, column
