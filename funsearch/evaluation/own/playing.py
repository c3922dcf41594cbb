"""A function, an agent or a model of the user's, as a `Policy`."""

import contextlib
import copy
import inspect
import random
import reprlib
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import iterate
from numpy.typing import NDArray

from funsearch.core import CandidateFailure, FunsearchError, Status
from funsearch.sandbox.driver import Driver
from funsearch.spec.callables import is_library_file


class OwnPolicy:
    """Plays one episode at a time, since the user's code may keep its state anywhere.

    Args:
        player: gives a function as a spec evolves it, an agent with `act(obs)` and perhaps `reset()`, or a
            model with Stable-Baselines3's `predict`. It is called when the first episode starts.
        env_options: as in `Policy`.
    """

    episodes_at_once = 1

    def __init__(self, player: Callable[[], Any], env_options: Mapping[str, Any]) -> None:
        self._open, self.env_options = player, env_options
        self._player: Any = None

    def reset(self, env: Any, seeds: Sequence[int]) -> None:
        assert len(seeds) == self.episodes_at_once
        if self._player is None:
            self._player = self._open()
        self._observations, self._space = env.observation_space, env.single_action_space
        if self._space.shape is None:
            raise FunsearchError(f"a policy cannot act in {self._space}: actions must be numbers or arrays")
        _seed_generators(seeds[0])
        with _failing_as_policy():
            self._act, self._may_stop = _begin(self._player, env)

    def act(self, observations: Any, active: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any] | None]:
        observation = copy.copy(next(iterate(self._observations, observations)))  # the policy may keep it
        with _failing_as_policy():
            action = self._act(observation)
        if action is None and self._may_stop:
            return np.zeros((1, *self._space.shape)), active.copy()
        return _checked(action, self._space)[None], None


def is_player(value: object) -> bool:
    return callable(value) or any(callable(getattr(value, name, None)) for name in ("act", "predict"))


def describe_failure(error: BaseException) -> str:
    """An exception in the user's code, with the last line of theirs that it passed."""
    frames = [
        each for each in traceback.extract_tb(error.__traceback__) if not is_library_file(each.filename)
    ]
    where = "".join(f"{each.filename}:{each.lineno}: " for each in frames[-1:])
    return f"{where}{type(error).__name__}: {error}"


def _begin(player: Any, env: Any) -> tuple[Callable[[Any], Any], bool]:
    """What chooses this episode's actions, and whether it may end the episode by answering None."""
    if hasattr(player, "act"):
        if reset := getattr(player, "reset", None):
            single = {
                "action_space": env.single_action_space,
                "observation_space": env.single_observation_space,
            }
            arguments = [SimpleNamespace(unwrapped=env, **single)]
            reset(*(arguments if "env" in inspect.signature(reset).parameters else []))
        return player.act, True
    if hasattr(player, "predict"):
        return _predictor(player), False
    return Driver(player, env.observation_names).act, inspect.isgeneratorfunction(player)


def _predictor(model: Any) -> Callable[[Any], Any]:
    state = None  # of a recurrent model

    def act(observation: Any) -> Any:
        nonlocal state
        action, state = model.predict(observation, state=state, deterministic=True)
        return action

    return act


def _seed_generators(seed: int) -> None:
    """A policy that draws then repeats its episode, though not with the environment's own numbers."""
    own = int(np.random.SeedSequence([seed, 1]).generate_state(1)[0])
    random.seed(own)
    np.random.seed(own)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(own)


@contextlib.contextmanager
def _failing_as_policy() -> Iterator[None]:
    try:
        with contextlib.redirect_stdout(sys.stderr):  # standard output is for results
            yield
    except (Exception, SystemExit) as error:  # the user's code may raise anything
        raise CandidateFailure(Status.ERROR, describe_failure(error)) from None


def _checked(action: Any, space: Any) -> NDArray[Any]:
    """The rules are those for a program: an action is clipped to a `Box`, and must lie in any other space."""
    with contextlib.suppress(ValueError, TypeError, RuntimeError):  # the last, from a tensor with a gradient
        array = np.asarray(action).reshape(space.shape)
        if isinstance(space, spaces.Box):
            if array.dtype.kind in "iufb" and np.isfinite(array).all():
                return np.asarray(np.clip(array, space.low, space.high))
        elif array.dtype.kind in "iub" and space.contains(array.astype(np.int64)):
            return array.astype(np.int64)
    raise CandidateFailure(Status.INVALID_OUTPUT, f"{reprlib.repr(action)} is not an action in {space}")
