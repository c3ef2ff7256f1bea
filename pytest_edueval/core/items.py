"""A benchmark's question, and the model's finished work on it."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from pytest_edueval.core.requests import OptionScores, Prompt, Reply, Turn


@dataclass(frozen=True, slots=True, kw_only=True)
class Item:
    """One question. Its `id` is unique in its benchmark, and the same in every run."""

    id: str
    question: str
    target: Any = None
    options: tuple[str, ...] = ()
    task: str = ""
    """Filled in for the benchmark, from the task that it was asked to load."""
    meta: Mapping[str, Any] = field(default_factory=dict, hash=False, repr=False)
    facets: Mapping[str, str | tuple[str, ...]] = field(
        default_factory=dict, hash=False, repr=False
    )
    """Its value, or values, for each of the benchmark's breakdowns: `{"grade": "3"}`."""
    cluster: str | None = field(default=None, repr=False)
    """Items that share one, such as questions on one passage, are not independent evidence."""
    left_out: str | None = field(default=None, repr=False)
    """Why it is not to be run, such as a defect. The run names it, and does not count it."""

    def facet_values(self) -> list[tuple[str, str]]:
        return [
            (name, value)
            for name, values in self.facets.items()
            for value in ((values,) if isinstance(values, str) else dict.fromkeys(values))
        ]


@dataclass(frozen=True, slots=True)
class Attempt:
    """What `solve` made of an item. `answer` is None when no answer could be extracted.

    `solve` gives the answer; its calls to the model fill in the turns and `cut_off`.
    """

    answer: Any = None
    _: KW_ONLY
    cut_off: bool | None = None
    """The token limit ended the last reply."""
    details: Mapping[str, Any] = field(default_factory=dict)
    """Anything else that the test or a reader of the saved run should see."""
    turns: tuple[Turn, ...] = field(default=(), repr=False)
    judge_turns: tuple[Turn, ...] = field(default=(), repr=False)

    @property
    def prompt(self) -> Prompt | None:
        return self.turns[-1].prompt if self.turns else None

    @property
    def output(self) -> str:
        return self.turns[-1].output if self.turns else ""

    @property
    def reasoning(self) -> str:
        last = self.turns[-1].result if self.turns else None
        return last.reasoning if isinstance(last, Reply) else ""

    @property
    def logprobs(self) -> tuple[float, ...] | None:
        last = self.turns[-1].result if self.turns else None
        return last.logprobs if isinstance(last, OptionScores) else None
