"""One seed's training environments, and the statistics that put their numbers on a common scale."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from funsearch.core import FunsearchError, Split
from funsearch.envs.batch import make_training_batch
from funsearch.learners.contract import setting
from funsearch.neural.layers import Array
from funsearch.neural.network import Layer
from funsearch.neural.standard.acting import encode, to_actions
from funsearch.neural.standard.spaces import design_for

_FRESH_SEEDS = 2**31  # there are this many, from this one on: far above those that a spec gives its splits


@dataclass(frozen=True)
class StreamSettings:
    """The settings that say how a learner meets its task."""

    observation: str = ""  # the environment's `observation` option; empty for its default
    reward_mode: str = ""  # the environment's `reward_mode` option, in training only
    instances: Literal["train", "fresh"] = "train"  # the split's own seeds, or a new one for each episode
    envs: int = setting(16, 1, 4096)  # played side by side for each seed


class Step(NamedTuple):
    rewards: Array
    terminated: Array
    ended: Array  # terminated or truncated
    outcomes: Array  # the inputs that the step led to, before any episode restarted


class Streams:
    """Endless episodes, whose encoded observations are `inputs`. Call `restart` before the first step.

    An environment's state cannot be stored without pickle, but it follows from its seed and the `journal`.
    """

    def __init__(self, split: Split, seed: int, settings: StreamSettings) -> None:
        self._seed, self._count = seed, settings.envs
        if settings.instances == "fresh":
            split = split.but(episodes=_FRESH_SEEDS, first_seed=_FRESH_SEEDS)
        seen = {"observation": settings.observation} if settings.observation else {}
        paid = {"reward_mode": settings.reward_mode} if settings.reward_mode else {}
        self._envs = make_training_batch(split, [seed] * settings.envs, **seen, **paid)
        try:
            self.design = design_for(
                self._envs.single_observation_space, self._envs.single_action_space, **seen
            )
        except FunsearchError:
            self.close()
            raise
        # NumPy would convert the design's lists anew at every step.
        self._fields = [_with_arrays(field, "counts", "values") for field in self.design["fields"]]
        self._actions = _with_arrays(self.design["actions"], "zero", "unit", "low", "high")
        self.journal: list[Array] = []  # the outputs that were played since the last restart
        self._finished: list[float] = []

    def restart(self, leg: int) -> None:
        """Start afresh with an empty journal. Each `leg` has its own episodes."""
        seeds = np.random.SeedSequence([self._seed, 0, leg]).generate_state(self._count)
        self.inputs = encode(self._fields, self._envs.reset(seed=seeds.tolist())[0], self._count)
        self._returns = np.zeros(self._count)
        self.journal = []

    def step(self, outputs: Array) -> Step:
        self.journal.append(outputs)
        seen, rewards, terminated, truncated, info = self._envs.step(to_actions(self._actions, outputs))
        self.inputs = outcomes = encode(self._fields, seen, self._count)
        self._returns += rewards
        ended = terminated | truncated
        if np.count_nonzero(ended):
            outcomes = encode(self._fields, info["final_obs"], self._count)
            self._finished += self._returns[ended].tolist()
            self._returns[ended] = 0
        return Step(rewards, terminated, ended, outcomes)

    def mean_return(self) -> float | None:
        """Over the episodes that ended since the last call."""
        finished, self._finished = self._finished, []
        return sum(finished) / len(finished) if finished else None

    def close(self) -> None:
        self._envs.close()


def _with_arrays(table: Any, *names: str) -> dict[str, Any]:
    return {name: np.array(value) if name in names else value for name, value in table.items()}


def add_moments(moments: Array, rows: Array, what: str) -> None:
    """`moments` has three rows: the count, the sum and the sum of squares of each column so far."""
    moments[0] += len(rows)
    moments[1] += rows.sum(axis=0, dtype=float)
    moments[2] += np.einsum("ij,ij->j", rows, rows, dtype=float)
    if not np.isfinite(moments).all():
        raise FunsearchError(f"the environment gave {what} that is not a finite number")


def standard_layer(moments: Array, least_spread: Array | float) -> Layer:
    """The scale and the mean that `standardise` takes. The scale is 0 while nothing has been seen."""
    mean, square = moments[1:] / np.maximum(moments[0], 1)
    spread = np.maximum(np.sqrt(np.maximum(square - mean**2, 0)), least_spread)
    return ((moments[0] > 0) / spread).astype(np.float32)[None], mean.astype(np.float32)[None]
