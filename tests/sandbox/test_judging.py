import asyncio

import psutil
import pytest
from helpers import GUESS, write
from judging import judge

from funsearch.core import FunsearchError
from funsearch.sandbox import Sandbox
from funsearch.sandbox.jobs import Target
from funsearch.spec.loader import load_spec

STEPS = """\
import funsearch

SEEN = []

@funsearch.evolve
def policy(obs, memory):
    return 0

@funsearch.run(splits={"train": funsearch.Split("funsearch/Harvester-v0", 4, max_steps=50)}, fuel=1000)
def evaluate(episode):
    return {"score": episode.steps, "fitness": episode.total_reward, "feedback": f"seed {episode.seed}"}
"""


def test_a_score_that_is_no_finite_number_is_a_failure(tmp_path):
    text = GUESS.replace("-abs(guess(n) - 42)", "guess(n)")
    bad = [
        "float('nan')",
        "-float('inf')",
        "None",
        "'1'",
        "[1]",
        "10**400",
        "1j",
        "np.ones(2)",
        "1e308",
        "print",
    ]
    good = {"-3": -3, "True": 1, "np.float32(0.5)": 0.5, "np.array(2)": 2, "Fraction(1, 2)": 0.5}
    sources = [
        f"import numpy as np\nfrom fractions import *\ndef guess(n): return {value}"
        for value in [*bad, *good]
    ]
    results, _ = judge(tmp_path, text, sources, [1, 2])
    expected = [("invalid_output", None)] * len(bad) + [("ok", score) for score in good.values()]
    assert [(each.status, each.score) for each in results[1:]] == expected


@pytest.mark.parametrize(("reduce", "score"), [("mean", 2), ("sum", 6), ("last", 3)])
def test_reductions(tmp_path, reduce, score):
    text = GUESS.replace(".run", f".run(reduce={reduce!r})").replace("-abs(guess(n) - 42)", "n")
    (seed,), _ = judge(tmp_path, text, [], [1, 2, 3])
    assert (seed.score, seed.scores) == (score, (1, 2, 3))


def test_a_candidate_changes_neither_its_instance_nor_the_evaluator_nor_its_successors(tmp_path):
    text = """\
    import numpy as np
    BONUS, CALLS = [0], []

    @funsearch.run
    def evaluate(n):
        CALLS.append(n)
        weights = np.ones(3)
        return weights[pick(weights)] + BONUS[0] + len(CALLS)

    @funsearch.evolve
    def pick(weights):
        return 0
    """
    cheat = "def pick(w):\n    w[0] = BONUS[0] = 99\n    np.ones = np.zeros\n    return 0"
    results, shared = judge(tmp_path, text, [cheat, "def pick(w): return BONUS[0] + int(np.ones(1)[0])"], [1])
    assert ([each.score for each in results], shared) == ([2, 2, 2], None)


def test_an_evaluator_may_handle_an_exception_but_not_a_timeout(tmp_path):
    text = """\
    @funsearch.run(fuel=1000, cpu_seconds=0.5)
    def evaluate():
        try:
            result = f()
        except KeyError:
            return -1
        except BaseException:
            return 100
        while result == "spin":
            pass
        return 1 / result

    @funsearch.evolve
    def f():
        return 1
    """
    bodies = ["{}[1]", "[0 for _ in iter(int, 1)]", "'spin'", "0"]
    results, _ = judge(tmp_path, text, [f"def f(): return {body}" for body in bodies])
    assert [(each.status, each.score) for each in results[1:]] == [
        ("ok", -1),
        ("timeout", None),
        ("timeout", None),
        ("error", None),
    ]
    assert "s.py:11: ZeroDivisionError" in results[-1].error


@pytest.mark.parametrize(
    ("call", "seed", "better"),
    [
        ("f(Box(n))", "return x.n", "return x.n + 1"),
        ("f(n)(0)", "return lambda _: x", "return lambda _: x + 1"),
        ("f(items := [n]) or items[-1]", "x.append(x[0])", "x.append(x[0] + 1)"),
        ("f(items := [0]) * items[0]", "x[0] = 5; return 1", "x[0] = 6; return 1"),
    ],
)
def test_what_cannot_cross_as_data_runs_in_one_sandboxed_process(tmp_path, call, seed, better):
    text = f"""\
    class Box:
        def __init__(self, n):
            self.n = n

    @funsearch.run
    def evaluate(n):
        return {call}

    @funsearch.evolve
    def f(x):
        {seed}
    """
    secret = write(tmp_path / ".env", "1")
    reader = f"import numpy\ndef f(x): numpy.loadtxt({str(secret)!r})"
    results, shared = judge(tmp_path, text, [f"def f(x): {better}", reader], [5])
    assert [(each.status, each.score) for each in results] == [("ok", 5), ("ok", 6), ("denied", None)]
    assert "not data" in shared or "changes its arguments" in shared


def test_draws_hashes_and_fuel_repeat(tmp_path):
    source = """
    import logging, random, sys, time, traceback
    import numpy as np
    def guess(n):
        sys.setrecursionlimit(5000)
        drawn = random.random() + random.Random().random()
        drawn += np.random.rand() + np.random.default_rng().random()
        return drawn + sum(turn for turn in range(1000)) + hash("text") % 1000
    """
    first, second = (judge(tmp_path, GUESS, [source], [1, 1])[0][1] for _ in range(2))
    assert (first.scores, first.fuel) == (second.scores, second.fuel)
    assert first.scores[0] != first.scores[1] and first.fuel == 1001 and not first.reads_clock


