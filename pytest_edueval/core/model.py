"""The model as one attempt sees it: defaults applied, answers checked, a transcript kept."""

from __future__ import annotations

import asyncio
import math
from collections.abc import Callable, Coroutine, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from pytest_edueval.core import background
from pytest_edueval.core.errors import EduevalError, EngineError, PromptTooLong, explain
from pytest_edueval.core.hashing import draw
from pytest_edueval.core.replies import split_reply
from pytest_edueval.core.requests import (
    GenerateRequest,
    Message,
    OptionScores,
    OptionsRequest,
    Origin,
    Prompt,
    Reply,
    RoomRequest,
    Sampling,
    Turn,
)

if TYPE_CHECKING:
    from pytest_edueval.core.engine import Engine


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
        engine: Engine,
        *,
        sampling: Sampling = _DEFAULTS,
        system: str | None = None,
        origin: Origin | None = None,
        judge: Model | None = None,
    ) -> None:
        self._engine = engine
        self._sampling = sampling
        self._system = system
        self._origin = origin
        self._judge = judge
        self._turns: list[Turn | None] = []

    @property
    def name(self) -> str:
        return self._engine.name

    @property
    def judge(self) -> Model:
        """The judge, for a task that declares `needs_judge`."""
        if self._judge is None:
            raise EngineError("this needs a judge. Name one with --edueval-judge.")
        return self._judge

    @property
    def was_called(self) -> bool:
        return bool(self._turns)

    @property
    def turns(self) -> tuple[Turn, ...]:
        """The finished calls, in the order in which they were made."""
        return tuple(turn for turn in self._turns if turn)

    async def chat(self, text: str, **sampling: Any) -> Reply:
        """Generate the reply to one user message."""
        return await self.generate([Message("user", text)], **sampling)

    async def generate(
        self, prompt: AnyPrompt, *, usable: Callable[[Reply], bool] | None = None, **sampling: Any
    ) -> Reply:
        """Continue a string, or reply to messages. Keywords override the benchmark's settings."""
        turn, origin = self._next_turn()
        settings = self._settings(sampling, turn)
        for form, dropped, shortest in self._forms(prompt):
            request = GenerateRequest(form, settings, origin=origin, usable=usable)
            try:
                answer = await _call(self._engine.generate, request)
            except PromptTooLong:
                if shortest:
                    raise
                continue
            reply = as_reply(answer, settings)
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
                scores = as_scores(await _call(self._engine.score_options, request), options)
            except PromptTooLong:
                if shortest:
                    raise
                continue
            self._turns[turn] = Turn(form, scores, options, dropped)
            break
        return scores

    async def room(self, prompt: str | Sequence[Message]) -> int | None:
        """The tokens left in the window after a prompt, below 0 if it overflows. None: unknown."""
        request = RoomRequest(self._complete(prompt), origin=self._origin)
        room: int | None = await _call(self._engine.room, request)
        return room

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
            return replace(settings, seed=None, top_p=1.0)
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


async def _call(method: Callable[[Any], Coroutine[Any, Any, Any]], request: object) -> Any:
    try:
        work = method(request)
        return await background.hop(work) if asyncio.iscoroutine(work) else work
    except EduevalError:
        raise
    except Exception as error:
        # An engine's own failed assertion must never read as a wrong answer.
        raise EngineError(f"the engine failed: {explain(error)}") from error


def as_reply(answer: object, sampling: Sampling) -> Reply:
    if isinstance(answer, str):
        split = split_reply(answer, sampling.stop)
        return Reply(split.text, reasoning=split.reasoning)
    if not isinstance(answer, Reply):
        raise EngineError(f"generate returned {answer!r}, not a Reply or a string.")
    return answer


def as_scores(answer: object, options: tuple[str, ...]) -> OptionScores:
    """An engine's answer, provided that it really ranks the options."""
    if isinstance(answer, list | tuple):
        answer = OptionScores(tuple(map(float, answer)))
    if not isinstance(answer, OptionScores):
        raise EngineError(f"score_options returned {answer!r}, not OptionScores or a list.")
    if (logprobs := answer.logprobs) is None:
        return answer
    if len(logprobs) != len(options):
        raise EngineError(f"the engine gave {len(logprobs)} scores for {len(options)} options.")
    if any(map(math.isnan, logprobs)) or math.isinf(max(logprobs)):
        raise EngineError(
            f"the model gave the log-probabilities {list(logprobs)}. "
            "Its weights may be damaged, or overflow in this dtype."
        )
    return answer
