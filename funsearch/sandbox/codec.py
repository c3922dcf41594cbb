"""Plain data and arrays as MessagePack. Decoding never runs code, so a candidate's bytes are safe to read."""

import contextlib
import enum
import functools
import numbers
import os
import struct
import sys
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, cast

import msgpack

from funsearch.sandbox import values

MAX_MESSAGE_BYTES = 64 * 2**20
HEADER = struct.Struct("<I")

_BIG_INT = 127
_BASES: dict[Any, Callable[[Any], Any]] = {
    str: str.__str__, int: int.__int__, float: float.__float__,  # an enum's own would give its name
    tuple: tuple, list: list, dict: dict, set: set, frozenset: frozenset, deque: deque,
}  # fmt: skip
_COMPARISONS = {"__eq__", "__lt__", "__le__", "__gt__", "__ge__"}


class Mode(enum.Enum):
    """What becomes of a value whose class the receiver may not have."""

    EXACT = enum.auto()  # it is refused
    FAITHFUL = enum.auto()  # an enum's member or a named tuple is rebuilt; another subclass becomes its base
    PLAIN = enum.auto()  # all become their bases, and a Fraction or a Decimal a float


@dataclass(frozen=True)
class Kept:
    """Stands for a large argument that the receiver keeps from call to call; see `kept.py`."""

    slot: int
    body: bytes | None = None  # if the receiver does not have it yet
    is_copy: bool = False  # equal to the last one, but another object


class NotData(ValueError):
    """A value, or bytes, that cannot cross a process boundary as data."""


@functools.cache
def _arrays() -> Any:
    """Imported late: a fork server without NumPy forks faster."""
    from funsearch.sandbox import arrays

    return arrays


# A value that MessagePack lacks travels as a list: a marker for its builder, then its parts.
_BUILDERS: tuple[Callable[[list[Any]], Any], ...] = (
    tuple,
    set,
    frozenset,
    lambda parts: deque(parts[1:], parts[0]),
    lambda parts: complex(*parts),
    lambda parts: _arrays().build(*parts, limit=MAX_MESSAGE_BYTES),
    lambda parts: _arrays().build(*parts, limit=MAX_MESSAGE_BYTES)[()],
)
_TUPLE, _SET, _FROZENSET, _DEQUE, _COMPLEX, _ARRAY, _SCALAR, _RICH, _KEPT = (
    msgpack.ExtType(code, b"") for code in range(len(_BUILDERS) + 2)
)
_COLLECTIONS: dict[type, Any] = {tuple: _TUPLE, set: _SET, frozenset: _FROZENSET}


class _Marker:
    def __init__(self, build: Callable[[list[Any]], Any]) -> None:
        self.build = build


