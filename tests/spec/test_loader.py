import ast
import json
import pickle

import pytest
from helpers import GUESS, write
from hypothesis import given
from hypothesis import strategies as st

from funsearch.code.outline import join, outline
from funsearch.code.source import canonical
from funsearch.core import FunsearchError, UsageError
from funsearch.spec.inputs import parse_inputs
from funsearch.spec.kinds import PolicyTask
from funsearch.spec.loader import bundled, load_spec

FULL = '''\
"""Größe zählt: 日本語."""
import math
import funsearch

LIMIT = 3  # shown to the model
SPLITS = {"train": [1, 2], "ood": [int(funsearch.option("far", "9"))]}


def helper(x):
    return x + LIMIT


@funsearch.evolve
def priority(x: int) -> float:
    """Four spaces and a docstring."""
    return helper(x) if x < 5 else priority(x - 5)


TABLE = [priority(i) for i in range(10)]


@funsearch.run(splits=SPLITS)
def evaluate(n):
    return TABLE[n] * math.e**0


if __name__ == "__main__":
    raise SystemExit("not when loaded")
'''


def test_the_model_and_the_candidate_see_only_their_parts(tmp_path):
    spec = load_spec(write(tmp_path / "full.py", FULL))
    assert spec.preface == '"""Größe zählt: 日本語."""\nimport math\n\nLIMIT = 3  # shown to the model\n'
    assert spec.seed.startswith('def priority(x: int) -> float:\n    """Four spaces')
    assert "def helper" in spec.prelude
    assert not [
        word for word in ("SPLITS", "evaluate", "funsearch", "TABLE", "__main__") if word in spec.prelude
    ]


def test_statements_after_the_evolved_function_see_the_candidate(tmp_path):
    spec = load_spec(write(tmp_path / "full.py", FULL))
    assert spec.judge()(6) == 4
    assert spec.judge(lambda x: -x)(6) == -6


def test_options(tmp_path):
    path = write(tmp_path / "full.py", FULL)
    assert load_spec(path, options={"far": "7"}).splits["ood"] == [7]
    assert load_spec(path, options={"far": "7"}).digest != load_spec(path).digest
    with pytest.raises(UsageError, match="Did you mean 'far'"):
        load_spec(path, options={"farr": "7"})


@pytest.mark.parametrize(
    "save",
    [
        lambda text: b"\xef\xbb\xbf" + text.encode(),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.replace("    ", "\t").encode(),
        lambda text: text.rstrip().encode(),
        lambda text: text.replace("\n\n\n", "\n\x0c\n# \u2028 \n").encode(),
    ],
)
def test_a_spec_as_people_save_it(tmp_path, save):
    clean = load_spec(write(tmp_path / "clean.py", FULL))
    path = tmp_path / "my spec ü.py"
    path.write_bytes(save(FULL))
    spec = load_spec(path)
    assert (spec.digest, canonical(spec.seed), spec.judge()(6)) == (clean.digest, canonical(clean.seed), 4)


@pytest.mark.parametrize(
    ("header", "run", "evolve"),
    [
        ("", "@funsearch.run()", "@funsearch.evolve(\n)"),
        ("import funsearch as fs\n", "@fs.run", "@fs.evolve"),
        ("from funsearch import evolve, run as score\n", "@score", "@evolve"),
        ("", "# @funsearch.run", "#@funsearch.evolve"),
    ],
)
def test_spellings_of_the_decorators(tmp_path, header, run, evolve):
    text = header + GUESS.replace("@funsearch.run", run).replace("@funsearch.evolve", evolve)
    spec = load_spec(write(tmp_path / "s.py", text), [1])
    assert spec.seed == 'def guess(n: int) -> float:\n  """Returns a guess."""\n  return 0.0\n'
    assert spec.judge()(1) == -42


