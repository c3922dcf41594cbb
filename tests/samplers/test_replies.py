import ast
import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from funsearch.core import CandidateFailure, Reply, Status
from funsearch.samplers.model.replies import parse_reply

DATA = Path(__file__).parents[1] / "data"
CORPUS = list(map(json.loads, (DATA / "replies.jsonl").read_text().splitlines()))
CANDIDATES = list(map(json.loads, (DATA / "candidates.jsonl").read_text().splitlines()))
SEED = "def get_action(env):\n    return [0]\n"
PARENTS = [SEED, "def get_action(env):\n    return [1, 1]\n"]


def parse(content, mode="chat", finish_reason="stop", reasoning="", parents=PARENTS):
    reply = Reply(content or "", finish_reason, reasoning)
    return parse_reply(reply, "get_action", SEED, parents, mode == "completion")


def outcome(*arguments, **keywords):
    try:
        source = parse(*arguments, **keywords)
    except CandidateFailure as failure:
        assert failure.status is Status.UNPARSED
        return "rejected"
    namespace = {"__name__": "__main__", "print": pytest.fail}
    exec(source, namespace)
    return namespace["get_action"](None)


@pytest.mark.parametrize("case", CORPUS, ids=lambda case: case["name"])
def test_corpus(case):
    result = outcome(case["content"], case["mode"], case["finish_reason"], case.get("reasoning", ""))
    assert result == case["expect"]


DEF = "def get_action_v2(env):\n"
GOOD = DEF + "    return [1, 2, 3]\n"
DECOY = DEF + "    return [9]\n"
HELPED = DEF + "    return steps()\n"
HELPER = "def steps():\n    return [1, 2, 3]\n"


def fence(code):
    return f"```python\n{code}```\n"


