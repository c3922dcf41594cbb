"""`funsearch export`: a policy as one readable file, with its provenance, that needs no database."""

import ast
import inspect
import re
from pathlib import Path

from funsearch import __version__
from funsearch.core import FunsearchError
from funsearch.islands_db import DEFAULT_PATH, Database, Row, queries
from funsearch.islands_db.trainings import is_trained
from funsearch.sandbox.driver import Driver, MazeView, Planner
from funsearch.spec.outline import Statement, join, outline, providers
from funsearch.subjects import ADAPTER_MARK, stored_program

_FUTURE = "from __future__ import annotations"
_MADE_BY = {
    "seed": "the spec itself: this is its seed program",
    "mutator": "the built-in mutator (genetic programming, no language model)",
    "tune": "CMA-ES, tuning the constants of a program from {run}",
    "model": "the model {sampler}",
}
_AGENT = """\
class Agent({base}):
    def __init__(self):
        super().__init__({arguments})
"""
_USAGE = """\
To run it in a Gymnasium loop:
    agent = {agent}()
    obs, info = env.reset()
    agent.reset(env)
    while (action := agent.act(obs)) is not None:
        obs, reward, terminated, truncated, info = env.step(action)
        if terminated or truncated:
            break
Imported like this it runs outside the sandbox, so read it first."""


def export(
    id: int | str | None = None, *, db: str | Path = DEFAULT_PATH, output: str | Path | None = None
) -> str:
    """The file's text, also written to `output` if given. By default the latest run's best program."""
    with Database(db) as database:
        if is_trained(id):
            from funsearch.training import export_source

            text = export_source(database, str(id))
        else:
            text = _program(database, queries.candidate_or_best(database, id))
    if output is not None:
        write_file(Path(output), text, db)
    return text


def write_file(path: Path, text: str, db: str | Path) -> None:
    if path.exists() and Path(db).exists() and path.samefile(db):
        raise FunsearchError(f"{path} is the database itself; choose another file")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise FunsearchError(f"cannot write {path}: {error.strerror}") from None


def _program(database: Database, candidate: Row) -> str:
    run = queries.run(database, candidate["run"])
    spec = queries.spec(database, run["spec_id"])
    try:
        own = [each for each in outline(stored_program(candidate).source or "") if not _is_future(each)]
    except SyntaxError as error:
        raise FunsearchError(f"candidate {candidate['id']} is not valid Python: {error}") from None
    prelude = [each for each in outline(spec["prelude"]) if not _is_future(each) and not _defines(each, spec)]
    needed = providers(prelude, {name for each in own for name in each.uses})
    repeated = {ast.unparse(each.node) for each in needed if each.is_import}
    own = [each for each in own if len(each.nodes) > 1 or ast.unparse(each.node) not in repeated]
    adapter, agent = _adapter(spec, {name for each in [*needed, *own] for name in each.binds})
    header = _provenance(database, candidate, run)
    if adapter:
        header += ["", *_USAGE.format(agent=agent).split("\n")]
    comments = "".join(f"# {_printable(line)}".rstrip() + "\n" for line in header)
    parts = [comments + "\n" + _FUTURE + "\n" + ("\n" + join(needed)) * bool(needed), join(own), adapter]
    return "\n\n".join(filter(None, parts))


def _is_future(statement: Statement) -> bool:
    return "__future__" in statement.imports


def _defines(statement: Statement, spec: Row) -> bool:
    return bool(getattr(statement.node, "name", None) == spec["function"])


def _printable(line: str) -> str:
    """A model's name or a file's must not break out of its comment."""
    return "".join(character if character.isprintable() else "?" for character in line)


def _provenance(database: Database, candidate: Row, run: Row) -> list[str]:
    search = run["settings"]["search"]
    origin = "the mutator" if run["sampler"] == "mutator" else run["sampler"]
    made_by = _MADE_BY.get(candidate["origin"], "{sampler}").format(sampler=candidate["sampler"], run=origin)
    outcome = f"{candidate['score']:.6g}" if candidate["status"] == "ok" else f"none ({candidate['status']})"
    lines = [  # the first two lines hold no outside text, since Python looks there for an encoding
        f"Exported by funsearch {__version__}.",
        "",
        f"Spec:     {run['spec']} (digest {run['digest']})"
        + (f", options {run['options']}" * bool(run["options"])),
        f"Program:  candidate {candidate['id']}, sample {candidate['sample']} of run {run['id']}",
        f"Started:  {run['started']}",
        f"Sampler:  {made_by}",
        f"Search:   strategy {run['strategy']}, seed {search['seed']}, {run['samples']} samples",
        f"Fitness:  {outcome}",
    ]
    for name, row in queries.results(database, candidate["id"], run["digest"]).items():
        if ":" not in name:
            score = f"{row['score']:.4g}" if row["status"] == "ok" else row["status"]
            bounds = (
                ""
                if row["ci_low"] is None
                else f" (95% interval {row['ci_low']:.3g} to {row['ci_high']:.3g})"
            )
            lines.append(f"Score:    {score} on {name}, {row['episodes']} instances{bounds}")
    return lines


def _adapter(spec: Row, taken: set[str]) -> tuple[str, str]:
    """The classes that play the program, and the agent's name. Names that the program uses are avoided."""
    if spec["interface"] not in ("plan", "step"):
        return "", ""
    plans = spec["interface"] == "plan"
    classes: list[type] = [MazeView, Planner] if plans else [Driver]
    arguments = spec["function"] if plans else f"{spec['function']}, {spec['observation_names']!r}"
    agent = _AGENT.format(base=classes[-1].__name__, arguments=arguments)
    text = "\n\n".join([*map(inspect.getsource, classes), agent])
    for name in taken & {"Agent", *(each.__name__ for each in classes)}:
        text = re.sub(rf"\b{name}\b", f"Gym{name}", text)
    text = re.sub(r"  # type: ignore.*", "", text)
    return f"{ADAPTER_MARK}\n\n\n{text}", "GymAgent" if "Agent" in taken else "Agent"
