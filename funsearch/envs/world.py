"""A world holds a batch of episodes and their rules. `funsearch.envs.forms` gives it Gymnasium's interfaces."""

from abc import ABC, abstractmethod
from collections import OrderedDict
from collections.abc import Hashable, Sequence
from functools import cached_property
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

    @cached_property
    def seeds(self) -> Sequence[int]:
        """What an unseeded episode's seed is drawn from, uniformly."""
        return range(2**32)

    @abstractmethod
    def start(self, slots: Sequence[int], seeds: Sequence[int], *, recurring: bool = True) -> None:
        """Begin each seed's episode in its slot. Instances are worth remembering if the seeds are `recurring`."""

    def start_all(self, seeds: Sequence[int]) -> None:
        self.start(range(self.episodes), seeds)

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
    """A world whose whole state is a few arrays with one row a slot.

    An instance is one row of each: a vector of fixed length, or a table whose shape may vary.
    """

    def __init__(self, episodes: int, settings: tuple[Any, ...]) -> None:
        """`settings` is everything but the seed that decides a generated instance."""
        super().__init__(episodes)
        self.arrays: list[NDArray[Any]] = []
        self._key = f"{type(self).__module__}.{type(self).__qualname__}{settings!r}"  # quick to hash

    @abstractmethod
    def generate(self, seed: int) -> Arrays: ...

    @abstractmethod
    def parse(self, instance: Any) -> Arrays: ...

    def start(self, slots: Sequence[int], seeds: Sequence[int], *, recurring: bool = True) -> None:
        for slot, seed in zip(slots, seeds, strict=True):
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
            self.arrays = []  # explicit instances may have enlarged them
            super().start_all(seeds)
            _memo.add(key, tuple(array.copy() for array in self.arrays))
        else:
            self.arrays = [array.copy() for array in arrays]
            self.terminated[:] = self.truncated[:] = False

    def start_from(self, slot: int, instance: Any) -> None:
        self._load(slot, self.parse(instance))

    def _load(self, slot: int, rows: Arrays) -> None:
        arrays = self.arrays
        if not arrays:
            arrays.extend(np.zeros((self.episodes, *row.shape), row.dtype) for row in rows)
        for index, row in enumerate(rows):
            if not row.size:
                continue
            if row.ndim == 1 or arrays[index].shape[1:] == row.shape:
                arrays[index][slot] = row
            else:
                arrays[index] = _fit(arrays[index], slot, row)
        self.terminated[slot] = self.truncated[slot] = False


def _fit(array: NDArray[Any], slot: int, table: NDArray[Any]) -> NDArray[Any]:
    """Store a table of another shape, growing the array if it must. No rule reads the padding of -1."""
    (_, height, width), (rows, columns) = array.shape, table.shape
    if rows > height or columns > width:
        array = np.pad(
            array, [(0, 0), (0, max(0, rows - height)), (0, max(0, columns - width))], constant_values=-1
        )
    array[slot] = -1
    array[slot, :rows, :columns] = table
    return array
