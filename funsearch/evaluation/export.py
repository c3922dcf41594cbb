"""`funsearch export`: a policy as one readable file, with its provenance, that needs no database."""

import ast
import contextlib
import re
from pathlib import Path

from funsearch import __version__
from funsearch.code.outline import Statement, join, outline, providers
from funsearch.code.source import parse
from funsearch.core import FunsearchError
from funsearch.evaluation import measure
from funsearch.evaluation.subjects import stored_program
from funsearch.islands_db import DEFAULT_PATH, Database, Row, queries
from funsearch.islands_db.provenance import unadjusted
from funsearch.islands_db.runs import GIVEN, GIVEN_PREFIX
from funsearch.islands_db.trainings import is_trained
from funsearch.sandbox.adapter import adapter
from funsearch.spec.foreign import initial_program
from funsearch.util import files
from funsearch.util.text import printable

_FUTURE = "from __future__ import annotations"
_MADE_BY = {
    "seed": "the spec itself: this is its seed program",
    "mutator": "the built-in mutator (genetic programming, no language model)",
    "tune": "CMA-ES, tuning the constants of a program from an earlier sample",
    "simplify": "the final simplification, which removed code from an earlier candidate",
    "model": "the model {sampler}",
}
_COMMENTS = {
    "#": ".py .jl .r .rb .sh .pl .yaml .toml",
    "//": ".c .cc .cpp .cu .h .hpp .go .rs .java .js .ts .swift .kt .metal .v",
    "--": ".lean .hs .lua .sql",
    "!": ".f90 .f95",
}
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
        files.check_output(Path(output), db)
        files.write(Path(output), text.encode())
    return text


def _program(database: Database, candidate: Row) -> str:
    run = queries.run(database, candidate["run"])
    spec, source = queries.spec(database, run["spec_id"]), stored_program(candidate).source or ""
    header = _provenance(database, candidate, run)
    if not spec["function"]:
        return _whole_file(source, header, Path(spec["path"]))
    try:
        own = outline(source)
    except SyntaxError as error:
        raise FunsearchError(f"candidate {candidate['id']} is not valid Python: {error}") from None
    prelude = [each for each in outline(spec["prelude"]) if not _is_future(each)]
    # The prelude also holds the seed's own version of each evolved function.
    marked = [each for each in outline(spec["text"]) if "evolve" in each.roles]
    evolved = {spec["function"], *(name for each in marked for name in each.binds)}
    replaced = evolved & {name for each in own for name in each.binds}
    needed = providers(
        [each for each in prelude if getattr(each.node, "name", None) not in replaced],
        {name for each in own for name in each.uses},
    )
    repeated = {ast.unparse(each.node) for each in needed if each.is_import}
    if "EVOLVE-BLOCK-" in source:  # its markers are comments that belong to no statement
        body = re.sub(r"(?m)^from __future__ import .*\n", "", source)
    else:
        own = [each for each in own if not _is_future(each)]
        body = join(each for each in own if len(each.nodes) > 1 or ast.unparse(each.node) not in repeated)
    classes = ""
    if spec["interface"] in ("plan", "step"):
        taken, plans = {name for each in [*needed, *own] for name in each.binds}, spec["interface"] == "plan"
        classes, agent = adapter(spec["function"], spec["observation_names"], taken, plans=plans)
        header += ["", *_USAGE.format(agent=agent).split("\n")]
    start = _commented(header) + "\n" + _FUTURE + "\n" + ("\n" + join(needed)) * bool(needed)
    return "\n\n".join(filter(None, [start, body, classes]))


def _whole_file(source: str, header: list[str], task: Path) -> str:
    """Another tool's program as its evaluator saw it, under a header if its language's comments are known."""
    seed = initial_program(task) if task.is_dir() else task
    suffix = seed.suffix.lower() if seed else ""
    mark = next((mark for mark, suffixes in _COMMENTS.items() if suffix in suffixes.split()), None)
    if not suffix:  # the task's folder is gone
        with contextlib.suppress(SyntaxError):
            mark = "#" if parse(source).body else None
    if mark is None:
        return source
    first = re.match(r"(?:#!(?!\[).*\n)?", source)
    split = first.end() if first else 0
    return source[:split] + _commented(header, mark) + "\n" + source[split:]


def _commented(lines: list[str], mark: str = "#") -> str:
    """A model's name or a file's must not break out of its comment."""
    return "".join(f"{mark} {printable(line)}".rstrip() + "\n" for line in lines)


def _is_future(statement: Statement) -> bool:
    return "__future__" in statement.imports


def _made_by(candidate: Row) -> str:
    sampler = candidate["sampler"]
    if candidate["kind"] == GIVEN:
        return f"none: given with --from {sampler.removeprefix(GIVEN_PREFIX)}, not found by the search"
    return _MADE_BY.get(candidate["origin"], "{sampler}").format(sampler=sampler)


def _fitness(candidate: Row) -> str:
    if candidate["status"] != "ok":
        return f"none ({candidate['status']})"
    return f"none ({candidate['error']})" if candidate["error"] else f"{candidate['score']:.6g}"


def _provenance(database: Database, candidate: Row, run: Row) -> list[str]:
    search, given = run["settings"]["search"], run["settings"].get("from")
    original, steps = unadjusted(database, candidate)
    lines = [  # the first two lines hold no outside text, since Python looks there for an encoding
        f"Exported by funsearch {__version__}.",
        "",
        f"Spec:     {run['spec']} (digest {run['digest']})"
        + (f", options {run['options']}" * bool(run["options"])),
        f"Program:  candidate {candidate['id']}, sample {candidate['sample']} of run {run['id']}",
        f"Started:  {run['started']}",
        f"Sampler:  {_made_by(candidate)}",
        *([f"Based on: candidate {original['id']}; its sampler: {_made_by(original)}"] if steps else []),
        f"Search:   strategy {run['strategy']}, seed {search['seed']}, {run['samples']} samples",
        *([f"Given:    the search also started from {', '.join(given)}"] if given else []),
        f"Fitness:  {_fitness(candidate)}",
    ]
    results = queries.results(database, candidate["id"], run["digest"])
    for name, row in measure.named_splits(results).items():
        score = f"{row['score']:.4g}" if row["status"] == "ok" else row["status"]
        lines.append(f"Score:    {score} on {name}, {row['episodes']} instances")
        if row["ci_low"] is not None:
            lines[-1] += f" (95% interval {row['ci_low']:.3g} to {row['ci_high']:.3g})"
    return lines
