"""A stored network as a policy. It needs only NumPy, and always takes the action that it ranks first."""

from collections.abc import Mapping, Sequence
from copy import copy
from functools import partial
from typing import Any, Self

import numpy as np

from funsearch.core import CandidateFailure, Status
from funsearch.learners.contract import Trained, unpack
from funsearch.neural.interface import Interface
from funsearch.neural.layers import Array, control
from funsearch.neural.loops import SITS_OUT, loops_in
from funsearch.neural.network import Network, blank_memory, input_width, network_of, preferences
from funsearch.neural.standalone import source_of
from funsearch.neural.standard import policy as standard


def load(data: bytes) -> Trained:
    """The policy that `network.pack_policies` or `standard.pack_policy` stored."""
    header, arrays = unpack(data)
    if "design" in header:
        return standard.trained(header["design"], network_of(arrays))
    interface, network = Interface(**header), network_of(arrays)
    kind = _GridPolicy if "conv" in network else _ControlPolicy if "control" in network else _Policy
    memory = ["last action"] * interface.last_action + ["LSTM memory"] * ("lstm" in network)
    size = sum(array.size for array in arrays.values())
    return Trained(kind(network, interface), ", ".join(memory), size, partial(source_of, network, interface))


class _Policy:
    _sits_out = SITS_OUT
    _cuts_loops = False

    def __init__(self, network: Network, interface: Interface) -> None:
        self._network, self._interface = network, interface
        self._width = input_width(network)

    @property
    def env_options(self) -> Mapping[str, Any]:
        return self._interface.env_options

    def cutting_loops(self) -> Self:
        """This policy, but ending endless Karel loops early: the return is the same, the steps are not."""
        other = copy(self)
        other._cuts_loops = True
        return other

    def reset(self, env: Any, seeds: Sequence[int]) -> None:
        self._last = np.zeros(len(seeds), int)
        self._memory = blank_memory(self._network, len(seeds))
        self._loops = loops_in(env, self._sits_out) if self._cuts_loops else None

    def act(self, observations: Array, active: Array) -> tuple[Array, Array | None]:
        looping = self._loops.may_end(self._last, self._memory, active) if self._loops else None
        choices = self._choose(self._interface.flat(observations, len(active)), active)
        self._last = choices + 1
        return self._interface.action_table.take(choices, axis=0), looping

    def _choose(self, observations: Array, active: Array) -> Array:
        ranks, self._memory = preferences(self._network, self._inputs(observations), self._memory)
        return ranks.argmax(axis=1)

    def _inputs(self, observations: Array) -> Array:
        inputs = self._interface.inputs(observations, self._last)
        if inputs.shape[-1] != self._width:
            raise CandidateFailure(
                Status.ERROR,
                f"the network takes {self._width} inputs, and this environment gives {inputs.shape[-1]}",
            )
        return inputs


class _ControlPolicy(_Policy):
    def act(self, observations: Array, active: Array) -> tuple[Array, Array | None]:
        # One row at a time: a product of many rounds otherwise, and in a race that moves the crash.
        rows = self._inputs(observations)[:, None]
        return control(self._network["control"], rows, *self._interface.action_table), None


class _GridPolicy(_Policy):
    """One large grid costs a millisecond and megabytes, so only the active ones are run, one at a time."""

    _sits_out = 0

    def _choose(self, observations: Array, active: Array) -> Array:
        choices = np.zeros(len(active), int)
        for i in active.nonzero()[0].tolist():
            choices[i] = preferences(self._network, self._inputs(observations[i : i + 1]), None)[0].argmax()
        return choices
