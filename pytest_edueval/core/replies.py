"""Reasoning and stop strings, with one meaning for every engine."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

THINK_OPEN, THINK_CLOSE = "<think>", "</think>"


@dataclass(frozen=True)
class Markers:
    """How a family of models sets its reasoning apart.

    Attributes:
        opens: What the reasoning starts with.
        closes: What stands just before the answer.
        framing: Other parts of the format, which belong to neither.
    """

    opens: str
    closes: str
    framing: tuple[str, ...] = ()


THINK = Markers(THINK_OPEN, THINK_CLOSE)  # Qwen, DeepSeek, GLM, Nemotron and most others
MARKERS = (
    THINK,
    Markers("[THINK]", "[/THINK]"),  # Mistral
    Markers("<|channel>thought", "<channel|>"),  # Gemma 4
    Markers("<seed:think>", "</seed:think>"),  # Seed-OSS
    Markers("<mm:think>", "</mm:think>"),  # MiniMax M3
    Markers("<thought>", "</thought>"),  # EXAONE Deep
    Markers("◁think▷", "◁/think▷"),  # Kimi-VL
    Markers(  # Command A
        "<|START_THINKING|>", "<|END_THINKING|>", ("<|START_RESPONSE|>", "<|END_RESPONSE|>")
    ),
    Markers(  # gpt-oss
        "<|channel|>analysis<|message|>",
        "<|channel|>final<|message|>",
        ("<|end|>", "<|start|>assistant", "<|return|>"),
    ),
    Markers(  # Muse
        "to=self<|message|>", "to=user<|message|>", ("<|eom|>", "<|start|>assistant", "<|eot|>")
    ),
    Markers(  # Inkling
        "<|content_thinking|>", "<|content_text|>", ("<|end_message|>", "<|message_model|>")
    ),
)


class Split(NamedTuple):
    """A reply's two parts, and whether a stop string ended it."""

    reasoning: str
    text: str
    stopped: bool


def split_reply(
    raw: str,
    stop: Sequence[str] = (),
    *,
    thinking: bool = False,
    markers: Sequence[Markers] = MARKERS,
) -> Split:
    """Part reasoning from the answer, and end the answer at its first stop string.

    Stop strings do not apply within reasoning, nor to the white space that follows it. Reasoning
    that starts after the answer has begun stays in the text, between `<think>` and `</think>`.

    Args:
        raw: What the model wrote.
        stop: The stop strings.
        thinking: The prompt itself opened the reasoning, as some chat templates do.
        markers: The markers that this model may use.
    """
    used = _used_markers(raw, markers)
    for part in used.framing:
        raw = raw.replace(part, "")
    reasoning, text = "", raw
    if thinking or raw.lstrip().startswith(used.opens) or _closes_unopened(raw, used, stop):
        reasoning, _, text = raw.lstrip().removeprefix(used.opens).partition(used.closes)
        reasoning, text = reasoning.strip(), text.lstrip()
    end = _first_stop(text, stop)
    text = text[:end].replace(used.opens, THINK_OPEN).replace(used.closes, THINK_CLOSE)
    return Split(reasoning, text, end is not None)


def opens_reasoning(prompt: str, markers: Sequence[Markers] = MARKERS) -> bool:
    """Whether the model's next token is part of its reasoning."""
    return prompt.rstrip().endswith(tuple(each.opens for each in markers))


def _used_markers(raw: str, markers: Sequence[Markers]) -> Markers:
    """Those that the reply starts with, or else those that it first closes."""
    start = raw.lstrip()
    for each in markers:
        if start.startswith(each.opens):
            return each
    closed = [each for each in markers if each.closes in raw]
    return min(closed, key=lambda each: raw.index(each.closes), default=THINK)


def _closes_unopened(raw: str, markers: Markers, stop: Sequence[str]) -> bool:
    before, closed, _ = raw.partition(markers.closes)
    return bool(closed) and markers.opens not in before and _first_stop(before, stop) is None


def _first_stop(text: str, stop: Sequence[str]) -> int | None:
    return min((at for string in stop if (at := text.find(string)) >= 0), default=None)
