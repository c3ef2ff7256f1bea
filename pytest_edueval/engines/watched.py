"""Starting an engine at its first request, and telling how long it has been silent since."""

import asyncio
import time
from dataclasses import replace
from typing import cast

from pytest_edueval.core.engine import Engine
from pytest_edueval.core.errors import FatalEngineError, explain
from pytest_edueval.core.requests import Answer, Reply, Request
from pytest_edueval.engines.wrapper import Wrapper


class Watched(Wrapper):
    """A run puts one around each engine. It starts the engine once, and times each reply."""

    def __init__(self, inner: Engine) -> None:
        super().__init__(inner)
        self._starting: asyncio.Future[str | None] | None = None
        self._open = 0
        self._heard = time.monotonic()

    @property
    def silent_seconds(self) -> float:
        """For how long it has owed an answer and given none. Loading does not count."""
        return time.monotonic() - self._heard if self._open else 0.0

    @property
    def idle_seconds(self) -> float:
        """For how long nothing has been asked of it."""
        loading = self._starting and not self._starting.done()
        return 0.0 if self._open or loading else time.monotonic() - self._heard

    async def answer(self, request: Request[Answer]) -> Answer:
        if self._starting is None:
            self._starting = asyncio.ensure_future(self._start())
        if not self._starting.done():
            await asyncio.shield(self._starting)
        if failure := self._starting.result():
            raise FatalEngineError(failure)
        asked = time.monotonic()
        if not self._open:
            self._heard = asked
        self._open += 1
        try:
            answer = await self.forward(request)
        except SystemExit as error:
            raise FatalEngineError(f"{self.spec} called sys.exit({error.code!r}).") from None
        finally:
            self._open -= 1
            self._heard = time.monotonic()
        if isinstance(answer, Reply) and answer.seconds is None:
            return cast(Answer, replace(answer, seconds=self._heard - asked))
        return answer

    async def close(self) -> None:
        if self._starting:
            self._starting.cancel()
        await super().close()

    async def _start(self) -> str | None:
        try:
            await self.inner.start()
        except FatalEngineError as error:
            return str(error)
        except (Exception, SystemExit) as error:  # trying again for each item would not help
            return f"cannot load {self.spec}: {explain(error)}"
        return None
