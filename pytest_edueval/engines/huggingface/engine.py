"""The handle on a transformers model, which loads it at the first request."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pytest_edueval.core.capabilities import Capability
from pytest_edueval.core.engine import Engine
from pytest_edueval.core.errors import FatalEngineError, UsageError, explain, require_extra
from pytest_edueval.core.garbage import heavy_import
from pytest_edueval.core.hashing import fingerprint, plain
from pytest_edueval.core.requests import (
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
from pytest_edueval.core.settings import Given
from pytest_edueval.engines.batcher import RequestBatcher, RequestGroup
from pytest_edueval.engines.chat_templates import resolve_template
from pytest_edueval.engines.checkpoints import Checkpoint, find_checkpoint
from pytest_edueval.engines.huggingface.devices import choose_dtype, expects_cpu, placed_on_cpu
from pytest_edueval.engines.huggingface.settings import RUN_SETTINGS, HfSettings
from pytest_edueval.engines.tokens import (
    TOOLS_REMEDY,
    Codec,
    load_tokenizer,
    may_be_within_reasoning,
    parses_tool_calls,
    reading_revision,
)

if TYPE_CHECKING:
    from pytest_edueval.engines.huggingface.runner import Runner

# Raise it with any change to this engine that could change an answer: cached ones are then unused.
_REVISION = 1


class HfEngine(Engine):
    """What the two sources of a model have in common.

    The first request, or `start`, loads the model into a `Runner` on the batcher's thread, where
    all requests are then served. `close` drops the runner, and a later request loads it again.
    """

    def __init__(self, settings: HfSettings, *, on_cpu: bool) -> None:
        # More than a batch of replies, so that there are prompts to refill it with.
        self.concurrency = 512 if on_cpu else 1024
        self._settings = settings
        self._template = resolve_template(settings.chat_template)
        self._batcher = RequestBatcher(self._serve)
        self._runner: Runner | None = None
        self._failure: str | None = None
        self._in_rounds = False
        self._notes: list[str] = []
        self.computed_tokens = 0

    async def start(self) -> None:
        await self._batcher.call(self._loaded)

    async def generate(self, request: GenerateRequest) -> Reply:
        return await self._batcher.submit(request)

    async def score_options(self, request: OptionsRequest) -> OptionScores:
        return await self._batcher.submit(request)

    async def score_text(self, request: TextRequest) -> TextScore:
        return await self._batcher.submit(request)

    async def render_chat(self, request: RenderRequest) -> str:
        return await self._batcher.submit(request)

    async def room(self, request: RoomRequest) -> int | None:
        return await self._batcher.submit(request)

    def supports(self, capability: Capability) -> bool:
        if capability == "tools":
            return parses_tool_calls(self._tokenizer_source, self._template)
        return capability == "token_distributions" or super().supports(capability)

    def remedy(self, capability: Capability) -> str:
        return TOOLS_REMEDY if capability == "tools" else ""

    def vocabulary(self) -> str:
        try:
            return Codec(self._tokenizer, window=None).vocabulary
        except Exception as error:  # a tokenizer may raise anything
            raise UsageError(
                f"cannot load the tokenizer of {self.spec}: {explain(error)}"
            ) from None

    def expect_rounds(self) -> None:
        self._in_rounds = True

    def run_notes(self) -> Sequence[str]:
        return tuple(self._notes)

    def public_settings(self) -> dict[str, Any]:
        return dict(plain(self._settings.given_settings()))

    async def close(self) -> None:
        await self._batcher.close()
        self._runner = self._failure = None
        self._in_rounds = False

    @property
    def _tokenizer(self) -> Any:
        raise NotImplementedError

    @property
    def _tokenizer_source(self) -> Any:
        """The tokenizer's files, where it has any, which tell about it without loading it."""
        return self._tokenizer

    def _load(self) -> tuple[Any, Any]:
        """The model and its tokenizer."""
        raise NotImplementedError

    def _serve(self, group: RequestGroup) -> None:
        self._loaded().serve(group, in_rounds=self._in_rounds)

    def _count(self, tokens: int) -> None:
        self.computed_tokens = (self.computed_tokens or 0) + tokens

    def _loaded(self) -> Runner:
        if self._runner is None and self._failure is None:
            try:
                with heavy_import("transformers.modeling_utils"):
                    from pytest_edueval.engines.huggingface.runner import Runner

                self._runner = Runner(*self._load(), self._settings, self._template, self._count)
                self._notes = self._runner.notes
            except Exception as error:  # whatever it is, trying again for each item would not help
                self._failure = f"cannot load {self.spec}: {explain(error)}"
        if self._runner is None:
            raise FatalEngineError(self._failure)
        return self._runner


