import ast
import functools
import itertools
import json
import os
import re
import subprocess
import sys
import textwrap
import warnings

import gymnasium
import numpy as np
import pytest
from helpers import DATA, ROOT
from hypothesis import given, settings
from hypothesis import strategies as st

from funsearch.code.source import canonical
from funsearch.core import Ask, Candidate, Status
from funsearch.samplers.mutator import Mutator
from funsearch.spec.loader import load_spec

BUNDLED = ["sparse_maze", "nested_tasks", "maze", "harvester", "parking"]
WITH_HELPERS = '''\
import math
from collections import deque

SCALE = 2.5


def spread(values, power=2):
    """How far the values lie from their mean."""
    mean = sum(values) / len(values)
    return math.sqrt(sum(abs(v - mean) ** power for v in values))


def f(el, n):
    """Prefer balanced vectors."""
    total, queue = 0.0, deque(el)
    while queue:
        entry = queue.popleft()
        if entry == 0:
            continue
        try:
            total += SCALE / entry
        except ZeroDivisionError:
            break
    for i in range(n - 1):
        total -= 0.5 if el[i] > el[i + 1] else 0
    label = f"{total:.2f}\\d"
    return total - spread(el) + len(label)
'''


def plain(function, preface=""):
    text = f"{preface}\n@funsearch.run\ndef evaluate(n):\n    return 0\n\n@funsearch.evolve\n{function}\n"
    return load_spec("plain.py", [4], text=text)


@functools.cache
def bundled(name):
    spec = load_spec(name)
    return spec, Mutator(spec)


def child(mutator, parents, seed):
    ask = Ask(0, tuple(Candidate(1, 1, 0, "model", Status.OK, 0.0, (), source) for source in parents))
    with pytest.raises(StopIteration) as done:  # the mutator never waits, so it needs no event loop
        mutator.sample(ask, mutator.prompt(ask), seed).send(None)
    return mutator.parse(ask, done.value.value)


def lineage(mutator, first, seed, length):
    parents = [first]
    for step in range(length):
        parents = [parents[-1], child(mutator, parents, seed * 1000 + step)]
        yield parents


def climb(spec, fitness, samples):
    """The best fitness that a plain hill climber finds, and the share of its children that ran."""

    def score(source):
        namespace = {}
        exec(spec.prelude + source, namespace)
        try:
            with warnings.catch_warnings(action="ignore"):
                return fitness(namespace[spec.function])
        except (ArithmeticError, TypeError, ValueError, LookupError, AttributeError, AssertionError):
            return None

    mutator, best, ran = Mutator(spec), (score(spec.seed), spec.seed), 0
    for seed in range(samples):
        source = child(mutator, [best[1]], seed)
        if (value := score(source)) is not None:
            ran += 1
            best = (value, source) if (value, -len(source)) >= (best[0], -len(best[1])) else best
    return best[0], ran / samples


@pytest.mark.parametrize("name", BUNDLED)
@settings(max_examples=5)
@given(seed=st.integers(0, 2**64), from_reference=st.booleans())
def test_children_are_valid_and_new(name, seed, from_reference):
    spec, mutator = bundled(name)
    first = (ROOT / "examples" / f"{name}.py").read_text() if from_reference else spec.seed
    for parent, source in lineage(mutator, first, seed, 10):
        compile(source, "child", "exec")
        assert canonical(source) != canonical(parent)
        assert f"def {spec.function}(" in source
        assert "NUMBER" not in source and "VALUE" not in source and "CONDITION" not in source


@settings(max_examples=8)
@given(st.integers(0, 2**64))
def test_children_of_a_program_with_helpers_keep_what_they_use(seed):
    mutator = Mutator(plain("def f(el, n):\n    return 0.0"))
    for _, source in lineage(mutator, WITH_HELPERS, seed, 8):
        with warnings.catch_warnings(action="ignore"):
            exec(source, namespace := {})
        assert namespace["f"].__doc__ == "Prefer balanced vectors."
        for name in ("spread", "math", "deque", "SCALE"):
            used = any(
                isinstance(node, ast.Name) and node.id == name and isinstance(node.ctx, ast.Load)
                for node in ast.walk(ast.parse(source))
            )
            assert (name in namespace) == used


def test_every_stored_candidate_can_be_a_parent():
    """The children are only compiled: some of these programs misbehave."""
    mutator = bundled("sparse_maze")[1]
    for seed, line in enumerate((DATA / "candidates.jsonl").read_text().splitlines()):
        for parent, source in lineage(mutator, json.loads(line)["source"], seed, 2):
            compile(source, "child", "exec")
            assert source != parent


def test_crossover_brings_the_helper_that_a_graft_calls():
    mutator = Mutator(plain("def f(x: float):\n    return 0.0"))
    donor = "def bend(x):\n    return x * x\n\ndef f(x: float):\n    return x + bend(x)\n"
    children = [child(mutator, [donor, "def f(x: float):\n    return x\n"], seed) for seed in range(200)]
    grafted = [source for source in children if "bend" in source]
    assert grafted
    assert all("def bend" in source and source.count("bend") > 1 for source in grafted)


