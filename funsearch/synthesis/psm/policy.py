"""A stored machine as a policy."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from funsearch.core import CandidateFailure, Status
from funsearch.learners.contract import Trained
from funsearch.synthesis.psm.machine import END, FEATURES, Array, Machine, loads
from funsearch.synthesis.psm.printing import draw, to_python, to_text


def load(data: bytes) -> Trained:
    machine = loads(data)
    return Trained(
        MachinePolicy(machine),
        memory="mode",
        size=machine.size,
        text=f"{to_text(machine)}\n\n{draw(machine)}",
        program=to_python(machine),
    )


def fits(env: Any) -> bool:
    """Whether a vector environment has the features that guards read, and takes a speed and a steering."""
    names = tuple(env.observation_names or ())
    return names[: len(FEATURES)] == FEATURES and env.single_action_space.shape == (2,)


class MachinePolicy:
    """With a `horizon`, it gives up an episode after that many steps."""

    def __init__(self, machine: Machine, horizon: int | None = None) -> None:
        self._tables, self._horizon = machine.tables(), horizon

    @property
    def env_options(self) -> Mapping[str, Any]:
        return {}

    def reset(self, env: Any, seeds: Sequence[int]) -> None:
        if not fits(env):
            raise CandidateFailure(
                Status.ERROR, "a state machine drives only in Parking, with continuous actions"
            )
        self._modes, self._steps = np.zeros(len(seeds), np.int64), 0

    def act(self, observations: Array, active: Array) -> tuple[Array, Array | None]:
        actions, sources, targets, lows, highs = self._tables
        if self._steps and len(sources):
            features = observations[:, None, : len(FEATURES)]
            holds = ((lows <= features) & (features <= highs)).all(axis=2) & (sources == self._modes[:, None])
            self._modes = np.where(holds.any(axis=1), targets[holds.argmax(axis=1)], self._modes)
        stopped = (self._modes == END) | (self._steps == self._horizon)
        self._steps += 1
        return actions[self._modes], stopped if (stopped & active).any() else None
