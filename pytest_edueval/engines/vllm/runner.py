"""What the engine needs of a started vLLM, and generating a reply with it."""

from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from typing import Protocol

from pytest_edueval.core.requests import GenerateRequest, Reply
from pytest_edueval.engines.tokens import Codec, Generation, Ids, Span

Logprobs = dict[int, float]
"""The log-probabilities of some tokens at one position. The likeliest token is among them."""


class Backend(Protocol):
    """A model that works on token ids. It takes requests in the order in which they are made."""

    window: int
    codec: Codec
    most_listed: int
    """How many of the likeliest tokens it can list at a position."""

    def shares(self, context: Ids) -> bool:
        """Whether requests that start with this context compute some of it only once."""

    async def next_logprobs(self, prompt: Ids, tokens: Sequence[int]) -> Logprobs:
        """The log-probability of each of `tokens` as the next, however unlikely it is."""

    async def span_logprobs(self, span: Span, listed: int = 1) -> list[Logprobs]:
        """For each scored token, its log-probability and those of the `listed` likeliest."""

    def stream(self, job: Generation) -> AsyncGenerator[tuple[Ids, bool], None]:
        """New tokens, and whether the last of them ends the text. Closing it stops the work."""


async def generate(backend: Backend, request: GenerateRequest) -> Reply:
    """Generate a reply. vLLM's own stop strings are not used, since they apply within reasoning."""
    codec, job = backend.codec, backend.codec.for_generation(request)
    output: Ids = []
    ended = False
    async with aclosing(backend.stream(job)) as stream:
        async for tokens, ended in stream:
            for token in tokens[:-1] if ended else tokens:
                output.append(token)
                if codec.has_stopped(job, output):
                    return codec.reply(job, output, ended=False)
            if ended:
                output.append(tokens[-1])
    return codec.reply(job, output, ended=ended)
