"""`funsearch probe`, on policies whose edge is known."""

import json

import corridor
import pytest
from helpers import ROOT, cli, cli_json, write
from probing.fragile import BUFFERED_FOLLOWER, LARGEST, SEARCH_UP_TO_28, WANDERER

from funsearch import api
from funsearch.core import FunsearchError, UsageError
from funsearch.evaluation.probing.stored import stored_probe
from funsearch.islands_db import Database


@pytest.fixture
def probe(tmp_path):
    def run(spec, policy=None, **arguments):
        if isinstance(policy, str) and "\n" in policy:
            policy = write(tmp_path / "policy.py", policy)
        return api.probe(spec, policy, db=tmp_path / "funsearch.db", **arguments)

    return run


@pytest.mark.slow
def test_a_loop_is_found_in_the_smallest_maze_and_can_be_watched(probe, tmp_path):
    result = probe("maze", WANDERER, budget=500)
    failure = result["failure"]
    assert (failure["size"], failure["how"], failure["shrunk"]["minimal"]) == (7, "loop", True)
    assert result["exhaustive"] == {
        "name": "size",
        "from": 5,
        "to": 6,
        "instances": 24,
        "scope": "",
        "is_proof": True,
    }
    assert result["tried"] <= 500
    assert result["failure_rate_below"] is None
    replay = api.watch("maze", tmp_path / "policy.py", instance=failure["file"])
    assert (replay.score, len(replay.actions)) == (0, failure["steps"])
    assert next(replay.frames("ansi"))[1] in failure["picture"]


def test_a_plain_spec_is_probed_through_its_generator(probe, tmp_path):
    spec = write(tmp_path / "largest.py", LARGEST)
    result = probe(spec, "def largest(numbers):\n    return max(numbers[:40])\n", budget=1500)
    assert result["failure"]["size"] == 41  # where only one input in 41 fails
    tested = api.test(spec, tmp_path / "policy.py", instance=result["failure"]["file"], workers=1)
    assert tested["splits"]["instance"]["score"] == 0


@pytest.mark.slow
def test_the_edge_of_a_users_own_environment_and_agent(probe, tmp_path):
    def walks_17_steps(obs):
        for _ in range(17):
            yield 1
        while True:
            yield 0

    result = probe(corridor.write(tmp_path), walks_17_steps, ranges={"length": (3, 60)}, budget=1500)
    (edge,) = result["edges"]
    # Odd seeds make the corridor one step longer.
    assert (edge["solves_to"], edge["fails_from"], edge["none_from"]) == (16, 17, 18)
    assert sum(band["tried"] for band in edge["bands"]) == result["tried"]
    assert result["failure"]["how"] in ("loop", "step limit")
    assert result["summary"][0].startswith(
        "Solves every instance tried up to length 16, fails on some from length 17, and solves none from"
    )


def test_a_failure_that_needs_two_parameters_is_shrunk_in_both(probe, tmp_path):
    spec = LARGEST.replace(
        "lambda rng, size: rng.sample(range(1000), size)", "lambda rng, size, x: [x] * size"
    )
    policy = "def largest(numbers):\n    return numbers[0] - (len(numbers) > 30 and numbers[0] < 0.625)\n"
    result = probe(write(tmp_path / "largest.py", spec), policy, ranges={"x": (1.0, 0.0)}, budget=600)
    assert result["failure"]["parameters"] == {"size": 31, "x": 0.62}
    assert [edge["fails_from"] for edge in result["edges"]] == [None, None]


def test_no_failure_bounds_the_rate_and_is_no_proof(probe, tmp_path):
    result = probe(corridor.write(tmp_path), lambda obs: 1, budget=200)
    assert (result["failure"], result["exhaustive"]) == (None, None)
    assert (1 - result["failure_rate_below"]) ** result["evenly_drawn"] == pytest.approx(0.05)
    assert 0 < result["evenly_drawn"] <= result["tried"] <= 200
    assert not list(tmp_path.glob("*.json"))


@pytest.mark.parametrize(
    ("spec", "arguments", "message"),
    [
        ("cap_set", {}, "cannot make new inputs"),
        ("maze", {"ranges": {"size": (1, 9)}}, "height must be an integer from 5"),
        ("maze", {"ranges": {"colour": (1, 9)}}, "colour"),
        ("maze", {"ranges": {"episodes": 3}}, "not a parameter"),
        ("maze", {"budget": 0}, "budget must be"),
        ("maze", {"plot": "edge.txt"}, "must end in .png"),
    ],
)
def test_wrong_arguments_are_refused(probe, spec, arguments, message):
    with pytest.raises(UsageError, match=message):
        probe(spec, ROOT / "examples" / f"{spec}.py", **arguments)


