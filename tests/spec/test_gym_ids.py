"""SPEC as a Gymnasium id."""

import ast
import random
import shlex
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from helpers import cli, cli_json, query, write
from hypothesis import given
from hypothesis import strategies as st

from funsearch import api
from funsearch.core import FunsearchError, UsageError
from funsearch.evaluation.trusted import trusted_spec
from funsearch.samplers.mutator._grammar import Grammar
from funsearch.spec.blocks import Blocks, parse_block
from funsearch.spec.gym_ids import blocks, names
from funsearch.spec.identity import identity_of
from funsearch.spec.loader import load_recipe, load_spec

HILL = '''
import gymnasium
from gymnasium import spaces


class Hill(gymnasium.Env):
    """Push the way that the slope says, in C:\\\\new and with \\"\\"\\" in it."""

    observation_space = spaces.Dict(slope=spaces.Discrete(2), word=spaces.Text(5))
    action_space = spaces.Discrete(2)

    def __init__(self, length=4):
        self.length = length

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return self.observe(), {}

    def observe(self):
        self.slope = int(self.np_random.integers(2))
        return {"slope": self.slope, "word": "go"}

    def step(self, action):
        reward, self.time = float(action == self.slope), self.time + 1
        return self.observe(), reward, self.time == self.length, False, {}
'''
REGISTER = '\n\ngymnasium.register("Hill-v0", Hill, max_episode_steps=250)\n'


@pytest.fixture
def own_registry(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    before = set(gymnasium.registry)
    yield
    sys.modules.pop("hills", None)
    for id in set(gymnasium.registry) - before:
        del gymnasium.registry[id]


def test_an_id_has_train_and_heldout_and_the_ood_that_is_given():
    plain, shifted = load_spec("Pendulum-v1"), load_spec("Pendulum-v1", options={"ood": "g=15.0"})
    assert (plain.name, list(plain.splits)) == ("Pendulum-v1", ["train", "heldout"])
    assert [split.options for split in shifted.splits.values()] == [{}, {}, {"g": 15.0}]
    assert len({seed for split in shifted.splits.values() for seed in split.seeds}) == 20 + 100 + 100
    assert identity_of(plain).task == identity_of(shifted).task
    assert identity_of(plain).splits.items() < identity_of(shifted).splits.items()
    assert load_recipe(shifted.recipe).digest == shifted.digest


def test_other_options_go_to_the_environment_and_spelling_does_not_count():
    options = {"is_slippery": "FALSE", "episodes": "7"}
    first = load_spec(
        "FrozenLake-v1", options=names.with_ood(options, ["desc=['S;', 'FG']", "FrozenLake8x8-v1"])
    )
    second = load_spec("FrozenLake-v1", options=options | {"ood": 'FrozenLake8x8-v1;desc = ["S;","FG"]'})
    assert (first.digest, first.options) == (second.digest, second.options)
    train, ood = first.episodes("train"), first.episodes("ood")
    assert (train.episodes, train.options) == (7, {"is_slippery": False})
    assert (ood.env, ood.options) == ("FrozenLake8x8-v1", {"is_slippery": False, "desc": ["S;", "FG"]})


@given(st.recursive(st.text() | st.integers() | st.booleans() | st.none(), st.lists, max_leaves=4))
def test_a_stored_ood_reads_back_as_it_was_given(value):
    shift = names.Shift("Other-v0", {"a": value, "b": 1})
    assert names.parse_shift("ood", str(shift)) == shift


def test_short_episodes_are_many_and_endless_ones_are_cut():
    cards, cliff = load_spec("Blackjack-v1"), load_spec("CliffWalking-v1")
    assert (cards.episodes("heldout").episodes, cards.warnings) == (5000, ())
    assert cliff.episodes("train").options == {"max_episode_steps": 1000}
    assert "no time limit" in cliff.warnings[0]
    assert not load_spec("CliffWalking-v1", options={"max_episode_steps": "50"}).warnings


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("Pendulum-v0", {}, "Did you mean Pendulum-v1"),
        ("Pendlum-v1", {}, "Did you mean Pendulum-v1"),
        ("pendulum", {}, "did you mean the Gymnasium id Pendulum-v1"),
        ("Pendulum-v1", {"ood": "gravity=15"}, "unexpected keyword argument 'gravity'"),
        ("Pendulum-v1", {"ood": "15"}, "takes NAME=VALUE"),
        ("Pendulum-v1", {"ood": "g="}, "takes NAME=VALUE"),
        ("Pendulum-v1", {"ood": "g=1; g=2"}, "sets g twice"),
        ("Pendulum-v1", {"ood": "g=1e999"}, "must be finite"),
        ("Pendulum-v1", {"ood": "g=[1,"}, "not a Python literal"),
        ("Pendulum-v1", {"ood": "g=heavy"}, "Pendulum-v1 with g='heavy'"),
        ("Pendulum-v1", {"ood": "g=" + "[" * 20_000}, "over the limit"),
        ("Pendulum-v1", {"ood": "first_seed=0"}, "cannot be given to the environment"),
        ("Pendulum-v1", {"ood": "lambda=1"}, "cannot be given to the environment"),
        ("Pendulum-v1", {"ood": "CartPole-v1"}, "no policy could play both"),
        ("CartPole-v1", {"ood": "Acrobot-v1"}, "no policy could play both"),
        ("Pendulum-v1", {"episodes": "0"}, "episodes must be"),
        ("maze", {"ood": "height=9"}, "--ood is for a Gymnasium id"),
    ],
)
def test_a_wrong_id_or_option_is_refused_with_its_cause(name, options, cause):
    with pytest.raises(UsageError, match=cause):
        load_spec(name, options=options)


