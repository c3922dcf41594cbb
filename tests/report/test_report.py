import dataclasses
import html
import re
import sqlite3
from html.parser import HTMLParser

import pytest
from helpers import ROOT, cli, cli_json, write
from hypothesis import given, settings
from hypothesis import strategies as st
from stories import HOSTILE, SAMPLER, guess, hostile, scored, story

from funsearch import api
from funsearch.code.files import join_files
from funsearch.core import Evaluation, FunsearchError, Status, UsageError
from funsearch.islands_db import Database, steering, views
from funsearch.report import _document, _family, _history, _programs, _replays, _scenes, _text
from funsearch.util.text import visible

STAIRS = (ROOT / "specs" / "stair_climber.py").read_text()


@pytest.fixture
def db(tmp_path):
    return tmp_path / "funsearch.db"


class Report(HTMLParser):
    """The text of each view, and every element's name and attributes."""

    def __init__(self, db, **options):
        super().__init__()
        self.result = api.report(db.parent / "run.html", db=db, **options)
        self.source = (db.parent / "run.html").read_text()
        self.elements, self.texts, self.view = [], {}, None
        self.feed(self.source)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, attributes := dict(attributes)))
        if attributes.get("class") == "page" or tag == "footer":
            self.view = attributes.get("id")

    def handle_data(self, data):
        self.texts[self.view] = self.texts.get(self.view, "") + data

    def __getitem__(self, view):
        return " ".join(self.texts[view].split())

    def attributes(self, name):
        return [attributes[name] for _, attributes in self.elements if name in attributes]


@pytest.mark.slow
def test_the_command_writes_every_view_and_leaves_the_database_alone(db, tmp_path):
    with story(db) as run:
        first = run.add(guess(30), -12.0)
        run.add("def guess(n): oops", Evaluation(Status.ERROR, error="line 1: NameError: oops"))
        run.add("def guess(n):\n oops", Evaluation(Status.ERROR, error="line 2: NameError: oops"))
        run.add(
            guess(41), scored(-1.0, 0.25), run.seed, first, prompt="the very prompt", reply="the very reply"
        )
    before = db.read_bytes()
    result = cli_json("report", "-o", "out/run.html", cwd=tmp_path)
    assert result["bytes"] == (tmp_path / "out/run.html").stat().st_size
    assert (result["run"], result["candidates"], result["left_out"], result["notes"]) == (1, 5, 0, [])
    report = Report(db)
    assert db.read_bytes() == before
    assert "The best program scores 0.250 on train." in report["runs/1"]
    assert f"from the model {SAMPLER} at sample 4. Its fitness is -1." in report["runs/1"]
    assert "error 2 of 4 samples" in report["runs/1"] and "NameError: oops 2 like #3" in report["runs/1"]
    assert "Against tokens" in report["runs/1"]
    assert "the very prompt" in report["candidates/5"] and "the very reply" in report["candidates/5"]
    assert re.search(
        r"#2 fitness -12 \+30 .* #5 fitness -1 \+11 .* return 30 return 41", report["runs/1/family"]
    )
    assert "no episodes to replay" in report["runs/1/behaviour"]
    assert str(tmp_path) not in report.source


def test_stored_text_stays_text_and_nothing_is_fetched(db):
    hostile(db)
    report = Report(db)
    assert [tag for tag, _ in report.elements if tag in ("script", "img", "style")] == ["style", "script"]
    assert not [name for _, attributes in report.elements for name in attributes if name.startswith("on")]
    addresses = [each for name in ("href", "src", "xlink:href") for each in report.attributes(name)]
    assert all(each.startswith(("#", "data:")) for each in addresses)
    assert report["candidates/2"].count(HOSTILE) >= 8
    assert r"\u202e\x1b[2J\x00" in report["candidates/2"] and "\u202e" not in report.source
    assert f"The run failed: {HOSTILE}" in report["runs/1"]


def test_empty_unfinished_and_killed_runs_say_what_they_are(db):
    Database(db, write=True).close()
    assert "no runs yet" in Report(db)["runs"]
    with story(db, state="running"):
        report = Report(db)
        assert "still running" in report["runs/1"] and "no sample has beaten it" in report["runs/1"]
        assert "is still the best program" in report["runs/1/family"]
    assert "was interrupted" in Report(db)["runs/1"]
    with Database(db, write=True) as database:
        database.execute("delete from attempts")
    assert "Nothing has been scored yet" in Report(db)["runs/1"]


