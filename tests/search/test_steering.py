"""`funsearch steer`: a run takes in a hint or a program, and stays the same run."""

import json

import pytest
from endpoint import STALL, Endpoint, Stream, delta, fenced
from helpers import GUESS, cli, query, start, wait_until, write

from funsearch import api
from funsearch.core import FunsearchError, UsageError
from funsearch.search.progress import Progress
from funsearch.search.steer import steer

ROWS = "select sample, island, kind, score, source, prompt from candidates where run = ? order by id"
QUIET = {"workers": 1, "notify": lambda _: None}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    write(tmp_path / "guess.py", GUESS)
    write(tmp_path / "mine.py", "def guess(n):\n    return 40.5\n")
    write(tmp_path / "broken.py", "def guess(n):\n    return 1 / 0\n")
    monkeypatch.chdir(tmp_path)


def test_a_stopped_run_goes_on_with_both_and_replays(tmp_path):
    prompts = []

    def model(prompt):
        prompts.append(prompt)
        return fenced(f"def guess(n):\n    return {len(prompts)}")

    api.evolve("guess.py", [1], sampler=model, samples=2, **QUIET)  # two more of its prompt's are waiting
    assert not steer(hint="Aim for the forties.", add="mine.py")["running"]
    result = api.evolve("guess.py", [1], sampler=model, samples=6, **QUIET)
    assert ["Aim for the forties." in each for each in prompts] == [False] * 2 + [True] * 4
    assert "40.5" in prompts[-1]
    assert (result["run"], result["best"]["made_by"]) == (1, "added with steer --add mine.py")
    assert [each["sample"] for each in result["steered"]] == [2, 2]
    assert api.evolve(replay=1, **QUIET)["steered"][0]["hint"] == "Aim for the forties."
    assert query(tmp_path, ROWS, 1) == query(tmp_path, ROWS, 2)


def test_what_cannot_work_is_refused_and_adds_nothing(tmp_path):
    api.evolve("guess.py", [1], samples=1, **QUIET)
    with pytest.raises(UsageError, match="reads no hints"):
        steer(hint="Try 42.")
    with pytest.raises(FunsearchError, match=r"broken\.py fails"):
        steer(add=["mine.py", "broken.py"])
    with pytest.raises(UsageError, match="give a --hint"):
        steer(hint=" ")
    with pytest.raises(FunsearchError, match="run 7"):
        steer(7, add="mine.py")
    assert query(tmp_path, "select count(*) from steering") == [(0,)]


@pytest.mark.slow
def test_a_running_search_takes_them_in_at_once(tmp_path):
    def reply(request):
        return fenced(f"def guess(n):\n    return {42 if 'the answer' in request.prompt else 1}")

    with Endpoint(reply) as server:
        flags = "--base-url", server.url, "--concurrency", 1, "--target", 0, "--time", 300, "--json"
        with start("evolve", "guess.py", 1, *flags, cwd=tmp_path) as process:
            try:
                wait_until(lambda: server.requests)
                assert "takes this in now" in cli("steer", "--add", "mine.py", cwd=tmp_path).stdout
                cli("steer", "--hint", "Return the answer.", cwd=tmp_path)
                result = json.loads(process.communicate(timeout=300)[0])
            finally:
                process.kill()
    assert (result["run"], result["ended_by"]) == (1, "target")
    assert [each.get("add") or each["hint"] for each in result["steered"]] == [
        "mine.py",
        "Return the answer.",
    ]


def test_tokens_are_shown_before_their_reply_is_whole():
    progress = Progress()
    with Endpoint([Stream([delta("word " * 40), STALL])]) as server:
        api.evolve("guess.py", [1], base_url=server.url, concurrency=1, time=2, progress=progress, **QUIET)
    assert (progress.samples, progress.streamed) == (0, 50)
