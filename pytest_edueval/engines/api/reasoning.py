"""Stop strings and reasoning in a served model's replies.

A server applies stop strings within reasoning too. Where its chat template opens the reasoning,
a reply that was stopped there has no marker at all, and would pass for an answer.
"""

from dataclasses import dataclass
from typing import NamedTuple

from pytest_edueval.core.messages import Prompt, ToolCall
from pytest_edueval.core.replies import MARKERS, Split, opens_reasoning, split_reply
from pytest_edueval.core.requests import Sampling
from pytest_edueval.engines.reply_text import read_reply_text

_MAY_BE_REASONING = (
    "the reply was read up to a stop string, but the model went on to max_tokens. If the server's "
    "chat template opens reasoning, that text is reasoning and no answer: raise max_tokens"
)
_READ_AS_ANSWERS = (
    "warning: the server's chat template opens reasoning. Before a reply showed that, {:,} that "
    "reached max_tokens were read as answers, though they are reasoning. Raise max_tokens, or "
    "give the server a reasoning parser"
)
_STOPPED_IN_REASONING = "a stop string ended the reply within the model's reasoning"


@dataclass(frozen=True, kw_only=True)
class Completion:
    """A reply as the server gave it."""

    text: str = ""
    reasoning: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    out_of_tokens: bool = False
    odd_ending: str | None = None
    """Its finish reason, if that is not a known one."""
    prompt_tokens: int = 0
    output_tokens: int = 0
    seconds: float | None = None


class Reading(NamedTuple):
    """A reply's two parts, and what a reader of the scores should know about them."""

    split: Split
    notes: tuple[str, ...] = ()


class ReplyReader:
    """Learns from one model's replies whether it reasons, and reads each reply by that.

    An engine makes one. It asks `may_send_stops` before each request, and gives `read` the reply.
    """

    def __init__(self, *, has_template: bool) -> None:
        """`has_template` says that a chat template may open reasoning that is sent as text."""
        self._reasons = False
        self._template_opens: bool | None = None if has_template else False
        self._cut_off_while_unsure = 0

    def run_notes(self) -> list[str]:
        """What has turned out since some replies were read."""
        if not (self._template_opens and self._cut_off_while_unsure):
            return []
        return [_READ_AS_ANSWERS.format(self._cut_off_while_unsure)]

    def may_send_stops(self, prompt: Prompt) -> bool:
        """Whether the server can be left to stop. Stop strings are applied here in any case."""
        if isinstance(prompt, str):
            return not (self._reasons or opens_reasoning(prompt))
        return not self._reasons and self._template_opens is False

    def read(self, completion: Completion, prompt: Prompt, sampling: Sampling) -> Reading:
        """Part the reasoning from the answer, and end the answer at its first stop string."""
        if completion.reasoning:
            self._reasons = True
            split = read_reply_text(completion.text.lstrip(), sampling)
            reasoning = f"{completion.reasoning.strip()}\n{split.reasoning}".strip()
            return Reading(split._replace(reasoning=reasoning))
        is_chat = not isinstance(prompt, str)
        thinking = opens_reasoning(prompt) if isinstance(prompt, str) else self._opened(completion)
        parted = split_reply(completion.text, sampling.stop, thinking=thinking)
        self._reasons |= bool(parted.reasoning)
        split = read_reply_text(completion.text, sampling) if sampling.raw else parted
        if split.stopped and sampling.raw and any(s in parted.reasoning for s in sampling.stop):
            return Reading(split, (_STOPPED_IN_REASONING,))
        if split.stopped and is_chat and self._template_opens is None and not self._reasons:
            return Reading(split, (_MAY_BE_REASONING,))
        return Reading(split)

    def _opened(self, completion: Completion) -> bool:
        """Whether a chat's reply began within reasoning."""
        if _closes_unopened(completion.text):
            self._template_opens = True
            return True
        if self._template_opens is None and not completion.out_of_tokens:
            self._template_opens = False
        self._cut_off_while_unsure += self._template_opens is None
        return bool(self._template_opens) and completion.out_of_tokens


def starts_reasoning(token: str) -> bool:
    """Whether a reply's first token is a reasoning marker, or the first part of one."""
    start = token.strip()
    return len(start) > 2 and any(markers.opens.startswith(start) for markers in MARKERS)


def _closes_unopened(text: str) -> bool:
    closed = [markers for markers in MARKERS if markers.closes in text]
    return any(markers.opens not in text.partition(markers.closes)[0] for markers in closed)
