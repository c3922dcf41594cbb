"""What the coordinator asks of a worker."""

from dataclasses import dataclass

from funsearch.core import Split
from funsearch.sandbox.kernel import Layers
from funsearch.spec.kinds import ForeignTask
from funsearch.spec.model import Inputs, Recipe, Spec


@dataclass(frozen=True)
class Target:
    """Which instances to run, and how much to record."""

    split: str = "train"
    size: int | None = None  # instances of this size instead of the split
    inputs: Inputs | None = None  # a plain spec's inputs instead of the split
    skip: int = 0  # start this many instances into the split
    count: int | None = None  # how many instances; a policy split may be extended by fresh ones
    detailed: bool = False
    record: bool = False  # keep the actions
    memory: bool = False  # measure working memory
    trace: bool = False  # say in the result what a policy did
    alone: bool = False  # define nothing of the spec's for the program, as in an exported file
    hash_seed: int = 0  # the program's PYTHONHASHSEED

    def instances(self, spec: Spec) -> Split | Inputs:
        if self.inputs is not None:
            return self.inputs
        chosen = spec.split(self.split) if self.size is None else spec.sized(self.size)
        if isinstance(chosen, Split):
            episodes = self.count or chosen.episodes - self.skip
            return chosen.but(first_seed=chosen.seeds.start + self.skip, episodes=episodes)
        return list(chosen[self.skip :][: self.count])


@dataclass(frozen=True)
class Job:
    source: str
    target: Target
    shared: bool = False  # run the evaluator in the candidate's process
    strict: bool = False  # refuse results that would lose their type on the way back
    evaluator_seconds: float | None = None  # a tighter CPU limit for a plain spec's evaluator
    forked: bool = False  # give that evaluator a process of its own even if it keeps no state


@dataclass(frozen=True)
class Briefing:
    """All that a worker needs to load the spec as it was when the command began."""

    recipe: Recipe
    layers: Layers
    task: ForeignTask | None = None  # for another tool's task, whose recipe's `text` is its seed
