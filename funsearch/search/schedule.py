"""Fixed orders of events, which make a run repeat exactly whatever finishes first."""

from typing import Protocol

from funsearch.search.settings import Settings


class Schedule(Protocol):
    def basis(self, first_sample: int) -> int | None:
        """After how many stored samples the batch that starts here is asked for; None for never."""

    def next_sample(self, stored: int) -> int:
        """Which sample is stored after this many others."""

    def includes(self, sample: int) -> bool: ...


class Lagging:
    """Samples are stored in order, and selection lags a fixed number behind so that workers stay busy."""

    def __init__(self, settings: Settings) -> None:
        self._lag = settings.concurrency

    def basis(self, first_sample: int) -> int | None:
        return max(0, first_sample - self._lag)

    def next_sample(self, stored: int) -> int:
        return stored + 1

    def includes(self, sample: int) -> bool:
        return True
