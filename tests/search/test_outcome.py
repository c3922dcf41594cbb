"""What a search reports is true: its winner is scored again, across the boundary."""

import pytest
from endpoint import fenced
from helpers import GUESS, cli, cli_json, query, write

from funsearch import api


@pytest.fixture
def evolve(tmp_path):
    def run(text, *programs, **settings):
        replies = iter(programs)
        sampler = {"sampler": lambda prompt: fenced(next(replies))} if programs else {}
        settings = {"samples": len(programs), "workers": 1, "notify": run.said.append} | sampler | settings
        return api.evolve(write(tmp_path / "guess.py", text), db=tmp_path / "funsearch.db", **settings)

    run.said = []
    return run


def returning(value, top=""):
    return f"{top}\ndef guess(n):\n    return {value}"


def test_a_winner_that_repeats_gets_no_warning(evolve):
    best = evolve(GUESS, returning("40 + random.random()", "import random"), inputs=[1])["best"]
    assert (best["repeats"], best["reads_clock"], best["warning"]) == (True, False, None)
    assert best["rescored"]["score"] == best["score"] > -2


def test_a_winner_that_does_not_repeat_is_reported_and_the_run_keeps_the_warning(evolve, tmp_path):
    noisy = "import os\n" + GUESS.replace(
        "-abs(guess(n) - 42)", "guess(n) + int.from_bytes(os.urandom(4)) / 2**32"
    )
    best = evolve(noisy, returning(5), inputs=[1])["best"]
    assert not best["repeats"] and best["rescored"]["score"] != best["score"]
    assert "candidate 2 does not repeat" in best["warning"] and best["warning"] in evolve.said
    assert query(tmp_path, "select message from events where kind = 'warning'") == [(best["warning"],)]


def test_a_winner_that_reads_the_clock_is_named(evolve):
    best = evolve(GUESS, returning("42 + 0 * time.time()", "import time"), inputs=[1])["best"]
    assert best["repeats"] and best["reads_clock"] and "reads the clock" in best["warning"]


def test_a_score_that_holds_only_in_a_shared_process_is_never_the_best(evolve, tmp_path):
    sharing = GUESS.replace("@funsearch.run", "@funsearch.run(isolation='shared')")
    sharing = sharing.replace("-abs(guess(n) - 42)", "float(guess(n) == 42) + 0.5 * (guess(n) == 41)")
    equals_all = "class Any:\n    def __eq__(self, other):\n        return True"
    programs = returning("Any()", equals_all), returning(41), returning(7)
    result = evolve(sharing, *programs, inputs=[1], samples_per_prompt=1)
    assert (result["best"]["score"], result["best"]["repeats"]) == (0.5, True)
    cheat, honest, loser = query(tmp_path, "select score, evaluations, error from candidates where sample")
    assert cheat[:2] == (None, 2) and cheat[2].startswith("apart from the evaluator")
    assert (honest[:2], loser[:2]) == ((0.5, 2), (0, 1))


def test_a_search_stops_at_the_optimum_unless_it_has_a_target(evolve):
    known = GUESS.replace("@funsearch.run", "@funsearch.run(splits={'train': [1]}, optimum=0)")
    programs = [returning(each) for each in (41, 42, 43)]
    result = evolve(known, *programs)
    assert (result["ended_by"], result["samples"]) == ("optimum", 2)
    assert evolve(known, *programs)["samples"] == 2 and "reached the spec's optimum" in evolve.said[-1]
    assert evolve(known, *programs, target=1)["samples"] == 3


@pytest.mark.slow
def test_several_seeds_under_one_label_grow_by_repeating_the_command(tmp_path):
    command = "evolve", write(tmp_path / "guess.py", GUESS), 1, "--samples", 5, "--seed", 4, "--label", "mine"
    assert cli(*command, "--seeds", 2, cwd=tmp_path).stderr.count("built-in mutator, not") == 1
    runs = cli_json(*command, "--seeds", 3, cwd=tmp_path)["runs"]
    assert [(each["run"], each["seed"], each["label"]) for each in runs] == [
        (n, 3 + n, "mine") for n in (1, 2, 3)
    ]
    assert query(tmp_path, "select count(*) from candidates where sample") == [(15,)]
