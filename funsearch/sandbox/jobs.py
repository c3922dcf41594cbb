"""What the coordinator asks of a worker."""

from dataclasses import dataclass
from typing import Any, Protocol

from funsearch.core import Evaluation, Split
from funsearch.core.instances import Instance
from funsearch.sandbox.chosen import resolve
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
    chosen: tuple[Instance, ...] = ()  # exactly these instances, whatever `split`, `size` and `count` say

    def instances(self, spec: Spec) -> Split | Inputs:
        if self.chosen:
            return resolve(spec, self.chosen)
        if self.inputs is not None:
            return self.inputs
        chosen = spec.split(self.split) if self.size is None else spec.sized(self.size)
        if isinstance(chosen, Split):
            episodes = self.count or chosen.episodes - self.skip
            return chosen.but(first_seed=chosen.seeds.start + self.skip, episodes=episodes)
        return list(chosen[self.skip :][: self.count])

    def draws(self, spec: Spec) -> str:
        """Whose random draws a plain spec's evaluator gets. Inputs other than `train`'s have their own."""
        if self.chosen:
            return "chosen"
        if self.inputs is None:
            return self.split if self.size is None else f"size {self.size}"
        train = spec.splits.get("train", ())
        is_train = not isinstance(train, Split) and repr(list(self.inputs)) == repr(list(train))
        return "train" if is_train else "given inputs"

    def place(self, position: int) -> int:
        """What tells the draws for this job's input from those for others: the same in any job."""
        return self.chosen[position].seed if self.chosen else self.skip + position


@dataclass(frozen=True)
class Job:
    source: str
    target: Target
    shared: bool = False  # run the evaluator in the candidate's process
    strict: bool = False  # refuse results that would lose their type on the way back
    evaluator_seconds: float | None = None  # a tighter CPU limit for a plain spec's evaluator
    forked: bool = False  # give that evaluator a process of its own even if it keeps no state
    fuel: bool = True  # count it, if the spec does
    checks_seed: bool = False  # watch what the confinement of another tool's task refuses
    needs_caches: bool = True  # a new worker must first run such a task's seed, for the caches that it leaves


class Runner(Protocol):
    """Where jobs run: this machine's workers, a cluster, or a user's own. It is entered with `async with`."""

    async def __aenter__(self) -> object: ...

    async def __aexit__(self, *exception: Any) -> object: ...

    async def run(self, job: Job) -> Evaluation:
        """A program's failure is a status. Only a fault that should end the command raises."""


@dataclass(frozen=True)
class Briefing:
    """All that a worker needs to load the spec as it was when the command began."""

    recipe: Recipe
    layers: Layers
    task: ForeignTask | None = None  # for another tool's task, whose recipe's `text` is its seed
