"""From text to token ids, without encoding again what prompts share."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from pytest_edueval.core.errors import EngineError, FatalEngineError
from pytest_edueval.engines.tokens.jobs import Ids

_TAIL_CHARS = 48
_SEAM_CHARS, _SEAM_TOKENS = 192, 4


class Encoder:
    """A tokenizer that remembers recent prompts. A `Codec` makes one, and calls it from one thread.

    No method adds special tokens. The lists that it returns may be shared, so never change them.

    Attributes:
        lead: The special tokens that go before a plain text, such as BOS.
        trail: Those that the tokenizer puts after it.
    """

    def __init__(self, tokenizer: Any, add_bos_token: bool | None = None) -> None:
        self._tokenizer = tokenizer
        self.lead, self.trail = self._special_tokens(add_bos_token)
        self._encode_tail = lru_cache(maxsize=8192)(self.encode)
        self._encode_stem = lru_cache(maxsize=64)(self.encode)
        self._previous_text = ""
        self._previous_ids: Ids = []

    @property
    def start_token(self) -> int:
        """What stands for an empty context: BOS, or else EOS."""
        for token in (self._tokenizer.bos_token_id, self._tokenizer.eos_token_id):
            if token is not None:
                return int(token)
        raise EngineError("the prompt is empty, and the tokenizer has no BOS or EOS to start with.")

    def encode(self, text: str) -> Ids:
        """The tokens of `text`."""
        return list(self._tokenizer(text, add_special_tokens=False, verbose=False)["input_ids"])

    def encode_prompt(self, text: str) -> Ids:
        """The same as `encode`, and faster for a text that starts as the one before it did."""
        if text != self._previous_text:
            shared = text[: common_length(self._previous_text, text)]
            self._previous_ids = self._encode_after(shared[: shared.rfind("\n") + 1], text)
            self._previous_text = text
        return self._previous_ids

    def continuation(self, text: str, ids: Ids, ending: str) -> Ids | None:
        """The tokens that `ending` adds to `text`, whose tokens are `ids`.

        None if it merges with the text's last token.
        """
        # Only the end of a text bears on what follows it, which spares encoding all of it again.
        # The last line is often a cue that all prompts share, and then nothing is encoded at all.
        last = text[-_TAIL_CHARS:]
        for tail in (last[max(0, last.rfind("\n")) :], last):
            before = self._encode_tail(tail)
            if before[-2:] == ids[-2:]:
                whole = self._encode_tail(tail + ending)
                break
        else:
            before, whole = ids, self.encode(text + ending)
        return whole[len(before) :] if whole[: len(before)] == before else None

    def option(self, text: str, ids: Ids, option: str) -> Ids:
        """The tokens of `option` after `text`, or after a line break if the two would merge."""
        return (
            self.continuation(text, ids, option)
            or self.continuation("\n", self._encode_tail("\n"), option)
            or self.encode(option)
        )

    def _encode_after(self, stem: str, text: str) -> Ids:
        """Encode `text` from a little before the end of its `stem`, and join where both agree."""
        if len(stem) > 3 * _SEAM_CHARS:
            start, seam = self._encode_stem(stem), self._encode_stem(stem[-_SEAM_CHARS:])
            rest = self.encode(text[len(stem) - _SEAM_CHARS :])
            joint, overlap = len(seam) - _SEAM_TOKENS, 3 * _SEAM_TOKENS
            if start[-overlap:] == seam[-overlap:] and rest[:joint] == seam[:joint]:
                return start[:-_SEAM_TOKENS] + rest[joint:]
        return self.encode(text)

    def _special_tokens(self, add_bos_token: bool | None) -> tuple[Ids, Ids]:
        bare, whole = self.encode("a"), list(self._tokenizer("a")["input_ids"])
        if not bare:
            raise FatalEngineError(
                "the tokenizer has no vocabulary. Save it with the model, or name one with "
                "--edueval-model-arg tokenizer=NAME_OR_DIR."
            )
        if add_bos_token is False:
            return [], []
        at = next((i for i in range(len(whole)) if whole[i : i + len(bare)] == bare), 0)
        lead, trail = whole[:at], whole[at + len(bare) :]
        if add_bos_token and not lead and self._tokenizer.bos_token_id is not None:
            lead = [self._tokenizer.bos_token_id]
        return lead, trail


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
