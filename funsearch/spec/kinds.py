"""Task kinds: how a program is run, and what it is scored on."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from funsearch.core import UsageError


class TaskKind:
    """What the kinds have in common. A spec has one of the subclasses."""

    interface: ClassVar[str] = "plain"  # as the database stores it
    fuel: ClassVar[int] = 100_000_000  # the default limits for each instance
    cpu_seconds: ClassVar[float] = 30.0
    solvable: ClassVar[bool] = False  # a score of 1 means that an instance is solved
    shows_metrics: ClassVar[bool] = False  # every prompt gives the evaluator's numbers and feedback

    def check_takes_inputs(self, name: str) -> None:
        """Raise `UsageError` if the user cannot choose the inputs of the spec called `name`."""

    def check_has_episodes(self, name: str) -> None:
        """Raise `UsageError` unless the spec called `name` is played in an environment."""
        raise UsageError(f"{name} is not a policy spec: its splits are not episodes")


class PlainTask(TaskKind):
    """The spec's evaluator calls the program on each input."""


class PolicyTask(TaskKind):
    """The program plays episodes step by step, and the evaluator scores each finished episode."""

    interface = "step"
    fuel = 20_000_000
    cpu_seconds = 10.0
    solvable = True
    usual_function: ClassVar[str] = "policy"  # what a synthesized program calls its function

    def check_takes_inputs(self, name: str) -> None:
        raise UsageError(f"{name} takes no INPUTS: it trains on the episodes of its `train` split")

    def check_has_episodes(self, name: str) -> None:
        pass


class PlanTask(PolicyTask):
    """The program is called once with a whole maze, and returns every action."""

    interface = "plan"
    usual_function = "get_action"


@dataclass(frozen=True)
class Access:
    """What the user lets another tool's task reach, beyond files."""

    variables: tuple[str, ...] = ()  # the names of environment variables
    network: bool = False
    gpu: bool = False
    # Of those that are set. They may be secrets, so they are in no digest and never stored.
    values: Mapping[str, str] = field(default_factory=dict, repr=False, compare=False)


@dataclass(frozen=True)
class ForeignTask(TaskKind):
    """Another tool's evaluator gets the program as a file, and chooses the inputs itself."""

    shows_metrics = True  # those tools do, and their tasks' descriptions count on it

    tool: str  # "OpenEvolve" or "ShinkaEvolve"
    program: Path
    evaluator: Path
    code: str  # the evaluator's, as it was when the task was loaded
    config: Path | None
    seconds: float  # wall time for each stage
    memory_mb: int
    thresholds: tuple[float, ...]  # to pass each stage; none if evaluation is not staged
    features: tuple[str, ...]
    arguments: Mapping[str, Any]  # further ones for the evaluator
    readable: tuple[Path, ...]  # beyond its own folder
    unconfined: bool  # whether it may run where the kernel cannot confine it
    access: Access
    root: Path  # the deepest folder that holds all of `files`
    files: tuple[Path, ...]  # the program's: `program`, and those of the option `edit`
    reads_initial: bool  # the evaluator uses the initial program beside the candidate, say as a baseline
    variables_read: frozenset[str]  # the environment variables that its code names

    @property
    def folders(self) -> list[Path]:
        return list(dict.fromkeys([self.evaluator.parent, self.program.parent]))

    @property
    def places(self) -> list[Path]:
        """`folders`, and the folder or Python package of each file of the program that lies elsewhere."""
        places = self.folders
        for path in self.files:
            folder = path.parent
            while (folder / "__init__.py").exists() and (folder.parent / "__init__.py").exists():
                folder = folder.parent
            if not any(map(path.is_relative_to, places)):
                places.append(folder)
        return places

    def check_takes_inputs(self, name: str) -> None:
        raise UsageError(f"{name} takes no INPUTS: its evaluator chooses them")
