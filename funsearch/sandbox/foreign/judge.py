"""The worker's side of another tool's task: it hands programs to the server, and reads the reports."""

import json
import pickle
import tempfile
import time
from dataclasses import replace
from typing import Any

from funsearch.code.files import plain
from funsearch.code.source import parse
from funsearch.core import CandidateFailure, Evaluation, FunsearchError, Status
from funsearch.sandbox import codec
from funsearch.sandbox.foreign import notices
from funsearch.sandbox.foreign.scratch import files_of
from funsearch.sandbox.foreign.server import Outcome, Setup
from funsearch.sandbox.foreign.software import find_software, user_home, variables_for
from funsearch.sandbox.foreign.texts import Redactor, compiler_message
from funsearch.sandbox.foreign.verdicts import read_messages, verdict
from funsearch.sandbox.jobs import Job
from funsearch.sandbox.kernel import Layers
from funsearch.sandbox.limits import KEPT_TEXT
from funsearch.sandbox.process import start_server
from funsearch.sandbox.static import refusing_unparsed
from funsearch.spec.foreign import imported
from funsearch.spec.kinds import ForeignTask

_FORK_SAFE = ("numpy", "scipy", "matplotlib", "pandas", "sklearn", "sympy", "networkx")
_USUAL = ("argparse", "concurrent.futures.thread", "numpy.random", "pkgutil", "subprocess")
_MEANINGFUL = ("combined_score", "error", "metrics", "correct", "public", "private", "text_feedback")
_WORTH_REPEATING = 30  # seconds. Listening for refusals slows an evaluation, but hardly a long one.


class TaskJudge:
    def __init__(self, task: ForeignTask, seed: str, layers: Layers, *, namespaces: bool = True) -> None:
        if unset := [name for name in task.access.variables if name not in task.access.values]:
            raise FunsearchError(f"the option env names {', '.join(unset)}, which the environment lacks")
        self._task, self._seed, self._seed_files = task, seed, files_of(task, seed)
        self._redact = Redactor(task.access.values)
        self._has_caches = False
        self._control, self._server = start_server(Setup.__module__, variables_for(task), new_session=True)
        own = {part for path in task.files for part in path.with_suffix("").parts[-3:]}
        heavy = [
            name
            for text in (task.code, self._seed_files[task.program])
            for name in imported(plain(text))
            if name.partition(".")[0] in set(_FORK_SAFE) - own
        ]
        software, temporary = find_software(task), tempfile.gettempdir()
        setup = Setup(task, seed, layers, software, (*_USUAL, *heavy), temporary, user_home(), namespaces)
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
            self._check(job.source)
        except CandidateFailure as failure:
            return Evaluation(failure.status, error=str(failure))
        if job.checks_seed:
            return self._check_seed()
        if job.needs_caches and not self._has_caches:
            self._run(self._seed, keep=True)
        return self._read(self._run(job.source, job.evaluator_seconds), job.source)[0]

    def _check(self, source: str) -> None:
        task, files = self._task, files_of(self._task, source)
        if files.keys() != self._seed_files.keys():
            raise CandidateFailure(Status.UNPARSED, "the program's files are not those of the task")
        for path, text in files.items():
            try:
                with refusing_unparsed(text):
                    if path.suffix == ".py" and (len(files) == 1 or text != self._seed_files[path]):
                        parse(plain(text))
            except CandidateFailure as failure:
                where = f"{path.relative_to(task.root)}: " if len(files) > 1 else ""
                raise CandidateFailure(failure.status, f"{where}{failure}") from None

    def _run(
        self, source: str, cpu_seconds: float | None = None, *, keep: bool = False, listen: bool = False
    ) -> Outcome:
        self._has_caches |= keep
        return Outcome(*self._ask([source, cpu_seconds, keep, listen]))

    def _check_seed(self) -> Evaluation:
        """The first run builds the caches and shows what is refused. The score is a second's, run as any."""
        began = time.monotonic()
        outcome = first = self._run(self._seed, keep=True, listen=True)
        if first.left_caches or time.monotonic() - began < _WORTH_REPEATING:
            outcome = self._run(self._seed)
        result, compiler = self._read(outcome, self._seed)
        findings = [json.loads(line) for line in first.findings.splitlines()]
        if not result.ok and (refused := self._redact(notices.refusals(self._task, result, findings))):
            result = replace(result, error=f"{result.error}\n{refused}")
        told = notices.on_seed(self._task, result, findings, compiler)
        return replace(result, notices=tuple(map(self._redact, told)), left_caches=first.left_caches)

    def _read(self, outcome: Outcome, source: str) -> tuple[Evaluation, str]:
        """The result, and what a compiler said if one failed."""
        output = self._redact(outcome.output)
        names = {*_MEANINGFUL, *self._task.features}
        messages = [self._redact.report(each, names) for each in read_messages(outcome.reports)]
        if outcome.breach:
            result = Evaluation(Status(outcome.breach[0]), error=outcome.breach[1], output=output[:KEPT_TEXT])
        else:
            result = verdict(self._task, messages, source, output[:KEPT_TEXT])
        compiler = compiler_message([*(str(each.get("compiler", "")) for each in messages), output])
        first_line = compiler.partition("\n")[0]
        if not result.ok and first_line not in result.error:
            result = replace(result, error=f"{result.error[:400]}\n{compiler}")
        elif result.ok and first_line not in result.feedback:
            result = replace(result, feedback=f"{compiler}\n{result.feedback}".strip()[:KEPT_TEXT])
        return replace(result, cpu_seconds=outcome.cpu_seconds), compiler
