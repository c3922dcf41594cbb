"""Find a short way through a maze: `get_action(env)` returns the whole list of actions for one maze.

The hero starts in the bottom left corner and must reach the goal, whatever the walls and wherever the goal.
Corridors are two cells wide, long and winding. A maze is solved if the hero stands on the goal within
`env.max_steps` actions, turns included. That limit is tight: about twice the length of a shortest path.

What `env` offers:
    env.env_height, env.env_width             the size of the grid, with its border of walls
    env.task.get_state()[4].astype(bool)      a height x width array, True where there is a wall
    row, column, heading = env.task.get_hero_pos()      heading: 0 north, 1 east, 2 south, 3 west
    goal_row, goal_column = env.task_specific.marker_position

Row 0 is at the top. Actions: 0 move forward, 1 turn left, 2 turn right.
"""

import random
from typing import Any

import funsearch
from funsearch.samplers.blocks import SEARCH, WALKER


@funsearch.evolve(blocks=WALKER, plan=True)
def get_action(env: Any) -> list[int]:
    """Return the actions that take the hero to the goal."""
    return [random.randint(0, 2) for _ in range(50)]


def mazes(side: int) -> funsearch.Split:
    return funsearch.Split("funsearch/DeepMaze-v0", 100, height=side, width=side)


@funsearch.run(
    splits={
        "train": mazes(19),
        "heldout": mazes(19),
        "validation": mazes(40),
        "ood": mazes(100),
        # The mazes of `ood` with time to wander: what is still unsolved here is not for want of a short plan.
        "generous": mazes(100).but(max_steps=20_000, first_seed=3_000_000),
    },
    sized=lambda side: mazes(side).but(episodes=20),
    sizes=(19, 40, 79, 160),
    ranges={"size": (7, 160)},
    harden={"size": (19, 60)},
    meaning="Moving into a wall does nothing, and a maze ends as soon as the goal is reached. "
    "A maze scores 1 if it is solved, and otherwise 0.",
    solved=1,
    baseline="ppo",
    methods={
        # Networks are shown the goal too, and are paid in training for getting nearer to it.
        "ppo": {
            "observation": "window",
            "last_action": False,
            "reward_mode": "shaped",
            "alongside_steps": 250_000,
        },
        "ppo-lstm": {"observation": "window", "reward_mode": "shaped"},
        "ppo-conv": {"reward_mode": "shaped", "alongside_steps": 5_000},
    },
    search=SEARCH | {"samples": 1000, "islands": 2, "cluster_temperature": 0.05},
    fuel=40_000_000,
)
def evaluate(episode: funsearch.Episode) -> float:
    return float(episode.info["success"])
