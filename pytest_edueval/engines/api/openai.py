"""OpenAI's chat and text completions, which most model servers also speak."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pytest_edueval.core.capabilities import Capability
from pytest_edueval.core.engine import Engine
from pytest_edueval.core.errors import EngineError, FatalEngineError
from pytest_edueval.core.hashing import plain
from pytest_edueval.core.requests import (
    GenerateRequest,
    Message,
    OptionScores,
    OptionsRequest,
    Prompt,
    Request,
    Sampling,
    TextRequest,
    TextScore,
)
from pytest_edueval.core.settings import Given
from pytest_edueval.engines.api.completions import Answer, ChatCompletion, TextCompletion, Usage
from pytest_edueval.engines.api.credentials import Vendor
from pytest_edueval.engines.api.engine import ApiEngine, as_chat, provider_data
from pytest_edueval.engines.api.failures import Json
from pytest_edueval.engines.api.parameters import CHAT, explicit_fields
from pytest_edueval.engines.api.reasoning import Completion
from pytest_edueval.engines.api.scoring import Scorer
from pytest_edueval.engines.api.settings import OpenAiSettings
from pytest_edueval.engines.api.window import Fitted
from pytest_edueval.engines.tokens import Ids

_MOST_STOPS = 4
_OUT_OF_TOKENS = ("length", "model_length")
_CALLED = ("tool_calls", "function_call")
_KNOWN_ENDINGS = (None, "", "stop", "eos", "eos_token", "stop_sequence", *_CALLED, *_OUT_OF_TOKENS)
# What DeepSeek and OpenRouter want back in a message that has calls.
_RESENT = {"reasoning_content", "reasoning_details"}
# Options that are all less likely than this were probably read where reasoning began.
_NEGLIGIBLE = -9.0


class OpenAiEngine(ApiEngine):
    """The engine for `openai:NAME`."""

    vendor = Vendor(
        "openai", "OpenAI", "https://api.openai.com/v1", "OPENAI_BASE_URL", "OPENAI_API_KEY"
    )
    has_template = True
    _settings: OpenAiSettings

    def __init__(self, model: str, base: Path, settings: OpenAiSettings) -> None:
        super().__init__(model, base, settings)
        self._scorer = Scorer(self.spec, self._ask, settings.top_logprobs)

    def supports(self, capability: Capability) -> bool:
        if capability == "score_text":
            only_chats = self._settings.endpoint == "chat" or self._settings.reasoning_effort
            return not (only_chats or self._is_vendors)
        return capability in ("generate", "score_options", "tools")

    def remedy(self, capability: Capability) -> str:
        if capability == "score_text":
            return (
                "That takes a server whose /completions echoes log-probabilities, such as vLLM's, "
                "and neither endpoint=chat nor reasoning_effort. Or choose a task that generates."
            )
        return "A server does not reveal that. Load the weights with hf: or vllm:."

    def is_outdated(self, request: Request[Any], answer: Any) -> bool:
        """0.1 also scored options at the start of a chat's reasoning."""
        if isinstance(request, OptionsRequest) and answer.logprobs:
            is_chat = not isinstance(self._as_sent(request.prompt), str)
            return is_chat and max(answer.logprobs) < _NEGLIGIBLE
        return super().is_outdated(request, answer)

    async def score_options(self, request: OptionsRequest) -> OptionScores:
        prompt = self._as_sent(request.prompt)
        await self._window.fit(GenerateRequest(prompt, Sampling(max_tokens=1)))
        with self._counting_refusals():
            return await self._scorer.options(request, prompt)

    async def score_text(self, request: TextRequest) -> TextScore:
        codec = await self._window.codec()
        with self._counting_refusals():
            return await self._scorer.text(request, codec)

    def _as_sent(self, prompt: Prompt) -> Prompt:
        return as_chat(prompt) if self._settings.endpoint == "chat" else prompt

    async def _complete(self, request: GenerateRequest, fitted: Fitted) -> Completion:
        fields = self._fields(request.sampling)
        if request.tools:
            fields["tools"] = [_tool(tool) for tool in request.tools]
        choice, usage, seconds = await self._ask(fitted.kept_tokens or request.prompt, fields)
        message, ending = choice.message, choice.finish_reason
        calls = []
        for at, call in enumerate(message.calls):
            resend = {
                "call": call.model_dump(include={"extra_content"}, exclude_none=True),
                "message": None if at else message.model_dump(include=_RESENT, exclude_none=True),
            }
            name, arguments = call.function.name, call.function.arguments
            calls.append(self._tool_call(name, arguments, call.id, resend))
        if ending in _CALLED and not calls:
            raise EngineError(f"{self.spec} ended its reply with a tool call, and sent none.")
        return Completion(
            text=message.text,
            reasoning=message.reasoning_content or message.reasoning or "",
            tool_calls=tuple(calls),
            out_of_tokens=ending in _OUT_OF_TOKENS,
            odd_ending=None if ending in _KNOWN_ENDINGS else ending,
            prompt_tokens=usage.prompt_tokens or 0,
            output_tokens=usage.completion_tokens or 0,
            seconds=seconds,
        )

    def _fields(self, sampling: Sampling) -> Json:
        # top_p is sent even at 1, since some servers have another default.
        fields: Json = {"max_tokens": sampling.max_tokens, **explicit_fields(sampling)}
        if sampling.seed is not None:
            fields["seed"] = sampling.seed
        if sampling.stop:
            fields["stop"] = list(sampling.stop[:_MOST_STOPS])
        penalty = fields.pop("repetition_penalty", None)
        if penalty is None or "repetition_penalty" in self._settings.omit:
            return fields
        if field := self._settings.repetition_penalty_field:
            fields[field] = penalty
        elif penalty != 1:
            raise self._cannot_honour(
                "repetition_penalty",
                "OpenAI's protocol has none, and servers ignore fields that they do not know",
                otherwise="If yours has one, name it: --edueval-model-arg repetition_penalty_field="
                "repetition_penalty for vLLM, SGLang and Together, =repeat_penalty for llama.cpp. ",
            )
        return fields

    async def _ask(self, prompt: Prompt | Ids, fields: Json) -> Answer:
        """Send messages to the one endpoint, and text or token ids to the other."""
        effort = self._settings.reasoning_effort
        answer: ChatCompletion | TextCompletion
        if isinstance(prompt, tuple):
            body: Json = {"messages": [_message(each) for each in prompt]}
            if effort:
                body["reasoning_effort"] = effort
            answer, seconds = await self._post(CHAT, body | fields, ChatCompletion)
        elif effort:
            raise FatalEngineError(
                "reasoning_effort applies to chats, and this prompt is plain text. Use a chat "
                "protocol, or --edueval-model-arg endpoint=chat."
            )
        else:
            body = {"prompt": prompt}
            answer, seconds = await self._post("/completions", body | fields, TextCompletion)
        return Answer(answer.choices[0], answer.usage or Usage(), seconds)


def from_spec(name: Given, settings: Mapping[str, Any]) -> Engine:
    """The engine for `openai:NAME`."""
    return OpenAiEngine(name.value, name.base, OpenAiSettings(**settings))


def _message(message: Message) -> Json:
    """A message with whatever the provider sent along with its calls."""
    wire = message.to_wire()
    for call, sent in zip(message.tool_calls, wire.get("tool_calls", ()), strict=True):
        resend = provider_data(call)
        sent.update(resend.get("call", {}))
        wire.update(resend.get("message", {}))
    return wire


def _tool(schema: Mapping[str, Any]) -> Json:
    """A tool as chats take it. The Responses API's schemas have no `function` around them."""
    tool: Json = plain(schema)
    if "function" in tool or tool.get("type", "function") != "function":
        return {"type": "function", **tool}
    tool.pop("type", None)
    return {"type": "function", "function": tool}
