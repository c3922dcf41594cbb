"""Python's clocks, replaced: a program's count its CPU time, and a look at any clock is noticed."""

import datetime
import functools
import gc
import site
import sys
import sysconfig
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

_CLOCKS = ("time", "monotonic", "perf_counter", "process_time", "thread_time", "clock_gettime")
_EPOCH_NS = 1_700_000_000 * 10**9  # where every instance's calendar starts
_cpu_ns = time.process_time_ns


class Clock:
    """The CPU time of the instance now running, and what it has slept. A busy machine does not hurry it."""

    def __init__(self) -> None:
        self.on_reading: Callable[[], None] = lambda: None
        self.on_sleep: Callable[[float], None] = lambda seconds: None  # told the instance's total
        self._origin: int | None = None  # it stands still until the first instance
        self._slept = 0

    def restart(self) -> None:
        self._origin, self._slept = _cpu_ns(), 0

    def nanoseconds(self, *_: object) -> int:
        return self._slept + (0 if self._origin is None else _cpu_ns() - self._origin)

    def sleep(self, seconds: float) -> None:
        if seconds < 0:
            raise ValueError("sleep length must be non-negative")
        self._slept += round(seconds * 1e9)
        self.on_sleep(self._slept / 1e9)

    def install(self) -> None:
        """Make it this process's only clock, also for libraries and for what is imported from now on."""
        for name in _CLOCKS:
            start = _EPOCH_NS if name == "time" else 0
            setattr(time, name, lambda *_, start=start: (start + self.nanoseconds()) / 1e9)
            setattr(time, f"{name}_ns", lambda *_, start=start: start + self.nanoseconds())
        now = time.time
        for name in ("localtime", "gmtime", "ctime"):
            setattr(time, name, functools.partial(_by_default_at, getattr(time, name), now))
        strftime, localtime = time.strftime, time.localtime
        time.strftime = lambda format, when=None: strftime(format, when or localtime())
        time.sleep = self.sleep  # type: ignore[assignment]
        _set_datetime_method("now", lambda kind, tz=None: kind.fromtimestamp(now(), tz))
        _set_datetime_method("utcnow", lambda kind: kind.now(datetime.UTC).replace(tzinfo=None))
        _notice_readings(lambda: self.on_reading())


class ClockReadings:
    """Leaves this process its real clocks, and sets `noticed` when the user's code reads one."""

    def __init__(self) -> None:
        self.noticed = False
        _notice_readings(lambda: setattr(self, "noticed", True))


def _notice_readings(notice: Callable[[], None]) -> None:
    """From now on, call `notice` whenever the user's or a model's code reads a clock."""
    for name in (*_CLOCKS, *(f"{name}_ns" for name in _CLOCKS)):
        setattr(time, name, _Noticed(getattr(time, name), notice))
    for name in ("now", "utcnow"):
        method = vars(datetime.datetime)[name]
        _set_datetime_method(name, _Noticed(functools.partial(_call_on_class, method), notice))


class _Noticed:
    def __init__(self, read: Callable[..., Any], notice: Callable[[], None]) -> None:
        self._read, self._notice = read, notice
        self.__name__ = getattr(read, "__name__", "clock")

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        if _is_users(sys._getframe(1).f_code.co_filename):
            self._notice()
        return self._read(*arguments, **keywords)


@functools.cache
def _is_users(filename: str) -> bool:
    """Libraries read clocks for their logs and statistics, which change no result."""
    return filename.endswith("/timeit.py") or not filename.startswith(_LIBRARIES)


_LIBRARIES = (
    "<frozen ",
    *(f"{folder}/" for folder in (sysconfig.get_path("stdlib"), Path(__file__).parents[1])),
    *(f"{folder}/" for folder in (*site.getsitepackages(), site.getusersitepackages())),
)


def _by_default_at(
    convert: Callable[[float], Any], now: Callable[[], float], when: float | None = None
) -> Any:
    return convert(now() if when is None else when)


def _call_on_class(method: Any, kind: type, *arguments: Any, **keywords: Any) -> Any:
    return method.__get__(None, kind)(*arguments, **keywords)


def _set_datetime_method(name: str, function: Callable[..., Any]) -> None:
    """The class is read-only, and a subclass in its place would not be what its own arithmetic returns."""
    (members,) = gc.get_referents(vars(datetime.datetime))
    members[name] = classmethod(function)
    sys._clear_type_cache()
