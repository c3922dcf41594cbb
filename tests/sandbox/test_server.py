"""The fork server's short cuts change nothing that a program or an evaluator can see."""

import asyncio
import subprocess
import sys

import numpy as np
import pytest
from helpers import GUESS, write

from funsearch.sandbox import Sandbox
from funsearch.sandbox.kernel import Layers
from funsearch.spec.loader import load_spec

UNSEEDED = (
    "import numpy as np\ndef guess(n): return np.random.default_rng().random(2).sum() + np.random.rand()"
)


def results(tmp_path, text, inputs, *sources):
    async def run():
        async with Sandbox(load_spec(write(tmp_path / "s.py", text), inputs), 1) as sandbox:
            return [await sandbox.evaluate(source) for source in sources]

    return asyncio.run(run())


@pytest.mark.skipif(not Layers.detect().landlock, reason="without Landlock everything is loaded beforehand")
def test_numpy_is_loaded_when_a_candidate_first_needs_it_and_its_dice_repeat(tmp_path):
    probe = "import typing\ndef guess(n): return 42 + ('ypmun'[::-1] in typing.sys.modules)"
    before, first, after, second = results(tmp_path, GUESS, [1], probe, UNSEEDED, probe, UNSEEDED)
    (always,) = results(tmp_path, f"import numpy\n{GUESS}", [1], UNSEEDED)
    assert (before.score, after.score) == (0, -1)
    assert first.ok and first.score == second.score == always.score


def test_an_array_among_the_inputs_reaches_a_candidate_that_never_names_numpy(tmp_path):
    (result,) = results(tmp_path, GUESS, [np.arange(10)], "def guess(n): return n.sum()")
    assert result.score == -3


def test_an_evaluator_can_catch_an_error_in_a_call_but_not_one_at_the_top_level(tmp_path):
    text = GUESS.replace(
        "return -abs(guess(n) - 42)",
        "try:\n    return guess(n)\n  except Exception:\n    return -7",
    )
    inside, above = results(
        tmp_path, text, [1], "def guess(n): return 1 / 0", "1 / 0\ndef guess(n): return 1"
    )
    assert inside.score == -7
    assert (above.status, above.error) == ("error", "line 1: ZeroDivisionError: division by zero")


def test_the_top_level_has_run_before_an_evaluator_with_a_clock_starts(tmp_path):
    started = tmp_path / "started"
    text = "import time\n" + GUESS.replace(
        "return -abs", f"open({str(started)!r}, 'w').close()\n  return -abs"
    )
    (failed,) = results(tmp_path, text, [1], "1 / 0\ndef guess(n): return 1")
    assert failed.status == "error" and not started.exists()
    (passed,) = results(tmp_path, text, [1], "def guess(n): return 1")
    assert passed.ok and started.exists()


@pytest.mark.parametrize(
    ("source", "status"),
    [
        ("def guess(n): return \U0001d40done", "unparsed"),
        (f"if 1 == 0x{'f' * 5000}: pass\ndef guess(n): return 1", "ok"),
        ("""if 1 == f"{'a\u200db'}": pass\ndef guess(n): return 1""", "ok"),
    ],
    ids=["None in bold", "huge integer", "joiner in an f-string"],
)
def test_a_program_that_python_cannot_compile_or_write_back_does_not_end_the_run(tmp_path, source, status):
    assert results(tmp_path, GUESS, [1], source)[0].status == status


@pytest.mark.skipif(not Layers.detect().landlock, reason="needs Landlock")
def test_a_layer_that_the_kernel_refuses_stops_the_run_and_blames_no_candidate(tmp_path):
    script = """
import contextlib, funsearch.cli
from funsearch.sandbox import kernel
version = kernel.Layers.detect().landlock
with contextlib.suppress(OSError):  # Landlock stacks only so many rulesets
    while True:
        kernel.Restriction({}, kernel.ruleset(version, [("/", kernel.file_rights(version))]), None).apply()
funsearch.cli.main()
"""
    command = [sys.executable, "-c", script, "evolve", write(tmp_path / "s.py", GUESS), "1", "--samples", "1"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert result.returncode == 1 and "the kernel refused a sandbox layer" in result.stderr
