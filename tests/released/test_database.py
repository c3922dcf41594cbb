"""A database that release 0.1.0 stored opens whole, and its runs resume, replay and compare."""

import contextlib
import sqlite3
from dataclasses import dataclass
from pathlib import Path

import pytest
from released.pinned import CALLS, FOLDER, INSTALLED, QUIET, evolve, pinned, scripted

from funsearch import api
from funsearch.spec.loader import bundled

DOCUMENTS = pinned("documents")
TABLES = ("specs", "runs", "prompts", "replies", "attempts", "parents", "events", "results", "trainings")
ATTEMPTS = "select sample, origin, status, score, source, prompt from candidates where run = {} order by id"


@dataclass
class Stored:
    db: Path
    specs: Path  # the folder of the specs that its runs name

    def spec(self, name):
        return self.specs / f"{name}.py"

    def select(self, query):
        with contextlib.closing(sqlite3.connect(self.db)) as connection:
            return connection.execute(query).fetchall()


def restore(folder, specs):
    dump = (FOLDER / "database.sql").read_text(encoding="utf-8").replace(INSTALLED, str(specs))
    with contextlib.closing(sqlite3.connect(folder / "funsearch.db")) as connection:
        connection.executescript(dump)
    return Stored(folder / "funsearch.db", specs)


@pytest.fixture
def upgraded(tmp_path):
    """The package was upgraded in place, so the runs' paths lead to today's bundled specs."""
    return restore(tmp_path, bundled()["maze"].parent)


@pytest.fixture
def own(tmp_path):
    """The specs are the user's own files, which still hold the released text."""
    for name in ("maze", "cap_set"):
        (tmp_path / f"{name}.py").write_bytes((FOLDER / "specs" / f"{name}.py.txt").read_bytes())
    return restore(tmp_path, tmp_path)


@pytest.fixture(params=["upgraded", pytest.param("own", marks=pytest.mark.slow)])
def stored(request):
    return request.getfixturevalue(request.param)


def missing_keys(released, today, path=""):
    """The keys of a released JSON document that today's lacks."""
    if not isinstance(released, dict):
        return []
    lacking = [path + key for key in released if key not in today]
    shared = [key for key in released if key in today and key not in ("statuses", "origins")]
    return lacking + [each for key in shared for each in missing_keys(released[key], today[key], f"{key}.")]


def test_it_opens_whole(upgraded):
    columns = {
        table: ", ".join(f'"{row[1]}"' for row in upgraded.select(f"pragma table_info({table})"))
        for table in TABLES
    }
    before = {table: upgraded.select(f"select {columns[table]} from {table}") for table in TABLES}
    assert len(api.runs(db=upgraded.db)) == len(CALLS)
    for name in CALLS:
        best = DOCUMENTS[name]["best"]
        assert api.show(best["id"], db=upgraded.db)["source"] == best["source"]
        assert best["source"] in api.export(best["id"], db=upgraded.db)
    assert "class Agent" in api.export("t1", db=upgraded.db)
    api.evolve("cap_set", "2", samples=1, test=False, db=upgraded.db, **QUIET)  # a writer migrates it
    for table in TABLES:
        assert set(before[table]) <= set(upgraded.select(f"select {columns[table]} from {table}")), table


@pytest.mark.parametrize("name", CALLS)
def test_its_runs_resume_under_the_same_identity(stored, name):
    released, identities = DOCUMENTS[name], stored.select("select id, identity from runs")
    before = stored.select(ATTEMPTS.format(released["run"]))
    with scripted() as server:
        spec, samples = stored.spec(released["spec"]), released["samples"] + 3
        result = evolve(name, stored.db, server, spec=spec, samples=samples)
    assert (result["run"], result["samples"]) == (released["run"], samples)
    assert result["best"]["score"] >= released["best"]["score"]
    assert stored.select(ATTEMPTS.format(released["run"]))[: len(before)] == before
    assert stored.select("select id, identity from runs") == identities
    assert missing_keys(released, result) == []


@pytest.mark.parametrize("name", ["model", "adaptive model"])
def test_its_model_runs_replay(stored, name):
    released = DOCUMENTS[name]
    result = api.evolve(replay=released["run"], db=stored.db, test=False, **QUIET)
    assert result["run"] == len(CALLS) + 1
    assert stored.select(ATTEMPTS.format(result["run"])) == stored.select(ATTEMPTS.format(released["run"]))


@pytest.mark.parametrize("spec", ["maze", "cap_set"])
def test_its_runs_and_training_compare(stored, spec):
    released, today = DOCUMENTS["compare"][spec], api.compare(stored.spec(spec), db=stored.db)
    assert missing_keys(released, today) == []
    for method in released["methods"]:
        (same,) = [each for each in today["methods"] if each["policies"] == method["policies"]]
        assert same["splits"]["train"]["score"] == method["splits"]["train"]["score"]
        assert missing_keys(method, same) == []


def test_its_policies_score_as_they_did(stored):
    for policy, name in ((DOCUMENTS["mutator"]["best"]["id"], "mutator"), ("t1", "train")):
        result = api.test(stored.spec("maze"), policy, db=stored.db, splits=["train"], workers=1)
        assert result["splits"]["train"]["score"] == DOCUMENTS[name]["splits"]["train"]["score"]


@pytest.mark.slow
def test_its_training_is_found_again(stored):
    result = api.train(stored.spec("maze"), "ppo", 1, 200, settings={"hidden": 4}, db=stored.db, test=False)
    assert (result["id"], result["policies"]) == (1, ["t1"])
    assert missing_keys(DOCUMENTS["train"], result) == []
