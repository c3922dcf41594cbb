"""Plain data and arrays as MessagePack. Decoding never runs code, so a candidate's bytes are safe to read."""

import math
import numbers
import os
import re
import struct
from collections import deque
from collections.abc import Callable
from typing import Any, cast

import msgpack
import numpy as np

MAX_MESSAGE_BYTES = 64 * 2**20
HEADER = struct.Struct("<I")

_NUMERIC = re.compile(r"[<>|][biufc]\d{1,2}|[<>]U\d{1,6}")
_BIG_INT = 127
# NumPy's common scalars have a short form: an evaluator may pass tuples of them a million times.
_SCALARS = {64 + place: np.dtype(char) for place, char in enumerate("?bBhHiIlLfd")}
_SCALAR_CODES: dict[type, int] = {dtype.type: code for code, dtype in _SCALARS.items()}
_BASES: tuple[Any, ...] = (tuple, int, float, str, list, dict)


class NotData(ValueError):
    """A value, or bytes, that cannot cross a process boundary as data."""


def _array(dtype: str, shape: list[int], data: bytes) -> Any:
    if not _NUMERIC.fullmatch(dtype) or math.prod(max(side, 1) for side in shape) > MAX_MESSAGE_BYTES:
        raise NotData(f"an array of type {dtype!r} and shape {shape}")
    return np.frombuffer(data, dtype).reshape(shape).copy()


# A value that MessagePack lacks travels as a list: a marker for its builder, then its parts.
_BUILDERS: tuple[Callable[[list[Any]], Any], ...] = (
    tuple,
    set,
    frozenset,
    deque,
    lambda parts: complex(*parts),
    lambda parts: _array(*parts),
    lambda parts: _array(*parts)[()],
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
    if kind in _SCALAR_CODES:
        return msgpack.ExtType(_SCALAR_CODES[kind], value.tobytes())
    if kind in _COLLECTIONS:
        return [_COLLECTIONS[kind], *value]
    if (kind is np.ndarray or isinstance(value, np.generic)) and value.dtype.kind in "biufcU":
        array = np.asarray(value)
        return [
            _ARRAY if kind is np.ndarray else _SCALAR,
            array.dtype.str,
            list(array.shape),
            array.tobytes(),
        ]
    if kind is int:
        return msgpack.ExtType(_BIG_INT, value.to_bytes(value.bit_length() // 8 + 1, signed=True))
    if kind is complex:
        return [_COMPLEX, value.real, value.imag]
    raise NotData(f"a value of type {kind.__name__} is neither plain data nor a numeric array")


def _lenient(value: Any) -> Any:
    """As `_exact`, but a subclass (a named tuple, an IntEnum, a Counter) counts as its base."""
    if not isinstance(value, np.generic):
        for base in _BASES:
            if isinstance(value, base) and type(value) is not base:
                return _exact(base(value)) if base is tuple else base(value)
        if not isinstance(value, int | complex) and isinstance(value, numbers.Number):
            return float(cast(float, value))  # a Fraction or a Decimal
    return list(value) if isinstance(value, range) else _exact(value)


def _rebuild(items: list[Any]) -> Any:
    return items[0].build(items[1:]) if items and type(items[0]) is _Marker else items


def _extension(code: int, data: bytes) -> Any:
    if code in _SCALARS:
        return np.frombuffer(data, _SCALARS[code])[0]
    return int.from_bytes(data, signed=True) if code == _BIG_INT else _MARKERS[code]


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
    except (ValueError, TypeError, IndexError, OverflowError, RecursionError) as error:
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
