"""Threads for blocking calls that may never return."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")
_Job = tuple[Callable[[], Any], Future[Any]]


class DaemonThreads:
    """A pool of threads that, unlike `ThreadPoolExecutor`'s, do not keep Python from exiting.

    The first `run` starts them, and `close` ends those that are idle. A later `run` starts anew.
    Both are called from one event loop.
    """

    def __init__(self, size: int) -> None:
        self._size = size
        self._jobs: SimpleQueue[_Job | None] | None = None

    async def run(self, call: Callable[[], T]) -> T:
        """The result of `call`, made on one of the threads."""
        if self._jobs is None:
            self._jobs = SimpleQueue()
            for _ in range(self._size):
                threading.Thread(target=_work, args=[self._jobs], daemon=True).start()
        result: Future[T] = Future()
        self._jobs.put((call, result))
        return await asyncio.wrap_future(result)

    def close(self) -> None:
        """Let each thread end after its current call, without waiting for that."""
        jobs, self._jobs = self._jobs, None
        if jobs is not None:
            for _ in range(self._size):
                jobs.put(None)


def _work(jobs: SimpleQueue[_Job | None]) -> None:
    for call, result in iter(jobs.get, None):
        if result.set_running_or_notify_cancel():
            try:
                result.set_result(call())
            except Exception as error:
                result.set_exception(error)
