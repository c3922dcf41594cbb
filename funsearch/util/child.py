"""A child process that runs trusted functions for its parent, and ends with it."""

import asyncio
import contextlib
import inspect
import json
import os
import queue
import subprocess
import sys
import tempfile
import threading
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from itertools import islice
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import Any, NoReturn, Self, TypeVar

from funsearch.core import FunsearchError
from funsearch.util.secrets import environment_without_secrets

T = TypeVar("T")


def command(module: str, *arguments: int) -> list[str]:
    """Runs `module.main` in a new interpreter that finds the same packages as this one."""
    home = str(Path(__file__).parents[2])  # first, since a spec's folder may hold a funsearch.py of its own
    start = (
        "import json, sys; sys.path[:] = json.loads(sys.argv.pop()); import funsearch; del sys.path[0];"
        f" import {module} as m; m.main{arguments}"
    )
    return [sys.executable, "-P", "-c", start, json.dumps([home, *map(str, sys.path)])]


class Child:
    """`with Child() as child:` starts the process, and leaving the block kills it.

    It runs one function at a time. Functions, arguments and results travel as pickles, so it is no
    sandbox. What it prints is dropped, except that the last line explains a crash.

    Args:
        environment: variables to set in the child, beside this process's own. Keys are withheld.
    """

    def __init__(self, environment: Mapping[str, str] | None = None) -> None:
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 - closed by __exit__
        self._connection, theirs = Pipe()
        self._receiving = threading.Lock()
        with theirs:
            self._process = subprocess.Popen(
                command(__name__, theirs.fileno()),
                env=environment_without_secrets() | dict(environment or {}),
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=self._log,
                start_new_session=True,  # Ctrl-C is the parent's to handle
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
        with self._receiving:
            self._connection.close()
            self._log.close()

    def kill(self) -> None:
        """End the process. Any thread may call this; one that waits for a result gets an error."""
        self._process.kill()
        self._process.wait()

    def results(self, function: Callable[..., Iterator[T] | T], *arguments: Any) -> Iterator[T]:
        """Each value that a generator function yields in the child, or a plain function's one result.

        Raises:
            FunsearchError: the function raised one, or the process ended.
        """
        import cloudpickle

        with contextlib.suppress(ConnectionError):  # `_receive` names the cause
            self._connection.send_bytes(cloudpickle.dumps((function, arguments)))
        while (message := self._receive())[0] == "value":
            yield message[1]
        if message[0] == "error":
            raise FunsearchError(message[1])

    async def stream(self, function: Callable[..., Iterator[T]], *arguments: Any) -> AsyncIterator[T]:
        """As `results`, without blocking the event loop."""
        values: Iterator[T] = self.results(function, *arguments)
        while batch := await asyncio.to_thread(lambda: list(islice(values, 1))):
            yield batch[0]

    async def call(self, function: Callable[..., T], *arguments: Any) -> T:
        """A plain function's result, without blocking the event loop."""
        values: list[T] = await asyncio.to_thread(lambda: list(self.results(function, *arguments)))
        return values[0]

    def _receive(self) -> tuple[str, Any]:
        with self._receiving:
            try:
                message: tuple[str, Any] = self._connection.recv()
            except (EOFError, OSError):
                raise FunsearchError(f"its process ended ({self._cause_of_death()})") from None
            return message

    def _cause_of_death(self) -> str:
        status = self._process.wait()
        if status < 0:
            return f"signal {-status}"
        self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - 300))
        lines = self._log.read().decode(errors="replace").strip().splitlines()
        return lines[-1] if lines else f"status {status}"


def main(fd: int) -> NoReturn:
    """The child's side."""
    import cloudpickle

    os.set_inheritable(fd, False)
    connection, requests = Connection(fd), queue.Queue[bytes]()
    threading.Thread(target=_listen, args=(connection, requests), daemon=True).start()
    while True:
        try:
            function, arguments = cloudpickle.loads(requests.get())
            result = function(*arguments)
            for value in result if inspect.isgenerator(result) else [result]:
                connection.send(("value", value))
            connection.send(("done", None))
        except FunsearchError as error:
            connection.send(("error", str(error)))


def _listen(connection: Connection, requests: "queue.Queue[bytes]") -> NoReturn:
    """The connection closes when the parent dies, however it dies."""
    with contextlib.suppress(EOFError, OSError):
        while True:
            requests.put(connection.recv_bytes())
    os._exit(1)
