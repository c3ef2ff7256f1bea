"""The base of engines that add one thing to another engine."""

from collections.abc import Coroutine
from typing import Any, cast

from pytest_edueval.core.engine import Engine
from pytest_edueval.core.requests import (
    GenerateRequest,
    OptionScores,
    OptionsRequest,
    Reply,
    RoomRequest,
)

AnyRequest = GenerateRequest | OptionsRequest | RoomRequest


class Wrapper(Engine):
    def __init__(self, inner: Engine) -> None:
        self.inner = inner
        self.concurrency = inner.concurrency

    @property
    def spec(self) -> str:
        return self.inner.spec

    @property
    def name(self) -> str:
        return self.inner.name

    def service(self) -> str | None:
        return self.inner.service()

    async def answer(self, request: AnyRequest) -> Any:
        raise NotImplementedError

    async def generate(self, request: GenerateRequest) -> Reply:
        return cast(Reply, await self.answer(request))

    async def score_options(self, request: OptionsRequest) -> OptionScores:
        return cast(OptionScores, await self.answer(request))

    async def room(self, request: RoomRequest) -> int | None:
        return cast(int | None, await self.answer(request))

    async def close(self) -> None:
        await close_engine(self.inner)

    async def forward(self, request: AnyRequest) -> Any:
        work: Any
        if isinstance(request, GenerateRequest):
            work = self.inner.generate(request)
        elif isinstance(request, OptionsRequest):
            work = self.inner.score_options(request)
        else:
            work = self.inner.room(request)
        return await work if isinstance(work, Coroutine) else work


async def close_engine(engine: Engine) -> None:
    if isinstance(work := engine.close(), Coroutine):
        await work
