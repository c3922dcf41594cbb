"""Calling asynchronous code from ordinary code, in a notebook too."""

import asyncio
import concurrent.futures
import contextlib
import signal
import sys
import threading
from collections.abc import Coroutine, Iterator
from typing import Any, TypeVar

T = TypeVar("T")


def to_stderr(message: str) -> None:
    """The default `Notify` of the functions behind the commands."""
    print(message, file=sys.stderr)


@contextlib.contextmanager
def interruptible() -> Iterator[None]:
    """For long work between two awaits: asyncio would put off Ctrl-C until the next one."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)


def wait_for(work: Coroutine[Any, Any, T]) -> T:
    """Run `work` to its end. A notebook's thread has a running loop, so there it gets a thread of its own."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        return _in_thread(work)
    return asyncio.run(work)


def _in_thread(work: Coroutine[Any, Any, T]) -> T:
    started: concurrent.futures.Future[asyncio.Task[T]] = concurrent.futures.Future()

    async def main() -> T:
        started.set_result(task := asyncio.create_task(work))
        return await task

    with concurrent.futures.ThreadPoolExecutor(1) as thread:
        try:
            return thread.submit(asyncio.run, main()).result()
        except KeyboardInterrupt:
            with contextlib.suppress(RuntimeError):  # it has just ended
                started.result().get_loop().call_soon_threadsafe(started.result().cancel)
            raise
