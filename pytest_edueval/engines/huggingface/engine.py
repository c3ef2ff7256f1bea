"""The handle on a transformers model, which loads it at the first request."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from pytest_edueval.core.engine import Engine
from pytest_edueval.core.errors import FatalEngineError, UsageError, explain, require_extra
from pytest_edueval.core.hashing import fingerprint, plain
from pytest_edueval.core.requests import GenerateRequest, OptionScores, OptionsRequest, Reply
from pytest_edueval.core.settings import Given
from pytest_edueval.engines.chat_templates import resolve_template
from pytest_edueval.engines.checkpoints import Checkpoint, find_checkpoint
from pytest_edueval.engines.huggingface.settings import RUN_SETTINGS, HfSettings
from pytest_edueval.engines.waves import Answer, Request, Waves

if TYPE_CHECKING:
    from pytest_edueval.engines.huggingface.runner import Runner


class HfEngine(Engine):
    """What the two sources of a model have in common."""

    concurrency = 512

    def __init__(self, settings: HfSettings) -> None:
        self._settings = settings
        self._template = resolve_template(settings.chat_template)
        self._waves = Waves(self._serve)
        self._runner: Runner | None = None
        self._failure: str | None = None

    async def generate(self, request: GenerateRequest) -> Reply:
        return cast(Reply, await self._waves.submit(request))

    async def score_options(self, request: OptionsRequest) -> OptionScores:
        return cast(OptionScores, await self._waves.submit(request))

    def public_settings(self) -> dict[str, Any]:
        loaded = self._runner.describe() if self._runner else {}
        return {**plain(self._settings.given_settings()), **loaded}

    async def close(self) -> None:
        await self._waves.close()
        self._runner = self._failure = None

    def _load(self) -> tuple[Any, Any]:
        """The model and its tokenizer."""
        raise NotImplementedError

    def _serve(
        self, requests: Sequence[Request], stop: threading.Event
    ) -> Iterator[tuple[int, Answer]]:
        if self._runner is None and self._failure is None:
            try:
                from pytest_edueval.engines.huggingface.runner import Runner

                self._runner = Runner(*self._load(), self._settings, self._template)
            except Exception as error:  # whatever it is, trying again for each item would not help
                self._failure = f"cannot load {self.spec}: {explain(error)}"
        if self._runner is None:
            raise FatalEngineError(self._failure)
        return self._runner.serve(requests, stop)


class CheckpointEngine(HfEngine):
    def __init__(self, name: str, base: Path, settings: HfSettings) -> None:
        super().__init__(settings)
        if settings.device_map and settings.device != "auto":
            raise UsageError("give either device or device_map, not both.")
        self._name = name
        self._base = base

    @property
    def spec(self) -> str:
        return f"hf:{self._name}"

    def check(self) -> None:
        self._checkpoint.model.read_marker()

    def fingerprint(self) -> str:
        settings = self._settings
        return fingerprint(
            "hf",
            self._weights,
            self._template,
            settings.chat_template_args,
            settings.context_length,
            settings.dtype,
        )

    @cached_property
    def _checkpoint(self) -> Checkpoint:
        require_extra("hf", "torch", "transformers", "accelerate")
        settings = self._settings
        checkpoint = find_checkpoint(
            self._name,
            self._base,
            revision=settings.revision,
            adapter=settings.adapter,
            tokenizer=settings.tokenizer,
        )
        if checkpoint.adapter:
            require_extra("hf", "peft")
        return checkpoint

    @cached_property
    def _weights(self) -> str:
        return self._checkpoint.fingerprint()

    def _load(self) -> tuple[Any, Any]:
        from pytest_edueval.engines.huggingface.loading import load_checkpoint

        return load_checkpoint(self._checkpoint, self._settings)


class InMemoryEngine(HfEngine):
    """A model that its owner may go on training, so it has no fingerprint."""

    def __init__(self, model: Any, tokenizer: Any, settings: HfSettings) -> None:
        super().__init__(settings)
        self._pair = model, tokenizer

    @property
    def spec(self) -> str:
        return f"hf:{type(self._pair[0]).__name__} in memory"

    def _load(self) -> tuple[Any, Any]:
        return self._pair


def from_spec(name: Given, settings: Mapping[str, Any]) -> Engine:
    return CheckpointEngine(name.value, name.base, HfSettings(**settings))


def from_python(model: Any, tokenizer: Any, settings: dict[str, Any]) -> Engine:
    if isinstance(model, str | os.PathLike):
        if tokenizer is not None:
            settings = {**settings, "tokenizer": os.fspath(tokenizer)}
        return from_spec(Given(os.fspath(model), Path.cwd()), settings)
    if tokenizer is None:
        raise UsageError("a model held in memory needs its tokenizer: hf(model, tokenizer).")
    checked = HfSettings(**settings)
    if loading := sorted(set(settings) - RUN_SETTINGS):
        raise UsageError(f"{loading[0]} is for loading a model, and this one is already in memory.")
    return InMemoryEngine(model, tokenizer, checked)
