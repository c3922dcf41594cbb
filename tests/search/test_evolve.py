"""`funsearch evolve`, through the command line."""

import asyncio
import threading

import pytest
from endpoint import Endpoint, fenced
from helpers import GUESS, ROOT, cli, cli_json, query, wait_until, write

from funsearch import api
from funsearch.core import FunsearchError, UsageError

EVERYTHING = (
    "select sample, island, origin, status, score, source, parents, duplicate_of, fuel from candidates"
)


def guessing(request):
    return fenced(f"def guess_v9(n):\n    return {request.number}")


@pytest.fixture
def spec(tmp_path):
    return write(tmp_path / "guess.py", GUESS)


@pytest.mark.slow
def test_a_breadth_first_search_among_the_replies_is_selected_and_its_export_solves_every_split(tmp_path):
    search = (ROOT / "examples" / "sparse_maze.py").read_text()
    replies = [
        fenced("def get_action_v1(env):\n    return [0] * 9"),
        "No idea.",
        fenced(search),
        fenced("def get_action(env): 1 / 0"),
    ]
    with Endpoint(replies) as server:
        arguments = ["--base-url", server.url, "--samples", 6, "--baseline", "none", "--no-test"]
        result = cli_json("evolve", ROOT / "specs" / "sparse_maze.py", *arguments, cwd=tmp_path)
    assert (result["samples"], len(server.requests), result["sampler"]) == (6, 6, "scripted-test-server")
    assert result["statuses"] == {"ok": 2, "error": 3, "unparsed": 1} and list(result["splits"]) == ["train"]
    assert "Walker" not in server.requests[0].prompt and "Split" not in server.requests[0].prompt
    cli("export", "-o", "policy.py", cwd=tmp_path)
    (tmp_path / "funsearch.db").unlink()
    splits = cli_json("test", "sparse_maze", "policy.py", cwd=tmp_path)["splits"]
    assert list(splits) == ["train", "heldout", "validation", "ood", "deep"]
    assert all((each["score"], each["episodes"], each["ci95"][1]) == (1, 100, 1) for each in splits.values())


@pytest.mark.slow
def test_the_mutator_says_what_it_is_and_repeats_whatever_the_worker_count(tmp_path, spec):
    runs = []
    for workers in (1, 3):
        (folder := tmp_path / str(workers)).mkdir()
        settings = ["--set", "reset_period=25", "--set", "tune_every=30", "--islands", 3]
        done = cli("evolve", spec, "1,2", "--samples", 60, "--workers", workers, *settings, cwd=folder)
        runs.append(query(folder, EVERYTHING))
    assert runs[0] == runs[1] and len(runs[0]) == 61
    assert {row[2] for row in runs[0]} == {"seed", "mutator", "tune"} and max(
        row[4] or -99 for row in runs[0]
    ) > -42
    assert "built-in mutator, not from a language model" in done.stderr and "Qwen3-Coder" in done.stderr
    assert "def guess" in done.stdout and "export" in done.stdout
    assert query(folder, "select sample from events where kind = 'reset'") == [(25,), (50,)]


def test_prompts_replies_lineage_and_duplicates_are_stored(tmp_path, spec):
    texts = ["def guess(n): return 40", "def guess(n):  # the same\n\treturn 40", "def guess(n): return 41"]
    with Endpoint([fenced(text) for text in texts]) as server:
        result = api.evolve(
            spec, [1], db=tmp_path / "funsearch.db", base_url=server.url, samples=3, concurrency=1
        )
    rows = query(
        tmp_path,
        "select score, duplicate_of, evaluations, parents, prompt, reply from candidates where sample",
    )
    assert [row[:4] for row in rows] == [(-2, None, 1, "[1]"), (-2, 2, 0, "[1]"), (-1, None, 1, "[1]")]
    assert [row[4:] for row in rows] == [
        (r.prompt, fenced(text)) for r, text in zip(server.requests, texts, strict=True)
    ]
    assert result["tokens"] == query(tmp_path, "select sum(tokens) from candidates")[0][0] > 0
    assert query(tmp_path, "select text from specs") == [(GUESS,)]


def test_requests_in_flight_do_not_depend_on_the_workers(tmp_path, spec):
    together = threading.Barrier(12, timeout=60)

    def reply(request):
        together.wait()
        return guessing(request)

    with Endpoint(reply) as server:
        result = api.evolve(
            spec, [1], db=tmp_path / "f.db", base_url=server.url, samples=24, concurrency=12, workers=1
        )
    assert result["statuses"] == {"ok": 24} and len(server.requests) == 24


@pytest.mark.parametrize(
    ("flags", "ending"),
    [
        (["--target", -39.5], "target"),
        (["--time", 0.5], "time"),
        (["--tokens", 500], "tokens"),
        (["--cost", 0.5, "--input-price", 1000], "cost"),
    ],
)
@pytest.mark.slow
def test_budgets(tmp_path, spec, flags, ending):
    with Endpoint(guessing) as server:
        result = cli_json(
            "evolve", spec, 1, "--base-url", server.url, "--concurrency", 1, *flags, cwd=tmp_path
        )
    assert result["ended_by"] == ending
    if ending == "target":
        assert result["best"]["score"] >= -39.5 and result["samples"] < 10
    elif ending != "time":
        *_, before, after = query(
            tmp_path, f"select sum({ending}) over (order by sample) from candidates order by sample"
        )
        assert before[0] < flags[1] <= after[0] and result["samples"] == len(server.requests)