def test_a_large_run_keeps_what_matters_and_says_what_is_left_out(db, monkeypatch):
    monkeypatch.setattr(_document, "_CANDIDATES", 20)
    with story(db) as run:
        best = run.add(guess(42), 0.0, run.add(guess(1), -41.0))
        for i in range(60):
            run.add(guess(-i), -43.0 - i, best)
        rare = run.add("import os", Evaluation(Status.DENIED, error="no os"))
        huge = run.add(None, Evaluation(Status.UNPARSED, error="endless"), reply="<" * 1_000_000)
    report = Report(db)
    assert (report.result["candidates"], report.result["left_out"]) == (20, 45)
    assert "20 of the run's 65 candidates" in report["runs/1/programs"]
    assert {f"candidates/{id}" for id in (1, 2, best.id, rare.id)} <= report.texts.keys()
    assert f"candidates/{huge.id}" not in report.texts and report.result["bytes"] < 1e6
    ids = report.attributes("id")
    assert {each[1:] for each in report.attributes("href") if each[0] == "#"} <= set(ids)
    assert len(ids) == len(set(ids))


@pytest.mark.parametrize("scores", [(-1.7e308, 1.7e308), (0.0, 5e-324), (1e15, 1e15 + 1)])
def test_extreme_scores_can_be_drawn(db, scores):
    with story(db, seed=scores[0]) as run:
        run.add(guess(1), scores[1])
    assert not re.search(r"\b(nan|inf)\b", " ".join(Report(db).attributes("d")))


def test_an_islands_best_restarts_from_its_founder(db):
    with story(db) as run:
        run.add(guess(1), -41.0, island=0)
        founder = run.add(guess(30), -12.0, island=1)
        run.add(guess(2), -40.0, island=2)
        run.reset(0, founder)
        run.add(guess(3), -39.0, island=0)
        later = run.add(guess(40), -2.0, island=1)
        history = _history.History(1)
        history.update(run.log.database)
        rows = _history.islands(history, views.events(run.log.database, 1)).rows
    found = [(row["samples"], row["resets"], row["id"], row["fitness"]) for row in rows]
    assert found == [(2, 1, founder.id, -12), (2, 0, later.id, -2), (1, 0, 4, -40)]
    assert history.best_so_far("tokens") == ((0, -42), (100, -41), (200, -12), (500, -2), (500, -2))


def test_the_family_shows_gains_and_counts_the_generations_between(db):
    with story(db) as run:
        line = [run.seed]
        for fitness in (-30.0, -35.0, -30.0, -10.0, -10.0):
            line.append(run.add(guess(len(line)), fitness, line[-1]))
        family = _family.family(run.log.database, line[-1].id)
    assert [(step.row["id"], step.skipped) for step in family.steps] == [(1, 0), (2, 0), (5, 2), (6, 0)]


def test_runs_are_pooled_as_compare_pools_them(db, tmp_path):
    spec = write(tmp_path / "stairs.py", STAIRS)
    for number, score in enumerate((0.2, 0.4, 0.9)):
        with story(db, spec, seed=score, number=number):
            pass
    report, pooled = Report(db, replays=0), api.compare(spec, db=db)["methods"][0]["splits"]["train"]
    assert (
        f"over seeds {pooled['score']:.3f} [{pooled['ci95'][0]:.3f}, {pooled['ci95'][1]:.3f}]"
        in report["runs/3"]
    )
    assert all(f"run {id} ({SAMPLER})" in report["runs/3/generalization"] for id in (1, 2, 3))
    assert "funsearch test stairs.py 3 --memory" in report["runs/3/generalization"]
    assert "scores 0.200 on train" in Report(db, run=1, replays=0)["runs/1"]


