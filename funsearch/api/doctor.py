"""`funsearch doctor`: what works on this machine."""

import importlib.util
import platform
import shutil
import tempfile
from pathlib import Path
from typing import Any

from funsearch import __version__
from funsearch.core import FunsearchError, Status
from funsearch.islands_db import Database, queries
from funsearch.llm.endpoint import Endpoint, resolve_base_url
from funsearch.samplers.model.sampler import describe
from funsearch.sandbox.foreign import machine
from funsearch.sandbox.kernel import Layers
from funsearch.sandbox.pool import Sandbox
from funsearch.spec.loader import load_spec
from funsearch.util.blocking import wait_for
from funsearch.util.child import Child

_PROBE = """\
@funsearch.run
def evaluate():
    return probe(__file__)

@funsearch.evolve
def probe(path):
    return 1
"""
_READER = "import numpy\ndef probe(path):\n    return len(numpy.lib.npyio.DataSource().open(path).read())"
_EVALUATOR = """\
import concurrent.futures

def evaluate(path):
    with concurrent.futures.ProcessPoolExecutor(1) as pool:
        return {"combined_score": pool.submit(abs, -1).result()}
"""
_OPTIONAL = {
    "neural baselines": ("jax", 'pip install ".[neural]"'),
    "clusters": ("ray", 'pip install ".[ray]"'),
    "vLLM": ("vllm", 'pip install ".[vllm]"; needs a GPU'),
    "Ollama": ("ollama", "see ollama.com"),
    "llama.cpp": ("llama-server", "a release from github.com/ggml-org/llama.cpp, which uses AVX"),
}


def doctor(base_url: str | None = None, model: str | None = None) -> dict[str, Any]:
    """Try what funsearch needs on this machine.

    Args:
        base_url: an endpoint to check; by default the one that the environment names, if any.
        model: a model to look for there.

    Returns:
        What `--json` prints. `sandbox`, `endpoint`, `database` (in the working directory) and `tasks` (those
        of other tools) each have `ok` and a `detail`; the first two decide the whole's `ok`. The
        `shortcomings` of `tasks` map what is refused or unprotected here to its cause.
    """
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
        "database": _checked(_try_database()),
        "tasks": _tasks(layers),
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


async def _try_database() -> str:
    try:
        with (
            tempfile.TemporaryDirectory(prefix=".funsearch-", dir=Path.cwd()) as folder,
            Database(Path(folder, "funsearch.db"), write=True) as database,
        ):
            return f"SQLite {queries.sqlite_version(database)} can write and lock a file in this folder"
    except OSError as error:
        raise FunsearchError(f"this folder cannot be written ({error.strerror}): give --db") from None


def _tasks(layers: Layers) -> dict[str, Any]:
    with Child() as child:
        (no_namespaces,) = child.results(machine.why_no_namespaces)
    found = {"namespaces": not no_namespaces, "shortcomings": machine.shortcomings(layers, no_namespaces)}
    if machine.why_unconfined(layers, no_namespaces):
        return {"ok": False, "detail": "this machine cannot confine them", **found}
    return _checked(_try_task()) | found


async def _try_task() -> str:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "initial_program.py").write_text("")
        Path(folder, "evaluator.py").write_text(_EVALUATOR)
        async with Sandbox(load_spec(folder), 1) as sandbox:
            result = await sandbox.check_seed()
    if not result.ok:
        raise FunsearchError(f"a task with a process pool failed: {result.error}")
    return "a task with a process pool ran, confined"
