import contextlib
import json
import shutil
import sqlite3

import pytest
from endpoint import Endpoint, fenced
from helpers import DATA, GUESS, cli, cli_json, write
from stories import guess, story

from funsearch import api
from funsearch.core import Ask, FunsearchError, UsageError
from funsearch.islands_db import Database, steering, trainings
from funsearch.islands_db.runs import RunLog, add_spec
from funsearch.spec.loader import load_spec

PLAN = {"task": "t", "method": "ppo", "settings": {}, "first_seed": 0, "seeds": 1, "budget": 3}


def restored(dump, db):
    with contextlib.closing(sqlite3.connect(db)) as connection:
        connection.executescript(dump.read_text())
    return db


def everything(db):
    with contextlib.closing(sqlite3.connect(db)) as connection:
        return list(connection.iterdump())


def portable(db):
    """Each run's and training's rows by its uid, with every id replaced by a place within the run."""

    def rows(sql):
        return api.sql(sql, db=db)

    found = {}
    for run in rows("select runs.*, digest from runs join specs on specs.id = spec"):
        candidates = rows(f"select * from candidates where run = {run['id']} order by id")
        place = {row["id"]: number for number, row in enumerate(candidates)} | {None: None}
        for row in candidates:
            links = rows(f"select parent from parents where child = {row['id']} order by position")
            assert [link["parent"] for link in links] == json.loads(row["parents"])
            row["results"] = [
                each | {"policy": ""} for each in rows(f"select * from results where policy = '{row['id']}'")
            ]
            row |= {"id": 0, "run": 0, "duplicate_of": place[row["duplicate_of"]]}
            row["parents"] = [place[id] for id in json.loads(row["parents"])]
        events = [
            (row["sample"], row["kind"], [place[data[key]] for key in ("founder", "migrant") if key in data])
            for row in rows(f"select * from events where run = {run['id']} order by id")
            for data in [json.loads(row["data"])]
        ]
        counts = [
            len(rows(f"select 1 from {name} where run = {run['id']}")) for name in ("prompts", "replies")
        ]
        found[run["uid"]] = (run["digest"], run["state"], run["seconds"], candidates, events, counts)
    for row in rows("select * from trainings"):
        of = f"where training = {row['id']}"
        found[row["uid"]] = [
            row | {"id": 0, "spec": 0},
            rows(f"select seed, steps, mean_return from curves {of}"),
            rows(f"select data from checkpoints {of}"),
            rows(f"select seed, data from trained {of}"),
            rows(f"select seed, split, scores from trained join results on policy = 't' || id {of}"),
        ]
    assert not rows("pragma foreign_key_check")
    return found


@pytest.fixture
def target(tmp_path):
    """A database whose first ids are taken."""
    with story(tmp_path / "all.db", number=99) as run:
        run.add(guess(1), 1.0)
    return tmp_path / "all.db"


def go_on(db, value):
    """One more sample for run 1."""
    with story(db.with_name("scratch.db")) as run, Database(db, write=True) as database:
        run.log = RunLog(database, 1)
        run.samples, run.seed = run.log.samples_asked(), next(run.log.history())
        run.add(guess(value), float(value))


def outcomes(document, kind="runs"):
    return [each["outcome"] for source in document["sources"] for each in source[kind]]


def test_released_databases_arrive_whole_and_unchanged_and_only_once(tmp_path, target):
    dumps = [*sorted((DATA / "formats").glob("*.sql")), DATA / "released" / "database.sql"]
    sources = [restored(dump, tmp_path / f"{dump.stem}.db") for dump in dumps]
    saved, expected = [each.read_bytes() for each in sources], portable(target)
    for source in sources:
        expected |= portable(source)
    assert set(outcomes(api.merge(sources, db=target))) == {"added"}
    assert portable(target) == expected
    before = everything(target)
    upgraded = shutil.copy(sources[0], tmp_path / "upgraded.db")
    Database(upgraded, write=True).close()
    again = api.merge(*sources, upgraded, db=target)
    assert set(outcomes(again) + outcomes(again, "trainings")) == {"unchanged"}
    assert everything(target) == before and [each.read_bytes() for each in sources] == saved


