"""Scoring options and texts through OpenAI's protocol."""

import asyncio
import math
from collections.abc import Awaitable, Callable

from pytest_edueval.core.engine import cannot_score
from pytest_edueval.core.errors import EngineError, FatalEngineError, PromptTooLong
from pytest_edueval.core.requests import (
    OptionScores,
    OptionsRequest,
    Prompt,
    TextRequest,
    TextScore,
)
from pytest_edueval.engines.api.completions import Answer
from pytest_edueval.engines.api.failures import Json
from pytest_edueval.engines.api.logprobs import Echo, likeliest, read_echo, settled
from pytest_edueval.engines.api.reasoning import starts_reasoning
from pytest_edueval.engines.api.server import Refused
from pytest_edueval.engines.tokens import Codec, Ids, Span

Ask = Callable[[Prompt | Ids, Json], Awaitable[Answer]]

_ONE_TOKEN = {"max_tokens": 1, "temperature": 0}
# A server needs a place in its window for the last scored token, and one to generate in.
_RESERVED_PLACES = 2
_GIVE_TOKENIZER = (
    "give the model's tokenizer and the server's window: --edueval-model-arg tokenizer=NAME_OR_DIR "
    "--edueval-model-arg context_length=N."
)


class Scorer:
    """Gets scores out of one server, and remembers what that server reveals.

    An engine makes one, with its own function that sends a prompt and further fields.
    """

    def __init__(self, spec: str, ask: Ask, top_logprobs: int) -> None:
        self._spec = spec
        self._ask = ask
        self._top_logprobs = top_logprobs
        self._echoes: bool | None = None
        self._has_listed = False

    async def options(self, request: OptionsRequest, prompt: Prompt) -> OptionScores:
        """Score a request's options. `prompt` is its prompt in the form that is sent."""
        options = request.options
        if isinstance(prompt, str):
            # Tokenizers join a space to the word after it, so it belongs to the option.
            gap = prompt[len(prompt.rstrip()) :]
            prompt, options = prompt.rstrip(), tuple(gap + option for option in options)
        elif isinstance(request.prompt, str):
            # The option no longer continues the text: it opens a message.
            options = tuple(option.lstrip() or option for option in options)
        top, tokens = await self._likeliest(prompt, request)
        rest = [option for option in options if option not in top]
        if isinstance(prompt, str) and rest:
            echoes = await asyncio.gather(*(self._echo(prompt + option) for option in rest))
            for option, echo in zip(rest, echoes, strict=True):
                if echo:
                    start = echo.start_of(option) or min(tokens, len(echo.tokens) - 1)
                    top[option] = echo.score_from(start).logprob
        scores = settled(top, options)
        if scores is None:
            why = f"its {len(top)} likeliest tokens do not tell which of {list(options)} is best"
            raise EngineError(f"{cannot_score(self._spec, request, why)}, or raise top_logprobs.")
        return OptionScores(scores, prompt_tokens=tokens)

    async def text(self, request: TextRequest, codec: Codec | None) -> TextScore:
        """Score a text: as token ids if there is a tokenizer, and else as it is."""
        if codec is None:
            return await self._text_as_it_is(request)
        job = codec.for_text(request, reserve=_RESERVED_PLACES)
        scores = await asyncio.gather(*map(self._span, job.spans))
        return TextScore(
            math.fsum(score.logprob for score in scores),
            all(score.is_greedy for score in scores),
            len(job.scored),
            prompt_tokens=job.prompt_tokens,
            truncated=job.truncated,
        )

    async def _span(self, span: Span) -> TextScore:
        ids = span.context + span.scored
        echo = await self._required_echo(ids)
        if len(echo.tokens) < len(ids):
            raise EngineError(f"{self._spec} echoed {len(echo.tokens)} of {len(ids)} tokens.")
        return echo.score_from(len(echo.tokens) - len(span.scored))

    async def _text_as_it_is(self, request: TextRequest) -> TextScore:
        context = request.context.rstrip()
        if not context:
            raise FatalEngineError(
                f"{self._spec} cannot score a text from its first token on. For that, "
                f"{_GIVE_TOKENIZER}"
            )
        whole = request.context + request.continuation
        try:
            echo = await self._required_echo(whole)
        except PromptTooLong as error:
            remedy = f" To cut its start, {_GIVE_TOKENIZER}" if request.truncate else ""
            raise PromptTooLong(f"{error}{remedy}") from None
        start = echo.start_of(whole[len(context) :])
        if start is None:
            # The tokens' texts do not show where the context ends, so the server counts its tokens.
            _, usage, _ = await self._ask(context, _ONE_TOKEN)
            start = usage.prompt_tokens or len(echo.tokens)
        if start >= len(echo.tokens):
            raise EngineError(f"the continuation {request.continuation!r} adds no tokens.")
        return echo.score_from(start)

    async def _likeliest(
        self, prompt: Prompt, request: OptionsRequest
    ) -> tuple[dict[str, float], int]:
        """The likeliest next tokens, and the length of the prompt."""
        count = self._top_logprobs
        is_chat = not isinstance(prompt, str)
        fields: Json = {"logprobs": True, "top_logprobs": count} if is_chat else {"logprobs": count}
        try:
            choice, usage, _ = await self._ask(prompt, _ONE_TOKEN | fields)
            if not choice.logprobs and "\ufffd" in choice.message.text:
                # llama.cpp lists nothing after a token that is only a part of a character.
                # Steering it to another does not change the list, which precedes sampling.
                fields["logit_bias"] = {"a": 100}
                choice, usage, _ = await self._ask(prompt, _ONE_TOKEN | fields)
        except Refused as refused:
            if refused.failure.out_of_tokens:
                raise self._reasons_first(request) from None
            if not any(map(refused.failure.names, fields)):
                raise
            problem = cannot_score(self._spec, request, str(refused.failure))
            raise FatalEngineError(f"{problem}, or lower top_logprobs.") from None
        top = likeliest(choice.logprobs)
        first = max(top, key=top.__getitem__, default="")
        has_reasoned = choice.message.reasoning or choice.message.reasoning_content
        if is_chat and (has_reasoned or starts_reasoning(first)):
            raise self._reasons_first(request)
        if top:
            self._has_listed = True
            return top, usage.prompt_tokens or 0
        if self._has_listed:
            raise EngineError(f"{self._spec} gave no log-probabilities for this prompt.")
        why = "the server ignores the request for log-probabilities"
        raise FatalEngineError(cannot_score(self._spec, request, why))

    def _reasons_first(self, request: OptionsRequest) -> FatalEngineError:
        why = "its reply starts with reasoning, so the first token is no answer"
        return FatalEngineError(
            f"{cannot_score(self._spec, request, why)} (for a judge, judge_protocol=chat). Or turn "
            """reasoning off, as with extra_body='{"chat_template_kwargs": {"enable_thinking": """
            "false}}'."
        )

    async def _required_echo(self, prompt: str | Ids) -> Echo:
        echo = await self._echo(prompt)
        if echo is None:
            raise FatalEngineError(
                f"{self._spec} cannot give the log-likelihood of a text: the server does not echo "
                "a prompt's log-probabilities. Use one that does, such as vLLM's, or load the "
                "weights with hf: or vllm:, or choose a task that generates."
            )
        return echo

    async def _echo(self, prompt: str | Ids) -> Echo | None:
        """The prompt's own tokens and their scores, or None if the server does not reveal them."""
        if self._echoes is False:
            return None
        try:
            choice, usage, _ = await self._ask(prompt, _ONE_TOKEN | {"logprobs": 1, "echo": True})
        except Refused as refused:
            if not (refused.failure.names("echo") or refused.failure.names("logprobs")):
                raise
            echo = None
        else:
            generated = 1 if usage.completion_tokens is None else usage.completion_tokens
            echo = read_echo(choice.logprobs, generated)
        if echo is None and self._echoes:
            raise EngineError(f"{self._spec} gave no log-probabilities for this prompt.")
        self._echoes = echo is not None
        return echo
