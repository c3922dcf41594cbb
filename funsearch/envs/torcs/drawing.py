"""The line that a car has driven, on the track's outline and coloured by speed."""

import math
from itertools import pairwise
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Points = NDArray[np.complex128]  # x + iy, in metres
Colour = tuple[int, int, int]

_TOP_SPEED = 200  # km/h at the end of the scale, which is fixed so that drivers can be compared
_RAMP = ((70, 90, 255), (0, 200, 230), (70, 220, 70), (255, 220, 0), (255, 50, 30))
_BACKGROUND, _ROAD, _EDGE, _INK = (18, 18, 22), (52, 52, 58), (125, 125, 132), (240, 240, 240)


class Canvas(Protocol):
    def move_to(self, x: float, y: float, speed: float) -> None: ...

    def frame(self, caption: str) -> Any: ...


def outline(pieces: NDArray[np.float32], spacing: float = 2.0) -> Points:
    """The road's left and right edge, as two closed lines with a point every `spacing` metres or so."""
    corners = pieces[:, 0:6:2].astype(float) + 1j * pieces[:, 1:6:2]
    starts, centres, turns = corners[:, :2], corners[:, 2], pieces[:, 6].tolist()
    points = []
    for start, end, centre, turn in zip(starts, np.roll(starts, -1, axis=0), centres, turns, strict=True):
        length = np.abs((start - centre) * turn if turn else end - start).max()
        shares = np.linspace(0, 1, math.ceil(length / spacing) or 1, endpoint=False)[:, None]
        points.append(
            centre + (start - centre) * np.exp(1j * turn * shares) if turn else start + (end - start) * shares
        )
    return np.concatenate([*points, starts[:1]]).T


def _colour(speed: float) -> Colour:
    place = min(max(speed / _TOP_SPEED, 0.0), 1.0) * (len(_RAMP) - 1)
    stop = min(int(place), len(_RAMP) - 2)
    red, green, blue = (
        round(a + (b - a) * (place - stop)) for a, b in zip(*_RAMP[stop : stop + 2], strict=True)
    )
    return red, green, blue


class _View:
    """Fits the track into a rectangle of pixels, north up."""

    def __init__(self, edges: Points, width: int, height: int, margin: int) -> None:
        low, high = complex(edges.real.min(), edges.imag.min()), complex(edges.real.max(), edges.imag.max())
        size = high - low
        self._scale = min((width - 2 * margin) / size.real, (height - 2 * margin) / size.imag)
        self._middle = (low + high) / 2
        self._centre = complex(width - 1, height - 1) / 2

    def __call__(self, point: complex) -> tuple[float, float]:
        pixel = self._centre + self._scale * (point - self._middle).conjugate()
        return pixel.real, pixel.imag


class Picture:
    """Frames as RGB arrays. Each move is drawn once, so a frame costs the same however long the line."""

    WIDTH, HEIGHT, FOOTER = 640, 480, 32

    def __init__(self, edges: Points) -> None:
        from PIL import Image, ImageDraw, ImageFont

        self._view = _View(edges, self.WIDTH, self.HEIGHT - self.FOOTER, margin=16)
        self._image = Image.new("RGB", (self.WIDTH, self.HEIGHT), _BACKGROUND)
        self._pen = ImageDraw.Draw(self._image)
        self._font = ImageFont.load_default(14)
        self._car: tuple[float, float] | None = None
        left, right = ([self._view(point) for point in edge] for edge in edges.tolist())
        for (a, b), (c, d) in pairwise(zip(left, right, strict=True)):
            self._pen.polygon([a, b, d, c], _ROAD)
        self._pen.line(left, _EDGE)
        self._pen.line(right, _EDGE)
        self._pen.line([left[0], right[0]], _INK, width=2)
        self._draw_scale(x=self.WIDTH - 200, y=self.HEIGHT - self.FOOTER // 2, width=110)

    def _draw_scale(self, x: int, y: int, width: int) -> None:
        for step in range(width):
            self._pen.line([(x + step, y - 4), (x + step, y + 4)], _colour(_TOP_SPEED * step / width))
        self._pen.text((x - 6, y), "0", _INK, self._font, anchor="rm")
        self._pen.text((x + width + 6, y), f"{_TOP_SPEED} km/h", _INK, self._font, anchor="lm")

    def move_to(self, x: float, y: float, speed: float) -> None:
        car = self._view(complex(x, y))
        self._pen.line([self._car or car, car], _colour(speed), width=3)
        self._car = car

    def frame(self, caption: str) -> NDArray[np.uint8]:
        from PIL import ImageDraw

        image = self._image.copy()
        pen = ImageDraw.Draw(image)
        if self._car:
            x, y = self._car
            pen.ellipse([x - 4, y - 4, x + 4, y + 4], _INK)
        pen.text((16, self.HEIGHT - self.FOOTER // 2), caption, _INK, self._font, anchor="lm")
        return np.array(image)


class Text:
    """Frames for a terminal: Braille characters, two dots wide and four high, in 24-bit colour."""

    COLUMNS, ROWS = 76, 20
    _DOTS = ((0x01, 0x02, 0x04, 0x40), (0x08, 0x10, 0x20, 0x80))

    def __init__(self, edges: Points) -> None:
        self._view = _View(edges, 2 * self.COLUMNS, 4 * self.ROWS, margin=2)
        self._dots = [[0] * self.COLUMNS for _ in range(self.ROWS)]
        self._cells = [[" "] * self.COLUMNS for _ in range(self.ROWS)]
        self._car: complex | None = None
        for point in edges.ravel().tolist():
            self._plot(point, _EDGE)
        ramp = "".join(_paint("█", _colour(speed)) for speed in range(0, _TOP_SPEED + 1, 20))
        self._scale = f"0 {ramp} {_TOP_SPEED} km/h"

    def _pixel(self, point: complex) -> tuple[int, int]:
        x, y = self._view(point)
        return min(max(round(x), 0), 2 * self.COLUMNS - 1), min(max(round(y), 0), 4 * self.ROWS - 1)

    def _plot(self, point: complex, colour: Colour) -> None:
        x, y = self._pixel(point)
        self._dots[y // 4][x // 2] |= self._DOTS[x % 2][y % 4]
        self._cells[y // 4][x // 2] = _paint(chr(0x2800 + self._dots[y // 4][x // 2]), colour)

    def move_to(self, x: float, y: float, speed: float) -> None:
        car = complex(x, y)
        before = car if self._car is None else self._car
        count = int(abs(car - before) / 2) + 1
        for step in range(1, count + 1):
            self._plot(before + (car - before) * step / count, _colour(speed))
        self._car = car

    def frame(self, caption: str) -> str:
        rows = [row.copy() for row in self._cells]
        if self._car is not None:
            x, y = self._pixel(self._car)
            rows[y // 4][x // 2] = "@"
        return "\n".join([*("".join(row).rstrip() for row in rows), caption, self._scale])


def _paint(text: str, colour: Colour) -> str:
    return "\x1b[38;2;{};{};{}m".format(*colour) + text + "\x1b[0m"
