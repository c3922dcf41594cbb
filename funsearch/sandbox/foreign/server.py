"""A process that starts each evaluation and clears up after it. Its only secrets are those of the task.

It has a session of its own, so that it outlives a killed worker for as long as clearing up takes.
"""

import contextlib
import gc
import importlib
import os
import pickle
import resource
import signal
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import psutil

from funsearch.core import CandidateFailure
from funsearch.sandbox import codec
from funsearch.sandbox.foreign import confinement
from funsearch.sandbox.foreign.confinement import Reach
from funsearch.sandbox.foreign.keeper import Keeper
from funsearch.sandbox.foreign.machine import why_unconfined
from funsearch.sandbox.foreign.mirror import Mirror
from funsearch.sandbox.foreign.scratch import Scratch, files_of, size_on_disk, supply_packages
from funsearch.sandbox.foreign.software import Software
from funsearch.sandbox.foreign.supplied.pools import mend_pools
from funsearch.sandbox.foreign.watch import CONFINED, Watch
from funsearch.sandbox.kernel import Layers
from funsearch.sandbox.randomness import remove_entropy
from funsearch.spec.kinds import ForeignTask


@dataclass(frozen=True)
class Setup:
    task: ForeignTask
    seed: str
    layers: Layers
    software: Software
    preloaded: tuple[str, ...]
    temporary: str  # the folder for temporary files
    user_home: Path
    namespaces: bool  # whether to use them, if the kernel offers them


class Outcome(NamedTuple):
    breach: list[str] | None  # the status and the message, if a limit was passed
    reports: str
    output: str
    cpu_seconds: float
    findings: str  # see `refusals.Listener`
    left_caches: bool


def main(fd: int) -> None:
    setup: Setup = pickle.loads(codec.decode(codec.receive(fd)))  # from the trusted worker
    try:
        with tempfile.TemporaryDirectory(
            "", "funsearch-", setup.temporary, ignore_cleanup_errors=True
        ) as home:
            server = _Server(setup, Path(home).resolve(), fd)
            codec.send(fd, codec.encode(None))
            while True:
                answer = server.evaluate(*codec.decode(codec.receive(fd)))
                codec.send(fd, codec.encode(answer if isinstance(answer, str) else list(answer)))
    except (EOFError, ConnectionError):
        pass  # the worker is gone
    except OSError as error:
        codec.send(fd, codec.encode(f"the sandbox cannot run the task: {error}"))


class _Server:
    def __init__(self, setup: Setup, home: Path, control: int) -> None:
        self._task, self._home, self._control = setup.task, home, control
        no_namespaces = confinement.why_no_namespaces(home) if setup.namespaces else "they are turned off"
        self._unconfined = why_unconfined(setup.layers, no_namespaces)
        confinement.adopt_orphans()
        if mends_pools := setup.layers.seccomp and (bool(no_namespaces) or sys.version_info >= (3, 14)):
            mend_pools()
        supply_packages(home / "packages", mends_pools)
        scratch, mirror = Scratch(home / "scratch", setup.task), Mirror(setup.task)
        self._keeper = Keeper(
            scratch=scratch,
            mirror=mirror,
            reach=mirror.reach | setup.software.reach | Reach((home / "packages",)),
            layers=setup.layers,
            namespaces=not no_namespaces,
            import_path=(home / "packages", *_import_path(scratch, setup.software)),
            seed=setup.seed,
            caches=home / "caches",
            findings=home / "findings",
            user_home=setup.user_home,
        )
        self._keeper.caches.mkdir()
        os.environ["MPLCONFIGDIR"] = str(
            self._keeper.caches / "home" / ".matplotlib"
        )  # for its list of fonts
        for name in setup.preloaded:
            with contextlib.suppress(Exception):  # the evaluator's own import will then say why
                importlib.import_module(name)
        remove_entropy()
        gc.freeze()  # or a child's first collection would copy every page

    def evaluate(self, source: str, cpu_seconds: float | None, keep: bool, listen: bool) -> Outcome | str:
        """How it went, or why nothing can run. See `Keeper.start`."""
        keeper = self._keeper
        if self._unconfined and not self._task.unconfined:
            return (
                f"this machine cannot confine another tool's task: {self._unconfined}. To run candidates with"
                " access to your files and the network, add --option unconfined=yes"
            )
        before, cached = _children_seconds(), size_on_disk(keeper.caches) if keep else None
        keeper.findings.write_bytes(b"")
        keeper.scratch.root.mkdir()
        watch = Watch(keeper.scratch, cpu_seconds, on_disk=not keeper.namespaces)
        try:
            breach = self._follow(watch, source, keep, listen)
        finally:
            with tempfile.TemporaryDirectory(dir=self._home, ignore_cleanup_errors=True) as waste:
                keeper.scratch.root.rename(Path(waste, "scratch"))
        reports, output = (
            keeper.scratch.without_place(each.decode(errors="replace"))
            for each in (watch.reports, watch.output)
        )
        if not breach and not watch.reports.startswith(CONFINED):
            return f"the sandbox could not be set up, so nothing was run: {reports.strip()}"
        seconds = max(_children_seconds() - before, watch.cpu_seconds)
        left_caches = keep and size_on_disk(keeper.caches) != cached
        return Outcome(breach, reports, output, seconds, keeper.findings.read_text(), left_caches)

    def _follow(self, watch: Watch, source: str, keep: bool, listen: bool) -> list[str] | None:
        keeper = self._keeper
        (reports, report_end), (output, output_end) = os.pipe(), os.pipe()
        process = keeper.start(files_of(self._task, source), report_end, output_end, keep=keep, listen=listen)
        try:
            os.close(report_end)
            os.close(output_end)
            watch.follow(self._control, reports, output)
        except CandidateFailure as failure:
            return [str(failure.status), str(failure)]
        finally:
            _end(process, may_have_left=not (keeper.namespaces or keeper.layers.seccomp))
            os.close(reports)
            os.close(output)
        return None


def _import_path(scratch: Scratch, software: Software) -> list[Path]:
    """The task's folders come first. What led to the user's program now leads to the candidate."""
    task = scratch.task
    holding = [
        folder
        for folder in (*software.import_path, *software.editable)
        if any(path.is_relative_to(folder) for path in task.files)
    ]
    return list(dict.fromkeys([*map(scratch.likeness, [*task.folders, *holding]), *software.import_path]))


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
