"""A command's work on a run: check the seeds and the endpoint, search, and test the best program."""

import asyncio
import contextlib
import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from funsearch import __version__
from funsearch.code.fingerprint import fingerprint
from funsearch.core import Edit, Evaluation, FunsearchError, Notify, Sampler, UsageError
from funsearch.evaluation import assess, measure, subjects
from funsearch.islands_db import Database, Row, queries
from funsearch.islands_db.provenance import unadjusted
from funsearch.islands_db.runs import GIVEN, GIVEN_PREFIX, RunLog, add_spec
from funsearch.samplers.model.sampler import ModelSampler
from funsearch.samplers.mutator import Mutator, can_mutate
from funsearch.samplers.simplifier import Simplifier
from funsearch.samplers.tuner import Tuner
from funsearch.sandbox.jobs import Target
from funsearch.sandbox.pool import Sandbox
from funsearch.search import resume
from funsearch.search.evaluator import Evaluator, Trials, cpu_limit
from funsearch.search.loop import Search
from funsearch.search.progress import Progress
from funsearch.search.replay import Recording
from funsearch.search.request import Request
from funsearch.search.schedule import Lagging, Schedule
from funsearch.search.seeds import Seed, working_seeds
from funsearch.search.stages import Stages
from funsearch.strategies.registry import build_strategy
from funsearch.training.alongside import Alongside
from funsearch.training.results import observes
from funsearch.util.blocking import interruptible

_BEST = ("id", "score", "sample", "origin", "sampler", "kind", "source")
_WAITING = (
    "The search is done and stored; the baseline, which its budgets do not limit, is still training."
    " To see the program now, press Ctrl-C and repeat the command with --baseline none."
)
_NO_MODEL = (
    "No endpoint is named, so programs come from the built-in mutator, not from a language model. For"
    " Qwen3-Coder, add --base-url http://HOST:PORT/v1 (any OpenAI-compatible server) or --serve."
)


