"""Karel's dynamics, rewards and observations, compiled over a batch of episodes.

An episode is a row of three arrays. `cells` holds each cell's marker count, or WALL. `state` holds the
fields below. `guide` holds what a reward needs beyond them: TopOff's wanted count for each column, or a
shaped maze's distances to the goal. Every grid has a solid border, so no index here leaves it.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from funsearch.envs._compiled import compiled

Array = NDArray[Any]

MOVE, TURN_LEFT, TURN_RIGHT, PICK, PUT = range(5)
ACTIONS = 5
EAST = 1
ROW_STEP, COLUMN_STEP = (-1, 0, 1, 0), (0, 1, 0, -1)  # north, east, south, west
WALL = -1
MAX_MARKERS = 10
PLANES = 16
REACH = 3  # how many cells the window extends from the hero
WINDOW = 2 * REACH + 1
SHAPING = 0.1  # a shaped maze's reward for coming one cell nearer

ROW, COLUMN, DIRECTION, GOAL_ROW, GOAL_COLUMN, HEIGHT, WIDTH, SIZE, LIMIT, MARKERS = range(10)
PROGRESS, STEPS, LAST_ACTION, SUCCESS = range(10, 14)  # LAST_ACTION is the action + 1, and 0 at first

GOAL, GOAL_SHAPED, TOP_OFF_DENSE, TOP_OFF_SPARSE, CORNERS_DENSE, CORNERS_SPARSE, HARVEST = range(7)
FIRST_MARKER = 7  # the maze on which the paper's authors train
LEAPS_STAIRS, LEAPS_MAZE, LEAPS_TOP_OFF, LEAPS_CORNERS, LEAPS_HARVEST = range(8, 13)
GOING, WON, LOST = range(3)


@compiled
def step(
    rule: int,
    cells: Array,
    state: Array,
    guide: Array,
    actions: Array,
    rewards: Array,
    terminated: Array,
    truncated: Array,
) -> bool:
    """Advance the unfinished episodes; or return False, with nothing changed, if an action is unknown."""
    for action in actions:
        if not 0 <= action < ACTIONS:
            return False
    for i in range(len(actions)):
        if terminated[i] or truncated[i]:
            continue
        grid, s = cells[i], state[i]
        added = _act(grid, s, actions[i], rule >= LEAPS_STAIRS)
        if rule <= GOAL_SHAPED:
            reward, outcome = _reach_goal(s, guide[i], rule == GOAL_SHAPED)
        elif rule == TOP_OFF_DENSE:
            reward, outcome = _top_off_dense(grid, s, guide[i, 0])
        elif rule == TOP_OFF_SPARSE:
            reward, outcome = _top_off_sparse(grid, s, guide[i, 0])
        elif rule == HARVEST:
            reward = -added / ((s[HEIGHT] - 2) * (s[WIDTH] - 2))
            outcome = WON if s[MARKERS] == 0 else GOING
        elif rule == FIRST_MARKER:
            reward, outcome = (1.0, WON) if _on_first_marker(grid, s) else (0.0, GOING)
        elif rule >= LEAPS_STAIRS:
            reward, outcome = _leaps(rule, grid, s, guide[i], added)
        else:
            reward, outcome = _four_corners(grid, s, rule == CORNERS_DENSE)
        s[STEPS] += 1
        s[SUCCESS] = outcome == WON
        ends = outcome == LOST or (outcome == WON and rule < LEAPS_STAIRS)
        rewards[i], terminated[i], truncated[i] = reward, ends, s[STEPS] >= s[LIMIT]
    return True


@compiled
def _act(grid: Array, s: Array, action: int, leaps: bool) -> int:
    """Carry out the action, and return how many markers it added.

    In LEAPS's Karel a blocked move turns the hero round, and a cell holds one marker fewer.
    """
    row, column, direction = s[ROW], s[COLUMN], s[DIRECTION]
    added = 0
    if action == MOVE:
        if grid[row + ROW_STEP[direction], column + COLUMN_STEP[direction]] != WALL:
            s[ROW] += ROW_STEP[direction]
            s[COLUMN] += COLUMN_STEP[direction]
        elif leaps:
            s[DIRECTION] = (direction + 2) & 3
    elif action == TURN_LEFT:
        s[DIRECTION] = (direction + 3) & 3
    elif action == TURN_RIGHT:
        s[DIRECTION] = (direction + 1) & 3
    elif action == PICK and grid[row, column] > 0:
        added = -1
    elif action == PUT and grid[row, column] < MAX_MARKERS - leaps:
        added = 1
    grid[row, column] += added
    s[MARKERS] += added
    s[LAST_ACTION] = action + 1
    return added


@compiled
def _on_goal(s: Array) -> bool:
    return bool(s[ROW] == s[GOAL_ROW] and s[COLUMN] == s[GOAL_COLUMN])


@compiled
def _reach_goal(s: Array, distances: Array, shaped: bool) -> tuple[float, int]:
    reward = 0.0
    if shaped:
        distance = distances[s[ROW], s[COLUMN]]
        reward = SHAPING * (s[PROGRESS] - distance)
        s[PROGRESS] = distance
    return (reward + 1.0, WON) if _on_goal(s) else (reward, GOING)


@compiled
def _top_off_dense(grid: Array, s: Array, wanted: Array) -> tuple[float, int]:
    row, columns = s[HEIGHT] - 2, s[WIDTH] - 2
    correct = 0
    while correct < columns and grid[row, correct + 1] == wanted[correct + 1]:
        correct += 1
    won = correct == columns and _on_goal(s)
    reward = (correct - s[PROGRESS] + won) / (columns + 1)
    s[PROGRESS] = correct
    return reward, WON if won else GOING


@compiled
def _top_off_sparse(grid: Array, s: Array, wanted: Array) -> tuple[float, int]:
    row = s[HEIGHT] - 2
    targets = topped = 0
    for column in range(1, s[WIDTH] - 1):
        if wanted[column]:
            if grid[row, column] == 0:
                return -1.0, LOST
            targets += 1
            topped += grid[row, column] == wanted[column]
    if s[MARKERS] > targets + topped:
        return -1.0, LOST
    return (1.0, WON) if topped == targets and _on_goal(s) else (0.0, GOING)


@compiled
def _marked_corners(grid: Array, s: Array) -> int:
    marked = 0
    for row in (1, s[HEIGHT] - 2):
        for column in (1, s[WIDTH] - 2):
            marked += grid[row, column] > 0
    return marked


@compiled
def _four_corners(grid: Array, s: Array, dense: bool) -> tuple[float, int]:
    marked = _marked_corners(grid, s)
    if not dense:
        return (1.0, WON) if s[MARKERS] == marked == 4 else (0.0, GOING)
    if s[MARKERS] > marked:
        return -1.0, LOST
    reward = (marked - s[PROGRESS]) / 4
    s[PROGRESS] = marked
    return reward, WON if marked == 4 else GOING


@compiled
def _on_first_marker(grid: Array, s: Array) -> bool:
    """Whether the hero's cell is the first, in reading order, that holds exactly one marker."""
    if grid[s[ROW], s[COLUMN]] != 1:
        return False
    for row in range(s[ROW] + 1):
        for column in range(s[COLUMN] if row == s[ROW] else s[WIDTH]):
            if grid[row, column] == 1:
                return False
    return True


