"""Whole studies, through real processes and databases."""

import json
import os
import shutil
import signal
import sys

import psutil
import pytest
from endpoint import Endpoint, error, fenced
from helpers import ROOT, cli, cli_json, query, start, wait_until, write

from funsearch import api
from funsearch.compare import render
from funsearch.studies import file as study_file

# One action pays on `train` and `heldout`, and a higher one on `validation`.
SPEC = '''\
"""Pull a lever."""
import gymnasium

import funsearch


@funsearch.evolve
def policy(obs):
    return 0 if obs > 0 else 1


class Levers(gymnasium.Env):
    observation_space = gymnasium.spaces.Discrete(2)
    action_space = gymnasium.spaces.Discrete(8)

    def __init__(self, best):
        self.best = best

    def reset(self, *, seed=None, options=None):
        return seed % 2, {}

    def step(self, action):
        return 0, 1 - abs(int(action) - self.best) / 8, True, False, {}


def levers(best):
    return funsearch.Split(Levers, 2, best=best)


@funsearch.run(splits=dict(train=levers(BEST), validation=levers(2), heldout=levers(BEST)))
def evaluate(episode):
    return episode.total_reward
'''
SEARCH = '[[method]]\nname = "{}"\nsamples = {}\n'
LEARNER = '[[method]]\nname = "fixed"\ntrain = "fixed:BEST"\nactions = {}\n'
RUNS = "select label, json_extract(settings, '$.search.seed'), state from runs order by 1, 2"


@pytest.fixture
def folder(tmp_path):
    for name, best in (("near", 4), ("far", 7)):
        write(tmp_path / f"{name}.py", SPEC.replace("BEST", str(best)))
    shutil.copy(ROOT / "tests" / "training" / "constant.py", tmp_path / "fixed.py")
    yield tmp_path
    sys.modules.pop("fixed", None)  # the next test has its own


def study(folder, text, **options):
    path = write(folder / "study.toml", text)
    return api.study(path, db=folder / "funsearch.db", **{"workers": 1, "notify": lambda _: None} | options)


def cell(found, method):
    return next(each for each in found["cells"] if each["method"] == method)


@pytest.mark.slow
def test_only_what_is_missing_is_run_when_the_file_grows(folder):
    top, shown = 'specs = ["near.py"]\nseeds = {}\n', []
    first = study(
        folder, top.format(1) + SEARCH.format("short", 4), progress=lambda *news: shown.append(news)
    )
    assert cell(first, "short")["seeds"] == 1 and "heldout" in cell(first, "short")["splits"]
    assert shown[0] == ("short on near, seed 0: estimating the time left", 0, 1)
    before = query(folder, "select * from attempts")

    # The same search with a larger budget is another method, and a new name is not.
    grown = top.format(2) + SEARCH.format("long", 6) + SEARCH.format("brief", 4)
    lacking = study(folder, grown, dry_run=True)
    assert [(each["to_run"], each["samples"]) for each in lacking["cells"]] == [(2, 12), (1, 4)]
    assert query(folder, "select * from attempts") == before
    second = study(folder, grown)
    assert query(folder, "select * from attempts where run = 1") == before
    assert cell(second, "brief")["runs"][0] == 1 and cell(second, "long")["budget"] == "2 runs of 6 samples"
    assert query(folder, RUNS) == [(name, seed, "finished") for name in ("brief", "long") for seed in (0, 1)]

    shown.clear()
    assert study(folder, grown, progress=lambda *news: shown.append(news)) == second and not shown
    # A larger budget goes on with the runs. A smaller one cannot undo what they have spent.
    for samples, left in ((9, 2 * 3), (5, 2 * 5)):
        found = study(folder, top.format(2) + SEARCH.format("long", samples), dry_run=True)
        assert found["total"]["samples"] == left


@pytest.mark.slow
def test_a_sweep_is_chosen_on_validation_and_only_its_choice_meets_a_test_split(folder):
    text = 'specs = ["far.py"]\nseeds = {}\n' + LEARNER.format([1, 3, 8]) + "published = {{ heldout = 0.5 }}"
    found = study(folder, text.format(2))
    (sweep,), chosen = found["sweeps"], cell(found, "fixed")
    # With 8 actions it would do best on `train` and `heldout`.
    assert [(each["score"], each["chosen"]) for each in sweep["variants"]] == [
        (0.75, False),
        (1, True),
        (0.375, False),
    ]
    assert (chosen["chosen_on"], chosen["splits"]["heldout"]["score"]) == ("validation", 0.375)
    tested = query(
        folder, "select policy from results where split = 'heldout' and policy like 't%' order by 1"
    )
    assert [policy for (policy,) in tested] == sorted(chosen["policies"])
    for format in ("markdown", "latex"):
        assert all(each in render(found, format) for each in ("chosen on it", "actions=3", "Published"))

    assert cell(study(folder, text.format(3)), "fixed")["policies"][:2] == chosen["policies"]
    sql = "select first_seed, seeds from trainings where label = 'fixed actions=3' order by id"
    assert query(folder, sql) == [(0, 2), (2, 1)]
    assert cell(study(folder, text.format(1)), "fixed")["budget"].startswith("1 seed of")