@pytest.mark.parametrize(
    ("id", "module", "command"),
    [
        ("MiniGrid-DoorKey-5x5-v0", "minigrid", "pip install minigrid"),
        ("LunarLander-v3", "Box2D", r'pip install "gymnasium\[box2d\]"'),
        ("Hopper-v5", "mujoco", r'pip install "gymnasium\[mujoco\]"'),
    ],
)
def test_a_missing_package_is_named_with_its_install_command(monkeypatch, id, module, command):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(FunsearchError, match=command):
        load_spec(id)


def test_the_prompt_has_the_environments_own_words_and_nothing_of_ood(tmp_path):
    prompt = api.evolve("Pendulum-v1", ood="g=15.0", dry_run=True, db=tmp_path / "f.db")["prompt"]
    for words in ("swing it", "Box(-2.0, 2.0, (1,), float32)", "r = -(theta", "its return"):
        assert words in prompt
    assert "15.0" not in prompt and "NUMBER" not in prompt


IMAGE = spaces.Box(0, 255, (9, 7, 3), np.uint8)
UNBOUNDED = spaces.Box(-np.inf, np.inf, (2, 2))


@pytest.mark.parametrize(
    "observations",
    [
        spaces.Discrete(5, start=-2),
        spaces.Discrete(1),
        spaces.Text(4),
        spaces.Box(0, 1, ()),
        spaces.Box(0, 1, (100,)),
        spaces.Dict(image=IMAGE, rest=spaces.Tuple([spaces.MultiDiscrete([2, 40]), spaces.MultiBinary(2)])),
        UNBOUNDED,
    ],
    ids=str,
)
@pytest.mark.parametrize(
    "actions",
    [
        spaces.Discrete(3, start=1),
        spaces.MultiDiscrete([2, 3], start=[5, -1]),
        spaces.MultiDiscrete([2, 5] * 20),
        spaces.MultiBinary(40),
        spaces.Box(1, 2, (6, 6)),
        spaces.Box(0, 3, (2,), np.int32),
        spaces.Box(-1, 1, ()),
        UNBOUNDED,
    ],
    ids=str,
)
def test_programs_from_the_blocks_give_valid_actions_in_any_spaces(observations, actions):
    observations.seed(0)
    seen, rng = [observations.sample() for _ in range(5)], random.Random(0)
    made = Blocks(**blocks.blocks_for(observations, actions, seen))
    grammar = Grammar(*map(tuple, (made.statements, made.conditions, made.values)), arithmetic=0.3)
    for obs in seen:
        body = [grammar.fill(parse_block(made.frame).body[0], rng, 1), *grammar.body(rng, 2)]
        exec("\n".join(ast.unparse(ast.fix_missing_locations(each)) for each in body), scope := {"obs": obs})
        action = np.array(scope["action"])
        assert action.shape == actions.shape and np.isfinite(action).all()
        assert isinstance(actions, spaces.Box) or actions.contains(action)