@compiled
def _leaps(rule: int, grid: Array, s: Array, guide: Array, added: int) -> tuple[float, int]:
    """LEAPS scores only the state in which a program halts, so WON does not end an episode.

    Each reward is the change in that score. PROGRESS holds it, in points.
    """
    if rule == LEAPS_STAIRS and s[PROGRESS]:
        return -1.0, LOST  # only the step that first arrives is paid
    if rule == LEAPS_TOP_OFF:
        points, full = _topped_behind(grid, s, guide[0]), s[WIDTH] - 1
    elif rule == LEAPS_CORNERS:
        marked = _marked_corners(grid, s)
        points, full = (marked if s[MARKERS] == marked else 0), 4
    elif rule == LEAPS_HARVEST:
        points, full = s[PROGRESS] - added, (s[HEIGHT] - 2) * (s[WIDTH] - 2)
    else:
        points, full = int(_on_goal(s)), 1
    reward = (points - s[PROGRESS]) / full
    s[PROGRESS] = points
    return reward, WON if points == full else GOING


@compiled
def _topped_behind(grid: Array, s: Array, wanted: Array) -> int:
    """The correct cells of the bottom row as far as the hero's column, and one more for finishing."""
    correct = 0
    while correct < s[COLUMN] and grid[s[HEIGHT] - 2, correct + 1] == wanted[correct + 1]:
        correct += 1
    return correct + int(correct == s[WIDTH] - 2 and _on_goal(s))


