"""Lets process pools work on Python 3.14, and where the confinement has no /dev/shm to offer."""

import _multiprocessing  # type: ignore[import-not-found]
import sys
from typing import Any

_SEMAPHORE_BYTES = 256  # more than any C library's `sem_t`


def mend_pools() -> None:
    if sys.version_info >= (3, 14):  # its forkserver needs a socket, and cannot import a candidate
        from multiprocessing import context

        default = context._default_context
        default._default_context = default.get_context("fork")
    _multiprocessing.SemLock = _SemLock


class _SemLock(_multiprocessing.SemLock):  # type: ignore[misc]
    """A semaphore that only forks share needs no name in /dev/shm: shared memory without a file will do."""

    def __new__(cls, kind: int, value: int, maxvalue: int, name: str, unlink: bool) -> Any:
        if not unlink:
            return super().__new__(cls, kind, value, maxvalue, name, unlink)
        import ctypes
        import mmap

        memory = mmap.mmap(-1, _SEMAPHORE_BYTES)
        address = ctypes.addressof(ctypes.c_char.from_buffer(memory))
        ctypes.CDLL(None).sem_init(ctypes.c_void_p(address), 1, value)
        lock: Any = cls._rebuild(address, kind, maxvalue, None)
        lock.memory = memory
        return lock
