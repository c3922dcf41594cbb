"""Which run a request means: the stored one with the same spec and settings, or a new one."""

import dataclasses
import hashlib
import json
import pickle
from dataclasses import dataclass
from typing import Any

from funsearch.code.fingerprint import fingerprint
from funsearch.core import FunsearchError, Notify, UsageError
from funsearch.evaluation.comparable import why_not_resumable
from funsearch.evaluation.probing.training import hardening_key
from funsearch.islands_db import Database, Row, queries
from funsearch.islands_db.runs import RunLog
from funsearch.samplers.model.templates import BUNDLED
from funsearch.search.budget import Allowance
from funsearch.search.request import Request
from funsearch.search.tally import Tally
from funsearch.strategies.choice import BUILT_IN
from funsearch.strategies.settings import Settings
from funsearch.util.hashing import short_hash
from funsearch.util.settings import changed

# An identity leaves out the settings that are at their defaults, so that a new setting orphans no run.
# These are the exceptions: release 0.1.0 wrote them for each of its strategies, used or not.
_ALWAYS = {
    "seed": 0,
    "islands": 10,
    "functions_per_prompt": 2,
    "samples_per_prompt": 4,
    "cluster_temperature": 0.1,
    "temperature_period": 30_000,
    "length_temperature": 1.0,
    "reset_period": 400,
    "tune_every": 0,
    "concurrency": 8,
}
_ALWAYS_IF_USED = (*_ALWAYS, "migration_period", "models_only")


def stored_settings(request: Request, resumed: Row | None) -> dict[str, Any]:
    """The `settings` column of `runs`."""
    if run := request.replayed:
        return {**run["settings"], "budget": request.budget.stored(), "replay": run["id"]}
    sampler = request.sampler
    endpoints = [endpoint.stored() for endpoint in sampler.endpoints]
    stored: dict[str, Any] = {
        "search": _search_settings(request),
        "budget": request.budget.stored(),
        "endpoint": next(iter(endpoints), None),
        "replay": None,
    }
    if len(endpoints) > 1:
        stored["models"] = endpoints
    if request.given:
        stored["from"] = [seed.label for seed in request.given]
    if request.by_model and (resumed is None or "prompt" in resumed["settings"]):  # see `alike`
        stored["prompt"] = changed(sampler.prompting)
    if request.by_model and not (endpoints and sampler.uses_our_prompts):
        stored["sampler"] = {"mode": sampler.mode, "parses_itself": not sampler.uses_our_prompts}
    return stored


def _search_settings(request: Request) -> dict[str, Any]:
    settings, name = request.settings, request.strategy.name
    values = dataclasses.asdict(settings)
    defaults = dataclasses.asdict(type(settings)()) | dataclasses.asdict(Settings())
    kept = {key: each for key, each in values.items() if key in _ALWAYS_IF_USED or each != defaults[key]}
    stored = {"strategy": name, **(_ALWAYS if name in BUILT_IN else {}), **kept}
    return dict(json.loads(json.dumps(stored, default=repr)))


def identity(request: Request, sampler: str | None) -> dict[str, Any]:
    """All that must stay the same for a run to go on. Budgets, addresses and worker counts may change."""
    if run := request.replayed:
        return {**json.loads(run["identity"]), "replay": run["id"]}
    spec, prompt = request.spec, request.sampler.prompting
    facts = _search_settings(request) | request.sampler.identity()
    facts |= {"sampler": sampler, "replay": None, "options": dict(spec.options), **changed(prompt)}
    del facts["concurrency"]
    if prompt.template:
        bundled = [name for name, text in BUNDLED.items() if text == prompt.template]
        facts["template"] = bundled[0] if bundled else short_hash(prompt.template)
    if request.by_model and not type(request.settings)().feedback:
        # Feedback is the default for a model, and so is left out here although the strategy's default is off.
        facts = _with_feedback(facts, None if request.settings.feedback else False)
    if request.settings.harden:
        facts["harden"] = hardening_key(spec)
    if request.strategy.parameters:
        facts["strategy_arguments"] = request.strategy.parameters
    if request.given:
        facts["from"] = [fingerprint(seed.source)[0] for seed in request.given]
    if spec.inputs is not None:
        literal = request.inputs is not None and request.inputs.startswith("[")
        data = str(request.inputs).encode(errors="replace") if literal else _pickled(spec.inputs)
        facts["inputs"] = hashlib.sha256(data).hexdigest()[:16]
    return dict(json.loads(json.dumps(facts, default=repr)))


def _pickled(inputs: Any) -> bytes:
    try:
        return pickle.dumps(inputs)
    except (pickle.PicklingError, AttributeError):  # a notebook's own functions or classes
        return short_hash(inputs).encode()


