"""`evolve --harden`: whenever the best program solves all that it has met, train on instances that it fails.

Each addition begins a round. Scores of different rounds cover different instances, so the leaders are scored
again and stored as the round's seeds, and the strategy starts afresh from them. All that a round adds is in
its event, from which a run resumes and replays.
"""

import asyncio
import dataclasses
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from random import Random
from typing import Any

from funsearch.core import Ask, Candidate, Edit, Evaluation, UsageError
from funsearch.core.instances import Instance
from funsearch.evaluation.probing import failures, saved
from funsearch.evaluation.probing.prober import Prober
from funsearch.evaluation.probing.shrinking import shrink
from funsearch.evaluation.probing.space import solved_score
from funsearch.evaluation.probing.training import TestedInstances, hardening_space
from funsearch.evaluation.probing.trials import Budget, Trial, Trials
from funsearch.evaluation.seeds import is_solved
from funsearch.evaluation.subjects import Subject
from funsearch.islands_db.queries import HARDEN, PROBE
from funsearch.islands_db.runs import RESCORE, RunLog
from funsearch.search.evaluator import Evaluator
from funsearch.search.leaders import leaders
from funsearch.search.tally import Tally
from funsearch.spec.model import Spec
from funsearch.strategies.pictures import cropped
from funsearch.strategies.protocol import Event, Strategy
from funsearch.strategies.settings import Settings

MAX_ADDED = 48  # every later evaluation pays for each
_PER_ROUND = 4
_PROBE = Budget(instances=400, work=800_000)
_SHRINKING = Budget(instances=500, work=400_000)
_REPAIRS = 8  # samples that may go to a best program that its new instances broke


@dataclass(frozen=True)
class Finding:
    """What one probe of the best program came to. Without `instances` the run goes on as it was."""

    probed: Candidate
    message: str
    data: dict[str, Any]  # for its event
    instances: Sequence[Instance] = ()
    rescored: Sequence[tuple[Candidate, Evaluation]] = ()


def check_hardening(spec: Spec, settings: Settings) -> None:
    """Raises `UsageError` unless a search with these settings can be hardened on `spec`."""
    if hardening_space(spec).plays and solved_score(spec) is None:
        raise UsageError(f"harden needs to know a failure: give `solved=` to @funsearch.run in {spec.name}")
    if spec.run.reduce != "mean":
        raise UsageError(f"harden needs a spec that averages its instances, unlike {spec.name}")
    if settings.fresh:
        raise UsageError("harden tries a best program on new instances already, so it takes no fresh")


class Hardening:
    """A run's rounds so far, and the search for its next."""

    def __init__(self, log: RunLog, evaluator: Evaluator, seed: int, *, by_model: bool) -> None:
        self._log, self._evaluator, self._seed, self._by_model = log, evaluator, seed, by_model
        self._solved = solved_score(evaluator.sandbox.spec)
        self.rounds = [event["data"] for event in log.events(HARDEN)]
        self._passed = {event["data"]["candidate"] for event in log.events(PROBE)}
        self._tested: TestedInstances | None = None
        evaluator.added = tuple(saved.from_json(each) for data in self.rounds for each in data["instances"])

    def is_due(self, tally: Tally) -> bool:
        best = tally.best
        if best is None or best.id in self._passed or len(self._evaluator.added) >= MAX_ADDED:
            return False
        return self._solved is None or is_solved(min(best.scores), self._solved)

    async def find(self, tally: Tally) -> Finding:
        """Probe the best program. Nothing is stored, and nothing changes, until `record`."""
        assert tally.best is not None and tally.seed is not None
        best, rng = tally.best, Random(f"harden {self._seed} {tally.rows}")
        trials = await self._probe(best, rng)
        data: dict[str, Any] = {"tried": len(trials.done), "steps": trials.steps}
        data["cpu_seconds"] = trials.spent.cpu_seconds
        if not (easiest := trials.easiest_failure()):
            return Finding(best, f"candidate {best.id} solves {len(trials.done):,} new instances", data)
        # The easiest failure teaches a model most, and harder ones tell programs apart best.
        others = [each.instance for each in trials.failures if each is not easiest]
        count = min(_PER_ROUND - 1, len(others), MAX_ADDED - len(self._evaluator.added) - 1)
        instances = [easiest.instance, *rng.sample(others, count)]
        programs = {each.source: each for each in [tally.seed, *leaders(self._log)] if each.source}
        rescored = await self._rescore(list(programs.values()), instances)
        where = ", ".join(trials.space.label(*pair) for pair in easiest.instance.parameters)
        failed = f"candidate {best.id} fails {len(trials.failures)} of {len(trials.done):,} new instances"
        failed += f" (the easiest: {where})" if where else ""
        if not (self._by_model or any(result.ok for _, result in rescored)):
            return Finding(best, f"{failed}. They would leave the mutator no working program", data)
        data["note"] = await self._note(trials, easiest) if self._by_model else ""
        return Finding(
            best, f"{failed}; training now includes {len(instances)} of them", data, instances, rescored
        )

    def record(self, found: Finding, tally: Tally) -> None:
        """Store its event. Call it in one transaction with storing the rescored programs."""
        data = found.data | {"candidate": found.probed.id}
        if found.instances:
            data |= {"instances": [saved.as_json(each) for each in found.instances], "after": tally.rows}
            self.rounds.append(data)
            self._evaluator.added += tuple(found.instances)
            self._log.round += 1
        else:
            self._passed.add(found.probed.id)
        self._log.add_event(tally.samples, HARDEN if found.instances else PROBE, found.message, data)

    async def _probe(self, program: Candidate, rng: Random) -> Trials:
        sandbox, subject = self._evaluator.sandbox, Subject(program.id, "", "", program.source)
        tested = self._tested = self._tested or TestedInstances(hardening_space(sandbox.spec))
        trials = Trials(sandbox, subject, tested.space, self._solved, _PROBE, tested)
        prober = Prober(trials, rng)
        with trials.share(0.75):
            await prober.hunt()
        await prober.shrink_parameters()
        return trials

    async def _rescore(
        self, programs: Sequence[Candidate], instances: Sequence[Instance]
    ) -> list[tuple[Candidate, Evaluation]]:
        added = (*self._evaluator.added, *instances)
        results = await asyncio.gather(
            *(self._evaluator.evaluate_on(each.source, added) for each in programs)
        )
        return list(zip(programs, results, strict=True))

    async def _note(self, trials: Trials, failure: Trial) -> str:
        instance, _ = await shrink(trials, failure, _SHRINKING)
        facts = await failures.explain(trials, instance)
        opening = (
            "Training now also has new instances on which the best program so far failed. This is the"
            f" simplest such failure ({facts['where']}). Remove its cause; do not special-case it."
        )
        return "\n".join(
            filter(None, [opening, failures.in_words(facts), cropped(facts["picture"]), facts["trace"]])
        )


