"""What a user can say about a file that the file itself leaves open."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

Role = Literal["question", "answer", "options", "id", "subject", "context", "rubric"]
Columns = Mapping[Role, str | int | list[str | int] | None]
"""Each role's column, by name or by number from 1. Options may be several. None or "" is none."""


@dataclass(frozen=True, kw_only=True)
class Layout:
    columns: Columns = field(default_factory=dict)
    sheet: str | None = None
    encoding: str | None = None
    answer_as: Literal["letter", "text"] | None = None
    answer_base: int | None = None
    decimal: Literal["point", "comma"] | None = None
    needs_answers: bool = True
