"""What an evaluation finds around it. Programs aim only at files and a listener that the test made."""

import contextlib
import os
import socket
import sys

import pytest
from helpers import cli, query, write

from funsearch.core import FunsearchError
from funsearch.sandbox.foreign import describe_task
from funsearch.sandbox.foreign.judge import TaskJudge
from funsearch.sandbox.foreign.texts import Redactor, compiler_message
from funsearch.sandbox.jobs import Job, Target
from funsearch.sandbox.kernel import Layers
from funsearch.spec.loader import load_spec

pytestmark = pytest.mark.skipif(not all(vars(Layers.detect()).values()), reason="needs Landlock and seccomp")

RUNS = """\
import contextlib, os, runpy, socket, subprocess, sys
from pathlib import Path

def evaluate(path):
    names = runpy.run_path(path, globals())
    return {"combined_score": names.get("score", 0), **names.get("more", {})}
"""


def task(folder, seed="", evaluator=RUNS, name="initial_program.py", **options):
    write(folder / "evaluator.py", evaluator)
    return load_spec(write(folder / name, seed), options=options, evaluator=folder / "evaluator.py")


@contextlib.contextmanager
def judging(spec, **options):
    """Evaluates a source; without one, checks the seed."""
    judge = TaskJudge(spec.kind, spec.seed, Layers.detect(), **options)
    try:
        yield lambda source=None: judge.evaluate(Job(source or spec.seed, Target(), checks_seed=not source))
    finally:
        judge.close()


def test_the_candidate_has_the_initial_programs_place_and_a_compilers_message_is_kept(tmp_path):
    evaluator = """\
        import pathlib, subprocess

        def evaluate(path):
            assert pathlib.Path(path).parent == pathlib.Path(__file__).parent and path.endswith("/p" + ".c")
            if subprocess.run(["gcc", path, "-o", "a.out"], capture_output=True).returncode:
                return {"combined_score": 0.0}
            return {"combined_score": float(subprocess.run(["./a.out"]).returncode)}
    """
    write(tmp_path / "k.h", "#define K 41\n")
    spec = task(tmp_path, '#include "k.h"\nint main(void) { return K + 1; }\n', evaluator, "p.c")
    with judging(spec) as evaluate:
        good, bad = evaluate(spec.seed), evaluate(spec.seed.replace("K +", "L +"))
    assert (good.score, good.feedback) == (42, "")
    assert bad.feedback.startswith("p.c:2:25: error:") and "undeclared" in bad.feedback


@pytest.mark.parametrize(
    ("text", "start"),
    [
        (
            "a.c: In function 'f':\na.c:1:2: warning: x\n\x1b[01ma.c:3:4:\x1b[m error: y\n",
            "a.c:3:4: error: y",
        ),
        ("   Compiling p\nerror[E0425]: no `x`\n --> src/main.rs:1:2\n", "error[E0425]"),
        ("# command-line-arguments\n./p.go:5:27: undefined: x\n", "./p.go:5:27"),
        ("P.java:1: error: ';' expected\n", "P.java:1"),
        ("a.cu(3): error: identifier x is undefined\n", "a.cu(3)"),
        ("p.f90:3:6:\n\n    3 | x =\n      |   1\nError: Invalid\n", "p.f90:3:6"),
        (
            "/usr/bin/ld: a.o: in function `main':\na.c:(.text+0x5): undefined reference to `f'\n",
            "a.c:(.text",
        ),
        ("test 3: error too large\nerror: 0.5\n12:30:01 error rate 3\n", ""),
    ],
    ids=range(8),
)
def test_a_compilers_message_starts_at_its_first_error(text, start):
    message = compiler_message([text])
    assert message.startswith(start) and bool(message) == bool(start)


def test_an_evaluator_that_compares_with_the_initial_program_still_finds_it(tmp_path):
    evaluator = """\
        import runpy
        import initial_program

        def evaluate(path):
            return {"combined_score": runpy.run_path(path)["speed"] / initial_program.speed}
    """
    with judging(task(tmp_path, "speed = 2", evaluator)) as evaluate:
        assert evaluate("speed = 6").score == 3
    for other in (evaluator.replace('runpy.run_path(path)["speed"]', "1"), RUNS + "# initial_program.py"):
        assert not task(tmp_path, "speed = 2", other).kind.reads_initial


CACHES = """\
    cache = Path.home() / ".cache" / "compiler"
    score = len(cache.read_text()) if cache.exists() else 0
    cache.parent.mkdir(exist_ok=True)
    cache.write_text("x" * (score + 1))
"""


