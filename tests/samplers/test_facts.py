"""What a prompt says of a spec's inputs, spaces, score and limits."""

import numpy as np
import pytest
from helpers import GUESS, write
from hypothesis import given
from hypothesis import strategies as st

from funsearch.core import Ask, Candidate, Edit, Status
from funsearch.samplers.model.facts import facts
from funsearch.samplers.model.inputs import describe_inputs
from funsearch.samplers.model.prompt import prompt_for
from funsearch.spec.loader import load_spec

KEYWORDS = """@funsearch.run(
    splits={"train": [4, 5], "heldout": [7771], "ood": [7772]}, meaning="Minus the error.", optimum=0,
    cpu_seconds=17, memory_mb=777, imports=["scipy"],
)"""
STATED = GUESS.replace("@funsearch.run", KEYWORDS)
MARKED = STATED.replace("@funsearch.evolve", "# EVOLVE-BLOCK-START") + "# EVOLVE-BLOCK-END\n"
GYM = """
@funsearch.evolve
def act(state):
    return 0

@funsearch.run(splits={"train": funsearch.Split(%r, 3), "ood": funsearch.Split("Acrobot-v1", 7771)})
def evaluate(episode):
    return episode.total_reward
"""
GUESSING = load_spec("guess.py", [1], text=GUESS)


def version_of(spec):
    return Candidate(1, 0, 0, "model", Status.OK, -40.5, (-38.0, -43.0), spec.seed, cpu_seconds=0.25)


@pytest.mark.parametrize("text", [STATED, MARKED], ids=["function", "marked"])
@pytest.mark.parametrize(
    ("kind", "mode"), [(Edit.REWRITE, "chat"), (Edit.REWRITE, "completion"), (Edit.PATCH, "chat")]
)
def test_every_form_of_prompt_has_the_facts_and_nothing_of_a_test_split(text, kind, mode):
    spec = load_spec("guess.py", text=text)
    prompt = prompt_for(spec, Ask(0, (version_of(spec),), kind), mode)
    stated = [
        "n=4; n=5",
        "Minus the error.",
        "best possible score is 0",
        "17 s",
        "777 MB",
        "one core",
        "scipy",
    ]
    results = ["scores -40.5", "0.25 s of CPU time", "n=4: -38; n=5: -43"]
    assert [each for each in stated + results if each not in prompt] == []
    assert "777" not in prompt.replace("777 MB", "") and "42" not in prompt


def test_the_optimum_is_not_claimed_for_other_inputs():
    assert "best possible" not in facts(load_spec("guess.py", [9], text=STATED))


@pytest.mark.parametrize(
    ("inputs", "said"),
    [
        (["a", "b"], "2 training inputs: n='a'; n='b'."),
        (list(range(100)), "100 training inputs, in which `n` is an integer from 0 to 99."),
        ([[0.5] * 50, [2.0] * 99], "a list of 50 to 99 items, each a number from 0.5 to 2."),
        ([np.zeros((30, 40))], "a float64 array of shape (30, 40)."),
        (
            [{"size": 3, "rows": [(1, "x")] * 99}],
            "{'size': 3; 'rows': a list of 99 items, each a tuple (1; a s",
        ),
    ],
)
def test_inputs_are_listed_or_described(inputs, said):
    assert said in describe_inputs(GUESSING, inputs)


@given(
    st.lists(
        st.recursive(
            st.none() | st.integers() | st.floats() | st.text(),
            lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(st.text(), inner),
            max_leaves=10,
        ),
        min_size=1,
        max_size=3,
    )
)
def test_any_inputs_get_one_short_line(inputs):
    text = describe_inputs(GUESSING, inputs * 20)
    assert text.startswith("The evaluator") and "\n" not in text and len(text) < 5_000


@pytest.mark.parametrize(
    ("env", "said"),
    [
        ("CartPole-v1", ["`state[0]`", "shape (4,)", "from 0 to 1", "at most 500 steps", "Pole Angle"]),
        ("Blackjack-v1", ["`state` is a tuple: read it as `state[0]`", "Tuple(Discrete(32)"]),
        ("FrozenLake-v1", ["`state` is an integer", "begins with 0."]),
        ("Pendulum-v1", ["Box(-2.0, 2.0, (1,), float32)", "clipped"]),
        ("funsearch/Maze-v0", ["`state.front_clear`", "at most 100 steps"]),
    ],
)
def test_any_environments_spaces_are_stated(env, said):
    text = facts(load_spec("gym.py", text=GYM % env))
    assert [each for each in said if each not in text] == []
    assert "Acrobot" not in text and "7,771" not in text


def test_another_tools_task_states_its_own_limits(tmp_path):
    write(tmp_path / "initial_program.py", "x = 1\n")
    write(tmp_path / "evaluator.py", "def evaluate(path):\n    return {'combined_score': 7771}\n")
    spec = load_spec(tmp_path, options={"timeout": "45"})
    prompt = prompt_for(spec, Ask(0, ()))
    assert "45 s" in prompt and "2,048 MB" in prompt and "numpy" in prompt and "7771" not in prompt


def test_a_helper_that_only_the_seed_shows_is_explained():
    text = (
        STATED.replace("return 0.0", "return half(n)") + '\n\ndef half(x):\n  """Halves."""\n  return x / 2\n'
    )
    assert "`half(x)`: Halves." in facts(load_spec("guess.py", text=text))


def test_noise_is_left_out():
    spec = load_spec("cap_set")
    seed, other = (
        version_of(spec),
        Candidate(2, 1, 0, "model", Status.OK, 1, (1, 1), "def priority(el, n): return 1"),
    )
    assert "noqa" in spec.preface
    with_stub = prompt_for(spec, Ask(0, (seed, other), Edit.CROSSOVER))
    assert "noqa" not in with_stub and "Combine" not in with_stub
    assert "Combine" in prompt_for(spec, Ask(0, (other, other), Edit.CROSSOVER))
