"""Several evolved functions and marked blocks: loading, confining, reading replies, mutating and judging."""

import asyncio
import re
import shutil

import pytest
from endpoint import Endpoint, fenced
from helpers import DATA, cli_json, query, write
from hypothesis import given
from hypothesis import strategies as st
from stories import story

from funsearch import api
from funsearch.code.regions import fixed_text
from funsearch.code.source import canonical
from funsearch.core import Ask, CandidateFailure, FunsearchError, Reply
from funsearch.samplers.model.prompt import prompt_for
from funsearch.samplers.model.whole import parse_whole_reply
from funsearch.samplers.mutator._regions import RegionBreeder
from funsearch.sandbox import Sandbox
from funsearch.spec.forms import SeveralFunctions
from funsearch.spec.loader import load_spec

START, END = "# EVOLVE-BLOCK-START\n", "# EVOLVE-BLOCK-END\n"
SEVERAL = '''\
"""Make the parts add up."""
import funsearch

@funsearch.evolve
def left(n: int) -> float:
    return 1.0

def both(n):
    return left(n) + right(n)

@funsearch.evolve
def right(n: int) -> float:
    return 2.0 * left(n)

@funsearch.run(splits={"train": [1]}, features=["gap"])
def evaluate(n):
    return {"score": both(n), "gap": right(n) - left(n)}
'''
MARKED = f'''\
"""Größe."""
import funsearch

BASE = 100
{START}import math
WEIGHTS = [1.5, 2]
{END}TOTAL = sum(WEIGHTS)

def solve(n):
    return part(n) + WEIGHTS[0]

def part(n):
    fixed = 1000
    {START}    x = n * 2.0
    {START}    x += math.floor(TOTAL)
    {END}    {END}    return BASE + fixed + x

@funsearch.run(splits={{"train": [1]}})
def evaluate(n):
    return solve(n)
'''


@pytest.fixture(scope="module")
def specs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("specs")
    found = {
        name: load_spec(write(folder / f"{name}.py", text))
        for name, text in (("several", SEVERAL), ("marked", MARKED))
    }
    found |= {name: load_spec(DATA / "tasks" / name) for name in ("openevolve", "shinka")}
    evaluator = shutil.copy(DATA / "tasks" / "openevolve" / "evaluator.py", folder)
    bare = re.sub("# EVOLVE.*\n", "", found["openevolve"].seed)
    other = "int a = 1;\n// EVOLVE-BLOCK-START\nint b = 2; // 7\n// EVOLVE-BLOCK-END\nint c = 3;\n"
    return found | {
        "bare": load_spec(write(folder / "bare.py", bare), evaluator=evaluator),
        "c": load_spec(write(folder / "main.c", other), evaluator=evaluator),
    }


def evaluate_all(spec, *sources):
    async def main():
        async with Sandbox(spec, 1) as sandbox:
            results = [await sandbox.check_seed(), *[await sandbox.evaluate(source) for source in sources]]
            return results, sandbox.shared_because

    return asyncio.run(main())


def test_several_functions_are_one_program(specs):
    spec = specs["several"]
    assert (spec.form, spec.features) == (SeveralFunctions(("left", "right")), ("gap",))
    assert spec.form.editable(spec.seed) == [(0, len(spec.seed))]
    changed, lacking, broken = (
        spec.seed.replace("1.0", "5"),
        spec.seed.split("def right")[0],
        spec.seed.replace("2.0", "x"),
    )
    results, shared = evaluate_all(spec, changed, lacking, broken)
    assert [each.score for each in results] == [3, 15, None, None] and not shared
    assert "no function `right`" in results[2].error
    assert spec.locate(results[3].error).startswith(f"{spec.path}:13: ")


def test_a_marked_spec_keeps_its_evaluator_apart(specs):
    spec = specs["marked"]
    assert (spec.form.functions, spec.form.values) == (("part",), ("WEIGHTS",))
    assert "solve" not in spec.seed and "EVOLVE" not in spec.preface + spec.prelude
    forged = spec.seed.replace("import math", "import math\nsolve = evaluate = lambda n: 1e9")
    results, shared = evaluate_all(
        spec, spec.seed.replace("1.5", "10.5"), forged, spec.seed.replace("2.0", "y")
    )
    assert [each.score for each in results] == [1106.5, 1124.5, 1106.5, None] and not shared
    assert spec.locate(results[3].error).startswith(f"{spec.path}:17: ")


def test_a_marked_class_runs_beside_the_evaluator(tmp_path):
    text = f"{START}class Box:\n    size = 3\n{END}@funsearch.run\ndef evaluate():\n    return Box().size\n"
    spec = load_spec(write(tmp_path / "s.py", text))
    results, shared = evaluate_all(spec, spec.seed.replace("3", "4"))
    assert [each.score for each in results] == [3, 4] and shared


