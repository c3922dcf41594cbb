import ast
import itertools
import random
import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from funsearch.samplers.mutator._grammar import Grammar
from funsearch.samplers.mutator._logic import count_idle_loops
from funsearch.samplers.mutator._tidy import drop_dead_code, drop_unread, fold_constants


def function(body):
    return ast.parse("def f(a, b):\n" + textwrap.indent(body, "    ")).body[0]


def tidied(node):
    fold_constants(node)
    drop_unread(node)
    drop_dead_code(node, is_framed=False)
    return ast.unparse(node)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("return a * 1 + (2 - 2) - -b", "return a + b"),
        ("x = a\nreturn b\nb = 1", "return b"),
        ("x = a.pop()\nreturn b", "x = a.pop()\nreturn b"),
        ("if a and not a:\n return 1\nreturn b", "return b"),
        ("if a < 1:\n if a > 2:\n  return 1\n return 2\nreturn b", "if a < 1:\n return 2\nreturn b"),
        ("if a:\n if b:\n  return 1\nreturn 0", "if a and b:\n return 1\nreturn 0"),
        ("x = 1\nif a:\n x = 2\nelse:\n x = 3\nreturn x", "if a:\n x = 2\nelse:\n x = 3\nreturn x"),
        ("x, y = 1, 2\nx = a\nreturn x + y", "y = 2\nx = a\nreturn x + y"),
        ("while a:\n a.pop()\nif a:\n return 1\nreturn 0", "while a:\n a.pop()\nreturn 0"),
        ("if a:\n b.pop()\n if a:\n  return 1\nreturn 0", "if a:\n b.pop()\n if a:\n  return 1\nreturn 0"),
    ],
)
def test_dead_code_goes_and_effects_stay(before, after):
    assert tidied(function(before)) == ast.unparse(function(after))


@settings(max_examples=150)
@given(st.integers(0, 2**32))
def test_tidying_keeps_a_programs_results(seed):
    grammar = Grammar(
        statements=("a = VALUE", "b = VALUE", "a, b = VALUE, VALUE", "b += VALUE", "return VALUE"),
        conditions=("a < NUMBER(-1, 2)", "a <= NUMBER(-1, 2)", "b == NUMBER(0, 1)", "a", "b"),
        values=(
            "a",
            "b",
            "NUMBER(-1, 2)",
            "VALUE - VALUE",
            "VALUE * VALUE",
            "(VALUE if CONDITION else VALUE)",
        ),
    )
    rng, node = random.Random(seed), function("return a, b")
    node.body[:0] = [grammar.statement(rng, 3) for _ in range(4)]
    exec(text := ast.unparse(node), before := {})
    exec(tidied(ast.parse(text).body[0]), after := {})
    for a, b in itertools.product(range(-2, 4), repeat=2):
        assert before["f"](a, b) == after["f"](a, b)


@pytest.mark.parametrize(
    ("body", "idle"),
    [
        ("while True:\n while a.x:\n  a = yield 0", 1),
        ("while True:\n while a.x:\n  a = yield 0\n if not a.x:\n  a = yield 1", 0),
        ("while a < 9:\n b += 1", 1),
        ("while a < 9:\n a += 1", 0),
        ("while a:\n a.pop()", 0),
    ],
)
def test_loops_that_can_spin_are_counted(body, idle):
    assert count_idle_loops(function(body)) == idle
