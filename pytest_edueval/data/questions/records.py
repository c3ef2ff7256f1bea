"""Rows from records, in which each has its own keys: JSON's, Parquet's and Python's."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from pytest_edueval.core.errors import DataError
from pytest_edueval.data.questions.columns import position_of
from pytest_edueval.data.questions.guesses import missing_column
from pytest_edueval.data.questions.profiles import SAMPLE_ROWS
from pytest_edueval.data.questions.roles import Header, read_header
from pytest_edueval.data.questions.rows import Cell, Row, as_cell
from pytest_edueval.data.questions.source import MOST_COLUMNS, MOST_ROWS, Source


@dataclass(frozen=True)
class Record:
    place: str
    cells: Mapping[str, Cell]
    original: Mapping[str, Any]
    """With Python's own values, for `item.row`."""


def listed_rows(rows: Iterable[Any]) -> list[Any]:
    """The rows of any iterable, which may be endless, up to just beyond the limit."""
    if not isinstance(rows, Iterable):
        raise DataError(f"questions takes a file, or rows that are dictionaries, not {rows!r:.60}.")
    return list(islice(rows, MOST_ROWS + 1))


def python_records(source: Source, rows: Sequence[Any]) -> list[Record]:
    """The records of a list of dictionaries."""
    if len(rows) > MOST_ROWS:
        raise source.too_big("", MOST_ROWS, "rows")
    records = []
    for number, row in enumerate(rows, 1):
        if not isinstance(row, Mapping):
            raise source.error(
                f"row {number}",
                f"expected a dictionary, not {row!r:.60}. Of a DataFrame, pass "
                'to_dict("records"), and of a DatasetDict, one split.',
            )
        cells = {str(key): as_cell(value) for key, value in row.items()}
        records.append(Record(f"row {number}", cells, row))
    return records


def record_rows(
    source: Source, records: Sequence[Record], shared: Mapping[str, Cell] | None = None
) -> Iterator[Row]:
    """A row for each record that is not empty. `shared` are the fields around a list of them."""
    shared = shared or {}
    optional = _named_in_settings(source, records)
    headers: dict[tuple[str, ...], Header | None] = {}
    for number, record in enumerate(records):
        cells = _flattened(record.cells)
        if not cells:
            continue
        if len(cells) > MOST_COLUMNS:
            raise source.too_big(record.place, MOST_COLUMNS, "columns")
        extra = {key: shared.get(key) for key in (*shared, *optional) if key not in cells}
        keys = tuple(cells)
        if keys not in headers:
            headers[keys] = read_header(source, record.place, keys, tuple(extra))
        if (header := headers[keys]) is None:
            later = (_flattened(each.cells) for each in records[number : number + SAMPLE_ROWS])
            names = [*keys, *(key for key in optional if key not in cells)]
            body = [[each.get(key) for key in names] for each in later]
            raise missing_column(source, record.place, names, body)
        yield header.row(record.place, [*cells.values(), *extra.values()], record.original)


def _named_in_settings(source: Source, records: Sequence[Record]) -> list[str]:
    """The keys that `columns` names. A record that lacks one has an empty cell there."""
    wanted = [column for column in source.layout.mapped() if isinstance(column, str)]
    keys = list({key: None for each in records for key in each.cells}) if wanted else []
    positions = (position_of(keys, column) for column in wanted)
    return [keys[position] for position in positions if position is not None]


def _flattened(cells: Mapping[str, Cell]) -> Mapping[str, Cell]:
    """ARC and others nest the options in the question, whose text is then its `stem`."""
    inner = cells.get("question")
    if not isinstance(inner, dict) or "stem" not in inner:
        return cells
    others = {key: cell for key, cell in inner.items() if key != "stem"}
    return {**others, **cells, "question": inner["stem"]}
