"""The base of engines that add one thing to another engine."""

from collections.abc import Coroutine
from typing import Any

from pytest_edueval.core.capabilities import Capability
from pytest_edueval.core.engine import Engine
from pytest_edueval.core.requests import (
    Answer,
    GenerateRequest,
    OptionScores,
    OptionsRequest,
    RenderRequest,
    Reply,
    Request,
    RoomRequest,
    TextRequest,
    TextScore,
)


class Wrapper(Engine):
    """Sends every request through `answer`, from which a subclass calls `forward`."""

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

    def supports(self, capability: Capability) -> bool:
        return self.inner.supports(capability)

    def remedy(self, capability: Capability) -> str:
        return self.inner.remedy(capability)

    def is_outdated(self, request: Request[Any], answer: Any) -> bool:
        return self.inner.is_outdated(request, answer)

    async def answer(self, request: Request[Answer]) -> Answer:
        """Answer a request of any kind."""
        raise NotImplementedError

    async def forward(self, request: Request[Answer]) -> Answer:
        """The inner engine's answer, checked."""
        work = getattr(self.inner, request.method)(request)
        return request.checked(await work if isinstance(work, Coroutine) else work)

    async def generate(self, request: GenerateRequest) -> Reply:
        return await self.answer(request)

    async def score_options(self, request: OptionsRequest) -> OptionScores:
        return await self.answer(request)

    async def score_text(self, request: TextRequest) -> TextScore:
        return await self.answer(request)

    async def room(self, request: RoomRequest) -> int | None:
        return await self.answer(request)

    async def render_chat(self, request: RenderRequest) -> str:
        return await self.answer(request)

    async def close(self) -> None:
        await close_engine(self.inner)


async def close_engine(engine: Engine) -> None:
    """Close an engine, whose `close` may be a plain function."""
    if isinstance(work := engine.close(), Coroutine):
        await work
