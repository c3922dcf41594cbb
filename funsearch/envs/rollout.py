"""The one rollout: programs and networks meet a split's instances through this code."""

from collections import OrderedDict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from funsearch.core import Episode, FunsearchError, Policy, Split
from funsearch.envs.batch import make_batch
from funsearch.envs.mixture import own_seeds, with_equal_spaces
from funsearch.envs.traces import Tracer

MAX_STEPS = 10_000_000  # an environment with no time limit of its own must not hang a run
_KEPT = 4
_DISCOUNT = 0.98


class Batches:
    """Keeps the last few vector environments open, since making one can cost more than an episode."""

    def __init__(self) -> None:
        self._open: OrderedDict[str, Any] = OrderedDict()

    def get(self, split: Split, size: int, options: Mapping[str, Any]) -> Any:
        key = repr((split.env, split.options, size, options))
        if key not in self._open:
            self._open[key] = make_batch(split, size, **options)
            if len(self._open) > _KEPT:
                self._open.popitem(last=False)[1].close()
        self._open.move_to_end(key)
        return self._open[key]

    def close(self) -> None:
        while self._open:
            self._open.popitem()[1].close()


def rollout(
    split: Split,
    policy: Policy,
    *,
    record: bool = False,
    batch: int = 256,
    batches: Batches | None = None,
    tracer: Tracer | None = None,
) -> list[Episode]:
    """One episode for each of the split's seeds, `batch` at a time.

    `record` keeps the actions in each `Episode`. `batches` lends environments that stay open. A `tracer`
    is shown every step. Raises `FunsearchError` if the environment cannot be made or an episode never ends.
    """
    pool = batches or Batches()
    episodes: list[Episode] = []
    try:
        for piece in with_equal_spaces(split, policy.env_options):
            for start in range(0, piece.episodes, batch):
                seeds = list(piece.seeds[start : start + batch])
                env = pool.get(piece, len(seeds), policy.env_options)
                episodes += _play(env, env.reset(seed=seeds), policy, own_seeds(piece, seeds), record, tracer)
    finally:
        if batches is None:
            pool.close()
    return episodes


def _play(
    env: Any, start: Any, policy: Policy, seeds: Sequence[int], record: bool, tracer: Tracer | None
) -> list[Episode]:
    observations, info = start
    policy.reset(env, seeds)
    if tracer:
        tracer.start(env, observations, info)
    active, (totals, discounted) = np.ones(len(seeds), bool), np.zeros((2, len(seeds)))
    history: list[Any] = []
    episodes: dict[int, Episode] = {}

    def finish(ended: Any, steps: int, terminated: Any, *, stopped: bool = False) -> None:
        for i in np.flatnonzero(ended & active).tolist():
            actions = [each[i].tolist() for each in history]
            final = _entry(info, i)
            episodes[i] = Episode(
                seeds[i], float(totals[i]), steps, bool(terminated[i]), final, actions, float(discounted[i])
            )
            active[i] = False
            if tracer:
                tracer.finish(i, episodes[i], stopped=stopped)

    for step in range(MAX_STEPS):
        actions, stopped = policy.act(observations, active)
        if stopped is not None:
            finish(stopped, step, np.zeros_like(active), stopped=True)
        if len(episodes) < len(seeds):
            if record:
                history.append(np.array(actions))
            observations, rewards, terminated, truncated, info = env.step(actions)
            if tracer:
                tracer.step(actions, observations, rewards, info)
            totals += rewards  # a finished episode's total has been read already
            discounted += _DISCOUNT**step * rewards
            if np.count_nonzero(ended := (terminated | truncated) & active):
                finish(ended, step + 1, terminated)
        if len(episodes) == len(seeds):
            return [episodes[i] for i in range(len(seeds))]
    raise FunsearchError(f"an episode passed {MAX_STEPS:,} steps: give the split a `max_episode_steps`")


def _entry(info: Mapping[str, Any], i: int) -> dict[str, Any]:
    """One episode's part of a vector environment's info, where `_key` says who has `key`."""
    entry = {}
    for key, values in info.items():
        if not key.startswith("_") and (f"_{key}" not in info or info[f"_{key}"][i]):
            value = _entry(values, i) if isinstance(values, Mapping) else values[i]
            entry[key] = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
    return entry
