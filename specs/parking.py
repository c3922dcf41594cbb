"""Drive a car out of a tight slot between two parked cars, into the lane on its left, touching neither.

`policy` is a generator: 50 times a second it yields `(speed, steering)`, each from -5 to 5, and is sent the
next observation. Positive steering turns left when driving forward. The cars are 5 long and 1.8 wide.

The observation has `x` and `y`, the car's centre, which starts near (1, 5.2); `heading`, five times its angle
in radians, which starts near 7.85 (along +y); and `front` and `rear`, its clearances to the parked cars.
A clearance under 0.2 is a crash, and so is a corner of the car outside -5 < x < 2.5.
The goal is to have x below -0.8, y beyond about 8.5, and the heading of the start.
"""

import funsearch
from funsearch.samplers.blocks import SEARCH

DRIVER = funsearch.Blocks(
    frame="""
        speed, steering = VALUE, VALUE
        for _ in range(400):
            ...
            obs = yield speed, steering
    """,
    statements=["speed = VALUE", "steering = VALUE", "speed, steering = VALUE, VALUE"],
    values=["-5.0", "5.0", "NUMBER(-5.0, 5.0)"],
    conditions=[
        "obs.x < NUMBER(-3.0, 2.0)",
        "obs.y < NUMBER(4.0, 12.0)",
        "obs.heading < NUMBER(5.0, 11.0)",
        "obs.front < NUMBER(0.0, 2.0)",
        "obs.rear < NUMBER(0.0, 2.0)",
        "speed < 0",
    ],
    arithmetic=False,
    size=14,
)


@funsearch.evolve(blocks=DRIVER)
def policy(obs):
    while True:
        obs = yield 1.0, 0.0


def gaps(low: float, high: float) -> funsearch.Split:
    """A gap is the distance between the parked cars' centres; at 10 there is no room to move."""
    return funsearch.Split("funsearch/Parking-v0", 100, gap=(low, high))


@funsearch.run(
    splits={
        "train": gaps(12, 13.5).but(episodes=30),
        "heldout": gaps(12, 13.5),
        "validation": gaps(12, 12.2),
        "ood": gaps(11, 12),
    },
    baseline="dqn",
    search=SEARCH
    | {
        "samples": 2200,
        "cluster_temperature": 0.05,
        "length_temperature": 0.3,
        "reset_period": 400,
        "tune_every": 500,
    },
    fuel=200_000,
)
def evaluate(episode: funsearch.Episode) -> dict[str, float]:
    """Short of success, fitness rises as the car gets out of the slot, and then as it straightens."""
    info = episode.info
    if info["success"]:
        stopped_in_goal = episode.terminated and not info["crashed"]
        return {"score": 1.0, "fitness": 1 + 0.05 * stopped_in_goal * 100 / (100 + episode.steps)}
    straight = 0 if info["ex"] else 0.5 / (1 + info["etheta"] + info["ey"])
    return {"score": 0.0, "fitness": straight - info["ex"]}
