"""Other platforms, simulated: a seccomp filter makes this kernel lack the calls that they lack."""

import json
import subprocess
import sys

import pytest
from helpers import write

from funsearch.sandbox.foreign.machine import shortcomings
from funsearch.sandbox.kernel import Layers

pytestmark = pytest.mark.skipif(not all(vars(Layers.detect()).values()), reason="needs Landlock and seccomp")

LACKING = """\
import errno, platform, runpy, struct, sys
from funsearch.sandbox.kernel import Restriction
from funsearch.sandbox.seccomp import ALLOW, EQUAL, fail

unshare = {"x86_64": 272, "aarch64": 97}[platform.machine()]
calls = {"mount_setattr": (442, errno.ENOSYS), "landlock": (444, errno.ENOSYS)}
calls["unshare"] = (unshare, errno.EPERM)
code = [(0x20, 0, 0, 0)]
for number, error in map(calls.get, sys.argv.pop(1).split()):
    code += [(EQUAL, 0, 1, number), fail(error)]
Restriction({}, None, b"".join(struct.pack("HBBI", *each) for each in [*code, ALLOW])).apply()
runpy.run_module("funsearch", run_name="__main__")
"""


def lacking(calls, *arguments, cwd):
    command = [sys.executable, "-P", "-c", LACKING, calls, *arguments]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=600)


@pytest.mark.slow
def test_before_linux_5_12_a_task_runs_and_the_disk_is_read_only(tmp_path):
    canary = write(tmp_path / "canary", "intact")
    write(tmp_path / "t/initial_program.py", "")
    evaluator = f"""\
        def evaluate(path):
            try:
                open({str(canary)!r}, "w")
            except OSError as error:
                return {{"combined_score": error.errno}}
    """
    write(tmp_path / "t/evaluator.py", evaluator)
    done = lacking("mount_setattr landlock", "test", "t", "t/initial_program.py", "--json", cwd=tmp_path)
    assert json.loads(done.stdout)["splits"]["train"]["score"] == 30  # EROFS
    assert "lacks Landlock" in done.stderr and f"writing {canary}" in done.stderr
    assert canary.read_text() == "intact"


@pytest.mark.slow
def test_in_a_container_doctor_runs_a_process_pool_and_says_what_is_refused(tmp_path):
    report = json.loads(lacking("unshare", "doctor", "--json", cwd=tmp_path).stdout)
    tasks = report["tasks"]
    assert report["database"]["ok"] and not [*tmp_path.iterdir()]
    assert (tasks["ok"], tasks["namespaces"]) == (True, False)
    assert "a container, AppArmor or a setting" in tasks["shortcomings"]["chmod and setsid do nothing"]


@pytest.mark.parametrize(
    ("layers", "no_namespaces", "expected"),
    [
        (Layers(9, True), "", []),
        (Layers(4, True), "", ["Unix sockets"]),
        (Layers(4, True), "forbidden", ["shared memory", "chmod", "cannot signal", "Unix sockets"]),
        (Layers(0, True), "", ["Unix sockets", "read your files"]),
        (Layers(0, True), "forbidden", ["unconfined=yes"]),
        (Layers(0, False), "only Linux has them", ["unconfined=yes"]),
    ],
)
def test_what_each_kind_of_kernel_refuses(layers, no_namespaces, expected):
    found = shortcomings(layers, no_namespaces)
    assert all(words in what for words, what in zip(expected, found, strict=True))


def test_windows_is_pointed_to_wsl():
    code = "import sys; sys.platform = 'win32'; import funsearch.cli"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 1 and "WSL" in done.stderr and "Traceback" not in done.stderr
