"""NestedTasks: tasks interrupt one another, and after each finish the agent must say which one resumes.

Each step shows one event: 0-3 when a task of that kind interrupts, or 4 when the current task is finished.
After a 4, the action must be the kind of the task that is now current again, or 4 (idle) if none is pending.
A right answer pays 1 and a wrong one ends the episode. After an interruption any action will do, and pays 0.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from funsearch.envs import _checks, _stream
from funsearch.envs._compiled import compiled
from funsearch.envs.catalogues import Catalogue, Layout
from funsearch.envs.world import Arrays, ArrayWorld, Info

_Array = NDArray[Any]

_KINDS = 4
_FINISHED = _IDLE = _KINDS
_SYMBOLS = _KINDS + 1
_DRIFT = 2 / 3  # the chance of a step towards the drawn depth, and afterwards towards idleness
_MAX_DEPTH = 10_000
_MAX_EVENTS = 1_000_000
_LISTED_TASKS = 4  # one more would take the listing from thousands of episodes to tens of thousands
_ONE_HOT = np.eye(_SYMBOLS, dtype=np.float32)

_EVENT, _TIME, _LENGTH, _DEPTH, _QUESTIONS, _ASKED, _CORRECT, _SUCCESS = range(8)

_LETTERS = "ABCD"
_COLOURS = ((0, 114, 178), (230, 159, 0), (0, 158, 115), (204, 121, 167))
_SHOWN = 60  # how many of the pending tasks a line of text shows


@compiled
def _step(script: _Array, state: _Array, actions: _Array, rewards: _Array, terminated: _Array) -> bool:
    """Advance the unfinished episodes; or return False, with nothing changed, if an action is unknown."""
    for action in actions:
        if not 0 <= action < _SYMBOLS:
            return False
    for i in range(len(actions)):
        if terminated[i]:
            continue
        s = state[i]
        if s[_EVENT] == _FINISHED:
            right = actions[i] == script[i, 1, s[_TIME]]
            s[_ASKED] += 1
            s[_CORRECT] += right
            rewards[i], terminated[i] = right, not right
        if not terminated[i]:
            if s[_TIME] + 1 == s[_LENGTH]:
                s[_SUCCESS] = terminated[i] = True
            else:
                s[_TIME] += 1
                s[_EVENT] = script[i, 0, s[_TIME]]
    return True


def _events(depth: int) -> list[int]:
    """A random walk that drifts up until `depth` tasks are pending, then down to none."""
    events: list[int] = []
    pending, chance = 0, _DRIFT
    while pending or chance == _DRIFT:
        if pending == 0 or (pending < depth and _stream.uniform() < chance):
            events.append(int(_stream.uniform() * _KINDS))
            pending += 1
        else:
            events.append(_FINISHED)
            pending -= 1
        if pending == depth:
            chance = 1 - _DRIFT
    return events


def _pack(events: list[int]) -> Arrays:
    """The events over their right answers, and the episode's first state."""
    stack, answers, depth = [_IDLE], [], 0
    for event in events:
        if event != _FINISHED:
            depth = max(depth, len(stack))
            stack.append(event)
        elif stack.pop() == _IDLE:
            raise ValueError("events must not finish a task when none is pending")
        answers.append(stack[-1])
    state = [events[0], 0, len(events), depth, events.count(_FINISHED), 0, 0, 0]
    return np.array([events, answers], np.int8), np.array(state, np.int64)


def _read_depth(value: Any) -> int:
    return _checks.integer("depth", value, 1, _MAX_DEPTH)


