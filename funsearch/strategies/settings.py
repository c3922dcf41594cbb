"""The settings that every strategy takes. A strategy's own are a subclass, which may change the defaults."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

from annotated_types import Ge, Gt, Le

from funsearch.core import UsageError
from funsearch.util.settings import Count

Size = Annotated[int, Gt(0), Le(10_000)]
Few = Annotated[int, Ge(0), Le(10_000)]
Share = Annotated[float, Ge(0), Le(0.5)]


@dataclass(frozen=True, kw_only=True)
class Settings:
    """How a search selects and evaluates. All but `concurrency` are part of a run's identity."""

    unused: ClassVar[tuple[str, ...]] = ()  # those below that a strategy refuses
    ignores_names: ClassVar[bool] = False  # whether renaming a program's variables leaves it a duplicate
    mixes_samplers: ClassVar[bool] = False  # whether it shares samples among models, and with the mutator
    is_control: ClassVar[bool] = False  # whether no sample may build on another

    seed: Count = 0
    samples_per_prompt: Size = 4
    concurrency: Size = 8  # requests in flight; for the mutator, how many samples selection lags behind
    tune_every: Count = 0  # samples between tunings of a good program's constants; 0 for none
    feedback: bool = False  # tell a model how its parent did
    repair: bool = False  # show a model its broken program, once
    summary_every: Count = 0  # samples between a model's summaries of what has helped; 0 for none
    first_stage: Share = 0.0  # the share of `train` after which a poor program is dropped; 0 for no stage
    fresh: Few = 0  # new instances that a would-be champion must do as well on
    simplify: Few = 0  # evaluations for shortening the best program at the end
    harden: bool = False  # train on the instances that a probe finds the best program to fail
    select: Literal["train", "validation"] = "train"  # the split that chooses the result among the leaders

    def __post_init__(self) -> None:
        if self.simplify in (1, 2):
            raise UsageError("simplify must be 0, or at least 3 evaluations")
