"""A benchmark's question, and the model's finished work on it."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from pytest_edueval.core.messages import ToolCall
from pytest_edueval.core.requests import OptionScores, Prompt, Reply, TextScore, Turn
from pytest_edueval.core.sandbox import Execution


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
    row: Mapping[str, Any] = field(default_factory=dict, hash=False, repr=False, compare=False)
    """The whole row that it was made from. It is no part of the data's fingerprint."""

    def facet_values(self) -> list[tuple[str, str]]:
        """Each of its breakdowns, with each of its values."""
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
    executions: tuple[Execution, ...] = field(default=(), repr=False)
    """The programs that it ran in the sandbox."""
    notes: tuple[str, ...] = field(default=(), repr=False)
    """What a reader of the scores should know. The run counts the items that have each note."""
    scores: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """Scores that `solve` worked out. They are recorded as if the test had."""
    distributions: str | None = field(default=None, repr=False)
    """The model's next-token distributions on a text, kept for later runs to compare with."""

    @property
    def prompt(self) -> Prompt | None:
        """What the model was last asked."""
        return self.turns[-1].prompt if self.turns else None

    @property
    def output(self) -> str:
        """What the model last said."""
        return self.turns[-1].output if self.turns else ""

    @property
    def reasoning(self) -> str:
        """What the model thought before its last reply."""
        last = self.turns[-1].result if self.turns else None
        return last.reasoning if isinstance(last, Reply) else ""

    @property
    def tool_calls(self) -> tuple[ToolCall, ...]:
        """The calls of all its replies, in order."""
        replies = (turn.result for turn in self.turns if isinstance(turn.result, Reply))
        return tuple(call for reply in replies for call in reply.tool_calls)

    @property
    def logprobs(self) -> tuple[float, ...] | None:
        """Those of the last options that were scored, or of each text that was scored."""
        results = [turn.result for turn in self.turns]
        last = results[-1] if results else None
        if isinstance(last, TextScore):
            return tuple(each.logprob for each in results if isinstance(each, TextScore))
        return last.logprobs if isinstance(last, OptionScores) else None
