"""A command's work on one run: check the seeds and the sampler, search, and test the best program."""

import contextlib
import dataclasses
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from funsearch import __version__
from funsearch.core import Edit, Evaluation, FunsearchError, Notify, Sampler, UsageError
from funsearch.evaluation.comparable import data_read
from funsearch.islands_db import Database, Row, queries
from funsearch.islands_db.merging import Merge
from funsearch.islands_db.runs import RunLog, add_spec
from funsearch.samplers.mutator import Mutator, can_mutate
from funsearch.samplers.simplifier import Simplifier
from funsearch.samplers.tuner import Tuner
from funsearch.sandbox.jobs import Target
from funsearch.sandbox.pool import Sandbox
from funsearch.search import outcome, resume
from funsearch.search.evaluator import Evaluator, cpu_limit
from funsearch.search.hardening import Hardening, InRounds, RecordedHardening
from funsearch.search.loop import Search
from funsearch.search.progress import Progress
from funsearch.search.replay import Recording, recorded_samplers
from funsearch.search.request import RESERVED_NAMES, Request
from funsearch.search.schedule import Lagging
from funsearch.search.seeds import Seed, working_seeds
from funsearch.search.selection import select
from funsearch.search.steering import Steering
from funsearch.search.tally import Tally
from funsearch.spec.kinds import PolicyTask
from funsearch.strategies.protocol import Context, Strategy
from funsearch.training.alongside import Alongside
from funsearch.util.blocking import interruptible

_BACKLOG = 64  # an endpoint's replies that may wait for the sandbox before requests pause
_WAITING = (
    "The search is done and stored; the baseline, which its budgets do not limit, is still training."
    " To see the program now, press Ctrl-C and repeat the command with --baseline none."
)
_NO_MODEL = (
    "No endpoint is named, so programs come from the built-in mutator, not from a language model. For"
    " Qwen3-Coder, add --base-url http://HOST:PORT/v1 (any OpenAI-compatible server) or --serve."
)

_Seeds = Sequence[tuple[Seed, Evaluation]]