def _with_feedback(facts: dict[str, Any], value: bool | None) -> dict[str, Any]:
    others = {name: each for name, each in facts.items() if name != "feedback"}
    return others if value is None else others | {"feedback": value}


def _as_released(request: Request, facts: dict[str, Any]) -> dict[str, Any]:
    """The identity that release 0.1.0 gave these settings. Its prompts were bare, and without feedback."""
    facts = _with_feedback(facts, request.settings.feedback or None)
    return {name: value for name, value in facts.items() if (name, value) != ("template", "bare")}


def alike(runs: list[Row], request: Request, wanted: dict[str, Any]) -> list[Row]:
    """The runs with this identity, the best match last. A sampler of None stands for any model."""

    def has(run: Row, facts: dict[str, Any]) -> bool:
        return bool(json.loads(run["identity"]) == facts | {"sampler": facts["sampler"] or run["sampler"]})

    released = _as_released(request, wanted)  # that release stored no settings of the prompt
    older = [run for run in runs if "prompt" not in run["settings"] and has(run, released)]
    return [*older, *(run for run in runs if has(run, wanted))]


def find_run(database: Database, request: Request, wanted: dict[str, Any], notify: Notify) -> Row | None:
    """The run to resume. Raises `FunsearchError` if it is unfinished and its spec has since been edited."""
    spec = request.spec
    runs = queries.runs(database, spec.name)
    edited: list[tuple[Row, str]] = []
    chosen = request.config.run
    matches = [run for run in alike(runs, request, wanted) if chosen in (None, run["id"])]
    for run in reversed(matches):
        reason = why_not_resumable(database, run, spec, by_model=request.by_model)
        if reason is None:
            return run
        if run["path"] == str(spec.path):
            edited.append((run, reason))
    if chosen is not None and not edited:
        raise UsageError(f"run {chosen} has another spec or other settings")
    if edited:
        run, reason = edited[0]
        since = f"{spec.path.name}, or a file that it uses, has changed since run {run['id']}"
        if run["state"] != "finished":
            raise FunsearchError(
                f"{since}, which is unfinished, so its scores may no longer apply: {reason}. Nothing was"
                " lost. Undo the edit to resume it (the `specs` table has the old text), or start again with"
                " --new."
            )
        notify(f"{since}, so this is a new run: {reason}. The old one is kept.")
    elif runs:
        before = json.loads(runs[-1]["identity"])
        differing = [name for name in before | wanted if before.get(name) != wanted.get(name)]
        what = ", ".join(differing) or ("its function or evaluator" if spec.pickled else "spec file")
        if not (request.config.seeds and what == "seed"):
            notify(f"This is a new run: run {runs[-1]['id']} differs in {what}.")
    return None


def find_unselected(database: Database, request: Request, wanted: dict[str, Any]) -> Row | None:
    """A finished run that lacks only `--select`, so that its search need not be paid for again."""
    if request.replayed or "select" not in wanted:
        return None
    runs = [
        run for run in queries.runs(database, request.spec.name) if request.config.run in (None, run["id"])
    ]
    if alike(runs, request, wanted):
        return None
    plain = {name: value for name, value in wanted.items() if name != "select"}
    for run in reversed(alike(runs, request, plain)):
        is_done = run["state"] == "finished" and run["settings"]["budget"] == request.budget.stored()
        if is_done and why_not_resumable(database, run, request.spec, by_model=request.by_model) is None:
            return run
    return None


@dataclass(frozen=True)
class Standing:
    """How far a request has got."""

    run: int | None = None  # None for one that has not begun
    samples: int = 0
    seconds: float = 0.0
    tokens: int = 0
    cost: float = 0.0
    is_done: bool = False  # it is finished, and its budget allows no more


def standing(database: Database, request: Request, run: Row) -> Standing:
    """What is stored of `run`, held against the request's budget. Nothing is written."""
    log, tally = RunLog(database, run["id"]), Tally()
    for candidate in log.history():
        tally.count(candidate)
    tally.tokens, tally.cost = log.spent()
    tally.start_clock(run["seconds"])
    left = allowance(request, tally)
    is_done = run["state"] == "finished" and bool(left.reached() or left.spent())
    return Standing(run["id"], tally.samples, run["seconds"], tally.tokens, tally.cost, is_done)


def allowance(request: Request, tally: Tally) -> Allowance:
    if request.replayed:  # it ends where the stored run did, whose simplifications are among its asks
        return Allowance(request.budget, tally)
    simplify = request.settings.simplify if request.spec.form.language == "python" else 0
    optimum = request.spec.run.optimum if request.spec.inputs is None else None  # it is of the spec's own
    return Allowance(request.budget, tally, simplify, optimum)
