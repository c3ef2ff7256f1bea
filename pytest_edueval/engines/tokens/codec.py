"""The one object through which an engine uses its tokenizer."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

from pytest_edueval.core.errors import EngineError, FatalEngineError
from pytest_edueval.core.hashing import fingerprint
from pytest_edueval.core.requests import (
    GenerateRequest,
    Message,
    OptionsRequest,
    Prompt,
    RenderRequest,
    Reply,
    Sampling,
    TextRequest,
)
from pytest_edueval.engines.tokens.chat import ChatTemplate, Tools
from pytest_edueval.engines.tokens.decoding import Decoder
from pytest_edueval.engines.tokens.encoding import Encoder
from pytest_edueval.engines.tokens.files import TOOLS_REMEDY, parses_tool_calls
from pytest_edueval.engines.tokens.jobs import Generation, Ids, Scoring, TextScoring
from pytest_edueval.engines.tokens.spans import SpanMaker, too_long

# lm-evaluation-harness's window for a model and a tokenizer that state none.
_ASSUMED_WINDOW = 2048
# What transformers gives as `model_max_length` when a tokenizer states none is far above this.
_LONGEST_WINDOW = 10**12
# Settings of `generation_config` that change a reply, each with its value that does nothing.
_UNAPPLIED = {
    "num_beams": 1,
    "no_repeat_ngram_size": 0,
    "min_length": 0,
    "min_new_tokens": 0,
    "bad_words_ids": None,
    "suppress_tokens": None,
}


class Codec:
    """Turns requests into token ids, and generated ids into replies.

    An engine makes one when it loads, and uses it from one thread. It calls a `for_` method for
    each request. While it generates, it calls `has_stopped` after each token, and then `reply`.

    Args:
        tokenizer: A transformers tokenizer.
        window: How many tokens the model can read, if that is known.
        seq2seq: The model has an encoder, which reads the prompt.
        template: A chat template to use in place of the tokenizer's.
        template_args: Further variables for the template.
        add_bos_token: Whether a plain text starts with BOS. None leaves it to the tokenizer.
        generation_config: The checkpoint's own values, for `Sampling.from_checkpoint`.
    """

    def __init__(
        self,
        tokenizer: Any,
        *,
        window: int | None,
        seq2seq: bool = False,
        template: str | None = None,
        template_args: Mapping[str, Any] | None = None,
        add_bos_token: bool | None = None,
        generation_config: Mapping[str, Any] | None = None,
    ) -> None:
        self._tokenizer = tokenizer
        self._window = window
        self._seq2seq = seq2seq
        self._generation_config = dict(generation_config or {})
        self._encoder = Encoder(tokenizer, add_bos_token)
        self._chat = ChatTemplate(tokenizer, template, template_args or {}, seq2seq=seq2seq)
        self._decoder = Decoder(tokenizer, self._chat.source)
        self._spans = SpanMaker(tokenizer, self._encoder, seq2seq=seq2seq)

    def for_scoring(self, request: OptionsRequest) -> Scoring:
        """The tokens of a prompt and of its options."""
        encoder = self._encoder
        text, options = self._render(request.prompt), request.options
        if not isinstance(request.prompt, str) and self._decoder.opens_reasoning(text):
            raise FatalEngineError(
                "the chat template opens the model's reasoning, so its next token is no answer, "
                "and options cannot be scored. Use a protocol that generates a reply, or turn "
                """reasoning off with chat_template_args='{"enable_thinking": false}'."""
            )
        if self._seq2seq:
            bare = encoder.encode_prompt(text)
            endings = [encoder.encode(option.strip()) for option in options]
        else:
            if isinstance(request.prompt, str):
                # Tokenizers join a space to the word after it, so it belongs to the option.
                gap = text[len(text.rstrip()) :]
                text, options = text.rstrip(), tuple(gap + option for option in options)
            bare = encoder.encode_prompt(text)
            endings = [encoder.option(text, bare, option) for option in options]
        context = self._with_special_tokens(bare, request.prompt)
        if not all(endings):
            raise EngineError(f"one of the options {list(options)} has no tokens.")
        self._check_fit(len(context) + (0 if self._seq2seq else max(map(len, endings)) - 1))
        return Scoring(context, endings)

    def for_text(self, request: TextRequest, *, reserve: int = 0) -> TextScoring:
        """The spans that score a text. `reserve` places of the window are left unused."""
        window = self._window_for_cuts - reserve
        if request.rolling:
            return self._spans.rolling(request, min(window, request.window or window))
        return self._spans.pair(request, window if self._window or request.truncate else None)

    def for_generation(self, request: GenerateRequest) -> Generation:
        """The tokens of a prompt, with what limits and ends its reply."""
        if request.tools:
            self._require_tools(request)
        sampling = self._with_checkpoint_values(request.sampling)
        text = self._render(request.prompt, request.tools)
        is_chat = not isinstance(request.prompt, str)
        whole = self._with_special_tokens(self._encoder.encode_prompt(text), request.prompt)
        prompt = self._cut_to_fit(whole, sampling.max_tokens) if sampling.truncate else whole
        self._check_fit(len(prompt) + (0 if self._seq2seq else 1))
        limit = sampling.max_tokens
        if self._window:
            limit = min(limit, self._window - (1 if self._seq2seq else len(prompt)))
        ends, stops = self._turn_ends if is_chat else (frozenset[int](), ())
        return Generation(
            request,
            prompt,
            replace(sampling, stop=sampling.stop + stops),
            limit,
            thinking=self._decoder.opens_reasoning(text),
            continues=not (is_chat or self._seq2seq),
            ends=ends,
            truncated=len(prompt) < len(whole),
            parsed=is_chat and self._parses_chats,
            notes=self._unapplied_notes(sampling),
        )

    def has_stopped(self, job: Generation, output: Ids) -> bool:
        """Whether the newest token completed a stop string."""
        return self._decoder.has_stopped(job, output)

    def reply(self, job: Generation, output: Ids, *, ended: bool) -> Reply:
        """What the model wrote. `ended` says that the last token is its own end of text."""
        return self._decoder.reply(job, output, ended=ended)

    def render_chat(self, request: RenderRequest) -> str:
        """The text that the chat template makes of messages."""
        return self._chat.render(request.messages, continue_last=request.continue_last)

    def room(self, prompt: Prompt) -> int | None:
        """The tokens left in the window after a prompt, below 0 if it overflows."""
        if not self._window:
            return None
        ids = self._encoder.encode_prompt(self._render(prompt))
        return self._window - len(self._with_special_tokens(ids, prompt))

    def pieces(self, tokens: Ids) -> tuple[str, ...]:
        """The text of each token, for `TokenDistributions.pieces`."""
        texts = {token: str(self._tokenizer.decode([token])) for token in set(tokens)}
        return tuple(texts[token] for token in tokens)

    @cached_property
    def vocabulary(self) -> str:
        """A fingerprint of the tokens and their ids, for `TokenDistributions.vocabulary`.

        Control tokens at the end are left out, since converters to GGUF add and drop them.
        """
        tokens = sorted((id_, token) for token, id_ in self._tokenizer.get_vocab().items())
        while tokens and re.fullmatch(r"<.+>|\[.+\]", tokens[-1][1]):
            tokens.pop()
        return fingerprint(tokens)

    @cached_property
    def _window_for_cuts(self) -> int:
        """The window by which a text is cut. Unlike the model's own, it is always known."""
        stated = getattr(self._tokenizer, "model_max_length", _LONGEST_WINDOW)
        return self._window or (int(stated) if stated < _LONGEST_WINDOW else _ASSUMED_WINDOW)

    @cached_property
    def _turn_ends(self) -> tuple[frozenset[int], tuple[str, ...]]:
        """The tokens that end the model's turn, and such markers as are not one token."""
        if not self._chat.format:
            return self._chat.infer_turn_end(self._encoder.encode, self._decoder.special), ()
        vocabulary, markers = self._tokenizer.get_vocab(), self._chat.format.ends
        tokens = frozenset(vocabulary[each] for each in markers if each in vocabulary)
        return tokens, tuple(each for each in markers if each not in vocabulary)

    @cached_property
    def _parses_chats(self) -> bool:
        """Whether the tokenizer has a response template, and it suits the chat template in use."""
        responses, question = self._decoder.responses, "Is this where the reply starts?"
        if responses is None or self._chat.format:
            return False
        prompt = self._encoder.encode(self._chat.render([Message("user", question)]))
        return responses.fits(prompt, question)

    def _require_tools(self, request: GenerateRequest) -> None:
        if isinstance(request.prompt, str) or request.sampling.raw:
            raise EngineError("tools need a prompt of messages, and a reply that is not raw.")
        if not (self._parses_chats and parses_tool_calls(self._tokenizer, None)):
            raise FatalEngineError(f"this model cannot call tools. {TOOLS_REMEDY}")

    def _unapplied_notes(self, sampling: Sampling) -> tuple[str, ...]:
        """What transformers would take from the checkpoint's `generation_config`, and we do not."""
        config = self._generation_config if sampling.from_checkpoint else {}
        return tuple(
            f"The checkpoint's generation_config sets {name}, which was not applied."
            for name, neutral in _UNAPPLIED.items()
            if config.get(name) and config[name] != neutral
        )

    def _render(self, prompt: Prompt, tools: Tools = ()) -> str:
        return prompt if isinstance(prompt, str) else self._chat.render(prompt, tools=tools)

    def _with_special_tokens(self, ids: Ids, prompt: Prompt) -> Ids:
        """Add the special tokens that the model expects. A chat template writes its own."""
        chat_format = self._chat.format
        if isinstance(prompt, str) or self._seq2seq or (chat_format and chat_format.opened):
            lead, trail = self._encoder.lead, self._encoder.trail
            if ids[: len(lead)] == lead:
                lead = []
            if not self._seq2seq:  # a decoder must not see an end of text before it answers
                trail = [token for token in trail if token != self._tokenizer.eos_token_id]
            ids = lead + ids + trail
        return list(ids) or [self._encoder.start_token]

    def _with_checkpoint_values(self, sampling: Sampling) -> Sampling:
        config = self._generation_config
        values = {
            name: config[name] for name in sampling.from_checkpoint if config.get(name) is not None
        }
        if values.get("top_k") == 0:  # transformers' way to say that there is no limit
            values["top_k"] = None
        return replace(sampling, **values)

    def _cut_to_fit(self, prompt: Ids, max_tokens: int) -> Ids:
        """The end of a prompt, leaving room for the reply. No cut helps a limit past the window."""
        kept = self._window_for_cuts - (0 if self._seq2seq else max_tokens)
        return prompt[-kept:] if kept > 0 else prompt

    def _check_fit(self, tokens: int) -> None:
        if self._window and tokens > self._window:
            raise too_long(tokens, self._window)
