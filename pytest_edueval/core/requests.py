"""What is asked of an engine. Each kind of request describes itself.

Every field that takes part in comparison is part of the cache's key. A new field needs a default
that means what the request meant without it, so that older cache entries still hit.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, ClassVar, Generic, TypeVar

from pytest_edueval.core.answers import OptionScores as OptionScores
from pytest_edueval.core.answers import Reply as Reply
from pytest_edueval.core.answers import TextScore as TextScore
from pytest_edueval.core.answers import Turn as Turn
from pytest_edueval.core.distributions import TokenQuery
from pytest_edueval.core.errors import EngineError
from pytest_edueval.core.messages import Message as Message
from pytest_edueval.core.messages import Prompt as Prompt
from pytest_edueval.core.replies import split_reply

Answer = TypeVar("Answer")
_DAMAGED = "Its weights may be damaged, or overflow in this dtype."


@dataclass(frozen=True, slots=True, kw_only=True)
class Sampling:
    """How to generate. Temperature 0 is greedy, and then there is no seed."""

    max_tokens: int = 256
    temperature: float = 0.0
    top_p: float = 1.0
    repetition_penalty: float = 1.0
    stop: tuple[str, ...] = ()
    seed: int | None = None
    top_k: int | None = None
    min_p: float | None = None
    raw: bool = False
    """Reasoning is not split off, stop strings apply within it, and no white space is stripped."""
    truncate: bool = False
    """A prompt that leaves no room for `max_tokens` loses its start, and is not refused."""
    from_checkpoint: tuple[str, ...] = ()
    """The fields for which the checkpoint's `generation_config` decides, if it has a value."""


@dataclass(frozen=True, slots=True)
class Origin:
    """The attempt that a request is part of. `turn` counts that attempt's requests from 0."""

    benchmark: str
    item_id: str
    sample: int = 0
    turn: int = 0
    judging: bool = False


class Request(Generic[Answer]):
    """The base of all requests. Wrappers and the cache know a request by this interface alone."""

    __slots__ = ()
    kind: ClassVar[str]
    """Its name in the cache's keys."""
    method: ClassVar[str]
    """The method of `Engine` that answers it."""
    answer_type: ClassVar[Any]
    """The type of its answer, by which a stored one is read."""
    stored_as: ClassVar[str]
    """The name of its answer in the cache."""
    runs_model: ClassVar[bool] = True
    """False if a tokenizer alone can answer it."""

    def checked(self, answer: object) -> Answer:
        """What an engine returned, as this request's answer. Raises `EngineError` if it is none."""
        raise NotImplementedError

    def may_cache(self, answer: Answer) -> bool:
        """Whether a later run may be given this answer."""
        return True


@dataclass(frozen=True, slots=True)
class GenerateRequest(Request[Reply]):
    """Continue a string, or reply to messages."""

    kind = "generate"
    method = "generate"
    answer_type = Reply
    stored_as = "reply"

    prompt: Prompt
    sampling: Sampling = Sampling()
    _: KW_ONLY
    tools: tuple[Mapping[str, Any], ...] = field(default=(), hash=False)
    """The tools that the model may call, as OpenAI's schemas."""
    origin: Origin | None = field(default=None, compare=False)
    usable: Callable[[Reply], bool] | None = field(default=None, compare=False)
    """A reply that fails this will make its item an error, so it must not be cached."""

    def checked(self, answer: object) -> Reply:
        if isinstance(answer, str) and self.sampling.raw:
            for stop in self.sampling.stop:
                answer = answer.partition(stop)[0]
            return Reply(answer)
        if isinstance(answer, str):
            split = split_reply(answer, self.sampling.stop)
            return Reply(split.text, reasoning=split.reasoning)
        if not isinstance(answer, Reply):
            raise EngineError(f"generate returned {answer!r}, not a Reply or a string.")
        return answer

    def may_cache(self, answer: Reply) -> bool:
        return answer.refusal is None and (self.usable is None or self.usable(answer))


@dataclass(frozen=True, slots=True)
class OptionsRequest(Request[OptionScores]):
    """Rank options as continuations of a prompt."""

    kind = "options"
    method = "score_options"
    answer_type = OptionScores
    stored_as = "scores"

    prompt: Prompt
    options: tuple[str, ...]
    origin: Origin | None = field(default=None, compare=False, kw_only=True)

    def checked(self, answer: object) -> OptionScores:
        if isinstance(answer, list | tuple):
            answer = OptionScores(tuple(map(float, answer)))
        if not isinstance(answer, OptionScores):
            raise EngineError(f"score_options returned {answer!r}, not OptionScores or a list.")
        logprobs = answer.logprobs
        if logprobs is None:
            return answer
        if len(logprobs) != len(self.options):
            raise EngineError(
                f"the engine gave {len(logprobs)} scores for {len(self.options)} options."
            )
        if any(map(math.isnan, logprobs)) or math.isinf(max(logprobs)):
            raise EngineError(f"the model gave the log-probabilities {list(logprobs)}. {_DAMAGED}")
        return answer


@dataclass(frozen=True, slots=True)
class TextRequest(Request[TextScore]):
    """Score `continuation` after `context`, tokenized as lm-evaluation-harness does it.

    White space at the end of the context moves to the continuation, whose tokens are those of
    both together, less as many as the context has. An empty context is BOS, or else EOS.
    """

    kind = "text"
    method = "score_text"
    answer_type = TextScore
    stored_as = "text"

    context: str
    continuation: str
    _: KW_ONLY
    rolling: bool = False
    """There is no context, and every token is scored, in as many windows as that takes."""
    window: int | None = None
    """The length of a rolling window in tokens, if it is to be shorter than the model's."""
    bare: bool = False
    """A rolling text is scored without the tokenizer's BOS, which lm-eval would score too."""
    truncate: bool = False
    """A context that does not fit the window loses its start, and is not refused."""
    query: TokenQuery | None = None
    """Also read the next-token distribution at each scored token."""
    origin: Origin | None = field(default=None, compare=False)

    def checked(self, answer: object) -> TextScore:
        if not isinstance(answer, TextScore):
            raise EngineError(f"score_text returned {answer!r}, not a TextScore.")
        if math.isnan(answer.logprob) or answer.logprob == math.inf:
            raise EngineError(f"the model gave the log-likelihood {answer.logprob}. {_DAMAGED}")
        if self.query and answer.distributions is None:
            raise EngineError("score_text returned no distributions for a request with a query.")
        return answer


@dataclass(frozen=True, slots=True)
class RoomRequest(Request[int | None]):
    """How many tokens does the context window hold after this prompt?"""

    kind = "room"
    method = "room"
    answer_type = int | None
    stored_as = "room"
    runs_model = False

    prompt: Prompt
    origin: Origin | None = field(default=None, compare=False, kw_only=True)

    def checked(self, answer: Any) -> int | None:
        return None if answer is None else int(answer)


@dataclass(frozen=True, slots=True)
class RenderRequest(Request[str]):
    """What text does the model's chat template make of these messages?"""

    kind = "render"
    method = "render_chat"
    answer_type = str
    stored_as = "rendered"
    runs_model = False

    messages: tuple[Message, ...]
    _: KW_ONLY
    continue_last: bool = False
    """The last message is the start of the assistant's reply, so no new turn is opened."""
    origin: Origin | None = field(default=None, compare=False)

    def checked(self, answer: object) -> str:
        if not isinstance(answer, str):
            raise EngineError(f"render_chat returned {answer!r}, not a string.")
        return answer
