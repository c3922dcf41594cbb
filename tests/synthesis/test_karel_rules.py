"""`--option rules=`: the Karel of the paper's authors, and LEAPS's with its search and its corpus."""

from pathlib import Path

import gymnasium
import numpy as np
import pytest
from helpers import cli, cli_json, write
from karel_searches import assert_repeatable, rows

from funsearch.core import FunsearchError, UsageError
from funsearch.envs.batch import make_batch, make_training_batch
from funsearch.evaluation import measure
from funsearch.evaluation.karel_note import note_leaps_rules
from funsearch.spec.identity import identity_of
from funsearch.spec.loader import bundled, load_spec
from funsearch.synthesis.karel import leaps, parse
from funsearch.synthesis.karel.corpus import Worlds, make_corpus
from funsearch.synthesis.karel.policy import dump, load
from funsearch.synthesis.karel.sampler import sample
from funsearch.synthesis.karel.search import Search
from funsearch.synthesis.karel.task import Task
from funsearch.training.plan import make_plan

MOVE, LEFT, RIGHT, PICK, PUT = range(5)
TASKS = ["stair_climber", "maze", "top_off", "four_corner", "harvester"]
LEAPS = {"rules": "leaps"}
# It needs LEAPS's start, in the corner.
SNAKE = (
    "WHILE c( markersPresent c) w( WHILE c( markersPresent c) w( pickMarker"
    " IF c( frontIsClear c) i( move i) w) turnLeft move turnLeft WHILE c( markersPresent c) w( pickMarker"
    " IF c( frontIsClear c) i( move i) w) turnRight move turnRight w)"
)


def played(task, ruleset, instance, actions):
    """The return after each action, whether the episode has ended, and the last info."""
    with gymnasium.make(f"funsearch/{task}-v0", ruleset=ruleset) as env:
        env.reset(options={"instance": instance})
        steps = [env.step(action) for action in actions]
    assert not any(step[2] for step in steps[:-1])
    return np.cumsum([step[1] for step in steps]).round(9).tolist(), steps[-1][2], steps[-1][4]


def room(*inner, hero, **more):
    wall = "#" * (len(inner[0]) + 2)
    return {"grid": [wall, *(f"#{row}#" for row in inner), wall], "hero": hero, **more}


def score(task, body, split="train", **options):
    policy = load(dump(parse(f"DEF run m( {body} m)"))).policy
    return measure.score_policy(load_spec(task, options=options), policy, split).score


def test_the_authors_goal_is_the_first_cell_with_exactly_one_marker():
    before, after = (room("...", ".1.", "...", hero=[row, 2, 0], goal=[2, 2]) for row in (1, 3))
    assert played("Maze", "authors", before, [PUT])[:2] == ([1], True)
    assert played("Maze", "default", before, [PUT])[:2] == ([0], False)
    assert played("Maze", "authors", after, [PUT, MOVE])[:2] == ([0, 1], True)
    assert played("Maze", "authors", room("2.1", hero=[1, 1, 1], goal=[1, 3]), [LEFT, PICK])[0] == [0, 1]


def test_the_authors_rule_holds_in_training_only():
    assert score("maze", "putMarker", rules="authors") == 17 / 80
    for task in TASKS:
        ours, theirs = (
            identity_of(load_spec(task, options={"rules": each})) for each in ("default", "authors")
        )
        differing = [name for name in ours.splits if ours.splits[name] != theirs.splits[name]]
        assert differing == ["train"] * (task == "maze")
    assert "ruleset" not in load_spec("maze", options={"rules": "authors"}).run.sized(12).options


def test_under_leaps_a_wall_turns_karel_round_and_a_cell_holds_nine_markers():
    corridor = room("..1", hero=[1, 1, 3], goal=[1, 3])
    assert played("Maze", "leaps", corridor, [MOVE])[2]["hero"] == [1, 1, 1]
    assert played("Harvester", "leaps", room("81", hero=[1, 1, 1]), [PUT] * 3)[0] == [-0.5] * 3


