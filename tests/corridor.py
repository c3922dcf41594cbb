"""A user's own spec, small enough to search and to train in a second."""

TINY = {"hidden": 8, "layers": 1, "batch": 8, "target_every": 40, "learning_rate": 0.01, "gamma": 0.8}

SPEC = f'''"""Walk to the end of a corridor."""
import os

import gymnasium

import funsearch


@funsearch.evolve
def policy(obs):
    return 0


class Corridor(gymnasium.Env):
    observation_space = gymnasium.spaces.Discrete(2)
    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, length):
        self.length = length

    def reset(self, *, seed=None, options=None):
        if self.length == int(os.environ.get("CORRIDOR_BREAKS", 0)):
            raise RuntimeError("the corridor broke")
        self.left, self.time = self.length + seed % 2, 0
        return self.left % 2, {{}}

    def step(self, action):
        self.left, self.time = self.left - int(action), self.time + 1
        return self.left % 2, float(self.left == 0), self.left == 0, self.time >= 2 * self.length, {{}}


@funsearch.run(
    splits=dict(train=funsearch.Split(Corridor, 4, length=3), ood=funsearch.Split(Corridor, 6, length=20)),
    baseline="dqn",
    solved=1,
    methods={{"dqn": {{"seeds": 2, "steps": 600, "alongside_steps": 400, **{TINY!r}}}}},
)
def evaluate(episode):
    return episode.total_reward
'''


def write(folder, name="corridor"):
    path = folder / f"{name}.py"
    path.write_text(SPEC)
    return path
