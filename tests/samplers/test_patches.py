"""SEARCH/REPLACE edits, and the simplifier: two ways to change a program that must stay in bounds."""

import asyncio

import pytest
from helpers import DATA, GUESS
from hypothesis import given
from hypothesis import strategies as st

from funsearch.code.regions import fixed_text
from funsearch.core import Ask, Candidate, CandidateFailure, Edit, Evaluation, Reply, Status
from funsearch.samplers.model.patches import apply_patches, find_patches
from funsearch.samplers.model.prompt import prompt_for
from funsearch.samplers.model.whole import parse_whole_reply
from funsearch.samplers.simplifier import Simplifier
from funsearch.samplers.tuner import Tuner
from funsearch.spec.loader import load_spec

PLAIN = load_spec("guess.py", [1], text=GUESS)
PARENT = "def guess(n):\n    x = 1\n\n    if n:\n        x += 2\n    return x + 10\n"
BLOCKED = """\
def guess(n):
    unused = 5
    x = 1
    # EVOLVE-BLOCK-START
    x = 1
    x += 0
    # EVOLVE-BLOCK-END
    return x
"""
MARKED = load_spec("marked.py", [1], text=GUESS.partition("@funsearch.evolve")[0] + BLOCKED)


def block(search, replacement):
    return f"<<<<<<< SEARCH\n{search}\n=======\n{replacement}\n>>>>>>> REPLACE\n"


def ask_about(source, **fields):
    return Ask(0, (Candidate(1, 1, 0, "model", Status.OK, 0, (), source, **fields),), kind=Edit.PATCH)


def patched(reply, spec=PLAIN, parent=PARENT):
    return apply_patches(spec, parent, find_patches(reply))


@pytest.mark.parametrize(
    "reply",
    [
        block("        x += 2", "        x += 3"),
        "Like so:\n```python\n" + block("        x += 2  ", "        x += 3") + "```\nDone.",
        block("if n:\n    x += 2", "if n:\n    x += 3"),
        block("if n:\n        x += 2", "if n:\n        x += 3"),
        block("x += 2\n    return x + 10", "x += 3\n    return x + 10"),
        block("return x + 10", "    return x + 10") + block("x += 2", "x += 3"),
        block("          x += 2", "          x += 3"),
        block("+= 2", "+= 3"),
        block("x += 2", "x += 7") + block("x += 7", "x += 3"),
        block("x += 2", "x += 3") + "To sum up:\n" + block("x += 2", "x += 3"),
        block("```python\n        x += 2\n```", "```python\n        x += 3\n```"),
        block("x += 2", "x += 3\n======="),
        "<DIFF>" + block("x += 2", "x += 3").lower().replace(" replace", ""),
        prompt_for(PLAIN, ask_about(PARENT), "chat") + block("x += 2", "x += 3"),
        block("    x = 1\n    if n:\n        x += 2", "    x = 1\n\n    if n:\n        x += 3"),
    ],
)
def test_an_edit_is_found_despite_a_models_slips(reply):
    assert patched(reply) == PARENT.replace("+= 2", "+= 3")


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (block("y = 1", "y = 2"), "is not in the program"),
        (block("x + 1", "x + 2"), "is not in the program"),
        (block("turn x", "turn n"), "is not in the program"),
        (block("x", "y"), "occurs 3 times"),
        (block("", "y = 2"), "empty"),
        (block("x = 1", "x = ("), "does not compile"),
        (block("def guess(n):", "def other(n):"), "no longer defines"),
        (block("x = 1", "x = 2") + "<<<<<<< SEARCH\nx += 2\n=======\nx +", "incomplete"),
        (block("x = 1", "x = 1") * 51, "more than 50"),
    ],
    ids=lambda value: value[-20:],
)
def test_an_edit_that_cannot_be_applied_says_why(reply, cause):
    with pytest.raises(CandidateFailure, match=cause):
        patched(reply)


