"""`funsearch evolve`: check the seed and the endpoint, search, and test the best program."""

import asyncio
import contextlib
import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from funsearch import __version__, assess, measure, subjects
from funsearch.blocking import interruptible, to_stderr, wait_for
from funsearch.core import Evaluation, FunsearchError, Notify, Sampler
from funsearch.islands_db import DEFAULT_PATH, Database, Row, queries
from funsearch.islands_db.runs import RunLog, add_spec
from funsearch.samplers.model import ModelSampler
from funsearch.samplers.mutator import Mutator
from funsearch.samplers.tuner import Tuner
from funsearch.sandbox.jobs import Target
from funsearch.sandbox.pool import Sandbox
from funsearch.search import resume
from funsearch.search.evaluator import Evaluator, Trials
from funsearch.search.loop import Search
from funsearch.search.progress import Progress
from funsearch.search.replay import Recording
from funsearch.search.request import STRATEGIES, Request, replay_request, search_request
from funsearch.search.schedule import Lagging, Schedule
from funsearch.search.tuning import Tuning
from funsearch.spec.model import Inputs, Spec
from funsearch.training.alongside import Alongside
from funsearch.training.results import observes

_WAITING = (
    "The search is done and stored; the baseline, which its budgets do not limit, is still training."
    " To see the program now, press Ctrl-C and repeat the command with --baseline none."
)
_NO_MODEL = (
    "No endpoint is named, so programs come from the built-in mutator, not from a language model. For"
    " Qwen3-Coder, add --base-url http://HOST:PORT/v1 (any OpenAI-compatible server) or --serve."
)


def evolve(
    spec: str | Path | None = None,
    inputs: str | Path | Inputs | None = None,
    *,
    db: str | Path = DEFAULT_PATH,
    options: Mapping[str, str] | None = None,
    serve: bool = False,
    replay: int | None = None,
    workers: int | None = None,
    baseline: str | None = None,
    test: bool = True,
    new: bool = False,
    notify: Notify = to_stderr,
    progress: Progress | None = None,
    **settings: Any,
) -> dict[str, Any]:
    """Search for a better program, or resume the stored run with this spec and these settings.

    `settings` are the fields of `Settings`, `Budget` and `Endpoint`, such as `seed`, `samples` and
    `base_url`. `progress` is kept up to date for a display. Returns what `--json` prints.
    """
    settings = {name: value for name, value in settings.items() if value is not None}
    with contextlib.ExitStack() as stack:
        if replay is not None:
            request = replay_request(db, replay, spec, inputs, settings)
        else:
            request = search_request(spec, inputs, options, settings, serve)
        database = stack.enter_context(Database(db, write=True))
        database.check()
        if serve and request.endpoint:
            from funsearch.samplers.servers import serving

            wait_for(_try_seed(request.spec))  # before any download
            served = stack.enter_context(serving(notify, model=request.endpoint.model))
            endpoint = dataclasses.replace(request.endpoint, base_url=served.base_url, model=served.model)
            request = dataclasses.replace(request, endpoint=endpoint)
        session = _Session(request, database, progress or Progress(), notify)
        return wait_for(session.run(workers, baseline, test, new))


async def _working_seed(sandbox: Sandbox) -> Evaluation:
    seed = await sandbox.check_seed()
    if not seed.ok:
        cause = sandbox.spec.locate(seed.error)
        raise FunsearchError(f"the seed program fails ({seed.status}), so nothing was sampled. {cause}")
    return seed


async def _try_seed(spec: Spec) -> None:
    async with Sandbox(spec, 1) as sandbox:
        await _working_seed(sandbox)


