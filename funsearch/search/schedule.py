"""Fixed orders of events, which make a run repeat exactly whatever finishes first."""

from collections.abc import Sequence
from typing import Protocol


class Schedule(Protocol):
    def basis(self, first_sample: int) -> int | None:
        """After how many stored samples the batch that starts here is asked for; None for never."""

    def next_sample(self, stored: int) -> int:
        """Which sample is stored after this many others."""

    def includes(self, sample: int) -> bool: ...


class Lagging:
    """Samples are stored in order, and selection lags a fixed number behind so that workers stay busy."""

    def __init__(self, lag: int, early: Sequence[int] = ()) -> None:
        """`early` are samples that were stored out of turn, in order: an earlier ending's simplification."""
        self._lag, self._early = lag, early

    def basis(self, first_sample: int) -> int | None:
        return max(0, first_sample - self._lag)

    def next_sample(self, stored: int) -> int:
        sample = stored + 1 - len(self._early)
        for skipped in self._early:
            sample += skipped <= sample
        return sample

    def includes(self, sample: int) -> bool:
        return True
