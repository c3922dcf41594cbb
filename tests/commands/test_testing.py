"""`test`, `export`, `watch` and `init`."""

import runpy

import gymnasium
import numpy as np
import pytest
from endpoint import Endpoint, fenced
from helpers import GUESS, ROOT, cli, cli_json, query, write
from PIL import Image
from stories import story
from typer.testing import CliRunner

import funsearch.envs  # noqa: F401
from funsearch import api
from funsearch.cli import app
from funsearch.core import FunsearchError, UsageError
from funsearch.evaluation.measure import interval
from funsearch.evaluation.subjects import program_of
from funsearch.spec.loader import load_spec

EXAMPLES = ROOT / "examples"


def evolved(folder, spec, *sources):
    with Endpoint([fenced(source) for source in sources]) as server:
        options = {"baseline": "none", "test": False, "concurrency": 1}
        return api.evolve(
            spec, db=folder / "funsearch.db", base_url=server.url, samples=len(sources), **options
        )


def play(path, env, seed, agent="Agent"):
    """The loop that an export's header shows."""
    agent, actions = runpy.run_path(str(path))[agent](), []
    obs, _ = env.reset(seed=seed)
    agent.reset(env)
    while (action := agent.act(obs)) is not None:
        actions.append(np.asarray(action).tolist())
        obs, _, terminated, truncated, _ = env.step(action)
        if terminated or truncated:
            break
    return actions


def test_intervals():
    assert interval([1] * 81 + [0] * 182) == pytest.approx((0.2553, 0.3662), abs=1e-4)  # Newcombe, 1998
    assert interval([1] * 100) == pytest.approx((0.963, 1), abs=1e-3)
    assert interval([2, 4, 6]) == pytest.approx((4 - 4.3027 * 2 / 3**0.5, 4 + 4.3027 * 2 / 3**0.5), abs=1e-3)
    assert interval([3]) is None and interval([0.9, 0.1]) == (0, 1)


@pytest.mark.parametrize("name", ["sparse_maze", "maze", "parking", "nested_tasks"])
@pytest.mark.slow
def test_an_export_acts_in_a_plain_gymnasium_loop_as_it_did_in_the_sandbox(tmp_path, name):
    clash = "\nimport numpy as np\nfrom typing import Any, Union\n"  # the spec's own imports, once more
    clash += "def typed(env: KarelGymEnv) -> Union[np.ndarray]: pass\n"
    clash += "class Driver: pass\nclass Planner: pass\n"  # names that the adapter uses too
    evolved(tmp_path, name, (EXAMPLES / f"{name}.py").read_text() + clash)
    text = api.export(db=tmp_path / "funsearch.db", output=tmp_path / "policy.py")
    assert "the model scripted-test-server" in text and "import funsearch" not in text
    split = load_spec(name).episodes("validation")
    replay = api.watch(name, db=tmp_path / "funsearch.db", split="validation", instance=3)
    assert (
        play(tmp_path / "policy.py", gymnasium.make(split.env, **split.options), split.seeds[3])
        == replay.actions
    )
    assert replay.score == 1


@pytest.mark.parametrize(("env", "action"), [("CartPole-v1", "obs[2] > gain"), ("Pendulum-v1", "9 * gain")])
def test_an_export_fits_its_actions_to_the_space_as_the_search_did(tmp_path, env, action):
    text = f"""\
    @funsearch.evolve
    def policy(obs, gain=0.5):
        return {action}

    @funsearch.run(splits={{"train": funsearch.Split("{env}", 1)}})
    def evaluate(episode):
        return episode.total_reward
    """
    spec, db = write(tmp_path / "s.py", text), tmp_path / "f.db"
    api.evolve(spec, db=db, samples=0)
    api.export(db=db, output=tmp_path / "p.py")
    assert play(tmp_path / "p.py", gymnasium.make(env), 0) == api.watch(spec, db=db).actions


def test_an_export_keeps_the_imports_that_its_constants_need(tmp_path):
    spec = write(tmp_path / "s.py", "import math\nROOT = math.sqrt(1764)\n" + GUESS.replace("n: int", "n=1"))
    evolved(tmp_path, spec, "import math\ndef guess(n): return math.floor(ROOT)")
    api.export(db=tmp_path / "funsearch.db", output=tmp_path / "p.py")
    assert runpy.run_path(str(tmp_path / "p.py"))["guess"](1) == 42


def test_a_policy_file_that_changes_a_constant_of_its_spec_is_tested_as_written(tmp_path):
    text = "SCALE = 2\nLIMIT = SCALE * 10\n" + GUESS.replace("0.0", "LIMIT")
    policy = write(tmp_path / "p.py", text.replace("= 2", "= 3"))
    assert api.test(write(tmp_path / "s.py", text), policy, inputs=[1])["splits"]["train"]["score"] == -12


