"""Where in a grid the table starts, and what to say if it has none."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pytest_edueval.core.errors import DataError
from pytest_edueval.data.questions.guesses import missing_column
from pytest_edueval.data.questions.roles import Header, columns_of, read_header
from pytest_edueval.data.questions.rows import Cell, Grid, Row, is_empty
from pytest_edueval.data.questions.source import Source

_HEADER_WITHIN = 50  # rows


@dataclass(frozen=True)
class Table:
    header: Header
    names: Sequence[Cell]
    """The header row, or for a table without one an empty name for each column."""
    body: Grid

    def rows(self) -> Iterator[Row]:
        """Its rows, without the header that is repeated where files were joined end to end."""
        return (self.header.row(*row) for row in self.body if row[1] != self.names)


def find_table(source: Source, grid: Grid) -> Table | None:
    """The table under the first row that names its columns. Titles may stand above it."""
    titles = next((n for n, (_, cells) in enumerate(grid) if len(_filled(cells)) > 1), len(grid))
    body = grid[titles:]
    # Among MMLU's rows, one with the option "stem" and the answer A would pass for a header.
    headerless = len(body) > 1 and all(_mmlu_table([row]) for row in body[:_HEADER_WITHIN])
    if headerless and not source.layout.columns:
        return _mmlu_table(body)
    if _by_number(source):
        names = [""] * len(body[0][1]) if body else []
        header = read_header(source, "", names)
        return Table(header, names, body) if header else None
    for number, (place, cells) in enumerate(grid[:_HEADER_WITHIN]):
        if header := read_header(source, place, cells):
            return Table(header, cells, grid[number + 1 :])
    return _mmlu_table(body) if body and not source.layout.columns else None


def no_table(source: Source, grid: Grid) -> DataError:
    """The error for a grid without a header. It quotes the row that is most like one."""
    if not grid:
        return source.error("", "it holds no questions.")
    start = max(range(len(grid[:_HEADER_WITHIN])), key=lambda n: min(len(_filled(grid[n][1])), 3))
    place, names = grid[start]
    return missing_column(source, place, names, [cells for _, cells in grid[start + 1 :]])


def _mmlu_table(body: Grid) -> Table | None:
    """A question, four options and a letter. A second letter would mean more options than four."""
    cells = body[0][1]
    start = min(_filled(cells), default=0)
    rest = [str(cell).strip().upper() for cell in cells[start + 5 :]]
    if not rest or rest[0] not in ("A", "B", "C", "D") or any(len(each) == 1 for each in rest[1:]):
        return None
    options = tuple(range(start + 1, start + 5))
    names = [""] * len(cells)
    header = Header(columns_of(names), {"question": start, "options": options, "answer": start + 5})
    return Table(header, names, body)


def _filled(cells: Sequence[Cell]) -> list[int]:
    return [n for n, cell in enumerate(cells) if not is_empty(cell)]


def _by_number(source: Source) -> bool:
    question = source.layout.columns.get("question")
    return isinstance(question[0] if isinstance(question, list) and question else question, int)
