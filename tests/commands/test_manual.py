"""The commands of the README, the tutorial and the how-to pages, run as written; and the manual's links."""

import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from endpoint import Endpoint, fenced
from helpers import DATA, ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.M | re.S)


def script_of(page):
    """A page as a shell script. A block that begins with a file's name in a comment is saved as that file."""
    steps = []
    for language, code in FENCED.findall(page.read_text()):
        if language == "sh":
            steps.append(code)
        elif named := re.match(r"# (\w+\.\w+)\n", code):
            steps.append(f"cat > {named[1]} <<'END'\n{code}END\n")
    return "".join(steps)


def follow(script, folder, reply, more=""):
    """Runs it against a scripted server in place of the manual's endpoint, and returns what it printed."""
    env = {
        name: value for name, value in os.environ.items() if not name.startswith(("MAKE", "PYTEST", "ARGS"))
    }
    env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}"
    with Endpoint([fenced(reply)]) as server:
        script = script.replace("http://localhost:8000/v1", server.url + more)
        done = subprocess.run(
            ["bash", "-ex"], input=script, cwd=folder, env=env, capture_output=True, text=True
        )
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
    assert bool(server.requests) == (server.url in script)
    return done.stdout


@pytest.mark.slow
def test_the_tutorial_leads_to_a_table(tmp_path):
    _, installs, script = script_of(ROOT / "docs" / "tutorial.md").partition('pip install ".[neural]"\n')
    reply = "def policy(obs):\n    return int(obs.error + 3 * obs.change < 0)\n"
    assert installs and "3 * obs.change" in follow(script, tmp_path, reply)
    table = (tmp_path / "heating" / "table.tex").read_text()
    assert all(word in table for word in ("toprule", "program", "network", "ood"))
    assert all((tmp_path / "heating" / name).exists() for name in ("policy.py", "run.html"))


@pytest.mark.slow
def test_the_page_on_speed_keeps_the_faster_function(tmp_path):
    reply = (
        "def count_primes(n):\n"
        "    composite = {m for k in range(2, n) for m in range(k * k, n, k)}\n"
        "    return n - 2 - len(composite)\n"
    )
    assert "len(composite)" in follow(script_of(ROOT / "docs" / "speed.md"), tmp_path, reply)


@pytest.mark.slow
def test_the_page_on_fitting_finds_a_line(tmp_path):
    for name, xs in {"train": range(10), "heldout": range(10, 20)}.items():
        (tmp_path / f"{name}.csv").write_text("x,y\n" + "".join(f"{x},{2.5 * x + 1}\n" for x in xs))
    follow(script_of(ROOT / "docs" / "fitting.md"), tmp_path, "")
    assert runpy.run_path(tmp_path / "model.py")["model"](5) == pytest.approx(13.5, abs=0.5)


@pytest.mark.slow
def test_the_readmes_commands_work(tmp_path):
    """In a stand-in for a clone, whose environment is the one that runs this test."""
    for name in ("Makefile", "pyproject.toml", "specs", "tests"):
        (tmp_path / name).symlink_to(ROOT / name)
    (tmp_path / ".venv").mkdir()
    (tmp_path / ".venv" / "bin").symlink_to(Path(sys.executable).parent)
    for marker in (".neural", ".dev"):
        (tmp_path / ".venv" / marker).touch()
    shutil.copytree(DATA / "tasks" / "openevolve", tmp_path / "task")
    script = script_of(PAGES[0]).replace("make test", "make test ARGS=tests/compare/test_bootstrap.py")
    assert "make evolve" in script and script.count("\nfunsearch ") >= 6
    reply = (ROOT / "examples" / "sparse_maze.py").read_text()
    assert "network (ppo)" in follow(script, tmp_path, reply, " --samples 4")
    assert all((tmp_path / name).exists() for name in ("policy.py", "run.html", "my_task/spec.py"))


@pytest.mark.slow
def test_the_readmes_python_works(tmp_path):
    (code,) = (code for language, code in FENCED.findall(PAGES[0].read_text()) if language == "python")
    (tmp_path / "use.py").write_text(code)
    done = subprocess.run([sys.executable, "use.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0 and done.stdout.startswith("def line(x):"), done.stderr


def anchors(page):
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", page.read_text()), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_somewhere(page):
    prose = re.sub(r"`[^`\n]*\]\([^`\n]*`", "", FENCED.sub("", page.read_text()))
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists() and (not anchor or anchor in anchors(target)), link


def test_the_readme_links_to_every_page():
    linked = re.findall(r"\((docs/[\w/-]+\.md)", PAGES[0].read_text())
    assert set(PAGES[1:]) == {ROOT / link for link in linked}


def test_the_manual_names_only_commands_and_flags_that_exist():
    from typer.main import get_command

    from funsearch.cli import app

    commands = get_command(app).commands
    for page in PAGES:
        for name, rest in re.findall(
            r"(?:^|`|; do )funsearch ([a-z]+)\b([^`#\n|;]*)", page.read_text(), re.M
        ):
            assert name in commands, (page.name, name)
            known = {flag for parameter in commands[name].params for flag in parameter.opts} | {"--help"}
            assert set(re.findall(r"(?<= )--[a-z-]+", rest)) <= known, (page.name, name, rest)