@pytest.mark.slow
def test_an_export_of_the_mutator_carries_its_blocks_and_keeps_its_score(tmp_path):
    db = tmp_path / "funsearch.db"
    result = api.evolve("sparse_maze", db=db, samples=24, baseline="none", test=False)
    text = api.export(db=db, output=tmp_path / "p.py")
    assert "built-in mutator" in text and "class Walker" in text
    assert play(tmp_path / "p.py", gymnasium.make("funsearch/SparseMaze-v0"), 0)
    (tmp_path / "p.py").write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    assert api.test("sparse_maze", tmp_path / "p.py", splits=["train"])["splits"] == result["splits"]


@pytest.mark.slow
def test_top_shows_that_tied_programs_differ_out_of_distribution(tmp_path):
    general = (EXAMPLES / "sparse_maze.py").read_text()
    evolved(
        tmp_path,
        "sparse_maze",
        general,
        general.replace("    walls =", "    assert env.env_width == 20\n    walls ="),
    )
    result = cli_json(
        "test", "sparse_maze", "--top", 2, "--split", "heldout", "--split", "validation", cwd=tmp_path
    )
    scores = [
        [(split["status"], split["score"]) for split in each["splits"].values()] for each in result["top"]
    ]
    assert scores == [[("ok", 1), ("ok", 1)], [("ok", 1), ("error", None)]]
    assert query(tmp_path, "select count(*) from results where split = 'validation'") == [(2,)]


def test_sizes_and_failed_instances(tmp_path):
    policy = write(tmp_path / "idle.py", "def policy(obs): return 4")
    curve = cli_json("test", "nested_tasks", policy, "--size", 1, "--size", 3, "--episodes", 4, cwd=tmp_path)[
        "curve"
    ]
    assert [(point["size"], point["score"], point["failed"]) for point in curve] == [
        (1, 1, []),
        (3, 0, [0, 1, 2, 3]),
    ]


def test_check_exits_with_1_if_a_split_gave_no_score(tmp_path):
    spec = write(tmp_path / "guess.py", GUESS.replace("run\n", "run(splits={'train': [1], 'ood': [0]})\n"))
    policy = write(tmp_path / "inverse.py", "def guess(n): return 1 / n")
    command = ["test", str(spec), str(policy), "--workers", "1"]
    failed = cli(*command, "--check", "--json", cwd=tmp_path, status=1)
    assert "has no score on ood (error)" in failed.stderr and '"score": -41' in failed.stdout
    assert CliRunner().invoke(app, [*command, "--check", "--split", "train"]).exit_code == 0


def test_a_program_that_reads_the_clock_is_said_to(tmp_path):
    policy = write(tmp_path / "timed.py", "import time\ndef guess(n): return min(time.time(), 0)")
    lines = []
    result = api.test(write(tmp_path / "guess.py", GUESS), policy, inputs=[1], workers=1, notify=lines.append)
    assert result["splits"]["train"]["reads_clock"] and "reads the clock" in lines[-1]


@pytest.mark.parametrize(("name", "exponent"), [("maze", 0), ("sparse_maze", 1), ("nested_tasks", 1)])
@pytest.mark.slow
def test_memory_exponents(name, exponent):
    memory = api.test(name, EXAMPLES / f"{name}.py", splits=["train"], memory=True)["memory"]
    assert memory["exponent"] == pytest.approx(exponent, abs=0.05)
    peaks = [point["bytes"] for point in memory["points"]]
    assert exponent or max(peaks) - min(peaks) < 200  # nothing of ours piles up over a long episode


@pytest.mark.parametrize(
    ("body", "exponent"),
    [
        ("return [1] * env.task.get_state()[4].size", 0),
        ("env.task.get_state().copy(); return []", 1),
        ("return Walker(env).actions", 0),
    ],
)
def test_memory_counts_copies_but_not_the_plan_or_the_maze(tmp_path, body, exponent):
    policy = write(tmp_path / "p.py", f"def get_action(env): {body}")
    memory = api.test("sparse_maze", policy, splits=["train"], memory=True)["memory"]
    assert memory["exponent"] == pytest.approx(exponent, abs=0.15)


