"""The path that a policy took, for drawing over its replay.

A world takes part by having `trail_point(slot)`: a place as shares of the picture's width and height, and
how far to the right the picture has slid, as a share of its width.
"""

from typing import Any

_SCALE = 1_000  # the side of the box in which paths are drawn
_MAX_SEGMENTS = 20_000

_Point = tuple[int, int]


class Trail:
    """Keeps each stretch of the path once, however often it is walked, so a long episode stays small."""

    def __init__(self) -> None:
        self._last: _Point | None = None
        self._pen: _Point | None = None
        self._seen: set[frozenset[_Point]] = set()
        self._new: list[str] = []
        self.slide = 0

    def follow(self, env: Any) -> None:
        """Call it at the start of an episode and after each step."""
        if locate := getattr(env.world, "trail_point", None):
            x, y, self.slide = (round(share * _SCALE) for share in locate(0))
            self._move_to((x, y))

    def _move_to(self, point: _Point) -> None:
        last, self._last = self._last, point
        if last is None or last == point or len(self._seen) >= _MAX_SEGMENTS:
            return
        if (segment := frozenset((last, point))) not in self._seen:
            self._seen.add(segment)
            jump = "" if last == self._pen else f"M{last[0]} {last[1]}"
            self._new.append(f"{jump}l{point[0] - last[0]} {point[1] - last[1]}")
            self._pen = point

    def take(self) -> str:
        """What was added since the last call, as commands that continue an SVG path."""
        commands, self._new = "".join(self._new), []
        return commands
