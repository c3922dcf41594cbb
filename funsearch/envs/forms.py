"""The two Gymnasium forms of a world: one episode at a time, and a vector of them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import load_env_creator
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from funsearch.envs import _checks
from funsearch.envs.world import Info, World

_METADATA: dict[str, Any] = {"render_modes": ["ansi", "rgb_array"], "render_fps": 15}
_MAX_SEED = 2**64 - 1
_MAX_EPISODES = 1_000_000


def _make_world(world: str | Callable[..., World], episodes: int, options: Mapping[str, Any]) -> World:
    maker: Any = load_env_creator(world) if isinstance(world, str) else world
    made: World = maker(episodes, **options)
    return made


def _render_mode(mode: str | None) -> str | None:
    return None if mode is None else _checks.choice("render_mode", mode, _METADATA["render_modes"])


def _picks(seed: int | None, choices: int) -> Iterator[int]:
    generator = np.random.default_rng(seed)
    while True:
        yield from generator.integers(choices, size=256).tolist()


def _maps(world: World, started: bool) -> Any:
    if not hasattr(world, "maps"):
        raise ValueError("only the mazes have a map to plan on")
    if not started:
        raise ResetNeeded("call reset() before maps()")
    return world.maps()


class SingleEnv(gymnasium.Env[Any, Any]):
    """A world with one slot. `reset(options={"instance": ...})` starts from an explicit instance."""

    metadata = _METADATA

    def __init__(self, world: str, render_mode: str | None = None, **options: Any) -> None:
        self.render_mode = _render_mode(render_mode)
        self.world = _make_world(world, 1, options)
        self.observation_space = self.world.observation_space
        self.action_space = self.world.action_space
        self.observation_names = self.world.observation_names
        self._started = False

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, Info]:
        seed = None if seed is None else _checks.integer("seed", seed, 0, _MAX_SEED)
        super().reset(seed=seed)
        if options and "instance" in options:
            self.world.start_from(0, options["instance"])
        elif seed is None:
            pool = self.world.seeds
            self.world.start(0, pool[int(self.np_random.integers(len(pool)))])
        else:
            self.world.start(0, seed)
        self._started = True
        return self.world.observe()[0], self._info()

    def step(self, action: Any) -> tuple[Any, float, bool, bool, Info]:
        if not self._started:
            raise ResetNeeded("call reset() before step()")
        world = self.world
        reward = world.step([action]).item()
        return world.observe()[0], reward, world.terminated.item(), world.truncated.item(), self._info()

    def render(self) -> Any:
        if not self._started:
            raise ResetNeeded("call reset() before render()")
        return self.render_mode and self.world.render(0, self.render_mode)

    def maps(self) -> Any:
        """As `BatchEnv.maps`, for a batch of one."""
        return _maps(self.world, self._started)

    def _info(self) -> Info:
        return {key: values[0].tolist() for key, values in self.world.info().items()}


class BatchEnv(VectorEnv[Any, Any, Any]):
    """A world with `num_envs` slots.

    `autoreset_mode` is Gymnasium's. When it is disabled, a finished episode stays frozen: its flags stay
    raised, its observation and info stay as they were, and its reward is 0. In every mode, the info of the
    step that ends an episode is that episode's.
    """

    def __init__(
        self,
        world: str | Callable[..., World],
        num_envs: int = 1,
        *,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        self.num_envs = _checks.integer("num_envs", num_envs, 1, _MAX_EPISODES)
        self.render_mode = _render_mode(render_mode)
        mode = AutoresetMode(autoreset_mode)
        self.metadata = _METADATA | {"autoreset_mode": mode}
        self._same_step, self._next_step = mode is AutoresetMode.SAME_STEP, mode is AutoresetMode.NEXT_STEP
        self.world = _make_world(world, self.num_envs, options)
        self.render_modes = self.world.render_modes
        self.single_observation_space = self.world.observation_space
        self.single_action_space = self.world.action_space
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self.observation_names = self.world.observation_names
        self._pool: Sequence[int] | None = None
        self._seeds: list[int | None] = [None] * self.num_envs
        self._draws: dict[int, Iterator[int]] = {}  # made on demand, since an evaluation never draws
        self._started = False

    def draw_from(self, pool: Sequence[int], seeds: Sequence[int]) -> None:
        """Make every episode a uniform draw from the seeds in `pool`.

        Each slot draws with a generator of its own, seeded from `seeds` or by a later `reset(seed=...)`.
        """
        self._pool, self._seeds, self._draws = pool, self._seed_list(seeds), {}

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, Info]:
        """`seed` is one for each slot, or the first of a consecutive run.

        The option `instance` is one instance for all slots or a list with one for each, and `reset_mask`
        restarts only some slots.
        """
        seeds, options = self._seed_list(seed), options or {}
        slots = self._slots(options.get("reset_mask"))
        started, self._started = self._started, False  # a refused instance may leave a slot empty
        if not started and len(slots) < self.num_envs:
            raise ResetNeeded("the first reset() must start every episode")
        if len(slots) == self.num_envs and None not in seeds and self._pool is None and not options:
            self._seeds, self._draws = seeds, {}
            self.world.start_all(seeds)  # type: ignore[arg-type]
        else:
            self._reset_slots(slots, seeds, options)
        self._started = True
        return self.world.observe(), self.world.info()

    def step(self, actions: Any) -> tuple[Any, NDArray[Any], NDArray[Any], NDArray[Any], Info]:
        if not self._started:
            raise ResetNeeded("call reset() before step()")
        world = self.world
        if self._next_step:
            slots = (world.terminated | world.truncated).nonzero()[0]
            rewards = world.step(actions)
            if len(slots):
                self._restart(slots)
        else:
            rewards = world.step(actions)
        observations, info = world.observe(), world.info()
        terminated, truncated = world.terminated.copy(), world.truncated.copy()
        if self._same_step:
            ended = terminated | truncated
            info["final_obs"], info["_final_obs"] = observations, ended
            if len(slots := ended.nonzero()[0]):
                self._restart(slots)
                observations = world.observe()
        return observations, rewards, terminated, truncated, info

    def render(self) -> tuple[Any, ...] | None:
        if not self._started:
            raise ResetNeeded("call reset() before render()")
        if self.render_mode is None:
            return None
        return tuple(self.world.render(slot, self.render_mode) for slot in range(self.num_envs))

    def maps(self) -> Any:
        """In a maze: `walls[N, H, W]`, `hero[N, 3]`, `goal[N, 2]` and `max_steps[N]`, for planning."""
        return _maps(self.world, self._started)

    def close_extras(self, **kwargs: Any) -> None:
        self.world.close()

    def _seed_list(self, seed: Any) -> list[int | None]:
        if seed is None:
            return [None] * self.num_envs
        if not _checks.is_list(seed):
            first = _checks.integer("seed", seed, 0, _MAX_SEED - self.num_envs)
            return list(range(first, first + self.num_envs))
        seeds = _checks.items("seed", seed, f"an integer or a list of {self.num_envs}", self.num_envs)
        if set(map(type, seeds)) == {int} and min(seeds) >= 0 and max(seeds) <= _MAX_SEED:
            return seeds  # a search resets thousands of times, so the usual case skips the loop below
        return [None if each is None else _checks.integer("seed", each, 0, _MAX_SEED) for each in seeds]

    def _slots(self, mask: Any) -> Sequence[int]:
        if mask is None:
            return range(self.num_envs)
        flags = _checks.items("reset_mask", mask, f"a list of {self.num_envs} booleans", self.num_envs)
        return [slot for slot, flag in enumerate(flags) if flag]

    def _reset_slots(self, slots: Sequence[int], seeds: list[int | None], options: dict[str, Any]) -> None:
        instances = options.get("instance")
        if not _checks.is_list(instances):
            instances = [instances] * self.num_envs
        instances = _checks.items("instance", instances, f"one or a list of {self.num_envs}", self.num_envs)
        for slot in slots:
            seed = seeds[slot]
            if seed is not None:
                self._seeds[slot] = seed
                self._draws.pop(slot, None)
            if "instance" in options:
                self.world.start_from(slot, instances[slot])
            elif seed is None or self._pool is not None:
                self._restart(np.array([slot]))
            else:
                self.world.start(slot, seed)

    def _restart(self, slots: NDArray[np.intp]) -> None:
        pool, draws, listed = self._pool or self.world.seeds, self._draws, slots.tolist()
        if len(draws) < self.num_envs:
            draws |= {slot: _picks(self._seeds[slot], len(pool)) for slot in listed if slot not in draws}
        self.world.start_picks(slots, pool, [next(draws[slot]) for slot in listed])
