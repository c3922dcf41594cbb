"""A harmless program computes in the sandbox what it does in plain Python."""

import pytest
from helpers import GUESS
from judging import judge

from funsearch.sandbox.jobs import Target
from funsearch.sandbox.prelude import Prelude
from funsearch.spec.loader import bundled, load_spec

IDENTITY = GUESS.replace("-abs(guess(n) - 42)", "guess(n)")

ANNOTATIONS = """
from dataclasses import KW_ONLY, InitVar, dataclass, fields
from typing import ClassVar, get_type_hints

@dataclass
class Box:
    made: ClassVar[int] = 100
    width: int
    scale: InitVar[int] = 1
    _: KW_ONLY
    depth: float = 0.5

    def __post_init__(self, scale):
        self.width *= scale

def guess(n):
    kinds = [each.type for each in fields(Box)]
    return Box(n, 3, depth=2.0).width + 1000 * (kinds == [int, float]) + len(get_type_hints(Box))
"""
LIBRARY = """
import datetime, functools, inspect, os, pickle, sys, uuid, zlib
from collections import namedtuple
Point = namedtuple("Point", "x y")

@functools.singledispatch
def size(value): return 1
@size.register
def _(value: list): return len(value)

class Rule: pass
class Left(Rule): pass
class Right(Rule): pass

def guess(n):
    days = (datetime.date(2020, 3, 1) - datetime.date(2020, 2, 1)).days
    total = days + size([0] * n) + len(Rule.__subclasses__()) + len(os.path.join("a", "b"))
    return total + sys.float_info.dig + len(zlib.compress(b"")) + len(inspect.signature(guess).parameters)
"""
GUARDED = """
try:
    import not_installed_anywhere
    FAST = True
except ImportError:
    FAST = False

def guess(n): return n + 10 * FAST
"""
SEEDED = """
import random
import numpy as np
random.seed(3)
np.random.seed(4)
def guess(n): return random.random() + np.random.rand() + np.random.default_rng(n).random()
"""
REMEMBERS = """
import itertools
class Memo:
    seen = []
TICKETS, NESTED = itertools.count(), {"rows": [[]]}

def guess(n, earlier=[]):
    for each in (Memo.seen, earlier, NESTED["rows"][0]):
        each.append(n)
    return len(Memo.seen) + len(earlier) + len(NESTED["rows"][0]) + next(TICKETS)
"""


def in_plain_python(source, n):
    namespace = {"__name__": __name__}
    exec(compile(source, "<plain>", "exec", dont_inherit=True), namespace)
    return namespace["guess"](n)


def test_ordinary_programs_give_plain_pythons_results(tmp_path):
    sources = [ANNOTATIONS, LIBRARY, GUARDED, SEEDED, REMEMBERS]
    (_, *results), _ = judge(tmp_path, IDENTITY, sources, [2, 5])
    assert [each.error or each.scores for each in results] == [
        (in_plain_python(source, 2), in_plain_python(source, 5)) for source in sources
    ]


def test_an_import_fails_a_program_only_where_it_is_used(tmp_path):
    unused = "import subprocess, matplotlib.pyplot as plt\nfrom missing import thing\ndef guess(n): return n"
    guarded = """
    try:
        from scipy.special import comb
    except ImportError:
        from math import comb
    def guess(n: "Missing") -> List[int]: return comb(n, 2)
    """
    used = (
        "import scipy.special\ndef guess(n):\n    try: return scipy.special.comb(n, 2)\n    except: return 0"
    )
    ours = "from funsearch import api\ndef guess(n): return api.runs()"
    part = "import os\ndef guess(n): return len(os.listdir())"
    (_, *results), _ = judge(tmp_path, IDENTITY, [unused, guarded, used, ours, part], [4])
    assert [each.score or each.status for each in results] == [4, 6, "denied", "denied", "denied"]
    assert results[2].error.startswith("line 3: importing scipy")
    assert 'imports=["scipy"]' in results[2].error and "--option imports=scipy" in results[2].error
    assert "any program" in results[3].error and "os.listdir" in results[4].error


