"""The fork server: a process with no environment, secrets or instances, forked once for each candidate."""

import ctypes
import gc
import importlib
import os
import pickle
import resource
import signal
import site
import socket
import struct
import sys
import sysconfig
import threading
import types
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

from funsearch.sandbox import codec
from funsearch.sandbox.guest import Guest, Task, rehearse
from funsearch.sandbox.kernel import Jail, Layers, die_with_parent
from funsearch.sandbox.limits import MODULES, Limits, is_withheld
from funsearch.sandbox.namespace import remove_entropy

NOT_CONFINED = 111  # a candidate's process exits with this before it runs anything
NEWS = struct.Struct("qd")  # a new child's id; later its wait status, and the CPU seconds of all so far
_FD = struct.Struct("i")
_USUAL = ("collections", "dataclasses", "functools", "heapq", "itertools", "math", "typing")
_REST_OF_NUMPY = ("numpy.ma", "numpy.fft", "numpy.polynomial", "numpy.lib.stride_tricks")


@dataclass(frozen=True)
class Setup:
    path: Path
    functions: tuple[str, ...]
    values: tuple[str, ...]
    prelude: str
    imports: frozenset[str]
    limits: Limits
    layers: Layers
    numpy: bool  # whether to load it: each fork then costs a fifth more
    shared: bytes | None = None  # pickled text, options and inputs, if the evaluator runs here too


def main(fd: int) -> NoReturn:
    control = socket.socket(fileno=fd)
    try:
        try:
            task, jail = _prepare(pickle.loads(codec.decode(codec.receive(fd))))  # from the trusted worker
        except BaseException as error:  # the prelude is the user's code
            codec.send(fd, codec.encode(f"{type(error).__name__}: {error}"))
            codec.receive(fd)
            raise
        codec.send(fd, codec.encode(None))
        _serve(control, task, jail)
    finally:
        os.killpg(0, signal.SIGKILL)  # the worker is gone: take along all that it or its evaluator started
    raise AssertionError


def _serve(control: socket.socket, task: Task, jail: Jail) -> None:
    # After a fork both sides pay for each page that they touch, so little is left until then.
    server, channel, guest, fork = os.getpid(), control.fileno(), Guest(task), _cheapest_fork()
    gc.freeze()  # or a child's first collection would copy every page
    earlier = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    room = socket.CMSG_LEN(_FD.size)
    while enclosed := control.recvmsg(1, room)[1]:
        (fd,) = _FD.unpack(enclosed[0][2])
        if (child := fork()) < 0:
            raise OSError("fork failed")
        if child == 0:
            status = NOT_CONFINED
            try:
                os.close(channel)
                die_with_parent(server)
                jail.enter()
                status = 1
                guest.serve(fd)
            finally:
                os._exit(status)
        os.close(fd)
        os.write(channel, NEWS.pack(child, 0))
        os.read(channel, 1)  # the worker is done with it
        os.kill(child, signal.SIGKILL)
        ending, usage = os.waitpid(child, 0)[1], resource.getrusage(resource.RUSAGE_CHILDREN)
        os.write(channel, NEWS.pack(ending, usage[0] + usage[1] - earlier))


def _cheapest_fork() -> Callable[[], int]:
    """`os.fork` renews locks and reseeds `random`, which takes a third of its time and matters to threads."""
    if sys.platform == "linux" and sys.version_info < (3, 14) and threading.active_count() == 1:
        return ctypes.PyDLL(None).fork  # type: ignore[no-any-return,unused-ignore]
    return os.fork


def _prepare(setup: Setup) -> tuple[Task, Jail]:
    # Where no file may be opened, every module must be loaded beforehand; elsewhere fewer keep forks cheap.
    for name in _USUAL if setup.layers.landlock else (*MODULES, *_REST_OF_NUMPY):
        importlib.import_module(name)
    rehearse(setup.limits)
    module = sys.modules["candidate"] = types.ModuleType("candidate")
    judge = None
    remove_entropy(setup.numpy or not setup.layers.landlock)
    if setup.shared is None:
        module.__file__ = str(setup.path)
        exec(compile(setup.prelude, "<spec>", "exec", dont_inherit=True), vars(module))
        prelude = vars(module)
    else:
        prelude, judge = _load_evaluator(setup.path, setup.shared)
    for name in sorted(setup.imports):
        importlib.import_module(name)
    if "numpy" in sys.modules:  # the jail may hide our own files
        importlib.import_module("funsearch.sandbox.arrays")
    threads = {name: value for name, value in os.environ.items() if name.endswith("_NUM_THREADS")}
    os.environ.clear()
    for name, value in threads.items():  # for libraries that a candidate loads: it can start no thread
        os.putenv(name, value)
    sys.dont_write_bytecode = True
    readable = [*_libraries(setup.imports), *(_neighbours(setup.path) if judge else ())]
    return Task(prelude, setup.functions, setup.values, setup.limits, judge), Jail(
        setup.layers, readable, setup.limits.memory_mb
    )


def _load_evaluator(path: Path, shared: bytes) -> tuple[dict[str, Any], Any]:
    from funsearch.spec.loader import load_recipe

    recipe, inputs = pickle.loads(shared)
    spec = load_recipe(recipe)

    def judge(defined: dict[str, Any]) -> Callable[[int], Any]:
        return lambda position: spec.judge(defined)(inputs[position])

    return spec.namespace, judge


def _libraries(imports: frozenset[str]) -> Iterator[str]:
    """What a lazy import may need to read: installed code, never the user's folders."""
    yield from (sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib"))
    yield from (*site.getsitepackages(), site.getusersitepackages(), f"{sys.base_prefix}/lib")
    yield from ("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/local/lib", "/etc/ld.so.cache")
    for name in ("numpy", *imports):
        yield from getattr(sys.modules.get(name), "__path__", ())


def _neighbours(spec: Path) -> Iterator[str]:
    """An evaluator may read the data beside its spec."""
    return (str(path) for path in spec.parent.glob("*") if not is_withheld(path.name))