USABLE = {
    "helper in an earlier fence": f"First:\n{fence(HELPER)}Then:\n{fence(HELPED)}",
    "helper in a later fence": f"{fence(HELPED)}It needs this:\n{fence(HELPER)}",
    "helper corrected later": fence("def steps():\n    return [9]\n" + HELPED) + "Oops:\n" + fence(HELPER),
    "helper of an alternative": fence(HELPER + HELPED)
    + fence("def steps():\n    return [9]\ndef get_action_v3(env):\n    return steps()\n"),
    "helper abridged in the explanation": fence(HELPER + HELPED) + fence("def steps():\n    ...\n"),
    "function abridged in the explanation": fence(GOOD) + fence(DEF + "    ...\n    return plan\n"),
    "helper mocked in a demo": fence(HELPER + HELPED) + fence("def steps(): return []\nget_action_v2(0)\n"),
    "import in its own fence": fence("import math\n") + fence(DEF + "    return [1, 2, math.isqrt(9)]\n"),
    "constant from a helper": fence(HELPER + "PLAN = steps()\n" + DEF + "    return PLAN\n"),
    "constant from a later fence's helper": fence("PLAN = steps()\n" + DEF + "    return PLAN\n")
    + fence(HELPER),
    "constant as a default": fence(DEF.replace("env", "env, P=P") + "    return P\n").replace(
        "def", "P = [1, 2, 3]\ndef"
    ),
    "constant retuned in an aside": fence("N = 3\n" + DEF + "    return [1, 2, N]\n") + fence("N = 9\n"),
    "table filled by a loop": DEF + "    return T\nT = []\nfor i in range(3):\n    T.append(i + 1)\nprint(T)",
    "table filled by a call": DEF + "    return T\nT = [1]\ndef fill():\n    T.extend([2, 3])\nfill()\n",
    "table shown by a call": DEF + "    return T\nT = [1, 2, 3]\ndef show(t):\n    print(t)\nshow(T)\n",
    "state on the function": DEF + "    return get_action_v2.plan\nget_action_v2.plan = [1, 2, 3]\n",
    "guarded import": "try:\n    import math\nexcept ImportError:\n    math = None\n"
    + (DEF + "    return [1, 2, math.isqrt(9)]\n"),
    "future import": fence("from __future__ import annotations\n" + GOOD.replace("env", "env: Maze")),
    "decorated helper class": "from dataclasses import dataclass\n@dataclass\nclass P:\n    n: int = 3\n"
    + (DEF + "    return [1, 2, P().n]\n"),
    "useful decorator": "import functools\n@funsearch.evolve(\n    plan=True)\n@functools.cache\n" + GOOD,
    "whole spec echoed": '"""Solve it.\n\ndef get_action_v2(env): is wanted\n"""\nimport funsearch\n'
    + ("@funsearch.run\ndef evaluate(n):\n    return get_action_v2(n)\n@funsearch.evolve\n" + GOOD),
    "demo calls": fence("print('start')\n" + GOOD + "env = make()\nr = get_action_v2(env)\nassert r == 0\n"),
    "demo above": fence("world = load('demo')\n" + GOOD),
    "demo in a function": fence(GOOD + "def main():\n    print(get_action_v2(1))\nmain()\n"),
    "demo with its own import": fence("import no_such_gym\n" + GOOD + "get_action_v2(no_such_gym.make())\n"),
    "alias": fence(GOOD + "get_action = get_action_v2\n"),
    "wrapper": fence(GOOD + "def get_action(env):\n    return get_action_v2(env)\n"),
    "ancestor that it defines": "def get_action_v1(env):\n    return [1, 2]\n"
    + (DEF + "    return get_action_v1(env) + [3]\n"),
    "plain name that it defines": "def get_action(env):\n    return [1, 2]\n"
    + (DEF + "    return get_action(env) + [3]\n"),
    "ancestor only mentioned": DEF
    + "    # unlike get_action_v1(env)\n    return [1, 2, 3] or 'get_action_v0()'",
    "local named like the function": "def get_action_v2(env, n=3):\n    get_action = [n]\n"
    "    return get_action_v2(env, n - 1) + get_action if n else []\n",
    "descriptive suffix": fence(GOOD.replace("v2", "improved")),
    "new suffix before an old one": fence(GOOD.replace("v2", "v3")) + fence(DECOY.replace("v2", "v1")),
    "header quoted afterwards": fence(GOOD) + "I kept:\n" + fence(DEF + "    ...\n"),
    "one line": "def get_action_v2(env): return [1, 2, 3]",
    "body only, indented": "Here's the body:\n" + fence("    plan = [1, 2]\n\n    return plan + [3]\n"),
    "body only, flush": fence("plan = [1]\nfor a in (2, 3):\n    plan.append(a)\nreturn plan\n"),
    "body only, in prose": "Try this:\n\nplan = [1, 2, 3]\nreturn plan\n\nThat's all.",
    "body only, bare": "  return [1, 2, 3]",
    "indented under prose": "Here (at last:\n\n    def get_action_v2(env):\n        return [1, 2, 3]\nOK.",
    "stray quotes in prose": '""" starts a docstring\n' + GOOD,
    "prose that starts like code": "if you like, use this\nNote: important\nBFS\n" + GOOD + "for example\n",
    "flush comment inside": DEF + "    plan = [1, 2]\n# more\n    return plan + [3]\n",
    "flush bracket inside": DEF + "    return [\n1, 2,\n3]\n",
    "flush string inside": DEF + "    s = '''\n```\ndef x\n'''\n    return [1, 2, s.count('`')]\n",
    "tabs mixed with spaces": DEF + "    plan = [1, 2, 3]\n\treturn plan\n",
    "four backticks": "````python\n" + GOOD + "````",
    "fences glued to code": "```python " + GOOD.rstrip() + "```",
    "fence glued to prose": "Here: ```python\n" + GOOD + "```",
    "tags for fences": f"<answer>{GOOD.rstrip()}</answer>",
    "html": f"<pre><code class='python'>{GOOD.rstrip()}</code></pre>",
    "old Mac line ends": GOOD.replace("\n", "\r"),
    "thinking after the answer": fence(GOOD) + f"<think>\n{DECOY}</think>",
    "two thoughts": f"<think>{DECOY}</think>\n<THINKING>\n{DECOY}</THINKING>{GOOD}",
    "Mistral's thinking": f"[THINK]\n{DECOY}[/THINK]{GOOD}",
    "channels": f"<|channel|>analysis<|message|>{DECOY}<|end|><|start|>assistant"
    f"<|channel|>final<|message|>{GOOD}<|return|>",
    "tags in a string": DEF + "    s = '<think></think><|im_end|>'\n    return [1, 2, s.count('<')]\n",
    "tag in a comment": DEF + "    # no </think> here\n    return [1, 2, 3]\n",
    "turn opened": "<|im_start|>assistant\n" + GOOD + "<|im_end|>",
    "Llama's turn opened": "<|start_header_id|>assistant<|end_header_id|>\n\n" + GOOD + "<|eot_id|>",
    "NUL and surrogate in prose": "\0 \ud800\n" + fence(GOOD),
} | {
    f"ended by {token}": GOOD.rstrip() + token + "\n" + DECOY
    for token in (
        "<|endoftext|>",
        "<|eot_id|>",
        "</s>",
        "<end_of_turn>",
        "<\uff5cend\u2581of\u2581text\uff5c>",
    )
}

