"""A bound on the requests under way, which gives way when a server is overloaded."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager


class Throttle:
    """TCP's rule: halve the bound on overload, and raise it by one for each round of successes."""

    def __init__(self, ceiling: int) -> None:
        self._ceiling = ceiling
        self._bound = float(ceiling)
        self._active = 0
        self._waiting: deque[asyncio.Future[None]] = deque()
        self._round = 0
        self._paused_until = 0.0

    @property
    def bound(self) -> int:
        return int(self._bound)

    @asynccontextmanager
    async def slot(self, *, retry: bool = False) -> AsyncIterator[int]:
        """Yields the round to report an overload with. A retry goes first: its test is waiting."""
        turn = asyncio.get_running_loop().create_future()
        (self._waiting.appendleft if retry else self._waiting.append)(turn)
        self._admit()
        try:
            await turn
            yield self._round
        finally:
            if turn.done() and not turn.cancelled():
                self._active -= 1
                self._admit()

    def succeeded(self) -> None:
        self._bound = min(self._ceiling, self._bound + 1 / self._bound)

    def overloaded(self, round_: int, pause: float = 0.0) -> None:
        """Requests that were sent together are refused together, and count once."""
        if round_ == self._round:
            self._round += 1
            self._bound = max(1.0, self._bound / 2)
        self._paused_until = max(self._paused_until, time.monotonic() + pause)

    def _admit(self) -> None:
        if self._waiting and (pause := self._paused_until - time.monotonic()) > 0:
            asyncio.get_running_loop().call_later(pause, self._admit)
            return
        while self._waiting and self._active < self.bound:
            if not (turn := self._waiting.popleft()).done():
                self._active += 1
                turn.set_result(None)