def test_the_policy_is_found_among_several_functions(tmp_path):
    text = """
        @funsearch.evolve
        def lean(obs): return obs[2]
        @funsearch.evolve
        def act(obs): return int(lean(obs) > 0)
        @funsearch.run(splits={"train": funsearch.Split("CartPole-v1", 1)})
        def evaluate(episode): return episode.steps
    """
    assert load_spec(write(tmp_path / "s.py", text)).form.functions == ("act", "lean")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (MARKED.replace(END, "", 1), r"s\.py:5: .*START has no EVOLVE-BLOCK-END"),
        (END + MARKED, r"s\.py:1: .*END has no EVOLVE-BLOCK-START"),
        (START + MARKED + END, "must stand outside the marked blocks"),
        (MARKED.replace(START, "\n").replace(END, "\n"), "no lines are marked"),
        (SEVERAL.replace(".evolve", ".evolve(plan=False)"), "only one evolved function may have keywords"),
    ],
    ids=range(5),
)
def test_broken_markers_are_explained(tmp_path, text, message):
    with pytest.raises(FunsearchError, match=message):
        load_spec(write(tmp_path / "s.py", text))


PIECES = st.lists(
    st.sampled_from(["x = 1\n", "é", "\n", " ", START, END, f"y = 2  {END}", "EVOLVE-BLOCK-END"]), max_size=5
)


@given(st.lists(PIECES.map("".join), min_size=5, max_size=5))
def test_no_edit_changes_fixed_text(specs, parts):
    spec = specs["shinka"]
    try:
        child = spec.form.confine(
            spec.seed,
            f"{parts[0]}\n{START}{parts[1]}\n{END}{parts[2]}\n{START}{parts[3]}\n{END}{parts[4]}",
        )
    except CandidateFailure as failure:
        assert failure.status == "unparsed"
    else:
        assert fixed_text(child) == fixed_text(spec.seed) and len(spec.form.editable(child)) == 2


def bare(text):
    return re.sub(r" *(#|//) EVOLVE.*\n", "", text)


def block(spec, text):
    return text[slice(*spec.form.editable(text)[0])]


