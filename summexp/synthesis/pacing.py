"""Who may send next, and when."""

import asyncio
import heapq
import itertools
import math
from collections import deque

from aiolimiter import AsyncLimiter

# Requests reach the server after uneven delays. Pacing for a minute of 61 seconds keeps its count under the limit.
_PADDED_MINUTE = 61.0
_CATCH_UP = 0.05  # seconds of lateness, of timers or the processor, that may be made up for
_DEEPEST_CUT = 0.5
_MEMORY = 20  # the share of refusals is an average over about so many answers
_RECOVERY = 0.02  # share of the full rate regained with each reply
_SLOWEST = 1 / 60


class NotSentError(Exception):
    """This request has no reply for now: the run is ending, or the request waits for a batch."""


class Gate:
    """Lets requests through evenly, at most `slots` at once, the lowest priority number first.

    The limiter holds the ceiling. Under it, a refusal cuts the rate by the recent share of refusals, so that a stray
    one costs little and a run of them much. Every later reply restores a little.
    """

    def __init__(self, rpm: float | None, slots: int) -> None:
        self.slots = slots
        self._now = asyncio.get_running_loop().time
        self._ceiling = rpm / _PADDED_MINUTE if rpm else math.inf  # requests a second
        burst = 1 + self._ceiling * _CATCH_UP
        self._limiter = AsyncLimiter(burst, burst / self._ceiling) if rpm else None
        self._rate = self._full_rate = self._ceiling
        self._slowed_at = self._not_before = 0.0
        self._recent: deque[float] = deque(maxlen=max(slots, 64))
        self._refused_share = 0.0
        self._in_flight = 0
        self._waiting: list[tuple[int, int, asyncio.Future[None]]] = []
        self._arrivals = itertools.count()
        self._changed = asyncio.Event()
        self._dispatcher = asyncio.create_task(self._dispatch())
        self._closed = False

    async def enter(self, priority: int) -> float:
        """Wait for a turn, which `leave` must end. Returns the time at which it began."""
        if self._closed:
            raise NotSentError
        turn = asyncio.get_running_loop().create_future()
        heapq.heappush(self._waiting, (priority, next(self._arrivals), turn))
        self._changed.set()
        await turn
        return self._now()

    def leave(self) -> None:
        self._in_flight -= 1
        self._changed.set()

    def pause(self, seconds: float) -> None:
        self._not_before = max(self._not_before, self._now() + seconds)

    def slow_down(self, sent_at: float) -> bool:
        """React to a refusal. False if its request left before the last slowdown, which has already answered it."""
        self._refused_share += (1 - self._refused_share) / _MEMORY
        if sent_at < self._slowed_at:
            return False
        self._slowed_at = self._now()
        if math.isinf(self._rate):
            self._rate = self._full_rate = len(self._recent) / max(self._slowed_at - self._recent[0], 0.1)
        self._rate = max(self._rate * (1 - min(self._refused_share, _DEEPEST_CUT)), _SLOWEST)
        return True

    def speed_up(self, sent_at: float) -> None:
        self._refused_share -= self._refused_share / _MEMORY
        if self._rate < self._ceiling and sent_at >= self._slowed_at:
            self._rate += self._full_rate * _RECOVERY
            if self._rate >= self._full_rate:
                self._rate = self._ceiling

    def close(self) -> None:
        """Turn away everybody who waits or comes later."""
        self._closed = True
        self._dispatcher.cancel()
        for *_, turn in self._waiting:
            if not turn.done():
                turn.set_exception(NotSentError())

    async def _dispatch(self) -> None:
        while True:
            while not self._waiting or self._in_flight >= self.slots:
                self._changed.clear()
                await self._changed.wait()
            if (delay := self._not_before - self._now()) > 0:
                await asyncio.sleep(delay)
            if self._limiter:
                await self._limiter.acquire()
            now = self._now()
            if now < self._not_before or self._in_flight >= self.slots:
                continue  # things changed during the wait
            *_, turn = heapq.heappop(self._waiting)
            if turn.cancelled():
                continue
            turn.set_result(None)
            self._in_flight += 1
            self._recent.append(now)
            if self._rate < self._ceiling:
                self._not_before = now + 1 / self._rate
