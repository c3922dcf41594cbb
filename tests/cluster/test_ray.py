"""A real Ray cluster of two nodes.

It has a network namespace of its own, since Ray would otherwise contact outside addresses, and a PID
namespace, so that it can signal nothing else and leaves nothing behind. The nodes also have their own mounts,
in which the coordinator's folder is empty.
"""

import contextlib
import json
import os
import re
import secrets
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest
from helpers import COMMAND, cli_json, query, wait_until, write

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("cluster")]

ADDRESS = "127.0.0.1:6379"
RAY = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex()}
RAY |= {"RAY_raylet_start_wait_time_s": "300"}  # on a busy machine
SPEC = """\
import os
import time
from pathlib import Path

import funsearch
from distance import distance

TARGET = float(Path(__file__).with_name("target.txt").read_text())


@funsearch.run(splits={"train": [1, 2], "ood": [50]})
def evaluate(n):
    while os.path.exists("GATE"):
        Path("GATE", str(os.getpid())).touch()
        time.sleep(0.05)
    return -distance(guess(n), TARGET * n)


@funsearch.evolve
def guess(n):
    return 1.0 * n + 2.0
"""
CANDIDATES = "select sample, status, score, source, error from candidates order by id"


class Nodes:
    def __init__(self, stack, hidden):
        self._stack, self._hidden = stack, hidden
        self.shared = Path(stack.enter_context(tempfile.TemporaryDirectory()))  # short, for Ray's sockets
        user = [] if os.geteuid() == 0 else ["--user", "--map-root-user"]
        apart = ["unshare", *user, "--net", "--pid", "--fork", "--mount-proc"]
        # The shell reaps orphans. It ends when our pipe closes, and the kernel then ends the whole cluster.
        script = "ip link set lo up && echo up && cat; exit"
        holder = self._spawn([*apart, "sh", "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert holder.stdout.readline() == b"up\n", "these tests need `unshare --net --pid` and `ip`"
        (shell,) = psutil.Process(holder.pid).children()
        self._enter = ["nsenter", "-t", str(shell.pid), "--net", "--pid", "--mount"]
        self._enter += ["-U", "--preserve-credentials"] if user else []
        self.head = self.add("--head", "--include-dashboard=false", f"--temp-dir={self.shared}")

    def _spawn(self, command, **options):
        process = subprocess.Popen(command, env=os.environ | RAY, start_new_session=True, **options)
        self._stack.enter_context(process)
        self._stack.callback(kill, process)
        return process

    def _inside(self, command, cwd, **options):
        return self._spawn([*self._enter, "env", "-C", cwd, *command], **options)

    def add(self, *flags):
        ray = [Path(sys.executable).with_name("ray"), "start", "--block", *(flags or ["--address", ADDRESS])]
        ray += ["--num-cpus=1", "--node-ip-address=127.0.0.1", "--object-store-memory=100000000"]
        hide = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', self._hidden]
        log = Path(tempfile.mkstemp(dir=self.shared)[1])
        with log.open("wb") as output:
            node = self._inside([*hide, *ray], self.shared, stdout=output, stderr=output)
        wait_until(lambda: node.poll() is not None or "runtime started" in log.read_text(), 300)
        assert node.poll() is None, log.read_text()
        return node

    def start(self, *arguments, cwd):
        command = [*COMMAND, *map(str, arguments), "--ray", ADDRESS, "--json"]
        return self._inside(command, cwd, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def family(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
    return []


def kill(process):
    for member in family(process) if process.poll() is None else ():
        with contextlib.suppress(psutil.NoSuchProcess):
            member.kill()


def inner_pid(member):
    """The number that a process of the cluster knows itself by."""
    with contextlib.suppress(OSError):
        return re.search(r"NSpid:.*\s(\d+)\n", Path(f"/proc/{member.pid}/status").read_text())[1]


def finish(process):
    output, errors = process.communicate(timeout=600)
    assert process.returncode == 0 and "Traceback" not in errors, errors
    return json.loads(output), errors


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("coordinator")


@pytest.fixture(scope="module")
def nodes(home):
    with contextlib.ExitStack() as stack:
        yield Nodes(stack, home)


def test_a_search_loses_a_node_and_no_score(nodes, home):
    second, gate = nodes.add(), nodes.shared / "gate"
    for folder in ("local", "ray"):
        write(home / folder / "spec.py", SPEC.replace("GATE", str(gate)))
        write(home / folder / "distance.py", "def distance(a, b):\n    return abs(a - b)\n")
        write(home / folder / "target.txt", "3.5")
    search = "evolve", "spec.py", "--samples", 600, "--strategy", "funsearch"
    process = nodes.start(*search, cwd=home / "ray")

    def is_fork_server(member):
        with contextlib.suppress(psutil.NoSuchProcess):  # Ray's helpers come and go
            return "funsearch.sandbox.server" in " ".join(member.cmdline())

    wait_until(lambda: any(map(is_fork_server, family(second))), 300)
    gate.mkdir()  # holds an evaluation open, so that the node dies in the middle of it
    wait_until(lambda: {each.name for each in gate.iterdir()} & set(map(inner_pid, family(second))))
    kill(second)
    gate.rename(gate.with_name("opened"))
    remote, errors = finish(process)
    local = cli_json(*search, cwd=home / "local")
    assert "A worker of the cluster was lost" in errors, errors
    assert query(home / "ray", CANDIDATES) == query(home / "local", CANDIDATES)
    assert remote["samples"] == 600 and remote["splits"] == local["splits"] and "ood" in local["splits"]


def test_the_sandbox_holds_on_a_node(nodes, home):
    secret = write(nodes.shared / "secret.txt", "7")
    folder = home / "sandbox"
    write(folder / "spec.py", SPEC.replace("from distance import", "from math import hypot as"))
    write(folder / "target.txt", "1")
    write(folder / "thief.py", f"import numpy\ndef guess(n):\n    return numpy.fromfile('{secret}')[0]\n")
    result, _ = finish(nodes.start("test", "spec.py", "thief.py", "--split", "train", cwd=folder))
    assert result["splits"]["train"]["status"] == "denied"


def test_a_training_loses_a_node_and_no_seed(nodes, home):
    second = nodes.add()
    for folder in ("train-local", "train-ray"):
        (home / folder).mkdir()
    training = "train", "harvester", "--method", "ppo", "--steps", 60_000, "--no-test"
    process = nodes.start(*training, "--seeds", 2, cwd=home / "train-ray")

    def is_training(member):
        with contextlib.suppress(OSError):
            return "jaxlib" in Path(f"/proc/{member.pid}/maps").read_text()

    wait_until(lambda: any(map(is_training, family(second))), 300)
    kill(second)
    remote, errors = finish(process)
    assert "A worker of the cluster was lost" in errors, errors
    # Seeds that are trained together round differently, so each is compared with itself trained alone.
    alone = [cli_json(*training, "--seeds", 1, "--seed", seed, cwd=home / "train-local") for seed in (0, 1)]
    assert remote["splits"]["train"]["scores"] == [each["splits"]["train"]["score"] for each in alone]
    curves = "select seed, steps, mean_return from curves order by 1, 2"
    assert query(home / "train-ray", curves) == query(home / "train-local", curves)
