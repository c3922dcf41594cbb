"""Find a way through a maze: `get_action(env)` returns the whole list of actions for one maze.

The hero starts in the bottom left corner and must reach the goal, whatever the walls and wherever the goal.
A maze is solved if the hero stands on the goal within `env.max_steps` actions.

What `env` offers:
    env.env_height, env.env_width             the size of the grid, with its border of walls
    env.task.get_state()[4].astype(bool)      a height x width array, True where there is a wall
    row, column, heading = env.task.get_hero_pos()      heading: 0 north, 1 east, 2 south, 3 west
    goal_row, goal_column = env.task_specific.marker_position
    env._get_observation_dsl()                [front clear, left clear, right clear, marker here] at the start

Row 0 is at the top. Actions: 0 move forward, 1 turn left, 2 turn right (3 and 4, pick and put, do not help).
"""

import random
from typing import Any, Union  # noqa: F401 - programs written for the paper's prompt expect Union and np

import numpy as np  # noqa: F401

import funsearch
from funsearch.samplers.blocks import SEARCH, WALKER

KarelGymEnv = Any


@funsearch.evolve(blocks=WALKER, plan=True)
def get_action(env: KarelGymEnv) -> list[int]:
    """Return the actions that take the hero to the goal."""
    return [random.randint(0, 4) for _ in range(50)]


def mazes(side: int) -> funsearch.Split:
    return funsearch.Split("funsearch/SparseMaze-v0", 100, height=side, width=side, max_steps=1000)


@funsearch.run(
    splits={
        "train": mazes(20),
        "heldout": mazes(20),
        "validation": mazes(40),
        "ood": mazes(100),
        "deep": funsearch.Split("funsearch/DeepMaze-v0", 100),
    },
    sized=lambda side: mazes(side).but(episodes=20, max_steps=max(1000, 10 * side)),
    sizes=(20, 40, 80, 160),
    ranges={"size": (5, 160)},
    harden={"size": (20, 80)},
    meaning="Moving into a wall does nothing, and a maze ends as soon as the goal is reached. "
    "A maze scores 1 if it is solved, and otherwise 0. The fitness takes off 0.0001 for each action "
    "on the way to the goal.",
    solved=1,
    baseline="ppo",
    methods={
        # Networks are shown the goal too, and are paid in training for getting nearer to it.
        "ppo": {
            "observation": "window",
            "last_action": False,
            "reward_mode": "shaped",
            "alongside_steps": 250_000,
            # The paper has no network for this task, and its PPO solves only three quarters of `train`.
            "standard": {
                "steps": 2_000_000,
                "alongside_steps": 600_000,
                "envs": 64,
                "rollout": 4096,
                "epochs": 4,
                "gamma": 0.97,
                "entropy": 0.05,
            },
        },
        "ppo-lstm": {"observation": "window", "reward_mode": "shaped"},
        "ppo-conv": {"reward_mode": "shaped", "alongside_steps": 5_000},
    },
    search=SEARCH | {"samples": 600, "islands": 2, "cluster_temperature": 0.05},
)
def evaluate(episode: funsearch.Episode) -> dict[str, float]:
    solved = float(episode.info["success"])
    return {"score": solved, "fitness": solved * (1 - 0.1 * episode.steps / 1000)}
