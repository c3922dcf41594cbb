"""Watching over an evaluation's processes: what they report and print, and the limits on all together."""

import contextlib
import os
import select
import time
from collections.abc import Callable

import psutil

from funsearch.core import CandidateFailure, Status
from funsearch.sandbox.foreign.confinement import SCRATCH_FILES, SCRATCH_MB
from funsearch.sandbox.foreign.scratch import Scratch, size_on_disk
from funsearch.sandbox.foreign.verdicts import MAX_REPORT_BYTES
from funsearch.sandbox.limits import MAX_PRINTED

CONFINED = b'\n{"confined": true}\n'
ENDED = b'\n{"ended": true}\n'
_STAGE_DONE = b'\n{"metrics": '
_POLL_SECONDS = 0.1
_MOST_PROCESSES = 64 + 2 * (os.cpu_count() or 1)  # a process pool starts one for each core
_MOST_THREADS = 16 * _MOST_PROCESSES
_STAGES = 3
_KEPT_OUTPUT = 64_000  # bytes: a compiler's first error may follow pages of warnings


class Watch:
    def __init__(self, scratch: Scratch, cpu_limit: float | None, on_disk: bool) -> None:
        """A scratch folder that is not `on_disk` is a file system with limits of its own."""
        self._task, self._root = scratch.task, scratch.root
        self._cpu_limit, self._on_disk = cpu_limit, on_disk
        self.reports, self.output = bytearray(), bytearray()
        self.cpu_seconds, self._printed = 0.0, 0

    def follow(self, control: int, reports: int, output: int) -> None:
        """Until the evaluation ends or passes a limit.

        Wall time is counted in steps, so that a suspended machine times nobody out.
        """
        open_ends, elapsed, stages, checked = [control, reports, output], 0.0, 0, time.monotonic()
        while True:
            is_over = reports not in open_ends or self.reports.endswith(ENDED)
            ready = select.select(open_ends, [], [], 0 if is_over else _POLL_SECONDS)[0]
            if control in ready:
                raise EOFError
            for end in ready:
                if not (data := os.read(end, 65536)):
                    open_ends.remove(end)
                self._note(data, is_report=end == reports)
            if is_over:
                return
            if (step := time.monotonic() - checked) >= _POLL_SECONDS:
                done = min(self.reports.count(_STAGE_DONE), _STAGES - 1)
                elapsed = elapsed + min(step, 1.0) if done == stages else 0.0
                stages, checked = done, checked + step
                if elapsed > self._task.seconds:
                    stage = f"stage {stages + 1} of " * bool(stages)
                    raise CandidateFailure(
                        Status.TIMEOUT, f"{stage}the evaluation took more than {self._task.seconds:g} s"
                    )
                self._check()

    def _check(self) -> None:
        """The limits on all of an evaluation's processes together."""
        processes, limit = psutil.Process().children(recursive=True), self._task.memory_mb * 2**20
        if len(processes) > _MOST_PROCESSES or _total(processes, psutil.Process.num_threads) > _MOST_THREADS:
            raise CandidateFailure(
                Status.DENIED, f"it started more than {_MOST_PROCESSES} processes or {_MOST_THREADS} threads"
            )
        self.cpu_seconds = max(self.cpu_seconds, _total(processes, lambda each: sum(each.cpu_times()[:4])))
        if self._cpu_limit and self.cpu_seconds > self._cpu_limit:
            raise CandidateFailure(Status.TIMEOUT, "it used far more CPU time than the seed program")
        # Forks share most of their pages. Telling how many is slow, so it waits until it matters.
        if _total(processes, lambda each: each.memory_info().rss) > limit < _total(processes, _own_memory):
            raise CandidateFailure(
                Status.MEMORY, f"it needed more than the limit of {self._task.memory_mb:,} MB"
            )
        size, files = size_on_disk(self._root) if self._on_disk else (0, 0)
        if size > SCRATCH_MB * 2**20 or files > SCRATCH_FILES:
            raise CandidateFailure(
                Status.DENIED, f"it wrote more than {SCRATCH_MB} MB or {SCRATCH_FILES:,} files"
            )

    def _note(self, data: bytes, is_report: bool) -> None:
        if is_report:
            self.reports += data
        else:
            self.output += data[: max(_KEPT_OUTPUT - self._printed, 0)]
            self._printed += len(data)
        if self._printed > MAX_PRINTED:
            raise CandidateFailure(
                Status.ERROR, f"it printed more than the limit of {MAX_PRINTED:,} characters"
            )
        if len(self.reports) > MAX_REPORT_BYTES:
            raise CandidateFailure(
                Status.INVALID_OUTPUT, f"its results are over the limit of {MAX_REPORT_BYTES:,} bytes"
            )


def _total(processes: list[psutil.Process], measure: Callable[[psutil.Process], float]) -> float:
    total = 0.0
    for process in processes:
        with contextlib.suppress(psutil.Error):
            total += measure(process)
    return total


def _own_memory(process: psutil.Process) -> float:
    try:
        memory = process.memory_full_info()
    except psutil.AccessDenied:
        return process.memory_info().rss
    return getattr(memory, "pss", memory.uss)
