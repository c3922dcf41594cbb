"""The real TORCS racing simulator as a Gymnasium environment."""

from funsearch.envs.torcs.env import TorcsEnv
from funsearch.envs.torcs.install import installed_tracks

__all__ = ["TorcsEnv", "installed_tracks"]
