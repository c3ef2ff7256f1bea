"""Published scores, from a CSV file with a row for each model, or for each model and task."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from unicodedata import normalize

from pytest_edueval.core.errors import DataError, some
from pytest_edueval.data.paths import missing_path
from pytest_edueval.data.tables import NumberedRow, read_table
from pytest_edueval.formats.writing import unquote_cell
from pytest_edueval.report.leaderboard.boards import Board, Column

# Words that papers add to a column's name, as in "Easy Puzzle Acc", and that name nothing.
_FILLER = {"acc", "accuracy", "puzzle", "score"}
_ABOUT = {"model", "source", "benchmark", "rank", "tied with", "low", "high", "n", ""}
_NO_SCORE = {"", "-", "--", "–", "—", "n/a", "na", "nan"}
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?")


@dataclass(frozen=True)
class Published:
    scores: Mapping[str, Mapping[str, Mapping[Column, float]]]
    """By board and model."""
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Cell:
    line: int
    model: str
    source: str
    board: str
    title: str
    text: str


def read_published(path: Path, boards: Sequence[Board]) -> Published:
    """Rates are percentages, as in papers, unless none in the file is above 1."""
    cells = [cell for cell in _cells(path) if cell.text.lower() not in _NO_SCORE]
    places = {cell: _place(cell, boards) for cell in cells}
    found = {cell: place for cell, place in places.items() if place}
    if not found:
        wanted = ", ".join(c.label for board in boards for c in (*board.columns, board.main))
        raise DataError(
            f"{path} has no score for these runs' benchmarks. Use the columns {wanted}."
        )
    values = {cell: _number(path, cell) for cell in found}
    rates = [cell for cell, (_, column) in found.items() if column.metric.is_rate]
    percent = any(values[cell] > 1 or "%" in cell.text for cell in rates)
    sources: dict[str, set[str]] = defaultdict(set)
    for cell in found:
        sources[cell.model].add(cell.source)
    scores: dict[str, dict[str, dict[Column, float]]] = defaultdict(lambda: defaultdict(dict))
    for cell, (board, column) in found.items():
        value = values[cell] / 100 if percent and column.metric.is_rate else values[cell]
        name = f"{cell.model}, {cell.source}" if len(sources[cell.model]) > 1 else cell.model
        if not column.metric.admits(value):
            raise DataError(f"{path}, line {cell.line}: {cell.title} cannot be {cell.text}.")
        if scores[board.scope.name][name].setdefault(column, value) != value:
            raise DataError(
                f"{path}, line {cell.line}: {name} has a second score for {cell.title}. "
                "Rename one row, or tell them apart in a column called source."
            )
    notes = []
    if unused := dict.fromkeys(cell.title for cell in cells if cell not in found):
        notes.append(f"{path.name} has scores that no column shows: {some(unused)}")
    if rates and not percent:
        notes.append(f"{path.name} has no rate above 1, so its rates were read as fractions")
    return Published(scores, tuple(notes))


def _cells(path: Path) -> Iterator[_Cell]:
    header, rows, separator = _table(path)
    titles = [title.lower() for title in header]
    for line, cells in rows:
        if any(cells[len(header) :]):
            raise DataError(
                f"{path}, line {line}: found {len(cells)} cells under {len(header)} columns. "
                f"Put double quotes around any text that holds {separator!r}."
            )
        row = defaultdict(str, zip(titles, cells, strict=False))
        if "value" in titles:
            scores = [(f"{row['task'] or row['scope']} {row['metric']}".strip(), row["value"])]
        else:
            pairs = zip(header, cells, strict=False)
            scores = [(title, text) for title, text in pairs if title.lower() not in _ABOUT]
        if not row["model"]:
            raise DataError(f"{path}, line {line}: this row names no model.")
        for title, text in scores:
            # Where the comma does not part cells, it may be the decimal mark.
            text = text if separator == "," else text.replace(",", ".")
            yield _Cell(line, row["model"], row["source"], row["benchmark"], title, text)


def _table(path: Path) -> tuple[list[str], list[NumberedRow], str]:
    """The header is the first row with a cell that reads `model`."""
    if not path.exists():
        raise DataError(missing_path(path.absolute()))
    table = read_table(path)
    rows = [(line, [unquote_cell(cell) for cell in cells]) for line, cells in table.rows]
    for place, (_, header) in enumerate(rows):
        if len(header) > 1 and "model" in map(str.lower, header):
            return header, [row for row in rows[place + 1 :] if row[1] != header], table.separator
    raise DataError(f"{path} needs a header row, with a column called model and one for each task.")


def _key(title: str) -> tuple[str, ...]:
    words = re.findall(r"[^\W_]+", normalize("NFKC", title).lower())
    return tuple("average" if word == "avg" else word for word in words if word not in _FILLER)


def _place(cell: _Cell, boards: Sequence[Board]) -> tuple[Board, Column] | None:
    places = [
        (board, column)
        for board in boards
        for column in (board.main, *board.columns)
        if cell.board.lower() in ("", board.scope.name.lower())
        and any(
            _key(cell.title) in (_key(name), _key(f"{name} {column.metric.name}"))
            for name in (column.label, column.scope, *column.aliases)
        )
    ]
    if len(places) > 1:
        first, second = (f"{column.scope}.{column.metric.name}" for _, column in places[:2])
        raise DataError(
            f"the published column {cell.title!r} may be {first} or {second}. Call it one of those."
        )
    return places[0] if places else None


def _number(path: Path, cell: _Cell) -> float:
    text = normalize("NFKC", cell.text).removesuffix("%").strip().lower()
    if not _NUMBER.fullmatch(text):
        raise DataError(
            f"{path}, line {cell.line}: {cell.title} is {cell.text!r}, not a number such as 72.5. "
            "Leave the cell empty if there is no score."
        )
    return float(text)
