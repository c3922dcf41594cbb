"""The trusted side of the fork server and of a candidate's process."""

import builtins
import contextlib
import os
import pickle
import select
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Mapping
from typing import Any, NoReturn

import psutil

from funsearch.core import CandidateFailure, FunsearchError, Status
from funsearch.sandbox import codec
from funsearch.sandbox.limits import FAILURES, KEPT_TEXT, WALL_PER_CPU, Limits
from funsearch.sandbox.server import NEWS, NOT_CONFINED, Setup
from funsearch.util.child import command as command

DIED = "the program's process ended without a result"
# Each worker has one core, and small matrices gain nothing from more threads. The last is JAX's.
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "PJRT_NPROC"), "1")
REPEATABLE = {"PYTHONHASHSEED": "0", **ONE_THREAD}

_POLL_SECONDS = 0.1
_BLOCKED_POLLS = 20  # a candidate has nothing to wait for


def start_server(
    module: str, environment: Mapping[str, str], *, new_session: bool = False
) -> tuple[socket.socket, "subprocess.Popen[bytes]"]:
    """A process with none of the user's variables, and our end of a socket to it."""
    loader = {name: os.environ[name] for name in ("LD_LIBRARY_PATH",) if name in os.environ}
    ours, theirs = socket.socketpair()
    with theirs:
        return ours, subprocess.Popen(
            command(module, theirs.fileno()),
            env={**REPEATABLE, **loader, **environment},
            pass_fds=[theirs.fileno()],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=new_session,
        )


class ForkServer:
    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        # Bound lazily, symbols would be looked up anew in each fork.
        self._control, self._process = start_server("funsearch.sandbox.server", {"LD_BIND_NOW": "1"})
        self._control.sendall(codec.encode(pickle.dumps(setup)))
        self._ready = False
        self._seconds = 0.0  # of all its children so far

    def close(self) -> None:
        self._process.kill()  # first, or it would take the closed socket for our death
        self._process.wait()
        self._control.close()

    def spawn(self, heartbeat: Callable[[], None]) -> "GuestProcess":
        if not self._ready and (error := codec.decode(codec.receive(self._control.fileno()))):
            raise FunsearchError(
                f"{self.setup.path}: its code fails in the sandbox's empty environment: {error}"
            )
        self._ready = True
        ours, theirs = socket.socketpair()
        with theirs:
            socket.send_fds(self._control, [b"f"], [theirs.fileno()])
        return GuestProcess(ours, self._news()[0], self.setup.limits, heartbeat)

    def reap(self, guest: "GuestProcess") -> tuple[int, float]:
        """End the candidate's process. Returns its exit code and CPU seconds."""
        self._control.sendall(b"k")
        ending, total = self._news()
        guest.socket.close()
        seconds, self._seconds = total - self._seconds, total
        return os.waitstatus_to_exitcode(ending), seconds

    def _can_confine(self) -> bool:
        """Tried without a candidate, which could imitate the failure."""
        guest = self.spawn(lambda: None)
        with contextlib.suppress(CandidateFailure):
            guest.ask("report")
        return self.reap(guest)[0] != NOT_CONFINED

    def explain_death(self, code: int) -> CandidateFailure:
        if code == NOT_CONFINED and not self._can_confine():
            raise FunsearchError("the kernel refused a sandbox layer that it had offered, so nothing was run")
        if code == -signal.SIGKILL:
            return CandidateFailure(
                Status.MEMORY, "the system killed the program, most likely for lack of memory"
            )
        how = signal.strsignal(-code) if code < 0 else f"exit status {code}"
        return CandidateFailure(Status.ERROR, f"{DIED} ({how})")

    def _news(self) -> tuple[int, float]:
        if not (news := self._control.recv(NEWS.size, socket.MSG_WAITALL)):
            raise EOFError
        return NEWS.unpack(news)


