"""A configuration joined with its spec: all that one run needs, checked before anything is started."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from funsearch.core import UsageError
from funsearch.evaluation import subjects
from funsearch.islands_db import Row
from funsearch.llm.endpoint import Endpoint, resolve_base_url
from funsearch.samplers.choice import SamplerChoice, asks_for, find_sampler
from funsearch.samplers.model.prompt import check_prompts
from funsearch.samplers.mutator import can_mutate
from funsearch.search.budget import Budget
from funsearch.search.config import NO_ADDRESS, Config, listed, search_settings
from funsearch.search.hardening import check_hardening
from funsearch.search.seeds import Seed, given_seed
from funsearch.search.stages import Stages
from funsearch.spec.loader import SpecName, load_spec
from funsearch.spec.model import Inputs, Spec
from funsearch.strategies.choice import StrategyChoice, choose_strategy
from funsearch.strategies.settings import Settings
from funsearch.util.settings import changed, checked, checked_value, names, refuse_unknown

MODEL_SAMPLES = 200
MODEL_TUNING = 20  # a model's samples are few and dear, so tuning comes more often than for the mutator
MUTATOR_SAMPLES = 1_000
RESERVED_NAMES = ("mutator", "tune", "simplify")
_PRICES = ("input_price", "output_price")
_NEVER_IGNORED = ("request", "header", "reasoning_effort")


@dataclass(frozen=True)
class Request:
    spec: Spec
    inputs: str | None  # as the run stores them
    config: Config
    strategy: StrategyChoice
    settings: Settings
    budget: Budget
    sampler: SamplerChoice
    given: Sequence[Seed] = ()
    replayed: Row | None = None  # the run that this one repeats

    @property
    def by_model(self) -> bool:
        """Whether programs come from a model or from what stands in for one, and not from the mutator."""
        return not self.sampler.is_mutator

    def each_seed(self) -> list["Request"]:
        """One request for each of the configuration's `seeds`."""
        first = self.settings.seed
        return [
            dataclasses.replace(self, settings=dataclasses.replace(self.settings, seed=seed))
            for seed in range(first, first + (self.config.seeds or 1))
        ]


def make_request(
    name: Spec | SpecName | None,
    inputs: str | Path | Inputs | None,
    config: Config,
    db: str | Path,
    *,
    dry_run: bool = False,
) -> Request:
    """Load the spec, fill in the defaults and refuse what cannot work. Nothing is stored or sent.

    `db` is read only for seeds that are given by id. For a `dry_run`, a model is assumed where none is named.
    """
    if name is None:
        raise UsageError("name a SPEC, such as sparse_maze")
    if isinstance(name, Spec):
        spec = name
    else:
        spec = load_spec(name, subjects.as_inputs(inputs), options=config.options, evaluator=config.evaluator)
    spec.split("train")
    sampler = _sampler(config, dry_run)
    strategy, settings, budget = resolve(spec, config, sampler)
    if len(sampler.endpoints) > 1 and not settings.mixes_samplers:
        raise UsageError("several models need --strategy adaptive, which shares the samples among them")
    if sampler.is_mutator and not spec.has_seed_body:
        raise UsageError(
            f"`{spec.function}` has no body for the built-in mutator to edit: write a first version, or name"
            " a model with --base-url or a sampler"
        )
    if sampler.is_mutator and not can_mutate(spec):
        raise UsageError(f"the built-in mutator cannot edit {spec.name}: name a model with --base-url")
    check_prompts(spec, sampler.mode, config.prompt)
    Stages(spec, settings)  # refuses what this spec cannot offer
    if settings.harden:
        check_hardening(spec, settings)
    if settings.select not in spec.splits:
        raise UsageError(f"{spec.name} has no split named {settings.select} to select on")
    seeds = [given_seed(spec, each, db, shown=not sampler.is_mutator) for each in listed(config.start_from)]
    described = subjects.describe_inputs(spec.inputs, inputs)
    return Request(spec, described, config, strategy, settings, budget, sampler, seeds)


