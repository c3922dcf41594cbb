"""Making random draws repeat, and keeping those of different instances apart."""

import importlib
import random
import sys
import types
from collections.abc import Iterable
from typing import Any

_UNLIKELY_SEED = 0xC0FFEE11


def seed_everything(seed: int) -> None:
    random.seed(seed)
    if numpy_random := sys.modules.get("numpy.random"):
        numpy_random.seed(seed)
    if numba := sys.modules.get("numba._helperlib"):  # compiled code has generators of its own
        numba.rnd_seed(numba.rnd_get_py_state_ptr(), seed)
        numba.rnd_seed(numba.rnd_get_np_state_ptr(), seed)


def remove_entropy(numpy: bool = True) -> None:
    """Generators made without a seed take one from `random`, which is seeded now and for each instance."""
    if numpy:
        importlib.import_module("numpy.random").bit_generator.randbits = random.getrandbits
    seed_everything(0)
    seed = random.Random.seed

    def seeded(self: random.Random, a: Any = None, version: int = 2) -> None:
        seed(self, random.getrandbits(64) if a is None else a, version)

    random.Random.seed = seeded  # type: ignore[method-assign]
    random.seed = types.MethodType(seeded, random.seed.__self__)  # type: ignore[attr-defined]


def episode_seed(seed: int) -> int:
    """For a policy's own generators: fixed for the instance, but not the instance's seed."""
    return _hashed(str(seed))


def input_seed(split: str, position: int) -> int:
    """For a plain spec's evaluator, below 2**31. Each split has draws of its own."""
    if split == "train":
        return position
    return _hashed(ascii((split, position))) // 2


def _hashed(text: str) -> int:
    import hashlib  # late, since OpenSSL in the fork server would slow every fork

    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:4])


def separate_generators(values: Iterable[Any], split: str) -> None:
    """Every evaluation finds a spec's top-level generators unused, so other splits would repeat `train`."""
    if split == "train":
        return
    numpy_random = importlib.import_module("numpy.random")
    for each in list({id(value): value for value in values}.values()):
        if isinstance(each, random.Random):
            each.seed(input_seed(split, each.getrandbits(31)))
        elif isinstance(each, numpy_random.RandomState):
            each.seed(input_seed(split, int(each.randint(2**31))))
        elif isinstance(each, numpy_random.Generator):
            seed = input_seed(split, int(each.integers(2**31)))
            each.bit_generator.state = type(each.bit_generator)(seed).state


class DrawDetector:
    """Tells whether anything has used the global generators, by keeping twins of them in step."""

    def __init__(self) -> None:
        self._pairs = [(random.random, random.Random(_UNLIKELY_SEED).random)]
        if numpy_random := sys.modules.get("numpy.random"):
            self._pairs.append((numpy_random.random, numpy_random.RandomState(_UNLIKELY_SEED).random))
        seed_everything(_UNLIKELY_SEED)  # last, since making NumPy's twin takes entropy from `random`
        self._drawn = False

    def has_drawn(self) -> bool:
        for draw, twin in self._pairs:
            self._drawn |= draw() != twin()
        return self._drawn
