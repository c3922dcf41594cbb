"""Inside the confinement: call another tool's evaluator as that tool would. Nothing here is trusted."""

import contextlib
import errno
import gc
import importlib.util
import json
import numbers
import os
import runpy
import subprocess
import sys
import tempfile
import threading
import traceback
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from funsearch.core import Status
from funsearch.sandbox.foreign.scratch import Scratch
from funsearch.sandbox.foreign.texts import compiler_message
from funsearch.sandbox.foreign.verdicts import MAX_REPORT_BYTES, stage_score
from funsearch.sandbox.limits import KEPT_TEXT, cause_of

_DEEPEST = 5
_SEARCHED_CHARS = 1_000_000
_NO_SHARING = (
    " This part of multiprocessing needs /dev/shm or a Unix socket, which this machine cannot confine"
    " (`funsearch doctor` says why). Pools, locks and queues work with the start method fork."
)


def report(fd: int, **message: Any) -> None:
    """One line of JSON for the server. It starts afresh, in case a process died in the middle of one."""
    rest = f"\n{json.dumps(message)}\n".encode()
    while rest:
        rest = rest[os.write(fd, rest) :]


def run(scratch: Scratch, import_path: Sequence[Path], fd: int) -> None:
    evaluator, process = scratch.likeness(scratch.task.evaluator), os.getpid()
    folders = list(map(str, import_path))
    os.environ.update(
        HOME=str(scratch.home),
        TMPDIR=str(scratch.root / "tmp"),
        PYTHONPATH=os.pathsep.join(folders),
        MPLCONFIGDIR=str(scratch.home / ".matplotlib"),
    )
    tempfile.tempdir, sys.argv = None, [str(evaluator)]
    sys.path[:0] = [each for each in folders if each not in sys.path]
    _report_compilers(fd)
    os.chdir(evaluator.parent)
    try:
        if scratch.task.tool == "ShinkaEvolve":
            _run_script(scratch, evaluator)
        else:
            _run_stages(scratch, evaluator, fd)
    except BaseException as error:  # whatever the evaluator or the candidate raises is the result
        if os.getpid() == process:
            report(fd, status=_status(error), error=_describe(error, scratch, evaluator))
    gc.collect()  # closes files that a script left open
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):  # it may have been closed or replaced
            stream.flush()


def _report_compilers(fd: int) -> None:
    """Evaluators often capture a compiler's message and then drop it, though a model could act on it."""
    communicate, reported = subprocess.Popen.communicate, threading.Event()

    def reporting(process: "subprocess.Popen[Any]", *arguments: Any, **keywords: Any) -> Any:
        streams = communicate(process, *arguments, **keywords)
        if process.returncode and not reported.is_set():
            texts = (_text(each[:_SEARCHED_CHARS]) for each in reversed(streams) if each)
            if message := compiler_message(texts):
                reported.set()
                with contextlib.suppress(OSError):
                    report(fd, compiler=message)
        return streams

    subprocess.Popen.communicate = reporting  # type: ignore[method-assign, assignment]


def _text(value: str | bytes) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def _run_script(scratch: Scratch, evaluator: Path) -> None:
    given = {"program_path": scratch.program, "results_dir": scratch.results, **scratch.task.arguments}
    sys.argv += [word for name, value in given.items() for word in (f"--{name}", str(value))]
    try:
        runpy.run_path(str(evaluator), run_name="__main__")
    except SystemExit as ending:
        if ending.code:
            raise


def collect(scratch: Scratch, fd: int) -> None:
    """Pass on the files that a ShinkaEvolve evaluator left, however it ended."""
    files: dict[str, Any] = {}
    for name in ("metrics", "correct"):
        try:
            with (scratch.results / f"{name}.json").open("rb") as file:
                files[name] = _plain(json.loads(file.read(16 * MAX_REPORT_BYTES)))
        except FileNotFoundError:
            continue
        except (OSError, ValueError, RecursionError):
            files[name] = None
    report(fd, files=files)


