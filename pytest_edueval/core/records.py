"""What scoring needs to know of a finished item."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, NamedTuple


class Outcome(str, Enum):
    """What came of an item. `SCORED` is for one that has scores and no right answer."""

    RIGHT = "right"
    WRONG = "wrong"
    NO_ANSWER = "no_answer"
    CUT_OFF = "cut_off"
    SCORED = "scored"
    ERROR = "error"


class Key(NamedTuple):
    """One test of a benchmark: an item, and which of its samples."""

    benchmark: str
    task: str
    id: str
    sample: int = 0

    @property
    def task_name(self) -> tuple[str, str]:
        """Its benchmark and task."""
        return self.benchmark, self.task

    @property
    def item(self) -> tuple[str, str, str]:
        """What all the samples of its item share."""
        return self.benchmark, self.task, self.id


@dataclass(frozen=True, slots=True)
class Record:
    """One finished test."""

    key: Key
    outcome: Outcome
    scores: Mapping[str, float] = field(default_factory=dict)
    answer: str | None = None
    """The answer as text, so that samples can vote."""
    facets: tuple[str, ...] = ()
    """Each is `NAME/VALUE`."""
    cluster: str | None = None
    logprobs: tuple[float, ...] | None = None
    """Those of its options, or of the texts that it scored."""
    stats: Mapping[str, Any] = field(default_factory=dict)
    """What was recorded for each metric that is not a mean of numbers, as JSON's types."""
    sections: tuple["Record", ...] = ()
    """The scores of the parts of a long item, which serve as independent units for intervals."""
