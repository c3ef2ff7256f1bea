"""What an engine answers."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from pytest_edueval.core.distributions import TokenDistributions
from pytest_edueval.core.messages import Prompt, ToolCall


@dataclass(frozen=True, slots=True)
class Reply:
    """Generated text, without the reasoning before it and without any stop string."""

    text: str
    _: KW_ONLY
    reasoning: str = ""
    cut_off: bool = False
    """The token limit ended it."""
    capped_at: int | None = None
    """The token limit that was used, if the context window left less room than was asked for."""
    prompt_tokens: int = 0
    output_tokens: int = 0
    tool_calls: tuple[ToolCall, ...] = ()
    details: Mapping[str, Any] = field(default_factory=dict, hash=False)
    """Anything else that the test should see. It reaches `attempt.details`."""
    truncated: bool = False
    """The start of the prompt was cut away to fit the window, as the request allowed."""
    notes: tuple[str, ...] = ()
    """What a reader of the scores should know. The run counts the items that have each note."""
    refusal: str | None = None
    """Why the provider withheld the reply. Such a reply is never cached."""
    seconds: float | None = field(default=None, compare=False)
    """How long the engine took over it. None for a reply that was cached or replayed."""


@dataclass(frozen=True, slots=True)
class OptionScores:
    """The log-probability of each option as a continuation of the prompt, in option order.

    A replayed file may hold only what the model said. Then `logprobs` is None and `text` has it.
    """

    logprobs: tuple[float, ...] | None
    _: KW_ONLY
    text: str = ""
    prompt_tokens: int = 0

    @property
    def best(self) -> int | None:
        """The position of the likeliest option. A tie goes to the earliest."""
        return None if self.logprobs is None else self.logprobs.index(max(self.logprobs))


@dataclass(frozen=True, slots=True)
class TextScore:
    """The log-likelihood of a continuation, or of a whole text."""

    logprob: float
    is_greedy: bool = False
    """Each of its tokens was the model's likeliest."""
    tokens: int = 0
    """How many tokens were scored."""
    _: KW_ONLY
    prompt_tokens: int = 0
    truncated: bool = False
    """The start of the context was cut away to fit the window, as the request allowed."""
    distributions: TokenDistributions | None = field(default=None, repr=False)
    """The answer to the request's `query`, if it had one."""


@dataclass(frozen=True, slots=True)
class Turn:
    """One request of an attempt, and its answer.

    For a scored text, `prompt` is the context and `options` holds the one continuation.
    """

    prompt: Prompt
    result: Reply | OptionScores | TextScore
    options: tuple[str, ...] = ()
    dropped_examples: int = 0

    @property
    def output(self) -> str:
        """What the model said: its reply, or the option that it found likeliest."""
        if isinstance(self.result, TextScore):
            return ""
        if isinstance(self.result, OptionScores) and self.result.best is not None:
            return self.options[self.result.best].strip()
        return self.result.text
