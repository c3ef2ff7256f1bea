"""Texts to score as spans of tokens, by the rules of lm-evaluation-harness's `HFLM`."""

from typing import Any

from pytest_edueval.core.errors import EngineError, PromptTooLong
from pytest_edueval.core.requests import TextRequest
from pytest_edueval.engines.tokens.encoding import Encoder
from pytest_edueval.engines.tokens.jobs import Ids, Span, TextScoring


class SpanMaker:
    """Turns each `TextRequest` into spans. A `Codec` makes one and calls it."""

    def __init__(self, tokenizer: Any, encoder: Encoder, *, seq2seq: bool) -> None:
        self._encoder = encoder
        self._seq2seq = seq2seq
        self._start_text = tokenizer.bos_token or tokenizer.eos_token

    def pair(self, request: TextRequest, window: int | None) -> TextScoring:
        """One span: the continuation after as much of the context as the window holds."""
        context, scored = self._encode_pair(request.context, request.continuation)
        if not scored:
            raise EngineError(f"the continuation {request.continuation!r} adds no tokens.")
        needed = len(context) if self._seq2seq else len(context) + len(scored) - 1
        if window is None or max(needed, len(scored)) <= window:
            return TextScoring([Span(context, scored)])
        if len(scored) > window:
            raise too_long(len(scored), window, "continuation")
        if not request.truncate:
            raise too_long(needed, window)
        return TextScoring([Span(context[needed - window :], scored)], truncated=True)

    def rolling(self, request: TextRequest, window: int) -> TextScoring:
        """A span for each `window` tokens. The last is filled up with the tokens before it."""
        text = request.continuation
        bare = self._encoder.encode(text)
        tokens = [self._encoder.start_token, *(bare if request.bare else self._framed(text, bare))]
        spans = []
        for start in range(1, len(tokens), window):
            end = min(start + window, len(tokens))
            spans.append(Span(tokens[max(0, end - window - 1) : start], tokens[start:end]))
        return TextScoring(spans)

    def _encode_pair(self, context: str, continuation: str) -> tuple[Ids, Ids]:
        encoder = self._encoder
        if not context:
            start, scored = [encoder.start_token], encoder.encode(continuation)
            return start, scored[1:] if scored[:1] == start else scored
        # Tokenizers join a space to the word after it, so it belongs to the continuation.
        text = context.rstrip()
        ending = context[len(text) :] + continuation
        bare = encoder.encode_prompt(text)
        before = self._framed(text, bare)
        if self._seq2seq:
            return before, encoder.encode(ending)
        added = encoder.continuation(text, bare, ending)
        whole = encoder.encode(text + ending) if added is None else bare + added
        return before or [encoder.start_token], self._framed(text + ending, whole)[len(before) :]

    def _framed(self, text: str, ids: Ids) -> Ids:
        """Add the tokenizer's special tokens, unless the text brings its own."""
        if self._start_text and text.startswith(self._start_text):
            return ids
        return self._encoder.lead + ids + self._encoder.trail


def too_long(tokens: int, window: int, what: str = "prompt") -> PromptTooLong:
    """The error for a prompt or a continuation that does not fit the window."""
    return PromptTooLong(
        f"the {what} needs {tokens} tokens, and the model's window holds {window}."
    )