@dataclass(frozen=True)
class Session:
    request: Request
    database: Database
    sandbox: Sandbox  # entered already
    progress: Progress
    notify: Notify

    async def run(self, new: bool = False) -> dict[str, Any]:
        """Resume the request's run, unless there is none or `new` is set. Returns what `--json` prints."""
        request, sandbox, progress = self.request, self.sandbox, self.progress
        progress.run, progress.baseline, progress.phase = 0, None, "checking the seed program"
        alongside = self._alongside()
        evaluator = Evaluator(sandbox, request.settings, by_model=request.by_model)
        seeds = await working_seeds(evaluator, request.given)
        for notice in sandbox.notices():
            self.notify(notice)
        async with contextlib.AsyncExitStack() as stack:
            search = self._open(evaluator, await self._samplers(stack), seeds, new)
            if alongside:
                await stack.enter_async_context(alongside)
                progress.baseline = lambda: alongside.progress
            if not (request.by_model or request.spec.run.cpu_seconds):
                sandbox.evaluator_seconds = cpu_limit(max(result.cpu_seconds for _, result in seeds))
            try:
                ending = await self._search(search)
            finally:
                sandbox.evaluator_seconds = None
            progress.phase = "testing the best program"
            document = await outcome.conclude(request, sandbox, search, ending, self.notify)
            progress.phase = "waiting for the baseline"
            if alongside and alongside.running:
                self.notify(_WAITING)
            trained = await alongside.result() if alongside else None
        return document | {"baseline": trained and dataclasses.asdict(trained)}

    def _alongside(self) -> Alongside | None:
        spec, config, seed = self.request.spec, self.request.config, self.request.settings.seed
        method = config.baseline or spec.run.baseline
        if method in (None, "none"):
            return None
        return Alongside(spec, method, self.database, seed=seed, test=config.test, notify=self.notify)

    async def _samplers(self, stack: contextlib.AsyncExitStack) -> list[Sampler]:
        """The ones that the user chose, ready to sample. A replay of a model's run needs none."""
        request = self.request
        if request.replayed and request.by_model:
            return []
        if not request.by_model and request.config.sampler is None:
            self.notify(_NO_MODEL)
        self.progress.phase = "checking the endpoint" if request.sampler.endpoints else "starting"
        samplers = request.sampler.build(request.spec, self.notify, self.progress.count_streamed)
        for sampler in samplers:
            if isinstance(sampler, contextlib.AbstractAsyncContextManager):
                await stack.enter_async_context(sampler)
            if request.by_model and sampler.name in RESERVED_NAMES:
                raise UsageError(f"a sampler named {sampler.name} could not be told from the built-in one")
        return samplers

    def _open(self, evaluator: Evaluator, samplers: list[Sampler], seeds: _Seeds, new: bool) -> Search:
        request, database = self.request, self.database
        name = request.replayed["sampler"] if request.replayed else "+".join(each.name for each in samplers)
        identity = resume.identity(request, name)
        with interruptible():
            with database.transaction():  # or two commands that start together could both create the run
                copy = None if new else self._copy_of_unselected(identity)
                run = copy or (None if new else resume.find_run(database, request, identity, self.notify))
                log = RunLog(database, run["id"]) if run else self._create(name, identity, seeds[0][1])
                settings = resume.stored_settings(request, run)
                log.update(settings=settings, state="running", message="")
                if request.config.label:
                    log.update(label=request.config.label)
                if not run:
                    search = self._assemble(log, evaluator, samplers)
                    for seed, result in seeds:
                        search.add_seed(seed, result)
            if run:  # this can take seconds, for which other writers should not wait
                search = self._assemble(log, evaluator, samplers)
                search.restore()
        search.tally.start_clock(run["seconds"] if run else 0.0)
        progress = self.progress
        progress.tally, progress.islands, progress.budget = search.tally, search.islands, request.budget
        progress.run, progress.sampler, progress.phase = log.run, name, "searching"
        if run and not copy:
            self._announce_resumption(search, seeds[0][1])
        return search

    def _copy_of_unselected(self, identity: dict[str, Any]) -> Row | None:
        database = self.database
        if not (plain := resume.find_unselected(database, self.request, identity)):
            return None
        changes = {"identity": json.dumps(identity, sort_keys=True), "label": ""}
        id = Merge(database, database).copy_run(plain["id"], **changes)
        self.notify(
            f"Run {id} starts as a copy of run {plain['id']}, which made the same search without --select."
        )
        return queries.run(database, id)

    def _announce_resumption(self, search: Search, seed: Evaluation) -> None:
        run, tally, reached = search.log.run, search.tally, search.allowance.reached()
        if reached == "optimum":
            self.notify(f"Run {run} has reached the spec's optimum. To search on, give a higher --target.")
        elif reached:
            self.notify(f"Run {run} has reached this budget already. Raise it, or start again with --new.")
        else:
            self.notify(f"Resuming run {run} after {tally.samples:,} samples.")
        if tally.seed and seed.fitness != tally.seed.fitness:
            self.notify(
                f"Warning: the seed now scores {seed.fitness}, but it scored {tally.seed.fitness} when the"
                " run began. The evaluator does not repeat, or its data has changed."
            )

    def _create(self, sampler: str, identity: dict[str, Any], seed: Evaluation) -> RunLog:
        spec, names = self.request.spec, None
        if isinstance(spec.kind, PolicyTask):
            from funsearch.envs.batch import make_batch

            with contextlib.closing(make_batch(spec.episodes("train"), 1)) as env:
                names = env.observation_names
        return RunLog.create(
            self.database,
            spec=add_spec(self.database, spec, names),
            sampler=sampler,
            strategy=self.request.strategy.name,
            settings={},
            identity=json.dumps(identity, sort_keys=True),
            inputs=self.request.inputs,
            isolation="shared" if self.sandbox.shared_because else "separate",
            data=data_read(spec, seed),
            version=__version__,
        )

    def _assemble(self, log: RunLog, evaluator: Evaluator, chosen: list[Sampler]) -> Search:
        request, spec, settings = self.request, self.request.spec, self.request.settings
        recording = None
        if request.replayed:
            recording = Recording(RunLog(self.database, request.replayed["id"]), request.budget.samples or 0)
            chosen = chosen or recorded_samplers(request, recording)
        models = [each.name for each in chosen] if request.by_model else []
        quickly = partial(evaluator.in_one_pass, quick=True)
        tuner = Tuner(spec, quickly)
        recorded = Target(record=isinstance(spec.kind, PolicyTask))
        samplers = [*chosen, tuner, Simplifier(spec, partial(quickly, target=recorded))]
        if models and (settings.mixes_samplers or recording) and can_mutate(spec):
            samplers.append(Mutator(spec))
        context = Context(spec, models, request.sampler.mode == "chat", tuner.tunable)
        build = partial(request.strategy.build, settings, context)
        hardening = self._hardening(log, evaluator, recording)
        strategy: Strategy = InRounds(build, hardening, models) if hardening else build()
        allowance = resume.allowance(request, Tally())
        search = Search(
            log, settings, strategy, samplers, evaluator, allowance, self.notify, hardening=hardening
        )
        if recording:
            recording.follower = strategy
            search.strategy = search.schedule = recording
            search.steering = Steering(log, evaluator, (), recording.steer(log))
            return search
        if not models:
            search.schedule = Lagging(settings.concurrency, log.samples_of(Edit.SIMPLIFY))
        # A model's server gains from a steady load. Any other sampler does better to see each result first.
        search.backlog = _BACKLOG if request.sampler.endpoints else 0
        search.steering = Steering(log, evaluator, {"", *models})
        return search

    def _hardening(self, log: RunLog, evaluator: Evaluator, recording: Recording | None) -> Hardening | None:
        settings = self.request.settings
        if not settings.harden:
            return None
        if recording:
            return RecordedHardening(log, evaluator, recording.log, recording.twin)
        return Hardening(log, evaluator, settings.seed, by_model=self.request.by_model)

    async def _search(self, search: Search) -> str:
        state, message, tally = "interrupted", "", search.tally
        try:
            ending = await search.run()
            if tally.best and (evaluations := search.allowance.simplification):
                self.progress.phase = "simplifying the best program"
                await search.simplify(tally.best, evaluations)
                await search.harden()  # the code that training did not need may be needed beyond it
            if (split := search.settings.select) != "train":
                self.progress.phase = f"choosing among the leaders on {split}"
                await select(search.log, self.sandbox, split, tally.samples)
            state, message = "finished", ending
            return ending
        except FunsearchError as error:
            state, message = "failed", str(error)
            advice = f"Repeat the command to resume run {search.log.run}."
            raise FunsearchError(f"{error}\n{advice}") from error.__cause__
        finally:
            tally.stop_clock()
            # If the database is what failed, the first error is the one to report.
            with contextlib.suppress(*(() if state == "finished" else (FunsearchError,))):
                search.log.update(state=state, message=message, seconds=tally.seconds)
            if isinstance(search.schedule, Recording) and (warning := search.schedule.warning()):
                self.notify(warning)
