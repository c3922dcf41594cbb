"""Evolve each policy spec with the built-in mutator over several seeds, and print the table of results.

python benchmarks/specs.py FOLDER [SPEC ...] [--seeds 5] [--workers 2] [--references]

Each run is the real `funsearch evolve` with the spec's own settings. Its database is FOLDER/SPEC.db.
Repeat the command to resume. With --references, it times `funsearch test` of each reference on `ood`.
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

SPECS = (
    *("sparse_maze", "deep_maze", "nested_tasks"),
    *("stair_climber", "maze", "top_off", "four_corner", "harvester", "parking"),
)
EXAMPLES = Path(__file__).parent.parent / "examples"


def funsearch(*arguments: object) -> Any:
    command = [sys.executable, "-m", "funsearch", *map(str, arguments), "--json"]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def evolve(folder: Path, spec: str, seed: int, workers: int) -> Any:
    saved, database = folder / f"{spec}-{seed}.json", folder / f"{spec}.db"
    if not saved.exists():
        options = ("--seed", seed, "--workers", workers, "--baseline", "none", "--db", database)
        result = funsearch("evolve", spec, *options)
        query = f"select sum(cpu_seconds) as cpu from candidates where run = {result['run']:d}"
        result["cpu"] = funsearch("sql", query, "--db", database)[0]["cpu"]
        partial = saved.with_suffix(".part")
        partial.write_text(json.dumps(result))
        partial.replace(saved)
    return json.loads(saved.read_text())


def print_rows(spec: str, results: list[Any]) -> None:
    for split in results[0]["splits"]:
        outcomes = [result["splits"][split] for result in results]
        cells = [each["status"] if each["score"] is None else f"{each['score']:.2f}" for each in outcomes]
        scores = [each["score"] or 0.0 for each in outcomes]  # a program that fails a split solves none of it
        averages = f"{statistics.median(scores):.2f} | {statistics.mean(scores):.2f}"
        print(f"| {spec} | {split} | {' | '.join(cells)} | {averages} |")
    cpu = statistics.median(result["cpu"] for result in results)
    print(f"{spec}: {results[0]['samples']} samples, {cpu:.0f} CPU s of evaluation a run", file=sys.stderr)


def time_reference(folder: Path, spec: str) -> None:
    start = time.perf_counter()
    result = funsearch(
        "test", spec, EXAMPLES / f"{spec}.py", "--split", "ood", "--db", folder / "references.db"
    )
    print(f"| {spec} | {result['splits']['ood']['score']:.2f} | {time.perf_counter() - start:.1f} s |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("specs", nargs="*", default=SPECS)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--references", action="store_true")
    options = parser.parse_args()
    if options.seeds < 1:
        parser.error("--seeds must be at least 1")
    options.folder.mkdir(parents=True, exist_ok=True)
    for spec in options.specs:
        if options.references:
            time_reference(options.folder, spec)
        else:
            print_rows(
                spec, [evolve(options.folder, spec, seed, options.workers) for seed in range(options.seeds)]
            )


if __name__ == "__main__":
    main()
