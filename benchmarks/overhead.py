"""CPU time for each candidate: funsearch, OpenEvolve and ShinkaEvolve against one instant endpoint.

    python benchmarks/overhead.py --peers ~/.cache/funsearch/peers

The peers are installed from PyPI into that folder, each in its own virtual environment. Without --peers only
funsearch and the floor are measured. Start-up is set aside by subtracting a short run from a long one. The
tools take turns for several rounds, and the medians are compared.
"""

import argparse
import asyncio
import json
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
import venv
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from statistics import median

import instant

from funsearch.sandbox.kernel import Layers

SHORT = 10
PEERS = {"OpenEvolve": ("openevolve==0.4.1", 2000, 4), "ShinkaEvolve": ("shinka-evolve==0.0.7", 200, 25)}
Tool = Callable[[Path, str, int], tuple[float, int]]  # folder, URL, samples -> CPU seconds, candidates scored

INITIAL = f"# EVOLVE-BLOCK-START\n{instant.program(0.0)}# EVOLVE-BLOCK-END\n"
OPENEVOLVE_EVALUATOR = """\
import runpy

def evaluate(path):
    score = runpy.run_path(path)["guess"]()
    with open("scored", "a") as tally:
        tally.write(".")
    return {"combined_score": score}
"""
SHINKA_EVALUATOR = """\
import json, os, runpy, sys

flags = dict(zip(sys.argv[1::2], sys.argv[2::2]))
score = runpy.run_path(flags["--program_path"])["guess"]()
with open("scored", "a") as tally:
    tally.write(".")
os.makedirs(flags["--results_dir"], exist_ok=True)
for name, content in ("metrics", {"combined_score": score}), ("correct", {"correct": True, "error": None}):
    with open(os.path.join(flags["--results_dir"], name + ".json"), "w") as file:
        json.dump(content, file)
"""
SHINKA_RUN = """\
import sys
from shinka.core import EvolutionConfig, ShinkaEvolveRunner
from shinka.database import DatabaseConfig
from shinka.launch import LocalJobConfig

evolution = EvolutionConfig(
    num_generations=int(sys.argv[2]) + 1, llm_models=[sys.argv[1]], patch_types=["full"],
    patch_type_probs=[1.0], embedding_model=None, meta_rec_interval=None, results_dir="results",
)
ShinkaEvolveRunner(evolution, LocalJobConfig(), DatabaseConfig(), verbose=False, max_evaluation_jobs=2).run()
"""


def funsearch(spec: str, flags: list[str], folder: Path, url: str, samples: int) -> tuple[float, int]:
    cost = instant.run(instant.evolve(folder, url, samples, "--workers", 2, *flags, spec=spec), folder)
    with closing(sqlite3.connect(folder / "funsearch.db")) as db:
        sql = "select count(*) from candidates where status = 'ok' and duplicate_of is null"
        return cost.cpu_seconds, db.execute(sql).fetchone()[0]


def openevolve(python: Path, folder: Path, url: str, samples: int) -> tuple[float, int]:
    config = {
        "diff_based_evolution": False,
        "llm": {"api_base": url, "api_key": "none", "models": [{"name": instant.MODEL}]},
        "evaluator": {"cascade_evaluation": False, "parallel_evaluations": 2},
    }
    files = {"initial.py": INITIAL, "evaluator.py": OPENEVOLVE_EVALUATOR, "config.yaml": json.dumps(config)}
    command = [python.with_name("openevolve-run"), "initial.py", "evaluator.py", "--config", "config.yaml"]
    return _peer([*command, "--iterations", samples], folder, files, url)


def shinka(python: Path, folder: Path, url: str, samples: int) -> tuple[float, int]:
    files = {"initial.py": INITIAL, "evaluate.py": SHINKA_EVALUATOR, "run.py": SHINKA_RUN}
    return _peer([python, "run.py", f"local/{instant.MODEL}@{url}", samples], folder, files, url)


