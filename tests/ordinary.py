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
