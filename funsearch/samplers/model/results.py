"""A shown program's results on `train`, in a line."""

import statistics
from typing import Any

from funsearch.core import Candidate, Split
from funsearch.samplers.model.inputs import listed_inputs
from funsearch.spec.model import PRIVATE, Spec

MOST_SCORES = 12  # more are summed up
_MOST_METRICS = 30


def results_of(spec: Spec, name: str, program: Candidate) -> str:
    """Its score, fitness, CPU time and score on each instance. It is empty for a program that failed."""
    if program.fitness is None:
        return ""
    fields = template_fields(program)
    extras = [f"fitness {program.fitness:.7g}, by which versions are ranked"]
    extras = extras if program.fitness != fields["score"] else []
    if spec.kind.shows_metrics:
        extras += [f"{key} {value:.6g}" for key, value in fields["metrics"].items()][:_MOST_METRICS]
    line = f"{name} scores {fields['score']:.7g}" + (f" ({', '.join(extras)})" if extras else "")
    if seconds := _cpu_time(spec, program.origin, fields["cpu_seconds"]):
        line += f"; its evaluation took {seconds} s of CPU time"
    return f"{line}. {_by_instance(spec, fields['scores'])}".strip()


def template_fields(program: Candidate) -> dict[str, Any]:
    """What a template may know of a program, as plain values."""
    return {
        "source": program.source,
        "status": str(program.status),
        "error": program.error,
        "score": program.fitness if program.score is None else program.score,
        "fitness": program.fitness,
        "scores": list(program.scores or program.signature),
        "metrics": {key: value for key, value in program.metrics.items() if not key.startswith(PRIVATE)},
        # A sample is charged for every pass over `train` that it took, and a duplicate for none.
        "cpu_seconds": program.cpu_seconds / program.evaluations if program.evaluations else 0.0,
        "feedback": program.feedback,
        "trace": program.trace,
    }


def _cpu_time(spec: Spec, origin: str, seconds: float) -> str:
    """A seed is evaluated first, so its time includes start-up, which for an environment is most of it."""
    if not seconds or (origin == "seed" and isinstance(spec.split("train"), Split)):
        return ""
    return "under 1" if origin == "seed" and seconds < 1 else f"{seconds:.3g}"


def _by_instance(spec: Spec, scores: list[float]) -> str:
    if len(scores) < 2:
        return ""
    train, solved = spec.split("train"), spec.run.solved
    unit = "episode" if isinstance(train, Split) else "input"
    count = "" if solved is None else f"It solves {sum(each >= solved for each in scores)} of {len(scores)}. "
    if len(set(scores)) == 1:
        return f"{count}Every {unit} scores {scores[0]:.6g}."
    if len(scores) > MOST_SCORES:
        low, middle, high = min(scores), statistics.median(scores), max(scores)
        spread = f"By {unit}: lowest {low:.6g}, median {middle:.6g}, highest {high:.6g}."
        return count if count and len(set(scores)) <= 2 else count + spread
    labels = [] if isinstance(train, Split) else listed_inputs(spec, train)
    if len(labels) == len(scores):
        listed = "; ".join(f"{label}: {each:.6g}" for label, each in zip(labels, scores, strict=True))
    else:
        listed = ", ".join(f"{each:.6g}" for each in scores)
    return f"{count}By {unit}: {listed}."
