"""Anthropic's Messages API."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel

from pytest_edueval.core.engine import Engine, cannot_score
from pytest_edueval.core.errors import FatalEngineError
from pytest_edueval.core.requests import Message, OptionScores, OptionsRequest, Prompt, Sampling
from pytest_edueval.core.settings import Given
from pytest_edueval.engines.api.client import Json
from pytest_edueval.engines.api.credentials import Vendor
from pytest_edueval.engines.api.engine import ApiEngine, Said
from pytest_edueval.engines.api.settings import AnthropicSettings

# Later versions of the API reject temperature and top_p, whatever the model and the value.
_VERSION_WITH_SAMPLING = "2023-06-01"
_OUT_OF_TOKENS = ("max_tokens", "model_context_window_exceeded")


class _Block(BaseModel):
    type: str
    text: str = ""
    thinking: str = ""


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


class AnthropicEngine(ApiEngine):
    vendor = Vendor(
        "anthropic",
        "AsyncAnthropic",
        "https://api.anthropic.com",
        "ANTHROPIC_BASE_URL",
        "ANTHROPIC_API_KEY",
    )

    async def score_options(self, request: OptionsRequest) -> OptionScores:
        why = "its API gives no log-probabilities"
        raise FatalEngineError(cannot_score(self.spec, request, why))

    def _as_sent(self, prompt: Prompt) -> Prompt:
        return (Message("user", prompt),) if isinstance(prompt, str) else prompt

    def _headers(self, body: Json) -> Mapping[str, str]:
        samples = {"temperature", "top_p", "top_k"} & set(body)
        return {"anthropic-version": _VERSION_WITH_SAMPLING} if samples else {}

    async def _complete(self, prompt: Prompt, sampling: Sampling) -> Said:
        assert not isinstance(prompt, str)
        body: dict[str, Any] = {"messages": [m.to_wire() for m in prompt if m.role != "system"]}
        if system := "\n\n".join(m.content for m in prompt if m.role == "system"):
            body["system"] = system
        answer = await self._post("/v1/messages", body | self._fields(sampling), _Answer)
        return Said(
            "".join(block.text for block in answer.content if block.type == "text"),
            "\n\n".join(block.thinking for block in answer.content if block.type == "thinking"),
            answer.stop_reason in _OUT_OF_TOKENS,
            answer.usage.prompt_tokens,
            answer.usage.output_tokens or 0,
        )

    def _fields(self, sampling: Sampling) -> Json:
        lacking = {
            "repetition_penalty": sampling.repetition_penalty != 1,
            "seed": sampling.seed is not None,
        }
        for parameter, wanted in lacking.items():
            if wanted and parameter not in self._settings.omit:
                raise self._cannot_honour(parameter, "Anthropic's API has no such parameter")
        fields: Json = {"max_tokens": sampling.max_tokens}
        # 1 is the default of both, and some models take only one of them, or neither.
        if sampling.temperature != 1:
            fields["temperature"] = sampling.temperature
        if sampling.top_p != 1:
            fields["top_p"] = sampling.top_p
        # The API takes no stop string that is all white space.
        if stop := [string for string in sampling.stop if string.strip()]:
            fields["stop_sequences"] = stop
        if effort := self._settings.reasoning_effort:
            fields["output_config"] = {"effort": effort}
        return fields


def from_spec(name: Given, settings: Mapping[str, Any]) -> Engine:
    return AnthropicEngine(name.value, name.base, AnthropicSettings(**settings))