def _exact(value: Any) -> Any:
    kind = type(value)
    if kind in _COLLECTIONS:
        return [_COLLECTIONS[kind], *value]
    if arrays := "numpy" in sys.modules and _arrays():
        if kind in arrays.SHORT_CODES:
            return msgpack.ExtType(arrays.SHORT_CODES[kind], value.tobytes())
        if parts := arrays.parts(value):
            return [_SCALAR if arrays.is_scalar(value) else _ARRAY, *parts]
    if kind is int:
        return msgpack.ExtType(_BIG_INT, value.to_bytes(value.bit_length() // 8 + 1, signed=True))
    if kind is deque:
        return [_DEQUE, value.maxlen, *value]
    if kind is complex:
        return [_COMPLEX, value.real, value.imag]
    if kind is Kept:
        return [_KEPT, value.slot, value.body, value.is_copy]
    if parts := values.standard_parts(value):
        return [_RICH, *parts]
    raise NotData(f"a value of type {kind.__name__} is neither plain data nor a numeric array")


def _faithful(value: Any) -> Any:
    with contextlib.suppress(NotData):
        return _exact(value)
    own = [kind for kind in type(value).__mro__ if kind.__module__ not in ("builtins", "collections", "enum")]
    if any(_COMPARISONS & vars(kind).keys() for kind in own):
        raise NotData(f"a value of type {type(value).__name__} compares in a way of its own")
    parts = values.declared_parts(value)
    return [_RICH, *parts] if parts else _plain(value)


def _plain(value: Any) -> Any:
    if type(value) not in _BASES and not ("numpy" in sys.modules and _arrays().is_scalar(value)):
        for base, convert in _BASES.items():
            if isinstance(value, base):
                return convert(value) if base in (str, int, float, list, dict) else _exact(convert(value))
        if isinstance(value, numbers.Number) and not isinstance(value, complex):
            return float(cast(float, value))
    return list(value) if isinstance(value, range) else _exact(value)


_PACKERS = {
    mode: msgpack.Packer(default=default, strict_types=True, unicode_errors="surrogatepass")
    for mode, default in zip(Mode, (_exact, _faithful, _plain), strict=True)
}


def encode(value: Any, mode: Mode = Mode.EXACT) -> bytes:
    """A framed message. MessagePack refuses nesting beyond about 500 levels."""
    try:
        body: bytes = _PACKERS[mode].pack(value)
    except (ValueError, OverflowError, RecursionError) as error:
        raise NotData(str(error)) from None
    if len(body) > MAX_MESSAGE_BYTES:
        raise NotData(f"a value of {len(body):,} bytes is over the limit of {MAX_MESSAGE_BYTES:,}")
    return HEADER.pack(len(body)) + body


def _rebuild(items: list[Any]) -> Any:
    return items[0].build(items[1:]) if items and type(items[0]) is _Marker else items


class Decoder:
    """Reads messages. Without `rich` it refuses the types of `values.py`, and without `kept` a `Kept`."""

    def __init__(self, rich: values.Builder | None = None, kept: Callable[[Kept], Any] | None = None) -> None:
        self._markers = {code: _Marker(build) for code, build in enumerate(_BUILDERS)}
        if rich:
            self._markers[_RICH.code] = _Marker(rich.build)
        if kept:
            self._markers[_KEPT.code] = _Marker(lambda parts: kept(Kept(*parts)))

    def __call__(self, body: bytes | bytearray | memoryview) -> Any:
        try:
            return msgpack.unpackb(
                body,
                list_hook=_rebuild,
                ext_hook=self._extension,
                strict_map_key=False,
                unicode_errors="surrogatepass",
            )
        except (ValueError, TypeError, LookupError, ArithmeticError, AttributeError, RecursionError) as error:
            raise NotData(f"a malformed message ({error})") from None

    def _extension(self, code: int, data: bytes) -> Any:
        if code <= _KEPT.code:
            return self._markers[code]
        return int.from_bytes(data, signed=True) if code == _BIG_INT else _arrays().short_scalar(code, data)


decode = Decoder()


def framed_size(start: bytes | bytearray) -> int:
    """The length of the message that begins so, as far as can be told yet."""
    return HEADER.size + (HEADER.unpack_from(start)[0] if len(start) >= HEADER.size else 0)


def send(fd: int, message: bytes, wait: Callable[[], None] = lambda: None) -> None:
    """Write a whole message. On a non-blocking descriptor, `wait` returns when there is room."""
    rest = memoryview(message)
    while rest:
        try:
            rest = rest[os.write(fd, rest) :]
        except BlockingIOError:
            wait()


def receive(fd: int, wait: Callable[[], None] = lambda: None) -> memoryview:
    """Read one message's body, calling `wait` before each read. The ends take turns: none is read ahead."""
    wait()
    first = os.read(fd, 65536)
    if len(first) == framed_size(first):
        return memoryview(first)[HEADER.size :]
    data = bytearray(first)
    while len(data) < (needed := framed_size(data)):
        if needed > HEADER.size + MAX_MESSAGE_BYTES:
            raise NotData(f"a message of {needed:,} bytes is over the limit")
        wait()
        if not (chunk := os.read(fd, 65536)):
            raise EOFError
        data += chunk
    return memoryview(data)[HEADER.size :]
