"""What every format is read into: for each question, its fields by role."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pytest_edueval.data.questions.source import MOST_CELL_CHARACTERS, Source, clean


@dataclass(frozen=True)
class Broken:
    """A cell without a usable value. It matters only in a column that is read."""

    problem: str


Cell = object
"""Text, `Broken`, or from JSON also None, a boolean, a list or an object."""
Grid = Sequence[tuple[str, Sequence[Cell]]]
"""The rows that are not blank, each with words for where it stands."""


@dataclass(frozen=True)
class Row:
    place: str
    fields: Mapping[str, Cell]
    """By role. `options` is a list if each has its own column."""
    edueval: bool = False
    """Its answer is EduEval's `ques_answer`, where a list holds parts and not alternatives."""


def text_of(source: Source, place: str, role: str, cell: Cell) -> str:
    if isinstance(cell, Broken):
        raise source.error(place, f"the {role} {cell.problem}")
    if isinstance(cell, list | dict):
        kind = "a list" if isinstance(cell, list) else "an object"
        raise source.error(place, f"the {role} is {kind}. Write it as text.")
    text = "" if cell is None else str(cell).lower() if isinstance(cell, bool) else str(cell)
    if len(text) > MOST_CELL_CHARACTERS:
        raise source.too_big(place, MOST_CELL_CHARACTERS, "characters in a cell")
    return clean(text)


def shown(text: str) -> str:
    """A value as a message quotes it."""
    return repr(text if len(text) <= 60 else f"{text[:57]}...")
