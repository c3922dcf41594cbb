"""What the loop needs of a strategy."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from funsearch.core import Ask, Candidate
from funsearch.spec.model import Spec


@dataclass(frozen=True)
class Context:
    """What a strategy may know of its run. A constructor gets it by having a parameter named `context`."""

    spec: Spec
    models: Sequence[str] = ()  # the names of the samplers that read prompts; none in a run of the mutator
    chat: bool = True  # otherwise they can only continue a text
    tunable: Callable[[str], bool] = lambda _: False  # whether a source has constants to tune


@dataclass(frozen=True)
class Event:
    """Something that a strategy did on its own account, such as resetting islands."""

    kind: str
    message: str
    data: Mapping[str, Any]


class Strategy(Protocol):
    """Its state follows from its seed and the candidates it was told of, which is how runs resume."""

    def ask(self, samples: range, pending: Collection[Ask] = ()) -> Sequence[Ask]:
        """One `Ask` for each of these sample numbers, given those still unanswered. It changes no state."""

    def tell(self, candidate: Candidate) -> Sequence[Event]:
        """Learn of a seed or a sample, failed ones too."""

    def bests(self) -> Sequence[Candidate]:
        """Each island's best program."""


class Wrapper:
    """A part that changes what another strategy asks for."""

    def __init__(self, strategy: Strategy) -> None:
        self._strategy = strategy

    def tell(self, candidate: Candidate) -> Sequence[Event]:
        return self._strategy.tell(candidate)

    def bests(self) -> Sequence[Candidate]:
        return self._strategy.bests()