# Each observation is written into `out`, which starts as zeros.


@compiled
def perceptions(cells: Array, state: Array, out: Array) -> None:
    for i in range(len(out)):
        row, column = state[i, ROW], state[i, COLUMN]
        for index, turn in enumerate((0, 3, 1)):  # front, left, right
            direction = (state[i, DIRECTION] + turn) & 3
            out[i, index] = cells[i, row + ROW_STEP[direction], column + COLUMN_STEP[direction]] != WALL
        out[i, 3] = cells[i, row, column] > 0


@compiled
def last_action(cells: Array, state: Array, out: Array) -> None:
    perceptions(cells, state, out)
    for i in range(len(out)):
        out[i, 4 + state[i, LAST_ACTION]] = 1


@compiled
def planes(cells: Array, state: Array, out: Array) -> None:
    for i in range(len(out)):
        out[i, state[i, DIRECTION], state[i, ROW], state[i, COLUMN]] = 1
        for row in range(state[i, HEIGHT]):
            for column in range(state[i, WIDTH]):
                cell = cells[i, row, column]
                if cell == WALL:
                    out[i, 4, row, column] = 1
                out[i, 5 + max(cell, 0), row, column] = 1


@compiled
def window(cells: Array, state: Array, out: Array) -> None:
    """The goal's offset (ahead, right), the walls around the hero as it faces them, and the last action."""
    for i in range(len(out)):
        s = state[i]
        down, east = ROW_STEP[s[DIRECTION]], COLUMN_STEP[s[DIRECTION]]
        rows, columns = s[GOAL_ROW] - s[ROW], s[GOAL_COLUMN] - s[COLUMN]
        # Exact inside the window and only a bearing beyond it, so a larger maze brings no larger numbers.
        scale = max(abs(rows), abs(columns), REACH)
        out[i, 0] = (rows * down + columns * east) / scale
        out[i, 1] = (rows * east - columns * down) / scale
        index = 2
        for ahead in range(REACH, -REACH - 1, -1):
            for right in range(-REACH, REACH + 1):
                row = s[ROW] + ahead * down + right * east
                column = s[COLUMN] + ahead * east - right * down
                inside = 0 <= row < s[HEIGHT] and 0 <= column < s[WIDTH]
                out[i, index] = not inside or cells[i, row, column] == WALL
                index += 1
        out[i, index + s[LAST_ACTION]] = 1


@compiled
def distances_to(grid: Array, goal_row: int, goal_column: int) -> Array:
    """The number of moves from each cell to the goal, by breadth-first search; -1 where there is no way."""
    distances = np.full(grid.shape, -1, np.int32)
    distances[goal_row, goal_column] = 0
    queue = [(goal_row, goal_column)]
    for row, column in queue:
        for direction in range(4):
            near = row + ROW_STEP[direction], column + COLUMN_STEP[direction]
            if grid[near] != WALL and distances[near] < 0:
                distances[near] = distances[row, column] + 1
                queue.append(near)
    return distances
