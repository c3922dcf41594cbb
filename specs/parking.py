"""Drive a car out of a tight slot between two parked cars, into the lane on its left, touching neither.

`policy` is a generator: 50 times a second it yields `(speed, steering)`, each from -5 to 5, and is sent the
next observation. The cars are 5 long and 1.8 wide. Ours moves like a bicycle, at `speed` units a second and
with its front wheels at `steering / 10` radians. Positive steering turns left when driving forward.
The parked cars' centres are at (1, 0) and (1, gap), and the lane is at lower x.

The observation has `x` and `y`, the car's centre, which starts near (1, 5.2); `heading`, five times its angle
in radians, which starts near 7.85 (along +y) and grows in a left turn; and `front` and `rear`, the least
clearances of its corners to the parked cars, along y or, once a corner is out in the lane, along x.
Each has a twin from the step before, such as `previous_x`.
It is a crash when the clearances of the corners and of the car's sides fall short of 0.2 by 0.05 in all,
or when a corner is 0.05 outside -5 < x < 2.5.
The goal is to have x below -0.75, y above gap - 5.05, and `heading` within 0.3 of 7.85.
The episode ends with a crash, or once the car has spent 10 steps in the goal.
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
    ranges={"gap": (13.5, 11.0)},
    harden={"gap": (13.5, 12.0)},
    meaning="An episode scores 1 if the car gets to the goal and does not crash, and otherwise 0. The fitness"
    " of a success is 1, and up to 0.05 more for soon completing 10 steps in the goal. That of a "
    "failure is minus the distance from the last x to -0.8; or, past that, up to 0.5 as the heading "
    "and y near the goal's.",
    solved=1,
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
