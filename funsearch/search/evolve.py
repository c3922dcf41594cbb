"""`funsearch evolve`: from its arguments to a `Session`."""

import contextlib
import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from funsearch.cluster import open_sandbox
from funsearch.core import Notify
from funsearch.islands_db import DEFAULT_PATH, Database
from funsearch.search.config import read_config
from funsearch.search.preview import preview
from funsearch.search.progress import Progress
from funsearch.search.request import replay_request, search_request
from funsearch.search.session import Session
from funsearch.spec.model import Inputs
from funsearch.util.blocking import to_stderr, wait_for


def evolve(
    spec: str | Path | None = None,
    inputs: str | Path | Inputs | None = None,
    *,
    db: str | Path = DEFAULT_PATH,
    options: Mapping[str, str] | None = None,
    evaluator: str | Path | None = None,
    start_from: int | str | Path | Sequence[int | str | Path] | None = None,
    config: str | Path | None = None,
    serve: bool | None = None,
    replay: int | None = None,
    workers: int | None = None,
    ray: str | None = None,
    baseline: str | None = None,
    test: bool | None = None,
    new: bool = False,
    dry_run: bool = False,
    notify: Notify = to_stderr,
    progress: Progress | None = None,
    **settings: Any,
) -> dict[str, Any]:
    """Search for a better program, or resume the stored run with this spec and these settings.

    `settings` are the fields of `Settings`, `Budget` and `Endpoint`, such as `seed`, `samples` and
    `base_url`; `model` may be a list. `config` names a TOML file of more, which the keywords override.
    `start_from` names further seed programs. With `test=False`, no split but `train` is touched.
    `ray` is the address of a cluster to evaluate on. `progress` is kept up to date for a display.
    Returns what `--json` prints.
    """
    settings |= {"evaluator": evaluator, "start_from": start_from, "serve": serve or None}
    settings |= {"workers": workers, "ray": ray, "baseline": baseline, "test": test}
    given = _with_config(config, settings, options or {})
    workers, baseline, test = given.pop("workers", None), given.pop("baseline", None), given.pop("test", True)
    ray = given.pop("ray", None)
    if replay is None:
        request = search_request(spec, inputs, given, db, dry_run=dry_run)
    else:
        request = replay_request(db, replay, spec, inputs, given)
    if dry_run:
        return wait_for(preview(request))
    sandbox = open_sandbox(request.spec, workers, ray, notify)
    with contextlib.ExitStack() as stack:
        database = stack.enter_context(Database(db, write=True))
        database.check()
        if given.get("serve"):
            from funsearch.llm.servers import serving

            wait_for(preview(request))  # a broken seed must show before any download
            served = stack.enter_context(serving(notify, model=request.endpoints[0].model))
            endpoint = dataclasses.replace(request.endpoints[0], base_url=served.base_url, model=served.model)
            request = dataclasses.replace(request, endpoints=[endpoint])
        session = Session(request, database, progress or Progress(), notify)
        return wait_for(session.run(sandbox, baseline, bool(test), new))


def _with_config(
    config: str | Path | None, keywords: Mapping[str, Any], options: Mapping[str, str]
) -> dict[str, Any]:
    """The keywords that were given, over the file's."""
    given = {name: value for name, value in keywords.items() if value is not None}
    if config is None:
        return given | {"options": options}
    if Path(config).suffix in (".yaml", ".yml"):  # as OpenEvolve's own --config takes it
        return given | {"options": {"config": str(Path(config).absolute()), **options}}
    stored = read_config(Path(config))
    for name, rival in (("serve", "base_url"), ("base_url", "serve")):
        if name in given:
            stored.pop(rival, None)
    return stored | given | {"options": stored.get("options", {}) | dict(options)}
