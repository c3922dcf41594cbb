"""`funsearch evolve`: from its arguments to a `Session` for each seed."""

import contextlib
import dataclasses
from pathlib import Path
from typing import Any

from funsearch.cluster import open_sandbox
from funsearch.core import Notify
from funsearch.islands_db import DEFAULT_PATH, Database
from funsearch.sandbox.pool import Sandbox
from funsearch.search.config import configure
from funsearch.search.preview import preview
from funsearch.search.progress import Progress
from funsearch.search.replay import replay_request
from funsearch.search.request import Request, make_request
from funsearch.search.session import Session
from funsearch.spec.loader import Evaluator, SpecName
from funsearch.spec.model import Inputs
from funsearch.util.blocking import to_stderr, wait_for
from funsearch.util.settings import checked_value


def evolve(
    spec: SpecName | None = None,
    inputs: str | Path | Inputs | None = None,
    *,
    evaluator: Evaluator = None,
    strategy: Any = None,
    sampler: Any = None,
    sandbox: Any = None,
    db: str | Path = DEFAULT_PATH,
    config: str | Path | None = None,
    replay: int | None = None,
    new: bool = False,
    dry_run: bool = False,
    notify: Notify = to_stderr,
    progress: Progress | None = None,
    **settings: Any,
) -> dict[str, Any]:
    """Search for a better program, or resume the stored run with this spec and these settings.

    Args:
        spec: a spec file, a bundled spec's name, a Gymnasium id or another tool's task; with a callable
            `evaluator`, a function or its source.
        inputs: a plain spec's training inputs.
        evaluator: a callable that is handed the candidate function, or an OpenEvolve evaluator's file.
        strategy: `funsearch`, `adaptive`, `best-of-n`, or your own as a class, an object or `module:attr`.
        sampler: `mutator`, `model`, a function from prompt to reply, or your own as for `strategy`. By
            default a model if an endpoint is named, and else the mutator.
        sandbox: `local`, `ray`, or your own `Runner`, likewise.
        db: the database, which is made if need be.
        config: a TOML file of settings, which the keywords override.
        replay: the run to repeat from its stored replies.
        new: start another run instead of resuming.
        dry_run: return the first prompt, and send and store nothing.
        notify: receives warnings and notices.
        progress: is kept up to date, for a display.
        **settings: any other flag of the command, with underscores: `samples`, `seed`, `seeds`, `label`,
            `base_url`, `model`, `command`, `hint`, `template`, `workers`, `ray`, `baseline` and so on, and
            the names that `--set` takes. `--from` is `start_from`, `--no-test` is `test=False`, and
            `options`, `request` and `header` are dictionaries.

    Returns:
        What `--json` prints. With `seeds`, that of the first seed, and every seed's under `runs`.

    Raises:
        FunsearchError: an argument is wrong, the seed program fails, or the sampler fails for good. What
            was stored until then is kept, and the same call resumes it.
    """
    db, file = checked_value("db", str | Path, db), checked_value("config", str | Path | None, config)
    parts = {"evaluator": evaluator, "strategy": strategy, "sampler": sampler, "sandbox": sandbox}
    chosen = configure(settings | parts, file)
    if replay is None:
        request = make_request(spec, inputs, chosen, db, dry_run=dry_run)
    else:
        request = replay_request(db, checked_value("replay", int, replay), spec, inputs, chosen)
    for warning in request.spec.warnings:
        notify(warning)
    if dry_run:
        return wait_for(preview(request))
    pool = open_sandbox(request.spec, chosen.workers, chosen.ray, notify, chosen.sandbox)
    with contextlib.ExitStack() as stack:
        database = stack.enter_context(Database(db, write=True))
        database.check()
        if chosen.serve:
            request = _served(request, stack, notify)
        runs = wait_for(_run_each_seed(request, database, pool, progress or Progress(), notify, new))
    return runs[0] if chosen.seeds is None else runs[0] | {"runs": runs}


def _served(request: Request, stack: contextlib.ExitStack, notify: Notify) -> Request:
    """The request with the address of a local server, which runs until `stack` closes."""
    from funsearch.llm.servers import serving

    wait_for(preview(request))  # a broken seed must show before any download
    (endpoint,) = request.sampler.endpoints
    served = stack.enter_context(serving(notify, model=endpoint.model))
    endpoint = dataclasses.replace(endpoint, base_url=served.base_url, model=served.model)
    return dataclasses.replace(request, sampler=dataclasses.replace(request.sampler, endpoints=[endpoint]))


async def _run_each_seed(
    request: Request, database: Database, pool: Sandbox, progress: Progress, notify: Notify, new: bool
) -> list[dict[str, Any]]:
    """One run after another. What holds for them all, such as the kind of sandbox, is said once."""
    first, *others = request.each_seed()
    said: set[str] = set()

    def remember(notice: str) -> None:
        said.add(notice)
        notify(notice)

    def if_new(notice: str) -> None:
        if notice not in said:
            notify(notice)

    async with pool as sandbox:
        results = [await Session(first, database, sandbox, progress, remember).run(new)]
        results += [await Session(each, database, sandbox, progress, if_new).run(new) for each in others]
    return results
