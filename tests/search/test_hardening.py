"""`evolve --harden`, with the mutator and with scripted replies."""

import json

import pytest
from endpoint import Endpoint, fenced
from helpers import cli, query, start, wait_until, write
from probing.fragile import BUFFERED_FOLLOWER, LARGEST

from funsearch import api
from funsearch.core import UsageError

ROWS = """select sample, round, origin, status, score, dropped, source from candidates
    where run = ? order by id"""
ROUNDS = "select sample, json_extract(data, '$.instances') from events where run = ? and kind = 'harden'"
QUIET = {"notify": lambda _: None, "workers": 1, "baseline": "none"}
RIGHT = "def largest(numbers):\n    return max(numbers)"


def evolve(folder, spec=None, **settings):
    spec = spec or write(folder / "largest.py", LARGEST)
    return api.evolve(spec, db=folder / "funsearch.db", **({"harden": True} | QUIET | settings))


def history(folder, run=1):
    return query(folder, ROWS, run), query(folder, ROUNDS, run)


@pytest.mark.slow
def test_a_model_is_shown_the_easiest_failure_and_the_run_replays(tmp_path):
    prompts = []

    def model(prompt):
        prompts.append(prompt)
        return fenced(
            RIGHT
            if len(prompts) > 2
            else f"def largest(numbers):\n    return max(numbers[:{9 + len(prompts)}])"
        )

    result = evolve(tmp_path, sampler=model, samples=4, samples_per_prompt=1)
    assert "failure (size 7)" in prompts[0]
    assert "input: numbers=[" in prompts[0]
    assert result["best"]["source"].strip() == RIGHT
    assert result["best"]["repeats"]
    assert result["splits"]["train"]["episodes"] == 3
    assert result["splits"]["validation"]["score"] == 1
    sizes = [each["parameters"]["size"] for each in result["hardened"]["instances"]]
    assert sizes[0] == 7
    assert max(sizes) <= 20
    replayed = api.evolve(replay=1, db=tmp_path / "funsearch.db", **QUIET)
    assert history(tmp_path, replayed["run"]) == history(tmp_path)


@pytest.mark.slow
def test_a_program_that_its_new_instances_break_is_sent_for_repair(tmp_path):
    broken = LARGEST.replace(
        "    return max(numbers[:6])", "    return sorted(numbers + [0] * 6)[-1] * [1] [len(numbers) // 7]"
    )
    with Endpoint([fenced(RIGHT)]) as server:
        result = evolve(tmp_path, write(tmp_path / "largest.py", broken), base_url=server.url, samples=2)
    prompt = server.requests[-1].prompt
    assert "IndexError" in prompt
    assert "len(numbers) // 7" in prompt
    assert query(tmp_path, "select status, score from attempts where origin = 'rescore'") == [("error", None)]
    assert result["best"]["source"].strip() == RIGHT


@pytest.mark.slow
def test_a_mutator_run_repeats_resumes_and_is_a_method_of_its_own(tmp_path):
    (parts := tmp_path / "parts").mkdir()
    whole = evolve(tmp_path, samples=40, tune_every=15, workers=2)
    assert whole["hardened"]["rounds"]
    for samples in (0, 7, 40):
        evolve(parts, samples=samples, tune_every=15)
    assert history(parts) == history(tmp_path)
    plain = evolve(tmp_path, samples=40, tune_every=15, harden=False)
    assert (plain["run"], plain["hardened"]) == (2, None)
    assert plain["splits"]["validation"]["score"] < whole["splits"]["validation"]["score"]
    # Earlier rounds scored as high on fewer instances, and must not be taken for the best.
    assert api.show(whole["best"]["id"], db=tmp_path / "funsearch.db")["round"] == whole["hardened"]["rounds"]
    compared = api.compare(tmp_path / "largest.py", db=tmp_path / "funsearch.db")
    methods = compared["methods"]
    assert not any("added no instance" in note for note in compared["notes"])
    assert [each["method"] for each in methods] == ["funsearch (mutator), hardened", "funsearch (mutator)"]


@pytest.mark.slow
def test_a_run_that_never_solved_train_says_that_it_was_not_hardened(tmp_path):
    printed = cli("evolve", "maze", "--harden", "--samples", "0", "--baseline", "none", cwd=tmp_path).stdout
    assert "Hardening never began" in printed
    (note,) = api.compare("maze", db=tmp_path / "funsearch.db")["notes"]
    assert "hardened added no instance in 1 of its 1 runs" in note


def test_an_instance_of_a_test_split_is_never_added(tmp_path):
    spec = LARGEST.replace("rng.sample(range(1000), size)", "list(range(size))")
    result = evolve(tmp_path, write(tmp_path / "largest.py", spec), samples=0, test=False)
    sizes = [each["parameters"]["size"] for each in result["hardened"]["instances"]]
    assert min(sizes) == 8  # the easiest failure, 7, is in `validation`


@pytest.mark.parametrize(
    ("spec", "settings", "message"),
    [
        ("cap_set", {}, "declares no range to harden in"),
        ("maze", {"strategy": "best-of-n"}, "no use for harden"),
        ("maze", {"fresh": 5}, "takes no fresh"),
    ],
)
def test_what_cannot_be_hardened_is_refused(tmp_path, spec, settings, message):
    with pytest.raises(UsageError, match=message):
        evolve(tmp_path, spec, **settings)


@pytest.mark.slow
def test_a_policy_run_is_the_same_across_a_kill_and_in_a_replay(tmp_path):
    seed = write(tmp_path / "follower.py", BUFFERED_FOLLOWER.format(150).replace("10**9", "150"))
    command = [
        "evolve",
        "maze",
        "--harden",
        "--from",
        seed,
        "--baseline",
        "none",
        "--no-test",
        "--samples",
        40,
    ]
    (whole := tmp_path / "whole").mkdir()
    result = json.loads(cli(*command, "--json", cwd=whole).stdout)
    assert result["hardened"]["rounds"]
    with start(*command, "--workers", 1, cwd=tmp_path) as process:
        wait_until(lambda: query(tmp_path, "select count(*) from attempts")[0][0] > 10)
        process.kill()
    assert "Hardened: " in cli(*command, cwd=tmp_path).stdout
    assert history(tmp_path) == history(whole)
    cli("evolve", "--replay", 1, "--baseline", "none", "--no-test", cwd=tmp_path)
    assert history(tmp_path, 2) == history(whole)
