"""Single instances of a task, and the ranges from which a probe chooses them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

SIZE = "size"  # the parameter that goes to a spec's `sized`
MAX_VALUE = 10**9
MAX_PARAMETERS = 32
_FORMS = "a pair of numbers (easy, hard), a list of choices, or one value"


@dataclass(frozen=True)
class Instance:
    """What it takes to make one instance again, in any process."""

    parameters: tuple[tuple[str, Any], ...]  # a value from each range, by name
    seed: int
    layout: str = ""  # JSON for the environment's `instance` option, in place of what the seed would give


@dataclass(frozen=True)
class Range:
    """The values that a parameter may take. If they are `ordered`, the easiest comes first."""

    values: Sequence[Any]
    ordered: bool

    def __len__(self) -> int:
        return len(self.values)

    def declared(self) -> Any:
        """As a spec would write it."""
        if len(self) == 1:
            return self.values[0]
        return [self.values[0], self.values[-1]] if self.ordered else list(self.values)


def read_ranges(keyword: str, declared: Any) -> dict[str, Range]:
    """The value of `ranges=` or `harden=`. Raises `ValueError` with the cause if it is none."""
    if not isinstance(declared, Mapping) or not all(isinstance(name, str) for name in declared):
        raise ValueError(f"{keyword} must be a dictionary from names to ranges, such as {{'size': (5, 40)}}")
    if len(declared) > MAX_PARAMETERS:
        raise ValueError(f"{keyword} has more than {MAX_PARAMETERS} names")
    ranges = {name: _read_range(f"{name} in {keyword}", value) for name, value in declared.items()}
    if size := ranges.get(SIZE):
        ends = size.values[0], size.values[-1]
        if not all(type(each) is int and each >= 0 for each in (ends if size.ordered else size.values)):
            raise ValueError(f"size in {keyword} must be whole numbers of 0 or more, not {declared[SIZE]!r}")
    return ranges


def is_plain(value: object) -> bool:
    """Whether it can be a parameter's value, which is stored as JSON."""
    return value is None or isinstance(value, str | bool) or _is_number(value)


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) <= MAX_VALUE


def _read_range(name: str, value: Any) -> Range:
    if isinstance(value, range) and value:
        return Range(value, ordered=True)
    values = tuple(value) if isinstance(value, list | tuple) else (value,)
    if not values or not all(map(is_plain, values)):
        raise ValueError(f"{name} must be {_FORMS}, with no number past {MAX_VALUE:,}; not {value!r:.80}")
    if len(values) > 2 or not all(map(_is_number, values)):
        distinct = tuple(dict.fromkeys(values))
        return Range(distinct, ordered=all(map(_is_number, values)) and _is_sorted(distinct))
    easy, hard = values[0], values[-1]
    if isinstance(easy, int) and isinstance(hard, int):
        step = 1 if easy <= hard else -1
        return Range(range(easy, hard + step, step), ordered=True)
    return Range(_round_steps(float(easy), float(hard)), ordered=True)


def _is_sorted(values: Sequence[float]) -> bool:
    return list(values) in (sorted(values), sorted(values, reverse=True))


def _round_steps(easy: float, hard: float) -> tuple[float, ...]:
    """Both ends, and between them the multiples of a power of ten: from 100 to 1,000 of them."""
    if abs(hard - easy) < 1e-100:
        return (easy,)
    digits = 2 - math.floor(math.log10(abs(hard - easy)))
    low, high = sorted((easy, hard))
    multiples = range(math.floor(low * 10**digits), math.ceil(high * 10**digits))
    between = {value for each in multiples if low < (value := float(each / 10**digits)) < high}
    return tuple(sorted({low, high, *between}, reverse=easy > hard))