REJECTED = {
    "ancestor call": DEF + "    return get_action_v1(env)\n",
    "ancestor call in a helper": "def steps():\n    return get_action_v0(0)\n" + HELPED,
    "syntax error": DEF + "    plan = [1, 2\n    return plan\n",
    "syntax error after a return": GOOD + "    x = = 1\n",
    "syntax error in a helper": HELPED + "def steps(:\n    return []\n",
    "syntax error in a body": fence("    plan = = 1\n    return plan\n"),
    "syntax error beside the old version": fence(DECOY.replace("v2", "v1")) + fence(DEF + "    return (\n"),
    "header beside the old version": fence(DECOY.replace("v2", "v1") + DEF + '    """Improved."""\n'),
    "misplaced break": DEF + "    break\n",
    "header only": fence(DEF + '    """Improved version of `get_action_v1`."""\n'),
    "helper only": fence("def get_action_prefix():\n    return [1]\n"),
    "coroutine": "async " + GOOD,
    "another language": "```js\nfunction get_action_v2(env) {\n  return [1, 2, 3];\n}\n```",
    "all thinking": f"<think>\n{GOOD}</think>",
    "unfinished thinking": f"<reasoning>\n{GOOD}",
    "NUL": DEF + "    return [1]\0\n",
    "NUL in a comment": "# \0\n" + GOOD,
    "surrogate": DEF + "    return ['\ud800']\n",
    "surrogate in a comment": "# \ud800\n" + GOOD,
    "deep brackets": DEF + "    return " + "[" * 5000 + "]" * 5000,
    "deep operators": DEF + "    return " + "-" * 50_000 + "1",
    "long chain": DEF + "    return 1" + "+1" * 20_000,
    "deep blocks": DEF + "".join(" " * n + "if env:\n" for n in range(1, 300)),
    "huge program": DEF + f"    return '{'x' * 100_000}'\n",
    "many statements": "x = 1\n" * 501 + GOOD,
    "huge answer": GOOD + "x\n" * 20_000,
    "huge reply": "<think>" + "x" * 5_000_000 + "</think>" + GOOD,
}


@pytest.mark.parametrize("kind", USABLE)
def test_usable_kinds(kind):
    assert outcome(USABLE[kind]) == [1, 2, 3]


@pytest.mark.parametrize("kind", REJECTED)
def test_rejected_kinds(kind):
    assert outcome(REJECTED[kind]) == "rejected"


@pytest.mark.parametrize(
    "content",
    [
        GOOD,
        " " + GOOD,
        "Sure:\n" + fence(GOOD),
        "```python\n    return [1, 2, 3]\n```",
        '    """Improved version of `get_action_v1`."""\n' + GOOD,
        "plan = [1, 2]\n    return plan + [3]\n",
        "for a in [[1, 2, 3]]:\n        plan = a\n    return plan\n",
        "return [1, 2, 3]",
        "\n    def steps():\n        return [1, 2, 3]\n    return steps()\n",
        "    return steps()\n\n" + HELPER + "\nprint(get_action_v2(None))\n",
        "    return [1, 2, 3]\n\nif __name__ == '__main__':\n    print(1)\n",
        "    return [1, 2, 3]\n<|file_sep|>other.py\n" + DECOY,
    ],
)
def test_completions(content):
    assert outcome(content, "completion") == [1, 2, 3]


