"""The trusted side of the fork server and of a candidate's process."""

import builtins
import contextlib
import functools
import os
import pickle
import select
import signal
import socket
import subprocess
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from time import monotonic
from typing import Any, NoReturn

import psutil

from funsearch.core import CandidateFailure, FunsearchError, Obstacle, Status
from funsearch.sandbox import codec
from funsearch.sandbox.limits import FAILURES, KEPT_TEXT, WALL_PER_CPU
from funsearch.sandbox.one_core import OPENMP_SETTINGS
from funsearch.sandbox.server import NEWS, NOT_CONFINED, STARTED, Setup
from funsearch.util.child import command as command

DIED = "the program's process ended without a result"
# Each worker has one core, and small matrices gain nothing from more threads. The last is JAX's.
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "PJRT_NPROC"), "1")
REPEATABLE = {"PYTHONHASHSEED": "0", **ONE_THREAD, **OPENMP_SETTINGS}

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
        # LD_BIND_NOW would make forks a little cheaper, but MKL, and so conda's NumPy, cannot load with it.
        environment = {"PYTHONHASHSEED": str(setup.hash_seed)}
        self._control, self._process = start_server("funsearch.sandbox.server", environment)
        self._control.sendall(codec.encode(pickle.dumps(setup)))
        self._seconds = 0.0  # of all its children so far

    def close(self) -> None:
        self._process.kill()  # first, or it would take the closed socket for our death
        self._process.wait()
        self._control.close()

    @functools.cached_property
    def stateful(self) -> set[str]:
        """See `Prelude.stateful`. It is the server's first answer, and so waits for it to be ready."""
        answer: set[str] | str = codec.decode(codec.receive(self._control.fileno()))
        if isinstance(answer, str):
            raise FunsearchError(
                f"{self.setup.path}: its code fails in the sandbox's empty environment: {answer}"
            )
        return answer

    def fork(self) -> tuple[socket.socket, int]:
        """A new process in place of the last: a socket to it, and its id."""
        ours, theirs = socket.socketpair()
        with theirs:  # open until it has arrived, or macOS may lose it
            socket.send_fds(self._control, [b"f"], [theirs.fileno()])
            return ours, self._news()[0]

    def reap(self) -> tuple[int, float]:
        """End the last process. Returns its exit code, and the CPU seconds of all since the last call."""
        self._control.sendall(b"k")
        while (news := self._news())[1] == STARTED:  # an evaluator died before it had read this
            pass
        seconds, self._seconds = news[1] - self._seconds, news[1]
        return os.waitstatus_to_exitcode(news[0]), seconds

    def _can_confine(self) -> bool:
        """Tried without a candidate, which could imitate the failure."""
        with contextlib.closing(GuestProcess(self, lambda: None)) as guest:
            with contextlib.suppress(CandidateFailure):
                guest.ask("report")
            return self.reap()[0] != NOT_CONFINED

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


@dataclass
class Report:
    """What only a candidate's process knows. It could lie about these, but not about its score."""

    fuel: int = 0
    output: str = ""
    peaks: list[int] = field(default_factory=list)  # of memory, for each instance
    reads_clock: bool = False


class GuestProcess:
    """Asks a candidate's process for data, under CPU and wall limits. Whatever comes back is suspect.

    Args:
        server: where the process comes from.
        heartbeat: called while waiting.
        load: the arguments of `Guest.load`.
        renews: whether each instance gets a new process.
    """

    def __init__(
        self,
        server: ForkServer,
        heartbeat: Callable[[], None],
        load: Sequence[Any] = (),
        renews: bool = False,
    ) -> None:
        self._server, self._limits, self._heartbeat = server, server.setup.limits, heartbeat
        self._load, self._renews = load, renews
        self.failure: CandidateFailure | None = None  # stays, even if an evaluator catches it
        self.report = Report()
        self.decode = codec.decode
        self.last_output = ""  # what it had printed when it last failed
        self._connect()

    def _connect(self) -> None:
        self._socket, self._pid = self._server.fork()
        self._socket.setblocking(False)
        self._fd = self._socket.fileno()
        self._readable, self._writable = select.poll(), select.poll()
        self._readable.register(self._fd, select.POLLIN)
        self._writable.register(self._fd, select.POLLOUT)
        self._next_check = monotonic() + _POLL_SECONDS
        self._instances = self._together = 0
        self._cpu_at_start: float | None = None
        self._unsent = [["load", *self._load]] if self._load else []  # goes with the next request

    def close(self) -> None:
        self._socket.close()

    def start_instances(self, count: int) -> None:
        """Allow the CPU time of this many more instances, which run together."""
        if self._renews and self._instances:
            self.collect_report()
            self.close()
            self._connect()
        self._instances, self._together = self._instances + count, count

    def collect_report(self) -> None:
        match self.ask("report"):
            case [int(fuel), str(output), list(peaks), bool(reads_clock)] if 0 <= fuel < 2**63 and all(
                type(peak) is int for peak in peaks
            ):
                report = self.report
                report.fuel, report.output = max(report.fuel, fuel), (report.output + output)[:KEPT_TEXT]
                report.peaks += peaks
                report.reads_clock |= reads_clock
            case _:
                self.fail(Status.INVALID_OUTPUT, "the program's process sent a malformed report")

    def ask(self, *request: Any, mode: codec.Mode = codec.Mode.EXACT) -> Any:
        """The result of a method of `Guest`. `last_size` is then that of the request."""
        if self.failure:
            raise self.failure
        message = codec.encode([*self._unsent, list(request)], mode)
        self._unsent, self.last_size = [], len(message)
        self._polls, self._blocked, self._cpu_at_start = 0, 0, None
        try:
            codec.send(self._fd, message, lambda: self._wait(self._writable))
            status, value = self.decode(codec.receive(self._fd, lambda: self._wait(self._readable)))
            if status is None:
                return value
            error, output, kinds, obstacle = value
            obstacle = None if obstacle is None else Obstacle(obstacle)
            failure = CandidateFailure(FAILURES[status], error[:KEPT_TEXT] + "", obstacle)
            output, kinds = output[:KEPT_TEXT] + "", [kind + "" for kind in kinds]
        except (EOFError, ConnectionError):
            self.fail(Status.ERROR, DIED)
        except (ValueError, TypeError, KeyError, IndexError):
            self.fail(Status.INVALID_OUTPUT, "the program's process sent a malformed message")
        self.last_output = output
        if failure.status is Status.ERROR and request[0] == "call":
            _raise_as_builtin(failure, kinds)
        self.fail(failure.status, str(failure), failure.obstacle)

    def fail(self, status: Status, message: str, obstacle: Obstacle | None = None) -> NoReturn:
        self.failure = CandidateFailure(status, message, obstacle)
        raise self.failure from None

    def _wait(self, poll: Any) -> None:
        while True:
            ready = poll.poll(_POLL_SECONDS * 1000)
            if not ready or monotonic() > self._next_check:
                self._check(waited=not ready)
            if ready:
                return

    def _check(self, waited: bool) -> None:
        """Wall time is counted in polls, so that a suspended machine times nobody out."""
        self._next_check = monotonic() + _POLL_SECONDS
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
            obstacle = Obstacle.SHORTCUT if self._together > 1 else None  # it may be the sum of several
            self.fail(Status.TIMEOUT, f"it used more than {limit:g} CPU seconds on one instance", obstacle)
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
