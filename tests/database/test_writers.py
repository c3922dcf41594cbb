import contextlib
import errno
import fcntl
import os
import signal
import socket
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import typer.main
from endpoint import STALL, Endpoint, fenced
from helpers import DATA, GUESS, ROOT, cli, cli_json, query, start, wait_until, write
from stories import guess, story

from funsearch import api
from funsearch.cli import app
from funsearch.core import FunsearchError, UsageError
from funsearch.islands_db import Database, InUse, trainings
from funsearch.islands_db.runs import RunLog

PLAN = {"task": "t", "method": "ppo", "settings": {"a": 1}, "first_seed": 0, "seeds": 1, "budget": 3}


@pytest.fixture
def db(tmp_path):
    return tmp_path / "funsearch.db"


@pytest.fixture
def released(db):
    with contextlib.closing(sqlite3.connect(db)) as connection:
        connection.executescript((DATA / "formats" / "first.sql").read_text() + "pragma journal_mode = wal;")
    return db


def states(db):
    return [run["state"] for run in api.runs(db=db)]


def test_each_run_has_one_writer_and_says_running_only_while_it_does(db):
    with story(db) as first:
        with story(db, number=1) as second:
            first.add(guess(1), 1.0)
            second.add(guess(2), 2.0)
            assert states(db) == ["running", "running"]
            with pytest.raises(InUse, match="writing run 1 of"):
                RunLog(second.log.database, 1).claim()
        with pytest.raises(KeyError), story(db, number=2):
            raise KeyError  # it ends as if killed, with `running` in its row
        assert states(db) == ["running", "finished", "interrupted"]
        with Database(db, write=True) as database:
            assert query(db.parent, "select state from runs") == [(each,) for each in states(db)]
            RunLog(database, 3).update(state="running")
            assert states(db) == ["running", "finished", "running"]


def test_each_training_has_one_writer_even_before_it_is_stored(db):
    with Database(db, write=True) as one, Database(db, write=True) as other:
        with (
            trainings.claimed(one, PLAN),
            trainings.claimed(other, PLAN | {"first_seed": 1}),
            pytest.raises(InUse, match="training of ppo"),
        ):
            trainings.claimed(other, PLAN).__enter__()
        with trainings.claimed(other, PLAN):
            pass


@pytest.mark.parametrize("start_from", ["nothing", "released"])
def test_writers_that_create_or_upgrade_the_file_at_once_lose_no_update(db, start_from, request):
    if start_from == "released":
        request.getfixturevalue("released")

    def work(_):
        with Database(db, write=True) as database:
            database.execute("create table if not exists tally (number integer)")
            for _ in range(20):
                with database.transaction():
                    database.insert("tally", {"number": database.value("select count(*) from tally")})
        return api.runs(db=db)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(work, range(6)))
    assert query(db.parent, "select number from tally order by 1") == [(number,) for number in range(120)]


def test_the_file_alone_holds_a_finished_run_even_if_another_writer_goes_on(db):
    with Database(db, write=True):
        with story(db) as run:
            run.add(guess(1), 1.0)
        copy = db.with_name("copy.db")
        subprocess.run(["cp", db, copy], check=True)  # closing the file here would free SQLite's locks
    assert states(copy) == ["finished"]


def test_a_writer_may_write_while_it_goes_through_a_query(released):
    with Database(released, write=True) as one, Database(released, write=True) as other:
        for row in one.rows("select id from attempts limit 3"):
            other.update("runs", 1, {"label": "other"})
            one.update("runs", 1, {"label": str(row["id"])})
        assert other.value("select label from runs") == str(row["id"])


def test_a_file_that_the_older_release_is_writing_is_read_but_not_upgraded(released):
    with contextlib.closing(sqlite3.connect(released)) as older, open(f"{released}-lock", "wb") as lock:  # noqa: PTH123
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert states(released) == ["finished"]
        older.executescript("update runs set state = 'running'")
        assert states(released) == ["running"]
        with pytest.raises(InUse, match="an older funsearch is writing"):
            Database(released, write=True)
    assert states(released) == ["interrupted"]


