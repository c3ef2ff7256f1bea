"""What a tokenizer's files tell before it is loaded, and without importing transformers."""

import json
import math
from collections.abc import Mapping
from typing import Any

from pytest_edueval.core.replies import THINK
from pytest_edueval.core.requests import OptionsRequest, Request
from pytest_edueval.engines.chat_templates import built_in
from pytest_edueval.engines.checkpoints import Source
from pytest_edueval.engines.tokens.markers import own_markers

TOOLS_REMEDY = (
    "Its tokenizer needs a `response_template` that parses tool calls, and a chat template that "
    "takes tools. Name such a tokenizer with --edueval-model-arg tokenizer=DIR, or serve the "
    "model and use the openai engine."
)
_TEMPLATE_FILES = ("tokenizer_config.json", "chat_template.jinja")


def reading_revision(tokenizer: Source, template: str | None) -> tuple[str, ...]:
    """What an engine adds to its fingerprint for the way in which this model's replies are read.

    It is empty where they are read as in version 0.1, whose cached answers then still hit.
    """
    vocabulary = tokenizer.read("tokenizer.json") or tokenizer.read("tekken.json")
    texts = [vocabulary, *map(tokenizer.read, _TEMPLATE_FILES), (template or "").encode()]
    markers = own_markers(lambda token: any(token.encode() in text for text in texts))
    return ("own reasoning format",) if markers or _response_template(tokenizer) else ()


def may_be_within_reasoning(
    request: Request[Any], answer: Any, tokenizer: Source, template: str | None
) -> bool:
    """For `Engine.is_outdated`: version 0.1 scored options where a template had opened reasoning.

    The options then have little probability. Asked again, such a request is refused.
    """
    if not isinstance(request, OptionsRequest) or isinstance(request.prompt, str):
        return False
    if sum(map(math.exp, answer.logprobs or ())) > 0.5:
        return False
    if template:
        return THINK.opens in template
    return any(THINK.opens.encode() in tokenizer.read(name) for name in _TEMPLATE_FILES)


def parses_tool_calls(tokenizer: Source | Any, template: str | None) -> bool:
    """Whether a tokenizer, on disk or in memory, can parse its model's tool calls."""
    if isinstance(tokenizer, Source):
        response_template = _response_template(tokenizer)
    else:
        response_template = getattr(tokenizer, "response_template", None) or {}
    return "tool_calls" in response_template.get("fields", ()) and not built_in(template)


def _response_template(tokenizer: Source) -> Mapping[str, Any]:
    try:
        return dict(json.loads(tokenizer.read("tokenizer_config.json"))["response_template"])
    except (ValueError, LookupError, TypeError):  # a damaged file is reported when it is loaded
        return {}
