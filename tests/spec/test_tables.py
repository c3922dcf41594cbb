"""The warning about tables that a candidate shares with its evaluator."""

import re

import pytest
from helpers import ROOT, cli, write

from funsearch.spec.loader import bundled, load_spec

POINTS = "x,y\n1,2\n2,4\n3,6\n"
SPEC = """
import csv
from pathlib import Path
import numpy as np
FILE = Path(__file__).with_name("points.csv")
{top}

@funsearch.evolve
def model(x):
    return x

@funsearch.run{keywords}
def evaluate({parameter}):
    return -sum(abs(model(float(x)) - float(y)) for x, y in {rows})
"""
LOAD = "np.loadtxt(FILE, delimiter=',', skiprows=1)"


def spec_file(folder, top, rows, splits=""):
    write(folder / "points.csv", POINTS)
    keywords = f"(splits={{'train': [{splits}]}})" if splits else ""
    text = SPEC.format(top=top, rows=rows, keywords=keywords, parameter="rows" if splits else "")
    return write(folder / "fit.py", text)


@pytest.mark.parametrize(
    ("top", "rows", "splits", "named"),
    [
        (f"DATA = {LOAD}", "DATA", "", ["DATA"]),
        (f"X, Y = {LOAD}.T", "zip(X, Y)", "", ["X", "Y"]),
        ("with FILE.open() as file:\n    ROWS = list(csv.reader(file))[1:]", "ROWS", "", ["ROWS"]),
        (f"DATA = {LOAD}\ndef pairs():\n    return DATA", "pairs()", "", ["DATA"]),
        (f"DATA = {LOAD}\nMEAN = DATA.mean()", "rows", "DATA", ["DATA"]),
        ("ANSWERS = {n: n * n for n in range(9)}", "ANSWERS.items()", "", ["ANSWERS"]),
        ("import answers", "answers.PAIRS", "", ["answers"]),
        ("", LOAD, "", []),
        (f"DATA = {LOAD}", "rows", "DATA", []),
        (f"def pairs():\n    return {LOAD}", "pairs()", "", []),
        ("STEPS = [(0, 1), (1, 0), (0, -1), (-1, 0)]", "STEPS", "", []),
        ("PRIMES = [2, 3, 5, 7, 11, 13]", LOAD, "", []),
    ],
)
def test_it_names_the_tables_that_both_can_read(tmp_path, top, rows, splits, named):
    write(tmp_path / "answers.py", "PAIRS = [(n, n) for n in range(9)]")
    warnings = load_spec(spec_file(tmp_path, top, rows, splits)).warnings
    assert re.findall(r"`(\w+)`", "".join(warnings)) == named


def test_a_function_that_shares_a_table_with_its_evaluator_is_named_too():
    answers = [n * n for n in range(9)]

    def evaluate(function):
        return sum(function(n) == answer for n, answer in enumerate(answers))

    assert "`answers`" in load_spec(lambda n: answers[0], evaluator=evaluate).warnings[0]
    assert not load_spec(lambda n: n, evaluator=evaluate).warnings


def test_no_bundled_spec_is_warned_of():
    assert [name for name in bundled() if load_spec(name).warnings] == []


def test_the_manuals_way_to_fit_a_file_hides_the_data(tmp_path):
    page = (ROOT / "docs" / "fitting.md").read_text()
    for name in ("train", "heldout"):
        write(tmp_path / f"{name}.csv", POINTS)
    spec = load_spec(write(tmp_path / "fit.py", re.findall(r"(?s)```python\n(.*?)```", page)[0]))
    assert not spec.warnings and "csv" not in spec.prelude + spec.preface
    assert spec.judge(lambda x: 2 * x + 1)(*spec.split("heldout")) == -1


@pytest.mark.slow
@pytest.mark.parametrize("command", [["evolve", "--samples", "1"], ["test", "policy.py"]])
def test_the_commands_print_it(tmp_path, command):
    spec_file(tmp_path, f"DATA = {LOAD}", "DATA")
    write(tmp_path / "policy.py", "def model(x):\n    return x\n")
    said = cli(command[0], "fit.py", *command[1:], "--workers", "1", cwd=tmp_path).stderr
    assert " ".join(said.split()).count("a candidate can read `DATA`") == 1
