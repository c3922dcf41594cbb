"""Adaptive teaching: the teacher plans near the student, and the student imitates the plans, in rounds."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from funsearch.core import Episode, Split, UsageError
from funsearch.envs.batch import make_batch
from funsearch.envs.parking import Parking
from funsearch.envs.rollout import rollout
from funsearch.learners.contract import Job, Learner, Progress, added, pack, setting, unpack
from funsearch.synthesis.psm import student, teacher
from funsearch.synthesis.psm.machine import MAX_MODES, MAX_THRESHOLDS, Array, Machine, dumps, loads
from funsearch.synthesis.psm.policy import MachinePolicy, fits

_HORIZON = 1000  # steps after which a machine's trial is given up
_BASE_WEIGHT = 0.2  # of a start in the teacher's draw, to which the student's cost there is added


@dataclass(frozen=True)
class Settings:
    modes: int = setting(3, 1, MAX_MODES)  # at most, beside the end
    thresholds: int = setting(1, 1, MAX_THRESHOLDS)  # at most, in each guard
    segments: int = setting(8, 1, 32)  # at most, in each of the teacher's plans
    starts: int = setting(10, 1, 100)  # training instances that the teacher plans for in a round
    guesses: int = setting(1, 1, 100)  # random plans that it tries for each
    machines: int = setting(12, 1, 100)  # that the student draws in a round, of which the cheapest goes on
    pull: float = setting(0.3, 0.0, 100.0)  # the weight of its difference from the student
    borrowed: int = added(3, 0, 100)  # earlier plans among the teacher's guesses for a start
    lenient: bool = added(True)  # whether a guess is first optimised with a low weight on safety


@dataclass(frozen=True)
class _Standing:
    """One seed after a round."""

    latest: Machine
    best: Machine
    cost: float  # the best's, on the training instances
    mean_return: float  # the best's
    plans: Sequence[Array]


def train(job: Job, settings: Settings) -> Iterator[Progress]:
    """`job.steps` counts rounds. A seed rests once its machine succeeds on every training instance."""
    starts = _starts(job.split)
    done, standings = _restore(job.checkpoint) if job.checkpoint else (0, {})
    for number in range(done + 1, job.steps + 1):
        standings = dict(standings)
        for seed in job.seeds:
            if seed not in standings or standings[seed].cost:
                rng = np.random.default_rng([seed, number])
                standings[seed] = _round(job.split, starts, standings.get(seed), settings, rng)
        finished = not any(each.cost for each in standings.values())
        yield Progress(
            number,
            [each.mean_return for each in standings.values()],
            partial(_checkpoint, number, standings),
            partial(_policies, standings),
            finished,
        )
        if finished:
            return


def _starts(split: Split) -> Array:
    with contextlib.closing(make_batch(split, 1)) as env:
        if not isinstance(env.world, Parking):
            raise UsageError("psm trains only on Parking: its teacher plans through that task's dynamics")
        if not fits(env):
            raise UsageError("psm needs continuous actions: make Parking without `discrete`")
        return np.array([env.world.generate(seed)[0] for seed in split.seeds])


def _round(
    split: Split, starts: Array, before: _Standing | None, settings: Settings, rng: np.random.Generator
) -> _Standing:
    lessons = _teach(split, starts, before, settings, rng)
    machines = student.imitate(lessons, settings.modes, settings.thresholds, rng)
    tried = [
        (each, _try(split, each)) for each in dict.fromkeys(itertools.islice(machines, settings.machines))
    ]
    machine, episodes = min(tried, key=lambda pair: sum(map(_cost, pair[1])))
    cost, plans = float(np.mean(list(map(_cost, episodes)))), [lesson.plan for lesson in lessons]
    if before and before.cost <= cost:
        return _Standing(machine, before.best, before.cost, before.mean_return, plans)
    return _Standing(machine, machine, cost, float(np.mean([e.total_reward for e in episodes])), plans)


def _teach(
    split: Split, starts: Array, before: _Standing | None, settings: Settings, rng: np.random.Generator
) -> list[teacher.Lesson]:
    """Plans for some of the starts, drawn mostly from those on which the student does worst."""
    machine, known = (before.latest, list(before.plans)) if before else (None, [])
    episodes = _try(split, machine) if machine else []
    weights = np.array([_BASE_WEIGHT + _cost(episode) for episode in episodes] or np.ones(len(starts)))
    count, lessons = min(settings.starts, len(starts)), []
    for i in rng.choice(len(starts), count, replace=False, p=weights / weights.sum()):
        guesses = [teacher.random_plan(settings.segments, rng) for _ in range(settings.guesses)]
        if machine:
            guesses = [teacher.explore(starts[i], guess, settings.lenient).plan for guess in guesses]
            guesses.append(_as_plan(episodes[i])[: settings.segments])
        guesses += [known[j] for j in rng.permutation(len(known))[: settings.borrowed]]
        lessons.append(teacher.teach(starts[i], guesses, machine, settings.pull, settings.lenient))
        known.append(lessons[-1].plan)
    return lessons


def _try(split: Split, machine: Machine) -> list[Episode]:
    return rollout(split, MachinePolicy(machine, _HORIZON), record=True)


def _cost(episode: Episode) -> float:
    """0 for a success; otherwise from 1 to 2, rising with the goal errors and with a crash."""
    info = episode.info
    error = float(info["ex"] + info["ey"] + info["etheta"] + info["crashed"])
    return 0.0 if info["success"] else 1 + error / (1 + error)


def _as_plan(episode: Episode) -> Array:
    return np.array([(*action, len(list(run))) for action, run in itertools.groupby(episode.actions)])


def _policies(standings: dict[int, _Standing]) -> list[bytes]:
    return [dumps(each.best).encode() for each in standings.values()]


def _checkpoint(done: int, standings: dict[int, _Standing]) -> bytes:
    rows = [
        (seed, dumps(each.latest), dumps(each.best), each.cost, each.mean_return, len(each.plans))
        for seed, each in standings.items()
    ]
    plans = {f"{seed}.{i}": plan for seed, each in standings.items() for i, plan in enumerate(each.plans)}
    return pack({"rounds": done, "seeds": rows}, plans)


def _restore(checkpoint: bytes) -> tuple[int, dict[int, _Standing]]:
    header, plans = unpack(checkpoint)
    return header["rounds"], {
        seed: _Standing(loads(latest), loads(best), cost, mean, [plans[f"{seed}.{i}"] for i in range(count)])
        for seed, latest, best, cost, mean, count in header["seeds"]
    }


PSM = Learner(Settings(), train)