def test_system_prompt(tmp_path):
    text = '## system prompt (mine)\n"""Be brief."""\n### END SYSTEM PROMPT\n' + GUESS
    spec = load_spec(write(tmp_path / "s.py", text))
    assert (spec.system_prompt, spec.preface) == ("Be brief.", '"""Guess the number."""\n')


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (GUESS.replace("- 42)", "- 42"), r"s\.py:6: SyntaxError"),
        (GUESS + "import nowhere\n", r"s\.py:13: ModuleNotFoundError"),
        (GUESS + "raise SystemExit(0)\n", r"s\.py:13: SystemExit"),
        (GUESS + "return 1\n", r"s\.py:13: SyntaxError"),
        (GUESS.replace("@funsearch.run\n", ""), "no top-level function is marked @funsearch.run"),
        (GUESS + "@funsearch.run\ndef again(n): return 1\n", r"s\.py:14: a second function"),
        (GUESS.replace(".run", ".run(split={})"), r"s\.py:4: .*Did you mean 'splits'"),
        (GUESS.replace(".run", ".run(fuel=-1)"), r"s\.py:4: .*fuel must be a positive"),
        (GUESS.replace(".run", ".run(fuel=0.5)"), r"s\.py:4: .*fuel must be at least 1"),
        (GUESS.replace(".run", ".run(search=3)"), r"s\.py:4: .*search must be a dictionary"),
        (GUESS.replace(".run", ".run(methods=['ppo'])"), r"s\.py:4: .*methods must be a dictionary"),
        (GUESS.replace(".run", ".run(sized=[8, 16])"), r"s\.py:4: .*sized must be a function"),
        (GUESS.replace(".run", ".run(sizes=8)"), r"s\.py:4: .*sizes must be a list"),
        (GUESS.replace(".evolve", ".evolve(blocks=['n'])"), r"s\.py:9: .*must be a funsearch.Blocks"),
        (GUESS + "funsearch.Blocks(helpers=[dict])\n", r"s\.py:13: .*source of the helper"),
        (GUESS + "funsearch.Split('Maze', first_seed='7')\n", r"s\.py:13: .*first_seed must be a whole"),
        (GUESS + "x = " + "1 + " * 300 + "1\n", r"s\.py:13: .*nested more than 200"),
        (GUESS + "x = " + "-" * 100_000 + "1\n", "nested more than 200"),
        (GUESS + "x = '\0'\n", "null bytes"),
        ("", "no top-level function"),
    ],
    ids=range(20),
)
def test_a_broken_spec_names_file_line_and_cause(tmp_path, text, message):
    with pytest.raises(FunsearchError, match=message):
        load_spec(write(tmp_path / "s.py", text))


def test_other_encodings_and_huge_files_are_refused(tmp_path):
    (path := tmp_path / "s.py").write_bytes((GUESS + "# é\n").encode("latin-1"))
    with pytest.raises(FunsearchError, match=r"s\.py:13: this is not UTF-8"):
        load_spec(path)
    path.write_bytes(b"#" * 10_000_001)
    with pytest.raises(FunsearchError, match="larger than the limit"):
        load_spec(path)


def test_each_spec_has_its_own_neighbours_and_they_count_as_part_of_it(tmp_path):
    specs = []
    for number in (1, 22):
        write(tmp_path / str(number) / "envs" / "__init__.py", f"N = {number}\n")
        specs.append(load_spec(write(tmp_path / str(number) / "s.py", GUESS + "from envs import N\n")))
    assert [spec.namespace["N"] for spec in specs] == [1, 22]
    assert specs[0].digest != specs[1].digest


def test_a_package_that_gymnasium_will_import_later_counts_too(tmp_path):
    path, digests = write(tmp_path / "s.py", GUESS + 'ENTRY_POINT = "envs.pole:Pole"\n'), set()
    for length in (1, 2, "2  # the same"):
        write(tmp_path / "envs" / "pole.py", f"LENGTH = {length}\n")
        digests.add(load_spec(path).digest)
    assert len(digests) == 2


