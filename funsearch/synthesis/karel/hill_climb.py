"""Hill climbing in the Karel language itself, after Carvalho, Tjhia and Lelis (2024)."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from funsearch.learners.contract import Job, Learner, Progress, setting
from funsearch.synthesis.karel.sampler import neighbours, sample
from funsearch.synthesis.karel.search import Search, run
from funsearch.synthesis.karel.task import Task


@dataclass(frozen=True)
class Settings:
    neighbours: int = setting(250, 1, 100_000)  # tried before the search gives up a program and restarts


def train(job: Job, settings: Settings) -> Iterator[Progress]:
    task = Task(job.split)
    yield from run(job, task, partial(_climb, task, settings))


def _climb(task: Task, settings: Settings, search: Search, rng: np.random.Generator, left: int) -> Search:
    """Move to the first neighbour that is strictly better. Without one, restart from a random program."""
    if search.point:
        programs = neighbours(rng, np.array(search.point, np.uint8), min(settings.neighbours, left))
    else:
        programs = sample(rng, 1)
    returns, solved = task.returns(programs, search.peak)
    search = search.told(programs, returns, solved)
    if returns[-1] > search.peak:
        return replace(search, point=programs[len(returns) - 1].tolist(), peak=float(returns[-1]))
    return replace(search, point=(), peak=-math.inf)


HILL_CLIMB = Learner(Settings(), train)
