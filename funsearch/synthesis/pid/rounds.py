"""The loop that NDPS and PROPEL share: each seed advances by rounds, and is stored between them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np

from funsearch.core import UsageError
from funsearch.learners.contract import Job, Progress, pack, unpack
from funsearch.synthesis.pid import policy
from funsearch.synthesis.pid.language import Controller
from funsearch.synthesis.pid.projection import Raced, Settings, project, raced
from funsearch.synthesis.pid.racing import Track, require_torcs
from funsearch.synthesis.pid.samples import Samples

S = TypeVar("S", bound=Settings)


@dataclass(frozen=True)
class State:
    current: Raced  # what the next round starts from
    best: Raced  # what is stored as the policy
    samples: Samples


Round = Callable[[State, Track, Controller, S, np.random.Generator], State]
"""It is given the oracle as a controller, and a generator that depends only on the seed and the round."""


def train(method: str, advance: Round[S], job: Job, settings: S) -> Iterator[Progress]:
    require_torcs(job.split, method)
    if job.oracle is None:
        raise UsageError(
            f"{method} needs an oracle from the database: run `funsearch train --method {method}`"
        )
    remark = f"given a sketch; {job.oracle.remark}" if settings.sketch else job.oracle.remark
    with closing(Track(job.split)) as track:
        oracle = track.controller_of(job.oracle.policy)
        if job.checkpoint:
            done, states = _resumed(job.checkpoint, track)
        else:
            firsts = (
                project(track, oracle, settings, np.random.default_rng([seed, 0])) for seed in job.seeds
            )
            done, states = 0, [State(first, first, samples) for first, samples in firsts]
            yield _progress(done, states, settings.oracle, remark)
        for number in range(done + 1, job.steps + 1):
            states = [
                advance(state, track, oracle, settings, np.random.default_rng([seed, number]))
                for seed, state in zip(job.seeds, states, strict=True)
            ]
            yield _progress(number, states, settings.oracle, remark)


def _progress(done: int, states: Sequence[State], oracle: str, remark: str) -> Progress:
    return Progress(
        done,
        [state.current.race.rewards[-1] / len(state.current.race.traces) for state in states],
        partial(_checkpoint, done, states),
        lambda: [policy.dump(state.best.program, oracle, remark) for state in states],
    )


def _checkpoint(done: int, states: Sequence[State]) -> bytes:
    """Races are left out, since they repeat exactly."""
    programs = [[policy.to_data(each.program) for each in (state.current, state.best)] for state in states]
    arrays = {
        f"{name}{i}": array for i, state in enumerate(states) for name, array in vars(state.samples).items()
    }
    return pack({"rounds": done, "programs": programs}, arrays)


def _resumed(checkpoint: bytes, track: Track) -> tuple[int, list[State]]:
    header, arrays = unpack(checkpoint)
    states = []
    for i, programs in enumerate(header["programs"]):
        current, best = (raced(track, policy.from_data(each)) for each in programs)
        states.append(State(current, best, Samples(arrays[f"past{i}"], arrays[f"actions{i}"])))
    return header["rounds"], states
