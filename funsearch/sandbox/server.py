"""The fork server: a process with no environment, secrets or instances, forked once for each candidate."""

import contextlib
import gc
import importlib.util
import os
import pickle
import resource
import signal
import site
import socket
import struct
import sys
import sysconfig
import types
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

from funsearch.sandbox import codec, one_core
from funsearch.sandbox.clock import Clock
from funsearch.sandbox.guest import Guest, SharedEvaluator, Task
from funsearch.sandbox.kernel import Jail, Layers, die_with_parent
from funsearch.sandbox.limits import MODULES, PARTS, Limits, is_withheld
from funsearch.sandbox.namespace import MODULE
from funsearch.sandbox.prelude import Prelude
from funsearch.sandbox.randomness import remove_entropy, separate_generators

NOT_CONFINED = 111  # a candidate's process exits with this before it runs anything
NEWS = struct.Struct("qd")  # a new child's id and STARTED; or its wait status, and all children's CPU seconds
STARTED = -1.0
_USUAL = ("collections", "dataclasses", "functools", "heapq", "itertools", "math", "typing")
_REST_OF_NUMPY = ("numpy.ma", "numpy.fft", "numpy.polynomial", "numpy.lib.stride_tricks")
_INDIRECT = ("_strptime", "urllib.parse")


@dataclass(frozen=True)
class Setup:
    path: Path
    functions: tuple[str, ...]
    values: tuple[str, ...]
    prelude: str
    imports: frozenset[str]  # that a program may use beyond the usual ones
    limits: Limits
    layers: Layers
    preloaded: frozenset[str]  # loaded once for all programs; each makes every fork dearer
    shared: bytes | None = None  # the pickled recipe and inputs, if the evaluator runs here too
    hash_seed: int = 0


def main(fd: int) -> NoReturn:
    control = socket.socket(fileno=fd)
    try:
        try:
            task, jail = _prepare(pickle.loads(codec.decode(codec.receive(fd))))  # from the trusted worker
        except BaseException as error:  # the prelude is the user's code
            codec.send(fd, codec.encode(f"{type(error).__name__}: {error}"))
            codec.receive(fd)
            raise
        codec.send(fd, codec.encode(task.prelude.stateful))
        _serve(control, task, jail)
    finally:
        os.killpg(0, signal.SIGKILL)  # the worker is gone: take along all that it or its evaluator started
    raise AssertionError


def _serve(control: socket.socket, task: Task, jail: Jail) -> None:
    """Each request ends the last child. One that encloses a socket also starts a child to serve it."""
    # After a fork both sides pay for each page that they touch, so little is left until then.
    server, channel, guest, child, ending = os.getpid(), control.fileno(), Guest(task), 0, 0
    gc.freeze()  # or a child's first collection would copy every page
    earlier = _seconds_of_children()
    while (request := socket.recv_fds(control, 1, 1))[0]:
        if child:
            os.kill(child, signal.SIGKILL)
            child, ending = 0, os.waitpid(child, 0)[1]
        if not request[1]:
            os.write(channel, NEWS.pack(ending, _seconds_of_children() - earlier))
            continue
        (fd,) = request[1]
        if (child := os.fork()) == 0:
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
        os.write(channel, NEWS.pack(child, STARTED))


def _seconds_of_children() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def _prepare(setup: Setup) -> tuple[Task, Jail]:
    clock = Clock()
    clock.install()
    _preload(setup)
    module = sys.modules[MODULE] = types.ModuleType(MODULE)
    evaluator, folders = None, list[Path]()
    if setup.shared is None:
        module.__file__ = str(setup.path)
        exec(compile(setup.prelude, "<spec>", "exec", dont_inherit=True), vars(module))
        namespace = vars(module)
    else:
        namespace, evaluator, folders = _load_evaluator(setup.shared)
    one_core.adapt_loaded()
    if "numpy" in sys.modules:  # the jail may hide our own files
        importlib.import_module("funsearch.sandbox.arrays")
    threads = {name: value for name, value in os.environ.items() if name.endswith("_NUM_THREADS")}
    threads |= one_core.OPENMP_SETTINGS
    os.environ.clear()
    for name, value in threads.items():  # for libraries that a candidate loads: it can start no thread
        os.putenv(name, value)
    sys.dont_write_bytecode = True
    # An evaluator may read the data beside its spec.
    beside = [str(path) for folder in folders for path in folder.iterdir() if not is_withheld(path.name)]
    prelude = Prelude(namespace, keeps_classes=evaluator is not None)
    task = Task(prelude, setup.functions, setup.values, setup.imports, setup.limits, clock, evaluator)
    return task, Jail(setup.layers, [*_libraries(setup.imports), *beside], setup.limits.memory_mb)


def _preload(setup: Setup) -> None:
    for name in _USUAL:
        importlib.import_module(name)
    if not setup.layers.landlock:  # then no file may be opened, so every module must be loaded beforehand
        for name in (*MODULES, *PARTS, *_REST_OF_NUMPY, *_INDIRECT):
            with contextlib.suppress(ImportError):  # Python can be built without some
                importlib.import_module(name)
    remove_entropy(bool(setup.preloaded - sys.stdlib_module_names) or not setup.layers.landlock)
    for name in sorted(setup.preloaded):
        one_core.load(name)


def _load_evaluator(shared: bytes) -> tuple[dict[str, Any], SharedEvaluator, list[Path]]:
    from funsearch.spec.loader import load_recipe
    from funsearch.util import reads

    recipe, inputs = pickle.loads(shared)
    spec = load_recipe(recipe)
    splits_begun = set()

    def evaluate(defined: dict[str, Any], split: str, position: int) -> tuple[Any, list[str]]:
        if split not in splits_begun:
            splits_begun.add(split)
            separate_generators(spec.namespace.values(), split)
        with reads.recording() as read:
            return spec.judge(defined)(inputs[position]), list(read)

    with reads.recording():  # its first use needs what the jail hides
        return spec.namespace, evaluate, recipe.folders


def _libraries(imports: frozenset[str]) -> Iterator[str]:
    """What a lazy import may need to read: installed code, never the user's folders."""
    yield from (sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib"))
    yield from (*site.getsitepackages(), site.getusersitepackages(), f"{sys.base_prefix}/lib")
    yield from ("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/local/lib", "/etc/ld.so.cache")
    for name in ("numpy", *imports):
        yield from getattr(sys.modules.get(name), "__path__", ())
