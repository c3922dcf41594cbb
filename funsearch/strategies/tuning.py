"""Adds constant tuning to any strategy."""

from collections.abc import Callable, Collection, Sequence

from funsearch.core import Ask, Candidate, Edit
from funsearch.samplers.tuner import Tuner
from funsearch.strategies.islands import merit
from funsearch.strategies.protocol import Event, Strategy, Wrapper


class Tuning(Wrapper):
    """Every `period`-th sample goes to the best island champion that tuning has not yet failed to improve."""

    def __init__(self, strategy: Strategy, period: int, tunable: Callable[[str], bool]) -> None:
        super().__init__(strategy)
        self._period, self._tunable = period, tunable
        self._tuned: set[int] = set()

    def ask(self, samples: range, pending: Collection[Ask] = ()) -> Sequence[Ask]:
        asks = zip(samples, self._strategy.ask(samples, pending), strict=True)
        return [(sample % self._period == 0 and self._promising()) or ask for sample, ask in asks]

    def tell(self, candidate: Candidate) -> Sequence[Event]:
        if candidate.origin == Tuner.origin:
            self._tuned.update(candidate.parents)
        return self._strategy.tell(candidate)

    def _promising(self) -> Ask | None:
        for island, best in sorted(enumerate(self.bests()), key=lambda pair: merit(pair[1]), reverse=True):
            if best.id not in self._tuned and self._tunable(best.source):
                return Ask(island, (best,), Edit.TUNE, Tuner.name)
        return None
