"""The street from above, as text and as an image. The parked cars face right, so the lane is at the top."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

_Pose = tuple[float, float, float]

_KERB, _ROAD, _GOAL, _PARKED, _CAR, _NOSE, _WRECK = range(7)
_SYMBOLS = np.array(list("= .#o@x"))
_COLOURS = np.array(
    [
        (120, 126, 136),
        (240, 240, 236),
        (190, 232, 205),
        (66, 72, 84),
        (0, 114, 178),
        (150, 205, 240),
        (213, 50, 40),
    ],
    np.uint8,
)
_KERB_WIDTH = 0.5


@dataclass(frozen=True)
class Scene:
    car: _Pose
    parked: tuple[_Pose, ...]  # rear first
    half_size: tuple[float, float]  # of a car: length, width
    road: tuple[float, float]  # its edges, in x
    goal_corner: tuple[float, float]  # the car's centre must have at most this x and at least this y
    crashed: bool


def text(scene: Scene) -> str:
    return "".join("".join(row) + "\n" for row in _SYMBOLS[_paint(scene, 17, 78)].tolist())


def image(scene: Scene) -> NDArray[np.uint8]:
    return _COLOURS[_paint(scene, 204, 528)]


def trail_point(scene: Scene) -> tuple[float, float, float]:
    """The car's centre as shares of the picture's width and height, and how far the view has slid."""
    first_y, length = _view(scene)
    down = (scene.car[0] - scene.road[0] + _KERB_WIDTH) / (scene.road[1] - scene.road[0] + 2 * _KERB_WIDTH)
    return scene.car[1] / length, down, first_y / length


def _view(scene: Scene) -> tuple[float, float]:
    """Its start and length. It holds both parked cars, or slides to keep the moving one in sight."""
    half_length, y = scene.half_size[0], scene.car[1]
    length = scene.parked[-1][1] + 3.8 * half_length
    return float(np.clip(-1.4 * half_length, y + 1.2 * half_length - length, y - 3)), length


def _paint(scene: Scene, rows: int, columns: int) -> NDArray[np.intp]:
    """What lies at the centre of each cell of a raster."""
    half_length, half_width = scene.half_size
    first_y, length = _view(scene)
    x = scene.road[0] - _KERB_WIDTH + _centres(rows)[:, None] * (np.ptp(scene.road) + 2 * _KERB_WIDTH)
    y = first_y + _centres(columns) * length

    raster = np.where((x <= scene.goal_corner[0]) & (y >= scene.goal_corner[1]), _GOAL, _ROAD)
    raster[((x < scene.road[0]) | (x > scene.road[1]))[:, 0]] = _KERB
    for pose in (*scene.parked, scene.car):
        cos, sin = math.cos(pose[2]), math.sin(pose[2])
        along = (x - pose[0]) * cos + (y - pose[1]) * sin
        across = (x - pose[0]) * sin - (y - pose[1]) * cos
        body = (abs(along) <= half_length) & (abs(across) <= half_width)
        if pose is scene.car:
            raster[body] = _WRECK if scene.crashed else _CAR
            raster[body & (along > 0.7 * half_length)] = _NOSE
        else:
            raster[body] = _PARKED
    return raster


def _centres(count: int) -> NDArray[np.float64]:
    return (np.arange(count, dtype=np.float64) + 0.5) / count
