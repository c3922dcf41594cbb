"""Ranges, catalogues and mixtures: the instances that a probe chooses among."""

import json
from random import Random

import numpy as np
import pytest
from helpers import ROOT, write
from hypothesis import given
from hypothesis import strategies as st

from funsearch.core import Split, UsageError
from funsearch.core.instances import Instance, read_ranges
from funsearch.envs.batch import make_training_batch
from funsearch.envs.mixture import Part, mix
from funsearch.envs.rollout import rollout
from funsearch.evaluation.probing.space import catalogue_of
from funsearch.evaluation.probing.training import TestedInstances, hardened_split, hardening_space
from funsearch.spec.loader import load_spec


class Follower:
    """Keeps its right hand on the wall."""

    env_options = {}  # noqa: RUF012

    def reset(self, env, seeds):
        self.seeds, self.turned = seeds, np.zeros(len(seeds), bool)

    def act(self, observations, active):
        front, _, right, _ = observations.T.astype(bool)
        self.turned = right & ~self.turned
        return np.where(self.turned, 2, np.where(front, 0, 1)), None


def grid(name, side, **options):
    return Split(f"funsearch/{name}-v0", 1, height=side, width=side, **options)


def outcomes(episodes):
    return [(each.seed, each.steps, each.total_reward) for each in episodes]


@given(st.floats(-1e3, 1e3), st.floats(1e-3, 1e3), st.booleans())
def test_a_real_range_is_100_to_1000_steps_from_its_easy_end(low, span, descending):
    ends = sorted([low, low + span], reverse=descending)
    values = read_ranges("ranges", {"x": ends})["x"].values
    assert [values[0], values[-1]] == ends
    assert list(values) == sorted(set(values), reverse=descending)
    assert 100 <= len(values) <= 1003


@pytest.mark.parametrize(
    "ranges", [[1], {"x": []}, {"x": (0, float("nan"))}, {"x": [[1]]}, {"size": (1.5, 4)}]
)
def test_a_wrong_range_is_named(ranges):
    with pytest.raises(ValueError, match="ranges"):
        read_ranges("ranges", ranges)


@pytest.mark.parametrize(
    ("split", "count"),
    [
        (grid("StairClimber", 12), 45),
        (grid("TopOff", 9), 31),
        (grid("FourCorner", 12), 8),
        (grid("Harvester", 8), 4),
        (grid("Maze", 8), 96),  # six mazes, with 16 goals each
        (grid("Maze", 9), 1320),
    ],
)
def test_a_listing_holds_whatever_a_seed_gives(split, count):
    catalogue = catalogue_of(split)
    listed = [json.dumps(each) for each in catalogue.listing()]
    assert len(listed) == len(set(listed)) == count
    assert {json.dumps(catalogue.layout(seed)) for seed in range(1000)} <= set(listed)


@pytest.mark.parametrize("depth", [1, 2, 3])
def test_nested_tasks_are_listed_up_to_four_interruptions(depth):
    catalogue = catalogue_of(Split("funsearch/NestedTasks-v0", depth=(depth, depth)))
    drawn = [tuple(catalogue.layout(seed)["events"]) for seed in range(500)]
    short = {each for each in drawn if len(each) <= 8}
    assert short and short <= {tuple(each["events"]) for each in catalogue.listing()}


def test_a_maze_with_fewer_walls_is_still_one_that_following_a_wall_solves():
    split, rng, parts = grid("Maze", 12, max_steps=1440), Random(0), []
    catalogue = catalogue_of(split)
    for seed in range(20):
        layout = catalogue.layout(seed)
        walls = catalogue.parts(layout)
        opened = catalogue.without(layout, rng.sample(walls, len(walls)))
        assert len(catalogue.parts(opened)) < len(walls)
        parts.append(Part(split, json.dumps(opened)))
    assert all(each.info["success"] for each in rollout(mix(parts), Follower()))


@pytest.mark.parametrize("other", [{}, {"reward_mode": "shaped"}], ids=["one world", "an environment each"])
def test_instances_play_in_a_mixture_as_they_do_alone(other):
    splits = [grid("Maze", 15, max_steps=40), grid("Maze", 7, max_steps=500, **other), grid("Maze", 11)]
    splits = [each.but(first_seed=seed) for seed, each in enumerate(splits * 2, 70)]
    policy = Follower()
    together = rollout(mix([Part(each) for each in splits]), policy)
    assert policy.seeds == list(range(70, 76))
    assert outcomes(together) == outcomes(rollout(each, Follower())[0] for each in splits)


def test_a_network_trains_on_train_and_on_the_range():
    env = make_training_batch(hardened_split(load_spec("maze")), range(400))
    sides = np.sqrt(env.reset()[1]["size"])
    assert set(sides) == {8, *range(9, 21)}
    assert 0.4 < np.mean(sides == 8) < 0.6


def test_a_test_instance_is_known_under_any_seed():
    space = hardening_space(load_spec("four_corner"))
    is_tested = TestedInstances(space)
    assert is_tested(Instance((("size", 12),), 123))  # `heldout` has every start at this size
    assert not is_tested(Instance((("size", 13),), 123))


@pytest.mark.parametrize(
    ("name", "declared", "reaching"),
    [
        ("maze", "(9, 20)", "(9, 100)"),
        ("parking", "(13.5, 12.0)", "(13.5, 11.9)"),
        ("nested_tasks", "(1, 40)", "(1, 50)"),
    ],
)
def test_a_hardening_range_must_stop_short_of_ood(tmp_path, name, declared, reaching):
    hardening_space(load_spec(name))
    text = (ROOT / "specs" / f"{name}.py").read_text().replace(declared, reaching)
    with pytest.raises(UsageError, match="reaches into `ood`"):
        hardening_space(load_spec(write(tmp_path / "own.py", text)))
