"""Requests as token ids: what a `Codec` hands to an engine."""

from dataclasses import dataclass

from pytest_edueval.core.requests import GenerateRequest, Sampling

Ids = list[int]


@dataclass(frozen=True)
class Scoring:
    """A context, and the tokens that each option adds to it."""

    context: Ids
    options: list[Ids]


@dataclass(frozen=True)
class Span:
    """One sequence for the model to read, of which the tokens of `scored` count.

    Neither list is empty. A decoder reads `context + scored[:-1]`, which fits its window.
    """

    context: Ids
    scored: Ids


@dataclass(frozen=True)
class TextScoring:
    """A text to score: one span for a continuation, and one for each window of a rolling text.

    A rolling text that is empty has no spans, and a log-likelihood of 0.
    """

    spans: list[Span]
    truncated: bool = False

    @property
    def scored(self) -> Ids:
        """All the tokens that are scored, in order."""
        return [token for span in self.spans for token in span.scored]

    @property
    def prompt_tokens(self) -> int:
        """How many tokens are read as context."""
        return sum(len(span.context) for span in self.spans)


@dataclass(frozen=True)
class Generation:
    """A prompt to continue, and all that is needed to end and to read the reply."""

    request: GenerateRequest
    prompt: Ids
    sampling: Sampling
    """The request's sampling, with the checkpoint's values where it asked for them."""
    limit: int
    """The most tokens to generate: what was asked for, or what the window has room for."""
    thinking: bool
    """The prompt has opened the model's reasoning."""
    continues: bool
    """The reply continues the prompt's own text, so a space at its start is part of it."""
    ends: frozenset[int] = frozenset()
    """Tokens that end a turn of the chat. They end the reply, as the model's end of text does."""
    truncated: bool = False
    """The prompt lost its start."""
    parsed: bool = False
    """The tokenizer's response template reads the reply."""
    notes: tuple[str, ...] = ()
