"""Each task's generator and rules, beyond what the recorded traces show."""

import json
import math
from collections import Counter, deque
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from funsearch import Split
from funsearch.envs.batch import make_batch

SEEDS = st.integers(0, 2**64 - 1)
HEADINGS = [(-1, 0), (0, 1), (1, 0), (0, -1)]


def start(name, seeds, **options):
    batch = make_batch(Split(f"funsearch/{name}-v0"), len(seeds), **options)
    return batch, *batch.reset(seed=seeds)


def distances(walls, goal):
    found, queue = {goal: 0}, deque([goal])
    while queue:
        row, column = here = queue.popleft()
        for near in ((row + down, column + right) for down, right in HEADINGS):
            if not walls[near] and near not in found:
                found[near] = found[here] + 1
                queue.append(near)
    return found


def most_winding_shortest_plan(walls, hero, goal):
    """Among the shortest paths in cells, the one that needs the most actions."""
    left = distances(walls, goal)
    plans = {tuple(hero): []}
    for _ in range(left[tuple(hero[:2])]):
        longer = {}
        for (row, column, facing), plan in plans.items():
            for heading, (down, right) in enumerate(HEADINGS):
                if left.get((row + down, column + right)) == left[row, column] - 1:
                    option = [*plan, *([], [2], [2, 2], [1])[(heading - facing) % 4], 0]
                    pose = (row + down, column + right, heading)
                    longer[pose] = max(longer.get(pose, []), option, key=len)
        plans = longer
    return max(plans.values(), key=len)


@pytest.mark.parametrize(
    "path", sorted((Path(__file__).parents[1] / "data/traces").iterdir()), ids=lambda p: p.stem
)
def test_a_seed_gives_the_authors_instance(path):
    """Line i of each file was recorded from the authors' generator with seed i."""
    for seed, trace in enumerate(map(json.loads, path.read_text().splitlines())):
        if "grid" in trace:
            options = {"height": len(trace["grid"]), "width": len(trace["grid"][0]), "observation": "grid"}
        else:
            options = {"gap": (12, 13.5) if trace["split"] == "train" else (11, 12)}
        batch, generated, _ = start(path.stem.title().replace("_", ""), [seed], **options)
        np.testing.assert_allclose(generated, batch.reset(options={"instance": trace})[0], atol=1e-12, rtol=0)


@pytest.mark.parametrize(
    ("name", "entries", "distinct"),
    [
        ("StairClimber", 45, 45),
        ("Maze", 80, 80),
        ("TopOff", 255, 255),
        ("FourCorner", 10, 6),
        ("Harvester", 10, 4),
    ],
)
def test_paper_starts(name, entries, distinct):
    _, grids, _ = start(name, range(2 * entries), starts="paper", observation="grid")
    assert np.array_equal(grids[:entries], grids[entries:])
    assert len({grid.tobytes() for grid in grids}) == distinct


def test_paper_columns_are_those_of_the_first_ten_seeds():
    for name in ("FourCorner", "Harvester"):
        assert np.array_equal(
            *(start(name, range(10), starts=mode)[2]["hero"] for mode in ("paper", "random"))
        )


def test_the_five_paper_mazes_include_those_of_the_first_ten_seeds():
    paper = Counter(walls.tobytes() for walls in start("Maze", range(80), starts="paper")[0].maps()[0])
    assert list(paper.values()) == [16] * 5
    assert {walls.tobytes() for walls in start("Maze", range(10))[0].maps()[0]} <= paper.keys()


def test_unseeded_episodes_cover_every_column_evenly():
    batch = gymnasium.make_vec("funsearch/FourCorner-v0", 50, max_steps=1, autoreset_mode="SameStep")
    batch.reset(seed=0)
    columns = Counter(np.concatenate([batch.step([1] * 50)[4]["hero"][:, 1] for _ in range(80)]).tolist())
    assert sorted(columns) == list(range(2, 10))
    assert min(columns.values()) > 0.8 * max(columns.values())


@given(SEEDS, st.integers(6, 30))
def test_stairs_and_targets_lie_where_they_should(seed, side):
    options = {"height": side, "width": side, "observation": "grid"}
    _, (grid,), info = start("StairClimber", [seed], **options)
    (row, column, _), ((goal_row, goal_column),) = info["hero"][0], np.argwhere(grid[6])
    assert row + column == goal_row + goal_column == side - 1
    assert 1 <= column < goal_column <= side - 2
    rows, columns = start("TopOff", [seed], **options)[1][0, 6].nonzero()
    assert set(rows) == {side - 2}
    assert len(columns) <= side - 5
    assert set(columns) <= set(range(2, side - 2))


