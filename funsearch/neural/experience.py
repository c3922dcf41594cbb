"""One training environment for each seed, with a journal from which it can be brought back after a kill.

An environment's state cannot be stored without pickle, but it follows from its seed and the actions played,
and those take one byte a step.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from funsearch.core import FunsearchError, Split, UsageError
from funsearch.envs.batch import make_training_batch
from funsearch.learners.contract import setting
from funsearch.neural.interface import interface_to, is_grid
from funsearch.neural.layers import Array


@dataclass(frozen=True)
class TaskSettings:
    """The settings that say how a learner with discrete choices meets its task."""

    observation: str = ""  # the environment's `observation` option; empty for its default
    reward_mode: str = ""  # the environment's `reward_mode` option, in training only
    last_action: bool = False  # append the last action to the observation
    action_resolution: int = setting(3, 2, 1024)  # values on each axis of a continuous action


class Step(NamedTuple):
    rewards: Array
    terminated: Array
    ended: Array  # terminated or truncated
    outcomes: Array  # the observations that the step led to, before any episode restarted


class Experience:
    """Each seed's present `observations` and `last` choice. A finished episode restarts at once."""

    def __init__(self, split: Split, seeds: Sequence[int], task: TaskSettings, grid: bool = False) -> None:
        self._seeds = seeds
        options = {name: value for name in ("observation", "reward_mode") if (value := getattr(task, name))}
        self._envs = make_training_batch(split, seeds, **options)
        if grid and not task.observation and not is_grid(self._envs.single_observation_space):
            self._envs.close()
            options["observation"] = "grid"
            try:
                self._envs = make_training_batch(split, seeds, **options)
            except FunsearchError as error:
                raise UsageError("a convolutional network needs a grid, and this task shows none") from error
        self.interface = interface_to(
            self._envs, options.get("observation", ""), task.action_resolution, task.last_action, grid
        )
        self.observation_space = self._envs.single_observation_space
        self._choice_type = np.min_scalar_type(len(self.interface.actions))
        self._totals, self._episodes = np.zeros(len(seeds)), np.zeros(len(seeds))
        self.last_returns = np.zeros(len(seeds))  # of each seed's latest finished episode
        self.restart(0)

    def restart(self, leg: int) -> None:
        """Start afresh with an empty journal. Each `leg` has its own stream of episodes."""
        streams = [int(np.random.SeedSequence([seed, 0, leg]).generate_state(1)[0]) for seed in self._seeds]
        self.observations = self._flat(self._envs.reset(seed=streams)[0])
        self._journal = bytearray()
        self._returns = np.zeros(len(self._seeds))
        self.last = np.zeros(len(self._seeds), int)

    def _flat(self, observations: Array) -> Array:
        return self.interface.flat(observations, len(self._seeds))

    def inputs(self) -> Array:
        return self.interface.inputs(self.observations, self.last)

    def step(self, choices: Array) -> Step:
        self._journal += choices.astype(self._choice_type).tobytes()
        actions = self.interface.action_table.take(choices, axis=0)
        observations, rewards, terminated, truncated, info = self._envs.step(actions)
        self.observations = self._flat(observations)
        ended = terminated | truncated
        self._returns += rewards
        self.last = choices + 1
        for i in ended.nonzero()[0].tolist():
            self.last_returns[i] = self._returns[i]
            self._totals[i] += self._returns[i]
            self._episodes[i] += 1
            self._returns[i] = self.last[i] = 0
        return Step(rewards, terminated, ended, self._flat(info["final_obs"]))

    def journal(self) -> Array:
        """Every choice since the last restart, as (steps, seeds)."""
        return np.frombuffer(bytes(self._journal), self._choice_type).reshape(-1, len(self._seeds))

    def mean_returns(self) -> list[float | None]:
        """Each seed's mean return over the episodes that ended since the last call."""
        if not np.isfinite(self._totals + self._returns).all():
            raise FunsearchError("the environment gave a reward that is not a finite number")
        means = [float(t / n) if n else None for t, n in zip(self._totals, self._episodes, strict=True)]
        self._totals[:] = self._episodes[:] = 0
        return means

    def close(self) -> None:
        self._envs.close()