def test_a_second_machine_is_told_to_use_its_own_file(db, monkeypatch):
    monkeypatch.setattr(socket, "gethostname", lambda: "node1")
    with Database(db, write=True):
        monkeypatch.setattr(socket, "gethostname", lambda: "node2")
        with pytest.raises(InUse, match=r"from the machine node1.*funsearch merge"):
            Database(db, write=True)
    Database(db, write=True).close()


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_without_locks_writing_is_refused_with_advice_and_reading_works(released, monkeypatch, code):
    def flock(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(fcntl, "flock", flock)
    before = released.read_bytes()
    with pytest.raises(FunsearchError, match=r"has no locks.*local disk.*funsearch merge"):
        Database(released, write=True)
    assert states(released) == ["finished"] and released.read_bytes() == before


def test_no_command_ignores_a_second_database():
    group = typer.main.get_command(app)
    takers = [each for each in group.commands.values() if any("--db" in p.opts for p in each.params)]
    assert len(takers) > 12
    for command in takers:
        with pytest.raises(UsageError, match=r"takes one --db, not a.db and b.db.*merge"):
            command.make_context(command.name, ["--db", "a.db", "--db=b.db"])
    same = group.commands["runs"].make_context("runs", ["--db", "a.db", "--db", "./a.db"])
    assert str(same.params["db"]).endswith("a.db")


@pytest.mark.slow
def test_seeded_runs_that_share_a_database_are_the_runs_that_they_are_alone(tmp_path):
    spec = write(tmp_path / "guess.py", GUESS)
    commands = [
        ["evolve", spec, 1, "--samples", 100, "--workers", 1, "--strategy", strategy, "--seed", seed]
        for seed, strategy in enumerate(["funsearch", "adaptive", "adaptive", "best-of-n"])
    ]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda command: cli(*command, cwd=tmp_path), commands))
    for command in commands:
        cli(*command, "--db", "serial.db", cwd=tmp_path)
    sql = """select json_extract(settings, '$.search.seed') seed, sample, island, kind, source, score
        from attempts join runs on runs.id = run order by seed, attempts.id"""
    assert api.sql(sql, db=tmp_path / "funsearch.db") == api.sql(sql, db=tmp_path / "serial.db")
    assert query(tmp_path, "select 1 from attempts group by run having max(id) - min(id) >= count(*)")


@pytest.mark.slow
def test_of_equal_commands_one_writes_and_a_test_meanwhile_is_kept_and_a_kill_frees_the_run(tmp_path):
    spec = write(tmp_path / "guess.py", GUESS)
    with Endpoint([STALL]) as server, contextlib.ExitStack() as stack:
        command = ["evolve", spec, 1, "--samples", 2, "--model", "scripted-test-server", "--base-url"]
        rivals = [stack.enter_context(start(*command, server.url, cwd=tmp_path)) for _ in range(3)]
        for process in rivals:
            stack.callback(process.send_signal, signal.SIGKILL)
        wait_until(lambda: [each.poll() for each in rivals].count(1) == 2)
        for process in rivals:
            assert process.poll() is None or "is writing run 1" in process.stderr.read()
        assert states(tmp_path / "funsearch.db") == ["running"]
        cli("test", spec, 1, cwd=tmp_path)
        assert query(tmp_path, "select policy, score from results") == [("1", -42)]
    assert states(tmp_path / "funsearch.db") == ["interrupted"]
    with Endpoint([fenced(guess(42))]) as server:
        assert cli_json(*command, server.url, cwd=tmp_path)["run"] == 1


@pytest.mark.slow
def test_the_soak_test_passes_at_a_small_size():
    command = [sys.executable, ROOT / "benchmarks" / "soak.py", "--samples", "100", "--kills", "2"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=900, check=False)
    assert done.returncode == 0 and "400 candidates in 4 runs" in done.stdout, done.stdout + done.stderr
