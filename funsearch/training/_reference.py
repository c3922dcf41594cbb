"""A reference driver for the `torcs` spec: `funsearch test torcs examples/torcs.py`.

No search uses it, but `ndps` and `propel` may imitate a clone of it, and then say so.
"""

from typing import Any


def policy(obs: Any, memory: dict[str, float]) -> list[float]:
    # Point along the road, and lean back towards its middle.
    steer = 1.6 * obs.angle - 0.5 * obs.trackPos
    # There is no brake, so the car must always be slow enough for the next bend. Narrow roads bend more.
    if "limit" not in memory:
        width = 0.707 * (obs.track[0] + obs.track[18])  # the outermost range finders look 45 degrees aside
        memory["limit"] = 11.0 * width - 55.0
    target = min(memory["limit"], 40.0 + 1.2 * max(obs.track))
    accel = 0.15 * (target - obs.speedX)
    return [max(-1.0, min(1.0, steer)), max(0.0, min(1.0, accel))]