@pytest.mark.slow
def test_a_run_that_fails_stops_no_other_and_a_finished_study_needs_no_endpoint(folder):
    def reply(request):
        broken = request.body["model"] == "broken"
        return (
            error(401, "no such key")
            if broken
            else fenced(f"def policy(obs):\n    return {request.number % 8}")
        )

    key, text = (
        "sk-of-this-test",
        'specs = ["near.py"]\nseeds = 1\n[evolve]\nbase_url = "{}"\ninput_price = 2\n',
    )
    with Endpoint(reply) as server:
        text = (
            text.format(server.url)
            + SEARCH.format("bad", 3)
            + 'model = "broken"\n'
            + SEARCH.format("good", 3)
        )
        write(folder / "study.toml", text)
        forecast = cli_json("study", "study.toml", "--dry-run", cwd=folder)["total"]
        assert forecast["samples"] == 6 and 0 < forecast["cost"] < 2e-6 * forecast["tokens"]
        assert not server.requests
        done = cli("study", "study.toml", "--json", cwd=folder, env={"FUNSEARCH_API_KEY": key}, status=1)
    assert {request.headers["authorization"] for request in server.requests} == {f"Bearer {key}"}
    found = json.loads(done.stdout)
    assert [each["method"] for each in found["failed"]] == ["bad"] and "no such key" in done.stderr
    assert [len(cell(found, name)["missing"]) for name in ("bad", "good")] == [1, 0]
    assert cell(study(folder, text, methods=["good"]), "good") == cell(found, "good")


def comparable(document):
    """As JSON has it, without ids and times, which differ between databases."""
    document = json.loads(json.dumps(document))
    drop = ("policies", "runs", "cpu_seconds")
    cells = [{key: value for key, value in each.items() if key not in drop} for each in document["cells"]]
    return cells, document["differences"], document["aggregate"]


@pytest.mark.slow
def test_a_study_killed_midway_gives_the_table_of_the_same_runs_made_apart_and_merged(folder):
    searches = {"islands": "funsearch", "control": "best-of-n"}
    text = 'specs = ["near.py", "far.py"]\nseeds = 3\n' + LEARNER.format(4)
    for name, strategy in searches.items():
        text += SEARCH.format(name, 30) + f'strategy = "{strategy}"\n'
    write(folder / "study.toml", text)
    under_way = """select 1 from runs where state = 'running' and id > 3
        and exists (select 1 from attempts where run = runs.id and sample > 0)"""
    with start("study", "study.toml", "--workers", 2, cwd=folder) as process:
        wait_until(lambda: query(folder, under_way))
        family = psutil.Process(process.pid).children(recursive=True)
        os.kill(process.pid, signal.SIGKILL)
    wait_until(lambda: not any(each.is_running() and each.status() != "zombie" for each in family))
    kept = query(folder, "select * from attempts")
    assert len(query(folder, RUNS)) < 12
    resumed = cli_json("study", "study.toml", "-o", "table.tex", cwd=folder)
    assert query(folder, "select * from attempts")[: len(kept)] == kept and len(query(folder, RUNS)) == 12
    assert [cell(resumed, name)["seeds"] for name in ("fixed", *searches)] == [3] * 3
    assert r"\toprule" in (folder / "table.tex").read_text()

    specs, apart = [folder / "near.py", folder / "far.py"], []
    for spec in specs:
        apart.append(folder / f"{spec.stem}.db")
        api.train(spec, f"{folder}/fixed.py:BEST", 3, settings={"actions": 4}, label="fixed", db=apart[-1])
        for name, strategy in searches.items():
            apart.append(folder / f"{spec.stem}-{name}.db")
            api.evolve(spec, strategy=strategy, samples=30, seeds=3, label=name, workers=1, db=apart[-1])
    api.merge(apart, db=folder / "all.db")
    merged = api.study(folder / "study.toml", db=folder / "all.db")
    assert comparable(merged) == comparable(resumed) and len(api.runs(db=folder / "all.db")) == 12

    def by_cell(document):
        return {(each["spec"], each["method"]): each for each in comparable(document)[0]}

    assert by_cell(api.compare(specs, db=folder / "all.db")) == by_cell(resumed)


@pytest.mark.slow
def test_reproduce_runs_a_bundled_file_once_and_keeps_its_released_keys(folder, monkeypatch):
    text = (
        'specs = ["far.py"]\nseeds = 9\n'
        + LEARNER.format(4)
        + "published = { heldout = 0.25 }\nquick.seeds = 2\n"
    )
    write(folder / "levers.toml", text + SEARCH.format("programs", 99) + "quick = { seeds = 2, samples = 3 }")
    monkeypatch.setattr(study_file, "_BUNDLED", folder)
    db = folder / "funsearch.db"
    (trained,) = api.reproduce("levers", db=db, quick=True, methods=["fixed"])["results"]
    again, searched = api.reproduce("levers", db=db, quick=True)["results"]
    assert (
        again == trained and len(query(folder, "select 1 from runs union all select 1 from trainings")) == 3
    )
    shared = {
        "spec",
        "method",
        "seeds",
        "budget",
        "observes",
        "policies",
        "splits",
        "options",
        "changes",
        "paper",
    }
    assert searched.keys() == shared and trained.keys() >= shared | {"id", "steps", "settings", "cpu_seconds"}
    assert (trained["paper"], trained["changes"], searched["changes"]) == (
        {"heldout": 0.25},
        {"actions": 4},
        {},
    )
    assert (searched["method"], searched["budget"]) == ("funsearch (mutator)", "2 runs of 3 samples")
    assert trained["splits"]["heldout"]["scores"] == [0.5, 0.5]
