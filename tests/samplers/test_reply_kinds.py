"""What a reply's program keeps and drops, in each form of program and each form of answer."""

import random
import zlib

import pytest
from endpoint import fenced
from helpers import write
from ordinary import DEMONSTRATIONS, PROGRAMS, generated

from funsearch.code.regions import fixed_text, without_markers
from funsearch.code.source import canonical
from funsearch.core import CandidateFailure, Reply
from funsearch.samplers.model.patches import apply_patches, find_patches
from funsearch.samplers.model.replies import parse_reply
from funsearch.samplers.model.whole import parse_whole_reply
from funsearch.spec.forms import OneFunction
from funsearch.spec.loader import load_spec

START, END = "# EVOLVE-BLOCK-START\n", "# EVOLVE-BLOCK-END\n"
SEED = "def solve(n):\n    return n\n"
HEAD = "import cmath\nTEN = 10\n@funsearch.run\ndef evaluate(n):\n    return solve(n)\n"
EVALUATOR = (
    "import runpy\ndef evaluate(path):\n    result = runpy.run_path(path)['solve'](4)\n    return result\n"
)
FORMS = ["single", "marked", "task", "bare"]


@pytest.fixture(scope="module")
def specs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kinds")
    evaluator = write(folder / "evaluator.py", EVALUATOR)
    files = {"task": ("a.py", START + SEED + END), "bare": ("b.py", SEED), "text": ("c.md", "Hi.\n")}
    files["c"] = ("d.c", "// #EVOLVE-BLOCK-START\nint a = 1;\n// #EVOLVE-BLOCK-END\nint b = 2;\n")
    return {
        "single": load_spec("s.py", [4], text=f"{HEAD}@funsearch.evolve\n{SEED}"),
        "marked": load_spec("m.py", [4], text=HEAD + START + SEED + END),
    } | {
        name: load_spec(write(folder / file, text), evaluator=evaluator)
        for name, (file, text) in files.items()
    }


def read(spec, content, parent=None):
    parent = parent or spec.seed
    if START in spec.seed and START not in parent:
        parent = START + parent + END
    if patches := find_patches(content):
        child = apply_patches(spec, parent, patches)
    elif isinstance(spec.form, OneFunction):
        child = parse_reply(Reply(content), "solve", spec.seed, [parent], prelude=spec.prelude)
    else:
        child = parse_whole_reply(spec, parent, Reply(content))
    assert fixed_text(child) == fixed_text(parent)
    return child


def result(source):
    names = {"__name__": "program", "print": pytest.fail}
    exec(source, names)
    return names["solve"](4)


def edit(search, replacement):
    return f"<<<<<<< SEARCH\n{search.rstrip()}\n=======\n{replacement.rstrip()}\n>>>>>>> REPLACE\n"


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_stays_whole_and_loses_only_its_demonstration(specs, name):
    rng, program = random.Random(zlib.crc32(name.encode())), PROGRAMS[name]
    for form in FORMS:
        code = program + rng.choice(DEMONSTRATIONS)
        parent = PROGRAMS[rng.choice(list(PROGRAMS))]
        marked = START + code + END if START in specs[form].seed else code
        answers = [(f"Here it is:\n{fenced(rng.choice([code, marked]))}\nIt is faster.", parent)]
        answers += [(edit(SEED, code), None)] * (rng.random() < 0.3)
        for content, shown in answers:
            assert canonical(read(specs[form], content, shown)) == canonical(program), (form, shown, content)


@pytest.mark.parametrize("form", FORMS)
def test_random_set_up_is_kept_from_a_reply_and_inherited_from_a_parent(specs, form):
    rng = random.Random(form)
    for _ in range(15):
        passages, solve = generated(rng)
        set_up = "".join(passages).replace('print("ready")', "pass")
        for code, parent in [(solve + set_up + rng.choice(DEMONSTRATIONS), None), (solve, set_up + SEED)]:
            assert result(read(specs[form], fenced(code), parent)) == result(set_up + solve), (code, parent)


