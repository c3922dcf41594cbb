"""Episodes recorded from the authors' code replay exactly, alone and in one batch."""

import json
from itertools import groupby
from pathlib import Path

import gymnasium
import numpy as np
import pytest

import funsearch.envs  # noqa: F401

FILES = sorted((Path(__file__).parents[1] / "data" / "traces").glob("*.jsonl"))
TRACES = [json.loads(line) for path in FILES for line in path.read_text().splitlines()]
INSTANCE_FIELDS = {"grid", "hero", "goal", "targets", "state", "gap"}


def env_id(trace):
    return f"funsearch/{trace['task'].title().replace('_', '')}-v0"


def arguments(trace):
    return {key: trace[key] for key in ("max_steps", "reward_mode") if key in trace}


def settings(trace):
    return trace["task"], trace["max_steps"], trace.get("reward_mode")


def check_karel(trace, start, outcomes):
    assert (start[0].tolist(), list(start[1]["hero"])) == (trace["perceptions"], trace["hero"])
    for (observation, reward, *flags, info), step in zip(outcomes, trace["steps"], strict=True):
        assert [list(info["hero"]), observation.tolist(), *flags] == [*step[:2], *step[3:]]
        assert abs(reward - step[2]) < 1e-12
    assert info["success"] == (flags[0] and reward > 0)


def check_parking(trace, start, outcomes):
    previous = trace["features"]
    assert start[0] == pytest.approx(previous * 2, abs=1e-9, rel=0)
    for (observation, reward, *flags, info), step in zip(outcomes, trace["steps"], strict=True):
        (x, y, theta), clearances, errors, *expected = step
        features = [x, y, 5 * theta, *clearances]
        actual = [*info["state"], *observation, reward]
        assert np.abs(np.subtract(actual, [x, y, theta, *features, *previous, expected[0]])).max() < 1e-9
        assert flags == expected[1:]
        assert info["crashed"] == (max(errors) > 0.05)
        previous = features
    assert info["success"] == trace["success"]


def check(trace, start, outcomes):
    (check_parking if trace["task"] == "parking" else check_karel)(trace, start, outcomes)
    assert sum(outcome[1] for outcome in outcomes) == pytest.approx(trace["return"], abs=1e-6, rel=0)


@pytest.mark.parametrize("trace", TRACES, ids=lambda trace: trace["id"])
def test_single(trace):
    env = gymnasium.make(env_id(trace), **arguments(trace))
    start = env.reset(options={"instance": {key: trace[key] for key in INSTANCE_FIELDS & trace.keys()}})
    check(trace, start, [env.step(action) for action in trace["actions"]])


@pytest.mark.parametrize(
    "traces",
    [list(group) for _, group in groupby(sorted(TRACES, key=settings), settings)],
    ids=lambda traces: traces[0]["id"],
)
def test_vector(traces):
    """Traces with the same settings share a batch, whatever the sizes of their grids."""
    env = gymnasium.make_vec(env_id(traces[0]), len(traces), **arguments(traces[0]))
    start = env.reset(options={"instance": traces})
    steps = [
        env.step([trace["actions"][time % len(trace["actions"])] for trace in traces])
        for time in range(max(len(trace["actions"]) for trace in traces))
    ]

    def row(result, slot):
        return *(array[slot] for array in result[:-1]), {key: at[slot] for key, at in result[-1].items()}

    for slot, trace in enumerate(traces):
        check(trace, row(start, slot), [row(step, slot) for step in steps[: len(trace["actions"])]])


@pytest.mark.parametrize(
    "trace", [trace for trace in TRACES if "grid" in trace], ids=lambda trace: trace["id"]
)
def test_final_markers_in_the_grid_observation(trace):
    size = {"height": len(trace["grid"]), "width": len(trace["grid"][0])}
    env = gymnasium.make(env_id(trace), observation="grid", **size, **arguments(trace))
    env.reset(options={"instance": trace})
    planes = [env.step(action) for action in trace["actions"]][-1][0]
    markers = np.array([[int(cell) if cell.isdigit() else 0 for cell in row] for row in trace["grid"]])
    for row, column, count in trace["marker_changes"]:
        markers[row, column] = count
    row, column, direction = trace["steps"][-1][0]
    assert np.argwhere(planes[:4]).tolist() == [[direction, row, column]]
    assert planes[4].tolist() == [[cell == "#" for cell in row] for row in trace["grid"]]
    assert np.array_equal(planes[5:], markers == np.arange(11)[:, None, None])