def test_every_table_and_reference_is_one_that_merging_knows(target):
    """A new table, or a new column that holds an id, needs a place in islands_db/merging.py."""
    found = {}
    for table in api.sql("select name from sqlite_master where type = 'table'", db=target):
        keys = api.sql(f"pragma foreign_key_list({table['name']})", db=target)
        found[table["name"]] = sorted(key["from"] for key in keys)
    assert found == {
        **{name: [] for name in ("_sqlite_migrations", "specs", "results", "files")},
        **{name: ["spec"] for name in ("runs", "trainings")},
        **{name: ["run"] for name in ("prompts", "replies", "events")},
        **{name: ["training"] for name in ("curves", "checkpoints", "trained")},
        "attempts": ["duplicate_of", "prompt", "run"],
        "parents": ["child", "parent"],
        "program_files": ["attempt", "file"],
        "steering": ["candidate", "run"],
    }


def test_a_source_that_has_gone_on_brings_its_run_up_to_date(tmp_path, target):
    source = tmp_path / "job.db"
    with story(source) as run:
        first = run.add(guess(2), 2.0)
        hint = steering.add(run.log.database, 1, "hint", "try 42")
        asked = run.log.add_prompt(range(3, 6), 1, Ask(0, (first,)), "before the hint")
        notes = []
        api.merge(source, db=target, notify=notes.append)
        assert "still running" in notes[0] and api.runs(db=target)[1]["state"] == "interrupted"
        stale = tmp_path / "stale.db"
        api.merge(source, db=stale)
        with story(target, number=7):  # so that the run's ids have a gap
            pass
        steering.applied(run.log.database, hint, 2)
        run.log.reword(asked, 4, asked.ask, "with the hint")
        second = run.add(guess(3), 3.0, first)
        run.log.add_event(
            2, "reset", f"island 0 starts again from candidate {second.id}", {"founder": second.id}
        )
    assert outcomes(api.merge(source, db=target)) == ["updated"]
    assert portable(source).items() <= portable(target).items()
    asks = "select first_sample, samples, text from prompts where run = {} order by 1"
    assert api.sql(asks.format(2), db=target) == api.sql(asks.format(1), db=source)
    assert [step["id"] for step in api.lineage(6, db=target)] == [3, 4, 6]
    assert api.sql("select message from events", db=target)[0]["message"].endswith("candidate 6")
    assert [(each["text"], each["sample"]) for each in api.runs(db=target)[1]["steering"]] == [("try 42", 2)]
    before = everything(target)
    assert outcomes(api.merge(stale, source, db=target)) == ["unchanged"] * 2 and everything(target) == before


def test_copies_that_went_different_ways_are_both_kept_and_the_rest_is_merged(tmp_path):
    ours, theirs = tmp_path / "ours.db", tmp_path / "theirs.db"
    with story(theirs) as run:
        run.add(guess(2), 2.0)
    shutil.copy(theirs, ours)
    go_on(ours, 3)
    go_on(theirs, 4)
    with story(theirs, number=1):
        pass
    before, saved = portable(ours), theirs.read_bytes()
    with pytest.raises(FunsearchError, match=r"run 1 of .*theirs.db is run 1 .* gone on, differently"):
        api.merge(theirs, db=ours)
    assert portable(ours) == portable(theirs) | before and len(api.runs(db=ours)) == 2
    assert theirs.read_bytes() == saved


def test_a_run_that_is_being_written_in_the_target_is_left_to_its_writer(tmp_path):
    ours, theirs = tmp_path / "ours.db", tmp_path / "theirs.db"
    with story(ours):
        api.merge(ours, db=theirs)
        go_on(theirs, 4)
        with pytest.raises(FunsearchError, match="another funsearch process is writing it"):
            api.merge(theirs, db=ours)
    assert outcomes(api.merge(theirs, db=ours)) == ["updated"]