REGISTRY = PROGRAMS["registry_below"]
USES_MOVES = "def solve(n):\n    return sum(m(n) for m in MOVES)\n"
# A parent, a reply, and what solve(4) must give.
INHERITANCE = {
    "import": (
        "from math import sqrt\n" + SEED,
        "from cmath import sqrt\ndef solve(n): return abs(sqrt(-n))",
        2,
    ),
    "one of two imports": (
        "from math import floor, sqrt\n" + SEED,
        "from cmath import sqrt\ndef solve(n): return floor(abs(sqrt(-n)))",
        2,
    ),
    "import over a function": (
        "def sqrt(x): return -1\n" + SEED,
        "from math import sqrt\ndef solve(n): return sqrt(n)",
        2,
    ),
    "star over a function": (
        "def sqrt(x): return -1\n" + SEED,
        "from math import *\ndef solve(n): return sqrt(n)",
        2,
    ),
    "function over an import": (
        "from math import floor, sqrt\n" + SEED,
        "def sqrt(x): return 7.5\ndef solve(n): return floor(sqrt(n))",
        7,
    ),
    "parent's star": ("from math import *\n" + SEED, "def solve(n): return sqrt(n)", 2),
    "one of two constants": (SEED + "A, B = 1, 2\n", "B = 5\ndef solve(n): return A + B", 6),
    "refilled table": ("T = []\nT.append(9)\n" + SEED, "T = [1]\ndef solve(n): return sum(T)", 1),
    "updated constant": ("K = 1\nK += 8\n" + SEED, "K = 2\ndef solve(n): return K", 2),
    "inherited table": ("T = []\ndef fill(): T.append(9)\nfill()\n" + SEED, "def solve(n): return sum(T)", 9),
    "extended table": ("T = [9]\n" + SEED, "T.append(1)\ndef solve(n): return sum(T)", 10),
    "inherited registry": (REGISTRY, USES_MOVES, 13),
    "extended registry": (REGISTRY, USES_MOVES + "@move\ndef zero(x): return 100", 113),
    "changed registration": (REGISTRY, USES_MOVES + "@move\ndef double(x): return 100", 105),
    "new registry": (REGISTRY, "MOVES = [abs]\n" + USES_MOVES, 4),
    "stale wrapper": (PROGRAMS["wrapped_afterwards"], "def solve(n): return 3", 3),
    "stale attribute": (
        PROGRAMS["attribute_on_function"],
        "def solve(n): return solve.calls\nsolve.calls = 1",
        1,
    ),
    "constant from a new helper": (
        "def f(): return 1\nK = f()\n" + SEED,
        "def solve(n): return K\ndef f(): return 8",
        8,
    ),
    "constant from an old helper": (SEED + "def f(): return 3\n", "K = f()\ndef solve(n): return K", 3),
    "constant from an old table": (SEED + "T = []\nT.append(3)\n", "K = sum(T)\ndef solve(n): return K", 3),
    "reply's own order": (
        "K = 1\ndef f(): return 1\n" + SEED + "J = 2\n",
        "def f(): return 5\nK = f()\ndef solve(n): return K + J",
        7,
    ),
    "helper left as it is": ("def f(): return 3\n" + SEED, "def f():\n    ...\ndef solve(n): return f()", 3),
    "set-up of inherited code": (
        "import random\nrandom.seed(1)\nK = random.randrange(10**9)\n" + SEED,
        "def solve(n): return K",
        random.Random(1).randrange(10**9),
    ),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("kind", INHERITANCE)
def test_a_parent_fills_gaps_and_never_shadows_the_reply(specs, form, kind):
    parent, code, right = INHERITANCE[kind]
    assert result(read(specs[form], fenced(code), parent)) == right


DOUBLE = "def solve(n):\n    return 2 * n\n"
FENCES = {
    "only closed": f"# ```python\n{DOUBLE}```\n\nDoubling should help here.\n",
    "only opened": f"Try this:\n```python\n{DOUBLE}",
    "opened twice": f"```python\n{SEED}Or rather:\n```python\n{DOUBLE}```\n",
    "closed twice": f"```python\n{DOUBLE}```\n```\nThat is all.",
    "opened after prose": f"Here it is: ```python\n{DOUBLE}```\nDone.",
    "inside a wrapper": f"```markdown\nHere:\n```python\n{DOUBLE}```\n```",
    "output after it": f"{fenced(DOUBLE)}\nIt prints:\n```\n8\n```",
    "usage after it": fenced(DOUBLE)
    + "\n"
    + fenced("from program import solve\nvalues = [1, 2]\nprint(solve(values[0]))"),
    "import before it": fenced("import math") + "\n" + fenced("def solve(n): return math.isqrt(16 * n)"),
    "helper after it": fenced("def solve(n): return f(n)") + "\n" + fenced("def f(n): return 2 * n"),
    "another idea after it": fenced("def f(): return 2\ndef solve(n): return f() * n")
    + "\nAnother idea:\n"
    + fenced("def f(): return 3\ndef other(n): return f() * n"),
    "registration after it": fenced("T = []\ndef add(f): T.append(f)\ndef solve(n): return T[0](n)")
    + "\n"
    + fenced("@add\ndef twice(n): return 2 * n"),
    "the old one quoted after it": f"{fenced(DOUBLE)}\nCompare the original:\n{fenced(SEED)}",
    "markers that nobody asked for": fenced(START + DOUBLE + END),
    "a later version that wraps it": fenced(DOUBLE + "def other_V2(n): return solve(n) + 1"),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("kind", FENCES)
def test_the_answer_is_found_among_any_fences(specs, form, kind):
    assert result(read(specs[form], FENCES[kind])) == 8


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "broken", ["K = (4", "K: int = 4 +", "K[0] = (4", "for i in (1, 2:\n    K.append(i)"]
)
def test_a_broken_statement_that_is_needed_is_refused(specs, form, broken):
    with pytest.raises(CandidateFailure, match="sets `K` does not parse"):
        read(specs[form], fenced(f"{broken}\ndef solve(n): return K"), "K = [1]\n" + SEED)
    assert result(read(specs[form], fenced(f"{broken}\n{DOUBLE}"))) == 8


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "trial", ["search = Search(10**9)\nbest = search.run(sphere)\nprint(best)", "log.info('%s', solve(None))"]
)
def test_a_trial_of_a_helper_or_through_a_logger_is_dropped(specs, form, trial):
    program = (
        "import logging\nlog = logging.getLogger('x')\n"
        "class Search:\n    def __init__(self, size, step=1): self.size = size\n"
        "    def run(self, f): return f(self.size)\n"
        "def solve(n):\n    log.debug('start')\n    return Search(n).run(abs)\n"
    )
    code = program + "def sphere(x): return x\n" * ("sphere" in trial) + trial
    assert canonical(read(specs[form], fenced(code))) == canonical(program)


