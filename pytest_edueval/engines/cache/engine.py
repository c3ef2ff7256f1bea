"""An engine that asks another only what it has not been asked before."""

import asyncio
import time
from typing import Any

from pytest_edueval.core.engine import Engine
from pytest_edueval.core.errors import PromptTooLong
from pytest_edueval.core.requests import Answer, Origin, Request
from pytest_edueval.engines.cache.entries import decode, encode, key_of
from pytest_edueval.engines.cache.store import Store
from pytest_edueval.engines.wrapper import Wrapper

# A server's answers trickle in, and a commit waits for the disk. So after one, the next waits
# this many times as long as it took, and at most this many seconds.
_COMMIT_SPACING, _LONGEST_SPACING = 4, 0.05


class Cached(Wrapper):
    """SQLite is called on the event loop itself, so that batches do not depend on its timing."""

    def __init__(self, inner: Engine, store: Store) -> None:
        super().__init__(inner)
        self.store = store
        self.attempts_with_hits: set[Origin] = set()
        """Those that an earlier run's answer went into. It is kept for served models only."""
        self._served = inner.service() is not None
        self._hits = self._told = 0
        self._asked: set[bytes] = set()
        self._open: dict[bytes, asyncio.Future[Any]] = {}
        self._unsaved: dict[bytes, str] = {}
        self._next_commit = 0.0

    def take_hits(self) -> int:
        """How many answers of earlier runs have been used since the last call."""
        told, self._told = self._told, self._hits
        return self._told - told

    async def answer(self, request: Request[Answer]) -> Answer:
        key = key_of(request)
        found = None if key in self._open else self._stored(key, request)
        if found:
            [answer] = found
            if key not in self._asked and request.runs_model:
                self._count_hit(request)
        else:
            if key not in self._open:
                self._asked.add(key)
                self._open[key] = asyncio.ensure_future(self._ask(key, request))
            answer = await asyncio.shield(self._open[key])
        if isinstance(answer, PromptTooLong):
            raise PromptTooLong(*answer.args)
        return answer

    async def close(self) -> None:
        for task in (tasks := list(self._open.values())):
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        self._save()
        self.store.close()
        await super().close()

    def _stored(self, key: bytes, request: Request[Answer]) -> list[Answer | PromptTooLong]:
        """The stored answer, in a list because None can be one. Empty if there is none to use."""
        text = self.store.get(key)
        if not text:
            return []
        answer = decode(request, text)
        # One that this run has stored is as good as it can get.
        checked = key not in self._asked and not isinstance(answer, PromptTooLong)
        return [] if checked and self.inner.is_outdated(request, answer) else [answer]

    def _count_hit(self, request: Request[Any]) -> None:
        self._hits += 1
        origin = getattr(request, "origin", None)
        if self._served and origin:
            self.attempts_with_hits.add(Origin(origin.benchmark, origin.item_id, origin.sample))

    async def _ask(self, key: bytes, request: Request[Answer]) -> Answer | PromptTooLong:
        try:
            answer = await self._forward_or_too_long(request)
            if self._lasts(request, answer):
                self._unsaved[key] = encode(request, answer)
            # Answers that arrive together share one commit, and none is used before it is saved.
            await asyncio.sleep(self._next_commit - time.monotonic())
            if key in self._unsaved:
                self._save()
            return answer
        finally:
            del self._open[key]

    async def _forward_or_too_long(self, request: Request[Answer]) -> Answer | PromptTooLong:
        try:
            return await self.forward(request)
        except PromptTooLong as error:
            return error

    def _lasts(self, request: Request[Answer], answer: Answer | PromptTooLong) -> bool:
        if isinstance(answer, PromptTooLong):  # a server may come back with a larger window
            return not self._served
        return request.may_cache(answer)

    def _save(self) -> None:
        unsaved, self._unsaved = self._unsaved, {}
        if not unsaved:
            return
        start = time.monotonic()
        self.store.put(unsaved)
        if self._served:
            end = time.monotonic()
            self._next_commit = end + min(_COMMIT_SPACING * (end - start), _LONGEST_SPACING)
