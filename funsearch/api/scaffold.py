"""`funsearch init`: the files that start a task of one's own."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from funsearch.core import FunsearchError, UsageError
from funsearch.spec.gym_ids import names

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


def init(
    path: str | Path = "spec.py",
    *,
    output: str | Path | None = None,
    ood: str | Sequence[str] | None = None,
    options: Mapping[str, str] | None = None,
) -> list[Path]:
    """Write a spec to edit: that of a Gymnasium id, or else one with an environment of its own beside it.

    Args:
        path: a Gymnasium id; or the spec to write, or a folder for it.
        output: for an id, the spec to write or a folder for it. By default `spec.py`.
        ood: for an id, the values of `--ood`.
        options: for an id, the values of `--option`.

    Returns:
        The files, the spec first.

    Raises:
        FunsearchError: a file exists already or cannot be written, or the environment cannot be made.
    """
    options = names.with_ood(options, ood)
    if _is_environment(path):
        return _from_id(str(path), _spec_file(output or "spec.py"), options)
    if options or output is not None:
        raise UsageError(f"--ood, --option and --output go with a Gymnasium id, and {path} is none")
    return _with_own_environment(_spec_file(path))


def _spec_file(path: str | Path) -> Path:
    return Path(path) if Path(path).suffix == ".py" else Path(path) / "spec.py"


def _is_environment(path: str | Path) -> bool:
    """A new folder may be called `study-v2`, too."""
    if not names.is_id(path):
        return False
    from funsearch.spec.gym_ids.registry import is_known

    return is_known(str(path))


def _from_id(id: str, spec: Path, options: Mapping[str, str]) -> list[Path]:
    from funsearch.spec.forks import COMMON_OPTIONS
    from funsearch.spec.gym_ids.writing import write

    for name in options.keys() & COMMON_OPTIONS:
        raise UsageError(f"--option {name} is not written into a spec: give it to the command that runs it")
    return _write({spec: write(id, options).text})


def _with_own_environment(spec: Path) -> list[Path]:
    package = "envs" if not (spec.parent / "envs").is_symlink() else "my_envs"  # a checkout has its own
    files = {
        spec: _SPEC.replace("from envs", f"from {package}"),
        spec.parent / package / "pole.py": _ENVIRONMENT,
    }
    return _write(files)


def _write(files: Mapping[Path, str]) -> list[Path]:
    """The spec comes first, and then the modules of its package."""
    spec, *modules = files
    for file, text in files.items():
        if file.exists() and (file == spec or file.read_text(encoding="utf-8", errors="replace") != text):
            raise FunsearchError(
                f"{file} exists already, so nothing was written. Name another file or folder"
            )
    try:
        for file, text in files.items():
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text, encoding="utf-8")
        for file in modules:
            file.with_name("__init__.py").touch()
    except OSError as error:
        raise FunsearchError(f"cannot write {error.filename}: {error.strerror}") from None
    return list(files)
