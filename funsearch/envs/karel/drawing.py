"""A Karel grid as text and as an image."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from funsearch.envs.karel.layouts import Cell, Grid
from funsearch.envs.karel.rules import MAX_MARKERS, WALL

_SYMBOLS = np.array(list(".123456789*#"))  # by marker count; a wall's -1 is the last
_ARROWS = "^>v<"
_FRAME = 500  # pixels along the longer side, at most, unless that leaves less than one for a cell
_FLOOR, _LINE, _WALL, _GOAL = (250, 250, 247), (226, 226, 222), (66, 72, 84), (110, 205, 150)
_HERO, _MARKER, _PILE = (213, 50, 40), (240, 180, 40), (60, 130, 210)


def text(grid: Grid, hero: Sequence[int], goal: Cell) -> str:
    symbols = _SYMBOLS[grid]
    if grid[goal] != WALL:
        symbols[goal] = "G"
    symbols[hero[0], hero[1]] = _ARROWS[hero[2]]
    # A character is about twice as tall as it is wide, so a grid that has the room gets two for a cell.
    if symbols.shape[1] <= 40:
        return "".join(" ".join(row) + "\n" for row in symbols.tolist())
    return "".join("".join(row) + "\n" for row in symbols.tolist())


def image(grid: Grid, hero: Sequence[int], goal: Cell) -> NDArray[np.uint8]:
    height, width = grid.shape
    side = min(32, max(1, _FRAME // max(height, width)))
    pixels = _tiles(side)[grid].swapaxes(1, 2).reshape(height * side, width * side, 3)
    picture = Image.fromarray(pixels)
    draw = ImageDraw.Draw(picture)
    # On a large grid the goal and the hero outgrow their cells, or nobody would find them.
    if grid[goal] != WALL:
        x, y, radius = (goal[1] + 0.5) * side, (goal[0] + 0.5) * side, max(side / 2, 7)
        draw.rectangle((x - radius, y - radius, x + radius - 1, y + radius - 1), outline=_GOAL, width=3)
    row, column, direction = hero
    centre, forward = complex(column + 0.5, row + 0.5) * side, -1j * 1j**direction * max(0.38 * side, 6)
    points = (centre + forward * corner for corner in (1, -0.9 + 0.9j, -0.4, -0.9 - 0.9j))
    draw.polygon([(point.real, point.imag) for point in points], _HERO)
    return np.array(picture)


@cache
def _tiles(side: int) -> NDArray[np.uint8]:
    """One for each marker count, and a wall's last."""
    tiles = [_floor(side, markers) for markers in range(MAX_MARKERS + 1)]
    return np.stack([np.array(tile) for tile in (*tiles, Image.new("RGB", (side, side), _WALL))])


def _floor(side: int, markers: int) -> Image.Image:
    colour = (_FLOOR, _MARKER, _PILE)[min(markers, 2)]
    if side < 10:
        return Image.new("RGB", (side, side), colour)
    tile = Image.new("RGB", (side, side), _FLOOR)
    draw = ImageDraw.Draw(tile)
    draw.line([(0, side), (0, 0), (side, 0)], _LINE)
    draw.ellipse((0.2 * side, 0.2 * side, 0.8 * side, 0.8 * side), colour)
    if markers > 1 and side >= 20:
        draw.text((side / 2 + 1 - draw.textlength(str(markers)) / 2, side / 2 - 6), str(markers), "white")
    return tile