def resolve(spec: Spec, config: Config, sampler: SamplerChoice) -> tuple[StrategyChoice, Settings, Budget]:
    """What the user gave, over the spec's choices for the mutator, over the strategy's defaults."""
    known = ["strategy", *search_settings(config.strategy), *names(Budget)]
    refuse_unknown(spec.run.search, known, "search setting")
    defaults: dict[str, Any] = {"samples": MUTATOR_SAMPLES, **spec.run.search}
    if not sampler.is_mutator:
        defaults = {"samples": MODEL_SAMPLES, "feedback": True}
    strategy = choose_strategy(
        defaults.get("strategy", "funsearch") if config.strategy is None else config.strategy
    )
    kind = strategy.settings
    if not sampler.is_mutator:
        if spec.run.search.get("tune_every") and not kind.mixes_samplers:
            defaults["tune_every"] = MODEL_TUNING
        if sampler.takes_turns:
            defaults["concurrency"] = 1
    if kind.is_control:
        defaults.pop("islands", None)
    used = [name for name in names(kind) if name not in kind.unused]
    for name in config.search:
        if name not in used:
            raise UsageError(f"the strategy {strategy.name} has no use for {name}")
    settings = checked(kind, _among(defaults, used) | dict(config.search))

    limits = changed(config.budget)
    if limits.keys() & {"time", "evaluations", *(() if sampler.is_mutator else ("tokens", "cost"))}:
        del defaults["samples"]  # the run has an end already
    return strategy, settings, checked(Budget, _among(defaults, names(Budget)) | limits)


def _among(values: Mapping[str, Any], wanted: Sequence[str]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if name in wanted}


def _sampler(config: Config, dry_run: bool) -> SamplerChoice:
    """The one that was named, or else a model if an endpoint is named, or else the mutator."""
    given = {name: value for name, value in config.endpoint.items() if listed(value)}
    named_url = resolve_base_url(next(iter(listed(given.get("base_url"))), None))
    url = NO_ADDRESS if config.serve else named_url or (NO_ADDRESS if dry_run else None)
    usual = (
        "command" if config.command else "model" if url or given.keys() & {"model", "base_url"} else "mutator"
    )
    source = find_sampler(usual if config.sampler is None else config.sampler)
    if asks_for(source, "command") != bool(config.command):
        raise UsageError("--command goes with the sampler `command`, and with no other")
    shared = Endpoint(NO_ADDRESS, **_among(given, ("mode", "request_timeout")))
    choice = SamplerChoice(
        source,
        command=config.command,
        mode=shared.mode,
        timeout=shared.request_timeout,
        prompting=config.prompt,
    )
    if asks_for(source, "endpoint"):
        if not url:
            raise UsageError(
                "a model needs an endpoint: give --base-url or --serve, or set FUNSEARCH_BASE_URL"
            )
        return dataclasses.replace(choice, endpoints=_endpoints(url, given, config.serve))
    _refuse_unused(config, given, choice)
    return dataclasses.replace(choice, name=checked_value("model", str | None, given.get("model")))


def _refuse_unused(config: Config, given: Mapping[str, Any], sampler: SamplerChoice) -> None:
    """Refuse the settings of a model that this sampler, which has no endpoint, would pass over."""
    if config.command:
        allowed = ["mode", "request_timeout"]
    elif not sampler.is_mutator:
        allowed = ["mode", "model"]  # which then names it
    elif config.sampler is None:  # one command line serves with and without FUNSEARCH_BASE_URL
        allowed = [name for name in names(Endpoint) if name not in _NEVER_IGNORED]
    else:
        allowed = []
    for name in [*given, *(["serve"] if config.serve else [])]:
        if name not in allowed:
            raise UsageError(f"{name} is a setting of an endpoint, and this run's sampler uses none")
    if not sampler.uses_our_prompts and (unread := changed(config.prompt)):
        raise UsageError(f"a {min(unread)} shapes a model's prompts, and this run's sampler reads none")


def _endpoints(url: str, given: dict[str, Any], serve: bool) -> list[Endpoint]:
    urls, models = listed(given.pop("base_url", None)), listed(given.pop("model", None))
    if serve and (urls or len(models) > 1):
        raise UsageError("--serve starts a server of its own for one model, so it takes no --base-url")
    if len(models) > 1 and (len(set(models)) < len(models) or {"", *RESERVED_NAMES} & set(models)):
        raise UsageError(f"models need different names, and none of {', '.join(RESERVED_NAMES)}")
    each = [{"model": model} for model in models or [None]]
    for name in _PRICES:
        prices = listed(given.pop(name, None)) or [0.0]
        if len(prices) not in (1, len(each)):
            raise UsageError(f"give --{name.replace('_', '-')} once, or once for each --model")
        for own, price in zip(each, prices * len(each), strict=False):
            own[name] = price
    given.setdefault("replicas", urls[1:])
    return [Endpoint(url, **given, **own) for own in each]
