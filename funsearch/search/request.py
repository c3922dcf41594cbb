"""What a call of `evolve` asks for, checked before anything is started."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from funsearch.code.syntax import defines
from funsearch.core import CandidateFailure, FunsearchError, Reply, UsageError
from funsearch.evaluation import subjects
from funsearch.islands_db import Database, Row, queries
from funsearch.islands_db.runs import GIVEN_PREFIX, RunLog
from funsearch.llm.endpoint import Endpoint, resolve_base_url
from funsearch.samplers.model.whole import fenced, parse_whole_reply
from funsearch.samplers.mutator import can_mutate
from funsearch.search.seeds import Seed
from funsearch.search.settings import Budget, Settings, resolve
from funsearch.search.stages import Stages
from funsearch.spec.loader import load_spec
from funsearch.spec.model import Inputs, Spec

_ENDPOINT = [field.name for field in dataclasses.fields(Endpoint)]
_PRICES = ("input_price", "output_price")
_OUR_SAMPLERS = ("mutator", "tune", "simplify")
_PLACEHOLDER = "http://127.0.0.1/v1"  # never contacted: `--serve` replaces it, and a dry run sends nothing


@dataclass(frozen=True)
class Request:
    spec: Spec
    inputs: str | None  # as the run stores them
    settings: Settings
    budget: Budget
    endpoints: Sequence[Endpoint]  # one for each model; none for the mutator
    given: Sequence[Seed] = ()
    replayed: Row | None = None


def search_request(
    name: str | Path | None,
    inputs: str | Path | Inputs | None,
    given: Mapping[str, Any],
    db: str | Path,
    *,
    dry_run: bool = False,
) -> Request:
    """`given` holds the settings, and any of `options`, `evaluator`, `start_from` and `serve`."""
    if name is None:
        raise UsageError("name a SPEC, such as sparse_maze")
    others = {name: value for name, value in given.items() if name not in _ENDPOINT}
    options, evaluator = others.pop("options", None), others.pop("evaluator", None)
    spec = load_spec(name, subjects.as_inputs(inputs), options=options, evaluator=evaluator)
    spec.split("train")
    sampling = {name: value for name, value in given.items() if name in _ENDPOINT}
    endpoints = _endpoints(sampling, others.pop("serve", False), dry_run)
    seeds = [_given_seed(spec, policy, db) for policy in _listed(others.pop("start_from", None))]
    for seed in seeds if endpoints and spec.is_single else ():
        if not defines(seed.source, spec.function):  # a prompt shows it as a numbered version
            raise UsageError(
                f"for a model, {seed.label} must define `{spec.function}` with a top-level `def`"
            )
    settings, budget = resolve(spec, others, mutator=not endpoints)
    if len(endpoints) > 1 and not settings.is_adaptive:
        raise UsageError("several models need --strategy adaptive, which shares the samples among them")
    if not endpoints and not can_mutate(spec):
        raise UsageError(f"the built-in mutator cannot edit {spec.name}: name a model with --base-url")
    Stages(spec, settings)  # refuses what this spec cannot offer
    return Request(spec, subjects.describe_inputs(spec.inputs, inputs), settings, budget, endpoints, seeds)


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [] if value is None else [value]


def _given_seed(spec: Spec, policy: int | str | Path, db: str | Path) -> Seed:
    source = subjects.program_of(spec, policy, db)
    try:
        if spec.is_marked:  # as if a model had sent it: only its blocks count
            source = parse_whole_reply(spec, spec.seed, Reply(fenced(spec, source)))
    except CandidateFailure as failure:
        raise UsageError(f"{policy} does not fit {spec.name}: {failure}") from None
    return Seed(source, f"{GIVEN_PREFIX}{policy}")


def _endpoints(sampling: dict[str, Any], serve: bool, dry_run: bool) -> list[Endpoint]:
    urls, models = _listed(sampling.pop("base_url", None)), _listed(sampling.pop("model", None))
    if serve and (urls or len(models) > 1):
        raise UsageError("--serve starts a server of its own for one model, so it takes no --base-url")
    url = _PLACEHOLDER if serve else resolve_base_url(urls[0] if urls else None) or _PLACEHOLDER * dry_run
    if not url:
        if urls or models:
            raise UsageError(
                "a model needs an endpoint: give --base-url or --serve, or set FUNSEARCH_BASE_URL"
            )
        return []
    if len(models) > 1 and (len(set(models)) < len(models) or {"", *_OUR_SAMPLERS} & set(models)):
        raise UsageError(f"models need different names, and none of {', '.join(_OUR_SAMPLERS)}")
    each = [{"model": model} for model in models or [None]]
    for name in _PRICES:
        prices = _listed(sampling.pop(name, None)) or [0.0]
        if len(prices) not in (1, len(each)):
            raise UsageError(f"give --{name.replace('_', '-')} once, or once for each --model")
        for own, price in zip(each, prices * len(each), strict=False):
            own[name] = price
    sampling.setdefault("replicas", urls[1:])
    return [Endpoint(url, **sampling, **own) for own in each]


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
        seeds = [Seed(**row) for row in RunLog(database, run["id"]).given()]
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
    settings = Settings(**stored["search"])
    fixed = dataclasses.asdict(settings) | (stored["endpoint"] or {})
    for setting, value in given.items():
        repeated = setting in ("samples", "options") or _listed(value) == _listed(fixed.get(setting))
        if not repeated:
            raise UsageError(f"a replay takes its settings from run {id}, so {setting} cannot be changed")
    endpoints = [Endpoint(**each) for each in stored.get("models") or _listed(stored["endpoint"])]
    budget = Budget(samples=min(run["samples"], given.get("samples", run["samples"])))
    return Request(spec, run["inputs"], settings, budget, endpoints, seeds, run)
