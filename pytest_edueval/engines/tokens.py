"""From prompts to token ids and back, for any engine that has a transformers tokenizer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

from pytest_edueval.core.errors import EngineError, FatalEngineError, PromptTooLong, explain
from pytest_edueval.core.replies import THINK_CLOSE, THINK_OPEN, Split, opens_reasoning, split_reply
from pytest_edueval.core.requests import (
    GenerateRequest,
    Message,
    OptionsRequest,
    Prompt,
    Reply,
    Sampling,
)
from pytest_edueval.engines.chat_templates import BUILT_IN, built_in, with_fixed_date

Ids = list[int]
_TAIL_CHARS = 48
_SEAM_CHARS, _SEAM_TOKENS = 192, 4


@dataclass(frozen=True)
class Scoring:
    """A context, and the tokens that each option adds to it."""

    context: Ids
    options: list[Ids]


@dataclass(frozen=True)
class Generation:
    prompt: Ids
    sampling: Sampling
    limit: int
    """The most tokens to generate: what was asked for, or what the window has room for."""
    thinking: bool
    continues: bool
    """The reply continues the prompt's own text, so a space at its start is part of it."""
    ends: frozenset[int] = frozenset()
    """Tokens that end a turn of the chat. They end the reply, as the model's end of text does."""


