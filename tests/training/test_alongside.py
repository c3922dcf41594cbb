import asyncio
import re
import subprocess
import sys

import corridor
import psutil
import pytest
from helpers import cli

from funsearch.islands_db import Database, trainings
from funsearch.spec.loader import load_spec
from funsearch.training.alongside import Alongside


@pytest.fixture
def spec(tmp_path):
    return load_spec(corridor.write(tmp_path))


@pytest.fixture
def database(tmp_path):
    with Database(tmp_path / "runs.db", write=True) as database:
        yield database


def finish(spec, database, **choices):
    async def run():
        async with Alongside(spec, "dqn", database, notify=lines.append, **choices) as baseline:
            return await baseline.result()

    lines = []
    return asyncio.run(run()), lines


def learners(parent):
    return [child for child in parent.children() if "funsearch.util.child" in " ".join(child.cmdline())]


@pytest.mark.slow
def test_it_trains_and_tests_in_a_child_that_is_gone_afterwards(spec, database):
    pytest.importorskip("jax")
    result, lines = finish(spec, database)
    assert lines == []
    assert (result.steps, result.splits["ood"]["scores"]) == (400, [1, 1])
    assert learners(psutil.Process()) == []


def test_without_the_extra_one_line_says_how_to_get_it(spec, database, tmp_path, monkeypatch):
    (tmp_path / "absent").mkdir()
    (tmp_path / "absent" / "jax.py").write_text("raise ModuleNotFoundError('no jax', name='jax')")
    monkeypatch.syspath_prepend(tmp_path / "absent")
    line = "no baseline: dqn needs the extra 'neural': pip install '.[neural]'"
    assert finish(spec, database) == (None, [line])


@pytest.mark.slow
def test_a_crash_is_one_line(spec, database, monkeypatch):
    pytest.importorskip("jax")
    monkeypatch.setenv("CORRIDOR_BREAKS", "3")
    result, (line,) = finish(spec, database)
    assert result is None
    assert "the corridor broke" in line


@pytest.mark.slow
def test_it_stops_when_left_resumes_and_is_reused(spec, database):
    async def leave_early():
        async with Alongside(spec, "dqn", database, steps=8_000) as baseline:
            while "%" not in baseline.progress:
                await asyncio.sleep(0.01)
            return baseline.progress

    pytest.importorskip("jax")
    asyncio.run(asyncio.wait_for(leave_early(), 120))
    assert learners(psutil.Process()) == []
    assert trainings.checkpoint(database, 1)
    reached = trainings.training(database, 1)["steps"]
    assert asyncio.run(asyncio.wait_for(leave_early(), 120)) == f"dqn {reached / 8_000:.0%}"
    result, _ = finish(spec, database, steps=8_000)
    assert (result.id, result.steps) == (1, 8_000)
    assert finish(spec, database, steps=8_000)[0] == result


@pytest.mark.slow
def test_the_child_dies_with_a_killed_coordinator(spec, tmp_path):
    pytest.importorskip("jax")
    script = """
import asyncio, sys
from funsearch.islands_db import Database
from funsearch.spec.loader import load_spec
from funsearch.training.alongside import Alongside

async def run():
    async with Alongside(load_spec(sys.argv[1]), "dqn", Database(sys.argv[2], write=True), steps=10**8) as it:
        await asyncio.sleep(3)
        print(flush=True)
        await it.result()

asyncio.run(run())
"""
    command = [sys.executable, "-c", script, spec.path, tmp_path / "other.db"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as coordinator:
        coordinator.stdout.readline()
        (child,) = learners(psutil.Process(coordinator.pid))
        coordinator.kill()
    _, alive = psutil.wait_procs([child], timeout=15)
    running = [each for each in alive if each.status() != psutil.STATUS_ZOMBIE]
    for each in running:
        each.kill()
    assert running == []


@pytest.mark.slow
def test_evolve_ends_with_one_table_of_program_and_network(spec, tmp_path):
    pytest.importorskip("jax")
    printed = cli("evolve", spec.path, "--samples", 5, cwd=tmp_path).stdout
    assert re.search(r"program \(mutator\) +network \(dqn\)", printed)
    assert re.search(r"ood +6 .* 1\.000 \[0\.158, 1\.000\]", printed)
    assert "2 seeds of 400 steps." in printed
    assert "Policy t2: dqn on corridor, seed 1" in cli("show", "t2", cwd=tmp_path).stdout
