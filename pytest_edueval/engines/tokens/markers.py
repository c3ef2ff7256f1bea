"""Which reasoning markers a tokenizer has, and how to tell them from text that spells them out."""

import re
from collections.abc import Callable, Collection

from pytest_edueval.core.replies import MARKERS, THINK, Markers

_CONTROL_TOKEN = re.compile(r"<[^<>]+>|\[[^\[\]]+\]|◁[^▷]+▷")
# A noncharacter: Unicode keeps it for a program's own use, so no model's text has it.
_TAG = "\ufdd0"


def own_markers(has: Callable[[str], bool]) -> list[Markers]:
    """The markers, `<think>` aside, of a tokenizer or template that `has` certain tokens."""
    return [
        each
        for each in MARKERS
        if each != THINK and all(map(has, _CONTROL_TOKEN.findall(each.opens + each.closes)))
    ]


def control_tokens(markers: Markers) -> set[str]:
    """The parts of these markers that a tokenizer may have as single tokens."""
    return set(_CONTROL_TOKEN.findall("".join((markers.opens, markers.closes, *markers.framing))))


def tagged(token: str) -> str:
    """What stands for a control token in decoded text. Other tokens cannot spell it."""
    return _TAG + token


def with_tags(markers: Markers, tokens: Collection[str]) -> Markers:
    """The same markers, with each of `tokens` in them tagged."""

    def tag(marker: str) -> str:
        return _CONTROL_TOKEN.sub(lambda m: tagged(m[0]) if m[0] in tokens else m[0], marker)

    return Markers(tag(markers.opens), tag(markers.closes), tuple(map(tag, markers.framing)))
