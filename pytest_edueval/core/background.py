"""The one event loop on which engines and solvers run, beside pytest's own thread."""

import asyncio
import os
import threading
from collections.abc import Coroutine
from concurrent.futures import Future, TimeoutError
from contextlib import suppress
from typing import Any, TypeVar

from pytest_edueval.core.loggers import allow_loggers_on_other_threads

T = TypeVar("T")
Timeout = TimeoutError  # not the built-in one before Python 3.11

_lock = threading.Lock()
_loops: dict[int, asyncio.AbstractEventLoop] = {}  # by process id: a fork leaves threads behind


def loop() -> asyncio.AbstractEventLoop:
    with _lock:
        if os.getpid() not in _loops:
            allow_loggers_on_other_threads()
            _loops[os.getpid()] = new = asyncio.new_event_loop()
            threading.Thread(target=_spin, args=[new], name="edueval-loop", daemon=True).start()
        return _loops[os.getpid()]


def start(work: Coroutine[Any, Any, T]) -> Future[T]:
    return asyncio.run_coroutine_threadsafe(work, loop())


def wait_for(work: Coroutine[Any, Any, T], timeout: float | None = None) -> T:
    """Run `work` on the loop, and block until it ends."""
    if _on_loop():
        work.close()
        raise RuntimeError("a blocking call would stall the engine: await the async method.")
    future = start(work)
    try:
        return future.result(timeout)
    finally:
        future.cancel()


async def hop(work: Coroutine[Any, Any, T]) -> T:
    """Await `work` on the loop, whichever loop the caller is on."""
    return await (work if _on_loop() else asyncio.wrap_future(start(work)))


def _spin(own: asyncio.AbstractEventLoop) -> None:
    while True:
        # asyncio lets these escape a task. The task still holds them, for whoever awaits it.
        with suppress(SystemExit, KeyboardInterrupt):
            own.run_forever()


def _on_loop() -> bool:
    try:
        return asyncio.get_running_loop() is _loops.get(os.getpid())
    except RuntimeError:
        return False
