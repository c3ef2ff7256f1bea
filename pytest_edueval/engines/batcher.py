"""Turning requests that are awaited one by one into groups for a blocking model."""

import asyncio
import threading
import weakref
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from itertools import count, takewhile
from queue import SimpleQueue
from typing import Any, TypeVar

from pytest_edueval.core import background
from pytest_edueval.core.requests import Answer, Request

T = TypeVar("T")
Requests = Mapping[int, Request[Any]]
"""Requests by their numbers."""
Accepts = Callable[[Request[Any]], bool]

_Waiting = tuple[Request[Any], asyncio.Future[Any]]
_Unanswered = dict[int, asyncio.Future[Any]]
_Call = tuple[Callable[[], object], Future[Any]]
# Turns of the loop from one answer to the next request: enough for a few nested coroutines.
_QUIET_TURNS = 12


@dataclass(frozen=True)
class RequestGroup:
    """The requests that were waiting when the model became free."""

    requests: Requests
    answer: Callable[[int, object], None]
    """Hand over a request's answer, or the exception in its place. The first one counts."""
    stop: threading.Event
    """Once it is set, nobody waits for the answers any more."""
    take_more: Callable[[Accepts], Requests]
    """Add what has been asked since, up to the first request that is not accepted."""


class RequestBatcher:
    """Collects an engine's requests, and hands them to `serve` a group at a time.

    An engine makes one, awaits `submit` for each request, and `close` at the end. `serve` runs on
    a thread of its own. Whatever is asked while it serves one group makes up the next.
    """

    def __init__(self, serve: Callable[[RequestGroup], None]) -> None:
        self._serve = serve
        self._waiting: list[_Waiting] = []
        self._numbers = count()
        self._driver: asyncio.Task[None] | None = None
        self._stop = threading.Event()
        self._calls: SimpleQueue[_Call | None] | None = None

    async def submit(self, request: Request[Answer]) -> Answer:
        """Wait for a request's answer, from any event loop."""
        return await background.hop(self._submit(request))

    async def call(self, function: Callable[[], T]) -> T:
        """Run something else on the thread that serves, such as loading the model."""
        if self._calls is None:
            calls: SimpleQueue[_Call | None] = SimpleQueue()
            self._calls = calls
            # A daemon, unlike an executor's thread, lets the process exit if the model hangs.
            threading.Thread(target=_work, args=[calls], name="edueval-engine", daemon=True).start()
            weakref.finalize(self, calls.put, None).atexit = False
        future: Future[T] = Future()
        self._calls.put((function, future))
        return await asyncio.wrap_future(future)

    async def close(self) -> None:
        """Fail the requests that are unanswered. Later ones are served again."""
        await background.hop(self._close())

    async def _submit(self, request: Request[Answer]) -> Answer:
        future: asyncio.Future[Answer] = asyncio.get_running_loop().create_future()
        self._waiting.append((request, future))
        if self._driver is None or self._driver.done():
            self._driver = asyncio.ensure_future(self._serve_groups())
        return await future

    async def _close(self) -> None:
        self._stop.set()
        if self._driver:
            await self._driver
        self._stop.clear()

    async def _serve_groups(self) -> None:
        loop = asyncio.get_running_loop()
        while await self._wait_until_quiet():
            unanswered: _Unanswered = {}
            requests = self._take(unanswered, lambda _: True)
            failure: BaseException | None = None
            if unanswered and not self._stop.is_set():
                serving = self.call(partial(self._serve_group, unanswered, requests, loop))
                [failure] = await asyncio.gather(serving, return_exceptions=True)
            for future in unanswered.values():
                _resolve(future, failure or RuntimeError("the engine was closed"))

    async def _wait_until_quiet(self) -> int:
        """Let every solver that can make a request make it. Returns how many are waiting.

        So groups do not depend on timing, unless a solver waits for something besides the model.
        """
        seen = -1
        while seen != len(self._waiting):
            seen = len(self._waiting)
            for _ in range(_QUIET_TURNS):
                await asyncio.sleep(0)
        return seen

    def _take(self, unanswered: _Unanswered, accepts: Accepts) -> Requests:
        joining = list(takewhile(lambda waiting: accepts(waiting[0]), self._waiting))
        del self._waiting[: len(joining)]
        live = {next(self._numbers): waiting for waiting in joining if not waiting[1].done()}
        unanswered.update((number, future) for number, (_, future) in live.items())
        return {number: request for number, (request, _) in live.items()}

    def _serve_group(
        self, unanswered: _Unanswered, requests: Requests, loop: asyncio.AbstractEventLoop
    ) -> None:
        async def take_when_quiet(accepts: Accepts) -> Requests:
            await self._wait_until_quiet()
            return self._take(unanswered, accepts)

        def take_more(accepts: Accepts) -> Requests:
            return background.wait_for(take_when_quiet(accepts))

        def answer(number: int, result: object) -> None:
            # A group that takes more can last the whole run, so it lets go of what is answered.
            future = unanswered.pop(number, None)
            if future:
                loop.call_soon_threadsafe(_resolve, future, result)

        self._serve(RequestGroup(requests, answer, self._stop, take_more))


def _work(calls: SimpleQueue[_Call | None]) -> None:
    while call := calls.get():
        if call[1].set_running_or_notify_cancel():
            try:
                call[1].set_result(call[0]())
            except BaseException as error:
                call[1].set_exception(error)
        del call  # it refers to the engine, which could then never be collected


def _resolve(future: asyncio.Future[Any], answer: object) -> None:
    if future.done():
        return
    if isinstance(answer, BaseException):
        future.set_exception(answer)
    else:
        future.set_result(answer)
