"""What POLICY names: a file, a stored candidate, a trained policy, or by default a spec's best program."""

import ast
import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from funsearch.code.files import split_files
from funsearch.code.outline import join, outline, providers
from funsearch.code.source import canonical, read_source
from funsearch.core import FunsearchError, Notify, Policy, UsageError
from funsearch.evaluation.comparable import why_not_comparable, why_not_this_task
from funsearch.evaluation.karel_note import note_leaps_rules
from funsearch.evaluation.policy_file import from_synthesized, read_policy
from funsearch.islands_db import Database, Row, queries, trainings
from funsearch.islands_db.trainings import is_trained
from funsearch.learners.methods import ADDED
from funsearch.learners.stored import load_policy, stored_policy
from funsearch.spec.identity import dependencies_of
from funsearch.spec.inputs import parse_inputs
from funsearch.spec.kinds import PolicyTask
from funsearch.spec.loader import SpecName, load_spec, spec_path
from funsearch.spec.model import Inputs, Spec

PolicyName = int | str | Path | Callable[..., Any] | None
"""An id, a program's file, or code of the user's that is trusted: `module:attr`, or the object itself."""

_PLAY_AGENT = """

def {function}(obs):
    agent = Agent()
    while (action := agent.act(obs)) is not None:
        obs = yield action
"""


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


def program_for(database: Database, spec: Spec, row: Row) -> Subject:
    """A stored candidate, to be run on `spec`, with the helpers and building blocks that it was made with."""
    subject, stored = (
        stored_program(row),
        queries.spec(database, queries.run(database, row["run"])["spec_id"]),
    )
    if stored["name"] != spec.name or stored["prelude"] in ("", spec.prelude):
        return subject
    return replace(subject, source=_with_own_helpers(spec, stored["prelude"], row["source"]))


def _with_own_helpers(spec: Spec, prelude: str, source: str) -> str:
    """What the evaluator uses too, such as a constant of the task, has its present value."""
    try:
        used = {name for each in outline(source) for name in each.uses}
    except SyntaxError:
        return source
    code = dependencies_of(spec)
    of_task = {name for each in code.needed_by(code.evaluator) if not each.is_import for name in each.binds}
    helpers = [each for each in outline(prelude) if not each.binds & {*of_task, *spec.form.names, "*"}]
    needed = providers(helpers, used)
    present = {canonical(each.text) for each in outline(spec.prelude)}
    if all(canonical(each.text) in present for each in needed):
        return source
    future = re.compile(r"(?m)^from __future__ import .*\n")
    return "".join(future.findall(source)) + join(needed) + "\n\n" + future.sub("", source)


def trained_policy(database: Database, name: str) -> Subject:
    """The one with an id such as `t12`."""
    training = trainings.policy(database, name)["training"]
    method = training["label"] if training["method"] == ADDED else training["method"]
    return Subject(name, f"policy {name}", method, network=load_policy(database, name))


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
    name: SpecName,
    policy: PolicyName,
    db: str | Path,
    notify: Notify,
    *,
    top: int = 1,
    run_id: int | None = None,
    options: Mapping[str, str] | None = None,
    evaluator: Callable[..., Any] | None = None,
) -> tuple[Spec, list[Subject]]:
    """The spec and the policies to test on it. A stored one brings the inputs and options that it had."""
    path = spec_path(name, evaluator)
    if policy is not None and (top > 1 or run_id is not None):
        raise UsageError("--top and --run choose among a run's best programs, so they take no POLICY")
    if policy is not None and not _is_id(policy):
        spec = load_spec(name, options=options, evaluator=evaluator)
        return spec, [_unstored(spec, policy, notify)]
    with Database(db) as database:
        if is_trained(policy):
            made = trainings.policy(database, str(policy))["training"]
            maker, stored, inputs = f"Policy {policy}", queries.spec(database, made["spec"]), None
        else:
            made, rows = _run_and_programs(database, path, policy, run_id, top, options)
            maker, stored, inputs = (
                f"Run {made['id']}",
                queries.spec(database, made["spec_id"]),
                made["inputs"],
            )
        if stored["name"] != path.stem:
            notify(f"{maker} used {stored['name']}.")
            spec = load_spec(name, options=options, evaluator=evaluator)
        else:
            options = stored["options"] | dict(options or {})
            spec = load_spec(name, read_inputs(inputs), options=options, evaluator=evaluator)
            if reason := (why_not_this_task if is_trained(policy) else why_not_comparable)(
                database, made, spec
            ):
                notify(f"{maker} used another version of this spec: {reason}.")
        if is_trained(policy):
            return spec, [trained_policy(database, str(policy))]
        return spec, [program_for(database, spec, row) for row in rows]


def _unstored(spec: Spec, policy: object, notify: Notify) -> Subject:
    if not isinstance(policy, str | Path) or ":" in str(policy):
        from funsearch.evaluation.own import loading

        if loading.is_own(policy):
            network, origin = loading.open_policy(spec, policy)
            return Subject(None, origin.label, "own", network=network)
    path = Path(str(policy))
    source = _exported_network(spec, path) or read_policy(spec, path)
    note_leaps_rules(spec, path, notify)
    return Subject(None, str(policy), "file", source)


def _exported_network(spec: Spec, path: Path) -> str | None:
    """A file that has an `Agent` and no program, with the function that lets it play in the sandbox."""
    text = read_source(path) if isinstance(spec.kind, PolicyTask) else ""
    if not re.search(r"(?m)^class Agent\b", text) or re.search(rf"(?m)^(def )?{spec.function}\b", text):
        return None
    if spec.evolve.plan or re.search(r"(?m)^ENV_OPTIONS = (?!\{\})", text):
        raise UsageError(
            f"{path} observes something else than the programs of {spec.name}, so the sandbox cannot play it."
            f" If you trust it, give it as {path}:Agent"
        )
    return text + _PLAY_AGENT.format(function=spec.function)


def _run_and_programs(
    database: Database,
    path: Path,
    policy: object,
    run_id: int | None,
    top: int,
    options: Mapping[str, str] | None,
) -> tuple[Row, list[Row]]:
    if policy is not None:
        row = queries.candidate(database, int(str(policy)))
        return queries.run(database, row["run"]), [row]
    run = _latest_run(database, path, options) if run_id is None else queries.run(database, run_id)
    if not (rows := queries.best(database, run["id"], top)):
        raise FunsearchError(f"run {run['id']} has no program with a score")
    return run, rows


def _is_id(policy: object) -> bool:
    return re.fullmatch(r"t?[0-9]{1,18}", str(policy)) is not None


def program_of(spec: Spec, policy: int | str | Path, db: str | Path) -> str:
    """A file, a stored candidate or a synthesized policy, as a program that can seed a search of `spec`."""
    if not _is_id(policy):
        text = read_policy(spec, Path(str(policy)))
        return text if split_files(text) else text.strip("\n") + "\n"
    with Database(db) as database:
        if is_trained(policy):
            if (trained := stored_policy(database, str(policy))).program:
                return from_synthesized(spec, trained, f"policy {policy}")
            raise UsageError(f"{policy} is a network, and only a program can seed a search")
        row = queries.candidate(database, int(str(policy)))
        function = queries.spec(database, queries.run(database, row["run"])["spec_id"])["function"]
    if function != spec.function:
        raise UsageError(f"candidate {policy} defines `{function}`, and {spec.name} calls `{spec.function}`")
    return stored_program(row).source or ""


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
