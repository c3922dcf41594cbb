"""The CPU time that our default learners take to reach a return, beside Stable-Baselines3's.

    pip install stable-baselines3 minigrid "gymnasium[box2d,mujoco]"
    python benchmarks/time_to_return.py CartPole-v1 Pendulum-v1 --seeds 3

Ours has no settings but its defaults. The peer has RL Zoo's, which are tuned for each environment. Each
training runs in a process of its own on one thread, and its time includes imports and compilation. Both sides
are tried on the same episodes whenever their time has grown by a tenth, and those trials are not counted.

Finished trainings are kept in the file `--results`, so repeating the command resumes it. Exits with 1 unless
ours takes at most a fifth of the peer's median time on every environment.
"""

import argparse
import importlib
import json
import math
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium

TARGET = 5
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "PJRT_NPROC"), "1")
TRIAL_SEED = 3_000_000


@dataclass(frozen=True)
class Task:
    goal: float
    cpu_seconds: float  # either side gives up after this long
    steps: int  # this and the rest are the peer's
    envs: int = 1
    settings: Mapping[str, Any] = field(default_factory=dict)
    normalize: bool = False
    algorithm: str = "PPO"
    episodes: int = 20  # of a trial


def falling(start: float) -> Callable[[float], float]:
    return lambda remaining: start * remaining


# From hyperparams/ppo.yml and sac.yml of DLR-RM/rl-baselines3-zoo at 00128b5, which has older versions of
# LunarLander and Hopper. It has no Blackjack, which gets the peer's own defaults.
TASKS = {
    "CartPole-v1": Task(
        *(475, 300, 100_000, 8),
        {"n_steps": 32, "batch_size": 256, "gae_lambda": 0.8, "gamma": 0.98, "n_epochs": 20}
        | {"learning_rate": falling(1e-3), "clip_range": falling(0.2)},
    ),
    "Acrobot-v1": Task(-100, 300, 1_000_000, 16, {"n_steps": 256, "gae_lambda": 0.94, "n_epochs": 4}, True),
    "Pendulum-v1": Task(-200, 300, 20_000, 1, {"learning_rate": 1e-3}, algorithm="SAC"),
    "Blackjack-v1": Task(-0.1, 300, 1_000_000, episodes=2000),
    "MiniGrid-DoorKey-5x5-v0": Task(0.9, 300, 100_000, 8, {"n_steps": 128, "learning_rate": 2.5e-4}, True),
    "LunarLander-v3": Task(
        *(200, 1800, 1_000_000, 16),
        {"n_steps": 1024, "gae_lambda": 0.98, "gamma": 0.999, "n_epochs": 4, "ent_coef": 0.01},
    ),
    "Hopper-v5": Task(1500, 7200, 1_000_000, 1, {"learning_starts": 10_000}, algorithm="SAC", episodes=5),
}


@dataclass
class Outcome:
    reached: bool = False
    cpu_seconds: float = 0.0
    in_environment: float = 0.0  # the part of that time
    steps: int = 0
    last_return: float | None = None


