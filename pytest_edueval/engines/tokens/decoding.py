"""From generated token ids to a reply."""

from collections.abc import Sequence
from typing import Any

from pytest_edueval.core.replies import THINK_CLOSE, THINK_OPEN, Split, split_reply
from pytest_edueval.core.requests import Reply
from pytest_edueval.engines.tokens.jobs import Generation, Ids


class Decoder:
    """Reads what a model wrote. A `Codec` makes one, and calls it after each token and at the end.

    Attributes:
        hidden: The special tokens, which no reply shows.
    """

    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        added = getattr(tokenizer, "added_tokens_decoder", {})
        self.hidden = {*tokenizer.all_special_ids, *(i for i in added if added[i].special)}
        self.hidden -= {i for i in added if str(added[i]) in (THINK_OPEN, THINK_CLOSE)}

    def has_stopped(self, job: Generation, output: Ids) -> bool:
        """Whether the newest token completed a stop string."""
        stops = job.sampling.stop
        if not stops:
            return False
        newest = output[-max(len(stop.encode()) for stop in stops) - 1 :]
        tail = self._tokenizer.decode(newest) if job.sampling.raw else self._decode(newest)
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
            truncated=job.truncated,
        )

    def _split(self, job: Generation, output: Ids) -> Split:
        if job.sampling.raw:
            return self._split_raw(job, output)
        # Decoded alone, a reply would lose its first space under SentencePiece.
        before = job.prompt[-4:] if job.continues else []
        whole, start = self._decode(before + output), self._decode(before)
        text = whole[len(start) :] if whole.startswith(start) else self._decode(output)
        return split_reply(text, job.sampling.stop, thinking=job.thinking)

    def _split_raw(self, job: Generation, output: Ids) -> Split:
        """As in lm-evaluation-harness, a special token can be a stop string, and is not shown."""
        stops = [stop for stop in job.sampling.stop if stop]
        written = self._tokenizer.decode(output)
        text = self._tokenizer.decode(output, skip_special_tokens=True)
        for stop in stops:
            text = text.partition(stop)[0]
        return Split("", text, any(stop in written for stop in stops))

    def _decode(self, ids: Sequence[int]) -> str:
        shown = [token for token in ids if token not in self.hidden]
        return str(self._tokenizer.decode(shown, clean_up_tokenization_spaces=False))