class GuestProcess:
    """Asks a candidate's process for data, under CPU and wall limits. Whatever comes back is suspect."""

    def __init__(
        self, channel: socket.socket, pid: int, limits: Limits, heartbeat: Callable[[], None]
    ) -> None:
        self.socket, self._pid, self._limits, self._heartbeat = channel, pid, limits, heartbeat
        channel.setblocking(False)
        self._fd = channel.fileno()
        self._readable, self._writable = select.poll(), select.poll()
        self._readable.register(channel, select.POLLIN)
        self._writable.register(channel, select.POLLOUT)
        self._next_check = time.monotonic() + _POLL_SECONDS
        self._instances = 0
        self._told: list[list[Any]] = []
        self._cpu_at_start: float | None = None
        self.failure: CandidateFailure | None = None  # stays, even if an evaluator catches it
        self.output = ""

    def allow(self, instances: int) -> None:
        """Add the CPU time of this many more instances."""
        self._instances += instances

    def tell(self, *request: Any) -> None:
        """A request whose answer is not needed. It goes with the next `ask`, which shares its failure."""
        self._told.append(list(request))

    def ask(self, *request: Any) -> Any:
        if self.failure:
            raise self.failure
        message = codec.encode([*self._told, list(request)])
        self._told.clear()
        self._polls, self._blocked, self._cpu_at_start = 0, 0, None
        try:
            codec.send(self._fd, message, lambda: self._wait(self._writable))
            status, value = codec.decode(codec.receive(self._fd, lambda: self._wait(self._readable)))
            if status is None:
                return value
            error, output, kinds = value
            failure = CandidateFailure(FAILURES[status], error[:KEPT_TEXT] + "")
            self.output, kinds = output[:KEPT_TEXT] + "", [kind + "" for kind in kinds]
        except (EOFError, ConnectionError):
            self.fail(Status.ERROR, DIED)
        except (ValueError, TypeError, KeyError, IndexError):
            self.fail(Status.INVALID_OUTPUT, "the program's process sent a malformed message")
        if failure.status is Status.ERROR and request[0] == "call":
            _raise_as_builtin(failure, kinds)
        self.fail(failure.status, str(failure))

    def fail(self, status: Status, message: str) -> NoReturn:
        self.failure = CandidateFailure(status, message)
        raise self.failure from None

    def _wait(self, poll: Any) -> None:
        while True:
            ready = poll.poll(_POLL_SECONDS * 1000)
            if not ready or time.monotonic() > self._next_check:
                self._check(waited=not ready)
            if ready:
                return

    def _check(self, waited: bool) -> None:
        """Wall time is counted in polls, so that a suspended machine times nobody out."""
        self._next_check = time.monotonic() + _POLL_SECONDS
        self._heartbeat()
        process, limit = psutil.Process(self._pid), self._limits.cpu_seconds
        try:
            cpu, asleep = sum(process.cpu_times()[:2]), process.status() == psutil.STATUS_SLEEPING
        except psutil.ZombieProcess:
            return
        self._cpu_at_start = cpu if self._cpu_at_start is None else self._cpu_at_start
        self._polls += 1
        self._blocked = self._blocked + 1 if asleep and waited else 0
        if cpu - self._cpu_at_start > limit or cpu > limit * max(self._instances, 1):
            self.fail(Status.TIMEOUT, f"it used more than {limit:g} CPU seconds on one instance")
        if self._blocked > _BLOCKED_POLLS or self._polls * _POLL_SECONDS > max(limit * WALL_PER_CPU, 60):
            self.fail(Status.TIMEOUT, "it stopped making progress")


def _raise_as_builtin(failure: CandidateFailure, kinds: list[str]) -> None:
    """An evaluator may expect, and handle, an ordinary exception from the function that it calls."""
    for name in kinds:
        kind = getattr(builtins, name, None)
        if (
            isinstance(kind, type)
            and issubclass(kind, Exception)
            and not name.startswith(("Unicode", "ExceptionG"))
        ):
            raise kind(str(failure)) from failure
