"""What the process boundary costs an evaluator that makes many calls, or calls with large arguments.

    python benchmarks/boundary.py

Each figure is the least CPU time, over all processes, of several evaluations. The heuristics are
model-written, in the style of those that searches have published.
"""

import argparse
import asyncio
import tempfile
import time
from pathlib import Path

from funsearch.sandbox import Sandbox
from funsearch.spec.loader import load_spec
from funsearch.spec.model import Spec

CALLS = """\
import numpy as np
import funsearch

@funsearch.evolve
def pick(table, i):
    return table[i][0]

@funsearch.run(splits={{"train": [0]}})
def evaluate(_):
    table = {table}
    return sum(pick(table, call % len(table)) for call in range({calls}))
"""
SMALL = CALLS.format(table="[[1.0]]", calls=20_000)
LARGE = {
    "a 1000x1000 array": CALLS.format(table="np.random.rand(1000, 1000)", calls=1000),
    "1000x1000 nested lists": CALLS.format(table="np.random.rand(1000, 1000).tolist()", calls=1000),
}
CAP_SET = """\
import itertools
import numpy as np
import funsearch

@funsearch.evolve
def priority(el, n):
    score = 0.0
    for place, digit in enumerate(el):
        if digit == el[-place]:
            score += 1 + 0.5**place
        elif digit == 0:
            score *= 1.5
    return score

@funsearch.run(splits={"train": [8]})
def evaluate(n):
    vectors = list(itertools.product(range(3), repeat=n))
    priorities = np.array([priority(vector, n) for vector in vectors])
    points, powers, cap = np.array(vectors), 3 ** np.arange(n)[::-1], np.empty((0, n), int)
    while np.isfinite(priorities).any():
        chosen = priorities.argmax()
        priorities[(-cap - points[chosen]) % 3 @ powers] = priorities[chosen] = -np.inf
        cap = np.vstack([cap, points[chosen]])
    return len(cap)
"""
BIN_PACKING = """\
import numpy as np
import funsearch

@funsearch.evolve
def priority(item, bins):
    left = bins - item
    return np.where(left < 3, 100 - left, -np.abs(left - 30) / item)

@funsearch.run(splits={"train": [5000]})
def evaluate(count):
    rooms = np.full(count, 100.0)
    for item in np.clip(np.random.default_rng(0).weibull(3, count) * 45, 1, 100).round():
        (fitting,) = np.nonzero(rooms >= item)
        rooms[fitting[priority(item, rooms[fitting]).argmax()]] -= item
    return -(rooms < 100).sum()
"""


def loaded(text: str, folder: Path, **options: str) -> Spec:
    (folder / "task.py").write_text(text)
    return load_spec(folder / "task.py", options=options)


async def sandboxed(spec: Spec, rounds: int) -> float:
    async with Sandbox(spec, 1) as sandbox:
        results = [await sandbox.evaluate(spec.seed, quick=True) for _ in range(rounds)]
    if not results[0].ok:
        raise SystemExit(results[0].error)
    return min(each.cpu_seconds for each in results)


def plain(spec: Spec, rounds: int) -> float:
    seconds = []
    for _ in range(rounds):
        started = time.process_time()
        for value in spec.split("train"):  # type: ignore[union-attr]
            spec.namespace["evaluate"](value)
        seconds.append(time.process_time() - started)
    return min(seconds)


async def measure(folder: Path, rounds: int) -> None:
    small = await sandboxed(loaded(SMALL, folder), rounds)
    print(f"20,000 small calls: {small:.2f} s")
    for name, text in LARGE.items():
        seconds = await sandboxed(loaded(text, folder), rounds)
        print(f"1,000 calls with {name}: {seconds:.2f} s, {seconds / small:.2f} times that (target 3)")
    fixed = await sandboxed(loaded(CAP_SET.replace("[8]", "[1]"), folder, isolation="shared"), rounds)
    print(f"a shared evaluation that does nothing: {fixed:.3f} s, which the ratios below include")
    for name, text in (("cap set", CAP_SET), ("bin packing", BIN_PACKING)):
        alone = plain(loaded(text, folder), rounds)
        apart = await sandboxed(loaded(text, folder), rounds)
        shared = await sandboxed(loaded(text, folder, isolation="shared"), rounds)
        print(
            f"{name}: {alone:.3f} s in plain Python; {apart / alone:.2f} times that across the boundary,"
            f" {shared / alone:.2f} shared (target 1.5)"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(measure(Path(folder), rounds))


if __name__ == "__main__":
    main()
