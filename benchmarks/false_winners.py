"""How often `compare` names a winner between equal methods, and how often its intervals hold the truth.

Run: python benchmarks/false_winners.py [TRIALS]
"""

import sys
from collections.abc import Callable
from itertools import combinations

import numpy as np
from scipy.stats import trim_mean

from funsearch.compare.bootstrap import interquartile_mean, probability_of_improvement
from funsearch.compare.significance import LEVEL, Scores, difference, holm

INSTANCES = 10
Draw = Callable[[np.random.Generator, int], Scores]  # a score for each of so many seeds

KINDS: dict[str, Draw] = {
    "normal": lambda rng, n: rng.normal(size=n),
    "skewed": lambda rng, n: rng.lognormal(size=n),
    "heavy tails": lambda rng, n: rng.standard_cauchy(n),
    "all or nothing, 1 in 2": lambda rng, n: 1.0 * (rng.random(n) < 0.5),
    "all or nothing, 1 in 5": lambda rng, n: 1.0 * (rng.random(n) < 0.2),
    "two clusters": lambda rng, n: (rng.random(n) < 0.5) + rng.normal(0, 0.02, n),
    "a ceiling": lambda rng, n: np.minimum(1, rng.uniform(0, 2, n)),
}
SEEDS = [(3, 3), (5, 5), (10, 10), (3, 10), (5, 30), (3, 3, 3), (5, 5, 5, 5)]


def false_winners(draw: Draw, seeds: tuple[int, ...], trials: int, rng: np.random.Generator) -> float:
    """The share of tables with any winner, among equal methods with these numbers of seeds."""
    named = 0
    for _ in range(trials):
        methods = [np.tile(draw(rng, n)[:, None], INSTANCES) for n in seeds]
        corrected = holm([difference(a, b).p for a, b in combinations(methods, 2)])
        named += any(p is not None and p < LEVEL for p in corrected)
    return named / trials


def over_tasks(draw: Draw, tasks: int, seeds: int, trials: int, rng: np.random.Generator) -> list[float]:
    """False winners over tasks, and how often each aggregate's interval holds the true value."""
    truth, outcomes = trim_mean(draw(rng, 1_000_000), 0.25), []
    for _ in range(trials):
        first, second = ([draw(rng, seeds).tolist() for _ in range(tasks)] for _ in range(2))
        iqm, chance = interquartile_mean(first), probability_of_improvement(first, second)
        held = [
            np.nan if each.ci95 is None else each.ci95[0] <= true <= each.ci95[1]
            for each, true in ((iqm, truth), (chance, 0.5))
        ]
        outcomes.append([chance.p is not None and chance.p < LEVEL, *held])
    return list(np.nanmean(outcomes, axis=0))


def main() -> None:
    trials, rng = int(sys.argv[1]) if sys.argv[1:] else 4000, np.random.default_rng(2718)
    print("| Scores of seeds |", " | ".join(", ".join(map(str, seeds)) for seeds in SEEDS), "|")
    for name, draw in KINDS.items():
        rates = (false_winners(draw, seeds, trials, rng) for seeds in SEEDS)
        print(f"| {name} |", " | ".join(f"{rate:.1%}" for rate in rates), "|", flush=True)
    print("\n| Tasks | Seeds | False winners | IQM held | Probability held |")
    for tasks, seeds in ((2, 3), (5, 3), (5, 5), (5, 10)):
        shares = over_tasks(KINDS["normal"], tasks, seeds, trials // 4, rng)
        print(f"| {tasks} | {seeds} |", " | ".join(f"{share:.1%}" for share in shares), "|", flush=True)


if __name__ == "__main__":
    main()