@pytest.mark.parametrize(
    "function",
    [
        "def f():\n    pass",
        "def f():\n    return []",
        "def f(text: str) -> str:\n    return text",
        "def f(a, b) -> bool:\n    return True",
        "def f(*args, k=1, **more):\n    '''Only this.'''",
        "def f(n):\n    return [(0.5, 0.5, 0.1)]",
        "def f(n):\n    yield",
    ],
)
def test_any_seed_has_children(function):
    spec = plain(function)
    for parent, source in lineage(Mutator(spec), spec.seed, 0, 25):
        compile(source, "child", "exec")
        assert source != parent


@pytest.mark.parametrize(
    "parent", ["f = lambda n: 1", "def f(n):\n    return " + "n + " * 900 + "1", "def f("]
)
def test_a_parent_that_cannot_be_read_gives_way_to_the_seed(parent):
    source = child(Mutator(plain("def f(n):\n    return 0.5")), [parent], 0)
    assert source.startswith("def f(n):")
    assert len(source) < 200


def test_a_child_is_the_same_in_every_process():
    script = f"""
        from funsearch.samplers.mutator import Mutator
        from funsearch.spec.loader import load_spec
        plain = "@funsearch.run\\ndef e(n): return 0\\n@funsearch.evolve\\ndef f(el, n): return 0.0"
        specs = load_spec("nested_tasks"), load_spec("p.py", [1], text=plain)
        for spec, first in zip(specs, [None, {WITH_HELPERS!r}]):
            breeder, parents = Mutator(spec)._breeder, [first or spec.seed]
            for seed in range(25):
                parents = [parents[-1], breeder.breed(parents, seed)]
                print(parents[-1])
    """
    command = [sys.executable, "-c", textwrap.dedent(script)]
    first, second = (subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": s}) for s in "12")
    assert first == second
    assert first.count(b"def ") >= 50


def test_drift_does_not_bloat_a_program():
    spec, mutator = bundled("maze")
    assert max(source.count("\n") for _, source in lineage(mutator, spec.seed, 0, 200)) <= 25


def test_karel_programs_always_act_and_hold_no_needless_turns():
    spec, mutator = bundled("maze")
    flags = ("front_clear", "left_clear", "right_clear", "markers_present")
    for _, source in lineage(mutator, spec.seed, 1, 120):
        assert not re.search(r"^( +)obs = yield TURN_LEFT\n\1obs = yield TURN_RIGHT", source, re.M)
        exec(spec.prelude + source, namespace := {})
        for values in itertools.product((0, 1), repeat=4):
            obs = CountingObservation(dict(zip(flags, values, strict=True)))
            policy = namespace["policy"](obs)
            actions = [next(policy), *(policy.send(obs) for _ in range(8))]
            assert set(actions) <= set(range(5))


class CountingObservation:
    """Fails a program that keeps looking without acting."""

    def __init__(self, flags):
        self.flags, self.looks = flags, 0

    def __getattr__(self, name):
        self.looks += 1
        assert self.looks < 1000
        return self.flags[name]


@pytest.mark.parametrize("signature", ["el, n", "el: tuple[int, ...], n: int"])
def test_it_grows_a_priority_from_a_tuple(signature):
    def cap_size(priority):
        cap, blocked = [], set()
        for point in sorted(itertools.product(range(3), repeat=4), key=lambda el: -priority(el, 4)):
            if point not in blocked:
                blocked |= {tuple((-a - b) % 3 for a, b in zip(point, other, strict=True)) for other in cap}
                cap.append(point)
        return len(cap)

    best, ran = climb(plain(f"def priority({signature}):\n    return 0.0"), cap_size, 250)
    assert best >= 18  # the seed gives 16
    assert ran > (0.9 if ":" in signature else 0.4)


def test_it_grows_a_priority_from_an_array():
    generator = np.random.default_rng(0)
    cases = [(item, generator.uniform(item, 100, 12)) for item in generator.uniform(10, 60, 20)]

    def picks_the_tightest(priority):
        scores = [np.broadcast_to(priority(item, bins), bins.shape) for item, bins in cases]
        return np.mean(
            [score.argmax() == bins.argmin() for score, (_, bins) in zip(scores, cases, strict=True)]
        )

    spec = plain("def priority(item, bins):\n    return np.zeros_like(bins)", "import numpy as np")
    assert climb(spec, picks_the_tightest, 150)[0] == 1


def test_it_balances_a_pole_with_no_blocks():
    text = (
        "@funsearch.evolve\ndef policy(obs):\n    return 0\n"
        "@funsearch.run(splits={'train': funsearch.Split('CartPole-v1', 1)})\ndef run(e): return 0\n"
    )
    env = gymnasium.make("CartPole-v1", max_episode_steps=100)

    def steps(policy):
        obs = env.reset(seed=0)[0]
        for step in itertools.count(1):
            obs, _, *ended, _ = env.step(policy(obs))
            if any(ended):
                return step

    best, ran = climb(load_spec("pole.py", text=text), steps, 200)
    assert best == 100
    assert ran > 0.95
