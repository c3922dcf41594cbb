"""How much memory do the mazes demand? Success rates of three reference walkers, on seeds 0 to 199.

python benchmarks/maze_walkers.py [--mazes 200]
"""

import argparse
from collections import deque
from collections.abc import Callable, Iterator
from itertools import zip_longest

import numpy as np

from funsearch import Split
from funsearch.envs.batch import make_batch

Cell = tuple[int, int]
Walls = list[list[bool]]
Walker = Callable[[Walls, Cell, int, Cell], Iterator[int]]  # yields the direction of each move

MOVE, TURN_LEFT, TURN_RIGHT = range(3)
TURNS = ((), (TURN_RIGHT,), (TURN_RIGHT, TURN_RIGHT), (TURN_LEFT,))
NORTH, EAST, SOUTH, WEST = range(4)
OFFSETS = ((-1, 0), (0, 1), (1, 0), (0, -1))
STEP_LIMITS = {
    ("SparseMaze", 20): (1000, 100_000),
    ("SparseMaze", 100): (1000, 100_000),
    ("DeepMaze", 19): (None, 20_000),
    ("DeepMaze", 100): (None, 20_000),
}


def beside(cell: Cell, direction: int) -> Cell:
    return cell[0] + OFFSETS[direction][0], cell[1] + OFFSETS[direction][1]


def clear(walls: Walls, cell: Cell, direction: int) -> bool:
    row, column = beside(cell, direction)
    return not walls[row][column]


def along_wall(walls: Walls, cell: Cell, facing: int) -> int:
    """The way that keeps a wall on the right hand."""
    return next(way % 4 for way in range(facing + 1, facing - 3, -1) if clear(walls, cell, way % 4))


def wall_follower(walls: Walls, cell: Cell, facing: int, goal: Cell) -> Iterator[int]:
    seen = set()  # no part of the walker: it only cuts short a walk that has begun to repeat
    while (cell, facing) not in seen:
        seen.add((cell, facing))
        facing = along_wall(walls, cell, facing)
        cell = beside(cell, facing)
        yield facing


def one_integer(walls: Walls, cell: Cell, facing: int, goal: Cell) -> Iterator[int]:
    """Step towards the goal. When stuck, follow the wall until such a step beats the distance it stuck at."""
    stuck_at = 0  # 0 while it is not following a wall
    seen = set()  # as in wall_follower
    while (cell, facing, stuck_at) not in seen:
        seen.add((cell, facing, stuck_at))
        rows, columns = goal[0] - cell[0], goal[1] - cell[1]
        distance = abs(rows) + abs(columns)
        axes = [(abs(rows), SOUTH if rows > 0 else NORTH), (abs(columns), EAST if columns > 0 else WEST)]
        nearer = [way for length, way in sorted(axes, reverse=True) if length]
        free = [way for way in nearer if clear(walls, cell, way)]
        if free and (not stuck_at or distance - 1 < stuck_at):
            facing, stuck_at = free[0], 0
        elif stuck_at:
            facing = along_wall(walls, cell, facing)
        else:
            facing, stuck_at = along_wall(walls, cell, nearer[0] - 1), distance
        cell = beside(cell, facing)
        yield facing


def breadth_first(walls: Walls, cell: Cell, facing: int, goal: Cell) -> Iterator[int]:
    """A shortest path in cells, with no regard for turns."""
    onward, queue = {goal: 0}, deque([goal])
    while cell not in onward:
        here = queue.popleft()
        for way in range(4):
            if clear(walls, here, way) and (near := beside(here, way)) not in onward:
                onward[near] = (way + 2) % 4
                queue.append(near)
    while True:
        yield onward[cell]
        cell = beside(cell, onward[cell])


def plan(walker: Walker, walls: Walls, hero: list[int], goal: Cell) -> list[int]:
    cell, facing = (hero[0], hero[1]), hero[2]
    actions: list[int] = []
    for way in walker(walls, cell, facing, goal):
        actions += [*TURNS[(way - facing) % 4], MOVE]
        cell, facing = beside(cell, way), way
        if cell == goal:
            break
    return actions


def success_rate(split: Split, plans: list[list[int]]) -> float:
    """The environment is the judge."""
    batch = make_batch(split, split.episodes)
    _, info = batch.reset(seed=split.seeds)
    for actions in zip_longest(*plans, fillvalue=TURN_LEFT):
        _, _, terminated, truncated, info = batch.step(actions)
        if (terminated | truncated).all():
            break
    return float(np.mean(info["success"]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--mazes", type=int, default=200)
    mazes = parser.parse_args().mazes
    print("| Maze | Side | Step limit | Wall follower | One integer | Breadth-first search |")
    print("|---|--:|--:|--:|--:|--:|")
    for (name, side), limits in STEP_LIMITS.items():
        split = Split(f"funsearch/{name}-v0", mazes, height=side, width=side)
        batch = make_batch(split, mazes)
        batch.reset(seed=split.seeds)
        maps = list(zip(*(array.tolist() for array in batch.maps()), strict=True))
        plans = [
            [plan(walker, walls, hero, tuple(goal)) for walls, hero, goal, _ in maps]
            for walker in (wall_follower, one_integer, breadth_first)
        ]
        for limit in limits:
            rates = " | ".join(f"{success_rate(split.but(max_steps=limit), each):.1%}" for each in plans)
            print(f"| {name} | {side} | {f'{limit:,}' if limit else '2L + 2'} | {rates} |", flush=True)


if __name__ == "__main__":
    main()
