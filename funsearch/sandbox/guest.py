"""Inside a candidate's process: answer the judge's requests with plain data. Nothing here is trusted."""

import gc
import inspect
import linecache
import marshal
import mmap
import os
import struct
import sys
import tracemalloc
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import FrameType
from typing import Any, NoReturn

from funsearch.core import CandidateFailure, Obstacle, Status
from funsearch.sandbox import codec, values
from funsearch.sandbox.clock import Clock
from funsearch.sandbox.driver import Driver, MazeView
from funsearch.sandbox.imports import Importer, denial
from funsearch.sandbox.kept import Receiver
from funsearch.sandbox.limits import FILENAME, FUEL_PER_STEP, KEPT_TEXT, MAX_PLAN, RECURSION, Limits, cause_of
from funsearch.sandbox.namespace import FuelCounter, Namespaces, Output
from funsearch.sandbox.prelude import Prelude, global_names, is_array
from funsearch.sandbox.randomness import DrawDetector, seed_everything

# Given a program's definitions, a split's name and a position, it returns a result and the files it read.
SharedEvaluator = Callable[[dict[str, Any], str, int], tuple[Any, list[str]]]


@dataclass(frozen=True)
class Task:
    """What the fork server prepared."""

    prelude: Prelude
    functions: tuple[str, ...]
    values: tuple[str, ...]  # other names that the evaluator reads from a program
    imports: frozenset[str]
    limits: Limits
    clock: Clock
    evaluator: SharedEvaluator | None  # only if it runs here too