def _peer(command: list[object], folder: Path, files: dict[str, str], url: str) -> tuple[float, int]:
    for name, text in files.items():
        (folder / name).write_text(text)
    # Both would otherwise turn to outside services.
    env = {"OPENAI_API_BASE": url, "OPENAI_BASE_URL": url, "OPENAI_API_KEY": "none", "PYTHONPATH": ""}
    env |= {"SHINKA_PRICING_MODE": "offline", "WANDB_MODE": "disabled"}
    return instant.run(command, folder, env).cpu_seconds, (folder / "scored").stat().st_size


def installed(home: Path, requirement: str) -> Path:
    python = home.resolve() / requirement.partition("=")[0] / "bin" / "python"
    if not python.exists():
        venv.create(python.parents[1], with_pip=True)
    subprocess.run([python, "-m", "pip", "install", "--quiet", requirement], check=True)
    return python


def milliseconds(tool: Tool, url: str, samples: int) -> float:
    runs = []
    for count in (SHORT, SHORT, SHORT + samples):  # the first only warms caches
        with tempfile.TemporaryDirectory() as folder:
            runs.append(tool(Path(folder), url, count))
    (start_up, few), (total, many) = runs[1:]
    if many - few < 0.9 * samples:
        sys.exit(f"only {many - few} of {samples} samples were scored")
    return (total - start_up) / (many - few) * 1000


def compare(turns: Sequence[tuple[str, Tool]], url: str, samples: int, target: int) -> None:
    costs = defaultdict(list)
    for name, tool in turns:
        costs[name].append(milliseconds(tool, url, samples))
    for name, each in costs.items():
        line = f"{samples:,} candidates, {name}: {median(each):.2f} ms ({min(each):.2f} to {max(each):.2f})"
        ratio = f", {median(each) / median(costs['funsearch']):.1f} times ours (target {target})"
        print(line if name == "funsearch" else line + ratio, flush=True)


def fork_floor(count: int = 500) -> float:
    """Milliseconds for a confined fork that does nothing, of a process with NumPy loaded."""
    script = f"""
import os, resource, numpy.random
from funsearch.sandbox.kernel import Jail, Layers
jail = Jail(Layers.detect(), [], 1024)
def cpu():
    return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
before = cpu()
for _ in range({count}):
    if os.fork() == 0:
        jail.enter()
        os._exit(0)
    os.wait()
print((cpu() - before) / {count} * 1000)
"""
    one_thread = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    return float(subprocess.check_output([sys.executable, "-c", script], env=one_thread))


async def request_floor(url: str, count: int = 500) -> float:
    """Milliseconds for an ordinary request through the `openai` client."""
    import openai

    async with openai.AsyncOpenAI(base_url=url, api_key="none") as client:
        for repeats in (SHORT, count):
            before = time.process_time()
            for _ in range(repeats):
                await client.chat.completions.create(
                    model=instant.MODEL, messages=[{"role": "user", "content": instant.SPEC}]
                )
    return (time.process_time() - before) / count * 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--peers", type=Path, help="the folder for the peers' virtual environments")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the numbers of candidates")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--numpy", action="store_true", help="have funsearch's spec import NumPy")
    parser.add_argument("--strategy", help="funsearch's; by default its default")
    arguments = parser.parse_args()
    if weakness := Layers.detect().warning():
        sys.exit(weakness)
    spec = instant.SPEC.replace("import", "import numpy\nimport", arguments.numpy)
    ours = partial(funsearch, spec, ["--strategy", arguments.strategy] if arguments.strategy else [])
    with instant.endpoint() as (url, _):
        fork, request = fork_floor(), asyncio.run(request_floor(url))
        print(f"floor: {fork + request:.2f} ms (fork {fork:.2f}, request {request:.2f})", flush=True)
        for (name, (requirement, count, target)), tool in zip(
            PEERS.items(), (openevolve, shinka), strict=True
        ):
            samples = round(count * arguments.scale)
            # A short run of ours is mostly start-up, whose noise only repetition evens out.
            turns: list[tuple[str, Tool]] = [("funsearch", ours)] * (1 if samples >= 1000 else 5)
            if arguments.peers:
                turns.append((name, partial(tool, installed(arguments.peers, requirement))))
            compare(turns * arguments.rounds, url, samples, target)


if __name__ == "__main__":
    main()
