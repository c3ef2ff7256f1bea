"""Both kinds of request, in terms of two things that a loaded model does with token ids."""

import asyncio
import math
from collections import defaultdict
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from typing import Protocol

from pytest_edueval.core.errors import PromptTooLong
from pytest_edueval.core.requests import GenerateRequest, OptionScores, OptionsRequest, Reply
from pytest_edueval.engines.tokens import Codec, Generation, Ids


class Backend(Protocol):
    window: int
    codec: Codec

    async def next_logprobs(self, prompt: Ids, tokens: Sequence[int]) -> dict[int, float]:
        """The log-probability of each of `tokens` as the next, however unlikely it is."""

    def stream(self, job: Generation) -> AsyncGenerator[tuple[Ids, bool], None]:
        """New tokens, and whether the last of them ends the text. Closing it stops the work."""


async def generate(backend: Backend, request: GenerateRequest) -> Reply:
    """Stop strings are watched here, since vLLM's own would apply within reasoning."""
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


async def score_options(backend: Backend, request: OptionsRequest) -> OptionScores:
    """One generated token for each distinct start of an option, so one in all for " A" to " D".

    vLLM's `prompt_logprobs` would bypass the prefix cache, and compute logits at every position.
    """
    scoring = backend.codec.for_scoring(request)
    context, options = scoring.context, scoring.options
    if (needed := len(context) + max(map(len, options))) > backend.window:
        raise PromptTooLong(
            f"the prompt needs {needed} tokens, and the model's window holds {backend.window}."
        )
    following: dict[tuple[int, ...], set[int]] = defaultdict(set)
    for option in options:
        for at, token in enumerate(option):
            following[tuple(option[:at])].add(token)

    async def after(start: tuple[int, ...]) -> dict[int, float]:
        return await backend.next_logprobs([*context, *start], sorted(following[start]))

    # The context goes first, so that the rest find it in the prefix cache.
    found: dict[tuple[int, ...], dict[int, float]] = {(): await after(())}
    rest = [start for start in following if start]
    found.update(zip(rest, await asyncio.gather(*map(after, rest)), strict=True))
    logprobs = tuple(
        math.fsum(found[tuple(option[:at])][token] for at, token in enumerate(option))
        for option in options
    )
    return OptionScores(logprobs, prompt_tokens=len(context))
