"""How many requests may be in flight, and how soon the next may start."""

import asyncio
import math
import time

_MOST_REPLIES_PER_STEP = 8
_SHORTEST_SPACING, _LONGEST_SPACING = 0.01, 0.25  # a slower rate is kept by the limit and the pauses
_SPACING_DECAY = 0.95


class Throttle:
    """Learns what an endpoint can take. Without a sign of crowding, it holds nothing back.

    Each such sign lowers the limit to the requests that are still being served. Replies then raise it by
    one at a time, more slowly whenever a raise has led to more crowding.
    """

    def __init__(self) -> None:
        self.in_flight = 0
        self.limit = math.inf
        self.ceiling = math.inf  # what the servers are known to work on at once
        self._line, self._freed = asyncio.Lock(), asyncio.Event()
        self._next_start = -math.inf
        self._spacing = 0.0  # seconds between starts, under a rate limit
        self._replies, self._replies_per_step = 0, 1
        self._raised = False  # since the last crowding
        self._newly_limited = True

    async def enter(self) -> None:
        """Wait for a place, in order of arrival. `leave` gives it back."""
        async with self._line:
            while True:
                if self.in_flight >= min(self.limit, self.ceiling):
                    self._freed.clear()
                    await self._freed.wait()
                elif (wait := self._next_start - time.monotonic()) > 0:
                    await asyncio.sleep(wait)
                else:
                    break
            self.in_flight += 1
            self._next_start = time.monotonic() + self._spacing

    def leave(self) -> None:
        self.in_flight -= 1
        self._freed.set()

    def pause(self, seconds: float) -> None:
        self._next_start = max(self._next_start, time.monotonic() + seconds)

    def crowded(self, rate_limited: bool) -> None:
        """A request that has left was one too many."""
        self.limit = max(1, min(self.limit, self.in_flight))
        if self._raised:
            self._replies_per_step = min(_MOST_REPLIES_PER_STEP, 2 * self._replies_per_step)
        if rate_limited and self._newly_limited:  # refusals in a row lengthen the pause instead
            self._spacing = min(_LONGEST_SPACING, max(4 * _SHORTEST_SPACING, 2 * self._spacing))
            self._newly_limited = False
        self._replies, self._raised = 0, False

    def answered(self) -> None:
        self._newly_limited = True
        self._spacing = self._spacing * _SPACING_DECAY if self._spacing > _SHORTEST_SPACING else 0.0
        self._replies += 1
        if self._replies >= self._replies_per_step and self.limit < math.inf:
            if self._raised:
                self._replies_per_step = max(1, self._replies_per_step // 2)
            self.limit += 1
            self._replies, self._raised = 0, True