def test_a_training_goes_from_its_checkpoint_to_its_policies(tmp_path, target):
    def advance(db, steps, mean=0.5, **news):
        with Database(db, write=True) as database:
            news = {"checkpoint": None, "policies": [], **news}
            trainings.advance(database, 1, steps=steps, cpu_seconds=1, points=[(0, steps, mean)], **news)

    source, rival = tmp_path / "job.db", tmp_path / "rival.db"
    with Database(source, write=True) as database:
        trainings.add(database, PLAN | {"spec": add_spec(database, load_spec("maze")), "version": "0"})
    for steps, news in enumerate([{"checkpoint": b"1"}, {"checkpoint": b"2"}, {"policies": [(0, b"p")]}], 1):
        shutil.copy(source, rival)
        advance(source, steps, **news)
        assert outcomes(api.merge(source, db=target), "trainings") == ["updated" if steps > 1 else "added"]
        assert outcomes(api.merge(rival, db=target), "trainings") == ["unchanged"]
        assert portable(source).items() <= portable(target).items()
    advance(rival, 3, policies=[(0, b"another policy")])
    with pytest.raises(FunsearchError, match=r"training 1 .* differently"):
        api.merge(rival, db=target)


def test_a_killed_jobs_folder_can_be_named_by_a_pattern(tmp_path):
    with story(tmp_path / "live" / "job.db") as run:
        run.add(guess(2), 2.0)
        shutil.copytree(tmp_path / "live", tmp_path / "jobs")  # its rows are still in the log
    files = sorted((tmp_path / "jobs").glob("job*"))
    assert len(files) == 4 and outcomes(api.merge(files, db=tmp_path / "all.db")) == ["added"]
    assert [(run["state"], run["samples"]) for run in api.runs(db=tmp_path / "all.db")] == [
        ("interrupted", 1)
    ]


def test_a_bad_source_is_named_before_anything_is_merged(tmp_path, target):
    damaged = tmp_path / "damaged.db"
    damaged.write_bytes(target.read_bytes()[:20_000])
    bad = {
        tmp_path / "missing.db": "missing",
        tmp_path: "a folder",
        write(tmp_path / "notes.db", "my notes\n" * 99): "not a SQLite database",
        damaged: "corrupt",
    }
    for file, cause in bad.items():
        with pytest.raises(FunsearchError, match=cause) as caught:
            api.merge(target, file, db=tmp_path / "new.db")
        assert file.name in str(caught.value) and not (tmp_path / "new.db").exists()
    for sources in ([], [target], [3]):
        with pytest.raises(UsageError):
            api.merge(sources, db=target, notify=lambda _: None)


@pytest.mark.slow
def test_merged_runs_resume_and_replay_as_if_they_had_never_moved(tmp_path):
    spec = write(tmp_path / "guess.py", GUESS)
    mutator = ["evolve", spec, 1, "--strategy", "adaptive", "--set", "simplify=0"]
    cli(*mutator, "--samples", 60, "--db", "whole.db", cwd=tmp_path)
    cli(*mutator, "--samples", 30, "--db", "a.db", cwd=tmp_path)
    with Endpoint(lambda request: fenced(guess(request.number % 4))) as server:
        model = ["evolve", spec, 1, "--base-url", server.url]
        cli(*model, "--samples", 6, "--db", "b.db", cwd=tmp_path)
        cli("evolve", "--replay", 1, "--db", "b.db", cwd=tmp_path)
        cli("evolve", spec, 1, "--from", 2, "--samples", 2, "--db", "b.db", cwd=tmp_path)
        assert "3 added" in cli("merge", "a.db", "b.db", cwd=tmp_path).stdout
        assert cli_json(*model, "--samples", 6, cwd=tmp_path)["run"] == 2
        assert cli_json("evolve", "--replay", 2, cwd=tmp_path)["run"] == 3
        assert cli_json("evolve", "--replay", 2, "--new", cwd=tmp_path)["run"] == 5
        assert cli_json(*model, "--samples", 8, cwd=tmp_path)["run"] == 2
    assert cli_json(*mutator, "--samples", 60, cwd=tmp_path)["run"] == 1

    def programs(db, run):
        return api.sql(f"select sample, source, score from candidates where run = {run} order by id", db=db)

    db = tmp_path / "funsearch.db"
    assert programs(db, 1) == programs(tmp_path / "whole.db", 1)
    assert programs(db, 5) == programs(tmp_path / "b.db", 1)
    assert api.runs(db=db)[3]["settings"]["from"] == ["33"]
    assert api.sql("select sampler from attempts where kind = 'given'", db=db) == [{"sampler": "given: 33"}]
