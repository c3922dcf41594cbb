"""What a search costs on a Python project of usual size, and on one ten times as large.

A script stands in for a model: each reply raises one number in a file that its prompt shows. The evaluator
only reads the files, so the times are funsearch's own. Each size runs in a process of its own.
"""

import argparse
import itertools
import re
import resource
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from random import Random
from typing import Any

from funsearch import api
from funsearch.util.child import Child

FUNCTIONS = 50  # for each file, which makes it 200 lines and 5 kB
EVALUATOR = """\
import pathlib, re

def evaluate(path):
    texts = (each.read_text() for each in pathlib.Path("parts").glob("*.py"))
    return {"combined_score": float(sum(int(re.match(r"GAIN = (\\d+)", text)[1]) for text in texts))}
"""


def write_project(folder: Path, files: int) -> None:
    (folder / "parts").mkdir(parents=True)
    (folder / "initial_program.py").write_text("import parts\n")
    (folder / "evaluator.py").write_text(EVALUATOR)
    for number in range(files):
        functions = (
            f"\n\ndef step_{number}_{n}(values, scale):\n"
            f"    return [GAIN * value / scale + {n} for value in values if value]\n"
            for n in range(FUNCTIONS)
        )
        (folder / "parts" / f"part_{number}.py").write_text("GAIN = 0\n" + "".join(functions))


def scripted_model() -> Callable[[str], str]:
    rng, gains = Random(0), itertools.count(1)

    def reply(prompt: str) -> str:
        path, line = rng.choice(re.findall(r"(?m)^(parts/\S+)\n```python\n(GAIN = \d+)", prompt))
        return f"{path}\n<<<<<<< SEARCH\n{line}\n=======\nGAIN = {next(gains)}\n>>>>>>> REPLACE\n"

    return reply


def cpu_seconds(work: Callable[[], object]) -> float:
    began = time.process_time()
    work()
    return time.process_time() - began


def measure(files: int, samples: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as name:
        task, db = Path(name, "task"), Path(name, "funsearch.db")
        write_project(task, files)

        def evolve(samples: int) -> object:
            settings: dict[str, Any] = {"samples": samples, "edit": "parts", "workers": 1, "concurrency": 1}
            return api.evolve(task, sampler=scripted_model(), db=db, notify=lambda _: None, **settings)

        def value(sql: str) -> float:
            return float(next(iter(api.sql(sql, db=db)[0].values())))

        evolve(1)  # for the imports
        search = cpu_seconds(lambda: evolve(samples))
        memory, best = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000, api.show(db=db)["id"]
        assert value("select count(*) from attempts where status = 'ok'") == samples + 1
        return {
            "Project, kB": value("select length(text) from specs") / 1e3,
            "Search, CPU ms a sample": 1e3 * search / samples,
            "Evaluation, CPU ms a sample": 1e3 * value("select avg(cpu_seconds) from attempts"),
            "Search's peak memory, MB": memory,
            "Longest prompt, kB": value("select max(length(text)) from prompts") / 1e3,
            "All candidates' files, MB": value("select sum(length(source)) from candidates") / 1e6,
            "Of that, stored, MB": value("select sum(length(text)) from files") / 1e6,
            "Database with prompts, MB": db.stat().st_size / 1e6,
            "Resuming, CPU s": cpu_seconds(lambda: evolve(samples)),
            "`lineage`, CPU s": cpu_seconds(lambda: api.lineage(best, db=db)),
            "`export --no-check`, CPU s": cpu_seconds(lambda: api.export(db=db, check=False)),
            "`report`, CPU s": cpu_seconds(lambda: api.report(db=db, output=Path(name, "run.html"))),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=10, help="in the smaller project")
    parser.add_argument("--samples", type=int, default=300)
    arguments = parser.parse_args()
    results: list[dict[str, float]] = []
    for files in (arguments.files, 10 * arguments.files):
        with Child() as child:
            results += child.results(measure, files, arguments.samples)
    usual, large = results
    print(f"| | {arguments.files} files | {10 * arguments.files} files | Ratio |\n|---|--:|--:|--:|")
    for name in usual:
        print(f"| {name} | {usual[name]:.3g} | {large[name]:.3g} | {large[name] / usual[name]:.1f} |")


if __name__ == "__main__":
    main()