@pytest.mark.parametrize("form", ["# EVOLVE-BLOCK-START\n{}", "{}# EVOLVE-BLOCK-END\n"])
def test_a_marker_alone_anchors_an_insertion(form):
    source = patched(block(form.format("").strip(), form.format("x *= 3\n").strip()), MARKED, BLOCKED)
    assert "    x *= 3\n" in source and fixed_text(source) == fixed_text(BLOCKED)


def test_a_rewrite_may_forget_one_marker():
    reply = Reply(BLOCKED.replace("    # EVOLVE-BLOCK-END\n", "").replace("+= 0", "+= 7"))
    assert parse_whole_reply(MARKED, BLOCKED, reply) == BLOCKED.replace("+= 0", "+= 7")


def test_part_of_a_number_is_no_match():
    for search in ("return 1", "25"):
        with pytest.raises(CandidateFailure, match="is not in the program"):
            patched(block(search, "2"), parent="def guess(n):\n    return 1.25\n")


def test_a_request_for_an_edit_shows_a_tasks_public_metrics():
    spec = load_spec(DATA / "tasks" / "shinka")
    prompt = prompt_for(spec, ask_about(spec.seed, metrics={"gap": 4, "private.held": 7}), "chat")
    assert "scores 0 (gap 4)" in prompt and "held" not in prompt


def test_an_edit_lands_inside_the_marked_block_or_nowhere():
    assert patched(block("x = 1", "x = 2"), MARKED, BLOCKED) == BLOCKED.replace(
        "T\n    x = 1", "T\n    x = 2"
    )
    with pytest.raises(CandidateFailure, match="outside the marked blocks"):
        patched(block("return x", "return 42"), MARKED, BLOCKED)


@given(st.integers(0, 7), st.integers(1, 8), st.lists(st.sampled_from([*BLOCKED.split("\n"), "    x = 9"])))
def test_no_edit_changes_fixed_text(start, count, replacement):
    reply = block("\n".join(BLOCKED.split("\n")[start : start + count]), "\n".join(replacement))
    try:
        assert fixed_text(patched(reply, MARKED, BLOCKED)) == fixed_text(BLOCKED)
    except CandidateFailure as failure:
        assert failure.status is Status.UNPARSED


def simplified(source, spec=PLAIN, allowed=99):
    runs = []

    async def evaluate(text):
        runs.append(text)
        exec(text, names := {})
        try:
            scores = tuple(map(names["guess"], range(4)))
        except (NameError, TypeError):
            return Evaluation(Status.ERROR)
        return Evaluation(Status.OK, 0, 0, scores, scores)

    ask = Ask(
        0, (Candidate(1, 1, 0, "model", Status.OK, 0, (), source),), notes=str(allowed), evaluations=allowed
    )
    return asyncio.run(Simplifier(spec, evaluate).sample(ask, "", 0)).content, len(runs)


PADDED = '''\
import math

def unused():
    return math.pi

def guess(n):
    """Doubles, but for 3."""
    é = "ü"; spare = 2
    if n >= 0:
        total = (n + 0) * 2  # the point
    else:
        total = -1
    if n == 3 and n > 1:
        total = 7
    elif n > 50:
        total = 9
    return total
'''


def test_simplifying_keeps_behaviour_and_comments():
    source, _ = simplified(PADDED)
    assert all(text not in source for text in ("math", "unused", "else", "elif", "+ 0", "n >= 0", "n > 1"))
    assert all(text in source for text in ("Doubles", "* 2  # the point", "if n == 3:"))


def test_simplifying_stays_within_its_evaluations_and_like_tuning_within_the_block():
    assert simplified(PADDED, allowed=4)[1] == 3
    source, _ = simplified(BLOCKED, MARKED)
    assert fixed_text(source) == fixed_text(BLOCKED) and "x += 0" not in source
    assert Tuner(MARKED, None).tunable(BLOCKED) and not Tuner(MARKED, None).tunable(source)
