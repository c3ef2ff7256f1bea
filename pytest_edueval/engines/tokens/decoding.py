"""From generated token ids to a reply."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

from pytest_edueval.core.messages import ToolCall
from pytest_edueval.core.replies import THINK, opens_reasoning, split_reply
from pytest_edueval.core.requests import Reply
from pytest_edueval.engines.tokens.jobs import Generation, Ids
from pytest_edueval.engines.tokens.markers import control_tokens, own_markers, tagged, with_tags
from pytest_edueval.engines.tokens.responses import Response, ResponseReader
from pytest_edueval.engines.tool_calls import with_stable_ids

_UNPARSED = "The tokenizer's response template could not parse a reply, which was kept as written."


class Decoder:
    """Reads what a model wrote. A `Codec` makes one, and calls it after each token and at the end.

    A chat's reply is parsed by the tokenizer's response template, if it has one. Any other is
    split at the reasoning markers that the tokenizer or the chat template has.

    Attributes:
        special: The special tokens, which no reply shows.
        responses: The reader of the tokenizer's response template, if it has one.
    """

    def __init__(self, tokenizer: Any, chat_template: str) -> None:
        self._tokenizer = tokenizer
        added = getattr(tokenizer, "added_tokens_decoder", {})
        ids = {str(token): id_ for id_, token in added.items()}
        self.special = {*tokenizer.all_special_ids, *(i for i in added if added[i].special)}
        self.special -= {ids.get(THINK.opens), ids.get(THINK.closes)}
        own = own_markers(lambda token: token in ids or token in chat_template)
        tokens = {token for each in own for token in control_tokens(each) if token in ids}
        self._markers = [THINK, *own]
        self._tagged_markers = [THINK, *(with_tags(each, tokens) for each in own)]
        self._marker_tokens = {ids[token]: token for token in tokens}
        closable = [each for each in self._markers if each.closes in ids]
        self._openers = {ids[t] for each in closable for t in ids if each.opens.startswith(t)}
        self._closers = {ids[each.closes] for each in closable}
        has_template = getattr(tokenizer, "response_template", None)
        self.responses = ResponseReader(tokenizer) if has_template else None

    def opens_reasoning(self, prompt: str) -> bool:
        """Whether the model's next token is part of its reasoning."""
        return opens_reasoning(prompt, self._markers)

    def has_stopped(self, job: Generation, output: Ids) -> bool:
        """Whether the newest token completed a stop string."""
        stops = job.sampling.stop
        if not stops:
            return False
        newest = output[-max(len(stop.encode()) for stop in stops) - 1 :]
        tail = self._tokenizer.decode(newest) if job.sampling.raw else self._decode(newest)
        if not any(stop.strip(" ") in tail for stop in stops):
            return False
        # Reading all of a long reasoning again at each of its stop strings would take too long.
        opened = job.thinking or output[0] in self._openers
        if opened and self._closers and self._closers.isdisjoint(output) and not job.sampling.raw:
            return False
        return not self._read(job, output, ended=False).cut_off

    def reply(self, job: Generation, output: Ids, *, ended: bool) -> Reply:
        """`ended` says that the last token of `output` is the model's own end of text."""
        read = self._read(job, output[:-1] if ended else output, ended=ended)
        return replace(
            read,
            cut_off=read.cut_off and not ended,
            capped_at=job.limit if job.limit < job.sampling.max_tokens else None,
            prompt_tokens=len(job.prompt),
            output_tokens=len(output),
            tool_calls=with_stable_ids(read.tool_calls, job.request),
            truncated=job.truncated,
            notes=job.notes + read.notes,
        )

    def _read(self, job: Generation, output: Ids, *, ended: bool) -> Reply:
        """The reply's parts. It is `cut_off` unless a stop string ended it."""
        if job.sampling.raw:
            return self._read_raw(job, output)
        if not (job.parsed and self.responses):
            return self._read_by_markers(job, output)
        response = self.responses.read(job, output)
        if response is None:
            return self._kept_as_written(job, self._read_by_markers(job, output))
        reply = self._read_response(job, output, response)
        if ended and not (response.content.strip() or response.calls):
            return self._with_what_was_skipped(job, output, reply)
        return reply

    def _read_raw(self, job: Generation, output: Ids) -> Reply:
        """As in lm-evaluation-harness, a special token can be a stop string, and is not shown."""
        stops = [stop for stop in job.sampling.stop if stop]
        written = self._tokenizer.decode(output)
        text = self._tokenizer.decode(output, skip_special_tokens=True)
        for stop in stops:
            text = text.partition(stop)[0]
        stopped = any(stop in written for stop in stops)
        return Reply(text, cut_off=not stopped, notes=_notes(self._special_in_middle(output)))

    def _read_by_markers(self, job: Generation, output: Ids) -> Reply:
        # Decoded alone, a reply would lose its first space under SentencePiece.
        before = job.prompt[-4:] if job.continues else []
        whole, start = self._decode(before + output), self._decode(before)
        written = whole[len(start) :] if whole.startswith(start) else self._decode(output)
        stops, markers = job.sampling.stop, self._tagged_markers
        reasoning, text, stopped = split_reply(
            written, stops, thinking=job.thinking, markers=markers
        )
        others = [token for token in output if token not in self._marker_tokens]
        unexplained = self._special_in_middle(others)
        for token in self._marker_tokens.values():
            if _in_middle(tagged(token), text):
                unexplained.append(token)
            reasoning, text = (part.replace(tagged(token), "") for part in (reasoning, text))
        return Reply(text, reasoning=reasoning, cut_off=not stopped, notes=_notes(unexplained))

    def _read_response(self, job: Generation, output: Ids, response: Response) -> Reply:
        # Some templates take reasoning that was never closed for the answer.
        whole = self._tokenizer.decode(output)
        unclosed = job.thinking and not any(each.closes in whole for each in self._markers)
        split = split_reply(
            response.content.lstrip(), job.sampling.stop, thinking=unclosed, markers=[THINK]
        )
        reasoning, text, unexplained = response.reasoning + split.reasoning, split.text, []
        for token in self._names([token for token in output if token in self.special]):
            if _in_middle(token, text):
                unexplained.append(token)
            reasoning, text = reasoning.replace(token, ""), text.replace(token, "")
        return Reply(
            text.rstrip() if response.calls else text,
            reasoning=reasoning.strip(),
            cut_off=not split.stopped,
            tool_calls=response.calls,
            notes=_notes(unexplained),
        )

    def _with_what_was_skipped(self, job: Generation, output: Ids, reply: Reply) -> Reply:
        """A template may skip what it has no field for, such as a call in an unforeseen form."""
        by_markers = self._read_by_markers(job, output)
        skipped = by_markers.text or by_markers.reasoning.removeprefix(reply.reasoning)
        if not skipped.strip():
            return reply
        return self._kept_as_written(job, replace(reply, text=skipped))

    def _kept_as_written(self, job: Generation, reply: Reply) -> Reply:
        """With tools on offer, what cannot be parsed may be a call, and a call is never dropped."""
        calls = (ToolCall("", unparsed=reply.text),) if job.request.tools else ()
        return replace(reply, tool_calls=calls, notes=(_UNPARSED,))

    def _special_in_middle(self, output: Ids) -> list[str]:
        """The special tokens that have text on both sides."""
        shown = [at for at, token in enumerate(output) if token not in self.special]
        middle = output[shown[0] : shown[-1]] if shown else []
        return self._names([token for token in middle if token in self.special])

    def _names(self, tokens: Ids) -> list[str]:
        return list(self._tokenizer.convert_ids_to_tokens(list(dict.fromkeys(tokens))))

    def _decode(self, ids: Sequence[int]) -> str:
        """The text of `ids`, with the markers' tokens tagged and other special tokens left out."""
        markers = self._marker_tokens
        shown = (token for token in ids if token in markers or token not in self.special)
        parts: list[str] = []
        for is_marker, run in groupby(shown, markers.__contains__):
            if is_marker:
                parts += (tagged(markers[token]) for token in run)
            else:
                parts.append(self._tokenizer.decode(list(run), clean_up_tokenization_spaces=False))
        return "".join(parts)


def _in_middle(token: str, text: str) -> bool:
    return token in text.strip().removeprefix(token).removesuffix(token)


def _notes(unexplained: Sequence[str]) -> tuple[str, ...]:
    return tuple(
        f"The special token {token} was left out of the middle of a reply. If it marks reasoning "
        "or a tool call, that was read as part of the answer."
        for token in unexplained[:1]
    )