def test_a_spec_that_is_only_in_the_database_is_never_run(db, tmp_path):
    ran = tmp_path / "ran"
    spec = write(tmp_path / "stairs.py", f"{STAIRS}\nfunsearch and open({str(ran)!r}, 'w').close()\n")
    for number in range(2):
        with story(db, spec, number=number):
            pass
    moved = write(tmp_path / "moved" / "stairs.py", spec.read_text())
    write(spec, spec.read_text() + "# another text\n")
    ran.unlink()
    report = Report(db)
    assert "is not on this machine with the same text" in report["runs/2/behaviour"]
    assert "Runs are not pooled" in report["runs/2"] and report.result["replays"] == 0
    assert not ran.exists()
    assert "Over 2 seeds" in Report(db, spec=moved, replays=0)["runs/2"] and ran.exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ("os._exit(3)", "process ended (status 3)"),
        ("time.sleep(600)", "stopped after 5 seconds"),
        ("1 / 0", "ZeroDivisionError"),
    ],
)
def test_a_replay_that_cannot_be_made_costs_only_the_replay(db, tmp_path, monkeypatch, fault, said):
    spec = write(tmp_path / "stairs.py", f"{STAIRS}\nimport os, time\nif 'BREAK' in os.environ: {fault}\n")
    with story(db, spec):
        monkeypatch.setenv("BREAK", "1")
    monkeypatch.setattr(_replays, "_SECONDS", 5 if "sleep" in fault else 300)
    report = Report(db)
    assert said in report["runs/1/behaviour"] and said in report.result["notes"][0]


def test_failed_instances_come_first():
    assert _scenes.failed_first([[1, 0.5, 1, 0, 1], [1, 1, 0, 1, 1]], 1) == [3, 1, 2, 0, 4]
    assert _scenes.failed_first([[1, 0], []], 1) == [1, 0]
    assert _scenes.failed_first([[]], 1) == [0]
    assert _scenes.failed_first([[-120, -900, -130]], -200) == [1, 0, 2]
    assert _scenes.failed_first([[-120, -900, -130]], None) == [1, 2, 0]


def test_labels_and_steering_are_shown_as_text(db):
    with story(db) as run:
        database, added = run.log.database, run.add(guess(41), -1.0)
        run.log.update(label=HOSTILE)
        steering.applied(database, steering.add(database, 1, "program", guess(41), "mine.py"), 1, added.id)
        steering.add(database, 1, "hint", HOSTILE)
    report = Report(db)
    assert f"run 1 · {HOSTILE}" in report["runs/1"] and HOSTILE in report["runs"]
    assert "After 1 sample: the program mine.py, added as #2" in report["runs/1"]
    assert f"Not yet in effect: the hint {HOSTILE}" in report["runs/1"] and "steered" in report["runs"]
    assert [tag for tag, _ in report.elements if tag in ("script", "img")] == ["script"]


def test_wrong_use_names_its_cause(db, tmp_path):
    assert "there is no database" in cli("report", cwd=tmp_path, status=1).stderr
    with story(db):
        pass
    for output in (db, f"{db}-wal", tmp_path):
        with pytest.raises(UsageError, match="name a"):
            api.report(output, db=db)
    with pytest.raises(UsageError, match="between 0 and 10"):
        api.report(db=db, replays=11)
    with pytest.raises(FunsearchError, match="has no run 7"):
        api.report(tmp_path / "run.html", db=db, run=7)
    with pytest.raises(FunsearchError, match="cannot write"):
        api.report(tmp_path / "guess.py" / "run.html", db=db)
    assert sqlite3.connect(db).execute("select count(*) from candidates").fetchone() == (1,)


def test_a_diff_is_cut_by_lines_and_by_size():
    many, long = _text.diff("", "a\nb\nc\nd", most=3), _text.diff("", "a\n" + "b" * 9000, most=3)
    assert (len(many.lines), many.cut, len(long.lines), long.cut) == (3, 2, 2, 1)


def plain(markup):
    return html.unescape(re.sub(r"<[^>]*>", "", str(markup)))


PROGRAMS = st.lists(st.sampled_from([*"\n\n\r\t\"'<&#\\ x1\0\u2028", '"""', "def ", "f'{"])).map("".join)


@given(PROGRAMS | st.text())
@pytest.mark.slow
def test_highlighting_keeps_the_text(source):
    assert "\n".join(map(plain, _text.highlighted(source))) == visible(source).rstrip("\n")


@settings(max_examples=50)
@given(PROGRAMS, PROGRAMS)
def test_a_diff_with_all_its_context_holds_both_programs(old, new):
    lines = _text.diff(old, new, context=1000).lines
    for source, absent in ((old, "added"), (new, "removed")):
        kept = [line for kind, line in lines if kind != absent]
        assert kept == _text.highlighted(source) or _text.highlighted(old) == _text.highlighted(new)


def test_every_metric_is_listed_with_its_range(db):
    with story(db) as run:
        for score, metrics in ((-9.0, {"speed": 7.0}), (-1.0, {"speed": 3.0, "private.held": 0.5})):
            run.add(guess(score), Evaluation(Status.OK, score, score, (score,), (score,), metrics))
    overview = Report(db)["runs/1"].replace("\N{EN DASH}", "-").replace(" ", "")
    assert "speed-3372private.held-0.50.50.51" in overview and "nevershowntoamodel" in overview


