"""The report, the viewer's pages and the browsing commands on a synthetic run of 100,000 candidates.

The run imitates a model's: programs of 1 kB, with prompts and replies, failures, resets and a long lineage.
Its fitnesses are made up. Its programs do run, so the report's time includes replays of 100 x 100 mazes.
"""

import argparse
import http.client
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from random import Random
from urllib.parse import urlsplit

from funsearch import __version__, api
from funsearch.core import Ask, Candidate, Evaluation, Reply, Status
from funsearch.islands_db import Database
from funsearch.islands_db.runs import Attempt, RunLog, add_spec
from funsearch.report import _charts
from funsearch.spec.loader import load_spec

ISLANDS, PER_PROMPT, RESET_PERIOD, INSTANCES = 10, 4, 400, 80
WALK = """    while True:
        if obs.right_clear:
            obs = yield TURN_RIGHT
        obs = yield MOVE if obs.front_clear else TURN_LEFT
"""
FAILURES = [status for status in Status if status is not Status.OK]
PAGES = (
    "runs/1",
    "runs/1/programs",
    "runs/1/programs?sort=length&page=1500",
    "runs/1/programs?status=timeout&island=3",
    "runs/1/programs?q=nowhere&runs=all",
    "runs/1/family",
    "runs/1/generalization",
    "candidates/1",
    "runs",
)


def program(rng: Random, parent: str) -> str:
    lines = parent.split("\n")[1:25] if "weight" in parent else ["    pass"] * 24
    for i in rng.sample(range(24), 8):
        lines[i] = f"    weight_{i} = max({rng.random():.4f}, {rng.randrange(99)} / 7)"
    return "\n".join(["def policy(obs):", *lines, WALK])


def evaluation(rng: Random, parent: float) -> Evaluation:
    if rng.random() < 0.3:
        return Evaluation(rng.choice(FAILURES), error=f"line {rng.randrange(25)}: fault {rng.randrange(999)}")
    fitness = parent + (1 - parent) * rng.gauss(-0.001, 0.001)
    scores = tuple(float(rng.random() < fitness) for _ in range(INSTANCES))
    return Evaluation(Status.OK, sum(scores) / INSTANCES, fitness, scores, scores, steps=4000)


def write(path: Path, count: int) -> None:
    rng, spec = Random(0), load_spec("maze")
    with Database(path, write=True) as database, database.transaction():
        run = {"sampler": "synthetic", "strategy": "funsearch", "isolation": "separate", "identity": ""}
        log = RunLog.create(database, spec=add_spec(database, spec), settings={}, version=__version__, **run)
        first = Evaluation(Status.OK, 0.0, 0.0, (0.0,), (0.0,))
        seed = log.add(Attempt(0, None, "seed", "seed", spec.seed, "seed", 50, first), None, 0)
        islands: list[tuple[Candidate, ...]] = [(seed,)] * ISLANDS
        for start in range(1, count + 1, PER_PROMPT):
            island = rng.randrange(ISLANDS)
            parents, samples = islands[island], range(start, start + PER_PROMPT)
            text = spec.preface + "".join(each.source for each in parents)
            prompt = log.add_prompt(samples, start - 1, Ask(island, parents), text)
            for sample in samples:
                source, result = program(rng, parents[-1].source), evaluation(rng, parents[-1].score or 0)
                log.add_reply(sample, Reply(f"{'Some words. ' * 30}\n```python\n{source}```"))
                attempt = Attempt(
                    sample, prompt, "model", "synthetic", source, None, len(source), result, 1200
                )
                child = log.add(attempt, None, sample / 2)
                if (child.score or 0) > (islands[island][-1].score or 0):
                    islands[island] = islands[island][-1], child
            if samples[-1] % RESET_PERIOD == 0:
                reset(log, islands, samples[-1])
        log.update(state="finished", message="samples")
    api.test("maze", db=path, splits=["train", "ood"], workers=1)


def reset(log: RunLog, islands: list[tuple[Candidate, ...]], sample: int) -> None:
    *others, best = sorted(range(ISLANDS), key=lambda i: islands[i][-1].score or 0)
    for island in others[: ISLANDS // 2]:
        islands[island] = islands[best][-1:]
        data = {"island": island, "from": best, "founder": islands[best][-1].id}
        log.add_event(sample, "reset", f"island {island} starts again", data)


def timed(name: str, work: Callable[[], object]) -> None:
    """CPU time includes that of child processes."""
    wall, cpu = time.perf_counter(), sum(os.times()[:4])
    work()
    print(
        f"{name:52}{time.perf_counter() - wall:6.2f} s{sum(os.times()[:4]) - cpu:7.2f} s of CPU", flush=True
    )


def fetch(address: str, page: str) -> None:
    _charts._plotted.cache_clear()  # as when a running search has changed every chart
    connection = http.client.HTTPConnection(address)
    connection.request("GET", f"/{page}")
    response = connection.getresponse()
    assert response.status == 200 and response.read()
    connection.close()


def commands(db: Path, report: Path) -> Iterator[tuple[str, Callable[[], object]]]:
    for words in ("list", "list --sort length", "show", "lineage", "report --replays 0", "report"):
        output = ["-o", str(report)] * words.startswith("report")
        command = [sys.executable, "-P", "-m", "funsearch", *words.split(), *output, "--db", str(db)]
        yield f"funsearch {words}", partial(subprocess.run, command, check=True, capture_output=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--candidates", type=int, default=100_000)
    parser.add_argument("--db", type=Path, help="Keep the database here, or reuse it.")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        db, report = arguments.db or Path(folder, "synthetic.db"), Path(folder, "report.html")
        if not db.exists():
            write(db, arguments.candidates)
        facts = f"{api.runs(db=db)[0]['samples']:,} samples, {len(api.lineage(db=db)):,} generations"
        print(f"{facts}, {db.stat().st_size / 1e6:.0f} MB")
        for name, command in commands(db, report):
            timed(name, command)
        print(f"the report has {report.stat().st_size / 1e6:.1f} MB")
        viewers = []
        timed("starting the viewer, which reads the run", lambda: viewers.append(api.ui(db=db)))
        with viewers[0] as viewer:
            for page in PAGES:
                timed(f"GET /{page}", partial(fetch, urlsplit(viewer.url).netloc, page))


if __name__ == "__main__":
    main()
