"""The random stream that instances are generated from, in Python and in compiled code alike.

It is Numba's (one for each thread), which gives the numbers of NumPy's frozen `RandomState`, as the authors'
generators use, at a tenth of the cost for each call.
"""

import numpy as np
from numpy.typing import NDArray

from funsearch.envs._compiled import compiled


def restart(seed: int) -> None:
    _seed(seed if seed < 2**32 else int(np.random.SeedSequence(seed).generate_state(1)[0]))


@compiled
def _seed(seed: int) -> None:
    np.random.seed(seed)


@compiled
def uniform() -> float:
    return np.random.random()


@compiled
def integer(low: int, high: int) -> int:
    """From `low` to `high`, both included."""
    return np.random.randint(low, high + 1)


@compiled
def shuffle(values: NDArray[np.int64]) -> None:
    for i in range(len(values) - 1, 0, -1):
        j = integer(0, i)
        values[i], values[j] = values[j], values[i]
