"""Starting and stopping, with stand-ins for `vllm` and `nvidia-smi`. See also test_real_servers.py."""

import json
import signal
import socket
import sys

import psutil
import pytest
from helpers import start, wait_until, write

from funsearch.core import FunsearchError, UsageError
from funsearch.llm.launch import plan_launch
from funsearch.llm.servers import serving

QWEN = "Qwen/Qwen3-Coder-30B-A3B-Instruct"
STAND_IN = """
import http.server, json, os, signal, subprocess, sys

signal.signal(signal.SIGTERM, signal.SIG_IGN)
worker = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(120)"], start_new_session=True)
with open(sys.argv[0] + ".json", "w") as record:
    pids = [os.getpid(), worker.pid]
    json.dump({"argv": sys.argv[1:], "environment": dict(os.environ), "pids": pids}, record)
statuses = [200, 503, 503]

class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(statuses.pop())
        self.end_headers()

port = int(sys.argv[sys.argv.index("--port") + 1])
http.server.HTTPServer(("127.0.0.1", port), Handler).serve_forever()
"""


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Hides the real servers, so that nothing can be downloaded, and installs the given stand-ins."""
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)

    def install(gpus=(), **programs):
        listing = "".join(f"{n}, GPU-{n}, {gib * 1024}\n" for n, gib in enumerate(gpus))
        for name, code in {"nvidia-smi": f"print({listing!r})", "vllm": STAND_IN, **programs}.items():
            (tmp_path / name).write_text(f"#!{sys.executable}\n{code}")
            (tmp_path / name).chmod(0o755)

    return install


def record(folder):
    return json.loads((folder / "vllm.json").read_text())


def alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def assert_gone(pids):
    wait_until(lambda: not any(map(alive, pids)), 30)


def test_vllm_runs_on_loopback_without_statistics_or_keys(machine, tmp_path, monkeypatch):
    machine(gpus=[79])
    monkeypatch.setenv("OPENAI_API_KEY", "for-another-endpoint")
    with serving(print) as served:
        started = record(tmp_path)
        assert all(map(alive, started["pids"]))
    port = started["argv"][5]
    assert (served.base_url, served.model) == (f"http://127.0.0.1:{port}/v1", QWEN)
    assert " ".join(started["argv"]) == (
        f"serve {QWEN} --host 127.0.0.1 --port {port} --tensor-parallel-size 1 --max-model-len 32768"
    )
    assert started["environment"]["VLLM_NO_USAGE_STATS"] == "1"
    assert "OPENAI_API_KEY" not in started["environment"]
    assert_gone(started["pids"])


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_the_server_does_not_outlive_the_command(machine, tmp_path, ending):
    machine(gpus=[79])
    with start("serve", "--port", 0, "--json", cwd=tmp_path) as process:
        try:
            assert json.loads(process.stdout.readline())["model"] == QWEN
            family = [child.pid for child in psutil.Process(process.pid).children(recursive=True)]
        finally:
            process.send_signal(ending)
    assert set(record(tmp_path)["pids"]) < set(family)
    assert process.returncode == (130 if ending == signal.SIGINT else -9)
    assert_gone(family)


@pytest.mark.parametrize(
    ("gpus", "visible", "model", "count"),
    [([47], None, QWEN + "-FP8", "1"), ([47, 47], None, QWEN, "2"), ([2, 79], "1", QWEN, "1")],
)
def test_the_best_form_that_fits_the_gpus(machine, monkeypatch, gpus, visible, model, count):
    machine(gpus)
    if visible:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    launch = plan_launch(None, None, 1, None)
    assert (launch.model, launch.command[launch.command.index("--tensor-parallel-size") + 1]) == (
        model,
        count,
    )


def test_vllm_finds_the_tools_of_an_environment_that_is_not_activated(machine, tmp_path, monkeypatch):
    machine(gpus=[79])
    (tmp_path / "env").mkdir()
    (tmp_path / "vllm").rename(tmp_path / "env" / "vllm")
    monkeypatch.setattr(sys, "executable", str(tmp_path / "env" / "python"))
    assert plan_launch(None, None, 1, None).environment["PATH"] == f"{tmp_path / 'env'}:{tmp_path}"


def test_fp8_experts_are_not_split_over_four_gpus(machine):
    machine(gpus=[15] * 4)
    launch = plan_launch(None, None, 1, None)
    assert (launch.model, launch.command[-1]) == (QWEN + "-FP8", "--enable-expert-parallel")


def test_llama_cpp_gives_a_request_the_whole_context_and_a_slow_build_is_named(
    machine, tmp_path, monkeypatch
):
    machine(**{"llama-server": ""})
    (tmp_path / "bin").mkdir()
    (tmp_path / "llama-server").rename(tmp_path / "bin" / "llama-server")
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    launch = plan_launch("llama.cpp", "some/model", 1, None)
    assert (launch.command[-2:], launch.advice) == (["--parallel", "1"], "")
    write(tmp_path / "conda-meta" / "llama.cpp-9222-cpu_mkl_0.json", "{}")
    assert "AVX" in plan_launch("llama.cpp", "some/model", 1, None).advice


def test_a_small_gpu_falls_to_ollama(machine):
    machine(gpus=[24], ollama="")
    launch = plan_launch(None, None, 1, None)
    assert (launch.model, launch.environment["OLLAMA_HOST"]) == ("qwen3-coder:30b", "127.0.0.1:1")


def test_too_little_memory_is_said_before_anything_starts(machine, tmp_path):
    machine(gpus=[24], ollama=STAND_IN)
    with pytest.raises(FunsearchError) as raised, serving(print, context=10**9):
        pass
    assert "GB of GPU memory, and 25.8 GB is free" in str(raised.value)
    assert "ollama: qwen3-coder:30b needs about" in str(raised.value)
    assert not list(tmp_path.glob("*.json"))


def test_a_server_that_dies_shows_its_last_words(machine):
    machine(gpus=[79], vllm="raise SystemExit('\\x1b[31mCUDA out of memory')")
    with pytest.raises(FunsearchError, match="output:\nCUDA out of memory"), serving(print):
        pass


def test_a_busy_port_is_refused(machine):
    machine()
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(FunsearchError, match="in use"):
        serving(print, port=taken.getsockname()[1]).__enter__()


@pytest.mark.parametrize(
    "settings",
    [{"server": "olama"}, {"port": 70000}, {"context": 0}, {"model": "--x"}, {"model": "./no.gguf"}],
)
def test_bad_settings(machine, settings):
    machine()
    with pytest.raises(UsageError):
        serving(print, **settings).__enter__()