@given(st.sampled_from(["Maze", "SparseMaze", "DeepMaze"]), SEEDS, st.integers(7, 26), st.integers(7, 26))
def test_mazes_are_closed_and_connected(name, seed, height, width):
    (walls,), (hero,), (goal,), _ = start(name, [seed], height=height, width=width)[0].maps()
    assert walls.shape == (height, width)
    assert walls[[0, -1]].all() and walls[:, [0, -1]].all()
    assert hero.tolist() == [height - 2, 1, 1]
    reached = distances(walls, tuple(goal))
    assert len(reached) == (~walls).sum()
    assert reached[height - 2, 1] > 0
    if name == "Maze":  # a tree, with a link fewer than it has rooms
        assert len(reached) == 2 * ((height - 1) // 2) * ((width - 1) // 2) - 1


def test_deep_corridors_are_two_wide_with_a_tenth_of_further_links():
    walls = start("DeepMaze", range(10), height=100, width=100)[0].maps()[0]
    assert walls[:, ::3, ::3].all()
    assert np.array_equal(walls[:, 1::3], walls[:, 2::3])
    assert np.array_equal(walls[:, :, 1::3], walls[:, :, 2::3])
    assert not walls[:, 1::3, 1::3].any()
    links = ((~walls[:, ::3, 1::3]).sum() + (~walls[:, 1::3, ::3]).sum()) / 10
    tree = 33 * 33 - 1
    assert (links - tree) / (2 * 33 * 32 - tree) == pytest.approx(0.1, abs=0.01)


@given(SEEDS, st.integers(7, 25))
def test_the_deep_limit_admits_every_shortest_path_with_its_turns(seed, side):
    batch, _, _ = start("DeepMaze", [seed], height=side, width=side, reward_mode="shaped")
    (walls,), (hero,), (goal,), (limit,) = batch.maps()
    plan = most_winding_shortest_plan(walls, hero.tolist(), tuple(goal))
    assert limit == 2 * plan.count(0) + 2
    steps = [batch.step([action]) for action in plan]
    assert [step[1][0] for step in steps[:-1]] == [0.1 * (action == 0) for action in plan[:-1]]
    assert [array[0] for array in steps[-1][1:4]] == [1.1, True, False]
    batch.reset(seed=[seed])
    assert [batch.step([1])[3][0] for _ in range(limit)] == [False] * (limit - 1) + [True]


def test_putting_markers_does_not_move_a_mazes_goal():
    batch, _, _ = start("Maze", range(80), starts="paper")
    assert not any(batch.step([action] * 80)[2].any() for action in (4, 1, 4, 3))


@settings(max_examples=30)
@given(SEEDS, st.lists(st.integers(0, 4), min_size=1, max_size=30))
def test_observations_for_learners(seed, actions):
    kinds = ("perceptions", "last_action", "window")
    batches, (_, first, _), _ = zip(*(start("SparseMaze", [seed], observation=k) for k in kinds), strict=True)
    assert first[0, 4:].tolist() == [1, 0, 0, 0, 0, 0]
    for action in actions:
        steps = [batch.step([action]) for batch in batches]
        if steps[0][2][0]:
            break
    perceptions, with_action, window = (step[0][0].tolist() for step in steps)
    last = [slot == action + 1 for slot in range(6)]
    assert with_action == perceptions + last
    (walls,), ((row, column, facing),), (goal,), _ = batches[0].maps()
    around = np.rot90(np.pad(walls, 3, constant_values=True)[row : row + 7, column : column + 7], facing)
    assert window[2:] == around.ravel().tolist() + last
    offset = np.array([HEADINGS[facing], HEADINGS[(facing + 1) % 4]]) @ (goal - (row, column))
    assert window[:2] == pytest.approx(offset / max(3, *abs(offset)))


def test_parking_starts_and_discrete_actions():
    discrete, _, info = start("Parking", range(900), gap=(11, 12), discrete=True)
    x, y, theta = info["state"].T
    assert 0.039 < abs(x - 1).max() <= 0.04 and 0.039 < abs(theta - math.pi / 2).max() <= 0.04
    assert set(y) == {5.21}
    assert 11 <= info["gap"].min() < 11.01 and 11.99 < info["gap"].max() <= 12
    actions = np.arange(900) % 9
    controls = 5 * (np.stack([actions // 3, actions % 3], axis=1) - 1)
    np.testing.assert_equal(
        discrete.step(actions), start("Parking", range(900), gap=(11, 12))[0].step(controls)
    )


def test_parking_reports_its_goal_errors():
    env = gymnasium.make("funsearch/Parking-v0")
    _, info = env.reset(options={"instance": {"state": [-0.5, 6, math.pi / 2 + 0.25], "gap": 13}})
    assert [info["ex"], info["ey"], info["etheta"]] == pytest.approx([0.3, 2, 1])


@settings(max_examples=40)
@given(SEEDS, st.sampled_from([1, 8, (5, 5), (50, 200)]), st.integers(0, 4))
def test_a_stack_solves_nested_tasks(seed, depth, chatter):
    env = gymnasium.make("funsearch/NestedTasks-v0", depth=depth)
    (event,), _ = env.reset(seed=seed)
    stack, deepest, total, terminated = [4], 0, 0, False
    while not terminated:
        stack = stack[:-1] if event == 4 else [*stack, event]
        deepest = max(deepest, len(stack) - 1)
        (event,), reward, terminated, truncated, info = env.step(stack[-1] if event == 4 else chatter)
        total += reward
        assert not truncated and info["success"] == terminated
    low, high = (1, depth) if isinstance(depth, int) else depth
    assert stack == [4]
    assert low <= deepest == info["size"] <= high
    assert total == info["correct"] == info["asked"] == info["questions"]


def test_nested_tasks_interleave_and_cover_every_depth():
    _, _, info = start("NestedTasks", range(400), depth=8)
    assert sorted(set(info["size"])) == list(range(1, 9))
    _, _, info = start("NestedTasks", range(20), depth=(50, 200))
    assert (info["questions"] > 2 * info["size"]).all()


def test_a_wrong_answer_ends_nested_tasks():
    env = gymnasium.make("funsearch/NestedTasks-v0", observation="one_hot")
    observation, _ = env.reset(options={"instance": {"events": [2, 1, 4, 4, 0, 4]}})
    assert observation.tolist() == [0, 0, 1, 0, 0]
    steps = [env.step(action) for action in (0, 0, 2, 2)]
    assert [step[1:3] for step in steps] == [(0, False), (0, False), (1, False), (0, True)]
    assert steps[-1][4] == {"success": False, "size": 2, "correct": 1, "asked": 2, "questions": 3}
