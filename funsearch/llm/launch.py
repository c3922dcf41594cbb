"""Chooses a local model server and a model that fit this machine, and writes the server's command line."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import psutil

from funsearch.core import FunsearchError, UsageError, unknown

_QWEN = "Qwen/Qwen3-Coder-30B-A3B-Instruct"
_PROGRAMS = {"vllm": "vllm", "ollama": "ollama", "llama.cpp": "llama-server"}
_FAST_LLAMA_CPP = "take a release from github.com/ggml-org/llama.cpp, or build it on this machine"
_INSTALL = {
    "vllm": "pip install 'funsearch[vllm]'",
    "ollama": "conda install -c conda-forge ollama",
    "llama.cpp": _FAST_LLAMA_CPP,
}
# Each server's forms of Qwen3-Coder, best first, with the bytes of their weights.
_DEFAULTS = {
    "vllm": {_QWEN: 61e9, f"{_QWEN}-FP8": 31e9},
    "ollama": {"qwen3-coder:30b": 19e9},
    "llama.cpp": {"unsloth/Qwen3-Coder-30B-A3B-Instruct-GGUF:Q4_K_M": 19e9},
}
_CONTEXT = 32_768
_CACHE_BYTES_PER_TOKEN = 96 * 1024  # Qwen3-Coder's keys and values at 16 bits
_USABLE_SHARE = 0.9  # of memory, for weights and cache; also vLLM's default


@dataclass(frozen=True)
class Launch:
    server: str
    model: str  # as given: a name on a hub, or a path
    name: str  # what a request calls it
    command: list[str]
    environment: Mapping[str, str] = field(default_factory=dict)
    health: str = "/health"
    checked: bool = True  # whether the model's size was known, and so compared with the memory
    advice: str = ""


def plan_launch(server: str | None, model: str | None, port: int, context: int | None) -> Launch:
    """The first installed server that can hold the model. Nothing is started or downloaded."""
    if server is not None and server not in _PROGRAMS:
        raise UsageError(unknown("server", server, _PROGRAMS))
    if context is not None and context < 1:
        raise UsageError(f"the context must be at least 1 token, not {context}")
    if model and model.startswith("-"):
        raise UsageError(f"{model!r} cannot be a model's name")
    if model and (model.startswith(("/", ".")) or model.endswith(".gguf")) and not Path(model).exists():
        raise UsageError(f"there is no model at {model}")
    gpus = _free_gpu_bytes()
    obstacles = []
    for candidate in [server] if server else _PROGRAMS:
        try:
            return _plan(candidate, model, port, context, gpus)
        except FunsearchError as obstacle:
            obstacles.append(f"{candidate}: {obstacle}")
    advice = "Nothing was downloaded. Choose a smaller --model, or use a server elsewhere with --base-url."
    raise FunsearchError("\n".join(["cannot serve a model on this machine.", *obstacles, advice]))


def _plan(server: str, model: str | None, port: int, context: int | None, gpus: list[float]) -> Launch:
    if server == "vllm" and not gpus:
        raise FunsearchError("needs an NVIDIA GPU, and nvidia-smi shows none")
    if server == "llama.cpp" and model and Path(model).is_dir():
        raise FunsearchError("reads a GGUF file, not a folder")
    needs = {name: _bytes_needed(server, name, context) for name in ([model] if model else _DEFAULTS[server])}
    # vLLM splits a model evenly over its GPUs; the others spill from the GPUs into main memory.
    shared = {n: n * min(gpus[:n]) for n in (1, 2, 4) if n <= len(gpus)}
    rooms = shared if server == "vllm" else {1: sum(gpus) + _free_main_bytes()}
    fits = [(name, n) for name, need in needs.items() for n, room in rooms.items() if need <= room]
    if not fits:
        smallest = min(needs, key=needs.__getitem__)
        raise FunsearchError(
            f"{smallest} needs about {needs[smallest] / 1e9:.1f} GB of {'GPU ' * (server == 'vllm')}memory, "
            f"and {max(rooms.values()) / 1e9:.1f} GB is free"
        )
    # The vllm extra lands beside this interpreter, whose environment may not be activated.
    folders = os.pathsep.join([os.environ.get("PATH", ""), str(Path(sys.executable).parent)])
    program = shutil.which(_PROGRAMS[server], path=folders)
    if program is None:
        raise FunsearchError(f"is not installed ({_INSTALL[server]})")
    model, gpu_count = fits[0]
    if server == "vllm":
        launch = _vllm(program, model, port, context, gpu_count)
    elif server == "llama.cpp":
        launch = _llama_cpp(program, model, port, context or _CONTEXT)
    else:
        launch = _ollama(program, model, port, context or _CONTEXT)
    return replace(launch, checked=needs[model] > 0)


def _vllm(program: str, model: str, port: int, context: int | None, gpu_count: int) -> Launch:
    command = [program, "serve", model, *_address(port), "--tensor-parallel-size", str(gpu_count)]
    if context or model in _DEFAULTS["vllm"]:  # vLLM refuses more than a model's own context
        command += ["--max-model-len", str(context or _CONTEXT)]
    if model == f"{_QWEN}-FP8" and gpu_count == 4:
        # A quarter of an expert is no whole number of FP8 blocks, so each GPU takes whole experts.
        command.append("--enable-expert-parallel")
    # It compiles kernels with the `ninja` of its own environment, which may not be activated.
    folders = dict.fromkeys(str(path.parent) for path in (Path(program), Path(program).resolve()))
    environment = {
        "PATH": os.pathsep.join([*folders, os.environ.get("PATH", os.defpath)]),
        "VLLM_NO_USAGE_STATS": "1",
        "DO_NOT_TRACK": "1",
        "VLLM_HOST_IP": "127.0.0.1",
    }
    return Launch("vllm", model, model, command, environment)


def _llama_cpp(program: str, model: str, port: int, context: int) -> Launch:
    is_file = Path(model).exists()
    name = _short_name(model) if is_file else model
    source = ["--model" if is_file else "--hf-repo", model, "--alias", name]
    command = [program, *source, *_address(port), "--ctx-size", str(context), "--jinja"]
    if "LLAMA_ARG_N_PARALLEL" not in os.environ:
        command += ["--parallel", "1"]  # its default four slots share the context, and abort together
    advice = ""
    if any(Path(program).resolve().parent.parent.glob("conda-meta/llama.cpp-*-cpu*.json")):
        advice = (
            "This is conda-forge's CPU build, which may lack the processor's vector instructions (AVX) and"
            f" then runs several times slower. For speed, use Ollama, or {_FAST_LLAMA_CPP}."
        )
    return Launch("llama.cpp", model, name, command, advice=advice)


def _ollama(program: str, model: str, port: int, context: int) -> Launch:
    environment = {
        "OLLAMA_HOST": f"127.0.0.1:{port}",
        "OLLAMA_CONTEXT_LENGTH": str(context),
        "OLLAMA_KEEP_ALIVE": "-1",
        "OLLAMA_NO_CLOUD": "1",
        "OLLAMA_NOPRUNE": "1",  # another Ollama may be downloading into the same store
    }
    # The prefix ensures that no model of the user's is replaced.
    name = f"funsearch-{_short_name(model)}".rstrip("-") if Path(model).exists() else model
    return Launch("ollama", model, name, [program, "serve"], environment, "/api/version")


def _address(port: int) -> list[str]:
    return ["--host", "127.0.0.1", "--port", str(port)]


def _short_name(path: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", Path(path).absolute().name.lower())[:60].strip("-")


def _bytes_needed(server: str, model: str, context: int | None) -> float:
    """0 for a model of unknown size."""
    if model in _DEFAULTS[server]:
        return (_DEFAULTS[server][model] + (context or _CONTEXT) * _CACHE_BYTES_PER_TOKEN) / _USABLE_SHARE
    path = Path(model)
    files = path.glob("*.safetensors") if path.is_dir() else [path]
    return sum(file.stat().st_size for file in files if file.is_file()) / _USABLE_SHARE


def _free_gpu_bytes() -> list[float]:
    query = ["nvidia-smi", "--query-gpu=index,uuid,memory.free", "--format=csv,noheader,nounits"]
    try:
        listing = subprocess.run(query, capture_output=True, text=True, timeout=30, check=True).stdout
    except (OSError, subprocess.SubprocessError):
        return []
    gpus = re.findall(r"^(\d+), *(\S+), *(\d+)", listing, re.MULTILINE)
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        wanted = visible.replace(",", " ").split()
        gpus = [gpu for name in wanted for gpu in gpus if name == gpu[0] or gpu[1].startswith(name)]
    return [int(mebibytes) * 2.0**20 for _, _, mebibytes in gpus]


def _free_main_bytes() -> float:
    free = float(psutil.virtual_memory().available)
    try:
        return min(free, float(Path("/sys/fs/cgroup/memory.max").read_text()))  # a container's limit
    except (OSError, ValueError):
        return free
