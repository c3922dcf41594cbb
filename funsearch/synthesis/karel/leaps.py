"""LEAPS (Trivedi et al., 2021): the cross-entropy method, in the latent space of a program autoencoder."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Literal

import numpy as np

from funsearch.core import UsageError
from funsearch.envs.karel.rules import Array
from funsearch.learners.contract import Job, Learner, Progress, added, setting
from funsearch.synthesis.karel.autoencoder import Size, Weights, decode
from funsearch.synthesis.karel.grammar import program_of
from funsearch.synthesis.karel.pretraining import pretrained
from funsearch.synthesis.karel.search import Search, run, waiting
from funsearch.synthesis.karel.task import Task

_Play = Callable[[bytes], tuple[float, bool]]  # a program's mean return, and whether it wins everywhere

# Of the original search:
_SYNTAX_REWARD = 0.1  # for any valid program, so that an elite without a return still has a mean
_STREAK = 10  # generations in a row whose centre wins everywhere, after which it stops
_DECAY_GENERATIONS = 500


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
    start: float = added(1.0, 0, 100.0)  # the spread of the first centre around 0
    halting: bool = added(False)  # put the corpus through LEAPS's filter, in worlds with its rules
    search: Literal["restarts", "original"] = added("restarts")
    final_sigma: float = added(0.0, 0, 100.0)  # to which `sigma` decays in the original search; 0 for none

    def __post_init__(self) -> None:
        if self.search == "original" and self.patience != Settings.patience:
            raise UsageError("search=original never restarts, so it takes no patience")
        if self.search == "restarts" and self.final_sigma:
            raise UsageError("final_sigma needs search=original")


def train(job: Job, settings: Settings) -> Iterator[Progress]:
    task = Task(job.split)
    size = Size(settings.corpus, settings.epochs, settings.hidden, settings.latent, settings.halting)
    training = pretrained(size)
    try:
        while True:
            yield waiting(job, next(training))
    except StopIteration as done:
        model = done.value
    remark = f"autoencoder reconstructs {model.accuracy['programs']:.1%} of held-out programs"
    generation = original_generation if settings.search == "original" else _generation
    yield from run(job, task, partial(generation, _remembering(task), model.weights, settings), remark)


def _remembering(task: Task) -> _Play:
    """It plays no program twice: many latent vectors decode to the same one."""
    return lru_cache(maxsize=2**16)(
        lambda symbols: task.one_return(np.frombuffer(bytearray(symbols), np.uint8))
    )


def _population(search: Search, settings: Settings, sigma: float, rng: np.random.Generator) -> Array:
    centre = np.array(search.point) if search.point else settings.start * rng.standard_normal(settings.latent)
    return centre + sigma * rng.standard_normal((settings.population, settings.latent))


def _elite(returns: Array, settings: Settings) -> Array:
    return np.argsort(-returns, kind="stable")[: max(1, round(settings.elite * settings.population))]


def _generation(
    play: _Play, weights: Weights, settings: Settings, search: Search, rng: np.random.Generator, left: int
) -> Search:
    """Our search: it keeps the best program seen, stops at the first perfect one, and restarts when stuck."""
    latents = _population(search, settings, settings.sigma, rng)[:left]
    programs, values = decode(weights, latents), []
    for program in programs:
        value, solved = play(program.tobytes())
        values.append(value)
        if solved:
            break
    returns = np.array(values)
    search, top = search.told(programs, returns, solved), float(returns.max())
    stale = 0 if top > search.peak else search.stale + 1
    if stale == settings.patience:
        return replace(search, point=(), peak=-math.inf, stale=0)
    centre = latents[_elite(returns, settings)].mean(axis=0)
    return replace(search, point=centre.tolist(), peak=max(top, search.peak), stale=stale)


def original_generation(
    play: _Play, weights: Weights, settings: Settings, search: Search, rng: np.random.Generator, left: int
) -> Search:
    """LEAPS's search. Its result is the centre's program, whatever better ones the populations have held."""
    decayed = min(1, search.evaluated // (settings.population + 1) / _DECAY_GENERATIONS)
    sigma = settings.sigma * ((settings.final_sigma or settings.sigma) / settings.sigma) ** decayed
    latents = _population(search, settings, sigma, rng)[: left - 1]  # the centre is played too
    if len(latents):
        returns = np.array([play(program.tobytes())[0] for program in decode(weights, latents, rng)])
        elite = _elite(returns, settings)
        shares = np.maximum(returns[elite] + _SYNTAX_REWARD, 1e-9)  # a return can be negative
        centre = np.average(latents[elite], axis=0, weights=shares)
    else:
        centre = np.array(search.point or np.zeros(settings.latent))
    (program,) = decode(weights, centre[None])
    value, won = play(program.tobytes())
    streak = search.streak + 1 if won else 0
    return replace(
        search,
        evaluated=search.evaluated + len(latents) + 1,
        best=list(program_of(program).symbols),
        best_return=value,
        solved=streak == _STREAK,
        point=centre.tolist(),
        streak=streak,
    )


LEAPS = Learner(Settings(), train)
