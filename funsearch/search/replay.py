"""Repeating a stored run with no model: its asks, prompts and replies, in their stored order.

Nothing is asked of the strategy and no prompt is written again, so a run replays whatever has changed in
either, and without the strategy or sampler that the user supplied. Every program is evaluated again.
"""

import dataclasses
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from funsearch.core import (
    Ask,
    Candidate,
    CandidateFailure,
    FunsearchError,
    Reply,
    Sampler,
    Status,
    UsageError,
)
from funsearch.evaluation import subjects
from funsearch.evaluation.comparable import why_not_comparable
from funsearch.islands_db import Database, Row, queries, steering
from funsearch.islands_db.runs import RunLog
from funsearch.samplers.choice import BUILT_IN as SAMPLERS
from funsearch.samplers.choice import SamplerChoice
from funsearch.samplers.model.sampler import PromptedSampler
from funsearch.search.budget import Budget
from funsearch.search.config import Config, listed
from funsearch.search.loop import sample_seed
from funsearch.search.request import Request
from funsearch.search.seeds import Seed
from funsearch.spec.loader import SpecName, load_spec
from funsearch.spec.model import Inputs
from funsearch.strategies.choice import BUILT_IN as STRATEGIES
from funsearch.strategies.choice import StrategyChoice, choose_strategy
from funsearch.strategies.protocol import Event, Strategy
from funsearch.strategies.settings import Settings
from funsearch.util.settings import changed, checked, names


def replay_request(
    db: str | Path, id: int, name: SpecName | None, inputs: str | Path | Inputs | None, config: Config
) -> Request:
    """The request that repeats run `id`. Without a spec's `name`, its text comes from the database."""
    with Database(db) as database:
        run = queries.run(database, id)
        text = None if name else queries.spec(database, run["spec_id"])["text"]
        seeds = [Seed(**row) for row in RunLog(database, run["id"]).given()]
        values = subjects.as_inputs(inputs) or subjects.read_inputs(run["inputs"])
        evaluator = config.evaluator if callable(config.evaluator) else None
        spec = load_spec(name or run["path"], values, options=run["options"], text=text, evaluator=evaluator)
        other_spec = spec.digest != run["digest"] and why_not_comparable(database, run, spec)
    if other_spec or subjects.describe_inputs(spec.inputs, inputs) not in (run["inputs"], None):
        raise FunsearchError(
            f"run {id} used another spec or other inputs. Leave SPEC out to replay it as stored"
        )
    stored = run["settings"]
    _refuse_changes(run, config)
    if run["strategy"] in STRATEGIES:
        strategy = choose_strategy(run["strategy"])
    else:
        strategy = StrategyChoice(run["strategy"], Settings, STRATEGIES["best-of-n"])  # keeps the best
    kind = strategy.settings
    known = dataclasses.asdict(Settings()) | stored["search"]  # parts that are off are not stored
    settings = checked(kind, {name: value for name, value in known.items() if name in names(kind)})
    mode = (stored["endpoint"] or stored.get("sampler") or {}).get("mode", "chat")
    sampler = SamplerChoice(SAMPLERS["mutator" if run["sampler"] == "mutator" else "model"], mode=mode)
    limit = config.budget.samples
    budget = Budget(samples=run["samples"] if limit is None else min(run["samples"], limit))
    return Request(spec, run["inputs"], config, strategy, settings, budget, sampler, seeds, run)


def _refuse_changes(run: Row, config: Config) -> None:
    stored = run["settings"]
    fixed = dataclasses.asdict(Settings()) | stored["search"] | (stored["endpoint"] or {})
    fixed |= stored.get("prompt", {})
    given = {**config.search, **config.endpoint, **changed(config.budget), **changed(config.prompt)}
    others = ("strategy", "sampler", "command", "serve", "start_from", "seeds")
    given |= {name: value for name in others if (value := getattr(config, name))}
    for name, value in given.items():
        if name not in ("samples", "header") and listed(value) != listed(fixed.get(name)):
            raise UsageError(f"a replay takes its settings from run {run['id']}, so {name} cannot be changed")


