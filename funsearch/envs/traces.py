"""What a policy did in its episodes, recorded during a rollout and put into words for a model."""

import itertools
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete
from numpy.typing import NDArray

from funsearch.core import Episode

Table = NDArray[np.float64]  # a row for each step: the traced fields, then the action, then the reward

_KEPT_STEPS = 256  # at each end of an episode; a loop is found if it fits twice into the last ones
_CHECKPOINTS = 6  # the most that are kept of the steps in between, evenly spaced
_LAST_STEPS = 5
_PATH_RUNS = 40  # runs of one action that are shown
_MAX_NUMBERS = 24  # a larger observation or action is left out
_OUT_OF_STEPS = "reached the step limit"
_STOPPED = "stopped because the program gave no more actions"
_STEPS = "Some of its steps, each with the state before the action, and the environment's own reward:"
_IN_A_LOOP, _STUCK = "It was in a loop of", "It was stuck in one state."


@dataclass(frozen=True)
class _Trace:
    ending: str
    first: Table
    checkpoints: dict[int, Table]  # one row each, by step
    last: Table
    final: Table  # the traced fields after the last step


class Tracer:
    """Keeps a bounded record of each episode of one rollout, which calls `start`, `step` and `finish`.

    An environment's `trace_fields` may map the observation's fields and the keys of `info` that tell most
    to their columns' headings. Otherwise the whole observation is traced, if it is small.
    """

    def __init__(self) -> None:
        self._traces: dict[int, _Trace] = {}

    def start(self, env: Any, observations: Any, info: Mapping[str, Any]) -> None:
        self._names, self._chosen = env.observation_names, env.world.trace_fields
        fields = self._fields(observations, info)
        self._widths = {name: values.shape[1] for name, values in fields.items()}
        self._state = _columns(list(fields.values()), env.num_envs)
        self._action_width = int(np.prod(env.single_action_space.shape or ()))
        self._action_width *= self._action_width <= _MAX_NUMBERS
        self._is_discrete = isinstance(env.single_action_space, Discrete)
        self._first: list[Table] = []
        self._ring = np.empty((_KEPT_STEPS, env.num_envs, self._state.shape[1] + self._action_width + 1))
        self._checkpoints: dict[int, Table] = {}
        self._stride, self._steps = 1, 0

    def step(self, actions: Any, observations: Any, rewards: Any, info: Mapping[str, Any]) -> None:
        """The actions that were taken, and what the environment answered."""
        count = len(rewards)
        taken = np.reshape(actions, (count, -1))[:, : self._action_width]
        row = _columns([self._state, taken, rewards[:, None]], count)
        self._ring[self._steps % _KEPT_STEPS] = row
        if self._is_discrete and self._steps < _KEPT_STEPS:
            self._first.append(row[:, -2])
        if self._steps % self._stride == 0:
            self._checkpoints[self._steps] = row
            if len(self._checkpoints) > _CHECKPOINTS:
                self._stride *= 2
                self._checkpoints = {n: kept for n, kept in self._checkpoints.items() if not n % self._stride}
        self._steps += 1
        self._state = _columns(list(self._fields(observations, info).values()), count)

    def finish(self, slot: int, episode: Episode, *, stopped: bool) -> None:
        """`stopped` says that the policy ended the episode itself."""
        last = self._ring[np.arange(max(0, self._steps - _KEPT_STEPS), self._steps) % _KEPT_STEPS, slot]
        first = np.array([actions[slot] for actions in self._first])
        checkpoints = {step: row[slot] for step, row in self._checkpoints.items()}
        ending = _ending(episode, stopped)
        self._traces[episode.seed] = _Trace(ending, first, checkpoints, last, self._state[slot])

    def endings(self, episodes: Sequence[Episode]) -> str:
        """How many of the episodes ended in each way, and their mean length."""
        counts = Counter(self._traces[episode.seed].ending for episode in episodes)
        listed = ", ".join(f"{count} {ending}" for ending, count in counts.most_common())
        steps = sum(episode.steps for episode in episodes) / len(episodes)
        if len(episodes) == 1:
            return f"The episode {next(iter(counts))} after {steps:.0f} steps."
        return f"Of {len(episodes)} episodes, {listed}; {steps:.0f} steps on average."

    def course(self, episode: Episode) -> str:
        """How the episode ended, its path if actions are discrete, and its state at some of its steps."""
        trace = self._traces[episode.seed]
        # Equal rows show no loop unless they hold the state.
        period = _period(trace.last) if trace.ending == _OUT_OF_STEPS and self._widths else 0
        lines = (
            [f"The worst episode {trace.ending} after {episode.steps} steps."]
            if self._traces.keys() - {episode.seed}
            else []
        )
        if period:
            lines.append(f"{_IN_A_LOOP} {period} steps." if period > 1 else _STUCK)
        if isinstance(remarks := episode.info.get("remarks"), str) and remarks:
            lines.append(remarks[:1000])
        if len(trace.first):
            lines.append(f"Its actions: {_runs(trace.first, episode.steps)}")
        last = trace.last[-min(period or _LAST_STEPS, _LAST_STEPS) :]
        rows = trace.checkpoints | dict(enumerate(last, episode.steps - len(last)))
        header = ["step", *self._widths, *["action"] * bool(self._action_width), "reward"]
        lines += [_STEPS, " | ".join(header)]
        lines += [self._line(str(step), row) for step, row in sorted(rows.items())]
        return "\n".join([*lines, self._line("end", trace.final)])

    def _line(self, label: str, row: Table) -> str:
        parts = np.split(row, np.cumsum([*self._widths.values(), self._action_width]))
        cells = [" ".join(f"{value:.4g}" for value in part) for part in parts if len(part)]
        return " | ".join([label, *cells])

    def _fields(self, observations: Any, info: Mapping[str, Any]) -> dict[str, NDArray[Any]]:
        """The traced values by name, each with a row for every episode."""
        fields = named_parts(observations, self._names)
        if self._chosen:
            known = {**info, **fields}
            chosen = {heading: known[name] for name, heading in self._chosen.items()}
            return {name: np.reshape(values, (len(values), -1)) for name, values in chosen.items()}
        return fields if sum(values.shape[1] for values in fields.values()) <= _MAX_NUMBERS else {}


