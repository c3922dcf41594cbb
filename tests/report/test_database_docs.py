import re

import pytest
from helpers import ROOT
from stories import guess, story

from funsearch import api
from funsearch.core import Evaluation, Status
from funsearch.evaluation import measure, results
from funsearch.islands_db import Database, trainings
from funsearch.spec.loader import load_spec

MANUAL = (ROOT / "docs" / "database.md").read_text()


def test_the_manual_names_exactly_the_columns_that_exist(tmp_path):
    sections = re.findall(r"^### `(\w+)`\n(.*?)(?=^#)", MANUAL, re.M | re.S)
    documented = {
        (table, name)
        for table, text in sections
        for cell in re.findall(r"^\|(.*?)\|", text, re.M)
        for name in re.findall(r"`(\w+)`", cell)
    }
    sql = """select t.name, c.name from sqlite_master t, pragma_table_info(t.name) c
        where t.type in ('table', 'view') and t.name != '_sqlite_migrations'"""
    with Database(tmp_path / "funsearch.db", write=True) as database:
        assert set(database.connection.execute(sql)) == documented


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    path, spec = tmp_path_factory.mktemp("manual") / "funsearch.db", load_spec("stair_climber")
    with story(path, "stair_climber", seed=0.0) as run:
        run.add("oops", Evaluation(Status.ERROR, error="oops"))
        for fitness in (0.1, 0.2, 0.3):
            best = run.add(guess(fitness), fitness)
        database = run.log.database
        plan = {"task": "", "method": "ppo", "settings": {}, "first_seed": 0, "seeds": 1, "budget": 1}
        id = trainings.add(database, {"spec": 1, "version": "0", **plan})
        trainings.advance(
            database, id, steps=1, cpu_seconds=1, points=[], checkpoint=None, policies=[(0, b"")]
        )
        row = measure.result_of(spec, run.log.evaluation(best.id), [0])
        for policy in (best.id, "t1"):
            results.store(database, policy, spec, "ood", row)
    return path


@pytest.mark.parametrize("query", re.findall(r"```sql\n(.*?)```", MANUAL, re.S), ids=lambda query: query[:30])
def test_each_query_finds_rows(db, query):
    assert api.sql(query, db=db)
