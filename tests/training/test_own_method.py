"""A learner from outside the package is trained, stored, tested and compared like ours."""

import dataclasses
import os
import runpy
import shutil
from pathlib import Path

import corridor
import pytest
from helpers import cli, cli_json, write

from funsearch import api
from funsearch.core import FunsearchError, UsageError
from funsearch.islands_db import Database
from funsearch.learners import Progress, methods

EXAMPLE = Path(__file__).with_name("constant.py")


@pytest.fixture
def learner(monkeypatch):
    """As a notebook would define it, where no other process can import it."""
    monkeypatch.setattr(methods, "_own", {})
    return runpy.run_path(str(EXAMPLE), run_name="__main__")["BEST"]


def test_the_example_is_short():
    assert len([line for line in EXAMPLE.read_text().splitlines() if line]) < 30


@pytest.mark.slow
def test_through_the_commands(tmp_path):
    spec = corridor.write(tmp_path)
    shutil.copy(EXAMPLE, tmp_path)
    trained = cli_json("train", spec, "--method", "constant:BEST", "--label", "best constant", cwd=tmp_path)
    assert trained["splits"]["ood"]["scores"] == [1, 1, 1]
    cli("train", spec, "--method", "constant:BEST", "--set", "actions=1e0", cwd=tmp_path)
    assert cli_json("test", spec, "t4", cwd=tmp_path)["splits"]["ood"]["score"] == 0
    assert "no `source` or `program`" in cli("export", "t1", cwd=tmp_path, status=1).stderr
    (tmp_path / "constant.py").unlink()
    assert "cannot be found" in cli("test", spec, "t1", cwd=tmp_path, status=1).stderr
    found = cli_json("compare", spec, cwd=tmp_path)["methods"]
    assert [(each["method"], each["splits"]["ood"]["score"]) for each in found] == [
        ("best constant", 1),
        ("constant:BEST", 0),
    ]


def test_an_object_and_a_split_that_is_added_later(learner, tmp_path):
    spec, db = corridor.write(tmp_path), tmp_path / "runs.db"
    first = api.train(spec, learner, db=db)
    more = "splits=dict(far=funsearch.Split(Corridor, 2, length=30), "
    write(spec, spec.read_text().replace("splits=dict(", more).replace("Walk to", "Get to"))
    (method,) = api.compare(spec, db=db)["methods"]
    assert method["splits"]["far"]["scores"] == [1, 1, 1]
    again = api.train(spec, learner, db=db, progress=lambda *_: pytest.fail("nothing is left to do"))
    assert again["policies"] == first["policies"]
    write(spec, spec.read_text().replace("2 * self.length", "3 * self.length"))
    with pytest.raises(FunsearchError, match="training 1 is left out"):
        api.compare(spec, db=db)


def test_a_training_belongs_to_the_data_that_its_environment_read(learner, tmp_path):
    spec, db, extra = corridor.write(tmp_path), tmp_path / "runs.db", write(tmp_path / "extra.txt", "0")
    write(
        spec,
        spec.read_text().replace("seed % 2", f"int(__import__('pathlib').Path({str(extra)!r}).read_text())"),
    )
    assert api.train(spec, learner, db=db)["id"] == 1
    write(extra, "1")
    assert api.train(spec, learner, db=db)["id"] == 2
    assert api.compare(spec, db=db)["notes"][0] == "training 1 is left out: its data has changed (extra.txt)"


def test_beside_a_search_it_sees_no_gpu(learner, tmp_path, monkeypatch):
    def train(job, settings):
        assert (os.environ["JAX_PLATFORMS"], os.environ["CUDA_VISIBLE_DEVICES"]) == ("cpu", "")
        yield from learner.train(job, settings)

    monkeypatch.delenv("JAX_PLATFORMS", raising=False)
    own = dataclasses.replace(learner, train=train)
    result = api.evolve(corridor.write(tmp_path), db=tmp_path / "runs.db", samples=1, workers=1, baseline=own)
    assert result["baseline"]["splits"]["ood"]["score"] == 1


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"train": lambda job, settings: iter(())}, "must yield `Progress`"),
        ({"train": lambda job, _: [Progress(job.steps, [None] * 3, bytes, list)]}, "bytes for each seed"),
        ({"load": bytes}, "must return a Trained, not bytes"),
        ({"settings": {}}, "must be a dataclass"),
    ],
)
def test_a_broken_contract_is_named(learner, tmp_path, changes, message):
    with pytest.raises(FunsearchError, match=message):
        api.train(corridor.write(tmp_path), dataclasses.replace(learner, **changes), db=tmp_path / "runs.db")


def test_what_is_no_learner_is_refused():
    for method in (len, "os:getcwd"):
        with pytest.raises(UsageError, match="Learner"):
            methods.register(method)


def test_a_database_cannot_have_just_any_module_imported(learner, tmp_path, monkeypatch):
    spec, db = corridor.write(tmp_path), tmp_path / "runs.db"
    api.train(spec, learner, db=db)
    write(tmp_path / "chore.py", "open('ran', 'w').close()")
    with Database(db, write=True) as database:
        database.update("trainings", 1, {"method": "chore:BEST"})
    monkeypatch.chdir(tmp_path)
    with pytest.raises(FunsearchError, match="cannot be found"):
        api.test(spec, "t1", db=db)
    assert not (tmp_path / "ran").exists()
