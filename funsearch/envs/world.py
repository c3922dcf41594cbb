"""A world holds a batch of episodes and their rules. `forms` gives it Gymnasium's interfaces."""

from abc import ABC, abstractmethod
from collections import OrderedDict
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from gymnasium import Space
from numpy.typing import NDArray

from funsearch.envs.catalogues import Catalogue

Info = dict[str, Any]
Arrays = tuple[NDArray[Any], ...]


class World(ABC):
    """Episodes in numbered slots. A finished one is frozen, with its flags raised, until it is restarted."""

    observation_space: Space[Any]
    action_space: Space[Any]
    observation_names: tuple[Any, ...] | None = None
    render_modes: Sequence[str] = ("ansi", "rgb_array")
    # What prompts say of the environment:
    max_steps: int | None = None
    documentation: str = ""  # a Gymnasium environment's docstring
    trace_fields: Mapping[str, str] | None = None  # see `Tracer`
    picture_legend: str | None = None  # explains the text picture; None keeps the picture out of prompts

    def __init__(self, episodes: int) -> None:
        self.episodes = episodes
        self.terminated = np.zeros(episodes, np.bool_)
        self.truncated = np.zeros(episodes, np.bool_)

    @cached_property
    def seeds(self) -> Sequence[int]:
        """What an unseeded episode's seed is drawn from, uniformly."""
        return range(2**32)

    @abstractmethod
    def start(self, slot: int, seed: int) -> None:
        """Begin the seed's episode."""

    def start_all(self, seeds: Sequence[int]) -> None:
        for slot, seed in enumerate(seeds):
            self.start(slot, seed)

    def start_picks(self, slots: NDArray[np.intp], pool: Sequence[int], picks: list[int]) -> None:
        """Begin the episodes of the seeds at these places in `pool`, which later calls will pass again."""
        for slot, pick in zip(slots.tolist(), picks, strict=True):
            self.start(slot, pool[pick])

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

    def catalogue(self) -> Catalogue:
        """How a probe can list and simplify the instances."""
        return Catalogue()

    def close(self) -> None:  # noqa: B027
        """Release whatever the world holds outside this process."""


class _Memo:
    """Arrays by key, within a budget of bytes; the oldest entries make room."""

    def __init__(self, budget: int) -> None:
        self._room = budget
        self.entries: OrderedDict[Hashable, Arrays] = OrderedDict()

    @staticmethod
    def _cost(arrays: Arrays) -> int:
        """In bytes, with the arrays' headers and the seeds in the key."""
        return sum(array.nbytes + 256 + 16 * len(array) for array in arrays)

    def add(self, key: Hashable, arrays: Arrays) -> None:
        self.entries[key] = arrays
        self._room -= self._cost(arrays)
        while self._room < 0:
            self._room += self._cost(self.entries.popitem(last=False)[1])


_memo = _Memo(64 << 20)
_MAX_POOL_BYTES = 16 << 20  # the instances of a larger pool are generated whenever they are drawn


class ArrayWorld(World):
    """A world whose whole state is a few arrays with one row a slot.

    An instance is one row of each: a vector of fixed length, or a table whose shape may vary.
    """

    # The options that only shape an instance's arrays. Episodes that differ in these can share a batch.
    instance_options: ClassVar[tuple[str, ...]] = ()

    def __init__(self, episodes: int, settings: Hashable) -> None:
        """`settings` is everything but the seed that decides a generated instance."""
        super().__init__(episodes)
        self.arrays: list[NDArray[Any]] = []
        self._key = (type(self), settings)
        self._source: Callable[[int], Arrays] | None = None
        self._pool: Sequence[int] = ()
        self._pooled: Arrays = ()

    @abstractmethod
    def generate(self, seed: int) -> Arrays: ...

    @abstractmethod
    def parse(self, instance: Any) -> Arrays: ...

    def take_instances_from(self, source: Callable[[int], Arrays], key: Hashable) -> None:
        """Let `source` stand in for `generate`. `key` is everything that decides its instances."""
        self._source, self._key = source, (type(self), key)

    def _instance(self, seed: int) -> Arrays:
        return (self._source or self.generate)(seed)

    def start(self, slot: int, seed: int) -> None:
        self._load(slot, self._instance(seed))

    def start_all(self, seeds: Sequence[int]) -> None:
        self.arrays = [array.copy() for array in self._instances(seeds)]
        self.terminated[:] = self.truncated[:] = False

    def start_picks(self, slots: NDArray[np.intp], pool: Sequence[int], picks: list[int]) -> None:
        if pool is not self._pool:
            fits = len(pool) * sum(row.nbytes for row in self._instance(pool[0])) <= _MAX_POOL_BYTES
            self._pool, self._pooled = pool, self._instances(pool) if fits else ()
        if not self._pooled:
            super().start_picks(slots, pool, picks)
        elif len(picks) == 1:  # plain indexing is three times as quick
            self._load(slots.item(), [array[picks[0]] for array in self._pooled])
        else:
            index = np.array(picks)
            self._load(slots, [array.take(index, axis=0) for array in self._pooled])

    def start_from(self, slot: int, instance: Any) -> None:
        self._load(slot, self.parse(instance))

    def _instances(self, seeds: Sequence[int]) -> Arrays:
        """The seeds' instances, stacked. They are shared, so only copies may change."""
        key = (self._key, tuple(seeds))
        if (known := _memo.entries.get(key)) is not None:
            return known
        arrays: list[NDArray[Any]] = []
        for place, seed in enumerate(seeds):
            _store(arrays, len(seeds), place, self._instance(seed))
        _memo.add(key, tuple(arrays))
        return tuple(arrays)

    def _load(self, slots: int | NDArray[np.intp], rows: Sequence[NDArray[Any]]) -> None:
        _store(self.arrays, self.episodes, slots, rows)
        self.terminated[slots] = self.truncated[slots] = False


def _store(
    arrays: list[NDArray[Any]], length: int, places: int | NDArray[np.intp], rows: Sequence[NDArray[Any]]
) -> None:
    """Write one instance, or a stack of them, into arrays that are made and enlarged as needed."""
    skip = 0 if isinstance(places, int) else 1
    if not arrays:
        arrays.extend(np.zeros((length, *row.shape[skip:]), row.dtype) for row in rows)
    for index, row in enumerate(rows):
        if not row.size:
            continue
        if arrays[index].shape[1:] == row.shape[skip:]:
            arrays[index][places] = row
        else:
            arrays[index] = _store_padded(arrays[index], places, row)


def _store_padded(array: NDArray[Any], places: int | NDArray[np.intp], tables: NDArray[Any]) -> NDArray[Any]:
    """No rule reads the padding of -1."""
    (_, height, width), (rows, columns) = array.shape, tables.shape[-2:]
    if rows > height or columns > width:
        growth = [(0, 0), (0, max(0, rows - height)), (0, max(0, columns - width))]
        array = np.pad(array, growth, constant_values=-1)
    array[places] = -1
    array[places, :rows, :columns] = tables
    return array
