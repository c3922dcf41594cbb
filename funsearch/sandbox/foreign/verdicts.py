"""From an evaluator's reports, which are suspect, to an `Evaluation` by its own tool's rules."""

import contextlib
import json
import math
import re
import statistics
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from funsearch.core import CandidateFailure, Evaluation, Status
from funsearch.sandbox.limits import FAILURES, KEPT_TEXT
from funsearch.spec.kinds import ForeignTask
from funsearch.spec.model import PRIVATE

MAX_REPORT_BYTES = 4_000_000
MAX_METRICS = 1_000

_SCORE = "combined_score"
_CAUSES = {
    Status.DENIED: r"PermissionError|\[Errno (1|13|30)\]",
    Status.MEMORY: r"MemoryError|Unable to allocate",
    Status.TIMEOUT: r"(?i)\btimed out\b|^timeout\b|TimeoutError|TimeoutExpired",
}
Message = Mapping[str, Any]


def read_messages(data: str) -> list[Message]:
    messages: list[Message] = []
    for line in filter(None, data.split("\n")):
        with contextlib.suppress(ValueError, RecursionError):
            if isinstance(message := json.loads(line, parse_int=float), dict):
                messages.append(message)
    return messages


def stage_score(metrics: Mapping[str, Any]) -> float | None:
    """What OpenEvolve holds against a stage's threshold."""
    score = metrics.get(_SCORE)
    return float(score) if isinstance(score, float | bool) else _mean(metrics, ["error"])


def _mean(metrics: Mapping[str, Any], ignored: Sequence[str]) -> float | None:
    values = [
        value
        for name, value in metrics.items()
        if name not in ignored and isinstance(value, float) and not math.isnan(value)
    ]
    try:
        return statistics.fmean(values) if values else None
    except (OverflowError, ValueError):
        return math.inf


def verdict(task: ForeignTask, messages: Sequence[Message], source: str, output: str) -> Evaluation:
    """A failure keeps the evaluator's feedback, which may say how to mend the program."""
    found = _Findings()
    try:
        score = (
            _shinka(messages, found) if task.tool == "ShinkaEvolve" else _openevolve(task, messages, found)
        )
        if not math.isfinite(score):
            raise CandidateFailure(Status.INVALID_OUTPUT, f"the score is {score}, not a finite number")
    except CandidateFailure as failure:
        error = str(failure)[:KEPT_TEXT]
        return Evaluation(failure.status, error=error, feedback=found.feedback, output=found.output(output))
    built_in = {"complexity": float(len(source)), "score": score}
    metrics = found.metrics | {
        name: built_in[name] for name in task.features if name in built_in and name not in found.metrics
    }
    return Evaluation(
        Status.OK,
        score,
        score,
        (score,),
        (score,),
        metrics,
        feedback=found.feedback,
        output=found.output(output),
    )


class _Findings:
    """Numbers become metrics, and text becomes feedback. Private text is kept with what was printed."""

    def __init__(self) -> None:
        self.metrics: dict[str, float] = {}
        self.shown: list[str] = []
        self._private: list[str] = []

    def add(self, values: Any, prefix: str = "") -> None:
        for name, value in _flattened(_table(values), prefix):
            if isinstance(value, float | bool) and math.isfinite(value) and len(self.metrics) < MAX_METRICS:
                self.metrics[name] = float(value)
            elif value not in (None, ""):
                (self._private if name.startswith(PRIVATE) else self.shown).append(f"{name}: {value}")

    @property
    def feedback(self) -> str:
        return _shared_out(self.shown)

    def output(self, printed: str) -> str:
        return _shared_out([*self._private, printed])


