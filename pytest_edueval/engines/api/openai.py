"""OpenAI's chat and text completions, which most model servers also speak."""

import asyncio
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pytest_edueval.core.engine import Engine, cannot_score
from pytest_edueval.core.errors import EngineError, FatalEngineError
from pytest_edueval.core.messages import prompt_to_wire
from pytest_edueval.core.requests import Message, OptionScores, OptionsRequest, Prompt, Sampling
from pytest_edueval.core.settings import Given
from pytest_edueval.engines.api.client import Json
from pytest_edueval.engines.api.completions import (
    ChatCompletion,
    Choice,
    TextCompletion,
    Usage,
)
from pytest_edueval.engines.api.credentials import Vendor
from pytest_edueval.engines.api.engine import ApiEngine, Said
from pytest_edueval.engines.api.logprobs import echoed, likeliest, settled
from pytest_edueval.engines.api.parameters import CHAT
from pytest_edueval.engines.api.server import Refused
from pytest_edueval.engines.api.settings import OpenAiSettings

_MOST_STOPS = 4
_BROKEN_OFF = ("abort", "error", "insufficient_system_resource")
_ONE_TOKEN = {"max_tokens": 1, "temperature": 0}


class OpenAiEngine(ApiEngine):
    vendor = Vendor(
        "openai", "AsyncOpenAI", "https://api.openai.com/v1", "OPENAI_BASE_URL", "OPENAI_API_KEY"
    )
    _settings: OpenAiSettings

    def __init__(self, model: str, base: Path, settings: OpenAiSettings) -> None:
        super().__init__(model, base, settings)
        self._echoes = True
        self._has_listed = False

    async def score_options(self, request: OptionsRequest) -> OptionScores:
        prompt, options = self._for_scoring(request)
        await self._budget(prompt, 1)
        top, tokens = await self._likeliest(prompt, request)
        if isinstance(prompt, str) and (rest := [o for o in options if o not in top]):
            found = await asyncio.gather(*(self._echo(prompt, option, tokens) for option in rest))
            if len(exact := [score for score in found if score is not None]) == len(rest):
                top = top | dict(zip(rest, exact, strict=True))
        if (scores := settled(top, options)) is None:
            why = f"its {len(top)} likeliest tokens do not tell which of {list(options)} is best"
            raise EngineError(f"{cannot_score(self.spec, request, why)}, or raise top_logprobs.")
        return OptionScores(scores, prompt_tokens=tokens)

    def _as_sent(self, prompt: Prompt) -> Prompt:
        wraps = isinstance(prompt, str) and self._settings.endpoint == "chat"
        return (Message("user", str(prompt)),) if wraps else prompt

    async def _complete(self, prompt: Prompt, sampling: Sampling) -> Said:
        choice, usage = await self._ask(prompt, self._fields(sampling))
        tokens = usage.prompt_tokens or 0, usage.completion_tokens or 0
        return Said(choice.said, choice.thought, choice.finish_reason == "length", *tokens)

    def _fields(self, sampling: Sampling) -> Json:
        fields: Json = {"max_tokens": sampling.max_tokens, "temperature": sampling.temperature}
        if sampling.temperature:
            # Sent even at 1, since some servers have another default.
            fields["top_p"] = sampling.top_p
        if sampling.seed is not None:
            fields["seed"] = sampling.seed
        if sampling.stop:
            fields["stop"] = list(sampling.stop[:_MOST_STOPS])
        if "repetition_penalty" in self._settings.omit:
            return fields
        if field := self._settings.repetition_penalty_field:
            fields[field] = sampling.repetition_penalty
        elif sampling.repetition_penalty != 1:
            raise self._cannot_honour(
                "repetition_penalty",
                "OpenAI's protocol has none, and servers ignore fields that they do not know",
                otherwise="If yours has one, name it: --edueval-model-arg repetition_penalty_field="
                "repetition_penalty for vLLM, SGLang and Together, =repeat_penalty for llama.cpp. ",
            )
        return fields

    async def _ask(self, prompt: Prompt, fields: Json) -> tuple[Choice, Usage]:
        effort = self._settings.reasoning_effort
        answer: ChatCompletion | TextCompletion
        if not isinstance(prompt, str):
            body = {
                "messages": prompt_to_wire(prompt),
                **({"reasoning_effort": effort} if effort else {}),
            }
            answer = await self._post(CHAT, body | fields, ChatCompletion)
        elif effort:
            raise FatalEngineError(
                "reasoning_effort applies to chats, and this prompt is plain text. Use a chat "
                "protocol, or --edueval-model-arg endpoint=chat."
            )
        else:
            answer = await self._post("/completions", {"prompt": prompt} | fields, TextCompletion)
        choice = answer.choices[0]
        if choice.finish_reason in _BROKEN_OFF:
            raise EngineError(f"{self.spec} broke off its reply ({choice.finish_reason}).")
        return choice, answer.usage or Usage()

    def _for_scoring(self, request: OptionsRequest) -> tuple[Prompt, tuple[str, ...]]:
        prompt, options = self._as_sent(request.prompt), request.options
        if isinstance(prompt, str):
            # Tokenizers join a space to the word after it, so it belongs to the option.
            gap = prompt[len(prompt.rstrip()) :]
            return prompt.rstrip(), tuple(gap + option for option in options)
        if isinstance(request.prompt, str):
            # The option no longer continues the text: it opens a message.
            return prompt, tuple(option.lstrip() or option for option in options)
        return prompt, options

    async def _likeliest(
        self, prompt: Prompt, request: OptionsRequest
    ) -> tuple[dict[str, float], int]:
        """The likeliest next tokens, and the length of the prompt."""
        count = self._settings.top_logprobs
        as_text = isinstance(prompt, str)
        fields: Json = {"logprobs": count} if as_text else {"logprobs": True, "top_logprobs": count}
        try:
            choice, usage = await self._ask(prompt, _ONE_TOKEN | fields)
            if not choice.logprobs and "\ufffd" in choice.said:
                # llama.cpp lists nothing after a token that is only a part of a character.
                # Steering it to another does not change the list, which precedes sampling.
                fields["logit_bias"] = {"a": 100}
                choice, usage = await self._ask(prompt, _ONE_TOKEN | fields)
        except Refused as refused:
            if not any(map(refused.failure.names, fields)):
                raise
            problem = cannot_score(self.spec, request, str(refused.failure))
            raise FatalEngineError(f"{problem}, or lower top_logprobs.") from None
        if top := likeliest(choice.logprobs):
            self._has_listed = True
            return top, usage.prompt_tokens or 0
        if self._has_listed:
            raise EngineError(f"{self.spec} gave no log-probabilities for this prompt.")
        why = "the server ignores the request for log-probabilities"
        raise FatalEngineError(cannot_score(self.spec, request, why))

    async def _echo(self, prompt: str, option: str, context: int) -> float | None:
        """An option's exact score, or None if the server does not score prompts."""
        if not self._echoes:
            return None
        fields = _ONE_TOKEN | {"logprobs": 1, "echo": True}
        try:
            choice, usage = await self._ask(prompt + option, fields)
        except Refused as refused:
            if not refused.failure.names("echo"):
                raise
            score = None
        else:
            generated = 1 if usage.completion_tokens is None else usage.completion_tokens
            score = echoed(choice.logprobs, option, context, generated)
        self._echoes = score is not None
        return score


def from_spec(name: Given, settings: Mapping[str, Any]) -> Engine:
    return OpenAiEngine(name.value, name.base, OpenAiSettings(**settings))