@pytest.mark.parametrize(
    "text",
    [
        "[]",
        "[" * 100_000,
        '{"seed": -1}',
        '{"seed": 1, "parameters": {"size": "9"}}',
        '{"seed": 1, "parameters": {"size": 9}, "layout": {"grid": ["#"]}}',
    ],
    ids=["no object", "nested", "seed", "size", "layout"],
)
def test_a_file_that_holds_no_instance_is_refused(tmp_path, text):
    with pytest.raises(FunsearchError, match="is not an instance of maze"):
        api.test("maze", ROOT / "examples" / "maze.py", instance=write(tmp_path / "bad.json", text))


@pytest.mark.slow
def test_a_hard_coded_size_is_found_through_the_command(tmp_path):
    policy = write(tmp_path / "search.py", SEARCH_UP_TO_28)
    arguments = ["sparse_maze", policy, "--budget", 600, "-o", "found.json", "--plot", "edge.svg", "--check"]
    said = cli("probe", *arguments, cwd=tmp_path, status=1).stdout
    assert "Solves every instance tried up to 28×28, and none from 29×29" in said  # noqa: RUF001
    assert "IndexError" in said and "range(28)" in said
    walls = json.loads((tmp_path / "found.json").read_text())["layout"]["grid"]
    assert "".join(walls).count("#") == 4 * 28  # the border alone
    assert "<svg" in (tmp_path / "edge.svg").read_text()
    tested = cli_json("test", "sparse_maze", policy, "--instance", "found.json", cwd=tmp_path)
    assert tested["splits"]["instance"]["status"] == "error"


@pytest.mark.slow
def test_a_full_buffer_is_found_in_the_smallest_maze_that_can_fill_it(probe, tmp_path):
    result = probe("maze", BUFFERED_FOLLOWER.format(50))
    failure = result["failure"]
    assert (failure["size"], failure["how"], failure["line"]) == (9, "exception", 6)
    assert result["exhaustive"]["to"] == 8
    tested = api.test("maze", ROOT / "examples" / "maze.py", instance=failure["file"], workers=1)
    assert tested["splits"]["instance"]["score"] == 1


@pytest.mark.slow
def test_a_networks_probe_is_stored_and_repeats(probe, tmp_path):
    db = tmp_path / "funsearch.db"
    api.train("maze", "ppo", 1, 200, settings={"hidden": 4}, db=db, test=False)
    result = probe("maze", "t1", budget=300)
    assert result["failure"]["size"] == 5
    assert result == probe("maze", "t1", budget=300)
    with Database(db) as database:
        assert stored_probe(database, "t1") == result
    assert list(api.compare("maze", db=db)["methods"][0]["splits"]) == ["train"]


@pytest.mark.slow
def test_a_probe_starts_from_an_episode_that_a_test_failed(probe, tmp_path):
    """Only seed 2 of `ood` is unsolvable, and a probe's own seeds are far above it."""
    spec, db = tmp_path / "corridor.py", tmp_path / "funsearch.db"
    text = corridor.SPEC.replace("+ seed % 2", "+ 99 * (seed == 2)").replace("    return 0", "    return 1")
    write(spec, text.replace("length=20", "first_seed=1, length=20").replace(" 4, ", " 1, first_seed=9, "))
    api.evolve(spec, samples=1, baseline="none", db=db)
    assert probe(spec, ranges={"length": (3, 19)}, budget=100)["failure"] is None
    failure = probe(spec, ranges={"length": (3, 30)}, budget=100)["failure"]
    assert (failure["parameters"], failure["seed"]) == ({"length": 20}, 2)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["stair_climber", "top_off", "nested_tasks", "parking"])
def test_a_reference_passes(probe, name):
    result = probe(name, ROOT / "examples" / f"{name}.py", budget=300)
    assert result["failure"] is None
    assert result["failure_rate_below"] < 0.2


@pytest.mark.slow
def test_a_program_that_draws_random_numbers_is_never_proved(probe):
    reference = (ROOT / "examples" / "four_corner.py").read_text()
    proved, drawn = (
        probe("four_corner", each, ranges={"size": (5, 9)}, budget=100)
        for each in (reference, f"{reference}\nimport random\n")
    )
    assert (proved["tried"], proved["exhaustive"]["is_proof"]) == (15, True)
    assert drawn["tried"] > 15 and not drawn["exhaustive"]["is_proof"]