def test_every_clock_counts_the_instances_cpu_time_and_a_reading_is_marked(tmp_path):
    clocks = ["time.time()", "time.perf_counter()", "time.monotonic_ns() / 1e9", "datetime.now().timestamp()"]
    budgeted = """
    import time
    from datetime import datetime
    def guess(n):
        started = {0}
        while {0} - started < 0.02:
            sum(range(20_000))  # work in C, which costs no fuel
        return time.process_time()
    """
    sleeps = "import time\ndef guess(n):\n    time.sleep(20)\n    return time.monotonic()"
    logs = "import logging\ndef guess(n): logging.getLogger('a').error('stamped'); return 1"
    sources = [*map(budgeted.format, clocks), sleeps, logs]
    (_, *timed, slept, logged), _ = judge(tmp_path, IDENTITY, sources, [1, 2])
    for each in timed:
        assert each.reads_clock and min(each.scores) >= 0.019 and each.fuel < 5_000
        assert sum(each.scores) <= each.cpu_seconds + 0.01  # so the second instance started from zero
    assert slept.scores == pytest.approx((20, 20), abs=1)
    assert logged.ok and not logged.reads_clock


def test_the_specs_own_state_is_fresh_for_each_instance(tmp_path):
    prelude = """
import functools, itertools
TICKETS, NESTED = itertools.count(), {"rows": [[]]}
class Memo:
    seen = []
def note(earlier=[]):
    earlier.append(0)
    return len(earlier)
"""
    uses = [
        "next(TICKETS) + 1",
        "NESTED['rows'][0].append(0) or len(NESTED['rows'][0])",
        "Memo.seen.append(0) or len(Memo.seen)",
        "note()",
    ]
    sources = [f"def guess(n): return {each}" for each in uses]
    (_, *results), _ = judge(tmp_path, prelude + IDENTITY, sources, [1, 2, 3])
    assert [each.scores for each in results] == [(1, 1, 1)] * len(uses)


PLAIN_CLASS = """
LOG = []
class Counter:
    __slots__ = ("_value",)
    made: int = 0
    def __init__(self):
        Counter.made += 1
    @property
    def value(self):
        return self._value
    @value.setter
    def value(self, new):
        LOG.append(new)
        self._value = len(LOG)
    @classmethod
    def count(cls):
        return cls() and cls.made
    @staticmethod
    def is_one(thing):
        return isinstance(thing, Counter)
Alias = Counter
"""


def test_a_plain_class_is_fresh_for_each_instance_without_a_process_of_its_own(tmp_path):
    uses = [
        "Alias.count()",
        "Alias() and Counter.made",
        "setattr(counter := Counter(), 'value', 5) or counter.value",
        "Counter.is_one(type('Sub', (Alias,), {})()) * Counter.made",
    ]
    sources = [f"def guess(n): return {each}" for each in uses]
    (_, *results), _ = judge(tmp_path, PLAIN_CLASS + IDENTITY, sources, [1, 2, 3])
    assert [each.scores for each in results] == [(1, 1, 1)] * len(uses)
    exec(PLAIN_CLASS, namespace := {})
    assert not Prelude(namespace).stateful and "Alias" in Prelude(namespace, keeps_classes=True).stateful


def test_no_bundled_spec_needs_a_process_for_each_instance():
    for name in bundled():
        exec(load_spec(name).prelude, namespace := {})
        assert not Prelude(namespace).stateful, name


def test_an_instances_memory_is_freed(tmp_path):
    table = "TABLE = bytes(120 * 2**20)\nclass Cycle: pass\ndef guess(n): return len(TABLE) // 2**20"
    (_, result), _ = judge(tmp_path, IDENTITY, [table], list(range(20)))
    assert result.scores == (120,) * 20


POLICY = """
import funsearch

@funsearch.evolve
def policy(obs, memory):
    return 0

@funsearch.run(splits={"train": funsearch.Split("CartPole-v1", 6)})
def evaluate(episode):
    return episode.total_reward
"""


