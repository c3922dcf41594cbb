"""Finding an environment by its id, and naming the package that it lacks."""

import contextlib
import difflib
import importlib
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec

from funsearch.core import FunsearchError, UsageError

# Packages that register their environments when they are imported: ids, module, and name for pip.
_PACKAGES = (
    (r"MiniGrid-|BabyAI-", "minigrid", "minigrid"),
    (r"ALE/|\w+(NoFrameskip|Deterministic)-v", "ale_py", "ale-py"),
    (r"Fetch|Hand[A-Z]|Adroit|PointMaze|AntMaze|FrankaKitchen", "gymnasium_robotics", "gymnasium-robotics"),
    (r"(highway|merge|roundabout|parking|intersection|racetrack)(-fast)?-v", "highway_env", "highway-env"),
    (r"MiniWorld-", "miniworld", "miniworld"),
    (r"dm_control/", "shimmy", '"shimmy[dm-control]"'),
    (r"funsearch/", "funsearch.envs", "funsearch"),
)
_EXTRAS = {"box2d": "box2d", "mujoco": "mujoco", "phys2d": "jax", "tabular": "jax"}  # by Gymnasium's folder


@dataclass(frozen=True)
class Registered:
    """An environment, and what another process must do to find it."""

    spec: EnvSpec
    module: str | None  # importing it registers the environment

    @property
    def name(self) -> str:
        """As `gymnasium.make` takes it."""
        return f"{self.module}:{self.spec.id}" if self.module else self.spec.id

    @property
    def entry_point(self) -> str:
        entry: Any = self.spec.entry_point
        return entry if isinstance(entry, str) else f"{entry.__module__}:{getattr(entry, '__qualname__', '')}"

    @property
    def is_registered_by_hand(self) -> bool:
        """Whether the running script registered it, which a worker will not have done."""
        return self.module is None and not self.entry_point.startswith(("gymnasium.", "funsearch."))


def find(id: str) -> Registered:
    """The environment with this id, after importing the module that it names or is known to need.

    Raises:
        UsageError: nothing has this id.
        FunsearchError: its package is not installed, or fails to import.
    """
    module, _, name = id.rpartition(":")
    if not module and (package := _package(name)) and not _is_registered_elsewhere(name, package[0]):
        module = package[0]
    if module:
        _import(module, name)
    if name not in gymnasium.registry:
        close = similar_ids(name)
        hint = f" Did you mean {close[0]}?" if close else ""
        raise UsageError(
            f"there is no spec file or Gymnasium environment {id}.{hint}"
            " For one that a module registers when it is imported, write MODULE:ID"
        )
    return Registered(gymnasium.registry[name], None if module in ("", "funsearch.envs") else module)


def is_known(id: str) -> bool:
    """Whether this is surely meant as an environment: an id, a known package's, or one misspelt."""
    return ":" in id or _package(id) is not None or bool(similar_ids(id))


def similar_ids(name: str) -> list[str]:
    """The registered ids that a user may have meant, best first: other versions, else other spellings."""
    stem = re.sub(r"-v\d+$", "", name).lower()
    versions = [each for each in gymnasium.registry.values() if each.id.rpartition("-v")[0].lower() == stem]
    newest = sorted(versions, key=lambda each: -(each.version or 0))
    return [each.id for each in newest] or difflib.get_close_matches(name, gymnasium.registry, cutoff=0.8)


def make(found: Registered, keywords: Mapping[str, Any]) -> gymnasium.Env[Any, Any]:
    """The environment, after its first reset.

    Raises:
        UsageError: it does not take these keywords.
        FunsearchError: it needs a package that is not installed, or fails to start.
    """
    try:
        with contextlib.redirect_stdout(sys.stderr), contextlib.ExitStack() as stack:
            env = stack.enter_context(gymnasium.make(found.spec.id, **keywords))
            env.reset(seed=0)
            stack.pop_all()
            return env
    except (gymnasium.error.DependencyNotInstalled, ImportError) as error:
        raise FunsearchError(_lacks(found, error)) from None
    except Exception as error:  # the environment is someone else's code, and may raise anything
        raise failure(found.spec.id, keywords, error) from None


def failure(id: str, keywords: Mapping[str, Any], error: Exception) -> FunsearchError:
    """The error for an environment that raised one. If it was given keywords, they are the likely cause."""
    cause = str(error).partition(" was raised from the environment creator")[0]
    given = ", ".join(f"{name}={value!r:.80}" for name, value in keywords.items())
    what = f"{id} with {given}" if given else id
    return (UsageError if given else FunsearchError)(f"cannot run {what}: {type(error).__name__}: {cause}")


def local_folder(found: Registered) -> Path | None:
    """The working directory, if the environment's code lies there."""
    top = (found.module or found.entry_point).partition(":")[0].partition(".")[0]
    is_here = Path(f"{top}.py").is_file() or Path(top).is_dir()
    return Path.cwd() if is_here and top not in ("funsearch", "gymnasium") else None


def _package(name: str) -> tuple[str, str] | None:
    return next(((module, pip) for ids, module, pip in _PACKAGES if re.match(ids, name)), None)


def _is_registered_elsewhere(name: str, module: str) -> bool:
    return name in gymnasium.registry and module not in sys.modules


def _import(module: str, name: str) -> None:
    if (folder := str(Path.cwd())) not in sys.path:
        sys.path.append(folder)
    importlib.invalidate_caches()
    try:
        with contextlib.redirect_stdout(sys.stderr):  # standard output is for results
            importlib.import_module(module)
    except ModuleNotFoundError as error:
        pip = {known: pip for _, known, pip in _PACKAGES}.get(error.name or "")
        remedy = f"pip install {pip}" if pip else "install it, or run this in the folder that holds it"
        raise FunsearchError(f"{name} needs the package {error.name}, which is missing: {remedy}") from None
    except Exception as error:  # someone else's code
        raise FunsearchError(f"cannot import {module}: {type(error).__name__}: {error}") from None


def _lacks(found: Registered, error: Exception) -> str:
    folder = re.match(r"gymnasium\.envs\.(\w+)\.", found.entry_point)
    if not folder or folder[1] not in _EXTRAS:
        return f"cannot make {found.spec.id}: {error}"
    missing = getattr(error.__cause__ or error, "name", None) or _EXTRAS[folder[1]]
    return (
        f"{found.spec.id} needs the package {missing}, which is missing:"
        f' pip install "gymnasium[{_EXTRAS[folder[1]]}]"'
    )
