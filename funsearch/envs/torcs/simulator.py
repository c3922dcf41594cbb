"""A headless TORCS of our own, driven through robot.c. One that dies or hangs is replaced mid-episode."""

import contextlib
import os
import select
import signal
import struct
import subprocess
import tempfile
import weakref
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from funsearch.core import FunsearchError
from funsearch.envs.torcs import install
from funsearch.envs.torcs.link import RAYS, SENSORS, Command, Reading

# The structs of robot.c.
_GREETING = struct.Struct("<iff")
_PIECE = struct.Struct("<7f")
_COMMAND = struct.Struct("<4fi")
_READING = struct.Struct("<3d6f76x2f28x")  # the fields of a Reading, skipping the other sensors
_SENSORS_AT = _READING.size - 4 * SENSORS
_EXIT_UNKNOWN_BUILD = 86

_ATTEMPTS = 3
_START_SECONDS = 30.0
_STEP_SECONDS = 5.0  # a step takes microseconds, and a false alarm costs only a replay


class _Fault(Exception):
    """The simulator died, hung or did not repeat itself."""


class _Process:
    """One TORCS, stopped at the start of a race, and the fork of it that plays the current episode."""

    def __init__(self, track: str, ray_angles: Sequence[float]) -> None:
        # TORCS reads the folder only while it starts, so even a killed run leaves nothing behind.
        with tempfile.TemporaryDirectory(prefix="funsearch-torcs-") as folder:
            self._launch(install.prepare_race(Path(folder), track), Path(folder, "log"))
            try:
                self._greet(ray_angles)
            except _Fault as fault:
                self.end()
                if self._popen.returncode == _EXIT_UNKNOWN_BUILD:
                    raise FunsearchError(install.UNKNOWN_BUILD) from None
                last_words = Path(folder, "log").read_text(errors="replace").strip()[-300:]
                status = self._popen.returncode
                raise _Fault(f"{fault} while starting (status {status}, output {last_words!r})") from None

    def _launch(self, command: list[str], log: Path) -> None:
        (control, self._control), (commands, self._commands), (self._readings, readings) = (
            os.pipe() for _ in range(3)
        )
        theirs, ours = (control, commands, readings), (self._control, self._commands, self._readings)
        environment = {
            "LD_LIBRARY_PATH": str(install.LIBRARY / "lib"),
            "FUNSEARCH_PIPES": " ".join(map(str, theirs)),
        }
        try:
            with log.open("wb") as output:
                # In a process group of its own, Ctrl-C does not look like a fault; and should we be
                # killed while it is stopped, the kernel hangs up on the orphaned group.
                self._popen = subprocess.Popen(
                    command,
                    cwd=install.DATA,
                    env=environment,
                    pass_fds=theirs,
                    process_group=0,
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    stderr=output,
                )
        except OSError as error:
            _close(ours)
            raise _Fault(f"could not be launched ({error})") from error
        finally:
            _close(theirs)
        self.end = weakref.finalize(self, _end, self._popen, ours, os.getpid())
        self._poll = select.poll()
        self._poll.register(self._readings, select.POLLIN)

    def _greet(self, ray_angles: Sequence[float]) -> None:
        angles = struct.pack(f"<{RAYS}f", *ray_angles)
        greeting = self._exchange(self._control, angles, _GREETING.size, _START_SECONDS)
        count, self.length, self.lead_in = _GREETING.unpack(greeting)
        pieces = self._read(count * _PIECE.size, _START_SECONDS)
        self.pieces = np.frombuffer(pieces, np.float32).reshape(count, -1)

    def begin(self) -> bytes:
        return self._exchange(self._control, b"!", _READING.size, _STEP_SECONDS)

    def drive(self, command: Command) -> bytes:
        return self._exchange(self._commands, _COMMAND.pack(*command), _READING.size, _STEP_SECONDS)

    def _exchange(self, pipe: int, request: bytes, size: int, seconds: float) -> bytes:
        try:
            os.write(pipe, request)
        except BrokenPipeError:
            raise _Fault("exited") from None
        return self._read(size, seconds)

    def _read(self, size: int, seconds: float) -> bytes:
        data = b""
        while len(data) < size:
            if not self._poll.poll(1000 * seconds):
                raise _Fault(f"did not answer for {seconds:g} s")
            if not (more := os.read(self._readings, size - len(data))):
                raise _Fault("exited")
            data += more
        return data


def _close(pipes: Sequence[int]) -> None:
    for pipe in pipes:
        os.close(pipe)


def _end(popen: "subprocess.Popen[bytes]", pipes: Sequence[int], owner: int) -> None:
    _close(pipes)  # a sound simulator takes the hint, and collects its fork first
    if os.getpid() != owner:  # we are a fork, and the simulator is our parent's
        return
    try:
        popen.wait(0.5)
    except subprocess.TimeoutExpired:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(popen.pid, signal.SIGKILL)
        popen.wait()


class Simulator:
    """Episodes on one track. They repeat exactly, so a fault is mended by replaying the commands so far."""

    length: float
    lead_in: float
    pieces: NDArray[np.float32]  # for each segment: left and right corner, centre, and the angle it turns

    def __init__(self, track: str, ray_angles: Sequence[float]) -> None:
        self._track = track
        self._ray_angles = ray_angles
        self._process: _Process | None = None  # None too while it owes us an answer
        self._commands: list[Command] = []
        self._last = b""

    def reset(self) -> Reading:
        self._commands.clear()
        return self._advance(None)

    def step(self, command: Command) -> Reading:
        return self._advance(command)

    def close(self) -> None:
        if self._process is not None:
            self._process.end()
            self._process = None

    def _advance(self, command: Command | None) -> Reading:
        for _ in range(_ATTEMPTS):
            # Taken out while in use: after Ctrl-C, a late answer must not pass for the next one.
            process, self._process = self._process, None
            try:
                if process is None:
                    process = _Process(self._track, self._ray_angles)
                    self.length, self.lead_in, self.pieces = process.length, process.lead_in, process.pieces
                    if command is not None:
                        self._replay(process)
                self._last = process.begin() if command is None else process.drive(command)
            except _Fault as fault:
                cause = str(fault)
                if process is not None:
                    process.end()
                continue
            if command is not None:
                self._commands.append(command)
            self._process = process
            return Reading._make(
                (*_READING.unpack(self._last), np.frombuffer(self._last, np.float32, SENSORS, _SENSORS_AT))
            )
        raise FunsearchError(f"TORCS failed {_ATTEMPTS} times in a row on {self._track}: it {cause}.")

    def _replay(self, process: _Process) -> None:
        reading = process.begin()
        for command in self._commands:
            reading = process.drive(command)
        if reading != self._last:
            raise _Fault("did not repeat the episode after a restart")
