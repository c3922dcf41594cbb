from dataclasses import dataclass

import numpy as np

from funsearch.envs.rollout import rollout
from funsearch.learners import Learner, Progress, Trained


@dataclass(frozen=True)
class Settings:
    actions: int = 2  # --set actions=4


@dataclass
class Constant:
    """A `Policy` that always takes one action."""

    action: int
    env_options = {}  # noqa: RUF012

    def reset(self, env, seeds): ...

    def act(self, observations, active):
        return np.full(len(active), self.action), None


def train(job, settings):
    plays = [rollout(job.split, Constant(action)) for action in range(settings.actions)]
    returns = [float(np.mean([episode.total_reward for episode in each])) for each in plays]
    steps = sum(episode.steps for each in plays for episode in each)
    best, seeds = bytes([np.argmax(returns)]), len(job.seeds)
    yield Progress(steps, [max(returns)] * seeds, bytes, lambda: [best] * seeds, finished=True)


BEST = Learner(Settings(), train, load=lambda data: Trained(Constant(data[0])))