def test_a_specs_own_data_and_helpers_repeat_and_keep_no_state(tmp_path):
    text = """\
    import numpy as np
    DATA, LOG = np.random.rand() + np.random.default_rng().random(), []

    def note():
        LOG.append(0)
        return len(LOG)

    @funsearch.run
    def evaluate(n):
        return {"score": f([n]) - DATA, "data": DATA}

    @funsearch.evolve
    def f(scratch):
        scratch.clear()
        return note() + DATA
    """
    ((first,), shared), ((second,), _) = (judge(tmp_path, text, [], [1, 2]) for _ in range(2))
    assert first.scores == second.scores == pytest.approx((1, 1))
    assert first.metrics == second.metrics and shared is None


@pytest.mark.slow
def test_a_spec_can_widen_the_imports(tmp_path):
    source = "from scipy.special import comb\ndef guess(n): return 2 * comb(7, 2)"
    assert judge(tmp_path, GUESS, [source], [1])[0][1].status == "denied"
    assert judge(tmp_path, GUESS.replace(".run", '.run(imports=["scipy"])'), [source], [1])[0][1].score == 0
    with pytest.raises(FunsearchError, match="No module named 'nowhere'"):
        judge(tmp_path, GUESS.replace(".run", '.run(imports=["nowhere"])'), [], [1])


def test_policies_keep_state_within_an_episode_and_never_across(tmp_path):
    picks_once = [
        "def policy(obs, memory):\n    memory[len(memory)] = 1\n    return 3 if len(memory) == 1 else 1",
        "def policy(obs):\n    SEEN.append(1)\n    return 3 if len(SEEN) == 1 else 1",
        "n = 0\ndef policy(obs):\n    global n\n    n += 1\n    return 3 if n == 1 else 1",
        "def policy(obs):\n    while obs.markers_present:\n        obs = yield 3",
    ]
    results, _ = judge(tmp_path, STEPS, picks_once)
    assert [each.fitnesses for each in results[1:]] == [(1 / 36,) * 4] * 4
    assert [each.score for each in results[1:]] == [50, 50, 50, 1]  # a generator's end is the episode's
    assert results[1].feedback == "seed 0"


def test_actions_are_checked_and_steps_earn_fuel(tmp_path):
    bad = ["5", "-1", "None", "1.0", "'0'", "[0]", "2**70"]
    others = {
        "sum(0 for _ in range(900))": "ok",
        "sum(0 for _ in range(1100))": "timeout",
        "next(iter([]))": "error",
    }
    results, _ = judge(tmp_path, STEPS, [f"def policy(obs): return {action}" for action in [*bad, *others]])
    assert [each.status for each in results[1:]] == ["invalid_output"] * len(bad) + list(others.values())
    assert results[1].error == "5 is not an action in Discrete(5)"


@pytest.mark.slow
def test_a_random_policy_plays_an_instance_the_same_alone_and_in_its_split(tmp_path):
    source = "import random\ndef policy(obs): return random.randrange(5)"
    whole = judge(tmp_path, STEPS, [source], target=Target(record=True))[0][1]
    alone = judge(tmp_path, STEPS, [source], target=Target(skip=2, count=1, record=True))[0][1]
    assert alone.details[0] == whole.details[2] and whole.details[2]["actions"] != whole.details[1]["actions"]


def test_a_plan_is_cut_at_the_step_limit_and_refused_past_a_million():
    async def run():
        async with Sandbox(load_spec("sparse_maze"), 1) as sandbox:
            plans = ["[1] * 1_000_000", "[1] * 1_000_001", "np.ones(7, int)", "[5]", "'0'"]
            return [
                await sandbox.evaluate(f"def get_action(env): return {plan}", Target(count=2))
                for plan in plans
            ]

    results = [(each.status, each.steps) for each in asyncio.run(run())]
    assert results == [("ok", 2000), ("invalid_output", 0), ("ok", 14), *[("invalid_output", 0)] * 2]


def test_jobs_run_in_the_order_of_their_arrival(tmp_path):
    async def run():
        order = []

        async def guess(*numbers):
            for number in numbers:  # each arrives just as the worker comes free
                await sandbox.evaluate(f"def guess(n): return {number}")
                order.append(number)

        async with Sandbox(load_spec(write(tmp_path / "s.py", GUESS), [1]), 1) as sandbox:
            await asyncio.gather(guess(1, 4, 5), guess(2), guess(3))
        return order

    assert asyncio.run(run()) == [1, 2, 3, 4, 5]


def test_a_lost_worker_or_fork_server_costs_only_a_retry(tmp_path):
    async def run():
        before = set(psutil.Process().children(recursive=True))
        async with Sandbox(load_spec(write(tmp_path / "s.py", GUESS), [1]), 1) as sandbox:
            scores = [(await sandbox.check_seed()).score]
            for victim in (0, 1):
                ours = [each for each in psutil.Process().children(recursive=True) if each not in before]
                ours[victim].kill()
                scores.append((await sandbox.evaluate("def guess(n): return 40")).score)
        return scores

    assert asyncio.run(run()) == [-42, -2, -2]
