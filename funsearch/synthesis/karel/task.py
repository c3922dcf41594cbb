"""A split's instances, as the compiled interpreter plays them."""

import math
from contextlib import closing
from typing import Any

import gymnasium
import numpy as np

from funsearch.core import Split, UsageError
from funsearch.envs._compiled import compiled
from funsearch.envs.batch import env_name, make_batch
from funsearch.envs.karel import tasks
from funsearch.envs.karel.rules import Array
from funsearch.synthesis.karel.interpreter import play
from funsearch.synthesis.karel.language import FLAGS


def is_karel(split: Split) -> bool:
    known = gymnasium.registry.get(env_name(split))
    return known is not None and str(known.kwargs.get("world")).startswith(tasks.__name__)


class Task:
    def __init__(self, split: Split) -> None:
        if not is_karel(split):
            raise UsageError(
                f"this method writes Karel programs, and {env_name(split)} is not "
                "one of funsearch's Karel environments. Try a spec such as maze or harvester"
            )
        with closing(make_batch(split, split.episodes)) as env:
            if env.observation_names != FLAGS:
                raise UsageError("Karel programs read the four perceptions: remove the spec's `observation`")
            env.reset(seed=list(split.seeds))
            world: Any = env.world
        self._instances = (world.rule, *world.arrays)
        self.is_planned = isinstance(world, tasks.SparseMaze | tasks.DeepMaze)  # in the bundled specs

    def one_return(self, program: Array) -> tuple[float, bool]:
        """A program's mean return, and whether it wins everywhere."""
        (value,), won = self.returns(program[None])
        return float(value), won

    def returns(self, programs: Array, bar: float = math.inf) -> tuple[Array, bool]:
        """Mean returns, up to the first program that beats `bar` or wins everywhere, and whether it won."""
        return _returns(programs, bar, *self._instances)


@compiled
def _returns(
    programs: Array, bar: float, rule: int, cells: Array, state: Array, guide: Array
) -> tuple[Array, bool]:
    returns = np.empty(len(programs))
    places, seen = np.empty((0, 0), np.int16), np.empty((0, 0, 0), np.int8)
    for i in range(len(programs)):
        mean, won = play(programs[i], rule, cells, state, guide, places, seen)
        returns[i] = np.rint(mean * 1e9) / 1e9  # the order of a sum must not make one program better
        if won or returns[i] > bar:
            return returns[: i + 1], won
    return returns, False
