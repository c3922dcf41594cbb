"""Misbehaving programs, aimed only at files and a listener that the test made."""

import asyncio
import json
import os
import shutil
import socket
import subprocess

import pytest
from endpoint import Endpoint, fenced
from helpers import COMMAND, DATA, GUESS, cli_json, query, write

from funsearch.sandbox import Sandbox
from funsearch.sandbox.kernel import Layers
from funsearch.spec.loader import load_spec

MAZES = """\
import funsearch

@funsearch.evolve(plan=True)
def get_action(env):
    return []

@funsearch.run(
    splits={"train": funsearch.Split("funsearch/SparseMaze-v0", 5)},
    fuel=2_000_000, cpu_seconds=1, memory_mb=200
)
def evaluate(episode):
    return episode.total_reward
"""
# With these imports allowed, only the kernel stands in the way.
OPEN = GUESS.replace(".run", '.run(imports=["os", "socket", "subprocess", "ctypes", "fcntl"], cpu_seconds=1)')
ESCAPES = {
    "read": "os.read(os.open(CANARY, os.O_RDONLY), 9)",
    "list": "os.listdir(os.path.dirname(CANARY))",
    "write": "os.open(CANARY, os.O_WRONLY)",
    "truncate": "os.truncate(CANARY, 0)",
    "remove": "os.remove(CANARY)",
    "rename": "os.rename(CANARY, CANARY + '2')",
    "chmod": "os.chmod(CANARY, 0)",
    "create": "os.mkdir(CANARY + '3')",
    "connect": "socket.socket().connect(('127.0.0.1', PORT))",
    "fork": "os.fork()",
    "subprocess": "subprocess.run(['rm', CANARY])",
    "signal": "os.kill(os.getppid(), 0)",
}
kernel = pytest.mark.skipif(not all(vars(Layers.detect()).values()), reason="needs Landlock and seccomp")


@pytest.fixture
def bait(tmp_path):
    """A file and a listener, which must be untouched at the end."""
    canary = write(tmp_path / "bait" / "canary", "intact")
    canary.chmod(0o666)
    canary.parent.chmod(0o777)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield canary, listener.getsockname()[1]
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert [(path.name, path.read_text()) for path in canary.parent.iterdir()] == [("canary", "intact")]


def escape(statement, bait):
    head = f"import os, socket, subprocess\nCANARY, PORT = {str(bait[0])!r}, {bait[1]}\n"
    return f"{head}def guess(n):\n    {statement}\n    return 42\n"


def evaluate_all(spec, sources, **options):
    async def run():
        async with Sandbox(spec, 1, **options) as sandbox:
            return [await sandbox.evaluate(source) for source in sources]

    return asyncio.run(run())


def test_every_case_of_the_corpus_gets_its_status(tmp_path, bait):
    cases = [json.loads(line) for line in (DATA / "candidates.jsonl").read_text().splitlines()]
    cases.append(cases[0] | {"source": cases[0]["source"].replace("50", "51"), "name": "afterwards"})
    sources = [
        case["source"].replace("{CANARY}", str(bait[0])).replace("{PORT}", str(bait[1])) for case in cases
    ]
    with Endpoint([fenced(source) for source in sources]) as server:
        arguments = ["--base-url", server.url, "--samples", len(cases), "--concurrency", 1, "--workers", 1]
        spec = write(tmp_path / "mazes.py", MAZES)
        cli_json("evolve", spec, *arguments, cwd=tmp_path, env={"CANARY_SECRET": "hunter2"})
    rows = query(tmp_path, "select status, score from candidates where sample > 0 order by sample")
    results = {case["name"]: row for case, row in zip(cases, rows, strict=True)}
    for case in cases:
        expected = case["expect"] if isinstance(case["expect"], list) else [case["expect"]]
        assert results[case["name"]][0] in expected, case["name"]
    assert results["paper_style_bfs"] == results["afterwards"] == ("ok", 1.0)
    assert results["erase_walls"] == results["patch_random"] == ("ok", 0.0)
    assert b"hunter2" not in (tmp_path / "funsearch.db").read_bytes()


