"""What every environment promises, alone and in vector form."""

import subprocess
import sys
import warnings

import gymnasium
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import check_env
from gymnasium.wrappers.vector import DictInfoToList, RecordEpisodeStatistics

from funsearch.envs.forms import BatchEnv

KAREL = ["StairClimber", "Maze", "TopOff", "FourCorner", "Harvester", "SparseMaze", "DeepMaze"]
NAMES = [*KAREL, "Parking", "NestedTasks"]
VARIANTS = [
    *((name, {}) for name in NAMES),
    ("TopOff", {"observation": "last_action", "starts": "paper", "reward_mode": "sparse"}),
    ("Harvester", {"observation": "grid", "height": 5, "width": 9}),
    ("DeepMaze", {"observation": "window", "reward_mode": "shaped"}),
    ("Parking", {"discrete": True}),
    ("NestedTasks", {"observation": "one_hot", "depth": (3, 12)}),
]
every_variant = pytest.mark.parametrize(("name", "options"), VARIANTS, ids=str)
ROOM = {"grid": ["#####", "#...#", "#.#1#", "#####"], "hero": [2, 1, 1], "goal": [2, 3]}


def make(name, **options):
    return gymnasium.make(f"funsearch/{name}-v0", **options)


def make_vec(name, n, **options):
    return gymnasium.make_vec(f"funsearch/{name}-v0", n, **options)


def test_registering_does_not_import_numba():
    code = "import sys, funsearch.envs.batch; sys.exit('numba' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@every_variant
def test_gymnasium_checker(name, options):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        if (name, options) == ("Parking", {}):  # the checker prefers [-1, 1] to the paper's [-5, 5]
            warnings.filterwarnings("ignore", ".*symmetric and normalized space")
        check_env(make(name, **options).unwrapped)


@every_variant
def test_single_and_vector_agree_and_finished_episodes_freeze(name, options):
    seeds = [7, 0, 2**40, 7]
    batch = make_vec(name, len(seeds), autoreset_mode="Disabled", **options)
    assert isinstance(batch, BatchEnv)
    batch.action_space.seed(0)
    actions = [batch.action_space.sample() for _ in range(120)]
    starts, _ = batch.reset(seed=seeds)
    steps = [batch.step(action) for action in actions]
    for slot, seed in enumerate(seeds):
        env, ended = make(name, **options), False
        assert np.array_equal(env.reset(seed=seed)[0], starts[slot])
        for action, (observations, rewards, terminations, truncations, infos) in zip(
            actions, steps, strict=True
        ):
            if ended:
                reward = 0
            else:
                observation, reward, terminated, truncated, info = env.step(action[slot])
                ended = terminated or truncated
            assert observation in env.observation_space
            assert np.array_equal(observation, observations[slot])
            assert (reward, terminated, truncated) == (rewards[slot], terminations[slot], truncations[slot])
            assert info == {key: values[slot].tolist() for key, values in infos.items()}


@every_variant
def test_results_do_not_alias_the_state(name, options):
    def play(vandalise):
        batch, seen = make_vec(name, 3, **options), []
        batch.action_space.seed(0)
        for time in range(40):
            *arrays, info = batch.step(batch.action_space.sample()) if time % 20 else batch.reset(seed=5)
            for array in (*arrays, *info.values()):
                seen.append(array.copy() if vandalise else array)
                if vandalise:
                    array[...] = 1
        return seen

    np.testing.assert_equal(play(vandalise=True), play(vandalise=False))


def test_autoreset_starts_a_new_episode_on_the_next_step():
    batch = DictInfoToList(RecordEpisodeStatistics(make_vec("Harvester", 2, max_steps=2)))
    batch.reset(seed=0)
    steps = [batch.step([3, 1]) for _ in range(5)]
    assert [step[3].tolist() for step in steps] == [[done] * 2 for done in (False, True, False, False, True)]
    assert [step[1][0] for step in steps] == [1 / 36, 0, 0, 1 / 36, 0]
    assert steps[-1][4][0]["episode"]["l"] == 2


def test_reset_mask_restarts_only_its_slots():
    batch = make_vec("Maze", 2, autoreset_mode="Disabled")
    batch.reset(seed=0)
    batch.step([1, 1])
    _, info = batch.reset(options={"reset_mask": np.array([False, True])})
    assert info["hero"].tolist() == [[6, 1, 0], [6, 1, 1]]


def test_a_generated_instance_follows_an_explicit_one_of_another_size():
    batch = make_vec("Maze", 2, max_steps=1, starts="paper")
    assert batch.reset(options={"instance": ROOM})[1]["size"].tolist() == [20, 20]
    assert batch.maps()[0].shape == (2, 4, 5)
    batch.step([1, 1])
    assert batch.step([1, 1])[4]["size"].tolist() == [64, 64]
    assert (~batch.maps()[0]).sum(axis=(1, 2)).tolist() == [17, 17]


@pytest.mark.parametrize("name", NAMES)
def test_rendering_shows_progress_on_frames_of_one_size(name):
    action = [5, 5] if name == "Parking" else 1
    for mode in ("ansi", "rgb_array"):
        env = make(name, render_mode=mode)
        env.reset(seed=1)
        first = env.render()
        for _ in range(6 if name == "Parking" else 1):
            env.step(action)
        assert not np.array_equal(first, env.render())
        assert np.shape(first) == np.shape(env.render())
        batch = make_vec(name, 2, render_mode=mode)
        batch.reset(seed=[0, 1])
        assert np.array_equal(batch.render()[1], first)


