"""`funsearch probe`: the easiest failure of a policy, how it fails, and the edge of its competence."""

import dataclasses
import json
import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from random import Random
from typing import Any

from funsearch.core import Notify, UsageError
from funsearch.core.instances import Instance
from funsearch.evaluation import measure, subjects
from funsearch.evaluation.own.playing import OwnPolicy
from funsearch.evaluation.probing import edges, failures, figure
from funsearch.evaluation.probing.known import known_failures
from funsearch.evaluation.probing.prober import Prober
from funsearch.evaluation.probing.shrinking import shrink
from funsearch.evaluation.probing.space import Space, probed_ranges, solved_score
from funsearch.evaluation.probing.stored import store_probe
from funsearch.evaluation.probing.trials import WORK_PER_INSTANCE, Budget, Trials
from funsearch.evaluation.subjects import PolicyName, Subject
from funsearch.islands_db import DEFAULT_PATH
from funsearch.sandbox.jobs import Target
from funsearch.sandbox.pool import Sandbox
from funsearch.spec.loader import SpecName
from funsearch.util import files
from funsearch.util.blocking import to_stderr, wait_for
from funsearch.util.hashing import short_hash

MAX_BUDGET = 1_000_000
_LEAST_WORK = 1_000_000  # so that a small budget of instances is not cut shorter still
_SHRINKING = Budget(instances=3_000, work=2_000_000)
_MAY_DRAW = re.compile(r"\b(random|secrets|uuid)\b")
_ONLY_ERRORS = (
    "Note: {} does not say what counts as solved, so only an exception, a timeout or a refused answer is a"
    " failure. --solved SCORE, or `solved=` in the spec, sets a score to reach."
)


def probe(
    spec: SpecName,
    policy: PolicyName = None,
    *,
    db: str | Path = DEFAULT_PATH,
    ranges: Mapping[str, Any] | None = None,
    solved: float | None = None,
    budget: int = 10_000,
    time: float = 120,
    seed: int = 0,
    run: int | None = None,
    output: str | Path | None = None,
    plot: str | Path | None = None,
    options: Mapping[str, str] | None = None,
    notify: Notify = to_stderr,
) -> dict[str, Any]:
    """Search a task's instances for one on which a policy fails, shrink it, and save it.

    The result of a stored policy is stored too.

    Args:
        spec: a spec's file or bundled name, or a Gymnasium id.
        policy: a program's file, a stored policy's id, or a baseline of your own, as for `test`. By
            default a run's best program.
        db: the database.
        ranges: by name, `(easy, hard)`, a list of choices or one value. They replace or add to the spec's.
        solved: the score that an instance must reach. By default the spec's.
        budget: the most instances to try. Long episodes use it up sooner.
        time: CPU seconds after which the search ends whatever is left of the budget.
        seed: chooses the instances.
        run: whose best program to probe; by default the spec's latest.
        output: the file for a failing instance. By default a new one beside the database.
        plot: a .png, .svg or .pdf file for a figure of the edge.
        options: the values of `--option`.
        notify: is given each line that is meant for the user.

    Returns:
        What `--json` prints; see docs/probing.md. Its `failure` is None if none was found.

    Raises:
        FunsearchError: an argument is wrong, or the spec or the policy cannot be loaded.
    """
    _check_arguments(budget, time, solved, db, output, plot)
    loaded, (subject,) = subjects.find(spec, policy, db, notify, run_id=run, options=options)
    for warning in loaded.warnings:
        notify(warning)
    space = Space(loaded, probed_ranges(loaded, ranges or {}))
    if plot and not space.axes:
        raise UsageError(f"{loaded.name} has no range to plot: give one with --range NAME=EASY:HARD")
    solved = solved_score(loaded) if solved is None else solved
    if solved is None:
        notify(_ONLY_ERRORS.format(loaded.name))
    allowed = Budget(budget, max(budget * WORK_PER_INSTANCE, _LEAST_WORK), time)
    trials = Trials(Sandbox(loaded, 1), subject, space, solved, allowed)
    document = wait_for(_probe(trials, known_failures(trials, db), seed, time, notify))
    if failure := document["failure"]:
        failure["file"] = str(_save(document, output, db))
    if subject.id is not None:
        store_probe(db, loaded, document, notify)
    if plot and document["edges"]:
        figure.save_figure(document, Path(plot))
    return document


def _check_arguments(
    budget: int, time: float, solved: float | None, db: str | Path, *written: str | Path | None
) -> None:
    if not 1 <= budget <= MAX_BUDGET:
        raise UsageError(f"budget must be from 1 to {MAX_BUDGET:,} instances, not {budget}")
    if not time > 0:
        raise UsageError(f"time must be above 0, not {time}")
    if solved is not None and not math.isfinite(solved):
        raise UsageError(f"solved must be a finite number, not {solved}")
    for path in filter(None, written):
        files.check_output(Path(path), db)
    if plot := written[-1]:
        figure.check_format(Path(plot))


