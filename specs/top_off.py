"""Karel starts in the bottom left corner, facing east. It must put one more marker on each marker in
the bottom row, put none elsewhere, and end in the bottom right corner.

`policy` is a generator: it yields an action and is sent the next observation. An observation has four
flags: `front_clear`, `left_clear`, `right_clear` (no wall on that side) and `markers_present` (on this cell).
MOVE goes one cell forward, or does nothing at a wall. A turn is a quarter turn on the spot. PICK and PUT take
or leave one marker on this cell. Each action is a step, and the episode ends as soon as the task is done.
The grid has a border of walls. It may have any size, and fewer steps are better.
"""

import funsearch
from funsearch.samplers.blocks import KAREL, SEARCH
from funsearch.spec.karel import KarelRules

MOVE, TURN_LEFT, TURN_RIGHT, PICK, PUT = range(5)


@funsearch.evolve(blocks=KAREL)
def policy(obs):
    while True:
        obs = yield MOVE


RULES = KarelRules.from_option()


def grids(side: int, max_steps: int) -> funsearch.Split:
    split = funsearch.Split("funsearch/TopOff-v0", 100, height=side, width=side, max_steps=max_steps)
    return RULES.testing(split)


@funsearch.run(
    splits={
        "train": RULES.training(grids(12, 100), episodes=255),  # every set of markers
        "validation": grids(24, 240),
        "ood": grids(100, 1000),
    },
    sized=lambda side: grids(side, 10 * side).but(episodes=10),
    sizes=(12, 24, 48, 96),
    ranges={"size": (6, 100)},
    harden={"size": (6, 20)},
    meaning="An episode scores 1 if the task is done, and otherwise about the share of the bottom row that is"
    " right, counted from the left up to the first wrong cell. The fitness adds up to 0.01 for "
    "succeeding in few steps." + RULES.meaning,
    solved=1,
    baseline="ppo",
    methods=RULES.methods(population=64, elite=0.05, sigma=0.25, start=0.1),
    search=SEARCH | {"samples": 1500},
    fuel=200_000,
)
def evaluate(episode: funsearch.Episode) -> dict[str, float]:
    score = round(episode.total_reward, 9)
    haste = 1 - episode.steps / 100 if episode.info["success"] else 0
    return {"score": score, "fitness": score + 0.01 * haste}
