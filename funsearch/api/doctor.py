"""`funsearch doctor`: what works on this machine."""

import importlib.util
import platform
import shutil
import tempfile
from pathlib import Path
from typing import Any

from funsearch import __version__
from funsearch.core import FunsearchError, Status
from funsearch.llm.endpoint import Endpoint, resolve_base_url
from funsearch.samplers.model.sampler import describe
from funsearch.sandbox.kernel import Layers
from funsearch.sandbox.pool import Sandbox
from funsearch.spec.loader import load_spec
from funsearch.util.blocking import wait_for

_PROBE = """\
@funsearch.run
def evaluate():
    return probe(__file__)

@funsearch.evolve
def probe(path):
    return 1
"""
_READER = "import numpy\ndef probe(path):\n    return len(numpy.lib.npyio.DataSource().open(path).read())"
_OPTIONAL = {
    "neural baselines": ("jax", 'pip install ".[neural]"'),
    "clusters": ("ray", 'pip install ".[ray]"'),
    "vLLM": ("vllm", 'pip install ".[vllm]"; needs a GPU'),
    "Ollama": ("ollama", "see ollama.com"),
    "llama.cpp": ("llama-server", "a release from github.com/ggml-org/llama.cpp, which uses AVX"),
}


def doctor(base_url: str | None = None, model: str | None = None) -> dict[str, Any]:
    """What the sandbox enforces here, whether the named endpoint answers, and which optional parts exist."""
    layers, url = Layers.detect(), resolve_base_url(base_url)
    sandbox = _checked(_try_sandbox()) | {"landlock": layers.landlock, "seccomp": layers.seccomp}
    sandbox |= {"protections": layers.protections(), "warning": layers.warning()}
    unnamed = {"ok": True, "detail": "none named, so `evolve` uses the built-in mutator"}
    endpoint = _checked(describe(Endpoint(url, model))) if url else unnamed
    optional = {
        part: {"installed": bool(shutil.which(name) or ("-" not in name and _importable(name))), "how": how}
        for part, (name, how) in _OPTIONAL.items()
    }
    return {
        "ok": sandbox["ok"] and endpoint["ok"],
        "version": __version__,
        "python": platform.python_version(),
        "platform": platform.platform(),
        "sandbox": sandbox,
        "endpoint": endpoint,
        "optional": optional | {"TORCS": _torcs()},
    }


def _importable(name: str) -> bool:
    return name != "ollama" and importlib.util.find_spec(name) is not None  # that package is only a client


def _torcs() -> dict[str, Any]:
    from funsearch.envs.torcs.install import check_torcs

    try:
        check_torcs()
    except FunsearchError:
        installed = False
    else:
        installed = any(map(shutil.which, ("cc", "gcc", "clang")))
    return {"installed": installed, "how": "apt install torcs gcc; needs Debian's 1.3.7 on x86-64"}


def _checked(check: Any) -> dict[str, Any]:
    try:
        return {"ok": True, "detail": wait_for(check)}
    except FunsearchError as error:
        return {"ok": False, "detail": str(error)}


async def _try_sandbox() -> str:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / "probe.py").write_text(_PROBE)
        async with Sandbox(load_spec(path), 1) as sandbox:
            ordinary, reader = await sandbox.check_seed(), await sandbox.evaluate(_READER)
    if not ordinary.ok:
        raise FunsearchError(f"an ordinary program failed: {ordinary.error}")
    if reader.status is not Status.DENIED:
        raise FunsearchError(f"a program that reads a file was not denied ({reader.status} {reader.error})")
    return "an ordinary program ran, and one that reads a file was denied"