def test_under_leaps_the_final_state_is_scored():
    near = room(".1.", hero=[1, 1, 1], goal=[1, 2])
    returns, ended, info = played("Maze", "leaps", near, [MOVE, MOVE, MOVE, MOVE, LEFT])
    assert (returns, ended, info["success"]) == ([1, 0, 0, 1, 1], False, True)
    returns, ended, info = played("StairClimber", "leaps", near, [MOVE, LEFT])
    assert (returns, ended, info["success"]) == ([1, 0], True, False)

    corner = room("...", "...", hero=[2, 1, 1])
    assert played("FourCorner", "leaps", corner, [PUT, MOVE, PUT, PICK])[0] == [0.25, 0.25, 0, 0.25]
    row = room(".1..", hero=[1, 1, 1], targets=[[1, 2]])
    there_and_back = [MOVE, PUT, MOVE, MOVE, MOVE, MOVE]
    assert played("TopOff", "leaps", row, there_and_back)[0] == [0.2, 0.4, 0.6, 1, 1, 0.6]


def test_leaps_has_its_own_starts():
    def starts(task):
        split = load_spec(task, options=LEAPS).episodes("train")
        make_training_batch(split, [0]).close()
        env = make_batch(split, split.episodes)
        env.reset(seed=list(split.seeds))
        return env.world.arrays

    assert set(starts("harvester")[1][:, 1]) == {1}
    assert set(starts("four_corner")[1][:, 1]) == {2}
    marked = starts("top_off")[0][:, 10, 1:11].mean(axis=0)
    assert marked[:-1] == pytest.approx(0.25, abs=0.1) and marked[-1] == 0
    assert score("harvester", SNAKE, **LEAPS) == 1 > score("harvester", SNAKE)


@pytest.mark.parametrize("task", TASKS)
def test_the_searches_score_programs_as_a_test_does(task):
    spec = load_spec(task, options=LEAPS)
    split, programs = spec.episodes("train").but(episodes=5), sample(np.random.default_rng(3), 400)
    played_by = Task(split)
    returns = np.array([played_by.one_return(each)[0] for each in programs])
    assert returns.max() > 0
    for index in np.argsort(returns)[[0, 200, -3, -2, -1]]:
        policy = load(dump(leaps.program_of(programs[index]))).policy
        assert measure.score_policy(spec, policy, split).score == pytest.approx(returns[index])


def test_unknown_or_clashing_rules_are_refused():
    with pytest.raises(FunsearchError, match=r"unknown rules.*leap"):
        load_spec("maze", options={"rules": "leap"})
    with pytest.raises(ValueError, match="ruleset must be 'default'"):
        gymnasium.make("funsearch/DeepMaze-v0", ruleset="leaps")
    with pytest.raises(ValueError, match="takes no reward_mode"):
        gymnasium.make("funsearch/Maze-v0", ruleset="leaps", reward_mode="shaped")
    with pytest.raises(UsageError, match="never restarts"):
        make_plan(load_spec("maze", options=LEAPS), "leaps", settings={"patience": 5})
    with pytest.raises(UsageError, match="needs search=original"):
        make_plan(load_spec("maze"), "leaps", settings={"final_sigma": 0.1})


@pytest.mark.parametrize("name", [*TASKS, "torcs", "bin_packing"])
def test_the_released_splits_have_the_same_instances_today(name):
    """Runs of release 0.1.0 carry over on that assumption."""
    text = (Path(__file__).parents[1] / f"data/released/specs/{name}.py.txt").read_text(encoding="utf-8")
    released, present = identity_of(load_spec(bundled()[name], text=text)), identity_of(load_spec(name))
    assert released.splits.items() <= present.splits.items()


def test_only_the_option_changes_the_plan_of_leaps():
    default = make_plan(load_spec("stair_climber"), "leaps")
    assert " ".join(default.settings) == "corpus epochs hidden latent population elite sigma patience"
    plan = make_plan(load_spec("stair_climber", options=LEAPS), "leaps")
    assert {"search": "original", "halting": True, "population": 32}.items() <= plan.settings.items()
    assert (default.budget, plan.budget) == (64_000, 33_000)


