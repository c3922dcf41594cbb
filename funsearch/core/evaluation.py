"""What is scored and how it went: splits, episodes, the `Policy` protocol and an `Evaluation`."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from numpy.typing import NDArray


class Status(StrEnum):
    OK = "ok"
    TIMEOUT = "timeout"
    MEMORY = "memory"
    DENIED = "denied"
    ERROR = "error"
    INVALID_OUTPUT = "invalid_output"
    UNPARSED = "unparsed"


class Obstacle(StrEnum):
    """A failure that is due to how the sandbox arranged its processes, and that another arrangement mends."""

    NOT_DATA = "not data"  # an argument or a result cannot cross to another process
    CHANGES_ARGUMENTS = "changes arguments"  # which the evaluator may or may not need to see
    WORKS_IN_PLACE = "works in place"  # it changes its arguments and returns nothing
    INSPECTED = "inspected"  # the evaluator looks inside the function
    # Episodes that ran together shared a clock, a generator or a limit; or a call met an argument that an
    # earlier one had changed.
    SHORTCUT = "shortcut"


class CandidateFailure(Exception):
    """A candidate's own fault. It becomes a stored status and never ends a run."""

    def __init__(self, status: Status, message: str, obstacle: Obstacle | None = None) -> None:
        super().__init__(message)
        self.status, self.obstacle = status, obstacle


@dataclass(frozen=True, init=False)
class Split:
    """Instances of a Gymnasium environment: one episode for each of `episodes` consecutive seeds.

    `env` is a registered id, or a callable that makes the environment. Other keywords go to the
    environment. Unless `first_seed` is given, a spec gives each split a range of its own.
    """

    env: str | Callable[..., Any]
    episodes: int
    first_seed: int | None
    options: Mapping[str, Any]

    def __init__(
        self,
        env: str | Callable[..., Any],
        episodes: int = 100,
        *,
        first_seed: int | None = None,
        **options: Any,
    ) -> None:
        if not isinstance(episodes, int) or episodes < 1:
            raise ValueError(f"a split needs at least one episode, not {episodes!r}")
        if first_seed is not None and not (hasattr(first_seed, "__index__") and first_seed >= 0):
            raise ValueError(f"first_seed must be a whole number of 0 or more, not {first_seed!r}")
        vars(self).update(env=env, episodes=episodes, first_seed=first_seed, options=options)

    @property
    def seeds(self) -> range:
        first = self.first_seed or 0
        return range(first, first + self.episodes)

    def but(self, **changes: Any) -> Split:
        """This split with other `episodes`, `first_seed` or environment options."""
        kept = {"episodes": self.episodes, "first_seed": self.first_seed, **self.options}
        return Split(self.env, **(kept | changes))


@dataclass(frozen=True)
class Episode:
    """What a policy spec's evaluator is given. `info` is the environment's, at the last step."""

    seed: int
    total_reward: float
    steps: int
    terminated: bool
    info: Mapping[str, Any]
    actions: Sequence[Any] = ()  # kept only for a replay
    discounted_reward: float = 0.0  # the sum of rewards, each worth 0.98 of the one a step earlier


class Policy(Protocol):
    """Plays a batch of episodes in lock step. Programs and networks both enter the rollout this way."""

    @property
    def env_options(self) -> Mapping[str, Any]:
        """Environment options that choose what the policy observes and how it acts, never the instance."""

    def reset(self, env: Any, seeds: Sequence[int]) -> None:
        """Forget everything: `env`, a vector environment, has just started one episode for each seed."""

    def act(self, observations: Any, active: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any] | None]:
        """An action for every episode, and a mask of those that the policy ends instead (or None).

        Only the actions of `active` episodes matter, but all must lie in the action space.
        """


@dataclass(frozen=True)
class Evaluation:
    """One policy's result on one split. The per-instance fields are empty unless it is `ok`."""

    status: Status
    score: float | None = None  # the measure that is reported
    fitness: float | None = None  # what a search maximises; the score, unless the spec shapes it
    scores: tuple[float, ...] = ()
    fitnesses: tuple[float, ...] = ()
    metrics: Mapping[str, float] = field(default_factory=dict)  # means of the evaluator's other numbers
    details: tuple[Mapping[str, Any], ...] = ()  # per instance, on request: steps, actions, memory...
    feedback: str = ""  # text from the evaluator about its worst instance
    error: str = ""
    output: str = ""  # what the candidate printed
    fuel: int = 0  # the most that any instance used; 0 if none was counted
    steps: int = 0  # environment steps
    cpu_seconds: float = 0.0
    evaluations: float = 1  # how many it took to get here; a part of `train` counts as its share
    dropped: bool = False  # it ran, but so poorly that it met only the first few instances
    reads_clock: bool = False  # the program looked at the time, so its result may not repeat
    timed: bool = False  # the evaluator looked at the time
    calls: int = 0  # from the evaluator to the program's process
    obstacle: Obstacle | None = None
    data_files: tuple[str, ...] = ()  # the paths of those that the evaluator or the environment read
    trace: str = ""  # what a policy did, in words for a model; on request
    notices: tuple[str, ...] = ()  # for the user, from the seed's check
    left_caches: bool = False  # another tool's evaluator built some, which later evaluations start from

    @property
    def ok(self) -> bool:
        return self.status is Status.OK
