"""Steps per CPU second of each environment in vector form, under random actions.

python benchmarks/environments.py [--seconds 0.5]

Each figure is the best of five rounds. Exits with 1 if a rate at 256 episodes misses its target.
"""

import argparse
import sys
import time
from collections.abc import Callable
from itertools import cycle
from typing import Any

import gymnasium

from funsearch import Split
from funsearch.envs.batch import make_batch, make_training_batch

KAREL = ("StairClimber", "Maze", "TopOff", "FourCorner", "Harvester", "SparseMaze", "DeepMaze")
TARGETS = dict.fromkeys(KAREL, 1_000_000) | {"Parking": 300_000, "NestedTasks": 0}
SMALL, LARGE = 32, 256  # episodes in a batch
ROUNDS = 5


def cpu_seconds_per_call(call: Callable[[], object], seconds: float) -> float:
    call()  # compiles, and generates the instances
    rounds = []
    for _ in range(ROUNDS):
        calls, start = 0, time.process_time()
        while (spent := time.process_time() - start) < seconds / ROUNDS or not calls:
            call()
            calls += 1
        rounds.append(spent / calls)
    return min(rounds)


def stepping(env: Any, seconds: float) -> float:
    """Steps per CPU second, with the environment's own resets included."""
    env.action_space.seed(0)
    actions = cycle([env.action_space.sample() for _ in range(997)])
    env.reset(seed=0)

    def play() -> None:
        for _ in range(200):
            env.step(next(actions))

    return float(200 * env.num_envs / cpu_seconds_per_call(play, seconds))


def resetting(split: Split, seconds: float) -> float:
    batch, seeds = make_batch(split, split.episodes), list(split.seeds)
    return cpu_seconds_per_call(lambda: batch.reset(seed=seeds), seconds / 10)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seconds", type=float, default=0.5, help="CPU time for each figure")
    seconds, missed = parser.parse_args().seconds, []
    print(f"| Environment | {SMALL} episodes | {LARGE} episodes | {LARGE}, new instances | Repeated reset |")
    print("|---|--:|--:|--:|--:|")
    for name, target in TARGETS.items():
        split = Split(f"funsearch/{name}-v0", 100)
        small, large = (stepping(make_training_batch(split, range(n)), seconds) for n in (SMALL, LARGE))
        fresh = stepping(gymnasium.make_vec(f"funsearch/{name}-v0", LARGE), seconds)
        rates = " | ".join(f"{rate / 1e6:.1f}M" for rate in (small, large, fresh))
        print(f"| {name} | {rates} | {resetting(split, seconds) * 1e6:.0f} µs |", flush=True)
        if large < target:
            missed.append(f"{name} is below its target of {target:,} steps per CPU second")
    print(*missed, sep="\n", file=sys.stderr)
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
