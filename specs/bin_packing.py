"""Pack items into as few bins as possible. They arrive one at a time, and each must be placed at once.

`priority(item, bins)` gets the item's size and the room left in each bin that can take it: the open bins,
oldest first, and then one empty bin. It returns a number for each, and the item goes into the first bin with
the highest. The score is a lower bound on the number of bins needed, divided by the number used.
"""

import random

import numpy as np

import funsearch
from funsearch.samplers.blocks import SEARCH


@funsearch.evolve
def priority(item: float, bins: np.ndarray) -> np.ndarray:
    """Return how much `item` should go into each of `bins`."""
    return np.zeros_like(bins)


BINS = funsearch.option("bins", "one-empty")
if BINS not in ("one-empty", "deepmind"):
    raise funsearch.FunsearchError(f"bins must be one-empty or deepmind, not {BINS!r}")
ALL_BINS = BINS == "deepmind"  # FunSearch's own skeleton starts with a bin for each item, and shows them all


def uniform(count, seeds):
    """The distribution of OR-Library's first four sets."""
    return [(150, [20 + int(81 * rng.random()) for _ in range(count)]) for rng in map(random.Random, seeds)]


def weibull(count, seeds):
    sizes = ([rng.weibullvariate(45, 3) for _ in range(count)] for rng in map(random.Random, seeds))
    return [(100, [min(max(round(size), 1), 100) for size in each]) for each in sizes]


def chosen_bin(item, rooms):
    answer = priority(float(item), np.array(rooms, float))
    try:
        values = np.asarray(answer)
    except ValueError:  # a ragged list
        values = np.asarray(None)
    if values.shape != (len(rooms),) or values.dtype.kind not in "biuf" or np.isnan(values).any():
        raise funsearch.InvalidOutput(f"expected a number for each of {len(rooms)} bins, and no NaN")
    return int(values.argmax())


def pack_online(capacity, items):
    """The bin of each item."""
    rooms, places = [capacity] * (len(items) if ALL_BINS else 1), []
    for item in items:
        fitting = [index for index, room in enumerate(rooms) if room >= item]
        places.append(fitting[chosen_bin(item, [rooms[index] for index in fitting])])
        rooms[places[-1]] -= item
        if rooms[-1] < capacity and not ALL_BINS:
            rooms.append(capacity)
    return places


def verified_count(capacity, items, places):
    """Checks the packing itself, in whole numbers, whatever made it."""
    if len(places) != len(items):
        raise funsearch.InvalidOutput("each item must be in exactly one bin")
    loads = dict.fromkeys(places, 0)
    for item, place in zip(items, places, strict=True):
        loads[place] += item
    if max(loads.values()) > capacity:
        raise funsearch.InvalidOutput("a bin is overfull")
    return len(loads)


def lower_bound(capacity, items):
    """Martello and Toth's L2: large items need a bin each, and those of size k and up fill what is left."""
    sizes = np.array(items)
    large, small = sizes[2 * sizes > capacity], sizes[2 * sizes <= capacity]
    rooms = capacity - large
    spill = max((int(small[small >= k].sum() - rooms[rooms >= k].sum()) for k in set(small)), default=0)
    return len(large) + max(0, -(-spill // capacity))


@funsearch.run(
    splits={
        "train": uniform(120, range(8)),
        "heldout": uniform(120, range(100, 120)),
        "validation": uniform(250, range(200, 210)),
        "ood": uniform(1000, range(300, 305)),
        "weibull": weibull(1000, range(400, 405)),
    },
    generate=lambda rng, size: uniform(size, [rng.random()])[0],
    ranges={"size": (1, 1000)},
    meaning="An input scores 1 if no more bins are used than its lower bound, which may be out of reach."
    + (" Here each item has a bin from the start, and `bins` has all the empty ones." if ALL_BINS else ""),
    search=SEARCH | {"samples": 300},
)
def evaluate(capacity: int, items: list[int]) -> dict[str, float]:
    whole = isinstance(items, list | tuple) and all(type(size) is int for size in [capacity, *items])
    if not (whole and items and 0 < min(items) <= max(items) <= capacity < 2**31):
        raise funsearch.FunsearchError(
            "an input of bin_packing is a capacity and a list of sizes that fit it, all whole and above 0"
        )
    used, needed = verified_count(capacity, items, pack_online(capacity, items)), lower_bound(capacity, items)
    return {"score": needed / used, "bins": used, "lower_bound": needed, "excess": used / needed - 1}
