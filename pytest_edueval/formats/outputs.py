"""A model's outputs, as `replay` holds them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

# The benchmark (None for any), the item's id, and the sample.
Place = tuple[str | None, str, int]

_FIRST_OPTION = re.compile(r"(?<!\S)A\. ")
_LATER_OPTION = re.compile(r"\n[A-Z]{1,2}\. .*")


@dataclass(frozen=True, slots=True)
class Output:
    text: str = ""
    reasoning: str = ""
    cut_off: bool = False
    logprobs: tuple[float, ...] | None = None
    error: str | None = None
    options: str = ""
    """The lettered options that its prompt listed, if the file says."""


@dataclass
class Outputs:
    turns: dict[Place, tuple[Output, ...]] = field(default_factory=dict)
    judgements: dict[Place, tuple[Output, ...]] = field(default_factory=dict)
    questions: dict[Place, str] = field(default_factory=dict)
    """Where a file does not say which task an id is from: the question that an output is for."""
    model: str | None = None
    """The name of the model that wrote them, if the file gives one."""


def listed_options(prompt: object) -> str:
    """The last lettered list in a prompt. Letters mean nothing under another shuffle of it."""
    if isinstance(prompt, list):
        users = [
            m.get("content") for m in prompt if isinstance(m, dict) and m.get("role") == "user"
        ]
        prompt = users[-1] if users else None
    if not isinstance(prompt, str):
        return ""
    starts = [match.start() for match in _FIRST_OPTION.finditer(prompt)]
    ends = [match.end() for match in _LATER_OPTION.finditer(prompt)]
    return prompt[max((at for at in starts if at < ends[-1]), default=0) : ends[-1]] if ends else ""


def shuffled_options(line: Mapping[str, Any], turn: Mapping[str, Any]) -> str:
    """What a saved turn listed, if it is of a MathFish question whose options a seed orders."""
    details = line.get("details")
    asked = details.get("questions") if isinstance(details, dict) else None
    return listed_options(turn.get("prompt")) if "tagger-" in str(asked) else ""
