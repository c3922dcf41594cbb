"""`funsearch steer`: add a hint or a program to a run, whether it is running or not."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from annotated_types import Len

from funsearch.core import FunsearchError, UsageError
from funsearch.evaluation import subjects
from funsearch.islands_db import DEFAULT_PATH, Database, Row, queries, steering
from funsearch.samplers.model.templates import MAX_CHARS, variables_of
from funsearch.sandbox.pool import Sandbox
from funsearch.search.config import Policy, listed
from funsearch.search.outcome import describe_steering
from funsearch.search.seeds import Seed, given_seed
from funsearch.spec.loader import Evaluator, SpecName, load_spec
from funsearch.spec.model import Inputs, Spec
from funsearch.util.blocking import wait_for
from funsearch.util.settings import checked_value


def steer(
    run: int | None = None,
    *,
    hint: str | Sequence[str] | None = None,
    add: Policy | Sequence[Policy] | None = None,
    db: str | Path = DEFAULT_PATH,
    spec: SpecName | None = None,
    inputs: Inputs | None = None,
    evaluator: Evaluator = None,
) -> dict[str, Any]:
    """Add hints or programs to a run, which stays the same run with its islands.

    A running search takes them in at once, and a stopped one when it is resumed.

    Args:
        run: by default, the latest.
        hint: advice that every later prompt carries.
        add: a program's file or id. It enters every island, as a seed does, and must run on `train`.
        db: the database.
        spec: with `inputs` and `evaluator`, as `evolve` was given them. Only `add` needs them, and only for
            a run that was made from a function.

    Returns:
        What `--json` prints: the `run`, whether it is `running`, and all that it was `steered` with.

    Raises:
        FunsearchError: there is no such run, it cannot take a hint, or a program fails. Nothing is added.
    """
    hints = [checked_value("hint", Annotated[str, Len(0, MAX_CHARS)], each).strip() for each in listed(hint)]
    policies = [checked_value("add", Policy, each) for each in listed(add)]
    if not (hints or policies) or not all(hints):
        raise UsageError("give a --hint with some text, or a program to --add")
    with Database(db) as database:
        row = queries.run(database, checked_value("run", int | None, run))
    if row["settings"]["replay"]:
        raise UsageError(f"run {row['id']} is a replay, which cannot be steered")
    if hints:
        _check_reads_hints(row)
    seeds = []
    if policies:
        inputs = inputs or subjects.read_inputs(row["inputs"])
        loaded = load_spec(spec or row["path"], inputs, options=row["options"], evaluator=evaluator)
        seeds = [given_seed(loaded, each, db, shown=row["sampler"] != "mutator") for each in policies]
        if "train" in loaded.splits:  # inputs that were given in Python are not stored
            wait_for(_check_programs(loaded, seeds))
    with Database(db, write=True) as database, database.transaction():
        for text in hints:
            steering.add(database, row["id"], steering.HINT, text.encode(errors="replace").decode())
        for seed in seeds:
            steering.add(database, row["id"], steering.PROGRAM, seed.source, seed.label)
        steered = [describe_steering(each) for each in steering.events(database, row["id"])]
    return {"run": row["id"], "running": row["state"] == "running", "steered": steered}


def _check_reads_hints(run: Row) -> None:
    if run["sampler"] == "mutator":
        raise UsageError(f"run {run['id']} is the built-in mutator's, which reads no hints: --add a program")
    template = run["settings"].get("prompt", {}).get("template")
    if template and not variables_of(template) & {"notes", "prompt", "bare"}:
        raise UsageError(f"the template of run {run['id']} has no {{{{ notes }}}}, where a hint would go")


async def _check_programs(spec: Spec, seeds: Sequence[Seed]) -> None:
    async with Sandbox(spec, 1) as sandbox:
        await sandbox.check_seed()
        for seed in seeds:
            if not (result := await sandbox.evaluate(seed.source)).ok:
                raise FunsearchError(
                    f"{seed.label} fails ({result.status}), so nothing was added. {result.error}"
                )
