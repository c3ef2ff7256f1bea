"""Counting tokens for a served model, whose API tells neither its window nor its tokenizer."""

import asyncio
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pytest_edueval.core.errors import (
    FatalEngineError,
    PromptTooLong,
    UsageError,
    explain,
    require_extra,
)
from pytest_edueval.core.requests import GenerateRequest, Prompt
from pytest_edueval.engines.chat_templates import resolve_template
from pytest_edueval.engines.checkpoints import Source, find_tokenizer
from pytest_edueval.engines.tokens import Codec, Ids, load_tokenizer

# The server's chat template may be shorter than the tokenizer's, as by a default system prompt.
_LEEWAY_SHARE, _LEEWAY_TOKENS = 0.1, 64


@dataclass(frozen=True)
class Fitted:
    """How a request fits the window."""

    max_tokens: int
    """What was asked for, or what the window has room for."""
    prompt_tokens: int = 0
    """The prompt's length as it is sent, or 0 if that is unknown."""
    kept_tokens: Ids | None = None
    """What to send in place of a text that has lost its start."""

    def was_cut_by_server(self, counted: int) -> bool:
        """Whether the server's count of the prompt's tokens is well below ours."""
        return 0 < counted < (1 - _LEEWAY_SHARE) * self.prompt_tokens - _LEEWAY_TOKENS


class Window:
    """The `tokenizer` and `context_length` that the user gave, if any.

    An engine makes one. The tokenizer loads when it is first needed.
    """

    def __init__(self, tokenizer: str | None, length: int | None, base: Path) -> None:
        if (tokenizer is None) != (length is None):
            raise UsageError("tokenizer and context_length only work together. Give both.")
        self._tokenizer = tokenizer
        self._length = length or 0
        self._base = base
        self._loading: asyncio.Future[Codec] | None = None

    def check(self) -> None:
        """Raise `UsageError` if the tokenizer cannot be found or loaded here."""
        if self._source:
            require_extra("hf", "transformers")

    def fingerprint(self) -> str | None:
        """The tokenizer's."""
        return self._source.fingerprint() if self._source else None

    async def codec(self) -> Codec | None:
        """The tokenizer, if one was given."""
        if self._source is None:
            return None
        if self._loading is None:
            self._loading = asyncio.ensure_future(asyncio.to_thread(self._load, self._source))
        return await asyncio.shield(self._loading)

    async def room(self, prompt: Prompt) -> int | None:
        """The tokens left after a prompt, below 0 if it overflows. None: unknown."""
        codec = await self.codec()
        return codec.room(prompt) if codec else None

    async def fit(self, request: GenerateRequest) -> Fitted:
        """Make a request fit, or raise `PromptTooLong`. Only plain text can lose its start."""
        wanted = request.sampling.max_tokens
        codec = await self.codec()
        room = codec.room(request.prompt) if codec else None
        if codec is None or room is None:
            return Fitted(wanted)
        if room < wanted and request.sampling.truncate and isinstance(request.prompt, str):
            job = codec.for_generation(request)
            return Fitted(job.limit, len(job.prompt), job.prompt if job.truncated else None)
        length = self._length - room
        if room < 1:
            raise PromptTooLong(
                f"the prompt needs {length + 1} tokens, and context_length is {self._length}."
            )
        return Fitted(min(wanted, room), length)

    @cached_property
    def _source(self) -> Source | None:
        return find_tokenizer(self._tokenizer, self._base) if self._tokenizer else None

    def _load(self, source: Source) -> Codec:
        try:
            tokenizer = load_tokenizer(source)
        except Exception as error:  # a tokenizer may raise anything
            problem = f"cannot load the tokenizer {self._tokenizer}: {explain(error)}"
            raise FatalEngineError(problem) from None
        # Without a template of its own, a conversation is at least as long as its messages.
        template = None if tokenizer.chat_template else resolve_template("plain")
        return Codec(tokenizer, window=self._length, template=template)