def _run_stages(scratch: Scratch, evaluator: Path, fd: int) -> None:
    task, program = scratch.task, str(scratch.program)
    found = importlib.util.spec_from_file_location("evaluation_module", evaluator)
    if found is None or found.loader is None:
        raise ImportError(f"{evaluator.name} is not a Python file")
    module = sys.modules[found.name] = importlib.util.module_from_spec(found)
    found.loader.exec_module(module)
    if not (task.thresholds and hasattr(module, "evaluate_stage1")):
        report(fd, **_result(module.evaluate(program, **task.arguments)))
        return
    metrics: dict[str, Any] = {}
    for stage in (1, 2, 3):
        result = _result(getattr(module, f"evaluate_stage{stage}")(program))
        report(fd, **result)
        metrics |= result["metrics"]
        if stage == 3 or len(task.thresholds) < stage or not hasattr(module, f"evaluate_stage{stage + 1}"):
            return
        score, threshold = stage_score(metrics), task.thresholds[stage - 1]
        if score is None or not score >= threshold:
            report(fd, note=f"Evaluation ended after stage {stage}, below the threshold of {threshold:g}.")
            return


def _result(result: Any) -> dict[str, Any]:
    metrics = getattr(result, "metrics", result)
    if not isinstance(metrics, Mapping):
        raise _NoMetrics(f"the evaluator returned {type(metrics).__name__}, not a dictionary of metrics")
    return {"metrics": _plain(metrics), "artifacts": _plain(getattr(result, "artifacts", None) or {})}


class _NoMetrics(Exception):
    pass


def _plain(value: Any, depth: int = 0) -> Any:
    """Numbers, and short text for all else, in dictionaries of a bounded depth."""
    value = value.item() if getattr(value, "shape", None) == () and hasattr(value, "item") else value
    if isinstance(value, Mapping) and depth < _DEEPEST:
        return {str(name)[:200]: _plain(each, depth + 1) for name, each in value.items()}
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, numbers.Real):
        try:
            return float(value)
        except OverflowError:
            return float("inf")
    if isinstance(value, list | tuple) and all(isinstance(each, str) for each in value):
        value = "\n".join(value)
    return value[:KEPT_TEXT].decode(errors="replace") if isinstance(value, bytes) else str(value)[:KEPT_TEXT]


def _status(error: BaseException) -> Status:
    if isinstance(error, PermissionError) or getattr(error, "errno", None) == errno.EROFS:
        return Status.DENIED
    if isinstance(error, _NoMetrics):
        return Status.INVALID_OUTPUT
    return Status.MEMORY if isinstance(error, MemoryError) else Status.ERROR


def _describe(error: BaseException, scratch: Scratch, evaluator: Path) -> str:
    if isinstance(error, _NoMetrics):
        return str(error)
    frames, task = traceback.extract_tb(error.__traceback__), scratch.task
    cause = cause_of(error)
    if _status(error) is Status.DENIED and f"{os.sep}multiprocessing{os.sep}" in "".join(
        frame.filename for frame in frames[-2:]
    ):
        cause += "." + _NO_SHARING
    if isinstance(error, subprocess.CalledProcessError) and (said := _text(error.stderr or "").strip()):
        cause += "\n" + (compiler_message([said]) or "\n".join(said.split("\n")[-10:]))
    files = {str(scratch.of_candidate(path)): path.relative_to(task.root) for path in task.files}
    if inside := [frame for frame in frames if os.path.realpath(frame.filename) in files]:
        name = f"{files[os.path.realpath(inside[-1].filename)]}: " if len(files) > 1 else ""
        return f"{name}line {inside[-1].lineno}: {cause}"
    lines = {frame.filename: frame.lineno for frame in frames}
    line = lines.get(str(evaluator))
    return f"in the evaluator, {evaluator.name}{f':{line}' if line else ''}: {cause}"
