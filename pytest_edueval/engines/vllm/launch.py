"""Starting vLLM without blocking the event loop, and leaving no process of its behind."""

from __future__ import annotations

import asyncio
import multiprocessing
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from pytest_edueval.core.lifeline import Lifeline

if TYPE_CHECKING:
    from pytest_edueval.engines.vllm.backend import VllmBackend

_ENVIRONMENT = {
    # A fork would copy this process's threads' locks, and hold an xdist worker's pipes open.
    "VLLM_WORKER_MULTIPROC_METHOD": "spawn",
    "VLLM_LOGGING_LEVEL": "WARNING",
    "VLLM_NO_USAGE_STATS": "1",
}
# vLLM sizes its cache by the memory that is free, so a model and its judge start in turn.
_start_lock = asyncio.Lock()


class Launch:
    """One start of vLLM. The engine makes it at its first request, and closes it with the run."""

    def __init__(self, load: Callable[[], VllmBackend]) -> None:
        self._lifeline = Lifeline()
        self._backend: VllmBackend | None = None
        self._closing = False
        self._task = asyncio.ensure_future(self._start(load))

    async def backend(self) -> VllmBackend:
        """The started vLLM, once it is ready."""
        return await asyncio.shield(self._task)

    async def close(self) -> None:
        """End vLLM's processes, even while they load, and wait until their memory is free."""
        self._closing = True
        with suppress(Exception):  # whoever needed the model has been told
            await self._task
        try:
            if self._backend:
                await asyncio.to_thread(self._backend.shut_down)
        finally:
            await asyncio.to_thread(self._lifeline.cut)
            multiprocessing.active_children()  # which reaps those that were killed

    async def _start(self, load: Callable[[], VllmBackend]) -> VllmBackend:
        async with _start_lock:
            others = multiprocessing.active_children()
            with _default_environment():
                loading = asyncio.ensure_future(asyncio.to_thread(load))
                while not loading.done():
                    await asyncio.wait([loading], timeout=0.25)
                    self._hold_new_processes(others)
        self._backend = loading.result()
        await self._backend.verify()
        return self._backend

    def _hold_new_processes(self, others: list[multiprocessing.process.BaseProcess]) -> None:
        for child in multiprocessing.active_children():
            if child.pid and child not in others and child.name.startswith("EngineCore"):
                self._lifeline.hold(child.pid)
                if self._closing:
                    child.kill()  # which ends a load that could take many more minutes


@contextmanager
def _default_environment() -> Iterator[None]:
    added = {name: value for name, value in _ENVIRONMENT.items() if name not in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            os.environ.pop(name, None)