def test_an_episodes_result_does_not_depend_on_the_others(tmp_path):
    draws = "from numpy.random import rand as r\ndef policy(obs, memory): return int(r() < 0.5)"
    steady = "def policy(obs, memory): return int(obs[2] > 0)"
    (_, drawn, plain, commented), _ = judge(tmp_path, POLICY, [draws, steady, f"{steady}  # not random"])
    (_, last), _ = judge(tmp_path, POLICY, [draws], target=Target(skip=4))
    assert drawn.scores[4:] == last.scores and len(set(drawn.scores)) > 1
    assert (plain.scores, plain.fuel) == (commented.scores, commented.fuel)


def test_each_split_has_its_own_draws_and_train_keeps_the_released_ones(tmp_path):
    text = """
    import random
    import numpy as np
    RNG = np.random.default_rng(0)

    @funsearch.run(splits={"train": [0, 0], "heldout": [0, 0]})
    def evaluate(n):
        return {"score": random.random() + f(), "numpy": np.random.rand(), "own": RNG.random()}

    @funsearch.evolve
    def f():
        return 0
    """
    (train, heldout), _ = judge(tmp_path, text, ["def f(): return 0"], target="heldout")
    assert train.scores == (0.8444218515250481, 0.13436424411240122)  # those of the seeds 0 and 1
    assert not set(train.scores) & set(heldout.scores)
    assert all(train.metrics[name] != heldout.metrics[name] for name in ("numpy", "own"))


def test_scipys_workers_run_on_one_core(tmp_path):
    source = """
    from scipy.optimize import differential_evolution
    from scipy.spatial import cKDTree
    def loss(x): return (x[0] - 3) ** 2
    def guess(n):
        found = differential_evolution(loss, [(0, 5)], seed=1, updating="deferred", workers=WORKERS)
        return found.x[0] + cKDTree([[0], [4]]).query([[1], [2], [9]], workers=WORKERS)[0].sum()
    """
    text = IDENTITY.replace(".run", '.run(imports=["scipy"])')
    (_, *results), _ = judge(tmp_path, text, [source.replace("WORKERS", n) for n in ("-1", "4")], [1])
    assert [each.error or each.score for each in results] == [pytest.approx(11)] * 2


@pytest.mark.slow
def test_numba_works_in_its_usual_forms(tmp_path):
    total = "def total(n):\n    s = 0\n    for i in {}(n):\n        s += i\n    return s\n"
    loop, call = total.format("range"), "def guess(n): return total(n)"
    sources = [
        f"import numba\n@numba.njit(cache=True, fastmath=True)\n{loop}{call}",
        f"from numba import jit\n@jit('int64(int64)', nopython=True, nogil=True)\n{loop}{call}",
        f"import numba as nb\n@nb.njit(parallel=True)\n{total.format('nb.prange')}{call}",
        f"from numba import njit\n{loop}guess = njit(total)",
        f"try:\n    from numba import njit\nexcept ImportError:\n    njit = None\n@njit\n{loop}{call}",
        "import numba, numpy as np\n@numba.vectorize(['int64(int64)'], target='parallel')\n"
        "def same(x): return x\ndef guess(n): return same(np.arange(n)).sum()",
        "import numba\n@numba.experimental.jitclass\nclass Sum:\n    value: int\n"
        "    def __init__(self, n): self.value = n * (n - 1) // 2\ndef guess(n): return Sum(n).value",
    ]
    draws = "import numba, numpy as np\n@numba.njit\ndef guess(n): return np.random.random()"
    text = IDENTITY.replace(".run", '.run(imports=["numba"])')
    (_, *results, first, second), _ = judge(tmp_path, text, [*sources, draws, draws], [10, 10])
    assert [each.error or each.score for each in results] == [45] * len(sources)
    assert first.scores == second.scores and first.scores[0] != first.scores[1]


def test_episodes_stay_in_lock_step_unless_the_program_draws(tmp_path):
    """Each episode prints its count of steps, so the order shows how they ran."""
    counts = "def policy(obs, memory):\n    memory['n'] = memory.get('n', 0) + 1\n    print(memory['n'])\n"
    sources = [f"{counts}    return 0", f"import random\n{counts}    return random.randrange(2)"]
    (_, steady, draws), _ = judge(tmp_path, POLICY, sources)
    assert (steady.output.split()[:3], draws.output.split()[:3]) == (["1", "1", "1"], ["1", "2", "3"])
