"""From a teacher to a program, by DAgger (Ross et al., 2011). NDPS starts with it, and PROPEL repeats it."""

from dataclasses import dataclass
from itertools import islice

import numpy as np

from funsearch.core import UsageError
from funsearch.learners.contract import added, setting
from funsearch.synthesis.pid import sketch
from funsearch.synthesis.pid.constants import optimised
from funsearch.synthesis.pid.enumeration import refitted, structures
from funsearch.synthesis.pid.language import Controller, Expression, Program, controller_of
from funsearch.synthesis.pid.racing import Race, Track, shaken
from funsearch.synthesis.pid.samples import Samples

_NOISE = 0.3  # on the teacher's actions in its second race


@dataclass(frozen=True)
class Settings:
    oracle: str = "auto"  # see `funsearch.training.oracle`
    depth: int = setting(1, 0, 3)  # of nested conditionals
    dagger: int = setting(4, 1, 100)  # iterations that imitate the oracle
    structures: int = setting(4, 1, 40)  # for each control and iteration, those that are optimised and raced
    trials: int = setting(40, 1, 1000)  # of Bayesian optimisation, for each of them
    sketch: bool = added(False)  # tune the constants of a given driver, and search for no structure

    def __post_init__(self) -> None:
        if self.sketch and (self.depth, self.structures) != (Settings.depth, Settings.structures):
            raise UsageError("a sketch fixes the structure, so it takes neither depth nor structures")


@dataclass(frozen=True)
class Raced:
    program: Program
    race: Race


def raced(track: Track, program: Program, rival: Raced | None = None, handicap: float = 0.0) -> Raced:
    return Raced(program, track.race(controller_of(program), rival.race if rival else None, handicap))


def project(
    track: Track, teacher: Controller, settings: Settings, rng: np.random.Generator, near: Program = ()
) -> tuple[Raced, Samples]:
    """The imitation with the best return, and all that was labelled. The structure `near` is always tried."""
    samples, winners = Samples.of(track.race(teacher), teacher), []
    samples += Samples.of(track.race(shaken(teacher, _NOISE, rng)), teacher)
    if settings.sketch and not near:
        near = sketch.first(track.split)
        winners.append(raced(track, near))
    for _ in range(settings.dagger):
        if settings.sketch:
            winners.append(
                raced(track, sketch.fitted(near, samples, settings.trials, int(rng.integers(2**32))))
            )
        else:
            fits = [_fits(samples, control, settings, rng, near) for control in range(track.controls)]
            winners.append(_winner(track, fits))
        samples += Samples.of(winners[-1].race, teacher)
    return max(winners, key=lambda each: each.race.rank), samples


def _fits(
    samples: Samples, control: int, settings: Settings, rng: np.random.Generator, near: Program
) -> list[Expression]:
    found = [refitted(near[control], samples, control)] if near else []
    found += islice(structures(samples, control, settings.depth), settings.structures - len(found))
    return [optimised(each, samples, control, settings.trials, int(rng.integers(2**32))) for each in found]


def _winner(track: Track, fits: list[list[Expression]]) -> Raced:
    """Racing every combination would cost too much, so one control is settled at a time."""
    best = raced(track, tuple(options[0] for options in fits))
    for control, options in enumerate(fits):
        for option in options[1:]:
            other = raced(track, (*best.program[:control], option, *best.program[control + 1 :]), best)
            best = max(best, other, key=lambda each: each.race.rank)
    return best
