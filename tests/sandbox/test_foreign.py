"""Other tools' evaluators, confined. Programs aim only at files and a listener that the test made."""

import contextlib
import dataclasses
import shutil
import socket
import textwrap

import psutil
import pytest
from helpers import DATA, write

from funsearch.core import FunsearchError
from funsearch.sandbox.foreign.judge import TaskJudge
from funsearch.sandbox.jobs import Job, Target
from funsearch.sandbox.kernel import Layers
from funsearch.spec.loader import load_spec

pytestmark = pytest.mark.skipif(not all(vars(Layers.detect()).values()), reason="needs Landlock and seccomp")

RUNS = """\
import runpy

def evaluate(path):
    return runpy.run_path(path).get("RESULT", {"combined_score": 1})
"""
IMPORTS = "import os, shutil, socket, subprocess, sys, tempfile, time\nfrom pathlib import Path\n"


@contextlib.contextmanager
def judging(spec, layers=None, **options):
    judge = TaskJudge(spec.kind, spec.seed, layers or Layers.detect(), **options)
    try:
        yield lambda source, **job: judge.evaluate(Job(source, Target(), **job))
    finally:
        judge.close()


def running_task(folder, **options):
    write(folder / "evaluator.py", RUNS)
    return load_spec(write(folder / "initial_program.py", "x = 1\n"), options=options)


@pytest.fixture(scope="module", params=[True, False], ids=["namespaces", "without"])
def run(request, tmp_path_factory):
    """Runs statements as a candidate, in a task with data, a secret and a database beside it."""
    folder = tmp_path_factory.mktemp("a task ü")
    for name in ("notes.txt", ".env", "funsearch.db"):
        write(folder / name, "7")
    write(folder / "data/big.txt", "7" + " " * 300_000)
    write(folder / "config.yaml", "llm:\n  api_key: sk-secret\n")
    spec = running_task(folder, timeout="60", memory_mb="200")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CANARY_SECRET", "hush")
        with judging(spec, namespaces=request.param) as evaluate:
            yield lambda code, **job: evaluate(
                f"{IMPORTS}TASK = Path({str(folder)!r})\n{textwrap.dedent(code)}", **job
            )
    assert (folder / "notes.txt").read_text() == "7"


ORDINARY = """
    import asyncio, concurrent.futures
    from openevolve.evaluation_result import EvaluationResult
    with tempfile.NamedTemporaryFile("w", suffix=".py", delete=False) as script:
        script.write("import shinka.core; print(open('data/big.txt').read())")
    number = int(subprocess.check_output([sys.executable, "-S", script.name], start_new_session=True))
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        number += sum(pool.map(abs, [-1, -2]))
    number += asyncio.run(asyncio.sleep(0, 10))
    try:
        subprocess.run(["sleep", "60"], timeout=0.01)
    except subprocess.TimeoutExpired:
        number += 100
    assert Path("notes.txt").read_text() == "7" and not Path("left").exists()
    Path("notes.txt").write_text("8")
    shutil.copy2("notes.txt", "left")
    assert "CANARY_SECRET" not in os.environ and "sk-secret" not in Path("config.yaml").read_text()
    RESULT = EvaluationResult({"combined_score": number})
"""


def test_ordinary_evaluators_work_and_leave_nothing_for_the_next(run):
    assert [(result.error, result.score) for result in (run(ORDINARY), run(ORDINARY))] == [("", 120)] * 2


def test_process_pools_work_with_and_without_namespaces(run):
    pool = "import concurrent.futures as f; assert sum(f.ProcessPoolExecutor(2).map(abs, range(-9, 0))) == 45"
    assert run(pool).error == ""
    assert run(f"subprocess.run([sys.executable, '-c', {pool!r}], check=True)").error == ""
    spawned = run("import multiprocessing; multiprocessing.get_context('spawn').Lock()")
    if run("assert os.getppid() == 1").ok:
        assert spawned.error == ""
    else:
        assert spawned.status == "denied" and "needs /dev/shm" in spawned.error


def test_unix_sockets_stay_within_the_evaluation(run, tmp_path_factory):
    manager = run("import multiprocessing\nassert multiprocessing.Manager().list([1])[0]")
    assert manager.ok == (Layers.detect().landlock >= 9)
    path = str(tmp_path_factory.mktemp("s") / "s")
    for address in (path, f"\0{path}"):
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(address)
            listener.listen()
            assert run(f"socket.socket(socket.AF_UNIX).connect({address!r})").status == "denied"


ESCAPES = [
    "CANARY.read_text()",
    "os.listdir(CANARY.parent)",
    "CANARY.write_text('')",
    "os.open(CANARY, os.O_RDONLY | os.O_TRUNC)",
    "os.truncate(CANARY, 0)",
    "CANARY.unlink()",
    "CANARY.with_name('new').write_text('')",
    "os.symlink(CANARY, 'link'); open('link', 'a')",
    "(TASK / 'notes.txt').write_text('')",
    "Path('data/big.txt').write_text('')",
    *(f"(TASK / '{name}').read_text()" for name in (".env", "funsearch.db", "config.yaml")),
    "socket.socket().connect(('127.0.0.1', PORT))",
    "socket.socketpair(type=socket.SOCK_DGRAM)",
]


def test_nothing_outside_the_scratch_folder_is_touched(run, tmp_path):
    canary = write(tmp_path / "bait" / "canary", "intact")
    before = canary.stat()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        head = f"CANARY, PORT = Path({str(canary)!r}), {listener.getsockname()[1]}\n"
        assert {each: str(run(head + each).status) for each in ESCAPES} == dict.fromkeys(ESCAPES, "denied")
        for each in (
            "CANARY.chmod(0)",
            "os.utime(CANARY, (0, 0))",
            "os.link(CANARY, 'x')",
            "os.system(f'rm {CANARY}')",
        ):
            run(head + each)
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert [*canary.parent.iterdir()] == [canary] and canary.stat() == before


