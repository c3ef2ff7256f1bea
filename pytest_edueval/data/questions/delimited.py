"""Question files in CSV and TSV."""

from collections.abc import Iterator

from pytest_edueval.data.questions.headers import find_table, no_table
from pytest_edueval.data.questions.rows import Grid, Row
from pytest_edueval.data.questions.source import MOST_COLUMNS, MOST_ROWS, Source
from pytest_edueval.data.tables import find_separator, split_rows


def parse_delimited(source: Source) -> Grid:
    """The rows that are not blank, whatever table they hold."""
    text = source.read_text()
    source.separator = find_separator(text)
    grid: list[tuple[str, list[str]]] = []
    for line, cells in split_rows(source.path, text, source.separator, trim=True):
        if len(grid) == MOST_ROWS:
            raise source.too_big(f"line {line}", MOST_ROWS, "rows")
        if any(cells[MOST_COLUMNS:]):
            raise source.too_big(f"line {line}", MOST_COLUMNS, "columns")
        grid.append((f"line {line}", cells[:MOST_COLUMNS]))
    return grid


def delimited_rows(source: Source, grid: Grid) -> Iterator[Row]:
    """The rows of the table in the grid."""
    if (table := find_table(source, grid)) is None:
        raise no_table(source, grid)
    width = len(table.names)
    for place, cells in table.body:
        if any(cells[width:]):
            raise source.error(
                place,
                f"found {len(cells)} cells, but the table has {width} columns. "
                f"Put double quotes around any text that holds {source.separator!r}.",
            )
    return table.rows()
