"""Starts a local model server, waits until it is ready, and stops it."""

import contextlib
import http.client
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from funsearch.core import FunsearchError, Notify, UsageError
from funsearch.llm.launch import Launch, plan_launch
from funsearch.util.secrets import environment_without_secrets

_SECONDS_BETWEEN_NOTICES = 30.0


@dataclass(frozen=True)
class Served:
    """A running server. Give `base_url` and `model` to an `Endpoint`."""

    server: str
    base_url: str
    model: str
    wait: Callable[[], None] = field(repr=False)  # blocks while it runs; raises with its log if it ends


def supervised(
    command: Sequence[str],
    environment: Mapping[str, str],
    output: IO[bytes],
    errors: IO[bytes],
    folder: Path | None = None,
) -> "subprocess.Popen[bytes]":
    """Start a command that ends, with all its processes, when the returned process's input is closed."""
    return subprocess.Popen(
        [sys.executable, "-P", str(Path(__file__).with_name("supervisor.py")), *command],
        stdin=subprocess.PIPE,
        stdout=output,
        stderr=errors,
        cwd=folder,
        env=environment,
        start_new_session=True,  # Ctrl-C is for us; we then stop the command in order
    )


class _Process:
    """A command under the supervisor, with its output in an unnamed file."""

    def __init__(self, command: Sequence[str], environment: Mapping[str, str], stack: contextlib.ExitStack):
        self._name = Path(command[0]).name
        self._log = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        supervisor = supervised(
            command, environment_without_secrets() | dict(environment), self._log, self._log
        )
        self._supervisor = stack.enter_context(supervisor)  # leaving closes the pipe, then waits

    def last_lines(self, count: int) -> str:
        size = os.fstat(self._log.fileno()).st_size
        tail = os.pread(self._log.fileno(), 8000, max(0, size - 8000)).decode(errors="replace")
        lines = re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "\n", tail).splitlines()
        lines = ["".join(filter(str.isprintable, line))[:300] for line in lines if re.search(r"\w", line)]
        return "\n".join(lines[-count:])

    def failure(self) -> FunsearchError:
        return FunsearchError(f"{self._name} stopped. Its last output:\n{self.last_lines(15)}")

    def wait(self, notify: Notify | None = None, until: Callable[[], bool] = lambda: False) -> int | None:
        """Its exit status, or None as soon as `until` holds. There is no deadline: downloads take hours."""
        noticed = time.monotonic()
        while (status := self._supervisor.poll()) is None and not until():
            time.sleep(0.1)
            if notify and time.monotonic() - noticed >= _SECONDS_BETWEEN_NOTICES:
                noticed = time.monotonic()
                notify(f"Waiting for {self._name}: {self.last_lines(1)}")
        return status


@contextlib.contextmanager
def serving(
    notify: Notify,
    *,
    server: str | None = None,
    model: str | None = None,
    port: int = 0,
    context: int | None = None,
) -> Iterator[Served]:
    """Serve `model` (by default Qwen3-Coder) on loopback while the block runs.

    `server` is `vllm`, `ollama` or `llama.cpp`; by default, the first that is installed and has the memory.
    Port 0 is any free one. `context` is in tokens.
    """
    port = _free_port(port)
    launch = plan_launch(server, model, port, context)
    unchecked = "" if launch.checked else " Its size is unknown, so the memory was not checked."
    notify(f"Starting {launch.server} with {launch.model}.{unchecked} {launch.advice}".rstrip())
    with contextlib.ExitStack() as stack:
        process = _Process(launch.command, launch.environment, stack)
        if process.wait(notify, until=lambda: _healthy(port, launch.health)) is not None:
            raise process.failure()
        if launch.server == "ollama":
            try:
                _load_into_ollama(launch, notify)
            except FunsearchError as error:
                raise FunsearchError(f"{error}\nThe server's last output:\n{process.last_lines(5)}") from None

        def wait() -> None:
            process.wait()
            raise process.failure()

        yield Served(launch.server, f"http://127.0.0.1:{port}/v1", launch.name, wait)


def _free_port(port: int) -> int:
    if not 0 <= port <= 65535:
        raise UsageError(f"a port is a number from 0 to 65535, not {port}")
    try:
        with socket.create_server(("127.0.0.1", port)) as listener:
            return int(listener.getsockname()[1])
    except OSError as error:
        raise FunsearchError(f"cannot use port {port}: {os.strerror(error.errno or 0)}") from None


def _healthy(port: int, path: str) -> bool:
    try:
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=1)) as connection:
            connection.request("GET", path)
            return connection.getresponse().status == 200
    except (OSError, http.client.HTTPException):
        return False


def _load_into_ollama(launch: Launch, notify: Notify) -> None:
    """Ollama starts empty: import or fetch the model, then load it so that a failure shows now."""

    def ollama(*arguments: str) -> None:
        with contextlib.ExitStack() as stack:
            process = _Process([launch.command[0], *arguments], launch.environment, stack)
            if process.wait(notify):
                raise process.failure()

    if Path(launch.model).exists():
        with tempfile.NamedTemporaryFile("w", encoding="utf-8") as modelfile:
            modelfile.write(f'FROM "{Path(launch.model).resolve()}"\n')
            modelfile.flush()
            ollama("create", launch.name, "--file", modelfile.name)
    ollama("run", launch.name, "")  # this pulls a model that is missing