def test_a_dropped_candidates_partial_score_is_not_shown_as_a_whole_one(db):
    partial = Evaluation(Status.OK, -7.25, -7.25, (-7.25,), (-7.25,), {"speed": 7.25})
    with story(db) as run:
        best = run.add(guess(41), -1.0)
        dropped = run.add(
            guess(2), dataclasses.replace(partial, error="dropped after 1 of 8", dropped=True), best, island=1
        )
        rows = _programs.search(run.log.database, 1, _programs.Filter()).rows
    assert [(row["id"], row["score"]) for row in rows] == [(2, -1), (1, -42), (3, None)]
    report = Report(db)
    assert "7.25" not in report["runs/1"] + report["runs/1/programs"]
    assert "first instances only" in report[f"candidates/{dropped.id}"]
    assert "Fitness:  none (dropped after 1 of 8)" in api.export(dropped.id, db=db)


def test_an_island_shows_the_migrant_that_leads_it(db):
    with story(db) as run:
        best = run.add(guess(41), -1.0, island=0)
        run.add(guess(2), -40.0, island=1)
        run.log.add_event(2, "migration", "it moves", {"island": 1, "from": 0, "migrant": best.id})
        run.add(guess(3), -39.0, island=1)
        history = _history.History(1)
        history.update(run.log.database)
        rows = _history.islands(history, views.events(run.log.database, 1)).rows
    assert [(row["samples"], row["id"]) for row in rows] == [(1, best.id), (2, best.id)]


def test_the_mutators_work_in_a_models_run_is_not_credited_to_the_model(db):
    with story(db) as run:
        run.log.update(strategy="adaptive")
        run.add(guess(40), -1.0, run.add(guess("40 + 0"), -1.0))
        for id, origin in ((2, "mutator"), (3, "simplify")):
            sql = "update attempts set origin = ?, sampler = ? where id = ?"
            run.log.database.execute(sql, [origin, origin, id])
    report = Report(db)
    assert "from the built-in mutator, then simplified" in report["runs/1"]
    assert f"sampled by the model {SAMPLER} + mutator" in report.source
    assert "candidate 2; its sampler: the built-in mutator" in api.export(db=db)


def test_the_splits_take_turns_within_each_kind_of_instance():
    scores = {"ood": [[1, 1, 1], [1, 0, 1]], "deep": [[0, 0.5, 1], [0, 0, 0]], "train": [[1, 0], []]}
    failed = [("deep", 0), ("train", 1), ("deep", 1)]
    assert list(_scenes.in_turn(scores, 1))[:6] == [*failed, ("ood", 1), ("deep", 2), ("ood", 0)]


def test_a_report_is_not_written_under_another_formats_name(db, tmp_path):
    with story(db), pytest.raises(UsageError, match=r"must not end in \.pdf"):
        api.report(tmp_path / "x.PDF", db=db)
    assert not (tmp_path / "x.PDF").exists()


@pytest.mark.parametrize(
    ("spec", "command"), [("stair_climber", "test stair_climber 1"), ("CartPole-v1", None), (None, None)]
)
def test_memory_is_suggested_only_where_the_spec_has_sizes(db, spec, command):
    with story(db, spec):
        pass
    text = Report(db, replays=0)["runs/1/generalization"]
    assert f"funsearch {command} --memory" in text if command else "funsearch test" not in text


def test_a_program_of_several_files_is_shown_and_compared_file_by_file(db):
    files = {"main.py": "import lib\n", f"{HOSTILE}.c": "int a = 1;\n", "big.txt": "x" * 60_000}
    with story(db, source=join_files(files)) as run:
        run.add(join_files(files | {f"{HOSTILE}.c": "int a = 2;\n"}), -1.0)
    report = Report(db)
    assert f"{HOSTILE}.c changed int a = 2; As in the seed: main.py, big.txt." in report["runs/1"]
    assert "main.py import lib As in the seed: big.txt." in report["candidates/2"]
    for view in ("candidates/2", "runs/1/family"):
        assert f"{HOSTILE}.c int a = 1; int a = 2;" in report[view] and "funsearch file" not in report[view]
    assert [tag for tag, _ in report.elements if tag in ("script", "img")] == ["script"]
