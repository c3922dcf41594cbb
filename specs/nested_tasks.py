"""Tasks interrupt one another. Each time one is finished, say which task to resume.

`policy` is a generator: it yields an action and is sent the next observation. `obs.event` is 0 to 3 when a
task of that kind interrupts the current one, and then any action from 0 to 4 will do. It is 4 when the current
task is finished: then the action must be the kind of the task that this one had interrupted, or 4 if there
was none. One wrong answer ends the episode. Tasks may be nested to any depth.
"""

import funsearch

VARIABLES = funsearch.Blocks(
    frame="""
        items, x = [], NUMBER(0, 4)
        while True:
            ...
            obs = yield VALUE
    """,
    statements=["x = VALUE", "items.append(VALUE)", "del items[-1:]", "del items[:1]"],
    conditions=["items", "obs.event == NUMBER(0, 4)"],
    values=["obs.event", "x", "NUMBER(0, 4)", "items[-1] if items else x", "items[0] if items else x"],
)


@funsearch.evolve(blocks=VARIABLES)
def policy(obs):
    while True:
        obs = yield 0  # noqa: F841


def tasks(low: int, high: int) -> funsearch.Split:
    return funsearch.Split("funsearch/NestedTasks-v0", 100, depth=(low, high))


@funsearch.run(
    splits={"train": tasks(1, 8), "heldout": tasks(1, 8), "validation": tasks(9, 24), "ood": tasks(50, 200)},
    sized=lambda depth: tasks(depth, depth).but(episodes=10),
    sizes=(8, 64, 512, 4096),
    baseline="ppo-lstm",
    search={"samples": 4000, "islands": 4, "tune_every": 0},
    fuel=200_000,
)
def evaluate(episode: funsearch.Episode) -> dict[str, float]:
    info = episode.info
    return {"score": float(info["success"]), "fitness": info["correct"] / info["questions"]}
