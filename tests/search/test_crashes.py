"""Kills, signals and damaged databases, through the command line."""

import contextlib
import signal
import sqlite3

import psutil
import pytest
from endpoint import STALL, Endpoint, fenced
from helpers import GUESS, cli, cli_json, query, start, wait_until, write

ROWS = "select id, sample, island, status, score, source, parents, duplicate_of from candidates"
SPIN = fenced("import itertools\ndef guess(n): return sum(itertools.repeat(0))")


@pytest.fixture
def spec(tmp_path):
    return write(tmp_path / "guess.py", GUESS)


def count(folder, table="attempts"):
    return query(folder, f"select count(*) from {table}")[0][0]


def end(process, how):
    """Signal the command, and see that none of its processes is left."""
    family = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(how)
    process.communicate(timeout=60)

    def alive(member):
        with contextlib.suppress(psutil.NoSuchProcess):
            return member.is_running() and member.status() != psutil.STATUS_ZOMBIE

    assert family
    wait_until(lambda: not any(map(alive, family)), 20)


@pytest.mark.slow
def test_a_mutator_run_is_the_same_across_kills_and_larger_budgets(tmp_path, spec):
    command = ["evolve", spec, 1, "--islands", 3, "--set", "reset_period=20", "--samples"]
    (whole := tmp_path / "whole").mkdir()
    cli(*command, 150, cwd=whole)
    cli(*command, 10, cwd=tmp_path)
    for stored in (30, 70):
        process = start(*command, 10**6, "--workers", 1, cwd=tmp_path)
        wait_until(lambda stored=stored: count(tmp_path) > stored)
        end(process, signal.SIGKILL)
    assert cli_json("runs", cwd=tmp_path)[0]["state"] == "interrupted"
    assert cli_json(*command, 150, cwd=tmp_path)["run"] == 1
    assert query(tmp_path, ROWS)[:151] == query(whole, ROWS)


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM])
@pytest.mark.slow
def test_replies_received_before_the_end_are_not_requested_again(tmp_path, spec, how):
    """The one worker is held up by the first reply, so that the next three are received but not evaluated."""
    write(
        spec,
        GUESS.replace(
            "  return -abs",
            "  while guess(n) == 7 and __import__('os').path.exists('hold'): pass\n  return -abs",
        ),
    )
    (tmp_path / "hold").touch()
    replies = [fenced(f"def guess(n): return {n}") for n in (7, 8, 9, 10)]
    command = ["evolve", spec, 1, "--samples", 6, "--concurrency", 1, "--workers", 1, "--base-url"]
    with Endpoint([*replies, STALL]) as server:
        process = start(*command, server.url, cwd=tmp_path)
        wait_until(lambda: len(server.requests) == 5)
        end(process, how)
    assert process.returncode == (-9 if how == signal.SIGKILL else 130)
    assert (count(tmp_path, "replies"), count(tmp_path)) == (4, 1)
    (tmp_path / "hold").unlink()
    with Endpoint([fenced("def guess(n): return 42")]) as server:
        result = cli_json(*command, server.url, cwd=tmp_path)
    assert (result["run"], result["samples"], len(server.requests)) == (1, 6, 2)
    assert [score for (score,) in query(tmp_path, "select score from candidates order by sample")] == [
        -42,
        -35,
        -34,
        -33,
        -32,
        0,
        0,
    ]


@pytest.mark.slow
def test_an_edited_spec_never_mixes_with_stored_scores(tmp_path, spec):
    cli("evolve", spec, 1, "--samples", 2, cwd=tmp_path)
    write(spec, GUESS.replace("42", "43"))
    assert (
        "has changed since run 1, so this is a new run"
        in cli("evolve", spec, 1, "--samples", 2, cwd=tmp_path).stderr
    )
    with contextlib.closing(sqlite3.connect(tmp_path / "funsearch.db")) as connection, connection:
        connection.execute("update runs set state = 'running'")
    write(spec, GUESS.replace("42", "44"))
    refusal = cli("evolve", spec, 1, cwd=tmp_path, status=1).stderr
    assert "since run 2, which is unfinished" in refusal and "--new" in refusal
    write(spec, GUESS.replace("42", "43") + "# a comment is no change\n")
    assert cli_json("evolve", spec, 1, "--samples", 3, cwd=tmp_path)["run"] == 2
    assert count(tmp_path) == 3 + 4


@pytest.mark.slow
def test_a_full_disk_ends_the_run_with_its_cause_and_loses_nothing(tmp_path, spec):
    with start("evolve", spec, 1, "--samples", 10**6, cwd=tmp_path) as process:
        psutil.Process(process.pid).rlimit(psutil.RLIMIT_FSIZE, (1_000_000, 1_000_000))
        stderr = process.communicate(timeout=300)[1]
    assert process.returncode == 1 and "disk may be full" in stderr and "Traceback" not in stderr
    before = query(tmp_path, ROWS)
    assert cli_json("evolve", spec, 1, "--samples", len(before) + 3, cwd=tmp_path)["run"] == 1
    assert len(before) > 1 and query(tmp_path, ROWS)[: len(before)] == before


def alter(statement):
    def change(path):
        with contextlib.closing(sqlite3.connect(path)) as connection:
            connection.executescript(statement)

    return change


def scramble(path):
    data = path.read_bytes()
    path.write_bytes(data[:8192] + b"\x55" * (len(data) - 8192))


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored")
    cli("evolve", write(folder / "guess.py", GUESS), 1, "--samples", 2, cwd=folder)
    return (folder / "funsearch.db").read_bytes()


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda path: path.write_text("my notes\n" * 99), "not a SQLite database"),
        (scramble, "corrupt"),
        (alter("pragma user_version = 999"), "newer funsearch"),
        (lambda path: (path.unlink(), alter("create table runs (x)")(path)), "not a funsearch database"),
        (
            alter("insert into _sqlite_migrations (migration_set, name) values ('funsearch', 'later')"),
            "newer funsearch",
        ),
    ],
)
def test_a_database_that_cannot_be_used_is_named_and_left_alone(tmp_path, spec, stored, damage, cause):
    (path := tmp_path / "funsearch.db").write_bytes(stored)
    damage(path)
    before = path.read_bytes()
    assert cause in cli("evolve", spec, 1, cwd=tmp_path, status=1).stderr
    assert cause in cli("list", cwd=tmp_path, status=1).stderr
    assert path.read_bytes() == before


@pytest.mark.slow
def test_a_database_locked_by_another_program(tmp_path, spec, stored):
    (path := tmp_path / "funsearch.db").write_bytes(stored)
    with contextlib.closing(sqlite3.connect(path)) as other:
        other.execute("begin immediate")
        assert "another program has locked it" in cli("evolve", spec, 1, cwd=tmp_path, status=1).stderr
    assert count(tmp_path) == 3


def test_ctrl_c_gives_130_even_while_a_library_executes_generated_code(tmp_path):
    write(tmp_path / "guess.py", "import signal\nexec('signal.raise_signal(signal.SIGINT)')\n" + GUESS)
    cli("evolve", "guess.py", cwd=tmp_path, status=130)