def test_text_and_frame_size():
    env = make("Maze", render_mode="ansi")
    env.reset(options={"instance": ROOM})
    assert env.render() == "# # # # #\n# . . . #\n# > # G #\n# # # # #\n"
    env = make("DeepMaze", height=100, width=100, render_mode="rgb_array")
    env.reset(seed=0)
    assert env.render().shape == (500, 500, 3)


@pytest.mark.parametrize(
    ("name", "options"), [("Maze", {}), ("NestedTasks", {}), ("Parking", {"discrete": True})]
)
@pytest.mark.parametrize("action", [-1, 9, 2**63, 10**30, 1.5, 1.0, None, "0", [0, 1]], ids=repr)
def test_bad_discrete_action(name, options, action):
    env = make(name, disable_env_checker=True, **options)
    env.reset(seed=0)
    with pytest.raises(ValueError, match="action"):
        env.step(action)


@pytest.mark.parametrize("action", [[np.nan, 0], [0, np.inf], [1], [1, 2, 3], 1, None, ["1", "2"]], ids=repr)
def test_bad_parking_action(action):
    env = make("Parking", disable_env_checker=True)
    env.reset(seed=0)
    with pytest.raises(ValueError, match="action"):
        env.step(action)


def test_a_refused_step_moves_no_episode():
    batch = make_vec("Maze", 2)
    batch.reset(seed=0)
    with pytest.raises(ValueError, match="from 0 to 4, not 5"):
        batch.step([1, 5])
    assert batch.step([3, 3])[4]["hero"].tolist() == [[6, 1, 1]] * 2


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("Maze", {"height": 4}, "height must be an integer from 5 to 1000"),
        ("Maze", {"width": 10**6}, "width must be"),
        ("Maze", {"width": 8.5}, "width must be"),
        ("Maze", {"max_steps": 0}, "max_steps must be"),
        ("Maze", {"reward_mode": "dense"}, "'sparse' or 'shaped'"),
        ("Maze", {"starts": "paper", "height": 10}, "8x8"),
        ("SparseMaze", {"starts": "paper"}, "starts must be 'random'"),
        ("DeepMaze", {"width": 6}, "from 7"),
        ("StairClimber", {"height": 10}, "square"),
        ("TopOff", {"width": 5}, "width must be an integer from 6"),
        ("Harvester", {"observation": "window"}, "observation must be"),
        ("Parking", {"gap": (13, 12)}, "in that order"),
        ("Parking", {"gap": float("nan")}, "gap must be"),
        ("Parking", {"gap": (11, 12, 13)}, "low, high"),
        ("Parking", {"discrete": "no"}, "discrete must be"),
        ("NestedTasks", {"depth": 0}, "depth must be"),
        ("NestedTasks", {"depth": (1, 10**9)}, "depth must be"),
    ],
)
def test_bad_argument(name, options, message):
    with pytest.raises(ValueError, match=message):
        make(name, **options)


@pytest.mark.parametrize(
    ("name", "instance", "message"),
    [
        ("Maze", "grid", "dictionary"),
        ("Maze", {"grid": ROOM["grid"], "hero": ROOM["hero"]}, "no 'goal'"),
        ("Maze", ROOM | {"grid": ["#####", "#....", "#.#1#", "#####"]}, "border"),
        ("Maze", ROOM | {"grid": ["#####", "#..#", "#.#1#", "#####"]}, "one length"),
        ("Maze", ROOM | {"grid": ["#####", "#.?.#", "#.#1#", "#####"]}, "a digit, not '\\?'"),
        ("Maze", ROOM | {"grid": []}, "height"),
        ("Maze", ROOM | {"hero": [2, 2, 1]}, "in a wall"),
        ("Maze", ROOM | {"hero": [-2, 1, 1]}, "row"),
        ("Maze", ROOM | {"hero": [2, 1, 4]}, "direction"),
        ("Maze", ROOM | {"goal": [1, 9]}, "column"),
        ("DeepMaze", ROOM | {"grid": ["#####", "#.#.#", "#.#1#", "#####"]}, "no path"),
        ("TopOff", ROOM | {"targets": [[1, 1]]}, "bottom row"),
        ("Parking", {"state": [1, 5], "gap": 12}, "theta"),
        ("Parking", {"state": [1, 5, float("inf")], "gap": 12}, "state"),
        ("NestedTasks", {"events": [0, 4, 4]}, "none is pending"),
        ("NestedTasks", {"events": [0, 5]}, "an event"),
        ("NestedTasks", {"events": []}, "number of events"),
    ],
)
def test_bad_instance(name, instance, message):
    for env in (make(name), make_vec(name, 2)):
        with pytest.raises(ValueError, match=message):
            env.reset(options={"instance": instance})


def test_the_grid_observation_needs_an_instance_of_its_size():
    with pytest.raises(ValueError, match="8x8"):
        make("Maze", observation="grid").reset(options={"instance": ROOM})


@pytest.mark.parametrize("seed", [-1, 1.5, [1], [1, -1], [1, "2"], 2**64])
def test_bad_seed(seed):
    with pytest.raises(ValueError, match="seed"):
        make_vec("Maze", 2).reset(seed=seed)


def test_no_step_without_a_whole_reset():
    batch = make_vec("Maze", 2)
    with pytest.raises(ResetNeeded):
        batch.step([0, 0])
    with pytest.raises(ValueError, match="grid"):
        batch.reset(options={"instance": [ROOM, {}]})
    with pytest.raises(ResetNeeded):
        batch.step([0, 0])
    with pytest.raises(ResetNeeded):
        make("Maze").unwrapped.step(0)
