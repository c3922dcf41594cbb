"""A policy spec's training episodes in words: the environment, what a program sees, and how it acts."""

import contextlib
import inspect
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import Space, spaces
from gymnasium.vector.utils import iterate

from funsearch.core import Split
from funsearch.envs.batch import env_name, make_batch
from funsearch.samplers.model.inputs import short_repr

_SPACE_CHARS = 400
_EXAMPLE_CHARS = 400
_DOCUMENTATION_CHARS = 5_000
# The sections of a Gymnasium environment's docstring that state its rules.
_RULES = re.compile(
    r"(?ims)^## *(?:Action Space|Observation Space|Rewards?|Episode (?:End|Termination))\b.*?(?=^## |\Z)"
)


def describe_episodes(train: Split, name: str, *, plans: bool) -> list[str]:
    """Facts about `train`. `name` is the program's first parameter; one that `plans` sees no observations."""
    with contextlib.closing(make_batch(train, 1)) as env:
        options = ", ".join(f"{key}={short_repr(value)}" for key, value in train.options.items())
        where = env_name(train) + (f" ({options})" if options else "")
        limit = f" An episode lasts at most {env.world.max_steps:,} steps." if env.world.max_steps else ""
        count = f"{train.episodes:,} training episode{'s' * (train.episodes > 1)}"
        facts = [f"The program is scored on {count} of {where}.{limit}"]
        if plans:
            return facts
        observations, _ = env.reset(seed=[train.seeds[0]])
        first = next(iterate(env.observation_space, observations))
        facts.append(_observation(env.single_observation_space, env.observation_names, first, name))
        facts.append(_action(env.single_action_space))
        if rules := _rules(env.world.documentation):
            facts.append(f"The environment's documentation says:\n{rules}")
    return facts


def _observation(space: Space[Any], names: Sequence[Any] | None, first: Any, name: str) -> str:
    if names:
        fields, values = [], iter(np.ravel(first))
        for entry in names:
            field, count = (entry, 0) if isinstance(entry, str) else entry
            shown = [f"{next(values):.4g}" for _ in range(count or 1)]
            fields.append(f"{field}=({', '.join(shown)})" if count else f"{field}={shown[0]}")
        example = fields[0].partition("=")[0]
        reading = f"`{name}` is a named tuple: read a field as `{name}.{example}`"
        value = f"({', '.join(fields)})"
    else:
        reading = f"`{name}` is {_type(space)}: read it as `{name}{_index(space)}`"
        with np.printoptions(precision=4, threshold=64, suppress=True, legacy="1.25"):
            value = re.sub(r"\s+", " ", repr(first))
    shown_value = f" One episode begins with {value}." if names or len(value) <= _EXAMPLE_CHARS else ""
    return f"The observation space is {_space(space)}. {reading}.{shown_value}"


def _type(space: Space[Any]) -> str:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        return "a dictionary" if isinstance(space, spaces.Dict) else "a tuple"
    if isinstance(space, spaces.Discrete):
        return "an integer"
    return "a value of that space" if space.shape is None else f"a NumPy array of shape {space.shape}"


def _index(space: Space[Any]) -> str:
    """The subscripts that lead to an observation's first number."""
    if isinstance(space, spaces.Dict | spaces.Tuple) and len(space):
        key: Any = next(iter(space.keys())) if isinstance(space, spaces.Dict) else 0
        return f"[{key!r}]{_index(space[key])}"
    return f"[{', '.join('0' for _ in space.shape)}]" if space.shape else ""


def _action(space: Space[Any]) -> str:
    text = f"The action space is {_space(space)}"
    if isinstance(space, spaces.Discrete):
        return f"{text}: an action is an integer from {space.start} to {space.start + space.n - 1}."
    size = " x ".join(map(str, space.shape or (1,)))
    if isinstance(space, spaces.Box):
        return f"{text}: an action is a list of {size} finite numbers, which are clipped to these bounds."
    return f"{text}: an action is a list of {size} integers." if space.shape else f"{text}."


def _space(space: Space[Any]) -> str:
    with np.printoptions(precision=4, threshold=12, suppress=True):
        text = re.sub(r"\s+", " ", str(space))
    if isinstance(space, spaces.Box) and "..." in text:  # an excerpt of the bounds would say nothing
        return f"Box({space.shape}, {space.dtype})"
    return text if len(text) <= _SPACE_CHARS else text[:_SPACE_CHARS] + " ..."


def _rules(documentation: str) -> str:
    """Without blank lines or the padding of tables, and with room for every section."""
    sections = _RULES.findall(inspect.cleandoc(documentation))
    tidied = [
        re.sub(r"-{4,}", "---", re.sub(r"\n\s*\n", "\n", re.sub(r" +", " ", each))) for each in sections
    ]
    room = _DOCUMENTATION_CHARS // 2 if sum(map(len, tidied)) > _DOCUMENTATION_CHARS else _DOCUMENTATION_CHARS
    return "\n".join(each.strip() if len(each) <= room else each[:room] + " ..." for each in tidied)
