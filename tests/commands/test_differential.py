"""Ordinary programs, sent as replies, give plain Python's result when stored, tested and exported."""

import json
import random
import subprocess
import sys

import pytest
from endpoint import Endpoint, fenced
from helpers import query, write
from ordinary import DEMONSTRATIONS, PROGRAMS, SLIPS, generated

from funsearch import api

SEED, INPUTS = 15, [4, 7]
START, END = "# EVOLVE-BLOCK-START\n", "# EVOLVE-BLOCK-END\n"
EVALUATOR = f"""\
@funsearch.run(splits={{"train": {INPUTS}}}, imports=["scipy", "numba"])
def evaluate(n):
    return solve(n)
"""
STUB = "def solve(n):\n    return -n\n"
SPECS = {"function": f"{EVALUATOR}@funsearch.evolve\n{STUB}", "marked": EVALUATOR + START + STUB + END}
# Every call gets a process of its own, as every instance gets a program of its own.
PLAIN_PYTHON = """\
import json, multiprocessing, sys, types
import numpy.random

def call(path, n):
    sys.stdout, module = sys.stderr, sys.modules.setdefault("program", types.ModuleType("program"))
    try:
        exec(compile(open(path, encoding="utf-8").read(), path, "exec"), vars(module))
        return float(module.solve(n))
    except Exception as error:
        return repr(error)

calls = json.load(sys.stdin)
with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
    print(json.dumps(pool.starmap(call, calls, chunksize=1)))
"""


def in_plain_python(folder, sources):
    """Each program's results on the inputs, in a process that knows nothing of funsearch."""
    paths = [str(write(folder / f"{name}.py", text)) for name, text in sources.items()]
    calls = json.dumps([(path, n) for path in paths for n in INPUTS])
    done = subprocess.run(
        [sys.executable, "-I", "-c", PLAIN_PYTHON], input=calls, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    results = iter(json.loads(done.stdout))
    return {name: [next(results) for _ in INPUTS] for name in sources}


def programs_for(form):
    """Each form gets half of the written programs, in an order of its own, and some generated ones."""
    rng, names = random.Random(SEED), sorted(PROGRAMS)
    rng.shuffle(names)
    programs = {name: PROGRAMS[name] for name in names[list(SPECS).index(form) :: len(SPECS)]}
    rng.seed(f"{SEED} {form}")
    for number in range(6):
        passages, solve = generated(rng)
        passages.insert(rng.randint(0, len(passages)), solve)
        programs[f"generated_{number}"] = "".join(passages)
    return programs


def as_reply(rng, form, program):
    slip = rng.choice(SLIPS) if rng.random() < 0.4 and "__future__" not in program else ""
    code = slip + program + (rng.choice(DEMONSTRATIONS) if rng.random() < 0.6 else "")
    code = START + code + END if form == "marked" and rng.random() < 0.5 else code
    before = rng.choice(["", "Here is the next version:\n\n", "<think>\nreturn n, perhaps?\n</think>\n"])
    return before + fenced(code) + rng.choice(["", "\n\nThis should score higher (see `solve`)."])


@pytest.mark.slow
@pytest.mark.parametrize("form", SPECS)
def test_every_route_gives_the_result_of_plain_python(tmp_path, form):
    rng, programs, db = random.Random(SEED), programs_for(form), tmp_path / "funsearch.db"
    right, spec = in_plain_python(tmp_path / "plain", programs), write(tmp_path / "s.py", SPECS[form])
    assert all(isinstance(value, float) for values in right.values() for value in values), right
    means = {name: pytest.approx(sum(values) / len(values), rel=1e-12) for name, values in right.items()}

    # With this strategy, earlier replies become the parents of later ones.
    settings = {"strategy": "funsearch", "concurrency": 1, "workers": 1, "test": False}
    with Endpoint([as_reply(rng, form, each) for each in programs.values()]) as server:
        api.evolve(spec, db=db, base_url=server.url, samples=len(programs), **settings)
    sql = "select id, coalesce(measure, error) from candidates where origin = 'model' order by sample"
    stored = dict(zip(programs, query(tmp_path, sql), strict=True))
    assert {name: score for name, (_, score) in stored.items()} == means

    names = {id: name for name, (id, _) in stored.items()}
    tested = api.test(spec, db=db, top=len(programs) + 1, workers=1)["top"]
    scores = {each["id"]: each["splits"]["train"]["score"] for each in tested}
    assert {name: scores.get(id) for id, name in names.items()} == means

    checked = rng.choice(list(names))  # the check starts a sandbox, which takes a second
    exports = {name: api.export(id, db=db, check=id == checked) for id, name in names.items()}
    assert in_plain_python(tmp_path / "exports", exports) == right
    assert "Check:    passed" in exports[names[checked]]
