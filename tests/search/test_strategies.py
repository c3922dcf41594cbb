"""Whole runs of the strategies. The endpoint is a script, so these show mechanics and no gain."""

import asyncio
import re
import signal
import subprocess
import sys
from collections import Counter
from unittest.mock import patch

import corridor
import pytest
from endpoint import Answer, Endpoint, fenced
from helpers import GUESS, ROOT, cli, cli_json, query, start, wait_until, write

from funsearch import api
from funsearch.core import FunsearchError, UsageError
from funsearch.sandbox.pool import Sandbox

ROWS = "select sample, island, origin, kind, status, score, source, evaluations, prompt from candidates"
TALKING = GUESS.replace("-abs(guess(n) - 42)", "{'score': -abs(guess(n) - 42), 'feedback': 'Aim higher.'}")


@pytest.fixture
def spec(tmp_path):
    return write(tmp_path / "guess.py", TALKING)


@pytest.fixture
def evolve(tmp_path, spec):
    def run(spec=spec, inputs=(1, 2), **settings):
        settings = {"strategy": "adaptive", "workers": 1, "baseline": "none"} | settings
        return api.evolve(spec, inputs, db=tmp_path / "funsearch.db", **settings)

    return run


def scripted(request):
    """Answers each kind of prompt in its own form. Every fifth reply is broken, unless it is a repair."""
    summary = f"<summary>Note {request.number}.</summary>" * ("<summary>" in request.prompt)
    if request.number % 5 == 4 and not re.search("NameError|could not be used", request.prompt):
        return fenced(f"def guess(n):\n    return oops{request.number}") if request.number % 2 else "Hmm."
    if "<<<<<<< SEARCH" in request.prompt:
        line = re.findall(r"(?m)^ +return .*", request.prompt)[0]
        return f"<<<<<<< SEARCH\n{line}\n=======\n{line} + 0.25\n>>>>>>> REPLACE\n{summary}"
    return fenced(f"def guess(n):\n    spare = n\n    return {request.number / 2} + n") + f"\n{summary}"


@pytest.mark.slow
def test_a_models_run_uses_every_part_and_replays(tmp_path, spec, evolve):
    def no_faster_than_the_sandbox(request):
        """Or on a busy machine the whole budget would be asked for before any result is known."""
        stored = "select count(*) from attempts where origin = 'model'"
        wait_until(lambda: query(tmp_path, stored)[0][0] >= request.number - 1)
        return scripted(request)

    with Endpoint(no_faster_than_the_sandbox, models=["a", "b"]) as server:
        settings = {"base_url": server.url, "model": ["a", "b"], "summary_every": 10, "concurrency": 3}
        first = evolve(dry_run=True, **settings)["prompt"]
        assert not (server.checks or server.requests or (tmp_path / "funsearch.db").exists())
        result = evolve(samples=50, **settings)
    assert query(tmp_path, "select prompt from candidates where sample = 1") == [(first,)]
    assert "scores -42" in first and "Aim higher." in first
    made = set(query(tmp_path, "select origin, sampler, kind from candidates where status = 'ok'"))
    assert {("model", name, kind) for name in "ab" for kind in ("rewrite", "edit")} <= made
    assert {"crossover", "repair", "simplify"} <= {kind for *_, kind in made}
    assert ("mutator", "mutator", "edit") in made
    assert result["twins"] >= 1  # the simplified program, at the least
    assert result["origins"]["model"] == len(server.requests) and result["samples"] == 50
    sent = Counter(request.body["model"] for request in server.requests)
    assert sent == dict(
        query(tmp_path, "select sampler, count(*) from candidates where reply not null group by 1")
    )

    prompts = [request.prompt for request in server.requests]
    assert any("NameError" in each and "return oops" in each for each in prompts)
    assert any("could not be used" in each for each in prompts)
    assert any(re.search(r"so far:\nNote \d+\.", each) for each in prompts)
    starts = {("<<<" in each, each.partition("Guess the number.")[0]) for each in prompts}
    assert len(starts) == 2  # one fixed start for edits, and one for all else

    replay = api.evolve(spec, db=tmp_path / "funsearch.db", replay=1, workers=1)
    assert query(tmp_path, f"{ROWS} where run = 1") == query(tmp_path, f"{ROWS} where run = ?", replay["run"])