class RecordedHardening(Hardening):
    """Repeats the rounds of a stored run. `twin` gives the new candidate for a stored one's id."""

    def __init__(
        self, log: RunLog, evaluator: Evaluator, stored: RunLog, twin: Callable[[int], Candidate]
    ) -> None:
        super().__init__(log, evaluator, 0, by_model=False)
        self._events, self._twin = stored.events(HARDEN), twin
        self._rescored = [each for each in stored.history() if each.origin == RESCORE]

    def is_due(self, tally: Tally) -> bool:
        return any(event["data"]["after"] == tally.rows for event in self._events[len(self.rounds) :][:1])

    async def find(self, tally: Tally) -> Finding:
        number = len(self.rounds) + 1
        data = self._events[number - 1]["data"] | {"steps": 0, "cpu_seconds": 0}
        instances = [saved.from_json(each) for each in data["instances"]]
        programs = [self._twin(each.parents[0]) for each in self._rescored if each.round == number]
        message = f"training now includes {len(instances)} more instances, as in the replayed run"
        rescored = await self._rescore(programs, instances)
        return Finding(self._twin(data["candidate"]), message, data, instances, rescored)


class InRounds:
    """A strategy that is built anew for each round, and whose models are told of that round's failure."""

    def __init__(self, build: Callable[[], Strategy], hardening: Hardening, models: Sequence[str]) -> None:
        self._build, self._rounds = build, hardening.rounds
        self._readers = {"", *models} if models else set()
        self._strategy, self._round = build(), 0
        self._broken: Candidate | None = None  # the probed program, while no repair of it works
        self._repairs = 0

    def ask(self, samples: range, pending: Collection[Ask] = ()) -> Sequence[Ask]:
        asks = zip(samples, self._strategy.ask(samples, pending), strict=True)
        return [
            self._noted(*pair) if self._round and pair[1].sampler in self._readers else pair[1]
            for pair in asks
        ]

    def tell(self, candidate: Candidate) -> Sequence[Event]:
        if candidate.round != self._round:
            self._strategy, self._round, self._broken, self._repairs = self._build(), candidate.round, None, 0
        if candidate.origin == RESCORE:
            if candidate.fitness is None and candidate.parents == (
                self._rounds[self._round - 1]["candidate"],
            ):
                self._broken = candidate
        elif self._broken and self._broken.id in candidate.parents:
            self._repairs += 1
            if candidate.fitness is not None or self._repairs == _REPAIRS:
                self._broken = None
        return self._strategy.tell(candidate)

    def bests(self) -> Sequence[Candidate]:
        return self._strategy.bests()

    def _noted(self, sample: int, ask: Ask) -> Ask:
        """An exception on a new instance leaves a program without a score, so no strategy would choose it."""
        note = self._rounds[self._round - 1]["note"]
        if self._broken and (sample % 2 or not ask.parents):
            request = "The last program shown is that one. Correct it, and keep its idea."
            return Ask(ask.island, (self._broken,), Edit.REPAIR, ask.sampler, f"{note}\n{request}")
        notes, prompt = ("\n\n".join(filter(None, [text, note])) for text in (ask.notes, ask.prompt))
        return dataclasses.replace(ask, notes=notes, prompt=prompt if ask.prompt else "")


def describe_hardening(log: RunLog) -> dict[str, Any]:
    """The `hardened` of `evolve --json`."""
    rounds, passed = log.events(HARDEN), log.events(PROBE)
    return {
        "probes": len(rounds) + len(passed),
        "tried": sum(event["data"]["tried"] for event in [*rounds, *passed]),
        "rounds": len(rounds),
        "instances": [each for event in rounds for each in event["data"]["instances"]],
    }
