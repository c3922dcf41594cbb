"""What POLICY names: a file, a stored candidate, a trained policy, or by default a spec's best program."""

import ast
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from funsearch.core import FunsearchError, Notify, Policy, UsageError
from funsearch.evaluation.policy_file import from_synthesized, read_policy
from funsearch.islands_db import Database, Row, queries, trainings
from funsearch.islands_db.trainings import is_trained
from funsearch.spec.inputs import parse_inputs
from funsearch.spec.loader import find_spec, load_spec
from funsearch.spec.model import Inputs, Spec


@dataclass(frozen=True)
class Subject:
    id: int | str | None  # None for a file
    label: str
    sampler: str  # what made it
    source: str | None = None  # a program, which runs in the sandbox
    network: Policy | None = None


def stored_program(row: Row) -> Subject:
    if row["source"] is None:
        raise FunsearchError(f"candidate {row['id']} has no program: {row['error']}")
    return Subject(row["id"], f"candidate {row['id']}", row["sampler"], row["source"])


def describe_inputs(inputs: Inputs | None, given: object) -> str | None:
    """Inputs as a run stores them: as text that `read_inputs` takes back, if there is any."""
    if inputs is None:
        return None
    try:
        if repr(ast.literal_eval(text := repr(list(inputs)))) == text:
            return text
    except (ValueError, SyntaxError, RecursionError, MemoryError):
        pass
    return json.dumps(str(Path(given).resolve())) if isinstance(given, str | Path) else None


def read_inputs(stored: str | None) -> Inputs | None:
    if stored is None:
        return None
    return list(ast.literal_eval(stored)) if stored.startswith("[") else parse_inputs(json.loads(stored))


def as_inputs(given: str | Path | Inputs | None) -> Inputs | None:
    return parse_inputs(str(given)) if isinstance(given, str | Path) else given


def find(
    name: str | Path,
    policy: int | str | Path | None,
    db: str | Path,
    notify: Notify,
    *,
    top: int = 1,
    run_id: int | None = None,
    options: Mapping[str, str] | None = None,
) -> tuple[Spec, list[Subject]]:
    """The spec and the policies to test on it. A stored one brings the inputs and options that it had."""
    path = find_spec(name)
    if policy is not None and (top > 1 or run_id is not None):
        raise UsageError("--top and --run choose among a run's best programs, so they take no POLICY")
    if policy is not None and not _is_id(policy):
        spec = load_spec(path, options=options)
        return spec, [Subject(None, str(policy), "file", read_policy(spec, Path(str(policy))))]
    with Database(db) as database:
        if is_trained(policy):
            from funsearch.training import load_policy

            training = trainings.policy(database, str(policy))["training"]
            network = load_policy(database, str(policy))
            subject = Subject(str(policy), f"policy {policy}", training["method"], network=network)
            stored = queries.spec(database, training["spec"])
            return _load_as(stored, f"Policy {policy}", path, None, options, notify), [subject]
        if policy is None:
            run = _latest_run(database, path, options) if run_id is None else queries.run(database, run_id)
            rows = queries.best(database, run["id"], top)
        else:
            rows = [queries.candidate(database, int(str(policy)))]
            run = queries.run(database, rows[0]["run"])
        stored = queries.spec(database, run["spec_id"])
    spec = _load_as(stored, f"Run {run['id']}", path, run["inputs"], options, notify)
    return spec, [stored_program(row) for row in rows]


def _is_id(policy: int | str | Path) -> bool:
    return re.fullmatch(r"t?[0-9]{1,18}", str(policy)) is not None


def program_of(spec: Spec, policy: int | str | Path, db: str | Path) -> str:
    """A file, a stored candidate or a synthesized policy, as a program that can seed a search of `spec`."""
    if not _is_id(policy):
        return read_policy(spec, Path(str(policy))).strip("\n") + "\n"
    with Database(db) as database:
        if is_trained(policy):
            from funsearch.training.results import stored_policy

            if (trained := stored_policy(database, str(policy))).program:
                return from_synthesized(spec, trained, f"policy {policy}")
            raise UsageError(f"{policy} is a network, and only a program can seed a search")
        row = queries.candidate(database, int(str(policy)))
        function = queries.spec(database, queries.run(database, row["run"])["spec_id"])["function"]
    if function != spec.function:
        raise UsageError(f"candidate {policy} defines `{function}`, and {spec.name} calls `{spec.function}`")
    return stored_program(row).source or ""


def _load_as(
    stored: Row, user: str, path: Path, inputs: str | None, options: Mapping[str, str] | None, notify: Notify
) -> Spec:
    """The spec with the inputs and options that `user` had, if that was made for this spec."""
    own = stored["name"] == path.stem
    options = (stored["options"] if own else {}) | dict(options or {})
    spec = load_spec(path, read_inputs(inputs) if own else None, options=options)
    if spec.digest != stored["digest"]:
        notify(f"{user} used {'another version of this spec' if own else stored['name']}.")
    return spec


def _latest_run(database: Database, path: Path, options: Mapping[str, Any] | None) -> Row:
    runs = [run for run in queries.runs(database, path.stem) if run["best_score"] is not None]
    if options and "evaluator" in options:
        folder = path if path.is_dir() else path.parent  # a run names its evaluator relative to this
        wanted = (folder / options["evaluator"]).resolve()
        usual = wanted.name * path.is_dir()
        runs = [run for run in runs if (folder / run["options"].get("evaluator", usual)).resolve() == wanted]
    # Other tools give all their tasks the same file name.
    runs = [run for run in runs if run["path"] == str(path) or "evaluator" not in run["options"]]
    if not runs:
        raise FunsearchError(
            f"{database.path} has no run of {path.stem}: run `funsearch evolve`, or name a POLICY"
        )
    return max(runs, key=lambda run: (run["path"] == str(path), run["options"] == options, run["id"]))
