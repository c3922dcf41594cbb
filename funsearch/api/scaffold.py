"""`funsearch init`: the files that start a task of one's own."""

from pathlib import Path

from funsearch.core import FunsearchError

_SPEC = '''\
"""Balance a pole: obs is (position, speed, angle, spin); 0 pushes the cart left, 1 pushes it right."""

import funsearch
from envs.pole import Pole

def poles(length):
    return funsearch.Split(Pole, episodes=20, length=length)

SPLITS = {"train": poles(0.5), "heldout": poles(0.5), "validation": poles(0.75), "ood": poles(2.0)}

@funsearch.evolve
def policy(obs, memory):
    return 0

@funsearch.run(splits=SPLITS, baseline="ppo", search={"samples": 400, "islands": 2})
def evaluate(episode):
    return episode.total_reward / 200
'''
_ENVIRONMENT = '''\
"""Replace this with your own Gymnasium environment."""

from gymnasium.envs.classic_control import CartPoleEnv
from gymnasium.wrappers import TimeLimit


class Pole(TimeLimit):
    """CartPole for 200 steps, with a pole of any half-length."""

    def __init__(self, length=0.5, render_mode=None):
        cart = CartPoleEnv(render_mode=render_mode)
        cart.length, cart.polemass_length = length, cart.masspole * length
        super().__init__(cart, max_episode_steps=200)
'''


def init(path: str | Path = "spec.py") -> list[Path]:
    """Write a spec, and beside it a package with its Gymnasium environment. Returns the files."""
    spec = Path(path) if Path(path).suffix == ".py" else Path(path) / "spec.py"
    package = "envs" if not (spec.parent / "envs").is_symlink() else "my_envs"  # a checkout has its own
    files = {
        spec: _SPEC.replace("from envs", f"from {package}"),
        spec.parent / package / "pole.py": _ENVIRONMENT,
    }
    for file, text in files.items():
        if file.exists() and (file == spec or file.read_text(encoding="utf-8", errors="replace") != text):
            raise FunsearchError(
                f"{file} exists already, so nothing was written. Name another file or folder"
            )
    try:
        (spec.parent / package).mkdir(parents=True, exist_ok=True)
        (spec.parent / package / "__init__.py").touch()
        for file, text in files.items():
            file.write_text(text, encoding="utf-8")
    except OSError as error:
        raise FunsearchError(f"cannot write {error.filename}: {error.strerror}") from None
    return list(files)