@pytest.mark.parametrize("form", ["single", "marked"])
def test_set_up_may_use_the_specs_names(specs, form):
    code = f"cmath.tau = TEN\n{DOUBLE}"
    assert canonical(read(specs[form], fenced(code + "env.reset()"))) == canonical(code)


def test_a_class_is_not_replaced_by_a_version_or_a_later_idea(specs):
    old, new = "class solve:\n    size = 0\n", "class solve:\n    size = 1\n"
    for content in (
        fenced(new + "def solve_V2(f): return solve()"),
        f"{fenced(new)}\n{fenced('class Walker: pass')}",
    ):
        assert canonical(read(specs["task"], content, old)) == canonical(new)


MEAN = "statistics.mean([n, 2]) + OFFSET"
PLACES = {
    "top": "import math\n{}" + START + "def solve(n):\n    return {}\n" + END,
    "function": "import math\n{}def solve(n):\n    " + START + "    return {}\n    " + END,
    "class": "import math\n{}class A:\n    "
    + START
    + '    def f(self, n):\n        "Doc."\n        return {}\n    '
    + END
    + "def solve(n):\n    return A().f(n)\n",
}


@pytest.mark.parametrize("place", PLACES)
def test_a_block_gets_what_it_needs_from_above_it(specs, place):
    parent = PLACES[place].format("", "n")
    new = PLACES[place].format("import statistics\nimport no_such_module\nOFFSET = 5\n", MEAN)
    answers = [
        fenced(new),
        edit("import math", "import math\nimport statistics") + edit("return n", f"return {MEAN[:-6]}5"),
    ]
    answers += [fenced("import statistics\nOFFSET = 5\n" + without_markers(PLACES[place].format("", MEAN)))]
    for content in answers:
        assert result(read(specs["task"], content, parent)) == 8


