"""What a display may show of a search. The search keeps it up to date, and decides nothing by it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from funsearch.core import Candidate
from funsearch.search.budget import Budget
from funsearch.search.tally import Tally


@dataclass
class Progress:
    """The attributes of its `tally`, such as `samples` and `best`, can be read as its own."""

    phase: str = "starting"
    run: int = 0  # 0 until the run is stored
    sampler: str = ""
    budget: Budget = field(default_factory=Budget)
    tally: Tally = field(default_factory=Tally)
    islands: Sequence[Candidate] = ()  # the best program of each
    streamed: int = 0  # tokens that have arrived during this command, those of unfinished replies too
    baseline: Callable[[], str] | None = None  # how the network alongside is doing

    def count_streamed(self, tokens: int) -> None:
        self.streamed += tokens

    def __getattr__(self, name: str) -> Any:
        if name == "tally":  # while a copy is being made
            raise AttributeError(name)
        return getattr(self.tally, name)
