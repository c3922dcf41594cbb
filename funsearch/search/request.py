"""What a call of `evolve` asks for, checked before anything is started."""

import dataclasses
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from funsearch import subjects
from funsearch.core import FunsearchError, UsageError, unknown
from funsearch.islands_db import Database, Row, queries
from funsearch.samplers.model import Endpoint, resolve_base_url
from funsearch.search.islands import Islands
from funsearch.search.settings import Budget, Settings, resolve
from funsearch.search.strategy import Strategy
from funsearch.spec.loader import load_spec
from funsearch.spec.model import Inputs, Spec

STRATEGIES: dict[str, Callable[[Settings], Strategy]] = {"funsearch": Islands}
_ENDPOINT = [field.name for field in dataclasses.fields(Endpoint)]


@dataclass(frozen=True)
class Request:
    spec: Spec
    inputs: str | None  # as the run stores them
    settings: Settings
    budget: Budget
    endpoint: Endpoint | None
    replayed: Row | None = None


def search_request(
    name: str | Path | None,
    inputs: str | Path | Inputs | None,
    options: Mapping[str, str] | None,
    given: Mapping[str, Any],
    serve: bool,
) -> Request:
    if name is None:
        raise UsageError("name a SPEC, such as sparse_maze")
    spec = load_spec(name, subjects.as_inputs(inputs), options=options)
    spec.split("train")
    sampling = {name: value for name, value in given.items() if name in _ENDPOINT}
    if serve and "base_url" in sampling:
        raise UsageError("--serve starts a server of its own, so it takes no --base-url")
    url = "http://127.0.0.1/v1" if serve else resolve_base_url(sampling.pop("base_url", None))
    if url is None and ("base_url" in given or "model" in given):
        raise UsageError("a model needs an endpoint: give --base-url or --serve, or set FUNSEARCH_BASE_URL")
    others = {name: value for name, value in given.items() if name not in _ENDPOINT}
    settings, budget = resolve(spec, others, mutator=url is None)
    if settings.strategy not in STRATEGIES:
        raise UsageError(unknown("strategy", settings.strategy, STRATEGIES))
    endpoint = Endpoint(url, **sampling) if url else None
    return Request(spec, subjects.describe_inputs(spec.inputs, inputs), settings, budget, endpoint)


def replay_request(
    db: str | Path,
    id: int,
    name: str | Path | None,
    inputs: str | Path | Inputs | None,
    given: Mapping[str, Any],
) -> Request:
    with Database(db) as database:
        run = queries.run(database, id)
        text = None if name else queries.spec(database, run["spec_id"])["text"]
    values = subjects.as_inputs(inputs) or subjects.read_inputs(run["inputs"])
    spec = load_spec(name or run["path"], values, options=run["options"], text=text)
    if spec.digest != run["digest"] or subjects.describe_inputs(spec.inputs, inputs) not in (
        run["inputs"],
        None,
    ):
        raise FunsearchError(
            f"run {id} used another spec or other inputs. Leave SPEC out to replay it as stored"
        )
    stored = run["settings"]
    for setting, value in given.items():
        if setting != "samples" and value != (stored["search"] | (stored["endpoint"] or {})).get(setting):
            raise UsageError(f"a replay takes its settings from run {id}, so {setting} cannot be changed")
    endpoint = stored["endpoint"] and Endpoint(**stored["endpoint"])
    budget = Budget(samples=min(run["samples"], given.get("samples", run["samples"])))
    return Request(spec, run["inputs"], Settings(**stored["search"]), budget, endpoint, run)
