"""Large arguments cross the boundary once, and again only when they have changed.

Both sides must notice a change at a fraction of the cost of sending: the evaluator's, so that the program
sees it, and the program's, so that the next call does not.
"""

import ctypes
import math
import numbers
import operator
import sys
import weakref
from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from itertools import count
from typing import Any, cast

from xxhash import xxh3_64_intdigest, xxh3_128_digest

from funsearch.sandbox import codec
from funsearch.sandbox.prelude import is_array

LARGE_BYTES = 16_384
_LONG = 16  # items from which a container is looked after as a whole
_CALLS_KEPT = 8  # how long a value outlives its last use
_MOST_UNCHECKED = 31  # calls in a row
_ATOMS = (type(None), numbers.Number, str, bytes, range)
_WORD = ctypes.sizeof(ctypes.c_void_p)


def replace_large(value: Any, replace: Callable[[Any], Any], depth: int = 4) -> Any:
    """The value with `replace` applied to each large array or long container in it."""
    kind = type(value)
    if kind not in (list, tuple, dict):
        return replace(value) if _is_numeric_array(value) and value.nbytes >= LARGE_BYTES else value
    if len(value) >= _LONG:
        return replace(value)
    if not depth:
        return value
    if kind is dict:
        return {key: replace_large(each, replace, depth - 1) for key, each in value.items()}
    return kind([replace_large(each, replace, depth - 1) for each in value])


def _is_numeric_array(value: Any) -> bool:
    return is_array(value) and type(value).__module__ == "numpy" and value.dtype.kind in "biufc"


def _contents(array: Any) -> Hashable:
    return array.dtype.str, array.shape, xxh3_128_digest(array.ravel())


def _memory(address: int, words: int) -> memoryview:
    return memoryview((ctypes.c_char * (words * _WORD)).from_address(address))


class Snapshot:
    """Tells whether nested lists, tuples, dictionaries and arrays are still as they were.

    A list is unchanged if it points to the same objects. `==` would take 1.0 for 1, and be three times slower
    than hashing those pointers, which CPython keeps in an array whose length and address follow the header.

    Raises:
        codec.NotData: the value holds something else that could change.
    """

    def __init__(self, value: Any) -> None:
        self._headers: list[memoryview] = []
        self._pointers: list[memoryview] = []
        self._arrays: list[Any] = []
        self._dicts: list[tuple[dict[Any, Any], list[Any]]] = []
        self._alive: list[Any] = [value]  # so that no other object can come to have one of their addresses
        pending = [value]
        for each in pending:  # grows as it goes
            members = self._watch(each)
            self._alive.append(members)
            if not all(issubclass(kind, _ATOMS) for kind in set(map(type, members))):
                pending += [member for member in members if not isinstance(member, _ATOMS)]
        self._places = b"".join(self._headers)
        self._hashes = self._hash()

    def _watch(self, value: Any) -> list[Any]:
        """Returns its members."""
        if type(value) is list:
            self._headers.append(header := _memory(id(value) + object.__basicsize__, 2))
            if value:
                self._pointers.append(_memory(header.cast("B").cast("P")[1], len(value)))
        elif type(value) is dict:
            self._dicts.append((value, members := [*value, *value.values()]))
            return members
        elif _is_numeric_array(value):
            self._arrays.append(value)
            return []
        elif type(value) not in (tuple, frozenset):
            raise codec.NotData(f"a {type(value).__name__} cannot be watched")
        return list(value)

    def _hash(self) -> list[Hashable]:
        return [*map(xxh3_64_intdigest, self._pointers), *map(_contents, self._arrays)]

    def holds(self) -> bool:
        return (
            # First, since a list that has grown may have moved its pointers.
            b"".join(self._headers) == self._places
            and self._hash() == self._hashes
            and all(
                2 * len(now) == len(then) and all(map(operator.is_, [*now, *now.values()], then))
                for now, then in self._dicts
            )
        )


@dataclass
class _Sent:
    slot: int
    original: Any  # a container, or a weak reference to an array
    last_call: int = 0
    snapshot: Snapshot | None = None  # a container's, while the other side has it
    is_there: bool = False
    wait: float = 1  # sightings until it is worth keeping
    misses: int = 0


