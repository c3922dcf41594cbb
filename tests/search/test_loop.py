"""The loop alone: its strategy, sampler and evaluator are fakes, and there is no spec and no sandbox."""

import asyncio

import pytest
from helpers import query

from funsearch.core import Ask, CandidateFailure, Evaluation, Reply, Sampler, Status
from funsearch.islands_db import Database
from funsearch.islands_db.runs import RunLog, add_spec
from funsearch.search.budget import Allowance, Budget
from funsearch.search.loop import Search
from funsearch.search.schedule import Lagging
from funsearch.search.seeds import Seed
from funsearch.search.tally import Tally
from funsearch.spec.loader import load_spec
from funsearch.strategies.settings import Settings


def scored(source):
    value = float(source.partition("=")[2])
    return Evaluation(Status.OK, value, value, (value,), (value,))


class Greedy:
    def __init__(self):
        self.told = []

    def ask(self, samples, pending=()):
        return [Ask(0, tuple(self.bests()))] * len(samples)

    def tell(self, candidate):
        self.told.append(candidate)
        return []

    def bests(self):
        return [max((each for each in self.told if each.fitness is not None), key=lambda each: each.fitness)]


class AddsOne(Sampler):
    name = "adds one"

    def __init__(self, failing=()):
        self.calls, self.failing = 0, failing

    async def sample(self, ask, prompt, seed):
        self.calls += 1
        if self.calls in self.failing:
            raise CandidateFailure(Status.UNPARSED, "no reply")
        return Reply(f"x = {ask.parents[-1].fitness + 1}", completion_tokens=10)


class Reading:
    """Scores `x = 3` as 3. Its first `stuck` evaluations never end, and every other one takes longer."""

    def __init__(self, stuck=0, slow=0):
        self.calls, self.stuck, self.slow = 0, stuck, slow

    async def evaluate(self, source, *_):
        self.calls += 1
        await asyncio.sleep(3600 if self.calls <= self.stuck else 0.01 * (self.calls % 2 == self.slow))
        return scored(source)

    def forget(self, hash): ...


@pytest.fixture
def log(tmp_path):
    with Database(tmp_path / "funsearch.db", write=True) as database:
        columns = {"sampler": "fake", "strategy": "fake", "settings": {}, "identity": "{}", "version": ""}
        spec = add_spec(database, load_spec("cap_set"), None)  # only for the run's foreign key
        yield RunLog.create(database, spec=spec, isolation="separate", **columns)


def search(log, budget, sampler, evaluator, concurrency=1, **parts):
    settings = Settings(samples_per_prompt=1, concurrency=concurrency)
    made = Search(log, settings, Greedy(), [sampler], evaluator, Allowance(budget, Tally()), print, **parts)
    if next(log.history(), None):
        made.restore()
    else:
        made.add_seed(Seed("x = 0"), scored("x = 0"))
    made.tally.start_clock(0)
    return made, asyncio.run(made.run())


@pytest.mark.parametrize(
    ("budget", "ending", "best"),
    [(Budget(samples=5), "samples", 4), (Budget(target=2), "target", 2), (Budget(tokens=25), "tokens", 3)],
)
def test_each_result_is_stored_and_told_until_a_budget_is_reached(log, tmp_path, budget, ending, best):
    made, ended_by = search(log, budget, AddsOne(failing=[2]), Reading())
    assert (ended_by, made.tally.best.fitness) == (ending, best)
    assert [each.fitness for each in made.strategy.told] == [0, 1, None, *range(2, best + 1)]
    assert [each.id for each in made.strategy.told] == [each.id for each in log.history()]


def test_a_reply_that_was_paid_for_is_evaluated_after_an_interruption(log):
    _, ended_by = search(log, Budget(time=0.2), AddsOne(), Reading(stuck=1))
    assert (ended_by, len(list(log.history()))) == ("time", 1)
    made, _ = search(log, Budget(samples=3), sampler := AddsOne(), Reading())
    assert (made.tally.best.fitness, made.tally.tokens, sampler.calls) == (3, 30, 2)


@pytest.mark.parametrize("slow", [0, 1])
def test_with_a_schedule_the_rows_do_not_depend_on_what_finishes_first(log, tmp_path, slow):
    search(log, Budget(samples=7), AddsOne(), Reading(slow=slow), concurrency=3, schedule=Lagging(3))
    rows = query(tmp_path, "select sample, score from candidates where sample order by id")
    assert rows == list(enumerate([1, 1, 1, 2, 2, 2, 3], 1))
