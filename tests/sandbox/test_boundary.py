"""What an evaluator sees of a function that runs in another process, and when they share one."""

import asyncio
import textwrap

import numpy as np
from helpers import write
from hypothesis import given, settings
from hypothesis import strategies as st
from judging import judge

from funsearch.sandbox import Sandbox, codec
from funsearch.sandbox.kept import Receiver, Sender
from funsearch.spec.loader import load_spec


def spec(evaluator, seed="return 0", keywords="", prelude=""):
    body = textwrap.indent(textwrap.dedent(evaluator), "    ")
    return (
        f"{prelude}\n@funsearch.run({keywords})\ndef evaluate(n):\n{body}\n"
        f"@funsearch.evolve\ndef f(x, y=2):\n    'Doc.'\n    {seed}\n"
    )


def checked(tmp_path, text, then=None):
    """The seed's evaluation, the notices, and the result of `then(sandbox)`."""

    async def run():
        async with Sandbox(load_spec(write(tmp_path / "s.py", text), [1]), 1) as sandbox:
            seed = await sandbox.check_seed()
            return seed, " ".join(sandbox.notices()), then and await then(sandbox)

    return asyncio.run(run())


def test_values_keep_their_meaning(tmp_path):
    prelude = """
import enum
from collections import Counter, namedtuple
from decimal import Decimal
from fractions import Fraction
class Colour(enum.Enum):
    RED = 1
Pair = namedtuple("Pair", "a b")
"""
    evaluator = """
    third, tenth, colour, side, pair, counts = f(Fraction(1, 3)) or [0] * 6
    checks = [third * 3 == 1, tenth * 3 == Decimal("0.3"), colour is Colour.RED, side == "left"]
    return sum([*checks, getattr(pair, "b", 0) == 2, type(counts) is Counter])
    """
    source = """
    class Side(str, enum.Enum):
        LEFT = "left"
    def f(x): return x, Decimal("0.1"), Colour.RED, Side.LEFT, Pair(1, 2), Counter("aab")
    """
    (_, result), shared = judge(tmp_path, spec(evaluator, prelude=prelude), [source], [1])
    assert (result.error or result.score, shared) == (6, None)


def test_an_evaluator_sees_the_functions_signature_across_the_boundary(tmp_path):
    evaluator = "return len(inspect.signature(f).parameters) + len(f.__doc__ or '') + len(f.__name__)"
    results, shared = judge(tmp_path, spec(evaluator, prelude="import inspect"), ["def f(a): pass"], [1])
    assert [each.score for each in results] == [7, 2] and shared is None


def test_an_evaluator_that_looks_inside_gets_the_real_function(tmp_path):
    source = "def f(x):\n    for i in range(x): x += i\n    return x"
    namespace = {}
    exec(source, namespace)
    (_, result), shared = judge(tmp_path, spec("return len(f.__code__.co_code)"), [source], [1])
    assert result.score == len(namespace["f"].__code__.co_code) and "__code__" in shared


def test_an_evaluator_that_times_is_told_how_to_time_the_real_function(tmp_path):
    timing = "started = time.perf_counter(); f(n); return started - time.perf_counter()"
    notices = {
        keywords: checked(tmp_path, spec(timing, keywords=keywords, prelude="import time"))[1]
        for keywords in ("", 'isolation="shared"', 'isolation="shared", fuel=False')
    }
    apart, counted, right = notices.values()
    assert "cannot time the real function" in apart and "fuel=False" in apart
    assert "counting fuel slows" in counted
    assert "Warning" not in right and "share one sandboxed process" in right


def test_only_a_quick_evaluation_can_be_forged(tmp_path):
    forger = "import math\ndef f(x):\n    math.fabs = lambda _: -99\n    return 1"

    async def both(sandbox):
        return [await sandbox.evaluate(forger, quick=True), await sandbox.evaluate(forger)]

    text = spec(
        "value = f(n); return -math.fabs(value)", keywords='isolation="shared"', prelude="import math"
    )
    _, notice, (quick, confirmed) = checked(tmp_path, text, both)
    assert (quick.score, confirmed.score) == (99, -1) and "scored again across the boundary" in notice


def test_large_arguments_are_right_whichever_side_changes_them(tmp_path):
    evaluator = """
    array, rows, right = np.zeros((100, 100)), [[0] * 200 for _ in range(200)], 0
    for step in range(40):
        if step % 10 == 9:
            array[step, step] += 1
            rows[step][step] += 1
        right += f(array, rows) == 2 * ((step + 1) // 10)
    return right
    """
    reads = "def f(x, y): return x.sum() + sum(map(sum, y))"
    scribbles = """
    def f(x, y):
        total = x.sum() + sum(map(sum, y))
        x[0, 0] = y[0][0] = 7
        return total
    """
    once = """
    CALLS = []
    def f(x, y):
        total = x.sum() + sum(map(sum, y))
        CALLS.append(0)
        if len(CALLS) == {}:
            {}[0][0] = 7
        return total
    """
    sources = [reads, scribbles, *(once.format(call, name) for call in (7, 17, 38) for name in "xy")]
    (_, *results), _ = judge(tmp_path, spec(evaluator, prelude="import numpy as np"), sources, [1])
    assert [each.error or each.score for each in results] == [40] * len(sources)


CHANGES = {
    "nothing": lambda array, rows: None,
    "cell": lambda array, rows: array.__setitem__((3, 4), array[3, 4] + 1),
    "shape": lambda array, rows: array.resize(array.shape[::-1], refcheck=False),
    "item": lambda array, rows: rows[5].__setitem__(0, rows[5][0] + 1),
    "type": lambda array, rows: rows[6].__setitem__(0, float(rows[6][0])),
    "growth": lambda array, rows: rows[7].extend([1] * 50),
    "swap": lambda array, rows: rows.insert(0, rows.pop(1)),
    "key": lambda array, rows: rows[-1].__setitem__(len(rows[-1]), [1]),
    "deep": lambda array, rows: rows[-1][0].append(1),
}


@settings(max_examples=30)
@given(st.lists(st.tuples(st.sampled_from(list(CHANGES)), st.sampled_from(list(CHANGES))), max_size=25))
def test_a_kept_argument_always_equals_the_one_that_was_passed(changes):
    array, rows = np.zeros((40, 60)), [*([row] * 20 for row in range(20)), {0: []}]
    decode = codec.Decoder(kept=lambda kept: receiver.get(kept))
    sender, receiver = Sender(codec.Mode.EXACT), Receiver(decode)
    for evaluators, programs in [("nothing", "nothing")] * 3 + changes:
        CHANGES[evaluators](array, rows)
        shrunk, unused = sender.shrink([array, rows])
        received = decode(codec.encode(shrunk)[codec.HEADER.size :])
        receiver.free(unused)
        assert codec.encode(received) == codec.encode([array, rows])
        CHANGES[programs](*received)


def test_an_unchanged_argument_is_not_sent_again():
    sender, arguments = Sender(codec.Mode.EXACT), [np.zeros((100, 100)), [[0.5] * 100 for _ in range(100)]]
    sizes = [len(codec.encode(sender.shrink(arguments)[0])) for _ in range(4)]
    assert sizes[0] > 160_000 and sizes[-1] < 100
