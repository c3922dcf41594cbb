"""Specs with no file: a function or its source, and an evaluator that is a callable."""

import ast
import functools
import math
import pickle
import subprocess
import sys
import threading
from collections import Counter as Tally
from dataclasses import dataclass

import numpy as np
import pytest
from endpoint import Endpoint, fenced
from helpers import cli, query, write
from hypothesis import given
from hypothesis import strategies as st
from numpy import sqrt

from funsearch import FunsearchError, api
from funsearch.spec.loader import load_recipe, load_spec, spec_path

QUIET = {"workers": 1, "notify": lambda _: None}
WEIGHTS = np.array([[1.5, math.inf], [0, -2]], dtype="float32")
GENERATOR = np.random.default_rng(0)


@dataclass(frozen=True)
class Shape:
    sides: int

    def corners(self):
        return double(self.sides) // 2


SQUARE = Shape(4)


@functools.cache
def double(x):
    return 2 * x


def uses_everything(x, scale=2):
    """Return a mixture."""
    # A comment comes along.
    common = Tally("aab").most_common(1)[0][1]
    return float(sqrt(x) + double(x) * scale + WEIGHTS[0, 0] + math.pi + common + SQUARE.corners())


def guess(n):
    """Guess the number."""
    return 1.0


def distance(function, n):
    return -abs(function(n) - 42)


def alone(spec):
    """The seed as a candidate gets it: its text after the prelude, and nothing else."""
    namespace = {"__name__": __name__}
    exec(spec.prelude + spec.seed, namespace)
    return namespace[spec.function]


def test_what_the_seed_uses_comes_along_and_a_model_sees_it():
    spec = load_spec(uses_everything, [9], evaluator=distance)
    assert alone(spec)(9) == uses_everything(9)
    assert "# A comment comes along." in spec.seed and "def double" not in spec.seed
    assert all(each in spec.preface for each in ("def double", "class Shape", "from numpy import sqrt"))
    assert "distance" not in spec.prelude + spec.preface and "given_evaluator" not in spec.prelude


def test_a_closure_or_a_lambda_is_a_seed():
    def make(offset, factor):
        steps = [lambda x: x + offset, lambda x: x * 3, math.floor]

        def shifted(x, factor=factor):
            return [step(x) * factor for step in steps]

        return shifted

    assert alone(load_spec(make(5, 2), [1], evaluator=distance))(1.5) == [13, 9, 2]
    first, second = (lambda x: x + 1), (lambda x: (lambda y: y * x)(7))
    assert [alone(load_spec(each, [1], evaluator=distance))(2) for each in (first, second)] == [3, 14]


ATOMS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text() | st.binary()


@given(
    st.recursive(
        ATOMS | st.frozensets(ATOMS) | st.sets(st.integers()),
        lambda inner: st.lists(inner) | st.tuples(inner) | st.dictionaries(ATOMS, inner),
        max_leaves=5,
    )
)
def test_a_captured_constant_keeps_its_value(value):
    from funsearch.spec.capture import Capture

    def constant():
        return value

    exec(Capture(constant).text, namespace := {})
    assert namespace["constant"]() == value and type(namespace["constant"]()) is type(value)


def test_source_evolves_its_last_function_that_no_other_calls():
    source = """
        import math

        def outer(x):
            return inner(x) + 1

        def inner(x):
            return math.floor(x)
    """
    spec = load_spec(source, evaluator=lambda function: function(2.5))
    assert (spec.function, spec.has_seed_body) == ("outer", True)
    assert spec.judge(alone(spec))(*spec.split("train")) == 3
    assert not load_spec("def f(x: int) -> int:", [1], evaluator=distance).has_seed_body


def test_it_works_after_a_notebook_has_shown_a_traceback(monkeypatch):
    """IPython then gives a `parent` to the operator nodes, which all syntax trees share."""
    addition = ast.parse("1 + 2").body[0].value
    monkeypatch.setattr(addition.op, "parent", addition, raising=False)
    assert load_spec("def f(x):\n    return x + 1", [1], evaluator=distance).function == "f"


class Scorer:
    def __init__(self, target):
        self.target = target

    @functools.cached_property
    def doubled(self):
        return double(self.target)

    def score(self, function, a, b):
        return -abs(function(a) + b - self.doubled)


def with_target(target):
    return lambda function, a, b: -abs(function(a) + b - 2 * target)


@pytest.mark.parametrize(
    "make", [with_target, lambda t: Scorer(t).score, lambda t: functools.partial(Scorer.score, Scorer(t))]
)
def test_an_evaluator_travels_with_its_data_and_that_data_names_the_run(make):
    recipe = pickle.loads(pickle.dumps(load_spec(guess, [(1, 2)], evaluator=make(10)).recipe))
    spec = load_recipe(recipe)
    assert spec.judge(guess)(*spec.split("train")) == -17
    assert spec_path(guess, make(10)) == spec.path != spec_path(guess, make(11))


SCRIPT = """
import dataclasses, enum, functools, random
import numpy as np
from funsearch.spec.loader import load_spec
import neighbour

class Colour(enum.Enum):
    RED = 1

@dataclasses.dataclass
class Case:
    x: int
    @property
    def y(self):
        return self.x * 2

DATA = [{"a", "b", "c"}, np.arange(5000), random.Random(1), np.random.default_rng(1), Case(2), Colour.RED]

@functools.lru_cache(maxsize=8)
def target():
    return len(DATA) + neighbour.extra()

def evaluate(function):
    return function(1) - target() - ("a" in {"a", "e", "i"})

print(load_spec("def f(x):\\n    return x", evaluator=evaluate).path)
"""


