"""The text of the spec for a Gymnasium id. `funsearch init ID` saves it, and other commands load it."""

import contextlib
import copy
import importlib
import inspect
import json
import keyword
import os
import re
import sys
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import gymnasium

from funsearch.core import UsageError
from funsearch.spec.forks import COMMON_OPTIONS
from funsearch.spec.gym_ids import blocks, registry
from funsearch.spec.gym_ids.names import SHIFTS, Shift, parse_shift, parse_value
from funsearch.spec.gym_ids.registry import Registered

_TIME_LIMIT = 1_000  # for an environment that declares none
_TRAIN_STEPS = 5_000  # about how many steps one evaluation on `train` may take
_FEWEST_EPISODES, _MOST_EPISODES = 20, 1_000
_TRIAL_EPISODES, _TRIAL_STEPS, _KEPT_OBSERVATIONS = 20, 2_000, 500
_DESCRIPTION_CHARS = 3_000
_SPLIT_KEYWORDS = ("env", "episodes", "first_seed", "render_mode")  # not the environment's to take
# A prompt quotes the sections on spaces, rewards and endings by itself. Those on arguments and on other
# configurations are left out, since they describe the test splits.
_DESCRIPTION = re.compile(
    r"(?ims)^#+ *(?:Description|Mission Space|Observation Encoding|Starting State|Termination)\b"
    r".*?(?=^## |\Z)"
)
_TEXT = '''\
"""{description}
"""

import funsearch

# What the built-in mutator builds programs from. A model never sees it.
BLOCKS = funsearch.Blocks(
{blocks}
)


@funsearch.evolve(blocks=BLOCKS)
def policy(obs, memory):
    return {idle}

{registrations}
@funsearch.run(
    splits={{
{splits}
    }},
    meaning="An episode's score is its return: the sum of its rewards.",
    baseline="auto",
    search={{"samples": 400, "islands": 4, "samples_per_prompt": 1, "length_temperature": 0.2}},
)
def evaluate(episode):
    return episode.total_reward
'''
_REGISTRATION = """
def registered(id, entry_point, **settings):
    import gymnasium

    if id not in gymnasium.registry:
        gymnasium.register(id, entry_point, **settings)
    return id

"""


@dataclass(frozen=True)
class Written:
    text: str
    options: Mapping[str, str]  # as given, in one spelling, and with the folder of the user's own modules
    warnings: tuple[str, ...]


@dataclass(frozen=True)
class _Trial:
    """What some episodes of random actions show."""

    observations: list[Any]
    longest: int
    is_cut_short: bool  # by our time limit


def write(id: str, options: Mapping[str, str]) -> Written:
    """The spec for an environment.

    Args:
        id: as `gymnasium.make` takes it.
        options: `ood` and `validation` add those splits, and `episodes` sizes `train`. Any other that not
            every spec has is a keyword for the environment, in all splits.

    Raises:
        UsageError: there is no such environment, or an option does not suit it.
        FunsearchError: its package is missing, it fails to start, or a program cannot act in it.
    """
    found = registry.find(id)
    shifts = {name: parse_shift(name, options[name]) for name in SHIFTS if name in options}
    others = options.keys() - {*SHIFTS, *COMMON_OPTIONS, "episodes"}
    given = {name: parse_value(name, options[name]) for name in sorted(others)}
    keywords = _with_time_limit(found, given)
    with contextlib.closing(registry.make(found, keywords)) as env:
        idle, trial = blocks.nested_list(blocks.idle_action(env.action_space)), _try_out(env, id, given)
        is_guessed = keywords.keys() != given.keys()
        count = _episodes(options.get("episodes"), trial.longest if is_guessed else _time_limit(env) or 0)
        splits = {"train": (found, keywords), "heldout": (found, keywords)}
        splits |= {name: _shifted(name, shift, found, given, env) for name, shift in shifts.items()}
        text = _TEXT.format(
            description=_description(found, env),
            blocks=_arguments(blocks.blocks_for(env.observation_space, env.action_space, trial.observations)),
            idle=idle,
            registrations=_REGISTRATION * any(each.is_registered_by_hand for each, _ in splits.values()),
            splits="\n".join(_split(name, *each, count) for name, each in splits.items()),
        )
    warning = (
        f"Warning: {found.spec.id} declares no time limit, so episodes are cut at {_TIME_LIMIT:,} steps."
        " --option max_episode_steps=N changes that."
    )
    options = _with_folder(options, [each for each, _ in splits.values()])
    options |= {name: str(shift) for name, shift in shifts.items()}
    return Written(text, options, (warning,) if is_guessed and trial.is_cut_short else ())


