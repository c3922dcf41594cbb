"""Defaults that follow from an environment's spaces. None follows from its name."""

import math
from contextlib import closing
from typing import Any

from gymnasium import spaces

from funsearch.core import Split, UsageError
from funsearch.envs.batch import is_bundled, make_batch
from funsearch.neural.standard.spaces import design_for, width_of

_SAC_AXES = 2  # with more, its updates cost more CPU time than its thrift with steps saves
_SAC_STEPS_PER_INPUT = 20_000
_SAC_STEPS = 50_000, 500_000
_ALONGSIDE_SHARE = 4


def method_for(split: Split) -> str:
    """`sac` for few continuous axes, and otherwise `ppo`, which the paper's tasks have too."""
    if is_bundled(split):
        return "ppo"
    seen, actions = _spaces(split)
    return "ppo" if _why_not_sac(seen, actions) or math.prod(actions.shape or ()) > _SAC_AXES else "sac"


def for_ppo(split: Split) -> dict[str, Any]:
    design = design_for(*_spaces(split))
    kinds = {field["kind"] for field in design["fields"]}
    if not design["actions"]["choices"]:
        return _common(split, 600_000) | {"entropy": 0.0}
    if "numbers" in kinds:
        return _common(split, 250_000) | {"gamma": 0.995}
    return _common(split, 150_000)


def for_sac(split: Split) -> dict[str, Any]:
    seen, actions = _spaces(split)
    if reason := _why_not_sac(seen, actions):
        raise UsageError(f"sac {reason}; use ppo")
    least, most = _SAC_STEPS
    return _common(split, min(max(_SAC_STEPS_PER_INPUT * width_of(design_for(seen, actions)), least), most))


def _common(split: Split, steps: int) -> dict[str, Any]:
    # A network learns a hundred hands of Blackjack by heart. But an environment that the spec makes itself
    # may use its seed as an index into data that the tests use too, so it keeps to the split's seeds.
    fresh = isinstance(split.env, str) and not is_bundled(split)
    budget = {"steps": steps, "alongside_steps": steps // _ALONGSIDE_SHARE, "alongside_seeds": 3}
    return budget | {"instances": "fresh" if fresh else "train"}


def _spaces(split: Split) -> tuple[spaces.Space[Any], spaces.Space[Any]]:
    with closing(make_batch(split, 1)) as envs:
        return envs.single_observation_space, envs.single_action_space


def _why_not_sac(seen: spaces.Space[Any], actions: spaces.Space[Any]) -> str:
    if not (isinstance(actions, spaces.Box) and actions.is_bounded() and actions.dtype.kind == "f"):
        return f"cannot act in {actions}: it needs a bounded Box of floats"
    return "cannot observe images, which would fill its buffer" if design_for(seen, actions)["image"] else ""
