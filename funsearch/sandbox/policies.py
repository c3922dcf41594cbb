"""A sandboxed program as a `Policy`. Its answers are checked here, on the trusted side."""

import reprlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import iterate
from numpy.typing import NDArray

from funsearch.core import FunsearchError, Status
from funsearch.sandbox.process import GuestProcess
from funsearch.sandbox.randomness import episode_seed


class _Program:
    def __init__(self, guest: GuestProcess) -> None:
        self.guest = guest

    @property
    def env_options(self) -> Mapping[str, Any]:
        return {}


class PlanProgram(_Program):
    """Plans on a copy of each maze; the plans are then played on the real ones."""

    def reset(self, env: Any, seeds: Sequence[int]) -> None:
        if not hasattr(env, "maps"):
            raise FunsearchError("plan=True works only with funsearch's mazes")
        plans = []
        for seed, padded, hero, goal, limit, shape in zip(
            seeds, *env.maps(), env.world.shapes(), strict=True
        ):
            walls = padded[: shape[0], : shape[1]]
            self.guest.start_instances(1)
            plan = self.guest.ask("plan", episode_seed(seed), walls, hero.tolist(), goal.tolist(), int(limit))
            if not isinstance(plan, bytes) or len(plan) > limit or plan.strip(b"\0\1\2\3\4"):
                self.guest.fail(Status.INVALID_OUTPUT, "every action must be an integer from 0 to 4")
            plans.append(plan)
        self.lengths = np.array([len(plan) for plan in plans])
        self.ends, longest = set(self.lengths.tolist()), int(self.lengths.max())
        padded = np.frombuffer(b"".join(plan.ljust(longest + 1, b"\0") for plan in plans), np.uint8)
        self.actions = np.ascontiguousarray(padded.reshape(len(plans), -1).T, np.int64)
        self.step = -1

    def act(self, observations: Any, active: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any] | None]:
        self.step += 1
        return self.actions[self.step], self.lengths == self.step if self.step in self.ends else None


def _layout(space: Any) -> str | None:
    """A flat observation's `struct` format: the cheapest way across, and steps are what a search pays for."""
    flat = space.shape is not None and len(space.shape) == 1 and space.dtype.char in "?bBhHiIlLqQefd"
    return f"{space.shape[0]}{space.dtype.char}" if flat else None


class StepProgram(_Program):
    """Sees one observation at a time, and nothing else."""

    def reset(self, env: Any, seeds: Sequence[int]) -> None:
        self.space, self.observation_space = env.single_action_space, env.observation_space
        idle: Any
        if isinstance(self.space, spaces.Box):
            idle = np.clip(np.zeros(self.space.shape), self.space.low, self.space.high)
        elif isinstance(self.space, spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary):
            idle = np.zeros(self.space.shape or (), np.int64) + getattr(self.space, "start", 0)
        else:
            raise FunsearchError(f"programs cannot act in {self.space}: actions must be numbers or arrays")
        self.actions = np.stack([idle] * len(seeds))
        self.guest.start_instances(len(seeds))
        self.layout = _layout(env.single_observation_space) if env.observation_names else None
        self.guest.ask("reset", len(seeds), episode_seed(seeds[0]), env.observation_names, self.layout)

    def act(self, observations: Any, active: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any] | None]:
        going = active.nonzero()[0]
        seen: Any
        if isinstance(observations, np.ndarray):
            seen = observations.take(going, 0)
            seen = np.asarray(seen, self.observation_space.dtype).tobytes() if self.layout else seen
        else:
            seen = [
                each
                for each, on in zip(iterate(self.observation_space, observations), active, strict=True)
                if on
            ]
        answer, stopped = self.guest.ask("step", going.tolist(), seen), None
        try:
            chosen, ended = answer
            if ended:
                stopped = np.zeros_like(active)
                stopped[ended] = True
                going = (active & ~stopped).nonzero()[0]
            if len(going):
                self.actions[going] = self._checked(chosen, len(going))
        except (ValueError, TypeError, IndexError):
            self.guest.fail(
                Status.INVALID_OUTPUT, f"{self._culprit(answer)} is not an action in {self.space}"
            )
        return self.actions, stopped

    def _checked(self, chosen: Any, count: int) -> Any:
        space, actions = self.space, np.array(chosen)
        if isinstance(space, spaces.Discrete):
            shaped = actions.dtype.kind in "iub" and actions.shape == (count,)
            if shaped and space.start <= min(chosen) and max(chosen) < space.start + space.n:
                return actions
        elif isinstance(space, spaces.Box):
            if actions.dtype.kind in "iufb" and np.isfinite(actions).all():
                return np.minimum(np.maximum(actions.reshape(count, *space.shape), space.low), space.high)
        elif actions.dtype.kind in "iub" and len(actions) == count and all(map(space.contains, actions + 0)):
            return actions
        raise ValueError

    def _culprit(self, answer: Any) -> str:
        action: Any = "the answer"
        try:
            for action in answer[0]:
                self._checked([action], 1)
        except (ValueError, TypeError, LookupError):
            pass
        return (
            reprlib.repr(action)
            if not isinstance(action, int) or action.bit_length() < 64
            else "a huge number"
        )
