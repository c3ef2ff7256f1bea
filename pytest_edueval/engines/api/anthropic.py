"""Anthropic's Messages API."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

from pydantic import BaseModel, ConfigDict

from pytest_edueval.core.capabilities import Capability
from pytest_edueval.core.engine import Engine
from pytest_edueval.core.errors import EngineError
from pytest_edueval.core.hashing import plain
from pytest_edueval.core.requests import (
    GenerateRequest,
    Message,
    Prompt,
    Sampling,
)
from pytest_edueval.core.settings import Given
from pytest_edueval.engines.api.credentials import Vendor
from pytest_edueval.engines.api.engine import ApiEngine, as_chat, provider_data
from pytest_edueval.engines.api.failures import Json
from pytest_edueval.engines.api.parameters import explicit_fields
from pytest_edueval.engines.api.reasoning import Completion
from pytest_edueval.engines.api.settings import AnthropicSettings
from pytest_edueval.engines.api.window import Fitted

# Later versions of the API reject temperature and top_p, whatever the model and the value.
_VERSION_WITH_SAMPLING = "2023-06-01"
_OUT_OF_TOKENS = ("max_tokens", "model_context_window_exceeded")
_KNOWN_ENDINGS = (None, "end_turn", "stop_sequence", "tool_use", *_OUT_OF_TOKENS)
_THINKING = ("thinking", "redacted_thinking")


class _Block(BaseModel):
    model_config = ConfigDict(extra="allow")

    type: str
    text: str = ""
    thinking: str = ""
    id: str | None = None
    name: str = ""
    input: Any = None


class _Usage(BaseModel):
    input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    output_tokens: int | None = None

    @property
    def prompt_tokens(self) -> int:
        parts = self.input_tokens, self.cache_creation_input_tokens, self.cache_read_input_tokens
        return sum(part or 0 for part in parts)


class _Answer(BaseModel):
    content: list[_Block]
    stop_reason: str | None = None
    usage: _Usage = _Usage()

    def blocks(self, *types: str) -> list[_Block]:
        return [block for block in self.content if block.type in types]


class AnthropicEngine(ApiEngine):
    """The engine for `anthropic:NAME`."""

    vendor = Vendor(
        "anthropic",
        "Anthropic",
        "https://api.anthropic.com",
        "ANTHROPIC_BASE_URL",
        "ANTHROPIC_API_KEY",
    )
    has_template = False

    def supports(self, capability: Capability) -> bool:
        return capability in ("generate", "tools")

    def remedy(self, capability: Capability) -> str:
        return (
            "Its API only chats, so choose a task or a protocol that generates a reply, as with "
            "--edueval-set mmlu.protocol=chat."
        )

    def _as_sent(self, prompt: Prompt) -> Prompt:
        return as_chat(prompt)

    def _headers(self, body: Json) -> Mapping[str, str]:
        samples = {"temperature", "top_p", "top_k"} & set(body)
        return {"anthropic-version": _VERSION_WITH_SAMPLING} if samples else {}

    async def _complete(self, request: GenerateRequest, fitted: Fitted) -> Completion:
        prompt = as_chat(request.prompt)
        body = {"messages": _messages(prompt), **self._fields(request.sampling)}
        if system := "\n\n".join(m.content for m in prompt if m.role == "system"):
            body["system"] = system
        if request.tools:
            body["tools"] = [_tool(tool) for tool in request.tools]
        answer, seconds = await self._post("/v1/messages", body, _Answer)
        # The API wants its signed thinking back, ahead of the calls that it led to.
        thinking = [block.model_dump(exclude_unset=True) for block in answer.blocks(*_THINKING)]
        calls = tuple(
            self._tool_call(b.name, b.input, b.id, {"thinking": None if at else thinking})
            for at, b in enumerate(answer.blocks("tool_use"))
        )
        if answer.stop_reason == "tool_use" and not calls:
            raise EngineError(f"{self.spec} ended its reply with a tool call, and sent none.")
        return Completion(
            text="".join(block.text for block in answer.blocks("text")),
            reasoning="\n\n".join(block.thinking for block in answer.blocks("thinking")),
            tool_calls=calls,
            out_of_tokens=answer.stop_reason in _OUT_OF_TOKENS,
            odd_ending=None if answer.stop_reason in _KNOWN_ENDINGS else answer.stop_reason,
            prompt_tokens=answer.usage.prompt_tokens,
            output_tokens=answer.usage.output_tokens or 0,
            seconds=seconds,
        )

    def _fields(self, sampling: Sampling) -> Json:
        explicit = explicit_fields(sampling)
        lacking = {
            "repetition_penalty": explicit.get("repetition_penalty", 1) != 1,
            "seed": sampling.seed is not None,
            "min_p": bool(explicit.get("min_p")),
        }
        for parameter, wanted in lacking.items():
            if wanted and parameter not in self._settings.omit:
                raise self._cannot_honour(parameter, "Anthropic's API has no such parameter")
        fields: Json = {"max_tokens": sampling.max_tokens}
        # 1 is the default of both, and some models take only one of them, or neither.
        fields |= {
            key: explicit[key] for key in ("temperature", "top_p") if explicit.get(key, 1) != 1
        }
        if "top_k" in explicit:
            fields["top_k"] = explicit["top_k"]
        # The API takes no stop string that is all white space.
        if stop := [string for string in sampling.stop if string.strip()]:
            fields["stop_sequences"] = stop
        if effort := self._settings.reasoning_effort:
            fields["output_config"] = {"effort": effort}
        return fields


def from_spec(name: Given, settings: Mapping[str, Any]) -> Engine:
    """The engine for `anthropic:NAME`."""
    return AnthropicEngine(name.value, name.base, AnthropicSettings(**settings))


def _messages(prompt: Sequence[Message]) -> list[Json]:
    """The results of one turn's calls share a user's message, and the system prompt has none."""
    messages: list[Json] = []
    for role, group in groupby(prompt, lambda message: message.role):
        if role == "tool":
            messages.append({"role": "user", "content": [_result(each) for each in group]})
        elif role != "system":
            messages += [{"role": role, "content": _content(each)} for each in group]
    return messages


def _content(message: Message) -> str | list[Json]:
    if not message.tool_calls:
        return message.content
    calls = message.tool_calls
    blocks = [block for call in calls for block in provider_data(call).get("thinking", ())]
    if message.content.strip():
        blocks.append({"type": "text", "text": message.content})
    return blocks + [
        {"type": "tool_use", "id": call.id, "name": call.name, "input": plain(call.arguments)}
        for call in calls
    ]


def _result(message: Message) -> Json:
    return {"type": "tool_result", "tool_use_id": message.tool_call_id, "content": message.content}


def _tool(schema: Mapping[str, Any]) -> Json:
    """One of OpenAI's schemas as Anthropic's. One that is Anthropic's already is left as it is."""
    function: Json = plain(schema.get("function", schema))
    if "input_schema" in function or function.get("type", "function") != "function":
        return function
    tool = {key: function[key] for key in ("name", "description", "strict") if function.get(key)}
    return tool | {"input_schema": {"type": "object", **(function.get("parameters") or {})}}
