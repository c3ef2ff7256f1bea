"""Tool calls as every engine returns them: never dropped, and with ids that a rerun repeats."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import replace

from pytest_edueval.core.hashing import fingerprint
from pytest_edueval.core.messages import ToolCall, prompt_to_wire
from pytest_edueval.core.requests import GenerateRequest

# Mistral's chat templates accept no other length.
_ID_LENGTH = 9


def parse_call(name: str, arguments: object, call_id: str = "") -> ToolCall:
    """A call whose arguments are a mapping or JSON text. Any others are kept as `unparsed`."""
    if isinstance(arguments, Mapping):
        return ToolCall(name, dict(arguments), id=call_id)
    if arguments is None:
        return ToolCall(name, id=call_id)
    text = arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
    try:
        # Some servers send no text at all for a tool that has no parameters.
        parsed = json.loads(text.strip() or "{}")
    except (ValueError, RecursionError):
        parsed = None
    if isinstance(parsed, dict):
        return ToolCall(name, parsed, id=call_id)
    return ToolCall(name, id=call_id, unparsed=text)


def with_stable_ids(calls: Iterable[ToolCall], request: GenerateRequest) -> tuple[ToolCall, ...]:
    """The calls, where each that has no id gets one from the request and its position.

    An id is part of the next turn's prompt, so a random one would miss the cache.
    """
    stable = []
    for position, call in enumerate(calls):
        digest = fingerprint(prompt_to_wire(request.prompt), request.sampling.seed, position)
        stable.append(replace(call, id=call.id or digest[:_ID_LENGTH]))
    return tuple(stable)
