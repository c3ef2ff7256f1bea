"""The model as one attempt sees it: defaults applied, answers checked, a transcript kept."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pytest_edueval.core import background
from pytest_edueval.core.capabilities import Answering, Capability, cannot
from pytest_edueval.core.distributions import TokenQuery
from pytest_edueval.core.errors import (
    EduevalError,
    EngineError,
    FatalEngineError,
    PromptTooLong,
    explain,
)
from pytest_edueval.core.hashing import draw
from pytest_edueval.core.requests import (
    Answer,
    GenerateRequest,
    Message,
    OptionScores,
    OptionsRequest,
    Origin,
    Prompt,
    RenderRequest,
    Reply,
    Request,
    RoomRequest,
    Sampling,
    TextRequest,
    TextScore,
    Turn,
)
from pytest_edueval.core.sandbox import Sandbox


@dataclass(frozen=True)
class FewShot:
    """A prompt with examples that may be dropped, from the last, until it fits the window.

    `render(n)` gives the prompt with the first `n` examples.
    """

    render: Callable[[int], str | Sequence[Message]]
    shots: int


AnyPrompt = str | Sequence[Message] | FewShot
_DEFAULTS = Sampling()


class Model:
    """What `solve` calls. Calls of many items are batched together behind it."""

    def __init__(
        self,
        engine: Answering,
        *,
        sampling: Sampling = _DEFAULTS,
        system: str | None = None,
        origin: Origin | None = None,
        judge: Model | None = None,
        sandbox: Sandbox | None = None,
    ) -> None:
        self._engine = engine
        self._sampling = sampling
        self._system = system
        self._origin = origin
        self._judge = judge
        self._sandbox = sandbox
        self._turns: list[Turn | None] = []

    @property
    def name(self) -> str:
        """The model's name, without its engine's."""
        return self._engine.name

    @property
    def judge(self) -> Model:
        """The judge, for a task that declares `needs_judge`."""
        if self._judge is None:
            raise EngineError("this needs a judge. Name one with --edueval-judge.")
        return self._judge

    @property
    def sandbox(self) -> Sandbox:
        """Where a model's code may run, for a task that declares `needs_sandbox`."""
        if self._sandbox is None:
            raise FatalEngineError(
                "this runs a model's code. Allow that with --edueval-sandbox=bubblewrap."
            )
        return self._sandbox

    def supports(self, capability: Capability) -> bool:
        """Whether the engine can do this, such as "score_text" or "tools"."""
        return self._engine.supports(capability)

    @property
    def was_called(self) -> bool:
        """Whether any request has been made, finished or not."""
        return bool(self._turns)

    @property
    def turns(self) -> tuple[Turn, ...]:
        """The finished calls, in the order in which they were made."""
        return tuple(turn for turn in self._turns if turn)

    async def chat(self, text: str, **sampling: Any) -> Reply:
        """Generate the reply to one user message."""
        return await self.generate([Message("user", text)], **sampling)

    async def generate(
        self,
        prompt: AnyPrompt,
        *,
        tools: Sequence[Mapping[str, Any]] = (),
        usable: Callable[[Reply], bool] | None = None,
        **sampling: Any,
    ) -> Reply:
        """Continue a string, or reply to messages.

        Args:
            prompt: A string, which is sent as it is, or messages, or a `FewShot` of either.
            tools: OpenAI's schemas of the tools that the model may call.
            usable: Tells whether a reply can be used. One that cannot is not cached.
            **sampling: Fields of `Sampling`, such as `max_tokens` or `stop`. They override the
                benchmark's settings.
        """
        if tools and not self.supports("tools"):
            raise FatalEngineError(cannot(self._engine, "tools"))
        turn, origin = self._next_turn()
        settings = self._settings(sampling, turn)
        for form, dropped, shortest in self._forms(prompt):
            request = GenerateRequest(
                form, settings, tools=tuple(tools), origin=origin, usable=usable
            )
            try:
                reply = await self._ask(request)
            except PromptTooLong:
                if shortest:
                    raise
                continue
            # If examples took the room that the answer needed, one of them gives way.
            if shortest or not (reply.cut_off and reply.capped_at):
                self._turns[turn] = Turn(form, reply, dropped_examples=dropped)
                break
        return reply

    async def score_options(self, prompt: AnyPrompt, options: Sequence[str]) -> OptionScores:
        """The log-probability of each option as a continuation of the prompt."""
        if isinstance(options, str) or not options or not all(options):
            raise ValueError(f"options must be a list of non-empty strings, not {options!r}")
        options = tuple(options)
        turn, origin = self._next_turn()
        for form, dropped, shortest in self._forms(prompt):
            request = OptionsRequest(form, options, origin=origin)
            try:
                scores = await self._ask(request)
            except PromptTooLong:
                if shortest:
                    raise
                continue
            self._turns[turn] = Turn(form, scores, options, dropped)
            break
        return scores

    async def score_text(
        self,
        context: str,
        continuation: str,
        *,
        rolling: bool = False,
        window: int | None = None,
        bare: bool = False,
        truncate: bool = False,
        query: TokenQuery | None = None,
    ) -> TextScore:
        """The log-likelihood of a continuation, or of a whole text.

        Args:
            context: What comes before. It reaches the model as it is, with no system prompt.
            continuation: The text to score.
            rolling: Score a text of any length, in windows. The context must be empty.
            window: The length of those windows in tokens, if not the model's own.
            bare: Leave the tokenizer's BOS out of a rolling text's scored tokens.
            truncate: Cut the start off a context that does not fit, instead of failing.
            query: Also read the next-token distribution at each scored token.
        """
        if rolling and context:
            raise ValueError("a rolling likelihood is of a whole text: pass '' as the context")
        turn, origin = self._next_turn()
        request = TextRequest(
            context,
            continuation,
            rolling=rolling,
            window=window,
            bare=bare,
            truncate=truncate,
            query=query,
            origin=origin,
        )
        score = await self._ask(request)
        self._turns[turn] = Turn(context, score, (continuation,))
        return score

    async def render_chat(self, messages: Sequence[Message], *, continue_last: bool = False) -> str:
        """The text that the chat template makes of messages, up to where the reply starts.

        With `continue_last`, the last message is the start of that reply.
        """
        request = RenderRequest(tuple(messages), continue_last=continue_last, origin=self._origin)
        return await self._ask(request)

    async def room(self, prompt: str | Sequence[Message]) -> int | None:
        """The tokens left in the window after a prompt, below 0 if it overflows. None: unknown."""
        return await self._ask(RoomRequest(self._complete(prompt), origin=self._origin))

    async def _ask(self, request: Request[Answer]) -> Answer:
        try:
            work = getattr(self._engine, request.method)(request)
            answer = await background.hop(work) if asyncio.iscoroutine(work) else work
        except EduevalError:
            raise
        except Exception as error:
            # An engine's own failed assertion must never read as a wrong answer.
            raise EngineError(f"the engine failed: {explain(error)}") from error
        return request.checked(answer)

    def _next_turn(self) -> tuple[int, Origin | None]:
        turn = len(self._turns)
        self._turns.append(None)
        return turn, replace(self._origin, turn=turn) if self._origin and turn else self._origin

    def _settings(self, overrides: dict[str, Any], turn: int) -> Sampling:
        if "stop" in overrides:
            stop = overrides["stop"]
            overrides["stop"] = (stop,) if isinstance(stop, str) else tuple(stop)
        settings = replace(self._sampling, **overrides)
        if settings.max_tokens < 1 or settings.temperature < 0 or not all(settings.stop):
            raise ValueError(f"cannot generate with {settings}")
        if settings.temperature == 0:
            return replace(settings, seed=None, top_p=1.0, top_k=None, min_p=None)
        if "seed" in overrides:
            return settings
        # Each request draws from its own stream, so no answer depends on its batch or its worker.
        where = (self._origin.item_id, self._origin.sample) if self._origin else ()
        return replace(settings, seed=draw(settings.seed or 0, *where, turn) % 2**31)

    def _forms(self, prompt: AnyPrompt) -> Iterator[tuple[Prompt, int, bool]]:
        """The prompt, longest form first, with the examples dropped and whether it is the last."""
        if not isinstance(prompt, FewShot):
            yield self._complete(prompt), 0, True
            return
        for shots in range(prompt.shots, -1, -1):
            yield self._complete(prompt.render(shots)), prompt.shots - shots, shots == 0

    def _complete(self, prompt: str | Sequence[Message]) -> Prompt:
        if isinstance(prompt, str):
            return f"{self._system}\n\n{prompt}" if self._system else prompt
        if not prompt or not all(isinstance(message, Message) for message in prompt):
            raise TypeError(f"a prompt is a string or a list of Message, not {prompt!r}")
        if self._system is None:
            return tuple(prompt)
        rest = prompt[1:] if prompt[0].role == "system" else prompt
        return (Message("system", self._system), *rest)
