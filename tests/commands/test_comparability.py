"""Which edits of a spec leave stored runs and results comparable, and which do not."""

import pytest
from helpers import query, write

from funsearch import api
from funsearch.core import FunsearchError
from funsearch.spec.identity import identity_of
from funsearch.spec.loader import load_spec

QUIET = {"workers": 1, "notify": lambda _: None}
FIT = '''"""Fit a line."""
import math
import statistics
from pathlib import Path

import funsearch
import loss

HERE = Path(__file__).parent
WEIGHT = float(funsearch.option("weight", "1"))
FAR = int(funsearch.option("far", "9"))


def double(x):
    return 2 * x


@funsearch.evolve
def guess(x):
    return double(x) + 1.0


def offset():
    return float((HERE / "offset.txt").read_text())


SLOPE = float((HERE / "slope.txt").read_text())
OOD = [int((HERE / "far.txt").read_text()), FAR]


@funsearch.run(splits={"train": [1, 2], "ood": OOD})
def evaluate(x):
    """Closer is better."""
    return -WEIGHT * loss.of(statistics.fmean([guess(x)]) - SLOPE * x - math.floor(offset()))
'''
FILES = {"offset.txt": "3", "slope.txt": "2", "far.txt": "50", "loss.py": "def of(x):\n    return abs(x)\n"}


@pytest.fixture
def spec(tmp_path):
    for name, text in FILES.items():
        write(tmp_path / name, text)
    return write(tmp_path / "fit.py", FIT)


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def keys(path, **options):
    identity = identity_of(load_spec(path, options=options))
    return {name: (identity.task, instances) for name, instances in identity.splits.items()}


def changed(before, after):
    return [name for name in before if before[name] != after[name]]


@pytest.mark.parametrize(
    ("file", "old", "new", "splits"),
    [
        ("fit.py", "Fit a line.", "Find the line.", []),
        ("fit.py", "Closer is better.", "Nearer is better.", []),
        ("fit.py", "    return -WEIGHT", "    # a remark\n    return -WEIGHT", []),
        ("fit.py", "import math\nimport statistics", "import statistics, os\nimport math", []),
        ("fit.py", '"ood": OOD}', '"ood": OOD, "far": [99]}, meaning="nearness", solved=0', []),
        ("fit.py", "@funsearch.evolve", '@funsearch.evolve(blocks=funsearch.Blocks(values=["x"]))', []),
        ("fit.py", "return 2 * x", "return x + x\n\n\ndef triple(x):\n    return 3 * x", []),
        ("fit.py", "double(x) + 1.0", "0.0", []),
        ("loss.py", "def of(x):", 'def of(x):\n    """Its size."""', []),
        ("fit.py", "[1, 2]", "[1, 3]", ["train"]),
        ("far.txt", "50", "51", ["ood"]),
        ("fit.py", "math.floor", "math.ceil", ["train", "ood"]),
        ("fit.py", "import statistics", "import numpy as statistics", ["train", "ood"]),
        ("fit.py", '"offset.txt"', '"other.txt"', ["train", "ood"]),
        ("fit.py", "\n\ndef offset", "\nmath.floor = round\n\ndef offset", ["train", "ood"]),
        ("fit.py", "OOD})", "OOD}, fuel=999)", ["train", "ood"]),
        ("fit.py", "OOD})", 'OOD}, reduce="sum")', ["train", "ood"]),
        ("loss.py", "abs(x)", "x * x", ["train", "ood"]),
        ("slope.txt", "2", "5", ["train", "ood"]),
    ],
)
def test_a_key_changes_with_what_decides_a_score_and_nothing_else(spec, monkeypatch, file, old, new, splits):
    monkeypatch.setattr("math.floor", __import__("math").floor)  # one edit replaces it
    monkeypatch.setattr("sys.dont_write_bytecode", True)  # which cannot tell two edits in one second apart
    before = keys(spec)
    edit(spec.with_name(file), old, new)
    assert changed(before, keys(spec)) == splits


@pytest.mark.parametrize(
    ("options", "splits"),
    [
        ({"weight": "2"}, ["train", "ood"]),
        ({"weight": "1"}, []),
        ({"far": "10"}, ["ood"]),
        ({"cpu_seconds": "5"}, ["train", "ood"]),
        ({"isolation": "shared"}, []),
    ],
)
def test_an_option_counts_where_it_is_read(spec, options, splits):
    assert changed(keys(spec), keys(spec, **options)) == splits


def test_a_project_can_be_moved(spec, tmp_path):
    edit(spec, "[1, 2]", '[HERE / "far.txt"]')
    before = keys(spec)
    (tmp_path / "moved").mkdir()
    for name in [*FILES, "fit.py"]:
        (tmp_path / name).rename(tmp_path / "moved" / name)
    assert keys(tmp_path / "moved" / "fit.py") == before


