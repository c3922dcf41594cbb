"""Programs that Python runs but its own tools refuse. None may end a run."""

import asyncio

import pytest
from helpers import GUESS

from funsearch.core import Ask, Candidate, CandidateFailure, Evaluation, Reply, Status
from funsearch.samplers.model.sampler import Endpoint, ModelSampler
from funsearch.samplers.mutator import Mutator
from funsearch.samplers.simplifier import Simplifier
from funsearch.spec.loader import load_spec

SEED = "def guess(n):\n    return 1\n"
HEAD = GUESS.partition("@funsearch.evolve")[0]
TEXTS = {
    "single": f"{HEAD}@funsearch.evolve\n{SEED}",
    "marked": f"{HEAD}# EVOLVE-BLOCK-START\n{SEED}# EVOLVE-BLOCK-END\n",
}
# `ast.unparse` raises a ValueError for these, the first only before Python 3.12.
UNWRITABLE = {"f-string": "f\"{'a\u200db'}\"", "integer": "0x" + "f" * 5_000}
PLACES = {
    "body": "def guess(n):\n    y = {}\n    return n + 2\n",
    "top": "K = 1\nif K == {}:\n    K = 2\ndef guess(n):\n    return K\n",
    "decorator": "def keep(_):\n    return lambda f: f\n@keep({})\ndef guess(n):\n    return 2\n",
}
each_spec = pytest.mark.parametrize("text", TEXTS.values(), ids=TEXTS)
each_value = pytest.mark.parametrize("value", UNWRITABLE.values(), ids=UNWRITABLE)


def ask(source, **fields):
    return Ask(0, (Candidate(1, 1, 0, "model", Status.OK, 1.0, (1.0,), source),), **fields)


def read(spec, parent, content):
    sampler = ModelSampler(spec, Endpoint("http://127.0.0.1/v1"), print)  # parsing sends nothing
    return sampler.parse(ask(parent, sampler="model"), Reply(content))


def answers(program):
    return f"```python\n{program}```", f"<<<<<<< SEARCH\n{SEED}=======\n{program}>>>>>>> REPLACE\n"


async def tie(source):
    return Evaluation(Status.OK, 1.0, 1.0, (1.0,), (1.0,))


@each_spec
def test_a_keyword_in_other_letters_is_unparsed(text):
    spec = load_spec("guess.py", [1], text=text)
    for content in answers("def guess(n):\n    return \N{MATHEMATICAL BOLD CAPITAL N}one\n"):
        with pytest.raises(CandidateFailure, match=r"does not (compile|parse)"):
            read(spec, spec.seed, content)


@each_spec
@each_value
@pytest.mark.parametrize("place", PLACES.values(), ids=PLACES)
def test_a_program_that_cannot_be_written_back_is_read_and_can_be_a_parent(text, value, place):
    spec = load_spec("guess.py", [1], text=text)
    for content in answers(place.format(value)):
        program = read(spec, spec.seed, content)
        assert value in program
        assert "return 7" in read(spec, program, "```python\ndef guess(n):\n    return 7\n```")
        child = asyncio.run(Mutator(spec).sample(ask(program), "", 0)).content
        assert child != program and "def guess(" in child
        simpler = asyncio.run(
            Simplifier(spec, tie).sample(ask(program, notes="9", evaluations=9), "", 0)
        ).content
        assert len(simpler) <= len(program) and "def guess(" in simpler


@each_value
def test_a_spec_may_hold_such_a_value(value):
    digests = {load_spec("guess.py", [1], text=f"{GUESS}\nK = {value}, {n}\n").digest for n in (1, 2)}
    assert len(digests) == 2