@dataclass(frozen=True)
class _Session:
    request: Request
    database: Database
    progress: Progress
    notify: Notify

    async def run(self, workers: int | None, baseline: str | None, test: bool, new: bool) -> dict[str, Any]:
        alongside = self._alongside(baseline or self.request.spec.run.baseline, test)
        async with contextlib.AsyncExitStack() as stack:
            sandbox = await stack.enter_async_context(Sandbox(self.request.spec, workers))
            seed = await self._check_seed(sandbox)
            search = self._open(sandbox, await self._sampler(stack), seed, new)
            if alongside:
                await stack.enter_async_context(alongside)
                self.progress.baseline = lambda: alongside.progress
            if not (self.request.endpoint or sandbox.spec.run.cpu_seconds):
                # Blind edits often send an evaluator into a loop, and the mutator's samples wait in line.
                sandbox.evaluator_seconds = max(2.0, 100 * seed.cpu_seconds)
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

    async def _check_seed(self, sandbox: Sandbox) -> Evaluation:
        self.progress.phase = "checking the seed program"
        seed = await _working_seed(sandbox)
        assess.announce_isolation(sandbox, self.notify)
        return seed

    async def _sampler(self, stack: contextlib.AsyncExitStack) -> Sampler:
        request = self.request
        if request.endpoint is None:
            self.notify(_NO_MODEL)
            return Mutator(request.spec)
        model = ModelSampler(request.spec, request.endpoint, self.notify)
        if request.replayed:
            model.name = request.replayed["sampler"]
            return model
        self.progress.phase = "checking the endpoint"
        return await stack.enter_async_context(model)

    def _open(self, sandbox: Sandbox, sampler: Sampler, seed: Evaluation, new: bool) -> Search:
        request, database = self.request, self.database
        sampling = {"sampler": sampler.name, "replay": request.replayed and request.replayed["id"]}
        if request.endpoint:
            sampling |= {"mode": request.endpoint.mode, "temperature": request.endpoint.temperature}
        identity = resume.identity(request.spec, request.settings, sampling, request.inputs)
        run = None if new else resume.find_run(database, request.spec, identity, self.notify)
        settings = {
            "search": dataclasses.asdict(request.settings),
            "budget": dataclasses.asdict(request.budget),
            "endpoint": request.endpoint and dataclasses.asdict(request.endpoint),
            "replay": sampling["replay"],
        }
        with interruptible(), database.transaction():
            log = RunLog(database, run["id"]) if run else self._create(sandbox, sampler, identity)
            log.update(settings=settings, state="running", message="")
            search = self._assemble(log, sandbox, sampler)
            if run:
                search.restore()
            else:
                search.add_seed(request.spec.seed, seed)
        self.progress.run, self.progress.sampler, self.progress.budget = log.run, sampler.name, request.budget
        self.progress.start(run["seconds"] if run else 0.0)
        if run:
            self._announce_resumption(seed)
        return search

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

    def _create(self, sandbox: Sandbox, sampler: Sampler, identity: str) -> RunLog:
        spec, names = self.request.spec, None
        if spec.is_policy:
            from funsearch.envs.batch import make_batch

            with contextlib.closing(make_batch(spec.episodes("train"), 1)) as env:
                names = env.observation_names
        return RunLog.create(
            self.database,
            spec=add_spec(self.database, spec, names),
            sampler=sampler.name,
            strategy=self.request.settings.strategy,
            settings={},
            identity=identity,
            inputs=self.request.inputs,
            isolation="shared" if sandbox.shared_because else "separate",
            version=__version__,
        )

    def _assemble(self, log: RunLog, sandbox: Sandbox, sampler: Sampler) -> Search:
        request, settings = self.request, self.request.settings
        strategy = STRATEGIES[settings.strategy](settings)
        tuner = Tuner(request.spec, Trials(sandbox).evaluate)
        if settings.tune_every:
            strategy = Tuning(strategy, settings.tune_every, tuner.tunable)
        schedule: Schedule | None = None if request.endpoint else Lagging(settings)
        if request.replayed:
            schedule = Recording(RunLog(self.database, request.replayed["id"]))
        evaluator = Evaluator(sandbox, log)
        return Search(
            log, settings, strategy, [sampler, tuner], evaluator, schedule, self.progress, self.notify
        )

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
            "tokens": progress.tokens,
            "cost": progress.cost,
            "best": {name: best[name] for name in ("id", "score", "sample", "origin", "sampler", "source")},
            "splits": splits,
            "observes": observes(self.request.spec),
        }
