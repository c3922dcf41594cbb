"""Long searches in one database, killed again and again, must lose nothing and count nothing twice.

    python benchmarks/soak.py [--writers 4] [--samples 5000] [--kills 15]

Each writer is an `evolve` command with its own seed, and has that many samples and kills.
The endpoint is a scripted server on loopback, not a model. Each of its replies carries a serial number;
10% of them misbehave, and 5% of the requests meet a fault.
"""

import argparse
import contextlib
import json
import os
import random
import re
import signal
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import psutil

CONCURRENCY = 8
KILLS: list[int] = []  # the seed of each command that was killed
SPEC = """\
@funsearch.run(fuel=100_000, cpu_seconds=0.3, memory_mb=100)
def evaluate():
    return number()

@funsearch.evolve
def number():
    return -1
"""
# The last costs a whole CPU limit, so it is the rarest.
MISBEHAVIOURS = [
    ("while True: pass", "timeout"),
    ("return len([0] * 10**10)", "memory"),
    ("open('written', 'w')", "denied"),
    ("import os; os._exit(0)", "denied"),
    ("raise SystemExit", "error"),
    ("while True: print('x' * 100_000)", "error"),
    ("return float('nan')", "invalid_output"),
    ("return )", "unparsed"),
] * 6 + [("import itertools; sum(itertools.repeat(0))", "timeout")]


def behaviour(serial: int) -> tuple[str, str]:
    """A reply's last line, and the status that it must get."""
    rng = random.Random(serial)
    return rng.choice(MISBEHAVIOURS) if rng.random() < 0.1 else ("return serial % 1000", "ok")


