"""The one loop: `strategy.ask -> sampler -> sandbox -> database -> strategy.tell`.

Every step is stored before the next depends on it, so a run resumes from its rows after a kill at any moment.
"""

import asyncio
import dataclasses
import itertools
import time
from collections import deque
from collections.abc import Coroutine, Iterator, Sequence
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
    unknown,
)
from funsearch.islands_db.runs import RESCORE, Attempt, Prompt, RunLog
from funsearch.search.budget import Allowance
from funsearch.search.evaluator import Evaluator
from funsearch.search.hardening import Hardening
from funsearch.search.schedule import Schedule
from funsearch.search.seeds import Seed
from funsearch.search.stages import charged
from funsearch.search.steering import Steering
from funsearch.strategies.feedback import summary_in
from funsearch.strategies.protocol import Strategy
from funsearch.strategies.settings import Settings

_STEERING_SECONDS = 0.25  # between looks for what `funsearch steer` has added


def sample_seed(seed: int, sample: int) -> int:
    """The seed that a sampler is given for this sample of a run."""
    return Random(f"sample {seed} {sample}").getrandbits(63)


@dataclass(frozen=True)
class _Ticket:
    sample: int
    prompt: Prompt
    reply: Reply | None = None  # if it arrived before the run was interrupted
    round: int = 0  # in which it was taken up


