"""The one loop: `strategy.ask -> sampler -> sandbox -> database -> strategy.tell`.

Every step is stored before the next depends on it, so a run resumes from its rows after a kill at any moment.
"""

import asyncio
import dataclasses
import itertools
import time
from collections import deque
from collections.abc import Coroutine, Sequence
from dataclasses import dataclass
from functools import partial
from random import Random
from typing import Any

from asyncio_pool import AioPool

from funsearch.code.fingerprint import fingerprint
from funsearch.core import (
    Ask,
    Candidate,
    CandidateFailure,
    Edit,
    Evaluation,
    FunsearchError,
    Notify,
    Reply,
    Sampler,
    Status,
)
from funsearch.islands_db.runs import Attempt, Prompt, RunLog
from funsearch.search.evaluator import Evaluator, trials
from funsearch.search.progress import Progress
from funsearch.search.replay import Recording
from funsearch.search.schedule import Schedule
from funsearch.search.seeds import Seed
from funsearch.search.settings import Settings
from funsearch.search.stages import charged
from funsearch.strategies.feedback import summary_in
from funsearch.strategies.protocol import Strategy

_NO_COST = "the endpoint states no cost, so --cost needs --input-price and --output-price."
_BACKLOG = 64  # replies that may wait for the sandbox before requests pause


@dataclass(frozen=True)
class _Ticket:
    sample: int
    prompt: Prompt
    reply: Reply | None = None  # if it arrived before the run was interrupted


