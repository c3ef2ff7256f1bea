"""What is asked of an engine, and what it answers."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True, slots=True)
class Message:
    role: Literal["system", "user", "assistant"]
    content: str


# A string reaches the model as it is. Messages go through the model's chat template.
Prompt = str | tuple[Message, ...]


@dataclass(frozen=True, slots=True, kw_only=True)
class Sampling:
    """How to generate. Temperature 0 is greedy, and then there is no seed."""

    max_tokens: int = 256
    temperature: float = 0.0
    top_p: float = 1.0
    repetition_penalty: float = 1.0
    stop: tuple[str, ...] = ()
    seed: int | None = None


@dataclass(frozen=True, slots=True)
class Origin:
    """The attempt that a request is part of. `turn` counts that attempt's requests from 0."""

    benchmark: str
    item_id: str
    sample: int = 0
    turn: int = 0
    judging: bool = False


@dataclass(frozen=True, slots=True)
class GenerateRequest:
    prompt: Prompt
    sampling: Sampling = Sampling()
    origin: Origin | None = field(default=None, compare=False, kw_only=True)
    usable: Callable[["Reply"], bool] | None = field(default=None, compare=False, kw_only=True)
    """A reply that fails this will make its item an error, so it must not be cached."""


@dataclass(frozen=True, slots=True)
class OptionsRequest:
    prompt: Prompt
    options: tuple[str, ...]
    origin: Origin | None = field(default=None, compare=False, kw_only=True)


@dataclass(frozen=True, slots=True)
class RoomRequest:
    """How many tokens does the context window hold after this prompt?"""

    prompt: Prompt
    origin: Origin | None = field(default=None, compare=False, kw_only=True)


@dataclass(frozen=True, slots=True)
class Reply:
    """Generated text, without the reasoning before it and without any stop string."""

    text: str
    reasoning: str = field(default="", kw_only=True)
    cut_off: bool = field(default=False, kw_only=True)
    """The token limit ended it."""
    capped_at: int | None = field(default=None, kw_only=True)
    """The token limit that was used, if the context window left less room than was asked for."""
    prompt_tokens: int = field(default=0, kw_only=True)
    output_tokens: int = field(default=0, kw_only=True)


@dataclass(frozen=True, slots=True)
class OptionScores:
    """The log-probability of each option as a continuation of the prompt, in option order.

    A replayed file may hold only what the model said. Then `logprobs` is None and `text` has it.
    """

    logprobs: tuple[float, ...] | None
    text: str = field(default="", kw_only=True)
    prompt_tokens: int = field(default=0, kw_only=True)

    @property
    def best(self) -> int | None:
        """The position of the likeliest option. A tie goes to the earliest."""
        return None if self.logprobs is None else self.logprobs.index(max(self.logprobs))


@dataclass(frozen=True, slots=True)
class Turn:
    """One request of an attempt, and its answer."""

    prompt: Prompt
    result: Reply | OptionScores
    options: tuple[str, ...] = ()
    dropped_examples: int = 0

    @property
    def output(self) -> str:
        """What the model said: its reply, or the option that it found likeliest."""
        if isinstance(self.result, OptionScores) and self.result.best is not None:
            return self.options[self.result.best].strip()
        return self.result.text
