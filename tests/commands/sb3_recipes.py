"""The manual's recipes for Stable-Baselines3. It needs PyTorch, so pytest runs this file only if named."""

import gymnasium
import pytest
from helpers import cli_json, write
from recipes import recipe
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize


@pytest.mark.parametrize("normalized", [False, True])
def test_a_model_scores_what_it_scores_in_a_plain_gymnasium_loop(tmp_path, normalized):
    training = VecNormalize(make_vec_env("Pendulum-v1", seed=0), norm_obs=normalized)
    model = PPO("MlpPolicy", training, n_steps=256, seed=0, device="cpu").learn(256)
    model.save(tmp_path / "model.zip")
    training.save(tmp_path / "vecnormalize.pkl")
    write(tmp_path / "policy.py", recipe("normalizer" if normalized else "stable_baselines3"))

    env, total = gymnasium.make("Pendulum-v1"), 0.0
    observation, _ = env.reset(seed=0)
    for _ in range(200):
        action, _ = model.predict(training.normalize_obs(observation), deterministic=True)
        observation, reward, *_ = env.step(action)
        total += reward

    added = cli_json(
        "add", "Pendulum-v1", "policy.py", "--name", "sb3", "--option", "episodes=1", cwd=tmp_path
    )
    assert added["splits"]["train"]["score"] == pytest.approx(total)
