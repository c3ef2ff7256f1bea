"""A bound on the requests under way, which gives way when a server is overloaded."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager


class Throttle:
    """TCP's rule: halve the bound on overload, and raise it by one for each round of successes.

    A `Server` makes one, sends each request within a `slot`, and tells it how the request went.
    A round is the time between two halvings.

    Attributes:
        ceiling: What the bound can grow to.
    """

    def __init__(self, ceiling: int) -> None:
        self.ceiling = ceiling
        self._bound = float(ceiling)
        self._active = 0
        self._waiting: deque[asyncio.Future[int]] = deque()
        self._round = 0
        self._paused_until = 0.0
        self._timer: asyncio.TimerHandle | None = None

    @property
    def bound(self) -> int:
        """How many requests may be under way now."""
        return int(self._bound)

    @asynccontextmanager
    async def slot(self, *, retry: bool = False) -> AsyncIterator[int]:
        """Yields the round to report an overload with. A retry goes first: its test is waiting."""
        turn: asyncio.Future[int] = asyncio.get_running_loop().create_future()
        if retry:
            self._waiting.appendleft(turn)
        else:
            self._waiting.append(turn)
        self._admit()
        try:
            yield await turn
        finally:
            if turn.done() and not turn.cancelled():
                self._active -= 1
                self._admit()

    def is_alone(self, round_: int) -> bool:
        """Whether a request of this round is sure to have had no other beside it."""
        return self.ceiling == 1 and round_ == self._round

    def succeeded(self) -> None:
        """A request has been answered."""
        self._bound = min(self.ceiling, self._bound + 1 / self._bound)

    def overloaded(self, round_: int, *, at_most: int | None = None, lasting: bool = False) -> bool:
        """Halve the bound, unless another request of that round has done so. Tells if it did.

        Args:
            round_: What `slot` gave the request that failed.
            at_most: The bound is halved from this, if this is lower.
            lasting: The bound is not to grow back.
        """
        if round_ != self._round:
            return False
        self._round += 1
        self._bound = max(1.0, min(self._bound, at_most or self._bound) / 2)
        if lasting:
            self.ceiling = self.bound
        return True

    def pause(self, seconds: float) -> None:
        """Let no request start for this long."""
        self._paused_until = max(self._paused_until, time.monotonic() + seconds)

    def _admit(self) -> None:
        pause = self._paused_until - time.monotonic()
        if self._waiting and pause > 0:
            if self._timer:
                self._timer.cancel()
            self._timer = asyncio.get_running_loop().call_later(pause, self._admit)
            return
        while self._waiting and self._active < self.bound:
            turn = self._waiting.popleft()
            if not turn.done():
                self._active += 1
                turn.set_result(self._round)
