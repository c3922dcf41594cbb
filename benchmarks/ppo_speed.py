"""Our PPO against Stable-Baselines3's on Karel at matched settings: speed, and return per step.

    python -m venv /tmp/peer && /tmp/peer/bin/pip install stable-baselines3 numba
    python benchmarks/ppo_speed.py --peer /tmp/peer/bin/python

Each side runs in a process of its own, on one thread. Exits with 1 if ours is under 50 times as fast,
start-up included, or if the two do not learn alike.
"""

import argparse
import importlib
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

import funsearch.envs

TARGET = 50
SEEDS = 30
QUARTERS = 4
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "PJRT_NPROC"), "1")
TASK = funsearch.Split("funsearch/Harvester-v0", 10, starts="paper")
Points = list[tuple[int, float]]  # a step, and the return of training episodes that ended there


def ours(seeds: int, steps: int) -> list[Points]:
    from funsearch.learners.contract import Job
    from funsearch.neural import ppo

    reports = [
        (each.steps, each.returns) for each in ppo.train(Job(TASK, range(seeds), steps), ppo.Settings())
    ]
    return [[(step, r) for step, means in reports if (r := means[i]) is not None] for i in range(seeds)]


class PaperEpisodes(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Draws from the training instances, ends rather than truncates (as the paper does), and logs returns."""

    def __init__(self, seed: int) -> None:
        super().__init__(gymnasium.make(str(TASK.env), observation="last_action", **TASK.options))
        self.rng, self.steps, self.total = np.random.default_rng(seed), 0, 0.0
        self.points: Points = []

    def reset(self, **_: Any) -> Any:
        self.total = 0.0
        return self.env.reset(seed=int(self.rng.choice(TASK.seeds)))

    def step(self, action: Any) -> Any:
        observation, reward, terminated, truncated, _ = self.env.step(action)
        self.steps, self.total = self.steps + 1, self.total + float(reward)
        if terminated or truncated:
            self.points.append((self.steps, self.total))
        return observation, reward, terminated or truncated, False, {}


def peer(seeds: int, steps: int) -> list[Points]:
    envs = [PaperEpisodes(seed) for seed in range(seeds)]
    for seed, env in enumerate(envs):
        model = importlib.import_module("stable_baselines3").PPO(
            "MlpPolicy",
            env,
            learning_rate=lambda remaining: 1e-3 * remaining,
            n_steps=500,
            batch_size=500,
            n_epochs=4,
            clip_range=0.1,
            clip_range_vf=0.1,
            ent_coef=0.1,
            vf_coef=0.25,  # our value loss has a factor of one half inside it
            policy_kwargs={"net_arch": {"pi": [32, 32], "vf": [64, 64]}},
            seed=seed,
            device="cpu",
        )
        # The paper's actor starts from smaller weights than the peer's own, orthogonal ones.
        for layer in model.policy.mlp_extractor.policy_net[::2]:
            layer.weight.data.uniform_(-(layer.in_features**-0.5), layer.in_features**-0.5)
        model.policy.action_net.weight.data.uniform_(-0.001 * 3**0.5, 0.001 * 3**0.5)
        model.learn(steps)
    return [env.points for env in envs]


def measure(python: str, side: str, seeds: int, steps: int) -> tuple[float, Any]:
    """Steps per CPU second, and each seed's mean return in each quarter of its training."""
    command = [python, __file__, "--side", side, "--seeds", str(seeds), "--steps", str(steps)]
    env = os.environ | ONE_THREAD | {"PYTHONPATH": str(Path(funsearch.__file__).parents[1])}
    cpu_seconds, curves = json.loads(
        subprocess.run(command, env=env, check=True, stdout=subprocess.PIPE).stdout
    )
    quarters = [
        [np.mean([r for step, r in points if (step - 1) * QUARTERS // steps == q]) for q in range(QUARTERS)]
        for points in curves
    ]
    return seeds * steps / cpu_seconds, np.array(quarters)


def learn_alike(our_returns: Any, peer_returns: Any) -> bool:
    """Both improve, and in no quarter do they differ by more than both chance and a tenth of the gain."""
    from scipy.stats import ttest_ind

    gains = [returns[:, -1].mean() - returns[:, 0].mean() for returns in (our_returns, peer_returns)]
    alike = min(gains) > 0
    print("quarter   ours   peer   difference [95%]")
    for q in range(QUARTERS):
        a, b = our_returns[:, q], peer_returns[:, q]
        low, high = ttest_ind(a, b, equal_var=False).confidence_interval()
        lead = a.mean() - b.mean()
        print(f"{q + 1:7}  {a.mean():.3f}  {b.mean():.3f}   {lead:+.3f} [{low:+.3f}, {high:+.3f}]")
        alike &= low <= 0 <= high or abs(lead) <= max(gains) / 10
    return bool(alike)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--peer", default=sys.executable, help="a Python that has stable-baselines3")
    parser.add_argument("--seeds", type=int, default=3, help="of the peer, one after another; ours are 30")
    parser.add_argument("--steps", type=int, default=60_000, help="for each seed")
    parser.add_argument("--side", choices=("ours", "peer"), help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.side:
        curves = (ours if arguments.side == "ours" else peer)(arguments.seeds, arguments.steps)
        print(json.dumps([time.process_time(), curves]))
        return 0
    if arguments.seeds < 2 or arguments.steps < 10_000:
        parser.error("comparing the two needs at least 2 seeds and 10,000 steps")
    if subprocess.run(
        [arguments.peer, "-c", "import stable_baselines3, numba"], capture_output=True
    ).returncode:
        parser.error(f"{arguments.peer} lacks stable-baselines3 or numba: see --help")
    our_rate, our_returns = measure(sys.executable, "ours", SEEDS, arguments.steps)
    peer_rate, peer_returns = measure(arguments.peer, "peer", arguments.seeds, arguments.steps)
    ratio = our_rate / peer_rate
    print(f"steps per CPU second: ours {our_rate:,.0f}, peer {peer_rate:,.0f}: {ratio:.0f} times")
    alike = learn_alike(our_returns, peer_returns)
    print("the two learn alike" if alike else "the two do not learn alike")
    return 0 if ratio >= TARGET and alike else 1


if __name__ == "__main__":
    sys.exit(main())
