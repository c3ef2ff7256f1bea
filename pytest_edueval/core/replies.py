"""Reasoning and stop strings, with one meaning for every engine."""

from collections.abc import Sequence
from typing import NamedTuple

THINK_OPEN, THINK_CLOSE = "<think>", "</think>"


class Split(NamedTuple):
    reasoning: str
    text: str
    stopped: bool


def split_reply(raw: str, stop: Sequence[str] = (), *, thinking: bool = False) -> Split:
    """Part reasoning from the answer, and end the answer at its first stop string.

    Stop strings do not apply within reasoning, nor to the white space that follows it.
    `thinking` says that the prompt itself opened the reasoning, as some chat templates do.
    """
    reasoning, text = "", raw
    if thinking or raw.lstrip().startswith(THINK_OPEN) or _closes_unopened(raw, stop):
        reasoning, _, text = raw.lstrip().removeprefix(THINK_OPEN).partition(THINK_CLOSE)
        reasoning, text = reasoning.strip(), text.lstrip()
    end = _first_stop(text, stop)
    return Split(reasoning, text[:end], end is not None)


def opens_reasoning(prompt: str) -> bool:
    return prompt.rstrip().endswith(THINK_OPEN)


def _closes_unopened(raw: str, stop: Sequence[str]) -> bool:
    before, closed, _ = raw.partition(THINK_CLOSE)
    return bool(closed) and THINK_OPEN not in before and _first_stop(before, stop) is None


def _first_stop(text: str, stop: Sequence[str]) -> int | None:
    return min((at for string in stop if (at := text.find(string)) >= 0), default=None)