def test_a_plain_spec_is_tested_on_its_runs_inputs_or_on_others(tmp_path):
    spec, db = write(tmp_path / "g.py", GUESS.replace("42", "n")), tmp_path / "f.db"
    api.evolve(spec, "1,3", db=db, samples=0)
    assert api.test(spec, db=db)["splits"]["train"]["score"] == -2
    assert api.test(spec, 1, db=db, inputs="10")["splits"]["inputs"]["score"] == -10
    with pytest.raises(UsageError, match="unknown split 'ood'"):
        api.test(spec, db=db, splits=["ood"])
    with pytest.raises(FunsearchError, match=r"p\.py:2: SyntaxError"):
        api.test(spec, write(tmp_path / "p.py", "\ndef guess(:\n"), inputs=[1])


@pytest.mark.slow
def test_a_network_keeps_its_options_and_gets_a_status_where_a_program_would(tmp_path):
    text = """\
    SIDE = int(funsearch.option("side", "8"))

    def grids(side):
        return funsearch.Split("funsearch/Maze-v0", 2, height=side, width=side)

    @funsearch.evolve
    def policy(obs):
        return 0

    @funsearch.run(splits={"train": grids(SIDE), "ood": grids(12), "broken": grids(SIDE).but(max_steps=1)})
    def evaluate(episode):
        return episode.info["size"] / (episode.steps > 1)
    """
    spec, db = write(tmp_path / "s.py", text), tmp_path / "f.db"
    api.train(spec, "ppo", 1, 500, settings={"observation": "grid"}, db=db, options={"side": "6"})
    splits = api.test(spec, "t1", db=db)["splits"]
    assert [(each["status"], each["score"]) for each in splits.values()] == [
        ("ok", 36),
        *[("error", None)] * 2,
    ]
    assert "the network takes" in splits["ood"]["error"] and "ZeroDivisionError" in splits["broken"]["error"]


@pytest.mark.slow
def test_watch_draws_text_and_gifs(tmp_path):
    shown = cli("watch", "maze", EXAMPLES / "maze.py", "--instance", 5, cwd=tmp_path).stdout
    assert shown.count("#") > 60 and "scores 1 " in shown
    result = cli_json("watch", "maze", EXAMPLES / "maze.py", "--instance", 5, "-o", "a.gif", cwd=tmp_path)
    with Image.open(tmp_path / "a.gif") as gif:
        assert gif.n_frames == result["steps"] + 1


@pytest.mark.slow
def test_init_writes_a_short_spec_on_a_package_called_envs_and_it_improves(tmp_path):
    cli("init", cwd=tmp_path)
    assert len((tmp_path / "spec.py").read_text().splitlines()) < 20
    assert "exists already" in cli("init", cwd=tmp_path, status=1).stderr
    result = cli_json("evolve", "spec.py", "--samples", 100, "--baseline", "none", cwd=tmp_path)
    assert result["best"]["score"] > 2 * query(tmp_path, "select score from candidates where id = 1")[0][0]
    assert result["splits"]["ood"]["status"] == "ok"
    assert "observation" in cli("watch", "spec.py", cwd=tmp_path).stdout


@pytest.mark.parametrize("command", [["export"], ["report"], ["watch", "maze"], ["compare", "maze"]])
def test_no_output_overwrites_the_database(tmp_path, command):
    with story(db := tmp_path / "funsearch.db", "maze"):
        pass
    (tmp_path / "link.json").hardlink_to(db)
    before = db.read_bytes()
    for name in ("funsearch.db", "funsearch.db-wal", "link.json"):
        result = CliRunner().invoke(app, [*command, "--db", str(db), "-o", str(tmp_path / name)])
        assert isinstance(result.exception, UsageError) and "belongs to the database" in str(result.exception)
    assert db.read_bytes() == before


def test_a_split_with_a_colon_in_its_name_is_shown_like_any_other(tmp_path):
    splits = '@funsearch.run(splits={"train": [1], "ood:far": [2], "size:large": [3]})'
    spec, db = (
        write(tmp_path / "guess.py", GUESS.replace("@funsearch.run", splits)),
        tmp_path / "funsearch.db",
    )
    with story(db, spec):
        pass
    assert (
        [*api.test(spec, db=db)["splits"]]
        == [*api.show(db=db)["splits"]]
        == ["train", "ood:far", "size:large"]
    )
    assert "-42 on ood:far" in api.export(db=db)
    with pytest.raises(UsageError, match="at least 1"):
        api.test(spec, db=db, top=0)


@pytest.mark.slow
def test_a_stored_karel_policy_seeds_a_karel_spec_of_either_form(tmp_path):
    db = tmp_path / "funsearch.db"
    api.train("harvester", "hill-climb", 1, 50, db=db, test=False)
    for name, function in (("maze", "policy"), ("sparse_maze", "get_action")):
        assert f"def {function}(" in program_of(load_spec(name), "t1", db)
    with pytest.raises(UsageError, match="policy t1 is a program in the Karel language"):
        program_of(load_spec("parking"), "t1", db)