@dataclass(frozen=True)
class Session:
    request: Request
    database: Database
    progress: Progress
    notify: Notify

    async def run(
        self,
        pool: contextlib.AbstractAsyncContextManager[Sandbox],
        baseline: str | None,
        test: bool,
        new: bool,
    ) -> dict[str, Any]:
        request = self.request
        alongside = self._alongside(baseline or request.spec.run.baseline, test)
        async with contextlib.AsyncExitStack() as stack:
            sandbox = await stack.enter_async_context(pool)
            seeds = await self._check_seeds(sandbox)
            search = self._open(sandbox, await self._models(stack), seeds, new)
            if alongside:
                await stack.enter_async_context(alongside)
                self.progress.baseline = lambda: alongside.progress
            if not (request.endpoints or sandbox.spec.run.cpu_seconds):
                sandbox.evaluator_seconds = cpu_limit(max(result.cpu_seconds for _, result in seeds))
            ending = await self._search(search)
            sandbox.evaluator_seconds = None
            best = queries.best(self.database, search.log.run)[0]
            splits = await self._test(sandbox, search.log, best, test)
            self.progress.phase = "waiting for the baseline"
            if alongside and alongside.running:
                self.notify(_WAITING)
            trained = await alongside.result() if alongside else None
        return self._document(best, splits, ending) | {"baseline": trained and dataclasses.asdict(trained)}

    def _alongside(self, method: str | None, test: bool) -> Alongside | None:
        if method in (None, "none"):
            return None
        spec, seed = self.request.spec, self.request.settings.seed
        return Alongside(spec, str(method), self.database, seed=seed, test=test, notify=self.notify)

    async def _check_seeds(self, sandbox: Sandbox) -> list[tuple[Seed, Evaluation]]:
        self.progress.phase = "checking the seed program"
        seeds = await working_seeds(sandbox, self.request.settings, self.request.given)
        assess.announce_isolation(sandbox, self.notify)
        return seeds

    async def _models(self, stack: contextlib.AsyncExitStack) -> list[ModelSampler]:
        request = self.request
        models = [ModelSampler(request.spec, endpoint, self.notify) for endpoint in request.endpoints]
        if not models:
            self.notify(_NO_MODEL)
        elif request.replayed and len(models) == 1:
            models[0].name = request.replayed["sampler"]
        elif not request.replayed:
            self.progress.phase = "checking the endpoint"
            for model in models:
                await stack.enter_async_context(model)
        if request.settings.is_adaptive and any(model.name in ("mutator", "tune") for model in models):
            raise UsageError("a model named mutator or tune could not be told from the built-in ones")
        return models

    def _open(
        self, sandbox: Sandbox, models: list[ModelSampler], seeds: list[tuple[Seed, Evaluation]], new: bool
    ) -> Search:
        request, database, progress = self.request, self.database, self.progress
        sampler = "+".join(model.name for model in models) or Mutator.name
        identity = resume.identity(request.spec, request.settings, self._sampling(sampler), request.inputs)
        run = None if new else resume.find_run(database, request.spec, identity, self.notify)
        with interruptible(), database.transaction():
            log = RunLog(database, run["id"]) if run else self._create(sandbox, sampler, identity)
            log.update(settings=self._stored_settings(), state="running", message="")
            search = self._assemble(log, sandbox, models)
            if run:
                search.restore()
            for seed, result in [] if run else seeds:
                search.add_seed(seed, result)
        progress.run, progress.sampler, progress.budget = log.run, sampler, request.budget
        progress.simplify = request.settings.simplify * (request.spec.is_python and not request.replayed)
        progress.start(run["seconds"] if run else 0.0)
        if run:
            self._announce_resumption(seeds[0][1])
        return search

    def _sampling(self, sampler: str) -> dict[str, Any]:
        """What belongs to a run's identity beside its spec and settings."""
        request = self.request
        facts: dict[str, Any] = {"sampler": sampler, "replay": request.replayed and request.replayed["id"]}
        for endpoint in request.endpoints[:1]:
            facts |= {"mode": endpoint.mode, "temperature": endpoint.temperature}
        return facts | ({"from": [fingerprint(s.source)[0] for s in request.given]} if request.given else {})

    def _stored_settings(self) -> dict[str, Any]:
        request = self.request
        endpoints = [dataclasses.asdict(endpoint) for endpoint in request.endpoints]
        optional = {"models": endpoints * (len(endpoints) > 1), "from": [s.label for s in request.given]}
        return {
            "search": request.settings.stored(),
            "budget": request.budget.stored(),
            "endpoint": next(iter(endpoints), None),
            "replay": request.replayed and request.replayed["id"],
            **{name: values for name, values in optional.items() if values},
        }

    def _announce_resumption(self, seed: Evaluation) -> None:
        progress = self.progress
        if progress.reached():
            self.notify(
                f"Run {progress.run} has reached this budget already. Raise it, or start again with --new."
            )
        else:
            self.notify(f"Resuming run {progress.run} after {progress.samples:,} samples.")
        if seed.fitness != progress.gains[0][1]:
            self.notify(
                f"Warning: the seed now scores {seed.fitness}, but it scored {progress.gains[0][1]} when the"
                " run began. The evaluator does not repeat, or its data has changed."
            )

    def _create(self, sandbox: Sandbox, sampler: str, identity: str) -> RunLog:
        spec, names = self.request.spec, None
        if spec.is_policy:
            from funsearch.envs.batch import make_batch

            with contextlib.closing(make_batch(spec.episodes("train"), 1)) as env:
                names = env.observation_names
        return RunLog.create(
            self.database,
            spec=add_spec(self.database, spec, names),
            sampler=sampler,
            strategy=self.request.settings.strategy,
            settings={},
            identity=identity,
            inputs=self.request.inputs,
            isolation="shared" if sandbox.shared_because else "separate",
            version=__version__,
        )

    def _assemble(self, log: RunLog, sandbox: Sandbox, models: list[ModelSampler]) -> Search:
        request, spec, settings = self.request, self.request.spec, self.request.settings
        tuner = Tuner(spec, Trials(sandbox).evaluate)
        mutators = [Mutator(spec)] if not models or (settings.is_adaptive and can_mutate(spec)) else []
        simplifier = Simplifier(spec, Trials(sandbox, record=spec.is_policy).evaluate)
        samplers: list[Sampler] = [*models, *mutators, tuner, simplifier]
        chat = all(endpoint.mode == "chat" for endpoint in request.endpoints)
        strategy = build_strategy(spec, settings, [model.name for model in models], chat, tuner.tunable)
        schedule: Schedule | None = None if models else Lagging(settings, log.samples_of(Edit.SIMPLIFY))
        if request.replayed:
            schedule = Recording(RunLog(self.database, request.replayed["id"]))
        # A process shared with the evaluator holds its inputs, and would have to restart for each stage.
        staging = dataclasses.replace(settings, first_stage=0.0) if sandbox.shared_because else settings
        # A model's programs may be far slower than the seed, so no one limit suits all their mutants.
        limits_mutants = bool(models) and not (spec.is_policy or spec.run.cpu_seconds)
        evaluator = Evaluator(sandbox, log, Stages(spec, staging), limits_mutants)
        return Search(log, settings, strategy, samplers, evaluator, schedule, self.progress, self.notify)

    async def _search(self, search: Search) -> str:
        state, message = "interrupted", ""
        try:
            message = await search.run()
            state = "finished"
            return message
        except FunsearchError as error:
            state, message = "failed", str(error)
            raise FunsearchError(f"{error}\nRepeat the command to resume run {search.log.run}.") from None
        finally:
            self.progress.stop()
            # If the database is what failed, the first error is the one to report.
            with contextlib.suppress(*(() if state == "finished" else (FunsearchError,))):
                search.log.update(state=state, message=message, seconds=self.progress.seconds)

    async def _test(self, sandbox: Sandbox, log: RunLog, best: Row, everywhere: bool) -> dict[str, Any]:
        """Held-out and OOD instances are first touched here, after the choice has been made."""
        self.progress.phase = "testing the best program"
        spec, subject = sandbox.spec, subjects.stored_program(best)
        rows = queries.results(self.database, best["id"], spec.digest)

        async def fill(name: str) -> None:
            if name == "train" and not spec.is_policy:
                rows[name] = measure.result_row(spec, log.evaluation(best["id"]), spec.splits[name])
            else:
                rows[name] = await assess.result_row(sandbox, subject, Target(name))
            measure.store(self.database, best["id"], spec, name, rows[name])

        names: Sequence[str] = list(spec.splits) if everywhere else ["train"]
        await asyncio.gather(*(fill(name) for name in names if name not in rows))
        return {name: measure.summary(rows[name]) for name in names}

    def _maker(self, program: Row) -> str:
        program, steps = unadjusted(self.database, program)
        if program["kind"] == GIVEN:
            maker = f"given with --from {program['sampler'].removeprefix(GIVEN_PREFIX)}"
        else:
            makers = {"seed": "the seed program", "mutator": "made by the built-in mutator"}
            maker = makers.get(program["origin"], f"made by {program['sampler']}")
        return ", then ".join([maker, *steps])

    def _document(self, best: Row, splits: Mapping[str, Any], ending: str) -> dict[str, Any]:
        progress = self.progress
        return {
            "run": progress.run,
            "spec": self.request.spec.name,
            "sampler": progress.sampler,
            "strategy": self.request.settings.strategy,
            "samples": progress.samples,
            "ended_by": ending,
            "seconds": round(progress.seconds, 3),
            "statuses": {str(status): count for status, count in progress.statuses.items() if count},
            "duplicates": progress.duplicates,
            "twins": progress.twins,
            "dropped": progress.dropped,
            "origins": dict(progress.origins),
            "evaluations": progress.evaluations,
            "from": [seed.label for seed in self.request.given],
            "tokens": progress.tokens,
            "cost": progress.cost,
            "best": {name: best[name] for name in _BEST} | {"made_by": self._maker(best)},
            "splits": splits,
            "observes": observes(self.request.spec),
        }
