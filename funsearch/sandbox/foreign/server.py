"""A process without secrets that starts each evaluation and clears up after it.

It has a session of its own, so that it outlives a killed worker for as long as clearing up takes.
"""

import contextlib
import gc
import importlib
import os
import pickle
import resource
import shutil
import signal
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

import psutil

from funsearch.core import CandidateFailure, Status
from funsearch.sandbox import codec
from funsearch.sandbox.foreign import confinement, runner
from funsearch.sandbox.foreign.scratch import Scratch, installed, supply_packages
from funsearch.sandbox.foreign.watch import ENDED, Watch
from funsearch.sandbox.kernel import Layers, die_with_parent
from funsearch.sandbox.randomness import remove_entropy, seed_everything
from funsearch.spec.model import ForeignTask

_CONFINED = b'\n{"confined": true}\n'
_UNCONFINED = (
    "this machine cannot confine another tool's task, which needs Linux on x86-64 with seccomp, and"
    " Landlock or user namespaces. To run candidates with access to your files and the network, add"
    " --option unconfined=yes"
)


@dataclass(frozen=True)
class Setup:
    task: ForeignTask
    layers: Layers
    preloaded: tuple[str, ...]
    temporary: str  # the folder for temporary files
    namespaces: bool  # whether to use them, if the kernel offers them


def main(fd: int) -> None:
    setup: Setup = pickle.loads(codec.decode(codec.receive(fd)))  # from the trusted worker
    try:
        with tempfile.TemporaryDirectory(
            "", "funsearch-", setup.temporary, ignore_cleanup_errors=True
        ) as home:
            server = _Server(setup, Path(home).resolve(), fd)
            codec.send(fd, codec.encode(None))
            while True:
                codec.send(fd, codec.encode(server.evaluate(*codec.decode(codec.receive(fd)))))
    except (EOFError, ConnectionError):
        pass  # the worker is gone
    except OSError as error:
        codec.send(fd, codec.encode(f"the sandbox cannot run the task: {error}"))


class _Server:
    def __init__(self, setup: Setup, home: Path, control: int) -> None:
        self._task, self._layers, self._home, self._control = setup.task, setup.layers, home, control
        self._namespaces = setup.namespaces and confinement.has_namespaces(home)
        confinement.adopt_orphans()
        supply_packages(home / "packages")
        os.environ["MPLCONFIGDIR"] = str(home / "matplotlib")
        for name in setup.preloaded:
            with contextlib.suppress(Exception):  # the evaluator's own import will then say why
                importlib.import_module(name)
        remove_entropy()
        gc.freeze()  # or a child's first collection would copy every page

    def evaluate(self, source: str, cpu_seconds: float | None) -> str | list[object]:
        """Why nothing can run; or the limit that was passed, the reports, the output and the CPU time."""
        layers = self._layers
        if not (self._task.unconfined or (layers.seccomp and (layers.landlock or self._namespaces))):
            return _UNCONFINED
        breach, before = None, _children_seconds()
        with tempfile.TemporaryDirectory(dir=self._home, ignore_cleanup_errors=True) as folder:
            scratch = Scratch(Path(folder), self._task)
            watch = Watch(scratch, cpu_seconds, on_disk=not self._namespaces)
            (reports, report_end), (output, output_end) = os.pipe(), os.pipe()
            server, keeper = os.getpid(), os.fork()
            if keeper == 0:
                _exit_after(lambda: self._keep(server, scratch, source, report_end, output_end), report_end)
            try:
                os.close(report_end)
                os.close(output_end)
                watch.follow(self._control, reports, output)
            except CandidateFailure as failure:
                breach = [str(failure.status), str(failure)]
            finally:
                _end(keeper, may_have_left=not (self._namespaces or layers.seccomp))
                os.close(reports)
                os.close(output)
        if not breach and not watch.reports.startswith(_CONFINED):
            return f"the sandbox could not be set up, so nothing was run: {watch.reports.decode().strip()}"
        seconds = max(_children_seconds() - before, watch.cpu_seconds)
        texts = (_without_place(bytes(each), scratch) for each in (watch.reports, watch.output))
        return [breach, *texts, seconds]

    def _keep(self, server: int, scratch: Scratch, source: str, reports: int, output: int) -> None:
        os.setsid()
        os.dup2(output, 1)
        os.dup2(output, 2)
        os.closerange(3, reports)
        os.closerange(reports + 1, os.sysconf("SC_OPEN_MAX"))
        if self._namespaces:
            confinement.enter_namespaces(scratch.root)
        die_with_parent(server)
        readable = [*scratch.fill(source), *installed(), self._home / "packages"]
        if (fonts := self._home / "matplotlib").is_dir():  # their list takes seconds to make
            shutil.copytree(fonts, scratch.root / fonts.name)
        if os.fork() == 0:
            _exit_after(lambda: self._lead(scratch, readable, reports), reports)
        os.wait()

    def _lead(self, scratch: Scratch, readable: list[Path], reports: int) -> None:
        """The first process of the tree. Within namespaces, the kernel ends all the others with it."""
        task = self._task
        confinement.confine(
            self._layers, self._namespaces, scratch.root, readable, task.memory_mb, task.seconds
        )
        os.write(reports, _CONFINED)
        if (evaluator := os.fork()) == 0:
            seed_everything(0)
            sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
            _exit_after(lambda: runner.run(scratch, self._home / "packages", reports), reports)
        while (ended := os.wait())[0] != evaluator:
            pass  # an orphan
        if (code := os.waitstatus_to_exitcode(ended[1])) == -signal.SIGKILL:
            runner.report(
                reports,
                status=Status.MEMORY,
                error="the evaluator was killed, most likely for lack of memory",
            )
        elif code:
            how = signal.strsignal(-code) if code < 0 else f"exit status {code}"
            runner.report(reports, status=Status.ERROR, error=f"the evaluator's process ended early ({how})")
        if task.tool == "ShinkaEvolve":
            runner.collect(scratch, reports)
        os.write(reports, ENDED)


def _exit_after(work: Callable[[], None], reports: int) -> NoReturn:
    """A fork must never return into the server's own code."""
    try:
        work()
    except Exception as error:
        runner.report(reports, status=Status.ERROR, error=f"{type(error).__name__}: {error}")
    finally:
        os._exit(0)


def _end(keeper: int, may_have_left: bool) -> None:
    """Kill and reap all. Seccomp keeps processes in the keeper's group, or a namespace dies with it."""
    for kill in (os.kill, os.killpg):  # it may not have made its group yet
        with contextlib.suppress(ProcessLookupError, PermissionError):
            kill(keeper, signal.SIGKILL)
    for process in psutil.Process().children(recursive=True) if may_have_left else ():
        with contextlib.suppress(psutil.Error):
            process.kill()
    with contextlib.suppress(ChildProcessError):
        while True:
            os.wait()


def _children_seconds() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def _without_place(text: bytes, scratch: Scratch) -> bytes:
    """The scratch folder's name differs each time, and would make equal errors differ."""
    for folder in (scratch.likeness(scratch.task.evaluator.parent), scratch.program.parent, scratch.root):
        text = text.replace(bytes(folder) + b"/", b"")
    return text