def _time_limit(env: gymnasium.Env[Any, Any]) -> int | None:
    """Gymnasium's, or one that the environment keeps itself, as MiniGrid's and ours do."""
    own = getattr(getattr(env.unwrapped, "world", None), "max_steps", None)
    limit = (env.spec and env.spec.max_episode_steps) or own or getattr(env.unwrapped, "max_steps", None)
    return limit if isinstance(limit, int) else None


def _with_time_limit(found: Registered, keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Without a limit, a program that goes round in circles would never be scored."""
    for name in keywords:
        if name in _SPLIT_KEYWORDS or not name.isidentifier() or keyword.iskeyword(name):
            raise UsageError(f"{name!r} cannot be given to the environment as a keyword")
    with contextlib.closing(registry.make(found, keywords)) as env:
        return {**keywords, **({} if _time_limit(env) else {"max_episode_steps": _TIME_LIMIT})}


def _try_out(
    env: gymnasium.Env[Any, Any], id: str, keywords: Mapping[str, Any], episodes: int = _TRIAL_EPISODES
) -> _Trial:
    try:
        with contextlib.redirect_stdout(sys.stderr):  # standard output is for results
            return _random_episodes(env, episodes)
    except Exception as error:  # the environment is someone else's code, and may raise anything
        raise registry.failure(id, keywords, error) from None


def _random_episodes(env: gymnasium.Env[Any, Any], episodes: int) -> _Trial:
    env.action_space.seed(0)
    observations, lengths = [], list[int]()
    for seed in range(episodes):
        episode, ended, truncated = [copy.deepcopy(env.reset(seed=seed)[0])], False, False
        while not (ended or truncated) and len(episode) <= _TRIAL_STEPS:
            observation, _, ended, truncated, _ = env.step(env.action_space.sample())
            episode.append(copy.deepcopy(observation))  # an environment may reuse its array
        observations += episode
        lengths.append(len(episode) - 1)
        if sum(lengths) >= _TRIAL_STEPS:
            break
    kept = observations[:: 1 + len(observations) // _KEPT_OBSERVATIONS]
    return _Trial(kept, max(lengths), max(lengths) >= _TIME_LIMIT)


def _episodes(given: str | None, length: int) -> int:
    """Short episodes are cheap and tell little, so there are more of them."""
    if given is None:
        return min(max(int(float(f"{_TRAIN_STEPS / max(length, 1):.1g}")), _FEWEST_EPISODES), _MOST_EPISODES)
    if not re.fullmatch(r"[0-9]{1,6}", given) or not 1 <= int(given) <= 100_000:
        raise UsageError(f"episodes must be a whole number from 1 to 100,000, not {given!r}")
    return int(given)


def _shifted(
    name: str, shift: Shift, base: Registered, given: Mapping[str, Any], train: gymnasium.Env[Any, Any]
) -> tuple[Registered, dict[str, Any]]:
    found = registry.find(shift.env) if shift.env else base
    keywords = _with_time_limit(found, {**given, **shift.keywords})
    with contextlib.closing(registry.make(found, keywords)) as env:
        if not _acts_alike(env.action_space, train.action_space):
            raise UsageError(
                f"no policy could play both splits: actions are {train.action_space} in `train`,"
                f" and {env.action_space} in `{name}`"
            )
        _try_out(
            env, found.spec.id, keywords, episodes=1
        )  # a wrong value should not wait for the search's end
    return found, keywords


def _acts_alike(first: gymnasium.Space[Any], second: gymnasium.Space[Any]) -> bool:
    """The bounds of a `Box` may differ, since actions are clipped to them."""
    are_boxes = all(isinstance(each, gymnasium.spaces.Box) for each in (first, second))
    return first.shape == second.shape if are_boxes else first == second


def _split(name: str, found: Registered, keywords: Mapping[str, Any], count: int) -> str:
    env = json.dumps(found.name)
    if found.is_registered_by_hand:
        env = _registration(found)
    episodes = count if name == "train" else 5 * count
    arguments = "".join(f", {key}={value!r}" for key, value in keywords.items())
    return f'        "{name}": funsearch.Split({env}, {episodes}{arguments}),'


def _registration(found: Registered) -> str:
    spec, entry = found.spec, found.entry_point
    is_plain = parse_value("kwargs", repr(spec.kwargs)) == spec.kwargs if spec.kwargs else True
    if entry.startswith("__main__:") or not re.fullmatch(r"[\w.]+:\w+", entry) or not is_plain:
        raise UsageError(
            f"{spec.id} exists only in this process, so a worker cannot make it."
            f" Define and register it in a module, and give SPEC as MODULE:{spec.id}"
        )
    settings = f"max_episode_steps={spec.max_episode_steps}, kwargs={spec.kwargs!r}"
    return f"registered({json.dumps(spec.id)}, {json.dumps(entry)}, {settings})"


def _with_folder(options: Mapping[str, str], used: list[Registered]) -> dict[str, str]:
    """The user's own modules then count as part of the spec, and travel with it to a cluster."""
    folders = [*options.get("path", "").split(os.pathsep), *map(registry.local_folder, used)]
    joined = os.pathsep.join(dict.fromkeys(str(each) for each in folders if each))
    return {**options, **({"path": joined} if joined else {})}


def _description(found: Registered, env: gymnasium.Env[Any, Any]) -> str:
    """The start of the docstring: the environment's own words, and for MiniGrid the codes that they omit."""
    own = type(env.unwrapped).__doc__ if not found.entry_point.startswith("funsearch.") else ""
    documentation = inspect.cleandoc(own or "")
    if re.search(r"(?m)^## ", documentation):
        documentation = "\n".join(_DESCRIPTION.findall(documentation))
    documentation = re.sub(r"(?m)^ *!\[.*\n|^#+ *Description.*\n", "", documentation)
    documentation = re.sub(r"\n\s*\n", "\n\n", documentation).strip()[:_DESCRIPTION_CHARS]
    parts = [f"Write a policy for the Gymnasium environment {found.spec.id}.", documentation]
    if found.entry_point.startswith("minigrid."):
        parts.append(_minigrid_codes())
    text = "\n\n".join(filter(None, parts))
    return re.sub(r"[^\S\n]+$|[\0\r]", "", text, flags=re.M).replace("\\", "\\\\").replace('"""', "'''")


def _minigrid_codes() -> str:
    constants = importlib.import_module("minigrid.core.constants")
    objects, colours = (
        ", ".join(f"{code} {name}" for name, code in table.items())
        for table in (constants.OBJECT_TO_IDX, constants.COLOR_TO_IDX)
    )
    return textwrap.fill(
        f"Objects: {objects}. Colours: {colours}. `obs['image'][x][y]` is a tile of the agent's own view,"
        " with x from left to right and y from far to near. The agent stands in the middle of the nearest"
        " row, where the view shows what it carries.",
        108,
    )


def _arguments(keywords: Mapping[str, Any]) -> str:
    lines = []
    for name, value in keywords.items():
        if isinstance(value, str):
            lines.append(f"{name}={json.dumps(value)},")
        elif value:
            lines += [f"{name}=[", *(f"    {json.dumps(each, ensure_ascii=False)}," for each in value), "],"]
    return textwrap.indent("\n".join(lines), "    ")
