import csv
import dataclasses
import io
import os
import pty
import re
import signal
import subprocess
import sys

import psutil
import pytest
from endpoint import Endpoint, fenced
from helpers import GUESS, ROOT, cli, cli_json, query, start, wait_until, write
from stories import SAMPLER, guess, scored, story
from typer.testing import CliRunner

from funsearch import api
from funsearch.cli import app
from funsearch.core import Evaluation, FunsearchError, Status, UsageError
from funsearch.islands_db import steering
from funsearch.islands_db.runs import Attempt

NASTY = "\x1b]0;title\x07\x1b[2J[bold red]x[/nothing]\u202e"
REPLIES = [
    fenced("def guess(n): return 30"),
    fenced("def guess(n):\n    return 41  # [/close] \x1b[2J"),
    fenced(f"def guess(n):\n    print({NASTY!r})\n    raise ValueError({NASTY!r})"),
    "=cmd|' /C calc'!A0 " + NASTY,
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("browse")
    spec = write(folder / "guess.py", GUESS)
    with Endpoint(REPLIES, models=["=evil\nmodel"]) as server:
        for samples in range(1, 5):  # one at a time, so that each has the one before as a parent
            settings = {"islands": 1, "samples_per_prompt": 1, "base_url": server.url}
            api.evolve(spec, [1, 2], db=folder / "funsearch.db", samples=samples, **settings)
    return folder


def invoke(*arguments):
    """A command's output, without the cost of starting a process."""
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def in_terminal(*arguments, cwd):
    ours, theirs = pty.openpty()
    with start(
        *arguments, cwd=cwd, stdout=theirs, stderr=theirs, env={"TERM": "xterm", "COLUMNS": "120"}
    ) as process:
        os.close(theirs)
        shown = b""
        with open(ours, "rb", buffering=0) as screen:  # noqa: PTH123
            try:
                while chunk := screen.read(9999):
                    shown += chunk
            except OSError:  # how Linux reports the other end's closing
                pass
    assert process.returncode == 0, shown
    return shown.decode()


@pytest.mark.slow
def test_list_filters_and_sorts(folder):
    def ids(**filters):
        return [row["id"] for row in api.list_candidates(db=folder / "funsearch.db", **filters)]

    assert ids()[:3] == [3, 2, 1] and ids(sort="newest", limit=2) == [5, 4]
    assert (ids(status="error"), ids(origin="seed"), ids(min_score=-5), ids(contains="30")) == (
        [4],
        [1],
        [3],
        [2],
    )
    assert [row["id"] for row in cli_json("list", "--status", "ok", "--sort", "id", cwd=folder)] == [1, 2, 3]
    assert "Did you mean 'timeout'" in cli("list", "--status", "timout", cwd=folder, status=2).stderr
    assert "Did you mean 'model'" in cli("list", "--origin", "models", cwd=folder, status=2).stderr


def test_runs_show_and_lineage_tell_how_a_run_was_steered(tmp_path):
    db = tmp_path / "funsearch.db"
    with story(db, number=7) as run:
        database = run.log.database
        run.log.update(label="ablation")
        before = run.add(guess(1), 1.0)
        steering.applied(database, steering.add(database, 1, "hint", NASTY), 1)
        after = run.add(guess(2), 2.0, before)
        given = run.log.add(Attempt(0, None, "seed", "given: p.py", guess(3), "p", 1, scored(3.0)), None, 0)
        steering.applied(database, steering.add(database, 1, "program", guess(3), "p.py"), 2, given.id)
        last = run.add(guess(4), 4.0, after)
        steering.add(database, 1, "hint", "not yet")
    kinds = [[event["kind"] for event in step["steering"]] for step in api.lineage(last.id, db=db)]
    assert kinds == [[], [], ["hint"], ["program"]]
    assert [len(api.show(each.id, db=db)["steering"]) for each in (before, after, last)] == [0, 1, 2]
    assert re.search(r"ablation .* 7 .* 1 hint, 1 program, 1 waiting hint", invoke("runs", "--db", db))
    for command in ("show", "lineage"):
        text = invoke(command, last.id, "--db", db)
        assert "after 2 samples with the program p.py, as candidate 4" in text
        assert "[bold red]" in text and "\x1b" not in text and "not yet" not in text


def test_list_and_export_pick_from_the_pareto_front(tmp_path):
    db = tmp_path / "funsearch.db"
    with story(db) as run:  # its seed has length 1
        short = run.add(guess(5), 5.0)
        run.add(guess("2 + 2"), 4.0)
        long = run.add(guess("4 + 4 + 1"), 9.0)
    assert [row["id"] for row in api.list_candidates(db=db, pareto="length")] == [1, short.id, long.id]
    assert invoke("list", "--pareto", "length", "--db", db).split()[-2:] == ["9", str(long.length)]
    assert "4 + 4 + 1" in invoke("export", "--pareto", "length", "--db", db)
    assert "return 5" in invoke("export", "--pareto", "length", "--within", long.length - 1, "--db", db)
    refused = (
        ["list", "--pareto", "length", "--island", 0],
        ["export", "--within", 1],
        ["export", 1, "--run", 1],
    )
    for arguments in refused:
        with pytest.raises(UsageError):
            invoke(*arguments, "--db", db)


def test_a_dropped_candidates_partial_score_never_ranks_among_whole_ones(tmp_path):
    db = tmp_path / "funsearch.db"
    with story(db) as run:
        run.add("oops", Evaluation(Status.ERROR, error="oops"))
        run.add(guess(42), dataclasses.replace(scored(0.0), dropped=True, error="dropped after 1 of 8"))
        run.add(guess(30), -12.0)

    def ids(**filters):
        return [row["id"] for row in api.list_candidates(db=db, **filters)]

    assert ids() == ids(limit=10**30) == [4, 1, 3, 2] and ids(sort="island") == [1, 4, 3, 2]
    assert (ids(limit=1), ids(limit=2, offset=1), ids(offset=3), ids(min_score=-20)) == (
        [4],
        [1, 3],
        [2],
        [4],
    )
    assert (api.runs(db=db)[0]["best_score"], api.show(db=db)["id"]) == (-12, 4)
    assert [each["id"] for each in api.test(tmp_path / "guess.py", db=db, inputs=[1], top=5)["top"]] == [4, 1]
    assert "dropped after 1 of 8" in cli("lineage", 3, cwd=tmp_path).stdout


def test_the_mutator_is_named_beside_a_model_only_if_it_made_a_sample(tmp_path):
    with story(tmp_path / "funsearch.db") as run:
        run.log.update(strategy="adaptive")  # as on a task in C, which the mutator cannot edit
        run.add(guess(30), -12.0)
        assert "mutator" not in cli("runs", cwd=tmp_path).stdout
        run.log.database.execute("update attempts set origin = 'mutator' where id = 2")
        assert f"{SAMPLER} + mutator" in cli("runs", cwd=tmp_path).stdout


@pytest.mark.slow
def test_show_lineage_diff_and_runs(folder):
    assert [(run["spec"], run["samples"], run["best_score"]) for run in cli_json("runs", cwd=folder)] == [
        ("guess", 4, -1)
    ]
    shown = cli_json("show", cwd=folder)
    assert (shown["id"], shown["parents"], shown["scores"], shown["reply"]) == (
        3,
        [1, 2],
        [-1, -1],
        REPLIES[1],
    )
    assert [row["id"] for row in cli_json("lineage", 3, cwd=folder)] == [1, 2, 3]
    assert "-def guess(n): return 30\n+def guess(n):" in cli("diff", 2, 3, cwd=folder).stdout
    assert "no candidate 99" in cli("show", 99, cwd=folder, status=1).stderr


@pytest.mark.parametrize(
    "command",
    [
        ["show", 3],
        ["show", 4],
        ["show", 5],
        ["list"],
        ["diff", 2, 3],
        ["export", 3],
        ["sql", "select reply from candidates"],
    ],
)
def test_program_text_stays_text_in_a_terminal(folder, command):
    shown = re.sub(r"\x1b\[[0-9;]*m", "", in_terminal(*command, cwd=folder))  # our own colours
    assert not re.search("[\x1b\x07\u202e]", shown) and "\\x1b" in shown


@pytest.mark.slow
def test_the_live_display(tmp_path):
    shown = in_terminal("evolve", write(tmp_path / "g.py", GUESS), 1, "--time", 1.5, cwd=tmp_path)
    assert all(word in shown for word in ("sampler mutator", "best fitness", "islands", "outcomes", "/s"))


def test_csv_defuses_formulas_but_not_negative_numbers(folder):
    text = cli("sql", "select score, reply from candidates where id in (1, 5)", "--csv", cwd=folder).stdout
    (_, seed, last) = csv.reader(io.StringIO(text))
    assert seed[0] == "-42.0" and last[1].startswith("'=cmd")
    assert (
        next(csv.DictReader(io.StringIO(cli("list", "--csv", cwd=folder).stdout)))["sampler"]
        == "'=evil model"
    )


@pytest.mark.parametrize(
    "statement",
    [
        "delete from attempts",
        "drop view candidates",
        "attach '{}' as other",
        "vacuum into '{}'",
        "pragma user_version = 9",
        "select 1; select 2",
    ],
)
def test_sql_only_reads(folder, tmp_path, statement):
    with pytest.raises(FunsearchError):
        api.sql(statement.format(tmp_path / "new.db"), db=folder / "funsearch.db")
    assert not list(tmp_path.iterdir()) and query(folder, "select count(*) from candidates") == [(5,)]


def test_sql_keeps_repeated_columns_and_json_functions(folder):
    rows = api.sql(
        "select c.id, j.value id from candidates c, json_each(c.parents) j where c.id = 2",
        db=folder / "funsearch.db",
    )
    assert rows == [{"id": 2, "id:2": 1}]


@pytest.mark.slow
def test_ctrl_c_reaches_an_endless_query(folder):
    endless = "with recursive n(i) as (select 1 union all select i from n) select count(*) from n"
    with start("sql", endless, cwd=folder) as process:
        try:
            wait_until(lambda: psutil.Process(process.pid).cpu_times().user > 1.5)
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 130
        finally:
            process.kill()


def test_reading_creates_no_database(tmp_path):
    assert "there is no database" in cli("runs", cwd=tmp_path, status=1).stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_doctor(tmp_path):
    with Endpoint([]) as server:
        report = cli_json("doctor", "--base-url", server.url, cwd=tmp_path)
    assert report["ok"] and "scripted-test-server" in report["endpoint"]["detail"]
    assert report["sandbox"]["protections"]["work"] and "neural baselines" in report["optional"]
    assert not cli_json("doctor", "--base-url", server.url, cwd=tmp_path, status=1)["endpoint"]["ok"]


def test_help_imports_nothing_heavy():
    heavy = {"numpy", "openai", "sqlite_utils", "asyncio", "rich"}
    code = f"import sys, funsearch.cli; print(*{heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-P", "-c", code], text=True).strip() == ""


def test_every_command_and_flag_has_help_and_a_reference_entry():
    from typer.main import get_command

    reference = (ROOT / "docs" / "cli.md").read_text()
    for name, command in get_command(app).commands.items():
        assert command.help and f"`funsearch {name}" in reference, name
        for parameter in command.params:
            assert parameter.help, (name, parameter.name)
            assert parameter.param_type_name == "argument" or any(
                flag in reference for flag in parameter.opts
            ), parameter.opts
