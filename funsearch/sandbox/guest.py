"""Inside a candidate's process: answer the judge's requests with plain data. Nothing here is trusted."""

import gc
import marshal
import mmap
import os
import socket
import struct
import sys
import tracemalloc
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

from funsearch.core import CandidateFailure, Status
from funsearch.sandbox import codec
from funsearch.sandbox.driver import Driver, MazeView
from funsearch.sandbox.limits import (
    CHANGES_ARGUMENTS,
    FILENAME,
    FUEL_PER_STEP,
    KEPT_TEXT,
    MAX_PLAN,
    RECURSION,
    TICK,
    Limits,
    cause_of,
)
from funsearch.sandbox.namespace import Globals, Output, Tank, is_array, seed_everything, stand_ins

_REHEARSALS = 16  # Python specialises a function after a few calls


@dataclass(frozen=True)
class Task:
    """What the fork server prepared."""

    prelude: dict[str, Any]
    functions: tuple[str, ...]
    values: tuple[str, ...]  # other names that the evaluator reads from a program
    limits: Limits
    judge: Callable[[dict[str, Any]], Callable[[Any], Any]] | None  # only if the evaluator runs here too


class Guest:
    """Made once in the fork server, so every candidate's process starts with an untouched copy."""

    def __init__(self, task: Task) -> None:
        self.task = task
        self.output = Output(self.abort)
        self.tanks: list[Tank] = []
        self.peaks: list[int] = []
        self.lenient = self.tracing = False
        self.steps = 0  # of the episodes now running
        self.globals = Globals(task.prelude, stand_ins(self.output, self.tanks))
        self.reserve = mmap.mmap(-1, 2**22, mmap.MAP_PRIVATE)  # given up to report a lack of memory

    def serve(self, fd: int) -> NoReturn:
        self.fd = fd
        sys.stdout = sys.stderr = self.output
        sys.setrecursionlimit(RECURSION)
        while True:
            self.answer()

    def answer(self) -> None:
        """Wait for some requests, and reply to the last or to the first that fails."""
        name = result = None
        try:
            for name, *arguments in codec.decode(codec.receive(self.fd)):
                # Python's method cache would keep each copy of the name, and a memory test would count them.
                result = getattr(self, sys.intern(name))(*arguments)
            answer = codec.encode([None, result], lenient=self.lenient)
        except MemoryError:
            del self.reserve
            self.abort(Status.MEMORY, f"it needed more than the limit of {self.task.limits.memory_mb:,} MB")
        except codec.NotData as error:
            answer = self._failure(Status.INVALID_OUTPUT, f"the result is not data: {error}")
        except CandidateFailure as error:
            answer = self._failure(error.status, str(error))
        except BaseException as error:  # whatever a candidate raises is its result
            status = Status.DENIED if isinstance(error, PermissionError) else Status.ERROR
            kinds = [kind.__name__ for kind in type(error).__mro__ if name == "call"]
            answer = self._failure(status, _describe(error), kinds)
        codec.send(self.fd, answer)

    def abort(self, status: Status, message: str) -> NoReturn:
        codec.send(self.fd, self._failure(status, message))
        os._exit(0)

    def _failure(self, status: Status, message: str, kinds: Sequence[str] = ()) -> bytes:
        return codec.encode([str(status), [message[:KEPT_TEXT], self.output.text, list(kinds)]])

    def _instance(self, seed: int | None) -> Any:
        """The candidate's first function, defined afresh."""
        return self._define(seed)[self.task.functions[0]]

    def _define(self, seed: int | None) -> dict[str, Any]:
        """Run the candidate afresh, with a full tank, for the names that the spec takes from it."""
        if seed is not None:
            seed_everything(seed)
        self.tanks.append(Tank(lambda: self.task.limits.fuel + self.steps * FUEL_PER_STEP, self.abort))
        namespace = self.globals.fresh(self.tanks[-1])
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

    def _start_tracing(self) -> None:
        gc.collect()  # free lists would hide small allocations
        gc.freeze()  # so that later collections are quick
        tracemalloc.stop()
        tracemalloc.start()

    # The requests.

    def load(self, code: bytes, lenient: bool, tracing: bool) -> None:
        self.code, self.lenient, self.tracing = marshal.loads(code), lenient, tracing
        self.globals.prepare_for(self.code)

    def report(self) -> list[Any]:
        return [max((tank.used for tank in self.tanks), default=0), self.output.text, self.peaks]

    def begin(self, seed: int | None) -> dict[str, Any]:
        self.defined = self._define(seed)
        return {name: self.defined[name] for name in self.task.values}

    def call(self, name: str, arguments: list[Any], keywords: dict[str, Any]) -> Any:
        before = None if self.lenient else codec.encode([arguments, keywords])
        result = self.defined[name](*arguments, **keywords)
        if before and before != codec.encode([arguments, keywords]):
            only = " and returns nothing" * (result is None)
            raise CandidateFailure(Status.INVALID_OUTPUT, CHANGES_ARGUMENTS + only)
        return result

    def evaluate(self, position: int, seed: int) -> Any:
        assert self.task.judge is not None
        return self.task.judge(self._define(seed))(position)

    def plan(self, seed: int | None, walls: Any, hero: list[int], goal: list[int], max_steps: int) -> bytes:
        view = MazeView(walls, hero, goal, max_steps)
        if self.tracing:
            self._instance(seed)  # a first run pays for imports
            self._start_tracing()
        plan = self._instance(seed)(view)
        if self.tracing:
            self.peaks.append(max(tracemalloc.get_traced_memory()[1] - sys.getsizeof(plan), 1))
        return _checked_plan(plan)[:max_steps]

    def reset(self, seeds: list[int | None], names: list[Any] | None, layout: str | None) -> None:
        """`layout` is the `struct` format of one observation, if they come as bytes."""
        self.steps, self.held, self.layout = 0, 0, layout
        self.drivers = [Driver(self._instance(seed), names) for seed in seeds]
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
        if self.held:
            self.peaks[-1] = max(self.peaks[-1], tracemalloc.get_traced_memory()[1] - self.held)
        return [actions, ended]


def rehearse(limits: Limits) -> None:
    """Serve a program of our own, so that no candidate's process pays for what Python does at first use."""
    code = marshal.dumps(compile(f"def f(*_): return globals()[{TICK!r}]() / 2", FILENAME, "exec"))
    requests = [
        ["load", code, True, False],
        ["begin", None],
        ["call", "f", [], {}],
        ["reset", [None], None, "i"],
        ["step", [0], bytes(4)],
        ["report"],
    ]
    ours, theirs = socket.socketpair()
    with ours, theirs:
        for _ in range(_REHEARSALS):
            guest = Guest(Task({}, ("f",), (), limits, None))
            guest.fd = theirs.fileno()
            for request in requests:
                codec.send(ours.fileno(), codec.encode([request]))
                guest.answer()
                failure, why = codec.decode(codec.receive(ours.fileno()))
                assert failure is None, why
            guest.reserve.close()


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
