"""LEAPS (Trivedi et al., 2021): the cross-entropy method, in the latent space of a program autoencoder."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache, partial

import numpy as np

from funsearch.envs.karel.rules import Array
from funsearch.learners.contract import Job, Learner, Progress, setting
from funsearch.synthesis.karel.autoencoder import Size, Weights, decode
from funsearch.synthesis.karel.pretraining import pretrained
from funsearch.synthesis.karel.search import Search, run, waiting
from funsearch.synthesis.karel.task import Task

_Judge = Callable[[Array], tuple[Array, bool]]


@dataclass(frozen=True)
class Settings:
    corpus: int = setting(100_000, 200, 1_000_000)  # programs that the autoencoder is trained on
    epochs: int = setting(8, 1, 10_000)
    hidden: int = setting(128, 4, 2048)  # units of the encoder and of the decoder
    latent: int = setting(64, 2, 2048)  # dimensions, and units of the executor
    population: int = setting(64, 2, 10_000)
    elite: float = setting(0.1, 0.001, 1.0)  # the share of a population whose mean is the next centre
    sigma: float = setting(0.5, 0.001, 100.0)  # the population's spread around its centre
    patience: int = setting(20, 1, 10**9)  # generations without a better return, before a restart


def train(job: Job, settings: Settings) -> Iterator[Progress]:
    task = Task(job.split)
    training = pretrained(Size(settings.corpus, settings.epochs, settings.hidden, settings.latent))
    try:
        while True:
            yield waiting(job, next(training))
    except StopIteration as done:
        model = done.value
    remark = f"autoencoder reconstructs {model.accuracy['programs']:.1%} of held-out programs"
    yield from run(job, task, partial(_generation, _remembering(task), model.weights, settings), remark)


def _remembering(task: Task) -> _Judge:
    """`Task.returns` without playing a program again: many latent vectors decode to the same one."""

    @lru_cache(maxsize=2**16)
    def one(symbols: bytes) -> tuple[Array, bool]:
        return task.returns(np.frombuffer(bytearray(symbols), np.uint8)[None])

    def judge(programs: Array) -> tuple[Array, bool]:
        returns = []
        for program in programs:
            (value,), won = one(program.tobytes())
            returns.append(value)
            if won:
                break
        return np.array(returns), won

    return judge


def _generation(
    judge: _Judge, weights: Weights, settings: Settings, search: Search, rng: np.random.Generator, left: int
) -> Search:
    centre = np.array(search.point) if search.point else rng.standard_normal(settings.latent)
    latents = centre + settings.sigma * rng.standard_normal((settings.population, settings.latent))[:left]
    programs = decode(weights, latents)
    returns, solved = judge(programs)
    search, top = search.told(programs, returns, solved), float(returns.max())
    stale = 0 if top > search.peak else search.stale + 1
    if stale == settings.patience:
        return replace(search, point=(), peak=-math.inf, stale=0)
    elite = np.argsort(-returns, kind="stable")[: max(1, round(settings.elite * settings.population))]
    return replace(
        search, point=latents[elite].mean(axis=0).tolist(), peak=max(top, search.peak), stale=stale
    )


LEAPS = Learner(Settings(), train)
