import subprocess
import sys


def test_importing_the_api_loads_no_heavy_library():
    code = "import sys, funsearch.api; print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    loaded = set(done.stdout.split())
    assert "funsearch.api" in loaded and not loaded & {"jax", "matplotlib", "numba", "openai", "ray", "scipy"}
