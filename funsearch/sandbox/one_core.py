"""A program can start no thread or process and write no file. Libraries that would are made to do without."""

import functools
import importlib
import os
import sys
import threading
from typing import Any

# LLVM's and Intel's OpenMP, which conda's packages use, abort if they may not pin their thread to a core.
# Older ones must also write a file, so MKL does without them.
OPENMP_SETTINGS = {"KMP_AFFINITY": "disabled", "MKL_THREADING_LAYER": "SEQUENTIAL"}


def load(name: str) -> None:
    """Import a module in the fork server, and adapt its package."""
    importlib.import_module(name)
    adapt_loaded()


def adapt_loaded() -> None:
    os.cpu_count = lambda: 1
    if "scipy" in sys.modules:
        _adapt_scipy()
    if "numba" in sys.modules:
        _adapt_numba()


@functools.cache
def _adapt_scipy() -> None:
    """`workers=` keeps its meaning for the algorithm, and the work is done in turn."""
    from scipy._lib._util import MapWrapper

    with_pool, start = MapWrapper.__init__, threading.Thread.start

    def is_scipys(thread: Any) -> bool:
        return str(getattr(getattr(thread, "_target", None), "__module__", "")).startswith("scipy.")

    def start_or_run(thread: Any) -> None:
        if is_scipys(thread):  # a k-d tree's, each of which has a part of the query
            thread.join = lambda timeout=None: None
            thread.run()
        else:
            start(thread)

    MapWrapper.__init__ = lambda self, pool=1: with_pool(self, pool if callable(pool) else 1)
    threading.Thread.start = start_or_run  # type: ignore[method-assign,assignment]


@functools.cache
def _adapt_numba() -> None:
    """`cache=True` keeps nothing, and what is declared parallel runs in turn."""
    import numba
    from numba.core import caching, cpu_options
    from numba.np.ufunc import decorators

    for name in ("__init__", "load_overload", "save_overload", "flush"):
        setattr(caching.Cache, name, lambda *_: None)
    caching.Cache.cache_path = None
    with_options = cpu_options.ParallelOptions.__init__
    cpu_options.ParallelOptions.__init__ = lambda self, value: with_options(self, False)
    for registry in (decorators.Vectorize.target_registry, decorators.GUVectorize.target_registry):
        dict.__setitem__(registry, "parallel", registry["cpu"])  # its own method refuses to replace
    numba.set_num_threads = lambda count: None
    numba.get_num_threads = numba.njit(lambda: 1)
    numba.get_thread_id = numba.njit(lambda: 0)
    numba.get_num_threads()  # the first compilation imports for a second, which no candidate should pay