class Recording:
    """The first `samples` of a stored run, as a `Schedule` and as a `Strategy`."""

    follower: Strategy  # it hears of every candidate, so that the islands' events are stored again

    def __init__(self, log: RunLog, samples: int) -> None:
        self.log = log
        self._history = list(log.history())
        self.by_sample = {each.sample: each for each in self._history if each.sample}
        self._order = list(self.by_sample)[:samples]
        self._included = set(self._order)
        self._prompts = {prompt.samples.start: prompt for prompt in log.prompts()}
        self._seeds = iter([each for each in self._history if not each.sample])
        self._twins: dict[int, Candidate] = {}  # the new candidate for each stored one, by the latter's id
        self._differing: list[int] = []  # the samples whose fitness is not the stored one

    def basis(self, first_sample: int) -> int | None:
        return self._prompts[first_sample].basis if first_sample in self._prompts else None

    def next_sample(self, stored: int) -> int:
        return self._order[stored] if stored < len(self._order) else 0

    def includes(self, sample: int) -> bool:
        return sample in self._included

    def ask(self, samples: range, pending: Collection[Ask] = ()) -> Sequence[Ask]:
        prompt = self._prompts[samples.start]
        parents = tuple(self._twins[each.id] for each in prompt.ask.parents)
        for before, now in zip(prompt.ask.parents, parents, strict=True):
            if before.fitness not in (None, now.fitness):
                outcome = f"fails ({now.status})" if now.fitness is None else f"has the fitness {now.fitness}"
                raise FunsearchError(
                    f"the replay left run {self.log.run} at sample {samples.start}: its parent, candidate"
                    f" {before.id}, now {outcome} and had {before.fitness}"
                )
        return [dataclasses.replace(prompt.ask, parents=parents, prompt=prompt.text)] * len(prompt.samples)

    def tell(self, candidate: Candidate) -> Sequence[Event]:
        stored = self.by_sample[candidate.sample] if candidate.sample else next(self._seeds)
        self._twins[stored.id] = candidate
        if candidate.fitness != stored.fitness:
            self._differing.append(candidate.sample)
        return self.follower.tell(candidate)

    def bests(self) -> Sequence[Candidate]:
        return self.follower.bests()

    def twin(self, id: int) -> Candidate:
        """The new candidate for a stored one."""
        return self._twins[id]

    def warning(self) -> str | None:
        if not self._differing:
            return None
        return (
            f"Warning: {len(self._differing):,} programs did not score as in run {self.log.run}, first at"
            f" sample {self._differing[0]}. With these scores, the search might have gone another way."
        )

    def steer(self, log: RunLog) -> list[int]:
        """Give the new run the stored one's hints and programs. Returns when each is to take effect."""
        rows = [row for row in steering.events(log.database, self.log.run) if row["sample"] is not None]
        rows = [row for row in rows if row["sample"] <= len(self._order)]
        copied = steering.events(log.database, log.run)
        for row in rows[len(copied) :]:
            steering.add(log.database, log.run, row["kind"], row["text"], row["label"])
        return [row["sample"] for row in rows[sum(row["sample"] is not None for row in copied) :]]


class RecordedSampler(PromptedSampler):
    """Gives a stored run's replies again."""

    def __init__(self, request: Request, recording: Recording, name: str, parses: bool) -> None:
        """Unless it `parses` a reply as a model's, the program is the stored one."""
        super().__init__(request.spec, request.sampler.mode)
        self.name, self._log, self._parses = name, recording.log, parses
        own = [each for each in recording.by_sample.values() if each.sampler == name]
        self.origin = own[0].origin if own else self.origin
        self._stored = {sample_seed(request.settings.seed, each.sample): each for each in own}
        self._programs: dict[str, Candidate] = {}  # by their reply

    def prompt(self, ask: Ask) -> str:
        return ask.prompt

    async def sample(self, ask: Ask, prompt: str, seed: int) -> Reply:
        stored = self._stored[seed]
        reply = self._log.reply(stored.sample) or (Reply(stored.source) if stored.source else None)
        if reply is None:
            raise CandidateFailure(Status.UNPARSED, stored.error)
        self._programs[reply.content] = stored
        return reply

    def parse(self, ask: Ask, reply: Reply) -> str:
        if self._parses:
            return super().parse(ask, reply)
        if not (stored := self._programs[reply.content]).source:
            raise CandidateFailure(stored.status, stored.error)
        return stored.source


def recorded_samplers(request: Request, recording: Recording) -> list[Sampler]:
    """One for each model of the run that `request` repeats."""
    assert request.replayed is not None
    stored: dict[str, Any] = request.replayed["settings"]
    models = [each["model"] for each in stored.get("models", ())] or [request.replayed["sampler"]]
    parses = not stored.get("sampler", {}).get("parses_itself")
    return [RecordedSampler(request, recording, name, parses) for name in models]