@pytest.mark.parametrize("namespaces", [True, False])
def test_each_evaluation_starts_from_the_seeds_caches_and_cannot_change_them(tmp_path, namespaces):
    spec = task(tmp_path, CACHES)
    attack = f"{spec.seed}\n(Path.home().parents[1] / 'caches/home/.cache/compiler').write_text('xxxxx')"
    with judging(spec, namespaces=namespaces) as evaluate:
        # Without namespaces it is as in a later worker, which has not checked the seed.
        first = evaluate() if namespaces else evaluate(spec.seed + "# a candidate")
        assert (first.score, first.left_caches) == (1, namespaces)
        assert evaluate(attack).status == "denied"
        assert [evaluate(spec.seed + "# another").score for _ in range(2)] == [1, 1]


def test_software_on_path_and_sys_path_runs_but_what_lies_beside_it_stays_closed(tmp_path, monkeypatch):
    write(tmp_path / "kit/share/number", "10")
    write(
        tmp_path / "kit/bin/tool", '#!/bin/sh\ncat "$(dirname "$(readlink -f "$0")")/../share/number"\n'
    ).chmod(0o755)
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/tool").symlink_to(tmp_path / "kit/bin/tool")
    write(tmp_path / "libraries/elsewhere.py", "N = 200")
    write(tmp_path / "mine/__init__.py", "N = 3000")  # as in an editable install of the task's repository
    closed = [write(tmp_path / name, "") for name in ("libraries/.env", "kit/credentials.toml", "notes.txt")]
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    monkeypatch.setattr(sys, "path", [*sys.path, str(tmp_path / "libraries"), str(tmp_path)])
    seed = """\
        import mine
        score = mine.N + int(subprocess.check_output("tool"))
        score += int(subprocess.check_output([sys.executable, "-Sc", "import elsewhere as e; print(e.N)"]))
    """
    with judging(task(tmp_path / "task", seed)) as evaluate:
        result = evaluate()
        assert (result.error, result.score, result.notices) == ("", 3210, ())
        assert {evaluate(f"open({str(path)!r})").status for path in closed} == {"denied"}


def test_an_installed_package_that_is_edited_is_imported_from_the_candidate(tmp_path, monkeypatch):
    write(tmp_path / "src/pkg/__init__.py", "")
    original = write(tmp_path / "src/pkg/part.py", "N = 1\n")
    monkeypatch.syspath_prepend(tmp_path / "src")
    spec = task(tmp_path / "task", "from pkg.part import N as score\n", edit="../src/pkg")
    with judging(spec) as evaluate:
        assert evaluate(spec.seed.replace("N = 1", "N = 2")).score == 2
        assert (
            evaluate(spec.seed.replace("from pkg", f"open({str(original)!r}); from pkg")).status == "denied"
        )


def test_links_to_the_program_lead_to_the_candidate_and_an_unused_file_is_named(tmp_path):
    for name in ("lib/deep/a.txt", "lib/deep/b.txt"):
        write(tmp_path / name, "1")
    (tmp_path / "task/more").mkdir(parents=True)
    (tmp_path / "task/lib").symlink_to("../lib")
    (tmp_path / "task/more/n").symlink_to("../../lib/deep/a.txt")
    seed = "score = int(Path('lib/deep/a.txt').read_text() + Path('more/n').read_text())"
    with judging(spec := task(tmp_path / "task", seed, edit="lib")) as evaluate:
        assert evaluate().notices == (
            "The seed's evaluation did not open lib/deep/b.txt: edits there may change nothing.",
        )
        assert evaluate(spec.seed.replace("<==\n1", "<==\n2")).score == 22


def test_refusals_are_reported_with_their_options_which_then_allow_them(tmp_path):
    far, near = write(tmp_path / "far/n.txt", "1"), write(tmp_path / "data/n.txt", "10")
    write(tmp_path / "task/config.YAML", "database: {feature_dimensions: [depth, complexity]}")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        seed = f"""\
            score = int(subprocess.run(["cat", {str(far)!r}], capture_output=True).stdout or 0)
            score += 10 * os.path.exists("../data/n.txt")
            with contextlib.suppress(OSError):
                socket.create_connection({listener.getsockname()!r})
                score += 100
            with contextlib.suppress(OSError):
                os.memfd_create("refused")
            with contextlib.suppress(OSError):
                open({str(tmp_path / "out.txt")!r}, "w")
        """
        with judging(task(tmp_path / "task", seed)) as evaluate:
            refused = evaluate()
        allowed = task(tmp_path / "task", seed, read=f"{far}:{near}", network="yes")
        with judging(allowed) as evaluate:
            result = evaluate()
    confinement, feature = refused.notices
    assert (refused.score, result.score) == (0, 111) and "has depth, which" in feature
    assert f"--option read={far}:{near} " in confinement and "--option network=yes" in confinement
    assert "the system call memfd_create" in confinement and "system call" not in result.notices[0]
    assert f"evaluation writing {tmp_path / 'out.txt'} (no option allows it" in result.notices[0]
    assert "with the network, as you allowed" in describe_task(allowed.kind, Layers.detect())


