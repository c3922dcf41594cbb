"""Stored `psm` machines: their success rates under three tests of success, and how they drive on `ood`.

python benchmarks/psm_goal.py [--db funsearch.db] [--training 1]
"""

import argparse
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np

from funsearch.core import Episode, Split
from funsearch.envs.parking import Parking, goal_errors, move
from funsearch.envs.rollout import rollout
from funsearch.islands_db import Database, trainings
from funsearch.spec.loader import load_spec
from funsearch.synthesis.psm.policy import load

Errors = tuple[float, float, float, float, float]  # collision, boundary, ex, ey, etheta


def replay(episode: Episode, split: Split) -> Iterator[Errors]:
    """The errors after each step of a recorded episode."""
    (row,) = Parking(1, **split.options).generate(episode.seed)
    for speed, steering in episode.actions:
        yield *move(row, speed, steering), *goal_errors(row)


def without_ey(steps: Iterator[Errors]) -> bool:
    """Reach the goal before a crash, with the environment's tolerances but at any y."""
    for collision, boundary, ex, _, etheta in steps:
        if max(collision, boundary) > 0.05:
            return False
        if max(ex, etheta) <= 0.05:
            return True
    return False


def original(steps: Iterator[Errors]) -> bool:
    """PSM's own test: safety errors that add up to at most 0.05, and an end near the goal's x and heading."""
    danger, error = 0.0, np.inf
    for collision, boundary, ex, _, etheta in steps:
        danger, error = danger + collision + boundary, ex + etheta
        if danger > 0.05 or error < 0.01:
            break
    return danger <= 0.05 and error < 0.1


def switches(episode: Episode) -> int:
    """Each mode has an action of its own."""
    return sum(before != after for before, after in pairwise(episode.actions))


def show_driving(by_seed: Mapping[int, Sequence[Episode]]) -> None:
    """A car is out once its centre has reached the goal's x."""
    print(f"\n{'ood seed':<8} {'solved':>6} {'median switches':>16}")
    for seed, episodes in by_seed.items():
        solved = np.mean([each.info["success"] for each in episodes])
        print(f"{seed:<8} {solved:6.2f} {np.median(list(map(switches, episodes))):16g}")
    failed = [each.info for episodes in by_seed.values() for each in episodes if not each.info["success"]]
    crashed = [info for info in failed if info["crashed"]]
    inside = sum(info["ex"] > 0 for info in crashed)
    print(f"{len(failed)} episodes fail; {len(crashed)} crash, {inside} of them before the car is out")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--db", type=Path, default=Path("funsearch.db"))
    parser.add_argument("--training", type=int, default=1)
    arguments = parser.parse_args()
    with Database(arguments.db) as database:
        names = trainings.policies(database, arguments.training)
        if not names or trainings.training(database, arguments.training)["method"] != "psm":
            parser.error(f"training {arguments.training} is not a finished one of psm")
        policies = {
            seed: load(trainings.policy(database, name)["data"]).policy for seed, name in names.items()
        }
    spec = load_spec("parking")
    print(f"{'split':<8} {'ours':>6} {'no ey':>6} {'original':>9}")
    for name in ("train", "heldout", "ood"):
        split = spec.episodes(name)
        by_seed = {seed: rollout(split, policy, record=True) for seed, policy in policies.items()}
        episodes = [episode for each in by_seed.values() for episode in each]
        ours, easier, theirs = np.mean(
            [(e.info["success"], without_ey(replay(e, split)), original(replay(e, split))) for e in episodes],
            axis=0,
        )
        print(f"{name:<8} {ours:6.3f} {easier:6.3f} {theirs:9.3f}")
        if name == "ood":
            show_driving(by_seed)


if __name__ == "__main__":
    main()
