"""Neurally directed program search (Verma et al., 2018): imitate an oracle, then search around the result."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from funsearch.learners.contract import Learner, setting
from funsearch.synthesis.pid import projection, rounds, sketch
from funsearch.synthesis.pid.language import Controller, Program
from funsearch.synthesis.pid.neighbours import neighbour
from funsearch.synthesis.pid.projection import Raced, raced
from funsearch.synthesis.pid.racing import Track
from funsearch.synthesis.pid.rounds import State
from funsearch.synthesis.pid.samples import Samples

_TEMPERATURE = 0.1  # until a program finishes, one whose return is about a tenth lower is often taken too
_MIN_COST = 20  # steps that a race is charged, for its start


@dataclass(frozen=True)
class Settings(projection.Settings):
    search_steps: int = setting(20_000, 1, 10**8)  # of the simulator, for the races of each round
    imitation: float = setting(0.5, 0, 100)  # the weight of agreeing with the oracle, beside the return


def _search(
    state: State, track: Track, oracle: Controller, settings: Settings, rng: np.random.Generator
) -> State:
    """A round of local search on return and agreement. The oracle then labels where the winner drove."""

    def penalty(program: Program) -> float:
        return settings.imitation * state.samples.disagreement(program)

    def merit(each: Raced) -> tuple[bool, float]:
        return each.race.finished, each.race.worth - penalty(each.program)

    current = best = state.best
    spent = 0
    while spent < settings.search_steps:
        if settings.sketch:
            program = sketch.neighbour(current.program, rng)
        else:
            program = neighbour(current.program, state.samples, settings.depth, rng)
        other = raced(track, program, current, penalty(program) - penalty(current.program))
        spent += max(len(other.race.rewards), _MIN_COST)
        finished, bar = merit(current)
        if merit(other) > (finished, bar - (0 if finished else rng.exponential(_TEMPERATURE))):
            current, best = other, max(best, other, key=merit)
    if best is state.best:
        return state
    return State(best, best, state.samples + Samples.of(best.race, oracle))


NDPS = Learner(Settings(), partial(rounds.train, "ndps", _search))
