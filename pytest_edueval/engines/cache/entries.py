"""Requests as keys, and answers as text. Both are part of the cache's format."""

import hashlib
import json
from dataclasses import MISSING, fields, is_dataclass, replace
from functools import cache
from typing import Any

from pydantic import TypeAdapter

from pytest_edueval.core.errors import PromptTooLong
from pytest_edueval.core.hashing import plain
from pytest_edueval.core.requests import Answer, Reply, Request

# Format 1 began with these kinds and fields, each at a fixed position of the key.
_FIRST_KINDS = ("generate", "options", "room")
_FIRST_MESSAGE_FIELDS = ("role", "content")
_FIRST_SAMPLING_FIELDS = (
    "max_tokens",
    "temperature",
    "top_p",
    "repetition_penalty",
    "stop",
    "seed",
)
_TOO_LONG = "too_long"


def key_of(request: Request[Any]) -> bytes:
    """A digest of every compared field. One at its default adds nothing, so old keys still hit."""
    parts = (
        _first_key(request) if request.kind in _FIRST_KINDS else [request.kind, _sparse(request)]
    )
    return hashlib.sha256(json.dumps(parts).encode()).digest()[:20]


def encode(request: Request[Answer], answer: Answer | PromptTooLong) -> str:
    """An answer as it is stored."""
    # Known without a model, a prompt that is too long lets a rerun drop the same examples.
    if isinstance(answer, PromptTooLong):
        return json.dumps({_TOO_LONG: str(answer)})
    stored = replace(answer, details=plain(answer.details)) if isinstance(answer, Reply) else answer
    return json.dumps({request.stored_as: _sparse(stored)}, default=float)


def decode(request: Request[Answer], text: str) -> Answer | PromptTooLong:
    """The answer that `encode` was given."""
    [(kind, value)] = json.loads(text).items()
    if kind == _TOO_LONG:
        return PromptTooLong(value)
    answer: Answer = _adapter(request.answer_type).validate_python(value)
    return answer


def _first_key(request: Any) -> list[Any]:
    prompt = request.prompt
    parts: list[Any] = [prompt if isinstance(prompt, str) else list(map(_message_key, prompt))]
    newer = _sparse_fields(request, without=("prompt", "sampling", "options"))
    if request.kind == "generate":
        how = request.sampling
        shape = [float(how.temperature), float(how.top_p), float(how.repetition_penalty)]
        parts += ["generate", how.max_tokens, *shape, how.stop, how.seed]
        if sampling := _sparse_fields(how, without=_FIRST_SAMPLING_FIELDS):
            newer["sampling"] = sampling
    elif request.kind == "options":
        parts += ["options", request.options]
    return [*parts, newer] if newer else parts


def _message_key(message: Any) -> list[Any]:
    newer = _sparse_fields(message, without=_FIRST_MESSAGE_FIELDS)
    return [message.role, message.content, *([newer] if newer else [])]


def _sparse(value: Any) -> Any:
    """`value` with each dataclass as a dictionary of the compared fields that are not default."""
    if is_dataclass(value):
        return _sparse_fields(value)
    return list(map(_sparse, value)) if isinstance(value, tuple) else value


def _sparse_fields(value: Any, without: tuple[str, ...] = ()) -> dict[str, Any]:
    kind: Any = type(value)
    return {
        name: _sparse(getattr(value, name))
        for name, default in _defaults(kind).items()
        if name not in without and (default is MISSING or getattr(value, name) != default)
    }


@cache
def _defaults(kind: Any) -> dict[str, Any]:
    return {
        field.name: field.default if field.default_factory is MISSING else field.default_factory()
        for field in fields(kind)
        if field.compare
    }


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)