class Codec:
    def __init__(
        self,
        tokenizer: Any,
        *,
        window: int | None,
        seq2seq: bool = False,
        template: str | None = None,
        template_args: Mapping[str, Any] | None = None,
    ) -> None:
        self._tokenizer = tokenizer
        self._window = window
        self._seq2seq = seq2seq
        self._template = template
        self._template_args = dict(template_args or {})
        self._format = built_in(template)
        bare, dressed = self._encode("a"), list(tokenizer("a")["input_ids"])
        if not bare:
            raise FatalEngineError(
                "the tokenizer has no vocabulary. Save it with the model, or name one with "
                "--edueval-model-arg tokenizer=NAME_OR_DIR."
            )
        at = next((i for i in range(len(dressed)) if dressed[i : i + len(bare)] == bare), 0)
        self._lead = dressed[:at]
        # A causal model must not see an end-of-text token before it answers.
        self._trail = [
            token
            for token in dressed[at + len(bare) :]
            if seq2seq or token != tokenizer.eos_token_id
        ]
        added = getattr(tokenizer, "added_tokens_decoder", {})
        self._hidden = {*tokenizer.all_special_ids, *(i for i in added if added[i].special)}
        self._hidden -= {i for i in added if str(added[i]) in (THINK_OPEN, THINK_CLOSE)}
        self._after_tail = lru_cache(maxsize=4096)(self._after)
        self._encode_stem = lru_cache(maxsize=64)(self._encode)
        self._previous = ""

    def for_scoring(self, request: OptionsRequest) -> Scoring:
        text, options = self._render(request.prompt), request.options
        if self._seq2seq:
            context = self._dress(self._encode_prompt(text), request.prompt)
            endings = [self._encode(option.strip()) for option in options]
        else:
            if isinstance(request.prompt, str):
                # Tokenizers join a space to the word after it, so it belongs to the option.
                gap = text[len(text.rstrip()) :]
                text, options = text.rstrip(), tuple(gap + option for option in options)
            bare = self._encode_prompt(text)
            endings = [self._ending(text, bare, option) for option in options]
            context = self._dress(bare, request.prompt)
        if not all(endings):
            raise EngineError(f"one of the options {list(options)} has no tokens.")
        self._check_fit(len(context) + (0 if self._seq2seq else max(map(len, endings)) - 1))
        return Scoring(context, endings)

    def for_generation(self, request: GenerateRequest) -> Generation:
        text, raw = self._render(request.prompt), isinstance(request.prompt, str)
        prompt = self._dress(self._encode_prompt(text), request.prompt)
        self._check_fit(len(prompt) + (0 if self._seq2seq else 1))
        limit = request.sampling.max_tokens
        if self._window:
            limit = min(limit, self._window - (1 if self._seq2seq else len(prompt)))
        continues = raw and not self._seq2seq
        ends, stops = (frozenset[int](), ()) if raw else self._turn_ends
        sampling = replace(request.sampling, stop=request.sampling.stop + stops)
        return Generation(prompt, sampling, limit, opens_reasoning(text), continues, ends)

    def room(self, prompt: Prompt) -> int | None:
        """The tokens left in the window after a prompt, below 0 if it overflows."""
        if not self._window:
            return None
        return self._window - len(self._dress(self._encode(self._render(prompt)), prompt))

    def has_stopped(self, job: Generation, output: Ids) -> bool:
        """Whether the newest token completed a stop string."""
        stops = job.sampling.stop
        if not stops:
            return False
        tail = self._decode(output[-max(len(stop.encode()) for stop in stops) - 1 :])
        return any(stop.strip(" ") in tail for stop in stops) and self._split(job, output).stopped

    def reply(self, job: Generation, output: Ids, *, ended: bool) -> Reply:
        """`ended` says that the last token of `output` is the model's own end of text."""
        split = self._split(job, output[:-1] if ended else output)
        return Reply(
            split.text,
            reasoning=split.reasoning,
            cut_off=not (ended or split.stopped),
            capped_at=job.limit if job.limit < job.sampling.max_tokens else None,
            prompt_tokens=len(job.prompt),
            output_tokens=len(output),
        )

    @cached_property
    def _turn_ends(self) -> tuple[frozenset[int], tuple[str, ...]]:
        """The tokens that end the model's turn, and such markers as are not one token."""
        if self._format:
            vocabulary, markers = self._tokenizer.get_vocab(), self._format.ends
            tokens = frozenset(vocabulary[each] for each in markers if each in vocabulary)
            return tokens, tuple(each for each in markers if each not in vocabulary)
        # A checkpoint does not always list the token with which its own template ends a reply.
        chat = Message("user", "Ready?"), Message("assistant", "Quite so."), Message("user", "Go.")
        try:
            after = self._render(chat).partition(chat[1].content)[2]
        except EngineError:
            return frozenset(), ()
        return frozenset(self._encode(after)[:1]) & self._hidden, ()

    def _split(self, job: Generation, output: Ids) -> Split:
        # Decoded alone, a reply would lose its first space under SentencePiece.
        before = job.prompt[-4:] if job.continues else []
        whole, start = self._decode(before + output), self._decode(before)
        text = whole[len(start) :] if whole.startswith(start) else self._decode(output)
        return split_reply(text, job.sampling.stop, thinking=job.thinking)

    def _render(self, prompt: Prompt) -> str:
        if isinstance(prompt, str):
            return prompt
        if not (self._template or getattr(self._tokenizer, "chat_template", None)):
            if self._seq2seq:
                return "\n\n".join(message.content for message in prompt)
            raise FatalEngineError(
                "this model has no chat template. Give one with --edueval-model-arg "
                "chat_template=FILE, or name a built-in format: "
                f"{', '.join(BUILT_IN)}. The first is for base models."
            )
        messages = [{"role": message.role, "content": message.content} for message in prompt]
        arguments = {"add_generation_prompt": True, **self._template_args, "tokenize": False}
        try:
            template = with_fixed_date(self._tokenizer.get_chat_template(self._template))
            render = self._tokenizer.apply_chat_template
            return str(render(messages, chat_template=template, **arguments))
        except Exception as error:  # a template may raise anything
            raise EngineError(f"the chat template failed: {explain(error)}") from error

    def _dress(self, ids: Ids, prompt: Prompt) -> Ids:
        """Add the special tokens that the model expects. A chat template writes its own."""
        if isinstance(prompt, str) or self._seq2seq or (self._format and self._format.opened):
            lead = [] if ids[: len(self._lead)] == self._lead else self._lead
            ids = lead + ids + self._trail
        if ids:
            return ids
        for start in (self._tokenizer.bos_token_id, self._tokenizer.eos_token_id):
            if start is not None:
                return [start]
        raise EngineError("the prompt is empty.")

    def _encode_prompt(self, text: str) -> Ids:
        """The tokens of `text`, with the lines that it shares with the last one encoded only once.

        The rest is encoded from a little way back, and joined on where both encodings agree.
        """
        shared = text[: common_length(self._previous, text)]
        stem, self._previous = shared[: shared.rfind("\n") + 1], text
        if len(stem) > 3 * _SEAM_CHARS:
            start, seam = self._encode_stem(stem), self._encode_stem(stem[-_SEAM_CHARS:])
            rest = self._encode(text[len(stem) - _SEAM_CHARS :])
            joint, overlap = len(seam) - _SEAM_TOKENS, 3 * _SEAM_TOKENS
            if start[-overlap:] == seam[-overlap:] and rest[:joint] == seam[:joint]:
                return start[:-_SEAM_TOKENS] + rest[joint:]
        return self._encode(text)

    def _ending(self, text: str, ids: Ids, option: str) -> Ids:
        """The tokens of `option` where it follows `text`."""
        # Only the end of a text bears on what follows it, which spares encoding all of it again.
        # The last line is often a cue that all prompts share, and then nothing is encoded at all.
        last = text[-_TAIL_CHARS:]
        for end in (last[max(0, last.rfind("\n")) :], last):
            tail, ending = self._after_tail(end, option)
            if tail[-2:] == ids[-2:]:
                break
        else:
            ending = self._after(text, option)[1]
        # If the option merged with the text's last token, it is encoded as if after a line break.
        return ending or self._after("\n", option)[1] or self._encode(option)

    def _after(self, text: str, option: str) -> tuple[Ids, Ids]:
        before, whole = self._encode(text), self._encode(text + option)
        return before, whole[len(before) :] if whole[: len(before)] == before else []

    def _check_fit(self, tokens: int) -> None:
        if self._window and tokens > self._window:
            raise PromptTooLong(
                f"the prompt needs {tokens} tokens, and the model's window holds {self._window}."
            )

    def _encode(self, text: str) -> Ids:
        return list(self._tokenizer(text, add_special_tokens=False, verbose=False)["input_ids"])

    def _decode(self, ids: Sequence[int]) -> str:
        shown = [token for token in ids if token not in self._hidden]
        return str(self._tokenizer.decode(shown, clean_up_tokenization_spaces=False))


def common_length(first: Sequence[object], second: Sequence[object]) -> int:
    """For how long two texts, or two lists of tokens, start alike."""
    low, high = 0, min(len(first), len(second))
    while low < high:  # comparing slices is many times faster than a loop over the elements
        middle = (low + high + 1) // 2
        if first[low:middle] == second[low:middle]:
            low = middle
        else:
            high = middle - 1
    return low
