"""The handle on a transformers model, which loads it at the first request."""

from __future__ import annotations

import os
from collections.abc import Mapping
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from pytest_edueval.core.engine import Engine
from pytest_edueval.core.errors import FatalEngineError, UsageError, explain, require_extra
from pytest_edueval.core.garbage import heavy_import
from pytest_edueval.core.hashing import fingerprint, plain
from pytest_edueval.core.requests import (
    GenerateRequest,
    OptionScores,
    OptionsRequest,
    Reply,
    RoomRequest,
)
from pytest_edueval.core.settings import Given
from pytest_edueval.engines.chat_templates import resolve_template
from pytest_edueval.engines.checkpoints import Checkpoint, find_checkpoint
from pytest_edueval.engines.huggingface.devices import choose_dtype, expects_cpu, placed_on_cpu
from pytest_edueval.engines.huggingface.settings import RUN_SETTINGS, HfSettings
from pytest_edueval.engines.waves import Answers, Wave, Waves

if TYPE_CHECKING:
    from pytest_edueval.engines.huggingface.runner import Runner

# Raise it with any change to this engine that could change an answer: cached ones are then unused.
_REVISION = 1


class HfEngine(Engine):
    """What the two sources of a model have in common."""

    _lent = False

    def __init__(self, settings: HfSettings, *, on_cpu: bool) -> None:
        # More than a batch of replies, so that there are prompts to refill it with.
        self.concurrency = 512 if on_cpu else 1024
        self._settings = settings
        self._template = resolve_template(settings.chat_template)
        self._waves = Waves(self._serve)
        self._runner: Runner | None = None
        self._failure: str | None = None

    async def start(self) -> None:
        await self._waves.call(self._loaded)

    async def generate(self, request: GenerateRequest) -> Reply:
        return cast(Reply, await self._waves.submit(request))

    async def score_options(self, request: OptionsRequest) -> OptionScores:
        return cast(OptionScores, await self._waves.submit(request))

    async def room(self, request: RoomRequest) -> int | None:
        return cast(int | None, await self._waves.submit(request))

    def public_settings(self) -> dict[str, Any]:
        return dict(plain(self._settings.given_settings()))

    async def close(self) -> None:
        await self._waves.close()
        self._runner = self._failure = None

    def _load(self) -> tuple[Any, Any]:
        """The model and its tokenizer."""
        raise NotImplementedError

    def _serve(self, wave: Wave) -> Answers:
        return self._loaded().serve(wave)

    def _loaded(self) -> Runner:
        if self._runner is None and self._failure is None:
            try:
                with heavy_import("transformers.modeling_utils"):
                    from pytest_edueval.engines.huggingface.runner import Runner

                self._runner = Runner(
                    *self._load(), self._settings, self._template, lent=self._lent
                )
            except Exception as error:  # whatever it is, trying again for each item would not help
                self._failure = f"cannot load {self.spec}: {explain(error)}"
        if self._runner is None:
            raise FatalEngineError(self._failure)
        return self._runner


class CheckpointEngine(HfEngine):
    def __init__(self, name: str, base: Path, settings: HfSettings) -> None:
        super().__init__(settings, on_cpu=expects_cpu(settings))
        if settings.device_map and settings.device != "auto":
            raise UsageError("give either device or device_map, not both.")
        self._name = name
        self._base = base
        self._workers, self._gpus = 1, 0
        self._closed = False
        self.uses_gpus = not placed_on_cpu(settings) and settings.device != "mps"

    @property
    def spec(self) -> str:
        return f"hf:{self._name}"

    def check(self) -> None:
        if self._closed:  # a new run, and the folder may hold new weights
            for found in ("_checkpoint", "_weights"):
                vars(self).pop(found, None)
            self._closed = False
        self._checkpoint.model.read_marker()

    def share(self, workers: int, gpus: int) -> None:
        self._workers, self._gpus = workers, gpus

    def fingerprint(self) -> str:
        settings = self._settings
        libraries = ["transformers", *(["peft"] if self._checkpoint.adapter else [])]
        return fingerprint(
            "hf",
            _REVISION,
            [version(library) for library in libraries],
            self._weights,
            self._dtype,
            self._template,
            settings.chat_template_args or None,
            settings.context_length,
            settings.attn_implementation,
            settings.trust_remote_code,
        )

    def public_settings(self) -> dict[str, Any]:
        return {**super().public_settings(), "dtype": self._dtype}

    async def close(self) -> None:
        await super().close()
        self._closed = True

    @property
    def _dtype(self) -> str:
        return choose_dtype(self._settings, self._checkpoint.model.read_marker())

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

        settings, expected = self._settings, self._weights
        if self._gpus > 1 and settings.device == "auto" and not settings.device_map:
            settings = settings.with_settings({"device_map": "auto"})
        loaded = load_checkpoint(self._checkpoint, settings, self._workers)
        self._checkpoint.require_unchanged(expected)
        return loaded


class InMemoryEngine(HfEngine):
    """A model that its owner may go on training, so it has no fingerprint."""

    _lent = True

    def __init__(self, model: Any, tokenizer: Any, settings: HfSettings) -> None:
        super().__init__(settings, on_cpu=all(weight.is_cpu for weight in model.parameters()))
        self._pair = model, tokenizer

    @property
    def spec(self) -> str:
        return f"hf:{type(self._pair[0]).__name__} in memory"

    def public_settings(self) -> dict[str, Any]:
        dtype = next(self._pair[0].parameters()).dtype
        return {**super().public_settings(), "dtype": str(dtype).removeprefix("torch.")}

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
    if not hasattr(model, "parameters"):
        raise UsageError(f"hf() takes a name, a folder or a model, not a {type(model).__name__}.")
    checked = HfSettings(**settings)
    if loading := sorted(set(settings) - RUN_SETTINGS):
        raise UsageError(f"{loading[0]} is for loading a model, and this one is already in memory.")
    return InMemoryEngine(model, tokenizer, checked)
