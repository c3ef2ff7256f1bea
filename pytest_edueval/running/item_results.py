"""What the process that ran an item tells the ledger. It is plain data, so it can cross hosts."""

from dataclasses import dataclass
from enum import Enum

from pytest_edueval.core.engine import ModelInfo
from pytest_edueval.core.records import Key
from pytest_edueval.results.lines import Line


class Doubt(str, Enum):
    """A reason to think that an item's result is not the named model's, or was never judged."""

    OPTIMIZED = "optimized"
    NO_ATTEMPT = "no_attempt"
    NOT_ASKED = "not_asked"
    OLD_ANSWER = "old_answer"
    SKIPPED_ON_ANSWER = "skipped_on_answer"


@dataclass(frozen=True, slots=True)
class EngineUpdate:
    """What a process has learnt of its engines since its last result."""

    solved: int = 0
    """How many attempts have ended. They end out of order, and so ahead of the tests."""
    cached: int = 0
    """How many answers came from earlier runs."""
    computed_tokens: int = 0
    notes: tuple[str, ...] = ()
    fatal: bool = False
    """The model cannot be used, so the run must stop."""
    model: ModelInfo | None = None
    """Given once, with `concurrency` and `resume_folders`, when the engine is opened."""
    concurrency: int | None = None
    resume_folders: tuple[str, ...] = ()
    """Cache folders that hold answers only until this run has finished."""


@dataclass(frozen=True, slots=True)
class ItemResult:
    """The end of one test of a benchmark."""

    key: Key
    line: Line | None
    """None if the test was skipped."""
    doubts: tuple[Doubt, ...] = ()
    engine: EngineUpdate = EngineUpdate()
    skip_reason: str = ""
