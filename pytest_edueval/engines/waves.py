"""Turning requests that are awaited one by one into lists for a blocking model."""

import asyncio
import threading
import weakref
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from itertools import count, takewhile
from queue import SimpleQueue
from typing import Any

from pytest_edueval.core import background
from pytest_edueval.core.requests import (
    GenerateRequest,
    OptionScores,
    OptionsRequest,
    Reply,
    RoomRequest,
)

Request = GenerateRequest | OptionsRequest | RoomRequest
Answer = Reply | OptionScores | int | Exception | None
Requests = Mapping[int, Request]
Answers = Iterator[tuple[int, Answer]]
"""Each with its request's number, as they finish."""
Fits = Callable[[Request], bool]

_Waiting = tuple[Request, asyncio.Future[Any]]
_Unanswered = dict[int, asyncio.Future[Any]]
_Call = tuple[Callable[[], object], Future[Any]]
# Turns of the loop from one answer to the next request: enough for a few nested coroutines.
_QUIET_TURNS = 12


@dataclass(frozen=True)
class Wave:
    requests: Requests
    stop: threading.Event
    """Once it is set, nobody waits for the answers any more."""
    extend: Callable[[Fits], Requests]
    """Take in what has been asked since, up to the first that does not fit."""


class Waves:
    """Whatever is asked while one wave is served makes up the next.

    `serve` runs on a thread of its own.
    """

    def __init__(self, serve: Callable[[Wave], Answers]) -> None:
        self._serve = serve
        self._waiting: list[_Waiting] = []
        self._numbers = count()
        self._driver: asyncio.Task[None] | None = None
        self._stop = threading.Event()
        self._calls: SimpleQueue[_Call | None] | None = None

    async def submit(self, request: Request) -> Any:
        return await background.hop(self._submit(request))

    async def call(self, function: Callable[[], object]) -> Any:
        """Run something else on the thread that serves, such as loading the model."""
        if self._calls is None:
            calls: SimpleQueue[_Call | None] = SimpleQueue()
            self._calls = calls
            # A daemon, unlike an executor's thread, lets the process exit if the model hangs.
            threading.Thread(target=_work, args=[calls], name="edueval-engine", daemon=True).start()
            weakref.finalize(self, calls.put, None).atexit = False
        future: Future[Any] = Future()
        self._calls.put((function, future))
        return await asyncio.wrap_future(future)

    async def close(self) -> None:
        await background.hop(self._close())

    async def _submit(self, request: Request) -> Any:
        future = asyncio.get_running_loop().create_future()
        self._waiting.append((request, future))
        if self._driver is None or self._driver.done():
            self._driver = asyncio.ensure_future(self._drive())
        return await future

    async def _close(self) -> None:
        self._stop.set()
        if self._driver:
            await self._driver
        self._stop.clear()

    async def _drive(self) -> None:
        loop = asyncio.get_running_loop()
        while await self._gather():
            wave: _Unanswered = {}
            requests = self._admit(wave, lambda _: True)
            failure: BaseException | None = None
            if wave and not self._stop.is_set():
                [failure] = await asyncio.gather(
                    self.call(partial(self._run, wave, requests, loop)), return_exceptions=True
                )
            for future in wave.values():
                _answer(future, failure or RuntimeError("the engine was closed"))

    async def _gather(self) -> int:
        """Let every solver that can make a request make it.

        So waves do not depend on timing, unless a solver waits for something besides the model.
        """
        seen = -1
        while seen != len(self._waiting):
            seen = len(self._waiting)
            for _ in range(_QUIET_TURNS):
                await asyncio.sleep(0)
        return seen

    def _admit(self, wave: _Unanswered, fits: Fits) -> Requests:
        joining = list(takewhile(lambda waiting: fits(waiting[0]), self._waiting))
        del self._waiting[: len(joining)]
        live = {next(self._numbers): waiting for waiting in joining if not waiting[1].done()}
        wave.update((number, future) for number, (_, future) in live.items())
        return {number: request for number, (request, _) in live.items()}

    def _run(self, wave: _Unanswered, requests: Requests, loop: asyncio.AbstractEventLoop) -> None:
        async def later(fits: Fits) -> Requests:
            await self._gather()
            return self._admit(wave, fits)

        def extend(fits: Fits) -> Requests:
            return background.wait_for(later(fits))

        for number, answer in self._serve(Wave(requests, self._stop, extend)):
            # A wave that is extended can last the whole run, so it lets go of what it has answered.
            if future := wave.pop(number, None):
                loop.call_soon_threadsafe(_answer, future, answer)


def _work(calls: SimpleQueue[_Call | None]) -> None:
    while call := calls.get():
        if call[1].set_running_or_notify_cancel():
            try:
                call[1].set_result(call[0]())
            except BaseException as error:
                call[1].set_exception(error)
        del call  # it refers to the engine, which could then never be collected


def _answer(future: asyncio.Future[Any], answer: Answer | BaseException) -> None:
    if future.done():
        return
    if isinstance(answer, BaseException):
        future.set_exception(answer)
    else:
        future.set_result(answer)
