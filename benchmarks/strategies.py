"""Compare the search strategies at equal budgets, with the built-in mutator or at any endpoint.

python benchmarks/strategies.py FOLDER [SPEC ...] [--seeds 10] [--budget 200] [--base-url URL [--model NAME]]

A run gets --budget samples and as many evaluations on `train`, whatever it spends them on. Its result is
its best program within both. No other split is touched. Repeat the command to resume; the databases in
FOLDER are ordinary ones. A strategy is favoured if its whole interval against funsearch lies above 0.5.
"""

import argparse
import asyncio
import statistics
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from funsearch.core import FunsearchError
from funsearch.evaluation.measure import interval
from funsearch.islands_db import Database
from funsearch.sandbox.pool import Sandbox
from funsearch.search.config import configure
from funsearch.search.progress import Progress
from funsearch.search.request import make_request
from funsearch.search.session import Session
from funsearch.spec.loader import load_spec
from funsearch.strategies.choice import BUILT_IN as STRATEGIES

SPECS = ("stair_climber", "maze", "four_corner", "nested_tasks", "parking")
REFERENCE = "funsearch"
RESAMPLES = 5_000
# A tuning can pass the budget of evaluations. What it finds then does not count.
WITHIN_BUDGET = """select * from (
    select id, score, measure, length, sample > 0 as is_sample, evaluations, cpu_seconds, tokens,
        total(evaluations * (sample > 0)) over (order by id) as spent
    from attempts where run = ?
) where spent < ? + 0.001"""


@dataclass(frozen=True)
class Outcome:
    fitness: float
    score: float
    length: int
    samples: int
    evaluations: float
    cpu_seconds: float
    tokens: int


def outcome(database: Database, run: int, budget: int) -> Outcome:
    rows = list(database.rows(WITHIN_BUDGET, [run, budget]))
    best = max((row for row in rows if row["score"] is not None), key=lambda r: (r["score"], -r["length"]))
    totals = {name: sum(row[name] for row in rows) for name in ("is_sample", "cpu_seconds", "tokens")}
    spent = (totals["is_sample"], rows[-1]["spent"], totals["cpu_seconds"], totals["tokens"])
    return Outcome(best["score"], best["measure"], best["length"], *spent)


async def run_spec(spec: str, options: argparse.Namespace) -> dict[str, list[Outcome]]:
    """Every run of one spec. They share one sandbox, whose start would cost more than a short run."""
    given: dict[str, Any] = {"samples": options.budget, "evaluations": options.budget}
    given |= {"baseline": "none", "test": False}
    given |= {name: value for name in ("base_url", "model", "mode") if (value := getattr(options, name))}
    path = options.folder / f"{Path(spec).stem}-{options.budget}.db"
    outcomes: dict[str, list[Outcome]] = {strategy: [] for strategy in options.strategy or STRATEGIES}
    with Database(path, write=True) as database:
        async with Sandbox(load_spec(spec), options.workers) as sandbox:
            for seed in range(options.first_seed, options.first_seed + options.seeds):
                for strategy, found in outcomes.items():
                    config = configure(given | {"strategy": strategy, "seed": seed})
                    request = make_request(sandbox.spec, None, config, path)
                    result = await Session(request, database, sandbox, Progress(), warn).run()
                    found.append(outcome(database, result["run"], options.budget))
                    print(f"{spec}, {strategy} ({result['sampler']}), seed {seed}: done", file=sys.stderr)
    return outcomes


def warn(message: str) -> None:
    if message.startswith(("Warning", "The endpoint")):
        print(message, file=sys.stderr)


def mean_and_interval(values: Sequence[float]) -> str:
    bounds = interval(values, wilson=False)
    return f"{statistics.fmean(values):.2f}" + (f" [{bounds[0]:.2f}, {bounds[1]:.2f}]" if bounds else "")


def chance_to_win(pairs: Sequence[tuple[list[Outcome], list[Outcome]]]) -> str:
    """How often one's run has a higher fitness than the other's, ties counting half, averaged over specs.

    The interval is a percentile bootstrap that resamples each spec's runs of each strategy.
    """
    rng, means, resampled = np.random.default_rng(0), [], []
    for ours, theirs in pairs:
        wins = np.array([[(1 + np.sign(a.fitness - b.fitness)) / 2 for b in theirs] for a in ours])
        rows, columns = (rng.multinomial(n, np.full(n, 1 / n), RESAMPLES) / n for n in wins.shape)
        means.append(wins.mean())
        resampled.append(((rows @ wins) * columns).sum(axis=1))
    low, high = np.percentile(np.mean(resampled, axis=0), [2.5, 97.5])
    return f"{np.mean(means):.2f} [{low:.2f}, {high:.2f}]"


def print_table(results: Mapping[str, Mapping[str, list[Outcome]]]) -> None:
    costs = {"length": "Length", "samples": "Samples", "evaluations": "Evaluations", "tokens": "Tokens"}
    headers = ["Spec", "Strategy", "Fitness", "Score", f"Beats `{REFERENCE}`", *costs.values(), "CPU s"]
    print(f"| {' | '.join(headers)} |\n|{'---|' * len(headers)}")
    for spec, outcomes in results.items():
        for strategy, runs in outcomes.items():
            compared = strategy != REFERENCE and REFERENCE in outcomes
            cells = [
                f"`{spec}`",
                f"`{strategy}`",
                mean_and_interval([run.fitness for run in runs]),
                mean_and_interval([run.score for run in runs]),
                chance_to_win([(runs, outcomes[REFERENCE])]) if compared else "",
                *(f"{statistics.fmean(getattr(run, name) for run in runs):,.0f}" for name in costs),
                f"{statistics.fmean(run.cpu_seconds for run in runs):.1f}",
            ]
            print(f"| {' | '.join(cells)} |")
    strategies = list(next(iter(results.values())))
    print()
    for index, theirs in enumerate(strategies):
        for ours in strategies[index + 1 :]:
            pairs = [(outcomes[ours], outcomes[theirs]) for outcomes in results.values()]
            print(f"Over all specs, {ours} beats {theirs} with probability {chance_to_win(pairs)}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("specs", nargs="*", default=SPECS)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=100)
    parser.add_argument("--budget", type=int, default=200)
    parser.add_argument("--strategy", action="append", choices=STRATEGIES, help="repeatable; default: all")
    parser.add_argument("--base-url", help="default: as for `funsearch evolve`")
    parser.add_argument("--model")
    parser.add_argument("--mode", choices=("chat", "completion"))
    parser.add_argument("--workers", type=int, default=1)
    options = parser.parse_intermixed_args()
    if min(options.seeds, options.budget, options.workers) < 1:
        parser.error("--seeds, --budget and --workers must be at least 1")
    try:
        print_table({spec: asyncio.run(run_spec(spec, options)) for spec in options.specs})
    except FunsearchError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
