"""What the TORCS tests share."""

import time

import psutil
import pytest

from funsearch.core import FunsearchError
from funsearch.envs.torcs import install

PAPER_TRACKS = ("g-track-1", "g-track-2", "eroad", "aalborg", "alpine-2", "ruudskogen")


def _why_no_torcs():
    try:
        install.check_torcs()
    except FunsearchError as error:
        return str(error)
    return ""


needs_torcs = pytest.mark.skipif(bool(_why_no_torcs()), reason=_why_no_torcs())


def careful(observation, line=0.0):
    """Steer, accel and brake that follow `line` (a trackPos), slowly enough for any of the paper's tracks."""
    angle, ahead, offset, speed = observation[[0, 10, 20, 21]].tolist()
    spare = min(110, 35 + 1.1 * ahead) - speed
    return [2.8 * angle - 0.5 * (offset - line), 0.1 * spare, -0.03 * (spare + 5)]


def play(env, driver=careful, seed=0, before_step=lambda step: None):
    """One episode: every observation, as bytes, and the last step's `terminated` and `info`."""
    observation, _ = env.reset(seed=seed)
    seen = [observation.tobytes()]
    while True:
        before_step(len(seen))
        observation, _, terminated, truncated, info = env.step(driver(observation))
        seen.append(observation.tobytes())
        if terminated or truncated:
            return seen, terminated, info


def all_end(victims):
    def alive(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    deadline = time.monotonic() + 20
    while any(map(alive, victims)) and time.monotonic() < deadline:
        time.sleep(0.01)
    return not any(map(alive, victims))