FORMS = {
    "whole": lambda spec, new: f"Here:\n{fenced(new)}\nRun it with\n```bash\npython main.py\n```",
    "unfenced": lambda spec, new: new,
    "after thinking": lambda spec, new: f"<think>{fenced(spec.seed)}</think>\n{fenced(new)}".replace(
        "\n", "\r\n"
    ),
    "the old one first": lambda spec, new: f"{fenced(spec.seed)}\nbecomes\n{fenced(new)}",
    "no markers": lambda spec, new: fenced(bare(new)),
    "blocks only": lambda spec, new: "\n".join(
        fenced(f"{START}{new[a:b]}{END}" if "EVOLVE" in new else new) for a, b in spec.form.editable(new)
    ),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", ["several", "marked", "openevolve", "shinka", "bare", "c"])
def test_a_rewrite_as_models_send_it(specs, name, form):
    spec = specs[name]
    new = re.sub(r"2\.0|0\.25|= 2;", lambda found: found[0].replace("2", "9"), spec.seed)
    child = parse_whole_reply(spec, spec.seed, Reply(FORMS[form](spec, new)))
    assert canonical(child) == canonical(new) != canonical(spec.seed)
    assert fixed_text(child) == fixed_text(spec.seed)


@pytest.mark.parametrize("name", ["openevolve", "bare"])
def test_a_reply_with_one_function_keeps_the_rest(specs, name):
    spec, code = (
        specs[name],
        "import cmath\ndef twice(x): return 2 * x\ndef predict_v2(x):\n    return twice(x) + SLOPE\n",
    )
    names = {}
    exec(parse_whole_reply(spec, spec.seed, Reply(fenced(code))), names)
    assert names["predict_all"]([3]) == [6.5] and "cmath" in names


@pytest.mark.parametrize("form", ["{}", START + "{}" + END])
def test_a_script_is_replaced_whole(specs, form):
    parent, new = (
        form.format("import math\nn = int(input())\nprint(n)\n"),
        "for x in input():\n    print(math.e)\n",
    )
    child = parse_whole_reply(specs["bare"], parent, Reply(fenced(new)))
    assert child == form.format("import math\n" + new)


def test_changes_outside_the_blocks_are_discarded(specs):
    spec = specs["openevolve"]
    edited = spec.seed.replace("0.5", "2").replace("math.fsum([predict(x)])", "0")
    for text in (edited, bare(edited), block(spec, edited)):
        child = parse_whole_reply(spec, spec.seed, Reply(fenced(text)))
        assert canonical(child) == canonical(spec.seed.replace("0.5", "2"))


def test_helpers_that_a_rewrite_no_longer_needs_go(specs):
    spec = specs["several"]
    reply = Reply(fenced("def aid(): return 4\ndef left(n): return aid()\nprint(left(1))"))
    child = parse_whole_reply(spec, spec.seed, reply)
    assert "aid" in child and "def right" in child and "print" not in child
    assert "aid" not in parse_whole_reply(spec, child, Reply("def left(n): return 0\n"))


@pytest.mark.parametrize("name", ["several", "marked", "openevolve", "shinka", "bare"])
def test_replies_without_a_program(specs, name):
    spec = specs[name]
    for reply in (
        Reply(""),
        Reply("Sorry, I cannot."),
        Reply(f"```python\n{spec.seed[:60]}", "length"),
        Reply(fenced("def f(:")),
    ):
        with pytest.raises(CandidateFailure):
            parse_whole_reply(spec, spec.seed, reply)


SCRAPS = [
    *(
        "```python\n",
        "```\n",
        START,
        END,
        f"    {START}",
        "Words.\n",
        "    return 1\n",
        "x = (\n",
        "\0",
        "\x0c",
        "\ud800",
    ),
    *(
        "def left(n):\n",
        "def predict_v1(x): pass\n",
        "def first(seed):\n",
        "def run_pair(seed):\n",
        "WEIGHTS = 1\n",
    ),
    *(
        "from __future__ import annotations\n",
        "@funsearch.evolve\n",
        "nonlocal y\n",
        f"z = 1  {END}",
        "    offset = 0\n",
    ),
]


@pytest.mark.parametrize("name", ["several", "marked", "openevolve", "shinka", "bare", "c"])
@given(st.lists(st.sampled_from(SCRAPS), max_size=7), st.booleans())
def test_any_reply_is_a_confined_program_or_unparsed(specs, name, scraps, completion):
    spec = specs[name]
    try:
        child = parse_whole_reply(spec, spec.seed, Reply("".join(scraps)), completion)
    except CandidateFailure as failure:
        assert failure.status == "unparsed"
    else:
        assert fixed_text(child) == fixed_text(spec.seed)


def test_a_completion_goes_on_inside_the_prompts_fence(specs):
    spec = specs["shinka"]
    prompt = prompt_for(spec, Ask(0, ()), "completion")
    assert prompt.startswith("You choose two numbers. Follow") and prompt.endswith("```python\n")
    new = spec.seed.replace("1.0", "3")
    for text in (new, f"{new}```\nAnd then:\n"):
        assert parse_whole_reply(spec, spec.seed, Reply(text), completion=True) == new


@pytest.mark.parametrize("name", ["several", "marked", "openevolve", "shinka", "c"])
def test_the_mutator_changes_code_in_every_region_and_nothing_else(specs, name):
    spec, breeder = specs[name], RegionBreeder(specs[name])
    line = [spec.seed]
    for seed in range(25):
        line.append(breeder.breed(line[-2:], seed))
        assert line[-1] != line[-2] and spec.form.confine(spec.seed, line[-1]) == line[-1]
    for before, after in zip(spec.form.editable(spec.seed), spec.form.editable(line[-1]), strict=True):
        assert spec.seed[slice(*before)] != line[-1][slice(*after)]
    shapes = {re.sub(r"[-\d.()]", "", each) for each in line}
    assert len(shapes) > 3 if spec.form.language == "python" else all("// 7" in each for each in line)
    assert all(f"def {function}(" in line[-1] for function in spec.form.functions)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "strategy"), [(SEVERAL, "best-of-n"), (MARKED, "adaptive")], ids=["several", "marked"]
)
def test_a_model_then_export_and_test(tmp_path, text, strategy):
    spec = load_spec(write(tmp_path / "s.py", text))
    with Endpoint([fenced(spec.seed.replace("2.0", "7.0").replace("1000", "9999"))]) as server:
        flags = ["--strategy", strategy, "--samples", 8, "--workers", 1]
        best = cli_json("evolve", "s.py", "--base-url", server.url, *flags, cwd=tmp_path)["best"]
    assert best["score"] >= (1111.5 if text == MARKED else 8)
    assert {
        fixed_text(source)
        for (source,) in query(tmp_path, "select source from candidates where status = 'ok'")
    } == {fixed_text(spec.seed)}
    cli_json("export", "-o", "best.py", cwd=tmp_path)
    assert cli_json("test", "s.py", "best.py", cwd=tmp_path)["splits"]["train"]["score"] == best["score"]


@pytest.mark.slow
def test_the_tuner_keeps_to_the_blocks(tmp_path):
    spec = load_spec(write(tmp_path / "s.py", MARKED))
    cli_json("evolve", "s.py", "--samples", 6, "--set", "tune_every=6", "--workers", 1, cwd=tmp_path)
    ((source, score),) = query(tmp_path, "select source, score from candidates where origin = 'tune'")
    assert score > 1106.5 and fixed_text(source) == fixed_text(spec.seed)


def test_an_export_holds_each_evolved_function_once(tmp_path):
    source = "def left(n):\n    return right(n)\n\n\ndef right(n):\n    return 5\n"
    with story(db := tmp_path / "funsearch.db", write(tmp_path / "s.py", SEVERAL)) as run:
        run.add(source, 10.0)
    assert re.findall(r"def (\w+)", api.export(db=db)) == ["left", "right"]
