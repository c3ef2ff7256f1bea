"""Counting tokens for a served model, whose API tells neither its window nor its tokenizer."""

import asyncio
from functools import cached_property
from pathlib import Path

from pytest_edueval.core.errors import FatalEngineError, UsageError, explain, require_extra
from pytest_edueval.core.requests import Prompt
from pytest_edueval.engines.chat_templates import resolve_template
from pytest_edueval.engines.checkpoints import Source, find_tokenizer
from pytest_edueval.engines.tokens import Codec


class Window:
    def __init__(self, tokenizer: str | None, length: int | None, base: Path) -> None:
        if (tokenizer is None) != (length is None):
            raise UsageError("tokenizer and context_length only work together. Give both.")
        self._tokenizer = tokenizer
        self._length = length
        self._base = base
        self._loading: asyncio.Future[Codec] | None = None

    def check(self) -> None:
        if self._source:
            require_extra("hf", "transformers")

    def fingerprint(self) -> str | None:
        return self._source.fingerprint() if self._source else None

    async def room(self, prompt: Prompt) -> int | None:
        if self._source is None:
            return None
        if self._loading is None:
            self._loading = asyncio.ensure_future(asyncio.to_thread(self._load, self._source))
        return (await asyncio.shield(self._loading)).room(prompt)

    @cached_property
    def _source(self) -> Source | None:
        return find_tokenizer(self._tokenizer, self._base) if self._tokenizer else None

    def _load(self, source: Source) -> Codec:
        from transformers import AutoTokenizer

        try:
            tokenizer = AutoTokenizer.from_pretrained(
                source.location, revision=source.commit, trust_remote_code=False
            )
        except Exception as error:  # a tokenizer may raise anything
            problem = f"cannot load the tokenizer {self._tokenizer}: {explain(error)}"
            raise FatalEngineError(problem) from None
        # Without a template of its own, a conversation is at least as long as its messages.
        template = None if tokenizer.chat_template else resolve_template("plain")
        return Codec(tokenizer, window=self._length, template=template)
