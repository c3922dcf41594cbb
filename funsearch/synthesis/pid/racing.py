"""Races on the training track, which are what these searches spend their time on."""

import math
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np

from funsearch.core import Policy, Split, UsageError
from funsearch.envs import TORCS
from funsearch.envs.batch import env_name, make_batch
from funsearch.neural.layers import Array
from funsearch.synthesis.pid.language import Controller, Step

_HEAD_START = 50  # steps before a challenger's pace is judged
_LENIENCY = 0.15  # how far it may lag at the start; by a third of the race, not at all


@dataclass(frozen=True)
class Race:
    traces: Sequence[Array]  # the sensors at each step, for each of the split's episodes
    rewards: Array  # added up, step by step
    finished: bool

    @property
    def worth(self) -> float:
        """The log of the return, or for a finish of its mean: over a fixed distance, speed earns nothing."""
        return math.log(max(1.0, self.rewards[-1] / (len(self.rewards) if self.finished else 1)))

    @property
    def rank(self) -> tuple[bool, float]:
        return self.finished, self.worth


def require_torcs(split: Split, method: str) -> None:
    if (name := env_name(split)) != TORCS:
        raise UsageError(f"{method} writes drivers for {TORCS}, and cannot learn {name}")


def shaken(controller: Controller, noise: float, rng: np.random.Generator) -> Controller:
    """With noise on its actions, a good driver also shows how it recovers."""

    def begin() -> Step:
        own = controller()

        def step(sensors: Sequence[float]) -> list[float]:
            return [value + noise * rng.uniform(-1, 1) for value in own(sensors)]

        return step

    return begin


class Track:
    """The training split in a single environment, which steps faster than a batch of one."""

    def __init__(self, split: Split) -> None:
        self.split = split
        with closing(make_batch(split, 1)) as self._batch:  # it explains bad options, and starts nothing
            self.controls = gymnasium.spaces.flatdim(self._batch.single_action_space)
        self._env: Any = gymnasium.make(TORCS, disable_env_checker=True, **split.options)

    def close(self) -> None:
        self._env.close()

    def controller_of(self, policy: Policy) -> Controller:
        """A stored policy as a controller, for one race at a time."""
        active = np.ones(1, bool)

        def begin() -> Step:
            policy.reset(self._batch, self.split.seeds[:1])
            return lambda sensors: policy.act(np.array([sensors], np.float32), active)[0][0].tolist()

        return begin

    def race(self, controller: Controller, rival: Race | None = None, handicap: float = 0.0) -> Race:
        """Give up on falling behind a `rival` that finished. `handicap` is added to the rival's worth."""
        pace: list[float] = []
        if rival and rival.finished:
            share = np.minimum(1, 1 - _LENIENCY * (1 - np.linspace(0, 3, len(rival.rewards))))
            pace = (rival.rewards * share * math.exp(handicap)).tolist()
        traces, rewards, finished = [], [0.0], True
        for seed in self.split.seeds:
            step, trace, going = controller(), [], True
            sensors, _ = self._env.reset(seed=seed)
            while going:
                trace.append(sensors)
                sensors, reward, terminated, truncated, info = self._env.step(step(sensors.tolist()))
                now = len(rewards) - 1
                rewards.append(rewards[-1] + reward)
                going = not (
                    terminated or truncated or (_HEAD_START <= now < len(pace) and rewards[-1] < pace[now])
                )
            traces.append(np.array(trace))
            if not (truncated or info["ending"] == "finished"):
                finished = False
                break
        return Race(traces, np.array(rewards[1:]), finished)