@dataclass
class Search:
    log: RunLog
    settings: Settings
    strategy: Strategy
    samplers: Sequence[Sampler]  # an `Ask` that names none goes to the first
    evaluator: Evaluator
    schedule: Schedule | None  # without one, samples are stored as they finish
    progress: Progress
    notify: Notify

    def __post_init__(self) -> None:
        self._tickets: deque[_Ticket] = deque()
        self._finished: dict[int, tuple[Attempt, list[Evaluation]]] = {}  # waiting for their turn
        self._tasks: set[asyncio.Future[None]] = set()
        self._changed = asyncio.Event()
        self._in_flight = 0  # samples taken up and not yet stored
        self._paused = False
        self._unheard = {each.name for each in self.samplers if each.origin == "model"}  # no reply yet
        self._asked = self.log.samples_asked()
        self._pending: dict[int, Ask] = {}  # by sample: asked for and not yet stored
        self._fingerprint = partial(fingerprint, any_names=self.settings.is_adaptive)

    def add_seed(self, seed: Seed, evaluation: Evaluation) -> None:
        program = (seed.source, *self._fingerprint(seed.source))
        with self.log.database.transaction():
            self._store(Attempt(0, None, "seed", seed.sampler, *program, evaluation), [])

    def restore(self) -> None:
        """Bring the strategy and the tally to where the stored rows left them."""
        for candidate in self.log.history():
            self.strategy.tell(candidate)
            self.progress.count(candidate)
        self.progress.tokens, self.progress.cost = self.log.spent()
        tickets = [
            _Ticket(sample, prompt, self.log.reply(sample))
            for prompt in self.log.open_prompts()
            for sample in prompt.samples
            if not self.log.has_sample(sample)
        ]
        self._pending = {ticket.sample: ticket.prompt.ask for ticket in tickets}
        tickets = [each for each in tickets if self.schedule is None or self.schedule.includes(each.sample)]
        self._tickets.extend(sorted(tickets, key=lambda ticket: ticket.reply is None))

    async def run(self) -> str:
        """Search until a budget ends it, and return that budget's name."""
        ending = await self._search()
        if allowed := self.progress.simplification:
            self.progress.phase = "simplifying the best program"
            await self._simplify(self._simplification(allowed))
        return ending

    async def _search(self) -> str:
        self.progress.islands = self.strategy.bests()
        self._ending: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        self._ask_what_is_due()
        self._check_budgets()
        seconds = self.progress.budget.time
        self._spawn(self._request_all())
        try:
            await asyncio.wait([self._ending], timeout=seconds and seconds - self.progress.seconds)
            return self._ending.result() if self._ending.done() else "time"
        finally:
            self._ending.cancel()
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)

    def _simplification(self, evaluations: int) -> Ask:
        best = self.progress.best
        assert best is not None
        return Ask(best.island or 0, (best,), Edit.SIMPLIFY, Edit.SIMPLIFY, str(evaluations))

    async def _simplify(self, ask: Ask) -> None:
        """It costs no tokens, so its ask is stored only with its result. After a kill it starts again."""
        samples, basis = range(self._asked + 1, self._asked + 2), self.progress.samples
        ticket = _Ticket(samples.start, Prompt(0, samples, basis, ask, ""))
        with trials() as costs:
            attempt = await self._attempt(ticket, await self._request(ticket, costs))
        with self.log.database.transaction():
            prompt = self.log.add_prompt(samples, basis, ask, "")
            self._store(dataclasses.replace(attempt, prompt=prompt), costs)

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        def done(task: asyncio.Future[None]) -> None:
            self._tasks.discard(task)
            if not task.cancelled() and (error := task.exception()) and not self._ending.done():
                self._ending.set_exception(error)

        self._tasks.add(task := asyncio.ensure_future(work))
        task.add_done_callback(done)

    async def _request_all(self) -> None:
        # Exactly as many long-lived workers as slots: one that waited for a slot would swallow Ctrl-C.
        pool = AioPool(self.settings.concurrency)
        workers = [await pool.spawn(self._request_forever()) for _ in range(pool.size)]
        try:
            try:
                await next(asyncio.as_completed(workers))
            finally:
                await pool.cancel()
                await asyncio.gather(*workers, return_exceptions=True)
        except FunsearchError:
            await asyncio.gather(*self._tasks - {asyncio.current_task()})  # finish what was paid for
            raise

    async def _request_forever(self) -> None:
        while True:
            while (ticket := self._take()) is None:
                self._changed.clear()
                await self._changed.wait()
            with trials() as costs:
                try:
                    reply: Reply | CandidateFailure = ticket.reply or await self._request(ticket, costs)
                except CandidateFailure as failure:
                    reply = failure
            self._spawn(self._evaluate(ticket, reply, costs))
            await asyncio.sleep(0)  # a local sampler never waits, and must not starve the sandbox

    def _take(self) -> _Ticket | None:
        """The next sample to work on, if the budgets and the backlog allow one."""
        limit, paid = self.progress.sample_limit, bool(self._tickets and self._tickets[0].reply)
        if self._ending.done() or (self.progress.spent() and not paid):
            return None
        recorded = isinstance(self.schedule, Recording)  # its next sample may be any of those asked for
        if limit is not None and not recorded and self.progress.samples + self._in_flight >= limit:
            return None
        if self.schedule is None:
            if self._is_backlogged():
                return None
            if not self._tickets:
                self._ask()
        self._in_flight += bool(self._tickets)
        return self._tickets.popleft() if self._tickets else None

    def _is_backlogged(self) -> bool:
        """A pause lasts until half has cleared: replies take less CPU in a burst than in a trickle."""
        backlog = _BACKLOG // 2 if self._paused else _BACKLOG
        self._paused = self._in_flight >= self.settings.concurrency + backlog
        return self._paused

    def _ask_what_is_due(self) -> None:
        while self.schedule and (basis := self.schedule.basis(self._asked + 1)) is not None:
            # A simplification takes the next free number, which should be the budget's last.
            limit = self.progress.sample_limit if self.progress.simplify else None
            if basis > self.progress.samples or (limit is not None and self._asked >= limit):
                break
            self._ask()

    def _ask(self) -> None:
        batch = range(self._asked + 1, self._asked + 1 + self.settings.samples_per_prompt)
        if isinstance(self.schedule, Recording) and batch.start in self.schedule.simplifications:
            asks: Sequence[Ask] = [self._simplification(self.schedule.simplifications[batch.start])]
        else:
            asks = self.strategy.ask(batch, self._pending.values())
        with self.log.database.transaction():
            for ask, group in itertools.groupby(asks):
                samples = range(self._asked + 1, self._asked + 1 + len(list(group)))
                text = self._sampler(ask.sampler).prompt(ask)
                prompt = self.log.add_prompt(samples, self.progress.samples, ask, text)
                wanted = filter(self.schedule.includes, samples) if self.schedule else samples
                self._tickets.extend(_Ticket(sample, prompt) for sample in wanted)
                self._pending.update(dict.fromkeys(samples, ask))
                self._asked = samples[-1]

    def _sampler(self, name: str) -> Sampler:
        return next(each for each in self.samplers if name in ("", each.name))

    async def _request(self, ticket: _Ticket, costs: list[Evaluation]) -> Reply:
        prompt, started = ticket.prompt, time.process_time()
        sampler = self._sampler(prompt.ask.sampler)
        if sampler.origin == "model" and isinstance(self.schedule, Recording):
            reply = self.schedule.reply(ticket.sample, prompt.text)
        else:
            seed = Random(f"sample {self.settings.seed} {ticket.sample}").getrandbits(63)
            reply = await sampler.sample(prompt.ask, prompt.text, seed)
        if sampler.origin == "model":  # other samplers can simply be run again
            self.log.add_reply(ticket.sample, reply)
            self.progress.tokens += reply.prompt_tokens + reply.completion_tokens
            self.progress.cost += reply.cost
            self._unheard.discard(sampler.name)
            if self.progress.budget.cost and not (self.progress.cost or self._unheard):  # some may be free
                raise FunsearchError(_NO_COST)
        elif sampler.origin == "mutator":
            costs.append(Evaluation(Status.OK, cpu_seconds=time.process_time() - started, evaluations=0))
        return reply

    async def _evaluate(
        self, ticket: _Ticket, reply: Reply | CandidateFailure, costs: list[Evaluation]
    ) -> None:
        self._finished[ticket.sample] = await self._attempt(ticket, reply), costs
        self._store_what_is_due(ticket.sample)

    async def _attempt(self, ticket: _Ticket, reply: Reply | CandidateFailure) -> Attempt:
        prompt, ask = ticket.prompt, ticket.prompt.ask
        sampler = self._sampler(ask.sampler)
        source, hash, length, tokens, cost, summary = None, None, 0, 0, 0.0, ""
        try:
            if isinstance(reply, CandidateFailure):
                raise reply
            tokens, cost = reply.prompt_tokens + reply.completion_tokens, reply.cost
            summary, reply = summary_in(ask, reply)
            source = sampler.parse(ask, reply)
            hash, length = self._fingerprint(source)
            # Both bars are as they stood at the ask, so that no timing can move them.
            rivals = (each for each in ask.parents if each.score is not None)
            rival = next(rivals, None) if sampler.origin in ("model", "mutator") else None
            would_lead = partial(self.progress.would_lead, prompt.basis, length)
            mutant_of = ask.parents[-1] if sampler.origin == "mutator" else None
            evaluation = await self.evaluator.evaluate(source, hash, rival, would_lead, mutant_of)
        except CandidateFailure as failure:
            evaluation = Evaluation(failure.status, error=str(failure), evaluations=0)
        origin = (ticket.sample, prompt, sampler.origin, sampler.name)
        return Attempt(*origin, source, hash, length, evaluation, tokens, cost, summary)

    def _store_what_is_due(self, latest: int) -> None:
        while not self._ending.done():
            sample = self.schedule.next_sample(self.progress.samples) if self.schedule else latest
            if sample not in self._finished:
                break
            with self.log.database.transaction():
                self._store(*self._finished.pop(sample))
                self._ask_what_is_due()
            self._in_flight -= 1
            self._check_budgets()
        if self.schedule or not self._is_backlogged():
            self._changed.set()

    def _store(self, attempt: Attempt, costs: list[Evaluation]) -> Candidate:
        original, progress = self.evaluator.original(attempt.hash), self.progress
        evaluation = attempt.evaluation
        if original and evaluation.evaluations:  # it ran beside its original, perhaps to another stage
            evaluation = self.log.evaluation(original)
        evaluation = charged(evaluation, [*costs, evaluation])
        self._pending.pop(attempt.sample, None)
        candidate = self.log.add(
            dataclasses.replace(attempt, evaluation=evaluation), original, progress.seconds
        )
        self.evaluator.stored(attempt.hash, candidate.id)
        warning = progress.count(candidate)
        for event in self.strategy.tell(candidate):
            self.log.add_event(progress.samples, event.kind, event.message, event.data)
        progress.islands = self.strategy.bests()
        if warning:
            self.log.add_event(progress.samples, "warning", warning)
            self.notify(warning)
        return candidate

    def _check_budgets(self) -> None:
        idle = not self._in_flight and not (self._tickets and self._tickets[0].reply)
        if ending := self.progress.reached() or (idle and self.progress.spent()):
            self._ending.set_result(ending)
