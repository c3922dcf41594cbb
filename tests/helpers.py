"""Running the real command line, and reading what it stored."""

import contextlib
import json
import os
import sqlite3
import subprocess
import sys
import textwrap
import time
from pathlib import Path

ROOT = Path(__file__).parent.parent
DATA = ROOT / "tests" / "data"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
# Where .ci/servers.sh installs.
INSTALLED = Path(os.environ.get("MODEL_SERVERS_DIR") or CACHE / "funsearch" / "model-servers")
COMMAND = [sys.executable, "-P", "-m", "funsearch"]

# A plain spec in DeepMind's format. The best program returns 42.
GUESS = '''\
"""Guess the number."""


@funsearch.run
def evaluate(n: int) -> float:
  return -abs(guess(n) - 42)


@funsearch.evolve
def guess(n: int) -> float:
  """Returns a guess."""
  return 0.0
'''


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text), encoding="utf-8")
    return path


def start(*arguments, cwd, env=None, **options):
    """The command as a running process. Its database is `funsearch.db` in `cwd`."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"} | options
    return subprocess.Popen(
        [*COMMAND, *map(str, arguments)], cwd=cwd, env=os.environ | (env or {}), **options
    )


def cli(*arguments, cwd, env=None, status=0, timeout=600, **options):
    """Run the command to its end, and check its exit status and that it printed no traceback."""
    with start(*arguments, cwd=cwd, env=env, **options) as process:
        try:
            stdout, stderr = process.communicate(timeout=timeout)
        finally:
            process.kill()
    assert process.returncode == status, stderr
    assert "Traceback (most recent call last)" not in stderr, stderr
    return subprocess.CompletedProcess(arguments, process.returncode, stdout, stderr)


def cli_json(*arguments, **options):
    return json.loads(cli(*arguments, "--json", **options).stdout)


def query(folder, sql, *parameters):
    """Rows of `funsearch.db` in `folder`, as tuples."""
    uri = (Path(folder) / "funsearch.db").as_uri() + "?mode=ro"
    with contextlib.closing(sqlite3.connect(uri, uri=True)) as connection:
        return connection.execute(sql, parameters).fetchall()


def wait_until(condition, seconds=120):
    """Poll until `condition()` is true. A database that is still being created counts as not yet."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        began = time.thread_time()
        with contextlib.suppress(sqlite3.OperationalError):
            if condition():
                return
        time.sleep(max(0.02, 9 * (time.thread_time() - began)))  # a costly check gets a tenth of a core
    raise AssertionError("it never happened")
