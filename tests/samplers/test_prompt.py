import ast

import pytest

from funsearch.core import Ask, Candidate, Reply, Status
from funsearch.samplers.model.prompt import prompt_for
from funsearch.samplers.model.replies import parse_reply
from funsearch.samplers.model.templates import PromptSettings, read_template
from funsearch.spec.loader import load_spec

SPEC = '''"""Find a big number."""
import math

import funsearch


@funsearch.evolve
def guess(n: int) -> float:
  """The guess for `n`."""
  return 0.0


@funsearch.run
def evaluate(n):
  return guess(n) - 12345
'''


@pytest.fixture
def spec(tmp_path):
    return load_spec(tmp_path / "spec.py", [1], text=SPEC)


def ask(*sources, notes=""):
    parents = [Candidate(n, n, 0, "model", Status.OK, n, (n,), source) for n, source in enumerate(sources)]
    return Ask(0, tuple(parents), notes=notes)


def test_the_bare_prompt_has_versions_in_order_then_the_next_header(spec):
    worse = "def guess(n):\n    return guess(n - 1) if n else 0  # guess(n)\n"
    better = 'K = 2\n\n\ndef guess(n: int):\n  """Doubles."""\n  guess = K * n\n  return guess\n'
    bare = PromptSettings(template=read_template("bare"))
    assert prompt_for(spec, ask(worse, better, notes="Left out."), "completion", bare) == (
        '"""Find a big number."""\nimport math\n\n\n'
        'def guess_v0(n):\n    """The guess for `n`."""\n'
        "    return guess_v0(n - 1) if n else 0  # guess(n)\n\n\n"
        'K = 2\n\n\ndef guess_v1(n: int):\n  """Improved version of `guess_v0`.\n\n  Doubles.\n  """\n'
        "  guess = K * n\n  return guess\n\n\n"
        'def guess_v2(n: int):\n  """Improved version of `guess_v1`."""\n'
    )


def test_chat_has_fixed_text_first_and_notes_last(spec):
    first = prompt_for(spec, ask(spec.seed))
    second = prompt_for(spec, ask("def guess(n):\n  return 1\n", spec.seed, notes="Try primes."))
    fixed = first[: first.index("def guess_v0")]
    assert "Find a big number" in fixed
    assert second.startswith(fixed)
    assert second.endswith("```\n\nguess_v0 scores 0.\nguess_v1 scores 1.\n\nTry primes.\n")
    assert "12345" not in second
    assert "funsearch" not in second


@pytest.mark.parametrize(
    "source",
    [
        "def guess(n): return n",
        "def guess(n): 'Doc.'; return n",
        "def guess(n):\n\treturn n\n",
        "def guess(\n    n: 'a:b' = {1: 2},  # é: x\n):  # why\n    # first\n    return n\n",
        "def guess(n):\n    r'''Ends \\ with \"\"\" and \"'''\n    return n\n",
        "import functools\n@functools.cache\ndef guess(n):\n    @id\n    def f(): ...\n    return n",
        "def guess(n):\n    return len('é') * helper(n)\ndef helper(n):\n    return n or f'é{guess(1)}'\n",
    ],
)
def test_any_layout_gives_valid_python_that_a_completion_continues(spec, source):
    prompt = prompt_for(spec, ask(source, source, notes="Two\nlines."), "completion")
    namespace = {}
    exec(prompt, namespace)
    assert (namespace["guess_v0"](3), namespace["guess_v1"](3)) == (3, 3)
    assert "guess" not in {node.id for node in ast.walk(ast.parse(prompt)) if isinstance(node, ast.Name)}
    exec(parse_reply(Reply("  return n + 1"), "guess", spec.seed, [source, source], True), namespace)
    assert namespace["guess"](3) == 4


def test_a_fence_in_a_parent_cannot_end_the_code_block(spec):
    prompt = prompt_for(spec, ask("def guess(n):\n  return len('''\n```\n''')\n"))
    assert "\n````python\n" in prompt