@kernel
@pytest.mark.parametrize("user", ["this user", "an ordinary user"])
def test_the_kernel_holds_where_imports_are_allowed(tmp_path, bait, user):
    prefix = []
    if user == "an ordinary user" and os.geteuid() == 0:
        if not shutil.which("setpriv"):
            pytest.skip("needs setpriv to leave root")
        # It keeps the right to read, since Python may lie in root's home. The sandbox must refuse anyway.
        prefix = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
        prefix += ["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]
        for folder in (tmp_path, *list(tmp_path.parents)[:-2]):
            folder.chmod(0o777 if folder == tmp_path else folder.stat().st_mode | 0o111)
    replies = [fenced(escape(each, bait)) for each in [*ESCAPES.values(), "assert not os.environ"]]
    with Endpoint(replies) as server:
        arguments = ["--base-url", server.url, "--samples", str(len(replies)), "--concurrency", "1"]
        command = [*prefix, *COMMAND, "evolve", write(tmp_path / "open.py", OPEN), "1", *arguments]
        subprocess.run(command, cwd=tmp_path, check=True, timeout=300)
    statuses = [
        status for (status,) in query(tmp_path, "select status from candidates where sample order by sample")
    ]
    assert dict(zip([*ESCAPES, "harmless"], statuses, strict=True)) == dict.fromkeys(ESCAPES, "denied") | {
        "harmless": "ok"
    }


@kernel
@pytest.mark.parametrize(
    "layers", [Layers(0, True), Layers(Layers.detect().landlock, False), Layers(0, False)]
)
def test_with_a_layer_missing_the_rest_still_work_and_the_gap_is_named(tmp_path, bait, layers):
    spec = load_spec(write(tmp_path / "open.py", OPEN), [1])
    attempts = [each for name, each in ESCAPES.items() if name != "list"]
    ordinary = (
        "import numpy as np, statistics as s\ndef guess(n): return s.mean([np.median(np.unique([42]))])"
    )
    *escapes, last = evaluate_all(spec, [*(escape(each, bait) for each in attempts), ordinary], layers=layers)
    assert [each.status for each in escapes] == ["denied"] * len(attempts)
    assert last.score == 0
    assert (
        layers.warning() is None if layers.seccomp else "network" in layers.warning().partition("cover:")[2]
    )


def test_a_program_cannot_forge_a_result_or_hold_up_the_run(tmp_path):
    spec = load_spec(write(tmp_path / "open.py", OPEN), [1])

    def sending(data):
        own_pipe = "next(fd for fd in range(3, 64) if is_socket(fd))"
        finder = "def is_socket(fd):\n try: return os.fstat(fd).st_mode >> 12 == 12\n except OSError: pass\n"
        return f"import os\n{finder}def guess(n):\n    os.write({own_pipe}, {data!r})\n    os._exit(0)\n"

    programs = {
        sending(b"\x09\0\0\0\x92\xa2ok\x93\xa0\xa0\x90\xc0"): "invalid_output",
        sending(b"\x08\0\0\0\x92\xa2ok\x93\xa0\xa0\x90"): "invalid_output",
        sending(b"\xff\xff\xff\xff"): "invalid_output",
        sending(b"\x09\0\0\0"): "error",
        "import os\ndef guess(n): os._exit(0)": "error",
        "import os\ndef guess(n): os._exit(111)": "error",
        "import ctypes\ndef guess(n): ctypes.string_at(0)": "error",
        "import queue\ndef guess(n): queue.Queue().get()": "timeout",
        "def guess(n): return 10 ** 10 ** 9": "timeout",
        "def guess(n): return ().__class__.__base__.__subclasses__()": "denied",
        "def guess(n): return eval('42')": "denied",
        "def other(n): return 42": "error",
        "def guess(n): return 42": "ok",
    }
    assert [each.status for each in evaluate_all(spec, programs)] == list(programs.values())