def test_plain_splits_stay_out_of_the_prompt_and_the_candidate(tmp_path):
    head = 'N, M = 5, 6\nFAR = [100]\nSPLITS = {"train": [N], "ood": FAR}\n'
    text = head + GUESS.replace(".run", ".run(splits=SPLITS)").replace("0.0", "N")
    spec = load_spec(write(tmp_path / "s.py", text))
    assert "100" not in spec.preface + spec.prelude and "N, M" in spec.preface


@pytest.mark.parametrize("name", bundled())
def test_the_splits_of_a_bundled_spec_share_no_seed(name):
    spec = load_spec(name)
    if isinstance(spec.kind, PolicyTask):
        others = [
            set(split.seeds) for other, split in spec.splits.items() if other in ("heldout", "validation")
        ]
        assert not set(spec.episodes("train").seeds).union(*others) & set(spec.episodes("ood").seeds)
    else:
        assert not [value for value in spec.splits.get("ood", ()) if value in spec.split("train")]


STATEMENTS = [
    "x = 1",
    "a = 1; b = 'é'",
    "# comment\ny = '''\n@funsearch.evolve\ndef fake(): pass\n'''",
    "def other(n):\n\treturn n  # tab",
    "class K:\n    def guess(self):\n        return 1",
    "z = [\n1,\n  2]",
    "if True:\n  w = 1 + \\\n 2",
]


@given(st.lists(st.sampled_from(STATEMENTS)), st.integers(0, 9), st.sampled_from([" ", "  ", "    ", "\t"]))
def test_splicing_keeps_every_other_statement_to_the_letter(statements, place, indent):
    function = f'def guess(n):\n{indent}"""Doc."""\n{indent}return n  # end'
    before, after = statements[:place], statements[place:]
    parts = outline("\n".join([*before, "@funsearch.evolve(\n)\n" + function, *after]) + "\n")
    assert join(parts) == "\n".join([*before, function, *after]) + "\n"
    assert [join([each]) for each in parts if each.roles] == [function + "\n"]
    ast.parse(join(parts))


@pytest.mark.parametrize(
    ("text", "inputs"),
    [
        ("8", [8]),
        ("8,9, 10,", [8, 9, 10]),
        ("0.5,-1", [0.5, -1]),
        ("(8,4)", [(8, 4)]),
        ("(8,4),(9,5)", [(8, 4), (9, 5)]),
        ("[[8, 4]]", [(8, 4)]),
        ('{"n": true}', [{"n": True}]),
        ("OR3,7", ["OR3", 7]),
    ],
)
def test_inputs_as_typed(text, inputs):
    assert parse_inputs(text) == inputs


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_input_files(tmp_path, encoding):
    (tmp_path / "my in.json").write_text(json.dumps([[1, 2], "é"], ensure_ascii=False), encoding)
    (tmp_path / "in.pickle").write_bytes(pickle.dumps([{1}]))
    assert parse_inputs(str(tmp_path / "my in.json")) == [(1, 2), "é"]
    assert parse_inputs(str(tmp_path / "in.pickle")) == [{1}]


@pytest.mark.parametrize(
    ("text", "cause"),
    [("[1,\n2,,]", r"in\.json:2"), ("[" * 99_999, "not usable"), ("[]", "no inputs")],
    ids=range(3),
)
def test_bad_input_files(tmp_path, text, cause):
    with pytest.raises(FunsearchError, match=cause):
        parse_inputs(str(write(tmp_path / "in.json", text)))


def test_inputs_are_unpacked_to_fit_the_evaluator(tmp_path):
    two = load_spec(
        write(tmp_path / "s.py", GUESS.replace("evaluate(n: int)", "evaluate(n, w)").replace("42", "w"))
    )
    assert two.judge()((1, 5)) == two.judge()({"n": 1, "w": 5}) == -5
    none = load_spec(write(tmp_path / "t.py", GUESS.replace("evaluate(n: int)", "evaluate(n=1)")))
    assert [none.judge()(value) for value in none.split("train")] == [-42]