def test_a_resumed_run_remembers_the_summary_and_avoids_the_dear_model(tmp_path, evolve):
    def reply(request):
        cost = {"cheap": 0.001, "dear": 1.0}[request.body["model"]]
        text = fenced(f"def guess(n): return {request.number}") + "<summary>Count upwards.</summary>"
        return Answer(text, usage={"prompt_tokens": 900, "completion_tokens": 9, "cost": cost})

    with Endpoint(reply, models=["dear", "cheap"]) as server:
        settings = {"base_url": server.url, "model": ["dear", "cheap"], "models_only": True, "concurrency": 1}
        evolve(samples=25, simplify=0, **settings)
        result = evolve(samples=30, simplify=0, **settings)
    assert (result["run"], result["origins"], len(server.requests)) == (1, {"model": 30}, 30)
    assert all(
        "Count upwards." in each.prompt and each.body["model"] == "cheap" for each in server.requests[25:]
    )


def test_a_cost_budget_may_be_shared_with_a_free_model(evolve):
    with Endpoint(scripted, models=["free", "dear"]) as server:
        settings = {"base_url": server.url, "model": ["free", "dear"], "concurrency": 1, "simplify": 0}
        result = evolve(cost=1e-6, input_price=[0, 5], **settings)
    assert (result["ended_by"], result["samples"]) == ("cost", 2)


def test_given_seeds_are_named_and_the_best_is_simplified_within_the_budget(tmp_path, spec):
    write(tmp_path / "mine.py", "def guess(n):\n    spare = [n] * 9\n    return 42\n")
    write(tmp_path / "run.toml", "strategy = 'adaptive'\nfrom = 'mine.py'\nsamples = 99\nworkers = 1\n")
    done = cli("evolve", spec, 1, "--config", "run.toml", "--samples", 4, cwd=tmp_path)
    assert "given with --from mine.py, then simplified" in done.stdout and "spare" not in done.stdout
    rows = query(tmp_path, "select sample, origin, kind, evaluations from candidates")
    assert (
        rows[1] == (0, "seed", "given", 1) and rows[-1] == (4, "simplify", "simplify", 3) and len(rows) == 6
    )


def test_a_given_seed_that_fails_is_named_before_anything_is_sampled(tmp_path, evolve):
    with pytest.raises(FunsearchError, match=r"given program .*bad.py fails \(error\).*ZeroDivision"):
        evolve(start_from=write(tmp_path / "bad.py", "def guess(n): return 1 / 0"))
    assert not query(tmp_path, "select * from runs")


def test_a_given_seed_that_no_prompt_could_show_is_refused(tmp_path, evolve):
    with pytest.raises(UsageError, match=r"short.py must define `guess` with a top-level `def`"):
        evolve(start_from=write(tmp_path / "short.py", "guess = lambda n: 42"), dry_run=True)


def test_a_simplification_may_be_a_program_whose_evaluation_the_ending_cancelled(tmp_path, spec, evolve):
    """The first reply is still in the sandbox when the second reaches the target."""
    short, long = "def guess(n):\n    return 42\n", "def guess(n):\n    spare = n\n    return 42\n"
    real, started = Sandbox.evaluate, asyncio.Event()

    async def evaluate(self, source, *target, **how):
        if source == short and not started.is_set():
            started.set()
            await asyncio.Future()
        if source == long:
            await started.wait()
        return await real(self, source, *target, **how)

    with Endpoint([fenced(short), fenced(long)]) as server, patch.object(Sandbox, "evaluate", evaluate):
        result = evolve(base_url=server.url, strategy="funsearch", simplify=9, target=0, samples=3)
    assert (result["best"]["origin"], result["best"]["source"]) == ("simplify", short)


def test_in_a_models_run_only_the_mutators_edits_get_a_tighter_cpu_limit(tmp_path, evolve):
    real, limits = Sandbox.run, {}

    async def run(self, job):
        limits[job.source] = job.evaluator_seconds
        return await real(self, job)

    with Endpoint([fenced("def guess(n): return 17 * n")]) as server, patch.object(Sandbox, "run", run):
        evolve(base_url=server.url, samples=4, simplify=0)  # the bandit tries each of its four arms
    made = dict(query(tmp_path, "select origin, source from candidates where source not null"))
    assert limits[made["model"]] is None and limits[made["mutator"]] >= 2


