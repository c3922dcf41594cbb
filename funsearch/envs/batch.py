"""Vector environments over a split's instances, for our own tasks and for any Gymnasium environment."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space, concatenate, create_empty_array, iterate
from numpy.typing import NDArray

from funsearch.core import FunsearchError, Split
from funsearch.envs.forms import BatchEnv
from funsearch.envs.world import Info, World

__all__ = ["BatchEnv", "env_name", "is_bundled", "make_batch", "make_training_batch"]


def env_name(split: Split) -> str:
    """The environment's id, without the `module:` that Gymnasium allows before it; or its maker's name."""
    if isinstance(split.env, str):
        return split.env.rpartition(":")[2]
    return getattr(split.env, "__name__", str(split.env))


def is_bundled(split: Split) -> bool:
    """Whether the environment is one of this package's own, which are the paper's tasks."""
    return env_name(split).startswith("funsearch/")


def make_batch(split: Split, n: int, **options: Any) -> BatchEnv:
    """`n` episodes for evaluation, begun by `reset(seed=[...])`. A finished one stays frozen.

    `options` go to the environment, over the split's own.
    """
    return _make(split, n, AutoresetMode.DISABLED, options)


def make_training_batch(split: Split, seeds: Sequence[int], **options: Any) -> BatchEnv:
    """One endless stream of episodes for each of `seeds`, drawn uniformly from the split's own instances.

    A stream depends on its seed alone. An episode that ends is replaced in the same step:
    `info["final_obs"]` holds every stream's observation from before that, and the rest of `info` is also
    from before.
    """
    batch = _make(split, len(seeds), AutoresetMode.SAME_STEP, options)
    batch.draw_from(split.seeds, seeds)
    return batch


def _make(split: Split, n: int, mode: AutoresetMode, changes: dict[str, Any]) -> BatchEnv:
    options = {**split.options, **changes}
    try:
        spec = gymnasium.registry.get(env_name(split))
        if spec and spec.vector_entry_point == f"{BatchEnv.__module__}:{BatchEnv.__name__}":
            return BatchEnv(num_envs=n, autoreset_mode=mode, **(spec.kwargs | options))
        make = partial(gymnasium.make, split.env) if isinstance(split.env, str) else split.env
        world = partial(_GymWorld, make=partial(make, **options))
        return BatchEnv(world, n, autoreset_mode=mode, render_mode=options.get("render_mode"))
    except (gymnasium.error.Error, ImportError, TypeError, ValueError) as error:
        name = getattr(split.env, "__name__", split.env)
        raise FunsearchError(f"cannot make the environment {name}: {error}") from error


class _GymWorld(World):
    """Ordinary Gymnasium environments, stepped in a loop."""

    def __init__(self, episodes: int, make: Callable[[], Any]) -> None:
        super().__init__(episodes)
        self._envs: list[gymnasium.Env[Any, Any]] = []
        with ExitStack() as stack:  # if one cannot be made, those before it are closed
            for _ in range(episodes):
                env = make()
                if not isinstance(env, gymnasium.Env):
                    raise TypeError(f"got {type(env).__name__} instead of a gymnasium.Env")
                self._envs.append(stack.enter_context(env))
            self._open = stack.pop_all()
        self.observation_space, self.action_space = env.observation_space, env.action_space
        self.render_modes = env.metadata.get("render_modes", ())
        self.max_steps = env.spec.max_episode_steps if env.spec else None
        self.documentation = type(env.unwrapped).__doc__ or ""
        self.picture_legend = "" if "ansi" in self.render_modes else None
        for name in ("observation_names", "trace_fields", "picture_legend"):
            if env.has_wrapper_attr(name):
                setattr(self, name, env.get_wrapper_attr(name))
        self._actions = batch_space(self.action_space, episodes)
        self._observations: list[Any] = [None] * episodes
        self._infos: list[Info] = [{}] * episodes

    def start(self, slot: int, seed: int) -> None:
        self._reset(slot, seed=seed)

    def start_from(self, slot: int, instance: Any) -> None:
        self._reset(slot, options={"instance": instance})

    def _reset(self, slot: int, **arguments: Any) -> None:
        self._observations[slot], self._infos[slot] = self._envs[slot].reset(**arguments)
        self.terminated[slot] = self.truncated[slot] = False

    def step(self, actions: Any) -> NDArray[np.float64]:
        each = list(iterate(self._actions, actions))
        if len(each) != self.episodes:
            raise ValueError(f"expected one action for each of {self.episodes} episodes, not {len(each)}")
        rewards = np.zeros(self.episodes)
        for slot in np.flatnonzero(~(self.terminated | self.truncated)).tolist():
            observation, reward, terminated, truncated, info = self._envs[slot].step(each[slot])
            self._observations[slot], rewards[slot], self._infos[slot] = observation, reward, info
            self.terminated[slot], self.truncated[slot] = terminated, truncated
        return rewards

    def observe(self) -> Any:
        out: Any = create_empty_array(self.observation_space, self.episodes)
        return concatenate(self.observation_space, self._observations, out)

    def info(self) -> Info:
        merged: Info = {}
        for key in dict.fromkeys(key for info in self._infos for key in info):
            merged[key] = _column([info.get(key) for info in self._infos])
            if not all(present := [key in info for info in self._infos]):
                merged[f"_{key}"] = np.array(present)  # Gymnasium's mask of the episodes that have the key
        return merged

    def render(self, slot: int, mode: str) -> Any:
        return self._envs[slot].render()

    def close(self) -> None:
        self._open.close()


def _column(values: list[Any]) -> NDArray[Any]:
    """Numbers, and arrays of one shape, are stacked. Anything else stays an object, None if missing."""
    if all(isinstance(value, int | float | np.number | np.bool_) for value in values):
        return np.array(values)
    if all(isinstance(value, np.ndarray) and value.shape == values[0].shape for value in values):
        return np.stack(values)
    return np.fromiter(map(_snapshot, values), object, len(values))


def _snapshot(value: Any) -> Any:
    """An environment may go on changing a container that it has returned."""
    return value.copy() if isinstance(value, list | dict | set | np.ndarray) else value
