"""A stored network as a policy. It needs only NumPy, and always takes the action that it ranks first."""

import hashlib
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from funsearch.core import FunsearchError
from funsearch.neural.interface import Interface
from funsearch.neural.layers import Array, control
from funsearch.neural.learner import Trained, unpack
from funsearch.neural.network import Network, blank_memory, input_width, network_of, preferences
from funsearch.neural.standalone import source_of


def load(data: bytes) -> Trained:
    """The policy that `network.pack_policies` stored."""
    header, arrays = unpack(data)
    interface, network = Interface(**header), network_of(arrays)
    kind = _GridPolicy if "conv" in network else _ControlPolicy if "control" in network else _Policy
    memory = ["last action"] * interface.last_action + ["LSTM memory"] * ("lstm" in network)
    size = sum(array.size for array in arrays.values())
    return Trained(kind(network, interface), ", ".join(memory), size, partial(source_of, network, interface))


class _Policy:
    def __init__(self, network: Network, interface: Interface) -> None:
        self._network, self._interface = network, interface
        self._width = input_width(network)

    @property
    def env_options(self) -> Mapping[str, Any]:
        return self._interface.env_options

    def reset(self, env: Any, seeds: Sequence[int]) -> None:
        self._last = np.zeros(len(seeds), int)
        self._memory = blank_memory(self._network, len(seeds))

    def act(self, observations: Array, active: Array) -> tuple[Array, Array | None]:
        ranks, self._memory = preferences(self._network, self._inputs(observations), self._memory)
        choices = ranks.argmax(axis=1)
        self._last = choices + 1
        return self._interface.action_table.take(choices, axis=0), None

    def _inputs(self, observations: Array) -> Array:
        inputs = self._interface.inputs(observations, self._last)
        if inputs.shape[-1] != self._width:
            raise FunsearchError(
                f"the network takes {self._width} inputs, and this environment gives {inputs.shape[-1]}"
            )
        return inputs


class _ControlPolicy(_Policy):
    def act(self, observations: Array, active: Array) -> tuple[Array, Array | None]:
        return control(
            self._network["control"], self._inputs(observations), *self._interface.action_table
        ), None


class _GridPolicy(_Policy):
    """A convolutional network. One large grid costs milliseconds, so it does not sit out endless loops.

    Karel's grid is its whole state, so a grid that comes back begins a loop, and a loop's rewards cancel. The
    episode is ended where whole turns of the loop remain, which gives the return that the limit would give.
    """

    def reset(self, env: Any, seeds: Sequence[int]) -> None:
        super().reset(env, seeds)
        self._step = 0
        self._seen: list[dict[bytes, int]] = [{} for _ in seeds]
        self._limits = _karel_limits(env) if self._interface.observation == "grid" else None

    def act(self, observations: Array, active: Array) -> tuple[Array, Array | None]:
        choices, looping = np.zeros(len(active), int), np.zeros(len(active), bool)
        for i in active.nonzero()[0].tolist():
            looping[i] = self._loops(i, observations[i])
            if not looping[i]:
                choices[i] = preferences(self._network, self._inputs(observations[i : i + 1]), None)[
                    0
                ].argmax()
        self._step += 1
        return self._interface.action_table.take(choices, axis=0), looping

    def _loops(self, episode: int, grid: Array) -> bool:
        if self._limits is None:
            return False
        key = hashlib.sha256(np.packbits(grid).tobytes()).digest()
        before = self._seen[episode].get(key)
        self._seen[episode][key] = self._step
        return before is not None and (self._limits[episode] - self._step) % (self._step - before) == 0


def _karel_limits(env: Any) -> list[int] | None:
    """Each episode's step limit, or None if the environment is not one of Karel's."""
    if hasattr(env.world, "maps"):
        return list(env.maps()[3].tolist())
    limit = getattr(env.world, "max_steps", None)
    return [limit] * env.num_envs if limit else None
