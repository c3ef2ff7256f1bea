"""Reading rows from CSV and JSON files, with errors that name the file and the line."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from pytest_edueval.core.errors import DataError
from pytest_edueval.data.text import read_text as read_text
from pytest_edueval.data.text import read_utf8

NumberedRow = tuple[int, list[str]]
"""The line on which a row starts, and its cells."""

_SEPARATORS = "\t;|,"
_SAMPLE_ROWS = 50
_SAMPLE_CHARACTERS = 1_000_000


@dataclass(frozen=True)
class Table:
    rows: list[NumberedRow]
    """The rows that are not blank. A header or a title is a row like any other."""
    separator: str


def read_table(path: Path, *, trim: bool = True) -> Table:
    """A user's CSV or TSV file. Without `trim`, cells keep their spaces and line ends."""
    text = read_text(path)
    separator = find_separator(text)
    return Table(list(split_rows(path, text, separator, trim=trim)), separator)


def read_csv(path: Path) -> Iterator[NumberedRow]:
    """The rows of a published data set, whose format says that commas separate its cells."""
    return split_rows(path, read_text(path), ",", trim=False)


def find_separator(text: str) -> str:
    """The tab, semicolon, pipe or comma that splits the most of the first rows, outside quotes.

    A tie goes to the one that splits them most evenly, then to a tab, then to the one that gives
    more columns. Where none splits even half of the rows, the table has one column.
    """
    unquoted = _without_quoted_cells(text[:_SAMPLE_CHARACTERS], _SEPARATORS)
    lines = list(islice(filter(str.strip, re.split(r"[\r\n]", unquoted)), _SAMPLE_ROWS))
    ranks = {}
    for separator in _SEPARATORS:
        counts = [line.count(separator) for line in lines if separator in line]
        if counts and 2 * len(counts) >= len(lines):
            [(usual_count, even_rows)] = Counter(counts).most_common(1)
            ranks[separator] = (len(counts), even_rows, separator == "\t", usual_count)
    return max(ranks, key=ranks.__getitem__, default=",")


def split_rows(path: Path, text: str, separator: str, *, trim: bool) -> Iterator[NumberedRow]:
    """The rows in `text` that are not blank. `path` is for messages."""
    if trim:
        text = re.sub(r'(?m)" +$', '"', re.sub(r"\r\n?", "\n", text))
    csv.field_size_limit(max(csv.field_size_limit(), 2**31 - 1))  # a cell may hold a long reply
    reader = csv.reader(
        io.StringIO(text, newline=""),
        delimiter=separator,
        skipinitialspace=trim,
        strict=True,
        quoting=csv.QUOTE_NONE if separator == "\t" and _is_plain_tsv(text) else csv.QUOTE_MINIMAL,
    )
    line = 1
    try:
        for cells in reader:
            if "".join(cells).strip():
                yield line, [cell.strip() for cell in cells] if trim else cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise DataError(
            f"{path}, line {line}: a cell's quotes do not match, so this is not CSV ({error}). "
            'Close the quotes around the cell, and write each " within it twice.'
        ) from None


def _without_quoted_cells(text: str, separators: str) -> str:
    """`text` with an x in place of each cell that is quoted as CSV asks."""
    inside = rf"[^{separators}\r\n]"
    return re.sub(rf'(?<!{inside}) *"[^"]*(?:""[^"]*)*" *(?!{inside})', "x", text)


def _is_plain_tsv(text: str) -> bool:
    """Many programs write tabs without quoting, which a cell such as `"Hi," she said` shows."""
    rest = _without_quoted_cells(text, "\t")
    starts = re.findall(r'(?<![^\t\r\n]) *"[^\t\r\n]*', rest)
    return bool(starts) and all(cell.count('"') > 1 for cell in starts)


def read_json_lines(path: Path, *, torn_end: bool = False) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each line's object, with its number.

    `torn_end` is for a run's own `items.jsonl`, which is UTF-8, and whose last line is half written
    if the run was killed.
    """
    return _json_lines(path, read_utf8(path) if torn_end else read_text(path), torn_end=torn_end)


def _json_lines(
    path: Path, text: str, *, torn_end: bool = False
) -> Iterator[tuple[int, dict[str, Any]]]:
    lines = text.split("\n")
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            value = json.loads(line)
        except (ValueError, RecursionError) as error:
            if torn_end and number == len(lines):
                return
            problem = getattr(error, "msg", error)
            raise DataError(
                f"{path}, line {number}: this is not JSON ({problem}). Write one object a line."
            ) from None
        if not isinstance(value, dict):
            raise DataError(f"{path}, line {number}: expected one JSON object on the line.")
        yield number, value


def read_records(path: Path) -> list[tuple[str, dict[str, Any]]]:
    """The objects of a JSON array, or of JSON Lines, each with words for where it stands."""
    text = read_text(path)
    if not text.lstrip().startswith("["):
        return [(f"line {number}", record) for number, record in _json_lines(path, text)]
    try:
        records = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise DataError(f"{path}: this is not JSON ({error}).") from None
    for number, record in enumerate(records, 1):
        if not isinstance(record, dict):
            raise DataError(f"{path}, record {number}: expected a JSON object.")
    return [(f"record {number}", record) for number, record in enumerate(records, 1)]
