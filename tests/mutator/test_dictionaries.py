"""A dictionary argument is read by its keys, never as a list."""

import asyncio

import pytest

from funsearch.core import Ask, Candidate, Status
from funsearch.samplers.mutator import Mutator
from funsearch.spec.loader import load_spec

ITEM = {"value": 3.0, "weight": 2, "name": "tent"}
# The evaluator's body, its input, and the seed's body.
CASES = {
    "keys in the seed": ("return priority(load(n))", 1, "return item['value'] / item['weight']"),
    "one key": ("return priority(n)", ITEM, "return item['value']"),
    "the input itself": ("return priority(n)", ITEM, "return 0.0"),
    "a literal": ("return priority({'value': n * 2, 'weight': 2, 'name': 'tent'})", 1, "return 0.0"),
    "a loop over the input": (
        "return sum(priority(each) for each in n['items'])",
        {"items": [ITEM]},
        "return 0.0",
    ),
    "a sorting key": ("return sorted(ITEMS, key=priority)[0]['value']", 1, "return 0.0"),
}


@pytest.mark.parametrize("case", CASES)
def test_children_read_its_numbers(case):
    evaluator, value, body = CASES[case]
    text = f"ITEMS = [{ITEM}]\n@funsearch.run\ndef evaluate(n):\n    {evaluator}\n"
    spec = load_spec("s.py", [value], text=f"{text}@funsearch.evolve\ndef priority(item):\n    {body}\n")
    mutator, line = Mutator(spec), [spec.seed]
    for seed in range(30):
        parent = Candidate(1, 1, 0, "mutator", Status.OK, 0, (), line[seed // 3])
        line.append(asyncio.run(mutator.sample(Ask(0, (parent,)), "", seed)).content)
        exec(line[-1], names := {})
        try:
            assert isinstance(names["priority"](ITEM), int | float)
        except ZeroDivisionError:
            continue
    assert any("item['weight']" in each for each in line[1:])
