"""Writes tests/data/released with the code of release 0.1.0 (commit d3ce9c4), and refuses any other.

    PYTHONPATH=CHECKOUT_OF_THE_RELEASE:tests python tests/released/record.py

What it wrote is fixed. Run it again only to pin more, never to make a test pass.
"""

import contextlib
import inspect
import json
import shutil
import sqlite3
import subprocess
import tempfile
from pathlib import Path

from released.pinned import CALLS, FOLDER, INSTALLED, ROWS, SEEDED, commands, evolve, resolve, scripted

import funsearch
from funsearch import api
from funsearch.spec.loader import bundled, load_spec

# Every name that the release's README, manual, examples or specs mention.
NAMES = {
    "funsearch": "Blocks Episode FunsearchError InvalidOutput Split __version__ evolve option run",
    "funsearch.api": " ".join(api.__all__),
    "funsearch.compare": "render save",
    "funsearch.core": "FunsearchError Policy Sampler",
    "funsearch.envs": "",
    "funsearch.envs.batch": "make_batch make_training_batch",
    "funsearch.envs.torcs": "installed_tracks",
    "funsearch.neural.learner": "Job Learner Progress",
    "funsearch.samplers.blocks": "KAREL KAREL_LOOPS SEARCH WALKER",
    "funsearch.samplers.model": "Endpoint",
    "funsearch.samplers.servers": "serving",
    "funsearch.synthesis.karel": "looks_like_karel parse to_python",
    "funsearch.synthesis.karel.sampler": "random_programs",
    "funsearch.training.methods": "METHODS",
}


def parameters(value):
    """Each parameter's name, its kind, and whether it must be given; None for what is not called."""
    if not callable(value) or getattr(value, "_is_protocol", False):
        return None
    with contextlib.suppress(ValueError):  # an exception's class has no signature
        found = inspect.signature(value).parameters.values()
        return [[each.name, each.kind.name, each.default is each.empty] for each in found]


def record_database(db):
    with scripted() as server:
        documents = {name: evolve(name, db, server) for name in CALLS}
    documents["train"] = api.train("maze", "ppo", 1, 200, settings={"hidden": 4}, db=db, test=False)
    documents["compare"] = {name: api.compare(name, db=db) for name in ("maze", "cap_set")}
    with contextlib.closing(sqlite3.connect(db)) as connection:
        header = [
            f"pragma {name} = {connection.execute(f'pragma {name}').fetchone()[0]};"
            for name in ("application_id", "user_version")
        ]
        dump = "\n".join([*header, *connection.iterdump(), ""])
    dump = dump.replace(str(bundled()["maze"].parent), INSTALLED).replace(server.url, "http://127.0.0.1:9/v1")
    (FOLDER / "database.sql").write_text(dump, encoding="utf-8")
    return documents


def record_rows(db):
    api.evolve("four_corner", db=db, **SEEDED)
    return api.sql(ROWS, db=db)


def main():
    checkout = Path(funsearch.__file__).parents[1]
    assert subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=checkout).startswith(b"d3ce9c4")
    (FOLDER / "specs").mkdir(parents=True, exist_ok=True)
    for name, path in bundled().items():
        shutil.copyfile(path, FOLDER / "specs" / f"{name}.py.txt")
    names = [f"{module}:{name}" for module, listed in NAMES.items() for name in listed.split() or [""]]
    with tempfile.TemporaryDirectory() as folder:
        pins = {
            "names": {name: parameters(resolve(name)) for name in names},
            "commands": commands(),
            "digests": {name: load_spec(name).digest for name in bundled()},
            "documents": record_database(Path(folder, "stored.db")),
            "rows": record_rows(Path(folder, "seeded.db")),
        }
    for name, pinned in pins.items():
        lines = pinned.items() if isinstance(pinned, dict) else enumerate(pinned)
        body = ",\n".join(f"{json.dumps(str(key))}: {json.dumps(value)}" for key, value in lines)
        (FOLDER / f"{name}.json").write_text("{\n" + body + "\n}\n", encoding="utf-8")


if __name__ == "__main__":
    main()