def test_the_original_search_follows_its_centre_and_needs_ten_perfect_generations(monkeypatch):
    good, bad = rows("move", "turnLeft")
    drawn = []

    def decode(weights, latents, rng=None):
        drawn.append(latents)
        return np.where(latents[:, :1] > 0, good, bad)

    def play(symbols):
        return (1.0, True) if symbols == good.tobytes() else (0.0, False)

    def generation(search, left=100, **changes):
        settings = leaps.Settings(latent=2, population=8, elite=1.0, search="original", **changes)
        return leaps.original_generation(play, {}, settings, search, np.random.default_rng(0), left)

    monkeypatch.setattr(leaps, "decode", decode)
    after = generation(Search(0, point=[-0.01, 0], best_return=1, streak=9))
    shares = np.where(drawn[0][:, 0] > 0, 1.1, 0.1)
    assert after.point == pytest.approx(shares @ drawn[0] / shares.sum())

    lost = generation(Search(0, point=[-9, 0], best=[0, 5], best_return=1, streak=9))
    assert (lost.best_return, lost.best, lost.streak, lost.solved) == (0, [1, 5], 0, False)
    searches = [Search(0, point=[9, 0])]
    while not searches[-1].solved:
        searches.append(generation(searches[-1]))
    assert (len(searches), searches[-1].evaluated) == (11, 90)
    assert [generation(Search(0), left).evaluated for left in (1, 2, 50)] == [1, 2, 9]

    drawn.clear()
    for done in (0, 250, 500, 900):
        generation(Search(0, 9 * done, point=[0, 0]), sigma=0.4, final_sigma=0.1)
    assert [each[0, 0] / drawn[0][0, 0] for each in drawn[::2]] == pytest.approx([1, 0.5, 0.25, 0.25])


@pytest.mark.slow
def test_leaps_keeps_programs_that_halt_soon_without_a_failure():
    rng = np.random.default_rng(0)
    worlds = Worlds(rng, leaps=True)
    nested = "IF c( frontIsClear c) i( " * 3 + "{}" + " i)" * 3
    verdicts = {
        "turnLeft turnLeft WHILE c( frontIsClear c) w( move w)": True,
        "REPEAT R=19 r( turnLeft r)": True,
        nested.format("move turnLeft turnLeft"): True,
        nested.format("REPEAT R=3 r( turnLeft r)"): False,
        "turnLeft turnLeft": False,
        "REPEAT R=19 r( turnLeft r) turnLeft": False,
        "REPEAT R=6 r( move r)": False,  # a row has six cells
        "putMarker pickMarker pickMarker pickMarker": False,
        "putMarker turnLeft turnLeft WHILE c( markersPresent c) w( REPEAT R=0 r( move r) w)": False,
    }
    assert worlds.halt(rows(*verdicts), worlds.pick(rng, len(verdicts))).tolist() == list(verdicts.values())
    corpus = make_corpus(rng, worlds, 300)
    assert worlds.halt(corpus, worlds.pick(rng, 300)).mean() > 0.8
    assert worlds.halt(make_corpus(rng, Worlds(rng), 300), worlds.pick(rng, 300)).mean() < 0.7


@pytest.mark.slow
def test_the_original_search_resumes_exactly(monkeypatch):
    from funsearch.synthesis.karel.autoencoder import initial_weights
    from funsearch.synthesis.karel.pretraining import Autoencoder

    def untrained(size):
        yield from ()
        return Autoencoder(initial_weights(np.random.default_rng(0), size), {"programs": 0})

    monkeypatch.setattr(leaps, "pretrained", untrained)
    assert_repeatable(leaps.LEAPS, hidden=8, latent=4, population=249, search="original", final_sigma=0.1)


def test_only_leaps_tokens_under_unchosen_rules_get_the_note(tmp_path):
    tokens = write(tmp_path / "found.txt", f"DEF run m( {SNAKE} m)")
    python = write(tmp_path / "found.py", "def policy(obs):\n    yield 0\n")

    def notes(name, path, **options):
        said = []
        note_leaps_rules(load_spec(name, options=options), path, said.append)
        return said

    assert "--option rules=leaps" in notes("harvester", tokens)[0]
    assert (
        notes("harvester", tokens, **LEAPS) == notes("harvester", python) == notes("deep_maze", tokens) == []
    )


@pytest.mark.slow
def test_the_command_points_to_the_option_and_takes_it(tmp_path):
    write(tmp_path / "found.txt", f"DEF run m( {SNAKE} m)")
    command = "test", "harvester", "found.txt", "--split", "train"
    assert "--option rules=leaps" in cli(*command, cwd=tmp_path).stderr
    assert cli_json(*command, "--option", "rules=leaps", cwd=tmp_path)["splits"]["train"]["score"] == 1
