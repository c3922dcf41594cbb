"""What a tracer tells a model about a policy's episodes."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from funsearch.core import Split
from funsearch.envs.rollout import rollout
from funsearch.envs.traces import Tracer

ROOM = Split("funsearch/FourCorner-v0", 3, starts="paper", max_steps=1000)


class Scripted:
    """Plays these actions in a cycle in every episode, and stops after `steps`."""

    def __init__(self, *actions, steps=None):
        self.actions, self.steps, self.env_options = actions, steps, {}

    def reset(self, env, seeds):
        self.step = -1

    def act(self, observations, active):
        self.step += 1
        actions = np.array([self.actions[self.step % len(self.actions)]] * len(active))
        return actions, active.copy() if self.step == self.steps else None


def traced(split, policy, **options):
    tracer = Tracer()
    episodes = rollout(split, policy, tracer=tracer, **options)
    assert episodes == rollout(split, policy, **options)
    return f"{tracer.endings(episodes)}\n{tracer.course(episodes[-1])}"


def test_a_loop_is_named_with_its_length_and_the_last_steps_are_the_real_ones():
    text = traced(ROOM, Scripted(1, 0))  # turn left and move: round a square of four cells
    assert "Of 3 episodes, 3 reached the step limit; 1000 steps" in text and "in a loop of 8 steps" in text
    assert "Its actions: 1, 0, 1, 0," in text and len(text) < 1200
    assert "\n0 | 10 9 1 | 1 | 1 | 0 | 0 | 1 | 0\n" in text
    assert text.endswith("\n999 | 10 8 1 | 1 | 1 | 0 | 0 | 0 | 0\nend | 10 9 1 | 1 | 1 | 0 | 0")
    assert traced(ROOM, Scripted(1, 0), batch=1) == text


@pytest.mark.parametrize(
    ("split", "policy", "ending"),
    [
        (ROOM, Scripted(4), "3 ended in failure"),
        (ROOM, Scripted(0, steps=0), "3 stopped because the program gave no more actions"),
        (Split("funsearch/Parking-v0", 2), Scripted([5.0, 0.0]), "2 crashed"),
        (Split("CartPole-v1", 2), Scripted(0), "2 reached a terminal state"),
        (
            Split("Pendulum-v1", 1),
            Scripted([1.0]),
            "The episode reached the step limit after 200 steps.\nSome",
        ),
        (Split("Blackjack-v1", 2), Scripted(0), "obs[0] | obs[1] | obs[2] | action | reward"),
    ],
)
def test_each_way_to_end(split, policy, ending):
    text = traced(split, policy)
    assert ending in text and "loop" not in text


class Camera(gymnasium.Env):
    observation_space = spaces.Dict(image=spaces.Box(0, 255, (8, 8), np.uint8), note=spaces.Text(4))
    action_space = spaces.MultiBinary(30)

    def reset(self, *, seed=None, options=None):
        self.time = 0
        return {"image": np.zeros((8, 8), np.uint8), "note": "a"}, {"answer": 12345}

    def step(self, action):
        self.time += 1
        observation = {"image": np.full((8, 8), self.time, np.uint8), "note": "a"}
        return observation, 0.5, False, self.time == 20, {"answer": 12345}


def test_large_observations_and_the_environments_info_stay_out():
    text = traced(Split(Camera, 1), Scripted([0] * 30))
    assert "step | reward\n0 | 0.5\n" in text and "12345" not in text and "loop" not in text