class Timed(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Adds up the time in the environment's own code."""

    def __init__(self, make: Callable[[], gymnasium.Env[Any, Any]], outcome: Outcome) -> None:
        super().__init__(make())
        self._outcome = outcome

    def step(self, action: Any) -> Any:
        return self._timed(self.env.step, action)

    def reset(self, **options: Any) -> Any:
        return self._timed(self.env.reset, **options)

    def _timed(self, function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        began = time.thread_time()
        result = function(*arguments, **options)
        self._outcome.in_environment += time.thread_time() - began
        return result


class Stopwatch:
    """Tries a learner's policy now and then, and keeps the time that is the learner's own."""

    def __init__(self, task: Task, make: Callable[[], gymnasium.Env[Any, Any]]) -> None:
        self.outcome = Outcome()
        self._task, self._make, self._in_trials = task, make, 0.0

    def is_over(self, steps: int, policy: Callable[[], Any], last: bool = False) -> bool:
        began, outcome = time.process_time(), self.outcome
        if began - self._in_trials < 1.1 * outcome.cpu_seconds and not last:
            return False
        from funsearch.core import Split
        from funsearch.envs.rollout import rollout

        episodes = rollout(Split(self._make, self._task.episodes, first_seed=TRIAL_SEED), policy())
        outcome.cpu_seconds, outcome.steps = began - self._in_trials, steps
        outcome.last_return = statistics.fmean(episode.total_reward for episode in episodes)
        outcome.reached = outcome.last_return >= self._task.goal
        self._in_trials += time.process_time() - began
        return outcome.reached or outcome.cpu_seconds > self._task.cpu_seconds


def full_id(name: str) -> str:
    return f"minigrid:{name}" if name.startswith("MiniGrid") else name


def ours(name: str, seed: int) -> Outcome:
    from funsearch.core import Split
    from funsearch.learners.contract import Job
    from funsearch.learners.methods import learner_of, load
    from funsearch.spec.loader import load_spec
    from funsearch.training.plan import make_plan, settings_of

    plan, make = make_plan(load_spec(name), seeds=1), partial(gymnasium.make, full_id(name))
    watch = Stopwatch(TASKS[name], make)
    job = Job(Split(partial(Timed, make, watch.outcome)), [seed], plan.budget)
    for report in learner_of(plan.method, plan.settings).train(job, settings_of(plan.method, plan.settings)):

        def policy(stored: Callable[[], list[bytes]] = report.policies) -> Any:
            return load(plan.method, stored()[0]).policy

        if watch.is_over(report.steps, policy, last=report.steps >= plan.budget):
            break
    return watch.outcome


class PeerPolicy:
    def __init__(self, model: Any) -> None:
        self._model, self._normalize = model, model.get_vec_normalize_env()
        self.env_options: dict[str, Any] = {}

    def reset(self, env: Any, seeds: Sequence[int]) -> None:
        pass

    def act(self, observations: Any, active: Any) -> tuple[Any, None]:
        seen = self._normalize.normalize_obs(observations) if self._normalize else observations
        return self._model.predict(seen, deterministic=True)[0], None


def peer_env(name: str) -> gymnasium.Env[Any, Any]:
    """The peer takes neither text nor tuples."""
    env = gymnasium.make(full_id(name))
    if name.startswith("MiniGrid"):  # without the mission, as for ours; its encoding would slow the peer down
        env = gymnasium.wrappers.FilterObservation(env, ["image", "direction"])
    is_box = isinstance(env.observation_space, gymnasium.spaces.Box)
    return env if is_box else gymnasium.wrappers.FlattenObservation(env)


def peer(name: str, seed: int) -> Outcome:
    library = importlib.import_module("stable_baselines3")
    vectors = importlib.import_module("stable_baselines3.common.vec_env")
    task, make = TASKS[name], partial(peer_env, name)
    watch = Stopwatch(task, make)
    envs = vectors.DummyVecEnv([partial(Timed, make, watch.outcome)] * task.envs)
    envs = vectors.VecNormalize(envs) if task.normalize else envs
    model = getattr(library, task.algorithm)("MlpPolicy", envs, seed=seed, device="cpu", **task.settings)
    policy = partial(PeerPolicy, model)
    model.learn(task.steps, callback=lambda *_: not watch.is_over(model.num_timesteps, policy))
    if not watch.outcome.reached:
        watch.is_over(model.num_timesteps, policy, last=True)
    return watch.outcome


def measured(results: Path, side: str, name: str, seed: int) -> Outcome:
    known, key = json.loads(results.read_text()) if results.exists() else {}, f"{name} {side} {seed}"
    if key not in known:
        command = [sys.executable, __file__, name, "--side", side, "--seed", str(seed)]
        done = subprocess.run(command, env=os.environ | ONE_THREAD, check=True, stdout=subprocess.PIPE)
        known[key] = json.loads(done.stdout.splitlines()[-1])
        results.write_text(json.dumps(known, indent=1))
    return Outcome(**known[key])


def median_time(name: str, side: str, outcomes: Sequence[Outcome]) -> float:
    """Prints the outcomes too. A miss counts as later than any hit."""
    for each in outcomes:
        print(
            f"{name:24} {side}  {'reached' if each.reached else 'MISSED '} {each.last_return:8.3f} in"
            f" {each.cpu_seconds:6.1f} s, {each.steps:9,} steps;"
            f" {each.in_environment / each.cpu_seconds:.0%} in the environment",
            flush=True,
        )
    return statistics.median(each.cpu_seconds if each.reached else math.inf for each in outcomes)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("environments", nargs="*", default=list(TASKS), help=", ".join(TASKS))
    parser.add_argument("--seeds", type=int, default=1, help="how many for each side")
    parser.add_argument("--seed", type=int, default=101, help="the first")
    parser.add_argument("--results", type=Path, default=Path("time_to_return.json"))
    parser.add_argument("--side", choices=("ours", "peer"), help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if unknown := set(arguments.environments) - TASKS.keys():
        parser.error(f"no goal is set for {', '.join(unknown)}")
    if arguments.side:
        train = ours if arguments.side == "ours" else peer
        print(json.dumps(asdict(train(arguments.environments[0], arguments.seed))))
        return 0
    seeds, met = range(arguments.seed, arguments.seed + arguments.seeds), True
    for name in arguments.environments:
        our_time, peer_time = (
            median_time(name, side, [measured(arguments.results, side, name, seed) for seed in seeds])
            for side in ("ours", "peer")
        )
        print(f"{name}: ours is {peer_time / our_time:.1f} times as fast\n")
        met &= peer_time / our_time >= TARGET
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
