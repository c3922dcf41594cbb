"""Ordinary programs, and the demonstrations that models add to them."""

import re

from helpers import DATA

_PARTS = re.split(r"(?m)^===== (\w+)\n", (DATA / "ordinary_programs.txt").read_text())
PROGRAMS = dict(zip(_PARTS[1::2], _PARTS[2::2], strict=True))
DEMONSTRATIONS = [
    "print(solve(4))\n",
    "# Example usage\nanswer = solve(my_size)\nprint(answer)\n",
    "if __name__ == '__main__':\n    for size in (1, 2):\n        print(solve(size))\n",
    "sizes = [3, 4]\nresults = {size: solve(size) for size in sizes}\nworst = min(results.values())\n",
    "def main():\n    print(solve(int(input())))\nmain()\n",
    "import matplotlib.pyplot as plt\nplt.plot([solve(size) for size in range(5)])\nplt.show()\n",
    "def test_solve():\n    assert solve(3) == -1\ntest_solve()\nprint('All tests pass')\n",
    "import no_suite\nproblem = no_suite.get(1)\nproblem.reset()\nproblem.submit(solve(problem.size))\n",
    "import timeit\nprint(timeit.timeit(lambda: solve(9), number=1000))\n",
]

# What the sandbox forgives. It goes above a program, and plain Python runs the program without it.
SLIPS = [
    "import no_such_package\n",
    "from collections import Iterable\n",
    "import matplotlib.pyplot as plots\n",
    "def unused(grid: Board, moves: List[Move]) -> np.array[int]:\n    return grid\n",
]

# Top-level statements over the lists {a} and {b}, which exist, a new name {new} and a number {k}.
_STATEMENTS = """\
{a}.append({k})
{a}[0] += {k}
{a} += [{k}]
{a}[:1] = [{k}, {b}[0]]
{a}.extend({b}[:2])
{a}, {b} = {b}, {a}
{new} = {a}; {new}.append({k})
{new} = [{a}, {b}]|{new}[1].append({k})
{new} = dict(x={a})|{new}["x"].append({k})
{new} = {a}.append|{new}({k})
{new} = {a}.pop()|{a}.insert(0, {new} + {k})
{new} = []|{new}.append({a})|{new}[0].append({k})
{new} = {{}}|{new}[0] = {a}|{new}[0].append({k})
{new} = lambda: {a}.append({k})|{new}()
{new} = [{a}.append(i) for i in range({k})]
for {new} in ({a}, {b}):|    {new}.append({k})
for _, {new} in enumerate([{a}]):|    {new}[0] = {k}
while len({a}) < {k}:|    {a}.append(len({b}))
if len({b}) > 1:|    {a}.reverse()|else:|    {a}.append({k})
try:|    {a}.remove({k})|except ValueError:|    {a}.append({k})
if ({new} := {a}):|    {new}.append({k})
def {new}():|    {a}.append({k})|{new}()
def {new}():|    {a}.append({k})|    return {k}|_ = {new}()
def {new}(into, k={k}):|    into.append(k)|{new}({a})
def {new}(into={a}):|    into.append({k})|{new}()
def {new}(*lists):|    for each in lists:|        each.append({k})|{new}({a}, {b})
def {new}(lists):|    lists[0].append({k})|{new}([{a}])
def {new}():|    global {a}|    {a} = {b} + [{k}]|{new}()
def {new}():|    return {a}|{new}().append({k})
def {new}():|    local = {a}|    local.append({k})|{new}()
def {new}():|    {a}.append({k})|    print("ready")|{new}()
def {new}(f):|    {a}.append(f())|    return f|@{new}|def {new}_rule():|    return {k}
class {new}:|    {a}.append({k})
class {new}:|    def __init__(self):|        {a}.append({k})|{new}()
class {new}:|    items = {a}|{new}.items.append({k})
class {new}:|    def __init__(self, x):|        self.x = x|{new}_it = {new}({a})|{new}_it.x.append({k})
import heapq|heapq.heappush({a}, {k})
import random|random.Random({k}).shuffle({a})
import operator|operator.setitem({a}, 0, {k})
import functools|{new} = functools.partial({a}.append, {k})|{new}()
list(map({a}.append, [{k}]))
list.append({a}, {k})
getattr({a}, "append")({k})
{a} = [{k}, *{b}[:3]]
{a}.append({k}); del {a}[0]""".splitlines()


def generated(rng):
    """Random set-up of three lists, as a list of passages, and a `solve` that reads one of them."""
    passages = ["A = [3, 1]\nB = [2, 5]\nC = [4, 6]\n"]
    for number in range(rng.randint(2, 5)):
        a, b = rng.sample("ABC", 2)
        text = rng.choice(_STATEMENTS).format(a=a, b=b, new=f"step{number}", k=rng.randint(3, 9))
        passages.append(text.replace("|", "\n") + "\n")
    return passages, "def solve(n):\n    return sum((i + n) * x for i, x in enumerate(A))\n"
