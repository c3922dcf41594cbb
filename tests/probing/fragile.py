"""Programs that break at a known place, and a plain spec to break them on."""

from helpers import ROOT

BUFFERED_FOLLOWER = """\
def policy(obs):
    path = [None] * {}
    for step in range(10**9):
        if obs.right_clear:
            obs = yield 2
        path[step] = obs
        obs = yield 0 if obs.front_clear else 1
"""
WANDERER = """\
def policy(obs):
    while True:
        obs = yield 0 if obs.front_clear else 1 if obs.left_clear else 2
"""
SEARCH_UP_TO_28 = (
    (ROOT / "examples" / "sparse_maze.py")
    .read_text()
    .replace(
        "    row, column, heading =",
        "    [[0] * 28 for _ in range(28)][len(walls) - 1][0] = 1\n    row, column, heading =",
        1,
    )
)

# The seed looks only at the first 6 numbers, and no input of `train` has more.
LARGEST = '''\
"""Find the largest number."""
import funsearch


@funsearch.evolve
def largest(numbers):
    return max(numbers[:6])


@funsearch.run(
    splits={"train": [[1, 2], [5, 3, 4], [1, 2, 3, 4, 9]], "validation": [list(range(7)), list(range(30))]},
    generate=lambda rng, size: rng.sample(range(1000), size),
    ranges={"size": (1, 200)},
    harden={"size": (1, 20)},
    solved=1,
)
def evaluate(numbers):
    return float(largest(list(numbers)) == max(numbers))
'''
