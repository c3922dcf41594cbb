import asyncio
import random

import numpy as np
import pytest
from helpers import GUESS, cli_json, query, write

from funsearch.core import Ask, Candidate, Evaluation, Status
from funsearch.samplers.tuner import Tuner
from funsearch.spec.loader import load_spec

SPEC = load_spec("guess.py", [1], text=GUESS)


def tune(source, fitness, seed=0, delays=None):
    """The tuned source, and every source that was tried."""
    tried = []

    async def evaluate(text):
        tried.append(text)
        for _ in range(delays.randrange(9) if delays else 0):
            await asyncio.sleep(0)
        namespace = {}
        try:
            exec(text, namespace)
            value = fitness(namespace["guess"](1))
        except (TypeError, IndexError):
            return Evaluation(Status.ERROR)
        return Evaluation(Status.OK, value, value)

    tuner, ask = Tuner(SPEC, evaluate), Ask(0, (Candidate(1, 1, 0, "model", Status.OK, 0.0, (), source),))
    return tuner.parse(ask, asyncio.run(tuner.sample(ask, "", seed))), tried


def result(source):
    namespace = {}
    exec(source, namespace)
    return namespace["guess"](1)


def test_constants_move_to_the_optimum_and_the_rest_of_the_text_stays():
    source = "GAIN = -1.0  # größer\n\ndef guess(n):\n    return ('é', GAIN, 2 * n)[1:]  # kept\n"
    tuned, tried = tune(source, lambda pair: -((pair[0] + 1.4) ** 2) - (pair[1] - 2.5) ** 2)
    assert result(tuned) == pytest.approx((-1.4, 2.5), abs=0.06)
    assert "  # größer\n" in tuned
    assert tuned.endswith(" * n)[1:]  # kept\n")
    assert len(tried) == len(set(tried)) <= 82


def test_an_integer_that_must_stay_whole_does():
    source = "def guess(n):\n    k = 4\n    return list(range(20))[k]\n"
    assert tune(source, lambda value: -abs(value - 7))[0] == source.replace("4", "7")


def test_a_negative_base_keeps_its_brackets():
    _, tried = tune("def guess(n):\n    return 0.0 ** 2\n", lambda value: value)
    assert any("(-" in each for each in tried)
    assert min(map(result, tried)) >= 0


def test_the_result_depends_on_the_seed_alone(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    source, fitness = "def guess(n):\n    return 1.0 + 0.5 * n\n", lambda value: -abs(value - 2)
    state = np.random.get_state()[1].tolist(), np.random.get_state()[2], random.getstate()
    first = tune(source, fitness, seed=3)[0]
    assert (
        first == tune(source, fitness, seed=3, delays=random.Random(0))[0] != tune(source, fitness, seed=4)[0]
    )
    assert state == (np.random.get_state()[1].tolist(), np.random.get_state()[2], random.getstate())
    assert not list(tmp_path.iterdir())
    assert capsys.readouterr() == ("", "")


def test_without_a_gain_the_parent_comes_back_early():
    source = "def guess(n):\n    return " + " + ".join(f"{k}.5" for k in range(40)) + "\n"
    tuned, tried = tune(source, lambda value: 0.0)
    assert tuned == source
    assert len(tried) <= 34


@pytest.mark.parametrize(
    ("body", "tunable"),
    [
        ("return 0.5", True),
        ("return n > 3", True),
        ("return n[0] ** 2 % 3 == 1", False),
        ("return [True for _ in range(3)]", False),
        ("return f'{1.5}'", False),
        ("return (", False),
    ],
)
def test_what_is_tunable(body, tunable):
    assert Tuner(SPEC, None).tunable(f"def guess(n):\n    {body}\n") is tunable


@pytest.mark.slow
def test_a_run_tunes_and_counts_the_evaluations(tmp_path):
    write(tmp_path / "guess.py", GUESS.replace("0.0", "30.0"))
    run = cli_json("evolve", "guess.py", "1", "--samples", 6, "--set", "tune_every=3", cwd=tmp_path)
    assert run["best"]["score"] > -0.5
    assert query(tmp_path, "select max(evaluations) from candidates where origin = 'tune'")[0][0] > 30
