"""Imitation-projected programmatic reinforcement learning (Verma et al., 2019).

A round lifts the program to `program + mix * network`, improves the network by policy gradients, and projects
the sum back onto the language. With the program as part of the environment, those gradients are DDPG's.
"""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box

from funsearch.core import Split
from funsearch.learners.contract import Job, Learner, setting, unpack
from funsearch.neural import ddpg
from funsearch.neural.layers import Array, control
from funsearch.neural.network import Layer, network_of
from funsearch.synthesis.pid import projection, rounds
from funsearch.synthesis.pid.language import CONTROLS, SENSORS, Controller, Program, Step, controller_of
from funsearch.synthesis.pid.projection import Raced
from funsearch.synthesis.pid.racing import Track
from funsearch.synthesis.pid.rounds import State


@dataclass(frozen=True)
class Settings(projection.Settings):
    mix: float = setting(0.2, 0.001, 2)  # the most that the network adds to a control
    rescue_mix: float = setting(1.0, 0.001, 2)  # the same while the program crashes: enough to overrule it
    ddpg_steps: int = setting(10_000, 200, 10**7)  # in each round
    dagger_again: int = setting(2, 1, 100)  # iterations of DAgger in each round's projection


def _mixed(proposed: Sequence[float], added: Sequence[float], mix: float) -> list[float]:
    triples = zip(proposed, added, CONTROLS, strict=False)
    return [max(low, min(high, own + mix * more)) for own, more, (_, low, high) in triples]


class _Corrected(gymnasium.Wrapper[Array, Array, Array, Array]):
    """TORCS with a program at the wheel. The agent sees the sensors and its action, and adds to that."""

    def __init__(self, split: Split, program: Program, mix: float) -> None:
        super().__init__(gymnasium.make(str(split.env), disable_env_checker=True, **split.options))
        self._controller, self._mix = controller_of(program), mix
        self.observation_space = Box(-np.inf, np.inf, (len(SENSORS) + len(program),))
        self.action_space = Box(-1, 1, (len(program),))

    def reset(self, **arguments: Any) -> tuple[Array, dict[str, Any]]:
        self._step = self._controller()
        return self._seen(self.env.reset(**arguments)[0]), {}

    def step(self, action: Array) -> tuple[Array, Any, bool, bool, dict[str, Any]]:
        sensors, reward, terminated, truncated, _ = self.env.step(
            _mixed(self._proposed, action.tolist(), self._mix)
        )
        return self._seen(sensors), reward, terminated, truncated, {}

    def _seen(self, sensors: Array) -> Array:
        readings = sensors.tolist()
        self._proposed = self._step(readings)
        return np.array([*readings, *self._proposed], np.float32)


def _lifted(program: Program, network: list[Layer], mix: float) -> Controller:
    ones = np.ones(len(program), np.float32)

    def begin() -> Step:
        own = controller_of(program)()

        def step(sensors: Sequence[float]) -> list[float]:
            proposed = own(sensors)
            added = control(network, np.array([[*sensors, *proposed]], np.float32), -ones, ones)
            return _mixed(proposed, added[0].tolist(), mix)

        return step

    return begin


def _improved(start: Raced, split: Split, settings: Settings, seed: int) -> Controller:
    """The program with a neural term, which DDPG learns starting from one that adds nearly nothing."""
    # A round is short: the critic must learn quickly, and the actor must not run ahead of it.
    learner = ddpg.Settings(
        actor_learning_rate=1e-4,
        tau=0.02,
        gamma=0.98,
        noise=0.15,
        reward_scale=0.01,
        noise_steps=2 * settings.ddpg_steps,
        warmup=settings.ddpg_steps // 10,
        check_every=settings.ddpg_steps // 4,
        check_steps=1000,
    )
    program, mix = start.program, settings.mix if start.race.finished else settings.rescue_mix
    make = partial(_Corrected, ddpg.training_split(split, learner), program, mix)
    job = Job(Split(make, split.episodes, first_seed=split.first_seed), [seed], settings.ddpg_steps)
    (last,) = deque(ddpg.train(job, learner), maxlen=1)
    return _lifted(program, network_of(unpack(last.policies()[0])[1])["control"], mix)


def _iterate(
    state: State, track: Track, _: Controller, settings: Settings, rng: np.random.Generator
) -> State:
    program = state.current.program
    teacher = _improved(state.current, track.split, settings, int(rng.integers(2**32)))
    current, samples = projection.project(
        track, teacher, replace(settings, dagger=settings.dagger_again), rng, program
    )
    best = max(state.best, current, key=lambda each: each.race.rank)
    # Slowing down may be the way past a crash, so a step back is undone only once some program has finished.
    return State(best if best.race.finished else current, best, samples)


PROPEL = Learner(Settings(), partial(rounds.train, "propel", _iterate))
