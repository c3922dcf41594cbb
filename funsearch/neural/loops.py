"""Cutting short a Karel episode in which a policy goes round for ever, without changing its return.

Trained policies are deterministic, so once the grid, the hero and the policy's memory all come back, they go
on coming back, and a loop's rewards cancel. The episode may end wherever only whole turns of the loop remain.
"""

from typing import Any

import numpy as np

from funsearch.neural.layers import Array

SITS_OUT = 1000  # the longest step limit under which an endless loop is played to the end


class Loops:
    """Brent's method: compare each step with the latest one whose number was a power of two."""

    def __init__(self, world: Any) -> None:
        self._world = world
        self._step = self._saved_step = 0
        self._saved: tuple[Array, Array, Array, Array] | None = None
        self._ends = np.full(world.episodes, -1)

    def may_end(self, last: Array, memory: Array, active: Array) -> Array:
        """Call it before every step, with each policy's last choice and memory."""
        cells, heroes, limits = self._world.situation()
        if self._saved is not None:
            old_cells, old_heroes, old_last, old_memory = self._saved
            back = active & (self._ends < 0) & (last == old_last) & (heroes == old_heroes).all(axis=1)
            for i in back.nonzero()[0].tolist():
                if np.array_equal(memory[i], old_memory[i]) and np.array_equal(cells[i], old_cells[i]):
                    self._ends[i] = self._step + (limits[i] - self._step) % (self._step - self._saved_step)
        if self._step.bit_count() == 1:
            self._saved, self._saved_step = (cells.copy(), heroes.copy(), last.copy(), memory), self._step
        self._step += 1
        return self._ends == self._step - 1


def loops_in(env: Any, sits_out: int = SITS_OUT) -> Loops | None:
    """For a vector environment that was just reset. None unless it is Karel's, with a longer step limit."""
    world: Any = getattr(env, "world", None)
    return Loops(world) if hasattr(world, "situation") and world.situation()[2].max() > sits_out else None
