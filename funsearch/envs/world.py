"""A world holds a batch of episodes and their rules. `funsearch.envs.forms` gives it Gymnasium's interfaces."""

from abc import ABC, abstractmethod
from collections import OrderedDict
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from gymnasium import Space
from numpy.typing import NDArray

Info = dict[str, Any]
Arrays = tuple[NDArray[Any], ...]


class World(ABC):
    """Episodes in numbered slots. A finished one is frozen, with its flags raised, until it is restarted."""

    observation_space: Space[Any]
    action_space: Space[Any]
    observation_names: tuple[Any, ...] | None = None

    def __init__(self, episodes: int) -> None:
        self.episodes = episodes
        self.terminated = np.zeros(episodes, np.bool_)
        self.truncated = np.zeros(episodes, np.bool_)

    @abstractmethod
    def start(self, slot: int, seed: int, *, recurring: bool = True) -> None:
        """Begin the seed's episode. An instance is worth remembering only if its seed is `recurring`."""

    def start_all(self, seeds: Sequence[int]) -> None:
        for slot, seed in enumerate(seeds):
            self.start(slot, seed)

    @abstractmethod
    def start_from(self, slot: int, instance: Any) -> None:
        """Begin an episode from an explicit instance."""

    @abstractmethod
    def step(self, actions: Any) -> NDArray[np.float64]:
        """Advance every unfinished episode, raise the flags of those that end, and return the rewards."""

    @abstractmethod
    def observe(self) -> Any:
        """Every slot's observation, in new arrays."""

    @abstractmethod
    def info(self) -> Info:
        """Every slot's info, as a dictionary of new arrays."""

    @abstractmethod
    def render(self, slot: int, mode: str) -> Any:
        """Text for the mode `ansi`, an image for `rgb_array`."""

    def close(self) -> None:  # noqa: B027
        """Release whatever the world holds outside this process."""


class _Memo:
    """Arrays by key, within a budget of bytes; the oldest entries make room."""

    def __init__(self, budget: int) -> None:
        self._room = budget
        self.entries: OrderedDict[Hashable, Arrays] = OrderedDict()

    @staticmethod
    def _cost(arrays: Arrays) -> int:
        return sum(array.nbytes + 256 for array in arrays)

    def add(self, key: Hashable, arrays: Arrays) -> None:
        self.entries[key] = arrays
        self._room -= self._cost(arrays)
        while self._room < 0:
            self._room += self._cost(self.entries.popitem(last=False)[1])


_memo = _Memo(64 << 20)


class ArrayWorld(World):
    """A world whose whole state is a few arrays with one row a slot. An instance is one row of each."""

    def __init__(self, episodes: int, settings: Hashable) -> None:
        """`settings` is everything but the seed that decides a generated instance."""
        super().__init__(episodes)
        self.arrays: list[NDArray[Any]] = []
        self._key = (type(self), settings)
        # NumPy promises that RandomState's streams never change, which Generator's may.
        self._random = np.random.RandomState(0)

    @abstractmethod
    def generate(self, seed: int) -> Arrays: ...

    @abstractmethod
    def parse(self, instance: Any) -> Arrays: ...

    def random(self, seed: int) -> np.random.RandomState:
        """The seed's stream. Reseeding costs a twentieth of making a new generator."""
        self._random.seed(seed if seed < 2**32 else [seed % 2**32, seed >> 32])
        return self._random

    def start(self, slot: int, seed: int, *, recurring: bool = True) -> None:
        rows = _memo.entries.get((self._key, seed))
        if rows is None:
            rows = self.generate(seed)
            if recurring:
                _memo.add((self._key, seed), rows)
        self._load(slot, rows)

    def start_all(self, seeds: Sequence[int]) -> None:
        key = (self._key, tuple(seeds))
        arrays = _memo.entries.get(key)
        if arrays is None:
            self.arrays = []
            super().start_all(seeds)
            _memo.add(key, tuple(array.copy() for array in self.arrays))
        else:
            self.arrays = [array.copy() for array in arrays]
            self.terminated[:] = self.truncated[:] = False

    def start_from(self, slot: int, instance: Any) -> None:
        self._load(slot, self.parse(instance))

    def _load(self, slot: int, rows: Arrays) -> None:
        if not self.arrays:
            self.arrays = [np.zeros((self.episodes, *row.shape), row.dtype) for row in rows]
        for index, row in enumerate(rows):
            array = self.arrays[index]
            if array.shape[1:] == row.shape:
                array[slot] = row
            else:
                self.arrays[index] = _fit(array, slot, row)
        self.terminated[slot] = self.truncated[slot] = False


def _fit(array: NDArray[Any], slot: int, row: NDArray[Any]) -> NDArray[Any]:
    """Store a row of another shape, growing the array if it must. The padding is -1, and no rule reads it."""
    growth = [(0, max(0, new - old)) for old, new in zip(array.shape[1:], row.shape, strict=True)]
    if any(extra for _, extra in growth):
        array = np.pad(array, [(0, 0), *growth], constant_values=-1)
    array[slot] = -1
    array[slot][tuple(map(slice, row.shape))] = row
    return array