async def _probe(
    trials: Trials, suspects: Sequence[Instance], seed: int, time: float, notify: Notify
) -> dict[str, Any]:
    space, subject, failure = trials.space, trials.subject, None
    prober = Prober(trials, Random(f"probe {seed}"))
    async with trials.sandbox as sandbox:
        await measure.prepare(sandbox, Target(chosen=(space.draw(space.easiest, Random(0)),)))
        for notice in sandbox.notices():
            notify(notice)
        repeats = _is_deterministic(subject, space)
        await prober.probe(repeats=repeats, suspects=suspects)
        if easiest := trials.easiest_failure():
            instance, shrunk = await shrink(
                trials, easiest, dataclasses.replace(_SHRINKING, cpu_seconds=time)
            )
            failure = await failures.explain(trials, instance)
            failure["shrunk"] = shrunk and dataclasses.asdict(shrunk)
    _warn(trials, failure, notify)
    drawn = prober.evenly_drawn
    document = {
        "spec": space.spec.name,
        "id": subject.id,
        "policy": subject.label,
        "ranges": {name: each.declared() for name, each in zip(space.names, space.ranges, strict=True)},
        "solved": trials.solved,
        "seed": seed,
        "tried": len(trials.done),
        "failed": len(trials.failures),
        "failure": failure,
        "edges": list(filter(None, (edges.edge(trials, axis) for axis in space.axes))),
        "exhaustive": _exhaustive(prober, repeats and not trials.reads_clock),
        "evenly_drawn": drawn,
        "failure_rate_below": 1 - 0.05 ** (1 / drawn) if drawn and not failure else None,
        "ran_out_of_time": trials.ran_out_of_time,
    }
    return document | {"summary": _summary(space, document)}


def _is_deterministic(subject: Subject, space: Space) -> bool:
    """As far as a program's text tells. Our trained policies are; of the user's own we know nothing."""
    if subject.source is None:
        return not isinstance(subject.network, OwnPolicy)
    return not _MAY_DRAW.search(f"{space.spec.prelude}\n{subject.source}")


def _exhaustive(prober: Prober, repeats: bool) -> dict[str, Any] | None:
    """The values at which every instance was tried. That proves nothing of a policy that rolls dice."""
    space = prober.space
    if not prober.listed:
        return None
    covered: dict[str, Any] = {"name": None, "from": None, "to": None}
    for axis in space.axes:
        values = space.ranges[axis]
        if values.ordered:
            covered = {
                "name": space.names[axis],
                "from": values.values[0],
                "to": values.values[prober.listed - 1],
            }
        elif prober.listed < len(values):
            return None  # choices have no "up to"
    return covered | {
        "instances": prober.listed_instances,
        "scope": "that `sized` lists" if space.has_listed_inputs else space.catalogue(space.easiest).scope,
        "is_proof": repeats and prober.trials.solved is not None and not space.has_listed_inputs,
    }


def _summary(space: Space, document: Mapping[str, Any]) -> list[str]:
    failure, listed, tried = document["failure"], document["exhaustive"], document["tried"]
    lines = [edges.in_words(space, each) for each in document["edges"]]
    if listed:
        lines.append(_listed_in_words(space, listed))
    if not failure:
        lines.insert(0, f"No failure in {tried:,} instances.")
        if rate := document["failure_rate_below"]:
            lines.append(
                f"{document['evenly_drawn']:,} of them were drawn evenly, which rules out a failure rate of"
                f" {_rounded_up(100 * rate)}% or more over such draws, with 95% confidence."
            )
        return lines
    found = f"{document['failed']:,} of {tried:,} instances failed. The easiest found: {failure['where']}"
    if (shrunk := failure["shrunk"]) and shrunk["after"] < shrunk["before"]:
        found += f", shrunk from {shrunk['before']:,} {shrunk['unit']} to {shrunk['after']:,}"
    return [*lines, f"{found}.", failures.in_words(failure)]


def _rounded_up(value: float) -> str:
    """To two digits, so that no more is claimed than holds."""
    unit = 10 ** (math.floor(math.log10(value)) - 1)
    return f"{math.ceil(value / unit) * unit:.3g}"


def _listed_in_words(space: Space, listed: Mapping[str, Any]) -> str:
    ends = dict.fromkeys(space.label(listed["name"], listed[end]) for end in ("from", "to"))
    where = f"{'from' if len(ends) > 1 else 'at'} {' to '.join(ends)}" if listed["name"] else ""
    which = " ".join(filter(None, [listed["scope"], where]))
    said = f"It passes all {listed['instances']:,} instances {which}".rstrip()
    return said + (": a proof for those, and for no others." if listed["is_proof"] else ", each tried once.")


def _warn(trials: Trials, failure: Mapping[str, Any] | None, notify: Notify) -> None:
    if trials.ran_out_of_time:
        notify(
            "Note: the limit on CPU time cut the search short, so another machine may try other instances."
        )
    if trials.joint_error:
        notify(f"Warning: some instances pass alone, but fail when run together: {trials.joint_error}")
    if failure and not failure["repeats"]:
        notify("Warning: the failure did not happen again when its instance was run alone.")


def _save(document: Mapping[str, Any], output: str | Path | None, db: str | Path) -> Path:
    """The default name follows from the contents, so that no other failure is overwritten."""
    failure = document["failure"]
    saved = {"spec": document["spec"], **{key: failure[key] for key in ("parameters", "seed", "layout")}}
    stem = re.sub(r"[^\w.-]", "-", document["spec"])
    path = Path(output or Path(db).parent / f"{stem}-failure-{short_hash(saved)[:8]}.json")
    files.write(path, (json.dumps(saved, indent=2) + "\n").encode())
    return path