@dataclass
class Search:
    """Drives its parts, whatever they are. It asks a sampler only for what `Sampler` declares."""

    log: RunLog
    settings: Settings
    strategy: Strategy
    samplers: Sequence[Sampler]  # an `Ask` that names none goes to the first
    evaluator: Evaluator
    allowance: Allowance
    notify: Notify
    schedule: Schedule | None = None  # without one, samples are stored as they finish
    backlog: int = 0  # replies that may wait for the sandbox before requests pause
    steering: Steering | None = None
    hardening: Hardening | None = None

    def __post_init__(self) -> None:
        self.tally = self.allowance.tally
        self._originals = self.log.originals()  # the first candidate with each hash
        self.islands: list[Candidate] = []  # the best program of each, for a display
        self._tickets: deque[_Ticket] = deque()
        self._finished: dict[int, tuple[_Ticket, Attempt]] = {}  # waiting for their turn
        self._tasks: set[asyncio.Future[None]] = set()
        self._evaluations: set[asyncio.Future[None]] = set()  # those of the tasks that hold a reply
        self._changed = asyncio.Event()
        self._in_flight = 0  # samples taken up and not yet stored
        self._paused = False
        self._probing = False  # meanwhile nothing is asked for, taken up or stored
        self._asked = self.log.samples_asked()
        self._pending: dict[int, Ask] = {}  # by sample: asked for and not yet stored
        self._fingerprint = partial(fingerprint, any_names=self.settings.ignores_names)

    def add_seed(self, seed: Seed, evaluation: Evaluation) -> Candidate:
        program = (seed.source, *self._fingerprint(seed.source))
        with self.log.database.transaction():
            return self._store(Attempt(0, None, "seed", seed.sampler, *program, evaluation), [])

    def restore(self) -> None:
        """Bring the strategy and the tally to where the stored rows left them."""
        for candidate in self.log.history():
            self.strategy.tell(candidate)
            self.tally.count(candidate)
        self.islands[:] = self.strategy.bests()
        self.tally.tokens, self.tally.cost = self.log.spent()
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
        self._ending: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        if self.steering:
            await self.steering.collect()
            self._spawn(self._watch(self.steering))
        seconds = self.allowance.budget.time
        try:
            self._advance()
            self._check_budgets()
            self._spawn(self._request_all())
            await asyncio.wait([self._ending], timeout=seconds and seconds - self.tally.seconds)
            return self._ending.result() if self._ending.done() else "time"
        finally:
            self._ending.cancel()
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)

    async def simplify(self, best: Candidate, evaluations: int) -> None:
        """It costs no tokens, so its ask is stored only with its result. After a kill it starts again."""
        ask = Ask(best.island or 0, (best,), Edit.SIMPLIFY, Edit.SIMPLIFY, evaluations=evaluations)
        samples, basis = range(self._asked + 1, self._asked + 2), self.tally.samples
        ticket = _Ticket(samples.start, Prompt(0, samples, basis, ask, ""))
        reply = await self._request(ticket)
        attempt = await self._attempt(ticket, reply)
        with self.log.database.transaction():
            prompt = self.log.add_prompt(samples, basis, ask, "")
            self._store(dataclasses.replace(attempt, prompt=prompt), reply.trials)

    async def harden(self) -> None:
        """Probe the best program for as long as that is due. A failure begins a round."""
        while self.hardening and self.hardening.is_due(self.tally):
            found = await self.hardening.find(self.tally)
            with self.log.database.transaction():
                self.hardening.record(found, self.tally)
                self._originals = self.log.originals() if found.instances else self._originals
                for leader, result in found.rescored:
                    program = (leader.source, *self._fingerprint(leader.source))
                    self._store(
                        Attempt(0, None, RESCORE, leader.sampler, *program, result, rescored=leader.id), []
                    )
            if found.instances:
                self.notify(f"After {self.tally.samples:,} samples, {found.message}.")
                if self.steering:
                    await self.steering.rescore()

    async def _harden_and_go_on(self) -> None:
        await self.harden()
        self._probing = False
        self._advance()
        self._check_budgets()
        for sample in [*self._finished, 0]:
            self._store_what_is_due(sample)
        self._changed.set()

    def _is_held(self) -> bool:
        return self._probing or bool(self.hardening and self.hardening.is_due(self.tally))

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Future[None]:
        def done(task: asyncio.Future[None]) -> None:
            self._tasks.discard(task)
            self._evaluations.discard(task)
            if not task.cancelled() and (error := task.exception()) and not self._ending.done():
                self._ending.set_exception(error)

        self._tasks.add(task := asyncio.ensure_future(work))
        task.add_done_callback(done)
        return task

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
            await asyncio.gather(*self._evaluations)  # finish what was paid for
            raise

    async def _request_forever(self) -> None:
        while True:
            while (ticket := self._take()) is None:
                self._changed.clear()
                await self._changed.wait()
            try:
                reply: Reply | CandidateFailure = ticket.reply or await self._request(ticket)
            except CandidateFailure as failure:
                reply = failure
            self._evaluations.add(self._spawn(self._evaluate(ticket, reply)))
            await asyncio.sleep(0)  # a local sampler never waits, and must not starve the sandbox

    def _take(self) -> _Ticket | None:
        """The next sample to work on, if the budgets and the backlog allow one."""
        limit, paid = self.allowance.sample_limit, bool(self._tickets and self._tickets[0].reply)
        if self._ending.done() or self._is_held() or (self.allowance.spent() and not paid):
            return None
        if limit is not None and self.tally.samples + self._in_flight >= limit:
            return None
        if self.schedule is None:
            if self._is_backlogged():
                return None
            if not self._tickets:
                self._ask()
        self._in_flight += bool(self._tickets)
        return dataclasses.replace(self._tickets.popleft(), round=self.log.round) if self._tickets else None

    def _is_backlogged(self) -> bool:
        """A pause lasts until half has cleared: replies take less CPU in a burst than in a trickle."""
        backlog = self.backlog // 2 if self._paused else self.backlog
        self._paused = self._in_flight >= self.settings.concurrency + backlog
        return self._paused

    def _advance(self) -> None:
        """Take in the user's additions that are due, then make the asks that the schedule has due."""
        self._steer()
        if self._is_held():
            return
        while self.schedule and (basis := self.schedule.basis(self._asked + 1)) is not None:
            # A simplification takes the next free number, which should be the budget's last.
            limit = self.allowance.sample_limit if self.allowance.simplify else None
            if basis > self.tally.samples or (limit is not None and self._asked >= limit):
                break
            self._ask()

    def _ask(self) -> None:
        batch = range(self._asked + 1, self._asked + 1 + self.settings.samples_per_prompt)
        asks = self.strategy.ask(batch, self._pending.values())
        with self.log.database.transaction():
            for ask, group in itertools.groupby(map(self.steering.hinted, asks) if self.steering else asks):
                samples = range(self._asked + 1, self._asked + 1 + len(list(group)))
                prompt = self.log.add_prompt(samples, self.tally.samples, ask, self._text(ask))
                wanted = filter(self.schedule.includes, samples) if self.schedule else samples
                self._tickets.extend(_Ticket(sample, prompt) for sample in wanted)
                self._pending.update(dict.fromkeys(samples, ask))
                self._asked = samples[-1]

    def _text(self, ask: Ask) -> str:
        return ask.prompt or self._sampler(ask).prompt(ask)

    def _sampler(self, ask: Ask) -> Sampler:
        for sampler in self.samplers:
            if ask.sampler in ("", sampler.name):
                return sampler
        known = [each.name for each in self.samplers]
        raise FunsearchError(f"the strategy asks for an {unknown('sampler', ask.sampler, known)}")

    async def _request(self, ticket: _Ticket) -> Reply:
        prompt, started = ticket.prompt, time.process_time()
        sampler = self._sampler(prompt.ask)
        reply = await sampler.sample(prompt.ask, prompt.text, sample_seed(self.settings.seed, ticket.sample))
        if sampler.repeatable:  # it worked here, so its sample is charged the time
            work = Evaluation(Status.OK, cpu_seconds=time.process_time() - started, evaluations=0)
            return dataclasses.replace(reply, trials=reply.trials or (work,))
        self.log.add_reply(ticket.sample, reply)
        self.tally.count_reply(sampler.name, reply)
        self.allowance.check_costs_are_known(each.name for each in self.samplers if not each.repeatable)
        return reply

    async def _evaluate(self, ticket: _Ticket, reply: Reply | CandidateFailure) -> None:
        answered = dataclasses.replace(ticket, reply=reply if isinstance(reply, Reply) else None)
        self._finished[ticket.sample] = answered, await self._attempt(ticket, reply)
        self._store_what_is_due(ticket.sample)

    async def _attempt(self, ticket: _Ticket, reply: Reply | CandidateFailure) -> Attempt:
        prompt, ask = ticket.prompt, ticket.prompt.ask
        sampler = self._sampler(ask)
        source, hash, length, tokens, cost, summary = None, None, 0, 0, 0.0, ""
        try:
            if isinstance(reply, CandidateFailure):
                raise reply
            tokens, cost = reply.prompt_tokens + reply.completion_tokens, reply.cost
            summary, reply = summary_in(ask, reply)
            source = sampler.parse(ask, reply)
            hash, length = self._fingerprint(source)
            evaluation = await self._score(prompt, reply, source, hash, length)
        except CandidateFailure as failure:
            evaluation = Evaluation(failure.status, error=str(failure), evaluations=0)
        origin = (ticket.sample, prompt, sampler.origin, sampler.name)
        return Attempt(*origin, source, hash, length, evaluation, tokens, cost, summary)

    async def _score(self, prompt: Prompt, reply: Reply, source: str, hash: str, length: int) -> Evaluation:
        if hash in self._originals:
            return self.log.evaluation(self._originals[hash])
        parents = prompt.ask.parents
        # Compare with the scores at the time of the ask, so that timing cannot change the result.
        would_lead = partial(self.tally.would_lead, prompt.basis, length)
        is_tried = any(each.evaluations for each in reply.trials)  # then a first stage would tell nothing
        rival = None if is_tried else next((each for each in parents if each.fitness is not None), None)
        usual_seconds = None
        if parents and self._sampler(prompt.ask).edits_blindly:
            usual_seconds = self.log.cpu_seconds(parents[-1].duplicate_of or parents[-1].id)
        return await self.evaluator.evaluate(source, hash, rival, would_lead, usual_seconds)

    def _store_what_is_due(self, latest: int) -> None:
        while not (self._ending.done() or self._probing):
            sample = self.schedule.next_sample(self.tally.samples) if self.schedule else latest
            if sample not in self._finished:
                break
            ticket, attempt = self._finished.pop(sample)
            self._in_flight -= 1
            if ticket.reply and ticket.round != self.log.round:
                self._take_up_again(ticket)
                break
            with self.log.database.transaction():
                self._store(attempt, ticket.reply.trials if ticket.reply else ())
                self._advance()
            self._check_budgets()
        if self.schedule or not self._is_backlogged():
            self._changed.set()

    def _take_up_again(self, ticket: _Ticket) -> None:
        """It met an earlier round's instances. So did the tuner, whose reply is therefore made anew."""
        is_kept = not self._sampler(ticket.prompt.ask).repeatable
        self._tickets.appendleft(ticket if is_kept else dataclasses.replace(ticket, reply=None))
        self._changed.set()

    def _store(self, attempt: Attempt, trials: Sequence[Evaluation]) -> Candidate:
        original, tally = self._originals.get(attempt.hash or ""), self.tally
        evaluation = attempt.evaluation
        if original and evaluation.evaluations:  # it ran beside its original, perhaps to another stage
            evaluation = self.log.evaluation(original)
        attempt = dataclasses.replace(attempt, evaluation=charged(evaluation, [*trials, evaluation]))
        self._pending.pop(attempt.sample, None)
        candidate = self.log.add(attempt, original, tally.seconds)
        if attempt.hash:
            self._originals.setdefault(attempt.hash, candidate.id)
            self.evaluator.forget(attempt.hash)
        warning = tally.count(candidate)
        for event in self.strategy.tell(candidate):
            self.log.add_event(tally.samples, event.kind, event.message, event.data)
        self.islands[:] = self.strategy.bests()
        if warning:
            self.log.add_event(tally.samples, "warning", warning)
            self.notify(warning)
        return candidate

    async def _watch(self, steering: Steering) -> None:
        while True:
            await asyncio.sleep(_STEERING_SECONDS)
            await steering.collect()
            if not self._ending.done():
                self._steer()
                self._check_budgets()

    def _steer(self) -> None:
        if self.steering is None or self._is_held():
            return
        for addition in self.steering.due(self.tally.samples):
            with self.log.database.transaction():
                added = addition.program and self.add_seed(*addition.program)
                self.notify(self.steering.applied(addition, self.tally.samples, added))
                self._tickets = deque(self._reworded(self.steering))
            if self._is_held():
                return

    def _reworded(self, steering: Steering) -> Iterator[_Ticket]:
        """The waiting tickets, with the hints in the prompts that have yet to be sent."""
        for _, group in itertools.groupby(self._tickets, lambda each: (each.prompt.id, each.reply is None)):
            first, *rest = tickets = list(group)
            prompt, ask = first.prompt, steering.hinted(first.prompt.ask)
            is_tail = 1 + len(rest) == prompt.samples.stop - first.sample  # a row holds consecutive samples
            is_ours = self._text(prompt.ask) == prompt.text  # not a strategy's own, read back from its row
            if ask != prompt.ask and is_tail and is_ours and first.reply is None:
                prompt = self.log.reword(prompt, first.sample, ask, self._text(ask))
            yield from (dataclasses.replace(each, prompt=prompt) for each in tickets)

    def _check_budgets(self) -> None:
        if self._is_held():  # a probe comes first: it may show that the target is not reached after all
            if not self._probing:
                self._probing = True
                self._spawn(self._harden_and_go_on())
            return
        idle = not self._in_flight and not (self._tickets and self._tickets[0].reply)
        if ending := self.allowance.reached() or (idle and self.allowance.spent()):
            self._ending.set_result(ending)
