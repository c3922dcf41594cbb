"""The processes of one evaluation.

The keeper lays out the scratch folder and stays outside the confinement. Its child, the leader, confines
itself and waits for its own child, the evaluator.
"""

import os
import signal
import socket
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import NoReturn

from funsearch.core import Status
from funsearch.sandbox import seccomp
from funsearch.sandbox.foreign import calls, confinement, refusals, runner
from funsearch.sandbox.foreign.confinement import Reach
from funsearch.sandbox.foreign.mirror import Mirror
from funsearch.sandbox.foreign.scratch import Scratch
from funsearch.sandbox.foreign.watch import CONFINED, ENDED
from funsearch.sandbox.kernel import Layers, Restriction, die_with_parent
from funsearch.sandbox.randomness import seed_everything


@dataclass(frozen=True)
class Keeper:
    """What all of a server's evaluations have in common."""

    scratch: Scratch
    mirror: Mirror
    reach: Reach
    layers: Layers
    namespaces: bool
    import_path: tuple[Path, ...]
    seed: str
    caches: Path  # what each evaluation starts from
    findings: Path  # see `refusals.Listener`
    user_home: Path

    def start(self, files: Mapping[Path, str], reports: int, output: int, *, keep: bool, listen: bool) -> int:
        """Fork the keeper and return its id. It may `keep` the caches, and `listen` for refusals."""
        server, keeper = os.getpid(), os.fork()
        if keeper == 0:
            _exit_after(lambda: self._keep(server, files, reports, output, keep, listen), reports)
        return keeper

    def _keep(
        self, server: int, files: Mapping[Path, str], reports: int, output: int, keep: bool, listen: bool
    ) -> None:
        os.setsid()
        os.dup2(output, 1)
        os.dup2(output, 2)
        _close_all_but(reports)
        listener, (ours, theirs) = None, socket.socketpair()
        if listen and self.layers.seccomp and refusals.can_listen():
            reach = self.reach if self.layers.landlock else None
            listener = refusals.Listener(self.scratch, reach, self.user_home, self.findings)
        caches = os.open(self.caches, os.O_RDONLY)  # a way to it that the namespaces leave writable
        if self.namespaces:
            confinement.enter_namespaces(self.scratch.root)
        die_with_parent(server)
        self.scratch.fill(self.mirror, self.caches, files, self.seed)
        if (leader := os.fork()) == 0:
            ours.close()
            _exit_after(lambda: self._lead(reports, theirs, listener is not None, keep), reports)
        theirs.close()
        if listener:
            listener.listen(ours, leader)
        else:
            os.wait()
        if keep:
            os.fchdir(caches)
            self.scratch.keep_caches(Path())
            os.write(reports, ENDED)

    def _lead(self, reports: int, channel: socket.socket, listen: bool, keep: bool) -> None:
        """The first process of the tree. Within namespaces, the kernel ends all the others with it."""
        task = self.scratch.task
        _close_all_but(reports, channel.fileno())
        confinement.confine(task, self.layers, self.namespaces, self.scratch.root, self.reach)
        with channel:
            rules = calls.rules_for(self.namespaces, self.layers.landlock, task.access)
            if self.layers.seccomp and not (listen and refusals.install_listened(rules, channel)):
                Restriction({}, None, seccomp.assemble(rules)).apply()
        os.write(reports, CONFINED)
        if (evaluator := os.fork()) == 0:
            seed_everything(0)
            sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
            _exit_after(lambda: runner.run(self.scratch, self.import_path, reports), reports)
        while (ended := os.wait())[0] != evaluator:
            pass  # an orphan
        if (code := os.waitstatus_to_exitcode(ended[1])) == -signal.SIGKILL:
            error = "the evaluator was killed, most likely for lack of memory"
            runner.report(reports, status=Status.MEMORY, error=error)
        elif code:
            how = signal.strsignal(-code) if code < 0 else f"exit status {code}"
            runner.report(reports, status=Status.ERROR, error=f"the evaluator's process ended early ({how})")
        if task.tool == "ShinkaEvolve":
            runner.collect(self.scratch, reports)
        if not keep:
            os.write(reports, ENDED)


def _close_all_but(*kept: int) -> None:
    edges = [2, *sorted(kept), os.sysconf("SC_OPEN_MAX")]
    for low, high in pairwise(edges):
        os.closerange(low + 1, high)


def _exit_after(work: Callable[[], None], reports: int) -> NoReturn:
    """A fork must never return into the server's own code."""
    try:
        work()
    except Exception as error:
        runner.report(reports, status=Status.ERROR, error=f"{type(error).__name__}: {error}")
    finally:
        os._exit(0)
