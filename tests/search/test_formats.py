"""Databases that earlier releases stored. Each file in tests/data/formats stays for good."""

import shutil
import sqlite3
from contextlib import closing

import pytest
from helpers import DATA, query

from funsearch import api
from funsearch.islands_db import Database, schema

CANDIDATES = "select id, sample, status, score, source from candidates order by id"
FIRST = DATA / "formats" / "first.sql"


def restored(db, dump=FIRST, changes=""):
    with closing(sqlite3.connect(db)) as connection:
        connection.executescript(dump.read_text() + changes + "; pragma journal_mode = wal")
    return db


def tables(db):
    """Every table's and view's rows."""
    with closing(sqlite3.connect(db)) as connection:
        connection.row_factory = sqlite3.Row
        names = connection.execute(
            "select name from sqlite_master where type in ('table', 'view')"
        ).fetchall()
        return {name: list(map(dict, connection.execute(f"select * from {name}"))) for (name,) in names}


@pytest.mark.parametrize("dump", sorted((DATA / "formats").glob("*.sql")), ids=lambda path: path.stem)
def test_an_old_database_opens_whole_and_its_run_goes_on(dump, tmp_path):
    db = restored(tmp_path / "funsearch.db", dump)
    before = query(tmp_path, CANDIDATES)
    assert len(api.list_candidates(db=db)) == len(before) == 17
    assert "def policy" in api.export(db=db) and "class Agent" in api.export("t1", db=db)
    stored = api.show("t1", db=db)["splits"]["train"]["score"]
    assert api.test("four_corner", "t1", db=db, splits=["train"])["splits"]["train"]["score"] == stored
    result = api.evolve("four_corner", db=db, samples=20, baseline="none", test=False, workers=1)
    assert (result["run"], result["samples"]) == (1, 20)
    assert query(tmp_path, CANDIDATES)[:17] == before


def test_upgrading_keeps_every_value_and_turns_text_into_fields(tmp_path):
    changes = """update attempts set error = 'dropped after 1 of 8' where id = 1;
        update attempts set status = 'error', score = null, error = 'oops' where id = 2;
        update prompts set kind = 'simplify', notes = '300' where id = 1"""
    db = restored(tmp_path / "funsearch.db", changes=changes)
    before = tables(db)
    Database(db, write=True).close()
    after = tables(db)
    assert after["_sqlite_migrations"].pop()["name"] == "format_2"
    for name, rows in before.items():
        assert all(old.items() <= new.items() for old, new in zip(rows, after[name], strict=True))
    assert [row["id"] for row in after["candidates"] if row["dropped"]] == [1]
    assert [row["evaluations"] for row in after["prompts"][:2]] == [300, 0]


def test_an_upgrade_that_fails_midway_leaves_the_older_format(tmp_path, monkeypatch):
    db = restored(tmp_path / "funsearch.db")
    before = tables(db)
    monkeypatch.setattr(schema, "_FORMAT_2", schema._FORMAT_2 + "; select nothing")
    with pytest.raises(sqlite3.OperationalError):
        Database(db, write=True)
    assert tables(db) == before


def test_copies_of_an_old_file_share_their_uids_and_other_files_do_not(tmp_path):
    db = restored(tmp_path / "a.db")
    upgraded = shutil.copy(db, tmp_path / "b.db")
    Database(upgraded, write=True).close()
    # The same command, started in the same second by another job.
    other = restored(
        tmp_path / "c.db", changes="update _sqlite_migrations set applied_at = applied_at || '1'"
    )
    sql = "select uid from runs union all select uid from trainings"
    uids = [[row["uid"] for row in api.sql(sql, db=each)] for each in (db, upgraded, other)]
    assert uids[0] == uids[1] and len({*uids[0], *uids[2]}) == 4


@pytest.mark.parametrize("killed", [False, True])
def test_reading_leaves_an_old_file_alone_also_where_sqlite_cannot_write_beside_it(tmp_path, killed):
    db = restored(tmp_path / "funsearch.db")
    saved = db.read_bytes()
    assert api.runs(db=db)[0]["samples"] == 16 and db.read_bytes() == saved
    (folder := tmp_path / "archive").mkdir()
    with closing(sqlite3.connect(db)) as writer:
        writer.executescript("update runs set message = 'only in the log'")
        for suffix in ("", "-wal") if killed else ("",):
            shutil.copy(f"{db}{suffix}", folder)
    (folder / "funsearch.db-shm").symlink_to("/nowhere/shm")  # unlike permissions, this also stops root
    message = api.runs(db=folder / "funsearch.db")[0]["message"]
    assert message == ("only in the log" if killed else "samples")
    assert (folder / "funsearch.db").read_bytes() == saved
