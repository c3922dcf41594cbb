"""What the overhead benchmarks share: a trivial task, an endpoint that is no model, and a CPU meter.

Linux only. Every reply is a different small program with a random score.
"""

import asyncio
import contextlib
import ctypes
import json
import multiprocessing
import os
import random
import resource
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

MODEL = "instant"
_PR_SET_CHILD_SUBREAPER = 36


def program(value: float, branches: int = 0) -> str:
    """Six lines, and two more for each branch."""
    more = "".join(
        f"    if abs(total - {n}) < min(share, 0.{n + 1}):\n        total = max(total, share) / 2\n"
        for n in range(branches)
    )
    return f'''def guess():
    """A number between 0 and 1."""
    total = 0.0
    for share in (0.5, 0.25, 0.25):
        total += share * {value!r}
{more}    return total
'''


SPEC = f'''"""Find a large number."""

import funsearch


@funsearch.run(splits={{"train": [0]}})
def evaluate(_):
    return guess()


@funsearch.evolve
{program(0.0)}'''


class _Server(asyncio.Protocol):
    def __init__(self, write: Callable[[], str], latency: float, times: Any) -> None:
        self.write, self.latency, self.times, self.received = write, latency, times, b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.Transport)
        self.transport = transport

    def data_received(self, data: bytes) -> None:
        self.received += data
        head, gap, body = self.received.partition(b"\r\n\r\n")
        length = head.lower().partition(b"content-length:")[2].partition(b"\r\n")[0]
        if not gap or len(body) < int(length or 0):
            return
        self.received = b""
        if head.startswith(b"GET"):
            self.send({"data": [{"id": MODEL}]})
            return
        self.times.put(time.monotonic()) if self.latency else None
        message = {"role": "assistant", "content": f"```python\n{self.write()}```"}
        reply = {
            **{"id": "0", "object": "chat.completion", "created": 0, "model": MODEL},
            "choices": [{"index": 0, "finish_reason": "stop", "message": message}],
            "usage": {"prompt_tokens": length and int(length) // 3, "completion_tokens": 50},
        }
        asyncio.get_running_loop().call_later(self.latency, self.send, reply)

    def send(self, document: Mapping[str, Any]) -> None:
        body = json.dumps(document)
        head = f"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
        self.transport.write((head + body).encode())


def _serve(listener: socket.socket, latency: float, branches: int, times: Any) -> None:
    def answerer() -> _Server:
        return _Server(lambda: program(random.random(), branches), latency, times)

    async def serve() -> None:
        await (await asyncio.get_running_loop().create_server(answerer, sock=listener)).serve_forever()

    asyncio.run(serve())


@contextlib.contextmanager
def endpoint(latency: float = 0.0, branches: int = 0) -> Iterator[tuple[str, list[float]]]:
    """Its URL, and a list that in the end holds when each request arrived, if there is latency."""
    times: Any = multiprocessing.Queue()
    arrivals: list[float] = []
    with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
        server = multiprocessing.Process(
            target=_serve, args=(listener, latency, branches, times), daemon=True
        )
        server.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/v1", arrivals
            while not times.empty():
                arrivals.append(times.get())
        finally:
            server.kill()
            server.join()


@dataclass(frozen=True)
class Cost:
    cpu_seconds: float  # of the whole process tree, orphans included
    seconds: float
    output: str


def start(
    command: Sequence[object], folder: Path, env: Mapping[str, str] | None = None
) -> "subprocess.Popen[bytes]":
    """Start a command whose orphans come to us, without the user's endpoints and keys."""
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    kept = ("PATH", "HOME", "LANG", "PYTHONPATH")
    own = {name: value for name, value in os.environ.items() if name in kept or name.startswith("RAY_")}
    with (folder / "output").open("wb") as output, (folder / "errors").open("wb") as errors:
        return subprocess.Popen(
            list(map(str, command)), cwd=folder, env=own | dict(env or {}), stdout=output, stderr=errors
        )


def run(command: Sequence[object], folder: Path, env: Mapping[str, str] | None = None) -> Cost:
    earlier = set(psutil.Process().children())
    cpu, started = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), time.monotonic()
    status = start(command, folder, env).wait()
    seconds = time.monotonic() - started
    while orphans := set(psutil.Process().children()) - earlier:
        for orphan in orphans:
            orphan.kill()
            os.waitpid(orphan.pid, 0)
    if status:
        sys.exit(f"{command[0]} failed:\n{(folder / 'errors').read_text()[-2000:]}")
    cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu
    return Cost(cpu, seconds, (folder / "output").read_text())


def evolve(folder: Path, url: str, samples: int, *flags: object, spec: str = SPEC) -> list[object]:
    """The command for a search of the trivial task, which is written into `folder`."""
    (folder / "trivial.py").write_text(spec)
    search = ["evolve", "trivial.py", "--base-url", url, "--samples", samples, "--json", *flags]
    return [sys.executable, "-m", "funsearch", *search]
