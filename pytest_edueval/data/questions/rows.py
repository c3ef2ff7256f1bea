"""What every format is read into: rows of cells, some of which have a role."""

import json
import math
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pytest_edueval.data.questions.columns import Column
from pytest_edueval.data.questions.source import MOST_CELL_CHARACTERS, Source

_STRAY = str.maketrans(
    {"\u00a0": " ", "\x00": None, "\ufeff": None} | dict.fromkeys(map(chr, range(0xD800, 0xE000)))
)


@dataclass(frozen=True)
class Broken:
    """A cell without a usable value. It matters only in a column that is read."""

    problem: str


class Number(str):
    """A number as it was written, since the id 1.10 is not 1.1."""

    __slots__ = ()


Cell = object
"""Text, `Broken`, or from a record also a `Number`, None, a boolean, a list or an object."""
Grid = Sequence[tuple[str, Sequence[Cell]]]
"""The rows that are not blank, each with words for where it stands."""


@dataclass(frozen=True)
class Row:
    place: str
    cells: Mapping[Column, Cell]
    roles: Mapping[Column, str]
    """The role of each column that has one. Each of several option columns is an `option`."""
    fields: Mapping[str, Cell]
    """By role. A role that has several columns has a list."""
    original: Mapping[str, Any]
    """The row as a test sees it, in `item.row`."""
    edueval: bool = False
    """Its answer is EduEval's `ques_answer`, where a list holds parts and not alternatives."""


def text_of(source: Source, place: str, role: str, cell: Cell) -> str:
    """A cell's text, the same however it was typed and stored. `role` is for messages."""
    if isinstance(cell, Broken):
        raise source.error(place, f"the {role} {cell.problem}")
    if isinstance(cell, list | dict):
        kind = "a list" if isinstance(cell, list) else "an object"
        raise source.refusal(place, f"the {role} is {kind}. Write it as text.")
    text = "" if cell is None else str(cell).lower() if isinstance(cell, bool) else str(cell)
    if len(text) > MOST_CELL_CHARACTERS:
        raise source.too_big(place, MOST_CELL_CHARACTERS, "characters in a cell")
    if text.isascii():
        return text.replace("\x00", "").strip()  # fixed-width exports pad with NULs
    return unicodedata.normalize("NFC", text.translate(_STRAY)).strip().strip("\u200b")


def field_text(source: Source, row: Row, role: str) -> str:
    """The text of the cell that has a role, or "" if none has."""
    return text_of(source, row.place, role, row.fields.get(role))


def prompt_text(source: Source, place: str, role: str, cell: Cell) -> str:
    """Any cell as a prompt shows it: a list has a paragraph for each entry, an object is JSON."""

    def paragraph(entry: Cell) -> str:
        if isinstance(entry, list | dict):
            entry = json.dumps(as_value(entry), ensure_ascii=False, default=str)
        return text_of(source, place, role, entry)

    return "\n\n".join(filter(None, map(paragraph, cell if isinstance(cell, list) else [cell])))


def is_empty(cell: Cell) -> bool:
    """Whether it holds nothing but blanks."""
    if isinstance(cell, list):
        return all(map(is_empty, cell))
    return cell is None or (isinstance(cell, str) and not cell.strip())


def as_cell(value: Any) -> Cell:
    """A Python value as the cell that JSON would have given."""
    if hasattr(value, "tolist"):  # NumPy's arrays and numbers
        value = value.tolist()
    if value is None or isinstance(value, str | bool):
        return value
    if isinstance(value, int | float):
        return None if isinstance(value, float) and math.isnan(value) else Number(value)
    if isinstance(value, Mapping):
        # Arrow gives each object the keys of all others in its column, with nulls.
        cells = {str(key): as_cell(each) for key, each in value.items() if each is not None}
        return _first_broken(cells.values()) or cells
    if isinstance(value, list | tuple):
        entries = [as_cell(each) for each in value]
        return _first_broken(entries) or entries
    if isinstance(value, bytes) or " at 0x" in str(value):  # an object that has no text of its own
        return Broken(f"is {type(value).__name__}, not text. Make it text.")
    return str(value)


def _first_broken(cells: Iterable[Cell]) -> Broken | None:
    """An image is an object with bytes in it, and must not be shown as the rest of that object."""
    return next((cell for cell in cells if isinstance(cell, Broken)), None)


def as_value(cell: Cell) -> Any:
    """A cell as Python's own value, in which numbers are numbers."""
    if isinstance(cell, Number):
        return int(cell) if cell.lstrip("-").isdecimal() and len(cell) < 1000 else float(cell)
    if isinstance(cell, dict):
        return {key: as_value(each) for key, each in cell.items()}
    if isinstance(cell, list):
        return [as_value(each) for each in cell]
    return None if isinstance(cell, Broken) else cell


def shown(text: Column) -> str:
    """A value or a column as a message quotes it."""
    return repr(text if isinstance(text, int) or len(text) <= 60 else f"{text[:57]}...")
