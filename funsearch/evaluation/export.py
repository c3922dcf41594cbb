"""`funsearch export`: a policy as one readable file, with its provenance, that needs no database."""

import contextlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from funsearch import __version__
from funsearch.code.outline import outline
from funsearch.code.source import parse
from funsearch.core import FunsearchError, Notify
from funsearch.evaluation import measure
from funsearch.evaluation.export_check import Check, check_export
from funsearch.evaluation.export_project import ProjectExport, is_project
from funsearch.evaluation.export_trained import export_source
from funsearch.evaluation.standalone import standalone, with_agent
from funsearch.evaluation.subjects import Subject, stored_program, trained_policy
from funsearch.islands_db import DEFAULT_PATH, Database, Row, queries, trainings
from funsearch.islands_db.provenance import unadjusted
from funsearch.islands_db.runs import GIVEN, GIVEN_PREFIX
from funsearch.islands_db.trainings import is_trained
from funsearch.spec.foreign import initial_program
from funsearch.util import files
from funsearch.util.blocking import to_stderr
from funsearch.util.text import printable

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
    id: int | str | None = None,
    *,
    db: str | Path = DEFAULT_PATH,
    output: str | Path | None = None,
    check: bool = True,
    notify: Notify = to_stderr,
) -> str:
    """Turn a stored policy into the text of one file that needs no database.

    For a program of several files, that is a patch to the project.

    Args:
        id: a candidate's id, or a trained policy's such as `t12`. By default the latest run's best program.
        db: the database.
        output: a file to write the text to. For several files, one that ends in `.patch`, or a folder.
        check: whether to run the file alone on some training instances, a program in the sandbox. The
            outcome goes into the file's header and to `notify`. A file that fails is still written.
        notify: takes messages for the user.

    Raises:
        FunsearchError: there is no such policy, it has no valid program, or `output` cannot be written.
    """
    with Database(db) as database:
        draft = _trained(database, str(id)) if is_trained(id) else _program(database, id)
    project = ProjectExport(draft.spec, draft.code, output, db) if is_project(draft.spec) else None
    if output is not None and not project:
        files.check_output(Path(output), db)
    outcome = Check(None, "it was turned off")
    if check:
        outcome = check_export(draft.spec, draft.inputs, draft.subject, draft.code)
        notify(printable("The export's check: " + " ".join(outcome.sentences)))
    checked = [f"{'Check:' * (not n):10}{each}" for n, each in enumerate(outcome.sentences)]
    if project:
        return project.write(_commented([*draft.provenance, *checked]), notify)
    text = draft.headed(checked)
    if output is not None:
        files.write(Path(output), text.encode())
    return text


@dataclass(frozen=True)
class _Draft:
    """An export before its check."""

    code: str
    subject: Subject
    spec: Row
    inputs: str | None = None
    provenance: Sequence[str] = ()
    usage: Sequence[str] = ()

    def headed(self, check: Sequence[str]) -> str:
        if self.subject.source is None:  # a trained policy's docstring says where it is from
            first, _, rest = self.code.partition("\n")
            return f"{first}\n\n{_commented(check)}{rest}"
        header = [*self.provenance, *check, *self.usage]
        if not self.spec["function"]:
            return _whole_file(self.code, header, Path(self.spec["path"]))
        return f"{_commented(header)}\n{self.code}"


def _trained(database: Database, name: str) -> _Draft:
    spec = queries.spec(database, trainings.policy(database, name)["training"]["spec"])
    return _Draft(export_source(database, name), trained_policy(database, name), spec)


def _program(database: Database, id: int | str | None) -> _Draft:
    candidate = queries.candidate_or_best(database, id)
    run, subject = queries.run(database, candidate["run"]), stored_program(candidate)
    spec, code, usage = queries.spec(database, run["spec_id"]), subject.source or "", []
    if spec["function"]:  # else it is another tool's program, which is a whole file already
        marked = [each for each in outline(spec["text"]) if "evolve" in each.roles]
        try:
            code = standalone(
                spec["prelude"], code, {spec["function"]}.union(*(each.defines for each in marked))
            )
        except SyntaxError as error:
            raise FunsearchError(f"candidate {candidate['id']} is not valid Python: {error}") from None
    if spec["interface"] in ("plan", "step"):
        plans = spec["interface"] == "plan"
        code, agent = with_agent(code, spec["function"], spec["observation_names"], plans=plans)
        usage = ["", *_USAGE.format(agent=agent).split("\n")]
    return _Draft(code, subject, spec, run["inputs"], _provenance(database, candidate, run), usage)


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


def _commented(lines: Sequence[str], mark: str = "#") -> str:
    """A model's name or a file's must not break out of its comment."""
    return "".join(f"{mark} {printable(line)}".rstrip() + "\n" for line in lines)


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
