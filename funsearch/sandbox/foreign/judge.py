"""The worker's side of another tool's task: it hands programs to the server, and reads the reports."""

import dataclasses
import os
import pickle
import sys
import tempfile
from pathlib import Path
from typing import Any

from funsearch.code.source import parse
from funsearch.core import CandidateFailure, Evaluation, FunsearchError, Status
from funsearch.sandbox import codec
from funsearch.sandbox.foreign.server import Setup
from funsearch.sandbox.foreign.verdicts import read_messages, verdict
from funsearch.sandbox.jobs import Job
from funsearch.sandbox.kernel import Layers
from funsearch.sandbox.limits import KEPT_TEXT
from funsearch.sandbox.process import start_server
from funsearch.sandbox.static import refusing_unparsed
from funsearch.spec.foreign import imported
from funsearch.spec.model import ForeignTask

_FORK_SAFE = ("numpy", "scipy", "matplotlib", "pandas", "sklearn", "sympy", "networkx")
_USUAL = ("argparse", "concurrent.futures.thread", "numpy.random", "pkgutil", "subprocess")


class TaskJudge:
    def __init__(self, task: ForeignTask, seed: str, layers: Layers, *, namespaces: bool = True) -> None:
        self._task = task
        environment = {
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()]),
            "LANG": "C.UTF-8",
            "MPLBACKEND": "Agg",
            "PYTHONDONTWRITEBYTECODE": "1",
        }
        self._control, self._server = start_server(Setup.__module__, environment, new_session=True)
        heavy = [
            name
            for text in (task.code, seed)
            for name in imported(text)
            if name.partition(".")[0] in _FORK_SAFE
        ]
        setup = Setup(task, layers, (*_USUAL, *heavy), tempfile.gettempdir(), namespaces)
        self._ask(pickle.dumps(setup))

    def _ask(self, request: object) -> Any:
        self._control.sendall(codec.encode(request))
        answer = codec.decode(codec.receive(self._control.fileno()))
        if isinstance(answer, str):
            raise FunsearchError(answer)
        return answer

    def close(self) -> None:
        self._control.close()
        self._server.wait()

    def evaluate(self, job: Job) -> Evaluation:
        try:
            with refusing_unparsed(job.source):
                if self._task.program.suffix == ".py":
                    parse(job.source)
        except CandidateFailure as failure:
            return Evaluation(failure.status, error=str(failure))
        breach, reports, printed, seconds = self._ask([job.source, job.evaluator_seconds])
        output = printed.decode(errors="replace")[:KEPT_TEXT]
        if breach:
            return Evaluation(Status(breach[0]), error=breach[1], output=output, cpu_seconds=seconds)
        result = verdict(self._task, read_messages(reports), job.source, output)
        return dataclasses.replace(result, cpu_seconds=seconds)