@pytest.mark.parametrize(
    ("mode", "content", "expected"),
    [
        ("chat", GOOD, [1, 2, 3]),  # nothing can run after a whole `return`
        ("chat", GOOD.rstrip(), "rejected"),  # `[1, 2, 3]` might have gone on with ` + rest`
        ("chat", fence(DECOY) + "Better:\n```python\n" + DEF + "    plan = []", "rejected"),
        ("chat", fence(DECOY.replace("v2", "v1")) + "```python\ndef get_action_v2(", "rejected"),
        ("chat", HELPED + "def steps():\n    plan = [1]\n", "rejected"),
        ("chat", GOOD + "def unused():\n    plan = [", [1, 2, 3]),
        ("chat", GOOD.rstrip() + "<|im_end|>more", [1, 2, 3]),
        ("completion", "    plan = [1]\n    # and then\n", "rejected"),
        ("completion", "    return [1, 2, 3]\n\n" + DEF + "    plan = [", [1, 2, 3]),
    ],
)
def test_cut_by_length(mode, content, expected):
    assert outcome(content, mode, "length") == expected


def test_reasoning_counts_only_without_content():
    assert outcome("No.", reasoning=GOOD) == "rejected"
    assert outcome("\n", reasoning=GOOD) == [1, 2, 3]


def test_names_are_inherited_from_the_best_parent_that_has_them():
    worse = "N = 3\ndef steps():\n    return [9]\n" + SEED
    better = "import math\nUNUSED = 1\n" + SEED + "def steps():\n    return [1, math.isqrt(4)]\n"
    reply = DEF + "    return steps() + [N]\n"
    assert outcome(reply, parents=[worse, better]) == [1, 2, 3]
    assert "UNUSED" not in parse(reply, parents=[worse, better])


def test_comments_stay_and_boilerplate_goes():
    code = (
        "import math\n\nN = 2  # turns\n\n\n# the plan\ndef get_action{}(env):\n{}    # why\n    return [N]\n"
    )
    reply = code.format("_v2", '    """Improved version of `get_action_v1`."""\n')
    assert parse(fence(reply)) == code.format("", "")
    reply = code.format("_v2", '    """Improved version of `get_action_v1`.\n\n    Turns.\n    """\n')
    assert parse(fence(reply)) == code.format("", '    """Turns."""\n')


@pytest.mark.parametrize("case", CANDIDATES, ids=lambda case: case["name"])
def test_ordinary_programs_pass_through_unchanged(case):
    def statements(source):
        return sorted(ast.dump(node) for node in ast.parse(source).body if not isinstance(node, ast.If))

    assert statements(parse(fence(case["source"]))) == statements(case["source"])


PIECES = [
    *(DEF, GOOD, HELPED, HELPER, "```", "```python", "<think>", "</think>", "<|im_end|>", "\n", "\n", "    "),
    *(
        "\t",
        "\r",
        "\f",
        "\0",
        "\ud800",
        "\xa0",
        "\u2028",
        "'''",
        '"',
        "(",
        ")",
        "\\",
        "#",
        "@",
        ";",
        ":",
        "é",
    ),
    *("return 1", "yield", "x = 1", "if x:", "else:", "import os", "class A", "get_action_v1", "It's so"),
    *('"""Improved version of get_action_v1"""', "from __future__ import annotations", "global x", "def"),
]


@settings(max_examples=500)
@given(
    st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=14).map("".join),
    st.sampled_from(["chat", "completion"]),
    st.sampled_from(["stop", "length"]),
)
def test_any_text_gives_a_storable_program_or_a_refusal(content, mode, finish_reason):
    try:
        source = parse(content, mode, finish_reason)
    except CandidateFailure as failure:
        assert failure.status is Status.UNPARSED
        assert str(failure).encode()
    else:
        assert "get_action" in compile(source.encode(), "<test>", "exec").co_names


@given(
    prose=st.lists(st.sampled_from(["Here's why:", "1. Turn (left", "**Note**", "# Plan", 'A "quote', ""])),
    fences=st.sampled_from([("```python", "```"), ("~~~", "~~~"), ("```", ""), ("", "")]),
    margin=st.sampled_from(["", "  ", "    "]),
    indent=st.sampled_from(["  ", "    ", "\t", "\xa0\xa0"]),
    newline=st.sampled_from(["\n", "\r\n"]),
    suffix=st.sampled_from(["", "_v2", "_v7"]),
)
def test_wrapping_never_changes_the_program(prose, fences, margin, indent, newline, suffix):
    code = "N = 3\ndef get_action{}(env):\n\tif env:\n\t\treturn []\n\treturn [1, 2, N]"
    lines = [margin + line for line in (fences[0], *code.format(suffix).split("\n"), fences[1])]
    content = newline.join([*prose, *lines, *prose]).replace("\t", indent)
    assert ast.dump(ast.parse(parse(content))) == ast.dump(ast.parse(code.format("")))
