"""A `Split` of chosen instances, each with options of its own. Its seeds are places in their list."""

import contextlib
import itertools
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import gymnasium
from gymnasium.envs.registration import load_env_creator

from funsearch.core import FunsearchError, Split
from funsearch.envs.batch import env_name, make_batch
from funsearch.envs.world import Arrays, ArrayWorld

MIXTURE = "funsearch-internal/Mixture-v0"  # an id, so that `make_batch` gives it the quick vector form
_KEPT_SPACES = 10_000
_spaces: dict[str, Any] = {}

gymnasium.register(
    MIXTURE,
    entry_point="funsearch.envs.forms:SingleEnv",
    vector_entry_point="funsearch.envs.forms:BatchEnv",
    kwargs={"world": f"{__name__}:mixed_world"},
)


@dataclass(frozen=True)
class Part:
    """One instance: the first seed of `split`, unless it has a `layout`."""

    split: Split
    layout: str = ""  # JSON for the environment's `instance` option

    @property
    def setting(self) -> str:
        """Equal for parts that one environment can play."""
        return repr((self.split.env, sorted(self.split.options.items())))


def mix(parts: Sequence[Part]) -> Split:
    """A split with one episode for each part, in their order."""
    if len(parts) == 1 and not parts[0].layout:
        return parts[0].split.but(episodes=1)
    return Split(MIXTURE if _share_a_world(parts) else SwitchingEnv, len(parts), parts=tuple(parts))


def own_seeds(split: Split, seeds: Sequence[int]) -> list[int]:
    """The seeds that these episodes of a split really have. A policy's own random draws follow from them."""
    parts = _parts(split)
    return [parts[place].split.seeds[0] for place in seeds] if parts else list(seeds)


def with_equal_spaces(split: Split, options: Mapping[str, Any]) -> list[Split]:
    """The split in pieces whose episodes can run in lock step. Only a mixture may need more than one."""
    if not (parts := _parts(split)):
        return [split]
    runs = itertools.groupby((parts[place] for place in split.seeds), lambda part: _spaces_of(part, options))
    return [mix(list(run)) for _, run in runs]


def _parts(split: Split) -> Sequence[Part]:
    return split.options["parts"] if split.env in (MIXTURE, SwitchingEnv) else ()


def _spaces_of(part: Part, options: Mapping[str, Any]) -> Any:
    key = f"{part.setting} {options}"
    if key not in _spaces:
        if len(_spaces) >= _KEPT_SPACES:
            _spaces.clear()
        with contextlib.closing(make_batch(part.split, 1, **options)) as env:
            _spaces[key] = env.single_observation_space, env.single_action_space
    return _spaces[key]


def _share_a_world(parts: Sequence[Part]) -> bool:
    """Whether they are of one of our own tasks, and differ only in what its instances hold."""
    first = parts[0].split
    registered = gymnasium.registry.get(env_name(first))
    if not (registered and registered.namespace == "funsearch" and "world" in registered.kwargs):
        return False
    own = getattr(load_env_creator(registered.kwargs["world"]), "instance_options", ())

    def shared(split: Split) -> Any:
        return split.env, {name: value for name, value in split.options.items() if name not in own}

    return all(shared(part.split) == shared(first) for part in parts)


def _check_spaces(parts: Sequence[Part], options: Mapping[str, Any]) -> None:
    first = _spaces_of(parts[0], options)
    for part in parts:
        if (spaces := _spaces_of(part, options)) != first:
            raise FunsearchError(f"these instances differ in their spaces, such as {first} and {spaces}")


def mixed_world(episodes: int, parts: Sequence[Part], **options: Any) -> ArrayWorld:
    """One of our own worlds, which takes each instance from a world that has the part's options."""
    _check_spaces(parts, options)
    makers: dict[str, Any] = {}

    def instance(place: int) -> Arrays:
        part = parts[place]
        if part.setting not in makers:
            makers[part.setting] = make_batch(part.split, 1, **options).world
        maker = makers[part.setting]
        rows: Arrays = (
            maker.parse(json.loads(part.layout)) if part.layout else maker.generate(part.split.seeds[0])
        )
        return rows

    world = make_batch(parts[0].split, episodes, **options).world
    assert isinstance(world, ArrayWorld)
    world.take_instances_from(instance, repr((parts, options)))
    return world


class SwitchingEnv(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Any Gymnasium environment, made anew whenever `reset` moves to a part with other options."""

    def __init__(self, parts: Sequence[Part], **options: Any) -> None:
        self._parts, self._options, self._setting = parts, options, parts[0].setting
        super().__init__(self._make(parts[0].split))
        self._spaces = self.env.observation_space, self.env.action_space

    def _make(self, split: Split) -> gymnasium.Env[Any, Any]:
        options = {**split.options, **self._options}
        return gymnasium.make(split.env, **options) if isinstance(split.env, str) else split.env(**options)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        part = self._parts[seed or 0]
        if part.setting != self._setting:
            self.env.close()
            self.env, self._setting = self._make(part.split), part.setting
            if (self.env.observation_space, self.env.action_space) != self._spaces:
                _check_spaces([self._parts[0], part], self._options)
        explicit = {"instance": json.loads(part.layout)} if part.layout else None
        return self.env.reset(seed=part.split.seeds[0], options=explicit)