def test_variables_are_passed_on_only_by_name(tmp_path, monkeypatch):
    monkeypatch.setenv("LEVEL", "5")
    seed, layers = "score = float(os.environ.get('LEVEL', 1))", Layers.detect()
    without, named = task(tmp_path, seed), task(tmp_path, seed, env="LEVEL")
    assert "--option env=LEVEL allows it" in describe_task(without.kind, layers)
    assert "can read the environment's LEVEL" in describe_task(named.kind, layers)
    assert without.digest != named.digest
    with pytest.raises(FunsearchError, match="takes names") as refusal:
        task(tmp_path, env="KEY=hush")
    assert "hush" not in str(refusal.value)
    with pytest.raises(FunsearchError, match="names NOT_SET"), judging(task(tmp_path, env="NOT_SET")):
        pass


def test_a_secret_is_hidden_even_if_quoted_or_cut():
    redact = Redactor({"TOKEN": "sk-line\nbreak-0123456789", "LEVEL": "5"})
    assert redact("5 " + repr("sk-line\nbreak-0123456789")) == "5 '[TOKEN]'"
    report = {"metrics": {"combined_score": 1.0, "combined": "combined"}}
    hidden = {"metrics": {"combined_score": 1.0, "[MODE]": "[MODE]"}}
    assert Redactor({"MODE": "combined"}).report(report, ["combined_score"]) == hidden
    assert redact("0123456789 and sk-line\nbre") == "[TOKEN] and [TOKEN]"


@pytest.mark.slow
def test_a_named_key_reaches_the_evaluator_but_no_prompt_and_no_row(tmp_path):
    seed = """\
        key = os.environ["OPENAI_API_KEY"]
        print(key)
        score, more = len(key), {"said": f"wrong key {key}", key: 1.0}
    """
    task(tmp_path / "task", seed)
    reply = "printf '```\\nscore = int(os.getenv(\"OPENAI_API_KEY\"))\\n```'"
    flags = ["--option", "env=OPENAI_API_KEY", "--command", reply, "--samples", 2, "--workers", 1]
    done = cli("evolve", "task", *flags, cwd=tmp_path, env={"OPENAI_API_KEY": "sk-made-up-for-a-test"})
    rows = query(tmp_path, "select score, error, prompt from candidates order by id")
    assert (
        rows[0][0] == 21 and "[OPENAI_API_KEY]" in rows[1][1] and "wrong key [OPENAI_API_KEY]" in rows[1][2]
    )
    stored = b"".join(path.read_bytes() for path in tmp_path.glob("funsearch.db*") if path.is_file())
    assert b"sk-made-up" not in stored and "sk-made-up" not in done.stdout + done.stderr


def test_the_gpu_option_lets_a_driver_name_its_threads_but_not_set_the_kernel(tmp_path):
    """No GPU is needed: these are the steps that NVIDIA's driver is known to take as it starts."""
    seed = """\
        os.memfd_create("driver")
        socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        Path(f"/proc/self/task/{os.getpid()}/comm").write_text("driver")
        score = 1 + os.access("/proc/sys/kernel/core_pattern", os.W_OK)
    """
    for options, outcome in (({}, ("denied", None)), ({"gpu": "yes"}, ("ok", 1))):
        with judging(spec := task(tmp_path, seed, **options)) as evaluate:
            result = evaluate(spec.seed)
        assert (result.status, result.score) == outcome
    assert "may use the GPUs" in describe_task(spec.kind, Layers.detect())


def test_shinkas_save_json_results_takes_verbose(tmp_path):
    from funsearch.sandbox.foreign.supplied.shinka import save_json_results

    save_json_results(str(tmp_path), {"combined_score": 1}, True, verbose=False)
    assert (tmp_path / "correct.json").read_text() == '{"correct": true, "error": null}'
