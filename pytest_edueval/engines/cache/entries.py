"""Requests as keys, and answers as text. Both are part of the cache's format."""

import hashlib
import json
from dataclasses import asdict
from typing import Any

from pytest_edueval.core.errors import PromptTooLong
from pytest_edueval.core.requests import GenerateRequest, OptionScores, OptionsRequest, Reply
from pytest_edueval.engines.wrapper import AnyRequest

Answer = Reply | OptionScores | PromptTooLong | int | None


def key_of(request: AnyRequest) -> bytes:
    prompt = request.prompt
    parts: list[Any] = [
        prompt if isinstance(prompt, str) else [[m.role, m.content] for m in prompt]
    ]
    if isinstance(request, GenerateRequest):
        how = request.sampling
        shape = [float(how.temperature), float(how.top_p), float(how.repetition_penalty)]
        parts += ["generate", how.max_tokens, *shape, how.stop, how.seed]
    elif isinstance(request, OptionsRequest):
        parts += ["options", request.options]
    return hashlib.sha256(json.dumps(parts).encode()).digest()[:20]


def encode(answer: Answer) -> str:
    if isinstance(answer, Reply):
        return json.dumps({"reply": asdict(answer)})
    if isinstance(answer, OptionScores):
        return json.dumps({"scores": asdict(answer)}, default=float)
    # Known without a model, a prompt that is too long lets a rerun drop the same examples.
    return json.dumps(
        {"too_long": str(answer)} if isinstance(answer, Exception) else {"room": answer}
    )


def decode(text: str) -> Answer:
    [(kind, value)] = json.loads(text).items()
    if kind == "reply":
        return Reply(**value)
    if kind == "scores":
        logprobs = value.pop("logprobs")
        return OptionScores(logprobs and tuple(logprobs), **value)
    return PromptTooLong(value) if kind == "too_long" else value