def test_a_program_that_is_lucky_on_train_loses_to_a_sound_one(tmp_path, evolve):
    """On a fresh instance the corridor is longer, and only the sound program walks on."""
    text = corridor.SPEC.replace("seed % 2, 0", "2 * (seed > 99), 0")
    replies = [
        "def policy(obs):\n    yield 1\n    yield 1\n    yield 1",
        "def policy(obs):\n    while 1:\n        yield 1 + 0 + 0 + 0 + 0",
    ]
    with Endpoint(list(map(fenced, replies))) as server:
        settings = {"base_url": server.url, "samples": 2, "concurrency": 1, "strategy": "funsearch"}
        result = evolve(write(tmp_path / "walk.py", text), None, fresh=8, test=False, **settings)
    rows = query(tmp_path, "select measure, score, evaluations from candidates where sample")
    assert rows == [(1, 0, 3), (1, 1, 3)] and result["best"]["sample"] == 2 and result["evaluations"] == 6


@pytest.mark.slow
def test_the_prompt_shows_a_maze_that_the_parent_failed(tmp_path):
    prompt = cli("evolve", "maze", "--strategy", "adaptive", "--dry-run", cwd=tmp_path).stdout
    assert "66 reached the step limit, 14 succeeded" in prompt and "stuck in one state" in prompt
    assert re.search(r"starts like this .*\n([#.G>^v< ]{15}\n){8}$", prompt)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"model": ["a", "b"], "strategy": "funsearch"}, "need --strategy adaptive"),
        ({"model": ["a", "a"]}, "different names"),
        ({"model": ["a", "b"], "input_price": [1, 2, 3]}, "once for each --model"),
        ({"first_stage": 0.9}, "at most 0.5"),
    ],
)
def test_wrong_use(evolve, settings, cause):
    with pytest.raises(UsageError, match=cause):
        evolve(dry_run=True, **settings)


@pytest.mark.slow
def test_an_adaptive_run_is_the_same_whatever_the_workers_and_across_kills(tmp_path, spec):
    command = ["evolve", spec, "1,2,3,4,5,6,7,8", "--strategy", "adaptive", "--samples"]
    (whole := tmp_path / "whole").mkdir()
    result = cli_json(*command, 150, "--workers", 3, cwd=whole)
    for stored in (20, 60):
        with start(*command, 10**6, "--workers", 1, cwd=tmp_path) as process:
            wait_until(lambda stored=stored: query(tmp_path, "select count(*) from attempts")[0][0] > stored)
            process.send_signal(signal.SIGKILL)
    for _ in range(2):
        assert cli_json(*command, 150, "--workers", 1, cwd=tmp_path)["best"] == result["best"]
        assert query(tmp_path, ROWS) == query(whole, ROWS) and result["dropped"]


@pytest.mark.slow
def test_a_run_goes_on_after_a_simplification_out_of_turn_and_replays(tmp_path, spec, evolve):
    ended = evolve(evaluations=60)
    assert ended["ended_by"] == "evaluations" and ended["origins"]["simplify"] == 1
    assert evolve(evaluations=60)["samples"] == ended["samples"]
    total = evolve(samples=ended["samples"] + 20)["samples"]
    assert query(tmp_path, "select count(*), max(sample) from attempts where sample") == [(total, total)]
    api.evolve(spec, db=tmp_path / "funsearch.db", replay=1, workers=1)
    assert query(tmp_path, f"{ROWS} where run = 1") == query(tmp_path, f"{ROWS} where run = 2")


@pytest.mark.slow
def test_the_benchmark_runs_at_a_named_endpoint_and_resumes(tmp_path, spec):
    write(spec, GUESS.replace("@funsearch.run", "@funsearch.run(splits={'train': [1]})"))
    with Endpoint(scripted) as server:
        options = [tmp_path, spec, "--seeds", 2, "--budget", 6, "--base-url", server.url]
        command = [sys.executable, ROOT / "benchmarks" / "strategies.py", *map(str, options)]
        table = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        requests = len(server.requests)
        assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == table
    assert len(server.requests) == requests > 24 and "adaptive beats funsearch with probability" in table
