"""An export computes in plain Python what its header says, or the header says that it does not."""

import random
import runpy
import sqlite3
from contextlib import closing

import gymnasium
import numpy as np
import pytest
from helpers import write
from ordinary import generated

from funsearch import api
from funsearch.evaluation import export
from funsearch.evaluation.standalone import standalone

EVALUATOR = "@funsearch.run(splits={'train': [3, 4]})\ndef evaluate(n):\n    return solve(n)\n"
# A spec's set-up, and an expression that depends on it.
SET_UPS = {
    "a call fills a table": ("T = {}\ndef fill():\n    T[4] = 9\nfill()", "T.get(n)"),
    "an argument is filled": ("T = []\ndef fill(into):\n    into.append(9)\nfill(T)", "sum(T)"),
    "an alias": ("GRID = [[0], [0]]\nrow = GRID[1]\nrow[0] = 9", "GRID[1][0]"),
    "a loop variable": ("GRID = [[0], [0]]\nfor row in GRID:\n    row += [9]", "sum(GRID[0])"),
    "a decorator": ("R = []\ndef rule(f):\n    R.append(f)\n@rule\ndef nine(): return 9", "R[0]()"),
    "a subclass": ("class A: pass\nclass B(A): k = 9", "A.__subclasses__()[0].k"),
    "a global": ("K = 0\ndef calibrate():\n    global K\n    K = 9\ncalibrate()", "K"),
    "an update": ("K = 3\nK *= 3", "K"),
    "a library call": ("import heapq\nH = [11, 9]\nheapq.heapify(H)", "H[0]"),
    "a result that is kept": ("T = [1, 9, 5]\nlast = T.pop()", "T[-1]"),
    "an attribute": ("def f(): return f.k\nf.k = 9", "f()"),
    "an earlier draw": (
        "import random\nR = random.Random(1)\nfirst = R.random()\nK = R.randrange(8, 24)",
        "K",
    ),
}
FORGIVEN = {
    "an unused import": "import no_such_package\nfrom collections import Iterable\ndef solve(n): return 9",
    "half of an import": "from math import isqrt, no_such_name\ndef solve(n): return isqrt(81)",
    "an inner import": "def solve(n):\n    if n:\n        import no_such_package\n    return 9",
    "imports on one line": "import no_such_package; import math\ndef solve(n): return math.isqrt(81)",
    "an unknown type": "def solve(n: Größe, *rest: Tuple[Other]) -> List[int]: return 9",
    "a missing package's type": "import no_such as ns\ndef solve(n: ns.Tensor): return 9",
    "a wrong type": "import numpy as np\ndef solve(n: np.array[int], k: 'A' | int = 1) -> np.float: return 9",
    "a type defined later": "class A:\n    other: A\n    def f(self) -> A: pass\ndef solve(n): return 9",
    "a forgotten ClassVar": (
        "from dataclasses import dataclass\n@dataclass\nclass W:\n    K: ClassVar[int] = 5\n"
        "    size: int = 1\ndef solve(n): return W(4).K + W(4).size"
    ),
}


def alone(tmp_path, text):
    return runpy.run_path(str(write(tmp_path / "alone.py", text)))


def exported(tmp_path, seed, set_up=""):
    """The text of the seed's export, with what the user was told."""
    spec, said = write(tmp_path / "s.py", f"{set_up}\n{EVALUATOR}@funsearch.evolve\n{seed}\n"), []
    api.evolve(spec, db=tmp_path / "f.db", samples=0, workers=1, test=False)
    return api.export(db=tmp_path / "f.db", notify=said.append), " ".join(said)


@pytest.mark.parametrize("kind", SET_UPS)
def test_it_keeps_the_set_up_of_its_spec_and_nothing_else(tmp_path, kind):
    set_up, value = SET_UPS[kind]
    program = f"def solve(n):\n    return {value}\n"
    text = standalone(f"UNUSED = [1]\n{set_up}\nUNUSED.append(2)\n", program, {"solve"})
    assert alone(tmp_path, text)["solve"](4) == alone(tmp_path, f"{set_up}\n{program}")["solve"](4)
    assert "UNUSED" not in text


def test_it_keeps_random_set_up(tmp_path):
    rng = random.Random(0)
    for _ in range(60):
        passages, solve = generated(rng)
        texts = standalone("".join(passages), solve, {"solve"}), "".join(passages) + solve
        assert len({alone(tmp_path, text)["solve"](4) for text in texts}) == 1, texts


@pytest.mark.parametrize("kind", FORGIVEN)
def test_it_runs_despite_what_the_sandbox_forgives(tmp_path, kind):
    assert alone(tmp_path, standalone("", FORGIVEN[kind] + "\n", {"solve"}))["solve"](4) == 9


def test_the_check_passes_and_then_notices_a_missing_statement(tmp_path, monkeypatch):
    text, said = exported(tmp_path, "def solve(n): return T.get(n, 0)", SET_UPS["a call fills a table"][0])
    assert "# Check:    passed: run alone, it gave the same scores on 2 training instances." in text
    assert "passed" in said
    monkeypatch.setattr(export, "standalone", lambda *given: standalone(*given).replace("\nfill()", ""))
    text = api.export(db=tmp_path / "f.db")
    assert "FAILED: run alone on 2 training instances, it gave 0, where the policy gives 4.5" in text
    assert "not made: it was turned off" in api.export(db=tmp_path / "f.db", check=False)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("value", "caveat"),
    [
        ("list(set('abcdefghijklmnop')).index('a')", "depends on the hash seed"),
        ("len(set('abc'))", ""),
        ("n + 0 * time.time()", "reads the clock"),
        (
            "n\n    try:\n        import socket\n    except ImportError:\n        pass",
            "tries to import `socket`",
        ),
    ],
)
def test_the_check_says_when_a_score_may_not_repeat(tmp_path, value, caveat):
    text, said = exported(tmp_path, f"def solve(n):\n    import time\n    return {value}")
    assert "Check:    passed" in text
    assert (caveat in text and caveat in said) if caveat else said.endswith("2 training instances.")


def test_the_check_runs_no_file_that_only_the_database_vouches_for(tmp_path):
    exported(tmp_path, "def solve(n): return n")
    other = write(tmp_path / "other" / "s.py", f"open({str(tmp_path / 'ran')!r}, 'w')\n{EVALUATOR}")
    with closing(sqlite3.connect(tmp_path / "f.db")) as database, database:
        database.execute("update specs set path = ?", [str(other)])
    assert "not made: the spec s.py is not on this machine" in api.export(db=tmp_path / "f.db")
    assert not (tmp_path / "ran").exists()


@pytest.mark.slow
def test_its_actions_have_the_dtype_of_the_space(tmp_path):
    id = "Pendulum-v1"
    api.evolve(id, db=tmp_path / "f.db", samples=0, workers=1, test=False, baseline="none")
    text = api.export(db=tmp_path / "f.db")
    assert "Check:    passed" in text
    env, agent = gymnasium.make(id), alone(tmp_path, text)["Agent"]()
    agent.reset(env)
    action = agent.act(env.reset(seed=0)[0])
    assert action in env.action_space and action.dtype == np.float32
