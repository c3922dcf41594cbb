"""What MKL, and so conda's NumPy, asks of a candidate's process."""

import asyncio
import shutil
import subprocess

import pytest
from helpers import GUESS, INSTALLED, write

from funsearch.sandbox import Sandbox
from funsearch.spec.loader import load_spec

OPENMP = INSTALLED / "llama.cpp" / "lib" / "libomp.so"


def evaluate(tmp_path, prelude, answer):
    text = f"import ctypes\nimport os\n{prelude}\n{GUESS}"
    spec = load_spec(write(tmp_path / "s.py", text.replace("return 0.0", f"return {answer}")), [1])

    async def run():
        async with Sandbox(spec, 1) as sandbox:
            return await sandbox.evaluate(spec.seed)

    return asyncio.run(run())


@pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")
def test_a_library_loads_although_it_names_a_function_that_nothing_defines(tmp_path):
    source = write(tmp_path / "lazy.c", "void missing(void);\nvoid unused(void) { missing(); }\n")
    library = tmp_path / "lazy.so"
    subprocess.run(["gcc", "-shared", "-fPIC", "-Wl,-z,lazy", "-o", library, source], check=True)
    prelude = f"LOADED = bool(ctypes.CDLL(None).dlopen({bytes(library)!r}, os.RTLD_LAZY))"
    assert evaluate(tmp_path, prelude, "42 * LOADED").score == 0


@pytest.mark.slow
@pytest.mark.skipif(not OPENMP.exists(), reason="needs conda's OpenMP: run .ci/servers.sh")
def test_openmp_starts_in_a_candidate_with_one_thread(tmp_path):
    prelude = f"threads = ctypes.CDLL({str(OPENMP)!r}).omp_get_max_threads"
    result = evaluate(tmp_path, prelude, "41 + threads()")
    assert result.score == 0, result.error