def kind_of_failure(trace: str) -> str:
    """One unsolved episode's `endings` and `course`, in a word or two."""
    ending, _, course = trace.partition("\n")
    if course.startswith((_IN_A_LOOP, _STUCK)):
        return "loop"
    kinds = {_OUT_OF_STEPS: "step limit", _STOPPED: "stopped", "crashed": "crash", "left the road": "crash"}
    return next((kind for words, kind in kinds.items() if words in ending), "low score")


def named_parts(observations: Any, names: Sequence[Any] | None, label: str = "obs") -> dict[str, Any]:
    """A batch of observations as its numeric parts, each with a row for every episode."""
    if isinstance(observations, Mapping | tuple):
        parts = observations.items() if isinstance(observations, Mapping) else enumerate(observations)
        nested = (named_parts(part, None, f"{label}[{key!r}]") for key, part in parts)
        return {name: values for each in nested for name, values in each.items()}
    if not isinstance(observations, np.ndarray) or observations.dtype.kind not in "biuf":
        return {}
    rows = observations.reshape(len(observations), -1)
    counts = dict((name, 1) if isinstance(name, str) else name for name in names or [(label, rows.shape[1])])
    ends = itertools.accumulate(counts.values())
    return {name: rows[:, end - count : end] for (name, count), end in zip(counts.items(), ends, strict=True)}


def _columns(parts: Sequence[Any], count: int) -> Table:
    return np.concatenate([np.empty((count, 0)), *parts], axis=1)


def _ending(episode: Episode, stopped: bool) -> str:
    info = episode.info
    if info.get("success") is True:
        return "succeeded"
    if stopped:
        return _STOPPED
    if not episode.terminated:
        return _OUT_OF_STEPS
    if isinstance(ending := info.get("ending"), str) and ending:
        return f"ended ({ending[:80]})"
    if info.get("crashed") is True:
        return "crashed"
    return "ended in failure" if info.get("success") is False else "reached a terminal state"


def _period(rows: Table) -> int:
    """The length of the shortest cycle that the last rows repeat, or 0."""
    for period in range(1, len(rows) // 2 + 1):
        span = max(period, 4)  # two equal steps are no loop yet
        if span + period <= len(rows) and np.array_equal(rows[-span:], rows[-span - period : -period]):
            return period
    return 0


def _runs(actions: Table, steps: int) -> str:
    runs = [(int(action), len(list(run))) for action, run in itertools.groupby(actions)][:_PATH_RUNS]
    text = ", ".join(f"{action} ({count} times)" if count > 1 else str(action) for action, count in runs)
    return text + ", ..." * (sum(count for _, count in runs) < steps)
