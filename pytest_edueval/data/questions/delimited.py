"""CSV and TSV files. The separator is the one under which a header appears."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice

from pytest_edueval.core.errors import DataError
from pytest_edueval.data.questions.headers import (
    HEADER_WITHIN,
    find_table,
    likeliest_header,
    no_header,
)
from pytest_edueval.data.questions.rows import Row
from pytest_edueval.data.questions.source import (
    MOST_CELL_CHARACTERS,
    MOST_COLUMNS,
    MOST_ROWS,
    Source,
)

_SEPARATORS = ",\t;|"
_Rows = list[tuple[str, list[str]]]


def read_grid(source: Source, separator: str = "") -> _Rows:
    """The rows that are not blank, whatever table they hold."""
    text = re.sub(r'(?m)" +$', '"', source.read_text())
    with _long_cells():
        source.separator = separator = separator or _separator(source, text)
        try:
            return list(_rows(source, text, separator, strict=True))
        except DataError:
            if separator != "\t" or re.search(r'(?m)(?:^|\t)"[^"\t\n]*(?:\t|$)', text):
                raise
            # Many programs write tabs without quoting, so a cell may just start with a quotation.
            return list(_rows(source, text, separator, quoted=False))


def read_delimited(source: Source) -> list[Row]:
    grid = read_grid(source)
    if (table := find_table(source, grid)) is None:
        raise no_header(source, *likeliest_header(grid))
    width = len(table.names)
    for place, cells in table.body:
        if any(cell for cell in cells[width:]):
            raise source.error(
                place,
                f"found {len(cells)} cells, but the table has {width} columns. "
                f"Put double quotes around any text that holds {source.separator!r}.",
            )
    return list(table.rows())


def _separator(source: Source, text: str) -> str:
    starts: dict[str, _Rows] = {}
    problem = None
    for separator in _SEPARATORS:
        try:
            starts[separator] = list(islice(_rows(source, text, separator), HEADER_WITHIN))
        except DataError as error:
            problem = problem or error
    if not starts and problem:
        raise problem

    def merit(separator: str) -> tuple[int, int]:
        if table := find_table(source, starts[separator]):
            return 1 + any(table.names), len(table.names)
        return 0, len(likeliest_header(starts[separator])[1])

    return max(starts, key=merit)


def _rows(
    source: Source, text: str, separator: str, *, strict: bool = False, quoted: bool = True
) -> Iterator[tuple[str, list[str]]]:
    reader = csv.reader(
        io.StringIO(text.replace("\x00", "")),
        delimiter=separator,
        skipinitialspace=True,
        strict=strict,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
    )
    line, count = 1, 0
    try:
        for cells in reader:
            if "".join(cells).strip():
                if (count := count + 1) > MOST_ROWS:
                    raise source.too_big(f"line {line}", MOST_ROWS, "rows")
                if strict and "".join(cells[MOST_COLUMNS:]):
                    raise source.too_big(f"line {line}", MOST_COLUMNS, "columns")
                yield f"line {line}", [cell.strip() for cell in cells[:MOST_COLUMNS]]
            line = reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            raise source.too_big(
                f"line {line}", MOST_CELL_CHARACTERS, "characters in a cell"
            ) from None
        raise source.error(
            f"line {line}",
            f"a cell's quotes do not match ({error}). Close the quotes around the cell, "
            'and write each " within it twice.',
        ) from None


@contextmanager
def _long_cells() -> Iterator[None]:
    before = csv.field_size_limit(MOST_CELL_CHARACTERS)
    try:
        yield
    finally:
        csv.field_size_limit(before)
