"""Plain data and arrays as MessagePack. Decoding never runs code, so a candidate's bytes are safe to read."""

import functools
import numbers
import os
import struct
import sys
from collections import deque
from collections.abc import Callable
from typing import Any, cast

import msgpack

MAX_MESSAGE_BYTES = 64 * 2**20
HEADER = struct.Struct("<I")

_BIG_INT = 127
_BASES: tuple[Any, ...] = (tuple, int, float, str, list, dict)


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
    deque,
    lambda parts: complex(*parts),
    lambda parts: _arrays().build(*parts, limit=MAX_MESSAGE_BYTES),
    lambda parts: _arrays().build(*parts, limit=MAX_MESSAGE_BYTES)[()],
)
_TUPLE, _SET, _FROZENSET, _DEQUE, _COMPLEX, _ARRAY, _SCALAR = (
    msgpack.ExtType(code, b"") for code in range(len(_BUILDERS))
)
_COLLECTIONS: dict[type, Any] = {tuple: _TUPLE, set: _SET, frozenset: _FROZENSET, deque: _DEQUE}


class _Marker:
    def __init__(self, build: Callable[[list[Any]], Any]) -> None:
        self.build = build


_MARKERS = [_Marker(build) for build in _BUILDERS]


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
    if kind is complex:
        return [_COMPLEX, value.real, value.imag]
    raise NotData(f"a value of type {kind.__name__} is neither plain data nor a numeric array")


def _lenient(value: Any) -> Any:
    """As `_exact`, but a subclass (a named tuple, an IntEnum, a Counter) counts as its base."""
    if not ("numpy" in sys.modules and _arrays().is_scalar(value)):
        for base in _BASES:
            if isinstance(value, base) and type(value) is not base:
                return _exact(base(value)) if base is tuple else base(value)
        if not isinstance(value, int | complex) and isinstance(value, numbers.Number):
            return float(cast(float, value))  # a Fraction or a Decimal
    return list(value) if isinstance(value, range) else _exact(value)


def _rebuild(items: list[Any]) -> Any:
    return items[0].build(items[1:]) if items and type(items[0]) is _Marker else items


def _extension(code: int, data: bytes) -> Any:
    if code < len(_MARKERS):
        return _MARKERS[code]
    return int.from_bytes(data, signed=True) if code == _BIG_INT else _arrays().short_scalar(code, data)


_PACKERS = [
    msgpack.Packer(default=default, strict_types=True, unicode_errors="surrogatepass")
    for default in (_exact, _lenient)
]


def encode(value: Any, *, lenient: bool = False) -> bytes:
    """A framed message. MessagePack refuses nesting beyond about 500 levels."""
    try:
        body: bytes = _PACKERS[lenient].pack(value)
    except (ValueError, OverflowError, RecursionError) as error:
        raise NotData(str(error)) from None
    if len(body) > MAX_MESSAGE_BYTES:
        raise NotData(f"a value of {len(body):,} bytes is over the limit of {MAX_MESSAGE_BYTES:,}")
    return HEADER.pack(len(body)) + body


def decode(body: bytes | bytearray | memoryview) -> Any:
    try:
        return msgpack.unpackb(
            body,
            list_hook=_rebuild,
            ext_hook=_extension,
            strict_map_key=False,
            unicode_errors="surrogatepass",
        )
    except (ValueError, TypeError, LookupError, OverflowError, RecursionError) as error:
        raise NotData(f"a malformed message ({error})") from None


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
