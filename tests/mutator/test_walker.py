import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from funsearch import Split
from funsearch.envs.batch import make_batch
from funsearch.envs.walker import Walker
from funsearch.sandbox.driver import MazeView

STEPS = ((-1, 0), (0, 1), (1, 0), (0, -1))


def corridor(goal, max_steps=100):
    return Walker(
        MazeView(np.pad(np.zeros((1, 6), bool), 1, constant_values=True), (1, 1, 1), goal, max_steps)
    )


@settings(max_examples=30)
@given(st.integers(0, 1000), st.lists(st.sampled_from([0, 0, 1, 2]), max_size=60))
def test_the_walker_sees_what_the_hero_would(seed, actions):
    env = make_batch(Split("funsearch/SparseMaze-v0", 1, height=9, width=12), 1)
    observations, info = env.reset(seed=[seed])
    walls, hero, goal, limit = (each[0] for each in env.maps())
    walker = Walker(MazeView(walls, hero, goal, limit))
    for action in actions:
        assert [walker.front_clear, walker.left_clear, walker.right_clear] == list(observations[0][:3])
        *cell, heading = info["hero"][0]
        nearer = [np.dot(goal - cell, STEPS[(heading + turn) % 4]) > 0 for turn in (0, -1, 1)]
        assert [walker.goal_ahead, walker.goal_left, walker.goal_right] == nearer
        (walker.move, walker.turn_left, walker.turn_right)[action]()
        observations, _, terminated, _, info = env.step([action])
        if terminated[0]:
            assert not walker.walking()
            break
    assert walker.actions == actions[: len(walker.actions)]


def test_a_walk_ends_at_the_goal():
    walker = corridor(goal=(1, 4))
    while walker.walking():
        walker.move()
    assert walker.actions == [0, 0, 0]


def test_a_walk_that_repeats_itself_ends_early():
    walker = corridor(goal=(1, 4))
    while walker.walking():
        walker.turn_left()
    assert 4 <= len(walker.actions) <= 12


def test_a_walk_with_coin_flips_goes_on_to_the_limit():
    walker = corridor(goal=(1, 4))
    while walker.walking():
        if walker.coin(1.0):
            walker.turn_left()
    assert len(walker.actions) == 100


def test_a_walk_that_never_acts_ends():
    walker, turns = corridor(goal=(1, 4)), 0
    while walker.walking():
        turns += not walker.coin(0.0)
    assert turns == 100