def test_init_writes_the_spec_that_the_id_stands_for(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (file,) = api.init("Pendulum-v1", ood="g=15.0")
    assert [each.name for each in tmp_path.iterdir()] == ["spec.py"]
    assert identity_of(load_spec(file)) == identity_of(load_spec("Pendulum-v1", options={"ood": "g=15.0"}))
    with pytest.raises(FunsearchError, match="exists already"):
        api.init("Acrobot-v1")
    with pytest.raises(UsageError, match="Did you mean Acrobot-v1"):
        api.init("Acrobat-v1")
    assert api.init("my-study-v2")[0].as_posix() == "my-study-v2/spec.py"


def test_an_id_that_a_script_registers_reaches_the_workers(tmp_path, own_registry):
    write(tmp_path / "hills.py", HILL)
    gymnasium.register("Hill-v0", "hills:Hill", max_episode_steps=250, kwargs={"length": 3})
    best = write(tmp_path / "best.py", "def policy(obs):\n    return obs['slope']\n")
    assert api.test("Hill-v0", best, splits=["train"], workers=1)["splits"]["train"]["score"] == 3
    assert "C:\\new" in ast.get_docstring(ast.parse(load_spec("Hill-v0").text))
    gymnasium.register("Local-v0", lambda: sys.modules["hills"].Hill())
    with pytest.raises(UsageError, match="MODULE:Local-v0"):
        load_spec("Local-v0")


@pytest.mark.parametrize(
    ("id", "options"), [("hills:Hill-v0", {}), ("Pendulum-v1", {"ood": "hills:Hill-v0"})]
)
def test_a_database_cannot_choose_a_module_to_import(tmp_path, own_registry, id, options):
    write(tmp_path / "hills.py", HILL + REGISTER)
    stored = {"path": str(names.path_of(id)), "name": names.path_of(id).stem, "text": "", "options": options}
    with pytest.raises(FunsearchError, match="--spec"):
        trusted_spec(stored)
    assert "hills" not in sys.modules


@pytest.mark.slow
def test_every_command_takes_an_id_from_a_module_in_the_working_folder(tmp_path):
    write(tmp_path / "hills.py", HILL + REGISTER)
    id, ood = "hills:Hill-v0", ("--ood", "length=9")
    search = ("evolve", id, *ood, "--baseline", "none", "--workers", 1)
    assert cli_json(*search, "--samples", 30, cwd=tmp_path)["splits"]["heldout"]["status"] == "ok"
    assert cli_json(*search, "--samples", 120, cwd=tmp_path)["splits"]["ood"]["score"] == 9
    assert query(tmp_path, "select count(*) from runs") == [(1,)]
    assert cli_json("watch", id, "--split", "ood", cwd=tmp_path)["score"] == 9
    assert "slope" in cli("export", cwd=tmp_path).stdout
    longer = cli_json("compare", id, "--ood", "length=20", cwd=tmp_path)
    assert longer["methods"][0]["splits"]["ood"]["score"] == 20
    assert longer["floor"]["ood"]["score"] == pytest.approx(10, abs=1)
    write(tmp_path / "hills.py", HILL.replace("float(action", "2 * float(action") + REGISTER)
    assert "left out" in cli("compare", id, cwd=tmp_path, status=1).stderr


@pytest.mark.slow
def test_the_comparison_that_evolve_suggests_has_its_ood_split(tmp_path):
    write(tmp_path / "hills.py", HILL + REGISTER)
    flags = ("--ood", "length=9", "--seeds", 2, "--samples", 2, "--baseline", "none", "--workers", 1)
    printed = cli("evolve", "hills:Hill-v0", *flags, cwd=tmp_path).stdout
    suggested = shlex.split(printed[printed.index(" compare ") :].splitlines()[0])
    assert "ood" in cli_json(*suggested, cwd=tmp_path)["methods"][0]["splits"]
