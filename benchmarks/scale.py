"""Whether a long run stays cheap, a slow endpoint is kept busy, and how fast the coordinator can go.

The endpoint is no model. The cost at the end of a long run is measured while a short run goes on beside it,
so that both meet the same machine.
"""

import argparse
import contextlib
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import instant
import psutil

EARLY, WINDOW = 1000, 1500  # the cost "at n" is that of the WINDOW candidates around the nth
LATENCY, IN_FLIGHT = 1.0, 64
PARTS = ("busy", "ceiling", "growth", "resume")


@dataclass(frozen=True)
class Reading:
    candidates: int
    tree: float  # CPU seconds of all processes
    coordinator: float


class Run:
    def __init__(self, folder: Path, url: str, samples: int, flags: Sequence[object]) -> None:
        folder.mkdir(exist_ok=True)
        self.db, self.started = folder / "funsearch.db", time.monotonic()
        self.process: subprocess.Popen[bytes] = instant.start(
            instant.evolve(folder, url, samples, *flags), folder
        )

    def candidates(self) -> int:
        if self.process.poll():
            sys.exit((self.db.parent / "errors").read_text())
        return self.stored()

    def stored(self) -> int:
        with (
            contextlib.suppress(sqlite3.Error),
            contextlib.closing(sqlite3.connect(f"file:{self.db}?mode=ro", uri=True)) as db,
        ):
            return db.execute("select max(id) from attempts").fetchone()[0] or 0
        return 0

    def _tree(self) -> list[psutil.Process]:
        root = psutil.Process(self.process.pid)
        return [root, *root.children(recursive=True)]

    def read(self) -> Reading:
        times = []
        for process in self._tree():
            with contextlib.suppress(psutil.Error):
                times.append(process.cpu_times())
        return Reading(self.candidates(), sum(sum(each[:4]) for each in times), sum(times[0][:2]))

    def megabytes(self) -> float:
        """Of all processes, with shared pages counted once."""
        total = 0
        for process in self._tree():
            with contextlib.suppress(psutil.Error):
                total += process.memory_full_info().pss
        return total / 1e6

    def stop(self) -> None:
        self.process.terminate()
        self.process.wait()


def growth(home: Path, url: str, samples: int, flags: Sequence[object]) -> None:
    long, peak = Run(home / "long", url, 2 * samples, flags), 0.0
    while long.candidates() < samples - EARLY - WINDOW // 2:
        peak = max(peak, long.megabytes())
        time.sleep(1)
    runs = {Run(home / "short", url, 2 * samples, flags): EARLY, long: samples}
    readings: dict[Run, list[Reading]] = {run: [] for run in runs}
    while any(len(each) < 2 for each in readings.values()):
        time.sleep(0.2)
        for run, middle in runs.items():
            if len(readings[run]) < 2 and run.candidates() >= middle + (len(readings[run]) - 0.5) * WINDOW:
                readings[run].append(run.read())
    costs = []
    for run, (first, last) in readings.items():
        peak = max(peak, run.megabytes())
        run.stop()
        count = last.candidates - first.candidates
        costs.append((last.tree - first.tree) / count * 1000)
        own = (last.coordinator - first.coordinator) / count * 1000
        print(f"at {runs[run]:,}: {costs[-1]:.2f} ms, of which {own:.2f} in the coordinator")
    print(f"late over early: {costs[1] / costs[0]:.2f} (target 1.2)")
    print(f"peak memory: {peak:.0f} MB (target 500)")
    kilobytes = long.db.stat().st_size / long.stored() / 1000
    print(f"database: {kilobytes:.2f} kB for each candidate (target 5)", flush=True)


def resumption(folder: Path, url: str, flags: Sequence[object]) -> None:
    """From the command to the first new candidate."""
    run = Run(folder, url, 10**9, flags)
    stored = run.candidates()
    while run.candidates() <= stored:
        time.sleep(0.05)
    seconds, cpu = time.monotonic() - run.started, run.read().tree
    run.stop()
    print(f"resuming {stored:,} candidates: {seconds:.1f} s (target 10), {cpu:.1f} CPU seconds")


def busy(home: Path, flags: Sequence[object], rounds: int = 20) -> None:
    with instant.endpoint(LATENCY) as (url, arrivals):
        Run(home / "busy", url, rounds * IN_FLIGHT, [*flags, "--concurrency", IN_FLIGHT]).process.wait()
    start, end = min(arrivals), max(arrivals)  # afterwards the budget leaves nothing to ask for
    share = sum(min(LATENCY, end - arrival) for arrival in arrivals) / (IN_FLIGHT * (end - start))
    print(f"endpoint busy, at {LATENCY:g} s and {IN_FLIGHT} in flight: {share:.1%} (target 95%)", flush=True)


def ceiling(home: Path, flags: Sequence[object]) -> None:
    """The coordinator is one process, which more workers do not relieve."""
    for branches in (0, 20):
        with instant.endpoint(branches=branches) as (url, _):
            run, readings = Run(home / f"ceiling{branches}", url, 10**9, flags), []
            for count in (WINDOW // 5, WINDOW // 5 + WINDOW):
                while run.candidates() < count:
                    time.sleep(0.2)
                readings.append(run.read())
            run.stop()
        first, last = readings
        seconds = (last.coordinator - first.coordinator) / (last.candidates - first.candidates)
        size = f"{len(instant.program(0.0, branches)):,} characters"
        print(
            f"coordinator, programs of {size}: {seconds * 1000:.2f} ms, or {1 / seconds:.0f} a second",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="|".join(PARTS), help="by default all")
    parser.add_argument("--samples", type=int, default=100_000, help="of the long run")
    parser.add_argument("--strategy", help="by default the default")
    parser.add_argument("--keep", type=Path, help="an empty folder for the runs; `resume` alone needs it")
    parser.add_argument("--ray", metavar="ADDRESS", help="a cluster to evaluate on, for `ceiling`")
    arguments = parser.parse_args()
    parts = arguments.parts or PARTS
    flags = ["--workers", 2, *(["--strategy", arguments.strategy] if arguments.strategy else [])]
    with tempfile.TemporaryDirectory() as scratch, instant.endpoint() as (url, _):
        home = arguments.keep or Path(scratch)
        if "busy" in parts:
            busy(Path(scratch), flags)
        if "ceiling" in parts:
            ceiling(Path(scratch), [*flags, *(["--ray", arguments.ray] if arguments.ray else [])])
        if "growth" in parts:
            growth(home, url, arguments.samples, flags)
        if "resume" in parts:
            resumption(home / "long", url, flags)


if __name__ == "__main__":
    main()