class Sender:
    """The evaluator's side. It knows an array by its contents, and a container by its identity."""

    def __init__(self, mode: codec.Mode) -> None:
        self._mode, self._slots, self._calls = mode, count(), 0
        self._sent: dict[Hashable, _Sent] = {}
        self._met: Counter[Hashable] = Counter()  # in this call: equal arrays must stay two objects

    def shrink(self, arguments: Any) -> tuple[Any, list[int]]:
        """A call's arguments with `Kept` for what the other side has, and the slots that it may free."""
        self._calls += 1
        self._met.clear()
        shrunk = replace_large(arguments, self._replace)
        stale = [key for key, sent in self._sent.items() if sent.last_call < self._calls - _CALLS_KEPT]
        return shrunk, [sent.slot for sent in map(self._sent.pop, stale) if sent.is_there]

    def _replace(self, value: Any) -> Any:
        key: Hashable = id(value)
        if array := is_array(value):
            self._met[contents := _contents(value)] += 1
            key = contents, self._met[contents]
        if key not in self._sent:
            self._sent[key] = _Sent(next(self._slots), weakref.ref(value) if array else value)
        sent = self._sent[key]
        sent.last_call = self._calls
        return self._array(value, sent) if array else self._container(value, sent)

    def _array(self, array: Any, sent: _Sent) -> Any:
        is_copy, sent.original = sent.original() is not array, weakref.ref(array)
        return codec.Kept(sent.slot, None, is_copy) if sent.is_there else self._send(array, sent)

    def _container(self, container: Any, sent: _Sent) -> Any:
        if sent.snapshot:
            if sent.snapshot.holds():
                sent.misses = 0
                return codec.Kept(sent.slot)
            # A snapshot costs more than sending, so what keeps changing is watched ever more rarely.
            sent.snapshot, sent.wait, sent.misses = None, 2**sent.misses, sent.misses + 1
        replacement = self._send(container, sent)
        if replacement is not container:
            try:
                sent.snapshot = Snapshot(container)
            except codec.NotData:
                sent.wait = math.inf
                return container
        return replacement

    def _send(self, value: Any, sent: _Sent) -> Any:
        if sent.wait > 0:
            sent.wait -= 1
            return value
        sent.is_there = True
        return codec.Kept(sent.slot, codec.encode(value, self._mode)[codec.HEADER.size :])


@dataclass
class _Held:
    body: bytes
    value: Any
    snapshot: Snapshot
    references: int = 0  # to the value, while only we have it
    passed: int = 0  # checks that found it unchanged
    unchecked: int = 0  # calls that were given it since the last check


class Receiver:
    """The program's side. Each call gets the value as it was sent.

    With `trusting`, a value that the program has left alone so far is checked ever more rarely. Should it
    turn out changed, some call may have seen that: `misled` is set, and the evaluation must be repeated.
    """

    def __init__(self, decode: Callable[[bytes], Any], *, trusting: bool = False) -> None:
        self._decode, self._trusting = decode, trusting
        self._held: dict[int, _Held] = {}
        self.misled = False

    def get(self, kept: codec.Kept) -> Any:
        held = self._held.get(kept.slot)
        if held is None or kept.body is not None or not self._can_reuse(held, kept.is_copy):
            self.free([kept.slot])
            body = held.body if held and kept.body is None else cast(bytes, kept.body)
            held = self._held[kept.slot] = _Held(body, value := self._decode(body), Snapshot(value))
            del value
            held.references = sys.getrefcount(held.value)
        return held.value

    def _can_reuse(self, held: _Held, is_copy: bool) -> bool:
        if is_copy and sys.getrefcount(held.value) > held.references:  # the program remembers the last one
            return False
        if self._trusting and not is_copy and held.unchecked < min(held.passed, _MOST_UNCHECKED):
            held.unchecked += 1
            return True
        return self._check(held)

    def _check(self, held: _Held) -> bool:
        holds = held.snapshot.holds()
        self.misled |= not holds and held.unchecked > 0
        held.passed, held.unchecked = held.passed + holds, 0
        return holds

    def free(self, slots: Iterable[int]) -> None:
        for slot in slots:
            if (held := self._held.pop(slot, None)) and held.unchecked:
                self._check(held)

    def has_misled(self) -> bool:
        """`misled`, after the checks that are outstanding."""
        for held in self._held.values():
            if held.unchecked:
                self._check(held)
        return self.misled

    def describe(self, arguments: Any) -> bytes:
        """Bytes that differ once these arguments have been changed, as far as they are checked now."""
        known = {id(each.value): each for each in self._held.values()}

        def described(value: Any) -> Any:
            held = known.get(id(value))
            return value if held is None else held.unchecked > 0 or held.snapshot.holds()

        return codec.encode(replace_large(arguments, described))
