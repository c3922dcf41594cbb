"""A client of the Simulated Car Racing (SCR) server, which patched builds of TORCS offer over UDP."""

import contextlib
import math
import re
import socket
import time
from collections.abc import Sequence

import numpy as np

from funsearch.core import FunsearchError
from funsearch.envs.torcs.link import RAYS, TICK, Command, Reading

_SENSORS = {
    "angle": 1,
    "track": RAYS,
    "trackPos": 1,
    "speedX": 1,
    "speedY": 1,
    "speedZ": 1,
    "wheelSpinVel": 4,
    "rpm": 1,
}
_RACE = ("curLapTime", "lastLapTime", "distRaced", "distFromStart", "damage")
_GROUP = re.compile(r"\((\w+) ([^()]*)\)")
_HANDSHAKE_SECONDS = 30.0  # a server loads the track again after each restart
_STEP_SECONDS = 10.0
_RETRY_SECONDS = 0.25
_MAX_COUNTDOWN_TICKS = 1000

_State = dict[str, list[float]]


def _parse_address(address: str) -> tuple[str, int]:
    match = re.fullmatch(r"([\w.-]{1,253}):([0-9]{1,5})", str(address))
    if not match or not 0 < int(match[2]) < 65536:
        raise ValueError(f"an SCR server's address is HOST:PORT, such as localhost:3001, not {address!r}")
    return match[1], int(match[2])


class ScrClient:
    """Episodes on the track that the server has loaded. They do not repeat, so every fault is raised."""

    def __init__(self, address: str, ray_angles: Sequence[float]) -> None:
        self._name = f"the SCR server at {address}"
        self._address = _parse_address(address)
        self._hello = f"SCR(init {' '.join(f'{angle:g}' for angle in ray_angles)})"
        self._socket: socket.socket | None = None
        self._lap_start = self._lap_time = self._grid = 0.0
        self.length = self.lead_in = 0.0

    def reset(self) -> Reading:
        self.close()
        self._connect()
        self._shake_hands()
        state = self._receive_state()
        for _ in range(_MAX_COUNTDOWN_TICKS):
            if state["curLapTime"][0] >= 0:
                self._lap_start = self._lap_time = 0.0
                # The protocol has no track length. The grid lies just before the line, so its place
                # is a fair guess until the car gets there.
                self._grid = self.length = state["distFromStart"][0]
                self.lead_in = 0.0
                return self._reading(state)
            state = self._tick(Command(steer=0, accel=0, brake=0, hold=TICK, gear=1))
        raise FunsearchError(f"{self._name} does not end its countdown")

    def step(self, command: Command) -> Reading:
        for _ in range(round(command.hold / TICK)):
            reading = self._reading(self._tick(command))
            if abs(reading.track_pos) > 1:
                break
        return reading

    def close(self) -> None:
        """Ask for a restart, which leaves the server waiting for its next client."""
        if self._socket is not None:
            with contextlib.suppress(OSError), self._socket as connection:
                connection.send(b"(meta 1)")
            self._socket = None

    def _connect(self) -> None:
        # A new socket for each episode, so that no late datagram of the last one can reach it.
        try:
            self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)  # SCR knows only IPv4
            self._socket.connect(self._address)
        except (OSError, TypeError) as error:  # TypeError: a name that cannot be encoded
            raise FunsearchError(f"cannot reach {self._name}: {error}") from error

    def _shake_hands(self) -> None:
        deadline = time.monotonic() + _HANDSHAKE_SECONDS
        while time.monotonic() < deadline:
            try:
                self._send(self._hello)
                if "***identified***" in self._receive(_RETRY_SECONDS):
                    return
            except TimeoutError:
                continue
            except OSError:  # nothing listens while the server restarts
                time.sleep(_RETRY_SECONDS)
        raise FunsearchError(f"{self._name} did not answer in {_HANDSHAKE_SECONDS:g} s. Has its race begun?")

    def _tick(self, command: Command) -> _State:
        return self._receive_state(
            f"(accel {command.accel:.6f})(brake {command.brake:.6f})(gear {command.gear})"
            f"(steer {command.steer:.6f})(clutch 0)(focus 0)(meta 0)"
        )

    def _receive_state(self, reply: str = "") -> _State:
        try:
            if reply:
                self._send(reply)
            text = self._receive(_STEP_SECONDS)
            while "***identified***" in text:  # the answer to a repeated greeting
                text = self._receive(_STEP_SECONDS)
        except OSError as error:
            raise FunsearchError(f"{self._name} stopped answering ({error})") from error
        if text.startswith("***"):
            raise FunsearchError(
                f"{self._name} ended the race with {text[:20]!r}. Give its race more laps than the "
                "episode has, and start it with -nofuel -nodamage -nolaptime."
            )
        return self._parse(text)

    def _parse(self, text: str) -> _State:
        groups = dict(_GROUP.findall(text))
        state = {}
        for name, size in (_SENSORS | dict.fromkeys(_RACE, 1)).items():
            try:
                state[name] = values = [float(word) for word in groups[name].split()]
            except (KeyError, ValueError):
                values = []
            if len(values) != size or not all(abs(value) < 1e9 for value in values):
                raise FunsearchError(f"{self._name} sent no valid {name!r}: {text[:100]!r}")
        return state

    def _reading(self, state: _State) -> Reading:
        lap_time, last_lap, distance, from_line, damage = (state[name][0] for name in _RACE)
        if lap_time < self._lap_time:
            self._lap_start += last_lap
        self._lap_time = lap_time
        if not self.lead_in and from_line < self._grid / 2:
            self.lead_in = distance - from_line
            self.length = self._grid + self.lead_in
        sensors = np.array([value for name in _SENSORS for value in state[name]], np.float32)
        return Reading(
            self._lap_start + lap_time,
            lap_time,
            last_lap,
            distance,
            damage,
            x=math.nan,
            y=math.nan,
            yaw=math.nan,
            angle=state["angle"][0],
            track_pos=state["trackPos"][0],
            speed=state["speedX"][0],
            sensors=sensors,
        )

    def _send(self, text: str) -> None:
        assert self._socket is not None
        self._socket.send(text.encode())

    def _receive(self, seconds: float) -> str:
        assert self._socket is not None
        self._socket.settimeout(seconds)
        return self._socket.recv(65536).decode(errors="replace").rstrip("\0")
