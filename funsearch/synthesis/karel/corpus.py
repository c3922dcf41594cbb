"""The programs that LEAPS's autoencoder learns from, and their behaviour in random worlds with no task."""

from contextlib import closing
from typing import Any

import numpy as np

from funsearch.core import Split
from funsearch.envs._compiled import compiled
from funsearch.envs.batch import make_batch
from funsearch.envs.karel import rules
from funsearch.envs.karel.rules import Array
from funsearch.synthesis.karel.grammar import BLOCKS, WIDTH
from funsearch.synthesis.karel.interpreter import CONTROL, SPUN, advance, link, play
from funsearch.synthesis.karel.language import END
from funsearch.synthesis.karel.sampler import sample

NOTHING = -1  # in a trace, after the END with which a program stops
_WORLDS, _SIDE, _WALLS, _MARKERS = 1000, 8, 0.1, 0.1
_DEMONSTRATIONS = 10  # worlds in which a program's behaviour is judged
_STEPS = 40
_DRAWS = 4096
_TRIALS, _ACTIONS, _NESTING = 100, (3, 19), 3  # the limits of LEAPS's generator; see `Worlds.halt`


class Worlds:
    """Small grids with walls and markers strewn at random. `leaps` gives them its rules and its filter."""

    def __init__(self, rng: np.random.Generator, leaps: bool = False) -> None:
        with closing(make_batch(Split("funsearch/Harvester-v0", max_steps=_STEPS), _WORLDS)) as env:
            env.reset(options={"instance": [_instance(rng) for _ in range(_WORLDS)]})
            world: Any = env.world
        # With no goal, so only the step limit ends an episode.
        self._instances: tuple[Any, ...] = (rules.LEAPS_MAZE if leaps else rules.GOAL, *world.arrays)
        self.leaps = leaps

    def pick(self, rng: np.random.Generator, count: int) -> Array:
        """For each of `count` programs, the first of its worlds."""
        return rng.integers(_WORLDS - _DEMONSTRATIONS, size=count)

    def trace(self, programs: Array, firsts: Array, count: int = _DEMONSTRATIONS) -> tuple[Array, Array]:
        """The actions `[program, step, world]`, and the four flags that were seen before each."""
        places, seen = _traces(programs, firsts, count, *self._instances)
        actions = programs[np.arange(len(programs))[:, None, None], places].astype(np.int8)
        return np.where(places < 0, np.int8(NOTHING), actions), seen

    def match(self, programs: Array, others: Array, firsts: Array) -> Array:
        """LEAPS's reward: the traces' common beginning as a share of the longer one, averaged over worlds."""
        ours, theirs = self.trace(programs, firsts)[0], self.trace(others, firsts)[0]
        acting = ((ours != NOTHING) & (ours != END)) | ((theirs != NOTHING) & (theirs != END))
        common = np.logical_and.accumulate(ours == theirs, axis=1) & acting
        longer = acting.sum(axis=1)
        shares: Array = np.where(longer, common.sum(axis=1) / np.maximum(longer, 1), 1.0).mean(axis=1)
        return shares

    def cover(self, programs: Array, firsts: Array) -> Array:
        """Whether every action in each program is carried out in one of its worlds."""
        places, _ = _traces(programs, firsts, _DEMONSTRATIONS, *self._instances)
        unused = programs < END
        unused[np.arange(len(programs))[:, None, None], places] = False  # NOTHING names the last END
        return np.asarray(~unused.any(axis=1))

    def halt(self, programs: Array, firsts: Array) -> Array:
        """LEAPS's filter: whether each program is nested at most 3 deep, and has 10 demonstrations.

        A demonstration is one of 100 worlds in which it halts after 3 to 19 actions, with no move or pick
        that fails.
        """
        return _halt(programs, firsts, *self._instances)


def make_corpus(rng: np.random.Generator, worlds: Worlds, count: int) -> Array:
    """Distinct programs without dead code, in random order."""
    kept: dict[bytes, None] = {}
    while len(kept) < count:
        programs = sample(rng, _DRAWS)
        programs = programs[worlds.cover(programs, worlds.pick(rng, _DRAWS))]
        if worlds.leaps:
            programs = programs[worlds.halt(programs, worlds.pick(rng, len(programs)))]
        kept |= dict.fromkeys(map(bytes, programs))
    return rng.permutation(np.frombuffer(b"".join(kept), np.uint8).reshape(-1, WIDTH)[:count])


def _instance(rng: np.random.Generator) -> dict[str, Any]:
    inner = rng.choice(["#", "1", "."], (_SIDE - 2, _SIDE - 2), p=[_WALLS, _MARKERS, 1 - _WALLS - _MARKERS])
    grid = np.pad(inner, 1, constant_values="#")
    cell = rng.choice(np.argwhere(grid != "#")).tolist()
    return {"grid": ["".join(row) for row in grid], "hero": [*cell, int(rng.integers(4))]}


@compiled
def _traces(
    programs: Array, firsts: Array, count: int, rule: int, cells: Array, state: Array, guide: Array
) -> tuple[Array, Array]:
    places = np.full((len(programs), _STEPS, count), NOTHING, np.int16)
    seen = np.zeros((len(programs), _STEPS, count, 4), np.int8)
    for i in range(len(programs)):
        these = slice(firsts[i], firsts[i] + count)
        play(programs[i], rule, cells[these], state[these], guide[these], places[i], seen[i])
    return places, seen


@compiled
def _halt(programs: Array, firsts: Array, rule: int, cells: Array, state: Array, guide: Array) -> Array:
    passed = np.zeros(len(programs), np.bool_)
    for i in range(len(programs)):
        if _nesting(programs[i]) > _NESTING:
            continue
        found, jumps = 0, link(programs[i])
        for trial in range(_TRIALS):
            world = (firsts[i] + trial) % len(cells)
            one = slice(world, world + 1)
            found += _demonstrates(programs[i], jumps, rule, cells[one].copy(), state[one].copy(), guide[one])
            if found == _DEMONSTRATIONS:
                passed[i] = True
                break
    return passed


@compiled
def _nesting(program: Array) -> int:
    unclosed, deepest = [0], 0  # the blocks that each open statement has yet to close
    for symbol in program:
        if symbol > END:
            unclosed.append(BLOCKS[symbol])
            deepest = max(deepest, len(unclosed) - 1)
        elif symbol == END and len(unclosed) > 1:
            unclosed[-1] -= 1
            if not unclosed[-1]:
                unclosed.pop()
    return deepest


@compiled
def _demonstrates(program: Array, jumps: Array, rule: int, cells: Array, state: Array, guide: Array) -> bool:
    """For a batch of one world, which it changes."""
    control, flags = np.zeros((1, CONTROL), np.int64), np.zeros((1, 4), np.int8)
    action, reward = np.zeros(1, np.int64), np.zeros(1)
    active, over = np.ones(1, np.bool_), np.zeros(1, np.bool_)
    for done in range(_ACTIONS[1] + 1):
        rules.perceptions(cells, state, flags)
        if not advance(program, jumps, control, flags, active, action):
            return done >= _ACTIONS[0] and not control[0, SPUN]
        if (action[0] == rules.MOVE and not flags[0, 0]) or (action[0] == rules.PICK and not flags[0, 3]):
            return False
        rules.step(rule, cells, state, guide, action, reward, over, over)
    return False