WALK = """import gymnasium, funsearch
SIZE = 3
class Walk(gymnasium.Env):
    size = SIZE
gymnasium.register("Stroll-v0", entry_point=Walk, max_episode_steps=5)
def made(n):
    return funsearch.Split(lambda: Walk(n), 2)
@funsearch.evolve
def policy(obs):
    return 0
@funsearch.run(splits={
    "train": funsearch.Split(lambda: Walk(1), 2), "ood": funsearch.Split(lambda: Walk(2), 2),
    "made": made(7), "named": funsearch.Split("Stroll-v0", 2), "other": funsearch.Split("funsearch/Maze-v0")})
def evaluate(episode):
    return episode.total_reward
"""


@pytest.mark.filterwarnings("ignore:.*Overriding environment")
@pytest.mark.parametrize(
    ("old", "new", "splits"),
    [
        ("Walk(2)", "Walk(4)", ["ood"]),
        ("made(7)", "made(8)", ["made"]),
        ("steps=5", "steps=6", ["named"]),
        ("SIZE = 3", "SIZE = 4", ["train", "ood", "made", "named"]),
        ("def made", 'gymnasium.register("Hike-v0", entry_point=Walk)\ndef made', []),
    ],
)
def test_an_environments_code_belongs_to_its_instances(tmp_path, old, new, splits):
    before = keys(spec := write(tmp_path / "walk.py", WALK))
    edit(spec, old, new)
    assert changed(before, keys(spec)) == splits


@pytest.mark.filterwarnings("ignore:.*Overriding environment")
def test_an_environment_in_a_module_beside_the_spec_belongs_to_its_instances(tmp_path):
    write(tmp_path / "strolls.py", "from gymnasium import Env\nclass Walk(Env):\n    size = 3\n")
    text = WALK.replace("class Walk(gymnasium.Env):\n    size = SIZE", "from strolls import Walk")
    before = keys(spec := write(tmp_path / "walk.py", text))
    edit(tmp_path / "strolls.py", "3", "4")
    assert changed(before, keys(spec)) == ["train", "ood", "made", "named"]


@pytest.mark.slow
def test_a_run_outlives_edits_and_keeps_its_own_helpers(spec, tmp_path):
    db = tmp_path / "funsearch.db"
    first = api.evolve(spec, db=db, samples=3, simplify=0, **QUIET)
    edit(spec, "Fit a line.", "Find the line.")
    edit(spec, '"ood": OOD}', '"ood": OOD, "again": list(itertools.chain([1], [2]))}')
    edit(spec, "import math", "import itertools\nimport math")
    again = api.evolve(spec, db=db, samples=3, simplify=0, **QUIET)
    assert (again["run"], again["splits"]["again"]["score"]) == (1, first["splits"]["train"]["score"])

    edit(spec, "return 2 * x", "return 100 * x")
    edit(spec, '"again"', '"third"')
    (method,) = api.compare(spec, db=db)["methods"]
    assert method["splits"]["third"]["score"] == first["splits"]["train"]["score"]
    assert query(tmp_path, "select split from results order by 1") == [
        (name,) for name in ("again", "ood", "third", "train")
    ]
    assert api.test(spec, 1, db=db, splits=["train"], **QUIET)["splits"]["train"]["score"] == -2


def test_runs_on_other_data_are_left_out_until_it_is_restored(spec, tmp_path):
    db = tmp_path / "funsearch.db"
    api.evolve(spec, db=db, samples=1, simplify=0, test=False, **QUIET)
    for name in ("offset.txt", "slope.txt"):  # read by the evaluator as it runs, and as the spec loads
        write(tmp_path / name, "7")
        with pytest.raises(FunsearchError, match=rf"run 1 is left out: its data has changed \({name}\)"):
            api.compare(spec, db=db)
        write(tmp_path / name, FILES[name])
    (method,) = api.compare(spec, db=db)["methods"]
    assert list(method["splits"]) == ["train"]  # what --no-test left untouched stays so


def test_instances_that_are_drawn_without_a_seed_do_not_orphan_a_run(spec, tmp_path):
    edit(spec, "[1, 2]", "[random.random()]")
    edit(spec, "import math", "import math, random")
    api.evolve(spec, db=tmp_path / "funsearch.db", samples=1, simplify=0, **QUIET)
    edit(spec, "Fit a line.", "Find the line.")
    found = api.compare(spec, db=tmp_path / "funsearch.db")
    assert list(found["methods"][0]["splits"]) == ["train", "ood"]
    assert query(tmp_path, "select count(*) from results") == [(2,)]
