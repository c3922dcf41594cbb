"""Karel starts in the bottom row of a room, facing east. It must pick up the marker that lies on every cell.

`policy` is a generator: it yields an action and is sent the next observation. An observation has four
flags: `front_clear`, `left_clear`, `right_clear` (no wall on that side) and `markers_present` (on this cell).
MOVE goes one cell forward, or does nothing at a wall. A turn is a quarter turn on the spot. PICK and PUT take
or leave one marker on this cell. Each action is a step, and the episode ends as soon as the task is done.
The grid has a border of walls. It may have any size, and fewer steps are better.
"""

import funsearch
from funsearch.samplers.blocks import KAREL_LOOPS, SEARCH
from funsearch.spec.karel import KarelRules

MOVE, TURN_LEFT, TURN_RIGHT, PICK, PUT = range(5)


@funsearch.evolve(blocks=KAREL_LOOPS)
def policy(obs):
    while True:
        obs = yield MOVE


RULES = KarelRules.from_option()


def grids(side: int, max_steps: int) -> funsearch.Split:
    split = funsearch.Split("funsearch/Harvester-v0", 100, height=side, width=side, max_steps=max_steps)
    return RULES.testing(split)


@funsearch.run(
    splits={
        "train": RULES.training(grids(8, 200), episodes=10),
        "validation": grids(24, 3456),
        "ood": grids(100, 10_000),  # the limit of the paper, at which no policy can pass 0.53
        "full_harvest": grids(100, 60_000),
    },
    sized=lambda side: grids(side, 6 * side**2).but(episodes=10),
    sizes=(12, 24, 48, 96),
    ranges={"size": (5, 100)},
    harden={"size": (5, 20)},
    meaning="An episode's score is the share of the markers that were picked up. In the fitness, a marker "
    "counts 2% less for each step before it is picked, and clearing the room adds 0.2." + RULES.meaning,
    solved=1,
    baseline="ppo",
    methods=RULES.methods(population=32, elite=0.1, sigma=0.5, final_sigma=0.1, start=1.0),
    search=SEARCH | {"samples": 6000},
    fuel=200_000,
)
def evaluate(episode: funsearch.Episode) -> dict[str, float]:
    """The discount favours sweeping over wandering, which also clears a small room in time."""
    fitness = episode.discounted_reward + 0.2 * episode.info["success"]
    return {"score": round(episode.total_reward, 9), "fitness": fitness}