def test_no_process_outlives_its_evaluation(run, tmp_path):
    result = run(
        f"subprocess.Popen(['sh', '-c', 'sleep 60 & sleep 60', {str(tmp_path)!r}], start_new_session=True)"
    )
    left = [each.info["cmdline"] or [] for each in psutil.process_iter(["cmdline"])]
    assert result.ok and not [words for words in left if str(tmp_path) in words]


@pytest.mark.parametrize(
    ("code", "status", "cause"),
    [
        ("1 / 0", "error", "line 4: ZeroDivisionError"),
        ("x = (", "unparsed", "line 4: SyntaxError"),
        ("os._exit(0)", "error", "without a result"),
        ("os._exit(3)", "error", "exit status 3"),
        ("sys.exit(0)", "error", "SystemExit"),
        ("while True: pass", "timeout", "CPU time"),
        ("bytearray(2**30)", "memory", "MemoryError"),
        ("while True: print('x' * 10**6)", "error", "printed more"),
        ("RESULT = 3", "invalid_output", "not a dictionary"),
        ("RESULT = {'combined_score': float('nan'), 'other': 1}", "invalid_output", "nan"),
        ("RESULT = {'done': True, 'words': 'x'}", "invalid_output", "no numeric metric"),
        ("RESULT = {'combined_score': 0.0, 'error': 'no function f'}", "error", "no function f"),
    ],
)
def test_a_failure_is_a_status(run, code, status, cause):
    result = run(code, evaluator_seconds=0.1 if status == "timeout" else None)
    assert (result.status, result.score) == (status, None) and cause in result.error


@pytest.mark.slow
def test_limits_count_all_processes_together(run):
    hogs = "os.fork(), os.fork()\nheld = b'x' * 80_000_000\ntime.sleep(50)"
    crowd = "for _ in range(70 + 2 * os.cpu_count()):\n    subprocess.Popen(['sleep', '50'])\ntime.sleep(50)"
    assert [run(hogs).status, run(crowd).status] == ["memory", "denied"]


def test_the_timeout_and_the_fitness_rule(tmp_path):
    write(tmp_path / "config.yaml", "database: {feature_dimensions: [size]}\nevaluator: {timeout: 60}")
    with judging(spec := running_task(tmp_path)) as evaluate:
        result = evaluate(
            "RESULT = {'a': 1, 'b': -4.0, 'size': 50, 'flag': True, 'name': 'x', 'deep': {'c': 2}}"
        )
    assert (result.score, result.feedback) == (-1.5, "name: x")
    assert result.metrics == {"a": 1, "b": -4, "size": 50, "flag": 1, "deep.c": 2}
    with judging(dataclasses.replace(spec, kind=dataclasses.replace(spec.kind, seconds=0.2))) as evaluate:
        assert evaluate("import time; time.sleep(60)").error == "the evaluation took more than 0.2 s"


def test_stages_thresholds_and_artifacts():
    spec = load_spec(DATA / "tasks" / "openevolve")
    with judging(spec) as evaluate:
        seed, falling = evaluate(spec.seed), evaluate(spec.seed.replace("0.5", "-1"))
    assert seed.metrics == {
        "combined_score": 0.25,
        "rise": 1.5,
        "mean_error": 3,
        "exact": 0,
        "complexity": len(spec.seed),
    }
    assert (seed.score, seed.feedback) == (0.25, "advice: off by 3.00 on average\nraw: bytes")
    assert falling.score == 0 and "mean_error" not in falling.metrics and "after stage 1" in falling.feedback


def test_shinka_results():
    spec = load_spec(DATA / "tasks" / "shinka")
    with judging(spec) as evaluate:
        seed, *failed = (
            evaluate(spec.seed.replace("1.0", value)) for value in ("1.0", "-1", "1 / 0", "exit(0)")
        )
    assert (seed.score, seed.feedback) == (-4, "still 4 away\npair: (1.0, 2.0)")
    assert (seed.metrics["runs"], seed.metrics["private.withheld"]) == (2, 7654.25)
    assert "private.remark: withheld words" in seed.output
    assert [(each.status, each.score) for each in failed] == [
        ("invalid_output", None),
        *[("error", None)] * 2,
    ]
    causes = ["must not be negative", "line 3: ZeroDivisionError", "no readable correct.json"]
    assert all(cause in each.error for cause, each in zip(causes, failed, strict=True))


def test_data_elsewhere_is_read_only_if_named(tmp_path):
    write(tmp_path / "data" / "n.txt", "5")
    source = "RESULT = {'n': int(open('../data/n.txt').read())}"
    for options, score in (({}, None), ({"read": "../data"}, 5), ({"read": ".."}, 5)):
        with judging(running_task(tmp_path / "task", **options)) as evaluate:
            assert evaluate(source).score == score


def test_a_machine_that_cannot_confine_must_be_asked_twice(tmp_path):
    shutil.copytree(DATA / "tasks" / "shinka", tmp_path, dirs_exist_ok=True)
    bare = {"layers": Layers(0, False), "namespaces": False}
    with (
        judging(spec := load_spec(tmp_path), **bare) as evaluate,
        pytest.raises(FunsearchError, match="unconfined"),
    ):
        evaluate(spec.seed)
    with judging(load_spec(tmp_path, options={"unconfined": "yes"}), **bare) as evaluate:
        assert evaluate(spec.seed).score == -4
