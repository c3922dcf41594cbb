"""Steps of `funsearch/Torcs-v0` per CPU second, the simulator's processes and a driver in Python included.

Exits with 1 below the target, which is for a process that shares its core with its simulator, as each
worker does while a search keeps all cores busy. With a core to spare, the kernel puts the two on
different cores and wakes one of them from idle at every step: that figure is printed too.
"""

import os
import sys
import time

from funsearch.envs.torcs import TorcsEnv

TARGET = 15_000
ROUNDS = 3


def cpu_seconds() -> float:
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def race(control_period: float) -> tuple[float, float]:
    """Steps and simulated seconds per CPU second, over three laps from a cold start."""
    start, steps, over = cpu_seconds(), 0, False
    with TorcsEnv("g-track-1", laps=3, control_period=control_period) as env:
        observation, info = env.reset(seed=0)
        while not over:
            sensors = observation.tolist()
            action = (2 * sensors[0] - 0.4 * sensors[20], 0.1 * (100 - sensors[21]))
            observation, _, over, _, info = env.step(action)
            steps += 1
    if info["ending"] != "finished":
        sys.exit(f"the benchmark's driver did not finish: {info}")
    spent = cpu_seconds() - start  # only now, with the simulator collected, is its share counted
    return steps / spent, info["time"] / spent


def measure(label: str, control_period: float) -> float:
    steps, speed_up = sorted(race(control_period) for _ in range(ROUNDS))[ROUNDS // 2]
    print(
        f"{label}, {control_period:.2f} s: {steps:6,.0f} steps per CPU second, {speed_up:5,.0f} x real time"
    )
    return steps


def main() -> int:
    with TorcsEnv() as env:
        env.reset()  # compiles the robot, if this is its first use
    measure("any core", 0.02)
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    steps = measure("one core", 0.02)
    for control_period in (0.1, 0.2):
        measure("one core", control_period)
    print(f"target: {TARGET:,} steps per CPU second on one core")
    return int(steps < TARGET)


if __name__ == "__main__":
    sys.exit(main())
