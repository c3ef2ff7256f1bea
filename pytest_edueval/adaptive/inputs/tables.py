"""Responses from a CSV file: a model-by-item matrix, or CAT4AI's triples."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import zip_longest
from pathlib import Path

import numpy as np

from pytest_edueval.adaptive.inputs.documents import read_document
from pytest_edueval.adaptive.responses import Origin, Responses, from_cells
from pytest_edueval.core.errors import DataError
from pytest_edueval.data.tables import NumberedRow, read_table

_TRIPLE = ("model_id", "question_id", "correct")
_WORDS = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}
_MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-")
_SUMMARIES = ("total", "sum", "mean", "average")


def read_csv_responses(path: Path) -> Responses:
    """The responses in a matrix or in triples, whichever the header shows."""
    rows = read_table(path).rows
    # A title above the table fills one cell, and a header at least two.
    start = next((n for n, (_, row) in enumerate(rows) if sum(map(bool, row)) > 1), len(rows))
    if len(rows) - start < 2:
        raise DataError(
            f"{path} has no table of responses. It needs a header of item ids, and a row for "
            "each model that starts with its name."
        )
    rows = rows[start:]
    if {_plain(cell) for cell in rows[0][1]} >= set(_TRIPLE):
        return _read_triples(path, rows)
    return _read_matrix(path, rows)


def read_concept_map(path: Path) -> dict[str, tuple[str, ...]]:
    """Each item's concepts, from a file such as CAT4AI's `concept_map.json`."""
    found = read_document(path, dict[str, list[int | str]], "a map of items to lists of concepts")
    return {item: tuple(map(str, each)) for item, each in found.items()}


def _read_matrix(path: Path, rows: Sequence[NumberedRow]) -> Responses:
    (top, header), *body = rows
    names = [_plain(cell) for cell in header]
    first = names.index("model") if "model" in names else _first_filled(body)
    # A spreadsheet may pad the table with empty columns, or number its rows in an unnamed one.
    columns = [n for n, name in enumerate(header) if n != first and name]
    items = [header[n] for n in columns]
    if all(_value(item) in (0, 1) for item in items) and len(items) > 2:
        raise DataError(f"{path}, line {top}: these are responses. Add a header of item ids.")
    _refuse_repeats(path, "item", items)
    body = [(line, row) for line, row in body if row != header]
    models, values = [], np.empty((len(body), len(items)))
    unnamed = [n for n in range(first + 1, len(header)) if not header[n]]
    for place, (line, row) in enumerate(body):
        if len(row) <= max(columns, default=first) or any(row[len(header) :]):
            raise DataError(
                f"{path}, line {line}: {len(row):,} cells, where the header has {len(header):,}."
            )
        if stray := [n for n in unnamed if n < len(row) and row[n]]:
            raise DataError(f"{path}, line {top}: column {stray[0] + 1} has no item id.")
        if not row[first] or _plain(row[first]) in _SUMMARIES:
            raise DataError(f"{path}, line {line}: this row names no model. Name it or delete it.")
        models.append(row[first])
        values[place] = [_response(path, line, header[n], row[n]) for n in columns]
    if summary := next((item for item in items if _plain(item) in _SUMMARIES), None):
        raise DataError(f"{path}: the column {summary!r} is not an item. Delete it.")
    _refuse_repeats(path, "model", models)
    return Responses(tuple(models), tuple(items), values, origin=Origin((path.name,)))


def _first_filled(body: Sequence[NumberedRow]) -> int:
    columns = zip_longest(*(row for _, row in body))
    return next(n for n, column in enumerate(columns) if any(column))


def _read_triples(path: Path, rows: Sequence[NumberedRow]) -> Responses:
    (_, header), *body = rows
    columns = [[_plain(cell) for cell in header].index(name) for name in _TRIPLE]
    # CAT4AI numbers the models of each of its files from 0.
    prefix = path.name.partition(".")[0].removesuffix("triples").replace("_", "-")
    cells: dict[tuple[str, str], float] = {}
    for line, row in body:
        if len(row) <= max(columns) or not (row[columns[0]] and row[columns[1]]):
            raise DataError(f"{path}, line {line}: expected {', '.join(_TRIPLE)}.")
        model, item, cell = (row[n] for n in columns)
        name = f"{prefix}{model}" if prefix in ("train-", "test-") else model
        value = _response(path, line, "correct", cell)
        if not math.isnan(value) and cells.setdefault((name, item), value) != value:
            raise DataError(f"{path}, line {line}: model {model} has two results for item {item}.")
    beside = path.with_name("concept_map.json")
    concepts = read_concept_map(beside) if beside.is_file() else {}
    return from_cells(cells, concepts=concepts, origin=Origin((path.name,)))


def _response(path: Path, line: int, column: str, cell: str) -> float:
    if (value := _value(cell)) is None:
        raise DataError(
            f"{path}, line {line}, column {column[:40]!r}: {cell[:40]!r} is not a response. "
            "Write 1 for right, 0 for wrong, or nothing for an item that was not taken."
        )
    return value


@lru_cache(maxsize=1024)
def _value(cell: str) -> float | None:
    if (word := cell.lower()) in _MISSING:
        return math.nan
    try:
        value = _WORDS[word] if word in _WORDS else float(word.replace(",", "."))
    except ValueError:
        return None
    return value if 0 <= value <= 1 else None


def _plain(name: str) -> str:
    return name.lower().replace(" ", "_")


def _refuse_repeats(path: Path, kind: str, names: Sequence[str]) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise DataError(f"{path} has the {kind} {repeated[0]!r} twice. Rename or delete one.")