def _shared_out(texts: Sequence[str]) -> str:
    """The texts within the stored length. Long ones are cut, so that short ones are not crowded out."""
    texts = [text for text in texts if text]
    room, limit = KEPT_TEXT - len(texts), KEPT_TEXT
    for number, length in enumerate(sorted(map(len, texts))):
        if length > (share := room // (len(texts) - number)):
            limit = max(share, 40)
            break
        room -= length
    return "\n".join(text[:limit] for text in texts)[:KEPT_TEXT].encode(errors="replace").decode()


def _table(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _flattened(values: Mapping[str, Any], prefix: str, depth: int = 0) -> Iterator[tuple[str, Any]]:
    for name, value in values.items():
        name = f"{prefix}{name}"[:200].encode(errors="replace").decode()
        if isinstance(value, dict) and depth < 5:
            yield from _flattened(value, f"{name}.", depth + 1)
        elif not isinstance(value, dict | list):
            yield name, value


def _raise_failure(messages: Sequence[Message]) -> None:
    for message in messages:
        if "status" in message:
            raise CandidateFailure(
                FAILURES.get(str(message["status"]), Status.ERROR), str(message.get("error"))
            )


def _reported(error: str, otherwise: Status) -> CandidateFailure:
    """A failure that the evaluator caught, of which only its words are left."""
    status = next((status for status, words in _CAUSES.items() if re.search(words, error)), otherwise)
    return CandidateFailure(status, f"the evaluator reports: {error}")


def _openevolve(task: ForeignTask, messages: Sequence[Message], found: _Findings) -> float:
    stages = [message for message in messages if "metrics" in message]
    metrics = {name: value for stage in stages for name, value in _table(stage["metrics"]).items()}
    artifacts = {name: value for stage in stages for name, value in _table(stage.get("artifacts")).items()}
    if len(stages) > 1 and not isinstance(_table(stages[-1]["metrics"]).get("error"), str):
        metrics.pop("error", None)  # as OpenEvolve does when it merges stages
    found.shown += [str(message["note"]) for message in messages if "note" in message]
    found.add(metrics)
    found.shown += [f"{name}: {value}" for name, value in _flattened(artifacts, "")]
    _raise_failure(messages)
    if not stages:
        raise CandidateFailure(Status.ERROR, "the evaluator's process ended without a result")
    score = None
    with contextlib.suppress(KeyError, TypeError, ValueError):
        score = float(metrics[_SCORE])
    for ignored in (task.features, ()):
        score = _mean(metrics, ignored) if score is None else score
    # Evaluators catch a candidate's failure and score it 0, which would beat every negative score.
    if isinstance(error := metrics.get("error"), str) and error and (score or 0) <= 0:
        raise _reported(error, Status.ERROR)
    if score is None:
        raise CandidateFailure(Status.INVALID_OUTPUT, "the evaluator returned no numeric metric")
    return score


def _shinka(messages: Sequence[Message], found: _Findings) -> float:
    files = next((_table(message["files"]) for message in reversed(messages) if "files" in message), {})
    metrics, correct = dict(_table(files.get("metrics"))), _table(files.get("correct"))
    score = metrics.pop(_SCORE, None)
    found.shown.append(str(metrics.pop("text_feedback", None) or ""))
    found.add({_SCORE: score} if isinstance(score, float) else {})
    found.add(metrics.pop("public", None))
    found.add(metrics.pop("private", None), PRIVATE)
    found.add(metrics, PRIVATE)  # ShinkaEvolve shows a model nothing but `public`
    if not correct.get("correct"):
        _raise_failure(messages)
        if "correct" not in correct:
            raise CandidateFailure(Status.ERROR, "the evaluator left no readable correct.json")
        error = str(correct.get("error") or "the program is not correct")
        raise _reported(
            error, Status.INVALID_OUTPUT if error.startswith("Validation failed") else Status.ERROR
        )
    if not isinstance(score, float | bool):
        _raise_failure(messages)
        raise CandidateFailure(
            Status.INVALID_OUTPUT, f"the evaluator left no metrics.json with a number as {_SCORE}"
        )
    return float(score)
