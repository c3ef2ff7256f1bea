"""What a user can say about a file that the file itself leaves open."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from pytest_edueval.data.questions.columns import Column, position_of

Role = Literal["question", "answer", "options", "id", "subject", "context", "rubric", "tools"]
Columns = Mapping[Role, Column | list[Column] | None]
"""Each role's column, or columns. None or "" is none."""


@dataclass(frozen=True, kw_only=True)
class Layout:
    """The settings that bear on reading. docs/question-files.md describes each."""

    columns: Columns = field(default_factory=dict)
    ignore: tuple[Column, ...] = ()
    sheet: str | None = None
    encoding: str | None = None
    answer_as: Literal["letter", "text"] | None = None
    answer_base: int | None = None
    decimal: Literal["point", "comma"] | None = None
    option_separator: str | None = None

    judged: bool = False
    """A row's own rubric can stand in for its answer."""
    has_rubric: bool = False
    """There is a rubric for all rows, so that none needs an answer."""
    placeholders: tuple[str, ...] = ()
    """What the prompt has in braces that may be a column's name."""
    has_prompt: bool = False
    prompt_has_question: bool = True

    def mapped(self) -> list[Column]:
        """Every column that `columns` names."""
        lists = (each if isinstance(each, list) else [each] for each in self.columns.values())
        return [column for each in lists for column in each if column is not None and column != ""]

    def named_in_prompt(self, columns: Sequence[Column]) -> dict[str, Column]:
        """The column of each placeholder that names one. `{x}` is more often algebra than `X`."""
        named: dict[str, Column] = {}
        for name in self.placeholders:
            is_loose = len(name) > 2 and name.isidentifier()
            position = position_of(columns, name) if is_loose or name in columns else None
            if position is not None:
                named[name] = columns[position]
        return named