class NestedTasks(ArrayWorld):
    """Each episode reaches a depth drawn uniformly from 1 to `depth`, or from a `(low, high)` range."""

    instance_options = ("depth",)

    def __init__(self, episodes: int, *, depth: Any = 8, observation: str = "event") -> None:
        is_range = _checks.is_list(depth)
        self.depth = _checks.interval("depth", depth, _read_depth) if is_range else (1, _read_depth(depth))
        super().__init__(episodes, self.depth)
        self._one_hot = _checks.choice("observation", observation, ("event", "one_hot")) == "one_hot"
        self.action_space = spaces.Discrete(_SYMBOLS)
        if self._one_hot:
            self.observation_space = spaces.Box(0, 1, (_SYMBOLS,), np.float32)
        else:
            self.observation_space = spaces.MultiDiscrete([_SYMBOLS])
            self.observation_names = ("event",)

    def generate(self, seed: int) -> Arrays:
        _stream.restart(seed)
        return _pack(_events(_stream.integer(*self.depth)))

    def parse(self, instance: Any) -> Arrays:
        events = _checks.items("events", _checks.field(instance, "events"), "a list")
        _checks.integer("the number of events", len(events), 1, _MAX_EVENTS)
        return _pack([_checks.integer("an event", event, 0, _FINISHED) for event in events])

    def catalogue(self) -> Catalogue:
        return Scripts(self)

    def step(self, actions: Any) -> NDArray[np.float64]:
        checked, rewards = _checks.discrete_actions(actions, self.episodes, _SYMBOLS), np.zeros(self.episodes)
        if not _step(self.arrays[0], self.arrays[1], checked, rewards, self.terminated):
            raise _checks.bad_discrete_actions(checked, self.episodes, _SYMBOLS)
        return rewards

    def observe(self) -> NDArray[Any]:
        state = self.arrays[1]
        return _ONE_HOT.take(state[:, _EVENT], axis=0) if self._one_hot else state[:, :_TIME].copy()

    def info(self) -> Info:
        fields = self.arrays[1].T.copy()
        return {
            "success": fields[_SUCCESS].astype(np.bool_),
            "size": fields[_DEPTH],
            "correct": fields[_CORRECT],
            "asked": fields[_ASKED],
            "questions": fields[_QUESTIONS],
        }

    def render(self, slot: int, mode: str) -> Any:
        """Unlike the agent, a viewer sees the pending tasks."""
        s = self.arrays[1][slot].tolist()
        stack: list[int] = []
        for event in self.arrays[0][slot, 0, : s[_TIME] + 1].tolist():
            if event == _FINISHED:
                stack.pop()
            else:
                stack.append(event)
        if self.terminated[slot]:
            caption = "all done" if s[_SUCCESS] else "wrong answer"
        else:
            caption = "finished: what now?" if s[_EVENT] == _FINISHED else f"{_LETTERS[s[_EVENT]]} interrupts"
        caption = f"event {s[_TIME] + 1}/{s[_LENGTH]}  right {s[_CORRECT]}/{s[_QUESTIONS]}  {caption}"
        return _text(caption, stack) if mode == "ansi" else _image(caption, stack, s[_DEPTH])


def _text(caption: str, stack: list[int]) -> str:
    letters = "".join(_LETTERS[kind] for kind in stack[-_SHOWN:])
    return f"{caption}\npending ({len(stack)}): {'...' * (len(stack) > _SHOWN)}{letters}\n"


def _image(caption: str, stack: list[int], depth: int) -> NDArray[np.uint8]:
    """The pending tasks as tiles in reading order, on a frame of one size whatever the depth."""
    from PIL import Image, ImageDraw

    width, height, top = 320, 160, 24
    tile = next(
        side for side in (40, 20, 16, 10, 8, 5, 4, 2) if side == 2 or width * height >= depth * side**2
    )
    image = Image.new("RGB", (width, top + height), "white")
    draw = ImageDraw.Draw(image)
    draw.text((4, 6), caption, "black")
    for place, kind in enumerate(stack):
        row, column = divmod(place, width // tile)
        x, y = column * tile, top + row * tile
        draw.rectangle((x, y, x + tile - 2, y + tile - 2), _COLOURS[kind])
        if tile >= 16:
            draw.text((x + tile / 2 - 4, y + tile / 2 - 7), _LETTERS[kind], "white")
    return np.array(image)


class Scripts(Catalogue):
    """Lists the episodes with few interruptions: at any depth, there are endlessly many longer ones."""

    scope = f"with at most {_LISTED_TASKS} interruptions"
    unit = "interruptions"

    def __init__(self, world: NestedTasks) -> None:
        super().__init__()
        self._world = world

    def layout(self, seed: int) -> Layout:
        return {"events": self._world.generate(seed)[0][0].tolist()}

    def listing(self) -> Iterator[Layout] | None:
        low, high = self._world.depth
        if high > _LISTED_TASKS:
            return None
        scripts = (each for depth in range(low, high + 1) for each in _all_events([], 0, depth, False))
        return ({"events": events} for events in sorted(scripts, key=len))

    def parts(self, layout: Layout) -> list[tuple[int, int]]:
        """The places at which each task begins and is finished."""
        begun: list[int] = []
        tasks = []
        for place, event in enumerate(layout["events"]):
            if event == _FINISHED:
                tasks.append((begun.pop(), place))
            else:
                begun.append(place)
        return tasks

    def without(self, layout: Layout, parts: Sequence[tuple[int, int]]) -> Layout | None:
        """The depth is the instance's size, and so must stay."""
        gone = set(itertools.chain(*parts))
        events = [event for place, event in enumerate(layout["events"]) if place not in gone]
        is_as_deep = events and _pack(events)[1][_DEPTH] == _pack(layout["events"])[1][_DEPTH]
        return {"events": events} if is_as_deep else None


def _all_events(events: list[int], pending: int, depth: int, reached: bool) -> Iterator[list[int]]:
    """Every way in which `_events` can go on from these, with at most `_LISTED_TASKS` tasks."""
    if reached and not pending:
        yield events
        return
    if pending:
        yield from _all_events([*events, _FINISHED], pending - 1, depth, reached)
    if pending < depth and len(events) - events.count(_FINISHED) < _LISTED_TASKS:
        for kind in range(_KINDS):
            yield from _all_events([*events, kind], pending + 1, depth, reached or pending + 1 == depth)
