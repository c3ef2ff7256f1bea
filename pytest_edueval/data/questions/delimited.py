"""Question files in CSV and TSV."""

from pytest_edueval.data.questions.headers import find_table, likeliest_header, no_header
from pytest_edueval.data.questions.rows import Row
from pytest_edueval.data.questions.source import MOST_COLUMNS, MOST_ROWS, Source
from pytest_edueval.data.tables import find_separator, split_rows


def read_grid(source: Source, separator: str = "") -> list[tuple[str, list[str]]]:
    """The rows that are not blank, whatever table they hold."""
    text = source.read_text()
    source.separator = separator or find_separator(text)
    grid: list[tuple[str, list[str]]] = []
    for line, cells in split_rows(source.path, text, source.separator, trim=True):
        if len(grid) == MOST_ROWS:
            raise source.too_big(f"line {line}", MOST_ROWS, "rows")
        if any(cells[MOST_COLUMNS:]):
            raise source.too_big(f"line {line}", MOST_COLUMNS, "columns")
        grid.append((f"line {line}", cells[:MOST_COLUMNS]))
    return grid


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