def test_the_target_is_the_reported_score_and_not_the_shaped_fitness(tmp_path, spec):
    write(spec, GUESS.replace("-abs(guess(n) - 42)", "{'score': guess(n), 'fitness': guess(n) / 100}"))
    with Endpoint(guessing) as server:
        result = api.evolve(
            spec, [1], db=tmp_path / "f.db", base_url=server.url, target=2, concurrency=1, workers=1
        )
    assert (result["ended_by"], result["samples"], result["best"]["score"]) == ("target", 3, 0.02)


def test_a_cost_budget_that_could_never_be_reached_is_refused(tmp_path, spec):
    with Endpoint(guessing) as server, pytest.raises(FunsearchError, match="--cost needs --input-price"):
        api.evolve(spec, [1], db=tmp_path / "f.db", base_url=server.url, cost=5, concurrency=1)
    assert len(server.requests) == 1


def test_a_broken_seed_spends_nothing_and_is_located(tmp_path, spec):
    write(spec, GUESS.replace("return 0.0", "return 1 / 0"))
    with Endpoint(guessing) as server:
        done = cli("evolve", spec, 1, "--base-url", server.url, cwd=tmp_path, status=1)
    assert "guess.py:12: ZeroDivisionError" in done.stderr and not server.requests


def test_a_broken_spec_gets_no_traceback(tmp_path, spec):
    write(spec, GUESS + "def (:\n")
    assert "guess.py:13: SyntaxError" in cli("evolve", spec, 1, cwd=tmp_path, status=1).stderr
    assert "Did you mean 'sparse_maze'" in cli("evolve", "sparse-maze", cwd=tmp_path, status=2).stderr


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"samples": -1}, "samples must be 0 or more"),
        ({"islands": 0}, "islands must be above 0"),
        ({"time": float("nan")}, "time must be a finite"),
        ({"ilands": 2}, "Did you mean 'islands'"),
        ({"strategy": "magic"}, "unknown strategy"),
        ({"model": "qwen"}, "needs an endpoint"),
        ({"inputs": None}, "names no inputs"),
    ],
)
def test_wrong_use(tmp_path, spec, settings, cause):
    with pytest.raises(UsageError, match=cause):
        api.evolve(spec, db=tmp_path / "f.db", **{"inputs": [1]} | settings)
    assert not (tmp_path / "f.db").exists()


@pytest.mark.slow
def test_unusable_replies_are_failures_and_a_streak_is_reported(tmp_path, spec):
    with Endpoint(["I cannot help with that."]) as server:
        done = cli("evolve", spec, 1, "--base-url", server.url, "--samples", 11, cwd=tmp_path)
    assert done.stderr.count("last 10 replies were all unusable") == 1
    assert "the seed program, fitness -42" in done.stdout


@pytest.mark.slow
def test_a_shared_process_is_announced_and_recorded(tmp_path, spec):
    write(spec, GUESS.replace("guess(n) -", "guess(print) -"))
    assert "share one sandboxed process" in cli("evolve", spec, 1, "--samples", 2, cwd=tmp_path).stderr
    assert query(tmp_path, "select isolation from runs") == [("shared",)]


@pytest.mark.slow
def test_a_model_run_replays_without_its_endpoint(tmp_path, spec):
    with Endpoint(guessing) as server:
        flags = [
            "--base-url",
            server.url,
            "--islands",
            2,
            "--set",
            "reset_period=9",
            "--set",
            "tune_every=20",
        ]
        first = cli_json("evolve", spec, 1, "--samples", 30, *flags, cwd=tmp_path)
    second = cli_json("evolve", spec, "--replay", first["run"], cwd=tmp_path)
    sql = "select sample, island, sampler, status, score, source, prompt, reply from candidates where run = ?"
    assert query(tmp_path, sql, first["run"]) == query(tmp_path, sql, second["run"])
    assert (second["run"], second["samples"]) == (2, 30)


@pytest.mark.slow
def test_part_of_a_run_replays_although_its_first_reply_came_last(tmp_path, spec):
    def reply(request):
        if request.number == 0:
            wait_until(lambda: query(tmp_path, "select count(*) from attempts") == [(8,)])
        return guessing(request)

    db = tmp_path / "funsearch.db"
    with Endpoint(reply) as server:
        api.evolve(spec, [1], db=db, base_url=server.url, samples=8, workers=1)
    assert cli_json("evolve", "--replay", 1, "--samples", 4, cwd=tmp_path, timeout=120)["samples"] == 4


def test_it_works_where_a_loop_is_running_as_in_a_notebook(tmp_path, spec):
    async def cell():
        return api.evolve(spec, [1], db=tmp_path / "f.db", samples=3)

    assert asyncio.run(cell())["samples"] == 3