def test_fixed_code_is_not_carried_into_a_block(specs):
    parent = f"import random\nrandom.seed(1)\nK = 1\n{START}def solve(n):\n    return K\n{END}"
    assert read(specs["task"], fenced(parent.replace("1", "2")), parent) == parent


@pytest.mark.parametrize("form", ["task", "bare"])
@pytest.mark.parametrize(
    "main",
    ["print(solve({}))\n", "if __name__ == '__main__':\n    print(solve({}))\n", "result = solve({})\n"],
)
def test_a_script_keeps_its_main_part(specs, form, main):
    parent = SEED + main.format(1)
    assert canonical(read(specs[form], fenced(DOUBLE + main.format(2)), parent)) == canonical(
        DOUBLE + main.format(2)
    )
    assert canonical(read(specs[form], fenced(DOUBLE), parent)) == canonical(DOUBLE + main.format(1))


FORM = "Reply so:\n```\nA: 3\n```\nThen stop.\n"


@pytest.mark.parametrize(
    ("parent", "content", "right"),
    [
        (FORM.replace("3", "1"), f"```markdown\n{FORM}```", FORM),
        (FORM.replace("3", "1"), f"Here:\n```\n{FORM}```\nIt is shorter.", FORM),
        (FORM.replace("3", "1"), FORM, FORM),
        (FORM.replace("3", "1"), f"```md\n{FORM}```\nbecomes\n```md\n{FORM}Go.\n```", FORM + "Go.\n"),
        ("Hi.\n", f"````\n{FORM}````", FORM),
        ("Hi.\n", f"```markdown\n{FORM}```", FORM),
        ("Hi.\n", "```md\nUse\n```json\n{}\n```\n```", "Use\n```json\n{}\n```\n"),
        ("Hi.\n", "```\nEnd with\n<answer>3</answer>\n```", "End with\n<answer>3</answer>\n"),
        ("Task\n====\nOld.\n", edit("Task\n====\nOld.", "Task\n====\nNew."), "Task\n====\nNew.\n"),
    ],
)
def test_a_text_keeps_its_own_fences_and_tags(specs, parent, content, right):
    assert read(specs["text"], content, parent) == right


@pytest.mark.parametrize("sign", ["// #", "// # ", "//#", "/* # ", "-- # ", "## "])
def test_a_marker_may_have_two_comment_signs(specs, sign):
    parent = specs["c"].seed.replace("// #", sign)
    reply = parent.replace("= 1", "= 5").replace("= 2", "= 9")
    assert read(specs["c"], f"```c\n{reply}```", parent) == parent.replace("= 1", "= 5")


def test_the_text_behind_a_digest_keeps_its_released_form(specs):
    assert fixed_text(specs["c"].seed) == "// #EVOLVE-BLOCK-START #EVOLVE-BLOCK-END int b = 2;"


def test_an_edit_may_end_inside_a_line_after_a_blank_one(specs):
    parent = "def solve(n):\n    k = 1\n\n    return k * n  # scaled (see notes)\n"
    search = "    k = 1\n\n    return k * n  # scaled"
    assert result(read(specs["task"], edit(search, search.replace("1", "3")), parent)) == 12


def test_edits_that_overlap_are_named(specs):
    with pytest.raises(CandidateFailure, match="overlaps"):
        read(specs["task"], edit("return n", "return 2") + edit(SEED, DOUBLE))