class Guest:
    """Made once in the fork server, so every candidate's process starts with an untouched copy."""

    def __init__(self, task: Task) -> None:
        self.task = task
        self.output = Output(self.abort)
        self.importer = Importer(task.imports, self.deny)
        self.namespaces = Namespaces(task.prelude, self.importer)
        self.no_prelude = Prelude({})
        self.builder = values.Builder()
        self.decode = codec.Decoder(self.builder, lambda kept: self.receiver.get(kept))
        self.receiver = Receiver(self.decode)
        self.counters: list[FuelCounter] = []
        self.defined: dict[str, Any] = {}
        self.drivers: list[Driver] = []
        self.peaks: list[int] = []
        self.fuel = self.steps = 0  # the most that a finished instance used; of the episodes now running
        self.strict = self.tracing = self.shortcuts = self.reads_clock = False
        self.lock_step: DrawDetector | None = None  # while several episodes run together
        self.reserve = mmap.mmap(-1, 2**22, mmap.MAP_PRIVATE)  # given up to report a lack of memory
        task.clock.on_reading, task.clock.on_sleep = self._on_reading, self._on_sleep

    def serve(self, fd: int) -> NoReturn:
        self.fd = fd
        sys.stdout = sys.stderr = self.output
        sys.unraisablehook = lambda _: None  # the finalizers of an instance that is over
        sys.setrecursionlimit(RECURSION)
        while True:
            self.answer()

    def answer(self) -> None:
        """Wait for some requests, and reply to the last or to the first that fails."""
        name = result = None
        try:
            for name, *arguments in self.decode(codec.receive(self.fd)):
                # Python's method cache would keep each copy of the name, and a memory test would count them.
                result = getattr(self, sys.intern(name))(*arguments)
            answer = codec.encode([None, result], self._mode(name))
        except MemoryError:
            del self.reserve
            message = f"it needed more than the limit of {self.task.limits.memory_mb:,} MB"
            self.abort(Status.MEMORY, message, Obstacle.SHORTCUT if self.lock_step else None)
        except codec.NotData as error:
            answer = self._failure(
                Status.INVALID_OUTPUT, f"the result is not data: {error}", Obstacle.NOT_DATA
            )
        except CandidateFailure as error:
            answer = self._failure(error.status, str(error), error.obstacle)
        except BaseException as error:  # whatever a candidate raises is its result
            answer = self._exception(error, catchable=name == "call")
        codec.send(self.fd, answer)

    def abort(self, status: Status, message: str, obstacle: Obstacle | None = None) -> NoReturn:
        codec.send(self.fd, self._failure(status, message, obstacle))
        os._exit(0)

    def deny(self, message: str) -> NoReturn:
        frame: FrameType | None = sys._getframe()
        while frame and frame.f_code.co_filename != FILENAME:
            frame = frame.f_back
        self.abort(Status.DENIED, f"line {frame.f_lineno}: {message}" if frame else message)

    def _mode(self, request: str | None) -> codec.Mode:
        if request not in ("begin", "call"):
            return codec.Mode.PLAIN
        return codec.Mode.EXACT if self.strict else codec.Mode.FAITHFUL

    def _exception(self, error: BaseException, catchable: bool) -> bytes:
        if isinstance(error, NameError) and self.importer.starred:
            return self._failure(Status.DENIED, f"{_describe(error)}; {denial(self.importer.starred)}")
        status = Status.DENIED if isinstance(error, PermissionError) else Status.ERROR
        kinds = [kind.__name__ for kind in type(error).__mro__ if catchable]
        return self._failure(status, _describe(error), kinds=kinds)

    def _failure(
        self, status: Status, message: str, obstacle: Obstacle | None = None, kinds: Sequence[str] = ()
    ) -> bytes:
        if self.receiver.has_misled() or (self.lock_step and self.lock_step.has_drawn()):
            obstacle = Obstacle.SHORTCUT
        facts = [message[:KEPT_TEXT], self.output.text, list(kinds), obstacle and str(obstacle)]
        return codec.encode([str(status), facts])

    def _on_reading(self) -> None:
        self.reads_clock = True
        if self.lock_step:
            self._leave_shortcuts()

    def _on_sleep(self, seconds: float) -> None:
        if self.lock_step:
            self._leave_shortcuts()
        if seconds > (limit := self.task.limits.cpu_seconds):
            self.abort(Status.TIMEOUT, f"it slept for more than the limit of {limit:g} seconds")

    def _leave_shortcuts(self) -> NoReturn:
        self.abort(Status.ERROR, "it cannot be run with shortcuts", Obstacle.SHORTCUT)

    def _start(self, seed: int | None) -> None:
        """Free the last instances, and start one with this seed, or with None several in lock step."""
        self.fuel = max([self.fuel, *(counter.used for counter in self.counters)])
        self.counters, self.defined, self.drivers, self.steps, self.lock_step = [], {}, [], 0, None
        self.receiver = Receiver(self.decode, trusting=self.shortcuts)
        if self.namespaces.release():
            gc.collect()
            gc.freeze()  # what is left belongs to libraries, and would slow every later collection
        if seed is None:
            self.lock_step = DrawDetector()
        else:
            seed_everything(seed)
        self.task.clock.restart()

    def _define(self) -> dict[str, Any]:
        """Run the candidate afresh, with fuel of its own, for the names that the spec takes from it."""
        counter = FuelCounter(lambda: self.task.limits.fuel + self.steps * FUEL_PER_STEP, self.abort)
        self.counters.append(counter)
        namespace = self.builder.namespace = self.namespaces.fresh(counter)
        for name in self.task.functions:
            namespace.pop(name, None)
        exec(self.code, namespace)
        for name in self.task.functions:
            if not callable(namespace.get(name)):
                raise CandidateFailure(Status.ERROR, f"the program defines no function `{name}`")
        for name in self.task.values:
            if name not in namespace:
                raise CandidateFailure(Status.ERROR, f"the program does not define `{name}`")
        return {name: namespace[name] for name in self.task.functions + self.task.values}

    def _policy(self) -> Any:
        return self._define()[self.task.functions[0]]

    def _start_tracing(self) -> None:
        gc.collect()  # free lists would hide small allocations
        gc.freeze()  # so that later collections are quick
        tracemalloc.stop()
        tracemalloc.start()

    # The requests.

    def load(
        self, code: bytes, source: str, strict: bool, tracing: bool, alone: bool, only: bool, shortcuts: bool
    ) -> None:
        """`alone` leaves out the prelude. `only` says that this process will serve a single instance."""
        self.code, self.strict, self.tracing, self.shortcuts = marshal.loads(code), strict, tracing, shortcuts
        linecache.cache[FILENAME] = (len(source), None, source.splitlines(keepends=True), FILENAME)
        if alone:
            self.namespaces.prelude = self.no_prelude
        self.namespaces.reached = self.namespaces.prelude.reached_by(global_names(self.code))
        # An evaluator in this process needs its own names as they are.
        self.namespaces.in_place = only and not self.task.evaluator

    def report(self) -> list[Any]:
        fuel = max([self.fuel, *(counter.used for counter in self.counters)])
        return [fuel, self.output.text, self.peaks, self.reads_clock]

    def begin(self, seed: int) -> dict[str, Any]:
        self._start(seed)
        self.defined = self._define()
        return {name: self.defined[name] for name in self.task.values}

    def call(self, name: str, arguments: list[Any], keywords: dict[str, Any], unused: list[int]) -> Any:
        if unused:
            self.receiver.free(unused)
        if self.receiver.misled:
            self._leave_shortcuts()
        before = self.strict and self.receiver.describe([arguments, keywords])
        result = self.defined[name](*arguments, **keywords)
        if before and before != self.receiver.describe([arguments, keywords]):
            message = "the function changes its arguments"
            if result is None:
                message += " and returns nothing"
            obstacle = Obstacle.WORKS_IN_PLACE if result is None else Obstacle.CHANGES_ARGUMENTS
            raise CandidateFailure(Status.INVALID_OUTPUT, message, obstacle)
        return result

    def end(self) -> None:
        if self.receiver.has_misled():
            self._leave_shortcuts()

    def describe(self, name: str) -> list[Any]:
        """A function's docstring, its parameters as (name, kind, defaults), and its attributes' names."""
        function, parameters = self.defined[name], []
        for each in inspect.signature(function).parameters.values():
            is_data = type(each.default) in (bool, int, float, str)
            defaults = [] if each.default is each.empty else [each.default if is_data else None]
            parameters.append([each.name, int(each.kind), defaults])
        return [function.__doc__, parameters, dir(function)]

    def evaluate(self, split: str, position: int, seed: int) -> Any:
        assert self.task.evaluator is not None
        self._start(seed)
        return self.task.evaluator(self._define(), split, position)

    def plan(self, seed: int, walls: Any, hero: list[int], goal: list[int], max_steps: int) -> bytes:
        view = MazeView(walls, hero, goal, max_steps)
        if self.tracing:
            self._start(seed)
            self._policy()  # a first run pays for imports
        self._start(seed)
        if self.tracing:
            self._start_tracing()
        plan = self._policy()(view)
        if self.tracing:
            self.peaks.append(max(tracemalloc.get_traced_memory()[1] - sys.getsizeof(plan), 1))
        return _checked_plan(plan)[:max_steps]

    def reset(self, episodes: int, seed: int, names: list[Any] | None, layout: str | None) -> None:
        """`layout` is the `struct` format of one observation, if they come as bytes."""
        self._start(seed if episodes == 1 else None)
        self.held, self.layout = 0, layout
        self.drivers = [Driver(self._policy(), names) for _ in range(episodes)]
        self.named = self.drivers[0].named
        if self.tracing:
            self.peaks.append(1)
            self._start_tracing()

    def step(self, active: list[int], observations: Any) -> list[Any]:
        """The actions of the episodes that go on, and the episodes that their policies end."""
        self.steps += 1
        if self.layout:
            observations = struct.iter_unpack(self.layout, observations)
        elif is_array(observations) and (self.named or observations.ndim == 1):
            observations = observations.tolist()
        if self.named:
            observations = list(map(self.named, observations))
        if self.tracing:
            gc.collect()  # empties the free lists, in which our own messages would pile up
            self.held = self.held or tracemalloc.get_traced_memory()[0]  # the request: not the policy's
            tracemalloc.reset_peak()
        actions, ended, drivers = [], [], self.drivers
        for episode, observation in zip(active, observations, strict=True):
            try:
                actions.append(drivers[episode].play(observation))
            except StopIteration:
                ended.append(episode)
        if self.lock_step and self.lock_step.has_drawn():
            self._leave_shortcuts()
        if self.held:
            self.peaks[-1] = max(self.peaks[-1], tracemalloc.get_traced_memory()[1] - self.held)
        return [actions, ended]


def _checked_plan(plan: Any) -> bytes:
    if is_array(plan) and plan.ndim == 1 and len(plan) <= MAX_PLAN:
        plan = plan.tolist()
    if not (isinstance(plan, list | tuple) or is_array(plan)) and type(plan).__name__ != "deque":
        raise CandidateFailure(
            Status.INVALID_OUTPUT, f"expected a list of actions, got {type(plan).__name__}"
        )
    if is_array(plan) or len(plan) > MAX_PLAN:
        raise CandidateFailure(
            Status.INVALID_OUTPUT, f"a plan is a flat list of at most {MAX_PLAN:,} actions"
        )
    try:
        actions = bytes(plan)
    except (TypeError, ValueError):
        actions = b"\xff"
    if actions.strip(b"\0\1\2\3\4"):
        raise CandidateFailure(Status.INVALID_OUTPUT, "every action must be an integer from 0 to 4")
    return actions


def _describe(error: BaseException) -> str:
    line, frames = None, error.__traceback__
    while frames:
        line = frames.tb_lineno if frames.tb_frame.f_code.co_filename == FILENAME else line
        frames = frames.tb_next
    return f"line {line}: {cause_of(error)}" if line else cause_of(error)
