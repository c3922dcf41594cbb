"""`funsearch/Torcs-v0`: the rules of an episode, whichever simulator moves the car."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar

import gymnasium
import numpy as np
from gymnasium.spaces import Box
from numpy.typing import NDArray

from funsearch.envs import _checks
from funsearch.envs.torcs import drawing, install
from funsearch.envs.torcs.link import RAYS, TICK, Command, Link, Reading
from funsearch.envs.torcs.scr import ScrClient
from funsearch.envs.torcs.simulator import Simulator

Vector = NDArray[np.float32]

_RAY_ANGLES = (-45, -19, -12, -7, -4, -2.5, -1.7, -1, -0.5, 0, 0.5, 1, 1.7, 2.5, 4, 7, 12, 19, 45)
_LOW = np.array([-math.pi, *[-1] * RAYS, -10, *[-500] * 3, *[-2000] * 4, 0], np.float32)
_HIGH = np.array([math.pi, *[200] * RAYS, 10, *[500] * 3, *[2000] * 4, 20_000], np.float32)
_SCALE = np.array([math.pi, *[200] * RAYS, 1, *[300] * 3, *[100] * 4, 10_000], np.float32)

_SHIFT_UP = (50, 80, 110, 140, 170)  # km/h, out of gears 1 to 5
_SHIFT_BAND = 10  # shifting down this much lower keeps the gearbox from chattering
_GRACE_SECONDS = 10.0  # to get going, before `min_speed` applies
_MAX_PERIOD = 1.0
_NEAR_EDGE = 0.8  # of `trackPos`
_STRETCH = 100  # metres of a lap that count as one place
_PLACES = 6  # near the edge, that an episode's `remarks` name


class TorcsEnv(gymnasium.Env[Vector, Vector]):
    """One car, alone on a track, from a standing start.

    The observation is SCR's 29 sensors, in SCR's units or `scaled` to about 1. The action is
    `[steer, accel]`, with `brakes` `[steer, accel, brake]`, and is held for `control_period` seconds.
    With `signed_throttle`, an `accel` below 0 brakes.
    Given several tracks, `reset` takes the one at `seed % len(track)`; nothing else is random.
    With `scr="HOST:PORT"` the car is that SCR server's, on the track that it has loaded.
    """

    metadata = {"render_modes": ["rgb_array", "ansi"], "render_fps": 50}  # noqa: RUF012 (Gymnasium's own)
    observation_names = (
        "angle",
        ("track", RAYS),
        "trackPos",
        "speedX",
        "speedY",
        "speedZ",
        ("wheelSpinVel", 4),
        "rpm",
    )
    trace_fields: ClassVar = {"distance": "metres driven", **{n: n for n in ("speedX", "trackPos", "angle")}}
    picture_legend = None  # a model cannot read the map's braille

    def __init__(
        self,
        track: str | Sequence[str] = "g-track-1",
        laps: int = 3,
        beta: float = 1.0,
        max_steps: int | None = None,
        *,
        control_period: float = TICK,
        brakes: bool = False,
        signed_throttle: bool = False,
        min_speed: float = 5.0,
        ray_angles: Sequence[float] = _RAY_ANGLES,
        scaled: bool = False,
        scr: str | None = None,
        render_mode: str | None = None,
    ) -> None:
        self.tracks = (track,) if isinstance(track, str) else tuple(_checks.items("track", track, "a name"))
        self.laps = _checks.integer("laps", laps, 1, 1000)
        self.beta = _checks.number("beta", beta, 0, 1000)
        self.max_steps = (
            None if max_steps is None else _checks.integer("max_steps", max_steps, 1, _checks.MAX_STEPS)
        )
        self.control_period = _checks.number("control_period", control_period, TICK, _MAX_PERIOD)
        self.min_speed = _checks.number("min_speed", min_speed, 0, 300)
        angles = _checks.items("ray_angles", ray_angles, f"a list of {RAYS} angles", RAYS)
        self.ray_angles = tuple(_checks.number("a ray's angle", angle, -180, 180) for angle in angles)
        if render_mode is not None:
            self.render_mode = _checks.choice("render_mode", render_mode, self.metadata["render_modes"])
        self.metadata = self.metadata | {"render_fps": round(1 / self.control_period)}
        self._links = self._make_links(scr)

        self._scale = _SCALE if _checks.flag("scaled", scaled) else None
        self.observation_space = Box(_LOW / _SCALE, _HIGH / _SCALE) if scaled else Box(_LOW, _HIGH)
        self._controls = 3 if _checks.flag("brakes", brakes) else 2
        self._signed = _checks.flag("signed_throttle", signed_throttle)
        if brakes and signed_throttle:
            raise ValueError("brakes and signed_throttle are two ways to brake: choose one")
        lowest = [-1, -1] if signed_throttle else [-1, 0, 0][: self._controls]
        self.action_space = Box(np.array(lowest, np.float32), 1.0)
        self._track = self.tracks[0]
        self._running = False
        self._canvas: drawing.Canvas | None = None

    def _make_links(self, scr: str | None) -> dict[str, Link]:
        """Nothing starts until an episode needs it."""
        if not self.tracks:
            raise ValueError("track needs at least one name")
        if scr is not None:
            if len(self.tracks) > 1:
                raise ValueError("an SCR server races on the one track that it has loaded")
            if self.render_mode:
                raise ValueError("an SCR server does not tell where the car is, so there is nothing to draw")
            return {self.tracks[0]: ScrClient(scr, self.ray_angles)}
        install.check_torcs()
        for track in self.tracks:
            install.check_track(track)
        return {track: Simulator(track, self.ray_angles) for track in self.tracks}

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Vector, dict[str, Any]]:
        super().reset(seed=seed)
        self._running = False
        choice = int(self.np_random.integers(len(self.tracks))) if seed is None else seed
        self._track = self.tracks[choice % len(self.tracks)]
        self._link = self._links[self._track]
        self._reading = self._link.reset()
        self._running = True
        self._steps = 0
        self._gear = 1
        self._lap_times: list[float] = []
        self._near_edge: dict[int, tuple[float, float, float]] = {}  # by place: offset, metres, speed
        if self.render_mode and isinstance(self._link, Simulator):
            canvas = drawing.Picture if self.render_mode == "rgb_array" else drawing.Text
            self._canvas = canvas(drawing.outline(self._link.pieces))
        return self._observe(), self._info("")

    def step(self, action: Vector | Sequence[float]) -> tuple[Vector, float, bool, bool, dict[str, Any]]:
        if not self._running:
            raise gymnasium.error.ResetNeeded("the episode is over or has not begun: call reset()")
        before = self._reading
        self._gear = _shift(self._gear, before.speed)
        now = self._link.step(self._command(action))
        self._steps += 1
        if not math.isfinite(now.angle + now.track_pos + now.speed + now.distance + now.sensors.sum()):
            self._running = False  # TORCS's physics can break down; the last sound reading stands
            return self._observe(), 0.0, True, False, self._info("left the road")
        self._reading = now
        if now.lap_time < before.lap_time:
            self._lap_times.append(now.last_lap)

        angle, offset, speed = now.angle, now.track_pos, now.speed
        if abs(offset) > _NEAR_EDGE:
            self._note_edge(now)
        reward = self.beta * speed * math.cos(angle) - abs(speed * math.sin(angle)) - speed * abs(offset)
        ending = self._ending(now)
        truncated = not ending and self._steps == self.max_steps
        self._running = not (ending or truncated)
        info = self._info("out of steps" if truncated else ending)
        return self._observe(), reward, bool(ending), truncated, info

    def render(self) -> Any:
        """The line driven so far on the track's outline, coloured by speed."""
        if self._canvas is None:
            return None
        now = self._reading
        lap = min(len(self._lap_times) + 1, self.laps)
        return self._canvas.frame(
            f"{self._track}  lap {lap}/{self.laps}  {now.time:.1f} s  {max(now.distance, 0):.0f} m  "
            f"{abs(now.speed):.0f} km/h"
        )

    def close(self) -> None:
        self._running = False
        for link in self._links.values():
            link.close()

    def _command(self, action: Vector | Sequence[float]) -> Command:
        values = action.ravel().tolist() if isinstance(action, np.ndarray) else action
        try:
            sound = len(values) == self._controls and all(map(math.isfinite, values))
        except (TypeError, OverflowError):
            sound = False
        if not sound:
            names = ", ".join(Command._fields[: self._controls])
            raise ValueError(f"an action is {self._controls} finite numbers ({names}), not {action!r:.80}")
        pedal = values[2] if self._controls == 3 else -values[1] if self._signed else 0.0
        brake = _clip(pedal, 0.0)
        return Command(_clip(values[0], -1.0), _clip(values[1], 0.0), brake, self.control_period, self._gear)

    def _note_edge(self, now: Reading) -> None:
        metres = now.distance - self._link.lead_in
        metres = metres % self._link.length if self._link.length else metres
        place = int(metres // _STRETCH)
        if abs(now.track_pos) > abs(self._near_edge.get(place, (0.0,))[0]):
            self._near_edge[place] = now.track_pos, metres, now.speed

    def _remarks(self) -> str:
        """Where on the lap the car came nearest to the edge, and how fast."""
        nearest = sorted(self._near_edge.values(), key=lambda each: -abs(each[0]))[:_PLACES]
        places = "; ".join(
            f"{metres:.0f} m (trackPos {offset:.2f}, {speed:.0f} km/h)"
            for offset, metres, speed in sorted(nearest, key=lambda each: each[1])
        )
        where = f"came near the edge at {places}" if places else f"kept |trackPos| under {_NEAR_EDGE}"
        lap = f"A lap is {self._link.length:.0f} m, and the first begins after {self._link.lead_in:.0f} m."
        return f"{lap} Within a lap, the car {where}."

    def _ending(self, now: Reading) -> str:
        if len(self._lap_times) >= self.laps:
            return "finished"
        if abs(now.track_pos) > 1:
            return "left the road"
        alignment = math.cos(now.angle)
        if alignment < 0:
            return "turned back"
        stalled = now.time > _GRACE_SECONDS and now.speed * alignment < self.min_speed
        # 4.5 s later TORCS would take the car off the track, which would look like a fault.
        if stalled or now.lap_time > 80 + self._link.length / 10:
            return "too slow"
        return ""

    def _observe(self) -> Vector:
        now = self._reading
        if self._canvas is not None:
            self._canvas.move_to(now.x, now.y, now.speed)
        return now.sensors.copy() if self._scale is None else now.sensors / self._scale

    def _info(self, ending: str) -> dict[str, Any]:
        now = self._reading
        race = self._link.lead_in + self.laps * self._link.length
        distance = race if ending == "finished" else min(max(now.distance, 0.0), race)
        return {
            "track": self._track,
            "lap_times": self._lap_times.copy(),
            "distance": distance,
            "progress": distance / race if race else 0.0,
            "time": now.time,
            "damage": now.damage,
            "ending": ending,
            "remarks": self._remarks() if ending else "",
        }


def _clip(value: float, low: float) -> float:
    return low if value < low else 1.0 if value > 1 else value


def _shift(gear: int, speed: float) -> int:
    if gear <= len(_SHIFT_UP) and speed > _SHIFT_UP[gear - 1]:
        return gear + 1
    if gear > 1 and speed < _SHIFT_UP[gear - 2] - _SHIFT_BAND:
        return gear - 1
    return gear
