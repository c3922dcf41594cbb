"""What both searches share: the budget, the best program so far, reports and checkpoints."""

import json
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from funsearch.envs.karel.rules import Array
from funsearch.learners.contract import Job, Progress
from funsearch.synthesis.karel.grammar import program_of
from funsearch.synthesis.karel.language import TOKENS, Program
from funsearch.synthesis.karel.policy import dump
from funsearch.synthesis.karel.task import Task

_REPORT = 2000  # programs


@dataclass(frozen=True)
class Search:
    """One seed's search. Its random numbers follow from the seed and the count of programs evaluated."""

    seed: int
    evaluated: int = 0
    best: Sequence[int] = ()  # a program's symbols
    best_return: float = -math.inf
    solved: bool = False
    point: Sequence[float] = ()  # where it stands, in its own space; empty calls for a restart
    peak: float = -math.inf  # the best return since the restart
    stale: int = 0  # rounds since that rose
    streak: int = 0  # rounds in a row in which the point's own program has won everywhere

    def told(self, programs: Array, returns: Array, solved: bool) -> "Search":
        """With these results of `Task.returns` counted. Of equal programs, the shorter is kept."""
        top, best = float(returns.max()), self.best
        if solved:
            best = list(program_of(programs[len(returns) - 1]).symbols)
        elif top >= self.best_return:
            rivals = programs[np.flatnonzero(returns == top)]
            shortest = program_of(rivals[np.take(TOKENS, rivals).sum(axis=1).argmin()])
            if top > self.best_return or shortest.size < Program(bytes(best)).size:
                best = list(shortest.symbols)
        evaluated = self.evaluated + len(returns)
        return replace(
            self, evaluated=evaluated, best=best, best_return=max(top, self.best_return), solved=solved
        )


Round = Callable[[Search, np.random.Generator, int], Search]
"""Evaluates at least one program, and at most the given number."""


def run(job: Job, task: Task, one_round: Round, remark: str = "") -> Iterator[Progress]:
    """Search with each seed until it wins every training instance or has spent the budget."""
    steps, searches = _restored(job)
    while True:
        steps = min(steps + _REPORT, job.steps)
        searches = [_continued(search, one_round, steps, job.steps) for search in searches]
        solved = all(search.solved for search in searches)
        yield Progress(
            max(search.evaluated for search in searches) if solved else steps,
            [search.best_return for search in searches],
            partial(_checkpoint, steps, searches),
            partial(_policies, searches, task.is_planned, remark),
            solved,
        )
        if solved or steps == job.steps:
            return


def waiting(job: Job, note: str) -> Progress:
    """A report from before the search starts or resumes."""
    steps, searches = _restored(job)
    return Progress(steps, [None] * len(searches), partial(_checkpoint, steps, searches), list, note=note)


def _restored(job: Job) -> tuple[int, list[Search]]:
    if job.checkpoint is None:
        return 0, [Search(seed) for seed in job.seeds]
    steps, stored = json.loads(job.checkpoint)
    return steps, [Search(**fields) for fields in stored]


def _continued(search: Search, one_round: Round, steps: int, budget: int) -> Search:
    while not search.solved and search.evaluated < steps:
        rng = np.random.default_rng([search.seed, search.evaluated])
        search = one_round(search, rng, budget - search.evaluated)
    return search


def _checkpoint(steps: int, searches: Sequence[Search]) -> bytes:
    return json.dumps([steps, [vars(search) for search in searches]]).encode()


def _policies(searches: Sequence[Search], plan: bool, remark: str) -> list[bytes]:
    return [dump(Program(bytes(search.best)), plan=plan, remark=remark) for search in searches]