class CheckpointEngine(HfEngine):
    """A model in a folder, in a GGUF file or on the Hub. Its files are found at `check`."""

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
            for found in ("_checkpoint", "_weights", "_later_parts", "_tokenizer"):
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
            *self._later_parts,
        )

    def is_outdated(self, request: Request[Any], answer: Any) -> bool:
        return may_be_within_reasoning(request, answer, self._checkpoint.tokenizer, self._template)

    def public_settings(self) -> dict[str, Any]:
        return {**super().public_settings(), "dtype": self._dtype}

    async def close(self) -> None:
        await super().close()
        self._closed = True

    @cached_property
    def _later_parts(self) -> list[object]:
        """Parts of the fingerprint that most models lack, so that their older answers still hit."""
        parts: list[object] = [*reading_revision(self._checkpoint.tokenizer, self._template)]
        if self._settings.add_bos_token is not None:
            parts.append(("bos", self._settings.add_bos_token))
        # Version 0.1 padded this family's prompts on the left, which changed its replies.
        if self._checkpoint.model.read_marker().get("model_type") == "minimax":
            parts.append("unpadded")
        return parts

    @cached_property
    def _tokenizer(self) -> Any:
        trusted = self._settings.trust_remote_code
        return load_tokenizer(self._checkpoint.tokenizer, trust_remote_code=trusted)

    @property
    def _tokenizer_source(self) -> Any:
        return self._checkpoint.tokenizer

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
            gguf=True,
        )
        if checkpoint.model.is_gguf:
            require_extra("hf", "gguf")
        if checkpoint.adapter:
            require_extra("hf", "peft")
        return checkpoint

    @cached_property
    def _weights(self) -> str:
        return self._checkpoint.fingerprint()

    def _load(self) -> tuple[Any, Any]:
        from pytest_edueval.engines.huggingface.loading import load_model

        settings, expected = self._settings, self._weights
        if self._gpus > 1 and settings.device == "auto" and not settings.device_map:
            settings = settings.with_settings({"device_map": "auto"})
        loaded = load_model(self._checkpoint, settings, self._workers), self._tokenizer
        self._checkpoint.require_unchanged(expected)
        return loaded


class InMemoryEngine(HfEngine):
    """A model that its owner may go on training, so it has no fingerprint."""

    def __init__(self, model: Any, tokenizer: Any, settings: HfSettings) -> None:
        super().__init__(settings, on_cpu=all(weight.is_cpu for weight in model.parameters()))
        self._pair = model, tokenizer

    @property
    def spec(self) -> str:
        return f"hf:{type(self._pair[0]).__name__} in memory"

    def public_settings(self) -> dict[str, Any]:
        dtype = next(self._pair[0].parameters()).dtype
        return {**super().public_settings(), "dtype": str(dtype).removeprefix("torch.")}

    @property
    def _tokenizer(self) -> Any:
        return self._pair[1]

    def _load(self) -> tuple[Any, Any]:
        return self._pair


def from_spec(name: Given, settings: Mapping[str, Any]) -> Engine:
    """The engine for `hf:NAME`."""
    return CheckpointEngine(name.value, name.base, HfSettings(**settings))


def from_python(model: Any, tokenizer: Any, settings: dict[str, Any]) -> Engine:
    """The engine that `hf(...)` returns."""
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
