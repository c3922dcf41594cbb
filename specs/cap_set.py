"""Find a large cap set: vectors of n digits from 0 to 2, no three of which add up to zero modulo 3.

The set is built greedily. Vectors are taken from the highest `priority(el, n)` to the lowest, ties in
lexicographic order, and one is skipped if it would complete such a triple. The score is the size of the set.
"""

import itertools
import math  # noqa: F401 - for programs
import numbers

import numpy as np

import funsearch
from funsearch.samplers.blocks import SEARCH


@funsearch.evolve
def priority(el: tuple[int, ...], n: int) -> float:
    """Return how early the vector `el` is tried."""
    return 0.0


def third(a, b):
    """The vector that adds up to zero with these two."""
    return tuple(-(x + y) % 3 for x, y in zip(a, b, strict=True))


def checked_priority(el, n):
    value = priority(el, n)
    value = value.item() if isinstance(value, np.generic | np.ndarray) and value.ndim == 0 else value
    if not isinstance(value, numbers.Real) or value != value:
        raise funsearch.InvalidOutput(f"the priority of {el} is not a number")
    return value


def greedy_cap(n):
    vectors = sorted(itertools.product(range(3), repeat=n), key=lambda el: -checked_priority(el, n))
    cap: list[tuple[int, ...]] = []
    blocked: set[tuple[int, ...]] = set()
    for vector in vectors:
        if vector not in blocked:
            blocked.update(third(vector, other) for other in cap)
            cap.append(vector)
    return cap


def verified_size(cap, n):
    """Checks the definition itself, whatever built the set."""
    if not all(len(each) == n and all(type(x) is int and 0 <= x <= 2 for x in each) for each in cap):
        raise funsearch.InvalidOutput(f"a vector does not have {n} digits from 0 to 2")
    if len(members := set(map(tuple, cap))) < len(cap):
        raise funsearch.InvalidOutput("a vector occurs twice")
    if any(third(a, b) in members for a, b in itertools.combinations(members, 2)):
        raise funsearch.InvalidOutput("three vectors add up to zero")
    return len(members)


@funsearch.run(
    splits={"train": [4, 5, 6], "validation": [7], "ood": [8]},
    meaning="For n = 4, 5 and 6, the largest cap sets are proven to have 20, 45 and 112 vectors.",
    optimum=(20 + 45 + 112) / 3,
    search=SEARCH | {"samples": 300},
)
def evaluate(n: int) -> dict[str, float]:
    if type(n) is not int or not 1 <= n <= 10:
        raise funsearch.FunsearchError(f"an input of cap_set is a dimension from 1 to 10, not {n!r}")
    largest_known = (2, 4, 9, 20, 45, 112, 236, 512)  # proven to be the largest up to 6 dimensions
    size = verified_size(greedy_cap(n), n)
    return {"score": size} | ({"share_of_largest_known": size / largest_known[n - 1]} if n <= 8 else {})