class Flaky(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    lock, rng = threading.Lock(), random.Random(0)
    sent = faults = 0

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def handle(self) -> None:
        with contextlib.suppress(OSError):  # the client is killed in mid-request
            super().handle()

    def do_GET(self) -> None:
        self.answer(200, json.dumps({"data": [{"id": "scripted-soak-server"}]}))

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        with Flaky.lock:
            fault = Flaky.rng.randrange(120)
            Flaky.faults += fault < 6
            serial = Flaky.sent = Flaky.sent + (fault >= 6)
        error = json.dumps({"error": {"message": "overloaded"}})
        if fault < 5:
            self.answer(*[(429, error), (503, error), (200, error), (200, "<html>"), (200, '{"cho')][fault])
        elif fault == 5:
            self.close_connection = True
        else:
            code = f"```python\ndef number():\n    serial = {serial}\n    {behaviour(serial)[0]}\n```"
            choice = {"message": {"content": code}, "finish_reason": "stop"}
            self.answer(200, json.dumps({"choices": [choice]}))

    def answer(self, status: int, body: str) -> None:
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Retry-After", "0")
        self.end_headers()
        self.wfile.write(body.encode())


def rows(db: Path, sql: str) -> list[Any]:
    try:
        with contextlib.closing(sqlite3.connect(f"{db.as_uri()}?mode=ro", uri=True)) as connection:
            return connection.execute(sql).fetchall()
    except sqlite3.OperationalError:  # it is still being created
        return []


def of_seed(seed: int) -> str:
    return f"run in (select id from runs where json_extract(settings, '$.search.seed') = {seed})"


def snapshot(db: Path, seed: int) -> set[Any]:
    attempts = rows(db, f"select id, sample, status, score, source from attempts where {of_seed(seed)}")
    return {*attempts, *rows(db, f"select sample, content from replies where {of_seed(seed)}")}


def kill(process: "subprocess.Popen[bytes]") -> int:
    """Kill the command, and count its processes that outlive it."""
    family = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(signal.SIGKILL)
    process.wait()
    deadline = time.monotonic() + 10
    while family and time.monotonic() < deadline:
        time.sleep(0.05)
        family = [member for member in family if is_alive(member)]
    return len(family)


def is_alive(process: psutil.Process) -> bool:
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def soak(db: Path, url: str, seed: int, samples: int, kills: int) -> dict[str, int]:
    """One writer's counts of what must not happen."""
    rng, seen = random.Random(seed), set[Any]()
    command = [sys.executable, "-P", "-m", "funsearch", "evolve", "spec.py", "--base-url", url]
    command += ["--samples", str(samples), "--concurrency", str(CONCURRENCY), "--seed", str(seed)]
    environment = {name: value for name, value in os.environ.items() if not name.endswith("_API_KEY")}
    log = db.with_name(f"{seed}.log")
    survivors = lost = 0
    with log.open("wb") as output:
        options: dict[str, Any] = {"cwd": db.parent, "env": environment, "stdout": output, "stderr": output}
        for number, moment in enumerate(sorted(rng.sample(range(samples * 3 // 4), kills))):
            process = subprocess.Popen(command, **options)
            while number % 5 and process.poll() is None:  # every fifth kill falls during start-up instead
                if len(rows(db, f"select 1 from attempts where {of_seed(seed)}")) > moment:
                    break
                time.sleep(0.1)
            time.sleep(rng.uniform(0, 0.1 if number % 5 else 2))
            if process.poll():
                raise SystemExit(f"seed {seed} failed:\n{log.read_text()[-2000:]}")
            if process.returncode is None:  # a short search may have finished meanwhile
                survivors += kill(process)
                KILLS.append(seed)
            lost += len(seen - (seen := snapshot(db, seed)))
        if subprocess.run(command, check=False, **options).returncode:
            raise SystemExit(f"seed {seed} failed:\n{log.read_text()[-2000:]}")
    return {"surviving processes": survivors, "rows lost": lost + len(seen - snapshot(db, seed))}


def audit(db: Path, writers: int, samples: int) -> dict[str, int]:
    stored = rows(db, "select run, sample, status, score, reply from candidates where sample > 0")
    serials = [int(re.findall(r"serial = (\d+)", reply)[0]) for *_, reply in stored]
    expected = [(behaviour(n)[1], n % 1000 if behaviour(n)[1] == "ok" else None) for n in serials]
    wanted = {(run, sample) for run in range(1, writers + 1) for sample in range(1, samples + 1)}
    unread = Flaky.sent - len(stored)  # on the wire at a kill
    strangers = """select 1 from parents join attempts c on c.id = child join attempts p on p.id = parent
        where c.run != p.run"""
    print(f"{len(stored):,} candidates in {writers} runs: {dict(Counter(row[2] for row in stored))}")
    print(f"{len(KILLS)} kills, {Flaky.faults:,} endpoint faults, {unread} replies in flight at a kill")
    return {
        "samples missing or extra": len({row[:2] for row in stored} ^ wanted),
        "replies counted twice": len(serials) - len(set(serials)),
        "replies stored but not evaluated": len(rows(db, "select 1 from replies")) - len(stored),
        "replies dropped beyond those in flight": max(0, unread - len(KILLS) * CONCURRENCY),
        "wrong statuses or scores": sum(
            row[2:4] != right for row, right in zip(stored, expected, strict=True)
        ),
        "parents from another run": len(rows(db, strangers)),
        "extra runs": len(rows(db, "select 1 from runs")) - writers,
        "unfinished runs": len(rows(db, "select 1 from runs where state != 'finished'")),
        "integrity errors": sum(row != ("ok",) for row in rows(db, "pragma integrity_check")),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--writers", type=int, default=4)
    parser.add_argument("--samples", type=int, default=5_000)
    parser.add_argument("--kills", type=int, default=15)
    arguments = parser.parse_args()
    with ThreadingHTTPServer(("127.0.0.1", 0), Flaky) as server, tempfile.TemporaryDirectory() as folder:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url, db = f"http://127.0.0.1:{server.server_port}/v1", Path(folder, "funsearch.db")
        db.with_name("spec.py").write_text(SPEC)
        faults = Counter[str]()
        with ThreadPoolExecutor(arguments.writers) as pool:
            writer = partial(soak, db, url, samples=arguments.samples, kills=arguments.kills)
            for counts in pool.map(writer, range(arguments.writers)):
                faults.update(counts)
        faults.update(audit(db, arguments.writers, arguments.samples))
        server.shutdown()
    for name, count in faults.items():
        print(f"{name}: {count}")
    sys.exit(any(faults.values()))


if __name__ == "__main__":
    main()