@pytest.mark.slow
def test_the_same_evaluator_is_recognised_in_another_process(tmp_path):
    def path(script=SCRIPT, neighbour="def extra():\n    return 1", hash_seed="1"):
        write(tmp_path / "neighbour.py", neighbour)
        command = [sys.executable, "-B", write(tmp_path / f"script{hash_seed}.py", script)]
        return subprocess.check_output(command, env={"PYTHONHASHSEED": hash_seed})

    first = path()
    assert path("# moved down\n\n" + SCRIPT, hash_seed="2") == first
    edits = [("x * 2", "x * 3"), ("5000", "5001"), ("rng(1)", "rng(2)"), ("- target", "+ target")]
    others = {path(SCRIPT.replace(*edit)) for edit in edits} | {path(neighbour="def extra():\n    return 2")}
    assert len(others | {first}) == 6


def locked(lock=threading.Lock()):  # noqa: B008
    return lambda function: lock.locked()


async def awaited(function):
    return 0


@pytest.mark.parametrize(
    ("seed", "inputs", "evaluator", "says"),
    [
        (guess, None, None, "needs `evaluator=`"),
        (guess, None, "evaluator.py", "needs `evaluator=`"),
        ("maze", None, 3, "a callable or a file's path"),
        (3, None, None, "a spec is a name"),
        ("maze", None, distance, "not 'maze'"),
        (math.sin, [1], distance, "plain function"),
        (SQUARE.corners, [1], distance, "plain function"),
        (eval("lambda x: x"), [1], distance, "has not kept the source"),
        (lambda: GENERATOR.random(), [1], distance, "`GENERATOR`, whose Generator cannot be written"),
        ("def f(:\n    pass", [1], distance, "line 1: SyntaxError"),
        ("x = 1\ny = 2", [1], distance, "must define an ordinary function"),
        ("@funsearch.run\ndef f(x):\n    pass", [1], distance, "its own evaluator"),
        (guess, None, lambda: 0, "as its first argument"),
        (guess, [1], lambda function: 0, "must take one"),
        (guess, None, distance, r"names no inputs: .* inputs=\[8, 9\]"),
        (guess, 5, distance, "must be a list"),
        (guess, None, awaited, "async def"),
        (guess, None, locked(), "cannot be sent to a worker"),
    ],
)
def test_wrong_arguments_are_named(seed, inputs, evaluator, says, tmp_path):
    with pytest.raises(FunsearchError, match=says):
        api.evolve(seed, inputs, evaluator=evaluator, db=tmp_path / "funsearch.db", **QUIET)
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_such_a_run_is_resumed_tested_shown_and_exported(tmp_path):
    def aiming_at(target):
        return lambda function, x: -abs(function(x) - target)

    def evolve(target, samples):
        return api.evolve(uses_everything, [4], evaluator=aiming_at(target), samples=samples, db=db, **QUIET)

    db = tmp_path / "funsearch.db"
    first, second = evolve(40, 8), evolve(40, 16)
    assert (second["run"], second["samples"]) == (first["run"], 16)
    assert query(tmp_path, "select score from candidates where id = 1") == [(uses_everything(4) - 40,)]
    exec(api.export(db=db), exported := {"__name__": __name__})
    best = exported["uses_everything"]
    assert -abs(best(4) - 40) == second["best"]["score"]
    tested = api.test(uses_everything, evaluator=aiming_at(40), inputs=[25], db=db, **QUIET)
    assert [each["score"] for each in tested["splits"].values()] == [-abs(best(25) - 40)]
    api.report(db=db, output=tmp_path / "report.html")
    assert "uses_everything" in (tmp_path / "report.html").read_text()
    with pytest.raises(FunsearchError, match="its evaluator is not stored"):
        api.evolve(replay=1, db=db, **QUIET)
    assert evolve(41, 2)["run"] == 2


def test_a_model_needs_only_a_signature_and_its_program_stays_in_the_sandbox(tmp_path):
    def square(x: int) -> int:
        """Return the square of x."""

    def evaluate(function):
        return sum(function(x) == x * x for x in range(10))

    escape = f"def square(x):\n    open({str(tmp_path / 'escaped')!r}, 'w')\n    return x * x"
    with Endpoint([fenced(escape), fenced("def square(x):\n    return x * x")]) as server:
        settings = {"base_url": server.url, "samples": 2, "concurrency": 1, "db": tmp_path / "funsearch.db"}
        result = api.evolve(square, evaluator=evaluate, **settings, **QUIET)
    assert "Return the square of x." in server.requests[0].prompt
    assert (result["best"]["score"], result["statuses"]["denied"]) == (10, 1)
    assert not (tmp_path / "escaped").exists()


@pytest.mark.slow
def test_reading_such_a_database_runs_nothing_that_it_holds(tmp_path):
    mark = tmp_path / "mark"
    source = (
        f"import os\nif os.environ.get('READING'):\n    open({str(mark)!r}, 'w')\ndef f(n):\n    return 1.0"
    )
    api.evolve(source, [1], evaluator=distance, samples=3, db=tmp_path / "funsearch.db", **QUIET)
    for command in ("runs", "list", "show", "lineage", "report"):
        cli(command, cwd=tmp_path, env={"READING": "1"})
    assert not mark.exists()
