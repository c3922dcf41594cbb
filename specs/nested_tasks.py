"""Tasks interrupt one another. Each time one is finished, say which task to resume.

`policy` is a generator: it yields an action and is sent the next observation. `obs.event` is 0 to 3 when a
task of that kind interrupts the current one, and then any action from 0 to 4 will do. It is FINISHED when
the current task is done: then the action must be the kind of the task that this one had interrupted, or IDLE
if there was none. One wrong answer ends the episode. Tasks may be nested to any depth.
"""

import funsearch
from funsearch.samplers.blocks import SEARCH

FINISHED = IDLE = 4

VARIABLES = funsearch.Blocks(
    frame="""
        items, x = [], IDLE
        while True:
            ...
            obs = yield VALUE
    """,
    statements=["x = VALUE", "items.append(VALUE)", "del items[-1:]", "del items[:1]"],
    conditions=["items", "obs.event == FINISHED"],
    values=["obs.event", "x", "items[-1] if items else IDLE", "items[0] if items else IDLE"],
    arithmetic=False,
    size=6,
)


@funsearch.evolve(blocks=VARIABLES)
def policy(obs):
    while True:
        obs = yield 0


def tasks(low: int, high: int) -> funsearch.Split:
    return funsearch.Split("funsearch/NestedTasks-v0", 100, depth=(low, high))


@funsearch.run(
    splits={"train": tasks(1, 8), "heldout": tasks(1, 8), "validation": tasks(9, 24), "ood": tasks(50, 200)},
    sized=lambda depth: tasks(depth, depth).but(episodes=10),
    sizes=(8, 64, 512, 4096),
    ranges={"size": (1, 4096)},
    harden={"size": (1, 40)},
    meaning="An episode scores 1 if every answer is right, and otherwise 0. The fitness is the share of its "
    "questions that were answered before the first mistake.",
    solved=1,
    baseline="ppo-lstm",
    search=SEARCH | {"samples": 4500, "length_temperature": 0.5},
    fuel=200_000,
)
def evaluate(episode: funsearch.Episode) -> dict[str, float]:
    info = episode.info
    return {"score": float(info["success"]), "fitness": info["correct"] / info["questions"]}
