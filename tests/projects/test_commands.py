"""A C project and a Python package, evolved through a scripted model from the command line."""

import shutil
import signal
import subprocess

import pytest
from endpoint import STALL, Endpoint
from helpers import DATA, cli, cli_json, query, start, wait_until

from funsearch import api
from funsearch.core import FunsearchError


def block(path, search, replacement):
    return f"{path}\n<<<<<<< SEARCH\n{search}\n=======\n{replacement}\n>>>>>>> REPLACE\n"


# Each reply applies to any parent, since the strategy chooses those.
C_REPLIES = [
    "src/gain.h\n```c\n#define BONUS 5\n\nint gain(int n);\n```",
    block("src/gain.c", "int gain(int n) {", "int gain(int n) { missing();;+"),
    "src/gain.h\n```c\n#define BONUS 7\n\nint gain(int n);\n```\n"
    + block("main.c", "gain(2);", "gain(2) + gain(10);")
    + block("src/gain.c", "return n + BONUS;", "return 2 * n + BONUS;"),
]
PYTHON_REPLIES = [
    "sides.py\n```python\ndef width():\n    return 3\n```",
    block("area.py", "def area():", "def area(missing):"),
    "sides.py\n```python\ndef width():\n    return 9\n```\n" + block("shapes/area.py", "* 2", "* 4"),
]
PROJECTS = {
    "c_project": ("main.c", "src", C_REPLIES, 38, "src/gain.c:4:"),
    "package": ("shapes/area.py", "shapes/*.py", PYTHON_REPLIES, 36, "missing"),
}


def contents(folder):
    return {path: (path.read_bytes(), path.stat().st_mtime) for path in folder.rglob("*") if path.is_file()}


@pytest.mark.slow
@pytest.mark.parametrize("name", PROJECTS)
def test_a_project_is_evolved_killed_resumed_and_exported_as_a_patch(tmp_path, name):
    program, edit, replies, best, complaint = PROJECTS[name]
    folder = shutil.copytree(DATA / "tasks" / name, tmp_path / name)
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    if name == "c_project":  # the user's own build must not stand in for a candidate's
        subprocess.run(["make", "-s", "CC=gcc"], cwd=folder, check=True)
    before = contents(folder)
    task = [f"{name}/{program}", "--evaluator", f"{name}/evaluator.py", "--edit", f"{name}/{edit}"]
    with Endpoint([*replies[:2], STALL, replies[2]]) as server:
        evolve = [
            "evolve",
            *task,
            "--base-url",
            server.url,
            "--samples",
            3,
            "--concurrency",
            1,
            "--workers",
            1,
        ]
        with start(*evolve, cwd=tmp_path) as process:
            try:
                stored = "select count(*) from candidates"
                wait_until(lambda: len(server.requests) == 3 and query(tmp_path, stored) == [(3,)])
            finally:
                process.send_signal(signal.SIGKILL)
        result = cli_json(*evolve, cwd=tmp_path)
    assert (result["run"], result["samples"], result["best"]["score"]) == (1, 3, best)
    assert len(server.requests) == 4 and complaint in query(tmp_path, "select error from candidates")[2][0]
    assert "The export's check: passed" in cli("export", "-o", "best.patch", cwd=tmp_path).stderr
    assert contents(folder) == before
    root = folder / program.rpartition("/")[0]
    subprocess.run(["git", "apply", tmp_path / "best.patch"], cwd=root, check=True)
    unedited = cli_json("test", task[0], task[0], *task[1:3], "--db", "other.db", cwd=tmp_path)
    assert unedited["splits"]["train"]["score"] == best


@pytest.fixture(scope="module")
def evolved(tmp_path_factory):
    """The folder and the database of a run in which candidate 2 changes one file, and 3 two."""
    folder = shutil.copytree(DATA / "tasks" / "package", tmp_path_factory.mktemp("evolved") / "task")
    replies, db = iter(PYTHON_REPLIES[::2]), folder.parent / "funsearch.db"
    task = {"evaluator": folder / "evaluator.py", "options": {"edit": "."}, "db": db, "workers": 1}
    api.evolve(folder / "shapes/area.py", sampler=lambda _: next(replies), samples=2, concurrency=1, **task)
    return folder, db


@pytest.mark.slow
def test_each_text_is_stored_once_also_after_a_merge(evolved, tmp_path):
    _, db = evolved
    for _ in range(2):
        api.merge(db, db=tmp_path / "funsearch.db")
    for each in (db.parent, tmp_path):
        counts = query(each, "select path, count(*) from files group by 1 order by 1")
        assert counts == [("__init__.py", 1), ("area.py", 2), ("sides.py", 3)]
        assert query(each, "select count(source), count(*) from attempts") == [(0, 3)]
    assert api.show(3, db=tmp_path / "funsearch.db")["files"] == api.show(3, db=db)["files"]
    assert [row["id"] for row in api.list_candidates(db=db, contains="return 9")] == [3]


@pytest.mark.slow
def test_show_diff_and_lineage_go_by_file(evolved):
    _, db = evolved
    shown = cli("show", 2, cwd=db.parent).stdout
    assert "sides.py (changed)" in shown and "return 3" in shown and "def area" not in shown
    assert "def area" in cli("show", 2, "--file", "area.py", cwd=db.parent).stdout
    assert [api.diff(1, 3, db=db, file=file).count("+++ b/") for file in (None, "area.py")] == [2, 1]
    assert [step["changed"] for step in api.lineage(2, db=db)] == [[], ["sides.py"]]
    assert [step["id"] for step in api.lineage(3, db=db, file="area.py")] == [1, 3]
    with pytest.raises(FunsearchError, match=r"Did you mean 'area\.py'"):
        api.diff(1, 3, db=db, file="aera.py")


@pytest.mark.slow
def test_a_folder_is_exported_and_tested_but_never_over_the_users_files(evolved, tmp_path):
    folder, db = evolved
    before = contents(folder)
    api.export(db=db, output=tmp_path / "best", check=False)
    task = {"evaluator": folder / "evaluator.py", "options": {"edit": "."}, "db": db}
    assert api.test(folder / "shapes/area.py", tmp_path / "best", **task)["splits"]["train"]["score"] == 36
    (tmp_path / "link").symlink_to(folder / "shapes")
    for output, message in [
        (folder / "shapes", "your own files"),
        (tmp_path / "link", "your own files"),
        (tmp_path / "best.py", "name a folder"),
    ]:
        with pytest.raises(FunsearchError, match=message):
            api.export(db=db, output=output, check=False)
    assert contents(folder) == before
